"""The board as a container on this machine's kernel."""
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from boards.lay_out import Board

from . import gpu
from .orin import DRIVER, Orin
from .tools import BUILD, conda, made_by, run, wait_until

# The container's C library must be no older than the one that the packages were built against.
SUITE = "bookworm" if int(os.confstr("CS_GNU_LIBC_VERSION").split(".")[1]) <= 36 else "trixie"
SUITE = os.environ.get("JETSON_DEBUG_SUITE", SUITE)


class Container(Orin):
    packages = BUILD / "packages"

    def __init__(self, suite=SUITE, debugger="12.9", kind="board", on_disk=False):
        self.tools, self.lower, self.on_disk = conda(f"cuda-gdb-{debugger}"), made_by("make-root", kind, suite), on_disk
        self.folder = Path(tempfile.mkdtemp(prefix="jetson-debug-test-"))
        self.cgroup = self.folder / "cgroup" / self.folder.name
        self.pid = None

    def start(self):
        for name in ("upper", "work", "root", "cgroup"):
            (self.folder / name).mkdir(0o755)
        root = self.folder / "root"
        layers = f"lowerdir={self.lower},upperdir={self.folder}/upper,workdir={self.folder}/work"
        if self.on_disk or run("mount", "-t", "overlay", "overlay", "-o", layers, root, check=False).returncode:
            run("cp", "-aT", self.lower, root)
        (root / "etc/hostname").write_text("orin\n")
        (root / "etc/hosts").write_text("127.0.0.1 localhost orin\n")
        run("mount", "-t", "cgroup2", "cgroup2", self.folder / "cgroup")
        self.cgroup.mkdir()
        script = f"""echo $$ > {self.cgroup}/cgroup.procs
            mount -t tmpfs tmpfs /run; mount -t cgroup2 cgroup2 /sys/fs/cgroup
            exec systemd-nspawn -q -b --register=no --keep-unit --link-journal=no --resolv-conf=off --timezone=off \
                --console=read-only --network-veth-extra=out0:host0 --bind-ro={self.tools}:/opt/cuda-gdb \
                --bind-ro={conda("cuda-cuobjdump-12.9")}:/opt/cuobjdump -M orin -D {root}"""
        console = open(self.folder / "console", "w")
        self.nspawn = subprocess.Popen(
            ["unshare", "-m", "sh", "-c", script], stdin=subprocess.DEVNULL, stdout=console, stderr=console
        )
        self.pid = wait_until(self.find_init, 60, (self.folder / "console").read_text)
        self.root = Path(f"/proc/{self.pid}/root")
        self.board = Board(self.root, live=True)
        self.await_boot()
        self.put(conda(gpu.NVCC) / "bin/ptxas", f"{DRIVER}/ptxas")
        self.board.link("/usr/local/bin/python3", "/opt/cuda-gdb/bin/python3")

    def find_init(self):
        found = run("pgrep", "-P", self.nspawn.pid, "-x", "systemd", check=False).stdout.split()
        return found and int(found[0])

    def call(self, function, *arguments):
        return function(*arguments)

    def enter(self, words):
        return ["nsenter", "-t", str(self.pid), "-m", "-u", "-i", "-n", "-p", "-r", "-w", *words]

    def stop(self):
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            self.nspawn.wait(60)
            run("ip", "link", "del", "out0", check=False)
        if self.cgroup.exists():
            wait_until(lambda: not run("find", self.cgroup, "-depth", "-type", "d", "-delete", check=False).returncode)
            run("umount", self.folder / "cgroup")
        run("umount", "-l", self.folder / "root", check=False)
        shutil.rmtree(self.folder)
