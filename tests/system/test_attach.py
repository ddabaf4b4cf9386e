"""An attached process runs on, however its session ends."""
import json
import os
import signal

import pytest

from support.host import batch, gdb_args
from support.orin import ADDRESS
from support.target import TARGET
from support.tools import compile_c, run, wait_until

pytestmark = pytest.mark.feature("`attach` and its endings")
TRAP_SIZE = len(TARGET.trap)


def status_of(orin, pid):
    return dict(line.split(":\t", 1) for line in orin.board.path(f"/proc/{pid}/status").read_text().splitlines())


def assert_runs_on(orin, pid):
    """It is free, and goes through both places that had breakpoints."""
    wait_until(lambda: status_of(orin, pid)["TracerPid"] == "0")
    orin.assert_clean()
    orin.sh(f"kill -USR1 {pid}")
    before = int(status_of(orin, pid)["voluntary_ctxt_switches"])
    wait_until(lambda: int(status_of(orin, pid)["voluntary_ctxt_switches"]) > before + 20)
    assert status_of(orin, pid)["State"][0] in "RS"


def kill_job(orin, pick, name="KILL"):
    workers = sorted(pid for pid, line in orin.session_processes().items() if "jetson-debug-worker debug" in line)
    server = [pid for pid, line in orin.session_processes().items() if "cuda-gdbserver" in line]
    pid = dict(keeper=workers[0], worker=workers[1], server=server[0])[pick]
    orin.sh(f"kill -{name} {pid}")
    return pid


ENDINGS = {
    "killed debugger": lambda orin, host, gdb: os.kill(gdb.gdb_pid(), signal.SIGKILL),
    "killed command line": lambda orin, host, gdb: gdb.process.kill(),
    "cut link": lambda orin, host, gdb: run("ip", "link", "set", "out0", "down"),
    "stop": lambda orin, host, gdb: host("stop", json.loads(host("sessions", "--json").stdout)["sessions"][0]["id"]),
    "revoked token": lambda orin, host, gdb: orin.sh(f"jetson-debug token revoke {host.made['id']}"),
    "killed agent": lambda orin, host, gdb: orin.sh(f"kill -KILL {orin.agent_pid()}"),
    "stopped unit": lambda orin, host, gdb: orin.sh("systemctl stop 'jetson-debug-broker@*'"),
    "killed keeper": lambda orin, host, gdb: kill_job(orin, "keeper"),
    "killed worker": lambda orin, host, gdb: kill_job(orin, "worker"),
    "killed server": lambda orin, host, gdb: kill_job(orin, "server"),
    "hung server": lambda orin, host, gdb: (kill_job(orin, "server", "STOP"), gdb.process.kill()),
}


@pytest.mark.chosen("killed debugger-stopped", "killed server-running")
@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_the_target_survives(orin, paired, ending, running):
    if ending == "cut link":
        orin.configure("link-timeout = 2")
    pid = orin.spawn("/opt/spin threads")
    commands = ["set breakpoint always-inserted on", "break rarely", "tbreak tick", "continue", "echo held\\n"]
    with paired.start("attach", *gdb_args(*commands, batch=False), pid) as gdb:
        gdb.expect("held")
        if running:
            before = int(status_of(orin, pid)["voluntary_ctxt_switches"])
            gdb.type("continue")
            wait_until(lambda: int(status_of(orin, pid)["voluntary_ctxt_switches"]) > before + 20)
        elif ending != "killed server":
            # Nothing can be done in time about a trap that is hit the moment that the server dies.
            gdb.type("break tick")
            gdb.expect("Breakpoint 3 at")
        ENDINGS[ending](orin, paired, gdb)
        assert_runs_on(orin, pid)


def test_the_server_outlives_the_reader_of_its_messages(orin, paired, stage):
    """Stopped at a trap, the target's program counter is right only in the server, until that has detached."""
    library = compile_c("station", stage / "motor.o", "-c", "-DLIBRARY")
    pid = orin.spawn(orin.put(compile_c("station", stage / "station", library), "/opt/station"))
    with paired.start("attach", *gdb_args("set breakpoint always-inserted on", "break count", batch=False), pid) as gdb:
        gdb.type("continue")
        gdb.expect("Breakpoint 1, count")
        kill_job(orin, "worker")
        orin.assert_clean()
    turns = orin.board.path("/tmp/turns")
    before = int(turns.read_text())
    wait_until(lambda: int(turns.read_text()) > before + 10)


def test_run_after_an_attach(orin, paired):
    pid = orin.spawn("/opt/spin")
    commands = ["detach", "set remote exec-file /opt/spin", "break tick", "run"]
    assert "Breakpoint 1, tick ()" in paired.debug("attach", pid, commands=commands)
    assert_runs_on(orin, pid)


def test_attach_by_name_and_detach(orin, paired):
    pid = orin.spawn("/opt/spin")
    for _ in range(2):
        assert "Breakpoint 1, tick ()" in paired.debug("attach", "spin", commands=["break tick", "continue", "detach"])
    assert_runs_on(orin, pid)
    assert "no process on orin is called" in paired("attach", "absent", check=False).stderr


def test_ctrl_c_stops_an_attached_process_without_ending_it(orin, paired):
    pid = orin.spawn("/opt/spin")
    with paired.start("attach", *gdb_args("echo held\\n", "continue"), pid) as gdb:
        gdb.expect("held")
        before = int(status_of(orin, pid)["voluntary_ctxt_switches"])
        wait_until(lambda: int(status_of(orin, pid)["voluntary_ctxt_switches"]) > before + 20)
        os.kill(gdb.gdb_pid(), signal.SIGINT)
        gdb.expect("received signal SIGINT")
        assert gdb.process.wait(30) == 0
    assert_runs_on(orin, pid)


def test_the_target_is_stopped_only_once_a_debugger_connects(orin):
    pid = orin.spawn("/opt/spin")
    api = orin.api()
    session = api.start(pid=pid)
    assert status_of(orin, pid)["TracerPid"] == "0"
    with api.upgrade(session) as remote:
        assert remote.ask("?").startswith("T") and status_of(orin, pid)["State"].startswith("t")
        assert api.post("/sessions", pid=pid).problem == (409, "busy")
    assert_runs_on(orin, pid)


def test_an_attach_is_judged_by_its_target(orin):
    ordinary, powerful = orin.api(), orin.api("nvidia", "--allow-root")
    refused = ordinary.post("/sessions", pid=orin.spawn("/opt/spin", groups="video render"))
    assert refused.problem == (422, "not-ready") and "cannot open /dev/nvgpu/igpu0/dbg" in refused.json["detail"]
    orin.sh("systemctl stop target")

    pid = orin.spawn("-E TMPDIR=/var/tmp /opt/spin", "other")
    assert ordinary.post("/sessions", pid=pid).problem == (403, "root-not-allowed")
    assert ordinary.post("/sessions", pid=pid, force=True).problem == (422, "not-ready")
    session = powerful.start(pid=pid)
    assert (session["privilege"], session["uid"]) == ("root", 1001) and "another account" in session["privilege_reason"]
    with powerful.upgrade(session) as remote:
        remote.ask("?")
        assert orin.sh("ls /var/tmp/cuda-dbg").stdout
    assert powerful.ended(session) and not orin.board.path("/var/tmp/cuda-dbg").exists()


@pytest.mark.chosen("other-1001")
@pytest.mark.parametrize("user, uid", [("other", "1001"), ("root", "0")])
def test_an_attach_to_another_account_has_its_ids_and_few_capabilities(orin, host, user, uid):
    trace, read, override, own_and_kill = 1 << 19, 1 << 2, 1 << 1, 1 << 0 | 1 << 5
    host.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
    pid = orin.spawn("/opt/spin", user)
    with host.start("attach", "--on-board", "-ex", "echo held\\n", pid) as gdb:
        gdb.expect("held")
        processes = {each: (line, status_of(orin, each)) for each, line in orin.session_processes().items()}
        for line, status in processes.values():
            allowed = trace | read
            if "jetson-debug-worker" in line.split()[0]:
                allowed |= override | own_and_kill
            elif "cuda-gdbserver" in line:
                allowed = trace | (override if user == "root" else 0)
            assert (set(status["Uid"].split()), int(status["CapPrm"], 16)) == ({uid}, allowed), line
        # The target's account can reach neither the debugger, nor its files, nor its terminal.
        debugger = max(each for each, (line, _) in processes.items() if " -iex " in line and "worker" not in line[:60])
        folder = orin.sh("ls -d /tmp/jetson-debug-scratch.*/own").stdout.strip()
        terminal = orin.sh(f"readlink /proc/{debugger}/fd/1").stdout.strip()
        for command in (f"cat /proc/{debugger}/environ", f"ls {folder}", f"true < {terminal}"):
            assert "Permission denied" in orin.sh(command, "other", check=False).stderr
        gdb.type("quit")
        assert gdb.process.wait(60) == 0
    assert_runs_on(orin, pid)


@pytest.mark.parametrize("killed", ["worker", "server"])
def test_another_accounts_target_survives_too(orin, host, killed):
    host.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
    pid = orin.spawn("/opt/spin threads", "other")
    commands = ["set breakpoint always-inserted on", "break rarely", "echo held\\n", "call (int)sleep(1000)"]
    with host.start("attach", "--on-board", *batch(*commands), pid) as gdb:
        gdb.expect("held")
        wait_until(lambda: status_of(orin, pid)["State"][0] != "t")
        kill_job(orin, killed)
        gdb.process.wait(60)
    assert_runs_on(orin, pid)


def test_a_process_whose_file_was_replaced(orin, paired, stage):
    pid = orin.spawn(orin.put(stage / "spin", "/opt/replaced"))
    orin.put(stage / "hello", "/opt/replaced")
    assert "Breakpoint 1, tick ()" in paired.debug("attach", pid, commands=["break tick", "continue"])


def test_a_session_that_has_detached_leaves_the_next_ones_breakpoints(orin, paired):
    pid = orin.spawn("/opt/spin")
    commands = ["set breakpoint always-inserted on", "break rarely"]
    with paired.start("attach", *gdb_args(*commands, "detach", batch=False), pid) as first:
        first.expect("detached")
        with paired.start("attach", *gdb_args(*commands, "echo held\\n", *["continue"] * 2), pid) as second:
            second.expect("held")
            first.type("quit")
            first.process.wait(30)
            orin.sh(f"kill -USR1 {pid}")
            second.expect("Breakpoint 1, rarely")
            assert second.process.wait(30) == 0
    assert_runs_on(orin, pid)


def test_a_detached_session_repairs_nothing(orin):
    pid, api = orin.spawn("/opt/spin"), orin.api()
    address = int(orin.board.path(f"/proc/{pid}/maps").read_text().split("-")[0], 16)
    sessions = [api.start(pid=pid) for _ in range(2)]
    with api.upgrade(sessions[0]) as first:
        # In extended mode the server outlives the detach.
        first.ask("?")
        place = f"{address:x},{TRAP_SIZE}"
        assert [first.ask(body) for body in ("!", f"Z0,{place}", f"z0,{place}", "D")] == ["OK"] * 4
        second = api.upgrade(sessions[1])
        assert second.ask("?").startswith("T") and second.ask(f"Z0,{place}") == "OK"
    api.ended(sessions[0])
    with second:
        peek = f"dd if=/proc/{pid}/mem bs=1 skip={address} count={TRAP_SIZE} status=none | od -An -tx1"
        assert bytes.fromhex(orin.sh(peek).stdout) == TARGET.trap
    assert_runs_on(orin, pid)


@pytest.mark.parametrize("non_stop", [False, True])
def test_ctrl_c_spares_the_targets_process_group(orin, non_stop):
    pid, api = orin.spawn("sh -c 'env --default-signal sleep 600 & exec /opt/spin'"), orin.api()
    wait_until(lambda: orin.sh("pgrep -x sleep && pgrep -x spin", check=False).returncode == 0)
    with api.upgrade(api.start(pid=pid)) as remote:
        if non_stop:
            assert remote.ask("QNonStop:1") == "OK" and remote.ask("?").startswith("T")
            assert remote.ask("vStopped") == remote.ask("vCont;c") == "OK"
            remote.send("vCtrlC")
        else:
            remote.ask("?")
            remote.connection.sendall(b"$c#63\x03")
        wait_until(lambda: orin.sh(f"ps -o stat= {pid}").stdout.startswith("t"))
        assert orin.sh("ps -o stat= -C sleep", check=False).stdout.startswith("S")
        heard = bytearray()
        wait_until(lambda: heard.extend(remote.connection.recv(65536)) or b"T02" in heard)
    assert_runs_on(orin, pid)
    assert orin.sh("ps -o stat= -C sleep").stdout.startswith("S")


def test_a_process_that_gdb_itself_attaches_to_is_let_go_too(orin):
    pid, api = orin.spawn("/opt/spin"), orin.api()
    address = int(orin.board.path(f"/proc/{pid}/maps").read_text().split("-")[0], 16)
    with api.upgrade(api.start(pid=pid)) as remote:
        remote.ask("?")
        assert remote.ask("!") == "OK" and remote.ask("vAttach;1") == "E01" and remote.ask("D") == "OK"
        assert remote.ask(f"vAttach;{pid:x}").startswith("T") and remote.ask(f"Z0,{address:x},{TRAP_SIZE}") == "OK"
    assert_runs_on(orin, pid)
    assert orin.sh(f"dd if=/proc/{pid}/mem bs=1 skip={address} count=4 status=none").stdout == "\x7fELF"


def test_a_process_in_a_chroot_gets_its_own_libraries(orin, host):
    host.pair("10.77.0.2", orin.token("nvidia", "--allow-root"))
    orin.sh(
        """set -e; rm -rf /srv/jail; mkdir -p /srv/jail/tmp; cd /srv/jail; chmod 1777 tmp
        cp --parents -L /opt/spin $(ldd /opt/spin | grep -o '/[^ ]*') .; echo jail >> $(find . -name libc.so.6)"""
    )
    pid = orin.spawn("chroot --userspec=1001:1001 /srv/jail /opt/spin", user="root")
    wait_until(lambda: "spin" in orin.sh(f"readlink /proc/{pid}/exe").stdout)
    output = host.debug("attach", "--force", pid, commands=["break tick", "continue", "detach"])
    assert "Breakpoint 1, tick ()" in output
    assert [path.read_bytes()[-5:] for path in host.sysroot().rglob("libc.so.6")] == [b"jail\n"]
    assert_runs_on(orin, pid)


def test_the_advice_for_a_process_is_not_that_for_its_account(orin):
    orin.sh("usermod -aG debug,render,video other")
    pid = orin.spawn("setpriv --reuid other --regid other --groups video,render /opt/spin", user="root")
    wait_until(lambda: "spin" in orin.sh(f"readlink /proc/{pid}/exe").stdout)
    checks = orin.api("other").post("/sessions", pid=pid).json["checks"]
    fix = next(check["fix"] for check in checks if check["id"] == "gpu.debug-access")
    assert "SupplementaryGroups=debug" in fix["advice"]
    assert fix["commands"] == ["sudo setfacl -m u:1001:rw /dev/nvgpu/igpu0/dbg"]


def test_a_sleep_does_not_inherit_the_time_of_an_abandoned_call(orin, paired):
    pid = orin.spawn("/opt/spin")
    with paired.start("attach", *gdb_args("echo calling\\n", "call (int) usleep(600000000)"), pid) as gdb:
        gdb.expect("calling")
        wait_until(lambda: orin.sh(f"ps -o stat= {pid}").stdout.startswith("S"))
        gdb.process.kill()
        orin.assert_clean()
    assert "Breakpoint 1, tick" in paired.debug("attach", pid, commands=["break tick", "continue"], timeout=30)
