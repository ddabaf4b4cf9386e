"""A client of the agent's API, and of gdb's protocol, that shares no code with the product."""
import base64
import hashlib
import http.client
import json
import socket
import ssl

import jsonschema

from .tools import TOP, run, wait_until

OPENAPI = json.loads((TOP / "agent/daemon/openapi.json").read_text())


def validate(value, schema):
    jsonschema.Draft202012Validator({**schema, "components": OPENAPI["components"]}).validate(value)


def check_against_openapi(method, path, reply):
    """Every reply that any test gets is held against the API's description."""
    parts = path.split("?")[0].split("/")
    parts = ["", "files", "{folder}", "{name}"] if parts[1] == "files" and len(parts) > 2 else parts
    parts[2:3] = ["{id}"] if parts[1] in ("sessions", "crashes") and len(parts) > 2 else parts[2:3]
    parts[2:3] = ["{tree}"] if parts[1] == "trees" and len(parts) > 2 else parts[2:3]
    operation = OPENAPI["paths"].get("/".join(parts), {}).get(method.lower())
    if reply.status >= 400:
        assert reply.headers["Content-Type"] == "application/problem+json"
        validate(reply.json, {"$ref": "#/components/schemas/Problem"})
        assert reply.json["status"] == reply.status
    elif method != "HEAD":
        content = operation["responses"][str(reply.status)].get("content")
        if content:
            schema = content[reply.headers["Content-Type"].split(";")[0]].get("schema")
            if schema:
                validate(reply.json, schema)


class Reply:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()
        self.text = self.body.decode(errors="replace")
        self.json = json.loads(self.body) if self.body and "json" in self.headers.get("Content-Type", "") else None

    @property
    def problem(self):
        return self.status, self.json.get("code")


class Api:
    def __init__(self, host, port, token=None, tls=True, source=None):
        self.host, self.port, self.token, self.tls, self.source = host, port, token, tls, source

    def connect(self):
        plain = socket.create_connection((self.host, self.port), 60, self.source and (self.source, 0))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not self.tls:
            return plain
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context.wrap_socket(plain)

    def pin(self):
        with self.connect() as connection:
            certificate = ssl.DER_cert_to_PEM_cert(connection.getpeercert(True))
        key = "".join(run("openssl", "x509", "-pubkey", "-noout", input=certificate).stdout.splitlines()[1:-1])
        return "sha256//" + base64.b64encode(hashlib.sha256(base64.b64decode(key)).digest()).decode()

    def send(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.host, self.port)
        connection.sock = self.connect()
        headers = {**({"Authorization": f"Bearer {self.token}"} if self.token else {}), **(headers or {})}
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        return connection

    def call(self, method, path, body=None, headers=None):
        connection = self.send(method, path, body, headers)
        reply = Reply(connection.getresponse())
        connection.close()
        check_against_openapi(method, path, reply)
        return reply

    def get(self, path, **headers):
        return self.call("GET", path, headers=headers)

    def post(self, path, **body):
        return self.call("POST", path, body)

    def start(self, **request):
        reply = self.post("/sessions", **request)
        assert reply.status == 201, reply.text
        return reply.json

    def ended(self, session):
        return wait_until(lambda: (now := self.get(f"/sessions/{session['id']}").json)["state"] == "ended" and now)

    def output(self, session):
        """All of it, so this returns once the session has ended."""
        return self.get(f"/sessions/{session['id']}/output").text

    def upgrade(self, session):
        connection = self.connect()
        connection.sendall(
            f"GET /sessions/{session['id']}/gdb HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\n"
            f"Upgrade: gdb-remote\r\nAuthorization: Bearer {self.token}\r\n\r\n".encode()
        )
        header = b""
        while not header.endswith(b"\r\n\r\n"):
            header += connection.recv(1) or b"closed\r\n\r\n"
        assert header.startswith(b"HTTP/1.1 101"), header
        return Remote(connection)

    def run_to_end(self, **request):
        """Starts a session, lets its program run, and returns the output."""
        session = self.start(**request)
        with self.upgrade(session) as remote:
            assert remote.ask("c").startswith("W")
        return self.output(session)


class Remote:
    def __init__(self, connection):
        self.connection, self.pending = connection, b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def send(self, body):
        self.connection.sendall(b"$%s#%02x" % (body.encode(), sum(body.encode()) % 256))

    def ask(self, body):
        self.send(body)
        while b"#" not in self.pending[:-2]:
            more = self.connection.recv(65536)
            assert more, "the stream ended"
            self.pending += more
        answer, rest = self.pending.split(b"$", 1)[1].split(b"#", 1)
        self.pending = rest[2:]
        self.connection.sendall(b"+")
        return answer.decode("latin-1")
