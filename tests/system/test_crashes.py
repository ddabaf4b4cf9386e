"""`crashes` and `core ID`, with the real systemd-coredump and journal."""
import json
import re
import shlex
import time

import pytest

from support import doomed
from support.doomed import CALL, FAULT, LIBRARY, PROGRAM, await_rows, crash, listed, service
from support.host import batch
from support.orin import ADDRESS
from support.target import TARGET
from support.tools import checks, states, wait_until

pytestmark = pytest.mark.feature("`crashes` and `core ID`")
CORES = "/var/lib/systemd/coredump"


@pytest.fixture(scope="module")
def fixed(installed):
    with doomed.keeping_crashes(installed) as said:
        yield said


@pytest.fixture(autouse=True)
def no_earlier_crashes(installed):
    installed.clear_journal()


@pytest.fixture
def symbols(fixed, orin, folder):
    yield doomed.deploy(orin, folder)
    orin.sh(f"systemctl stop doomed other; rm -f {CORES}/*", check=False)


def story(host, row, *options):
    return json.loads(host("crashes", "--json", *options, row["id"]).stdout)


def has_program(rows):
    return rows[0]["program"]


def allow_root(orin, host):
    host.pair(ADDRESS, orin.token("nvidia", "--allow-root"))


def assert_told(host, row, symbols):
    text = host("crashes", "--symbols", symbols, row["id"]).stdout
    assert re.search(f"#0 +store at .*{FAULT}\n +#1 +work at .*{CALL}\n", text) and "Note:" not in text, text
    assert "signal: SIGSEGV (Segmentation fault)" in text and "  about to fault\n" in text and text.count("\n") < 40
    opened = host("core", "--symbols", symbols, row["id"], *batch("print doubled", "backtrace"))
    assert "$1 = 42" in opened.stdout and CALL in opened.stdout, opened.stdout + opened.stderr


@pytest.mark.chosen(on="jetpack6")
def test_a_stripped_programs_crash_has_its_line_its_last_words_and_its_variables(orin, paired, symbols):
    crash(orin)
    (row,) = await_rows(paired)
    assert (row["cause"], row["program"], row["user"], row["count"]) == ("signal", PROGRAM, "nvidia", 1)
    assert re.search(f"{row['id']} +{row['time']} +1 +signal +doomed +- +SIGSEGV", paired("crashes").stdout)
    assert re.search(r"#1 +\?\? in doomed\+0x", paired("crashes", row["id"]).stdout)
    assert_told(paired, row, symbols)
    assert orin.api().get(f"/crashes/{row['id']}").json["frames"][0]["function"] == "store"
    # It needs no board from then on.
    paired("unpair", "orin")
    assert "$1 = 42" in paired("core", "--symbols", symbols, f"{row['id']}.core", *batch("print doubled")).stdout
    assert (paired.folder / f"{row['id']}.core").stat().st_mode & 0o77 == 0


@pytest.mark.needs("kernel")
@pytest.mark.chosen(on="jetpack6")
def test_fix_has_crashes_kept_and_the_check_never_blocks(orin, fixed):
    before, output = fixed
    assert checks(before)["system.crashes"]["state"] == "warn" and before["verdict"] == "ready"
    assert "apport" in checks(before)["system.crashes"]["evidence"][0] and "A crash would be kept" in output
    assert states(orin.public().get("/status").json)["system.crashes"] == "pass"
    assert "nothing to change" in orin.sh("jetson-debug fix --user root --yes").stdout


@pytest.mark.needs("kernel")
def test_a_service_and_a_container_are_told_of_after_a_reboot(orin, host, engine, symbols):
    service(orin, "doomed", f"{PROGRAM} fault")
    await_rows(host, until=has_program)
    # The program is in the container's own layer, and its library in a volume.
    flags = f"--name robot --network none --user app -v {LIBRARY}:/srv/libstore.so.1:ro"
    engine(f"create {flags} localhost/robot /srv/doomed fault")
    engine(f"cp {PROGRAM} robot:/srv/doomed")
    engine("start robot")
    await_rows(host, 2)
    orin.sh("rm /opt/doomed/libstore.so.1; journalctl --sync")
    orin.reboot()
    contained, of_unit = listed(host)
    assert (contained["container"], contained["program"], contained["unit"]) == ("robot", "/srv/doomed", None)
    assert (of_unit["unit"], of_unit["program"], of_unit["count"]) == ("doomed.service", PROGRAM, 1)
    assert listed(host, "--container", "robot") == [contained] and listed(host, "--unit", "doomed") == [of_unit]
    for row in (of_unit, contained):
        assert_told(host, row, symbols)
    assert states(orin.check())["system.crashes"] == "pass"
    # The image's files outlast the container.
    engine.remove("robot")
    gone = story(host, contained)
    assert gone["notes"] == ["No longer on the board, or not readable with this token, and so left out: /srv/doomed."]
    assert gone["frames"][0]["function"] == "store" and re.fullmatch("[0-9a-f]{12}", gone["container"])


def test_a_replaced_file_is_never_used_in_silence(orin, paired, symbols, folder):
    crash(orin)
    (row,) = await_rows(paired)
    time.sleep(1)
    orin.sh(f"cp {LIBRARY} /tmp/copy; mv /tmp/copy {LIBRARY}")
    same = story(paired, row, "--symbols", symbols)
    assert same["frames"][0]["line"] and re.match(f"Replaced since the crash, perhaps .*: {LIBRARY}", same["notes"][0])
    # Written in place, it keeps its inode.
    other = doomed.build(folder / "other", "-O2", "-finstrument-functions").parent / "libstore.so.1.2"
    orin.board.path(LIBRARY).write_bytes(other.read_bytes())
    told = story(paired, row, "--symbols", other.parent)
    assert told["notes"] == [f"Replaced by another build since the crash, and so left out: {LIBRARY}."]
    assert (told["frames"][0]["function"], told["frames"][0]["module"]) == (None, LIBRARY)
    for name in (row["id"], f"{row['id']}.core"):
        opened = paired("core", name, *batch("backtrace"))
        assert told["notes"][0] in opened.stderr and " store " not in opened.stdout


def test_the_hosts_build_stands_in_for_a_program_that_is_gone(orin, paired, symbols, folder):
    crash(orin)
    (row,) = await_rows(paired)
    orin.board.remove(PROGRAM)
    assert "name it with --symbols" in paired("core", row["id"], *batch("backtrace")).stderr
    whole = doomed.build(folder / "again")
    opened = paired("core", "--symbols", whole, row["id"], *batch("backtrace"))
    assert CALL in opened.stdout and "Nothing shows that it is the build that crashed" in opened.stderr
    assert "the program is missing" in paired("core", row["id"], *batch("backtrace")).stderr


@pytest.mark.parametrize(
    "harm, note",
    [
        ("rm $core", "The core is gone"),
        ("truncate -s -100 $core", "cut short or damaged|The core is damaged"),
        ("truncate -s 100 $core", "The core is damaged"),
        ("dd if=/dev/zero of=$core bs=1 count=200 seek=$(($(stat -c %s $core) - 300)) conv=notrunc", "damaged"),
        ("setfacl -b $core", "Only root may read this core"),
    ],
    ids=["missing", "cut", "stump", "damaged", "closed"],
)
def test_without_a_sound_core_the_rest_is_still_told(orin, paired, symbols, harm, note):
    crash(orin)
    (row,) = await_rows(paired)
    orin.sh(f"core=$(ls {CORES}/*); {harm}")
    text = paired("crashes", row["id"]).stdout
    assert re.search(note, text) and "SIGSEGV" in text and "  about to fault\n" in text
    assert re.search(note, paired("core", row["id"], *batch("backtrace"), check=False).stderr)


@pytest.mark.needs("kernel")
def test_a_handler_that_raises_the_signal_again_hides_no_frame(orin, paired, symbols):
    crash(orin, "raise")
    (row,) = await_rows(paired)
    text = paired("crashes", "--symbols", symbols, row["id"]).stdout
    assert re.search(f"(?s)raise_again at .* store at [^\n]*{FAULT}\n.* work at ", text), text


def test_a_restart_loop_is_one_row_and_each_run_has_its_own_lines(orin, paired, symbols):
    script = "echo run $(ls /tmp/runs | wc -l); mktemp -p /tmp/runs >/dev/null; "
    script += "echo no kernel image is available; exit 3"
    orin.board.apply("remove /tmp/runs\nfolder /tmp/runs 777")
    orin.board.file("/opt/doomed/loop", f"#!/bin/sh\n{script}\n", "755")
    service(orin, "doomed", "/opt/doomed/loop", "Restart=always", "StartLimitBurst=4", "StartLimitIntervalSec=600")
    (row,) = await_rows(paired, until=lambda rows: rows[0]["count"] == 4)
    assert (row["cause"], row["exit_code"], row["unit"], row["user"]) == ("exit", 3, "doomed.service", "nvidia")
    assert story(paired, row)["log"][0] == "run 3" and story(paired, {"id": row["first_id"]})["log"][0] == "run 0"
    assert "(program.sm)" in paired("crashes", row["id"]).stdout
    assert "has no core to open" in paired("core", row["id"], check=False).stderr
    assert listed(paired, "--unit", "doomed.service") == [row] and listed(paired, "--unit", "other") == []


@pytest.mark.chosen(on="jetpack6")
def test_a_watchdogs_kill_is_one_row_with_that_cause(orin, paired, symbols):
    service(orin, "doomed", f"{PROGRAM} rest", "WatchdogSec=3")
    # The core's record and systemd's come in either order.
    await_rows(paired, until=lambda rows: rows[0]["cause"] == "watchdog")
    (row,) = await_rows(paired, until=lambda rows: has_program(rows) or not TARGET.emulated)
    assert (row["cause"], row["unit"], row["count"]) == ("watchdog", "doomed.service", 1)
    text = paired("crashes", "--symbols", symbols, row["id"]).stdout
    assert "no sign of life" in text and (" rest at " if TARGET.emulated else "No core was kept") in text


@pytest.mark.needs("kernel")
@pytest.mark.chosen(on="jetpack6")
def test_a_memory_kill_is_one_row_with_its_unit(orin, paired, symbols):
    service(orin, "doomed", f"{PROGRAM} hog", "MemoryMax=30M" if TARGET.cgroups == "v2" else "MemoryLimit=30M")
    wait_until(lambda: orin.sh("systemctl is-active doomed", check=False).returncode)
    (row,) = await_rows(paired)
    assert (row["cause"], row["unit"], row["user"], row["count"]) == ("out-of-memory", "doomed.service", "nvidia", 1)
    text = paired("crashes", row["id"]).stdout
    assert re.search(r"memory limit. It had [23]\d MB, not counting the GPU's", text) and "about to hog" in text


@pytest.mark.needs("kernel")
def test_a_memory_kill_in_a_container_names_that(orin, host, engine, symbols):
    engine.run(f"{PROGRAM} hog", "-m 30m -v /opt/doomed:/opt/doomed:ro", gpu=False)
    (row,) = await_rows(host)
    assert (row["cause"], row["container"]) == ("out-of-memory", "robot")
    assert story(host, row)["log"] == ["about to hog"]


def replay(orin, release, **values):
    text = (doomed.DRIVER_LINES / f"l4t-{release}.txt").read_text().format(**values)
    orin.sh("while IFS= read -r line; do printf '%s\\n' \"$line\" >/dev/kmsg; done", input=text)


@pytest.mark.needs("kernel")
@pytest.mark.chosen("36-read address", on="jetpack6")
@pytest.mark.parametrize(
    "release, words", [("32", "use address 0x7f0000"), ("35", "misaligned"), ("36", "read address")]
)
def test_a_gpu_fault_is_tied_to_the_process_that_the_log_proves(orin, paired, symbols, release, words):
    def main_pid(unit):
        return int(orin.sh(f"systemctl show -p MainPID --value {unit}").stdout)

    for name in ("doomed", "other"):
        service(orin, name, f"{PROGRAM} rest")
    pid = main_pid("doomed")
    threads = wait_until(lambda: orin.sh(f"ls -v /proc/{pid}/task").stdout.split()[4:])
    replay(orin, release, guilty=threads[0], innocent=main_pid("other"))
    (row,) = await_rows(paired)
    assert (row["cause"], row["pid"], row["unit"], row["count"]) == ("gpu-fault", pid, "doomed.service", 1)
    text = paired("crashes", row["id"]).stdout
    assert words in text and "about to rest" in text and "(program.fault)" in text
    # Once it has ended, nothing ties that thread to a process.
    orin.sh("systemctl stop doomed")
    assert listed(paired) == []
    allow_root(orin, paired)
    (row,) = listed(paired)
    assert (row["pid"], row["program"], row["unit"]) == (None, None, None)
    assert "does not prove whose" in paired("crashes", row["id"]).stdout


def test_a_token_sees_its_own_accounts_crashes_and_a_stranger_only_counts(orin, paired, symbols):
    crash(orin, "secret", "other")
    service(orin, "other", "sh -c 'echo secret; exit 9'", user="other")
    service(orin, "doomed", "sh -c 'exit 7'", "RemainAfterExit=yes")
    root = orin.api("nvidia", "--allow-root")
    rows = wait_until(lambda: len(all := root.get("/crashes").json["crashes"]) == 3 and all)
    theirs = [row for row in rows if row["user"] == "other"]
    assert len(theirs) == 2 and {row["user"] for row in listed(paired)} <= {"nvidia"}
    for row in theirs:
        assert "has no crash" in paired("crashes", row["id"], check=False).stderr
        assert "secret" in root.get(f"/crashes/{row['id']}").json["log"][0]
    assert orin.public().get("/crashes").status in (401, 403)
    wanted = {"signal": 1, "gpu-fault": 0, "out-of-memory": 0, "watchdog": 0, "exit": 2}
    wait_until(lambda: orin.public().get("/status").json["crashes"] == wanted, 60)
    metrics = orin.public().get("/metrics").text
    assert 'jetson_debug_crashes{cause="exit"} 2\n' in metrics and "doomed" not in metrics + orin.public().get("/").text
    allow_root(orin, paired)
    (signal,) = [row for row in theirs if row["cause"] == "signal"]
    assert "$1 = 42" in paired("core", "--symbols", symbols, signal["id"], *batch("print doubled")).stdout


def test_a_silent_service_is_its_accounts_by_its_unit(orin, paired, symbols):
    orin.board.file("/run/systemd/system/doomed.service", "[Service]\nUser=nvidia\nExecStart=/bin/false\n")
    orin.sh("systemctl daemon-reload; systemctl start doomed")
    try:
        assert await_rows(paired)[0]["user"] == "nvidia" and orin.api("other").get("/crashes").json["crashes"] == []
    finally:
        orin.sh("systemctl reset-failed; rm /run/systemd/system/doomed.service; systemctl daemon-reload")


def test_records_that_an_account_writes_itself_bring_nothing_of_others(orin, paired, symbols):
    crash(orin, "secret", "other")
    core = wait_until(lambda: orin.sh(f"ls {CORES}/core*", check=False).stdout.strip())
    for uid in (1000, 1001):
        fields = f"""MESSAGE=x\nMESSAGE_ID=fc2e22bc6ee647b6b90729ab34a250b1\nCOREDUMP_PID=1\nCOREDUMP_UID={uid}
COREDUMP_SIGNAL=6\nCOREDUMP_FILENAME={core}\nCOREDUMP_CGROUP=/system.slice/ssh.service\nCOREDUMP_EXE=/forged\n"""
        orin.sh("logger --journald", "nvidia", input=fields)
    orin.sh("journalctl --sync")
    for row in listed(paired):
        told = story(paired, row)
        assert (told["user"], told["unit"], told["core"], told["frames"], told["log"]) == ("nvidia", None, None, [], [])
    allow_root(orin, paired)
    assert [row["program"] for row in await_rows(paired, 1 + len(orin.api().get("/crashes").json["crashes"]))
            if row["user"] == "other"] == [PROGRAM]


def test_a_logged_line_stays_text(orin, paired, symbols):
    orin.board.file("/opt/doomed/sly", "#!/bin/sh\ncat /opt/doomed/line; exit 1\n", "755")
    orin.board.path("/opt/doomed/line").write_bytes(b"a\033]0;title\007b \377 $(id)\n")
    service(orin, "doomed", "/opt/doomed/sly")
    text = paired("crashes", await_rows(paired)[0]["id"]).stdout
    assert "a\\x1b]0;title\\x07b \\xff $(id)\n" in text and "\033" not in text


@pytest.mark.parametrize(
    "words, message",
    [
        ("crashes 0123456789ab", "has no crash 0123456789ab"),
        ("crashes ../status", "is not a crash's id"),
        ("crashes --unit 'a b&c'", "must be the name of a systemd service"),
        ("crashes --unit a 0123456789ab", "do not go with an id"),
        ("crashes --symbols .", "Give its id too"),
        ("core 0123456789ab", "has no crash 0123456789ab"),
        ("core 0123456789", "cannot read 0123456789"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(paired, words, message):
    done = paired(*shlex.split(words), check=False)
    assert done.returncode == 2 and message in done.stderr
