"""run and attach with the board's own cuda-gdb."""
import json
import re
import shutil
import signal

import pytest

from support.gpu import compile_cuda, line_of
from support.host import Host, Terminal, batch
from support.orin import ADDRESS, DEBUGGER_PACKAGE, GDB_VARIABLES, TOOLKIT
from support.target import TARGET
from support.tools import PROGRAMS, compile_c, run, shown, wait_until
from system.test_attach import assert_runs_on
from system.test_attach_gpu import start
from system.test_host import AWKWARD
from system.test_kernels import IN_KERNEL

pytestmark = pytest.mark.feature("The board's debugger")


def build(host, name, *flags):
    """From a copy of the source in the host's folder, which is then the project."""
    if not (host.folder / f"{name}.c").exists():
        shutil.copy(PROGRAMS / f"{name}.c", host.folder)
    run("gcc", "-g", "-pthread", f"{name}.c", "-o", name, *flags, cwd=host.folder)
    return name


@pytest.mark.chosen()
def test_a_host_with_no_debugger_reaches_a_kernel_and_its_line(orin, folder):
    bare = Host(folder)
    bare.env["PATH"] = "/nonexistent"
    bare.pair(ADDRESS, orin.token())
    commands = batch(f"break {PROGRAMS}/{IN_KERNEL}", "continue", "print gain", "delete", "next", "list", "continue")
    output = bare("run", *commands, "--sources", PROGRAMS, compile_cuda("pipeline")).stdout
    for text in ("hit Breakpoint 1, brighten<<<", "int brighter = pixels[index] * gain;", "$1 = 3", "kernel: no error"):
        assert text in output
    assert f"{line_of('__global__ void blur').split(':')[1]}\t__global__ void blur" in output


def test_it_stops_before_the_first_instruction_with_the_sessions_privileges(paired):
    arguments = ["--env", f"GREETING={AWKWARD[3]}", build(paired, "hello"), "--", *AWKWARD]
    output = paired.on_board("run", *arguments, commands=["backtrace", "echo GO\\n", "continue", "run other"])
    before, after = output.split("GO\n")
    assert re.search("from /lib(64)?/ld-linux", before) and "uid=" not in before and "uid=1000 node=open" in after
    assert shown(after, "arg") == [*AWKWARD, "other"] and shown(after, "greeting") == [AWKWARD[3]] * 2
    assert "\r" not in output and not (paired.folder / "pwned").exists()


def test_which_debugger_a_call_gets(orin, paired, stage):
    def where(*options, **how):
        return "orin\n" in paired("run", *options, "-ex", "shell hostname", stage / "hello", **how).stdout

    assert where("--batch") and where("--on-board", input="quit\n") and where("--on-board", "--gdb-arg=-batch")
    for options in (["--gdb-arg=-batch"], ["--batch", "--no-relay"], ["--batch", "--on-host"], []):
        assert not where(*options, input="kill\n")
    orin.board.remove(f"{TOOLKIT}/bin/cuda-gdb")
    assert not where("--batch")
    assert f"apt install {DEBUGGER_PACKAGE}" in paired("run", "--on-board", stage / "hello", check=False).stderr
    orin.board.file(f"{TOOLKIT}/bin/cuda-gdb", "#!/bin/sh\necho libncurses.so.5 is missing; exit 127", "755")
    assert "libncurses.so.5 is missing" in paired("run", "--batch", stage / "hello").stderr


def test_a_failing_check_refuses_it_too(orin, paired, stage):
    orin.board.apply("node root:root 0600 /dev/nvgpu/igpu0/dbg")
    done = paired("run", "--on-board", "--batch", stage / "hello", check=False)
    assert done.returncode == 2 and "--allow-root" in done.stderr
    paired.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
    assert "uid=0 node=open" in paired.on_board("run", stage / "hello", commands=["continue"])


def test_the_terminal_is_a_real_one(paired):
    with Terminal(paired, "run", build(paired, "spin")) as terminal:
        terminal.prompt()
        terminal.keys("break rare", "Tab")
        terminal.expect("break rarely")
        terminal.keys("Enter", "continue", "Enter")
        terminal.expect("spinning")
        terminal.keys("C-c")
        terminal.expect("received signal SIGINT")
        run(*terminal.tmux, "resize-window", "-x", "123", "-y", "77")
        wait_until(lambda: terminal.keys("shell stty size", "Enter") or "77 123" in terminal.screen())
        terminal.keys("kill", "Enter", "y", "Enter", "print 1234 + 1", "Enter")
        # Typed ahead of the prompt, Ctrl-D would reach gdb as a NUL.
        terminal.expect("= 1235")
        terminal.prompt()
        terminal.keys("C-d")
        terminal.expect("exit code 0")
    with Terminal(paired, "run", "spin") as terminal:
        terminal.prompt()
        terminal.keys("C-r", "1234", "Enter")
        terminal.expect("= 1235")
        terminal.keys("~.")
        terminal.expect("exit code 129")


@pytest.mark.needs("cuda-gdb 12.9")
def test_the_tui(orin, paired):
    """conda-forge's cuda-gdb crashes at `tui enable` on any terminal, so GNU's stands in."""
    orin.board.file(f"{TOOLKIT}/bin/cuda-gdb", f'#!/bin/sh\n{GDB_VARIABLES} exec /opt/cuda-gdb/bin/gdb "$@"', "755")
    with Terminal(paired, "run", "-ex", "break tick", "-ex", "continue", build(paired, "spin")) as terminal:
        terminal.expect("ticks++")
        terminal.keys("tui enable", "Enter")
        terminal.expect("static void rarely(int number)")


def test_the_programs_input_and_redirections(paired):
    with Terminal(paired, "run", "--env", "READ_INPUT=1", "-ex", "continue", build(paired, "hello")) as terminal:
        terminal.expect("cwd=")
        terminal.keys("typed", "Enter")
        terminal.expect("exited with code 07")
        assert shown(terminal.screen(), "read") == ["typed\n"]
    (paired.folder / "one").write_text("first\n")
    (paired.folder / "two").write_text("second\n")
    options = ["--env", "READ_INPUT=1", "--stdin", "one", "--send", "two", "--fetch", "out"]
    assert shown(paired.on_board("run", *options, "hello", commands=["continue", "run < two > out"]), "read") == [
        "first\n"
    ]
    assert shown((paired.folder / "out").read_text(), "read") == ["second\n"]


def test_run_gets_the_new_build_and_its_source_or_does_not_start(paired):
    with paired.start("run", "--on-board", "-ex", "break checkpoint", "-ex", "continue", build(paired, "hello")) as gdb:
        gdb.expect("past the checkpoint with %d")
        source = paired.folder / "hello.c"
        source.write_text(source.read_text().replace("past the", "beyond the"))
        build(paired, "hello", "-DANSWER=43")
        gdb.type("run")
        gdb.expect("answer=43")
        gdb.expect("beyond the checkpoint with %d")
        (paired.folder / "hello").unlink()
        gdb.type("run")
        gdb.expect("not-run-because-the-new-build-was-not-sent")
        assert gdb.output().count("Breakpoint 1, ") == 2


@pytest.mark.parametrize("way", ["--on-host", "--on-board"])
def test_the_init_file_and_scripts_apply_in_order(paired, way):
    (paired.folder / ".cuda-gdbinit").write_text("set $order = 1\nsource ~/more.gdb\n")
    (paired.folder / "more.gdb").write_text("set $order = $order * 10 + 2\n")
    (paired.folder / "my script").write_text("set $order = $order * 10 + 4\r\nbreak checkpoint\r\ncontinue\r\n")
    steps = ["-ex", "set $order = $order * 10 + 3", "-x", "my script", "-ex", "print $order"]
    output = paired("run", way, "--batch", *steps, build(paired, "hello")).stdout
    assert "$1 = 1234" in output and "checkpoint (answer=42)" in output
    assert paired("run", way, *batch("nonsense"), "hello", check=False).returncode == 1


def test_only_the_projects_sources_leave_the_host(paired):
    project = paired.folder / "project"
    files = {
        "../outside.c": False,
        ".hidden/a.c": False,
        "notes.txt": False,
        "private.c": False,
        "link.c": False,
        "a.c": True,
    }
    (project / ".hidden").mkdir(parents=True)
    (project / "link.c").symlink_to("../outside.c")
    source = ""
    for number, name in enumerate(files):
        (project / name).write_text(f"content of {name}\n" * (name != "link.c") or "content of link.c\n")
        source += f'#line 1 "{project}/{name}"\nvoid f{number}(void) {{}}\n'
    run("gcc", "-g", "-xc", "-", "-o", project / "app", input=source + "int main(void) {}\n")
    lists = [f"list f{number}" for number in range(len(files))]
    output = paired.on_board("run", "--exclude", "private.c", "app", commands=lists, cwd=project)
    assert {name: f"content of {name}" in output for name in files} == files and "--sources" in output


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, "stop"])
def test_however_it_ends_nothing_is_left(orin, paired, stage, ending):
    with paired.start("run", "--on-board", "-ex", "continue", stage / "spin", "--", "fork") as running:
        running.expect("spinning")
        if ending == "stop":
            paired("stop", json.loads(paired("sessions", "--json").stdout)["sessions"][0]["id"])
            running.expect("ended on the board (deleted)")
        else:
            running.process.send_signal(ending)
        orin.assert_clean()


def end(orin, running, ending):
    if ending == "quit":
        running.type("quit")
    elif ending == "command":
        running.process.kill()
    else:
        orin.sh("kill -KILL " + next(str(pid) for pid, line in orin.session_processes().items() if " -iex " in line))
    running.process.wait(60)
    orin.assert_clean()


@pytest.mark.parametrize("ending", ["quit", "command", "gdb"])
def test_an_attached_process_runs_on(orin, paired, ending):
    pid = orin.spawn("/opt/spin")
    stop = ["-ex", "set breakpoint always-inserted on", "-ex", "break tick", "-ex", "continue", "-ex", "echo held\\n"]
    with paired.start("attach", "--on-board", *stop, "spin") as running:
        running.expect("held\n")
        assert "Breakpoint 1, tick" in running.output()
        end(orin, running, ending)
    assert_runs_on(orin, pid)


@pytest.mark.chosen("quit")
@pytest.mark.parametrize("ending", ["quit", "command", "gdb"])
def test_a_process_that_was_stopped_in_a_kernel_runs_on(orin, paired, ending):
    device = start(orin)
    stop = ["-ex", "set breakpoint always-inserted on", "-ex", f"break {IN_KERNEL}", "-ex", "continue"]
    with paired.start("attach", "--on-board", *stop, "-ex", "echo held\\n", device.pid) as running:
        running.expect("held\n")
        assert "Breakpoint 1, brighten" in running.output()
        end(orin, running, ending)
    assert device.left() == {}


def test_ctrl_c_stops_an_attached_process(orin, paired):
    pid = orin.spawn("/opt/spin")
    with Terminal(paired, "attach", "-ex", "echo going\\n", "-ex", "continue", pid) as terminal:
        terminal.expect("Continuing")
        terminal.keys("C-c")
        terminal.expect("received signal")
        terminal.keys("detach", "Enter", "quit", "Enter")
        terminal.expect("exit code 0")
    assert_runs_on(orin, pid)


def test_the_generated_debugger_speaks_mi_as_an_ide_expects(paired):
    compile_c("hello", paired.folder / "my app")
    launch = json.loads(paired("ide", "vscode", "--on-board", "my app", "--", *AWKWARD).stdout)["configurations"][0]
    assert f"{TARGET.debugger} release" in run(launch["debuggerPath"], "--version").stdout
    commands = [
        f'-file-exec-and-symbols "{launch["program"]}"',
        "-break-insert checkpoint",
        "-exec-run",
        "-exec-continue",
    ]
    output = run(launch["debuggerPath"], "--interpreter=mi2", input="\n".join(commands) + "\n", env=paired.env).stdout
    assert 'name="answer",value="42"' in output and f"arg={AWKWARD[0].encode().hex()}" in output
    assert all(line[0] in "=~&^*@(" for line in output.splitlines())
