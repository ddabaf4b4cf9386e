"""Scripts, the project's file, finding a process, and an IDE's settings."""
import json
import shutil

import pytest

from support.dap import Adapter
from support.host import batch
from support.project import script
from support.tools import PROGRAMS, TOP, compile_c, conda, cuda_gdb, run, wait_until
from system.test_attach_gpu import start

pytestmark = pytest.mark.feature("Scripts, projects and `ide`")
WAYS = ["--on-host", "--on-board"]
EXTENSION = """#include <Python.h>
static PyObject *triple(PyObject *self, PyObject *number) {
    long value = PyLong_AsLong(number);
    return PyLong_FromLong(3 * value);
}
static PyMethodDef methods[] = {{"triple", triple, METH_O}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods};
PyObject *PyInit_fast(void) { return PyModule_Create(&module); }
"""


@pytest.mark.parametrize("way", WAYS)
def test_a_breakpoint_in_a_python_extension(paired, way):
    (paired.folder / "app").mkdir()
    (paired.folder / "app/fast.c").write_text(EXTENSION)
    # With the limited API, it suits any Python 3 that the board has.
    flags = [f"-I{next(conda('cuda-gdb-12.9').glob('include/python3*'))}", "-DPy_LIMITED_API=3"]
    run("gcc", "-g", "-shared", "-fPIC", *flags, "fast.c", "-o", "fast.so", cwd=paired.folder / "app")
    (paired.folder / "app/helper.py").write_text("SEVEN = 7\n")
    (paired.folder / "app/infer.py").write_text(
        "import fast, helper, sys\nprint(fast.triple(helper.SEVEN), sys.argv[1])\n"
    )
    done = paired(
        "run", way, *batch("break fast.c:4", "continue", "print value", "continue"), "app/infer.py", "--", "a b"
    )
    assert "return PyLong_FromLong(3 * value);" in done.stdout and "$1 = 7" in done.stdout and "21 a b" in done.stdout
    assert "without -g" not in done.stderr


@pytest.mark.parametrize("way", WAYS)
def test_a_shell_script_leads_to_its_program(robot, way):
    script(robot.top / "launch.sh", 'exec "$(dirname "$0")/build/src/robot" "$@"')
    commands = batch("break core_edition", "continue", "backtrace")
    assert "in main (argc=2" in robot("run", way, *commands, "launch.sh", "--", "x").stdout


def test_a_program_of_the_board_by_its_name(paired):
    assert "42\n" in paired.on_board("run", "--remote", "python3", "--", "-c", "print(6 * 7)", commands=["continue"])
    assert "There is no python9 on the board's PATH" in paired("exec", "--remote", "python9", check=False).stderr


def test_a_set_up_script_is_sourced_first(orin, paired):
    orin.board.file("/opt/ros/setup.bash", "echo noise\nexport PATH=/opt/ros/bin:$PATH ROS_DISTRO='a b' KEPT=theirs\n")
    orin.board.file("/opt/ros/bin/talker", '#!/bin/sh\necho "$ROS_DISTRO, $KEPT"\n', "755")
    assert (
        paired("exec", "--setup", "/opt/ros/setup.bash", "--env", "KEPT=ours", "--remote", "talker").stdout
        == "a b, ours\n"
    )
    assert "/opt/none failed" in paired("exec", "--setup", "/opt/none", "--remote", "talker", check=False).stderr


@pytest.mark.parametrize("encoding, ending", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_projects_file_keeps_the_options(robot, encoding, ending):
    text = (robot.top / "jetson-debug.conf").read_text() + "env = GREETING=größe  # for the tests\n"
    (robot.top / "jetson-debug.conf").write_bytes(text.replace("\n", ending).encode(encoding))
    assert robot("exec", cwd=robot.top / "src").stdout == "robot 1, core 1, range 101\n"
    show = script(robot.top / "bin/show", "echo $GREETING")
    assert (
        robot("exec", show).stdout == "größe\n" and robot("exec", "--env", "GREETING=typed", show).stdout == "typed\n"
    )


def test_a_fault_in_the_projects_file_ends_the_command(host):
    (host.folder / "jetson-debug.conf").write_text("# Theirs.\nex = shell touch pwned\n")
    done = host("run", "app", check=False)
    assert done.returncode == 2 and "jetson-debug.conf:2" in done.stderr and "cannot set this" in done.stderr


def test_a_link_in_a_sent_folder_takes_nothing_out_of_the_host(orin, robot):
    (robot.host.folder / "secret").write_text("hunter2")
    (robot.top / "data/innocent").symlink_to(robot.host.folder / "secret")
    assert "leads out of the project" in robot("exec").stderr
    assert orin.sh("grep -r hunter2 /home/nvidia/.cache", check=False).returncode == 1


def test_nor_does_a_folder_to_start_in_or_a_run_path(orin, robot):
    compile_c("plugin", robot.host.folder / "libsecret.so", "-shared", "-fPIC")
    compile_c(
        "hello",
        robot.top / "app",
        f"-Wl,--no-as-needed,-rpath,{robot.host.folder}",
        f"-L{robot.host.folder}",
        "-lsecret",
    )
    for setting in ("cwd = ../libsecret.so", ""):
        (robot.top / "jetson-debug.conf").write_text(f"program = app\n{setting}\n")
        assert robot("exec", check=False).returncode == 125
        assert not orin.sh("find /home/nvidia -name libsecret.so").stdout
    assert robot("exec", "--send", "../libsecret.so", check=False).returncode == 7


def test_ps_and_attach_by_unit_or_script(orin, paired):
    device = start(orin)
    row = next(line.split() for line in paired("ps").stdout.splitlines() if "target.service" in line)
    assert row[:4] == [str(device.pid), "nvidia", "yes", "target.service"] and "sshd" not in paired("ps").stdout
    orin.sh("systemctl stop target")
    orin.spawn("/opt/spin")
    assert "in main" in paired.debug("attach", "target", commands=["backtrace"])
    orin.board.file("/opt/idle.py", "import time\ntime.sleep(100)\n")
    pids = [orin.sh("python3 -u /opt/idle.py >/dev/null 2>&1 & echo $!", "nvidia").stdout.strip() for _ in range(2)]
    try:
        wait_until(lambda: len(json.loads(paired("ps", "--json", "IDLE").stdout)["processes"]) == 2)
        several = paired("attach", "idle.py", check=False).stderr
        assert all(f"\n{pid} " in several for pid in pids) and "give one's pid" in several
        orin.sh(f"kill {pids[1]}")
        ended = orin.board.path(f"/proc/{pids.pop()}")
        wait_until(lambda: not ended.exists())
        assert f"process {pids[0]}" in paired.on_board("attach", "--force", "idle.py", commands=["info proc"])
    finally:
        orin.sh(f"kill {' '.join(pids)}")


@pytest.mark.parametrize("way", WAYS)
def test_attach_takes_the_hosts_unstripped_build_and_no_other(orin, paired, way):
    shutil.copy(PROGRAMS / "spin.c", paired.folder)
    gcc = "gcc -g -pthread spin.c"
    run("sh", "-ec", f"{gcc} -o spin; strip spin -o bare; {gcc} -O1 -o other", cwd=paired.folder)
    orin.spawn(orin.put(paired.folder / "bare", "/opt/bare"))
    assert "ticks++" in paired("attach", way, "--symbols", "spin", *batch("break tick", "continue"), "bare").stdout
    assert "build ids differ" in paired("attach", way, "--symbols", "other", "--batch", "bare", check=False).stderr


EDITED = """\ufeff// Mine.\r
{\r
  "version": "0.2.0", /* "configurations": [ */\r
  "configurations": [\r
    {"name": "größe ]", "args": ["\\"//"],}, // keep this\r
  ],\r
}\r
"""


def test_ide_adds_to_a_launch_json_as_people_keep_it(robot):
    path = robot.top / ".vscode/launch.json"
    path.parent.mkdir()
    path.write_bytes(EDITED.encode())
    for _ in range(2):
        robot("ide", "vscode", "--add", "build/src/robot")
    text = path.read_bytes().decode()
    assert all(line + "\r\n" in text for line in EDITED.splitlines()) and text.count("robot on orin") == 1
    assert '"${workspaceFolder}/build/src/robot"' in text and str(robot.host.folder) not in text
    path.write_text("{")
    assert robot("ide", "vscode", "--add", "build/src/robot", check=False).returncode == 2 and path.read_text() == "{"


def as_the_editor_reads_it(robot, top):
    text = (top / ".vscode/launch.json").read_text().replace("${workspaceFolder}", str(top))
    return json.loads(text.replace("${env:HOME}", str(robot.host.folder)))["configurations"][-1]


@pytest.mark.needs("cuda-gdb 12.9")
@pytest.mark.parametrize("options", [[], ["--attach"]])
def test_an_added_entry_works_in_another_folder(orin, robot, options):
    compile_c("spin", robot.top / "spin")
    robot("ide", "vscode", "--add", "--on-host", *options, "spin")
    if options:
        orin.spawn(orin.put(robot.top / "spin", "/opt/mine/spin"))
    launch = as_the_editor_reads_it(robot, robot.top.rename(robot.top.with_name("a clone")))
    assert launch["request"] == "launch"
    with Adapter([launch["debuggerPath"], "-nx", "-i", "dap", launch["program"]], robot.host) as adapter:
        adapter.ask("initialize", adapterID="cuda-gdbserver")
        for command in launch["target"]["connectCommands"]:
            adapter.ask("evaluate", expression=command, context="repl")
        adapter.ask("setFunctionBreakpoints", breakpoints=[{"name": "loop" if not options else "tick"}])
        adapter.ask("continue", threadId=1)
        adapter.await_message(lambda message: "breakpoint" in message.get("body", {}).get("reason", ""))


def test_a_refusal_is_the_error_that_an_ide_shows(orin, paired, stage):
    orin.board.remove("/dev/nvgpu/igpu0/dbg")
    connect = json.loads(paired("ide", "vscode", "--on-host", stage / "hello").stdout)["configurations"][0]["target"][
        "connectCommands"
    ]
    on_board = json.loads(paired("ide", "vscode", "--on-board", stage / "hello").stdout)["configurations"][0]
    for gdb, command in ((cuda_gdb(), connect[-1]), (on_board["debuggerPath"], "-gdb-set mi-async on")):
        output = run(
            gdb, "-nx", "--interpreter=mi2", input=f"7{command}\n-gdb-exit\n", env=paired.env, check=False
        ).stdout
        assert "debug node" in next(line for line in output.splitlines() if line.startswith("7^error"))


def test_a_projects_file_of_release_1_1_still_counts(paired):
    shutil.copy(TOP / "tests/stored/1.1/jetson-debug.conf", paired.folder)
    script(paired.folder / "bin/app", "echo $GREETING *")
    for name in ("kept", "left.bag"):
        script(paired.folder / "data" / name, "")
    assert paired("exec").stdout == "stored kept\n"
