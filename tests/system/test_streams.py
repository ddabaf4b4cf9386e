"""Every byte and the exit code arrive over a link with delay, and a program that is ended learns of it first."""
import json
import random
import shlex
import signal
import time

import pytest

from support.host import Terminal, batch
from support.link import round_trip
from support.orin import ADDRESS
from support.project import script
from support.tools import compile_c, run, wait_until

pytestmark = pytest.mark.feature("Streams and slow links")
DISTANT = pytest.mark.usefixtures("distant")
COUNTED = "".join(f"{number}\n" for number in range(1, 200001))


def assert_exact(orin, host, runs, seed):
    """Both streams, with sizes from 1 byte to 5 MB, spread evenly over their logarithms."""
    chance = random.Random(seed)
    content = chance.randbytes(5000000)
    orin.board.path("/var/tmp/noise").write_bytes(content)
    for size in [1, len(content), *(int(len(content) ** chance.random()) for _ in range(runs - 2))]:
        code, stream = chance.randrange(120), chance.choice([1, 1, 2])
        line = f"head -c {size} /var/tmp/noise >&{stream}; exit {code}"
        done = host("exec", "--remote", "sh", "-c", line, input=b"", check=False)
        assert (done.returncode, len(done.stdout + done.stderr)) == (code, size), done.stderr[-200:]
        assert (done.stdout, done.stderr)[stream - 1] == content[:size]


@pytest.mark.parametrize("milliseconds", [2, 10, 40])
def test_output_of_any_size_is_exact(orin, paired, folder, milliseconds):
    with round_trip(milliseconds, folder):
        assert_exact(orin, paired, 8, milliseconds)


def shell(host, line):
    return run("bash", "-c", f"cli={host.cli}; {line}", env=host.env, cwd=host.folder, check=False, timeout=60)


@DISTANT
def test_a_slow_reader_loses_nothing(paired):
    done = shell(paired, "set -o pipefail; $cli exec --remote seq 200000 | { sleep 3; cat; }")
    assert (done.returncode, done.stdout == COUNTED, done.stderr) == (0, True, "")


@DISTANT
def test_input_that_the_program_never_reads_costs_no_output(paired):
    done = shell(paired, "yes | $cli exec --remote sh -c 'seq 200000; exit 3'")
    assert (done.returncode, done.stdout == COUNTED) == (3, True)


@DISTANT
@pytest.mark.parametrize("way", ["--on-host", "--on-board"])
def test_the_output_under_a_debugger_is_whole(paired, way):
    done = paired("run", way, *batch("continue"), "--remote", "seq", "--", "200000")
    assert COUNTED in done.stdout.replace("\r", "") and "exited normally" in done.stdout


@DISTANT
def test_the_output_over_http_is_whole_for_a_slow_reader(orin):
    api = orin.api()
    session = api.start(program="seq", args=["200000"], debugger="none", start=True)
    connection = api.send("GET", f"/sessions/{session['id']}/output")
    time.sleep(2)
    assert connection.getresponse().read().decode() == COUNTED and api.ended(session)["exit_code"] == 0


@DISTANT
def test_what_a_helper_prints_after_the_program_has_exited_arrives(paired):
    app = script(paired.folder / "app", "exec > >(sleep 1; tee log); seq 20000", "/bin/bash")
    done = paired("exec", "--fetch", "log", app)
    assert done.stdout == (paired.folder / "log").read_text() == COUNTED[: COUNTED.index("20001")]


@DISTANT
@pytest.mark.parametrize(
    "line, code, said",
    [
        ("seq 1000 >/dev/full", 125, "No space left"),
        ("seq 1000 >&-", 125, "Bad file descriptor"),
        ("sh -c 'seq 1000 >&2' 2>/dev/full", 125, ""),
        ("cat <&-", 0, ""),
        ("cat </", 125, "Is a directory"),
    ],
)
def test_a_stream_that_fails_here_is_no_success_and_no_hang(paired, line, code, said):
    done = shell(paired, f"$cli exec --remote {line}")
    assert done.returncode == code and said in done.stderr


@DISTANT
def test_the_readmes_way_from_pair_to_a_breakpoint(orin, host, ssh):
    host.env["PATH"] = "/usr/bin:/bin"
    host("pair", *ssh, f"nvidia@{ADDRESS}", "--name", "orin")
    compile_c("hello", host.folder / "app")
    with Terminal(host, "run", "./app") as terminal:
        for line, answer in ("break checkpoint", "Breakpoint 1 at"), ("c", "checkpoint (answer=42)"), ("c", "code 07"):
            terminal.prompt()
            terminal.keys(line, "Enter")
            terminal.expect(answer)
        terminal.keys("quit", "Enter")
        terminal.expect("exit code 0")


def stop_it(orin, host, running):
    host("stop", json.loads(host("sessions", "--json").stdout)["sessions"][0]["id"])


ENDINGS = {
    "stop": (stop_it, "TERM", "'jetson-debug stop'"),
    "killed command": (lambda orin, host, running: running.process.kill(), "HUP", ""),
    "upgrade": (lambda orin, host, running: orin.install(), "TERM", "stopped or upgraded"),
    "revoked token": (lambda orin, host, _: orin.sh(f"jetson-debug token revoke {host.made['id']}"), "HUP", "revoked"),
}


@DISTANT
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_program_that_is_ended_can_save_its_work(orin, paired, ending):
    end, name, reason = ENDINGS[ending]
    traps = "".join(f"trap 'sleep 1; echo {each} > saved; exit' {each}; " for each in ("HUP", "TERM"))
    with paired.start("exec", script(paired.folder / "app", traps + "echo up; sleep 60 & wait")) as running:
        running.expect("up")
        end(orin, paired, running)
        assert running.process.wait(30) != 0 and reason in running.output()
    orin.assert_clean()
    paired.pair(ADDRESS, orin.token())
    paired("files", "fetch", "saved")
    assert (paired.folder / "saved").read_text() == f"{name}\n"


@DISTANT
def test_a_silent_link_is_named_and_the_results_wait(orin, paired):
    orin.configure("launch-link-timeout = 2")
    app = script(paired.folder / "app", "trap 'echo whole > saved; exit' HUP; echo up; sleep 60 & wait")
    with paired.start("exec", "--fetch", "saved", app) as running:
        running.expect("up")
        run("ip", "link", "set", "out0", "down")
        assert running.process.wait(60) == 125 and "link to the board was lost" in running.output()
    orin.assert_clean()
    run("ip", "link", "set", "out0", "up")
    advice = shlex.split(running.output().split("Get it with: jetson-debug ")[1])
    wait_until(lambda: paired(*advice, check=False).returncode == 0)
    assert (paired.folder / "saved").read_text() == "whole\n"


@DISTANT
def test_a_program_that_ignores_the_signal_is_killed_after_the_grace(orin, paired):
    with paired.start("exec", script(paired.folder / "app", "trap '' TERM; echo up; exec sleep 600")) as running:
        running.expect("up")
        stop_it(orin, paired, running)
        assert running.process.wait(30) == 128 + signal.SIGKILL
    orin.assert_gone("-x sleep")


@pytest.mark.parametrize("command", [["exec"], ["run", *batch("continue")]], ids=["exec", "run"])
def test_a_program_has_the_variables_and_limits_of_a_login(orin, paired, command):
    orin.board.file("/etc/environment", 'ROS_DOMAIN_ID=42\nQUOTED="a b"\nOVERRULED=board\n')
    orin.board.file("/etc/security/limits.d/robot.conf", "@video soft nofile 777\nother soft stack 999\n")
    app = script(paired.folder / "app", 'echo "$ROS_DOMAIN_ID,$QUOTED,$OVERRULED,$(ulimit -n),$(ulimit -s)"')
    try:
        assert "42,a b,host,777,8192" in paired(*command, "--env", "OVERRULED=host", app).stdout
    finally:
        orin.board.apply("file /etc/environment\nremove /etc/security/limits.d/robot.conf")
