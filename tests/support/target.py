"""The boards that the system tests can run on, and the one that this run has."""
import os
from typing import NamedTuple

# What a test may ask for with @pytest.mark.needs(...).
NEEDS = {
    "kernel": "a kernel of the board's own, with udev, Yama and AppArmor",
    "shared kernel": "a board on this machine's kernel, whose sockets the test can call",
    "docker": "Docker as the container engine",
    "podman": "Podman as the container engine",
    "x86-64": "a board that runs the host's own programs",
    "cuda-gdb 12": "cuda-gdb 12 or later, whose back end is a library of its own",
    "cuda-gdb 12.9": "conda-forge's cuda-gdb 12.9, which has Python, a debug adapter and GNU's gdb",
}


class Target(NamedTuple):
    name: str
    architecture: str
    system: str
    cgroups: str
    debugger: str
    l4t: str
    driver: str
    provides: set

    @property
    def emulated(self):
        return self.architecture == "arm64"

    @property
    def trap(self):
        """The bytes of a breakpoint."""
        return bytes.fromhex("000020d4" if self.emulated else "cc")

    @property
    def machine(self):
        """As uname says it."""
        return "aarch64" if self.emulated else "x86_64"


TARGETS = [
    Target("container", "x86-64", "Debian 12", "v2", "12.9", "36.4.3", "nvidia", set(NEEDS) - {"kernel", "docker"}),
    Target("jetpack5", "arm64", "Debian 11", "hybrid", "11.2", "35.4.1", "tegra", {"kernel", "docker"}),
    Target("jetpack6", "arm64", "Debian 12", "v2", "12.4", "36.4.3", "nvidia", {"kernel", "docker", "cuda-gdb 12"}),
]
TARGET = {target.name: target for target in TARGETS}[os.environ.get("JETSON_DEBUG_TARGET", "container")]
