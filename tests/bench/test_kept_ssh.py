"""An unchanged build over a slow link, against rsync and ssh on a connection that is kept open."""
import shlex
import shutil

from bench.measure import median, rival, seconds
from support.host import batch
from support.link import round_trip
from support.orin import TOOLKIT
from support.tools import PROGRAMS, run


def test_an_unchanged_build(orin, paired, ssh, record):
    orin.board.apply("user nvidia 1000 video render debug\nfolder /var/tmp/nvidia 1777")
    app = paired.folder / "app"
    run("gcc", "-g", shutil.copy(PROGRAMS / "hello.c", paired.folder), "-o", app)
    with open(paired.folder / "ssh_config", "a") as config:
        config.write(f" ControlMaster auto\n ControlPath {paired.folder}/kept\n ControlPersist 600\n")
    login, rsync = rival(paired)
    stop = ["break main", "continue", "echo \\nREACHED\\n"]
    gdb = ["env", "TMPDIR=/var/tmp/nvidia", f"{TOOLKIT}/bin/cuda-gdb", "app", *batch(stop[0], "run", stop[2])]
    send = f"{rsync} app lab:app && {login}"
    ways = {
        "exec": (0.5, None, f"{paired.cli} exec {app}; test $? = 7", f"{send} ./app; test $? = 7"),
        "a first breakpoint": (
            0.7,
            "REACHED",
            shlex.join(map(str, [paired.cli, "run", *batch(*stop), app])),
            f"{send} {shlex.quote(shlex.join(gdb))}",
        ),
    }
    with round_trip(40, paired.folder, megabits=50):
        run("sh", "-c", f"{login} true >/dev/null 2>&1")
        try:
            for name, (most, until, *commands) in ways.items():
                expected = "Breakpoint 1, " if until else "past the checkpoint"
                ours, theirs = (median(15, lambda: seconds(each, paired, until, expected)) for each in commands)
                figures = f"ours {ours:.3f} s; rsync and kept ssh {theirs:.3f} s; {ours / theirs:.2f}"
                record(f"{name} at 40 ms", figures, most, ours <= most * theirs)
        finally:
            run("sh", "-c", f"{login.replace('ssh', 'ssh -O exit', 1)}")
