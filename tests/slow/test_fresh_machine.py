"""The README's two commands, from a clone, on a system that has only apt, git and sudo."""
import os
import re
import shutil
import subprocess

from support.isolation import rejoin_network
from support.tools import CACHE, TOP, made_by, run


def test_the_readme_works_as_written(as_root, folder):
    commands = re.findall(r"^(scripts/\S+) +#", (TOP / "README.md").read_text(), re.M)
    assert commands == ["scripts/demo", "scripts/test"]
    root = folder / "root"
    run("cp", "-a", made_by("make-root", "bare", "bookworm"), root)
    run("git", "clone", "--bare", TOP, root / "srv/jetson-debug.git")
    for name in ("/etc/resolv.conf", "/etc/hosts"):
        shutil.copy(name, f"{root}{name}")
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (root / "usr/sbin/policy-rc.d").chmod(0o755)
    # The downloads are shared, to spare the mirrors. The tests there install the packages that were built there.
    script = f"""mount --bind {root} {root}; cd {root}; mkdir -p .{CACHE} old; mount --bind {CACHE} .{CACHE}
        for system in proc sys dev; do mount --rbind /$system $system; done; pivot_root . old; cd /
        /old/usr/bin/umount -l /old
        git clone file:///srv/jetson-debug.git /srv/checkout; cd /srv/checkout; {"; ".join(commands)}"""
    done = subprocess.run(
        ["unshare", "-m", "sh", "-ec", script],
        preexec_fn=rejoin_network,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3600,
        env={
            "PATH": os.defpath + ":/usr/sbin:/sbin",
            "HOME": "/root",
            "JETSON_DEBUG_DEV_CACHE": str(CACHE),
            "CI": "true",
        },
    )
    print(done.stdout[-6000:])
    assert done.returncode == 0 and "SIMULATED" in done.stdout and "Ready for an ordinary account" in done.stdout
