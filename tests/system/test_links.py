"""A link that is reset, a host whose address changes, and a board that has moved."""
import contextlib
import json
import random
import signal
import socket
import ssl
import subprocess
import threading

import pytest

from support.gpu import compile_cuda, line_of
from support.host import Running, Terminal, batch, gdb_args
from support.link import ip, new_address
from support.orin import ADDRESS, OTHER_HOST
from support.project import script
from support.proxy import Resetter
from support.tools import PATIENCE, PROGRAMS, cuda_gdb, run, wait_until
from system.test_attach import assert_runs_on
from system.test_ide import Nsight, entry

pytestmark = pytest.mark.feature("Lost links and moved boards")
USB_ADDRESS = "192.168.55.1"


@pytest.fixture
def proxy(orin, host):
    """`host` reaches the board through this."""
    host.made = orin.token()
    with Resetter(ADDRESS, host.made["port"]) as resetter:
        host.pair(f"127.0.0.1:{resetter.port}", host.made)
        yield resetter


def test_200_resets_lose_and_repeat_nothing(host, proxy):
    """One in four comes early enough to hit the handshake or the upgrade."""
    chance = random.Random(27)
    data = chance.randbytes(12 << 20)
    app = script(host.folder / "app", "tee /dev/stderr; exit 9")
    host("exec", app, check=False)
    proxy.budgets = [20000] + [chance.randrange(1, chance.choice([5000, 90000, 90000, 90000])) for _ in range(199)]
    done = host("exec", app, input=data, check=False, timeout=300 * PATIENCE)
    assert (done.returncode, proxy.resets) == (9, 200), done.stderr[-300:]
    assert done.stdout == data and done.stderr == data


@pytest.mark.parametrize("options", ["--force", "--fetch=result", "--detach"])
def test_a_reset_at_any_point_of_a_start_runs_the_program_once(orin, host, proxy, options):
    app = script(host.folder / "app", "echo once >> $HOME/count; echo said; echo $1 > result; exit 3")
    ran = 0
    for budget in range(100, 6000, 250):
        proxy.budgets = [budget]
        done = host("exec", options, app, budget, check=False)
        if options == "--detach":
            proxy.budgets = []
            done = host("resume", done.stdout.strip() or done.stderr, check=False)
        assert (done.returncode, done.stdout, done.stderr) == (3, "said\n", ""), budget
        assert options != "--fetch=result" or (host.folder / "result").read_text() == f"{budget}\n"
        ran += 1
    assert proxy.resets > 10 and orin.sh("cd /home/nvidia; wc -l < count; rm count").stdout == f"{ran}\n"


def test_a_reset_in_the_handshake_of_a_start_that_sends_nothing(host, proxy):
    proxy.budgets = [100, 600]
    assert host("exec", "--remote", "echo", "said").stdout == "said\n" and proxy.resets == 2


@pytest.mark.parametrize("side", ["--on-board", "--on-host"])
def test_a_debugger_steps_through_resets(host, proxy, side):
    program = compile_cuda("pipeline")
    commands = [f"break {line_of('int brighter')}", "continue", "echo held\\n"]
    with host.start("run", side, *gdb_args(*commands, batch=False), program, "--", "once") as gdb:
        gdb.expect("held")
        for turn in range(1, 6):
            proxy.reset()
            gdb.type(f"print gain + {turn}")
            gdb.expect(f"${turn} = {3 + turn}")
        gdb.type("delete 1\ncontinue")
        gdb.expect("exited normally")
        assert gdb.output().count("kernel: no error") == 1 and "the link to orin is back" in gdb.output()


@pytest.mark.chosen("--on-board", on="jetpack5")
@pytest.mark.parametrize("side", ["--on-board", "--on-host"])
def test_a_kernels_breakpoint_survives_a_new_address(orin, paired, side):
    commands = [f"tbreak {line_of('int brighter')}", "continue", "echo held\\n"]
    options = [side, "--sources", PROGRAMS, *gdb_args(*commands, batch=False)]
    with paired.start("run", *options, compile_cuda("pipeline"), "--", "once") as gdb:
        gdb.expect("held")
        with new_address():
            gdb.type("next\nprint gain\ncontinue")
            gdb.expect("exited normally")
            gdb.type("quit")
            assert gdb.process.wait(30) == 0
    assert "pixels[index] = brighter;" in gdb.output() and "$1 = 3" in gdb.output(), gdb.output()


def test_an_ide_goes_on_after_a_reset(host, proxy):
    with Nsight(entry(host, "--sources", PROGRAMS, compile_cuda("pipeline")), host) as gdb:
        gdb.run_to(line_of("int brighter"))
        proxy.reset()
        assert gdb.ask("-data-evaluate-expression gain") == 'done,value="3"'


def test_an_ide_with_the_hosts_debugger_goes_on_too(host, proxy, stage):
    (host.folder / "app.gdb").write_text(host("ide", "gdbinit", stage / "hello").stdout)
    with Running([cuda_gdb(), "-nx", "-x", "app.gdb", "-ex", "break checkpoint", "-ex", "continue"], host) as gdb:
        gdb.expect("Breakpoint 1, ")
        proxy.cut()
        gdb.type("print answer\ncontinue")
        gdb.expect("Connecting again")
        proxy.shut = False
        gdb.expect("exited with code 07")
        assert "$1 = 42" in gdb.output()


@pytest.mark.parametrize("words", [["exec"], ["run", "-ex", "continue"]], ids=["exec", "run"])
def test_a_person_at_a_terminal_can_give_up(orin, host, proxy, words):
    with Terminal(host, *words, script(host.folder / "app", "echo ready; exec sleep 600")) as terminal:
        terminal.expect("ready")
        proxy.cut()
        terminal.expect("~. at the start of a line gives up")
        wait_until(lambda: terminal.keys("Enter", "~.") or "exit code 129" in terminal.screen())
    orin.sh("systemctl restart jetson-debug-agent")


def test_without_a_terminal_ctrl_c_gives_up(orin, host, proxy):
    with host.start("exec", script(host.folder / "app", "echo ready; exec sleep 600")) as running:
        running.expect("ready")
        proxy.cut()
        wait_until(lambda: running.process.send_signal(signal.SIGINT) or running.process.poll() is not None)
        assert running.process.returncode in (130, -signal.SIGINT)
    orin.sh("systemctl restart jetson-debug-agent")


def test_a_terminal_is_told_and_typing_goes_on(host, proxy):
    app = script(host.folder / "app", 'echo up; read word; echo "got $word"')
    with Terminal(host, "exec", app) as terminal:
        terminal.expect("up")
        proxy.cut()
        terminal.expect("the link to orin is lost. Connecting again, for up to 600 s")
        assert "link lost" in wait_until(lambda: direct_list(host))
        terminal.keys("late", "Enter")
        proxy.shut = False
        terminal.expect("exit code 0")
        assert "the link to orin is back" in terminal.screen() and "got late" in terminal.screen()


def direct_list(host):
    host.pair(ADDRESS, host.made, "direct")
    listed = host("sessions", "--board", "direct").stdout
    return listed if "link lost" in listed else None


def test_a_token_that_was_revoked_meanwhile_gets_nothing_more(orin, host, proxy):
    app = script(host.folder / "app", "echo up; trap 'echo secret' HUP; sleep 600 & wait")
    with host.start("exec", app) as running:
        running.expect("up")
        proxy.cut()
        orin.sh(f"jetson-debug token revoke {host.made['id']}")
        orin.assert_clean()
        proxy.shut = False
        assert running.process.wait(30) == 125
    assert "token was revoked" in running.output() and "secret" not in running.output()


def test_only_its_own_token_takes_a_stream_over(orin, paired):
    with paired.start("exec", script(paired.folder / "app", "echo up; read line; echo $line")) as running:
        running.expect("up")
        (session,) = json.loads(paired("sessions", "--json").stdout)["sessions"]
        upgrade = {"Connection": "Upgrade", "Upgrade": "jetson-debug-stdio"}
        assert orin.api().get(f"/sessions/{session['id']}/stdio?lasting=1", **upgrade).status == 404
        running.type("still mine")
        assert running.process.wait(30) == 0 and running.output() == "up\nstill mine\n"


@pytest.mark.parametrize("side", ["--on-board", "--on-host"])
def test_an_attached_process_is_not_kept_waiting_after_a_reset(orin, host, proxy, side):
    orin.configure("link-timeout = 2\nlaunch-link-timeout = 600")
    pid = orin.spawn("/opt/spin")
    with host.start("attach", side, "-ex", "echo held\\n", pid) as gdb:
        gdb.expect("held")
        proxy.cut()
        assert_runs_on(orin, pid)
        gdb.expect("The board lets the process go")


def test_what_a_program_wrote_while_the_host_was_away_comes_after_its_end(orin, host, proxy):
    app = script(host.folder / "app", "echo up; until [ -e /tmp/go ]; do sleep 0.05; done; seq 5000; exit 4")
    with host.start("exec", app) as running:
        running.expect("up")
        proxy.cut()
        orin.sh("touch /tmp/go")
        orin.assert_clean()
        orin.sh("rm /tmp/go")
        proxy.shut = False
        assert running.process.wait(30) == 4
    assert running.output().split() == ["up", *map(str, range(1, 5001))]


def test_a_killed_command_is_no_lost_link(orin, paired):
    """The board would wait ten minutes for that. With input unread, the kernel resets the connection."""
    with subprocess.Popen(
        [paired.cli, "exec", "--remote", "yes"], env=paired.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"y\n"
        process.kill()
    orin.assert_clean()


@contextlib.contextmanager
def stranger(folder, port):
    """A TLS server with another key, at OTHER_HOST. Gives a list of what each caller has sent it."""
    key = folder / "stranger.pem"
    run(*"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x".split(), "-keyout", key, "-out", key)
    context, heard = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(key)

    def serve():
        with contextlib.suppress(OSError):
            while connection := listener.accept()[0]:
                heard.append(b"")
                with contextlib.suppress(OSError), context.wrap_socket(connection, server_side=True) as tls:
                    heard[-1] += tls.recv(9999)

    with socket.create_server((OTHER_HOST, port)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield heard
        listener.shutdown(socket.SHUT_RDWR)


def left(paired, address):
    """As if it had been paired there."""
    path = paired.config / "orin.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "host": address, "paired_host": address}))


def with_names(host, lines, *words, **options):
    """Runs a command on a host that resolves these names."""
    (host.folder / "hosts").write_text(lines)
    become = ["unshare", "-m", "sh", "-ec", 'mount --bind hosts /etc/hosts; exec "$@"', "sh"]
    return run(*become, host.cli, *words, env=host.env, cwd=host.folder, **options)


def address_of(host):
    return json.loads(host("boards", "--json").stdout)["boards"][0]["host"]


def test_a_board_is_found_at_its_local_name_and_whoever_has_its_address_gets_nothing(orin, paired):
    name = orin.sh("hostname -s").stdout.strip() + ".local"
    left(paired, OTHER_HOST)
    with stranger(paired.folder, paired.made["port"]) as heard:
        refused = with_names(paired, f"{OTHER_HOST} {name}\n", "exec", "--remote", "true", check=False)
        assert refused.returncode == 125 and "key" in refused.stderr and address_of(paired) == OTHER_HOST
        assert with_names(paired, f"{ADDRESS} {name}\n", "exec", "--remote", "echo", "here").stdout == "here\n"
        assert len(heard) >= 3 and not any(heard)
    assert address_of(paired) == name


def test_a_session_follows_the_board_to_its_usb_address_and_back(orin, paired):
    swap = "ip addr add {}/24 dev host0; ip addr del {}/24 dev host0"
    ip("addr add 192.168.55.100/24 dev out0")
    with paired.start("exec", "--remote", "cat") as running:
        try:
            running.type("before")
            running.expect("before")
            orin.sh(swap.format(USB_ADDRESS, ADDRESS))
            running.type("after")
            running.expect("after")
            assert address_of(paired) == USB_ADDRESS
            running.process.stdin.close()
            assert running.process.wait(30) == 0 and running.output() == "before\nafter\n"
        finally:
            orin.sh(swap.format(ADDRESS, USB_ADDRESS), check=False)
            ip("addr del 192.168.55.100/24 dev out0")
    assert "exited normally" in paired("run", "--remote", *batch("continue"), "true").stdout
    assert address_of(paired) == ADDRESS
