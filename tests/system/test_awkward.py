"""Programs that exec, fork, move and swap their libraries. The relay may change the time, and nothing else."""
import fcntl
import os
import re

import pytest

from support.host import gdb_args
from support.tools import TOP, compile_c, run

pytestmark = pytest.mark.feature("Forks, `exec()` and plugins")
IN_PLUGIN = ["set breakpoint pending on", "break plugin_work", "continue", "next", "print edition"]
TELLING = re.compile(r"^(?:\$\d+ = |plugin gave |child status |\d+\t).*|Breakpoint \d+, .*|exited \w+|SIG\w+", re.M)


def compare(paired, *arguments, commands, prepare=lambda: None):
    """What a session tells, which must be the same with the relay, cold and warm, as without it."""
    seen = []
    for options in (["--no-relay"], [], []):
        prepare()
        seen.append(TELLING.findall(paired.debug("run", *options, *arguments, commands=commands, check=False)))
    assert seen[0] == seen[1] == seen[2]
    return seen[0]


@pytest.fixture
def awkward(orin, folder):
    orin.board.remove("/srv/a")
    orin.board.folder("/srv/a", "777")
    return compile_c("awkward", folder / "awkward")


def plugin(folder, edition=1, *flags):
    return compile_c("plugin", folder / f"plugin{edition}.so", "-shared", "-fPIC", f"-DEDITION={edition}", *flags)


def test_an_exec(paired):
    commands = ["set breakpoint pending on", "break checkpoint", "continue", "continue"]
    seen = compare(paired, "--remote", "/bin/bash", "--", "-c", "ls >/dev/null; exec /opt/hello", commands=commands)
    assert "Breakpoint 1, checkpoint" in seen[0] and seen[-1] == "exited with"


def test_a_plugin_that_is_replaced_between_two_uses(orin, paired, awkward, folder):
    old, new = plugin(folder), plugin(folder, 2, "-falign-functions=256")

    def prepare():
        orin.put(old, "/srv/a/x.so")
        orin.put(new, "/srv/a/y.so")

    commands = [*IN_PLUGIN, "continue", "next", "print edition", "continue"]
    seen = compare(paired, awkward, "--", "replace", "/srv/a/x.so", "/srv/a/y.so", commands=commands, prepare=prepare)
    assert "$1 = 1" in seen and "$2 = 2" in seen and seen[-1] == "exited normally"


@pytest.mark.parametrize("name, options", [("./x.so", []), ("x.so", ["--env", "LD_LIBRARY_PATH=."])])
def test_a_library_by_a_relative_name(orin, paired, awkward, folder, name, options):
    orin.put(plugin(folder), "/srv/a/x.so")
    assert "$1 = 1" in paired.debug("run", *options, awkward, "--", "chdir", "/srv/a", name, commands=IN_PLUGIN)


@pytest.mark.parametrize("place", ["/srv/a/x.debug", "/srv/a/.debug/x.debug"])
def test_a_separate_debug_file(orin, paired, awkward, folder, place):
    library = plugin(folder)
    run("objcopy", "--only-keep-debug", library, folder / "x.debug")
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={folder}/x.debug", library)
    orin.put(library, "/srv/a/x.so")
    orin.put(folder / "x.debug", place)
    assert "$1 = 1" in compare(paired, awkward, "--", "chdir", "/", "/srv/a/x.so", commands=IN_PLUGIN)


@pytest.mark.needs("cuda-gdb 12.9")
def test_the_cpp_library_has_its_printers_and_no_script_of_the_boards_runs(orin, paired, awkward, folder):
    run("g++", "-g", TOP / "tests/programs/vector.cpp", "-o", folder / "vector")
    output = paired.debug("run", "vector", commands=["break 5", "continue", "print numbers"])
    assert "std::vector of length 3, capacity 3 = {4, 5, 6}" in output
    orin.put(plugin(folder), "/srv/a/x.so")
    orin.board.file("/srv/a/x.so-gdb.py", "print('the script' + ' ran')")
    arguments = [awkward, "--", "chdir", "/", "/srv/a/x.so"]
    assert "the script ran" not in paired.debug("run", *arguments, commands=["continue"])
    assert "the script ran" in paired.debug("run", *arguments, commands=["add-auto-load-safe-path /", "continue"])


def test_a_run_that_holds_the_cache_stops_no_other(paired, stage):
    paired("cache", "path")
    lock = os.open(paired.sysroot().parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    try:
        assert "with 42" in paired.debug("run", stage / "hello", commands=["continue"], timeout=60)
    finally:
        os.close(lock)


def test_a_copy_that_is_damaged_at_the_same_size(orin, paired, awkward, folder):
    orin.put(plugin(folder), "/srv/a/x.so")
    copy = paired.sysroot() / "srv/a/x.so"
    for _ in range(2):
        assert "$1 = 1" in paired.debug("run", awkward, "--", "chdir", "/", "/srv/a/x.so", commands=IN_PLUGIN)
        copy.write_bytes(bytes(copy.stat().st_size))


def test_the_children_of_a_launched_program_run_free(paired, awkward):
    seen = compare(paired, awkward, "--", "fork", commands=["break shared_work", "continue", "continue"])
    assert seen[:12] == ["child status 300"] * 12 and "(value=40)" in seen[12] and seen[-1] == "exited normally"


@pytest.mark.chosen()
def test_the_children_of_an_attached_process_run_free(orin, paired, awkward):
    orin.put(awkward, "/srv/a/awkward")
    pid = orin.spawn("sh -c 'exec /srv/a/awkward fork /srv/a/go >/srv/a/out'")
    with paired.start("attach", *gdb_args("break shared_work", "echo held\\n", "continue", "detach"), pid) as gdb:
        gdb.expect("held")
        orin.board.file("/srv/a/go")
        gdb.expect("shared_work (value=40)")
    assert orin.board.path("/srv/a/out").read_text() == "child status 300\n" * 12
