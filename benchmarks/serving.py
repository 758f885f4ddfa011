"""The server's side of stdio and Streamable HTTP. It imports little, so that it starts at once."""

import json
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from benchmarks.wire import Parts, Reader, widen, write

Request = dict[str, Any]
Answer = Callable[[Request], Iterable[Parts]]
"""Gives the messages for one request, of which the last is its response."""

_EVENTS = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
_JSON = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
_EMPTY = b"HTTP/1.1 %s\r\ncontent-length: 0\r\n\r\n"


def serve(answer: Answer, port: int | None, *, is_slow: bool = False) -> None:
    """On stdio unless there is a `port`. Slow answers overtake each other, and are streamed over HTTP."""
    if port is None:
        return _serve_stdio(answer, is_slow)
    server = _HttpServer(answer, is_slow)
    with socket.create_server(("127.0.0.1", port), backlog=1024) as listener:
        while True:
            threading.Thread(target=server.talk, args=(listener.accept()[0],), daemon=True).start()


def _is_request(message: Request) -> bool:
    return "method" in message and "id" in message


def _serve_stdio(answer: Answer, is_slow: bool) -> None:
    reader, output = Reader(0), threading.Lock()
    widen(1)

    def respond(request: Request) -> None:
        for message in answer(request):
            with output, suppress(BrokenPipeError):
                write(1, [*message, b"\n"])

    with suppress(ConnectionError):
        while True:
            reader.begin()
            if not _is_request(request := json.loads(bytes(reader.until(b"\n")))):
                continue
            if is_slow:
                threading.Thread(target=respond, args=(request,), daemon=True).start()
            else:
                respond(request)


class _HttpServer:
    def __init__(self, answer: Answer, is_slow: bool) -> None:
        self._answer = answer
        self._is_slow = is_slow

    def talk(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        reader = Reader(connection.fileno())
        with connection, suppress(OSError):
            while True:
                reader.begin()
                (verb, _, _), headers = reader.head()
                self._route(connection.fileno(), verb, b"".join(reader.body(headers)))

    def _route(self, client: int, verb: str, body: bytes) -> None:
        if verb != "POST":
            write(client, [_EMPTY % b"405 Method Not Allowed"])
        elif not _is_request(request := json.loads(body)):
            write(client, [_EMPTY % b"202 Accepted"])
        elif self._is_slow:
            write(client, [_EVENTS])
            for message in self._answer(request):
                write(client, _event(message))
            write(client, [b"0\r\n\r\n"])
        else:
            [response] = self._answer(request)
            write(client, [_JSON % sum(map(len, response)), *response])


def _event(data: Parts) -> Parts:
    event = [b"event: message\ndata: ", *data, b"\n\n"]
    return [b"%x\r\n" % sum(map(len, event)), *event, b"\r\n"]
