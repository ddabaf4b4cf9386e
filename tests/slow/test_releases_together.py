"""The last release's command line with this agent, and this one with its agent."""
import shutil

import pytest

from support import release
from support.host import Host, batch
from support.tools import compile_c, shown


@pytest.fixture
def old(stage):
    return shutil.copytree(release.programs(), stage / "old", dirs_exist_ok=True)


def sends_and_debugs(host):
    (host.folder / "data").mkdir()
    (host.folder / "data/text").write_text("sent\n")
    compile_c("plugin", host.folder / "libplugin.so", "-shared", "-fPIC")
    compile_c("hello", host.folder / "app", "-Wl,--no-as-needed", f"-L{host.folder}", "-lplugin")
    options = ["--send", "data", "--send", "libplugin.so", "--env", "READ=data/text"]
    for _ in range(2):
        output = host.debug("run", *options, "app", commands=["break checkpoint", "continue", "next", "run"])
        assert output.count("checkpoint (answer=42)") == 2 and shown(output, "read") == ["sent\n"] * 2
        assert "from remote target" not in output
    assert "Ready for" in host("status").stdout and "program-exited" not in host("sessions").stdout


def test_the_old_command_line(orin, paired, old):
    host = Host(paired.folder, paired.env["PATH"], old / "jetson-debug")
    sends_and_debugs(host)
    orin.spawn("/opt/spin")
    assert "tick ()" in host.debug("attach", "spin", commands=["break tick", "continue"])


def test_the_old_agent(serve, host, old, stage):
    host.pair("127.0.0.1", serve(programs=old).token())
    sends_and_debugs(host)
    assert "with 42" in host("run", *batch("continue"), stage / "hello").stdout
    for words in (["exec", "app"], ["ps"], ["files"], ["run", "--on-board", stage / "hello"]):
        done = host(*words, check=False)
        assert done.returncode in (2, 125) and "too old" in done.stderr
