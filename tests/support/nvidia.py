"""Debian's builds of NVIDIA's sanitizers and profilers, put where JetPack has them."""
import contextlib

from .orin import DRIVER, TOOLKIT
from .tools import made_by

# The CUDA release that each has them from.
SUITES = {"11.2": "bullseye", "11.8": "bookworm", "12.4": "trixie"}
# Debian has ncu's sections in its package for the desktop. With no GPU to measure, any section will do.
SECTION = 'Identifier: "A" DisplayName: "A" Sets { Identifier: "default" } Sets { Identifier: "basic" }\n'


def add_sanitizer(orin, suite, place):
    top = made_by("unpack", suite, "nvidia-cuda-toolkit") / "usr"
    orin.put_folder(top / "lib/nvidia-cuda-toolkit/compute-sanitizer", place)
    for program in (*top.glob("bin/TreeLauncher*"), top / "bin/compute-sanitizer"):
        orin.put(program, f"{place}/{program.name}")


def add_memcheck(orin, suite, place):
    orin.put(made_by("unpack", suite, "nvidia-cuda-toolkit") / "usr/bin/cuda-memcheck", place)


def add_ncu(orin, suite, place):
    package = made_by("unpack", suite, "nsight-compute-target")
    orin.put_folder(package / "usr/lib/x86_64-linux-gnu/nsight-compute", place)
    orin.board.file(f"{place}/sections/A.section", SECTION)
    orin.board.file(f"{place}/ncu", f'#!/bin/sh\nexec {place}/target/*/ncu "$@"\n', "755")


def add_nsys(orin, suite, place):
    package = made_by("unpack", suite, "nsight-systems-target")
    orin.put_folder(package / "usr/lib/x86_64-linux-gnu/nsight-systems", place)
    orin.board.link(f"{place}/bin/nsys", "../target-linux-x64/nsys")
    # It aborts on a libcuda that lacks some of NVIDIA's functions, and works with none.
    orin.board.remove(f"{DRIVER}/libcuda.so.1")


TOOLS = {
    "compute-sanitizer": (add_sanitizer, f"{TOOLKIT}/compute-sanitizer"),
    "cuda-memcheck": (add_memcheck, f"{TOOLKIT}/bin/cuda-memcheck"),
    "ncu": (add_ncu, "/opt/nvidia/nsight-compute/2022.2.1"),
    "nsys": (add_nsys, "/opt/nvidia/nsight-systems-cli/2020.5.3"),
}


@contextlib.contextmanager
def with_tool(orin, name, release):
    add, place = TOOLS[name]
    try:
        add(orin, SUITES[release], place)
        yield
    finally:
        orin.sh(f"rm -rf {place} /root/Documents /root/.config /tmp/nvidia /tmp/nsight-compute-lock")
