"""A node under Debian's own roslaunch. It leaves ROS on its board, so it is run by itself."""
import pytest

from support.project import script
from support.target import TARGET
from support.tools import PROGRAMS, made_by, run

pytestmark = pytest.mark.feature("Launchers and services")
SUITE = {"Debian 11": "bullseye", "Debian 12": "bookworm"}[TARGET.system]
ARCHITECTURE = "arm64" if TARGET.emulated else "amd64"


def test_a_node_stops_in_its_first_callback(orin, paired):
    ros = made_by("unpack", SUITE, ARCHITECTURE, "python3-roslaunch", "python3-rosmaster", "rosout", "python3-rosparam")
    headers = made_by("unpack", SUITE, ARCHITECTURE, "libroscpp-dev")
    archive = run("tar", "-C", ros, "--exclude=gconv", "-c", "usr/bin", "usr/lib", "usr/share", input=b"")
    orin.sh("tar -C / --keep-directory-symlink --skip-old-files -x && ldconfig", input=archive.stdout)

    package = paired.folder / "ticker"
    script(package / "package.xml", "").write_text("<package><name>ticker</name></package>")
    node = '<node pkg="ticker" type="node" name="ticker" output="screen"/>'
    (package / "ticker.launch").write_text(f"<launch>{node}</launch>")
    place = headers / f"usr/lib/{TARGET.machine}-linux-gnu"
    libraries = [place / f"lib{name}.so" for name in ("roscpp", "rosconsole", "rostime")]
    flags = ["-g", "-std=c++17", "-idirafter", headers / "usr/include", "-Wl,--allow-shlib-undefined"]
    run("g++", *flags, PROGRAMS / "node.cpp", *libraries, "-o", package / "node")

    words = ["--send", package, "--env", f"ROS_PACKAGE_PATH={package}", "--env", "ROS_HOSTNAME=127.0.0.1"]
    words += ["--remote", "/usr/bin/roslaunch", "--", package / "ticker.launch"]
    commands = ["break on_tick", "continue", "print ticks", "continue", "print ticks"]
    output = paired.on_board("run", "--child", "node", *words, commands=commands)
    assert "$1 = 0" in output and "$2 = 1" in output and "tick 1" in output and "started core service" in output, output
    orin.assert_clean()
