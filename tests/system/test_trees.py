"""A run sees on the board what the host has."""
import json
import os
import random
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.host import gdb_args
from support.orin import ADDRESS
from support.project import script
from support.proxy import Throttle
from support.tools import compile_c, run, shown, wait_until

pytestmark = [pytest.mark.feature("Files and results"), pytest.mark.usefixtures("distant")]
NAMES = ["a", "b c", "größe", "-x", "d\\e", "f\ng", os.fsdecode(b"\xff")]


def change_something(chance, data):
    folders = [data, *(path for path in sorted(data.rglob("*")) if path.is_dir() and not path.is_symlink())]
    path = chance.choice(folders) / chance.choice(NAMES)
    kind = chance.choice(["file", "file", "edit", "folder", "link", "rename", "delete", "mode"])
    files = [each for each in sorted(data.rglob("*")) if each.is_file() and not each.is_symlink()]
    if kind in ("edit", "mode", "rename") and files:
        other = chance.choice(files)
        if kind == "edit":
            content, at = other.read_bytes(), chance.randrange(other.stat().st_size + 1)
            other.write_bytes(content[:at] + chance.randbytes(9) + content[at + chance.choice([0, 9, 5000]) :])
        elif kind == "mode":
            other.chmod(chance.choice([0o600, 0o444, 0o755]))
        elif not path.is_dir():
            other.rename(path)
        return
    run("rm", "-rf", "--", path)
    if kind == "file":
        path.write_bytes(chance.randbytes(chance.choice([0, 10, 300000])))
    elif kind == "folder":
        path.mkdir(chance.choice([0o755, 0o700]))
    elif kind == "link":
        path.symlink_to(chance.choice(["nowhere", "a", "../a"]))


@pytest.mark.needs("x86-64")
def test_the_board_gives_the_hosts_output_after_each_change(robot):
    chance = random.Random(14)
    builds = {
        4: ("core/core.c", "edition = 1", "edition = 2"),
        8: ("CMakeLists.txt", "1.2.3 SOVERSION 1", "2.0.0 SOVERSION 2"),
        12: ("plugins/lidar.c", "100", "200"),
        16: ("src/robot.c", "robot 1", "robot 2"),
    }
    for step in range(20):
        for _ in range(4):
            change_something(chance, robot.top / "data")
        if step in builds:
            robot.edit(*builds[step])
        if step == 18:
            (robot.top / "build/plugins/liblidar.so").unlink()
        here = run(sys.executable, robot.top / "wrapper.py").stdout
        assert robot("exec", "wrapper.py").stdout == here, step
    assert here.startswith("robot 2, core 2, range -1\n") and here.count("\n") > 8


def test_a_program_brings_its_own_libraries_and_none_of_the_systems(orin, robot):
    (robot.top / "jetson-debug.conf").unlink()
    assert robot("exec", "build/src/robot").stdout == "robot 1, core 1, range -1\n"
    held = orin.sh("cd /home/nvidia/.cache/jetson-debug/trees/*/root; find . ! -type d -printf '%y %f\n'").stdout
    assert sorted(held.splitlines()) == ["f libcore.so.1.2.3", "f robot", "l libcore.so.1"]


def test_what_the_host_has_dropped_is_gone_and_a_file_can_become_a_folder(paired):
    look = script(paired.folder / "bin/look", "find data -printf '%y %P\\n' | sort")
    (paired.folder / "data").mkdir()
    for name in ("gone", "becomes"):
        (paired.folder / "data" / name).touch()
    assert paired("exec", "--send", "data", look).stdout == "d \nf becomes\nf gone\n"
    run("sh", "-c", "rm data/*; mkdir data/becomes; touch data/becomes/in", cwd=paired.folder)
    assert paired("exec", "--send", "data", look).stdout == "d \nd becomes\nf becomes/in\n"
    # What another run has sent stays for as long as the host has it.
    assert paired("exec", look).stdout == "d \nd becomes\nf becomes/in\n"
    shutil.rmtree(paired.folder / "data")
    assert paired("exec", look).stdout == ""


def test_runs_at_once_each_have_their_own_input(paired, stage):
    def read(number):
        (paired.folder / f"in{number}").write_text(f"{number}\n")
        done = paired("exec", "--stdin", f"in{number}", "--env", "READ_INPUT=1", stage / "hello", check=False)
        return shown(done.stdout, "read")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(20))) == [[f"{number}\n"] for number in range(20)]


@pytest.mark.parametrize("how", ["cp next app", "mv next app"])
def test_a_build_that_changes_in_mid_upload_is_sent_again(orin, host, how):
    with open(compile_c("hello", host.folder / "app"), "ab") as program:
        program.write(os.urandom(24 << 20))
    compile_c("hello", host.folder / "next", "-DANSWER=43")
    with Throttle(ADDRESS, 8346) as port:
        host.pair(f"127.0.0.1:{port}", orin.token())
        before = orin.traffic()[0]
        with host.start("run", *gdb_args("break checkpoint", "continue"), "app") as running:
            wait_until(lambda: orin.traffic()[0] > before + (1 << 20))
            run("sh", "-c", how, cwd=host.folder)
            assert running.process.wait(100) == 0 and "checkpoint (answer=43)" in running.output()


def test_a_program_stays_in_its_installed_tree(paired):
    for name in ("bin", "lib", "share"):
        (paired.folder / "install" / name).mkdir(parents=True)
    compile_c("plugin", paired.folder / "install/lib/libplugin.so", "-shared", "-fPIC")
    link = ["-Wl,--no-as-needed,-rpath,$ORIGIN/../lib", f"-L{paired.folder}/install/lib", "-lplugin"]
    compile_c("hello", paired.folder / "install/bin/app", *link)
    (paired.folder / "install/share/text").write_text("shared\n")
    reads = ["--cwd", "install/bin", "--env", "READ=../share/text"]
    output = paired.debug("run", "--send", "install", *reads, "install/bin/app", commands=["continue"])
    assert shown(output, "read") == ["shared\n"]


def test_the_library_that_was_sent_wins_over_one_in_the_boards_rpath(orin, robot):
    library = robot.top / "build/core/libcore.so"
    orin.put(library, "/opt/robot/libcore.so.1")
    robot.edit("core/core.c", "edition = 1", "edition = 2")
    link = ["-Wl,--disable-new-dtags,-rpath,/opt/robot", f"-L{library.parent}", "-lcore"]
    run("gcc", "src/robot.c", "-o", "app", *link, "-ldl", cwd=robot.top)
    assert "core 2" in robot("exec", "--send", library, "./app").stdout


def test_the_quota_recovers_and_spares_results_and_live_runs(orin, paired):
    orin.configure("upload-quota-mb = 20")
    writer = script(paired.folder / "w/writer", "[ -e result ] || head -c 25000000 /dev/zero > result; wc -c < result")
    other = script(paired.folder / "o/other", "echo up; read line; cat w.*[0-9] | wc -c")
    (paired.folder / "w.0").write_bytes(os.urandom(6 << 20))
    for number in range(1, 6):
        (paired.folder / f"w.{number - 1}").rename(paired.folder / f"w.{number}")
        assert paired("exec", "--send", f"w.{number}", writer).stdout == "25000000\n"
    (paired.folder / "big").write_bytes(bytes(16 << 20))
    with paired.start("exec", "--send", "w.5", other) as live:
        live.expect("up")
        before = json.loads(paired("files", "--json").stdout)["trees"]
        refused = paired("exec", "--send", "big", script(paired.folder / "t/third", ""), check=False)
        assert refused.returncode == 125 and "upload-quota-mb" in refused.stderr
        assert [tree for tree in json.loads(paired("files", "--json").stdout)["trees"] if tree["sent"]] == before
        live.type("")
        live.expect(str(6 << 20))
    orin.assert_clean()
    paired("exec", "--send", "big", paired.folder / "t/third")
    assert orin.sh("find /home/nvidia -name result -size +24000k").stdout and "23.8 MB" in paired("files").stdout
    assert "holds no files" in paired("files", "clear").stdout


def test_uploads_at_once_do_not_pass_the_quota(orin, paired):
    orin.configure("upload-quota-mb = 20")
    (paired.folder / "big").write_bytes(bytes(8 << 20))
    programs = [script(paired.folder / f"{number}/app", "") for number in range(5)]
    with ThreadPoolExecutor(5) as pool:
        done = list(pool.map(lambda app: paired("files", "send", "--send", "big", app, check=False), programs))
    assert any(each.returncode == 0 for each in done)
    assert len(orin.sh("find /home/nvidia -name big").stdout.split()) in (1, 2)


def test_links_and_empty_folders_arrive_as_they_are(paired):
    steps = (
        "mkdir -p lib/empty; echo x > lib/a.so.1.2; ln -s a.so.1.2 lib/a.so.1; ln -s a.so.1 lib/a.so; ln -s no lib/b"
    )
    run("sh", "-c", steps, cwd=paired.folder)
    look = script(paired.folder / "bin/look", "find lib -printf '%y %m %P %l\\n' | sort")
    assert paired("exec", "--send", "lib", look).stdout == run(look, cwd=paired.folder).stdout


@pytest.mark.parametrize("way", ["--on-host", "--on-board"])
def test_gdbs_run_sends_a_file_that_was_added(orin, paired, stage, way):
    (paired.folder / "data").mkdir()
    with paired.start("run", way, "--send", "data", "--env", "READ=data/new", stage / "hello") as gdb:
        gdb.type("continue")
        gdb.expect("with 42")
        (paired.folder / "data/new").write_text("added\n")
        gdb.type("run")
        gdb.expect("read=" + b"added\n".hex())


@pytest.mark.parametrize("way", ["--on-host", "--on-board"])
def test_awkward_names_of_a_program_and_a_library_folder(paired, way):
    (paired.folder / "a:b").mkdir()
    compile_c("plugin", paired.folder / "a:b/libplugin.so", "-shared", "-fPIC")
    compile_c("hello", paired.folder / "back\\slash", "-Wl,--no-as-needed", f"-L{paired.folder}/a:b", "-lplugin")
    assert "with 42" in paired("run", way, "--batch", "-ex", "continue", "--send", "a:b", "back\\slash").stdout


def test_ctrl_c_leaves_no_copy_of_piped_input(paired, stage):
    (paired.folder / "tmp").mkdir()
    paired.env["TMPDIR"] = str(paired.folder / "tmp")
    with paired.start("run", "--stdin", "-", stage / "hello") as running:
        running.type("x" * 200000)
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(20) == -signal.SIGINT
    assert not list((paired.folder / "tmp").iterdir())


def test_what_a_program_wrote_is_never_deleted_silently(orin, paired):
    (paired.folder / "data").mkdir()
    (paired.folder / "data/state").write_text("host\n")
    app = script(
        paired.folder / "bin/app", "cat data/state; echo board > data/state; echo run >> data/log; cat data/log"
    )
    assert paired("exec", "--send", "data", app).stdout == "host\nrun\n"
    assert paired("exec", "--send", "data", app).stdout == "board\nrun\nrun\n"
    (paired.folder / "data/state").write_text("edited\n")
    again = paired("exec", "--send", "data", app)
    assert again.stdout == "edited\nrun\nrun\nrun\n" and "data/state. That was in the way" in again.stderr
    assert orin.sh("cat /home/nvidia/.cache/jetson-debug/trees/*/kept/state").stdout == "board\n"


def test_only_the_changed_part_of_a_file_crosses_the_link_either_way(orin, paired):
    def sent_and_received():
        before = orin.traffic()
        paired("exec", "--send", "model", "--fetch", "copy", app)
        return [after - earlier for after, earlier in zip(orin.traffic(), before)]

    app = script(paired.folder / "bin/app", "cp model copy")
    content = random.Random(1).randbytes(8 << 20)
    (paired.folder / "model").write_bytes(content)
    assert min(sent_and_received()) > 8 << 20
    (paired.folder / "model").write_bytes(content := content[:1000] + b"inserted" + content[1000:])
    assert max(sent_and_received()) < 200000 and (paired.folder / "copy").read_bytes() == content


def test_exclude(paired):
    run("sh", "-c", "mkdir -p d/logs d/sub; touch d/a.bag d/logs/x d/sub/b.bag d/sub/logs d/keep", cwd=paired.folder)
    look = script(paired.folder / "bin/look", "find d -type f | sort")
    done = paired("exec", "--send", "d", "--exclude", "*.bag", "--exclude", "logs/", look)
    assert done.stdout == "d/keep\nd/sub/logs\n"


def test_a_full_disk_is_named_and_leaves_no_part(orin, paired, stage):
    orin.sh("mkdir /home/nvidia/.cache; mount -t tmpfs -o size=1m,uid=1000 tmpfs /home/nvidia/.cache")
    try:
        (paired.folder / "big").write_bytes(os.urandom(4 << 20))
        assert "disk is full" in paired("exec", "--send", "big", stage / "hello", check=False).stderr
        orin.assert_clean()
        assert not orin.sh("find /home/nvidia -name big").stdout
    finally:
        orin.sh("umount /home/nvidia/.cache")
