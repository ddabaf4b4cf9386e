"""For how long `stack` holds a process up."""
import json
import time

from bench.measure import median
from support.tools import wait_until
from system.test_stack import start_crowd


def test_thirty_threads(orin, paired, record):
    pid = start_crowd(orin, paired)
    stops = []

    def lateness():
        """The longest that the process's own loop was held up since the last call, in milliseconds."""
        before = len(reports())
        orin.sh(f"kill -USR1 {pid}")
        return int(wait_until(lambda: reports()[before:])[-1].split()[1]) / 1000

    def reports():
        return orin.sh(f"journalctl -o cat _PID={pid}").stdout.splitlines()

    def ask():
        start = time.monotonic()
        stops.append(json.loads(paired("stack", "--json", pid).stdout)["stopped_us"] / 1000)
        return time.monotonic() - start

    lateness()
    took = median(21, ask)
    felt = lateness()
    record("stack of 30 threads, the longest stop of 21", f"{max(stops):.1f} ms", "20 ms", max(stops) < 20)
    record("the longest that the process was held up meanwhile", f"{felt:.1f} ms", "20 ms", felt < 20)
    record("the whole command", f"{took:.2f} s")
