"""The entries of `ide vscode`, driven with the commands that Nsight's adapter gives to gdb."""
import json
import re

import pytest

from support.gpu import Device, compile_cuda, line_of
from support.host import Running
from support.project import script
from support.tools import PROGRAMS, compile_c, cuda_gdb, run

pytestmark = pytest.mark.feature("Scripts, projects and `ide`")


def entry(host, *words):
    return json.loads(host("ide", "vscode", *words).stdout)["configurations"][0]


class Nsight(Running):
    def __init__(self, launch, host):
        assert (launch["type"], launch["request"]) == ("cuda-gdb", "launch")
        assert launch["debuggerPath"].endswith("cuda-gdb")
        super().__init__([launch["debuggerPath"], "--interpreter=mi2"], host)
        self.asked, self.program = 0, launch["program"]

    def ask(self, command):
        self.asked += 1
        self.type(f"{self.asked}{command}")
        self.expect(f"\n{self.asked}^")
        return re.search(rf"^{self.asked}\^(.*)", self.output(), re.M)[1]

    def run_to(self, place):
        for command in (
            "-gdb-set non-stop off",
            "-gdb-set mi-async on",
            f'-file-exec-and-symbols "{self.program}"',
            "-enable-pretty-printing",
            f"-break-insert {place}",
        ):
            assert self.ask(command).startswith("done"), self.output()
        assert self.ask("-exec-run") == "running", self.output()
        self.expect('reason="breakpoint-hit"')


def test_the_default_entry_stops_in_a_kernel_with_the_boards_debugger(paired):
    with Nsight(entry(paired, "--sources", PROGRAMS, compile_cuda("pipeline")), paired) as gdb:
        gdb.run_to(line_of("int brighter"))
        assert f'fullname="{PROGRAMS}/pipeline.cu"' in gdb.ask("-stack-list-frames")


@pytest.mark.chosen()
@pytest.mark.needs("cuda-gdb 12")
def test_an_entry_attaches_pauses_and_lets_go(orin, paired):
    """cuda-gdb 11.2 aborts at the breakpoint if the attach has found a kernel running."""
    program = compile_cuda("pipeline")
    device = Device(orin, orin.spawn(orin.put(program, "/opt/mine/pipeline") + " forever"))
    with Nsight(entry(paired, "--attach", "--force", "--env", "UNUSED=1", program), paired) as gdb:
        gdb.run_to(line_of("int brighter"))
        assert gdb.ask("-break-delete") == "done" and gdb.ask("-exec-continue") == "running"
        assert gdb.ask("-exec-interrupt") == "done"
        gdb.expect('signal-name="SIGINT"')
        assert gdb.ask("-exec-run").startswith("error") and gdb.ask("-exec-continue") == "running"
        assert gdb.ask("-gdb-exit") == "exit"
        gdb.process.wait(30)
        assert "Invalid remote reply" not in gdb.output()
    assert device.left() == {}


def test_a_program_of_the_boards_needs_no_path(paired):
    with Nsight(entry(paired, "--remote", "sleep", "0"), paired) as gdb:
        gdb.run_to("exit")
    refused = paired("ide", "vscode", "--on-host", "--remote", "sleep", check=False)
    assert refused.returncode == 2 and "exec --remote which sleep" in refused.stderr


def test_an_ide_hears_why_nothing_starts_and_can_leave(paired, stage):
    launch = entry(paired, stage / "hello")
    paired("unpair", "orin")
    with Nsight(launch, paired) as gdb:
        assert re.match("error.*orin", gdb.ask("-gdb-set non-stop off")) and gdb.ask("-gdb-exit") == "exit"


def test_a_hosts_debugger_of_another_name_gets_one_that_nsight_takes(paired, stage):
    other = script(paired.folder / "my gdb-12", f'exec {cuda_gdb()} "$@"')
    launch = entry(paired, "--gdb", other, stage / "hello")
    assert launch["type"] == "cuda-gdbserver" and launch["debuggerPath"].endswith("cuda-gdb")
    assert run(launch["debuggerPath"], "--version").stdout == run(cuda_gdb(), "--version").stdout


def test_a_name_replaces_our_entry_and_never_another(robot):
    path = script(robot.top / ".vscode/launch.json", "")
    path.write_text('{"configurations": [{"name": "mine"}]}')
    compile_c("hello", robot.top / "app")
    for words in (["--on-host"], [], ["--attach"]):
        robot("ide", "vscode", "--add", "--name", 'the "app"', *words, "app")
    ours, mine = json.loads(path.read_text())["configurations"]
    assert ours["name"] == 'the "app"' and mine == {"name": "mine"}
    assert " attach --on-board " in (robot.top / ours["debuggerPath"].split("/", 1)[1]).read_text()
    before, refused = path.read_text(), robot("ide", "vscode", "--add", "--name", "mine", "app", check=False)
    assert refused.returncode == 2 and "not ours" in refused.stderr and path.read_text() == before
