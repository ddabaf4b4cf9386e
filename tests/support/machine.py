"""The board as an emulated arm64 machine with a kernel of its own. scripts/make-machine makes its parts."""
import importlib
import operator
import pickle
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from boards import lay_out

from .orin import ADDRESS, DRIVER, VARIABLES, Orin
from .target import TARGET
from .tools import BUILD, machine_parts, run, wait_until

# It runs on the machine, at the other end of a serial port. A login through ssh would take a second each time.
SERVER = """
import pickle, sys
sys.path.append("/run/tests")
reader, writer = open(port.fileno(), "rb"), open(port.fileno(), "wb")
while True:
    request = pickle.load(reader)
    try:
        function, arguments, options = pickle.loads(request)
        answer = function(*arguments, **options), None
    except Exception as error:
        answer = None, error
    pickle.dump(answer, writer)
    writer.flush()
"""
# Without these, the emulated processor spends most of its time on defences.
KERNEL_OPTIONS = "rw quiet mitigations=off kpti=0 nokaslr init_on_alloc=0 net.ifnames=0"


class Distant:
    """A Board or a Path of the machine, whose methods are called there."""

    def __init__(self, machine, value):
        self.machine, self.value = machine, value

    def __getattr__(self, name):
        def method(*arguments, **options):
            result = self.machine.call(operator.methodcaller(name, *arguments, **options), self.value)
            return Distant(self.machine, result) if isinstance(result, (Path, lay_out.Board)) else result

        return method


class Machine(Orin):
    packages = BUILD / "packages-arm64"
    root = Path("/")

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="jetson-debug-test-"))
        self.turn, self.qemu = threading.Lock(), None

    def start(self):
        parts, (ours, theirs) = machine_parts(), socket.socketpair()
        run("ip", "tuntap", "add", "out0", "mode", "tap")
        # With two processors, it is several times slower on a busy host.
        options = f"""-M virt -cpu cortex-a72 -smp 1 -m 2048 -nographic -monitor none -kernel kernel -initrd initrd
            -drive file=disk,format=raw,if=virtio,cache=unsafe,snapshot=on -device virtio-rng-pci
            -device virtio-net-pci,netdev=link,romfile= -netdev tap,id=link,ifname=out0,script=no,downscript=no
            -device virtio-serial-pci -device virtserialport,chardev=tests,name=tests
            -chardev socket,id=tests,fd={theirs.fileno()}"""
        unified = f"systemd.unified_cgroup_hierarchy={int(TARGET.cgroups == 'v2')}"
        console = open(self.folder / "console", "w")
        with theirs:
            self.qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", "qemu-system-aarch64", *options.split()]
                + ["-append", f"{KERNEL_OPTIONS} {unified}"],
                cwd=parts,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
            )
        ours.settimeout(600)
        self.port = ours.makefile("rwb")
        self.take_port()
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key")
        self.put(self.folder / "key.pub", "/root/.ssh/authorized_keys")
        self.sh(f"ip link set eth0 name host0; install -D /opt/cuobjdump/bin/ptxas {DRIVER}/ptxas")
        self.keep_no_cores()

    def keep_no_cores(self):
        """`fix` leaves an owner's choice alone, so a test of it installs nothing."""
        self.sh("echo kernel.core_pattern=/dev/null >/etc/sysctl.d/own.conf; sysctl -p /etc/sysctl.d/own.conf")

    def take_port(self):
        self.port.write(repr(SERVER).encode() + b"\n")
        self.call(Path.mkdir, Path("/run/tests/boards"), parents=True)
        for path in filter(Path.is_file, lay_out.HERE.iterdir()):
            self.call(Path.write_bytes, Path("/run/tests/boards", path.name), path.read_bytes())
        self.call(importlib.invalidate_caches)
        self.board = Distant(self, lay_out.Board("/", live=True))
        self.await_boot()
        # The boot does not wait for udev, which loads the driver.
        wait_until(lambda: self.call(Path.exists, Path("/sys/class/net/eth0")), 60, "the network card")

    def reboot(self, command="echo b > /proc/sysrq-trigger"):
        """By default as after a cut in the power: nothing gets to clear up."""
        console = self.folder / "console"
        start = console.stat().st_size
        self.sh(f"sync; (sleep 1; {command}) >/dev/null 2>&1 &")
        wait_until(lambda: re.search(b"Resetting|Restarting system", console.read_bytes()[start:]), 60, "the restart")
        time.sleep(2)
        self.take_port()
        self.sh(f"ip link set eth0 name host0; ip addr add {ADDRESS}/24 dev host0; ip link set host0 up")
        self.dress()

    def call(self, function, *arguments, **options):
        try:
            with self.turn:
                pickle.dump(pickle.dumps((function, arguments, options)), self.port)
                self.port.flush()
                result, error = pickle.load(self.port)
        except (EOFError, OSError) as silence:
            raise RuntimeError(f"the machine does not answer:\n{(self.folder / 'console').read_text()}") from silence
        if error:
            raise error
        return result

    def sh(self, script, user=None, **options):
        def there(*arguments, **more):
            return self.call(subprocess.run, *arguments, env=VARIABLES, **more)

        return run(*self.words(script, user), through=there, **options)

    def enter(self, words):
        options = ["-F/dev/null", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=ERROR"]
        return ["ssh", *options, f"-i{self.folder}/key", f"root@{ADDRESS}", shlex.join(words)]

    def stop(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
        run("ip", "link", "del", "out0", check=False)
        shutil.rmtree(self.folder)
