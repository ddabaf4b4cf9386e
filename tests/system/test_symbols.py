"""Stripped programs, with their debug files on the host."""
import pytest

from support import shipped
from support.host import batch
from support.shipped import IN_LIBRARY, IN_PROGRAM
from support.tools import cuda_gdb, run

pytestmark = pytest.mark.feature("Stripped builds, and `stack`")
SIDES = pytest.mark.parametrize("side", ["on_board", "debug"])
LOOK = [f"break {IN_LIBRARY}", "continue", "print *reading", "up"]


def assert_sources(output):
    assert IN_LIBRARY in output and IN_PROGRAM in output and "distance = 42" in output, output
    assert "/* in the library */" in output and "/* in the program */" in output, output
    assert "without -g" not in output


@pytest.mark.chosen("on_board", on="jetpack5")
@SIDES
def test_an_attach_shows_the_sources_of_a_stripped_service_and_its_library(orin, paired_with_root, side):
    host = paired_with_root
    files = shipped.build(host.folder / "build")
    root = shipped.package(files, host.folder / "unpacked package")
    pid = shipped.deploy(orin, files)
    assert_sources(getattr(host, side)("attach", "--symbols", root / "usr/lib/debug", "target", commands=LOOK))
    assert orin.sh(f"kill -0 {pid}").returncode == 0


@SIDES
def test_each_file_may_be_named(orin, paired, side):
    files = shipped.build(paired.folder / "build")
    named = [f"--symbols={shipped.split(path, paired.folder / 'away' / f'{n}.dbg')}" for n, path in enumerate(files)]
    shipped.deploy(orin, files)
    output = getattr(paired, side)("attach", "--force", *named, "shipped", commands=LOOK)
    assert IN_LIBRARY in output and IN_PROGRAM in output and "distance = 42" in output
    output = getattr(paired, side)("run", "--remote", *named, "/opt/shipped/shipped", commands=["break main", "c"])
    assert "main (argc=1" in output and "without -g" not in output


def test_the_boards_debugger_gets_only_what_it_needs_and_only_once(orin, paired):
    files = shipped.build(paired.folder / "build")
    root = shipped.package(files, paired.folder / "symbols")
    other = shipped.build(root / "other", "-O1")[0]
    shipped.deploy(orin, files)
    sent = []
    for _ in range(2):
        assert_sources(paired.on_board("attach", "--symbols", root, "shipped", commands=LOOK))
        sent.append(orin.sh("find /home/nvidia/.cache -path '*/root/*' -type f -printf '%i %p\\n'").stdout)
    assert sent[0] == sent[1] and sent[0].count(".debug\n") == 3 and str(other) not in sent[0]


@SIDES
@pytest.mark.parametrize("place", ["{}.debug", ".debug/{}"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_run_finds_the_debug_files_beside_a_build(paired, side, place, build_id):
    files = shipped.build(paired.folder / "build", f"-Wl,--build-id={build_id}")
    for path in files:
        shipped.split(path, path.parent / place.format(path.name))
    commands = ["break main", "continue", *LOOK]
    output = getattr(paired, side)("run", files[0], commands=commands)
    assert IN_LIBRARY in output and IN_PROGRAM in output and "without -g" not in output, output


def test_the_symbols_of_another_build_are_refused(orin, paired):
    files = shipped.build(paired.folder / "build")
    other = shipped.build(paired.folder / "other", "-O1")
    program, library = (shipped.split(path, path.with_suffix(".debug")) for path in other)
    (paired.folder / "empty").mkdir()
    pid = shipped.deploy(orin, files)
    for command in ("attach", "stack"):
        for symbols, reason in [
            (program, "their build ids differ"),
            (library, "of another build"),
            (other[0].parent, "of another build"),
            (other[1].parent / "shipped.c", "not an ELF file"),
            ("empty", "no file with debug information"),
            ("absent", "No such file"),
        ]:
            done = paired(command, "--symbols", symbols, pid, check=False)
            assert done.returncode == 2 and reason in done.stderr, done.stderr
    assert orin.sh(f"grep -c 'TracerPid:.0' /proc/{pid}/status").stdout == "1\n"


def test_a_script_for_the_hosts_debugger_has_the_symbols(orin, paired):
    files = shipped.build(paired.folder / "build")
    root = shipped.package(files, paired.folder / "symbols")
    shipped.deploy(orin, files)
    script = paired("ide", "gdbinit", "--attach", "--symbols", root, "--remote", "/opt/shipped/shipped").stdout
    (paired.folder / "app.gdb").write_text(script + "\n".join(LOOK))
    assert_sources(run(cuda_gdb(), "-nx", "-batch", "-x", "app.gdb", env=paired.env, cwd=paired.folder).stdout)


def test_an_attach_in_a_container(orin, engine, host):
    files = shipped.build(host.folder / "build")
    root = shipped.package(files, host.folder / "symbols")
    orin.put_folder(files[0].parent, "/srv/shipped")
    engine.run("/app/shipped forever", "-v /srv/shipped:/app")
    assert_sources(host("attach", "--container", "robot", "--symbols", root, *batch(*LOOK), "shipped").stdout)
