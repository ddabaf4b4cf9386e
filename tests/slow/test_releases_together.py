"""The last release's command line with this agent, and this one with its agent."""
import shutil

import pytest

from support import release
from support.host import Host


@pytest.fixture
def old(stage):
    return shutil.copytree(release.programs(), stage / "old", dirs_exist_ok=True)


def test_the_old_command_line_is_told_to_upgrade_before_it_touches_a_tree(orin, host, old, stage):
    host = Host(host.folder, host.env["PATH"], old / "jetson-debug")
    host.pair(orin.public().host, orin.token())
    assert "Ready for" in host("status").stdout and host("exec", "--remote", "echo", "ran").stdout == "ran\n"
    done = host("exec", stage / "hello", check=False)
    assert done.returncode == 125 and "On the host, run 'sudo apt install jetson-debug'" in done.stderr
    assert "holds no files" in host("files").stdout


def test_the_old_agent_is_named(serve, host, old, stage):
    host.pair("127.0.0.1", serve(programs=old).token())
    assert "Ready for" in host("status").stdout
    for words in (["exec", stage / "hello"], ["ps"], ["files", "clear"], ["run", "--batch", stage / "hello"]):
        done = host(*words, check=False)
        assert done.returncode in (2, 125) and "On the board, run 'sudo apt install jetson-debug-agent'" in done.stderr
