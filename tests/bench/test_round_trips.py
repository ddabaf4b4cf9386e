"""Round trips that a command waits for: its time on a slow link, less its time on none, over the link's round trip."""
import re
import subprocess
import time

import pytest

from bench.measure import median
from support.gpu import compile_cuda, line_of
from support.link import round_trip
from support.orin import ADDRESS
from support.tools import PROGRAMS, run

IN_KERNEL = f"break {line_of('int brighter')}"
CASES = {
    "a host next": (["break main", "continue", "next"], "next", 5),
    "a host next, with the GPU in use": (
        [f"tbreak {line_of('if (error ||')}", "continue", "next", "tbreak frame_done", "continue"],
        "next",
        5,
    ),
    "a device next": ([IN_KERNEL, "continue"], "next", 45),
}


def time_of(host, way, program, before, command):
    words = [host.cli, "run", *way, "--sources", PROGRAMS, program, "--", "forever"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(words, env=host.env, cwd=host.folder, bufsize=1, text=True, **pipes) as gdb:
        for lines in (before, [command]):
            time.sleep(0.3)
            start = time.monotonic()
            gdb.stdin.write("\n".join([*lines, "echo DONE\\n\n"]))
            output = "".join(iter(gdb.stdout.readline, "(cuda-gdb) DONE\n"))
            end = time.monotonic()
        gdb.communicate("kill\n")
    assert re.search(r"^(\(cuda-gdb\) )?(warning: )?\d+\t", output, re.M), output
    return end - start


def trips(host, measure, milliseconds):
    """The fewer the trips, the slower a link it takes to tell them from the noise."""
    measure()
    quick = median(3, measure)
    with round_trip(milliseconds, host.folder):
        slow = measure()
        probe = run("curl", "-so/dev/null", "--noproxy", "*", "-w%{time_connect}", f"{ADDRESS}:8345/").stdout
    return (slow - quick) / float(probe)


@pytest.mark.parametrize("case", CASES)
def test_next(paired, record, case):
    before, command, most = CASES[case]
    for way, goal in (("--on-host", most), ("--on-board", 1), ("--no-relay", None)):
        count = round(
            trips(
                paired,
                lambda: time_of(paired, [way], compile_cuda("pipeline"), before, command),
                400 if goal == 1 else 40,
            )
        )
        record(f"{case}, {way}", f"{count} round trips", goal, goal and count <= goal)


@pytest.mark.parametrize("before", [[IN_KERNEL], [IN_KERNEL, "break frame_done"]], ids=["kernel", "kernel and host"])
def test_module(paired, record, before):
    def more_modules():
        times = [
            time_of(paired, ["--on-host"], compile_cuda("pipeline", count), before, "continue") for count in (23, 3)
        ]
        return (times[0] - times[1]) / 20

    count = round(trips(paired, more_modules, 40))
    record(f"a module, with {len(before)} breakpoints, --on-host", f"{count} round trips", 20, count <= 20)
