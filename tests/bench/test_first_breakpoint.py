"""Seconds from the start of the command to the first breakpoint, each way side by side."""
import json
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from bench.chart import write_chart
from bench.measure import median, rival, seconds, usual_link
from support.dap import Adapter
from support.gpu import compile_cuda, line_of
from support.host import batch, gdb_args
from support.orin import ADDRESS, TOOLKIT
from support.tools import BUILD, CACHE, PROGRAMS, compile_c, cuda_gdb, run, wait_until

LIBRARIES = {"ffmpeg": ["-l:libavcodec.so.59"], "opencv": ["-l:libopencv_videoio.so.406"]}
# As on a board's host, gdb finds no debug files for the libraries.
NO_DEBUG_FILES = ["-iex", "set debug-file-directory /nonexistent"]


class Ways:
    def __init__(self, orin, host, path, place):
        self.orin, self.host, self.path = orin, host, path
        self.commands = [f"break {place}", "continue", "echo REACHED\\n"]
        orin.put(path, "/opt/app")

    def timed(self, command):
        return seconds(command, self.host, "REACHED", "Breakpoint 1, ")

    def forget(self):
        self.host("cache", "clear")
        self.orin.sh("rm -rf /home/nvidia/.cache /home/nvidia/app")

    def by_hand(self, *settings):
        command = self.orin.command(f"TMPDIR=/var/tmp exec {TOOLKIT}/bin/cuda-gdbserver --once :2345 /opt/app")
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(lambda: ":2345" in self.orin.sh("ss -lnt").stdout)
        steps = batch(*settings, f"target remote {ADDRESS}:2345", *self.commands)
        result = self.timed([cuda_gdb(), "-nx", *NO_DEBUG_FILES, self.path, *steps])
        server.wait()
        return result

    def rsync_and_ssh(self):
        ssh, rsync = rival(self.host)
        steps = batch(self.commands[0], "run", self.commands[2])
        gdb = shlex.join(["env", "TMPDIR=/var/tmp/nvidia", f"{TOOLKIT}/bin/cuda-gdb", "app", *steps])
        return self.timed(f"{rsync} {self.path} lab:app && {ssh} {shlex.quote(gdb)}")

    def on_board(self):
        return self.timed([self.host.cli, "run", *batch(*self.commands), self.path])

    def on_host(self):
        settings = [f"--gdb-arg={word}" for word in NO_DEBUG_FILES]
        return self.timed([self.host.cli, "run", *settings, *gdb_args(*self.commands), self.path])

    def cold(self, way):
        return median(3, lambda: self.forget() or way())


@pytest.fixture(autouse=True)
def by_hand_works(orin, ssh):
    orin.board.apply("user nvidia 1000 video render debug\nfolder /var/tmp/nvidia 1777")


@pytest.fixture(params=LIBRARIES)
def program(request, orin, paired):
    """Built here, and installed on the board with its libraries. The copy by hand is made too."""
    path = compile_c("hello", paired.folder / "app", "-Wl,--no-as-needed", *LIBRARIES[request.param])
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", path).stdout)
    for library in libraries:
        if orin.sh(f"test -e {library}", check=False).returncode:
            orin.put(library, library)
    orin.sh("ldconfig")
    orin.put(path, "/opt/app")
    wanted = re.findall(r"(/\S+) \(0x", orin.sh("ldd /opt/app").stdout)
    for library in wanted:
        copy = paired.folder / "by-hand" / library[1:]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"/proc/{orin.pid}/root" + orin.sh(f"realpath {library}").stdout.strip(), copy)
    megabytes = sum(each.stat().st_size for each in (paired.folder / "by-hand").rglob("*") if each.is_file()) / 1e6
    return path, f"{len(wanted)} libraries ({megabytes:.0f} MB)"


def compare(record, label, times, goals):
    record(label, "; ".join(f"{way} {value:.2f} s" for way, value in times.items()))
    for way, other, most in goals:
        ratio = times[way] / times[other]
        record(f"{label}, {way} / {other}", f"{ratio:.3f}", f"{most:.3g}", ratio <= most)


def test_main(orin, paired, program, record):
    path, name = program
    ways = Ways(orin, paired, path, "main")
    with usual_link(paired):
        times = {
            "remote default": ways.by_hand(),
            "sysroot by hand": ways.by_hand(f"set sysroot {paired.folder}/by-hand"),
            "on the host, cold": ways.cold(ways.on_host),
            "on the host": median(7, ways.on_host),
            "rsync and ssh, cold": ways.cold(ways.rsync_and_ssh),
            "rsync and ssh": median(7, ways.rsync_and_ssh),
            "on the board, cold": ways.cold(ways.on_board),
            "on the board": median(7, ways.on_board),
        }
    goals = [
        ("on the board", "rsync and ssh", 0.8),
        ("on the board, cold", "rsync and ssh, cold", 0.8),
        ("on the host", "rsync and ssh", 1.5),
    ]
    compare(record, name, times, goals)
    shown = {"remote default": "remote default", "sysroot by hand": "sysroot by hand", "rsync and ssh": "rsync and ssh"}
    shown.update({"ours, on the host": "on the host", "ours, on the board": "on the board"})
    write_chart(
        Path(BUILD, f"first-breakpoint-{name.split()[0]}.svg"),
        f"Seconds to main: {name}, 10 ms, 100 Mbit/s",
        {label: times[way] for label, way in shown.items()},
    )


def test_a_kernel_after_283_modules(orin, paired, record):
    ways = Ways(orin, paired, compile_cuda("pipeline", modules=283), line_of("int brighter"))
    with usual_link(paired):
        times = {
            "remote default": ways.by_hand(),
            "on the host": ways.on_host(),
            "rsync and ssh": median(3, ways.rsync_and_ssh),
            "on the board": median(3, ways.on_board),
        }
    compare(record, "283 modules", times, [("on the board", "remote default", 1 / 20)])


def test_an_ide_after_283_modules(paired, record):
    launch = json.loads(paired("ide", "vscode", "--sources", PROGRAMS, compile_cuda("pipeline", modules=283)).stdout)
    launch, line = launch["configurations"][0], int(line_of("int brighter").split(":")[1])
    script = CACHE / "adapter/node_modules/cdt-gdb-adapter/dist/debugAdapter.js"

    def press_f5():
        start = time.monotonic()
        with Adapter([shutil.which("node"), script], paired) as adapter:
            adapter.ask("initialize", adapterID="gdb", pathFormat="path")
            adapter.ask("launch", program=launch["program"], gdb=launch["debuggerPath"])
            adapter.ask("setBreakpoints", source={"path": str(PROGRAMS / "pipeline.cu")}, breakpoints=[{"line": line}])
            adapter.ask("configurationDone")
            adapter.await_message(lambda message: message.get("body", {}).get("reason") == "breakpoint")
            return time.monotonic() - start

    with usual_link(paired):
        took = median(3, press_f5)
    record("283 modules, from an IDE's adapter", f"{took:.2f} s", "5 s", took <= 5)
