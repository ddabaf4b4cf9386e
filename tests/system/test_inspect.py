"""`inspect` on real builds by nvcc 12 and 13."""
import hashlib
import json
import random

import pytest

from support.shared import built_once
from support.tools import CLI, PROGRAMS, checks, compile_c, conda, run, states

pytestmark = pytest.mark.feature("`fix` and `--prove`")


def nvcc(release, flags, source=PROGRAMS / "kernel.cu"):
    home = conda(f"cuda-nvcc-{release}")
    command = [home / "bin/nvcc", "-ccbin", next(home.glob("bin/*-gnu-g++")), source, *flags.split()]
    key = hashlib.sha256(f"{release} {flags}".encode() + source.read_bytes()).hexdigest()[:16]
    name = f"{source.stem}-{key}" + ".o" * ("-c" in command)
    # These take a minute in all, and depend on nothing else of ours. So they are kept with the compiler.
    return built_once(name, lambda output: run(*command, "-o", output), home / "built")


@pytest.fixture
def inspect(simulate):
    def ask(program, profile="orin-jetpack7", *steps):
        return json.loads(simulate(profile, *steps).ask("inspect", "--json", program).stdout)

    return ask


SM87 = "-gencode arch=compute_87,code=sm_87"


@pytest.mark.parametrize("release", ["12.2", "13.0"])
@pytest.mark.parametrize(
    "flags, host_debug, device_debug, sm",
    [
        ("", "warn", "built without -G", "PTX that the driver compiles"),
        (f"-g {SM87}", "pass", "built without -G", "code for sm_87"),
        (f"-G {SM87}", "warn", "built with -G", "code for sm_87"),
        ("-g -G -arch=sm_87", "pass", "built with -G", "code for sm_87"),
        ("-lineinfo -arch=sm_87", "warn", "only -lineinfo", "code for sm_87"),
        ("-rdc=true -G -arch=sm_87", "warn", "built with -G", "code for sm_87"),
        ("-rdc=true -arch=sm_75", "warn", "built without -G", "PTX that the driver compiles"),
        (f"{SM87} -Xfatbin -compress-all", "warn", "built without -G", "code for sm_87"),
        (f"-G {SM87} -Xfatbin -compress=false", "warn", "built with -G", "code for sm_87"),
        ("-arch=compute_80", "warn", "built without -G", "PTX that the driver compiles"),
        (f"-gencode arch=compute_75,code=sm_75 {SM87} -arch=sm_90", "warn", "built without -G", "code for sm_87"),
        ("-g -G -arch=sm_87 -Xlinker -s", "warn", "built with -G", "code for sm_87"),
        ("-arch=sm_90", "warn", "built without -G", "no code"),
        ("-gencode arch=compute_80,code=sm_80", "warn", "built without -G", "earlier GPU"),
    ],
)
def test_real_builds(inspect, release, flags, host_debug, device_debug, sm):
    report = checks(inspect(nvcc(release, flags)))
    assert report["program.host-debug"]["state"] == host_debug
    assert device_debug in report["program.device-debug"]["summary"] and sm in report["program.sm"]["summary"]
    assert (
        report["program.cuda-runtime"]["state"] == "pass"
        and f"CUDA {release[:2]}" in report["program.cuda-runtime"]["summary"]
    )


@pytest.mark.parametrize("mode", ["speed", "size", "none"])
def test_each_compression_of_cuda_13(inspect, mode):
    report = inspect(nvcc("13.0", f"-G {SM87} --compress-mode={mode}"), "orin-jetpack6")
    assert [states(report)[f"program.{name}"] for name in ("sm", "device-debug", "cuda-runtime")] == [
        "pass",
        "pass",
        "fail",
    ]


def test_the_cures_name_the_flags(inspect):
    report = checks(inspect(nvcc("12.2", "-arch=sm_90")))
    assert report["program.sm"]["state"] == "fail" and SM87 in report["program.sm"]["fix"]["advice"]
    assert "CMAKE_CUDA_FLAGS_DEBUG='-g -G'" in report["program.device-debug"]["fix"]["commands"][0]


def test_compatibility_rules(inspect):
    assert states(inspect(nvcc("12.2", "-gencode arch=compute_90a,code=compute_90a"), "thor"))["program.sm"] == "fail"
    assert states(inspect(nvcc("12.2", "-arch=sm_90"), "thor"))["program.sm"] == "pass"
    too_new = checks(inspect(nvcc("13.0", ""), "orin-jetpack6"))
    assert (
        "newer than driver 12.6" in too_new["program.sm"]["summary"]
        and too_new["program.cuda-runtime"]["state"] == "fail"
    )
    assert states(inspect(nvcc("12.2", ""), "desktop"))["program.sm"] == "unknown"


def test_the_linkers_stub_is_not_taken_for_code(inspect):
    linked = nvcc("12.2", "-arch=sm_87", nvcc("12.2", "-c -arch=sm_90"))
    assert states(inspect(linked))["program.sm"] == "fail"


def test_a_shared_runtime_and_device_code_in_an_own_library_count(inspect, folder):
    library = nvcc("12.2", "-shared -Xcompiler -fPIC -cudart=shared -Dmain=entry -arch=sm_90")
    (folder / "libkernels.so").write_bytes(library.read_bytes())
    program = compile_c(
        "hello", folder / "app", "-Wl,--no-as-needed,--allow-shlib-undefined,-rpath,$ORIGIN", f"-L{folder}", "-lkernels"
    )
    report = checks(json.loads(run(CLI, "inspect", "--json", program, check=False).stdout))
    assert report["program.sm"]["evidence"][0].startswith("libkernels.so has code for")
    assert report["program.device-debug"]["state"] == "warn"
    on_board = checks(inspect(program, "xavier-jetpack5"))
    assert "x86-64, but the board is aarch64" in on_board["program.arch"]["summary"]
    assert on_board["program.sm"]["state"] == on_board["program.cuda-runtime"]["state"] == "fail"


@pytest.mark.parametrize(
    "link, environment",
    [
        ("-Wl,-rpath,$ORIGIN/lib,--disable-new-dtags", {}),
        ("-Wl,-rpath,$ORIGIN/lib,--enable-new-dtags", {}),
        ("", {}),
        ("", {"LD_LIBRARY_PATH": "lib"}),
        ("", {"LD_LIBRARY_PATH": "old:lib"}),
    ],
)
def test_libraries_are_found_as_the_loader_finds_them(folder, link, environment):
    for name, version in (("old", "ONE"), ("lib", "TWO")):
        (folder / name).mkdir()
        (folder / "map").write_text(version + " { global: *; };")
        compile_c("plugin", folder / name / "libinner.so", "-shared", "-fPIC", f"-Wl,--version-script={folder}/map")
    run(
        "gcc",
        "-xc",
        "-",
        "-shared",
        "-fPIC",
        "-o",
        folder / "lib/libouter.so",
        f"-L{folder}/lib",
        "-linner",
        input="int plugin_work(int); int outer(void) { return plugin_work(0); }",
    )
    program = compile_c(
        "hello",
        folder / "app",
        *link.split(),
        f"-Wl,--no-as-needed,-rpath-link,{folder}/lib",
        f"-L{folder}/lib",
        "-louter",
    )
    starts = run(program, env=environment, cwd=folder, check=False).returncode == 7
    done = run(CLI, "inspect", "--json", program, env=environment, cwd=folder, check=False)
    assert (states(json.loads(done.stdout))["program.libraries"], done.returncode) == (
        ("pass", 0) if starts else ("fail", 1)
    )


def test_a_truncated_or_garbled_file_never_passes_or_crashes(simulate, folder):
    whole, board, path = nvcc("13.0", f"-g {SM87}").read_bytes(), simulate("orin-jetpack7"), folder / "app"
    for length in (0, 3, 20, 64, 1000, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        done = board.ask("inspect", path)
        assert done.returncode == 2 and "ELF" in done.stderr
    container = whole.rindex(b"\x50\xed\x55\xba\x01\x00\x10\x00")
    for offset in (0, 12, 22, 28):
        path.write_bytes(whole[: container + offset] + b"\xff" + whole[container + offset + 1 :])
        done = run(CLI, "inspect", "--json", path, check=False)
        assert (states(json.loads(done.stdout))["program.sm"], done.returncode) == ("unknown", 3)
    chance = random.Random(3)
    for _ in range(150):
        garbled = bytearray(whole)
        for _ in range(20):
            garbled[chance.choice([chance.randrange(4096), -chance.randrange(1, 3000)])] = chance.randrange(256)
        path.write_bytes(garbled)
        assert run(CLI, "inspect", path, check=False).returncode in (0, 1, 2, 3)


def test_the_trials_kernel_compiles(orin, folder):
    orin.sh("DOUBLE_PTX=/var/tmp/trial.ptx jetson-debug check --prove", check=False)
    (folder / "trial.ptx").write_text(orin.board.path("/var/tmp/trial.ptx").read_text())
    for release, target in (("12.2", "sm_53"), ("13.0", "sm_110")):
        run(conda(f"cuda-nvcc-{release}") / "bin/ptxas", f"-arch={target}", folder / "trial.ptx", "-o", folder / target)
        assert b"jetson_debug_proof" in (folder / target).read_bytes()
