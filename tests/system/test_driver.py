"""The verdict on the driver: its nodes, its start, and the very file that the loader would take."""
import json
import os
import stat

import pytest

from support.tools import checks, run, states
from system.test_verdict import HEALTHY, cure

NVGPU, OPENRM = "/opt/nvidia/l4t-gpu-libs/nvgpu", "/opt/nvidia/l4t-gpu-libs/openrm"
ASLEEP = "remove " + " ".join(f"/dev/nvgpu/igpu0/{name}" for name in ("ctrl", "as", "channel", "tsg", "dbg"))
FIRMWARE = "file /sys/module/firmware_class/parameters/path '/etc/firmware\\n'"


def library(path, *flags):
    run("gcc", "-shared", "-nostdlib", "-xc", "/dev/null", "-xnone", "-Wl,--no-as-needed", *flags, "-o", path)


def add_libcuda(board, folder, of_tegra):
    nvrm = board.path("/usr/lib/aarch64-linux-gnu/tegra/libnvrm_gpu.so")
    library(nvrm, "-Wl,-soname,libnvrm_gpu.so")
    library(board.path(f"{folder}/libcuda.so.1"), "-Wl,-soname,libcuda.so.1", *[nvrm] * of_tegra)


@pytest.mark.parametrize(
    "fault, said, remedy",
    [("closed", "root:root 0660", "udev"), ("absent", "is missing", "modprobe"), ("major", "number 0", "rm /dev")],
)
def test_thor_needs_its_node_for_unified_memory(simulate, fault, said, remedy):
    board = simulate("thor", "node root:root 0660 /dev/nvidia-uvm" if fault == "closed" else "remove /dev/nvidia-uvm")
    if fault == "major":
        os.mknod(board.path("/dev/nvidia-uvm"), stat.S_IFCHR | 0o666, os.makedev(0, 1))
        board.own("/dev/nvidia-uvm", "root:root", "666")
    report = board.check()
    assert (report["verdict"], states(report)["gpu.access"]) == ("blocked", "fail")
    assert said in str(checks(report)["gpu.access"]["evidence"]) and remedy in cure(report, "gpu.access")


@pytest.mark.parametrize(
    "steps, state, said",
    [
        ([FIRMWARE], "fail", "firmware_class.path is /etc/firmware"),
        (["file /dev/kmsg '3,9,1,-;nvgpu: 17000000.gpu f:1 [ERR]  ACR bootstrap failed\\n'"], "fail", "ACR bootstrap"),
        ([FIRMWARE, "folder /etc/firmware"], "warn", "the other nodes appear"),
        ([FIRMWARE, "l4t 36.4.3", "folder /lib/firmware"], "warn", "the other nodes appear"),
    ],
)
def test_a_gpu_that_failed_to_start_is_told_from_one_that_sleeps(simulate, steps, state, said):
    board = simulate("orin-jetpack7", HEALTHY, ASLEEP, *steps)
    check = checks(board.check())["gpu.driver"]
    assert check["state"] == state and said in str(check["evidence"])
    log = "libnvrm_gpu.so: NvRmGpuLibOpen failed, error=4\nno CUDA-capable device is detected"
    assert json.loads(board.ask("explain", "--json", input=log).stdout)["causes"][0]["check"] == "gpu.driver"


@pytest.mark.parametrize("of_tegra", [False, True])
def test_a_compat_folder_that_comes_first_must_have_tegras_driver(simulate, of_tegra):
    entry = "/etc/ld.so.conf.d/00-compat.conf"
    board = simulate("orin-jetpack7", HEALTHY, "file /.dockerenv", f"file {entry} /usr/local/cuda/compat")
    add_libcuda(board, "/usr/local/cuda-13.2/compat", of_tegra)
    add_libcuda(board, "/usr/local/cuda-13.2/compat_orin", True)
    report = board.check()
    expected = ("ready", "pass") if of_tegra else ("blocked", "fail")
    assert (report["verdict"], states(report)["cuda.driver"]) == expected
    assert of_tegra or f"Take /usr/local/cuda/compat out of {entry}" in cure(report, "cuda.driver")


@pytest.mark.parametrize("of_tegra", [False, True])
def test_a_session_gets_only_a_compat_driver_for_this_gpu(simulate, of_tegra):
    board = simulate("orin-jetpack6", HEALTHY, "toolkit 12.8")
    add_libcuda(board, "/usr/local/cuda-12.8/compat", of_tegra)
    report = board.check()
    assert ("LD_LIBRARY_PATH=/usr/local/cuda-12.8/compat" in cure(report, "cuda.versions")) == of_tegra
    assert ("is not one for this GPU" in str(checks(report)["cuda.versions"]["evidence"])) != of_tegra


@pytest.mark.parametrize("profile, place, built_for", [("orin-jetpack7", OPENRM, "Thor"), ("thor", NVGPU, "an Orin")])
def test_jetpack_7_has_a_driver_for_each_gpu(simulate, profile, place, built_for):
    board = simulate(profile, HEALTHY, f"file {place}/libcuda.so.1 x", f"file /etc/ld.so.conf.d/a.conf {place}")
    check = checks(board.check())["cuda.driver"]
    assert check["state"] == "fail" and f"for {built_for}," in check["summary"]


def test_a_servers_driver_in_the_systems_folder_is_cured_by_its_package(simulate):
    folder = "/usr/lib/aarch64-linux-gnu"
    board = simulate("orin-jetpack6", HEALTHY, f"file /etc/ld.so.conf.d/aarch64-linux-gnu.conf {folder}")
    add_libcuda(board, folder, False)
    advice = cure(board.check(), "cuda.driver")
    assert "dpkg -S" in advice and "Take" not in advice


def test_a_driver_without_its_own_libraries_blocks(simulate):
    board = simulate("orin-jetpack6", HEALTHY)
    add_libcuda(board, "/usr/lib/aarch64-linux-gnu/nvidia", True)
    assert board.check()["verdict"] == "ready"
    board.remove("/usr/lib/aarch64-linux-gnu/tegra")
    assert board.check()["verdict"] == "blocked"


def test_a_toolkit_for_servers_is_named_up_to_cuda_12(simulate):
    def state(profile, release):
        return states(simulate(profile, f"folder /usr/local/cuda-{release}/targets/sbsa-linux").check())["cuda.toolkit"]

    assert state("orin-jetpack6", "12.6") == "warn"
    assert state("orin-jetpack7", "13.2") == state("thor", "13.0") == "pass"


def test_a_programs_own_run_path_may_lead_to_the_wrong_library(simulate, folder):
    board, place = simulate("orin-jetpack6"), "/usr/local/cuda-12.4/targets/sbsa-linux/lib"
    library(board.path(f"{place}/libcublas.so.12"), "-Wl,-soname,libcublas.so.12")
    library(folder / "app", board.path(f"{place}/libcublas.so.12"), f"-Wl,-rpath,{place}")
    library(board.path("/bin/sh"))
    check = checks(json.loads(board.ask("inspect", "--json", folder / "app").stdout))["program.libraries"]
    assert check["state"] == "warn" and "for servers" in check["summary"]


@pytest.mark.parametrize(
    "steps, wanted, unwanted",
    [
        (["file /usr/lib/aarch64-linux-gnu/nvidia/libcuda.so.1.1 x"], "ln -sf libcuda.so.1.1 /usr/lib/aarch64", "apt"),
        (
            [
                "file /var/lib/dpkg/status "
                "'\\nPackage: nvidia-l4t-cuda\\nStatus: install ok installed\\nVersion: 36.4.3\\n'"
            ],
            "apt install --reinstall nvidia-l4t-cuda",
            "ln -s",
        ),
        (["remove /var/lib/dpkg /usr/bin", "file /etc/os-release ID=nixos"], "in its own way", "IMAGE_INSTALL"),
        (["remove /var/lib/dpkg /usr/bin", "file /etc/os-release ID=tegrademo"], "IMAGE_INSTALL", "apt"),
    ],
)
def test_the_cure_for_a_missing_libcuda_fits_the_evidence(simulate, steps, wanted, unwanted):
    report = simulate("orin-jetpack6", "remove /usr/lib/aarch64-linux-gnu/nvidia/libcuda.so.1", *steps).check()
    assert wanted in cure(report, "cuda.driver") and unwanted not in cure(report, "cuda.driver")


@pytest.mark.parametrize(
    "l4t, image", [("36.5.0", "NAME:r36.4.0"), ("35.4.1", "NAME:r35.4.1"), ("38.2.0", "nvidia/cuda:13.0.0")]
)
def test_only_an_image_that_exists_is_advised(simulate, l4t, image):
    assert f"image: {image}" in cure(simulate("container", f"l4t {l4t}", "toolkit 14.0").check(), "cuda.versions")
