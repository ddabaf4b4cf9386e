"""When systemd stops a job, its program gets to save its work, just as after `jetson-debug stop`."""
import pytest

from support.host import batch
from support.tools import compile_c, wait_until
from system.test_detached import await_output, detach, listed

pytestmark = pytest.mark.feature("A shutdown of the board")
SHUT_DOWN = "systemctl stop 'jetson-debug-broker@*.service'"
SAVED = "up\nsaved after 1 SIGTERM and 0 SIGHUP\n"
WHY = "ended on the board, by a signal or a shutdown"


@pytest.fixture
def saver(host):
    return compile_c("saver", host.folder / "saver")


@pytest.fixture
def options(request, paired):
    if request.param == "container":
        request.getfixturevalue("engine").run()
    return {"plain": [], "catch": ["--catch"], "container": ["--container", "robot"]}[request.param]


def detach_until_up(host, *words):
    job = host("exec", "--detach", *words).stdout.strip()
    with host.start("resume", job) as running:
        running.expect("up\n")
        running.process.kill()
    return job


@pytest.mark.parametrize("options", ["plain", "catch", "container"], indirect=True)
def test_a_program_gets_one_sigterm_and_its_code_comes_back(orin, host, options, saver):
    job = detach_until_up(host, *options, saver)
    with host.start("exec", *options, saver) as running:
        running.expect("up\n")
        orin.sh(SHUT_DOWN)
        assert running.process.wait(60) == 3
    assert SAVED[3:] in running.output() and WHY in running.output()
    done = host("resume", job, check=False)
    assert (done.returncode, done.stdout) == (3, SAVED) and WHY in done.stderr


def test_under_catch_a_stopped_program_does_not_wait_for_its_source(paired, saver):
    job = detach_until_up(paired, "--catch", saver)
    paired("stop", job)
    done = paired("resume", job, check=False)
    assert (done.returncode, done.stdout) == (3, SAVED)


@pytest.mark.parametrize("way", ["--on-host", "--on-board"])
def test_under_a_debugger_it_gets_sighup(orin, paired, saver, way):
    with paired.start("run", way, *batch("continue"), saver) as gdb:
        gdb.expect("up\n")
        orin.sh(SHUT_DOWN)
        gdb.process.wait(60)
    assert "saved after 0 SIGTERM and 1 SIGHUP" in gdb.output()
    # The session may close before gdb has heard of the exit.
    assert "exited with code 03" in gdb.output() or WHY in gdb.output()


@pytest.mark.parametrize("handler, code", [("-", 143), ("exit 3", 3), ("exit 0", 125)])
def test_a_signal_to_the_whole_job_does_not_lose_the_code(orin, paired, handler, code):
    """As from `systemctl kill`. The worker may wake to find its program gone."""
    job = detach(paired, f"trap '{handler}' TERM; echo up; sleep 600 & wait")
    await_output(orin, job, "up")
    everyone = orin.session_processes()
    ours = " ".join(str(pid) for pid, line in everyone.items() if "jetson-debug-worker" in line)
    orin.sh(f"kill -STOP {ours}; kill -TERM {' '.join(map(str, everyone))} || true")
    wait_until(lambda: not any("/app" in line for line in orin.session_processes().values()))
    orin.sh(f"kill -CONT {ours} || true")
    orin.assert_clean()
    assert listed(paired, job)["exit_code"] == (0 if code == 125 else code)
    done = paired("resume", job, check=False)
    assert (done.returncode, done.stdout) == (code, "up\n") and WHY in done.stderr


@pytest.mark.needs("kernel")
def test_jobs_can_be_resumed_after_a_real_reboot(orin, paired, saver):
    jobs = [detach_until_up(paired, *options, saver) for options in ([], ["--catch"])]
    orin.reboot("systemctl reboot")
    for job in jobs:
        done = paired("resume", job, check=False)
        assert (done.returncode, done.stdout) == (3, SAVED) and WHY in done.stderr
