"""The agent without systemd, on loopback."""
import json
import re
import subprocess
from pathlib import Path

from .api import Api
from .tools import assert_no_sanitizer_report, run, wait_until


class Agent:
    def __init__(self, programs, folder, root=None, config="", before=()):
        self.programs, self.root, self.state = Path(programs), root, folder / "state"
        self.log_file, self.config = folder / "agent.log", folder / "agent.conf"
        self.config.write_text(config)
        self.tree = ["--root", root] if root else []
        self.before = before
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [
                *self.before,
                self.programs / "jetson-debug-agent",
                "--http",
                "127.0.0.1:0",
                "--https",
                "127.0.0.1:0",
                "--state-dir",
                self.state,
                "--config",
                self.config,
                *self.tree,
            ],
            stdin=subprocess.DEVNULL,
            stderr=open(self.log_file, "w"),
        )
        wait_until(lambda: "listening on https" in self.log(), what=self.log)
        self.http, self.https = map(int, re.findall(r"listening on https?://127.0.0.1:(\d+)", self.log()))

    def log(self):
        return self.log_file.read_text()

    def token(self, user="dev", *options):
        return json.loads(
            run(
                *self.before,
                self.programs / "jetson-debug",
                "token",
                "create",
                user,
                "--json",
                "--state-dir",
                self.state,
                *self.tree,
                *options
            ).stdout
        )

    def api(self, user="dev", *options, tls=True):
        made = self.token(user, *options)
        api = Api("127.0.0.1", self.https if tls else self.http, made["token"], tls)
        api.made = made
        return api

    def public(self, source=None):
        return Api("127.0.0.1", self.http, tls=False, source=source)

    def stop(self):
        self.process.terminate()
        code = self.process.wait(30)
        assert_no_sanitizer_report(self.log())
        assert code == 0, self.log()
