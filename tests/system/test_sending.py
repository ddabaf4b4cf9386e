"""The board gets the project's files as they are now, and no others."""
import mmap
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.host import batch
from support.project import script
from support.tools import compile_c, run

pytestmark = [pytest.mark.feature("Files and results"), pytest.mark.usefixtures("distant")]
PYTHON = "/usr/bin/env python3"


def held(orin):
    return sorted(orin.sh("find /home/nvidia/.cache/jetson-debug/trees/*/root -type f -printf '%f\\n'").stdout.split())


def test_secrets_go_only_when_named(orin, paired):
    top = paired.folder / "project"
    for name in ("secrets.sh", "deep.sh", "pkg/__init__.py", "pkg/.env", ".env", ".git/config"):
        script(top / name, "")
    script(top / "helper.sh", ". ./deep.sh")
    paired("exec", script(top / "hello.sh", ". ./helper.sh"), cwd=top)
    assert held(orin) == ["__init__.py", "deep.sh", "hello.sh", "helper.sh"]
    paired("exec", "--send", ".", "hello.sh", cwd=top)
    assert held(orin) == ["__init__.py", "deep.sh", "hello.sh", "helper.sh", "secrets.sh"]
    paired("exec", "--send", ".env", "hello.sh", cwd=top)
    assert held(orin).count(".env") == 1


def test_a_file_that_is_rewritten_through_a_live_mapping(paired):
    app = script(paired.folder / "app", "cat data")
    with open(paired.folder / "data", "w+b") as file:
        file.truncate(4)
        with mmap.mmap(file.fileno(), 4) as memory:
            for word in ("once", "more", "last"):
                memory[:] = word.encode()
                assert paired("exec", "--send", "data", app).stdout == word


def test_pythons_compiled_copies_never_win(paired):
    app = script(paired.folder / "bin/app.py", "import module, package; print(module.VALUE)", PYTHON)
    script(paired.folder / "bin/package/__init__.py", "")
    for digit in "12":
        os.utime(script(paired.folder / "bin/module.py", f"VALUE = {digit}"), (1e9, 1e9))
        assert paired("exec", app).stdout == f"{digit}\n"
    shutil.rmtree(paired.folder / "bin/package")
    assert "No module named 'package'" in paired("exec", app, check=False).stderr


def test_a_time_of_zero_arrives(paired):
    os.utime(script(paired.folder / "data", ""), (0, 0))
    assert paired("exec", "--send", "data", script(paired.folder / "app", "stat -c %Y data")).stdout == "0\n"


def test_a_library_of_the_project_is_sent_whatever_its_name(paired):
    compile_c("plugin", paired.folder / "libnvinfer_myplugin.so", "-shared", "-fPIC")
    link = ["-Wl,--no-as-needed,-rpath,$ORIGIN", f"-L{paired.folder}", "-lnvinfer_myplugin"]
    assert paired("exec", compile_c("hello", paired.folder / "app", *link), check=False).returncode == 7


def test_a_project_may_lie_under_opt(paired):
    top = Path(tempfile.mkdtemp(prefix="jetson-debug-test-", dir="/opt"))
    try:
        (top / "build").mkdir()
        (top / "jetson-debug.conf").touch()
        compile_c("hello", top / "build/app")
        assert paired("exec", script(top / "launch.sh", "./build/app"), cwd=top, check=False).returncode == 7
    finally:
        shutil.rmtree(top)


def test_each_path_of_a_list_becomes_the_boards(paired):
    script(paired.folder / "build/plugin", "")
    app = script(paired.folder / "app", 'ls "${GST_PLUGIN_PATH%:*}"; echo "${GST_PLUGIN_PATH#*:}"')
    done = paired("exec", "--send", "build", "--env", f"GST_PLUGIN_PATH={paired.folder}/build:/usr/lib/x", app)
    assert done.stdout == "plugin\n/usr/lib/x\n"


@pytest.mark.parametrize("line", ["display = yes", "software-preemption = yes", "cwd = data"])
def test_a_setting_touches_only_its_own_commands(orin, paired, line):
    (paired.folder / "data").mkdir()
    (paired.folder / "jetson-debug.conf").write_text(f"program = app\n{line}\n")
    script(paired.folder / "app", "")
    assert paired("exec", "--remote", "echo", "ran").stdout == "ran\n"
    assert "in main" in paired("attach", *batch("backtrace"), orin.spawn("/opt/spin")).stdout


def test_a_flag_undoes_a_setting(paired):
    (paired.folder / "jetson-debug.conf").write_text("program = app\ndisplay = yes\n")
    script(paired.folder / "app", "echo ran")
    assert "display" in paired("exec", check=False).stderr and paired("exec", "--no-display").stdout == "ran\n"


def test_two_boards_are_refused(paired):
    refused = paired("exec", "--board", "nano", "--board", "orin", "--remote", "echo", "ran", check=False)
    assert (refused.returncode, refused.stdout) == (125, "") and "--board" in refused.stderr


@pytest.mark.parametrize("first", ["#!/bin/sh\r\n", "#!/usr/bin/env bash\r\n", ""])
def test_a_shell_script_with_windows_line_ends_is_refused(paired, first):
    (paired.folder / "app.sh").write_bytes(f"{first}cd /tmp\r\necho ran\r\n".encode())
    refused = paired("exec", "app.sh", check=False)
    assert (refused.returncode, refused.stdout) == (125, "") and "CRLF" in refused.stderr


def test_a_launch_json_keeps_its_mode_its_link_and_its_entries(robot):
    real = robot.top / "launch.json"
    real.write_text('{"configurations": []}\n')
    real.chmod(0o600)
    (robot.top / ".vscode").mkdir()
    (robot.top / ".vscode/launch.json").symlink_to("../launch.json")
    for argument in ("first", "second", "first"):
        robot("ide", "vscode", "--add", "build/src/robot", "--", argument)
    assert (robot.top / ".vscode/launch.json").is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert [real.read_text().count(text) for text in ('"name"', "robot on orin")] == [2, 2]


@pytest.mark.parametrize(
    "mode, encoding, said",
    [(0o200, "utf-8", "Permission denied"), (0o444, "utf-8", "Permission denied"), (0o644, "utf-16-be", "not UTF-8")],
)
def test_a_launch_json_that_cannot_be_changed_is_left_alone(robot, mode, encoding, said):
    path, content = script(robot.top / ".vscode/launch.json", ""), '{"configurations": []}'.encode(encoding)
    path.write_bytes(content)
    path.chmod(mode)
    # Without these capabilities, root goes by the mode like anyone.
    plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", robot.host.cli]
    refused = run(*plain, "ide", "vscode", "--add", "build/src/robot", env=robot.host.env, cwd=robot.top, check=False)
    assert refused.returncode == 2 and said in refused.stderr and path.read_bytes() == content
