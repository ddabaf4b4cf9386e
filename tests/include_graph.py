"""Fails if the includes of the source form a circle, among modules (a header with its source) or among folders."""
import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent


def module(path):
    return Path(*path.relative_to(TOP).parts[1:]).with_suffix("")


def includes():
    for path in [*TOP.glob("agent/**/*.[ch]"), *TOP.glob("include/**/*.h")]:
        for name in re.findall(r'^#include "(.*)"', path.read_text(), re.M):
            places = (folder / name for folder in (path.parent, TOP / "include", TOP / "agent"))
            yield module(path), module(next(place for place in places if place.exists()))


def folder(name):
    """What lies directly in a program's folder is either above its subfolders or below them, so each file counts."""
    return name if name.parent.name in ("cli", "daemon", "worker") else name.parent


for part in (lambda name: name), folder:
    graph = defaultdict(set)
    for user, used in includes():
        graph[part(user)] |= {part(used)} - {part(user)}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        sys.exit("a circle of includes: " + " <- ".join(map(str, error.args[1])))
