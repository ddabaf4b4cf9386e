"""What the system tests do with small numbers, at the size of real work."""
import pytest

from support.link import round_trip
from system.test_results import ctest_with_data
from system.test_streams import assert_exact


@pytest.mark.parametrize("milliseconds", [2, 10, 40])
def test_200_runs_are_exact(orin, paired, folder, milliseconds):
    with round_trip(milliseconds, folder):
        assert_exact(orin, paired, 200, milliseconds)


def test_ctest_with_600_mb_of_data(orin, paired, distant):
    assert 600 <= ctest_with_data(orin, paired, 600) <= 603
