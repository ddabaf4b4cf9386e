"""`run --unit`: a service from its start, and as it was afterwards."""
import time

import pytest

from support import shipped
from support.gpu import compile_cuda, line_of
from support.host import batch
from support.orin import ADDRESS
from support.project import script
from support.shipped import line_in
from support.tools import compile_c, wait_until
from system.test_ide import Nsight, entry

pytestmark = pytest.mark.feature("Launchers and services")
SIDES = pytest.mark.parametrize("side", ["on_board", "debug"])
FAULT = line_in("boot.c", "the fault")
TO_ITS_REST = ["run", "--on-board", "--unit", "boot", "-ex", "break pause", "-ex", "continue"]
SANDBOX = """User=other
ProtectHome=yes
ProtectSystem=strict
NoNewPrivileges=yes
SystemCallFilter=@system-service
MemoryDenyWriteExecute=yes
Restart=always
RestartSec=600"""


class Service:
    def __init__(self, orin, host):
        self.orin, self.host = orin, host
        orin.put(compile_c("boot", host.folder / "installed"), "/opt/robot/boot")

    def define(self, settings, start=True, command="/opt/robot/boot"):
        text = f"[Service]\nExecStart={command}\n{settings}\n[Install]\nWantedBy=multi-user.target\n"
        self.orin.board.file("/etc/systemd/system/boot.service", text)
        self.orin.sh("systemctl daemon-reload" + "; systemctl start boot" * start, check=False)
        self.before = self.description()
        return self

    def description(self):
        return self.orin.sh("systemctl cat boot; cksum /opt/robot/*; grep debug-units /proc/mounts; true").stdout

    def get(self, name):
        return self.orin.sh(f"systemctl show -p {name} --value boot").stdout.strip()

    def assert_as_before(self, state="active"):
        assert self.description() == self.before and self.get("ActiveState") == state
        # Our folder is made at its first use, so a reboot leaves none.
        listing = "ls /run/systemd/system && { [ ! -e /run/jetson-debug-units ] || ls /run/jetson-debug-units; }"
        assert "boot" not in self.orin.sh(listing).stdout
        if state == "active":
            self.orin.sh(f"cmp /proc/{self.get('MainPID')}/exe /opt/robot/boot")

    def new_build(self):
        (self.host.folder / "build").mkdir()
        build = compile_c("boot", self.host.folder / "build/boot", "-DBUILD=2")
        build.chmod(0o700)
        return build

    def to_send(self, build):
        """Build 1 is the installed one."""
        return [self.new_build()] if build == 2 else []


@pytest.fixture
def service(orin, paired_with_root):
    yield Service(orin, paired_with_root)
    orin.sh(
        "systemctl disable --now boot; systemctl stop bound needs; cd /etc/systemd/system; "
        "rm -rf boot.service bound.service needs.service /opt/robot; systemctl daemon-reload; systemctl reset-failed",
        check=False,
    )


@pytest.mark.chosen("2-on_board", on="jetpack5")
@SIDES
@pytest.mark.parametrize("build", [1, 2])
def test_a_service_that_dies_only_under_its_unit_stops_before_the_fault(service, side, build):
    service.define(f"{SANDBOX}\nEnvironment=MODE=fragile", start=False)
    commands = [f"break {FAULT}", "continue", "up", "print build", "shell sleep 1", "continue"]
    output = getattr(service.host, side)("run", "--unit", "boot", *service.to_send(build), commands=commands)
    assert "configure (setting=0x0)" in output and f"$1 = {build}" in output and "SIGSEGV" in output, output
    assert "for the debugger's sake" not in output
    service.assert_as_before("inactive")


def test_it_runs_as_its_unit_says_and_its_timeouts_wait(service):
    command = '@/opt/robot/boot robot "two words" \\\n# a comment\n $WORDS ${WORDS} %n 100%%'
    service.define("Type=notify\nWatchdogSec=1\nTimeoutStartSec=1\nUser=other\nEnvironment='WORDS=a b'", False, command)
    with service.host.start(*TO_ITS_REST) as gdb:
        gdb.expect("build 1 as robot of 1001 with <two words> <a> <b> <a b> <boot.service> <100%>, watchdog 1000000")
        time.sleep(2)
        assert service.get("ActiveState") == "activating"
        second = service.host("run", *batch("continue"), "--unit", "boot.service", check=False)
        assert second.returncode == 2 and "Another session is debugging boot.service" in second.stderr
        gdb.type("kill\nquit")
        assert gdb.process.wait(60) == 0
    service.assert_as_before("inactive")


@pytest.mark.parametrize("ending, build", [("quit", 1), ("quit", 2), ("host", 1), ("host", 2), ("worker", 2)])
def test_it_is_put_back_with_what_depends_on_it(orin, service, ending, build):
    for name, relation in ("bound", "BindsTo"), ("needs", "Requires"):
        text = f"[Unit]\n{relation}=boot.service\nAfter=boot.service\n[Service]\nExecStart=/opt/spin\n"
        orin.board.file(f"/etc/systemd/system/{name}.service", text)
    service.define(SANDBOX)
    orin.sh("systemctl start bound needs")
    untouched = orin.sh("systemctl show -p MainPID needs").stdout
    with service.host.start(*TO_ITS_REST, *service.to_send(build)) as gdb:
        gdb.expect(f"build {build} as /opt/robot/boot")
        gdb.expect("Breakpoint 1, ")
        if ending == "quit":
            gdb.type("kill\nquit")
            assert gdb.process.wait(60) == 0
        elif ending == "worker":
            orin.kill_together([pid for pid, line in orin.session_processes().items() if "debug-worker" in line])
            orin.sh("rm -rf /tmp/cuda-dbg")
    if ending != "quit":
        wait_until(lambda: not orin.session_processes() and not orin.sh("ls /run/jetson-debug-units").stdout, 60)
    service.assert_as_before()
    wait_until(lambda: orin.sh("systemctl is-active bound", check=False).returncode == 0)
    assert orin.sh("systemctl show -p MainPID needs").stdout == untouched


@pytest.mark.needs("kernel")
@pytest.mark.parametrize("build", [1, 2])
def test_a_reboot_leaves_nothing(orin, service, build):
    service.define(SANDBOX)
    orin.sh("systemctl enable boot")
    with service.host.start(*TO_ITS_REST, *service.to_send(build)) as gdb:
        gdb.expect("Breakpoint 1, ")
        orin.reboot()
    service.assert_as_before()


def test_the_sandbox_gives_way_only_for_a_kernels_sake(orin, service):
    orin.put(compile_cuda("pipeline"), "/opt/robot/boot")
    service.define("User=other\nSupplementaryGroups=video render\nProtectSystem=strict", start=False)
    commands = [f"break {line_of('int brighter')}", "continue", "print gain"]
    output = service.host.on_board("run", "--unit", "boot", commands=commands)
    assert "$1 = 3" in output and output.count("for the debugger's sake") == 2, output
    assert "has SupplementaryGroups=debug in" in output and "has ReadWritePaths=/tmp/cuda-dbg in" in output
    service.assert_as_before("inactive")


@pytest.mark.needs("kernel")
def test_a_list_of_devices_gets_the_debug_node(orin, service):
    orin.put(compile_cuda("pipeline"), "/opt/robot/boot")
    nodes = orin.sh("find /dev/nv* /dev/dri -type c ! -group debug").stdout.split()
    service.define("".join(f"DeviceAllow={node} rw\n" for node in nodes), start=False)
    output = service.host.on_board("run", "--unit", "boot", commands=[f"break {line_of('int brighter')}", "continue"])
    assert "Breakpoint 1, brighten" in output and "has DeviceAllow=/dev/nvgpu/igpu0/dbg rw in" in output, output


def test_a_unit_with_a_user_of_its_own_and_a_named_child(service):
    service.define("DynamicUser=yes\nPrivateDevices=yes", start=False, command="sh -c 'true; /opt/robot/boot a; true'")
    output = service.host.on_board("run", "--unit", "boot", "--child", "boot", commands=["break main", "continue"])
    assert "main (argc=2" in output
    service.assert_as_before("inactive")


def test_a_build_with_its_library_behind_a_script(orin, service):
    for path in shipped.build(service.host.folder / "old", "-s"):
        orin.put(path, f"/opt/robot/{path.name}")
    orin.put(script(service.host.folder / "start", "mkdir -p /tmp/x\n/opt/robot/shipped forever"), "/opt/robot/start")
    service.define("PrivateTmp=yes\nUser=other", command="/opt/robot/start")
    orin.sh("until pgrep -x shipped; do sleep 0.1; done")
    build = shipped.build(service.host.folder / "new", "-O1")[0]
    for side in service.host.on_board, service.host.debug:
        output = side("run", "--unit", "boot", build, commands=["break measure", "continue", "backtrace"])
        assert "measure (reading=" in output and shipped.IN_PROGRAM in output, output
        orin.sh("until pgrep -x shipped; do sleep 0.1; done")
    assert "add --child NAME" in service.host.on_board("run", "--unit", "boot", commands=["info inferiors"])
    assert service.description() == service.before


def test_an_ides_entry(service):
    service.define(SANDBOX)
    with Nsight(entry(service.host, "--unit", "boot"), service.host) as gdb:
        gdb.run_to("configure")
        assert gdb.ask("-gdb-exit") == "exit" and gdb.process.wait(60) == 0
    service.assert_as_before()


def test_what_cannot_be_done_is_refused_and_changes_nothing(orin, service):
    def refusal(*words):
        done = service.host("run", *batch("continue"), *words, check=False)
        assert done.returncode == 2
        return done.stderr

    service.define("", command="/bin/sleep 600")
    pid = service.get("MainPID")
    orin.spawn("/opt/spin")
    assert "no unit absent" in refusal("--unit", "absent")
    assert "no unit file" in refusal("--unit", "target")
    assert "one of ours" in refusal("--unit", "jetson-debug-agent")
    assert "not a service" in refusal("--unit", "multi-user.target")
    assert "name of a systemd service" in refusal("--unit", "a b")
    assert "from its unit" in refusal("--unit", "boot", "--env", "A=1")
    assert "Cannot tell which file" in refusal("--unit", "boot", service.new_build())
    service.host.pair(ADDRESS, orin.token(), "plain")
    assert "--allow-root" in refusal("--board", "plain", "--unit", "boot")
    assert service.get("MainPID") == pid
    orin.sh("systemctl stop boot")
    service.define("ExecStartPre=/bin/sh -c 'echo no camera; exit 1'", start=False)
    assert "did not get as far as its program" in refusal("--board", "orin", "--unit", "boot")
    wait_until(lambda: not orin.session_processes())
    service.assert_as_before("inactive")
