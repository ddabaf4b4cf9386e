"""However an attach ends, the simulated GPU is left as it was found, and the program goes on launching kernels."""
import json
import os
import signal
from contextlib import contextmanager

import pytest

from support.gpu import Device, compile_cuda, line_of
from support.host import Terminal, batch, gdb_args
from support.orin import TOOLKIT
from support.target import TARGET
from support.tools import GNU_GDB, cuda_gdb, run, wait_until
from system.test_attach import ENDINGS, kill_job, status_of

pytestmark = pytest.mark.feature("`attach` to a kernel, and its endings")
IN_KERNEL, NEVER_REACHED = line_of("int brighter"), line_of("pixels[threadIdx.x] /= 2")


def start(orin, mode="forever", user="nvidia", options="", **more):
    program = orin.put(compile_cuda("pipeline"), "/opt/pipeline")
    # A kernel with a loop takes seconds on an emulated board.
    return Device(orin, orin.spawn(f"{options} {program} {mode}", user, **more), 120 if mode == "loop" else 20)


def holding(running):
    """Arguments that leave it stopped in a kernel, or running; either way with a breakpoint on the device. They are not
    typed, since cuda-gdb 11.2 aborts at a typed `break` after an attach that has found a kernel running."""
    place = NEVER_REACHED if running else IN_KERNEL
    return gdb_args("set breakpoint always-inserted on", f"break {place}", "continue", batch=False)


def await_held(device, running, expect):
    if running:
        wait_until(lambda: device.state()["breakpoints"])
        device.await_kernels()
    else:
        expect("hit Breakpoint 1, brighten")
    state = device.state()
    assert (state["breakpoints"], state["suspended"], state["debug_mode"]) == (1, not running, True)


@contextmanager
def attached(paired, device, running):
    with paired.start("attach", *holding(running), device.pid) as gdb:
        await_held(device, running, gdb.expect)
        yield gdb


def assert_as_found(orin, paired, device):
    orin.assert_clean()
    assert device.left() == {}
    run("ip", "link", "set", "out0", "up")
    paired("unpair", "orin")
    paired.pair(orin.public().host, orin.token("nvidia", "--allow-root"))
    # A driver that was left in debug mode would refuse this.
    assert "$1 = 3" in paired.debug("attach", device.pid, commands=[f"tbreak {IN_KERNEL}", "continue", "print gain"])
    assert device.left() == {}


def quit_gdb(orin, host, gdb):
    os.kill(gdb.gdb_pid(), signal.SIGINT)
    gdb.type("quit")
    assert gdb.process.wait(30) == 0 and "detached]" in gdb.output()


GPU_ENDINGS = {
    **{name: ending for name, ending in ENDINGS.items() if "server" not in name},
    "quit": quit_gdb,
    "terminated command line": lambda orin, host, gdb: gdb.process.terminate(),
    "restarted agent": lambda orin, host, gdb: orin.sh("systemctl restart jetson-debug-agent"),
}
STATES = pytest.mark.parametrize("running", [False, True], ids=["in a kernel", "running"])


@pytest.mark.chosen("killed command line-in a kernel")
@STATES
@pytest.mark.parametrize("ending", GPU_ENDINGS)
def test_the_gpu_is_left_as_it_was_found(orin, paired, ending, running):
    if ending == "cut link":
        orin.configure("link-timeout = 2")
    device = start(orin)
    with attached(paired, device, running) as gdb:
        GPU_ENDINGS[ending](orin, paired, gdb)
        assert_as_found(orin, paired, device)


@STATES
def test_a_closed_terminal(orin, paired, running):
    device = start(orin)
    with Terminal(paired, "attach", *holding(running), device.pid) as terminal:
        await_held(device, running, terminal.expect)
    assert_as_found(orin, paired, device)


def test_a_terminated_command_lets_gdb_detach(orin, paired):
    with attached(paired, start(orin), running=False) as gdb:
        gdb.process.terminate()
        gdb.process.wait(30)
        assert "detached]" in gdb.output()


@pytest.mark.parametrize("ending", ["quit", "killed command line"])
def test_a_driver_that_needs_no_cleanup(orin, paired, ending):
    orin.board.file("/etc/simulated-gpu", "quick-detach")
    device = start(orin)
    with attached(paired, device, running=False) as gdb:
        GPU_ENDINGS[ending](orin, paired, gdb)
        assert_as_found(orin, paired, device)


@STATES
@pytest.mark.parametrize("ending", ["killed server", "hung server"])
def test_without_the_server_the_device_is_still_freed(orin, paired, ending, running):
    device = start(orin)
    with attached(paired, device, running) as gdb:
        ENDINGS[ending](orin, paired, gdb)
        assert_as_found(orin, paired, device)


def gdb_that_dies_at(folder, event, count):
    """An option that has gdb killed, as by a crash, when that event of its own comes for the count'th time."""
    script = folder / "die.py"
    script.write_text(
        "import gdb, os\nseen = 0\ndef watch(event):\n    global seen\n    seen += 1\n"
        f"    if seen == {count}:\n        os.kill(os.getpid(), 9)\ngdb.events.{event}.connect(watch)\n"
    )
    return f"--gdb-arg=-ix={script}"


@pytest.mark.needs("cuda-gdb 12.9")
@pytest.mark.parametrize(
    "event, count", [*(("inferior_call", n) for n in (1, 2, 3, 4)), *(("cont", n) for n in (1, 2, 3))]
)
def test_a_debugger_that_dies_in_its_own_attach_or_detach(orin, paired, folder, event, count):
    """Each is a call in the process, which would crash it if it were left half done."""
    device = start(orin)
    commands = gdb_args(f"break {IN_KERNEL}", "continue", "detach")
    done = paired("attach", gdb_that_dies_at(folder, event, count), *commands, device.pid, check=False)
    assert done.returncode == 128 + signal.SIGKILL and "detached]" not in done.stdout
    assert_as_found(orin, paired, device)


def test_ctrl_c_in_an_attach_whose_call_of_the_driver_never_returns(orin, paired):
    device = start(orin)
    orin.board.file("/etc/simulated-gpu", "hang")
    with paired.start("attach", *gdb_args(), device.pid) as gdb:
        wait_until(lambda: status_of(orin, device.pid)["Name"] == "hung")
        os.kill(gdb.gdb_pid(), signal.SIGINT)
        gdb.process.wait(60)
    orin.board.remove("/etc/simulated-gpu")
    assert_as_found(orin, paired, device)


def test_the_simulated_drivers_hooks_take_no_lock_of_the_c_library(orin, paired):
    """An attach finds a thread anywhere, also inside malloc(). A hook that waited for its lock would hang a test."""
    breaks = [f"break {name}" for name in ("malloc", "calloc", "realloc", "free", "dladdr")]
    commands = [*breaks, "call (void) cudbgApiAttach()", "call (void) cudbgApiDetach()", "info breakpoints"]
    output = paired.debug("attach", f"--gdb={GNU_GDB}", start(orin).pid, commands=commands)
    assert output.count("breakpoint     keep y") == len(breaks) and "already hit" not in output


def test_an_ending_in_the_middle_of_the_users_call(orin, paired):
    device = start(orin)
    with paired.start("attach", *gdb_args("echo calling\\n", "call (int) usleep(600000000)"), device.pid) as gdb:
        gdb.expect("calling")
        wait_until(lambda: orin.sh(f"ps -o stat= {device.pid}").stdout.startswith("S"))
        gdb.process.kill()
        assert_as_found(orin, paired, device)


@pytest.mark.parametrize(
    "options",
    ["", *(f"-p PrivateTmp=yes {more}" for more in ("", "-E TMPDIR=/var/tmp", "-p AmbientCapabilities=CAP_KILL"))],
)
def test_another_accounts_service_stops_in_a_kernel(orin, host, options):
    host.pair(orin.public().host, orin.token("nvidia", "--allow-root"))
    device = start(orin, user="other", options=options)
    with attached(host, device, running=False) as gdb:
        server = next(pid for pid, line in orin.session_processes().items() if "cuda-gdbserver" in line)
        rights = orin.sh(f"grep -E '^(Uid|CapEff)' /proc/{server}/status").stdout.split()
        assert (rights[1], int(rights[-1], 16)) == ("1001", 1 << 19)  # CAP_SYS_PTRACE
        gdb.process.kill()
        assert_as_found(orin, host, device)
    assert not orin.sh("find /tmp /var/tmp -name cuda-dbg").stdout


def test_a_service_that_cannot_write_its_tmp_is_refused(orin):
    device = start(orin, options="-p ReadOnlyPaths=/tmp")
    refused = orin.api().post("/sessions", pid=device.pid)
    assert refused.problem == (422, "not-ready") and "/tmp is read-only" in refused.text


def test_ctrl_c_stops_the_stepping_of_a_kernel(orin, paired):
    device = start(orin, "loop")
    with paired.start("attach", *gdb_args(f"tbreak {NEVER_REACHED}", "continue", batch=False), device.pid) as gdb:
        gdb.expect("hit Temporary breakpoint 1, blur")
        gdb.type("stepi 1000000")
        wait_until(lambda: device.state()["steps"] > 20)
        os.kill(gdb.gdb_pid(), signal.SIGINT)
        gdb.expect("received signal SIGINT")
        gdb.type("quit")
        assert gdb.process.wait(30) == 0
    assert device.left() == {}


def test_the_servers_own_reason_reaches_the_user(orin, paired):
    """The script refuses a second attach, in the words of a server from before CUDA 12.0."""
    refuse = "echo 'An instance of cuda-gdb is already using device 0.' >&2; exit 255"
    lock = f'case "$*" in *--attach*) mkdir -p /tmp/cuda-dbg; mkdir /tmp/cuda-dbg/lock || {{ {refuse}; }};; esac'
    server = f'#!/bin/sh\n{lock}\nexec /opt/cuda-gdb/bin/cuda-gdbserver "$@"\n'
    orin.board.file(f"{TOOLKIT}/bin/cuda-gdbserver", server, "755")
    device = start(orin)
    with attached(paired, device, running=True) as gdb:
        second = orin.sh("setsid /opt/spin >/dev/null 2>&1 & echo $!", "nvidia").stdout.strip()
        refused = paired("attach", "--force", *gdb_args(), second, check=False)
        orin.sh(f"kill {second}")
        assert "is already using device 0" in refused.stderr and "cuda-gdbserver ended on the board" in refused.stderr

        kill_job(orin, "server", "SEGV")
        gdb.expect("it died of signal 11")
    details = [session["detail"] for session in json.loads(paired("sessions", "--json").stdout)["sessions"]]
    assert "Segmentation fault" in details[0] and "using device 0" in details[1]
    orin.sh("rm -r /tmp/cuda-dbg")


@pytest.mark.chosen("kill", on="jetpack5")
@pytest.mark.parametrize("command", ["run", "starti", "kill"])
def test_a_refused_kill_leaves_the_gpu_running(orin, paired, command):
    """cuda-gdb ends the driver's back end before it asks the server to kill. `pipe` has none of our hooks."""
    device = start(orin)
    lines = ["set confirm off", f"break {IN_KERNEL}", "continue", command, "print gain"]
    if command == "kill":
        lines.insert(0, f"target extended-remote | {paired.cli} pipe --attach --remote pipeline")
        done = run(cuda_gdb(), "-nx", compile_cuda("pipeline"), *batch(*lines), env=paired.env, check=False)
    else:
        done = paired("attach", *batch(*lines), device.pid, check=False)
    assert "does not kill or restart" in done.stdout + done.stderr and (command != "run" or "$1 = 3" in done.stdout)
    assert_as_found(orin, paired, device)


@pytest.mark.parametrize("way", ["--on-host", "--on-board"])
def test_an_attach_does_not_flood_the_terminal(orin, paired, way):
    done = paired("attach", way, *batch("backtrace"), start(orin).pid)
    assert "#0 " in done.stdout and (TARGET.debugger < "12" or "Invalid remote reply" not in done.stdout + done.stderr)
