"""A stripped program that crashes, and a board that keeps its crashes."""
import contextlib
import json

from .shipped import line_in, split
from .target import TARGET
from .tools import TOP, compile_c, wait_until

FAULT, CALL = line_in("doomed.c", "the fault"), line_in("doomed.c", "the call")
PROGRAM, LIBRARY = "/opt/doomed/doomed", "/opt/doomed/libstore.so.1.2"
DRIVER_LINES = TOP / "tests/driver-lines"
# What Ubuntu's init script does to the kernel's settings.
APPORT = """[Unit]
After=systemd-sysctl.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/sbin/sysctl "kernel.core_pattern=|/usr/share/apport/apport -p%%p -s%%s -c%%c -d%%d -P%%P"
ExecStop=/sbin/sysctl kernel.core_pattern=core
[Install]
WantedBy=multi-user.target
"""


def build(top, *flags):
    """The library is loaded by another name than its file has."""
    top.mkdir()
    compile_c("doomed", top / "libstore.so.1.2", "-DLIBRARY", "-shared", "-fPIC", "-Wl,-soname,libstore.so.1", *flags)
    (top / "libstore.so.1").symlink_to("libstore.so.1.2")
    return compile_c("doomed", top / "doomed", top / "libstore.so.1", "-Wl,-rpath,$ORIGIN")


def deploy(orin, folder, stripped=True):
    """Gives the folder of its debug files."""
    top = build(folder / "doomed").parent
    for name in ("doomed", "libstore.so.1.2") if stripped else ():
        split(top / name, folder / f"symbols/{name}.debug")
    orin.board.remove("/opt/doomed")
    orin.put_folder(top, "/opt/doomed")
    return folder / "symbols"


def dress_as_jetpack(orin):
    """It has apport and a journal in memory, and apt can get systemd-coredump."""
    orin.board.file("/lib/systemd/system/apport.service", APPORT)
    orin.board.file("/usr/share/apport/apport", "#!/bin/sh\n", "755")
    orin.sh(
        """set -e; cd /opt/offered; deb=$(ls *.deb)
        { dpkg-deb -f $deb; echo Filename: ./$deb; echo Size: $(stat -c %s $deb)
          echo SHA256: $(sha256sum <$deb | cut -c-64); } >Packages
        echo 'deb [trusted=yes] file:/opt/offered ./' >/etc/apt/sources.list
        rm -rf /var/log/journal /etc/sysctl.d/own.conf
        systemctl restart systemd-journald; systemctl enable --now apport"""
    )


@contextlib.contextmanager
def keeping_crashes(orin):
    """Gives what `check` and `fix` said on the way. A container cannot have the kernel's cores."""
    if not TARGET.emulated:
        orin.sh("dpkg -i /opt/offered/*.deb")
        yield None
        return
    dress_as_jetpack(orin)
    before = orin.check()
    assert "nothing to change" in orin.sh("jetson-debug fix --user root --no-crashes").stdout
    output = orin.sh("jetson-debug fix --user root --yes", check=False).stdout
    try:
        yield before, output
    finally:
        orin.sh("set -e\n" + output.split("To undo:")[1])
        orin.sh("systemctl disable --now apport; rm /usr/share/apport/apport; mkdir -p /var/log/journal")
        orin.keep_no_cores()


def crash(orin, way="fault", user="nvidia"):
    """As a program of no service. In the container, systemd-coredump is given a core that gdb has made. It comes
    through a pipe, as the kernel's does, so that the process is still there when it is read."""
    if TARGET.emulated:
        orin.sh(f"systemd-run -q --scope --uid={user} systemd-cat {PROGRAM} {way}", check=False)
        return
    ids = f"$(pgrep -nx doomed) $(id -u {user}) $(id -g {user})"
    give = f"/lib/systemd/systemd-coredump {ids} 11 $(date +%s) 9999999999"
    orin.sh(
        f"""/usr/local/cuda/bin/cuda-gdb -nx -batch -ex 'set exec-wrapper setpriv --reuid={user} systemd-cat' \
            -ex 'run {way}' -ex 'gcore /tmp/core' -ex 'shell cat /tmp/core | {give} orin 1' {PROGRAM}; rm /tmp/core"""
    )


def service(orin, name, command, *properties, user="nvidia"):
    settings = " ".join(f"-p {each}" for each in (f"User={user}", *properties))
    orin.sh(f"systemd-run -q --collect --unit {name} {settings} {command}")


def listed(host, *options):
    return json.loads(host("crashes", "--json", *options).stdout)["crashes"]


def await_rows(host, count=1, *options, until=lambda rows: True):
    def ready():
        rows = listed(host, *options)
        return len(rows) == count and until(rows) and rows

    return wait_until(ready, 40, lambda: f"{count} of {listed(host, *options)}")
