"""The release's repository, on the Debian releases that stand in for JetPack 5, 6 and 7."""
import shutil

import pytest

from support.container import Container
from support.orin import ADDRESS
from support.tools import BUILD, TOP, compile_c, conda, run

REPOSITORY = TOP / "dist/test"


@pytest.mark.parametrize("suite", ["bullseye", "bookworm", "trixie"])
def test_apt_installs_it_from_the_signed_repository_and_it_does_the_job(as_root, host, suite):
    old_compiler = next((conda("floor") / "bin").glob("*-gnu-gcc"))
    with Container(suite).running() as orin:
        shutil.copytree(REPOSITORY, orin.board.path("/srv/apt"))
        orin.sh(
            "rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*; echo 'deb file:/srv/apt ./' > /etc/apt/sources.list"
        )
        assert orin.sh("apt-get update", check=False).returncode != 0
        orin.sh(
            "echo 'deb [signed-by=/srv/apt/jetson-debug.gpg] file:/srv/apt ./' > /etc/apt/sources.list && "
            "apt-get update && apt install -y jetson-debug-agent"
        )
        assert orin.public().get("/status").json["verdict"] == "ready"
        host.pair(ADDRESS, orin.token())
        output = host.debug(
            "run",
            compile_c("hello", host.folder / "app", compiler=old_compiler),
            commands=["break checkpoint", "continue"],
        )
        assert "checkpoint (answer=42)" in output and "uid=1000 node=open" in output
        orin.spawn(orin.put(compile_c("spin", host.folder / "spin", compiler=old_compiler), "/opt/spin"))
        assert "tick ()" in host.debug("attach", "spin", commands=["break tick", "continue"])
        orin.sh("apt install -y --reinstall jetson-debug-agent")
        assert "Ready for nvidia" in host("status").stdout
        orin.assert_clean()


def test_lintian_finds_no_error():
    run(
        "lintian",
        "--allow-root",
        "--fail-on",
        "error",
        *REPOSITORY.glob("*.deb"),
        *REPOSITORY.glob("*.dsc"),
        timeout=900,
    )


def test_the_dependencies_suit_ubuntu_18_04_to_24_04():
    depends = " ".join(run("dpkg-deb", "-f", package, "Depends").stdout for package in REPOSITORY.glob("*_arm64.deb"))
    for name in ("libgnutls30t64", "libcurl3t64-gnutls", "libmicrohttpd12t64", "libelf1t64", "libgnutls30 (>= 3.5)"):
        assert name in depends
    assert all(int(part.split(")")[0]) <= 27 for part in depends.split("libc6 (>= 2.")[1:])


def test_cmake_installs_it_without_debians_tools(as_root, host, folder):
    run("cmake", "--install", BUILD, env={"DESTDIR": str(folder / "tree"), "PATH": "/usr/bin"})
    with Container().running() as orin:
        orin.put_folder(folder / "tree", "/")
        orin.sh(
            "systemd-sysusers && systemd-tmpfiles --create jetson-debug.conf && "
            "systemctl enable --now jetson-debug-agent"
        )
        host.pair(ADDRESS, orin.token())
        assert "with 42" in host.debug("run", compile_c("hello", folder / "app"), commands=["continue"])
