"""The developer's machine: the command line, with a home of its own."""
import json
import os
import shlex
import signal
import subprocess

from .tools import CLI, run, wait_until


def gdb_args(*commands, batch=True):
    words = ["-nx", *(["-batch"] if batch else []), *(word for command in commands for word in ("-ex", command))]
    return [f"--gdb-arg={word}" for word in words]


def batch(*commands):
    """Unlike gdb_args, these leave the choice of debugger to the command."""
    return ["--batch", *(word for command in commands for word in ("-ex", command))]


class Host:
    def __init__(self, folder, tools=None, cli=CLI):
        self.folder, self.cli = folder, cli
        self.config = folder / "config/jetson-debug/boards"
        # A proxy that does not exist: any use of it would fail the test.
        self.env = {
            "HOME": str(folder),
            "XDG_CONFIG_HOME": str(folder / "config"),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "XDG_CACHE_HOME": str(folder / "cache"),
            "https_proxy": "http://127.0.0.1:9",
            "http_proxy": "http://127.0.0.1:9",
            "PATH": (f"{tools}:" if tools else "") + "/usr/bin:/bin",
        }

    def __call__(self, *arguments, **options):
        return run(self.cli, *arguments, **{"env": self.env, "cwd": self.folder, **options})

    def pair(self, address, made, name="orin"):
        return self("pair", address, "--name", name, "--from", "-", input=json.dumps(made))

    def debug(self, *arguments, commands, **options):
        """The output of `run` or `attach` with these gdb commands."""
        done = self(arguments[0], *gdb_args(*commands), *arguments[1:], **options)
        return done.stdout + done.stderr

    def on_board(self, *arguments, commands, **options):
        """The same with the board's debugger."""
        done = self(arguments[0], "--on-board", *batch(*commands), *arguments[1:], **options)
        return done.stdout + done.stderr

    def start(self, *arguments):
        return Running([self.cli, *arguments], self)

    def sysroot(self):
        return self.folder / "cache/jetson-debug/boards/orin/sysroot"


class Running:
    """A command that is talked to through pipes."""

    def __init__(self, command, host):
        self.log = host.folder / f"log-{os.urandom(4).hex()}"
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=open(self.log, "w"),
            stderr=subprocess.STDOUT,
            env=host.env,
            cwd=host.folder,
            bufsize=0,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def output(self):
        return self.log.read_text(errors="replace")

    def expect(self, text):
        def came():
            ended = self.process.poll() is not None
            assert text in self.output() or not ended, f"it ended without {text!r}:\n{self.output()}"
            return text in self.output()

        wait_until(came, 60, lambda: f"{text!r} in:\n{self.output()}")

    def type(self, line):
        self.process.stdin.write(line.encode() + b"\n")

    def gdb_pid(self):
        return int(run("pgrep", "-P", self.process.pid, "gdb").stdout)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        children = run("pgrep", "-P", self.process.pid, check=False).stdout.split()
        if self.process.poll() is None:
            run("kill", "-KILL", self.process.pid, *children, check=False)
        self.process.wait()


class Terminal:
    """A command under a real terminal."""

    def __init__(self, host, *arguments):
        # A socket of its own, since the server of the last terminal may not have ended yet.
        self.tmux = ["tmux", "-S", host.folder / f"tmux-{os.urandom(4).hex()}", "-f", "/dev/null"]
        line = shlex.join(map(str, [host.cli, *arguments])) + '; echo "exit code $?"; exec sleep 600'
        run(
            *self.tmux, "new-session", "-d", "-x", "200", "-y", "200", "bash", "-c", line, env=host.env, cwd=host.folder
        )

    def screen(self):
        return run(*self.tmux, "capture-pane", "-p", "-J").stdout.rstrip()

    def expect(self, text):
        wait_until(lambda: text in self.screen(), 60, lambda: f"{text!r} in:\n{self.screen()}")

    def prompt(self):
        wait_until(lambda: self.screen().endswith("(cuda-gdb)"), 60, self.screen)

    def keys(self, *keys):
        run(*self.tmux, "send-keys", *keys)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        run(*self.tmux, "kill-server")
