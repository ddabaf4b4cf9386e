"""What a live board has running and lying about. It is read from files, since ps and systemctl are slow to start."""
import contextlib
import glob
import os
from pathlib import Path

JOBS = "jetson-debug-broker@"
LITTER = ["tmp/jetson-debug-*", "tmp/cuda-dbg/*", "run/jetson-debug-prober/*"]


def active_units(root):
    return [name.split(":", 1)[1] for name in os.listdir(root / "run/systemd/units") if name.startswith("invocation:")]


def job_processes(root):
    found = {}
    for pid in filter(str.isdigit, os.listdir(root / "proc")):
        with contextlib.suppress(OSError), open(f"{root}/proc/{pid}/cgroup") as cgroup:
            if JOBS in cgroup.read():
                line = (root / "proc" / pid / "cmdline").read_bytes().decode(errors="replace")
                found[int(pid)] = line.rstrip("\0").replace("\0", " ") or "<defunct>"
    return found


def leftovers(root):
    units = [unit for unit in active_units(root) if unit.startswith(JOBS)]
    # Path.glob() raises an error if a folder goes while it looks.
    files = [Path(name) for pattern in LITTER for name in glob.glob(str(root / pattern))]
    for top, _, names in os.walk(root / "home"):
        files += [Path(top, name) for name in names if name.startswith(".draft-")]
    return units + list(job_processes(root).values()) + [str(path.relative_to(root)) for path in files]
