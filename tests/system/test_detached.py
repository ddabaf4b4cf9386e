"""exec --detach, and resume."""
import json
import os
import shutil
import signal

import pytest

from support.host import Host, batch
from support.orin import ADDRESS, TOOLKIT
from support.project import script
from support.tools import PATIENCE, TOP, wait_until
from system.test_tools import stand_in  # noqa: F401

pytestmark = pytest.mark.feature("Detached jobs")
TREES = "/home/nvidia/.cache/jetson-debug/trees"
AWAIT_GO = "until [ -e $HOME/.cache/go ]; do sleep 0.05; done"


def detach(host, text, *options):
    done = host("exec", "--detach", *options, script(host.folder / "app", text))
    assert done.stderr == ""
    return done.stdout.strip()


def go(orin):
    orin.sh("touch /home/nvidia/.cache/go")


def listed(host, job):
    return next((each for each in json.loads(host("sessions", "--json").stdout)["sessions"] if each["id"] == job), None)


def await_output(orin, job, text):
    wait_until(lambda: orin.sh(f"grep -q {text} {TREES}/job-{job}/spool", check=False).returncode == 0)


def test_a_job_outlives_an_upgrade_and_brings_everything_back(orin, paired, stand_in):  # noqa: F811
    profile = (
        'while [ "$1" != -o ]; do shift; done; report=$2; '
        'while [ "${1#/}" = "$1" -o "$1" = "$report" ]; do shift; done'
    )
    stand_in(f"{TOOLKIT}/bin/nsys", f'{profile}; "$@"; code=$?; echo report > "$report.nsys-rep"; exit $code')
    text = f"echo before; echo warned >&2; {AWAIT_GO}; echo after; echo result > out.txt; exit 7"
    job = detach(paired, text, "--tool", "nsys", "--fetch", "out.txt")
    await_output(orin, job, "warned")
    first = orin.agent_pid()
    orin.install()
    assert orin.agent_pid() != first and "detached" in paired("sessions").stdout
    assert listed(paired, job)["command"] == "nsys app"
    go(orin)
    orin.assert_clean()
    assert "to be resumed" in paired("sessions").stdout and listed(paired, job)["exit_code"] == 7
    done = paired("resume", job, cwd="/", check=False)
    assert (done.returncode, done.stdout) == (7, "before\nafter\n") and done.stderr.startswith("warned\n")
    assert [(paired.folder / name).read_text() for name in ("out.txt", "app.nsys-rep")] == ["result\n", "report\n"]
    again = paired("resume", job, check=False)
    assert again.returncode == 125 and "resumed to its end" in again.stderr
    assert not list(paired.folder.glob(".local/state/jetson-debug/jobs/*"))


def test_a_job_stays_until_all_that_it_wrote_is_here(paired):
    job = detach(paired, "mkdir out; echo result > out/a", "--fetch", "out/a", "--fetch", "never")
    (paired.folder / "out").write_text("in the way")
    done = paired("resume", job, check=False)
    assert done.returncode == 125 and "cannot fetch out/a" in done.stderr
    assert "to be resumed" in paired("sessions").stdout
    (paired.folder / "out").unlink()
    done = paired("resume", job, check=False)
    assert done.returncode == 125 and "cannot fetch never" in done.stderr
    assert "to be resumed" not in paired("sessions").stdout
    assert (paired.folder / "out/a").read_text() == "result\n"


@pytest.mark.chosen(on="jetpack6")
def test_resume_follows_a_running_job_and_can_leave_it(orin, paired):
    job = detach(paired, f"echo one; {AWAIT_GO}; echo two; trap 'exit 5' INT; echo three; while :; do sleep 0.05; done")
    for number in (signal.SIGHUP, signal.SIGKILL):
        with paired.start("resume", job) as running:
            running.expect("one")
            running.process.send_signal(number)
            running.process.wait(30)
    orin.sh(f"kill -KILL {orin.agent_pid()}")
    wait_until(lambda: paired("sessions", check=False).returncode == 0)
    with paired.start("resume", job) as running:
        go(orin)
        running.expect("three")
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(30) == 5 and running.output() == "one\ntwo\nthree\n"


def test_a_job_that_nobody_resumes_ends_and_its_results_stay(orin, paired):
    orin.configure(f"detach-timeout = {5 * PATIENCE}")
    job = detach(paired, "echo up; echo so far > out.txt; setsid sleep 600 & exec sleep 601", "--fetch", "out.txt")
    wait_until(lambda: listed(paired, job)["state"] == "ended")
    orin.assert_clean()
    orin.assert_gone("-x sleep")
    assert listed(paired, job)["reason"] == "abandoned"
    done = paired("resume", job, check=False)
    assert done.returncode != 0 and done.stdout == "up\n" and "detach-timeout" in done.stderr
    assert (paired.folder / "out.txt").read_text() == "so far\n"


def test_a_job_that_is_being_followed_is_not_abandoned(orin, paired):
    orin.configure(f"detach-timeout = {6 * PATIENCE}")
    assert paired("resume", detach(paired, f"sleep {8 * PATIENCE}; echo whole")).stdout == "whole\n"


def test_at_the_quota_the_program_waits_and_nothing_is_lost(orin, paired):
    orin.configure("upload-quota-mb = 3")
    job = detach(paired, "seq 1500000")
    wait_until(lambda: "paused: quota full" in paired("sessions").stdout)
    assert int(orin.sh(f"du -sk {TREES}").stdout.split()[0]) < 6 << 10
    done = paired("resume", job)
    assert done.stdout == "".join(f"{n}\n" for n in range(1, 1500001)) and done.stderr == ""


def test_its_output_is_not_evicted_for_an_upload(orin, paired):
    orin.configure("upload-quota-mb = 4")
    job = detach(paired, "head -c 2000000 /dev/zero")
    orin.assert_clean()
    (paired.folder / "large").write_bytes(os.urandom(3 << 20))
    assert "quota" in paired("exec", "--send", "large", "./app", check=False).stderr
    assert paired("resume", job).stdout == "\0" * 2000000


@pytest.mark.parametrize("ending", ["stop", "revoke", "revoke while the agent is away"])
def test_a_later_agent_can_end_it(orin, paired, ending):
    job = detach(paired, "echo up; exec sleep 600")
    await_output(orin, job, "up")
    revoke, restart = f"jetson-debug token revoke {paired.made['id']}", "systemctl restart jetson-debug-agent"
    away = f"systemctl stop jetson-debug-agent; {revoke}; {restart}"
    orin.sh({"stop": restart, "revoke": f"{restart}; {revoke}"}.get(ending, away))
    if ending == "stop":
        paired("stop", job)
    orin.assert_clean()
    paired.pair(ADDRESS, orin.token())
    done = paired("resume", job, check=False)
    assert done.stdout == "up\n" and done.returncode != 0 and ("revoked" in done.stderr) == (ending != "stop")


def test_removing_the_package_ends_it(orin, paired):
    job = detach(paired, "echo up; exec sleep 600")
    await_output(orin, job, "up")
    orin.sh("dpkg --remove jetson-debug-agent")
    try:
        orin.assert_gone("-x sleep")
    finally:
        orin.install()
    done = paired("resume", job, check=False)
    assert (done.returncode, done.stdout) == (143, "up\n") and "ended on the board" in done.stderr


def test_its_input_is_empty_or_a_file(paired):
    (paired.folder / "input").write_text("sent\n")
    assert paired("resume", detach(paired, "cat; echo end"), input="typed").stdout == "end\n"
    assert paired("resume", detach(paired, "cat; echo end", "--stdin=input")).stdout == "sent\nend\n"
    job = paired("exec", "--detach", "--stdin=-", "./app", input="typed\n").stdout.strip()
    assert paired("resume", job).stdout == "typed\nend\n"


def test_a_job_that_was_cut_off_says_so(orin, paired):
    job = detach(paired, "echo up; exec sleep 600")
    await_output(orin, job, "up")
    orin.kill_together(list(orin.session_processes()))
    orin.assert_gone("-x sleep")
    orin.sh("systemctl reset-failed; rm -rf /tmp/jetson-debug-*")
    done = paired("resume", job, check=False)
    assert (done.returncode, done.stdout) == (125, "up\n") and "may be missing" in done.stderr


def test_a_job_whose_worker_is_killed_keeps_its_output(orin, paired):
    job = detach(paired, "echo up; exec sleep 600")
    await_output(orin, job, "up")
    orin.sh("kill -KILL $(ps -o ppid= -C sleep)")
    orin.assert_clean()
    done = paired("resume", job, check=False)
    assert (done.returncode, done.stdout) == (125, "up\n") and "worker on the board failed" in done.stderr


def test_a_job_that_cannot_start_leaves_nothing(orin, paired):
    done = paired("exec", "--detach", "--remote", "no-such-program", check=False)
    assert done.returncode != 0 and done.stdout == "" and "no-such-program" in done.stderr
    assert orin.sh(f"ls {TREES}", check=False).stdout == ""
    for job, words in (("0123456789ab", "not among"), ("../x", "not a job's id")):
        done = paired("resume", job, check=False)
        assert done.returncode == 125 and words in done.stderr


def test_another_host_of_the_account_gets_the_output_and_another_account_nothing(orin, paired):
    job = detach(paired, "echo up; exit 6")
    orin.sh("install -d -o other /home/other")
    for user, expected in (("other", (125, "")), ("nvidia", (6, "up\n"))):
        (paired.folder / user).mkdir()
        second = Host(paired.folder / user)
        second.pair(ADDRESS, orin.token(user))
        done = second("resume", job, check=False)
        assert (done.returncode, done.stdout) == expected
    assert paired("resume", job, check=False).stdout == "up\n"


def test_a_crash_is_caught_with_no_host_there(orin, robot):
    job = robot("exec", "--detach", "--catch", "build/src/robot", "crash").stdout.strip()
    orin.assert_clean()
    done = robot("resume", job, check=False)
    assert done.returncode == 139 and "robot.c:15" in done.stderr
    assert "$1 = " in robot("core", "robot.core", *batch("print doubled")).stdout


def test_in_a_container(orin, engine, host):
    engine.run()
    text = f"hostname; {AWAIT_GO.replace('$HOME/.cache', '/tmp')}; echo 1 > out.txt"
    job = detach(host, text, "--container=robot", "--fetch=out.txt")
    orin.sh("systemctl restart jetson-debug-agent")
    inside = host("exec", "--container", "robot", "--remote", "sh", "-c", "hostname; touch /tmp/go").stdout
    assert host("resume", job).stdout == inside and (host.folder / "out.txt").read_text() == "1\n"


def test_by_http_alone(orin):
    api = orin.api()
    job = api.start(program="sh", args=["-c", "echo up; exit 2"], debugger="none", detach=True, start=True)
    assert job["detached"] and api.ended(job)["exit_code"] == 2
    assert api.get("/trees?jobs=1").json["trees"][0]["job"]["id"] == job["id"]
    follower = api.start(resume=job["id"], debugger="none", start=True)
    assert api.output(follower) == "up\n" and api.ended(follower)["exit_code"] == 2


def test_a_stored_job_still_opens(orin, paired):
    """It was started in /tmp as `exec --detach --remote sh -c 'echo out; echo error >&2; exit 3'`."""
    (sample,) = (TOP / "tests/stored/1.2/jobs").glob("*.json")
    orin.put_folder(sample.with_suffix(""), f"{TREES}/job-{sample.stem}")
    orin.sh("chown -R nvidia /home/nvidia")
    (notes := paired.folder / ".local/state/jetson-debug/jobs").mkdir(parents=True)
    shutil.copy(sample, notes)
    done = paired("resume", sample.stem, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (3, "out\n", "error\n") and not list(notes.iterdir())
