"""The main job, on the installed packages, from another network namespace."""
import hashlib
import select
import socket
import threading

import pytest

from support.api import Api, Remote
from support.host import Running
from support.orin import ADDRESS, OTHER_HOST, TOOLKIT
from support.target import TARGET
from support.tools import checks, cuda_gdb, run, shown, states, wait_until

pytestmark = pytest.mark.feature("The verdict, and sessions over HTTP")
PROTOCOLS = {"11.2": "8.0.129", "12.4": "12.4.142", "12.9": "12.9.156"}


def gdb_command(stage, program, target, *commands):
    return [
        cuda_gdb(),
        "-q",
        "-nx",
        stage / program,
        "-ex",
        "set sysroot /",
        "-ex",
        f"target remote {target}",
        *(word for command in commands for word in ("-ex", command)),
    ]


def bridge(remote):
    """Offers an upgraded stream on a loopback port."""
    listener = socket.create_server(("127.0.0.1", 0))

    def copy():
        gdb, board = listener.accept()[0], remote.connection
        with gdb, board, listener:
            while True:
                source = board if board.pending() else select.select([gdb, board], [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                (gdb if source is board else board).sendall(data)

    threading.Thread(target=copy, daemon=True).start()
    return f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.chosen()
def test_status_is_ready_where_debugging_by_hand_is_blocked(orin):
    report = orin.public().get("/status").json
    assert report["verdict"] == "ready"
    assert report["subject"] == {"user": None, "via": "agent"}
    render = ["render"] if TARGET.l4t >= "36" else []
    assert report["privilege"] == {"needs": "groups", "groups": ["video", *render, "debug"]}
    assert report["cuda"]["toolkits"][0]["gdbserver"]["protocol"] == PROTOCOLS[TARGET.debugger]
    by_hand = orin.check("--user", "nvidia")
    assert by_hand["verdict"] == "blocked"
    assert checks(by_hand)["gpu.debug-access"]["fix"]["commands"] == ["sudo usermod -aG debug nvidia"]
    own = orin.api().get("/status").json
    assert (own["verdict"], own["subject"]["user"], own["privilege"]["groups"]) == ("ready", "nvidia", ["debug"])


def test_the_sandboxed_agent_sees_the_same_facts_as_check(orin, stage):
    orin.spawn(orin.put(stage / "spin", "/opt/Xorg"), "root")
    by_hand, served = orin.check("--user", "nvidia", user="nvidia"), orin.api().get("/status").json
    assert served["display"]["server"] == "Xorg"
    for part in ("board", "cuda", "display", "privilege"):
        assert served[part] == by_hand[part]
    closable = ("gpu.debug-access", "user.stale-login", "cuda.versions", "debugger.tmpdir")
    assert [check for check in served["checks"] if check["id"] not in closable] == [
        check for check in by_hand["checks"] if check["id"] not in closable
    ]


def test_the_agent_is_not_root_and_is_well_sandboxed(orin):
    assert orin.sh(f"ps -o user:20= -p {orin.agent_pid()}").stdout.strip() == "jetson-debug"
    rating = orin.sh("systemd-analyze security jetson-debug-agent | tail -n1").stdout
    assert float(rating.split(": ")[1].split()[0]) <= 3.0, rating


@pytest.mark.parametrize("way", ["listen", "upgrade"])
def test_cuda_gdb_stops_at_a_breakpoint(orin, stage, host, way):
    api = orin.api()
    session = api.start(program="/opt/hello", listen=way == "listen")
    assert (session["state"], session["uid"], session["privilege"]) == ("waiting", 1000, "groups")
    assert "gdbserver" not in orin.sh("ss -lntup").stdout
    target = f"{ADDRESS}:{session['port']}" if way == "listen" else bridge(api.upgrade(session))
    live = api.send("GET", f"/sessions/{session['id']}/output").getresponse()
    with Running(gdb_command(stage, "hello", target, "break checkpoint", "continue"), host) as gdb:
        gdb.expect("checkpoint (answer=42)")
        assert api.get(f"/sessions/{session['id']}").json["state"] == "connected"
        assert b"uid=1000 node=open\n" in iter(live.readline, b"")
        listening = orin.sh("ss -lntup").stdout
        assert "gdbserver" not in listening and ":2346" not in listening
        gdb.type("continue")
        gdb.expect("exited with code 07")
    assert api.ended(session)["exit_code"] == 7
    assert b"past the checkpoint with 42" in live.read()


def test_curl_alone_can_ask_for_a_session(orin):
    made = orin.token()
    done = run(
        "curl",
        "-sSfk",
        "--noproxy",
        "*",
        "--pinnedpubkey",
        made["pin"],
        f"https://{ADDRESS}:{made['port']}/sessions",
        "-H",
        f"Authorization: Bearer {made['token']}",
        "-d",
        '{"program": "/opt/hello", "listen": true}',
    )
    assert '"port": 2346' in done.stdout


def test_the_ladder_gives_the_least_that_works(orin):
    orin.board.apply("user nvidia 1000 video render debug")
    assert orin.api("nvidia", "--allow-root").start(program="/opt/hello")["privilege"] == "user"
    orin.board.apply("user nvidia 1000 video render\nnode root:4321 0660 /dev/nvgpu/igpu0/dbg")
    assert "uid=1000 node=open" in orin.api().run_to_end(program="/opt/hello")
    refused = orin.api().post("/sessions", program="/opt/hello", privilege="user")
    assert refused.problem == (422, "not-ready") and states(refused.json)["gpu.debug-access"] == "fail"
    assert "node=closed" in orin.api().run_to_end(program="/opt/hello", privilege="user", force=True)


@pytest.mark.parametrize("mode", ["0600", "0660"])
def test_a_root_only_node_takes_a_root_token(orin, mode):
    orin.board.node("root:root", mode, "/dev/nvgpu/igpu0/dbg")
    ordinary, powerful = orin.api(), orin.api("nvidia", "--allow-root")
    refused = ordinary.post("/sessions", program="/opt/hello")
    assert refused.problem == (403, "root-not-allowed")
    assert "--allow-root" in refused.json["detail"]
    assert "udev" in " ".join(checks(refused.json)["gpu.debug-access"]["fix"]["commands"])
    assert ordinary.get("/status").json["verdict"] == "blocked"
    assert "uid=1000 node=closed" in ordinary.run_to_end(program="/opt/hello", force=True)
    assert ordinary.post("/sessions", program="/opt/hello", privilege="root", force=True).problem == (
        403,
        "root-not-allowed",
    )

    assert powerful.get("/status").json["verdict"] == "ready"
    session = powerful.start(program="/opt/hello")
    assert (session["uid"], session["privilege"]) == (0, "root")
    assert "/dev/nvgpu/igpu0/dbg" in session["privilege_reason"]
    assert "uid=0 node=open" in powerful.run_to_end(program="/opt/hello")


def test_a_root_session_listens_only_if_configured(orin):
    api = orin.api("nvidia", "--allow-root")
    assert api.post("/sessions", program="/opt/hello", privilege="root", listen=True).problem == (
        403,
        "root-not-allowed",
    )
    orin.configure("listen-root = yes\nlisten-port = 4000")
    assert api.start(program="/opt/hello", privilege="root", listen=True)["port"] == 4000


def test_strangers_start_nothing(orin):
    # If an earlier test has sent a tree from this address, the next connection gets a broker started early.
    orin.api().get("/sessions")
    orin.assert_clean()
    good = orin.token()["token"]
    for api, problem in [
        (Api(ADDRESS, 8346), (401, "unauthorized")),
        (Api(ADDRESS, 8346, good[:-1] + "x"), (401, "unauthorized")),
        (Api(ADDRESS, 8345, good, tls=False), (403, "tls-required")),
    ]:
        assert api.post("/sessions", program="/opt/hello").problem == problem
    assert Api(ADDRESS, 8345, good, tls=False).get("/status").problem == (403, "tls-required")
    assert not orin.session_processes()
    assert "started" not in orin.journal() and good not in orin.journal()
    assert orin.sh("jetson-debug token create nvidia", "nvidia", check=False).returncode == 2
    assert orin.sh("ls /var/lib/jetson-debug/tokens || ls /var/lib/jetson-debug/tls", "nvidia", check=False).returncode
    assert orin.sh("touch /var/lib/jetson-debug/tokens/x", "jetson-debug", check=False).returncode


def test_the_port_is_for_one_debugger_at_the_asking_address(orin):
    api = orin.api()
    session = api.start(program="/opt/hello", listen=True)
    assert api.post("/sessions", program="/opt/hello", listen=True).problem == (409, "busy")
    for source, greeting in [(OTHER_HOST, b"$?#3f"), (None, b"POST / HTTP/1.1\r\n\r\n$c#63")]:
        with Api(ADDRESS, 2346, tls=False, source=source).connect() as caller:
            caller.sendall(greeting)
            try:
                assert caller.recv(100) == b""
            except ConnectionResetError:
                pass
    socket.create_connection((ADDRESS, 2346)).close()
    with Remote(socket.create_connection((ADDRESS, 2346))) as remote:
        assert remote.ask("?").startswith("T05")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((ADDRESS, 2346))
        assert api.get(f"/sessions/{session['id']}/gdb", Upgrade="gdb-remote").problem == (409, "already-connected")


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("ending", ["quit", "kill"])
def test_nothing_outlives_the_debugger(orin, stage, host, running, ending):
    api = orin.api()
    session = api.start(program="/opt/spin", args=["fork"], listen=True)
    with Running(gdb_command(stage, "spin", f"{ADDRESS}:2346", "tbreak tick", "continue"), host) as gdb:
        gdb.expect("tick ()")
        if running:
            gdb.type("continue &")
            gdb.expect("(cuda-gdb) Continuing")
        assert sum(line.startswith("/opt/spin") for line in orin.session_processes().values()) == 2
        if ending == "quit":
            # gdb takes no `quit` while a remote program runs; an IDE then asks it to go with SIGTERM.
            gdb.process.terminate() if running else gdb.type("quit")
            gdb.process.wait(30)
    assert api.ended(session)["reason"] == "debugger-left"
    orin.assert_clean()


def test_the_program_gets_its_request_intact(orin):
    awkward = ["two words", "", 'it\'s "quoted"', "$HOME `id` $(id)", "line\nbreak", "größe ✓", "*", "-x"]
    name = orin.put(orin.board.path("/opt/hello"), "/opt/odd $name 'x' \"y\"\nü")
    orin.board.file("/opt/input", "from a file\n")
    output = orin.api().run_to_end(
        program=name,
        args=awkward,
        cwd="/usr/share",
        stdin="/opt/input",
        env={"GREETING": awkward[3] + awkward[4], "READ_INPUT": "1", "LD_LIBRARY_PATH": "/x"},
    )
    assert shown(output, "arg") == awkward
    assert shown(output, "greeting") == [awkward[3] + awkward[4]]
    assert shown(output, "cwd") == ["/usr/share"] and shown(output, "read") == ["from a file\n"]
    # Only the container's toolkit is newer than its driver.
    assert shown(output, "libraries") == ["/x" if TARGET.emulated else f"/x:{TOOLKIT}/compat"]


def test_the_environment_is_the_programs_alone_and_each_session_has_its_own_folder(orin):
    orin.sh("mkdir -m 700 /tmp/cuda-dbg; usermod -s /usr/sbin/nologin other")
    api = orin.api("other")
    api.start(program="/opt/spin", env={"GREETING": "secret"})
    server = next(pid for pid, line in orin.session_processes().items() if "cuda-gdbserver" in line)
    assert "secret" not in orin.sh(f"cat /proc/{server}/environ").stdout
    folders = {shown(api.run_to_end(program="/opt/hello"), "tmpdir")[0] for _ in range(2)}
    assert len(folders) == 2 and "/tmp" not in folders


@pytest.mark.parametrize(
    "steps, request_, problem, cause",
    [
        ("", {"program": "/opt/absent"}, (422, "not-ready"), "No such file"),
        ("", {"program": "/opt/absent", "force": True}, (422, "not-ready"), "No such file"),
        ("", {"program": "/opt"}, (422, "not-ready"), "Is a directory"),
        ("file /opt/script '#!/bin/no\\n' 755", {"program": "/opt/script"}, (422, "not-ready"), "/bin/no"),
        ("own /opt/hello root:root 644", {"program": "/opt/hello"}, (422, "not-ready"), "not executable"),
        ("own /opt/hello root:root 700", {"program": "/opt/hello"}, (422, "not-ready"), "Permission denied"),
        ("", {"program": "/opt/hello", "cwd": "/root"}, (422, "not-ready"), "Permission denied"),
        ("", {"program": "/opt/hello", "toolkit": "11.4"}, (422, "not-ready"), "not installed"),
        ("", {"program": "/opt/hello", "display": True}, (422, "not-ready"), "desktop"),
        ("", {"program": "/opt/hello", "sha256": "0" * 64}, (422, "stale-program"), "not the file"),
        ("", {"pid": 4000000}, (404, "not-found"), "no process"),
        (
            f"remove {TOOLKIT}/bin/cuda-gdbserver",
            {"program": "/opt/hello"},
            (422, "not-ready"),
            "cuda-gdbserver is missing",
        ),
        (
            f"remove {TOOLKIT}/bin/cuda-gdbserver",
            {"program": "/opt/hello", "force": True},
            (422, "not-ready"),
            "is missing",
        ),
        (
            f"file {TOOLKIT}/bin/cuda-gdbserver '#!/bin/sh\\necho no libncurses.so.5 >&2; exit 127' 755",
            {"program": "/opt/hello"},
            (422, "not-ready"),
            "does not start: no libncurses.so.5",
        ),
    ],
)
def test_a_launch_that_cannot_work_names_the_cause(orin, steps, request_, problem, cause):
    orin.board.apply(steps)
    reply = orin.api().post("/sessions", **request_)
    orin.board.own("/opt/hello", "root:root", "755")
    assert reply.problem == problem and cause in reply.json["detail"], reply.text
    orin.assert_clean()


def test_the_right_hash_passes(orin, stage):
    digest = hashlib.sha256((stage / "hello").read_bytes()).hexdigest()
    assert states(orin.api().start(program="/opt/hello", sha256=digest.upper()))["program.stale"] == "pass"


def test_sessions_belong_to_their_token(orin):
    mine, theirs = orin.api(), orin.api()
    session = mine.start(program="/opt/spin")
    path = f"/sessions/{session['id']}"
    assert [each["id"] for each in mine.get("/sessions").json["sessions"]] == [session["id"]]
    assert theirs.get("/sessions").json == {"sessions": []}
    for method, suffix in [("GET", ""), ("DELETE", ""), ("GET", "/gdb"), ("GET", "/output")]:
        assert theirs.call(method, path + suffix).problem == (404, "not-found")
    assert mine.call("DELETE", path).status == 204
    assert not any("spin" in line for line in orin.session_processes().values())
    assert mine.get(path).json["reason"] == "deleted"
    assert mine.get(path + "/gdb", Upgrade="gdb-remote").problem == (409, "ended")


def test_revoking_a_token_ends_its_sessions(orin):
    api, bystander = orin.api(), orin.api()
    kept = bystander.start(program="/opt/hello")
    with api.upgrade(api.start(program="/opt/spin")) as remote:
        orin.sh(f"jetson-debug token revoke {api.made['id']}")
        assert remote.connection.recv(100) == b""
    assert api.get("/sessions").problem == (401, "unauthorized")
    assert api.made["id"] not in orin.sh("jetson-debug token list").stdout
    assert bystander.get(f"/sessions/{kept['id']}").json["state"] == "waiting"
    wait_until(lambda: not any("spin" in line for line in orin.session_processes().values()))


def test_a_session_without_a_debugger_times_out(orin):
    orin.configure("connect-timeout = 1")
    api = orin.api()
    assert api.ended(api.start(program="/opt/spin"))["reason"] == "timeout"


def test_each_start_refusal_and_end_is_one_journal_line(orin):
    api = orin.api()
    api.run_to_end(program="/opt/hello")
    api.post("/sessions", program="/opt/x\nsession 0 started: user=root")
    lines = [line for line in orin.journal().splitlines() if "user=" in line]
    assert [word for line in lines for word in ("started:", "ended:", "refused:") if word in line.split()[:3]] == [
        "started:",
        "ended:",
        "refused:",
    ]
    for line in lines:
        assert all(part in line for part in ("user=nvidia", "from=10.77.0.1", "privilege=", "program=", api.made["id"]))
    assert "privilege=groups" in lines[0] and api.token not in orin.journal()


def test_a_flood_of_output_never_blocks_the_program(orin):
    output = orin.api().run_to_end(program="/opt/hello", env={"FLOOD": "100000"})
    assert "bytes of output were dropped" in output and len(output) < 300000
    assert "past the checkpoint with 42" in output
