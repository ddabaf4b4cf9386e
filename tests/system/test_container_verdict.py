"""What `check --container` says of a real container, for each way in which people start one wrongly."""
import json

import pytest

from support.engine import BACKEND, DEBUG_NODE, IMAGE_CUDA, OWN_DEBUGGER
from support.gpu import compile_cuda, line_of
from support.host import batch
from support.orin import DRIVER, TOOLKIT
from support.target import TARGET
from support.tools import checks, wait_until

pytestmark = pytest.mark.feature("The verdict on containers")


def on_board(orin, command, **options):
    """In a unit, since a login is among the board's cgroups and `orin.sh` is not."""
    return orin.sh(f"systemd-run -q --pipe --wait --collect jetson-debug {command}", check=False, **options)


def check(orin, name="robot"):
    return json.loads(on_board(orin, f"check --json --container {name}").stdout)


def troubles(report):
    return {each["id"]: each for each in report["checks"] if each["state"] in ("warn", "fail")}


def test_a_correct_container_is_ready(orin, host, engine):
    engine.run()
    report = check(orin)
    assert (report["verdict"], troubles(report), report["subject"]["user"]) == ("ready", {}, "app")
    assert report["container"] == {
        "name": "robot",
        "id": engine("ps -q --no-trunc"),
        "image": "localhost/robot" + ":latest" * (engine.name == "podman"),
        "engine": engine.name,
    }
    # The image has no file that names the board.
    assert (report["board"]["l4t"], report["cuda"]["toolkits"][0]["version"]) == (TARGET.l4t, IMAGE_CUDA)
    assert f"the board's cuda-gdbserver {TARGET.debugger} fits" in checks(report)["debugger.server"]["summary"]
    assert orin.api("nvidia", "--allow-root").get(f"/status?container={engine('ps -q')}").json == report
    assert host("status", "--container", "robot").stdout.endswith("Ready for app, in container robot.\n")


@pytest.mark.needs("podman")
def test_without_nvidias_runtime(orin, host, engine):
    engine.run(gpu=False)
    assert orin.check(user="root")["verdict"] == "ready"
    report = check(orin)
    finding = troubles(report)["container.runtime"]
    assert (report["verdict"], finding["summary"]) == (
        "blocked",
        "The container did not get the GPU from NVIDIA's runtime",
    )
    assert "nvidia-ctk cdi generate --mode=csv" in finding["fix"]["commands"][0]
    assert '--device nvidia.com/gpu=all. In a compose file: devices: ["nvidia.com/gpu=all"]' in finding["fix"]["advice"]
    explained = json.loads(
        host("explain", "--container", "robot", "--json", "no CUDA-capable device is detected").stdout
    )
    assert explained["causes"][0]["state"] == "fail" and "nvidia.com/gpu=all" in explained["causes"][0]["fix"]["advice"]
    refused = host("run", "--container", "robot", "--remote", "/opt/pipeline", check=False)
    assert refused.returncode == 2 and "did not get the GPU" in refused.stderr


@pytest.mark.parametrize(
    "without, check_id, flag, line",
    [
        (
            [DEBUG_NODE, "debug"],
            "gpu.debug-node",
            f"--device {DEBUG_NODE} --group-add 980",
            f'devices: ["{DEBUG_NODE}"] and group_add: ["980"]',
        ),
        (["/dev/nvmap"], "gpu.access", "--device /dev/nvmap", 'devices: ["/dev/nvmap"]'),
        (["debug"], "gpu.debug-access", "--group-add 980", 'group_add: ["980"]'),
        pytest.param(
            [BACKEND],
            "debugger.backend",
            f"-v {DRIVER}/{BACKEND}:{DRIVER}/{BACKEND}:ro",
            f'volumes: ["{DRIVER}/{BACKEND}:{DRIVER}/{BACKEND}:ro"]',
            marks=pytest.mark.needs("cuda-gdb 12"),
        ),
    ],
    ids=["debug node", "a node of CUDA's", "group", "back end"],
)
def test_what_was_not_passed_is_named_and_the_flag_cures_it(orin, engine, without, check_id, flag, line):
    engine.run(without=without)
    ((found, finding),) = troubles(check(orin)).items()
    assert (found, finding["fix"]["advice"]) == (
        check_id,
        f"Start the container with {flag}. In a compose file: {line}",
    )
    engine.run(without=without, flags=flag, name="cured")
    assert troubles(check(orin, "cured")) == {}


def test_device_rules_deny_a_node_that_is_merely_mounted(orin, engine):
    # Every container may use the null device, which the other nodes are.
    orin.board.remove(DEBUG_NODE)
    orin.sh(f"mknod {DEBUG_NODE} c 240 7")
    orin.board.own(DEBUG_NODE, "root:debug", "660")
    engine.run(without=[DEBUG_NODE], flags=f"-v {DEBUG_NODE}:{DEBUG_NODE}" + ":dev" * (engine.name == "podman"))
    report = check(orin)
    ((found, finding),) = troubles(report).items()
    assert (report["verdict"], found) == ("blocked", "container.runtime") and "device rules" in finding["summary"]
    assert f"with --device {DEBUG_NODE}." in finding["fix"]["advice"]
    engine.run(name="cured")
    assert troubles(check(orin, "cured")) == {}


def test_a_root_without_its_capabilities(orin, engine):
    orin.board.own(DEBUG_NODE, "other:debug", "660")
    engine.run(user="root", without=["debug"], flags="--cap-drop ALL")
    report = check(orin)
    assert (
        report["verdict"] == "blocked" and "--group-add 980" in troubles(report)["container.runtime"]["fix"]["advice"]
    )


def test_the_images_cuda_is_ahead_of_the_driver(orin, engine):
    orin.board.apply("file /srv/newer/cuda-13.0/lib64/libcudart.so.13 'a stand-in'\nlink /srv/newer/cuda cuda-13.0")
    engine.run(flags="-v /srv/newer:/usr/local:ro")
    report = check(orin)
    versions, server = troubles(report)["cuda.versions"], troubles(report)["debugger.server"]
    driver = {"35.4.1": "11.4", "36.4.3": "12.6"}[TARGET.l4t]
    assert (report["verdict"], versions["summary"]) == ("blocked", f"Toolkit 13.0 is newer than driver {driver}")
    assert f"an image for L4T r{TARGET.l4t[:4]}, with CUDA {driver} or older" in versions["fix"]["advice"]
    assert server["state"] == "fail" and f"board's, {TARGET.debugger}, is older than its CUDA 13.0" in server["summary"]
    assert "apt-get install -y cuda-gdb-13-0" in server["fix"]["advice"]


def test_no_debugger_that_fits(orin, engine):
    engine.run()
    orin.board.file(f"{TOOLKIT}/bin/cuda-gdbserver", "#!/bin/sh\nexec /usr/bin/only-on-the-board\n", "755")
    server = troubles(check(orin))["debugger.server"]
    assert "the board's does not start there" in server["summary"] and "only-on-the-board" in server["summary"]
    orin.board.remove(f"{TOOLKIT}/bin/cuda-gdbserver")
    report = check(orin)
    server = troubles(report)["debugger.server"]
    package = "cuda-gdb-" + IMAGE_CUDA.replace(".", "-")
    assert (report["verdict"], server["fix"]["commands"]) == ("blocked", [f"sudo apt install {package}"])
    assert server["summary"] == "The image has no debugger, and the board has no cuda-gdbserver to lend"


def test_what_the_board_lacks_is_not_blamed_on_the_container(orin, engine):
    orin.board.remove(DEBUG_NODE)
    engine.run(without=[DEBUG_NODE])
    advice = troubles(check(orin))["gpu.debug-node"]["fix"]["advice"]
    assert advice.startswith("On the board: Set support-gpu-tools") and "--device" not in advice


def test_a_profile_that_forbids_ptrace(orin, engine):
    rule = {"names": ["ptrace"], "action": "SCMP_ACT_ERRNO"}
    orin.board.file("/srv/profile.json", json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}))
    engine.run(flags="--security-opt seccomp=/srv/profile.json")
    report = check(orin)
    assert report["verdict"] == "blocked" and "seccomp=" in troubles(report)["kernel.ptrace"]["fix"]["advice"]


def test_in_a_read_only_container_only_cpu_code_can_be_attached_to(orin, host, engine):
    read_only = "--read-only --tmpfs /run/simulated-gpu:mode=1777"
    read_only += " --read-only-tmpfs=false" * (engine.name == "podman")

    def attach(name, flags, commands=(f"tbreak {line_of('int brighter')}", "continue", "print gain")):
        pid = engine.run("/opt/pipeline forever", f"{read_only} {flags}", name)
        wait_until(orin.board.path(f"/proc/{pid}/root/run/simulated-gpu/1").exists)
        return host("attach", *batch(*commands), pid)

    limited, report = attach("robot", "", ["backtrace"]), check(orin)
    ((found, finding),) = troubles(report).items()
    assert (report["verdict"], found, finding["state"]) == ("ready", "debugger.tmpdir", "warn")
    assert finding["summary"] == "Launching works, but not attaching to a CUDA program: /tmp is read-only"
    assert "with --tmpfs /tmp." in finding["fix"]["advice"]
    assert " in main " in limited.stdout and "only CPU code" in limited.stderr
    assert finding["fix"]["advice"] in limited.stderr
    launched = host("run", "--container", "robot", *batch("continue"), compile_cuda("pipeline"))
    assert "kernel: no error" in launched.stdout
    for name, flags in ("cured", "--tmpfs /tmp"), ("elsewhere", "--tmpfs /scratch:mode=1777 -e TMPDIR=/scratch"):
        assert "$1 = 3" in attach(name, flags).stdout and troubles(check(orin, name)) == {}


def test_the_proof_runs_inside(host, engine):
    engine.run(flags=OWN_DEBUGGER)
    report = json.loads(host("status", "--container", "robot", "--prove", "--json").stdout)
    assert checks(report)["proof.breakpoint"]["summary"] == "cuda-gdb stopped inside it"
    assert checks(report)["debugger.server"]["summary"] == f"cuda-gdbserver {TARGET.debugger} starts"


def test_inspect_goes_by_the_images_libraries(orin, host, engine):
    pid = engine.run()
    orin.put(orin.board.path(f"/proc/{pid}/root/opt/station"), "/srv/built/station")
    assert "libmotor.so is not found" in on_board(orin, "inspect /srv/built/station").stdout
    for words in ("/srv/built/station", "--remote /opt/station"):
        report = json.loads(on_board(orin, f"inspect --json --container robot {words}").stdout)
        assert checks(report)["program.libraries"]["state"] == "pass"
    report = json.loads(host("inspect", "--json", "--container", "robot", compile_cuda("pipeline")).stdout)
    assert (report["container"]["name"], checks(report)["program.sm"]["state"]) == ("robot", "pass")


def test_who_may_enter(orin, host, engine):
    engine.run()
    public, plain = orin.public(), orin.api()
    assert not any("robot" in public.get(path).text or "ontainer" in public.get(path).text for path in ("/status", "/"))
    for name in ("robot", "missing"):
        assert public.get(f"/status?container={name}").problem == (403, "tls-required")
        assert orin.sh(f"curl -so /dev/null -w %{{http_code}} localhost:8345/?container={name}").stdout == "401"
        assert plain.get(f"/status?container={name}").problem == (403, "root-not-allowed")
    assert plain.post("/sessions", program="id", container="robot").problem == (403, "root-not-allowed")
    assert plain.post("/processes", container="robot").problem == (403, "root-not-allowed")
    assert plain.get("/trees?container=robot").problem == (403, "root-not-allowed")
    assert "takes root. Use sudo" in orin.sh("jetson-debug check --container robot", "nvidia", check=False).stderr


def test_a_container_that_cannot_be_entered(orin, host, engine):
    api = orin.api("nvidia", "--allow-root")
    for name in ("--format=x", "../x", "a%20b", "", "x" * 256):
        assert api.get(f"/status?container={name}").problem == (400, "bad-request")
    assert api.post("/sessions", program="id", container="a", privilege="root").problem == (400, "bad-request")
    engine.run()
    assert api.get("/status?container=robo").problem == (404, "no-container")
    for verb, state, cure in ("pause", "is paused", "unpause"), ("kill", "is not running", "start"):
        engine(f"{verb} robot")
        done = host("exec", "--container", "robot", compile_cuda("pipeline"), check=False)
        assert done.returncode == 125 and f"{state}. Run '{engine.name} {cure} robot'" in done.stderr
        engine("unpause robot", check=False)
