"""A suite that was not written for us, and programs that have the host's paths in them."""
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support.project import script
from support.tools import run

pytestmark = pytest.mark.feature("Scripts, projects and `ide`")

CHECK = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static int has(const char *path) {
    char text[16] = "";
    FILE *file = path ? fopen(path, "r") : NULL;
    return file && fgets(text, sizeof text, file) && !strcmp(text, "pixels");
}
int main(int argc, char **argv) {
    if (access("/etc/nv_tegra_release", F_OK) || getenv("SECRET"))
        return 2;
#ifdef DATA
    return !has(DATA "/frame") || has(DATA "/.token") || access("/etc/passwd", R_OK);
#endif
    if (argc == 3)
        return !getenv(argv[1]) || strcmp(getenv(argv[1]), argv[2]);
    return !has(argc > 1 ? argv[1] : getenv("FRAME"));
}
"""
SUITE = """cmake_minimum_required(VERSION 3.10)
project(stock C)
enable_testing()
add_executable(check check.c)
add_executable(compiled check.c)
target_compile_definitions(compiled PRIVATE DATA="${CMAKE_SOURCE_DIR}/data")
configure_file(data/frame copied COPYONLY)
add_test(NAME compiled COMMAND compiled)
add_test(NAME new COMMAND check MODE "two words")
add_test(NAME same COMMAND check THREADS 2)
add_test(NAME variable COMMAND check)
add_test(NAME argument COMMAND check ${CMAKE_SOURCE_DIR}/data/frame)
add_test(NAME copied COMMAND check copied)
add_test(NAME folder COMMAND check frame WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/data)
set_tests_properties(new same PROPERTIES ENVIRONMENT "MODE=two words;THREADS=2;TMPDIR=/none")
set_tests_properties(variable PROPERTIES ENVIRONMENT FRAME=${CMAKE_SOURCE_DIR}/data/frame)
"""


def lay_out(top, build, host):
    (top / "data").mkdir(parents=True)
    files = {"check.c": CHECK, "CMakeLists.txt": SUITE, "data/frame": "pixels", "data/.token": "pixels"}
    for name, text in files.items():
        (top / name).write_text(text)
    emulator = [f"-DCMAKE_CROSSCOMPILING_EMULATOR={host.cli};exec", "-DCMAKE_SYSTEM_NAME=Linux"]
    run("cmake", "-S", top, "-B", build, "-DCMAKE_BUILD_TYPE=Debug", *emulator)
    run("make", "-C", build)


@pytest.fixture(params=["/tmp", "/home", "/"])
def place(request, paired):
    """The board lets the account make the first, and has the second but not the third."""
    if request.param == "/tmp":
        yield paired.folder
        return
    path = Path(tempfile.mkdtemp(prefix="jetson-debug-test-", dir=request.param))
    yield path
    shutil.rmtree(path)


@pytest.mark.chosen("/home", on="jetpack6")
def test_a_stock_suite_passes_unedited(orin, paired, place):
    build = place / ("build" if place == paired.folder else "my suite/build")
    lay_out(place / "my suite", build, paired)
    done = run("ctest", "-j3", "--output-on-failure", cwd=build, env={**paired.env, "SECRET": "1", "THREADS": "2"})
    assert len(re.findall(r"Test +#\d+: .* Passed", done.stdout)) == 7
    assert orin.sh("find /home/nvidia/.cache -name .token -o -name '*.o'").stdout == ""
    assert orin.sh(f"find {place} -type f; rm -rf {place}", check=False).stdout == ""


@pytest.mark.parametrize("side", ["on_board", "debug"])
def test_a_test_with_a_compiled_in_path_can_be_debugged(orin, paired, side):
    top = paired.folder / "suite"
    lay_out(top, top / "build", paired)
    commands = ["break has", "continue", "delete", "info sharedlibrary", "continue"]
    output = getattr(paired, side)("run", "--send", "data", "build/compiled", commands=commands, cwd=top)
    assert "has (path=" in output and re.search(r"Yes.*libc\.so", output) and "exited normally" in output, output
    assert paired("exec", "--catch", "--send", "data", "build/compiled", cwd=top).stderr == ""
    assert paired("exec", "build/compiled", cwd=top, check=False).returncode == 1
    orin.sh(f"rm -r {paired.folder}")


def test_a_remote_path_counts_from_the_home(orin, paired):
    orin.put(script(paired.folder / "where", 'echo "$0"'), "/home/nvidia/bin/where")
    for path in "bin/where", "~/bin/where":
        assert paired("exec", "--remote", "--cwd", "/tmp", path).stdout == "/home/nvidia/bin/where\n"
    done = paired("exec", "--remote", "bin/absent", check=False)
    assert done.returncode == 125 and "/home/nvidia/bin/absent" in done.stderr
