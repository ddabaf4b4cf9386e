"""Drives a debug adapter, as an editor would."""
import json
import subprocess
import threading

from .tools import wait_until


class Adapter:
    def __init__(self, command, host):
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=host.env, cwd=host.folder
        )
        self.messages, self.sent = [], 0
        threading.Thread(target=self.read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.send("disconnect", terminateDebuggee=True)
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def read(self):
        for line in self.process.stdout:
            if line.startswith(b"Content-Length:"):
                self.process.stdout.readline()
                self.messages.append(json.loads(self.process.stdout.read(int(line.split(b":")[1]))))

    def send(self, command, **arguments):
        self.sent += 1
        body = json.dumps({"seq": self.sent, "type": "request", "command": command, "arguments": arguments}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def await_message(self, matches):
        return wait_until(
            lambda: next(filter(matches, self.messages), None), 60, lambda: f"an answer in {self.messages}"
        )

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        answer = self.await_message(lambda message: message.get("request_seq") == self.sent)
        assert answer["success"], (answer, self.messages)
        return answer.get("body")

    def variables_at_breakpoint(self):
        stop = self.await_message(
            lambda message: message.get("event") == "stopped" and "breakpoint" in message["body"]["reason"]
        )
        frame = self.ask("stackTrace", threadId=stop["body"]["threadId"], levels=1)["stackFrames"][0]
        scope = self.ask("scopes", frameId=frame["id"])["scopes"][0]
        variables = self.ask("variables", variablesReference=scope["variablesReference"])["variables"]
        return {variable["name"]: variable["value"] for variable in variables}
