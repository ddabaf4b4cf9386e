"""Which tests a run takes, by their marks, and the table of docs/platforms.md that follows from them."""
import collections

import pytest

from .target import NEEDS, TARGET, TARGETS

LACKING = collections.Counter()
FAILED_SET_UPS = set()
BOARDS = {target.name for target in TARGETS}


def pytest_addoption(parser):
    parser.addoption("--chosen", action="store_true", help="only the tests that CI runs on the emulated boards")
    parser.addoption("--table", action="store_true", help="run nothing, and print which feature is tested where")


def pytest_configure(config):
    for line in (
        "needs(*what): the test runs only on a board that has this; support/target.py has the words",
        "chosen(*ids, on): CI runs the test on both emulated boards or on one, with these parameters or with all",
        "feature(name): the test's row in the table of docs/platforms.md",
    ):
        config.addinivalue_line("markers", line)


def has_board(item):
    return "installed" in item.fixturenames


def lacking(item, target):
    return sorted(NEEDS[need] for mark in item.iter_markers("needs") for need in set(mark.args) - target.provides)


def is_chosen(item, target):
    marks = [mark for mark in item.iter_markers("chosen") if mark.kwargs.get("on", target.name) == target.name]
    return any(not mark.args or item.callspec.id in mark.args for mark in marks)


def check_marks(items):
    """A slip in a mark would silently leave a test out."""
    cases = collections.defaultdict(set)
    for item in items:
        cases[item.function].add(item.callspec.id if hasattr(item, "callspec") else None)
    for item in items:
        unknown = {case for mark in item.iter_markers("chosen") for case in mark.args} - cases[item.function]
        unknown |= {on for mark in item.iter_markers("chosen") for on in mark.kwargs.values()} - BOARDS
        if unknown or has_board(item) and not item.get_closest_marker("feature"):
            raise pytest.UsageError(f"{item.nodeid} has no {'case ' + unknown.pop() if unknown else 'feature'}")


def cell(items, target):
    able = [item for item in items if not lacking(item, target)]
    if not able:
        return "none"
    in_ci = [item for item in able if is_chosen(item, target) or not target.emulated]
    share = "all" if len(able) == len(items) else "most" if 2 * len(able) > len(items) else "some"
    return share + (", in CI" if in_ci == able else ", a few in CI" if in_ci else "")


def table(items):
    features = collections.defaultdict(list)
    for item in filter(has_board, items):
        features[item.get_closest_marker("feature").args[0]].append(item)
    heads = ["{0.architecture}, {0.system}, cuda-gdb {0.debugger}, cgroups {0.cgroups}".format(t) for t in TARGETS]
    rows = [["Feature", *heads], ["---"] * (1 + len(heads))]
    rows += [[name, *(cell(features[name], each) for each in TARGETS)] for name in sorted(features, key=sort_key)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def sort_key(name):
    return name.strip("`").lower()


def pytest_collection_modifyitems(config, items):
    if config.option.table:
        check_marks(items)
        print(table(items))
        pytest.exit("no test was run", 0)
    taken, left = [], []
    for item in items:
        # What has no board gives the same result in every run, so the container's run has it.
        wanted = (has_board(item) or not TARGET.emulated) and (is_chosen(item, TARGET) or not config.option.chosen)
        LACKING.update(lacking(item, TARGET) if wanted else [])
        (taken if wanted and not lacking(item, TARGET) else left).append(item)
    config.hook.pytest_deselected(items=left)
    items[:] = taken


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logreport(report):
    """A board that cannot be set up is one error, and not one for each of its tests."""
    if report.when != "setup" or not report.failed or not hasattr(report.longrepr, "reprcrash"):
        return
    place = report.longrepr.reprcrash
    key = place.path, place.lineno, place.message[:20]
    if key in FAILED_SET_UPS:
        report.outcome, report.longrepr = "skipped", (place.path, place.lineno, "the set-up failed as shown above")
    FAILED_SET_UPS.add(key)


def pytest_terminal_summary(terminalreporter):
    for need, count in LACKING.items():
        terminalreporter.line(f"{count} tests were left out, because they need {need}")
