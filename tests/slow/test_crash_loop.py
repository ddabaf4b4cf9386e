"""A service that crashes as often as it can, on a board whose store of cores is already full."""
import time

import pytest

from support import doomed
from support.tools import wait_until

CORES = "/var/lib/systemd/coredump"


@pytest.mark.feature("`crashes` and `core ID`")
@pytest.mark.needs("kernel")
def test_five_minutes_of_crashes_stay_within_the_cap_and_are_one_row(orin, paired, folder):
    def megabytes():
        return int(orin.sh(f"du -sm {CORES}", check=False).stdout.split()[0])

    symbols = doomed.deploy(orin, folder)
    with doomed.keeping_crashes(orin):
        orin.sh(f"mkdir -p {CORES}; for i in $(seq 20); do fallocate -l 50M {CORES}/core.old.1000.0.$i.0; done")
        again = "Restart=always", "RestartSec=100ms", "StartLimitIntervalSec=0"
        doomed.service(orin, "doomed", f"{doomed.PROGRAM} bloat", *again)
        sizes, end = [], time.monotonic() + 300
        while time.monotonic() < end:
            time.sleep(3)
            sizes.append(megabytes())
        orin.sh("systemctl stop doomed")
        wait_until(lambda: not orin.sh("systemctl list-units --no-legend 'systemd-coredump@*'").stdout, 120)
        (row,) = doomed.listed(paired)
        records = orin.sh("journalctl -o cat --output-fields=COREDUMP_PID COREDUMP_SIGNAL=11").stdout.split()
        print(f"{row['count']} crashes, {len(records)} records, at most {max(sizes)} MB, {megabytes()} MB at the end")
        # Up to 16 cores of 5 MB are written at once.
        assert row["count"] * 4 > 100 and row["count"] >= len(records)
        assert max(sizes) <= 1024 + 16 * 5 and megabytes() <= 1025
        assert doomed.FAULT in paired("crashes", "--symbols", symbols, row["id"]).stdout
        orin.sh(f"rm {CORES}/*")
