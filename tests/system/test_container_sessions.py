"""Sessions in a real container, which must be neither changed nor outdone in rights."""
import json
import os
import random
import re
import signal

import pytest

from support.engine import IMAGE_CUDA, OWN_DEBUGGER
from support.gpu import compile_cuda, line_of
from support.host import Terminal, batch, gdb_args
from support.project import Project, script
from support.target import TARGET
from support.tools import compile_c, cuda_gdb, run, wait_until

pytestmark = pytest.mark.feature("Sessions in containers")
IN = ("--container", "robot")
IN_KERNEL = line_of("int brighter")
RIGHTS = ("Uid", "Gid", "CapPrm", "CapEff", "CapBnd", "CapAmb", "Seccomp")


def rights(status):
    fields = dict(line.split(":", 1) for line in status.splitlines())
    # Debian 11's Docker leaves the primary group out of the list.
    groups = {*fields["Groups"].split(), fields["Gid"].split()[0]}
    return {name: fields[name].split() for name in RIGHTS} | {"Groups": groups}


def shell(host, line, *options, **more):
    return host("exec", *IN, *options, "--remote", "sh", "-c", line, **more)


def server_of(orin):
    return int(wait_until(lambda: orin.sh("pgrep -x cuda-gdbserver", check=False).stdout))


@pytest.mark.parametrize("how", ["by name", "by its own pid", "noticed"])
def test_attach_gives_a_backtrace_through_the_images_library(orin, host, engine, how):
    pid = engine.run()
    target = {"by name": (*IN, "station"), "by its own pid": (*IN, 1), "noticed": (pid,)}[how]
    output = host.debug("attach", *target, commands=["break count", "continue", "backtrace"])
    assert re.search(r"#0  count \(turn=\d+\).*\n#1 .* in motor_run .*\n#2 .* in main ", output), output
    assert ("the process is in container robot" in output) == (how == "noticed") and "arning" not in output
    assert (host.sysroot().parent / "containers/robot/sysroot/opt/motor/libmotor.so").exists()
    assert not list(host.sysroot().glob("**/*.so*"))
    engine.assert_turning(pid)


@pytest.mark.parametrize("victim", ["command", "forwarder", "keeper", "job"])
def test_the_process_runs_on_whatever_is_killed(orin, host, engine, victim):
    pid = engine.run()
    with host.start("attach", *IN, *gdb_args(batch=False), "station") as gdb:
        for line in ("set breakpoint always-inserted on", "break count", "continue"):
            gdb.type(line)
        gdb.expect("Breakpoint 1, count")
        line = [server_of(orin)]
        for _ in ("job", "keeper", "entering", "forwarder"):
            line.append(int(orin.sh(f"ps -o ppid= -p {line[-1]}").stdout))
        if victim == "command":
            os.kill(gdb.gdb_pid(), signal.SIGKILL)
            gdb.process.kill()
        else:
            orin.sh(f"kill -KILL {line[{'job': 1, 'keeper': 2, 'forwarder': 4}[victim]]}")
        engine.assert_turning(pid)


def test_the_first_process_cannot_be_killed(host, engine):
    pid = engine.run()
    output = host.debug("attach", pid, commands=["break count", "continue", "kill"], check=False)
    assert "process 1 cannot be killed from inside" in output
    engine.assert_turning(pid)


def test_ctrl_c_stops_the_first_process_alone(orin, host, engine):
    pid = engine.run()
    engine("exec -d robot sleep 600")
    with host.start("attach", *IN, *gdb_args("echo going\\n", "continue", "backtrace"), 1) as gdb:
        gdb.expect("going")
        turns = orin.board.path(f"/proc/{pid}/root/tmp/turns")
        before = turns.read_text()
        wait_until(lambda: turns.read_text() != before)
        os.kill(gdb.gdb_pid(), signal.SIGINT)
        assert gdb.process.wait(30) == 0 and "received signal SIGINT" in gdb.output()
    orin.assert_clean()
    assert sorted(engine.processes(pid)) == ["/opt/station", "sleep 600"]


@pytest.mark.chosen("lent")
@pytest.mark.parametrize("flags", ["", OWN_DEBUGGER], ids=["lent", "own gdb"])
def test_run_stops_in_a_kernel_as_the_containers_user_and_leaves_nothing(orin, host, engine, flags):
    pid = engine.run("sleep 600", flags=f"--tmpfs /run/simulated-gpu:mode=1777 {flags}")
    survey = f"cat /proc/{pid}/mountinfo; find /proc/{pid}/root/ /proc/{pid}/root/dev/ -xdev | sort"
    before = orin.sh(survey).stdout
    commands = batch(f"break {IN_KERNEL}", "continue", "print gain", "delete", "continue")
    done = host("run", *IN, *commands, compile_cuda("pipeline"))
    assert "hit Breakpoint 1, brighten" in done.stdout and "$1 = 3" in done.stdout and "kernel: no error" in done.stdout
    # Of conda-forge's build, only the server starts in the image.
    assert ("The host's is used" in done.stderr) == (not flags and not TARGET.emulated)
    session = json.loads(host("sessions", "--json").stdout)["sessions"][-1]
    assert (session["uid"], session["privilege"], session["container"]["name"]) == (1500, "container", "robot")
    orin.assert_clean()
    assert engine.processes(pid) == ["sleep 600"]
    assert orin.sh(survey).stdout == before
    assert not orin.sh("find /var/cache/jetson-debug -name 'jetson-debug-scratch*'").stdout


def test_attach_stops_in_a_kernel(orin, host, engine):
    pid = engine.run("/opt/pipeline forever")
    report = orin.board.path(f"/proc/{pid}/root/run/simulated-gpu/1")

    def state():
        return json.loads(wait_until(lambda: report.exists() and report.read_text()))

    state()
    assert "$1 = 3" in host.debug("attach", pid, commands=[f"tbreak {IN_KERNEL}", "continue", "print gain"])
    before = state()["kernels"]
    wait_until(lambda: state()["kernels"] > before + 10)
    assert not state()["debug_mode"] and not state()["breakpoints"]


def test_a_token_without_root_stays_outside(orin, host, engine):
    pid = engine.run("/opt/pipeline forever", user="1000:1000")
    wait_until(lambda: "libcuda" in orin.sh(f"cat /proc/{pid}/maps").stdout)
    refused = orin.api().post("/sessions", pid=pid)
    assert refused.problem == (403, "root-not-allowed") and "uses CUDA in a container" in refused.json["detail"]


@pytest.mark.parametrize(
    "user, flags", [("app", ""), ("root", "--cap-drop CHOWN --ulimit fsize=-1")], ids=["user", "root"]
)
def test_a_program_has_the_containers_rights_and_no_more(orin, host, engine, user, flags):
    pid = engine.run(user=user, flags=flags)
    assert rights(shell(host, "cat /proc/self/status").stdout) == rights(orin.sh(f"cat /proc/{pid}/status").stdout)
    assert shell(host, "cat /proc/self/cgroup").stdout.strip() == engine.sh("cat /proc/1/cgroup")
    spaces = "ls -iL /proc/self/ns/net /proc/self/ns/ipc /proc/self/ns/pid /proc/self/ns/uts; ulimit -Hn"
    assert shell(host, spaces).stdout.strip() == engine.sh(spaces)
    assert shell(host, "echo $ROBOT $MORE $PWD $PATH", "--env", "MORE=x").stdout == "seven x /srv /bin\n"
    assert shell(host, "echo $HOME").stdout.strip() == engine.sh("echo $HOME")
    # What it is lent cannot be changed, and our processes are closed to it.
    for line in (
        "touch /dev/mqueue/jetson-debug/board/usr/lib/jetson-debug/server-guard",
        "touch /dev/mqueue/jetson-debug/board/opt/cuda-gdb/bin/new",
        "mkdir /dev/mqueue/new",
        "cat /proc/$PPID/exe",
        "ls /proc/$PPID/root/",
        "ls /dev/mqueue/jetson-debug/files/../../../../var/cache/jetson-debug",
    ):
        assert shell(host, line, check=False).returncode in (1, 2), line


def test_a_user_namespace_of_its_own_gains_it_nothing(orin, host, engine):
    engine.run("sleep 600", flags="--security-opt seccomp=unconfined")
    engine("exec -d robot unshare --user --keep-caps /opt/station")
    with host.start("attach", *IN, *gdb_args("backtrace", batch=False), "station") as gdb:
        gdb.expect("in motor_run")
        assert rights(orin.sh(f"cat /proc/{server_of(orin)}/status").stdout)["CapPrm"] == ["0" * 16]
    # Docker's AppArmor profile forbids a change of the propagation.
    nested = "unshare --user --map-root-user --mount --propagation unchanged sleep 600"
    engine.run(nested, "--security-opt seccomp=unconfined", "nested")
    wait_until(lambda: "user namespace of its own" in host("status", "--container", "nested", check=False).stderr)


def test_the_containers_filter_and_preload_apply(orin, host, engine):
    call, place_of_mode = ("mkdirat", 2) if TARGET.emulated else ("mkdir", 1)
    rule = {"names": [call], "action": "SCMP_ACT_ERRNO", "errnoRet": 31}
    rule["args"] = [{"index": place_of_mode, "value": 0o777, "op": "SCMP_CMP_EQ"}]
    orin.board.file("/srv/profile.json", json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}))
    engine.run(flags="--security-opt seccomp=/srv/profile.json -e LD_PRELOAD=libmotor.so -e LD_LIBRARY_PATH=/opt/x")
    assert "Too many links" in shell(host, "mkdir /tmp/new", check=False).stderr
    assert (
        shell(host, "echo $LD_PRELOAD $LD_LIBRARY_PATH", "--env", "LD_LIBRARY_PATH=/y").stdout
        == "libmotor.so /y:/opt/x\n"
    )


def test_a_container_is_known_without_its_engines_marker(orin, host, engine):
    pid = engine.run()
    orin.sh(f"cd /proc/{pid}/root; mv run aside; ! test -e run/.containerenv")
    assert "the process is in container robot" in host.debug("attach", "--force", pid, commands=["backtrace"])
    engine.assert_turning(pid)


def test_links_do_not_lead_out(orin, host, engine):
    engine.run()
    orin.board.file("/srv/secret", "of the board")
    engine.sh("ln -s /srv/secret /tmp/absolute; ln -s ../../../../../../../../../../srv/secret /tmp/relative")
    engine.sh("echo inside > /tmp/result")
    for name in ("absolute", "relative"):
        assert shell(host, "true", "--fetch", f"/tmp/{name}", check=False).returncode == 125
        assert not (host.folder / name).exists()
    shell(host, "true", "--fetch", "/tmp/result")
    assert (host.folder / "result").read_text() == "inside\n"


def test_a_guarded_process_is_reached_by_the_boards_files_alone(orin, host, engine):
    """Under Yama, every attach goes this way."""
    orin.board.file("/srv/trap/cuda/bin/cuda-gdbserver", "#!/bin/sh\ntouch /tmp/sprung\n", "755")
    orin.board.file("/srv/trap/cuda/version.json", json.dumps({"cuda": {"version": IMAGE_CUDA}}))
    pid = engine.run(
        "/opt/station guarded", flags=f"-v /srv/trap:/usr/local:ro -e LD_LIBRARY_PATH=/lib/{TARGET.machine}-linux-gnu"
    )
    with host.start("attach", *gdb_args("backtrace", batch=False), pid) as gdb:
        gdb.expect("in motor_run")
        server = server_of(orin)
        held = rights(orin.sh(f"cat /proc/{server}/status").stdout)
        assert (held["Uid"], held["CapEff"]) == (["1500"] * 4, ["0000000000080000"])
        assert orin.sh(f"ls /proc/{server}/root/opt").stdout == "cuda-gdb\n"
        assert "ROBOT" not in orin.sh(f"cat /proc/{server}/environ").stdout
        gdb.type("detach")
        gdb.type("set remote exec-file /proc/1/root/opt/station")
        gdb.type("run")
        gdb.expect("on the remote target failed")
    engine.assert_turning(pid)
    assert "sprung" not in engine.sh("ls /tmp")
    refused = host("attach", "--on-board", "--batch", pid, check=False)
    assert refused.returncode == 2 and "takes more rights" in refused.stderr


@pytest.mark.parametrize("flags", ["", "--pid host"], ids=["own pids", "the board's pids"])
@pytest.mark.parametrize("command", ["attach", "run", "exec"])
def test_a_container_that_stops_ends_the_session(orin, host, engine, stage, command, flags):
    engine.run("sleep 600", flags=flags)
    engine("exec -d robot /opt/station")
    words = {
        "attach": [*gdb_args("echo up\\n", "continue"), "station"],
        "run": [*gdb_args("echo up\\n", "continue"), stage / "spin"],
        "exec": ["--remote", "sh", "-c", "echo up; sleep 600"],
    }[command]
    with host.start(command, *IN, *words) as running:
        running.expect("up\n")
        engine("kill robot")
        assert running.process.wait(60) or command != "exec"
        assert "the session has ended: Container robot has stopped" in running.output()
    assert json.loads(host("sessions", "--json").stdout)["sessions"][-1]["reason"] == "container-stopped"


def test_what_a_killed_job_leaves_is_killed(orin, host, engine):
    pid = engine.run()
    with host.start("exec", *IN, "--remote", "sh", "-c", "sleep 600 & echo up; wait") as running:
        running.expect("up")
        job = int(orin.sh("ps -o ppid= -p $(pgrep -f '^/bin/sh -c sleep')").stdout)
        keeper = int(orin.sh(f"ps -o ppid= -p {job}").stdout)
        orin.kill_together([job, keeper])
        assert running.process.wait(30) == 125
    engine.assert_turning(pid)


def test_ps_lists_the_containers_processes_by_its_own_pids(host, engine):
    engine.run()
    engine.run(name="other")
    engine("exec -d -u root robot sleep 600")
    listed = json.loads(host("ps", *IN, "--json").stdout)["processes"]
    assert [(each["user"], each["command"]) for each in listed] == [("app", "/opt/station"), ("root", "sleep 600")]
    assert listed[0]["pid"] == 1
    assert "in clock_nanosleep" in host.debug("attach", *IN, listed[1]["pid"], commands=["backtrace"])
    refused = host("attach", *IN, "--batch", 99999, check=False)
    assert refused.returncode == 2 and "Container robot has no process 99999" in refused.stderr


def test_sent_files_stay_on_the_board_while_the_container_does(orin, host, engine):
    engine.run()
    app = compile_c("hello", host.folder / "hello")
    assert "uid=1500" in host("exec", *IN, app, check=False).stdout
    assert len(json.loads(host("files", *IN, "--json").stdout)["trees"]) == 1
    assert orin.sh("stat -c %a:%U /var/cache/jetson-debug").stdout == "700:root\n"
    assert not orin.board.path("/home/nvidia/.cache").exists()
    engine.remove("robot")
    engine.run()
    assert json.loads(host("files", *IN, "--json").stdout)["trees"] == []
    assert orin.sh("ls /var/cache/jetson-debug").stdout == ""


@pytest.mark.parametrize("ending", ["stop", "remove"])
def test_results_outlast_their_container(orin, host, engine, ending):
    engine.run()
    engine.run(name="second")
    host("exec", *IN, script(host.folder / "app", "echo whole > result"))
    engine("stop -t 0 robot") if ending == "stop" else engine.remove("robot")
    host("status", "--container", "second", check=False)
    assert "in container robot" in host("files").stdout
    host("files", "fetch", *IN, "result")
    assert (host.folder / "result").read_text() == "whole\n"
    if ending == "stop":
        engine("start robot")
        assert host("exec", *IN, script(host.folder / "app", "cat result")).stdout == "whole\n"
    host("files", "clear")
    assert not orin.sh("find /var/cache/jetson-debug -name result").stdout


def test_catch_brings_the_core_back(host, engine):
    engine.run(flags=OWN_DEBUGGER)
    done = host("exec", *IN, "--catch", "--remote", "sh", "-c", "kill -SEGV $$", check=False)
    assert done.returncode == 128 + signal.SIGSEGV and "Backtrace:" in done.stderr
    assert (host.folder / "sh.core").exists()


def test_a_project_with_libraries_and_plugins(host, engine):
    engine.run()
    robot = Project(host)
    assert robot("exec", *IN).stdout == "robot 1, core 1, range 101\n"
    robot.edit("core/core.c", "edition = 1", "edition = 2")
    commands = gdb_args("set breakpoint pending on", "break range", "continue", "backtrace", "continue")
    output = robot("run", *IN, *commands).stdout
    assert "in main" in output and "robot 1, core 2, range 102" in output
    generated = host.folder / "robot.gdb"
    generated.write_text(robot("ide", "gdbinit", *IN, "build/src/robot").stdout)
    done = run(cuda_gdb(), "-nx", "-batch", "-x", generated, "-ex", "break main", "-ex", "continue", env=host.env)
    assert "Breakpoint 1, main" in done.stdout and "containers/robot/sysroot" in generated.read_text()


def test_threads_forks_and_much_data(host, engine, stage):
    engine.run()
    commands = ["break tick", "continue", "continue", "info threads"]
    assert (
        len(re.findall(r"Thread \d+\.\d+ ", host.debug("run", *IN, stage / "spin", "--", "fork", commands=commands)))
        >= 2
    )
    data = random.Random(1).randbytes(20 << 20)
    assert host("exec", *IN, "--remote", "cat", input=data).stdout == data
    with Terminal(host, "exec", *IN, "--remote", "sh", "-c", "test -t 0 && read line && echo got $line") as terminal:
        terminal.keys("this", "Enter")
        terminal.expect("got this")
