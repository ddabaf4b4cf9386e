"""The arm64 packages on an emulated machine with a kernel of its own: udev and Yama are real there."""
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from boards.lay_out import Board
from support.host import Host, gdb_args
from support.orin import DRIVER
from support.tools import TOP, compile_c, run, states, wait_until

CROSS = "aarch64-linux-gnu-gcc"
NODES = "/dev/nvmap /dev/dri/renderD128 " + " ".join(
    f"/dev/nvgpu/igpu0/{name}" for name in "power ctrl as channel tsg".split()
)
NETWORK = "systemd-networkd.service"
DEBUG_NODE = "/dev/nvgpu/igpu0/dbg"


def make_disk(folder):
    root = folder / "root"
    run("cp", "-a", make_root("arm64", "bookworm"), root)
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    board = Board(root, live=True).apply(
        f"""tegra Orin 0x23 nvidia,tegra234
        l4t 36.4.3
        driver {DRIVER}
        file /etc/docker/daemon.json '{{"iptables": false, "bridge": "none"}}'
        file /etc/systemd/network/all.network '[Match]\\nType=ether\\n[Network]\\nAddress=10.0.2.15/24\\n'
        link /etc/systemd/system/multi-user.target.wants/{NETWORK} /lib/systemd/system/{NETWORK}"""
    )
    shutil.copy(folder / "key.pub", board.path("/root/.ssh/authorized_keys"))
    for package in (TOP / "dist/test").glob("*_arm64.deb"):
        shutil.copy(package, root / "root")
    for name in ("device", "spin"):
        compile_c(name, root / "opt" / name, compiler=CROSS)
    compile_c("drive", root / "opt/drive", compiler=CROSS)
    # Nothing here calls the driver, but the verdict wants a library in its place.
    compile_c("plugin", board.path(f"{DRIVER}/libcuda.so.1"), "-shared", "-fPIC", compiler=CROSS)
    run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "3G", timeout=600)
    return next(root.glob("boot/vmlinuz-*")), next(root.glob("boot/initrd.img-*"))


@pytest.fixture(scope="module")
def machine(as_root):
    """Gives a function that runs a script there as root."""
    folder = Path(tempfile.mkdtemp(prefix="jetson-debug-test-"))
    kernel, initrd = make_disk(folder)
    qemu = subprocess.Popen(
        [
            "qemu-system-aarch64",
            "-M",
            "virt",
            "-cpu",
            "cortex-a72",
            "-smp",
            "2",
            "-m",
            "2048",
            "-nographic",
            "-kernel",
            kernel,
            "-initrd",
            initrd,
            "-append",
            "root=/dev/vda rw quiet",
            "-drive",
            f"file={folder}/disk,format=raw,if=virtio,cache=unsafe",
            "-device",
            "virtio-rng-pci",
            "-device",
            "virtio-net-pci,netdev=n,romfile=",
            "-netdev",
            "user,id=n,restrict=on,hostfwd=tcp:127.0.0.1:2222-10.0.2.15:22,hostfwd=tcp:127.0.0.1:8346-10.0.2.15:8346",
        ],
        stdin=subprocess.DEVNULL,
        stdout=open(folder / "console", "w"),
        stderr=subprocess.STDOUT,
    )

    def sh(script, check=True):
        return run(
            "ssh",
            "-F/dev/null",
            "-i",
            folder / "key",
            "-p2222",
            "-oStrictHostKeyChecking=no",
            "-oUserKnownHostsFile=/dev/null",
            "-oConnectTimeout=10",
            "-oLogLevel=ERROR",
            "root@127.0.0.1",
            script,
            check=check,
            timeout=600,
        )

    try:
        wait_until(lambda: sh("true", False).returncode == 0, 600, (folder / "console").read_text)
        sh(
            f"""set -e; test $(uname -m) = aarch64; DEBIAN_FRONTEND=noninteractive apt install -y /root/*.deb
            useradd -m -G video nvidia; mkdir -p /dev/nvgpu/igpu0 /dev/dri
            for node in {NODES}; do mknod -m 660 $node c 1 3; chgrp video $node; done
            modprobe cuse; systemd-run --unit gpu /opt/device {DEBUG_NODE[5:]}; udevadm wait {DEBUG_NODE}
            echo 'gdbserver = /usr/bin/gdbserver' >> /etc/jetson-debug/agent.conf
            systemctl restart jetson-debug-agent"""
        )
        yield sh
    finally:
        qemu.kill()
        qemu.wait()
        shutil.rmtree(folder)


def pair(machine, folder, options=""):
    host = Host(folder)
    host.pair("127.0.0.1", json.loads(machine(f"jetson-debug token create nvidia --json {options}").stdout))
    return host


def test_the_udev_rule_of_fix_takes_effect_and_a_session_reaches_a_breakpoint(machine, folder):
    assert machine(f"stat -c '%G %a' {DEBUG_NODE}").stdout == "root 600\n"
    machine("jetson-debug fix --user nvidia --yes")
    # The node goes and comes again, as it does at a boot.
    assert (
        machine(
            f"udevadm control --reload; systemctl stop gpu; udevadm wait --removed {DEBUG_NODE}; "
            f"systemd-run --unit gpu2 /opt/device {DEBUG_NODE[5:]}; udevadm wait --settle {DEBUG_NODE}; "
            f"stat -c '%G %a' {DEBUG_NODE}"
        ).stdout
        == "debug 660\n"
    )
    machine("gpasswd -d nvidia debug")
    output = pair(machine, folder).debug(
        "run",
        compile_c("hello", folder / "app", compiler=CROSS),
        commands=["break checkpoint", "continue"],
        timeout=600,
    )
    assert "checkpoint (answer=42)" in output and "uid=1000 node=open" in output


def test_under_yama_an_attach_takes_root_and_the_target_survives(machine, folder):
    pid = machine(
        f"sysctl -q kernel.yama.ptrace_scope=1; chmod 666 {DEBUG_NODE}; "
        "systemd-run -q --unit target -p User=nvidia /opt/spin; "
        "sleep 2; systemctl show -p MainPID --value target"
    ).stdout.strip()
    host = pair(machine, folder)
    assert states(json.loads(host("status", "--json").stdout))["kernel.ptrace"] == "warn"
    assert "Yama lets only root attach" in host("attach", pid, check=False).stderr
    assert "Cannot attach" in host("attach", "--force", pid, check=False).stderr
    commands = ["set breakpoint always-inserted on", "break tick", "continue", "echo held\\n"]
    with pair(machine, folder, "--allow-root").start("attach", *gdb_args(*commands, batch=False), pid) as gdb:
        gdb.expect("held")
        assert "tick ()" in gdb.output()
    wait_until(lambda: "TracerPid:\t0" in machine(f"cat /proc/{pid}/status").stdout, 60)
    assert machine(f"sleep 2; ps -o state= -p {pid}").stdout.strip() in ("R", "S")


def test_a_call_that_gdb_left_unfinished_is_undone(machine, folder):
    """On this processor the return address is in a register, and the trap is at the program's entry."""
    pid = machine(
        f"chmod 666 {DEBUG_NODE}; systemd-run -q --unit caller -p User=nvidia /opt/spin; "
        "sleep 2; systemctl show -p MainPID --value caller"
    ).stdout.strip()
    commands = ["break tick", "continue", "call tick()", "echo held\\n"]
    with pair(machine, folder, "--allow-root").start("attach", *gdb_args(*commands, batch=False), pid) as gdb:
        gdb.expect("held")
        assert "stopped while in a function called from GDB" in gdb.output()
    wait_until(lambda: "TracerPid:\t0" in machine(f"cat /proc/{pid}/status").stdout, 60)
    assert machine(f"sleep 2; ps -o state= -p {pid}").stdout.strip() in ("R", "S")


def assert_goes_on(machine, pid):
    def switches():
        return int(machine(f"grep ^voluntary /proc/{pid}/status").stdout.split()[1])

    wait_until(lambda: "TracerPid:\t0" in machine(f"cat /proc/{pid}/status").stdout, 60)
    before = switches()
    wait_until(lambda: switches() > before + 100, 60)


def start_drive(machine, mode=""):
    return machine(
        f"chmod 666 {DEBUG_NODE}; systemctl stop drive; systemd-run -q --collect --unit drive -p User=nvidia "
        f"/opt/drive {mode}; sleep 2; systemctl show -p MainPID --value drive"
    ).stdout.strip()


@pytest.mark.parametrize("ending", ["quit", "killed server"])
@pytest.mark.parametrize(
    "commands",
    [["hbreak rarely", "hbreak speed", "c"], ["watch laps", "c"], ["break speed", "p speed(5)"], ["p deref(0)"]],
    ids=["hbreak", "watch", "call", "crash"],
)
def test_a_threaded_process_goes_on(machine, folder, commands, ending):
    pid = start_drive(machine, "threads")
    arguments = gdb_args(*commands, "echo held\\n", batch=False)
    with pair(machine, folder, "--allow-root").start("attach", *arguments, pid) as gdb:
        gdb.expect("held")
        assert any(word in gdb.output() for word in ("hit Breakpoint", "hit Hardware", "SIGSEGV"))
        if ending == "quit":
            gdb.type("quit")
        else:
            machine(f"kill -KILL $(awk '/TracerPid/ {{print $2}}' /proc/{pid}/status)")
        assert_goes_on(machine, pid)


def test_a_watchpoint_that_stays_inserted_still_stops_each_time(machine, folder):
    commands = ["set breakpoint always-inserted on", "watch laps", *["continue"] * 3]
    output = pair(machine, folder, "--allow-root").debug("attach", start_drive(machine, "threads"), commands=commands)
    first, *later = [int(value) for value in re.findall(r"New value = (\d+)", output)]
    assert "Hardware watchpoint" in output and later == [first + 1, first + 2]


def test_a_sleep_does_not_inherit_the_time_of_an_abandoned_call(machine, folder):
    pid = start_drive(machine)
    arguments = gdb_args("echo calling\\n", "call (int) usleep(600000000)")
    with pair(machine, folder, "--allow-root").start("attach", *arguments, pid) as gdb:
        gdb.expect("calling")
        wait_until(lambda: machine(f"ps -o state= -p {pid}").stdout.strip() == "S", 60)
    assert_goes_on(machine, pid)


def test_docker_under_yama_and_apparmor(machine, folder):
    """Here Docker has its defaults: overlays, systemd's cgroups, and profiles for seccomp and AppArmor."""
    devices = " ".join(f"--device {node}" for node in (*NODES.split(), DEBUG_NODE))
    machine(
        f"""set -e; sysctl -q kernel.yama.ptrace_scope=1; chmod 666 {NODES} {DEBUG_NODE}; systemctl start docker
        mkdir -p /srv/image/tmp; cd /srv/image; chmod 1777 tmp
        programs="/opt/spin /bin/sh /bin/cat"
        guests="/usr/bin/gdbserver /usr/lib/jetson-debug/server-guard"
        cp --parents -L $programs $(ldd $programs $guests | grep -oP '\\s\\K/lib\\S+' | sort -u) .
        tar -c . | docker import - robot
        docker run -d --name robot --network none --user 1500 --ulimit memlock=-1 {devices} robot /opt/spin"""
    )
    host, inside = pair(machine, folder, "--allow-root"), ("--container", "robot", "--force")
    same = ["/bin/cat", "/proc/self/attr/current", "/proc/self/cgroup"]
    ours = host("exec", *inside, "--remote", *same, timeout=600).stdout
    assert ours == machine("docker exec robot " + " ".join(same)).stdout and "docker-default (enforce)" in ours
    app = compile_c("hello", folder / "app", compiler=CROSS)
    output = host.debug("run", *inside, app, commands=["break checkpoint", "continue"], timeout=600)
    assert "checkpoint (answer=42)" in output and "uid=1500 node=open" in output
    pid = machine("docker inspect -f '{{.State.Pid}}' robot").stdout.strip()
    commands = ["set breakpoint always-inserted on", "break tick", "continue", "echo held\\n"]
    with host.start("attach", "--force", *gdb_args(*commands, batch=False), pid) as gdb:
        gdb.expect("held")
        assert "tick ()" in gdb.output() and "takes more rights than the image's debugger" in gdb.output()
    wait_until(lambda: "TracerPid:\t0" in machine(f"cat /proc/{pid}/status").stdout, 60)
    assert machine(f"sleep 2; ps -o state= -p {pid}").stdout.strip() in ("R", "S")
