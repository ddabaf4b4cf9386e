"""Where things are, and small helpers."""
import functools
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from .isolation import rejoin_network
from .target import TARGET

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JETSON_DEBUG_BUILD", TOP / "build"))
CACHE = Path(os.environ.get("JETSON_DEBUG_DEV_CACHE", Path.home() / ".cache/jetson-debug-dev"))
PROGRAMS = TOP / "tests/programs"
CLI = BUILD / "bin/jetson-debug"
GNU_GDB = "/usr/bin/gdb-multiarch" if TARGET.emulated else "/usr/bin/gdb"
# Times in the tests are bounds for a hung test. An emulated board gets this many times as long.
PATIENCE = 2 if TARGET.emulated else 1


def run(*command, check=True, timeout=120 * PATIENCE, through=subprocess.run, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    text = not isinstance(options.get("input"), bytes)
    done = through(
        [str(word) for word in command],
        capture_output=True,
        timeout=timeout,
        **({"text": True, "errors": "replace"} if text else {}),
        **options,
    )
    assert_no_sanitizer_report(str(done.stderr))
    assert not check or done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def assert_no_sanitizer_report(log):
    """A log may have thousands of lines, so a failure shows only those around the report."""
    found = re.search("ERROR: AddressSanitizer|ERROR: LeakSanitizer|runtime error:", log)
    if found:
        before, after = log[: found.start()].split("\n"), log[found.start() :].split("\n")
        raise AssertionError("\n".join(before[-10:]) + "\n".join(after[:40]))


def wait_until(condition, seconds=20, what="the condition"):
    deadline = time.monotonic() + seconds * PATIENCE
    while True:
        start = time.monotonic()
        value = condition()
        if value:
            return value
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        # A condition that is slow to ask would take the processor from what it waits for.
        time.sleep(min(max(0.02, time.monotonic() - start), 0.5))


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def conda(package):
    if not (CACHE / package / ".complete").exists():
        unavailable(f"{package} is not installed; scripts/test installs it where there is micromamba")
    return CACHE / package


@functools.cache
def made_by(script, *arguments):
    """The folder that a script makes once, and prints."""
    environment = {**os.environ, "JETSON_DEBUG_DEV_CACHE": str(CACHE)}
    done = run(TOP / "scripts" / script, *arguments, timeout=3600, env=environment, preexec_fn=rejoin_network)
    return Path(done.stdout.strip())


def machine_parts():
    return made_by("make-machine", TARGET.name)


def cuda_gdb(release=TARGET.debugger):
    """The host's. conda-forge has none before 12."""
    return (conda(f"cuda-gdb-{release}") if int(release[:2]) >= 12 else machine_parts() / "host") / "bin/cuda-gdb"


def compile_c(name, output, *flags, compiler="gcc"):
    """In a test, gcc builds for the board."""
    run(compiler, "-g", "-pthread", "-D_GNU_SOURCE", PROGRAMS / f"{name}.c", "-o", output, *flags, "-ldl")
    return Path(output)


def checks(report):
    return {check["id"]: check for check in report["checks"]}


def states(report):
    return {check["id"]: check["state"] for check in report["checks"]}


def shown(output, name):
    """The values that hello.c printed under a name."""
    return [
        bytes.fromhex(line.split("=", 1)[1].strip()).decode()
        for line in output.splitlines()
        if line.startswith(name + "=")
    ]


def kept_lines(*programs):
    """The (file, line) pairs of every function of ours that has an instruction in one of these programs."""
    listing = run("objdump", "-dl", "--inlines", "--no-show-raw-insn", *(BUILD / "bin" / p for p in programs)).stdout
    hit = set(re.findall(r"^(?:inlined by )?\S*?/((?:agent|include)/\S+\.[ch]):(\d+)", listing, re.M))
    kept = set()
    for name in {name for name, _ in hit if (TOP / name).exists()}:
        text = (TOP / name).read_text()
        for function in re.finditer(r"^\w[^\n;]*\((?:[^;{}]*)\) \{\n.*?^\}$", text, re.M | re.S):
            first = text.count("\n", 0, function.start()) + 1
            lines = range(first, first + function[0].count("\n") + 1)
            if any((name, str(line)) in hit for line in lines):
                kept |= {(name, line) for line in lines}
    return kept


def memory_kb(pid, field="VmRSS"):
    return int(Path(f"/proc/{pid}/status").read_text().split(field + ":")[1].split()[0])
