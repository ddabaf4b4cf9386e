"""The sysroot and the relay must change nothing but the time."""
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.gpu import compile_cuda, line_of
from support.host import gdb_args
from support.orin import ADDRESS, TOOLKIT
from support.proxy import Throttle
from support.target import TARGET
from support.tools import compile_c, run

pytestmark = pytest.mark.feature("`pair`, and the host's debugger")
STOP_IN_PLUGIN = ["set breakpoint pending on", "break plugin_work", "continue", "next", "print edition"]


@pytest.fixture
def tapped(orin):
    """Records what the server is sent. Calling it gives the packets of the last session."""
    orin.board.file(
        f"{TOOLKIT}/bin/cuda-gdbserver",
        '#!/bin/sh\n[ "$2" = --wrapper ] || exec /opt/cuda-gdb/bin/cuda-gdbserver "$@"\n'
        'tee /var/tmp/packets | /opt/cuda-gdb/bin/cuda-gdbserver "$@"\n',
        "755",
    )
    return lambda: re.findall(r"\$([^#]*)#", orin.board.path("/var/tmp/packets").read_text("latin-1"))


def put_plugin(orin, host, edition=1, name="/opt/plugins/libplugin.so"):
    # Two builds with one build id, as a sysroot must be ready for.
    built = compile_c(
        "plugin", host.folder / "built.so", "-shared", "-fPIC", f"-DEDITION={edition}", "-Wl,--build-id=0x1234abcd"
    )
    return orin.put(built, name)


def with_libraries(orin, host, count):
    one = compile_c("plugin", host.folder / "one.so", "-shared", "-fPIC", "-fvisibility=hidden")
    for number in range(count):
        orin.put(shutil.copy(one, host.folder / f"libmany{number}.so"), f"/opt/many/libmany{number}.so")
    return compile_c(
        "hello",
        host.folder / f"app{count}",
        "-Wl,--no-as-needed",
        f"-L{host.folder}",
        "-Wl,-rpath,/opt/many",
        *(f"-lmany{number}" for number in range(count)),
    )


def known_at_each_resume(packets):
    known, history = {}, []
    for packet in packets:
        answer = re.fullmatch(r"qSymbol:([0-9a-f]+):([0-9a-f]+)", packet)
        if answer:
            known[bytes.fromhex(answer[2]).decode()] = answer[1]
        if packet.startswith("vCont;"):
            history.append(dict(known))
    return history


def test_the_server_learns_the_same_addresses_and_gdb_shows_the_same_threads(orin, paired, stage, tapped):
    plugin = put_plugin(orin, paired)
    results = []
    # With the relay twice: the second time it knows the names that the server will ask for.
    for options in (["--no-relay"], [], []):
        commands = gdb_args(*STOP_IN_PLUGIN, "echo ---", "print own", "info threads", "thread apply all backtrace")
        done = paired("run", *options, *commands, stage / "threads", "--", plugin)
        threads = re.sub(
            r"Thread \d+\.\d+|target:|" + re.escape(str(paired.sysroot())),
            "",
            done.stdout.split("---")[1],
        )
        # gdb pads its columns to the width of the thread ids, which differ from run to run.
        results.append((known_at_each_resume(tapped()), re.sub(" +", " ", threads)))
    assert results[0] == results[1] == results[2]
    history, threads = results[0]
    assert "cudbgSessionId" not in history[0] and {"cudbgApiClientPid", "cudbgSessionId"} <= set(history[-1])
    assert threads.count("in rest (") == 3 and "in main (" in threads
    # For arm64, gcc does not say where a thread-local variable lies.
    assert "= 5" in threads or TARGET.emulated


def test_packets_do_not_grow_with_the_number_of_libraries(orin, paired, tapped):
    def trips(program):
        assert "Breakpoint 1, main" in paired.debug("run", program, commands=["break main", "continue"])
        # The worker answers the server's questions itself; only a round's opening crosses the link.
        return len([packet for packet in tapped() if not re.match(r"qSymbol:[0-9a-f]*:[0-9a-f]", packet)])

    few, many = with_libraries(orin, paired, 10), with_libraries(orin, paired, 100)
    trips(few)
    # The blocks that are read ahead vary by a few with the program's layout. A packet for each library would add 90.
    assert trips(many) < trips(few) + 30


def test_a_replaced_library_is_fetched_again_and_no_other(orin, paired, stage):
    for edition in (1, 2):
        plugin = put_plugin(orin, paired, edition)
        orin.sh(f"touch -d 2020-01-01 {plugin}")
        before = {path: path.stat().st_ino for path in paired.sysroot().rglob("libc.so.6")}
        output = paired.debug("run", stage / "threads", "--", plugin, commands=STOP_IN_PLUGIN)
        assert f"= {edition}\n" in output and "from remote target" not in output
        assert (paired.sysroot() / plugin[1:]).read_bytes() == orin.board.path(plugin).read_bytes()
        assert all(path.stat().st_ino == inode for path, inode in before.items())
    assert before
    assert {path.name for path in paired.sysroot().rglob("*") if path.is_file()} == {
        "libc.so.6",
        *(["ld-linux-aarch64.so.1", "libdl.so.2", "libpthread.so.0"] if TARGET.emulated else ["ld-linux-x86-64.so.2"]),
        "libplugin.so",
    }


@pytest.mark.parametrize("name", ['/opt/../../../../../opt/plugins/a <&> "b".so', './a <&> "b".so'])
def test_no_library_name_leads_out_of_the_cache(orin, paired, stage, name):
    put_plugin(orin, paired, name='/opt/plugins/a <&> "b".so')
    output = paired.debug("run", "--cwd", "/opt/plugins", stage / "threads", "--", name, commands=STOP_IN_PLUGIN)
    assert "= 1\n" in output and "from remote target" not in output
    assert [path.parent for path in paired.folder.rglob("a <*")] == [paired.sysroot() / "opt/plugins"]


def test_an_interrupted_or_damaged_copy_is_never_taken_for_whole(orin, host, stage):
    plugin, made = put_plugin(orin, host), orin.token()
    with Throttle(ADDRESS, 8346, cut_after=1 << 19) as port:
        host.pair(f"127.0.0.1:{port}", made)
        host.debug("run", stage / "hello", commands=["break main", "continue"], check=False)
    assert not list(host.sysroot().rglob("libc.so.6")) and not list(host.sysroot().rglob(".draft*"))
    host.pair(ADDRESS, made)
    for damage in ("true", f"truncate -s 100 {host.sysroot()}{plugin}", f"echo '{{' > {host.sysroot()}/../index.json"):
        run("sh", "-c", damage)
        assert "= 1\n" in host.debug("run", stage / "threads", "--", plugin, commands=STOP_IN_PLUGIN)


def test_two_runs_at_once_share_an_empty_cache(orin, paired):
    program = with_libraries(orin, paired, 30)
    with ThreadPoolExecutor() as pool:
        outputs = list(
            pool.map(
                lambda _: paired.debug("run", program, commands=["break main", "continue", "info sharedlibrary"]),
                range(3),
            )
        )
    for output in outputs:
        assert output.count("Yes") == len(re.findall(r"(?m)^0x\w+ +0x", output)) >= 32 and "target:" not in output


def test_the_cache_is_capped_and_can_be_cleared(orin, paired, stage):
    plugin = put_plugin(orin, paired)
    paired.env["JETSON_DEBUG_CACHE_MB"] = "1"
    output = paired.debug("run", stage / "threads", "--", plugin, commands=[*STOP_IN_PLUGIN, "print (int)getpid() > 0"])
    assert "libc.so.6 is not kept" in output and "$1 = 1\n" in output and "$2 = 1\n" in output

    paired.env["JETSON_DEBUG_CACHE_MB"] = "4"
    for name in ("/opt/plugins/libold.so", "/opt/plugins/libnew.so"):
        orin.sh(f"cp {plugin} {name}; truncate -s 1200K {name}")
        assert "is not kept" not in paired.debug("run", stage / "threads", "--", name, commands=STOP_IN_PLUGIN)
    kept = [path for path in paired.sysroot().rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in kept) <= 4 << 20 and "libold.so" not in [path.name for path in kept]
    assert json.loads((paired.sysroot().parent / "index.json").read_text())["version"] == 1
    assert paired("cache", "path").stdout.strip() == str(paired.sysroot())
    paired("cache", "clear")
    assert not list(paired.sysroot().parent.iterdir())


@pytest.mark.parametrize("setting", ["set remote noack-packet off", "set non-stop on"])
def test_the_relay_takes_gdbs_other_modes(orin, paired, stage, setting):
    output = paired.debug(
        "run",
        "--gdb-arg=-iex",
        f"--gdb-arg={setting}",
        stage / "threads",
        "--",
        put_plugin(orin, paired),
        commands=STOP_IN_PLUGIN,
    )
    assert "= 1\n" in output and "from remote target" not in output


def test_the_server_is_asked_for_the_same_pieces_of_a_large_image(paired, tapped):
    pieces = []
    for options in (["--no-relay"], []):
        output = paired.debug(
            "run", *options, compile_cuda("large"), commands=[f"break {line_of('int brighter')}", "continue"]
        )
        assert "hit Breakpoint 1, brighten" in output
        pieces.append([packet for packet in tapped() if packet.startswith("vCUDARetr")])
    assert pieces[0] == pieces[1] and len(pieces[0]) > 7
