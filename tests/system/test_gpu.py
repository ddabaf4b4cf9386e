"""scripts/gpu-test, which is a script so that it can also run where there is no pytest."""
import os
import re

import pytest

from support.gpu import compile_cuda
from support.orin import TOOLKIT
from support.target import TARGET
from support.tools import BUILD, TOP, run

NO_GPU = 77


def test_on_a_real_gpu(folder):
    environment = {**os.environ, "REPORT": str(folder / "report")}
    done = run(TOP / "scripts/gpu-test", BUILD / "bin", check=False, timeout=1800, env=environment)
    if done.returncode == NO_GPU:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, (folder / "report").read_text()


@pytest.mark.feature("Breakpoints in kernels")
def test_its_report_has_each_steps_result_and_nothing_of_the_owners(orin):
    """The simulated GPU computes nothing, so it fails one step. A profiler that gives itself away fails another."""
    top = "/home/nvidia/private-project"
    for name in ("gpu-test", "gpu-steps.sh"):
        orin.put(TOP / "scripts" / name, f"{top}/{name}")
    orin.put(compile_cuda("kernel"), f"{top}/kernel")
    secrets = ["192.168.55.1", "fe80::1c2:3ff:fe04:506", "48:b0:2d:01:02:03", "0a1b2c3d-1111-2222-3333-444455556666"]
    orin.board.apply(
        f"""link {top}/cuda {TOOLKIT}
        link {top}/bin /usr/bin
        file {TOOLKIT}/bin/ncu '#!/bin/sh\\necho other@$(uname -n) at {" ".join(secrets)} in {top}; exit 1' 755"""
    )
    try:
        done = orin.sh(f"cd {top}; SUDO_USER=nvidia SUDO_UID=1000 ./gpu-test", check=False, timeout=590)
        report = orin.sh(f"cat {top}/gpu-report.txt", "nvidia", check=False).stdout or done.stdout + done.stderr
    finally:
        orin.board.remove(top, f"{TOOLKIT}/bin/ncu", "/tmp/cuda-dbg")
    failed = re.findall("(?m)^(.*): FAILED$", report)
    assert failed == ["A kernel's variable has its value", "ncu writes a report"], report
    opens_core = TARGET.debugger != "11.2"
    assert (report.count(": passed\n"), report.count(": skipped (")) == ((18, 3) if opens_core else (17, 4))
    assert done.returncode == 1 and report.endswith("\nFAILED in 2 of 23 steps\n")
    assert f"l4t: {TARGET.l4t}\n" in report and re.search(f"(?m)^cuda-gdbserver: {TARGET.debugger} release", report)
    assert "NAME@NAME at ADDRESS ADDRESS ADDRESS ID in NAME\n" in report
    assert not re.search("nvidia|private|orin", report)
