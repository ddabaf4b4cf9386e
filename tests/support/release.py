"""The programs of the last release, built from the project's history."""
import functools

from .tools import CACHE, TOP, run, unavailable

COMMIT = "f4a4965"


@functools.cache
def programs():
    top = CACHE / f"release-{COMMIT}"
    if not (top / ".complete").exists():
        top.mkdir(parents=True, exist_ok=True)
        if run(
            "git", "-c", "safe.directory=*", "-C", TOP, "archive", "-o", top / "tar", COMMIT, check=False
        ).returncode:
            unavailable(f"this copy of the project lacks the commit {COMMIT}")
        run("sh", "-ec", "tar -xf tar; cmake -S . -B build; make -C build -j4", cwd=top, timeout=900)
        (top / ".complete").touch()
    return top / "build/bin"
