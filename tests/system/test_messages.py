"""A message says what has really happened, and its advice can be followed."""
import pytest

from support.host import batch
from support.tools import CLI, checks, run, wait_until

pytestmark = pytest.mark.feature("Tokens and privileges")


def test_root_is_not_asked_of_a_token_that_has_it(orin, paired_with_root):
    assert paired_with_root("ps", "gone").stdout == "orin has no such process.\n"
    orin.sh("systemd-run -q --unit target /bin/false")
    wait_until(lambda: orin.sh("systemctl is-failed target", check=False).returncode == 0)
    try:
        listed, attached = paired_with_root("ps", "target"), paired_with_root("attach", "target.service", check=False)
    finally:
        orin.sh("systemctl reset-failed")
    for said in (listed.stdout, attached.stderr):
        assert "target.service has no process: it is failed, with the result exit-code" in said and "root" not in said


def test_a_token_without_root_hears_that_first(orin, paired):
    pid = orin.spawn("/opt/spin", user="other")
    assert "--allow-root" in paired("ps", "spin").stdout
    said = paired("attach", *batch(), pid, check=False).stderr
    assert "the token does not allow it" in said and "/exe" not in said


def test_only_a_command_that_has_remote_advises_it(orin, paired):
    pid = orin.spawn("/opt/spin")
    assert "give --remote" in paired("exec", "missing", check=False).stderr
    for words in (("attach", "--symbols", "missing", *batch(), pid), ("files", "send", "missing")):
        said = paired(*words, check=False).stderr
        assert "missing" in said and "--remote" not in said


def test_a_services_account_is_not_told_to_log_in(simulate):
    board = simulate("orin-jetpack6", "user camera 120 video render")
    advice = checks(board.check("camera"))["gpu.debug-access"]["fix"]["advice"]
    assert advice == "Add the account to the group, then restart the account's service."
    assert "log in again" in checks(board.check())["gpu.debug-access"]["fix"]["advice"]


def test_a_laptop_is_not_taken_for_a_board(host, as_root):
    laptop = ["unshare", "-mn", "sh", "-c", 'ip link set lo up; mount -t tmpfs tmpfs /var/lib; exec "$@"', "sh", CLI]
    status = run(*laptop, "status", env=host.env, check=False)
    assert status.returncode == 2 and "no board is paired" in status.stderr and "localhost" not in status.stderr
    assert "Run this on the board" in run(*laptop, "token", "list", env=host.env).stdout


@pytest.mark.parametrize("side", ["--on-board", "--on-host"])
def test_a_lost_link_says_that_the_attached_process_runs_on(orin, paired, side):
    orin.configure("link-timeout = 2")
    pid = orin.spawn("/opt/spin")
    with paired.start("attach", side, "-ex", "echo held\\n", "-ex", "continue", pid) as gdb:
        gdb.expect("held")
        run("ip", "link", "set", "out0", "down")
        gdb.expect("link to the board was lost. The board lets the process go, and it runs on")
