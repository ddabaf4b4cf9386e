"""`explain`, on messages as users meet them."""
import ctypes
import json
import subprocess
import textwrap

import pytest

from support.tools import CLI, conda, memory_kb, run

LOG = """Reading /lib/aarch64-linux-gnu/.debug/libc-2.31.so.debug from remote target...
core = 4 >= num_cores = 4!
0x0000007fb7c1 in _dl_catch_exception () from target:/lib/aarch64-linux-gnu/libc.so.6
warning: Server doesn't support CUDA.
fatal: One or more CUDA devices cannot be used for debugging (error code = CUDBG_ERROR_INVALID_DEVICE(0xb)
"""


def explain(board, text):
    done = board.ask("explain", "--json", "--user", "nvidia", input=text if isinstance(text, bytes) else text.encode())
    answer = json.loads(done.stdout)
    assert done.returncode == (0 if answer["causes"] else 3)
    return answer


def causes(board, text):
    return [cause["check"] for cause in explain(board, text)["causes"]]


# Those that bear on readiness, then the program's own.
RUNTIME_ERRORS = [2, 3, 5, 34, 35, 36, 46, 98, 100, 101, 102, 103, 127, 200, 205, 209, 216, 218, 221, 222, 223, 225]
RUNTIME_ERRORS += [300, 302, 303, 304, 500, 702, *range(800, 811), 999]
RUNTIME_ERRORS += [9, 12, 13, 16, 17, 21, 49, 52, 53, 65, 201, 400, 700, 701, 708, 709, 710, *range(712, 722), 900, 907]


def test_the_runtimes_errors_are_known_by_name_by_number_and_by_text():
    runtime = ctypes.CDLL(conda("cuda-nvcc-13.0") / "lib/libcudart.so")
    runtime.cudaGetErrorName.restype = runtime.cudaGetErrorString.restype = ctypes.c_char_p
    for number in RUNTIME_ERRORS:
        forms = runtime.cudaGetErrorName(number), b"CUDA error %d" % number
        forms += (b"CUDA error: " + runtime.cudaGetErrorString(number),)
        found = [json.loads(run(CLI, "explain", "--json", input=form, check=False).stdout)["causes"] for form in forms]
        assert all(found) and len({each[0]["check"] for each in found}) == 1, forms
        assert number in RUNTIME_ERRORS[:40] or found[0][0]["check"].startswith("program."), forms


def test_the_board_decides_between_causes(simulate):
    healthy = "user nvidia 1000 video render debug"
    assert causes(simulate("orin-jetpack6", healthy, "remove /dev/nvgpu/igpu0/dbg"), LOG)[0] == "gpu.debug-node"
    assert (
        causes(simulate("orin-jetpack6", "remove /dev/nvgpu"), "no CUDA-capable device is detected")[0] == "gpu.driver"
    )
    without_driver = simulate("orin-jetpack6", "remove /usr/lib")
    assert causes(without_driver, "CUDA driver version is insufficient")[0] == "cuda.driver"
    first = explain(simulate("xavier-jetpack5"), LOG)["causes"][0]
    assert (first["state"], first["fix"]["commands"]) == ("fail", ["sudo usermod -aG debug nvidia"])


def test_alarming_lines_are_called_harmless(simulate):
    board = simulate("xavier-jetpack5")
    assert [line["sign"] for line in explain(board, LOG)["harmless"]] == [
        ">= num_cores =",
        "_dl_catch_exception",
        ".debug from remote target",
    ]
    assert board.ask("explain", input=LOG).stdout.count("Harmless") == 3
    assert causes(board, "all is well") == causes(board, "") == []


def as_mi(text):
    return "".join(
        '&"' + line.replace("'", "\\342\\200\\231") + '\\n"\n' for line in textwrap.wrap(text, 7, drop_whitespace=False)
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("'", "’").encode("utf-16-le"),
        lambda text: text.replace("'", "’").replace(" ", "\u00a0"),
        lambda text: text.replace("'", "’").encode("cp1252"),
        lambda text: text.replace("_", "\033[1;31m_\033[0m"),
        lambda text: text.replace("_", "\\e[32m_\\033[m"),
        lambda text: "\r\n".join(text[at : at + 9] for at in range(0, len(text), 9)),
        str.lower,
        as_mi,
        lambda text: "x" * (65536 - 100) + text,
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(simulate, save):
    board = simulate("xavier-jetpack5")
    assert explain(board, save(LOG)) == explain(board, LOG)


def test_a_large_log_is_streamed():
    process = subprocess.Popen(
        [CLI, "explain", "--json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"ASAN_OPTIONS": "quarantine_size_mb=1"},
    )
    peaks = []
    for megabytes in (3, 30):
        for _ in range(megabytes):
            process.stdin.write(b"one endless line " * 60000)
        peaks.append(memory_kb(process.pid, "VmHWM"))
    assert json.loads(process.communicate(b"Build ID mismatch")[0])["causes"][0]["check"] == "program.stale"
    assert peaks[1] < peaks[0] + 3000


def test_explain_asks_a_board(serve):
    agent = serve("orin-jetpack6", "remove /dev/nvgpu/igpu0/dbg")
    done = run(CLI, "explain", "--board", f"127.0.0.1:{agent.http}", input="CUDBG_ERROR_INVALID_DEVICE")
    assert done.stdout.startswith("1. The GPU has no debug node (gpu.debug-node): the board confirms it")


@pytest.mark.parametrize(
    "step, state, evidence, cure",
    [
        ("", "fail", "is not installed", "sudo apt install nvidia-l4t-dla-compiler"),
        ("file /usr/lib/aarch64-linux-gnu/nvidia/libnvdla_compiler.so", "fail", "is an empty file", "--reinstall"),
        ("file /usr/local/lib/libnvdla_compiler.so x", "fail", "Found /usr/local/lib/", "echo /usr/local/lib |"),
        ("file /usr/lib/libnvdla_compiler.so.2 x", "fail", "Another version is /usr/lib/", "another release"),
        ("file /usr/lib/libnvdla_compiler.so x", "pass", "The loader finds /usr/lib/", "may be older"),
    ],
)
def test_the_board_is_searched_for_the_library_that_the_log_names(simulate, step, state, evidence, cure):
    log = "ImportError: libnvdla_compiler.so: cannot open shared object file: No such file or directory"
    (cause,) = explain(simulate("orin-jetpack6", step), log)["causes"]
    assert (cause["summary"], cause["state"]) == ("The library libnvdla_compiler.so cannot be loaded", state)
    assert evidence in str(cause["evidence"]) and cure in str(cause["fix"])
    assert "nvidia-l4t-dla-compiler" in run(CLI, "explain", log).stdout


def test_a_paired_board_looks_for_the_library_too(serve, host):
    host.pair("127.0.0.1", serve("orin-jetpack6", "file /usr/lib/aarch64-linux-gnu/libcudnn.so.9 x").token())
    said = host("explain", "--board", "orin", "ImportError: libcudnn.so.8: cannot open shared object file").stdout
    assert "the board confirms it" in said and "Another version is /usr/lib/aarch64-linux-gnu/libcudnn.so.9" in said


def test_thor_is_not_given_the_causes_of_an_orin(simulate):
    assert causes(simulate("orin-jetpack7"), "CUBLAS_STATUS_ALLOC_FAILED") == ["gpu.memory", "program.server-build"]
    assert causes(simulate("thor"), "CUBLAS_STATUS_ALLOC_FAILED") == ["gpu.memory"]
