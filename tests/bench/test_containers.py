"""A program in a container, beside ssh and the engine's own commands."""
from bench.measure import median, rival, seconds, usual_link
from support.engine import OWN_DEBUGGER
from support.host import batch, gdb_args
from support.tools import compile_c


def test_in_a_container(orin, host, engine, ssh, record):
    engine.run(flags=OWN_DEBUGGER)
    app = compile_c("hello", host.folder / "app")
    login, rsync = rival(host)
    gdb = "/usr/local/cuda/bin/cuda-gdb -batch -ex 'break main' -ex run /tmp/app"
    by_hand = f'{rsync} app lab: && {login} "sudo podman cp app robot:/tmp && sudo podman exec robot {gdb}"'
    start = [host.cli, "run", "--container", "robot", app]
    ways = {
        "rsync, ssh, podman cp and podman exec": (by_hand, "Breakpoint 1, main"),
        "run, with the image's gdb": ([*start, *batch("break main", "continue")], "Breakpoint 1, main"),
        "run, with the host's gdb": ([*start, *gdb_args("break main", "continue")], "Breakpoint 1, main"),
        "status": ([host.cli, "status", "--container", "robot"], "Ready"),
    }
    with usual_link(host):
        for name, (command, expected) in ways.items():
            record(f"in a container: {name}", f"{median(5, lambda: seconds(command, host, expected=expected)):.2f} s")
