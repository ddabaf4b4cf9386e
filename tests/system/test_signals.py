"""Ctrl-C stops whatever is being debugged, and a crash is told."""
import os
import re
import signal

import pytest

from support.host import Terminal, gdb_args
from support.project import script
from support.tools import compile_c, wait_until
from system.test_attach import assert_runs_on, status_of

pytestmark = pytest.mark.feature("Ctrl-C, and a program's death")
WAYS = pytest.mark.parametrize("way", ["--on-host", "--on-board"])


@pytest.mark.chosen("sigwait---on-board", on="jetpack5")
@WAYS
@pytest.mark.parametrize("kind", ["blocked", "sigwait"])
def test_ctrl_c_stops_a_program_that_would_not_hear_it(paired, stage, way, kind):
    program = [stage / "spin", "--", "x"] if kind == "blocked" else [compile_c("patient", paired.folder / "app")]
    with Terminal(paired, "run", way, "-ex", "continue", *program) as terminal:
        terminal.expect("spinning" if kind == "blocked" else "lap 1")
        for times in (1, 2):
            terminal.keys("C-c")
            wait_until(lambda: terminal.screen().count("received signal SIGINT") == times, what=terminal.screen)
            terminal.prompt()
            terminal.keys("continue", "Enter")
            wait_until(lambda: terminal.screen().count("Continuing.") == times + 1, what=terminal.screen)
        assert "asked to leave" not in terminal.screen() and not re.search("SIGSTOP|SIGHUP", terminal.screen())


def test_ctrl_c_works_where_gdb_is_told_to_ignore_sigstop(orin, paired):
    """cuda-gdb 12.4 tells itself so during an attach."""
    commands = gdb_args("handle SIGSTOP nostop noprint", "echo going\\n", "continue")
    pid = orin.spawn("/opt/spin")
    with paired.start("attach", *commands, pid) as gdb:
        gdb.expect("going")
        wait_until(lambda: status_of(orin, pid)["State"].startswith("S"))
        os.kill(gdb.gdb_pid(), signal.SIGINT)
        assert gdb.process.wait(60) == 0 and "received signal SIGINT" in gdb.output()
    assert_runs_on(orin, pid)


@WAYS
def test_without_a_terminal_too_and_the_signal_can_still_be_given(paired, way):
    # On Linux 5.10, a signal that a debugger gives to a thread that blocks it stays with that thread.
    commands = ["-ex", "continue", "-ex", "thread 2", "-ex", "signal SIGINT"]
    with paired.start("run", way, "--batch", *commands, compile_c("patient", paired.folder / "app")) as gdb:
        gdb.expect("lap 1")
        os.kill(gdb.gdb_pid() if way == "--on-host" else gdb.process.pid, signal.SIGINT)
        assert gdb.process.wait(60) == 0
    assert "received signal SIGINT" in gdb.output() and "exited with code 03" in gdb.output()


@pytest.mark.parametrize(
    "line, code, said",
    [
        ("kill -SEGV $$", 139, "died of SIGSEGV (Segmentation fault). With --catch"),
        ("kill -KILL $$", 137, "died of SIGKILL"),
        ("kill -PIPE $$", 141, None),
        ("exit 139", 139, None),
    ],
)
def test_a_death_is_named_on_a_terminal_alone(paired, line, code, said):
    app = script(paired.folder / "app", line)
    with Terminal(paired, "exec", app) as terminal:
        terminal.expect(f"exit code {code}")
        assert said in terminal.screen() if said else terminal.screen() == f"exit code {code}"
    done = paired("exec", app, check=False)
    assert (done.returncode, done.stderr) == (code, "")
