"""The foreground agent's HTTP side: its guards, its limits and its public pages."""
import json
import os
import resource
import shutil
import socket

import pytest

from support.api import OPENAPI, Api
from support.foreground import Agent
from support.tools import TOP, run, states, wait_until


def closed(connection):
    """What came before the end."""
    data = b""
    try:
        while more := connection.recv(4096):
            data += more
    except ConnectionResetError:
        pass
    return data


def test_a_foreground_session_over_plain_loopback(serve, stage):
    api = serve().api(tls=False)
    assert "uid=61000" in api.run_to_end(program=str(stage / "hello"))


def test_an_agent_without_root_serves_its_own_user_only(stage, real_server, simulate, folder):
    board = simulate("desktop", "user dev 61000", f"server {real_server}")
    os.chown(folder, 61000, 61000)
    agent = Agent(
        stage / "bin", folder, board.root, before=["setpriv", "--reuid=61000", "--regid=61000", "--clear-groups"]
    )
    try:
        assert "uid=61000" in agent.api().run_to_end(program=str(stage / "hello"))
        with pytest.raises(AssertionError, match="only for yourself"):
            agent.token("nvidia")
    finally:
        agent.stop()


@pytest.mark.parametrize(
    "body, cause",
    [
        ("{", "not JSON"),
        ("[]", "JSON object"),
        ("", '"program"'),
        (b'{"program": "/\xff"}', "not JSON"),
        ('{"program": "/a\\u0000b"}', "not JSON"),
        ('{"program": "/a", "program": "/b"}', "duplicate"),
        ("[" * 100000, "nested"),
        ({"program": ""}, "must be a path"),
        ({"program": "/a", "user": "root"}, 'Unknown field "user"'),
        ({"pid": -1}, "process id"),
        ({"program": "/a", "args": [1]}, '"args"'),
        ({"program": "/a", "args": ["x"] * 4097}, "4096"),
        ({"program": "/a", "env": {"A=B": "c"}}, '"env"'),
        ({"program": "/a", "env": {"TMPDIR": "/x"}}, "TMPDIR"),
        ({"program": "/a", "privilege": "groups"}, '"auto"'),
        ({"program": "/a", "listen": 1}, "true or false"),
        ({"program": "/a", "pid": 1}, "does not go with"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_request_names_the_cause(serve, body, cause):
    reply = serve().api().call("POST", "/sessions", body)
    assert reply.problem == (400, "bad-request") and cause in reply.json["detail"]


def test_sizes_paths_and_methods(serve):
    agent = serve()
    api = agent.api()
    assert api.call("POST", "/sessions", " " * (2 << 20)).problem == (413, "too-large")
    assert api.call("POST", "/sessions", iter([b" " * 65536] * 32)).problem == (413, "too-large")
    assert api.call("POST", "/sessions", headers={"Content-Length": str(1 << 40)}).problem == (413, "too-large")
    assert api.get("/nowhere").problem == api.get("/sessions/../status").problem == (404, "not-found")
    assert api.call("PUT", "/status").problem == (405, "method-not-allowed")
    assert agent.public().call("HEAD", "/status").status == 200
    for junk in (b"\1\2 \3\4 \5\r\n\r\n", b"GET /status HTTP/1.1\r\nX: " + b"y" * 40000 + b"\r\n\r\n"):
        for port in (agent.http, agent.https):
            with socket.create_connection(("127.0.0.1", port), 20) as connection:
                connection.sendall(junk)
                assert b" 200 " not in closed(connection)
    assert api.get("/status").status == 200


def test_a_web_page_cannot_use_the_agent(serve):
    agent = serve(config="host-names = orin.lab.example")
    api, name = agent.api(tls=False), socket.gethostname().split(".")[0]
    for host in ("10.1.2.3:8345", "[::1]:8345", "localhost", name, f"{name.upper()}.local.:8345", "Orin.Lab.Example"):
        assert api.get("/sessions", Host=host).status == 200, host
    for host in (
        "evil.example",
        f"{name}.evil.example",
        "127.0.0.1.evil.example",
        "localhost.evil.example:80",
        "other.local",
    ):
        assert (
            api.get("/sessions", Host=host).problem
            == agent.public().get("/status", Host=host).problem
            == (403, "forbidden")
        )
    for origin in ("http://evil.example", "null", "http://127.0.0.1:1"):
        assert api.get("/sessions", Origin=origin).problem == (403, "forbidden")
    same = api.get("/status", Origin=f"http://127.0.0.1:{agent.http}")
    assert same.status == 200 and not [header for header in same.headers if header.lower().startswith("access-control")]
    assert agent.public().get(
        f"/sessions?token={api.token}&access_token={api.token}", Cookie=f"token={api.token}"
    ).status in (401, 429)
    assert api.token not in agent.log()


def test_failed_tokens_are_limited_but_lock_nobody_out(serve):
    agent = serve()
    wrong = Api("127.0.0.1", agent.http, "jd_wrong", tls=False)
    assert [wrong.get("/sessions").status for _ in range(40)] == [401] * 10 + [429] * 30
    assert agent.log().count("refused") == 11
    assert agent.api().get("/sessions").status == 200
    assert Api("127.0.0.1", agent.http, "jd_wrong", tls=False, source="127.0.0.9").get("/sessions").status == 401


@pytest.mark.parametrize("addresses", [1, 40])
def test_idle_strangers_never_lock_out_a_paired_host(serve, stage, addresses):
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    agent = serve()
    api = agent.api()
    with api.upgrade(api.start(program=str(stage / "spin"))) as remote:
        idle = [
            socket.create_connection(
                ("127.0.0.1", (agent.http, agent.https)[i % 2]), 20, (f"127.0.0.{1 + i // 2 % addresses}", 0)
            )
            for i in range(1200)
        ]
        assert b"too-many" in closed(idle[0])
        assert api.get("/sessions").status == agent.public().get("/status").status == 200
        assert remote.ask("?").startswith("T")
        wait_until(lambda: len(os.listdir(f"/proc/{agent.process.pid}/fd")) < (150 if addresses == 1 else 540))
        for connection in idle:
            connection.close()


def test_a_handshake_and_a_request_have_deadlines(serve):
    agent = serve()
    with socket.create_connection(("127.0.0.1", agent.https), 50) as silent, agent.public().connect() as slow:
        slow.sendall(b"GET /status HTTP/1.1\r\n")
        assert closed(silent) == b""
        slow.sendall(b"X: y\r\n")
        assert closed(slow) == b""


def test_sessions_are_limited_for_a_token_and_on_a_gpu_that_takes_one(serve, stage):
    api = serve().api()
    sessions = [api.start(program=str(stage / "spin")) for _ in range(8)]
    assert api.post("/sessions", program=str(stage / "spin")).problem == (429, "too-many")
    api.call("DELETE", f"/sessions/{sessions[0]['id']}")
    assert api.start(program=str(stage / "spin"))

    nano = serve("nano", "own /dev/nvhost-dbg-gpu root:video 660")
    first, second = nano.api(), nano.api()
    session = first.start(program=str(stage / "spin"))
    assert second.post("/sessions", program=str(stage / "spin")).problem == (409, "busy")
    first.call("DELETE", f"/sessions/{session['id']}")
    assert states(second.start(program=str(stage / "spin")))["display.watchdog"] == "warn"


def test_the_report_follows_the_board_and_the_hosts_version(serve):
    agent = serve()
    public = agent.public()
    assert "debugger.host-version" not in states(public.get("/status").json)
    for version, verdict in [("12.9", "ready"), ("12.9.156", "ready"), ("12.2", "blocked"), ("12.9.1", "blocked")]:
        assert public.get(f"/status?cuda_gdb={version}").json["verdict"] == verdict
    assert public.get("/status?cuda_gdb=12.x").problem == (400, "bad-request")
    agent.board.remove("/dev/nvgpu/igpu0/dbg")
    wait_until(lambda: public.get("/status").json["verdict"] == "blocked")


def test_public_pages_name_nobody_and_hold_no_script(serve):
    agent = serve(
        "orin-jetpack6",
        "user alice 1500",
        "node alice:alice 0600 /dev/nvgpu/igpu0/dbg",
        "tegra '<script>alert(1)</script>' 0x23 nvidia,tegra234",
    )
    run("setfacl", "-m", "u:1500:rw", agent.board.path("/dev/nvmap"))
    pages = [agent.public().get(path) for path in ("/", "/status", "/metrics")]
    assert not any("alice" in page.text for page in pages) and "1500:1500" in pages[1].text
    assert "<script" not in pages[0].text and "//" not in pages[0].text and "<pre>sudo " in pages[0].text
    assert "default-src 'none'" in pages[0].headers["Content-Security-Policy"]
    assert 'jetson_debug_privilege{needs="root"} 1\n' in pages[2].text


@pytest.mark.feature("The verdict, and sessions over HTTP")
def test_status_can_be_kept_off_the_network(orin):
    orin.configure("public-status = no")
    assert orin.public().get("/metrics").problem == (401, "unauthorized")
    assert orin.api().get("/status").status == 200
    assert "Ready" in orin.sh("jetson-debug status").stdout


def test_openapi_is_served_and_its_routes_answer(serve, stage):
    api = serve().api()
    assert api.get("/openapi.json").json == OPENAPI
    assert api.post("/inspections", program=str(stage / "hello")).json["verdict"] == "ready"
    assert api.post("/processes", name="jetson-debug-agent").json["processes"]
    assert api.post("/libraries", files=[{"path": "/etc/shadow"}, {"path": "/dev/zero"}]).body == b"gone\ngone\n"


def test_a_bad_setting_stops_the_agent_and_names_the_line(stage, folder):
    (folder / "agent.conf").write_text("# mine\nlisten-root = yes\nlisten-prot = 1\n")
    done = run(stage / "bin/jetson-debug-agent", "--config", folder / "agent.conf", "--state-dir", folder, check=False)
    assert done.returncode == 2 and f"{folder}/agent.conf:3: unknown setting" in done.stderr


def test_what_release_1_0_stored_still_opens(serve, host):
    agent = serve()
    agent.stop()
    stored = TOP / "tests/stored/1.0"
    shutil.rmtree(agent.state)
    shutil.copytree(stored / "state", agent.state)
    run("chmod", "-R", "go-w", agent.state)
    shutil.copy(stored / "agent.conf", agent.config)
    agent.start()
    board = json.loads((stored / "orin.json").read_text())
    host.config.mkdir(parents=True)
    (host.config / "orin.json").write_text(json.dumps({**board, "port": agent.https}))
    assert json.loads(host("status", "--json").stdout)["subject"]["user"] == "dev"
