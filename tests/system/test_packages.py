"""The packages' life on a board, and what they ship."""
import json
import re
import sys

import pytest

from support.target import TARGET
from support.tools import CLI, TOP, run

pytestmark = pytest.mark.feature("Install, upgrade and purge")


@pytest.mark.chosen()
def test_the_installed_files_are_whole_and_the_agent_starts_at_boot(orin):
    assert not orin.sh("dpkg --verify jetson-debug jetson-debug-agent | grep ' /usr/[bl]i'", check=False).stdout
    architecture = "arm64" if TARGET.emulated else "amd64"
    assert orin.sh("dpkg-query -W -f '${Architecture} ${Status}' jetson-debug-agent").stdout == (
        f"{architecture} install ok installed"
    )
    assert orin.sh("systemctl is-enabled jetson-debug-agent").stdout == "enabled\n" and orin.agent_pid()


def test_an_upgrade_keeps_what_is_stored_and_a_purge_removes_it(orin):
    api = orin.api()
    orin.configure("listen-port = 4001")
    orin.install()
    assert api.pin() == api.made["pin"] and api.start(program="/opt/hello", listen=True)["port"] == 4001
    orin.sh("apt remove -y jetson-debug-agent")
    assert ":834" not in orin.sh("ss -lnt").stdout
    orin.install()
    assert "with 42" in api.run_to_end(program="/opt/hello")

    orin.sh("apt purge -y jetson-debug jetson-debug-agent")
    assert (
        orin.sh(
            "find /etc /var/lib /usr /run -xdev -name '*jetson-debug*' "
            "-not -path '/run/systemd/*' -not -path '/var/lib/systemd/*'"
        ).stdout
        == ""
    )
    orin.install()
    assert api.get("/sessions").status == 401 and api.pin() != api.made["pin"]


def commands():
    return re.findall(r"^  ([a-z]+) ", run(CLI, "--help").stdout, re.M)


def page(name):
    return (TOP / "man" / name).read_text().replace("\\-", "-")


def test_the_man_pages_have_every_command_and_option():
    assert len(commands()) == 23 and run(CLI, "--version").stdout.split()[1] in (TOP / "debian/changelog").read_text()
    for command in commands():
        text = run(CLI, command, "--help").stdout
        assert f"Examples:\n  jetson-debug {command}" in text and f"\n.B {command}" in page("jetson-debug.1").replace(
            ".BI ", ".B "
        ).replace('"', "")
        assert [
            option for option in re.findall(r"^  (--[a-z-]+)", text, re.M) if option not in page("jetson-debug.1")
        ] == []
    agent = run(CLI.with_name("jetson-debug-agent"), "--help").stdout
    assert [option for option in re.findall(r"--[a-z-]+", agent) if option not in page("jetson-debug-agent.8")] == []


def test_every_shipped_setting_is_in_the_manual_and_is_taken(folder):
    lines = re.findall(r"^#?([a-z-]+ =.*)", (TOP / "etc/agent.conf").read_text(), re.M)
    in_manual = re.findall(r"^\.TP\n\.B[IR]? \"?([a-z-]+)", page("jetson-debug-agent.conf.5"), re.M)
    assert len(lines) == 12 and sorted(in_manual) == sorted(line.split()[0] for line in lines)
    (folder / "agent.conf").write_text("\n".join(lines))
    assert json.loads(run(CLI, "check", "--config", folder / "agent.conf", "--json", check=False).stdout)["checks"]


def test_completion():
    def complete(*words):
        script = f'. {TOP}/etc/completion.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
        script += '_jetson_debug "$1"; echo "${COMPREPLY[@]}"'
        return run("bash", "-c", script, "bash", CLI, *words).stdout.split()

    assert complete("st") == ["status", "stack", "stop"]
    assert complete("run", "--gd") == ["--gdb", "--gdb-arg"]
    assert complete("ide", "v") == ["vscode"]


def test_the_table_of_platforms_follows_from_the_tests_marks():
    printed = run(sys.executable, "-Bm", "pytest", "-q", "--table", cwd=TOP).stdout
    table = "".join(line for line in printed.splitlines(True) if line.startswith("|"))
    assert table.count("\n") > 10 and f"\n\n{table}\n" in (TOP / "docs/platforms.md").read_text(), table
