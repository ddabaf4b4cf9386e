"""`check` on simulated boards: each profile, and each failure that has been seen in the field."""
import json
import os
import pty
import re
import subprocess

import pytest

from support.api import validate
from support.tools import CLI, checks, run, states

HEALTHY = "user nvidia 1000 video render debug"


def cure(report, name):
    fix = checks(report)[name]["fix"]
    return " ".join([fix["advice"], *fix["commands"]])


@pytest.mark.parametrize(
    "profile, soc, capability, driver, needs, groups, failing, warning",
    [
        ("tx1-r24", "tegra210", "5.3", "8.0", "root", [], ["gpu.debug-access"], ["display.watchdog"]),
        ("nano", "tegra210", "5.3", "10.2", "root", [], ["gpu.debug-access"], ["display.watchdog"]),
        ("tx2", "tegra186", "6.2", "10.2", "root", [], ["gpu.debug-access"], []),
        ("xavier-jetpack4", "tegra194", "7.2", "10.0", "root", [], ["gpu.debug-access"], ["cpu.offline"]),
        ("xavier-jetpack5", "tegra194", "7.2", "11.4", "groups", ["debug"], ["gpu.debug-access"], []),
        ("orin-jetpack6", "tegra234", "8.7", "12.6", "groups", ["debug"], ["gpu.debug-access"], []),
        ("orin-jetpack7", "tegra234", "8.7", "13.2", "groups", ["debug"], ["gpu.debug-access"], ["kernel.ptrace"]),
        ("thor", "tegra264", "11.0", "13.0", "none", [], [], []),
        ("yocto", "tegra234", "8.7", "12.6", "root", [], ["gpu.access", "gpu.debug-access", "debugger.server"], []),
        ("container", "tegra234", "8.7", "12.6", "groups", ["994"], ["gpu.debug-access"], []),
        ("desktop", None, None, None, "none", [], [], ["board.identity"]),
        (
            "no-gpu",
            None,
            None,
            None,
            "unknown",
            [],
            ["gpu.driver", "cuda.driver", "cuda.toolkit", "debugger.server"],
            ["board.identity"],
        ),
    ],
)
def test_each_profile(simulate, profile, soc, capability, driver, needs, groups, failing, warning):
    done = simulate(profile).ask("check", "--user", "nvidia", "--json")
    report = json.loads(done.stdout)
    validate(report, {"$ref": "#/components/schemas/Report"})
    assert (report["board"]["soc"], report["board"]["compute_capability"], report["cuda"]["driver"]) == (
        soc,
        capability,
        driver,
    )
    assert report["privilege"] == {"needs": needs, "groups": groups}
    assert [name for name, state in states(report).items() if state == "fail"] == failing
    assert [name for name, state in states(report).items() if state == "warn"] == warning
    assert (report["verdict"], done.returncode) == (("blocked", 1) if failing else ("ready", 0))
    assert all(checks(report)[name]["fix"] and checks(report)[name]["evidence"] for name in failing[:1] or warning)


def test_xavier_with_a_root_only_node_and_offline_cores(simulate):
    board = simulate("xavier-jetpack4")
    report = board.check()
    assert "harmless" in checks(report)["cpu.offline"]["summary"]
    assert checks(report)["gpu.debug-access"]["symptom"] == "CUDBG_ERROR_INITIALIZATION_FAILURE"
    assert board.check("root")["verdict"] == "ready"


def test_a_freshly_flashed_xavier_names_node_owner_and_cure(simulate):
    board = simulate("xavier-jetpack5", "own /dev/nvhost-dbg-gpu root:root 0666")
    report = board.check()
    assert report["board"] == {
        "model": "Jetson-AGX",
        "soc": "tegra194",
        "compute_capability": "7.2",
        "l4t": "34.1.0",
        "jetpack": "5.0 DP",
    }
    assert report["display"] == {"server": "Xorg", "manager": "gdm.service", "watchdog": False}
    assert checks(report)["gpu.debug-access"] == {
        "id": "gpu.debug-access",
        "state": "fail",
        "summary": "nvidia cannot open /dev/nvgpu/igpu0/dbg",
        "evidence": ["/dev/nvgpu/igpu0/dbg is root:debug 0660"],
        "symptom": "CUDBG_ERROR_INVALID_DEVICE",
        "fix": {"advice": "Join the group, then log in again.", "commands": ["sudo usermod -aG debug nvidia"]},
    }


def test_the_watchdog(simulate):
    tx1 = simulate("tx1-r24", "remove /proc/812").check("root")
    assert states(tx1)["display.watchdog"] == "warn" and tx1["verdict"] == "ready"
    advice = cure(tx1, "display.watchdog")
    assert "software_preemption on" in advice and "slow" in advice and "attach" in advice and "stop" not in advice
    assert "systemctl stop gdm3.service" in cure(simulate("nano").check(), "display.watchdog")
    assert states(simulate("nano", "remove /proc/812").check())["display.watchdog"] == "pass"
    assert "on (5000 ms)" in checks(tx1)["gpu.timeouts"]["summary"]


def test_an_old_login_is_told_from_a_missing_group(simulate, stage):
    board = simulate("orin-jetpack6", HEALTHY)

    def in_login(groups):
        return json.loads(
            run(
                "setpriv",
                "--reuid=1000",
                "--regid=1000",
                f"--groups={groups}",
                stage / "bin/jetson-debug",
                "check",
                "--json",
                "--root",
                board.root,
                check=False,
            ).stdout
        )

    stale = in_login("44,104")
    assert (stale["verdict"], states(stale)["user.stale-login"]) == ("blocked", "fail")
    assert "group debug" in checks(stale)["user.stale-login"]["summary"]
    assert in_login("44,104,980")["verdict"] == "ready"


def test_the_subject_under_sudo_is_its_caller(simulate):
    report = json.loads(simulate("orin-jetpack6").ask("check", "--json", env={"SUDO_USER": "nvidia"}).stdout)
    assert (report["subject"], report["verdict"]) == ({"user": "nvidia", "via": "hand"}, "blocked")


def test_a_service_account_outside_video(simulate):
    report = simulate("orin-jetpack6", "user robot 900 render debug").check("robot")
    assert checks(report)["gpu.access"]["fix"]["commands"] == ["sudo usermod -aG video robot"]


def test_cures_fit_the_system(simulate):
    yocto = simulate("yocto").check()
    cures = " ".join(cure(yocto, name) for name, state in states(yocto).items() if state == "fail")
    assert "udev" in cures and "recipe" in cures and "usermod" not in cures and "apt" not in cures
    assert (
        cure(simulate("container").check(), "gpu.debug-access")
        == 'Start the container with --group-add 994. In a compose file: group_add: ["994"]'
    )
    assert "--runtime nvidia" in cure(simulate("container", "remove /dev").check(), "gpu.driver")


def test_an_acl_counts_with_its_mask(simulate):
    board = simulate("orin-jetpack6")
    node = board.path("/dev/nvgpu/igpu0/dbg")
    run("setfacl", "-m", "u:1000:rw", node)
    assert board.check()["verdict"] == "ready"
    run("setfacl", "-m", "m::r", node)
    assert board.check()["privilege"]["needs"] == "root"
    assert "user:nvidia:rw-" in checks(board.check())["gpu.debug-access"]["evidence"][0]


@pytest.mark.parametrize(
    "profile, steps, expected, verdict",
    [
        (
            "orin-jetpack6",
            "remove " + " ".join(f"/dev/nvgpu/igpu0/{name}" for name in "ctrl as channel tsg dbg".split()),
            {"gpu.driver": "warn", "gpu.access": "unknown", "gpu.debug-node": "unknown", "gpu.debug-access": "unknown"},
            "unknown",
        ),
        ("orin-jetpack6", "remove /dev/nvgpu/igpu0/dbg", {"gpu.debug-node": "fail"}, "blocked"),
        ("orin-jetpack6", "file /dev/nvgpu/igpu0/dbg '' 666", {"gpu.debug-node": "fail"}, "blocked"),
        ("orin-jetpack6", "remove /dev/nvgpu", {"gpu.driver": "fail"}, "blocked"),
        ("orin-jetpack6", "remove /dev/nvmap", {"gpu.access": "fail"}, "blocked"),
        ("orin-jetpack6", "folder /dev/nvgpu 700", {"gpu.access": "fail"}, "blocked"),
        ("thor", "", {"gpu.access": "pass", "gpu.debug-node": "skip", "gpu.debug-access": "skip"}, "ready"),
        ("orin-jetpack7", "remove /usr/lib/aarch64-linux-gnu/tegra", {"debugger.backend": "fail"}, "blocked"),
        ("orin-jetpack6", "", {"debugger.backend": "pass"}, "ready"),
        (
            "tx2",
            "l4t 28.1.0\nremove /usr/local/cuda-10.2\ntoolkit 9.0\nown /dev/nvhost-dbg-gpu 0:0 666",
            {"cuda.versions": "fail"},
            "blocked",
        ),
        ("xavier-jetpack5", "toolkit 12.2", {"cuda.versions": "fail"}, "blocked"),
        (
            "xavier-jetpack5",
            "toolkit 12.6\nfile /usr/local/cuda-12.6/compat/libcuda.so.1 stand-in",
            {"cuda.versions": "fail"},
            "blocked",
        ),
        ("xavier-jetpack5", "toolkit 11.8", {"cuda.versions": "warn"}, "ready"),
        ("orin-jetpack6", "remove /usr/local/cuda", {"cuda.toolkit": "warn", "debugger.server": "pass"}, "ready"),
        ("orin-jetpack6", "link /usr/local/cuda /usr/local/cuda-11.4", {"cuda.toolkit": "warn"}, "ready"),
        (
            "orin-jetpack6",
            "own /usr/local/cuda-12.6/bin/cuda-gdbserver 0:0 644",
            {"debugger.server": "fail"},
            "blocked",
        ),
        (
            "orin-jetpack6",
            "own /usr/local/cuda-12.6/bin/cuda-gdbserver 0:0 700",
            {"debugger.server": "fail"},
            "blocked",
        ),
        ("orin-jetpack6", "folder /usr/local/cuda-12.6 700", {"debugger.server": "fail"}, "blocked"),
        ("orin-jetpack6", "remove /usr/lib/aarch64-linux-gnu/nvidia/libcuda.so.1", {"cuda.driver": "fail"}, "blocked"),
        (
            "orin-jetpack6",
            "remove /usr/lib/aarch64-linux-gnu/nvidia/libnvidia-ptxjitcompiler.so.1",
            {"cuda.driver": "warn"},
            "ready",
        ),
        ("orin-jetpack6", "folder /tmp/cuda-dbg 755", {"debugger.tmpdir": "fail"}, "blocked"),
        ("orin-jetpack6", "file /tmp/cuda-dbg", {"debugger.tmpdir": "fail"}, "blocked"),
        ("orin-jetpack6", "l4t 36.9.1", {"board.identity": "pass", "cuda.versions": "pass"}, "ready"),
        ("orin-jetpack6", "l4t 41.0.0", {"board.identity": "warn", "cuda.versions": "unknown"}, "ready"),
        (
            "orin-jetpack6",
            "remove /etc/nv_tegra_release",
            {"board.identity": "warn", "gpu.debug-access": "pass"},
            "ready",
        ),
        (
            "orin-jetpack6",
            "tegra lanai-3636 0x23 nvidia,tegra23x nvidia,tegra234b01",
            {"board.identity": "pass"},
            "ready",
        ),
        (
            "orin-jetpack6",
            "file /etc/nv_tegra_release '# R36 (release), REVISION: 4'",
            {"board.identity": "unknown"},
            "ready",
        ),
        (
            "orin-jetpack6",
            "file /sys/firmware/devicetree/base/compatible nvidia,tegra23",
            {"board.identity": "unknown"},
            "ready",
        ),
        (
            "orin-jetpack6",
            'file /usr/local/cuda-12.6/version.json \'{"cuda": {"vers\'',
            {"cuda.toolkit": "unknown"},
            "unknown",
        ),
    ],
)
def test_a_board_in_this_state(simulate, profile, steps, expected, verdict):
    report = simulate(profile, HEALTHY, steps).check()
    assert {name: states(report)[name] for name in expected} == expected and report["verdict"] == verdict


def test_a_compat_package_that_is_not_in_use(simulate):
    compat = "file /usr/local/cuda-12.2/compat/libcuda.so.1 stand-in"
    board = simulate("xavier-jetpack5", HEALTHY, "toolkit 12.2", compat)
    assert states(board.check())["cuda.versions"] == "warn" and "/usr/local/cuda-12.2/compat" in cure(
        board.check(), "cuda.versions"
    )
    in_use = board.ask("check", "--json", env={"LD_LIBRARY_PATH": "/usr/local/cuda/compat"})
    assert states(json.loads(in_use.stdout))["cuda.versions"] == "pass"


def test_dpkg_gives_the_release_when_its_file_is_missing(simulate):
    status = "Package: a\\nVersion: 1\\n\\n"
    status += "Package: nvidia-l4t-core\\nStatus: hold ok installed\\nVersion: 35.4.1-20230801124926\\n"
    report = simulate(
        "xavier-jetpack5", "remove /etc/nv_tegra_release", f"file /var/lib/dpkg/status '{status}'"
    ).check()
    assert (report["board"]["l4t"], report["board"]["jetpack"]) == ("35.4.1", "5.1.2")


def test_what_cannot_be_read_is_unknown(simulate, stage):
    board = simulate("tx2", "folder /dev 700")
    done = run(
        "setpriv",
        "--reuid=1000",
        "--regid=1000",
        "--clear-groups",
        stage / "bin/jetson-debug",
        "check",
        "--json",
        "--user",
        "root",
        "--root",
        board.root,
        check=False,
    )
    assert done.returncode == 3 and states(json.loads(done.stdout))["gpu.access"] == "unknown"


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "no final newline": lambda text: text.rstrip().encode(),
    "spaced": lambda text: ("\n  " + text.replace(": ", " :\t").replace(", ", " ,\u00a0")).encode(),
    "other case": lambda text: text.upper().encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_editors_save_them(simulate, form):
    for profile, name in [
        ("orin-jetpack6", "/etc/nv_tegra_release"),
        ("orin-jetpack6", "/usr/local/cuda-12.6/version.json"),
        ("tx2", "/usr/local/cuda-10.2/version.txt"),
        ("container", "/etc/nv_boot_control.conf"),
    ]:
        board = simulate(profile)
        clean = board.check()
        board.path(name).write_bytes(SAVED_AS[form](board.path(name).read_text()))
        assert board.check() == clean, name


@pytest.mark.parametrize("kind", ["fifo", "huge", "loop", "binary"])
def test_an_odd_file_hangs_no_probe_and_passes_no_check(simulate, kind):
    for name, check in [
        ("/etc/nv_tegra_release", "board.identity"),
        ("/usr/local/cuda-12.6/version.json", "cuda.toolkit"),
        ("/sys/firmware/devicetree/base/compatible", "board.identity"),
        ("/proc/sys/kernel/yama/ptrace_scope", "kernel.ptrace"),
    ]:
        board = simulate("orin-jetpack6", f"remove {name}")
        path = board.path(name)
        {
            "fifo": lambda: os.mkfifo(path),
            "huge": lambda: run("truncate", "-s", "50G", path),
            "loop": lambda: path.symlink_to(name),
            "binary": lambda: path.write_bytes(bytes(range(256))),
        }[kind]()
        assert states(board.check())[check] == "unknown", name


def test_root_leaves_the_tree_by_no_link_and_runs_nothing(simulate, folder):
    board = simulate(
        "orin-jetpack6",
        "link /dev/nvgpu/igpu0/dbg ../../../../../../../dev/null",
        f"file /usr/local/cuda-12.6/bin/cuda-gdbserver '#!/bin/sh\\ntouch {folder}/ran' 755",
    )
    assert states(board.check())["gpu.debug-node"] == "fail"
    assert board.ask("check", "--prove").returncode == 2 and not (folder / "ran").exists()


def test_the_text_has_a_line_for_each_area_and_colour_only_on_a_terminal(simulate):
    board = simulate("orin-jetpack6")
    text = board.ask("check", "--user", "nvidia").stdout
    assert re.findall(r"^\[(....)\] (\w+)", text, re.M) == [
        (" ok ", "Board"),
        ("FAIL", "GPU"),
        (" ok ", "Display"),
        (" ok ", "CUDA"),
        (" ok ", "Debugger"),
        (" ok ", "System"),
        (" -- ", "Tools"),
    ]
    assert "  sudo usermod -aG debug nvidia\n" in text and "\033" not in text
    reader, writer = pty.openpty()
    subprocess.run([CLI, "check", "--root", board.root], stdout=writer, env={"TERM": "xterm"})
    assert b"\033[32m" in os.read(reader, 65536)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["check", "--user", "nobody-here"], "no user"),
        (["check", "--root", "/absent"], "No such file"),
        (["check", "extra"], "usage"),
        (["check", "--send", "x"], "does not take"),
        (["check", "--user"], "needs a value"),
        (["frobnicate"], "no command"),
        (["run", "./app", "-v"], "after --"),
        (["explain", "/absent"], "No such file"),
        (["token", "create"], "usage"),
    ],
)
def test_a_wrong_call_exits_2_with_the_cause(arguments, cause):
    done = run(CLI, *arguments, check=False)
    assert done.returncode == 2 and cause in done.stderr and not done.stdout


COREDUMP = "|/lib/systemd/systemd-coredump %P %u %g %s %t 9223372036854775808 %h"
KEEPING = f"""{HEALTHY}
    folder /run/systemd/system
    folder /var/log/journal
    file /lib/systemd/systemd-coredump
    file /usr/lib/sysctl.d/50-coredump.conf 'kernel.core_pattern={COREDUMP}'
    file /proc/sys/kernel/core_pattern '{COREDUMP}'"""
APPORT = "file /usr/share/apport/apport"
JOURNALD = "/etc/systemd/journald.conf"


@pytest.mark.parametrize(
    "steps, state, evidence, fixes",
    [
        ([], "pass", "", False),
        ([APPORT], "warn", "at the next boot", True),
        ([APPORT, "file /etc/default/apport '# Off.\\nenabled=0\\n'"], "pass", "", False),
        ([APPORT, "link /etc/systemd/system/apport.service /dev/null"], "pass", "", False),
        (["file /proc/sys/kernel/core_pattern '|/usr/share/apport/apport %p'"], "warn", "apport gets", True),
        (["file /proc/sys/kernel/core_pattern core"], "warn", "does not get", True),
        (["file /proc/sys/kernel/core_pattern /data/core.%p"], "warn", "has been set", False),
        (["file /etc/sysctl.d/99-own.conf 'kernel.core_pattern = core'"], "warn", "has been set", False),
        (["link /etc/sysctl.d/50-coredump.conf /dev/null"], "warn", "has been set", False),
        (["file /etc/systemd/coredump.conf.d/a.conf '[Coredump]\\r\\nStorage = none\\r\\n'"], "warn", "Storage", False),
        (["remove /var/log/journal"], "warn", "lost at each boot", True),
        ([f"file {JOURNALD} Storage=volatile"], "warn", "lost at each boot", True),
        ([f"file {JOURNALD} Storage=volatile", f"file {JOURNALD}.d/a.conf Storage=persistent"], "pass", "", False),
        ([f"file {JOURNALD} '#Storage=volatile'"], "pass", "", False),
        (["remove /run/systemd/system"], "skip", "", False),
        (["remove /proc/sys/kernel/core_pattern"], "unknown", "", False),
    ],
)
def test_whether_a_crash_would_be_kept_never_blocks(simulate, steps, state, evidence, fixes):
    report = simulate("orin-jetpack6", KEEPING, *steps).check()
    check = checks(report)["system.crashes"]
    assert (report["verdict"], check["state"]) == ("ready", state) and evidence in " ".join(check["evidence"])
    assert bool(check["fix"] and check["fix"]["commands"]) == fixes
