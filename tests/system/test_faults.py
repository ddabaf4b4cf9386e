"""After each fault nothing is left, no unit has failed, the token works, and so does the next session."""
import json
import os

import pytest

from support.api import Api
from support.orin import ADDRESS, TOOLKIT
from support.tools import run, wait_until

pytestmark = pytest.mark.feature("Killed and damaged parts")
REAL = "/opt/cuda-gdb/bin/cuda-gdbserver"


def fake_server(orin, on_launch):
    orin.board.file(
        f"{TOOLKIT}/bin/cuda-gdbserver",
        f'#!/bin/sh\nif [ "$2" = --wrapper ]; then {on_launch}; fi\nexec {REAL} "$@"\n',
        "755",
    )


def assert_recovers(orin, api):
    orin.assert_clean()
    orin.dress()
    assert "with 42" in api.run_to_end(program="/opt/hello")


def victims(orin, name):
    processes = orin.session_processes()
    workers = sorted(pid for pid, line in processes.items() if "jetson-debug-worker debug" in line)
    return {
        "agent": [orin.agent_pid()],
        "keeper": workers[:1],
        "worker": workers[1:],
        "both workers": workers,
        "server": [pid for pid, line in processes.items() if "cuda-gdbserver --once --wrapper" in line],
    }[name]


@pytest.mark.parametrize("moment", ["starting", "waiting", "stopped", "running"])
@pytest.mark.parametrize("victim", ["agent", "keeper", "worker", "both workers", "server"])
def test_kill_9(orin, victim, moment):
    api, request = orin.api(), {"program": "/opt/spin", "args": ["fork"]}
    if moment == "starting":
        fake_server(orin, "sleep 60")
        held = api.send("POST", "/sessions", request)
        wait_until(lambda: "sleep 60" in orin.session_processes().values())
    else:
        session = api.start(**request)
        held = api.connect() if moment == "waiting" else api.upgrade(session)
    if moment in ("stopped", "running"):
        held.ask("?")
    if moment == "running":
        held.send("c")
        wait_until(lambda: list(orin.session_processes().values()).count("/opt/spin fork") == 2)
    orin.kill_together(victims(orin, victim))
    orin.assert_clean()
    if victim != "agent" and moment == "starting":
        answer = held.getresponse()
        refusal = (422, "not-ready") if victim in ("keeper", "server") else (502, "worker-failed")
        assert (answer.status, json.load(answer)["code"]) == refusal
    elif victim != "agent":
        reason = {"keeper": "stopped", "server": "server-exited"}.get(victim, "worker-failed")
        assert api.ended(session)["reason"] == reason
    getattr(held, "connection", held).close()
    assert_recovers(orin, api)


def test_kill_9_of_the_broker(orin):
    api = orin.api()
    # The real one lasts milliseconds, so a script stands in for the moment of its death.
    orin.sh(
        "mv /usr/lib/jetson-debug/jetson-debug-broker /root; "
        "printf '#!/bin/sh\\nkill -KILL $$\\n' > /usr/lib/jetson-debug/jetson-debug-broker; "
        "chmod +x /usr/lib/jetson-debug/*"
    )
    try:
        assert api.post("/sessions", program="/opt/hello").problem == (502, "worker-failed")
    finally:
        orin.sh("mv /root/jetson-debug-broker /usr/lib/jetson-debug")
    assert_recovers(orin, api)


@pytest.mark.parametrize("victim", [0, 1], ids=["keeper", "worker"])
def test_kill_9_without_systemd(serve, stage, victim):
    agent = serve()
    api = agent.api()
    session = api.start(program=str(stage / "spin"), args=["fork"])
    with api.upgrade(session) as remote:
        remote.send("c")
        wait_until(lambda: run("pgrep", "-cf", f"^{stage}/spin", check=False).stdout == "2\n")
        keeper = int(run("pgrep", "-P", agent.process.pid, "-f", "worker debug").stdout)
        pids = [keeper, int(run("pgrep", "-P", keeper).stdout)]
        scratch = next(
            link
            for link in (os.readlink(f"/proc/{pids[1]}/fd/{fd}") for fd in os.listdir(f"/proc/{pids[1]}/fd"))
            if "scratch" in link
        )
        os.kill(pids[victim], 9)
        api.ended(session)
    assert run("pgrep", "-f", f"{stage}/spin", check=False).returncode == 1 and not os.path.exists(scratch)


def test_the_agent_never_serves_without_the_brokers_socket(orin):
    api = orin.api()
    orin.sh("systemctl stop jetson-debug-broker.socket")
    assert_recovers(orin, api)


def test_a_link_that_goes_silent(orin):
    orin.configure("link-timeout = 2")
    api = orin.api()
    with api.upgrade(api.start(program="/opt/spin")) as remote:
        remote.send("c")
        run("ip", "link", "set", "out0", "down")
        orin.assert_clean()
        run("ip", "link", "set", "out0", "up")
    assert_recovers(orin, api)


def test_a_restart_during_a_session(orin):
    api = orin.api()
    session = api.start(program="/opt/spin")
    follower = api.send("GET", f"/sessions/{session['id']}/output").getresponse()
    with api.upgrade(session) as remote:
        remote.send("c")
        assert b"spinning\n" in iter(follower.readline, b"")
        orin.sh("systemctl restart jetson-debug-agent")
        assert_recovers(orin, api)
    assert "reason=agent-stopped" in orin.journal() and "Failed" not in orin.journal() and api.pin() == api.made["pin"]


@pytest.mark.parametrize("behaviour", ["sleep 600", "exec yes", "exec yes >&2", "exec yes '$'"])
def test_a_server_that_hangs_or_floods(orin, behaviour):
    api = orin.api()
    fake_server(orin, behaviour)
    pending = api.send("POST", "/sessions", {"program": "/opt/hello"})
    wait_until(orin.session_processes)
    assert orin.public().get("/status").status == 200
    if behaviour == "sleep 600":
        reply = pending.getresponse()
        assert reply.status == 422 and b"did not answer in time" in reply.read()
    pending.close()
    assert_recovers(orin, api)


def test_a_server_that_hangs_when_probed_blocks_nothing_else(orin):
    api = orin.api()
    orin.board.file(f"{TOOLKIT}/bin/cuda-gdbserver", "#!/bin/sh\nsleep 600\n", "755")
    pending = api.send("GET", "/status")
    assert api.get("/sessions").status == 200
    assert b"does not start: it did not answer in time" in pending.getresponse().read()
    orin.assert_gone("-x sleep")
    assert_recovers(orin, api)


def test_a_full_disk(orin):
    api = orin.api()
    orin.sh(
        """set -e; cp -a /var/lib/jetson-debug /root/state
        mount -t tmpfs -o size=64k,nr_inodes=16,mode=755 tmpfs /var/lib/jetson-debug
        cp -aT /root/state /var/lib/jetson-debug; rm -r /root/state; mount -t tmpfs -o size=4k,mode=1777 tmpfs /tmp
        for place in /tmp /var/lib/jetson-debug; do cat /dev/zero > $place/filler || true; done
        systemctl restart jetson-debug-agent"""
    )
    try:
        failed = orin.sh("jetson-debug token create nvidia", check=False)
        assert failed.returncode == 2 and "No space left" in failed.stderr and not failed.stdout
        assert orin.sh("ls -A /var/lib/jetson-debug/tokens").stdout.split() == [api.made["id"]]
        assert "with 42" in api.run_to_end(program="/opt/hello")
    finally:
        # Until a reload, systemd would try to mount /tmp again for each start of the agent.
        orin.sh("umount -l /tmp /var/lib/jetson-debug; systemctl daemon-reload; systemctl restart jetson-debug-agent")
    assert_recovers(orin, api)


def test_a_clock_at_1970(serve, stage, host):
    # libfaketime would not reach the broker, whose environment is its own; the agent makes the certificate.
    agent = serve(
        before=[
            "env",
            "ASAN_OPTIONS=verify_asan_link_order=0",
            "FAKETIME=@1970-01-01 00:00:05",
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            "LD_PRELOAD=" + run("sh", "-c", "ls /usr/lib/*/faketime/libfaketime.so.1").stdout.strip(),
        ]
    )
    assert "1970" in agent.public().get("/status").headers["Date"]
    host.pair("127.0.0.1", agent.token())
    assert "with 42" in host.debug("run", stage / "hello", commands=["continue"])


def test_a_damaged_token_file_costs_no_other(orin):
    broken, sound = orin.api(), orin.api()
    orin.sh(f"head -c 300 /dev/urandom > /var/lib/jetson-debug/tokens/{broken.made['id']}")
    assert "make a new token" in broken.get("/sessions").json["detail"]
    assert "damaged" in orin.sh("jetson-debug token list").stdout
    assert_recovers(orin, sound)


def test_a_damaged_key(orin):
    api = orin.api()
    orin.sh("truncate -s 90 /var/lib/jetson-debug/tls/key.pem; systemctl restart jetson-debug-agent")
    assert api.pin() == api.made["pin"] and "restored" in orin.journal()
    orin.sh("cd /var/lib/jetson-debug/tls; truncate -s 0 key.pem key.spare.pem; systemctl restart jetson-debug-agent")
    assert api.made["pin"] != api.pin() == orin.token()["pin"] and "pair again" in orin.journal()
    assert_recovers(orin, Api(ADDRESS, 8346, api.token))
