"""A worker that lies to the agent, and a board that lies to the command line."""
import hashlib
import http.server
import json
import random
import shutil
import ssl
import struct
import threading

import pytest

from support.api import Api
from support.host import gdb_args
from support.tools import run


def frame(letter, payload):
    payload = json.dumps(payload).encode() if not isinstance(payload, bytes) else payload
    return letter + struct.pack(">I", len(payload)) + payload


@pytest.fixture
def lying(serve, stage, folder):
    """An agent whose workers say whatever was last passed to the returned function, and exit."""
    programs = shutil.copytree(stage / "bin", folder / "bin")
    (programs / "jetson-debug-worker").write_text(
        f'#!/bin/sh\n[ "$1" != advise ] || exec {stage}/bin/jetson-debug-worker advise\nexec cat {folder}/speech >&0\n'
    )
    return serve(programs=programs).api(), (folder / "speech").write_bytes


READY = frame(b"R", {"privilege": "user"})


def test_a_workers_nonsense_is_its_own_failure(lying):
    api, say = lying
    for speech in (
        b"",
        b"R\xff\xff\xff\xff",
        b"R\0\0\0\x09{",
        frame(b"X", b""),
        frame(b"R", b"\xff"),
        frame(b"R", []),
        frame(b"R", b"[" * 100000),
        frame(b"P", {"code": "fine\r\nX: y"}),
        frame(b"N", b""),
        frame(b"E", {}),
    ):
        say(speech)
        for reply in (api.post("/sessions", program="/a"), api.post("/proofs"), api.get("/status")):
            assert reply.problem == (502, "worker-failed"), speech[:20]


def test_a_worker_cannot_claim_more_than_it_has(lying):
    api, say = lying
    say(frame(b"R", {"privilege": "root"}))
    assert api.post("/sessions", program="/a").problem == (502, "worker-failed")
    say(
        frame(b"R", {"privilege": "user", "uid": 0, "id": "x", "port": 22, "checks": [1, {"id": 2}], "state": "ended"})
        + frame(b"D", b"early")
        + frame(b"E", {"reason": "x\ny", "exit_code": "z"})
        + READY
    )
    session = api.ended(api.start(program="/a"))
    assert (session["uid"], session["port"], session["checks"], session["reason"], session["exit_code"]) == (
        61000,
        None,
        [],
        "worker-failed",
        None,
    )


def test_random_frames_do_not_harm_the_agent(lying):
    api, say = lying
    chance = random.Random(6)
    for _ in range(60):
        frames = [
            frame(bytes([chance.choice(b"QCDZNPOE")]), chance.randbytes(chance.choice([0, 3, 70000]))) for _ in range(4)
        ]
        say(chance.choice([b"", READY]) + b"".join(frames))
        reply = api.post("/sessions", program="/a")
        assert reply.status == 502 or api.ended(reply.json)["reason"] == "worker-failed"


@pytest.fixture
def impostor(as_root, host):
    """A paired board that answers each path from a table."""
    answers = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            asked = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            while "Transfer-Encoding" in self.headers and len(self.rfile.read(int(self.rfile.readline(), 16) + 2)) > 2:
                pass
            words = self.path.split("?")[0].split("/")
            body = answers.get(words[-1], answers.get(words[1], {}))
            if (self.command, self.path) == ("POST", "/sessions"):
                body = {"id": json.loads(asked)["id"], **body}
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.wfile.write(
                body
                if body.startswith(b"HTTP")
                else b"HTTP/1.0 200 OK\r\nJetson-Debug-Api: 3\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
            )

        do_GET = do_POST = do_PUT = do_DELETE = answer

    run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=x",
        "-keyout",
        host.folder / "key",
        "-out",
        host.folder / "certificate",
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(host.folder / "certificate", host.folder / "key")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    answers["status"] = {"verdict": "ready", "checks": [{}], "cuda": {"gdbserver": {"version": "12.9"}}}
    host.pair(
        "127.0.0.1", {"token": "jd_x", "pin": Api("127.0.0.1", server.server_port).pin(), "port": server.server_port}
    )
    yield answers
    server.shutdown()


def test_a_boards_nonsense_is_an_error_and_never_ready(impostor, host, stage):
    for body in (
        b"",
        b"<html>",
        b"[]",
        b"[" * 100000,
        b'{"verdict": "ready"}',
        b'{"verdict": 1, "checks": 2}',
        b" " * (20 << 20),
        b"HTTP/1.1 500 x\r\n\r\n{}",
        b"HTTP/1.1 302 x\r\nLocation: http://127.0.0.1:9/\r\n\r\n",
        b"HTTP junk",
    ):
        impostor["status"] = body
        for command in (["status"], ["run", stage / "hello"], ["explain", "--board", "orin"]):
            done = host(*command, check=False)
            assert done.returncode == 2 and done.stderr.count("\n") == 1, body[:30]


def test_a_boards_text_cannot_steer_the_terminal(impostor, host):
    sly = "\033]0;x\007\n[ ok ]"
    impostor["status"] = {
        "verdict": sly,
        "subject": {"user": sly},
        "privilege": {"needs": "groups", "groups": [sly, 1]},
        "checks": [
            {
                "id": name,
                "state": "fail",
                "summary": sly,
                "evidence": [sly],
                "symptom": sly,
                "fix": {"advice": sly, "commands": [sly]},
            }
            for name in ("gpu.driver", sly)
        ],
    }
    impostor["sessions"] = {"sessions": [{"id": sly, "program": sly}, 5]}
    for command in (["status"], ["status", "--verbose"], ["status", "orin", "orin"], ["sessions"]):
        done = host(*command, check=False)
        assert "\\x1b" in done.stdout and "\033" not in done.stdout and "\n[ ok ]" not in done.stdout
    assert host("status", check=False).returncode == 3


def archive(kind=b"f", size=4, content=b"evil", times=1):
    head = struct.pack("<cHQqI", kind, 0o644, size, 0, 0) + b"../../../../../../escaped\0stamp\0/etc\0"
    seal = hashlib.sha256(content).hexdigest().encode()
    return frame(b"r", (frame(b"e", head) + frame(b"b", content) + frame(b"h", seal)) * times)


@pytest.mark.parametrize(
    "answer, stored",
    [(archive(), 1), (archive(times=3), 1), (archive(size=99), 0), (archive(b"l"), 0), (bytes(500), 0)],
    ids=["whole", "too many", "short", "a link", "zeros"],
)
def test_a_board_cannot_write_outside_the_cache(impostor, host, answer, stored):
    packets = b"%jd.output:zz#00%jd.asked:,,#00$" + random.Random(1).randbytes(3000)
    stream = frame(b"J", {}) + frame(b"d", bytes(8) + packets) + frame(b"X", struct.pack(">Q", len(packets)))
    impostor.update(
        {
            "downloads": answer,
            "sessions": {"relay": 1, "interpreter": f"/../../../../../../../../{host.folder}/escaped"},
            "gdb": b"HTTP/1.1 101 x\r\nJetson-Debug-Api: 3\r\n\r\n" + stream,
        }
    )
    done = host("run", *gdb_args("continue"), "--remote", "/bin/true", check=False)
    assert done.returncode in (1, 2) and not (host.folder / "escaped").exists()
    assert [path.read_bytes() for path in host.sysroot().rglob("escaped")] == [b"evil"] * stored
