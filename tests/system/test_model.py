"""Two hosts of one account do things at random. Each must see what a folder shared with its runs would hold."""
import random

import pytest

from support.host import Host
from support.orin import ADDRESS
from support.project import script

pytestmark = pytest.mark.feature("Files and results")
NAMES = ["a", "b", "sub/c", "sub/d", "sub/deep/e"]
# It prints every file, appends its first argument to the files that follow, and waits for a line.
PROGRAM = """find data -type f | sort | while read -r name; do echo "${name#data/}=$(cat "$name")"; done
word=$1; shift
for name; do mkdir -p "$(dirname "data/$name")"; printf %s "$word" >> "data/$name"; done
echo waiting; read -r line"""


class User:
    def __init__(self, orin, folder, chance):
        folder.mkdir()
        self.orin, self.host, self.chance = orin, Host(folder), chance
        self.host.pair(ADDRESS, orin.token())
        self.data = folder / "data"
        self.data.mkdir()
        script(folder / "app", PROGRAM)
        self.shared = {}  # what the shared folder would hold
        self.here = {}  # what the host must hold, since a result comes only when it is asked for
        self.covered = {}  # results whose name the host has taken since the last run, which the board cannot know yet

    def word(self):
        return f"<{self.chance.randrange(1000, 10000)}>"

    def edit(self, name=None):
        name = name or self.chance.choice(NAMES)
        if name in self.shared and name not in self.here:
            self.covered[name] = self.shared[name]
        self.shared[name] = self.here[name] = self.word()
        (self.data / name).parent.mkdir(parents=True, exist_ok=True)
        (self.data / name).write_text(self.here[name])

    def delete(self):
        if self.here:
            name = self.chance.choice(sorted(self.here))
            (self.data / name).unlink()
            del self.here[name], self.shared[name]
            if name in self.covered:
                self.shared[name] = self.covered.pop(name)

    def run(self, fetches=False, edits=False, killed=False):
        self.covered = {}
        word, names = self.word(), self.chance.sample(NAMES, self.chance.randrange(3))
        options = ["--send", "data", *["--fetch", "data"] * fetches]
        with self.host.start("exec", *options, "./app", word, *names) as running:
            running.expect("waiting")
            lines = [line for line in running.output().splitlines()[:-1] if not line.startswith("jetson-debug")]
            assert dict(line.split("=") for line in lines) == self.shared
            written = {name: self.shared.get(name, "") + word for name in names}
            self.shared |= written
            edited = self.chance.choice(NAMES) if edits else None
            if edited:
                self.edit(edited)
            running.process.kill() if killed else running.type("")
            assert running.process.wait(30) == (-9 if killed else 0), running.output()
        if killed:
            self.orin.assert_clean()
        elif fetches:
            self.here |= {name: text for name, text in written.items() if name != edited}
            if edited in written:
                aside = self.data / f"{edited}.from-board"
                assert aside.read_text() == written[edited]
                aside.unlink()

    def fetch(self):
        names = [name for name in self.shared if self.here.get(name) != self.shared[name]]
        if names:
            self.host("files", "fetch", *(f"data/{name}" for name in names))
        self.here = dict(self.shared)

    def clear(self):
        self.host("files", "clear")
        self.shared, self.covered = dict(self.here), {}

    def step(self):
        actions = {
            "edit": (4, self.edit),
            "delete": (2, self.delete),
            "run": (3, self.run),
            "run and fetch": (3, lambda: self.run(fetches=True)),
            "edit in a run": (3, lambda: self.run(fetches=self.chance.random() < 0.8, edits=True)),
            "kill": (1, lambda: self.run(fetches=True, killed=True)),
            "fetch": (2, self.fetch),
            "clear": (0.7, self.clear),
        }
        (name,) = self.chance.choices(list(actions), [weight for weight, _ in actions.values()])
        print(self.host.folder.name, name, self.shared, self.here)
        actions[name][1]()
        files = [path for path in self.data.rglob("*") if path.is_file()]
        assert {str(path.relative_to(self.data)): path.read_text() for path in files} == self.here


@pytest.mark.parametrize("seed", [0, 13, 18])
def test_each_host_sees_what_a_shared_folder_would_hold(orin, distant, folder, seed):
    chance = random.Random(seed)
    users = [User(orin, folder / name, chance) for name in ("first", "second")]
    for _ in range(70):
        chance.choice(users).step()
    for user in users:
        user.run()
