"""The installed agent: at rest, under load, and how soon a session answers."""
import json
import re
import resource
import socket
import statistics
import threading
import time
from pathlib import Path

from support.orin import ADDRESS
from support.tools import BUILD, kept_lines, memory_kb, run, wait_until


def outer_pid(orin):
    return int(run("pgrep", "-P", orin.pid, "-f", "jetson-debug-agent").stdout)


def rate(inside, url):
    output = run(*inside, "wrk", "-t1", "-c16", "-d3s", url).stdout
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    return float(re.search(r"Requests/sec: *(\S+)", output)[1])


def test_at_rest(orin, record):
    orin.configure("")
    assert orin.public().get("/status").status == orin.api().get("/status").status == 200
    status = Path(f"/proc/{outer_pid(orin)}/status")
    time.sleep(1)
    before = int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status.read_text())[1])
    time.sleep(60)
    wakes = int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status.read_text())[1]) - before
    megabytes = memory_kb(outer_pid(orin)) * 1024 / 1e6
    record("idle agent, resident", f"{megabytes:.1f} MB", "8 MB", megabytes < 8)
    record("idle agent, wakes in 60 s", wakes, "2, the watchdog's", wakes <= 2)
    record(
        "systemd-analyze security",
        orin.sh("systemd-analyze security jetson-debug-agent | tail -n1").stdout.split(": ")[1].strip(),
    )


def test_status_rate(orin, record):
    orin.board.path("/opt/body").write_bytes(orin.public().get("/status").body)
    orin.spawn(f"{orin.put(BUILD / 'tests/bare-server', '/opt/bare-server')} 8400 /opt/body")
    wait_until(lambda: ":8400" in orin.sh("ss -lnt").stdout)
    inside = ["nsenter", "-t", str(orin.pid), "-n"]
    pairs = [[rate(inside, f"http://127.0.0.1:{port}/status") for port in (8400, 8345)] for _ in range(3)]
    bare, ours = map(statistics.median, zip(*pairs))
    record(
        "/status a second", f"{ours:.0f}; bare libmicrohttpd {bare:.0f} ({ours / bare:.0%})", "70%", ours >= 0.7 * bare
    )


def test_status_beside_idle_connections_and_an_upload(orin, record):
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    size, done, sent = 3 << 30, threading.Event(), []

    def upload():
        connection = orin.api().send("PUT", f"/files/a/b?sha256={'0' * 64}", b"", {"Content-Length": str(size)})
        while not done.is_set() and len(sent) < size >> 20:
            sent.append(connection.sock.sendall(bytes(1 << 20)))
        connection.close()

    uploader = threading.Thread(target=upload)
    uploader.start()
    wait_until(lambda: sent)
    idle = [socket.create_connection((ADDRESS, 8345 + i % 2)) for i in range(2000)]
    times = []
    for _ in range(100):
        start = time.monotonic()
        assert orin.public().send("GET", "/status").getresponse().status == 200
        times.append((time.monotonic() - start) * 1000)
    assert uploader.is_alive()
    done.set()
    uploader.join()
    for connection in idle:
        connection.close()
    record(
        "/status beside 2,000 idle connections and an upload",
        f"100 of 100 answered; median {statistics.median(times):.1f} ms, worst {max(times):.0f} ms",
    )


def test_first_packet(orin, record):
    api, times = orin.api(), []
    for _ in range(21):
        start = time.monotonic()
        with api.upgrade(json.load(api.send("POST", "/sessions", {"program": "/opt/hello"}).getresponse())) as remote:
            assert remote.ask("?").startswith("T")
            times.append((time.monotonic() - start) * 1000)
        orin.assert_clean()
    record(
        "POST /sessions to the first answered packet",
        f"{statistics.median(times):.0f} ms",
        "100 ms",
        statistics.median(times) < 100,
    )


def test_clearing_up(orin, record):
    api, times = orin.api(), []
    for running in (False, True) * 5:
        with api.upgrade(api.start(program="/opt/spin", args=["fork"])) as remote:
            remote.ask("?")
            if running:
                remote.send("c")
                wait_until(lambda: list(orin.session_processes().values()).count("/opt/spin fork") == 2)
        start = time.monotonic()
        orin.assert_clean()
        times.append(time.monotonic() - start)
    record("from a lost debugger to nothing left, the slowest of 10", f"{max(times):.2f} s", "2 s", max(times) < 2)


def test_code_that_runs_as_root(record):
    for programs in (["jetson-debug-broker"], ["jetson-debug-broker", "jetson-debug-enter"], ["jetson-debug-worker"]):
        record(f"source kept in {' and '.join(programs)}", f"{len(kept_lines(*programs))} lines")
