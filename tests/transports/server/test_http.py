"""HTTP upstreams that fail in every way, behind both fronts."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness import STATELESS, Run, Serve, bytes_of, free_port, http_server, initialize, stored_uris
from tests.samples import JPEG, SVG, image
from tests.web import Web

JSON, EVENTS = {"Content-Type": "application/json"}, {"Content-Type": "text/event-stream"}


class Handler(BaseHTTPRequestHandler):
    """The method of a request names what happens to it."""

    def send(self, status, headers=JSON, body=b""):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body, indent=1).encode())

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((asked.get("method"), self.headers))
        answer = {"jsonrpc": "2.0", "id": asked.get("id"), "result": {"content": [image(JPEG)]}}
        line = json.dumps(answer).encode()
        method, session = asked.get("method"), self.headers["Mcp-Session-Id"]
        if method == "initialize":
            self.server.session = f"s{len(self.server.seen)}"
            answer["result"] = {"protocolVersion": "2025-11-25", "capabilities": {}}
            return self.send(200, JSON | {"Mcp-Session-Id": self.server.session, "Set-Cookie": "a=b"}, answer)
        if session and session != self.server.session:
            return self.send(404)
        if "id" not in asked:
            return self.send(202)
        self.server.owed = line
        replies = {
            "tools/call": (200, JSON, answer),
            "events": (
                200,
                EVENTS,
                b": hi\r\nevent: other\rdata: x\r\rdata:" + line.replace(b", ", b",\ndata: ") + b"\n\n",
            ),
            "poll": (200, EVENTS, b"id: 1\nretry: 10\ndata:\n\n"),
            "fruitless": (200, EVENTS, b"id: 2\nretry: 10\ndata:\n\n"),
            "no session name": (
                400,
                JSON,
                {"id": asked["id"], "error": {"code": -32602, "message": "session?"}},
            ),
            "compressed": (200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(line)),
            "bomb": (200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(b" " * 5_000_000 + line)),
            "large event": (200, EVENTS, b"data: " + line[:-1] + b" " * 5_000_000 + b"}\n\n"),
            "500": (500, {"Content-Type": "text/html"}, b"<html>SECRET</html>"),
            "401": (401, {"WWW-Authenticate": "Bearer"}, b""),
            "html": (200, {"Content-Type": "text/html"}, b"<html>SECRET</html>"),
            "cut": (200, EVENTS, b"data: " + line[:20]),
            "short": (200, JSON | {"Content-Length": "99999"}, line),
            "empty": (202, {}, b""),
            "away": (307, {"Location": f"http://localhost:{self.server.server_port}/elsewhere"}, b""),
            "moved": (307, {"Location": "/moved"}, b"") if self.path != "/moved" else (200, JSON, answer),
            "see other": (303, {"Location": "/result"}, b""),
            "see nothing": (303, {"Location": "/nothing"}, b""),
            "svg": (200, JSON, answer | {"result": {"content": [image(SVG)]}}),
        }
        refusal = {"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "Not here"}}
        return self.send(*replies.get(asked["params"].get("name", method), (400, JSON, refusal)))

    def do_GET(self):
        if self.path == "/result":
            self.server.seen.append(("GET", self.headers))
            return self.send(200, JSON, self.server.owed)
        if self.path == "/nothing":
            return self.send(404)
        if self.headers["Last-Event-ID"] == "2":
            return self.send(200, EVENTS)
        if self.headers["Last-Event-ID"] != "1":
            return self.send(405)
        return self.send(200, EVENTS, b"id: 2\ndata: " + self.server.owed + b"\n\n")

    def do_DELETE(self):
        self.server.seen.append(("DELETE", self.headers))
        self.send(200)

    def log_message(self, *_):
        pass


@contextmanager
def upstream(port=0):
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.seen, server.session, server.url = [], None, f"http://127.0.0.1:{server.server_port}/mcp"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def client(front, folder, url):
    """Yields a function that calls a tool, and the gateway."""
    settings = ("limits.incoming_bytes=2000000", "--header=X-Key: SECRET")
    if front == "stdio":
        with Run(folder, *settings, target=[url]) as gateway:
            yield lambda name: gateway.ask("tools/call", {"name": name}), gateway
    else:
        with Serve(folder, *settings, target=[url]) as gateway, Web(gateway.url) as web:
            token = {"authorization": "Bearer CLIENT"}
            yield lambda name: web.post("tools/call", {"name": name}, headers=token).json(), gateway


@pytest.fixture(scope="module", params=["stdio", "http"])
def rig(request, tmp_path_factory):
    with (
        upstream() as server,
        client(request.param, tmp_path_factory.mktemp("up"), server.url) as (call, gateway),
    ):
        yield call, gateway, server


@pytest.mark.parametrize("way", ["tools/call", "events", "poll", "compressed", "moved"])
def test_however_the_answer_comes_it_is_repaired(rig, way):
    call, _, server = rig
    assert call(way)["result"] == {"content": [image(JPEG, "image/jpeg")]}
    headers = server.seen[-1][1]
    assert (headers["X-Key"], headers["Mcp-Session-Id"], headers["MCP-Protocol-Version"]) == (
        "SECRET",
        server.session,
        "2025-11-25",
    )
    assert (headers["Cookie"], headers["Authorization"]) == (None, None)


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ("500", "HTTP 500"),
        ("401", "HTTP 401"),
        ("html", "HTML page"),
        ("cut", "without an answer"),
        ("fruitless", "without an answer"),
        ("short", "cut the connection"),
        ("empty", "without an answer"),
        ("bomb", "limits.incoming_bytes"),
        ("large event", "limits.incoming_bytes"),
        ("away", "another origin"),
    ],
)
def test_a_failure_is_an_error_that_names_the_server_and_the_cause(rig, way, cause):
    call, gateway, server = rig
    message = call(way)["error"]["message"]
    assert cause in message
    assert "127.0.0.1" in message
    assert "SECRET" not in message + gateway.log
    assert not any("localhost" in headers["Host"] for _, headers in server.seen)
    assert "result" in call("tools/call")


def test_a_303_is_followed_by_a_get_and_the_call_is_made_once(rig):
    call, _, server = rig
    server.seen.clear()
    assert call("see other")["result"] == {"content": [image(JPEG, "image/jpeg")]}
    assert "took the request, then answered HTTP 404" in call("see nothing")["error"]["message"]
    seen = [(method, each["Content-Type"]) for method, each in server.seen if method != "tools/list"]
    assert seen == [("tools/call", "application/json"), ("GET", None), ("tools/call", "application/json")]


def test_the_servers_own_refusal_reaches_its_request(rig):
    call, _, server = rig
    session = server.session
    assert call("unknown")["error"] == {"code": -32601, "message": "Not here"}
    assert (call("no session name")["error"]["code"], server.session) == (-32602, session)


def test_a_stdio_client_survives_an_outage_and_an_expired_session(tmp_path):
    port = free_port()
    with Run(tmp_path, revision=None, target=[f"http://127.0.0.1:{port}/mcp"]) as gateway:
        assert "connection refused" in gateway.ask("initialize", initialize())["error"]["message"]
        with upstream(port):
            gateway.ask("initialize", initialize())
        assert "connection refused" in gateway.ask("tools/call")["error"]["message"]
        with upstream(port) as server:
            assert "result" in gateway.ask("tools/call")
            gateway.process.stdin.close()
            gateway.process.wait(20)
    assert [method for method, _ in server.seen] == [
        "tools/call",
        "initialize",
        "notifications/initialized",
        "tools/call",
        "DELETE",
    ]


def test_requests_sent_without_waiting_still_follow_the_handshake(tmp_path):
    with upstream() as server, Run(tmp_path, revision=None, target=[server.url]) as gateway:
        gateway.start("initialize", initialize())
        gateway.start("tools/call")
        assert [gateway.receive()["id"] for _ in range(2)] == [1, 2]
        assert server.seen[-1][1]["Mcp-Session-Id"] == server.session


def test_an_http_client_is_told_of_an_expired_session(tmp_path):
    with upstream() as server, Serve(tmp_path, target=[server.url]) as served, Web(served.url) as web:
        server.session = "another"
        assert web.post("tools/call").status_code == 404


def test_stateless_headers_are_built_for_a_stdio_client(tmp_path):
    with upstream() as server, Run(tmp_path, revision=STATELESS, target=[server.url]) as gateway:
        gateway.ask("resources/read", {"uri": "file:///é\r\nX-Injected: 1"})
    [(_, headers)] = server.seen
    assert (headers["MCP-Protocol-Version"], headers["Mcp-Method"]) == (STATELESS, "resources/read")
    assert (headers["Mcp-Name"].startswith("=?base64?"), headers["X-Injected"]) == (True, None)


def test_any_replica_can_take_any_request(tmp_path):
    with (
        upstream() as server,
        Serve(tmp_path, target=[server.url]) as one,
        Serve(tmp_path, target=[server.url]) as two,
        Web(one.url) as web,
    ):
        note = web.post("tools/call", {"name": "svg"}).json()["result"]["content"][1]["text"]
        web.url = two.url
        read = web.post("resources/read", {"uri": stored_uris(note)[0]}).json()["result"]["contents"][0]
        assert bytes_of(read) == SVG
        assert web.post("resources/list").json()["result"] == {"resources": []}
        web.post("tools/call", {"name": "tools/call"})
        with web.listen("1") as events:
            assert next(events)["result"] == {"content": [image(JPEG, "image/jpeg")]}


@pytest.mark.parametrize("front", ["stdio", "http"])
def test_a_client_carries_on_once_an_sse_server_is_back(front, tmp_path):
    with (
        http_server(tmp_path, "sdk.py", "sse") as first,
        client(front, tmp_path, f"{first.origin}/sse") as (call, _),
    ):
        assert call("pid")["result"]["content"][0]["text"] == str(first.process.pid)
        first.process.kill()
        first.process.wait()
        assert call("pid")["error"]["code"] == -31000
        with http_server(tmp_path, "sdk.py", "sse", port=first.port) as second:
            assert call("pid")["result"]["content"][0]["text"] == str(second.process.pid)
