"""Each generation of NVIDIA's tools takes our options, and a run that it did not check is no success."""
import pytest

from support.gpu import compile_cuda
from support.nvidia import SUITES, with_tool


@pytest.mark.parametrize("release", SUITES)
def test_the_sanitizer(orin, paired, release):
    with with_tool(orin, "compute-sanitizer", release):
        done = paired("exec", "--tool", "memcheck", compile_cuda("pipeline"), check=False)
        plain = paired("exec", "--tool", "memcheck", "--remote", "false", check=False)
    assert "before first instrumented API call" in done.stdout and "before first instrumented" in plain.stdout
    assert done.returncode == 255 and plain.returncode in (1, 125)


@pytest.mark.parametrize("release", SUITES)
def test_ncu(orin, paired_with_root, release):
    with with_tool(orin, "ncu", release):
        done = paired_with_root("exec", "--tool", "ncu", compile_cuda("pipeline"), check=False)
    assert "No kernels were profiled" in done.stdout and done.returncode != 0 and "jetson-debug: ncu " in done.stderr


@pytest.mark.parametrize("release", SUITES)
def test_nsys(orin, paired, stage, release):
    """The library that the oldest injects needs a glibc before 2.34, so there the program does not start."""
    with with_tool(orin, "nsys", release):
        done = paired("exec", "--tool", "nsys", stage / "hello", check=False)
    assert (paired.folder / "hello.qdstrm").stat().st_size > 10000
    assert done.returncode == (127 if release == "11.2" else 7), done.stderr
