"""Other releases of NVIDIA's debugger and server, on the simulated GPU."""
import pytest

from support.container import ADDRESS, installed_container
from support.gpu import compile_cuda
from support.host import Host
from support.tools import PROGRAMS, conda, cuda_gdb
from system.test_attach_gpu import GPU_ENDINGS, IN_KERNEL, assert_as_found, attached, start


@pytest.fixture(scope="module", params=["12.2", "13.1", "13.2"])
def release(request, stage):
    with installed_container(stage, debugger=request.param) as container:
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
