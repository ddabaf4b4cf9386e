"""The benchmarks use pytest for its fixtures. They print what they measure, and assert only that the work was done."""
import pytest

ROWS = []


@pytest.fixture
def record():
    def add(what, value, target=None, met=None):
        ROWS.append(f"{what}: {value}" + (f"  [target {target}: {'met' if met else 'MISSED'}]" if target else ""))

    return add


def pytest_terminal_summary(terminalreporter):
    if ROWS:
        terminalreporter.section("measurements")
        terminalreporter.write("\n".join(ROWS) + "\n")
