"""exec --tool. The real tools go as far as they can without NVIDIA's driver; tests/slow tries each generation."""
import json
import re

import pytest

from support.gpu import compile_cuda
from support.nvidia import with_tool
from support.orin import ADDRESS, TOOLKIT
from support.project import script
from support.tools import checks

pytestmark = pytest.mark.feature("`exec`, tools, `--catch` and `core`")
real = pytest.mark.needs("x86-64")


@pytest.fixture
def stand_in(orin):
    """Puts a script in a tool's place, for what the real one does only on a Jetson."""
    paths = []
    yield lambda path, text: (paths.append(path), orin.board.file(path, f"#!/bin/sh\n{text}\n", "755"))
    for path in paths:
        orin.board.remove(path)


@pytest.mark.parametrize(
    "tool, path, rights",
    [
        ("racecheck", f"{TOOLKIT}/compute-sanitizer/compute-sanitizer", "nvidia debug"),
        ("memcheck", f"{TOOLKIT}/bin/cuda-memcheck", "nvidia debug"),
        ("ncu", "/opt/nvidia/nsight-compute/2024.3.1/ncu", "root"),
        ("nsys", "/opt/nvidia/nsight-systems/2024.5.4/bin/nsys", "nvidia"),
        ("nvprof", f"{TOOLKIT}/bin/nvprof", "root"),
    ],
)
def test_a_tool_gets_the_least_that_works_and_its_report_comes_back(orin, paired, stage, stand_in, tool, path, rights):
    privilege = ["--privilege", "user"] * (rights == "root")
    missing = paired("exec", "--tool", tool, *privilege, stage / "hello", check=False)
    assert missing.returncode == 125 and ("JetPack 4" if tool == "nvprof" else "sudo apt install") in missing.stderr
    ending = {"ncu": ".ncu-rep", "nsys": ".nsys-rep"}.get(tool, "")
    report = f'while [ $# -gt 1 ]; do [ "$1" != -o ] || echo report > "$2{ending}"; shift; done'
    stand_in(path, f'echo $(id -un) $(id -Gn | grep -ow debug); echo "$*"; {report}')
    orin.configure("# A restart drops the report.")
    states = {each["name"]: each["state"] for each in json.loads(paired("status", "--json").stdout)["tools"]}
    assert states[tool] == ("warn" if rights == "root" else "pass")
    if rights == "root":
        assert "--allow-root" in paired("exec", "--tool", tool, stage / "hello", check=False).stderr
    paired.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
    who, arguments = paired("exec", "--tool", tool, "--tool-arg=--set=full", stage / "hello", "x").stdout.splitlines()
    assert who == rights and re.search(r"--set=full (/bin/sh -c .* )?/\S+/hello x$", arguments)
    assert [each.read_text() for each in paired.folder.glob("hello.*")] == ["report\n"] * (not tool.endswith("check"))


def test_a_refusal_is_a_failure_though_the_tool_exits_0(orin, paired, stage, stand_in):
    stand_in(f"{TOOLKIT}/bin/ncu", "echo '==WARNING== Insufficient privileges to launch app for profiling.'")
    done = paired("exec", "--tool", "ncu", "--privilege", "user", stage / "hello", check=False)
    assert done.returncode == 125 and "tool.profiler" in done.stderr and "--allow-root" in done.stderr


def test_the_tools_never_block_the_verdict(simulate):
    tools = [f"file /usr/local/cuda-12.6/bin/{name} x 755" for name in ("ncu", "compute-sanitizer")]
    board = simulate("orin-jetpack6", "user nvidia 1000 video render debug", *tools)
    report = board.check()
    assert report["verdict"] == "ready" and checks(report)["tool.sanitizer"]["state"] == "pass"
    assert checks(report)["tool.profiler"]["fix"]["commands"][0].startswith("sudo /usr/local/cuda")
    board.user("nvidia", "1000", "video", "render")
    assert checks(board.check())["tool.sanitizer"]["fix"]["commands"] == ["sudo usermod -aG debug nvidia"]


@real
def test_the_sanitizer_keeps_the_exit_code_of_a_program_without_cuda(orin, paired, stage):
    """By itself it exits 255 for each of these, and with --require-cuda-init=no, 0 for each."""
    with with_tool(orin, "compute-sanitizer", "11.2"):
        for line, code in (("exit 0", 0), ("exit 3", 3), ("kill -SEGV $$", 139)):
            done = paired("exec", "--tool", "memcheck", script(paired.folder / "app", f"echo ran; {line}"), check=False)
            assert done.returncode == code and "ran\n" in done.stdout and "nothing was checked" in done.stderr
        app = script(paired.folder / "app", "trap 'echo tidied; exit 7' TERM; echo up; while :; do sleep 0.1; done")
        with paired.start("exec", "--tool", "memcheck", app) as running:
            running.expect("up")
            running.process.terminate()
            assert running.process.wait(20) != 0 and "tidied" in running.output()


@real
def test_kernels_that_the_sanitizer_did_not_see_are_no_success(orin, paired):
    """The simulated driver does not load the sanitizer's library."""
    with with_tool(orin, "compute-sanitizer", "11.2"):
        done = paired("exec", "--tool", "racecheck", compile_cuda("pipeline"), check=False)
    assert done.returncode == 255 and "kernel: no error" in done.stdout and "nothing was checked" in done.stderr


@real
def test_the_sanitizer_waits_and_follows_children_unless_told_otherwise(orin, paired):
    app = script(paired.folder / "app", "pgrep -af compute-sanitizer/compute-sanitizer; sleep $1")
    with with_tool(orin, "compute-sanitizer", "11.2"):
        assert "--launch-timeout 0 --target-processes all" in paired("exec", "--tool", "memcheck", app, "0").stdout
        done = paired("exec", "--tool", "memcheck", "--tool-arg=--launch-timeout=1", app, "3", check=False)
    assert done.returncode != 0 and "timed-out" in done.stdout and "did not do its work" in done.stderr


@real
def test_cuda_memcheck_gets_only_options_that_it_has(orin, paired):
    with with_tool(orin, "cuda-memcheck", "11.2"):
        done = paired("exec", "--tool", "memcheck", compile_cuda("pipeline"), check=False)
    assert "No CUDA-MEMCHECK results found" in done.stdout and "Usage" not in done.stdout
    assert done.returncode != 0 and "nothing was checked" in done.stderr


@real
def test_a_profile_without_a_report_is_an_error(orin, paired_with_root):
    with with_tool(orin, "ncu", "11.2"):
        done = paired_with_root("exec", "--tool", "ncu", "--remote", "id", check=False)
    assert "No kernels were profiled" in done.stdout and "uid=0" in done.stdout
    assert done.returncode == 125 and "ncu wrote no report, though it exited 0" in done.stderr


@real
def test_nsys_is_judged_by_its_report_whatever_its_ending(orin, paired):
    app = script(paired.folder / "app", "echo 'this requires root privileges'")
    with with_tool(orin, "nsys", "11.8"):
        done = paired("exec", "--tool", "nsys", app)
    assert "the report is app.qdstrm" in done.stderr and (paired.folder / "app.qdstrm").stat().st_size > 10000
    assert "app.qdstrm" not in paired("files").stdout


@pytest.mark.parametrize("tool, ending", [("nsys", ".qdrep"), ("ncu", ".ncu-repz")])
def test_every_report_comes_back_and_no_other_file_is_lost(orin, paired, stage, stand_in, tool, ending):
    write = f'echo 1 > "$2.1{ending}"; echo 2 > "$2.2{ending}"; echo table > "$2.sqlite"'
    stand_in(f"{TOOLKIT}/bin/{tool}", f'while [ "$1" != -o ]; do shift; done; {write}')
    done = paired("exec", "--tool", tool, "--privilege", "user", stage / "hello")
    assert [(paired.folder / f"hello{part}{ending}").read_text() for part in ("", ".2")] == ["1\n", "2\n"]
    assert not (paired.folder / "hello.sqlite").exists()
    paired(*re.search(r"Get it with: jetson-debug (.*)", done.stderr)[1].split())
    assert [each.read_text() for each in paired.folder.rglob("hello.sqlite")] == ["table\n"]
