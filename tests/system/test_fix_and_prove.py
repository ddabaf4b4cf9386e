"""`fix` and `--prove`, in the container. The GPU is simulated, and the debugger is the real one."""
import json

import pytest

from support.orin import DEBUGGER_PACKAGE, DRIVER, TOOLKIT
from support.tools import checks, states

pytestmark = pytest.mark.feature("`fix` and `--prove`")
SNAPSHOT = """id nvidia; stat -c '%n %u %g %a' /dev/nvgpu/igpu0/* /tmp/cuda-dbg
    ls /etc/udev/rules.d /etc/tmpfiles.d; cat /etc/group"""


@pytest.mark.parametrize(
    "steps",
    [
        "",
        "node root:root 0600 /dev/nvgpu/igpu0/dbg",
        "node root:4321 0660 /dev/nvgpu/igpu0/dbg",
        "folder /tmp/cuda-dbg 700 other:other",
        "node root:root 0600 /dev/nvgpu/igpu0/dbg /dev/nvgpu/igpu0/ctrl",
        "link /tmp/cuda-dbg /etc",
    ],
)
def test_fix_cures_once_and_can_be_undone(orin, steps):
    orin.board.apply("folder /etc/udev/rules.d\n" + steps)
    before = orin.sh(SNAPSHOT, check=False).stdout
    assert "usermod" in orin.sh("jetson-debug fix --user nvidia --dry-run").stdout
    assert orin.sh("echo n | jetson-debug fix --user nvidia", check=False).returncode == 2
    assert orin.sh("jetson-debug fix --user nvidia", check=False).returncode == 2
    assert orin.sh(SNAPSHOT, check=False).stdout == before

    output = orin.sh("echo y | jetson-debug fix --user nvidia").stdout
    assert "Ready for nvidia" in output
    orin.sh(
        f": <> /dev/nvgpu/igpu0/dbg && : <> /dev/nvgpu/igpu0/ctrl && {TOOLKIT}/bin/cuda-gdbserver --version", "nvidia"
    )
    after = orin.sh(SNAPSHOT, check=False).stdout
    assert "nothing to change" in orin.sh("jetson-debug fix --user nvidia --yes").stdout
    assert orin.sh(SNAPSHOT, check=False).stdout == after and orin.sh("stat -c %a /etc").stdout == "755\n"

    orin.sh("rm -rf /tmp/cuda-dbg" + "/*" * ("cuda-dbg 700" in steps))
    orin.sh("set -e\n" + output.split("To undo:")[1])
    assert orin.sh(SNAPSHOT, check=False).stdout == before
    orin.board.remove("/tmp/cuda-dbg")


def test_after_fix_the_old_login_is_stale_but_a_session_works(orin):
    orin.board.file("/etc/sudoers.d/nvidia", "nvidia ALL=(ALL) NOPASSWD: ALL\n", "440")
    output = orin.sh("sudo jetson-debug fix --yes; sudo jetson-debug check; jetson-debug check; true", "nvidia").stdout
    orin.board.remove("/etc/sudoers.d/nvidia")
    assert output.count("this login is older") == 3
    assert "uid=1000 node=open" in orin.api().run_to_end(program="/opt/hello")


def test_fix_installs_nothing(orin):
    orin.board.apply(f"user nvidia 1000 video render debug\nremove {TOOLKIT}/bin/cuda-gdbserver")
    done = orin.sh("jetson-debug fix --user nvidia --yes", check=False)
    assert done.returncode == 1 and "nothing to change" in done.stdout
    assert f"sudo apt install {DEBUGGER_PACKAGE}" in done.stdout


@pytest.mark.chosen()
def test_the_proof_stops_in_a_kernel(orin, paired):
    orin.board.user("nvidia", "1000", "video", "render", "debug")
    report = orin.check("--prove", user="nvidia")
    assert (
        "CUDA 12.9, compute capability 8.7, watchdog off, preemption supported"
        in checks(report)["proof.driver"]["evidence"][0]
    )
    assert (states(report)["proof.breakpoint"], report["verdict"]) == ("pass", "ready")
    assert report["cuda"]["driver"] == "12.9"

    orin.board.user("nvidia", "1000", "video", "render")
    assert states(json.loads(paired("status", "--prove", "--json").stdout))["proof.breakpoint"] == "pass"
    orin.assert_gone("simulated-gpu")


def refusal(orin):
    report = orin.check("--prove", user="nvidia")
    assert (states(report)["proof.driver"], states(report)["proof.breakpoint"]) == ("pass", "fail")
    assert report["verdict"] == "blocked"
    return checks(report)["proof.breakpoint"]["summary"]


def test_the_proof_names_a_closed_debug_node(orin):
    assert "The cause: nvidia cannot open /dev/nvgpu/igpu0/dbg" in refusal(orin)


@pytest.mark.needs("cuda-gdb 12")
def test_the_proof_names_a_missing_back_end(orin):
    orin.board.apply(f"user nvidia 1000 video render debug\nremove {DRIVER}/libcudadebugger.so.1")
    assert "the kernel ran to its end. The likely cause: libcudadebugger.so.1 is missing" in refusal(orin)


def test_the_proof_names_a_display_in_the_way(orin):
    orin.board.apply("user nvidia 1000 video render debug\nfile /etc/nv_boot_control.conf 'TEGRA_CHIPID 0x21'")
    assert states(orin.check("--prove", user="nvidia"))["proof.driver"] == "pass"
    orin.sh("cp /bin/sleep /opt/Xorg")
    orin.spawn("/opt/Xorg 600")
    assert "The cause: Xorg runs on a GPU that cannot preempt a kernel" in refusal(orin)


@pytest.mark.parametrize(
    "steps, cause",
    [
        (f"remove {DRIVER}/libcuda.so.1", "cannot open shared object file"),
        (f"file {DRIVER}/libcuda.so.1 junk", "too short"),
        ("file /etc/simulated-gpu hang", "did not answer in time"),
        ("file /etc/simulated-gpu crash", "signal 6"),
    ],
)
def test_a_driver_that_fails(orin, steps, cause):
    orin.board.apply(steps)
    report = orin.check("--prove")
    assert cause in checks(report)["proof.driver"]["summary"]
    assert (report["verdict"], states(report)["proof.breakpoint"]) == ("blocked", "skip")
    orin.assert_gone("-f 'exe tria[l]'")


def test_the_trial_runs_as_the_subject(orin):
    assert "CUDA_ERROR_NO_DEVICE" in checks(orin.check("--prove", "--user", "other"))["proof.driver"]["summary"]
    assert states(orin.api("other").post("/proofs").json)["proof.driver"] == "pass"
    assert "libcuda" not in orin.sh(f"cat /proc/{orin.agent_pid()}/maps").stdout


@pytest.mark.parametrize(
    "script, state, verdict",
    [
        ("echo cuda-gdb-minimal: not found; exit 127", "fail", "blocked"),
        (None, "unknown", "unknown"),
    ],
)
def test_a_board_without_a_working_debugger_is_not_proved(orin, paired, script, state, verdict):
    orin.board.remove(f"{TOOLKIT}/bin/cuda-gdb")
    if script:
        orin.board.file(f"{TOOLKIT}/bin/cuda-gdb", f"#!/bin/sh\n{script}\n", "755")
    report = json.loads(paired("status", "--prove", "--json", check=False).stdout)
    assert (states(report)["proof.breakpoint"], report["verdict"]) == (state, verdict)
    assert (
        state != "fail"
        or "does not start: cuda-gdb-minimal: not found" in checks(report)["proof.breakpoint"]["summary"]
    )
