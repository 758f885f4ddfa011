"""Running the gateway as users do: as a process, over pipes or loopback sockets."""

import base64
import itertools
import json
import queue
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

import psutil

GATEWAY = [sys.executable, "-m", "mcp_media_gateway"]
SERVERS = Path(__file__).parent / "servers"
SHARED = Path(__file__).parents[2] / "shared"
STATELESS = "2026-07-28"
REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", STATELESS)
PATIENCE = 90 if sys.platform == "win32" else 30  # under Wine, a process takes seconds to start

_numbers = itertools.count()


def patched(code):
    """The gateway's command, with this code run first."""
    return [sys.executable, "-c", f"{code}\nfrom mcp_media_gateway.cli import main\nmain()"]


def hastened(module, **constants):
    """The gateway's command, with these constants of one module changed so that a test need not wait."""
    name = f"mcp_media_gateway.{module}"
    unknown = constants.keys() - vars(import_module(name)).keys()
    assert not unknown, f"{name} has no {', '.join(sorted(unknown))}"
    return patched(f"import {name} as module; vars(module).update({constants!r})")


def eventually(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return outcome


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def options(folder, *settings):
    """A store of the test's own; then each `KEY=VALUE` as `--set`, and each `--flag=value` as it is."""
    words = (
        [each] if each.startswith("--") else ["--set", each]
        for each in (f"store.url={folder / 'store'}", "log.history=false", *settings)
    )
    return list(itertools.chain.from_iterable(words))


def scripted(folder, **setup):
    """The command of a scripted server."""
    path = folder / f"setup-{next(_numbers)}.json"
    path.write_text(json.dumps(setup))
    return [sys.executable, "-S", str(SERVERS / "scripted.py"), str(path)]


def sending(folder, *messages):
    """A script step that sends these messages (objects, or bytes as they are), with "$ID" filled in."""
    path = folder / f"lines-{next(_numbers)}"
    lines = (each if isinstance(each, bytes) else json.dumps(each).encode() for each in messages)
    path.write_bytes(b"".join(line + b"\n" for line in lines))
    return ["send", str(path)]


def reply(result):
    return {"jsonrpc": "2.0", "id": "$ID", "result": result}


def request(id, method, params=None, *, script=None, revision=None):
    params = dict(params or {})
    meta = dict(params.get("_meta", {}))
    if script is not None:
        meta["script"] = script
    if revision == STATELESS:
        meta["io.modelcontextprotocol/protocolVersion"] = revision
        meta["io.modelcontextprotocol/clientCapabilities"] = {}
    return {
        "jsonrpc": "2.0",
        "id": id,
        "method": method,
        "params": params | ({"_meta": meta} if meta else {}),
    }


def initialize(revision="2025-11-25"):
    return {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


class Process:
    """A process whose stderr is kept, and which is ended with the `with` block."""

    def __init__(self, command, folder, **popen):
        self._log = folder / f"stderr-{next(_numbers)}.log"
        with self._log.open("wb") as stderr:
            self.process = subprocess.Popen(command, stderr=stderr, **popen)

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.process.terminate()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        if kind:
            print(self.log[-5000:])
        else:
            assert "internal error" not in self.log


class Run(Process):
    """`run`, driven by a client that sees raw lines. By default its server is a scripted one."""

    def __init__(
        self, folder, *settings, revision="2025-11-25", target=None, env=None, program=GATEWAY, **setup
    ):
        target = target or ["--", *scripted(folder, **setup)]
        command = [*program, "run", *options(folder, *settings), *target]
        super().__init__(command, folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        self.folder, self.revision = folder, revision
        self._ids = itertools.count(1)
        self._lines = queue.Queue(1)
        threading.Thread(target=self._read, daemon=True).start()
        if revision not in (None, STATELESS):
            self.hello = self.ask("initialize", initialize(revision))["result"]
            self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)

    def send(self, message):
        self.process.stdin.write(
            (message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n"
        )
        self.process.stdin.flush()

    def line(self):
        self.last_line = self._lines.get(timeout=PATIENCE).removesuffix(b"\n")
        return self.last_line

    def receive(self):
        return json.loads(self.line().decode(errors="surrogateescape"))

    def start(self, method, params=None, script=None):
        """Send a request without waiting. Returns its id."""
        self.send(request(id := next(self._ids), method, params, script=script, revision=self.revision))
        return id

    def ask(self, method, params=None, script=None):
        id = self.start(method, params, script)
        answer = self.receive()
        assert answer.get("id") == id, answer
        return answer

    def through(self, result, method="tools/call", tool="tool"):
        """What the client gets when the server answers with this result."""
        return self.ask(method, {"name": tool}, [sending(self.folder, reply(result))])["result"]

    def blocks(self, *content, tool="tool"):
        return self.through({"content": list(content)}, tool=tool)["content"]

    def report(self):
        """The scripted server's `pid`, `env`, and the lines that it has `received`."""
        found = self.ask("report", script=[["report", None]])["result"]
        return found | {
            "received": [base64.b64decode(line).removesuffix(b"\n") for line in found["received"]]
        }

    def read_back(self, uri):
        """Stored bytes, paging as the gateway's error says where they do not fit one reply."""
        answer = self.ask("resources/read", {"uri": uri})
        if "result" in answer:
            return bytes_of(answer["result"]["contents"][0])
        page = int(re.search(r"length=(\d+)", answer["error"]["message"])[1])
        offsets = range(0, answer["error"]["data"]["size"], page)
        return b"".join(self.read_back(f"{uri}?offset={offset}&length={page}") for offset in offsets)


class Serve(Process):
    """`serve` on a free loopback port. `target` is `["--", COMMAND...]`, `[URL]` or `["--config", FILE]`."""

    def __init__(self, folder, *settings, target=None, port=0, env=None, program=GATEWAY, **setup):
        target = target or ["--", *scripted(folder, **setup)]
        command = [*program, "serve", "--port", str(port), *options(folder, *settings), *target]
        super().__init__(command, folder, stdin=subprocess.DEVNULL, env=env)
        eventually(lambda: "listening" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.origin = re.search(r"http://127\.0\.0\.1:\d+", self.log)[0]
        self.url = f"{self.origin}/mcp"


@contextmanager
def http_server(folder, name, *arguments, port=None):
    """One of `tests/servers`, which takes its port as the last argument. Yields it, with its `origin`."""
    port = port or free_port()
    with Process([sys.executable, str(SERVERS / name), *arguments, str(port)], folder) as server:
        eventually(lambda: is_listening(port) or server.process.poll() is not None)
        assert server.process.poll() is None, server.log
        server.port, server.origin = port, f"http://127.0.0.1:{port}"
        try:
            yield server
        finally:
            server.process.kill()  # uvicorn would wait for open streams


def bytes_of(block):
    body = block.get("resource", block)
    return (
        body["text"].encode()
        if "text" in body
        else base64.b64decode(body.get("blob", body.get("data")), validate=True)
    )


def stored_uris(anything):
    return list(dict.fromkeys(re.findall(r"media-gateway://[0-9a-f]{32}", json.dumps(anything))))


def configured(file, servers, settings=""):
    """Writes a config file, and returns the target that names it. A server is a command, a URL or a table."""

    def inline(value):
        if not isinstance(value, dict):
            return json.dumps(value)
        return "{" + ", ".join(f"{json.dumps(key)} = {inline(each)}" for key, each in value.items()) + "}"

    def table(server):
        if isinstance(server, list):
            return {"command": server[0], "args": server[1:]}
        return {"url": server} if isinstance(server, str) else server

    file.write_text(f"servers = {inline({name: table(each) for name, each in servers.items()})}\n{settings}")
    return ["--config", str(file)]
