"""Delays and narrows the container's link. The kernel may lack netem, so the packets go through wirefilter."""
import os
import socket
import subprocess
from contextlib import contextmanager

from .orin import ADDRESS, HOST, OTHER_HOST
from .tools import run, wait_until


def ip(commands):
    run("ip", "-batch", "-", input=commands.replace("; ", "\n"))


def stop(helpers):
    while helpers:
        helper = helpers.pop()
        helper.kill()
        helper.wait()


def connect(helpers, milliseconds, folder):
    """False if no packet gets through, as when wirefilter called before the switch listened."""
    quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    switch = folder / f"switch-{os.urandom(4).hex()}"
    stop(helpers)
    helpers.append(subprocess.Popen(["vde_switch", "--hub", "--tap", "far", "--sock", switch], **quiet))
    wait_until((switch / "ctl").exists)
    wire = ["wirefilter", "-v", f"{switch}:tap://near", "-d", str(milliseconds // 2)]
    helpers.append(subprocess.Popen(wire, **quiet))
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex((ADDRESS, 8345)) == 0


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
    helpers = []
    try:
        wait_until(lambda: connect(helpers, milliseconds, folder), 60, "the delayed link")
        for end in ("near", "far") if megabits else ():
            run(*f"tc qdisc add dev {end} root tbf rate {megabits}mbit burst 16k latency 50ms".split())
        yield
    finally:
        stop(helpers)
        ip("link del slow; link del near; link del far")
        ip(f"addr add {HOST}/24 dev out0; addr add {OTHER_HOST}/24 dev out0")


@contextmanager
def new_address():
    """The host's old ones go without a word to the board, as when it joins another network."""
    ip("addr flush dev out0; addr add 10.77.0.9/24 dev out0")
    try:
        yield
    finally:
        ip(f"addr flush dev out0; addr add {HOST}/24 dev out0; addr add {OTHER_HOST}/24 dev out0")
