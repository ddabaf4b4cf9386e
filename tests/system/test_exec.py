"""exec: plain runs, results, NVIDIA's tools, and crashes."""
import os
import random
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import doomed
from support.gpu import compile_cuda, line_of
from support.host import Terminal, batch
from support.orin import ADDRESS, TOOLKIT
from support.project import Project, script
from support.tools import PROGRAMS, TOP, compile_c, run, shown
from system.test_host import AWKWARD
from system.test_nonsense import frame

pytestmark = [pytest.mark.feature("`exec`, tools, `--catch` and `core`"), pytest.mark.usefixtures("distant")]


def test_the_streams_stay_apart_and_clean(paired):
    app = script(paired.folder / "app", "tee /dev/stderr; printf end; exit 9")
    content = random.Random(15).randbytes(5 << 20)
    done = paired("exec", app, input=content, check=False)
    assert (done.returncode, done.stdout == content + b"end", done.stderr == content) == (9, True, True)


def test_arguments_need_no_dashes_and_the_exit_code_is_the_programs(paired, stage):
    done = paired("exec", stage / "hello", "--force", *AWKWARD, check=False)
    assert (done.returncode, done.stderr, shown(done.stdout, "arg")) == (7, "", ["--force", *AWKWARD])
    assert shown(paired("exec", stage / "hello", "--", "--", check=False).stdout, "arg") == ["--"]
    assert paired("exec", "--remote", "sh", "-c", "kill -SEGV $$", check=False).returncode == 139
    assert [paired("exec", *words, check=False).returncode for words in (["none"], ["--nonsense"])] == [125, 125]


def test_a_plain_run_gets_no_more_rights_and_needs_no_debugger(orin, paired, stage):
    orin.board.apply(f"remove {TOOLKIT}/bin/cuda-gdbserver")
    paired.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
    assert "uid=1000 node=closed" in paired("exec", stage / "hello", check=False).stdout
    assert "uid=0" in paired("exec", "--privilege", "root", stage / "hello", check=False).stdout


def test_a_terminal_is_a_terminal(paired):
    app = script(paired.folder / "app", 'trap "echo caught; exit 5" INT; stty size; read a; echo "got $a"; sleep 60')
    with Terminal(paired, "exec", app) as terminal:
        terminal.expect("200 200")
        terminal.keys("line", "Enter")
        terminal.expect("got line")
        terminal.keys("C-c")
        terminal.expect("caught\nexit code 5")
    assert paired("exec", "--remote", "sh", "-c", "[ -t 0 -o -t 1 -o -t 2 ]", check=False).returncode == 1


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR1"])
def test_a_signal_arrives(paired, name):
    app = script(paired.folder / "app", f'trap "exit 42" {name}; echo up; while :; do sleep 0.1; done')
    with paired.start("exec", app) as running:
        running.expect("up")
        running.process.send_signal(getattr(signal, "SIG" + name))
        assert running.process.wait(20) == 42


def test_a_reader_that_leaves_ends_the_program(paired):
    done = run("bash", "-c", f"{paired.cli} exec --remote yes | head -n 1; echo ${{PIPESTATUS[0]}}", env=paired.env)
    assert (done.stdout, done.stderr) == ("y\n141\n", "")


def test_runs_past_the_limit_wait_their_turn(paired):
    app = script(paired.folder / "app", 'sleep 1; echo "$1"')
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda number: int(paired("exec", app, number).stdout), range(20))) == list(range(20))


@pytest.mark.needs("x86-64")
def test_ctest_passes_and_fails_as_it_does_locally(orin, paired):
    def results():
        output = run("ctest", "-j4", cwd=project.top / "build", env=paired.env, check=False).stdout
        return {name: word == "Passed" for name, word in re.findall(r"Test +#\d+: (\S+) [. *]+(\w+)", output)}

    project = Project(paired)
    here = results()
    emulator = [f"-DCMAKE_CROSSCOMPILING_EMULATOR={paired.cli};exec", "-DCMAKE_SYSTEM_NAME=Linux"]
    run("cmake", "--fresh", "-S", project.top, "-B", project.top / "build", *emulator)
    assert results() == here and sorted(here.values()) == [False] * 2 + [True] * 7
    assert orin.journal().count(" started") == 9


def test_results_come_back_also_after_a_failure(paired):
    app = script(paired.folder / "bin/app", "mkdir -p out/empty; echo new > out/a; ln -s a out/b; echo x > log; exit 3")
    (paired.folder / "out").mkdir()
    (paired.folder / "out/a").write_text("old, and longer")
    (paired.folder / "out/mine").write_text("stays")
    done = paired(
        "exec", "--fetch", "out", "--fetch", "none", "--fetch", "log", "--fetch", "/etc/hostname", app, check=False
    )
    assert done.returncode == 3 and "cannot fetch none" in done.stderr
    assert sorted(os.listdir(paired.folder / "out")) == ["a", "b", "empty", "mine"]
    assert [(paired.folder / name).read_text() for name in ("out/b", "log", "hostname")] == ["new\n", "x\n", "orin\n"]


def test_no_name_from_the_board_leads_out_of_the_folder(paired):
    app = script(
        paired.folder / "bin/app", "mkdir -p out/here; echo x > out/here/file; ln -s ../.. out/up; ln -s /etc out/etc"
    )
    for name in ("out", "elsewhere"):
        (paired.folder / name).mkdir()
    (paired.folder / "out/here").symlink_to("../elsewhere")
    done = paired("exec", "--fetch", "out", app, check=False)
    assert done.returncode == 125 and "may lead out" in done.stderr and "is a link here" in done.stderr
    assert os.listdir(paired.folder / "out") == ["here"] and not os.listdir(paired.folder / "elsewhere")


def test_a_crash_in_a_library_is_caught_and_its_core_opens_after_a_rebuild(orin, robot):
    done = robot("exec", "--catch", "build/src/robot", "crash", check=False)
    assert (done.returncode, done.stdout) == (139, "robot 1, core 1, range 101\n")
    assert "*place = doubled;" in done.stderr and re.search(r"#1 .* in main .*robot.c:15", done.stderr)
    robot.edit("src/robot.c", "int main", "int padding(void) { return 0; }\nint main")
    robot("files", "clear")
    robot("cache", "clear")
    opened = robot("core", "robot.core", *batch("print doubled", "backtrace"))
    assert "Can't open file" not in opened.stdout + opened.stderr
    opened = opened.stdout
    assert "*place = doubled;" in opened and "$1 = 42" in opened and "robot.c:15" in opened


@pytest.mark.needs("x86-64")
@pytest.mark.parametrize("release", ["1.1", "1.2"])
def test_a_stored_core_still_opens(host, release):
    files = host.folder / "app.core.files"
    (files / "root/project").mkdir(parents=True)
    shutil.copy(TOP / f"tests/stored/{release}/core.json", files)
    app = compile_c("hello", files / "root/project/app")
    run("gdb", "-nx", *batch("break checkpoint", "run", "generate-core-file app.core"), app, cwd=host.folder)
    opened = host("core", "app.core", *batch("backtrace"))
    assert "checkpoint (answer=42)" in opened.stdout and ("libstore.so" in opened.stderr) == (release == "1.2")


def test_catch_changes_nothing_for_a_program_that_does_not_crash(paired):
    app = script(paired.folder / "app", 'trap "echo handled" SEGV; kill -SEGV $$; cat; echo aside >&2; exit 4')
    done = paired("exec", "--catch", app, input="typed\n", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (4, "handled\ntyped\n", "aside\n")
    with paired.start("exec", "--catch", script(paired.folder / "app", "echo up; read line")) as running:
        running.expect("up")
        running.process.terminate()
        assert running.process.wait(20) == 143 and not list(paired.folder.glob("*.core"))


def test_catch_lets_many_children_come_and_go(paired):
    line = "for i in $(seq 30); do (/bin/echo $i | cat) & done | wc -l; sh -c 'kill -TERM $$'; echo $?; su --version"
    done = paired("exec", "--catch", "--remote", "bash", "-c", line)
    assert done.stdout.startswith("30\n143\nsu from") and "Backtrace" not in done.stderr


@pytest.mark.chosen("threads-139", on="jetpack5")
@pytest.mark.parametrize("way, code", [("fault", 139), ("threads", 139), ("raise", 139), ("spin", 137)])
def test_a_descendants_crash_is_caught_and_its_parent_goes_on(orin, paired, way, code):
    doomed.deploy(orin, paired.folder, stripped=False)
    line = f"env -i sh -c '{doomed.PROGRAM} {way}; echo code $?'; exit 5"
    with orin.yama():
        done = paired("exec", "--catch", "--remote", "sh", "-c", line, check=False)
    assert done.returncode == 5 and done.stdout.endswith(f"code {code}\n"), done.stdout + done.stderr
    assert re.search(f"(?s)\\(doomed\\) received signal SIGSEGV.* store .*{doomed.FAULT}", done.stderr)
    opened = paired("core", "sh.core", *batch("frame function store", "print doubled")).stdout
    assert "$1 = 42" in opened and "signal SIGSEGV" in opened


def test_a_descendant_that_uses_the_gpu_is_caught_without_a_call_into_it(orin, paired):
    orin.put(compile_cuda("kernel"), "/opt/kernel")
    line = "/opt/kernel on >/tmp/out & until grep -qs kernel /tmp/out; do sleep 0.1; done; kill -ABRT $!; wait $!"
    done = paired("exec", "--catch", "--remote", "sh", "-c", f"rm -f /tmp/out; {line}", check=False)
    assert done.returncode == 134 and re.search(r"(?s)\(kernel\) received signal SIGABRT.* in main", done.stderr)


@pytest.mark.parametrize("way, code, words", [("spin", 139, "has not returned"), ("leave", 11, "handler exits")])
def test_a_crash_whose_handler_never_returns_is_caught(orin, paired, way, code, words):
    doomed.deploy(orin, paired.folder, stripped=False)
    done = paired("exec", "--catch", "--remote", doomed.PROGRAM, way, check=False)
    assert done.returncode == code and re.search(f"(?s){words}.*<signal handler called>.*{doomed.FAULT}", done.stderr)
    opened = paired("core", "doomed.core", *batch("frame function store", "print doubled")).stdout
    assert "$1 = 42" in opened and "signal SIGSEGV" in opened


def test_a_program_that_jumps_out_of_its_handler_is_left_alone(orin, paired):
    """The signal stays blocked, as it is in a handler."""
    doomed.deploy(orin, paired.folder, stripped=False)
    line = f"{doomed.PROGRAM} jump & exec {doomed.PROGRAM} jump"
    done = paired("exec", "--catch", "--sources", PROGRAMS, "--remote", "sh", "-c", line)
    assert done.stdout.count("recovered\n") == 2 and done.stderr == ""


def test_a_gpu_exception_is_caught_with_its_kernels_line(paired):
    done = paired("exec", "--catch", "--sources", PROGRAMS, compile_cuda("pipeline"), "crash", check=False)
    assert done.returncode == 134 and "Warp Illegal Address" in done.stderr
    assert re.search(r"#0 .*brighten.*" + line_of("pixels[index] = brighter"), done.stderr)
    assert "Build it with" not in done.stderr


def test_a_failed_assert_in_a_kernel_is_caught(orin, paired):
    orin.board.file("/etc/simulated-gpu", "assert")
    done = paired("exec", "--catch", compile_cuda("pipeline"), "crash", check=False)
    assert done.returncode == 134 and "Warp Assert" in done.stderr and re.search(r"#0 .*brighten", done.stderr)


def test_a_catcher_that_does_not_start_says_so(orin, paired, stage):
    orin.board.file(f"{TOOLKIT}/bin/cuda-gdb", "#!/bin/sh\nexit 3\n", "755")
    done = paired("exec", "--catch", stage / "hello", check=False)
    assert done.returncode == 125
    assert "cuda-gdb does not start: it printed nothing and exited with code 3" in done.stderr


def test_a_full_disk_costs_the_core_but_not_the_backtrace(orin, robot):
    orin.sh("mkdir /home/nvidia/.cache; mount -t tmpfs -o size=200k,uid=1000 tmpfs /home/nvidia/.cache")
    try:
        done = robot("exec", "--catch", "build/src/robot", "crash", check=False)
        orin.assert_clean()
    finally:
        orin.sh("umount /home/nvidia/.cache")
    assert done.returncode == 139 and "in core_store" in done.stderr and "disk is full" in done.stderr
    assert not (robot.top / "robot.core").exists()


def test_a_known_failure_ends_with_its_cause_and_cure(orin, paired):
    failed = paired("exec", compile_cuda("pipeline"), "crash", check=False)
    assert failed.returncode == 1 and "--tool memcheck" in failed.stderr
    line = "echo libcudnn.so.8: cannot open shared object file; exit 1"
    late = paired("exec", "--remote", "sh", "-c", line, check=False)
    assert "libcudnn.so.8 is not installed" in late.stderr and "apt install nvidia-cudnn" in late.stderr
    assert paired("exec", "--remote", "echo", "an illegal memory access was encountered").stderr == ""


def test_the_same_over_http(orin):
    api = orin.api()
    line = "echo out; echo no kernel image is available for execution on the device >&2; exit 3"
    session = api.start(program="sh", args=["-c", line], debugger="none", start=True, merge_stderr=True)
    assert api.output(session).startswith("out\nno kernel")
    ended = api.ended(session)
    assert (ended["reason"], ended["exit_code"], ended["causes"][0]["check"]) == ("program-exited", 3, "program.sm")
    caught = api.ended(
        api.start(program="sh", args=["-c", "kill -ABRT $$"], debugger="none", start=True, catch=True, cwd="/tmp")
    )
    assert (
        caught["exit_code"] == 134 and b"\x7fELF" in api.post("/libraries", files=[{"path": caught["results"][0]}]).body
    )
    assert [tree["report"] for tree in api.get("/trees").json["trees"]] == ["sh.core"]
    assert api.call("DELETE", "/trees").json["trees"] == [] and api.post("/processes").status == 200
    for method, path in (("PUT", "/trees/a?run=b"), ("POST", "/downloads")):
        assert api.call(method, path, b"nonsense" * 9).problem == (400, "bad-request")


def test_a_tree_from_release_1_1_is_refused_with_the_side_to_upgrade(orin):
    api = orin.api()
    refused = api.call("PUT", "/trees/a?run=b", frame(b"r", frame(b"n", {"program": "app", "hold": True})))
    assert refused.problem == (400, "bad-request") and "On the host, run" in refused.json["detail"]
    assert api.get("/trees").json["trees"] == []
