"""docs/first-breakpoint.md, command by command."""
import re
import shlex

import pytest

from support import gpu
from support.host import Terminal
from support.orin import ADDRESS
from support.project import script
from support.tools import CLI, TOP, run, wait_until

pytestmark = pytest.mark.feature("Breakpoints in kernels")
PAGE = (TOP / "docs/first-breakpoint.md").read_text().replace("192.168.55.1", ADDRESS)


def blocks(lead):
    return re.findall(lead + r"\n(.*?)```", PAGE, re.S)


def test_the_walk_through_works_as_it_is_written(orin, host, ssh):
    orin.sh("apt purge -y jetson-debug-agent jetson-debug; cp /root/packages/*.deb /home/nvidia")
    (install,) = blocks("on the board:\n\n```sh")
    orin.sh(f"cd; {install}", "nvidia")

    # The host's tools: its ssh key, and an nvcc that links the simulated runtime.
    tools = host.folder / "tools"
    script(tools / "ssh", f'exec /usr/bin/ssh -F {host.folder}/ssh_config "$@"')
    nvcc, simulated = (shlex.join(map(str, words)) for words in (gpu.nvcc(), gpu.simulated_runtime()))
    script(tools / "nvcc", f'PATH={run("printenv", "PATH").stdout.strip()} exec {nvcc} $1 $2 $3 $6 $7 $8 {simulated}')
    host.env["PATH"] = f"{tools}:{CLI.parent}:{host.env['PATH']}"
    (host.folder / "scale.cu").write_text(*blocks("```cuda"))
    output = run("sh", "-ec", "".join(blocks("On the host:\n\n```sh")), env=host.env, cwd=host.folder).stdout
    assert "Ready for nvidia" in output and output.endswith("kernel: no error\n")

    command, *lines = blocks("shown here:\n\n```")[0].splitlines()
    with Terminal(host, *command.split()[2:]) as terminal:
        for line in lines:
            if line.startswith("(cuda-gdb) "):
                terminal.prompt()
                terminal.keys(line.split(" ", 1)[1], "Enter")
                wait_until(lambda: line in terminal.screen(), what=terminal.screen)
            else:
                terminal.expect(line)
        terminal.expect("exit code 0")
