"""A container with real systemd, dressed as an Orin, at the other end of a veth pair."""
import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from boards.lay_out import Board

from . import gpu
from .api import Api
from .isolation import rejoin_network
from .tools import BUILD, CACHE, TOP, assert_no_sanitizer_report, conda, run, wait_until

HOST, OTHER_HOST, ADDRESS = "10.77.0.1", "10.77.0.3", "10.77.0.2"
TOOLKIT = "/usr/local/cuda-12.9"
DRIVER = "/usr/lib/aarch64-linux-gnu/nvidia"
CONDA_GDB = "PYTHONHOME=/opt/cuda-gdb TERMINFO=/opt/cuda-gdb/share/terminfo"
# The container's C library must be no older than the one that the packages were built against.
SUITE = "bookworm" if int(os.confstr("CS_GNU_LIBC_VERSION").split(".")[1]) <= 36 else "trixie"
SUITE = os.environ.get("JETSON_DEBUG_SUITE", SUITE)


def make_root(kind, suite):
    return run(
        TOP / "scripts/make-root",
        kind,
        suite,
        timeout=3600,
        env={**os.environ, "JETSON_DEBUG_DEV_CACHE": str(CACHE)},
        preexec_fn=rejoin_network,
    ).stdout.strip()


class Container:
    def __init__(self, suite=SUITE, debugger="12.9", kind="board", on_disk=False):
        self.configured = False
        tools = conda(f"cuda-gdb-{debugger}")
        self.folder = Path(tempfile.mkdtemp(prefix="jetson-debug-test-"))
        for name in ("upper", "work", "root", "cgroup"):
            (self.folder / name).mkdir(0o755)
        root = self.folder / "root"
        lower = make_root(kind, suite)
        layers = f"lowerdir={lower},upperdir={self.folder}/upper,workdir={self.folder}/work"
        if on_disk or run("mount", "-t", "overlay", "overlay", "-o", layers, root, check=False).returncode:
            run("cp", "-aT", lower, root)
        (root / "etc/hostname").write_text("orin\n")
        (root / "etc/hosts").write_text("127.0.0.1 localhost orin\n")
        run("mount", "-t", "cgroup2", "cgroup2", self.folder / "cgroup")
        self.cgroup = self.folder / "cgroup" / self.folder.name
        self.cgroup.mkdir()
        self.nspawn = subprocess.Popen(
            [
                "unshare",
                "-m",
                "sh",
                "-c",
                f"""echo $$ > {self.cgroup}/cgroup.procs
            mount -t tmpfs tmpfs /run; mount -t cgroup2 cgroup2 /sys/fs/cgroup
            exec systemd-nspawn -q -b --register=no --keep-unit --link-journal=no --resolv-conf=off --timezone=off \
                --console=read-only --network-veth-extra=out0:host0 --bind-ro={tools}:/opt/cuda-gdb \
                --bind-ro={conda("cuda-cuobjdump-12.9")}:/opt/cuobjdump -M orin -D {root}""",
            ],
            stdin=subprocess.DEVNULL,
            stdout=open(self.folder / "console", "w"),
            stderr=subprocess.STDOUT,
        )
        self.pid = wait_until(self.find_init, 60, (self.folder / "console").read_text)
        self.board = Board(f"/proc/{self.pid}/root", live=True)
        wait_until(
            lambda: self.sh("systemctl is-system-running", check=False).stdout.strip() in ("running", "degraded"), 60
        )
        self.sh(f"ip addr add {ADDRESS}/24 dev host0 && ip link set host0 up && systemctl reset-failed")
        run("sh", "-ec", f"ip addr add {HOST}/24 dev out0; ip addr add {OTHER_HOST}/24 dev out0; ip link set out0 up")
        self.put(gpu.build() / "simulated-gpu", f"{DRIVER}/simulated-gpu")
        self.put(conda(gpu.NVCC) / "bin/ptxas", f"{DRIVER}/ptxas")
        self.dress()
        self.sh("pwconv; grpconv; usermod -p '*' nvidia; install -d -o nvidia -g nvidia /home/nvidia; ldconfig")

    def find_init(self):
        found = run("pgrep", "-P", self.nspawn.pid, "-x", "systemd", check=False).stdout.split()
        return found and int(found[0])

    def dress(self):
        self.board.include("orin").apply(
            f"""l4t 36.4.3
            driver {DRIVER}
            toolkit 12.9
            link {TOOLKIT}/bin/cuda-gdbserver /opt/cuda-gdb/bin/cuda-gdbserver
            file {TOOLKIT}/bin/cuda-gdb '#!/bin/sh\\n{CONDA_GDB} exec /opt/cuda-gdb/bin/cuda-gdb "$@"' 755
            link {TOOLKIT}/bin/cuobjdump /opt/cuobjdump/bin/cuobjdump
            link {TOOLKIT}/bin/nvdisasm /opt/cuobjdump/bin/nvdisasm
            link /usr/local/bin/python3 /opt/cuda-gdb/bin/python3
            user other 1001
            remove /etc/simulated-gpu /run/simulated-gpu /tmp/cuda-dbg
            folder /run/simulated-gpu 1777
            link {TOOLKIT}/compat/libcuda.so.1 {DRIVER}/libcuda.so.1"""
        )
        for name in ("libcuda.so.1", "libcudadebugger.so.1", "libnvidia-ptxjitcompiler.so.1"):
            self.put(gpu.build() / "libcuda.so.1", f"{DRIVER}/{name}")

    def install(self):
        self.board.remove("/root/packages")
        for package in (BUILD / "packages").glob("*.deb"):
            self.put(package, f"/root/packages/{package.name}")
        self.sh("cd /root/packages && apt install -y --reinstall ./*.deb")

    def command(self, script, user=None):
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--reset-env"] if user else []
        return [
            "nsenter",
            "-t",
            str(self.pid),
            "-m",
            "-u",
            "-i",
            "-n",
            "-p",
            "-r",
            "-w",
            "env",
            "-i",
            "LANG=C.UTF-8",
            "PATH=/usr/sbin:/usr/bin:/sbin:/bin",
            "DEBIAN_FRONTEND=noninteractive",
            *become,
            "sh",
            "-c",
            script,
        ]

    def sh(self, script, user=None, **options):
        return run(*self.command(script, user), **options)

    def put(self, source, name):
        self.board.remove(name)
        shutil.copy(source, self.board.path(name))
        return name

    def check(self, *options, user=None):
        return json.loads(self.sh(shlex.join(["jetson-debug", "check", "--json", *options]), user, check=False).stdout)

    def token(self, user="nvidia", *options):
        return json.loads(self.sh(shlex.join(["jetson-debug", "token", "create", user, "--json", *options])).stdout)

    def api(self, user="nvidia", *options):
        made = self.token(user, *options)
        api = Api(ADDRESS, made["port"], made["token"])
        api.made = made
        return api

    def public(self):
        return Api(ADDRESS, 8345, tls=False)

    def configure(self, text):
        self.board.file("/etc/jetson-debug/agent.conf", text)
        self.configured = text != ""
        self.sh("systemctl restart jetson-debug-agent")

    def traffic(self):
        """The bytes that it has received, and sent."""
        return [int(each) for each in self.sh("cat /sys/class/net/host0/statistics/[rt]x_bytes").stdout.split()]

    def agent_pid(self):
        return int(self.sh("systemctl show -p MainPID --value jetson-debug-agent").stdout)

    def journal(self):
        return self.sh("journalctl --sync; journalctl -o cat -u 'jetson-debug*'", check=False).stdout

    def spawn(self, command, user="nvidia", groups="video render debug"):
        """Starts a process that is no part of any session, and returns its pid."""
        self.sh(f"systemd-run -q --collect --unit target -p User={user} -p 'SupplementaryGroups={groups}' {command}")
        pid = int(self.sh("systemctl show -p MainPID --value target").stdout)
        wait_until(lambda: "systemd" not in self.sh(f"readlink /proc/{pid}/exe").stdout)
        return pid

    def session_processes(self):
        """By pid, the command line of each process in a job's unit."""
        lines = self.sh("ps -eww -o pid=,unit:200=,args=").stdout.splitlines()
        return {
            int(line.split()[0]): line.split(None, 2)[2] for line in lines if "jetson-debug-broker@" in line.split()[1]
        }

    def kill_together(self, pids):
        """None of them gets to act on the death of another, or to leave before its turn. The oldest goes last,
        because at a keeper's death systemd wakes the rest of the unit."""
        self.sh("kill -STOP {0}; kill -KILL {0}".format(" ".join(map(str, sorted(pids, reverse=True)))))

    def leftovers(self):
        return (
            list(self.session_processes().values())
            + self.sh(
                "ls -d /tmp/jetson-debug-* /tmp/cuda-dbg/* /run/jetson-debug-prober/*; find /home -name '.draft-*'; "
                "systemctl list-units --no-legend --plain --failed; "
                "systemctl list-units --no-legend --plain 'jetson-debug-broker@*'",
                check=False,
            ).stdout.splitlines()
        )

    def assert_gone(self, selection):
        """What pgrep selects. A process that was killed is still listed until its parent, or init, has reaped it."""
        wait_until(lambda: self.sh(f"pgrep {selection}", check=False).returncode == 1, what=f"{selection} to go")

    def assert_clean(self):
        wait_until(lambda: not self.leftovers(), what=lambda: f"these to go: {self.leftovers()}")

    def reset(self):
        """After each test: nothing may be left of it, and the next one finds the board as new."""
        run("ip", "link", "set", "out0", "up")
        self.sh("rm -f /var/lib/jetson-debug/tokens/*; systemctl stop target", check=False)
        try:
            self.assert_clean()
            assert_no_sanitizer_report(self.journal())
        finally:
            self.sh("journalctl --rotate --vacuum-time=1us; systemctl reset-failed; rm -rf /home/nvidia/.cache")
            self.dress()
            if self.configured:
                self.configure("")

    def stop(self):
        os.kill(self.pid, signal.SIGKILL)
        self.nspawn.wait(60)
        run("ip", "link", "del", "out0", check=False)
        wait_until(lambda: run("find", self.cgroup, "-depth", "-type", "d", "-delete", check=False).returncode == 0)
        run("umount", self.folder / "cgroup")
        run("umount", "-l", self.folder / "root", check=False)
        shutil.rmtree(self.folder)


@contextlib.contextmanager
def installed_container(stage, **options):
    """Only one container can run at a time, as all have the same address."""
    container = Container(**options)
    try:
        container.install()
        for name in ("hello", "spin", "threads"):
            container.put(stage / name, f"/opt/{name}")
        yield container
    finally:
        container.stop()
