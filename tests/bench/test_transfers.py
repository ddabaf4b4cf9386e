"""Sending files beside `rsync -a`, and a plain run beside ssh."""
import contextlib
import os
import random
import subprocess

from bench.measure import median, rival, seconds, usual_link
from support.project import script
from support.tools import TOP, compile_c, memory_kb, run


def race(orin, host, record, what, before, program, most):
    """`before` runs ahead of each transfer, and is told where its files land."""
    _, rsync = rival(host)
    ours = [host.cli, "files", "send", "--send", "tree", program]
    with usual_link(host):
        times = [
            median(3, lambda: before(f"/home/nvidia/{place}", command) or seconds(command, host))
            for place, command in ((".cache", ours), ("tree", f"{rsync} tree lab:"))
        ]
    ratio = times[0] / times[1]
    record(what, f"ours {times[0]:.2f} s; rsync {times[1]:.2f} s; {ratio:.2f}", most, ratio <= most)
    orin.sh("rm -rf /home/nvidia/tree")


def fill(host, count):
    """With pieces of our own sources, 2 kB each."""
    text, chance = b"".join(path.read_bytes() for path in sorted(TOP.glob("agent/**/*.c"))), random.Random(1)
    for number in range(count):
        path, start = host.folder / f"tree/{number // 50}/{number}.txt", chance.randrange(len(text) - 2048)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text[start:][:2048])
    return script(host.folder / "tree/app", "")


def test_an_edited_program(orin, paired, ssh, record):
    """The bulk does not compress, and lies behind the code, so that the edit moves it."""
    (paired.folder / "tree").mkdir()
    (paired.folder / "bulk").write_bytes(random.Random(1).randbytes(45 << 20))
    run("ld", "-r", "-b", "binary", "-z", "noexecstack", "bulk", "-o", "bulk.o", cwd=paired.folder)

    def build():
        (paired.folder / "edit.c").write_text(f'const char edit[] = "{os.urandom(random.randrange(3000)).hex()}";')
        compile_c("hello", paired.folder / "tree/app", paired.folder / "edit.c", paired.folder / "bulk.o")

    def send_and_edit(_, command):
        seconds(command, paired)
        build()
        os.utime(paired.folder / "tree/app", (0, random.randrange(10**9)))

    build()
    race(orin, paired, record, "45 MB after an edit", send_and_edit, "tree/app", 1)


def test_many_small_files(orin, paired, ssh, record):
    program = fill(paired, 1600)
    race(orin, paired, record, "1,600 new files", lambda place, _: orin.sh(f"rm -rf {place}").stdout, program, 1)


def test_an_unchanged_tree(orin, paired, ssh, record):
    program = fill(paired, 10000)
    race(orin, paired, record, "10,000 unchanged files", lambda _, line: not seconds(line, paired), program, 1)


def test_a_program_with_debug_information(orin, paired, ssh, record):
    """Python's own, unstripped: a real one of some size, in which nothing repeats by design."""
    (paired.folder / "tree").mkdir()
    run("cp", "/usr/bin/python3.11d", paired.folder / "tree/app")
    what = f"a first upload of {(paired.folder / 'tree/app').stat().st_size / 1e6:.0f} MB with debug information"
    race(orin, paired, record, what, lambda place, _: orin.sh(f"rm -rf {place}").stdout, "tree/app", 0.6)


def peaks_of(host, *arguments):
    """Of the command and of the board's worker, in MB."""
    with subprocess.Popen([host.cli, *arguments], env=host.env, cwd=host.folder, stdout=subprocess.DEVNULL) as command:
        peaks = [0, 0]
        while command.poll() is None:
            workers = run("pgrep", "-f", "jetson-debug-worker mirror", check=False).stdout.split()
            for side, pid in [(0, command.pid), *((1, worker) for worker in workers)]:
                with contextlib.suppress(OSError, IndexError):
                    peaks[side] = max(peaks[side], memory_kb(pid, "VmHWM") / 1024)
    assert command.returncode == 0
    return peaks


def test_memory(orin, paired, record):
    program = script(paired.folder / "app", "")
    for megabytes in (80, 800):
        for what, pieces in (("new", [1 << 20] * megabytes), ("changed", [9])):
            with open(paired.folder / "big", "ab") as big:
                big.writelines(map(os.urandom, pieces))
            peaks = peaks_of(paired, "files", "send", "--send", "big", program)
            record(f"peak memory, a {what} file of {megabytes} MB", "command %.1f MB; worker %.1f MB" % tuple(peaks))
        (paired.folder / "big").unlink()
        paired("files", "clear")


def test_exec(orin, paired, ssh, record):
    program = script(paired.folder / "app", "echo ran")
    orin.put(program, "/home/nvidia/app")
    with usual_link(paired):
        ours, theirs = (
            median(9, lambda: seconds(command, paired, expected="ran"))
            for command in ([paired.cli, "exec", program], f"{rival(paired)[0]} ./app")
        )
    record("a small unchanged program", f"exec {ours:.3f} s; ssh {theirs:.3f} s", "no longer", ours <= theirs)
