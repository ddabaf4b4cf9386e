"""Any account can write in /tmp/cuda-dbg, and NVIDIA's debugger empties the folder that bears its pid there."""
import json
import shlex

import pytest

from support.host import gdb_args
from support.orin import TOOLKIT
from support.tools import checks, states
from system.test_attach import assert_runs_on
from system.test_attach_gpu import assert_as_found, attached, start

pytestmark = pytest.mark.feature("Tokens and privileges")
SERVER = "/opt/cuda-gdb/bin/cuda-gdbserver"
AS_OTHER = "/usr/bin/systemd-run -q --wait -p User=other"


@pytest.fixture
def precious(orin):
    """Gives what is left in a folder of root's."""
    orin.board.apply("folder /tmp/cuda-dbg 777 other:other\nfile /srv/precious/file")
    yield lambda: orin.sh("ls /srv/precious").stdout.split()
    orin.sh("rm -rf /tmp/cuda-dbg /srv/precious")


def before_attach(orin, script):
    """The script has the server's pid, which another account would have to guess."""
    text = f'#!/bin/sh\ncase "$*" in *--attach*) {script};; esac\nexec {SERVER} "$@"\n'
    orin.board.file(f"{TOOLKIT}/bin/cuda-gdbserver", text, "755")


@pytest.mark.parametrize(
    "trap, reason",
    [
        (f"{AS_OTHER} ln -s /srv/precious /tmp/cuda-dbg/$$", "a link or a file is in the way"),
        (f"{AS_OTHER} mkdir /tmp/cuda-dbg/$$", "another account can write there"),
        ("mkdir -m 777 /tmp/cuda-dbg/$$", "another account can write there"),
        ("rmdir /tmp/cuda-dbg; ln -s /srv/precious /tmp/cuda-dbg", "a link or a file is in the way"),
    ],
)
def test_an_attach_refuses_a_folder_that_is_not_its_own(orin, paired_with_root, precious, trap, reason):
    before_attach(orin, trap)
    pid = orin.spawn("/opt/spin", "root")
    refused = paired_with_root("attach", *gdb_args(), pid, check=False)
    assert precious() == ["file"] and reason in refused.stderr
    orin.sh("rm -r /tmp/cuda-dbg")
    assert_runs_on(orin, pid)


def test_a_link_that_comes_during_the_session_is_not_followed(orin, paired_with_root, precious):
    orin.board.file("/srv/precious/session1/pipe.999.1000")
    device = start(orin, user="root")
    with attached(paired_with_root, device, running=False) as gdb:
        orin.sh("cd /tmp/cuda-dbg; pid=$(ls); mv $pid aside; ln -s /srv/precious $pid", "other")
        gdb.type("quit")
        assert gdb.process.wait(30) == 0
    orin.sh("while pgrep cuda-gdbserver; do sleep 0.05; done; rm -r /tmp/cuda-dbg")
    assert precious() == ["file", "session1"] and orin.sh("ls /srv/precious/session1").stdout == "pipe.999.1000\n"
    assert_as_found(orin, paired_with_root, device)


def test_a_folder_that_a_killed_server_left_is_used_again(orin, paired_with_root, precious):
    before_attach(orin, "mkdir -p /tmp/cuda-dbg/$$/session1; mkfifo /tmp/cuda-dbg/$$/session1/pipe.1000.999")
    device = start(orin, user="root")
    with attached(paired_with_root, device, running=False) as gdb:
        gdb.process.kill()
        assert_as_found(orin, paired_with_root, device)


def test_the_server_may_be_the_child_of_a_script(orin, paired):
    before_attach(orin, f'{SERVER} "$@"; exit')
    device = start(orin)
    with attached(paired, device, running=False) as gdb:
        gdb.type("quit")
        assert_as_found(orin, paired, device)


def test_the_proof_stays_out_of_the_shared_folder(orin, precious):
    debugger = orin.board.path(f"{TOOLKIT}/bin/cuda-gdb")
    trap = f"#!/bin/sh\n{AS_OTHER} ln -s /srv/precious /tmp/cuda-dbg/$$\n"
    debugger.write_text(debugger.read_text().replace("#!/bin/sh\n", trap))
    assert states(orin.check("--prove", "--user", "root"))["proof.breakpoint"] == "pass"
    assert precious() == ["file"]


@pytest.mark.parametrize("prove", ["", "--prove"])
def test_with_no_room_for_a_folder_of_its_own_no_debugger_is_started(orin, prove):
    for name in ("cuda-gdb", "cuda-gdbserver"):
        real = f"/opt/cuda-gdb/bin/{name}"
        orin.board.file(f"{TOOLKIT}/bin/{name}", f'#!/bin/sh\ntouch /tmp/started\nexec {real} "$@"\n', "755")
    script = f"""for place in /tmp /var/tmp /dev/shm; do
            mount -t tmpfs -o size=4k,mode=1777 tmpfs $place; cat /dev/zero > $place/filler
        done
        jetson-debug check --json --user root {prove}; ! test -e /tmp/started"""
    report = json.loads(orin.sh(shlex.join(["unshare", "--mount", "sh", "-c", script])).stdout)
    server = checks(report)["debugger.server"]
    assert server["state"] == "fail" and "no temporary folder can be made for it (No space" in server["summary"]
    assert "Make room" in json.dumps(server) and "apt install" not in json.dumps(server)
    assert states(report).get("proof.breakpoint") == ("fail" if prove else None)
