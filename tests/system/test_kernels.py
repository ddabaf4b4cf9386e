"""Kernels of the simulated GPU, through NVIDIA's real debugger and server."""
import difflib
import re
import shlex
import shutil

import pytest

from support.gpu import compile_cuda, line_of
from support.host import batch, gdb_args
from support.orin import DEBUGGER_PACKAGE, TOOLKIT
from support.tools import compile_c, cuda_gdb, run, wait_until
from system.test_attach_gpu import start

pytestmark = pytest.mark.feature("Breakpoints in kernels")
IN_KERNEL = line_of("int brighter")
SCRIPTS = {
    "once": (
        [f"break {IN_KERNEL}", "continue", "info cuda kernels", "print threadIdx", "cuda block 1 thread 35"]
        + ["print threadIdx", "print pixels[3]", "print gain", "set var pixels[3] = 7", "print pixels[3]", "delete"]
        + ["next", "stepi", "backtrace", "x/i $pc", "info registers R2", "info cuda warps", "continue"],
        ["hit Breakpoint 1, brighten<<<(2,1,1),(64,1,1)>>>", "Active 0x00000003 (2,1,1) (64,1,1) brighten"]
        + ["$1 = {x = 0, y = 0, z = 0}", "$2 = {x = 35, y = 0, z = 0}", "$3 = 103", "$4 = 3", "$5 = 7"]
        + ["pixels[index] = brighter;", "kernel: no error", "exited normally"],
    ),
    "crash": (
        ["continue", "backtrace", "print pixels", "continue"],
        ["CUDA Exception: Warp Illegal Address", line_of("pixels[index] = brighter"), "(pixels=0x0, gain=3)"],
    ),
    "forever": (
        ["set cuda break_on_launch application", "continue", "print blockDim", "set cuda break_on_launch none"]
        + ["break frame_done", "continue", "info cuda kernels", f"tbreak {IN_KERNEL}", "continue", "info cuda kernels"],
        ["$1 = {x = 64, y = 1, z = 1}", "frame_done (pixels=", "No CUDA kernels", "hit Temporary breakpoint 2, bright"],
    ),
}


def essence(output):
    """From the first of the user's commands on, without what differs from run to run."""
    output = re.sub(r"(Thread|process) [\d.]+|0x(0000)?(55|7f|aa|ff)[0-9a-f]{10}", "N", output.split("BEGIN\n")[1])
    output = re.sub(r"(?m) from \S+/", " from ", output)
    chatter = ("Reading ", "[New N]", "Killing", "Remote", "Detaching", "warning: Invalid remote reply")
    return [line for line in output.splitlines() if not line.startswith(chatter)]


def over_a_bare_pipe(orin, host, program, arguments, commands):
    orin.board.user("nvidia", "1000", "video", "render", "debug")
    server = orin.command(f"exec {TOOLKIT}/bin/cuda-gdbserver --once {arguments}", "nvidia")
    connect = ["set sysroot target:", "set remotetimeout 60", f"target extended-remote | {shlex.join(server)}"]
    words = [word for command in connect + commands for word in ("-ex", command)]
    gdb = [cuda_gdb(), "-nx", "-batch", program, *words]
    done = run("sh", "-c", 'exec "$@" 2>&1', "sh", *gdb, env=host.env, check=False)
    wait_until(lambda: orin.sh("pgrep cuda-gdbserver", check=False).returncode)
    orin.sh("rm -r /tmp/cuda-dbg")
    return done.stdout


@pytest.mark.parametrize("mode", SCRIPTS)
def test_a_session_in_a_kernel_gives_what_a_bare_pipe_gives(orin, paired, mode):
    commands, expected = ["echo BEGIN\\n", *SCRIPTS[mode][0]], SCRIPTS[mode][1]
    program = shutil.copy(compile_cuda("pipeline"), paired.folder / "app")
    transcripts = []
    for options in ([], [], ["--no-relay"]):
        with paired.start("run", *options, *gdb_args(*commands), "./app", "--", mode) as session:
            assert session.process.wait(60) == 0, session.output()
            transcripts.append(essence(session.output()))
    assert [text for text in expected if text not in "\n".join(transcripts[0])] == [], transcripts[0]
    bare = over_a_bare_pipe(orin, paired, program, f"- {orin.put(program, '/opt/app')} {mode}", commands)
    assert [list(difflib.unified_diff(essence(bare), each, n=1)) for each in transcripts] == [[]] * 3


def test_an_attach_gives_what_a_bare_pipe_gives(orin, paired):
    device = start(orin)
    commands = [f"tbreak {IN_KERNEL}", "continue", "echo BEGIN\\n", "print threadIdx", "next", "backtrace", "detach"]
    with paired.start("attach", *gdb_args(*commands), device.pid) as session:
        assert session.process.wait(60) == 0 and "pixels[index] = brighter;" in session.output()
    bare = over_a_bare_pipe(orin, paired, compile_cuda("pipeline"), f"--attach - {device.pid}", commands)
    # The detach finds the program wherever it waits just then.
    ours, theirs = (essence(re.sub(r" in (poll|clock_nanosleep) ", " ", each)) for each in (session.output(), bare))
    assert ours == theirs and device.left() == {}, bare


def test_the_simulated_gpu_shows_what_a_bare_server_leaves(orin, host):
    device = start(orin)
    commands = ["set breakpoint always-inserted on", f"break {IN_KERNEL}", "continue", "shell kill -KILL $PPID"]
    over_a_bare_pipe(orin, host, compile_cuda("pipeline"), f"--attach - {device.pid}", commands)
    state = device.state()
    assert (state["breakpoints"], state["suspended"], state["debug_mode"]) == (1, True, True)


@pytest.mark.chosen()
def test_a_second_run_stops_in_the_kernel_again(orin, paired):
    commands = [f"break {IN_KERNEL}", "continue", "run", "print gain"]
    output = paired.debug("run", compile_cuda("pipeline"), commands=commands)
    assert output.count("hit Breakpoint 1, brighten") == 2 and "$1 = 3" in output


def test_the_simulated_gpu_waits_for_a_slow_debugger(orin, paired):
    orin.put(compile_c("late_fifo", paired.folder / "late.so", "-shared", "-fPIC"), f"{TOOLKIT}/late.so")
    wrapper = orin.board.path(f"{TOOLKIT}/bin/cuda-gdb")
    wrapper.write_text(wrapper.read_text().replace(" exec ", f' LD_PRELOAD="$LD_PRELOAD {TOOLKIT}/late.so" exec '))
    done = paired("run", *batch(f"break {IN_KERNEL}", "continue", "print gain"), compile_cuda("pipeline"))
    assert "held back" in done.stderr and "$1 = 3" in done.stdout


def test_a_host_without_the_disassembler_can_still_step(orin, paired):
    commands = [f"tbreak {IN_KERNEL}", "continue", "next", "continue"]
    assert "needs cuobjdump" not in paired.debug("run", compile_cuda("pipeline"), commands=commands)
    paired.env["PATH"] = f"{cuda_gdb().parent}:/usr/bin:/bin"
    output = paired.debug("run", compile_cuda("pipeline"), commands=commands, timeout=60)
    packages = " ".join(DEBUGGER_PACKAGE.replace("gdb", tool) for tool in ("cuobjdump", "nvdisasm"))
    assert f"sudo apt install {packages}" in output and "Failed to spawn" not in output
    assert "pixels[index] = brighter;" in output and "exited normally" in output
    assert "single_stepping_optimizations off" in paired("ide", "gdbinit", compile_cuda("pipeline")).stdout


def test_an_old_debugger_sees_one_stop_before_the_users_commands(orin, paired, stage, folder):
    """gdb 7.12 hangs at a `run` that comes first. It cannot be installed, so these two only claim its release."""
    banner = "NVIDIA (R) CUDA Debugger 10.2 release, GNU gdb (GDB) 7.12; set architecture aarch64"
    banner += "; set architecture i386:x86-64"
    claim = f'#!/bin/sh\ncase "$*" in *version*) exec echo "{banner}";; esac\nexec {{}} "$@"\n'
    orin.board.file(f"{TOOLKIT}/bin/cuda-gdbserver", claim.format("/opt/cuda-gdb/bin/cuda-gdbserver"), "755")
    (folder / "cuda-gdb").write_text(claim.format(cuda_gdb()))
    (folder / "cuda-gdb").chmod(0o755)
    orin.configure("# A restart drops the report of the real release.")
    old = ["--gdb", folder / "cuda-gdb"]
    assert "stopped after being stepped" in paired.debug("run", *old, stage / "hello", commands=["info program"])
    assert paired("ide", "gdbinit", *old, stage / "hello").stdout.endswith("\nstepi\n")
