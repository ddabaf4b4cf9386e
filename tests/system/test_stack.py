"""`stack` on a process that hangs."""
import json

import pytest

from support import shipped
from support.shipped import IN_LIBRARY, IN_PROGRAM, line_in
from support.tools import compile_c, run, wait_until

pytestmark = pytest.mark.feature("Stripped builds, and `stack`")
DEADLOCK = line_in("crowd.c", "the deadlock")


def await_crowd(orin, pid):
    wait_until(lambda: "D" in orin.sh(f"ps -L -o stat= -p {pid}").stdout)
    return pid


def start_crowd(orin, host, user="nvidia"):
    program = orin.put(compile_c("crowd", host.folder / "crowd"), "/opt/crowd")
    return await_crowd(orin, orin.spawn(program, user, groups=""))


def states(orin, pid):
    """But for the first thread, which wakes often."""
    return orin.sh(f"ps -L -o stat= -p {pid} | tail -n +2; grep -h TracerPid /proc/{pid}/task/*/status").stdout


@pytest.mark.chosen(on="jetpack6")
def test_a_deadlock_and_a_stuck_thread_are_shown_and_the_process_runs_on(orin, paired):
    pid = start_crowd(orin, paired)
    orin.sh("rm -r /usr/local/cuda-*/bin /dev/nvgpu")
    before = states(orin, pid)
    stacks = json.loads(paired("stack", "--json", "target").stdout)["stacks"]
    assert sorted(len(stack["threads"]) for stack in stacks) == [1, 1, 2, 26]
    deadlock = next(stack for stack in stacks if len(stack["threads"]) == 2)
    ours = [frame for frame in deadlock["frames"] if frame["module"] == "/opt/crowd"]
    assert [(frame["function"], frame["inlined"]) for frame in ours] == [("take_second", True), ("grab", False)]
    assert f"{ours[0]['file']}:{ours[0]['line']}".endswith(DEADLOCK) and "futex" in deadlock["threads"][0]["wchan"]
    stuck = next(stack for stack in stacks if stack["threads"][0]["name"] == "stuck")
    assert (stuck["threads"][0]["state"], stuck["threads"][0]["stopped"]) == ("D", False)
    assert "vfork" in stuck["frames"][0]["function"]
    text = paired("stack", pid).stdout
    assert text.count(" rest at ") == 1 and "(stuck): stuck in the kernel, in " in text and " main at " in text
    wait_until(lambda: states(orin, pid) == before)


def test_a_stopped_process_stays_stopped(orin, paired):
    pid = orin.spawn("/opt/spin")
    orin.sh(f"kill -STOP {pid}")
    wait_until(lambda: orin.sh(f"ps -o stat= -p {pid}").stdout.startswith("T"))
    assert "): stopped" in paired("stack", pid).stdout
    wait_until(lambda: orin.sh(f"ps -o stat= -p {pid}").stdout.startswith("T"))


def test_the_hosts_symbols_give_the_lines_even_of_a_deleted_program(orin, paired):
    files = shipped.build(paired.folder / "build")
    root = shipped.package(files, paired.folder / "symbols")
    shipped.deploy(orin, files)
    wait_until(lambda: "measure in libmeasure.so+0x" in paired("stack", "shipped").stdout)
    orin.sh("rm /opt/shipped/*")
    text = paired("stack", "--symbols", root, "shipped").stdout
    for function, place in ("measure", IN_LIBRARY), ("main", IN_PROGRAM):
        assert f" {function} at /usr/src/debug/shipped-1.0/{place}\n" in text, text


def test_names_of_cpp_are_readable(orin, paired):
    source = paired.folder / "arm.cpp"
    source.write_text("#include <unistd.h>\nstruct Arm { void wait(int) { pause(); } };\nint main() { Arm().wait(1); }")
    run("g++", source, "-o", paired.folder / "arm")
    pid = orin.spawn(orin.put(paired.folder / "arm", "/opt/arm"))
    wait_until(lambda: " Arm::wait(int) in arm+0x" in paired("stack", pid).stdout)


def test_anothers_process_takes_a_token_that_allows_root(orin, paired):
    pid = start_crowd(orin, paired, "other")
    for target, reason in (pid, "--allow-root"), (4000000, "no process 4000000"), ("nothing", "is called 'nothing'"):
        done = paired("stack", target, check=False)
        assert done.returncode == 2 and reason in done.stderr
    paired.pair("10.77.0.2", orin.token("nvidia", "--allow-root"), "as-root")
    assert DEADLOCK in paired("stack", "--board", "as-root", pid).stdout


def test_a_process_in_a_container(orin, engine, host):
    files = shipped.build(host.folder / "build")
    root = shipped.package(files, host.folder / "symbols")
    orin.put_folder(files[0].parent, "/srv/shipped")
    outside = engine.run("/app/shipped forever", "-v /srv/shipped:/app", gpu=False)
    for words, thread in (["--container", "robot", "shipped"], 1), ([outside], outside):
        wait_until(lambda: IN_LIBRARY in host("stack", "--symbols", root, *words).stdout)
        text = host("stack", "--symbols", root, *words).stdout
        assert f"Thread {thread} (shipped)" in text and IN_PROGRAM in text
