"""Delays and narrows the container's link. The kernel may lack netem, so the packets go through wirefilter."""
import os
import subprocess
from contextlib import contextmanager

from .container import HOST, OTHER_HOST
from .tools import run, wait_until


def ip(commands):
    run("ip", "-batch", "-", input=commands.replace("; ", "\n"))


@contextmanager
def round_trip(milliseconds, folder, megabits=None):
    if not milliseconds:
        yield
        return
    ip(
        f"addr del {HOST}/24 dev out0; addr flush dev out0; tuntap add near mode tap; tuntap add far mode tap; "
        f"link add slow type bridge; link set out0 master slow; link set far master slow; addr add {HOST}/24 dev near; "
        "link set slow up; link set far up; link set near up"
    )
    quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    switch = folder / f"switch-{os.urandom(4).hex()}"
    helpers = [subprocess.Popen(["vde_switch", "--hub", "--tap", "far", "--sock", switch], **quiet)]
    wait_until((switch / "ctl").exists)
    helpers.append(
        subprocess.Popen(["wirefilter", "-v", f"{switch}:tap://near", "-d", str(milliseconds // 2)], **quiet)
    )
    for end in ("near", "far") if megabits else ():
        run(
            "tc",
            "qdisc",
            "add",
            "dev",
            end,
            "root",
            "tbf",
            "rate",
            f"{megabits}mbit",
            "burst",
            "16k",
            "latency",
            "50ms",
        )
    try:
        yield
    finally:
        for helper in reversed(helpers):
            helper.kill()
            helper.wait()
        ip("link del slow; link del near; link del far")
        ip(f"addr add {HOST}/24 dev out0; addr add {OTHER_HOST}/24 dev out0")
