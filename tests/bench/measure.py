"""What the benchmarks share: the link, the rival, and the clock."""
import statistics
import subprocess
import time

from support.link import round_trip


def usual_link(host):
    return round_trip(10, host.folder, megabits=100)


def rival(host):
    """The words for ssh and for rsync. They need the `ssh` fixture."""
    ssh = f"ssh -F {host.folder}/ssh_config -l nvidia"
    return f"{ssh} lab", f"rsync -a -e '{ssh}'"


def seconds(command, host, until=None, expected=""):
    """For a command, or a shell's line, to end; or to print that line."""
    start, lines, mark = time.monotonic(), [], None
    process = subprocess.Popen(
        command,
        shell=isinstance(command, str),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=host.env,
        cwd=host.folder,
        text=True,
    )
    for line in process.stdout:
        lines.append(line)
        if line.strip() == until:
            mark = time.monotonic()
    assert process.wait() == 0 and expected in "".join(lines) and (mark or not until), "".join(lines[-30:])
    return (mark if until else time.monotonic()) - start


def median(repeats, measure):
    return statistics.median(measure() for _ in range(repeats))
