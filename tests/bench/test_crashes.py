"""`crashes`, with a full journal."""
from bench.measure import median, seconds
from support import doomed
from support.orin import ADDRESS

# Ordinary lines, and between them the real record of a crash, again and again with new numbers.
FILL = r"""
import json, os, socket, struct, subprocess, sys, time
real = json.loads(subprocess.check_output("journalctl -a -n1 -o json COREDUMP_SIGNAL=11".split()))
real = {key: value for key, value in real.items() if key[0] != "_" and isinstance(value, str)}
journal = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
journal.connect("/run/systemd/journal/socket")
for turn in range(int(sys.argv[1])):
    real |= {"COREDUMP_PID": str(turn + 9), "COREDUMP_TIMESTAMP": f"{int(time.time())}000000"}
    fields = {key: (value + f"\n{turn}" * ("_PROC_" in key)).encode() for key, value in real.items()}
    journal.send(b"".join(key.encode() + b"\n" + struct.pack("<Q", len(v)) + v + b"\n" for key, v in fields.items()))
    for _ in range(int(sys.argv[2])):
        journal.send(b"MESSAGE=" + os.urandom(100).hex().encode() + b"\n")
"""


def test_a_journal_of_500_mb(orin, host, folder, record):
    def megabytes():
        return int(orin.sh("journalctl --sync; du -sm /var/log/journal").stdout.split()[0])

    def measure(what):
        took = median(7, lambda: seconds([host.cli, "crashes"], host, expected="SIGSEGV"))
        record(f"crashes, {megabytes()} MB of journal with {what}", f"{took:.2f} s", "1 s", took < 1)

    host.pair(ADDRESS, orin.token("nvidia", "--allow-root"))
    doomed.deploy(orin, folder)
    settings = "/etc/systemd/journald.conf.d/bench.conf"
    orin.board.file(settings, "[Journal]\nRateLimitBurst=0\nSystemMaxUse=2G\nSystemMaxFileSize=64M\n")
    orin.sh("systemctl restart systemd-journald")
    with doomed.keeping_crashes(orin):
        doomed.crash(orin)
        doomed.await_rows(host)
        while megabytes() < 500:
            orin.sh("/usr/local/bin/python3 - 10 5000", input=FILL)
        measure(f"{sum(row['count'] for row in doomed.listed(host))} crashes")
        orin.sh("/usr/local/bin/python3 - 5000 0", input=FILL)
        doomed.service(orin, "doomed", "false", "Restart=always", "RestartSec=0", "StartLimitIntervalSec=0")
        orin.sh("sleep 60; systemctl stop doomed")
        measure(f"5,000 more, and a loop of {doomed.listed(host)[0]['count']} failing exits")
    orin.sh(f"rm {settings} /var/lib/systemd/coredump/*; systemctl restart systemd-journald")
