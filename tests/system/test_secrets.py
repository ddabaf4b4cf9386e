"""A toolkit is anybody's code, and a stranger may read the report."""
import json

import pytest

from support.orin import TOOLKIT

pytestmark = pytest.mark.feature("Tokens and privileges")


def test_a_toolkit_cannot_read_the_key_or_the_tokens(orin):
    api = orin.api()
    spy = "cat /var/lib/jetson-debug/tls/key.pem /var/lib/jetson-debug/tokens/* 2>/dev/null | wc -c"
    orin.board.file(f"{TOOLKIT}/bin/cuda-gdbserver", f'#!/bin/sh\necho "read $({spy}) bytes"; exit 1\n', "755")
    assert "read 0 bytes" in json.dumps(api.get("/status").json)
    assert "read 0 bytes" in json.dumps(orin.check("--user", "nvidia"))


def test_nor_can_it_under_an_agent_that_was_started_as_root(serve):
    agent = serve("orin-jetpack6", "file /usr/local/cuda-12.6/bin/cuda-gdbserver '#!/bin/sh\\necho uid $(id -u)' 755")
    assert "uid 61000" in json.dumps(agent.api().get("/status").json)
    public = json.dumps(agent.public().get("/status").json)
    assert "does not start" in public and "uid 6" not in public and "uid 0" not in public


def test_a_running_agent_keeps_its_settings(orin):
    orin.configure("gdbserver = /opt/cuda-gdb/bin/cuda-gdbserver")
    orin.board.file("/etc/jetson-debug/agent.conf", "a secret typing error")
    api = orin.api()
    for reply in api.get("/status"), orin.public().get("/status"):
        assert reply.status == 200 and b"secret" not in reply.body and b"server is /opt/cuda-gdb/bin" in reply.body
    assert "with 42" in api.run_to_end(program="/opt/hello")
