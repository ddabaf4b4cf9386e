"""Whatever reads our output may stop for longer than the board waits for a silent link."""
import contextlib
import json
import os
import pty
import socket
import subprocess
import time

import pytest

from support.host import gdb_args
from support.tools import run

pytestmark = pytest.mark.feature("Streams and slow links")
LINES = 200000


def socket_pair():
    return [end.detach() for end in socket.socketpair()]


@pytest.mark.parametrize("make", [os.pipe, pty.openpty, socket_pair], ids=["pager", "terminal", "socket"])
def test_a_reader_that_stops_holds_the_program_and_loses_nothing(orin, paired, stage, make):
    orin.configure("link-timeout = 2")
    ours, theirs = make()
    command = [paired.cli, "run", f"--env=FLOOD={LINES}", *gdb_args("continue"), stage / "hello"]
    with subprocess.Popen(command, env=paired.env, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs) as process:
        with open(ours, "rb", buffering=0) as reader:
            output = bytearray()
            while b"flood 0" not in output:
                output += reader.read(4096)
            time.sleep(6)
            assert os.get_blocking(theirs)
            os.close(theirs)
            sessions = json.loads(paired("sessions", "--json").stdout)["sessions"]
            assert [session["state"] for session in sessions] == ["connected"]
            assert "/hello" in " ".join(line for line in orin.session_processes().values() if " " not in line)
            # A terminal's end is an error.
            with contextlib.suppress(OSError):
                while piece := reader.read(1 << 16):
                    output += piece
    assert process.returncode == 0 and output.count(b"flood 0") == LINES
    assert output.rindex(b"flood 0") < output.index(b"exited with code 07")


def test_the_boards_debugger_waits_for_a_reader_too(orin, paired, stage):
    orin.configure("link-timeout = 2\nlaunch-link-timeout = 2")
    line = f"{paired.cli} run --env=FLOOD={LINES} --batch -ex continue {stage}/hello | (sleep 5; grep -c 'flood 0')"
    assert run("sh", "-c", line, env=paired.env, cwd=paired.folder).stdout == f"{LINES}\n"


@pytest.mark.parametrize("way", ["--on-host", "--on-board"])
def test_a_launched_program_outlasts_a_silent_link(orin, paired, stage, way):
    orin.configure("link-timeout = 2\nlaunch-link-timeout = 60")
    with paired.start("run", way, *gdb_args("break checkpoint", "continue", batch=False), stage / "hello") as gdb:
        gdb.expect("Breakpoint 1, ")
        run("ip", "link", "set", "out0", "down")
        time.sleep(5)
        run("ip", "link", "set", "out0", "up")
        gdb.type("continue")
        gdb.expect("exited with code 07")


def test_the_usual_limits(orin):
    api = orin.api()
    assert api.start(program="/opt/hello")["link_timeout"] == 600
    assert api.start(pid=orin.spawn("/opt/spin"))["link_timeout"] == 30
