"""The broker, spoken to directly, as a subverted agent could."""
import json
import socket
import struct
from pathlib import Path

import pytest

from support.tools import BUILD, TOP, kept_lines, run

pytestmark = pytest.mark.feature("Tokens and privileges")
DEBUG, INSPECT = 0, 2
ROOT, CONTAINER = 2, 3


def request(token, kind=DEBUG, wanted=0, pid=0, magic=b"jdjob-2", container=b"", detached=0):
    return struct.pack("8sIII80s256sI", magic, kind, wanted, pid, token.encode(), container, detached)


def frame(letter, payload):
    return letter + struct.pack(">I", len(payload)) + payload


def ask(orin, data, end=False):
    """The type and payload of the first frame that is not output."""
    with socket.socket(socket.AF_UNIX) as broker:
        broker.settimeout(30)
        broker.connect(str(orin.board.path("/run/jetson-debug-broker.socket")))
        broker.sendall(data)
        if end:
            broker.shutdown(socket.SHUT_WR)
        with broker.makefile("rb") as stream:
            while True:
                letter, length = struct.unpack(">cI", stream.read(5))
                payload = stream.read(length).decode()
                if letter != b"O":
                    return letter.decode(), payload


LAUNCH = frame(b"Q", b'{"program": "/opt/hello"}')


@pytest.mark.needs("shared kernel")
def test_it_verifies_the_token_itself(orin):
    made = orin.token()
    letter, payload = ask(orin, request(made["token"]) + LAUNCH)
    assert (letter, json.loads(payload)["uid"]) == ("R", 1000)
    stored = orin.sh(f"sed -n 's/sha256 = //p' /var/lib/jetson-debug/tokens/{made['id']}").stdout.strip()
    for token in ("", "jd_" + "0" * 64, stored, made["id"], f"../tokens/{made['id']}"):
        assert ask(orin, request(token) + LAUNCH) == ("N", "unauthorized The token is not valid")
    for wanted in (ROOT, CONTAINER):
        assert ask(orin, request(made["token"], wanted=wanted) + LAUNCH)[1].startswith("root-not-allowed")
    sly = frame(b"Q", b'{"program": "/opt/hello", "privilege": "root", "force": true}')
    assert json.loads(ask(orin, request(made["token"], pid=1) + sly)[1])["uid"] == 1000


@pytest.mark.needs("shared kernel")
def test_malformed_requests_are_refused(orin):
    token = orin.token()["token"]
    assert (
        ask(orin, b"", end=True)[1]
        == ask(orin, request(token)[:-1], end=True)[1]
        == "bad-request The request to the broker was cut short"
    )
    assert "cut short" in ask(orin, request(token)[:50])[1]
    for wrong in (
        request(token, magic=b"jdjob-1"),
        request(token, kind=99),
        request(token, wanted=CONTAINER + 1),
        request(token, pid=1 << 31),
        request(token, INSPECT, wanted=ROOT),
        request(token, INSPECT, pid=1),
        request(token, INSPECT, detached=1),
        request("x" * 80),
        request(token, container=b"x" * 256),
        b"\xff" * 50000,
    ):
        assert ask(orin, wrong) == ("N", "bad-request The request to the broker is malformed")


@pytest.mark.needs("shared kernel")
def test_what_follows_the_request_never_reaches_root(orin):
    token = orin.token()["token"]
    for more in (request(token, wanted=ROOT), b"\xff" * 5000, frame(b"Q", b"[]"), frame(b"D", b"$c#63")):
        letter, payload = ask(orin, request(token) + more)
        assert (letter, json.loads(payload)["code"]) == ("P", "bad-request")
    for _ in range(250):
        assert ask(orin, request("wrong"))[0] == "N"
    assert ask(orin, request(token) + LAUNCH)[0] == "R"


@pytest.mark.parametrize(
    "change, cause",
    [
        ("userdel other", "gone|no longer exists"),
        ("usermod -u 1002 other", "new uid"),
        ("usermod -o -u 0 other", "new uid"),
    ],
)
def test_a_token_dies_with_its_account(orin, change, cause):
    api = orin.api("other", "--allow-root")
    orin.sh(f"cp -a /etc/passwd /etc/shadow /etc/group /etc/gshadow /root; {change}")
    try:
        for reply in (api.post("/sessions", program="/opt/hello"), api.get("/status")):
            assert reply.problem == (401, "unauthorized") and any(
                word in reply.json["detail"] for word in cause.split("|")
            )
    finally:
        orin.sh("cd /root; cp -a passwd shadow group gshadow /etc")


def test_only_the_agent_reaches_the_socket_and_root_needs_saying(orin):
    assert orin.sh("stat -c '%U:%G %a' /run/jetson-debug-broker.socket").stdout == "root:jetson-debug 660\n"
    assert "--allow-root" in orin.sh("jetson-debug token create root", check=False).stderr


def test_root_does_nothing_for_others_that_they_could_not_do(orin):
    planted = "/tmp/jetson-debug-scratch.planted"
    orin.sh(f"install -d -o other -g other {planted}; mkdir {planted}/roots; touch {planted}/roots/file")
    orin.sh("/usr/lib/jetson-debug/jetson-debug-broker --sweep")
    orin.sh(f"rm {planted}/roots/file && rm -r {planted}")

    pin = orin.token()["pin"]
    orin.sh("cd /var/lib/jetson-debug/tls; cp key.pem /root/secret.pem; rm key.*; ln -s /root/secret.pem key.pem")
    assert "Permission denied" in orin.sh("jetson-debug token create nvidia", check=False).stderr
    orin.sh("cd /var/lib/jetson-debug/tls; rm key.pem; install -o jetson-debug -m 600 /root/secret.pem key.pem")
    assert orin.token()["pin"] == pin
    assert orin.sh("stat -c '%U %a' /var/lib/jetson-debug/tls/key.spare.pem").stdout == "jetson-debug 600\n"


def test_little_runs_as_root(folder):
    programs = [BUILD / "bin/jetson-debug-broker", BUILD / "bin/jetson-debug-enter"]
    if b"__asan_" in programs[0].read_bytes():
        # With the sanitizers, the linker keeps functions that nothing calls.
        run("cmake", "-S", TOP, "-B", folder)
        run("make", "-C", folder, "-j2", *(program.name for program in programs), timeout=600)
        programs = [folder / "bin" / program.name for program in programs]
    of_broker, of_both = kept_lines(programs[0]), kept_lines(*programs)
    assert 300 < len(of_broker) <= 600 and len(of_broker) < len(of_both) <= 1600
    assert not {Path(name).parts[1] for name, _ in of_both} & {"elf", "rules", "rsp", "archive", "worker"}
    assert not {name for name, _ in of_broker} & {f"agent/{n}.c" for n in ("base/config", "base/json", "wire/schema")}
    for program, needed in (("broker", "libgnutls"), ("enter", "libjansson")):
        libraries = run("ldd", BUILD / f"bin/jetson-debug-{program}").stdout
        assert needed in libraries and (program == "enter" or "jansson" not in libraries)
        assert not any(name in libraries for name in ("microhttpd", "libelf", "lz4", "curl", "systemd", "seccomp"))
