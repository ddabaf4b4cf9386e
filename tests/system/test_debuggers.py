"""Debuggers, and systems around them, that are older or poorer than the usual ones."""
import json
import re
import shutil

import pytest

from support.host import Host, batch
from support.project import script
from support.target import TARGET
from support.tools import BUILD, GNU_GDB, checks, conda, cuda_gdb, run

pytestmark = pytest.mark.feature("`pair`, and the host's debugger")
HELPERS = "/usr/lib/jetson-debug"


def without_processors(folder, name, real):
    """A debugger as Debian builds it for x86-64, where the board is arm64. Otherwise, one that claims as little."""
    if TARGET.emulated and name == "gdb":
        return script(folder / name, 'exec /usr/bin/gdb "$@"')
    return script(folder / name, f'{real} "$@" | /bin/grep -v "^set architecture"')


@pytest.mark.chosen()
@pytest.mark.feature("`exec`, tools, `--catch` and `core`")
def test_a_core_shows_what_the_catch_printed_in_any_debugger_that_is_taken(robot, folder):
    done = robot("exec", "--catch", "build/src/robot", "crash", check=False)
    frames = re.findall(r"^#\d.*", done.stderr, re.M)
    assert done.returncode == 139 and len(frames) == 2
    robot.top = robot.top.rename(robot.top.with_name("my robot"))
    for gdb in (cuda_gdb("12.2"), cuda_gdb("12.9"), GNU_GDB):
        opened = robot("core", "--gdb", gdb, "robot.core", *batch("echo ---\\n", "backtrace")).stdout
        assert re.findall(r"#\d.*", opened.split("---\n")[1]) == frames, gdb

    crashing = script(folder / "crashing", f'case $* in *--core*) kill -SEGV $$; esac; exec {cuda_gdb("12.9")} "$@"')
    crashing = cuda_gdb() if TARGET.debugger == "11.2" else crashing
    assert "crashes when it opens" in robot("core", "--gdb", crashing, "robot.core", *batch(), check=False).stderr
    assert frames[1] in robot("core", "robot.core", *batch("backtrace")).stdout

    poor = without_processors(folder / "poor", "gdb", GNU_GDB)
    refused = robot("core", "--gdb", poor, "robot.core", *batch(), check=False)
    assert refused.returncode == 2 and "cannot debug the core's processor" in refused.stderr
    robot.host.env["PATH"] = str(poor.parent)
    assert "apt install gdb-multiarch" in robot("core", "robot.core", *batch(), check=False).stderr
    script(folder / "rich/gdb", f'exec {GNU_GDB} "$@"')
    robot.host.env["PATH"] += f":{folder}/rich:/nonexistent"
    assert frames[1] in robot("core", "robot.core", *batch("backtrace")).stdout


def test_a_file_that_is_no_core_is_refused(host, stage):
    shutil.copy(stage / "hello", host.folder / "app.core")
    script(host.folder / "app.core.files/core.json", "").write_text('{"version": 1}')
    assert "app.core is not a core file" in host("core", "app.core", check=False).stderr


def test_a_hosts_debugger_that_does_not_know_the_processor_is_passed_over(orin, paired, stage, folder):
    poor = without_processors(folder / "poor", "cuda-gdb", cuda_gdb())
    gnu = without_processors(folder / "poor", "gdb", GNU_GDB)
    only = Host(folder, poor.parent)
    for done in (
        only("run", "--on-host", stage / "hello", check=False),
        paired("run", "--gdb", gnu, stage / "hello", check=False),
        paired("ide", "gdbinit", "--gdb", gnu, stage / "hello", check=False),
        paired("status", "--gdb", poor, check=False),
    ):
        assert done.returncode == 2 and "cannot debug the board's processor" in done.stderr
        assert "--on-board" in done.stderr and "sudo apt install" in done.stderr
    assert "started" not in orin.journal()
    both = Host(folder, f"{poor.parent}:{cuda_gdb().parent}")
    assert "with 42" in both.debug("run", stage / "hello", commands=["continue"])


@pytest.mark.parametrize("name", ["server-guard", "source-shim"])
def test_only_the_debuggers_main_thread_can_take_sigchld(name):
    show = "lambda: print(signal.SIGCHLD in signal.pthread_sigmask(signal.SIG_BLOCK, []))"
    code = f"import signal, threading; show = {show}; t = threading.Thread(target=show); t.start(); t.join(); show()"
    assert run("/usr/bin/python3", "-c", code, env={"LD_PRELOAD": BUILD / "bin" / name}).stdout == "True\nFalse\n"


@pytest.mark.parametrize("name", ["server-guard", "source-shim"])
def test_our_libraries_load_in_an_old_system(name):
    """Its glibc is 2.17, which like 2.27 has dlsym() in a library of its own."""
    folder = next(conda("sysroot_linux-64-2.17").glob("*/sysroot/lib64"))
    loader = [folder / "ld-linux-x86-64.so.2", "--library-path", folder]
    variables = {"LD_PRELOAD": BUILD / "bin" / name, "LD_BIND_NOW": "1"}
    done = run(*loader, folder / "../usr/bin/getconf", "GNU_LIBC_VERSION", env=variables)
    assert (done.stdout, done.stderr) == ("glibc 2.17\n", "")


@pytest.mark.feature("The verdict, and sessions over HTTP")
@pytest.mark.parametrize("name", ["server-guard", "source-shim"])
def test_a_library_of_ours_that_would_not_load_blocks_the_verdict(orin, name):
    orin.sh(f"cp -a {HELPERS}/{name} /root; sed -i s/GLIBC_2/GLIBC_9/g {HELPERS}/{name}")
    try:
        report = orin.api().get("/status").json
    finally:
        orin.sh(f"mv /root/{name} {HELPERS}")
    server = checks(report)["debugger.server"]
    assert report["verdict"] == "blocked" and "a library of jetson-debug's cannot be loaded" in server["summary"]
    assert "GLIBC_9" in server["summary"] and "cuda-gdb-" not in json.dumps(server["fix"])
