"""One HTTP request and its response, straight on ASGI: this is the path of every message."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Self

import anyio
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from mcp_media_gateway.protocol.framing import FrameBuffer
from mcp_media_gateway.protocol.message import Code, Id, Message
from mcp_media_gateway.system.pipes import Buffer
from mcp_media_gateway.system.tasks import Interruptible, yield_to_loop
from mcp_media_gateway.transports.client.http.connection import Connection, write_whole

JSON = {"content-type": "application/json"}

_SHORT_BYTES, _CHUNK_BYTES = 1 << 16, 1 << 19
_WRITE_SECONDS = 60
# A body must bring this many bytes in this many seconds.
_READ_BYTES, _READ_SECONDS = 1 << 14, 15
# The Python SDK's client, which names itself as its HTTP library does, refuses an event over 1 MiB.
_MAX_EVENT_BYTES = {"python-httpx2": 1_040_000}


class Rejection(Exception):
    """Ends a request with an HTTP status and a JSON-RPC error."""

    def __init__(
        self,
        status: int,
        text: str,
        code: Code = Code.INVALID_REQUEST,
        id: Id | None = None,
        headers: Mapping[str, str] = {},
    ) -> None:
        super().__init__(text)
        self.status, self.code, self.id, self.headers = status, code, id, headers


def not_allowed(allow: str, text: str = "Method not allowed") -> Rejection:
    return Rejection(405, text, headers={"allow": allow})


def overloaded(text: str, id: Id | None) -> Rejection:
    return Rejection(503, text, Code.OVERLOADED, id, {"retry-after": "2"})


class HttpRequest(Interruptible):
    """A request and its response. As a `with` block, it ends early if the client leaves unanswered."""

    is_answered = is_dismissed = False
    caller: str | None = None
    _end: Callable[[], object] | None = None

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["path"].removesuffix("/")
        self.query: bytes = scope["query_string"]
        headers: dict[str, str] = {}
        for raw_name, raw_text in scope["headers"]:
            name, text = raw_name.decode("latin-1"), raw_text.decode("latin-1")
            # A repeated header is joined, so that two readers cannot each pick a different copy.
            headers[name] = f"{headers[name]}, {text}" if name in headers else text
        self.headers = headers
        self.max_event_bytes = _MAX_EVENT_BYTES.get(headers.get("user-agent", "").partition("/")[0], 0)
        self._connection: Connection = scope["state"]["connection"]
        self._cycle: RequestResponseCycle = receive.__self__  # type: ignore[attr-defined]
        self._send = send

    @property
    def accepts_events(self) -> bool:
        accept = self.headers.get("accept", "*/*").lower()
        return "text/event-stream" in accept or "*/*" in accept or "text/*" in accept

    def __enter__(self) -> Self:
        if self._cycle.disconnected:
            raise ClientDisconnect
        self._connection.on_lost = self.cancel
        return super().__enter__()

    def on_dismissal(self, end: Callable[[], object]) -> None:
        """Register the function that ends a stream which no answer will end."""
        self._end = end
        if self.is_dismissed:
            end()

    def dismiss(self) -> None:
        """End an open-ended stream, on draining or a revoked token. A call still gets its answer."""
        was_dismissed, self.is_dismissed = self.is_dismissed, True
        if self._end and not was_dismissed:
            self._end()

    async def read(self, body: FrameBuffer) -> bool:
        """Read the body, and return whether there was room for it in memory."""
        cycle, seconds, size = self._cycle, float(_READ_SECONDS), 0
        while cycle.more_body:
            with anyio.move_on_after(seconds) as timeout:
                event = await cycle.receive()
            if timeout.cancelled_caught:
                raise Rejection(408, "The request's body has stalled", headers={"connection": "close"})
            if event["type"] != "http.request":
                raise ClientDisconnect
            body.add(event["body"])
            seconds = timeout.deadline - anyio.current_time()
            if (size := size + len(event["body"])) >= _READ_BYTES:
                seconds, size = _READ_SECONDS, 0
            if not await body.wait_for_room():
                return False
        body.add(cycle.body)  # all of a short one, which came with its head
        cycle.body = bytearray()
        cycle.flow.resume_reading()  # or a disconnect would go unnoticed
        return await body.wait_for_room()

    async def _send_in_time(self, event: dict[str, object]) -> None:
        if not self._cycle.flow.write_paused:
            return await self._send(event)
        with anyio.move_on_after(_WRITE_SECONDS):
            return await self._send(event)
        self._cycle.transport.abort()
        raise ClientDisconnect

    def _note_answered(self) -> None:
        self.is_answered, self._connection.on_lost = True, None

    async def start(self, status: int, headers: Mapping[str, str]) -> None:
        encoded = [(name.encode(), text.encode("latin-1", "replace")) for name, text in headers.items()]
        await self._send_in_time({"type": "http.response.start", "status": status, "headers": encoded})

    async def write(self, parts: Iterable[Buffer], *, is_last: bool = False) -> None:
        """Write body parts. Long ones go in chunks, so that a slow client holds the sender back."""
        short = b""
        for part in parts:
            if len(short) + len(part) <= _SHORT_BYTES:
                short += part
                continue
            view = memoryview(part)
            for piece in (
                short,
                *(view[start : start + _CHUNK_BYTES] for start in range(0, len(view), _CHUNK_BYTES)),
            ):
                await yield_to_loop()
                await self._send_in_time({"type": "http.response.body", "body": piece, "more_body": True})
            short = b""
        if is_last:
            self._note_answered()
        await self._send_in_time({"type": "http.response.body", "body": short, "more_body": not is_last})

    def answer_at_once(self, status: int, headers: Mapping[str, str], parts: Sequence[Buffer]) -> bool:
        """Try to answer without waiting, and return whether that worked.

        It needs a short body, and no middleware that adds headers.
        """
        is_plain = self._send == self._cycle.send and self.method != "HEAD" and status not in (204, 304)
        if (
            is_plain
            and sum(map(len, parts)) <= _SHORT_BYTES
            and write_whole(self._cycle, status, headers, b"".join(parts))
        ):
            self._note_answered()
            return True
        return False

    async def answer(
        self, status: int, headers: Mapping[str, str] = {}, parts: Sequence[Buffer] = ()
    ) -> None:
        if not self.answer_at_once(status, headers, parts):
            length = {} if status == 204 else {"content-length": str(sum(map(len, parts)))}
            await self.start(status, {**headers, **length})
            await self.write(parts, is_last=True)

    async def reject(self, rejection: Rejection) -> None:
        error = Message.error(rejection.id, rejection.code, str(rejection))
        await self.answer(rejection.status, {**JSON, **rejection.headers}, error.parts)
