"""Seconds from the start of the command to the breakpoint at main, five ways, and the cost of one step."""
import os
import re
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import pytest

from bench.chart import write_chart
from support.container import ADDRESS, TOOLKIT
from support.host import gdb_args
from support.link import round_trip
from support.tools import BUILD, compile_c, cuda_gdb, run, wait_until

LIBRARIES = {"ffmpeg": ["-l:libavcodec.so.59"], "opencv": ["-l:libopencv_videoio.so.406"]}
STEPS = 40
COMMANDS = ["break main", "continue", "echo REACHED\\n", f"stepi {STEPS}", "echo STEPPED\\n"]


def timed(command, host):
    """Seconds to the breakpoint, and milliseconds for each step."""
    start, marks, lines = time.monotonic(), [], []
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=host.env, text=True
    )
    for line in process.stdout:
        lines.append(line)
        if line.strip() in ("REACHED", "STEPPED"):
            marks.append(time.monotonic())
    assert process.wait() == 0 and "Breakpoint 1, main" in "".join(lines), "".join(lines[-30:])
    return marks[0] - start, (marks[1] - marks[0]) * 1000 / STEPS


def median(repeats, measure):
    return [statistics.median(column) for column in zip(*(measure() for _ in range(repeats)))]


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


def test_first_breakpoint(orin, paired, program, record):
    path, name = program
    # As on a board's host, gdb finds no debug files for the libraries.
    gdb = [cuda_gdb(), "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent", path]
    steps = [word for command in COMMANDS for word in ("-ex", command)]

    def by_hand(*settings):
        server = subprocess.Popen(
            orin.command(f"TMPDIR=/var/tmp exec {TOOLKIT}/bin/cuda-gdbserver --once :2345 /opt/app"),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: ":2345" in orin.sh("ss -lnt").stdout)
        result = timed([*gdb, *settings, "-ex", f"target remote {ADDRESS}:2345", *steps], paired)
        server.wait()
        return result

    def ours(cold):
        if cold:
            paired("cache", "clear")
            orin.sh("rm -rf /home/nvidia/.cache")
        return timed(
            [
                paired.cli,
                "run",
                "--gdb-arg=-iex",
                "--gdb-arg=set debug-file-directory /nonexistent",
                *gdb_args(*COMMANDS),
                path,
            ],
            paired,
        )

    record(f"{name}, local", "%.2f s" % median(3, lambda: timed([*gdb, "-ex", "starti", *steps], paired))[0])
    for delay in map(int, os.environ.get("BENCH_DELAYS", "0,2,10").split(",")):
        with round_trip(delay, paired.folder):
            slow_repeats = 1 if delay else 3
            results = {
                "default": median(slow_repeats, by_hand),
                "sysroot by hand": median(slow_repeats, lambda: by_hand("-ex", f"set sysroot {paired.folder}/by-hand")),
                "ours, cold": median(slow_repeats, lambda: ours(True)),
                "ours, warm": median(3, lambda: ours(False)),
            }
        seconds = {way: result[0] for way, result in results.items()}
        label = f"{name}, {delay} ms"
        record(label, "; ".join(f"{way} {value:.2f} s" for way, value in seconds.items()))
        bare, step = results["sysroot by hand"][1], results["ours, warm"][1]
        record(
            f"{label}, one step",
            f"bare TCP {bare:.2f} ms; ours {step:.2f} ms ({step / bare - 1:+.0%})",
            delay == 10 and "+10%",
            step <= bare * 1.1,
        )
        goals = {
            10: [("default", "ours, warm", 15), ("sysroot by hand", "ours, warm", 8), ("default", "ours, cold", 5)],
            0: [("default", "ours, cold", 1)],
        }
        for slow, fast, goal in goals.get(delay, []):
            ratio = seconds[slow] / seconds[fast]
            record(f"{label}, {slow} / {fast}", f"{ratio:.1f} times", goal, ratio >= goal)
        if delay == 10:
            write_chart(
                Path(BUILD, f"first-breakpoint-{name.split()[0]}.svg"),
                f"Seconds to main: {name}, 10 ms round trip",
                seconds,
            )
