"""Other releases of NVIDIA's debugger and server, on the simulated GPU."""
import pytest

from support.container import Container
from support.gpu import compile_cuda
from support.host import Host, batch, gdb_args
from support.orin import ADDRESS
from support.tools import PROGRAMS, compile_c, conda, cuda_gdb
from system.test_attach import assert_runs_on, kill_job
from system.test_attach_gpu import GPU_ENDINGS, IN_KERNEL, assert_as_found, attached, start


@pytest.fixture(scope="module", params=["12.2", "13.1", "13.2"])
def release(request, stage):
    with Container(debugger=request.param).installed(stage) as container:
        yield request.param, container


@pytest.fixture
def orin(release):
    yield release[1]
    release[1].reset()


@pytest.fixture
def paired(release, orin, folder):
    host = Host(folder, f"{cuda_gdb(release[0]).parent}:{conda('cuda-cuobjdump-12.9')}/bin")
    host.pair(ADDRESS, orin.token())
    return host


def test_run(release, orin, paired):
    assert orin.public().get("/status").json["cuda"]["gdbserver"]["version"] == release[0]
    commands = [f"tbreak {IN_KERNEL}", "continue", "cuda thread 3", "print threadIdx.x", "next", "continue"]
    output = paired.debug("run", compile_cuda("pipeline"), commands=commands)
    assert "$1 = 3" in output and "pixels[index] = brighter;" in output and "kernel: no error" in output


def test_the_boards_debugger(orin, paired):
    commands = [f"tbreak {IN_KERNEL}", "continue", "next", "continue"]
    output = paired.on_board("run", "--sources", PROGRAMS, compile_cuda("pipeline"), commands=commands)
    assert "pixels[index] = brighter;" in output and "kernel: no error" in output


@pytest.mark.parametrize("release", ["13.1", "13.2"], indirect=True)
def test_catch(orin, paired):
    """12.2 asks for an exception's place in a way that the simulated GPU lacks."""
    caught = paired("exec", "--catch", compile_cuda("pipeline"), "crash", check=False)
    assert caught.returncode == 134 and "#0 " in caught.stderr and (paired.folder / "pipeline.core").exists()


@pytest.mark.parametrize("running", [False, True], ids=["in a kernel", "running"])
@pytest.mark.parametrize("ending", ["quit", "killed command line"])
def test_attach(orin, paired, ending, running):
    device = start(orin)
    with attached(paired, device, running) as gdb:
        GPU_ENDINGS[ending](orin, paired, gdb)
        assert_as_found(orin, paired, device)


def test_the_proof(orin):
    assert orin.check("--prove")["verdict"] == "ready"


@pytest.mark.parametrize("way", ["--on-host", "--on-board"])
def test_cpu_code_without_the_debug_group(orin, paired, way):
    device = start(orin, groups="video render")
    done = paired("attach", way, *batch("backtrace", "print (int) getpid()"), device.pid)
    assert f"$1 = {device.pid}" in done.stdout and "only CPU code" in done.stderr
    orin.assert_clean()
    assert device.left() == {}


@pytest.mark.parametrize("ending", ["quit", "killed server"])
def test_a_call_that_has_crashed(orin, paired, ending):
    pid = orin.spawn(orin.put(compile_c("drive", paired.folder / "drive", "-ldl"), "/opt/drive") + " threads")
    commands = gdb_args("watch laps", "continue", "print deref(0)", "echo held\\n", batch=False)
    with paired.start("attach", *commands, pid) as gdb:
        gdb.expect("held")
        gdb.type("quit") if ending == "quit" else kill_job(orin, "server")
        assert_runs_on(orin, pid)
