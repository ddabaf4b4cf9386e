"""What is built once in a run of the tests, whichever of its processes needs it first."""
import atexit
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

VARIABLE = "JETSON_DEBUG_SHARED_BUILDS"
if VARIABLE not in os.environ:
    os.environ[VARIABLE] = tempfile.mkdtemp(prefix="jetson-debug-builds-")
    atexit.register(shutil.rmtree, os.environ[VARIABLE])
FOLDER = Path(os.environ[VARIABLE])


def built_once(name, make, folder=FOLDER):
    """Returns the path of that name, which make(path) has made."""
    folder.mkdir(exist_ok=True)
    with open(folder / f"{name}.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not lock.seek(0, os.SEEK_END):
            make(folder / name)
            lock.write("made")
    return folder / name
