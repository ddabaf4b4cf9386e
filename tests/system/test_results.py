"""What programs write is kept, comes back to its own place, and never costs a change made on the host."""
import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.host import Host, batch
from support.orin import ADDRESS
from support.project import script
from support.tools import PROGRAMS, compile_c, run

pytestmark = [pytest.mark.feature("Files and results"), pytest.mark.usefixtures("distant")]
TREES = "/home/nvidia/.cache/jetson-debug/trees"


@pytest.fixture
def top(paired):
    """A project's folder, which is where `paired` runs its commands."""
    paired.folder /= "project"
    script(paired.folder / "do", 'eval "$1"')
    (paired.folder / "jetson-debug.conf").touch()
    return paired.folder


def texts(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_an_edit_and_a_commit_outlast_the_fetch(paired, top):
    def git(*words):
        return run("git", "-c", "user.name=A", "-c", "user.email=a@example.org", *words, cwd=top).stdout

    for name in ("train.py", "both"):
        (top / name).write_text("old\n")
    git("init"), git("add", "."), git("commit", "-m", "first")
    line = "echo board > both; echo weights > model; echo up; read line"
    with paired.start("exec", "--send", ".", "--fetch", ".", "./do", line) as running:
        running.expect("up")
        for name in ("train.py", "both"):
            (top / name).write_text("new\n")
        git("commit", "-am", "second")
        running.type("")
        assert running.process.wait(30) == 0 and "changed both here and on the board" in running.output()
    found = [(top / name).read_text() for name in ("train.py", "both", "both.from-board", "model")]
    assert found == ["new\n", "new\n", "board\n", "weights\n"] and git("log", "--format=%s") == "second\nfirst\n"


def test_a_file_that_is_deleted_during_the_run_stays_deleted(paired, top):
    (top / "draft").touch()
    with paired.start("exec", "--send", ".", "--fetch", ".", "./do", "echo up; read line") as running:
        running.expect("up")
        (top / "draft").unlink()
        running.type("")
        assert running.process.wait(30) == 0 and not (top / "draft").exists()


def test_an_earlier_runs_results_do_not_pass_as_new(paired, top):
    paired("exec", "--fetch", "out", "./do", "mkdir -p out; echo 1 > out/a; echo 1 > out/b")
    shutil.rmtree(top / "out")
    paired("exec", "--fetch", "out", "./do", "mkdir -p out; echo 2 > out/a")
    assert texts(top / "out") == {"a": "2\n"}
    paired("exec", "./do", "echo old > log")
    failed = paired("exec", "--fetch", "log", "./do", "true", check=False)
    assert failed.returncode == 125 and "this run did not write it" in failed.stderr and not (top / "log").exists()


def test_a_result_of_the_same_size_and_time_comes(paired, top):
    for digit in "12":
        paired("exec", "--fetch", "out", "./do", f"mkdir -p out; echo {digit} > out/a; touch -d @1000 out/a")
        assert texts(top / "out") == {"a": f"{digit}\n"}


def test_results_land_where_the_program_would_have_put_them(paired, top):
    script(top / "build/logs/unrelated", "")
    paired("exec", "--fetch", "../logs", "../do", "mkdir ../logs; echo new > ../logs/unrelated", cwd=top / "build")
    assert texts(top / "logs") == {"unrelated": "new\n"} and "#!" in (top / "build/logs/unrelated").read_text()
    paired("exec", "--cwd", "build", "--fetch", "here", "./do", "echo x > here")
    assert (top / "build/here").exists() and not (top / "here").exists()


def test_a_core_lies_in_our_store_and_is_private(orin, paired, top):
    orin.sh("echo mine > ~/sh.core", "nvidia")
    paired("exec", "--catch", "--remote", "sh", "-c", "true")
    assert paired("exec", "--catch", "--remote", "sh", "-c", "kill -SEGV $$", check=False).returncode == 139
    assert (top / "sh.core").stat().st_mode & 0o777 == 0o600
    assert orin.sh("find /home /tmp -name '*.core' | xargs cat; rm /home/nvidia/sh.core").stdout == "mine\n"


def test_a_core_that_did_not_come_is_private_and_can_be_fetched(orin, paired, top):
    in_the_way = script(top / "sh.core/in the way", "").parent
    failed = paired("exec", "--catch", "--remote", "sh", "-c", "kill -ABRT $$", check=False)
    assert failed.returncode == 134 and "files fetch sh.core" in failed.stderr
    shutil.rmtree(in_the_way)
    assert orin.sh(f"stat -c %a {TREES}/*/sh.core").stdout == "600\n"
    paired("files", "fetch", "sh.core")
    assert "SIGABRT" in paired("core", "sh.core", *batch()).stdout and not orin.sh(f"ls {TREES}").stdout


def test_a_core_leaves_out_memory_that_was_only_reserved(paired, top):
    done = paired("exec", "--catch", compile_c("reserve", top / "reserve"), check=False)
    assert done.returncode == 134 and (top / "reserve.core").stat().st_size < 4 << 20
    assert '"written"' in paired("core", "reserve.core", *batch("print used")).stdout


def test_files_clear_takes_only_this_hosts_and_says_what_goes(orin, paired, top):
    """The two have one name, one account and even one project folder."""
    second = Host(top.parent / "second")
    second.folder.mkdir()
    second.pair(ADDRESS, orin.token())
    second.folder = top
    paired("exec", "./do", "echo first > result")
    assert second("exec", "./do", "ls; echo second > result").stdout == "do\n"
    said = second("files", "clear").stdout
    assert re.search(rf"Deleting these.*\n.*\n{top} +this one", said) and "1 of other hosts was left" in said
    assert paired("exec", "./do", "cat result").stdout == "first\n"
    second("files", "clear", "--all")
    assert json.loads(paired("files", "--json").stdout)["trees"] == []


def test_what_root_wrote_is_the_accounts_afterwards(orin, paired, top):
    paired.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
    line = "umask 077; mkdir out; echo root > out/a; ln -s /etc/shadow link; ln /etc/hostname hard"
    paired("exec", "--privilege", "root", "--fetch", "out", "./do", line)
    assert texts(top / "out") == {"a": "root\n"}
    paired("exec", "./do", "echo user >> out/a; echo more > out/b")
    assert orin.sh("stat -c %U /etc/shadow /etc/hostname").stdout == "root\nroot\n"
    assert "holds no files" in paired("files", "clear").stdout


def ctest_with_data(orin, host, megabytes):
    """18 programs read the data, and four tests read what a fixture wrote. Returns the megabytes on the board."""
    top = shutil.copytree(PROGRAMS / "suite", host.folder / "suite")
    (top / "data").mkdir()
    run("sh", "-c", f"head -c {megabytes}M /dev/urandom > data/frames", cwd=top)
    emulator = [f"-DCMAKE_CROSSCOMPILING_EMULATOR={host.cli};exec", "-DCMAKE_SYSTEM_NAME=Linux"]
    run("cmake", "-S", top, "-B", top / "build", f"-DBYTES={megabytes << 20}", *emulator)
    run("make", "-j4", "-C", top / "build")
    done = run("ctest", "-j8", "--output-on-failure", cwd=top / "build", env=host.env, timeout=1200)
    assert "100% tests passed, 0 tests failed out of 18" in done.stdout
    return int(orin.sh(f"du -sm {TREES}").stdout.split()[0])


def test_ctest_shares_one_tree(orin, paired):
    orin.configure("upload-quota-mb = 30")
    assert 20 <= ctest_with_data(orin, paired, 20) <= 22


def test_a_result_that_is_fetched_and_sent_back_is_held_once(orin, paired, top):
    for _ in range(5):
        paired("exec", "--send", ".", "--fetch", ".", "./do", "head -c 3M /dev/urandom > result")
    assert int(orin.sh(f"du -sm {TREES}").stdout.split()[0]) <= 4


def test_a_rebuild_does_not_disturb_a_run(paired, top):
    app = script(top / "app", "echo up; read line; echo first")
    with paired.start("exec", app) as running:
        running.expect("up")
        assert paired("exec", script(app, "echo second # which is the longer file")).stdout == "second\n"
        running.type("")
        assert running.process.wait(30) == 0 and running.output() == "up\nfirst\n"


def test_runs_at_once_fetch_their_own_results(paired, top):
    def write(number):
        return paired("exec", "--send", ".", "--fetch", "out", "./do", f"mkdir -p out; echo {number} > out/{number}")

    with ThreadPoolExecutor(6) as pool:
        assert [done.stderr for done in pool.map(write, range(18))] == [""] * 18
    assert texts(top / "out") == {str(number): f"{number}\n" for number in range(18)}


def test_a_fetch_of_too_many_files_is_refused_before_any_comes(orin, paired, top):
    orin.sh("mkdir /run/many; mount -t tmpfs -o nr_inodes=300k tmpfs /run/many; cd /run/many; seq 200100 | xargs touch")
    try:
        refused = paired("files", "fetch", "/run/many", check=False)
        after_run = paired("exec", "--fetch", "/run/many", "./do", "true", check=False)
    finally:
        orin.sh("umount /run/many; rmdir /run/many")
    assert refused.returncode == 2 and after_run.returncode == 125
    assert all("more than 200000" in done.stderr for done in (refused, after_run))
    assert sorted(os.listdir(top)) == ["do", "jetson-debug.conf"]
