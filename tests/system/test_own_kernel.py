"""What takes a kernel of the board's own: udev, Yama, AppArmor and cgroups of either version."""
import json

import pytest

from support.engine import DEBUG_NODE
from support.host import batch, gdb_args
from support.orin import ADDRESS
from support.target import TARGET
from support.tools import compile_c, states, wait_until
from system.test_attach import assert_runs_on

pytestmark = [pytest.mark.feature("udev, Yama and AppArmor"), pytest.mark.needs("kernel")]
HELD = gdb_args("set breakpoint always-inserted on", "break tick", "continue", "echo held\\n", batch=False)


@pytest.fixture
def yama(orin):
    with orin.yama():
        yield


@pytest.mark.chosen()
def test_the_board_is_what_the_table_says(orin):
    assert orin.sh("uname -m").stdout.strip() == TARGET.machine
    assert orin.sh(". /etc/os-release; echo Debian $VERSION_ID").stdout.strip() == TARGET.system
    assert orin.sh("stat -fc %T /sys/fs/cgroup").stdout == {"v2": "cgroup2fs\n", "hybrid": "tmpfs\n"}[TARGET.cgroups]
    server = orin.public().get("/status").json["cuda"]["gdbserver"]
    assert (server["version"], server["architecture"]) == (TARGET.debugger, "aarch64")


@pytest.mark.chosen()
def test_the_udev_rule_of_fix_takes_effect(orin, folder):
    def node():
        return orin.sh(f"udevadm settle; stat -c '%G %a' {DEBUG_NODE}", check=False).stdout.strip()

    orin.board.remove(DEBUG_NODE)
    orin.put(compile_c("device", folder / "device"), "/opt/device")
    orin.sh("modprobe cuse")
    orin.spawn(f"/opt/device {DEBUG_NODE[5:]}", "root")
    wait_until(lambda: node() == "root 600")
    undo = orin.sh("jetson-debug fix --user nvidia --yes").stdout.split("To undo:")[1]
    try:
        # The node goes and comes again, as it does at a boot.
        orin.sh("udevadm control --reload; systemctl stop target")
        wait_until(lambda: not node())
        orin.spawn(f"/opt/device {DEBUG_NODE[5:]}", "root")
        wait_until(lambda: node() == "debug 660", what=node)
        orin.sh("gpasswd -d nvidia debug")
        assert "uid=1000 node=open" in orin.api().run_to_end(program="/opt/hello")
    finally:
        orin.sh(f"{undo}\nudevadm control --reload; systemctl stop target; udevadm settle")


def test_under_yama_an_attach_takes_root_and_the_target_survives(orin, paired, yama):
    pid = orin.spawn("/opt/spin")
    assert states(json.loads(paired("status", "--json").stdout))["kernel.ptrace"] == "warn"
    assert "Yama lets only root attach" in paired("attach", pid, check=False).stderr
    assert "Cannot attach" in paired("attach", "--force", pid, check=False).stderr
    paired.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
    with paired.start("attach", *HELD, pid) as gdb:
        gdb.expect("held")
        assert "tick ()" in gdb.output()
    assert_runs_on(orin, pid)


@pytest.mark.chosen()
def test_docker_under_yama_and_apparmor(orin, host, engine, yama):
    """Docker has its defaults: overlays, and profiles for seccomp and AppArmor."""
    pid = engine.run()
    same = "cat /proc/self/attr/current /proc/self/cgroup"
    ours = host("exec", "--container", "robot", "--remote", "sh", "-c", same).stdout.strip()
    assert ours == engine.sh(same) and "docker-default (enforce)" in ours
    done = host("attach", *batch("break count", "continue", "backtrace"), pid)
    assert "in motor_run" in done.stdout and "takes more rights" in done.stderr
    engine.assert_turning(pid)
