"""Prometheus, Nsight Compute, and the debug adapter on which Nsight for VS Code is built."""
import json
import shutil
import subprocess

from support.dap import Adapter
from support.orin import ADDRESS
from support.tools import CACHE, TOP, compile_c, conda, run, wait_until


def test_prometheus_scrapes_the_agent_and_the_rule_sees_a_failure(serve, folder):
    agent = serve("orin-jetpack6", "remove /dev/nvgpu/igpu0/dbg")
    run("promtool", "check", "metrics", input=agent.public().get("/metrics").text)
    run("promtool", "check", "config", TOP / "etc/prometheus.yml")
    shutil.copy(TOP / "etc/alerts.yml", folder)
    example = (TOP / "etc/prometheus.yml").read_text().replace("1m", "1s").split("targets:")[0]
    (folder / "prometheus.yml").write_text(
        f'global: {{evaluation_interval: 1s}}\n{example}targets: ["127.0.0.1:{agent.http}"]\n'
    )
    server = subprocess.Popen(
        [
            "prometheus",
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data",
            "--web.listen-address=127.0.0.1:9090",
        ],
        stderr=subprocess.DEVNULL,
    )
    try:
        wait_until(
            lambda: "gpu.debug-node fails on"
            in run("curl", "-s", "--noproxy", "*", "127.0.0.1:9090/api/v1/alerts", check=False).stdout,
            90,
        )
    finally:
        server.kill()
        server.wait()


def test_cdt_gdb_adapter_takes_the_launch_json_as_it_is(serve, host):
    host.pair("127.0.0.1", serve().token())
    entries = host("ide", "vscode", "--on-host", compile_c("hello", host.folder / "app")).stdout
    launch = json.loads(entries)["configurations"][0]
    script = CACHE / "adapter/node_modules/cdt-gdb-adapter/dist/debugTargetAdapter.js"
    with Adapter([shutil.which("node"), script], host) as adapter:
        adapter.ask("initialize", adapterID="gdbtarget", pathFormat="path")
        adapter.ask("attach", program=launch["program"], gdb=launch["debuggerPath"], target=launch["target"])
        adapter.ask("setFunctionBreakpoints", breakpoints=[{"name": "checkpoint"}])
        adapter.ask("configurationDone")
        assert adapter.variables_at_breakpoint()["answer"] == "42"


def test_cdt_gdb_adapter_drives_the_boards_debugger(orin, robot):
    robot("ide", "vscode", "--add", "--on-board", "build/src/robot")
    text = (robot.top / ".vscode/launch.json").read_text().replace("${workspaceFolder}", str(robot.top))
    launch, source = json.loads(text)["configurations"][0], robot.top / "core/core.c"
    script = CACHE / "adapter/node_modules/cdt-gdb-adapter/dist/debugAdapter.js"
    with Adapter([shutil.which("node"), script], robot.host) as adapter:
        adapter.ask("initialize", adapterID="gdb", pathFormat="path")
        adapter.ask("launch", program=launch["program"], gdb=launch["debuggerPath"])
        adapter.ask("setBreakpoints", source={"path": str(source)}, breakpoints=[{"line": 5}])
        adapter.ask("configurationDone")
        assert adapter.variables_at_breakpoint()["edition"] == "1"
        assert adapter.ask("stackTrace", threadId=1, levels=1)["stackFrames"][0]["source"]["path"] == str(source)
        adapter.ask("setBreakpoints", source={"path": str(source)}, breakpoints=[])
        adapter.ask("continue", threadId=1)
        adapter.await_message(lambda message: "robot 1, core 1" in message.get("body", {}).get("output", ""))


def test_nvidias_profiler_starts_as_root_and_its_failure_is_ours(orin, host, stage):
    place = orin.board.path("/opt/nvidia/nsight-compute/2026.1")
    shutil.copytree(
        next(conda("nsight-compute").glob("nsight-compute-*")), place, ignore=shutil.ignore_patterns("host", "docs")
    )
    try:
        host.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
        done = host("exec", "--tool", "ncu", stage / "hello", check=False)
    finally:
        shutil.rmtree(place)
    assert "runs as root" in done.stderr and "Nsight Compute failed to connect to the CUDA driver" in done.stderr
    assert done.returncode != 0 and not (host.folder / "hello.ncu-rep").exists()
