"""Several people on one board, and one who works on the board itself."""
import json
import re
import shutil

import pytest

from support.host import Host, batch
from support.orin import ADDRESS, HOST
from support.tools import CLI, TOP, run, wait_until

pytestmark = pytest.mark.feature("A shared board, and `pair localhost`")


@pytest.fixture
def person(orin, folder):
    def make(label, user, *options):
        (folder / label).mkdir()
        host = Host(folder / label)
        host.pair(ADDRESS, orin.token(user, "--label", label, *options))
        return host

    orin.sh("install -d -o other /home/other")
    return make


def test_who_is_doing_what(person):
    first = person("Zoë K", "nvidia")
    with first.start("exec", "--remote", "sh", "-c", "echo up; read private") as running:
        running.expect("up")
        for label, user, options, sees in (
            ("same account", "nvidia", [], True),
            ("other account", "other", [], False),
            ("admin", "other", ["--allow-root"], True),
        ):
            host = person(label, user, *options)
            table, document = host("sessions", "--all").stdout, host("sessions", "--all", "--json").stdout
            assert re.search(rf"Zoë K +nvidia +{HOST} +connected +\d{{4}}-", table)
            assert ("private" in table, "private" in document, "/sh" in document) == (sees,) * 3
            (session,) = json.loads(document)["sessions"]
            assert not session["own"] and "no such session" in host("stop", session["id"], check=False).stderr
        running.type("")
        assert running.process.wait(30) == 0
    assert "There are no sessions" in first("sessions", "--all").stdout


def test_the_list_of_all_is_as_described_and_takes_a_token(orin):
    orin.api().start(program="/opt/spin")
    assert len(orin.api("other").get("/sessions?all=1").json["sessions"]) == 1
    assert orin.public().get("/sessions?all=1").status in (401, 403)


def test_who_holds_the_gpu_or_the_process(orin, person):
    first, second = person("first", "nvidia"), person("second", "nvidia")
    pid = orin.spawn("/opt/spin")
    with first.start("attach", "--on-board", "-ex", "echo held\\n", pid) as gdb:
        gdb.expect("held")
        refused = second("attach", *batch("bt"), pid, check=False)
        assert re.search(rf"first \(nvidia\) from {HOST}, since \d{{4}}-", refused.stderr), refused.stderr


def test_who_holds_a_gpu_that_takes_one_session(serve, stage):
    agent = serve("nano", "own /dev/nvhost-dbg-gpu root:video 660")
    agent.api("dev", "--label", "first").start(program=str(stage / "spin"))
    refused = agent.api().post("/sessions", program=str(stage / "spin"))
    assert refused.problem == (409, "busy") and "first (dev) from 127.0.0.1, since" in refused.json["detail"]


@pytest.mark.parametrize("label", ["Ada's laptop; $(touch /tmp/label) # 1", " -x = \\ "])
def test_a_label_stays_text(orin, host, ssh, label):
    host("pair", "nvidia@lab", f"--label={label}", *ssh)
    (token,) = json.loads(orin.sh("jetson-debug token list --json").stdout)["tokens"]
    assert token["label"] == label and not orin.board.path("/tmp/label").exists()


def test_stored_tokens_with_and_without_a_label_still_open(folder):
    for release in ("1.0", "1.2"):
        shutil.copytree(TOP / f"tests/stored/{release}/state/tokens", folder / "tokens", dirs_exist_ok=True)
    run("chmod", "-R", "go-w", folder)
    tokens = json.loads(run(CLI, "token", "list", "--state-dir", folder, "--json").stdout)["tokens"]
    assert {token["user"]: token["label"] for token in tokens} == {"dev": None, "nobody": "Zoë's laptop # 2"}


@pytest.mark.parametrize("label", ["a\nallow-root = yes", 'a"b', "\033[2J", "x" * 64])
def test_a_bad_label_makes_no_token(orin, host, label):
    done = host("pair", "nvidia@lab", "--label", label, check=False)
    assert done.returncode == 2 and "--label takes" in done.stderr


def test_the_variable_chooses_the_board_unless_the_command_or_the_project_does(orin, host):
    host.pair(ADDRESS, orin.token("nvidia"), "one")
    host.pair(ADDRESS, orin.token("other"), "two")
    orin.sh("install -d -o other /home/other")

    def who(board, *options):
        env = {**host.env, "JETSON_DEBUG_BOARD": board}
        done = host("exec", *options, "--remote", "id", "-un", env=env, check=False)
        return done.stdout.strip() or done.stderr

    assert "set JETSON_DEBUG_BOARD" in who("") and "JETSON_DEBUG_BOARD is 'three'" in who("three")
    assert (who("one"), who("two"), who("two", "--board", "one")) == ("nvidia", "other", "nvidia")
    (host.folder / "jetson-debug.conf").write_text("board = one\n")
    assert who("two") == "nvidia"


def test_on_the_board_itself(orin):
    def typed(line, **options):
        return orin.sh(f"cd /home/nvidia; {line}", "nvidia", **options)

    assert "That takes sudo" in typed("jetson-debug pair localhost", check=False).stderr
    orin.board.file("/etc/sudoers.d/nvidia", "nvidia ALL=(ALL) NOPASSWD: ALL\n", "440")
    try:
        assert "without sudo" in typed("sudo jetson-debug pair localhost", check=False).stderr
        assert "It is ready" in typed("jetson-debug pair localhost --label console").stdout
        typed("cp /opt/hello app")
        assert typed("jetson-debug exec ./app", check=False).returncode == 7
        assert "Breakpoint 1, " in typed("jetson-debug run --batch -ex 'break main' -ex continue ./app").stdout
        assert typed("jetson-debug resume $(jetson-debug exec --detach --remote echo up)").stdout == "up\n"
        assert wait_until(lambda: "console" in orin.sh("jetson-debug token list").stdout)
    finally:
        orin.board.remove("/etc/sudoers.d/nvidia", "/home/nvidia/.config", "/home/nvidia/.local", "/home/nvidia/app")
