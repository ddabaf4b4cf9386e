"""The whole chain on a real GPU. scripts/gpu-test does the work, so that it can also run where there is no pytest."""
import pytest

from support.tools import BUILD, TOP, run

NO_GPU = 77


def test_a_breakpoint_inside_a_kernel():
    done = run(TOP / "scripts/gpu-test", BUILD / "bin", check=False, timeout=900)
    if done.returncode == NO_GPU:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stdout + done.stderr
