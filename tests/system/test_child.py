"""`run --child`: a program that a launcher starts."""
import shutil

import pytest

from support.gpu import compile_cuda, line_of
from support.host import Terminal, batch
from support.project import script
from support.tools import compile_c
from system.test_ide import Nsight, entry

pytestmark = pytest.mark.feature("Launchers and services")
SIDES = pytest.mark.parametrize("side", ["on_board", "debug"])

LAUNCHER = """import subprocess, sys
print("launching", flush=True)
other = subprocess.Popen(["sh", "-c", "sleep 0.3; echo other is done"])
other.wait()
done = subprocess.run(["env", "-i", "sh", "-c", sys.argv[1] + "; exit $?"], start_new_session=True)
print("the child gave", done.returncode)"""


def launcher(host):
    return script(host.folder / "launch.py", LAUNCHER, "/usr/bin/env python3")


@pytest.mark.chosen("on_board", on="jetpack5")
@SIDES
def test_a_cuda_child_of_python_stops_in_its_first_kernel(orin, paired, side):
    program = orin.put(compile_cuda("pipeline"), "/opt/mine/pipeline")
    commands = [f"break {line_of('int brighter')}", "continue", "print gain", "delete", "continue"]
    output = getattr(paired, side)("run", "--child", "pipeline", launcher(paired), "--", program, commands=commands)
    assert "CUDA thread hit" in output or "Switching focus to CUDA kernel" in output, output
    for line in "launching", "other is done", "$1 = 3", "kernel: no error", "exited normally":
        assert line in output, output
    assert "the child gave 0" in output or side == "debug"


@SIDES
def test_the_child_is_held_at_its_first_instruction_and_ends_with_the_session(orin, paired, side):
    commands = ["info sharedlibrary", "break tick", "continue", "run", "continue", "echo still here\\n"]
    output = getattr(paired, side)("run", "--child", "spin", launcher(paired), "--", "/opt/spin", commands=commands)
    assert "ld-linux" in output and "libc.so" not in output.split("Breakpoint 1")[0], output
    assert output.count("Breakpoint 1, ") == 2 and "quit and repeat the command" in output and "still here" in output
    orin.assert_gone("-x spin")


def test_a_sent_child_behind_a_wrapper_of_its_name(paired):
    compile_c("hello", paired.folder / "hello")
    wrapper = script(paired.folder / "wrappers/hello", 'exec ./hello "$@"')
    start = script(paired.folder / "start.sh", "wrappers/hello one two &")
    words = ["--send", wrapper, "--send", "hello", "--child", "hello", start]
    assert "main (argc=3" in paired.on_board("run", *words, commands=["break main", "continue"])


def test_a_child_that_never_comes_is_refused_with_what_did(paired):
    done = paired("run", *batch("continue"), "--child", "talker", launcher(paired), "--", "/opt/hello", check=False)
    assert done.returncode == 2 and "launch.py ended with code 0, and did not start talker" in done.stderr
    assert "sleep" in done.stderr and "hello" in done.stderr and "the child gave" in done.stderr


def test_giving_up_the_wait_ends_the_launcher(orin, paired):
    with paired.start("run", *batch("continue"), "--child", "talker", "--remote", "/opt/spin"):
        orin.sh("until pgrep -x spin; do sleep 0.1; done")
    orin.assert_gone("-x spin")


def test_the_launchers_setuid_programs_keep_their_rights(orin, paired):
    orin.sh("install -m 4755 -o other /usr/bin/id /opt/other-id")
    line = "echo effective $(/opt/other-id -u); /opt/hello"
    output = paired.on_board("run", "--child", "hello", "--remote", "sh", "--", "-c", line, commands=["continue"])
    assert "effective 1001" in output


def test_ctrl_c_stops_the_child_alone(orin, paired):
    line = "echo one; echo two; sleep 600 & /opt/spin"
    with Terminal(paired, "run", "--child", "spin", "--remote", "sh", "--", "-c", line) as terminal:
        terminal.prompt()
        assert "one\ntwo\n" in terminal.screen()
        terminal.keys("continue", "Enter")
        terminal.expect("Continuing")
        terminal.keys("C-c")
        terminal.expect("SIGINT")
        status = orin.sh("cat /proc/$(pgrep -x sleep)/status").stdout
        assert "State:\tS" in status and "TracerPid:\t0\n" in status


def test_an_ides_entry(paired):
    with Nsight(entry(paired, "--child", "hello", launcher(paired), "--", "/opt/hello"), paired) as gdb:
        gdb.run_to("main")
        assert '@"launching' in gdb.output()


@SIDES
def test_a_run_that_missed_the_child_says_so(orin, paired, side):
    orin.sh("cp /bin/sleep /opt/worker")
    output = getattr(paired, side)("run", launcher(paired), "--", "/opt/worker 0.5", commands=["continue"])
    assert "add --child worker\n" in output
    assert "--child" not in getattr(paired, side)("run", launcher(paired), "--", "sleep 0.1", commands=["continue"])


@pytest.mark.chosen(on="jetpack5")
@pytest.mark.needs("kernel")
def test_yama_needs_no_root(orin, paired):
    orin.sh("sysctl kernel.yama.ptrace_scope=1")
    try:
        words = ["--child", "hello", "--remote", "sh", "--", "-c", "/opt/hello; true"]
        output = paired.on_board("run", *words, commands=["break main", "continue"])
        assert "main (argc=1" in output and "root" not in output
    finally:
        orin.sh("sysctl kernel.yama.ptrace_scope=0")


def test_a_child_in_a_container_stops_in_its_kernel(orin, host, engine):
    engine.run("sleep 600", flags="--tmpfs /run/simulated-gpu:mode=1777")
    program = shutil.copy(compile_cuda("pipeline"), host.folder / "pipeline")
    commands = batch(f"break {line_of('int brighter')}", "continue", "print gain")
    start = script(host.folder / "start.sh", "./pipeline; true")
    done = host("run", "--container", "robot", "--child", "pipeline", "--send", program, *commands, start)
    assert "$1 = 3" in done.stdout


@SIDES
def test_all_that_a_talkative_launcher_prints_arrives_over_a_link_with_delay(paired, distant, side):
    words = ["--child", "hello", "--remote", "sh", "--", "-c", "seq 60000; /opt/hello >/dev/null"]
    output = getattr(paired, side)("run", *words, commands=["break main", "continue"])
    assert "".join(f"{number}\n" for number in range(2, 60000)) in output and "main (argc=1" in output
