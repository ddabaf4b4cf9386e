"""pair, run, pipe and ide: from a build on the host to a breakpoint on the board."""
import json
import os
import pty
import shlex
import socket
import subprocess

import pytest

from support.dap import Adapter
from support.host import Host, Terminal, gdb_args
from support.orin import ADDRESS, DEBUGGER_PACKAGE
from support.proxy import Throttle
from support.target import TARGET
from support.tools import GNU_GDB, checks, compile_c, cuda_gdb, run, shown, wait_until

pytestmark = pytest.mark.feature("`pair`, and the host's debugger")
AWKWARD = [
    "two words",
    "",
    'it\'s "quoted"',
    "$HOME ${env:X} `id` $(touch pwned)",
    "line\nshell touch pwned",
    "größe ✓",
    "%41",
]


def test_pair_run_rebuild_and_run_again(orin, host, ssh):
    done = host("pair", "nvidia@lab", *ssh)
    assert "It is ready" in done.stdout and "jd_" not in done.stdout + done.stderr
    assert (host.config / "lab.json").stat().st_mode & 0o777 == 0o600
    source = host.folder / "app.c"
    for name in ("first", "second"):
        source.write_text(f"int {name}(int n) {{ return n; }}\nint main(void) {{ return {name}({len(name)}); }}\n")
        run("gcc", "-g", source, "-o", host.folder / "app")
        assert f"Breakpoint 1, {name} (n={len(name)})" in host.debug(
            "run", "./app", commands=[f"break {name}", "continue"]
        )


def test_pair_gives_sudo_a_terminal_for_its_password(orin, host, ssh):
    orin.board.file("/etc/sudoers.d/nvidia", "nvidia ALL=(ALL) ALL\n", "440")
    orin.sh("echo nvidia:sesame | chpasswd")
    assert "terminal" in host("pair", f"nvidia@{ADDRESS}", *ssh, check=False).stderr
    with Terminal(host, "pair", f"nvidia@{ADDRESS}", *ssh) as terminal:
        terminal.expect("password for nvidia")
        terminal.keys("sesame", "Enter")
        terminal.expect("exit code 0")
        assert "jd_" not in terminal.screen() and "sesame" not in terminal.screen()


def test_pair_says_when_the_board_needs_root(orin, host, ssh, stage):
    orin.board.apply("node root:root 0600 /dev/nvgpu/igpu0/dbg")
    assert "--allow-root" in host("pair", f"nvidia@{ADDRESS}", *ssh).stdout
    refused = host("run", stage / "hello", check=False)
    assert refused.returncode == 2 and "--allow-root" in refused.stderr and "udev" in refused.stderr
    assert "It is ready" in host("pair", f"nvidia@{ADDRESS}", "--allow-root", *ssh).stdout
    output = host.debug("run", stage / "hello", commands=["continue"])
    assert "runs as root: only root can open" in output and "uid=0 node=open" in output


def test_pair_stores_only_what_works(orin, host):
    made = orin.token()
    for wrong, cause in [
        ({**made, "token": "jd_0"}, "revoked"),
        ({**made, "pin": "sha256//" + "A" * 43 + "="}, "key"),
        ({**made, "pin": None}, '"pin"'),
        ({**made, "pin": "/etc/passwd"}, '"pin"'),
        ({**made, "port": 8347}, "apt install jetson-debug-agent"),
    ]:
        done = host("pair", ADDRESS, "--from", "-", input=json.dumps(wrong), check=False)
        assert done.returncode == 2 and cause in done.stderr
    assert json.loads(host("boards", "--json").stdout) == {"boards": []}
    (host.folder / "token.json").write_text(json.dumps(made, indent=1).replace("\n", "\r\n"), "utf-16")
    host("pair", ADDRESS, "--from", "token.json")
    assert made["token"] not in host("boards").stdout + host("boards", "--json").stdout
    assert made["id"] in host("unpair", ADDRESS).stdout and not list(host.config.iterdir())


def test_two_boards_can_share_an_address_and_a_changed_key_is_refused(serve, host):
    first, second = serve(), serve("xavier-jetpack5")
    host.pair("127.0.0.1", first.token(), "one")
    host.pair("127.0.0.1", second.token(), "two")
    assert "--board" in host("sessions", check=False).stderr
    table = host("status").stdout.splitlines()
    assert [line.split()[:3] for line in table[1:]] == [["one", "ready", "tegra234"], ["two", "ready", "tegra194"]]
    again = host("pair", "127.0.0.1", "--name", "one", "--from", "-", input=json.dumps(second.token()), check=False)
    assert again.returncode == 2 and "unpair one" in again.stderr

    stored = json.loads((host.config / "one.json").read_text())
    (host.config / "one.json").write_text(json.dumps({**stored, "port": second.https}))
    swapped = host("status", "one", check=False)
    assert swapped.returncode == 2 and "(two)" in swapped.stderr and "unpair one" in swapped.stderr
    assert "refused" not in second.log()


def test_status_needs_no_pairing_and_asks_boards_in_parallel(serve, host):
    ready, blocked = (f"127.0.0.1:{agent.http}" for agent in (serve(), serve("orin-jetpack6", "remove /dev/nvgpu")))
    assert json.loads(host("status", ready, "--json").stdout)["subject"]["user"] is None
    assert host("status", ready, blocked, check=False).returncode == 1
    assert "12.2" in host("status", ready, "--gdb", cuda_gdb("12.2"), check=False).stdout
    # Neither of these answers until both have been called.
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    with host.start("status", "--json", ready, *(f"127.0.0.1:{each.getsockname()[1]}" for each in listeners)) as asking:
        for listener in listeners:
            listener.settimeout(5)
        for connection in [listener.accept()[0] for listener in listeners]:
            connection.close()
        assert asking.process.wait(60) == 2
        assert [board["report"] is None for board in json.loads(asking.output())["boards"]] == [False, True, True]


def test_run_behaves_as_it_does_locally(paired, stage):
    program = paired.folder / "odd $name 'x' \"y\"\nü"
    program.write_bytes((stage / "hello").read_bytes())
    (paired.folder / "input").write_text("typed\n")
    done = paired(
        "run",
        *gdb_args("continue", "run", "run other"),
        "--gdb-arg=-return-child-result",
        "--stdin",
        "input",
        "--env",
        "READ_INPUT=1",
        "--env",
        f"GREETING={AWKWARD[3]}",
        "--cwd",
        "/usr",
        program,
        "--",
        *AWKWARD,
        check=False,
    )
    assert done.returncode == 7, done.stderr
    assert shown(done.stdout, "arg") == AWKWARD * 2 + ["other"]
    assert shown(done.stdout, "greeting") == [AWKWARD[3]] * 3 and shown(done.stdout, "cwd") == ["/usr"] * 3
    assert shown(done.stdout, "read") == ["typed\n"] * 3
    assert not (paired.folder / "pwned").exists()


def test_run_loses_no_output_and_takes_piped_input(paired, stage):
    output = paired.debug(
        "run",
        "--env",
        "FLOOD=50000",
        "--env",
        "READ_INPUT=1",
        "--stdin",
        "-",
        stage / "hello",
        commands=["continue"],
        input="piped\n",
    )
    assert output.count("flood 0") == 50000 and shown(output, "read") == ["piped\n"]


@pytest.mark.parametrize("options", [[], ["--no-relay"]])
def test_a_second_run_in_one_gdb_gets_the_new_build(paired, options):
    compile_c("hello", paired.folder / "app")
    compile_c("hello", paired.folder / "next", "-DANSWER=43")
    commands = ["continue", "shell mv next app; touch -d tomorrow app", "run"]
    output = paired.debug("run", *options, "app", commands=commands)
    assert "with 42" in output and "with 43" in output


def test_only_what_differs_is_sent_and_it_belongs_to_the_account(orin, paired):
    for name in ("lib", "data"):
        (paired.folder / name).mkdir()
    compile_c("plugin", paired.folder / "lib/libplugin.so", "-shared", "-fPIC")
    compile_c("hello", paired.folder / "app", "-Wl,--no-as-needed", f"-L{paired.folder}/lib", "-lplugin")
    (paired.folder / "data/größe 1.txt").write_text("sent along\n")
    lacking = paired("run", "app", check=False)
    assert lacking.returncode == 2 and "libplugin.so is not found" in lacking.stderr and "--send" in lacking.stderr
    orin.assert_clean()
    assert (
        checks(json.loads(paired("inspect", "--board", "orin", "--json", "app", check=False).stdout))[
            "program.libraries"
        ]["state"]
        == "fail"
    )

    def stamps():
        orin.assert_clean()
        output = paired.debug(
            "run", "--send", "lib", "--send", "data", "--env", "READ=data/größe 1.txt", "app", commands=["continue"]
        )
        assert shown(output, "read") == ["sent along\n"]
        return orin.sh(
            "find /home/nvidia/.cache/*/trees/*/root -type f -printf '%u %i %C@ %f\n' | sort"
        ).stdout.splitlines()

    before = stamps()
    assert len(before) == 3 and all(line.startswith("nvidia ") for line in before)
    compile_c("plugin", paired.folder / "lib/libplugin.so", "-shared", "-fPIC", "-DEDITION=2")
    assert [line.split()[-1] for line in set(stamps()) - set(before)] == ["libplugin.so"]


def test_run_shows_the_programs_warnings_and_takes_a_remote_program(orin, paired):
    compile_c("hello", paired.folder / "app", "-s")
    assert "without -g" in paired.debug("run", "app", commands=["continue"])
    assert "checkpoint (answer=42)" in paired.debug(
        "run", "--remote", "/opt/hello", commands=["break checkpoint", "continue"]
    )


def test_the_debuggers_options_reach_it(orin, paired, stage):
    show = ["show cuda break_on_launch", "show cuda software_preemption"]
    (paired.folder / ".cuda-gdbinit").write_text("set cuda break_on_launch application\n")
    assert (
        "'none'" in paired("run", "--gdb-arg=-batch", "--gdb-arg=-ex", f"--gdb-arg={show[0]}", stage / "hello").stdout
    )
    output = paired.debug("run", "--break-on-launch", "--software-preemption", stage / "hello", commands=show)
    assert "'application'" in output and "debugging is on" in output
    refused = paired("attach", "--software-preemption", "1", check=False)
    assert refused.returncode == 2 and "rules out attaching" in refused.stderr
    orin.spawn("-E DISPLAY=:1 /opt/spin")
    assert shown(paired.debug("run", "--display", stage / "hello", commands=["continue"]), "display") == [":1"]


def test_a_mismatched_cuda_gdb_gets_our_message_before_any_launch(orin, paired, stage):
    old = Host(paired.folder, cuda_gdb("12.2").parent)
    through_pipe = ["-nx", "-batch", "-ex", f"target extended-remote | {paired.cli} pipe {stage}/hello"]
    for done in (
        paired("run", "--gdb", cuda_gdb("12.2"), stage / "hello", check=False),
        old("run", stage / "hello", check=False),
        run(cuda_gdb("12.2"), *through_pipe, env=old.env, check=False),
    ):
        assert done.returncode != 0 and "Can't kill process\n" not in done.stderr
        assert f"cuda-gdb is 12.2, but the board's cuda-gdbserver is {TARGET.debugger}" in done.stderr
        assert DEBUGGER_PACKAGE in done.stderr
    assert DEBUGGER_PACKAGE in Host(paired.folder)("run", stage / "hello", check=False).stderr
    assert "started" not in orin.journal()
    both = Host(paired.folder, f"{cuda_gdb('12.2').parent}:{cuda_gdb().parent}")
    assert "with 42" in both.debug("run", stage / "hello", commands=["continue"])


def test_a_cuda_gdb_that_does_not_start_is_named_with_the_reason(paired, stage):
    wrapper = paired.folder / "cuda-gdb"
    wrapper.write_text("#!/bin/sh\necho 'libncurses.so.5: cannot open shared object file' >&2; exit 127\n")
    wrapper.chmod(0o755)
    assert "does not start: libncurses.so.5" in paired("run", "--gdb", wrapper, stage / "hello", check=False).stderr


def test_a_plain_gdbserver_and_gnus_gdb(orin, paired, stage):
    assert "with 42" in paired.debug("run", "--gdb", GNU_GDB, stage / "hello", commands=["continue"])
    server = orin.board.path("/usr/bin/gdbserver") if TARGET.emulated else "/usr/bin/gdbserver"
    orin.configure(f"gdbserver = {orin.put(server, '/opt/gdbserver')}")
    assert "checkpoint (answer=42)" in paired.debug("run", stage / "hello", commands=["break checkpoint", "continue"])


def test_ctrl_c_stops_the_program_and_output_comes_before_the_prompt(paired, stage):
    with Terminal(paired, "run", *gdb_args("continue", batch=False), stage / "spin") as terminal:
        terminal.expect("spinning")
        terminal.keys("C-c")
        terminal.expect("received signal SIGINT")
        terminal.prompt()
        terminal.keys("quit", "Enter", "y", "Enter")
        terminal.expect("exit code 0")


def test_typed_lines_go_to_a_program_that_reads_and_otherwise_to_gdb(paired, stage):
    with Terminal(
        paired, "run", "--env", "READ_INPUT=1", *gdb_args("break checkpoint", "continue", batch=False), stage / "hello"
    ) as terminal:
        terminal.expect("cwd=")
        terminal.keys("hello", "Enter", "next", "Enter")
        terminal.expect("past the checkpoint")
        terminal.prompt()
        screen = terminal.screen()
        assert shown(screen, "read") == ["hello\n"]
        assert (
            screen.index("read=")
            < screen.index("Breakpoint 1, ")
            < screen.index("past the checkpoint with 42")
            < screen.rindex("(cuda-gdb)")
        )


def test_sessions_and_stop(orin, paired, stage):
    with paired.start("run", *gdb_args("continue"), stage / "spin") as running:
        running.expect("spinning")
        session = json.loads(paired("sessions", "--json").stdout)["sessions"][0]
        assert f"{session['id']}  connected  groups" in paired("sessions").stdout
        paired("stop", session["id"])
        running.expect("ended on the board (deleted)")
    assert paired("stop", "123456", check=False).returncode == 2
    orin.sh(f"jetson-debug token revoke {paired.made['id']}")
    assert f"jetson-debug pair nvidia@{ADDRESS}" in paired("run", stage / "spin", check=False).stderr


def test_an_unreachable_board_says_what_to_do(host):
    done = host("status", "10.77.9.9", check=False)
    assert done.returncode == 2 and "unreachable" in done.stderr and "cable" in done.stderr


@pytest.mark.needs("cuda-gdb 12.9")
def test_a_debug_adapter_stops_with_the_generated_launch_json(paired):
    compile_c("hello", paired.folder / "my app")
    launch = json.loads(paired("ide", "vscode", "--on-host", "my app", "--", *AWKWARD).stdout)["configurations"][0]
    assert (launch["type"], launch["request"], launch["debuggerPath"]) == ("cuda-gdbserver", "launch", str(cuda_gdb()))
    assert "${" not in json.dumps(launch)
    *settings, connect = launch["target"]["connectCommands"]
    with Adapter([launch["debuggerPath"], "-nx", "-i", "dap", launch["program"]], paired) as adapter:
        adapter.ask("initialize", adapterID="cuda-gdbserver")
        for command in [*settings, connect]:
            adapter.ask("evaluate", expression=command, context="repl")
        adapter.ask("setFunctionBreakpoints", breakpoints=[{"name": "checkpoint"}])
        adapter.ask("continue", threadId=1)
        assert adapter.variables_at_breakpoint()["answer"] == "42"


def test_the_generated_gdb_script_passes_awkward_arguments(paired):
    compile_c("hello", paired.folder / 'a "b" $c')
    (paired.folder / "script").write_text(
        paired("ide", "gdbinit", "--env", "GREETING=a b", 'a "b" $c', "--", *AWKWARD).stdout
    )
    done = run(
        cuda_gdb(),
        "-nx",
        "-batch",
        "-x",
        paired.folder / "script",
        "-ex",
        "break checkpoint",
        "-ex",
        "continue",
        env=paired.env,
        cwd=paired.folder,
    )
    assert "checkpoint (answer=42)" in done.stdout and "from remote target" not in done.stdout + done.stderr
    assert shown(done.stderr, "arg") == AWKWARD and shown(done.stderr, "greeting") == ["a b"]
    assert not (paired.folder / "pwned").exists()


def test_pipe_keeps_gdb_waiting_while_the_board_is_slow(orin, paired, stage):
    agent = orin.agent_pid()
    stall = subprocess.Popen(orin.command(f"kill -STOP {agent}; sleep 7; kill -CONT {agent}"))
    wait_until(lambda: orin.sh(f"ps -o state= -p {agent}").stdout.strip() == "T")
    done = run(
        cuda_gdb(),
        "-nx",
        "-batch",
        "-ex",
        "set sysroot /",
        "-ex",
        f"target remote | {shlex.quote(str(paired.cli))} pipe {stage}/hello",
        "-ex",
        "continue",
        stage / "hello",
        env=paired.env,
    )
    stall.wait()
    assert "with 42" in done.stderr


def test_a_long_upload_shows_a_bar_on_a_terminal_only(orin, host, stage):
    reader, writer = pty.openpty()
    with Throttle(ADDRESS, 8346) as port:
        host.pair(f"127.0.0.1:{port}", orin.token())
        command = [host.cli, "inspect", "--send", "big", stage / "hello"]
        (host.folder / "big").write_bytes(os.urandom(8 << 20))
        subprocess.run(command, env=host.env, cwd=host.folder, stdout=subprocess.DEVNULL, stderr=writer, check=True)
        os.close(writer)
        assert b"big [#" in os.read(reader, 65536)
        (host.folder / "big").write_bytes(os.urandom(8 << 20))
        assert host(*command[1:]).stderr == ""
