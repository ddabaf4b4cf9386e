"""Gives the test run a network and mounts of its own, so that no server of a test can be reached from outside."""
import ctypes
import os
import subprocess

CLONE_NEWNS, CLONE_NEWNET = 0x20000, 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)
# The processes that share the tests start inside the first one's network, and are told the way out of that.
OUTER_NETWORK = os.open(os.environ.get("JETSON_DEBUG_OUTER_NETWORK", "/proc/self/ns/net"), os.O_RDONLY)
os.environ["JETSON_DEBUG_OUTER_NETWORK"] = f"/proc/{os.getpid()}/fd/{OUTER_NETWORK}"


def isolate():
    if LIBC.unshare(CLONE_NEWNS | CLONE_NEWNET) != 0:
        return False
    subprocess.run(
        "mount --make-rprivate / && ip link set lo up && mount -t tmpfs tmpfs /var/tmp", shell=True, check=True
    )
    return True


def rejoin_network():
    """For a child that needs the package mirror."""
    LIBC.setns(OUTER_NETWORK, CLONE_NEWNET)
