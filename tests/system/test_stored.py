"""The trees and stores that each release left on a board still open whole.

Each sample is of /srv/robot on the host 'laptop'. Its programs `first` and `second` were sent with data/, and each
wrote out/NAME and out/common; `second` ran last."""
import json

import pytest

from support.orin import ADDRESS
from support.project import script
from support.tools import TOP, run

pytestmark = pytest.mark.feature("Files and results")
STORED = TOP / "tests/stored"
TREES = "/home/nvidia/.cache/jetson-debug/trees"
CONTAINER = "c0ffee" + "0" * 58


@pytest.fixture
def laptop(orin, host):
    """Runs a command as that host, in that folder."""
    made = orin.token("nvidia", "--allow-root")
    host.pair(ADDRESS, made)
    known = json.loads((STORED / "1.2/orin.json").read_text())
    (host.config / "orin.json").write_text(json.dumps({**known, **{key: made[key] for key in ("id", "token", "pin")}}))
    top = host.folder / "srv/robot"
    for name in ("first", "second"):
        script(top / name, 'eval "$1"')
    script(top / "data/input", "")
    (top / "jetson-debug.conf").write_text("send = data\n")
    (host.folder / "machine-id").write_text("0123456789abcdef" * 2 + "\n")
    dress = "hostname laptop; mount --bind srv /srv; mount --bind machine-id /etc/machine-id; cd /srv/robot"

    def command(*words):
        as_laptop = ["unshare", "-mu", "sh", "-ec", f'{dress}; "$@"', "sh"]
        return run(*as_laptop, host.cli, *words, env=host.env, cwd=host.folder)

    command.top = top
    yield command
    orin.board.remove("/var/cache/jetson-debug")


def place(orin, sample, where, owner="nvidia"):
    orin.put_folder(STORED / sample, where)
    orin.sh(f"chown -R {owner} {where}; chown -R nvidia /home/nvidia")


@pytest.mark.parametrize("release", ["1.1", "1.2"])
def test_a_projects_results_are_all_there_for_its_next_run(orin, laptop, release):
    place(orin, f"{release}/trees", TREES)
    assert all(tree["own"] for tree in json.loads(laptop("files", "--json").stdout)["trees"])
    assert laptop("exec", "./first", "cat out/first out/second out/common").stdout == "first\nsecond\nsecond\n"
    assert len(json.loads(laptop("files", "--json").stdout)["trees"]) == 1
    assert orin.sh(f"find {TREES} -name input | wc -l").stdout == "1\n"
    assert release != "1.1" or orin.sh(f"cat {TREES}/*/kept/common").stdout == "first\n"


@pytest.mark.parametrize("release", ["1.1", "1.2"])
def test_they_can_be_fetched_before_any_run(orin, laptop, release):
    place(orin, f"{release}/trees", TREES)
    laptop("files", "fetch", "out")
    assert sorted(path.name for path in (laptop.top / "out").iterdir()) == ["common", "first", "second"]


def test_what_root_wrote_under_release_1_1_is_not_lost(orin, laptop):
    place(orin, "1.1/trees", TREES)
    orin.sh(f"cd {TREES}; for out in */root/srv/robot/out; do chown -R root $out; chmod -R go= $out; done")
    laptop("files", "fetch", "--privilege", "root", "out")
    assert (laptop.top / "out/second").read_text() == "second\n"
    laptop("exec", "--privilege", "root", "./first", "true")
    assert laptop("exec", "./first", "cat out/first out/second").stdout == "first\nsecond\n"
    assert "holds no files" in laptop("files", "clear").stdout


def test_what_an_old_agent_took_from_a_new_host_is_that_hosts(orin, laptop):
    (name,) = [path.name for path in (STORED / "1.2/trees").iterdir()]
    place(orin, "1.1/tree", f"{TREES}/{name}-0")
    laptop("exec", "./first", "true")
    assert orin.sh(f"ls {TREES}").stdout == f"{name}\n"


def test_a_tree_of_an_unknown_host_is_listed_and_left(orin, laptop):
    place(orin, "1.1/tree", f"{TREES}/0123456789abcdef-0")
    laptop("exec", "./first", "true")
    assert "/project/app" in laptop("files").stdout and "1 of other hosts was left" in laptop("files", "clear").stdout
    assert orin.sh(f"ls {TREES}/*/root/project").stdout == "app\ndata\nwritten\n"


@pytest.mark.parametrize("release", ["1.1", "1.2"])
def test_the_store_of_a_container_that_is_gone(orin, laptop, release):
    store = f"/var/cache/jetson-debug/{CONTAINER}"
    place(orin, f"{release}/trees", f"{store}/1000/trees-1500", "1500:1500")
    if release != "1.1":
        orin.put(STORED / release / "container.json", f"{store}/container.json")
    name = CONTAINER[:12] if release == "1.1" else "robot"
    assert name in laptop("files").stdout
    laptop("files", "fetch", "--container", name, "out")
    assert [(laptop.top / "out" / each).read_text() for each in ("first", "second")] == ["first\n", "second\n"]
