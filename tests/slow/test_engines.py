"""Docker itself, containers with user ids of their own, and a kernel without the new calls for mounts."""
import json

import pytest

from support.container import Container
from support.engine import Engine
from support.gpu import compile_cuda, line_of
from support.host import gdb_args
from support.orin import ADDRESS
from support.project import script
from support.tools import checks, wait_until

IN = ("--container", "robot")
DAEMON = {"iptables": False, "bridge": "none", "storage-driver": "vfs", "exec-opts": ["native.cgroupdriver=cgroupfs"]}
# NVIDIA's runtime is runc with a hook, which the flags of Engine.gpu_flags() stand in for.
DAEMON["runtimes"] = {"nvidia": {"path": "/usr/sbin/runc"}}


@pytest.fixture(scope="module")
def lab(stage):
    with Container(kind="docker", on_disk=True).installed(stage) as board:
        board.sh("systemctl stop docker.socket docker containerd; systemctl reset-failed")
        board.board.file("/etc/docker/daemon.json", json.dumps(DAEMON))
        # The board's own units may not call bpf(), which device rules take.
        board.sh("setsid -f dockerd >/var/log/dockerd 2>&1 </dev/null")
        log = board.board.path("/var/log/dockerd").read_text
        wait_until(lambda: board.sh("docker info", check=False).returncode == 0, 60, log)
        board.docker, board.podman = Engine(board, "docker").prepare(), Engine(board).prepare()
        yield board


@pytest.fixture
def board(lab, host):
    host.pair(ADDRESS, lab.token("nvidia", "--allow-root"))
    yield lab
    lab.docker.clear()
    lab.podman.clear()
    lab.reset()


def status(host):
    done = host("status", *IN, "--json", check=False)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def assert_debugs(host, engine, pid):
    assert status(host)["verdict"] == "ready"
    assert "in motor_run" in host.debug("attach", pid, commands=["backtrace"])
    commands = [f"break {line_of('int brighter')}", "continue", "print gain"]
    assert "$1 = 3" in host.debug("run", *IN, compile_cuda("pipeline"), commands=commands)
    same = "id; grep -E '^(Cap(Eff|Bnd)|Seccomp:)' /proc/self/status; cat /proc/self/cgroup"
    assert host("exec", *IN, "--remote", "sh", "-c", same).stdout.strip() == engine.sh(same)
    engine.assert_turning(pid)


@pytest.mark.parametrize("user", ["app", "root"])
def test_docker(board, host, user):
    pid = board.docker.run(user=user)
    assert status(host)["container"]["engine"] == "docker"
    assert_debugs(host, board.docker, pid)
    with host.start("attach", "--container", board.docker("ps -q"), *gdb_args("echo up\\n", "continue"), 1) as gdb:
        gdb.expect("up\n")
        board.docker("kill robot")
        gdb.expect("Container robot has stopped")
    assert "Run 'docker start robot'" in host("status", *IN, check=False).stderr


@pytest.mark.parametrize(
    "flags, cure",
    [
        ("-e NVIDIA_VISIBLE_DEVICES=all", "--runtime nvidia. In a compose file: runtime: nvidia"),
        ("", "--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=all."),
        ("--runtime nvidia", "with -e NVIDIA_VISIBLE_DEVICES=all."),
    ],
)
def test_docker_without_nvidias_runtime(board, host, flags, cure):
    board.docker.run(gpu=False, flags=flags)
    assert cure in checks(status(host))["container.runtime"]["fix"]["advice"]


def test_results_outlast_a_stop_of_docker(board, host):
    board.docker.run()
    board.docker.run(name="second")
    app = script(host.folder / "app", "cat result; echo whole > result")
    host("exec", *IN, app)
    board.docker("kill robot")
    host("status", "--container", "second")
    host("files", "fetch", *IN, "result")
    board.docker("start robot")
    assert host("exec", *IN, app).stdout == (host.folder / "result").read_text() == "whole\n"


def test_user_ids_of_its_own(board, host):
    mapping = "--uidmap 0:200000:65536 --gidmap 0:200000:65536"
    board.podman.run(flags=mapping, user="root")
    assert status(host)["verdict"] == "blocked"
    board.podman.clear()
    board.sh("chmod a+rw /dev/nvmap /dev/dri/* /dev/nvgpu/igpu0/*")
    assert_debugs(host, board.podman, board.podman.run(flags=mapping))


def test_podman_without_root(board, host):
    board.sh("usermod --add-subuids 300000-365535 --add-subgids 300000-365535 nvidia")
    board.sh(
        "install -d -m 700 -o nvidia -g nvidia /run/user/1000; chmod a+rw /dev/nvmap /dev/dri/* /dev/nvgpu/igpu0/*"
    )
    own = Engine(board, user="nvidia").prepare()
    try:
        assert_debugs(host, own, own.run(without=["video", "render", "debug"]))
    finally:
        own.clear()


def test_before_linux_5_2(board, host):
    drop_in = "/etc/systemd/system/jetson-debug-broker@.service.d"
    board.board.file(f"{drop_in}/old.conf", "[Service]\nSystemCallFilter=~open_tree\nSystemCallErrorNumber=ENOSYS\n")
    board.sh("systemctl daemon-reload")
    try:
        assert_debugs(host, board.docker, board.docker.run())
        mounts = host("exec", *IN, "--remote", "cat", "/proc/self/mountinfo").stdout
        assert "/jetson-debug/files rw,nosuid,nodev" in mounts and "/whole" not in mounts
        assert host("exec", *IN, "--remote", "ls", "/dev/mqueue/jetson-debug").stdout == "board\nfiles\n"
    finally:
        board.board.remove(drop_in)
        board.sh("systemctl daemon-reload")
