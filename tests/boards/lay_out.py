#!/usr/bin/env python3
"""Makes a simulated board from a profile: lay_out.py PROFILE DIR. It needs root, for mknod.

A profile has one step a line: the name of a method of Board, then its arguments, quoted as in a shell.
"""
import json
import os
import shlex
import shutil
import stat
import sys
from pathlib import Path

HERE = Path(__file__).parent


class Board:
    def __init__(self, root, live=False):
        """A live board is a running container, which has its own /proc and /sys."""
        self.root, self.live = Path(root), live

    def path(self, name):
        path = self.root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def apply(self, steps):
        for line in steps.splitlines():
            words = shlex.split(line, comments=True)
            if words:
                getattr(self, words[0])(*words[1:])
        return self

    def include(self, profile):
        return self.apply((HERE / f"{profile}.board").read_text())

    def file(self, name, text="", mode="644"):
        """In the text, \\0 and \\n stand for those characters."""
        if self.live and name.startswith(("/proc/", "/sys/")):
            return
        self.remove(name)
        self.path(name).write_text(text.replace("\\0", "\0").replace("\\n", "\n"))
        self.path(name).chmod(int(mode, 8))

    def folder(self, name, mode="755", owner="root:root"):
        self.path(name).mkdir(exist_ok=True)
        self.own(name, owner, mode)

    def link(self, name, target):
        self.remove(name)
        self.path(name).symlink_to(target)

    def remove(self, *names):
        for path in (self.root / name.lstrip("/") for name in names):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif os.path.lexists(path):
                path.unlink()

    def node(self, owner, mode, *names):
        """Each is the null device, so opening one is harmless and gets the kernel's real decision."""
        for name in names:
            self.remove(name)
            os.mknod(self.path(name), stat.S_IFCHR, os.makedev(1, 3))
            self.own(name, owner, mode)

    def own(self, name, owner, mode):
        user, group = owner.split(":")
        os.chown(self.path(name), self.number("passwd", user), self.number("group", group))
        self.path(name).chmod(int(mode, 8))

    def table(self, name):
        path = self.path(f"/etc/{name}")
        return (
            {row[0]: row for row in (line.split(":") for line in path.read_text().splitlines())}
            if path.exists()
            else {}
        )

    def save(self, name, rows):
        self.file(f"/etc/{name}", "".join(":".join(row) + "\n" for row in rows.values()))

    def number(self, table, name):
        return int(name if name.isdigit() else self.table(table)[name][2])

    def group(self, name, gid):
        self.save("group", {name: [name, "x", gid, ""], **self.table("group")})

    def user(self, name, uid, *groups):
        """Makes the user, or sets the groups of one that exists."""
        self.save("passwd", {name: [name, "x", uid, uid, "", f"/home/{name}", "/bin/bash"], **self.table("passwd")})
        self.group(name, uid)
        rows = self.table("group")
        for row in rows.values():
            members = [member for member in row[3].split(",") if member and member != name]
            row[3] = ",".join(members + [name] * (row[0] in groups))
        self.save("group", rows)

    def tegra(self, model, chip_id, *compatible):
        self.file("/sys/firmware/devicetree/base/model", model + "\0")
        self.file("/sys/firmware/devicetree/base/compatible", "".join(name + "\0" for name in compatible))
        if not self.live:
            self.link("/proc/device-tree", "/sys/firmware/devicetree/base")
        self.file("/etc/nv_boot_control.conf", f"TEGRA_CHIPID {chip_id}\n")

    def l4t(self, release):
        series, revision = release.split(".", 1)
        self.file(
            "/etc/nv_tegra_release",
            f"# R{series} (release), REVISION: {revision}, GCID: 1, BOARD: generic, EABI: aarch64, DATE: Thu\n",
        )

    def driver(self, folder, *more):
        for name in ("libcuda.so.1", "libnvidia-ptxjitcompiler.so.1", *more):
            self.file(f"{folder}/{name}", "a stand-in")
        self.file("/etc/ld.so.conf.d/nvidia.conf", folder + "\n")

    def toolkit(self, release):
        """Installs a toolkit, and makes it the default."""
        home = f"/usr/local/cuda-{release}"
        if int(release.split(".")[0]) >= 11:
            version = {"version": f"{release}.10"}
            self.file(f"{home}/version.json", json.dumps({"cuda": version, "cuda_gdb": version}, indent=3))
        else:
            self.file(f"{home}/version.txt", f"CUDA Version {release}.10\n")
        self.file(f"{home}/bin/cuda-gdbserver", "#!/bin/sh\necho this is a simulated board >&2\nexit 1\n", "755")
        self.link("/usr/local/cuda", home)

    def server(self, real):
        """Makes the default toolkit's server a real one of this machine."""
        home = os.readlink(self.path("/usr/local/cuda"))
        self.file(f"{home}/bin/cuda-gdbserver", f'#!/bin/sh\nexec {shlex.quote(str(real))} "$@"\n', "755")

    def desktop(self, server, manager):
        self.file("/proc/812/comm", server + "\n")
        self.link("/etc/systemd/system/display-manager.service", f"/lib/systemd/system/{manager}.service")


if __name__ == "__main__":
    os.umask(0o022)
    Board(sys.argv[2]).include(sys.argv[1]).apply("\n".join(sys.argv[3:]))
