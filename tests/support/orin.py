"""A board with real systemd, dressed as an Orin, at the other end of the link out0. The tests know no more of it."""
import contextlib
import json
import shlex
import time
from pathlib import Path

from boards import survey

from . import gpu
from .api import Api
from .target import TARGET
from .tools import assert_no_sanitizer_report, run, wait_until

HOST, OTHER_HOST, ADDRESS = "10.77.0.1", "10.77.0.3", "10.77.0.2"
TOOLKIT = f"/usr/local/cuda-{TARGET.debugger}"
DEBUGGER_PACKAGE = "cuda-gdb-" + TARGET.debugger.replace(".", "-")
DRIVER = f"/usr/lib/aarch64-linux-gnu/{TARGET.driver}"
GDB_VARIABLES = "PYTHONHOME=/opt/cuda-gdb TERMINFO=/opt/cuda-gdb/share/terminfo"
START_GDB = f'{GDB_VARIABLES} exec /opt/cuda-gdb/bin/cuda-gdb -iex "unset environment PYTHONHOME" "$@"'
VARIABLES = {"LANG": "C.UTF-8", "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}


class Orin:
    """A kind of board has the debugger in /opt/cuda-gdb/bin, the tools for cubins in /opt/cuobjdump/bin, and these:

    start(), stop()
    board             a Board of lay_out.py, whose path() gives what can be read and written like a Path
    root              its top folder as a Path, for a function that is given to call()
    call(f, ...)      calls a function of the standard library, or of tests/boards, there
    packages          the folder of our packages for it
    enter(words)      a command of this machine that runs the words there, with its streams
    """

    configured, began = False, 0

    def set_up(self):
        self.sh(f"ip addr add {ADDRESS}/24 dev host0 && ip link set host0 up && systemctl reset-failed")
        run("sh", "-ec", f"ip addr add {HOST}/24 dev out0; ip addr add {OTHER_HOST}/24 dev out0; ip link set out0 up")
        self.put(gpu.build() / "simulated-gpu", f"{DRIVER}/simulated-gpu")
        self.dress()
        self.sh("pwconv; grpconv; usermod -p '*' nvidia; install -d -o nvidia -g nvidia /home/nvidia; ldconfig")

    def await_boot(self):
        state = "systemctl is-system-running"
        wait_until(lambda: self.sh(state, check=False).stdout.strip() in ("running", "degraded"), 60, "the boot's end")

    def dress(self):
        self.board.apply(
            f"""include orin
            node root:video 0660 /dev/nvhost-ctrl
            l4t {TARGET.l4t}
            driver {DRIVER}
            toolkit {TARGET.debugger}
            link {TOOLKIT}/bin/cuda-gdbserver /opt/cuda-gdb/bin/cuda-gdbserver
            file {TOOLKIT}/bin/cuda-gdb '#!/bin/sh\\n{START_GDB}' 755
            link {TOOLKIT}/bin/cuobjdump /opt/cuobjdump/bin/cuobjdump
            link {TOOLKIT}/bin/nvdisasm /opt/cuobjdump/bin/nvdisasm
            user other 1001
            remove /etc/simulated-gpu /run/simulated-gpu /tmp/cuda-dbg
            folder /run/simulated-gpu 1777
            link {TOOLKIT}/compat/libcuda.so.1 {DRIVER}/libcuda.so.1"""
        )
        for name in ("libcuda.so.1", "libcudadebugger.so.1", "libnvidia-ptxjitcompiler.so.1"):
            self.put(gpu.build() / "libcuda.so.1", f"{DRIVER}/{name}")

    def install(self):
        self.board.remove("/root/packages")
        for package in self.packages.glob("*.deb"):
            self.put(package, f"/root/packages/{package.name}")
        self.sh("cd /root/packages && apt install -y --reinstall ./*.deb")

    @staticmethod
    def words(script, user):
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--reset-env"] if user else []
        return [*become, "sh", "-c", script]

    def command(self, script, user=None):
        return self.enter(["env", "-i", *map("=".join, VARIABLES.items()), *self.words(script, user)])

    def sh(self, script, user=None, **options):
        return run(*self.command(script, user), **options)

    def put(self, source, name):
        """The source is a file of the host's, or a path of the board's."""
        source = Path(source) if isinstance(source, str) else source
        self.board.remove(name)
        path = self.board.path(name)
        path.write_bytes(source.read_bytes())
        path.chmod(source.stat().st_mode)
        return name

    def put_folder(self, source, name):
        archive = run("tar", "-C", source, "--owner=0", "--group=0", "-c", ".", input=b"").stdout
        self.sh(f"mkdir -p {name} && tar -C {name} --keep-directory-symlink -x", input=archive)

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

    @contextlib.contextmanager
    def yama(self):
        """Only an ancestor may attach. A container cannot change that."""
        switch = "sysctl kernel.yama.ptrace_scope={}" if TARGET.emulated else ""
        self.sh(switch.format(1))
        try:
            yield
        finally:
            self.sh(switch.format(0))

    def traffic(self):
        """The bytes that it has received, and sent."""
        return [int(each) for each in self.sh("cat /sys/class/net/host0/statistics/[rt]x_bytes").stdout.split()]

    def agent_pid(self):
        return int(self.sh("systemctl show -p MainPID --value jetson-debug-agent").stdout)

    def journal(self):
        """Our lines from this test."""
        since = f"--since=@{self.began:.6f}"
        return self.sh(f"journalctl --sync; journalctl {since} -o cat -u 'jetson-debug*'", check=False).stdout

    def clear_journal(self):
        # The packages for arm64 have no sanitizer.
        lines = "" if TARGET.emulated else "journalctl --sync; journalctl -u 'jetson-debug*';"
        assert_no_sanitizer_report(self.sh(f"{lines} journalctl --rotate --vacuum-time=1us").stdout)

    def spawn(self, command, user="nvidia", groups="video render debug"):
        """Starts a process that is no part of any session, and returns its pid."""
        self.sh(f"systemd-run -q --collect --unit target -p User={user} -p 'SupplementaryGroups={groups}' {command}")
        pid = int(self.sh("systemctl show -p MainPID --value target").stdout)
        wait_until(lambda: "systemd" not in self.sh(f"readlink /proc/{pid}/exe").stdout)
        return pid

    def session_processes(self):
        """By pid, the command line of each process in a job's unit."""
        return self.call(survey.job_processes, self.root)

    def kill_together(self, pids):
        """None of them gets to act on the death of another, or to leave before its turn. The oldest goes last,
        because at a keeper's death systemd wakes the rest of the unit."""
        self.sh("kill -STOP {0}; kill -KILL {0}".format(" ".join(map(str, sorted(pids, reverse=True)))))

    def leftovers(self):
        failed = "exec systemctl list-units --no-legend --plain --failed"
        return self.call(survey.leftovers, self.root) or self.sh(failed).stdout.splitlines()

    def assert_gone(self, selection):
        """What pgrep selects. A process that was killed is still listed until its parent, or init, has reaped it."""
        wait_until(lambda: self.sh(f"pgrep {selection}", check=False).returncode == 1, what=f"{selection} to go")

    def assert_clean(self):
        wait_until(lambda: not self.leftovers(), what=lambda: f"these to go: {self.leftovers()}")

    def reset(self):
        """After each test: nothing may be left of it, and the next one finds the board as new."""
        run("ip", "link", "set", "out0", "up")
        self.sh("rm -f /var/lib/jetson-debug/tokens/*")
        if "target.service" in self.call(survey.active_units, self.root):
            self.sh("systemctl stop target", check=False)
        try:
            self.assert_clean()
        except AssertionError:
            self.sh("systemctl reset-failed")
            raise
        finally:
            self.board.remove("/home/nvidia/.cache")
            self.dress()
            if self.configured:
                self.configure("")
            self.began = self.call(time.time)

    @contextlib.contextmanager
    def running(self):
        """Only one board can run at a time, as all have the same address."""
        try:
            self.start()
            self.set_up()
            yield self
        finally:
            self.stop()

    @contextlib.contextmanager
    def installed(self, stage):
        with self.running():
            self.install()
            for name in ("hello", "spin", "threads"):
                self.put(stage / name, f"/opt/{name}")
            yield self
            self.clear_journal()
