"""What a user does in an attach leaves the process whole, or is refused."""
import json
import os
import re
import shlex
import signal
import time

import pytest

from support.gpu import line_of
from support.host import batch, gdb_args
from support.orin import ADDRESS, TOOLKIT
from support.tools import compile_c, wait_until
from system.test_attach import assert_runs_on, kill_job, status_of
from system.test_attach_gpu import start as start_pipeline

pytestmark = pytest.mark.feature("`attach` and its endings")
WAYS = pytest.mark.parametrize("way", ["--on-host", "--on-board"])
SERVER = "/opt/cuda-gdb/bin/cuda-gdbserver"


@pytest.fixture(scope="module")
def drive(stage):
    return compile_c("drive", stage / "drive", "-ldl")


@pytest.fixture
def start(orin, drive):
    orin.put(drive, "/opt/drive")
    return lambda mode="", options="", **who: orin.spawn(f"{options} /opt/drive {mode}", **who)


@pytest.mark.chosen("nested-quit---on-board", on="jetpack5")
@WAYS
@pytest.mark.parametrize("ending", ["quit", "detach"])
@pytest.mark.parametrize(
    "calls, seen",
    [
        (["print speed(5)"], "stopped while in a function called from GDB"),
        (["print speed(5)", "print speed(6)", "print deref(0)"], "SIGSEGV"),
        (["print deref(0)"], "SIGSEGV"),
        (["delete", "print speed(5)"], "$1 = 50"),
    ],
    ids=["breakpoint", "nested", "crash", "whole"],
)
def test_a_call_that_has_not_returned_is_undone(orin, paired, start, way, ending, calls, seen):
    pid = start()
    done = paired("attach", way, *batch("break speed", "continue", *calls, ending), pid, check=False)
    assert seen in done.stdout + done.stderr
    assert_runs_on(orin, pid)


def test_ctrl_c_in_a_slow_call(orin, paired, start):
    pid = start()
    with paired.start("attach", *gdb_args("echo calling\\n", "print slow()"), pid) as gdb:
        gdb.expect("calling")
        wait_until(lambda: status_of(orin, pid)["State"].startswith("S"))
        os.kill(gdb.gdb_pid(), signal.SIGINT)
        gdb.expect("detached")
    laps = [paired.debug("attach", pid, commands=["tbreak speed", "continue", "print laps"]) for _ in range(2)]
    first, second = (int(re.search(r"\$1 = (\d+)", output)[1]) for output in laps)
    assert first < second


@pytest.mark.parametrize("call", ["deref(0)", "speed(5)", "deref(&laps)"])
def test_a_call_is_undone_after_the_servers_death(orin, paired, start, call):
    pid = start()
    with paired.start("attach", *gdb_args("break speed", f"print {call}", "echo held\\n", batch=False), pid) as gdb:
        gdb.expect("held")
        kill_job(orin, "server")
        assert_runs_on(orin, pid)


@WAYS
def test_cpu_code_needs_no_debug_group_even_if_cuda_is_loaded_meanwhile(orin, paired, start, way):
    pid = start(groups="video render")
    lines = batch("handle SIGUSR2 nostop", "break rarely", "echo held\\n", "continue")
    with paired.start("attach", way, *lines, pid) as gdb:
        gdb.expect("held")
        orin.sh(f"kill -USR2 {pid}")
        assert gdb.process.wait(60) == 0
    assert "Breakpoint 1, rarely" in gdb.output() and "only CPU code can be debugged" in gdb.output()
    assert "libcuda" in orin.board.path(f"/proc/{pid}/maps").read_text()
    assert_runs_on(orin, pid)


@WAYS
@pytest.mark.parametrize("flags", [[], ["--force"], ["--cpu-only"]])
def test_a_cuda_service_without_the_debug_group_runs_on(orin, paired, way, flags):
    device = start_pipeline(orin, groups="video render")
    done = paired("attach", way, *flags, *batch("backtrace"), device.pid)
    assert " in main " in done.stdout and ("only CPU code" in done.stderr) == (flags != ["--cpu-only"])
    orin.assert_clean()
    assert device.left() == {}


def test_the_cure_for_the_gpu_needs_no_restart(orin, paired):
    device = start_pipeline(orin, groups="video render")
    said = paired("attach", *batch(), device.pid).stderr
    (cure,) = [line.split("sudo ")[1] for line in said.splitlines() if "sudo setfacl" in line]
    orin.sh(cure)
    output = paired.debug("attach", device.pid, commands=[f"tbreak {line_of('int brighter')}", "continue", "p gain"])
    assert "$1 = 3" in output and "only CPU code" not in output


def test_cpu_only_leaves_a_gpu_alone_that_could_be_had(orin, paired):
    device = start_pipeline(orin)
    with paired.start("attach", "--cpu-only", *gdb_args("echo held\\n", batch=False), device.pid) as gdb:
        gdb.expect("held")
        assert not device.state()["debug_mode"]
    orin.assert_clean()
    assert device.left() == {}


def unit_state(orin):
    return orin.sh("systemctl show -p ActiveState --value target").stdout.strip()


@pytest.mark.parametrize("ending", ["quit", "killed worker"])
def test_a_watchdog_waits_and_is_then_back(orin, paired_with_root, start, ending):
    pid = start(options="-p WatchdogSec=2 -p WatchdogSignal=SIGKILL")
    with paired_with_root.start("attach", *gdb_args("break speed", "continue", batch=False), pid) as gdb:
        gdb.expect("Breakpoint 1, speed")
        time.sleep(5)
        assert unit_state(orin) == "active"
        gdb.type("quit") if ending == "quit" else kill_job(orin, "worker")
        assert_runs_on(orin, pid)
    orin.sh(f"kill -STOP {pid}")
    wait_until(lambda: unit_state(orin) != "active")


def test_a_watchdog_that_cannot_be_held_is_a_refusal(orin, paired, start):
    pid = start(options="-p WatchdogSec=20")
    for flags in [], ["--force"], ["--cpu-only"]:
        refused = paired("attach", *flags, *batch(), pid, check=False)
        assert refused.returncode == 2 and "has a watchdog" in refused.stderr and "--allow-root" in refused.stderr
    assert_runs_on(orin, pid)


def test_the_feeder_of_a_hardware_watchdog_is_refused(orin, paired_with_root, start):
    orin.board.file("/dev/watchdog0", "", "666")
    try:
        pid = start(options="-p StandardInput=file:/dev/watchdog0")
        assert "would reset the board" in paired_with_root("attach", *batch(), pid, check=False).stderr
    finally:
        orin.board.remove("/dev/watchdog0")


@WAYS
@pytest.mark.parametrize("word", ["run", "start"])
def test_run_is_refused_in_an_attach(orin, paired, start, way, word):
    pid = start()
    done = paired("attach", way, *batch(word, "tbreak speed", "continue"), pid, check=False)
    assert "jetson-debug run" in done.stdout + done.stderr and ", speed (gear=" in done.stdout
    assert_runs_on(orin, pid)


@WAYS
def test_kill_still_kills(orin, paired, start, way):
    paired("attach", way, *batch("kill"), start())
    orin.assert_gone("-x drive")


@pytest.mark.parametrize("trap", ["hbreak speed", "watch laps"])
def test_a_threaded_process_keeps_no_hardware_trap_after_a_quit(orin, paired, start, trap):
    pid = start("threads")
    assert "hit " in paired.debug("attach", pid, commands=["hbreak rarely", trap, "continue"])
    assert_runs_on(orin, pid)


@pytest.mark.parametrize("trap", ["tbreak speed", "hbreak speed", "watch laps", "tbreak speed; stepi"])
def test_a_threaded_process_outlives_the_server(orin, paired, start, trap):
    pid, (trap, *steps) = start("threads"), trap.split("; ")
    for _ in range(4):
        with paired.start("attach", *gdb_args(trap, "continue", *steps, "echo held\\n", batch=False), pid) as gdb:
            gdb.expect("held")
            # A busy board would be as late in clearing up.
            worker = kill_job(orin, "worker", "STOP")
            kill_job(orin, "server")
            orin.sh(f"kill -CONT {worker}")
            assert_runs_on(orin, pid)
            assert "T" not in orin.sh(f"ps -L -o stat= {pid}").stdout.upper()


@WAYS
def test_a_watchpoint_that_stays_inserted_still_stops_each_time(paired, start, way):
    lines = ["set breakpoint always-inserted on", "watch laps", *["continue"] * 3]
    output = paired("attach", way, *batch(*lines), start("threads")).stdout
    first, *later = [int(value) for value in re.findall(r"New value = (\d+)", output)]
    assert "Hardware watchpoint" in output and later == [first + 1, first + 2]


def test_stop_returns_only_once_the_process_is_free(orin, paired, start):
    pid = start()
    with paired.start("attach", *gdb_args("echo held\\n", batch=False), pid) as gdb:
        gdb.expect("held")
        (session,) = json.loads(paired("sessions", "--json").stdout)["sessions"]
        kill_job(orin, "worker", "STOP")
        with paired.start("stop", session["id"]) as stop:
            time.sleep(7)
            assert stop.output() == ""
            kill_job(orin, "worker", "CONT")
            assert stop.process.wait(30) == 0 and "has ended" in stop.output()
        assert status_of(orin, pid)["TracerPid"] == "0"
    assert ", speed (gear=" in paired.debug("attach", pid, commands=["tbreak speed", "continue"])


def test_symbols_of_another_build_are_refused_even_by_force(paired, start):
    other = compile_c("drive", paired.folder / "drive", "-ldl", "-O1")
    refused = paired("attach", "--force", "--symbols", other, *batch("backtrace"), start(), check=False)
    assert refused.returncode == 2 and "build ids differ" in refused.stderr and "#0" not in refused.stdout


def test_a_unit_stands_for_its_main_process(orin, paired, start):
    pid = start("helper")
    wait_until(lambda: len(orin.sh("pgrep -x drive").stdout.split()) == 2)
    for name in "target", "target.service":
        assert f"(process {pid}) detached" in paired.debug("attach", name, commands=["detach"])


def test_no_breakpoint_is_written_into_memory_that_another_process_runs(orin, paired, start):
    pid = start("shared")
    wait_until(lambda: len(orin.sh("pgrep -x drive").stdout.split()) == 2)
    with paired.start("attach", *gdb_args("break speed", "continue"), pid) as gdb:
        gdb.expect("shares this one's memory")
    assert_runs_on(orin, pid)
    assert [state[0] in "RS" for state in orin.sh("ps -o stat= -C drive").stdout.split()] == [True] * 2


def test_the_boards_gdb_attaches_to_nothing_by_itself(orin, paired, start, stage):
    pid = start()
    output = paired.on_board("run", stage / "hello", commands=["kill", f"attach {pid}"], check=False)
    assert "jetson-debug attach" in output
    assert_runs_on(orin, pid)


def test_a_server_without_our_guard_is_refused(orin, paired, start):
    orin.board.file(f"{TOOLKIT}/bin/cuda-gdbserver", f'#!/bin/sh\nexec env -u LD_PRELOAD {SERVER} "$@"\n', "755")
    pid = start()
    refused = paired("attach", "--force", *gdb_args("break speed", "continue"), pid, check=False)
    assert "drops LD_PRELOAD" in refused.stderr and "Breakpoint 1, " not in refused.stdout
    assert_runs_on(orin, pid)


def test_the_server_of_an_undumpable_process_opens_no_file_that_its_account_could_not(orin, host, stage):
    host.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
    library = compile_c("station", stage / "motor.o", "-c", "-DLIBRARY")
    pid = orin.spawn(orin.put(compile_c("station", stage / "station", library), "/opt/station") + " guarded", "other")
    orin.board.file("/etc/precious", "whole\n", "644")
    put = f"remote put {shlex.quote(str(stage / 'spin'))} /etc/precious"
    output = host.debug("attach", pid, commands=[put, "tbreak count", "continue"])
    assert "Temporary breakpoint 1, count" in output and "Permission denied" in output
    assert orin.sh("cat /etc/precious; rm -f /etc/precious /tmp/turns*").stdout == "whole\n"
