"""Fixtures for the system tests, the slow suite and the benchmarks."""
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from boards.lay_out import Board
from support import isolation
from support.container import Container
from support.engine import Engine
from support.foreground import Agent
from support.host import Host
from support.link import round_trip
from support.machine import Machine
from support.orin import ADDRESS
from support.project import Project
from support.target import TARGET
from support.tools import BUILD, CLI, compile_c, conda, cuda_gdb, machine_parts, run, unavailable

pytest_plugins = ["support.marks"]

ISOLATED = os.geteuid() == 0 and isolation.isolate()
os.umask(0o022)
os.environ.pop("SUDO_USER", None)


@pytest.fixture(scope="session")
def as_root():
    if not ISOLATED:
        unavailable("this test needs root with namespaces, for mknod and a network of its own")


@pytest.fixture
def folder():
    """Unlike pytest's own, other accounts can enter this one."""
    path = Path(tempfile.mkdtemp(prefix="jetson-debug-test-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def stage(as_root):
    """Our programs and the tests' own, where other accounts can run them."""
    if TARGET.emulated:
        os.environ["PATH"] = f"{machine_parts()}/cross/bin:{os.environ['PATH']}"
    path = Path(tempfile.mkdtemp(prefix="stage-", dir="/var/tmp"))
    path.chmod(0o755)
    shutil.copytree(BUILD / "bin", path / "bin")
    for name in ("hello", "spin", "threads"):
        compile_c(name, path / name)
    return path


@pytest.fixture(scope="session")
def real_server(stage):
    (stage / "cuda-gdb").mkdir()
    run("mount", "--bind", conda("cuda-gdb-12.9"), stage / "cuda-gdb")
    return stage / "cuda-gdb/bin/cuda-gdbserver"


@pytest.fixture
def simulate(as_root, folder):
    """simulate(profile, steps...) makes a board, which can then be asked for its report."""

    def make(profile, *steps):
        board = Board(tempfile.mkdtemp(dir=folder)).include(profile).apply("\n".join(steps))
        board.root.chmod(0o755)
        board.ask = lambda *words, **options: run(CLI, *words, "--root", board.root, check=False, **options)
        board.check = lambda user="nvidia": json.loads(board.ask("check", "--user", user, "--json").stdout)
        return board

    return make


@pytest.fixture
def serve(simulate, stage, real_server, folder):
    """serve(profile, steps...) starts a foreground agent on a simulated board that has the real server."""
    agents = []

    def start(profile="orin-jetpack6", *steps, config="", programs=stage / "bin", before=()):
        board = simulate(profile, "user dev 61000 video render", f"server {real_server}", *steps)
        home = Path(tempfile.mkdtemp(dir=folder))
        home.chmod(0o755)
        agents.append(Agent(programs, home, board.root, config, before))
        agents[-1].board = board
        return agents[-1]

    yield start
    for agent in agents:
        agent.stop()


@pytest.fixture(scope="session")
def installed(stage):
    with (Machine() if TARGET.emulated else Container()).installed(stage) as board:
        yield board


@pytest.fixture
def orin(installed):
    """The board, with the packages installed."""
    yield installed
    installed.reset()


@pytest.fixture
def distant(orin, folder):
    """The link has a round trip of 10 ms, as Wi-Fi does."""
    with round_trip(10, folder):
        yield


@pytest.fixture
def host(folder):
    return Host(folder, f"{cuda_gdb().parent}:{conda('cuda-cuobjdump-12.9')}/bin")


@pytest.fixture
def paired(orin, host):
    host.made = orin.token()
    host.pair(ADDRESS, host.made)
    return host


@pytest.fixture
def paired_with_root(orin, host):
    """The token allows root."""
    host.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
    return host


@pytest.fixture(scope="session")
def engine_with_image(installed):
    return Engine(installed, "docker" if "docker" in TARGET.provides else "podman").prepare()


@pytest.fixture
def engine(engine_with_image, paired_with_root):
    """A container engine on the board, which `host` is paired with by a token that allows root."""
    yield engine_with_image
    engine_with_image.clear()


@pytest.fixture
def robot(paired):
    return Project(paired)


@pytest.fixture
def ssh(orin, host):
    """Options for `pair` that log in to the board's own sshd with a key."""
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", host.folder / "key")
    orin.put(host.folder / "key.pub", "/home/nvidia/.ssh/authorized_keys")
    orin.board.file("/etc/sudoers.d/nvidia", "nvidia ALL=(ALL) NOPASSWD: ALL\n", "440")
    (host.folder / "ssh_config").write_text(
        f"Host lab\n HostName {ADDRESS}\nHost *\n IdentityFile {host.folder}/key\n"
        f" UserKnownHostsFile {host.folder}/known\n StrictHostKeyChecking accept-new\n"
    )
    yield [f"--ssh-arg=-F{host.folder}/ssh_config"]
    orin.board.remove("/etc/sudoers.d/nvidia")
