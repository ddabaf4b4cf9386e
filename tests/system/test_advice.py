"""Verdicts that must not be "ready", and advice that must fit its finding."""
import json

import pytest

from support.target import TARGET
from support.tools import CLI, checks, run

pytestmark = pytest.mark.feature("The verdict, and sessions over HTTP")
HEALTHY = "user nvidia 1000 video render debug"
DRIVER = "/usr/lib/aarch64-linux-gnu/nvidia"
YAMA = "file /proc/sys/kernel/yama/ptrace_scope"
STUBS = "/usr/local/cuda-12.6/lib64/stubs"
STUB = f"file {STUBS}/libcuda.so stub\nlink {STUBS}/libcuda.so.1 libcuda.so"
ORIN_13 = "file /usr/local/cuda-{0}/compat_orin/libcuda.so.1 stand-in\ntoolkit {0}"


@pytest.mark.parametrize(
    "profile, steps, name, state, words",
    [
        ("orin-jetpack6", f"{YAMA} 3", "kernel.ptrace", "fail", "reboot"),
        ("orin-jetpack6", f"{YAMA} 2", "kernel.ptrace", "fail", "ptrace_scope=0"),
        ("orin-jetpack6", ORIN_13.format("13.2"), "cuda.versions", "warn", "13.2/compat_orin"),
        ("orin-jetpack6", "toolkit 13.2", "cuda.versions", "fail", "apt install cuda-compat-orin-13-2"),
        ("orin-jetpack7", "toolkit 13.3", "cuda.versions", "warn", "apt install cuda-compat-orin-13-3"),
        ("orin-jetpack6", f"remove {DRIVER}/libcudadebugger.so.1", "debugger.backend", "warn", "cudadebuggingsupport"),
        ("thor", f"file {DRIVER}/libcudadebugger.so.1", "debugger.backend", "fail", "missing"),
        ("orin-jetpack6", f"file {DRIVER}/libcuda.so.1", "cuda.driver", "fail", "an empty file"),
        ("orin-jetpack6", f"file {DRIVER}/libnvidia-ptxjitcompiler.so.1", "cuda.driver", "warn", "ptxjit"),
        ("orin-jetpack6", "file /usr/local/cuda-12.6/bin/cuda-gdbserver '' 755", "debugger.server", "fail", "empty"),
        ("orin-jetpack6", f"{STUB}\nfile /etc/ld.so.conf.d/a.conf {STUBS}", "cuda.driver", "fail", "conf.d/a.conf"),
        ("orin-jetpack6", f"{STUB}\nlink {DRIVER}/libcuda.so.1 {STUBS}/libcuda.so", "cuda.driver", "fail", "sudo rm"),
    ],
)
def test_a_board_in_this_state(simulate, profile, steps, name, state, words):
    report = simulate(profile, HEALTHY, steps).check()
    assert checks(report)[name]["state"] == state and words in json.dumps(checks(report)[name])
    assert report["verdict"] == ("blocked" if state == "fail" else "ready")


def test_the_stub_on_the_library_path(orin):
    orin.board.apply(STUB.replace("12.6", TARGET.debugger))
    done = orin.sh("LD_LIBRARY_PATH=/usr/local/cuda/lib64/stubs/ jetson-debug check", check=False)
    assert done.returncode == 1 and "out of LD_LIBRARY_PATH" in done.stdout


def test_yama_2_takes_a_token_for_root(serve):
    agent = serve("orin-jetpack6", f"{YAMA} 2")
    reports = [agent.api("dev", *options).get("/status").json for options in ([], ["--allow-root"])]
    assert [each["verdict"] for each in reports] == ["blocked", "ready"]
    assert [each["privilege"]["needs"] for each in reports] == ["root", "root"]


def test_no_line_contradicts_the_verdict(simulate):
    blocked = simulate("orin-jetpack6", HEALTHY, "remove /usr/local").ask("check", "--user", "nvidia").stdout
    assert "Blocked" in blocked and "Nothing more is needed" not in blocked
    cured = simulate("orin-jetpack6", HEALTHY).ask("explain", "--user", "nvidia", input="CUDBG_ERROR_INVALID_DEVICE")
    assert "not so on this board now" in cured.stdout and "jetson-debug fix" not in cured.stdout


def test_a_program_of_the_system_gets_no_advice_on_its_build(orin):
    fix = checks(orin.api().post("/inspections", program="/bin/sleep").json)["program.host-debug"]["fix"]
    assert fix["commands"] == [] and "CMake" not in fix["advice"]


def test_inspect_on_a_host_asks_the_only_board(paired, stage):
    assert json.loads(paired("inspect", "--json", stage / "hello").stdout)["board"]["soc"] == "tegra234"


def test_the_cache_limit_takes_a_unit_or_says_that_it_is_wrong(paired):
    assert paired("cache", "path", env={**paired.env, "JETSON_DEBUG_CACHE_MB": "8G"}).returncode == 0
    assert "such as 8G" in paired("cache", "path", env={**paired.env, "JETSON_DEBUG_CACHE_MB": "x"}, check=False).stderr


def test_sessions_tells_when_and_how_each_ended(paired, stage):
    paired.debug("run", stage / "hello", commands=["continue"])
    heading, row = (line.split() for line in paired("sessions").stdout.splitlines())
    session = dict(zip(heading, row))
    assert (session["REASON"], session["EXIT"]) == ("program-exited", "7")
    assert "2" < session["STARTED"] <= session["ENDED"]


def test_small_mistakes_lead_on(simulate):
    assert "./app -- --frames" in run(CLI, "run", "./app", "--frames", "10", check=False).stderr
    assert run(CLI, "help", "run").stdout == run(CLI, "run", "--help").stdout
    assert "gpu.debug-access" in run(CLI, "explain", "CUDBG_ERROR_INVALID_DEVICE").stdout
    assert "No such file" in run(CLI, "explain", "absent.log", check=False).stderr
    assert checks(simulate("no-gpu", HEALTHY).check())["gpu.driver"]["fix"]["commands"] == ["jetson-debug status BOARD"]
