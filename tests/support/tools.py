"""Where things are, and small helpers."""
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JETSON_DEBUG_BUILD", TOP / "build"))
CACHE = Path(os.environ.get("JETSON_DEBUG_DEV_CACHE", Path.home() / ".cache/jetson-debug-dev"))
PROGRAMS = TOP / "tests/programs"
CLI = BUILD / "bin/jetson-debug"


def run(*command, check=True, timeout=120, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    text = not isinstance(options.get("input"), bytes)
    done = subprocess.run(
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
    assert (
        "ERROR: AddressSanitizer" not in log and "ERROR: LeakSanitizer" not in log and "runtime error:" not in log
    ), log


def wait_until(condition, seconds=20, what="the condition"):
    """The time is a bound for a hung test, not a measurement."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value:
            return value
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.02)


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def conda(package):
    if not (CACHE / package / ".complete").exists():
        unavailable(f"{package} is not installed; scripts/test installs it where there is micromamba")
    return CACHE / package


def cuda_gdb(release="12.9"):
    return conda(f"cuda-gdb-{release}") / "bin/cuda-gdb"


def compile_c(name, output, *flags, compiler="gcc"):
    run(compiler, "-g", "-pthread", "-D_GNU_SOURCE", PROGRAMS / f"{name}.c", "-o", output, *flags)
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


def linked_sources(program):
    """The source files that went into one of our programs, from its debug information."""
    units = run("readelf", "--debug-dump=info", "--dwarf-depth=1", BUILD / "bin" / program).stdout
    return set(re.findall(r"DW_AT_name .*/(agent/\S+\.c)$", units, re.M))


def memory_kb(pid, field="VmRSS"):
    return int(Path(f"/proc/{pid}/status").read_text().split(field + ":")[1].split()[0])
