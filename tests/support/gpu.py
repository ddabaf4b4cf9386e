"""Builds the simulated GPU of tests/gpu, and programs for it."""
import json

from .shared import built_once
from .target import TARGET
from .tools import PROGRAMS, TOP, conda, machine_parts, run, wait_until

SOURCES = TOP / "tests/gpu"
NVCC = "cuda-nvcc-12.2"


def build():
    """The folder of libcuda.so.1, simulated-gpu and runtime.o."""

    def make(folder):
        folder.mkdir(exist_ok=True)
        gcc = ["gcc", "-O1", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Werror", f"-I{TOP}/include"]
        base = [TOP / f"agent/base/{name}.c" for name in ("buffer", "io", "memory")]
        library = ["-shared", "-pthread", "-fvisibility=hidden"]
        run(*gcc, *library, *SOURCES.glob("driver/*.c"), *base, "-o", folder / "libcuda.so.1", "-ldl")
        run(*gcc, *SOURCES.glob("device/*.c"), SOURCES / "driver/board.c", *base, "-o", folder / "simulated-gpu")
        run(*gcc, "-c", SOURCES / "runtime.c", "-o", folder / "runtime.o")

    return built_once("gpu", make)


def nvcc():
    """The start of a command that compiles for the board."""
    home = conda(NVCC)
    if not TARGET.emulated:
        return [home / "bin/nvcc", "-ccbin", next(home.glob("bin/*-gnu-g++"))]
    if TARGET.debugger < "12":
        return [machine_parts() / "nvcc/nvcc", "-ccbin", "g++", f"-I{home}/targets/x86_64-linux/include"]
    return [home / "bin/nvcc", "-ccbin", "g++", "-target-dir", "x86_64-linux"]


def simulated_runtime():
    """The end of such a command, for a program that is to run on the simulated GPU."""
    return ["-Xfatbin=-compress=false", "-cudart=none", "--no-device-link", build() / "runtime.o", "-ldl"]


def compile_cuda(name, modules=1):
    """With more modules than one, the others are copies of an object that has one small kernel."""
    compiler = [*nvcc(), "-g", "-G", "-arch=sm_87"]

    def make_module(module):
        source = module.with_suffix(".cu")
        source.write_text("__global__ void clear(int *pixels) {\n    pixels[threadIdx.x] = 0;\n}\n")
        run(*compiler, "-Xfatbin=-compress=false", "-c", source, "-o", module)
        run("objcopy", "--keep-global-symbol=none", "-R.group", module)

    def make(program):
        others = [built_once("module.o", make_module) for _ in range(modules - 1)]
        run(*compiler, *others, PROGRAMS / f"{name}.cu", *simulated_runtime(), "-o", program)

    return built_once(name if modules == 1 else f"{name}-{modules}", make)


def line_of(text, program="pipeline"):
    """A place for a breakpoint."""
    lines = (PROGRAMS / f"{program}.cu").read_text().splitlines()
    return f"{program}.cu:{next(number for number, line in enumerate(lines, 1) if text in line)}"


class Device:
    """What the simulated GPU says about itself, for one process of the board."""

    def __init__(self, orin, pid, seconds=20):
        """`seconds` is how long ten kernels may take."""
        self.seconds, self.pid, self.report = seconds, pid, orin.board.path(f"/run/simulated-gpu/{pid}")
        self.await_kernels()

    def state(self):
        return json.loads(wait_until(lambda: self.report.exists() and self.report.read_text()))

    def await_kernels(self):
        before = self.state()["kernels"]
        wait_until(lambda: self.state()["kernels"] > before + 10, self.seconds, self.state)

    def left(self):
        """Once it has run some more kernels."""
        self.await_kernels()
        return {name: value for name, value in self.state().items() if value and name not in ("kernels", "steps")}
