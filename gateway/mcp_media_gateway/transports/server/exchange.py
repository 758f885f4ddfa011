"""One Streamable HTTP request, read and resumed until all its messages are answered."""

from collections.abc import Callable, Mapping

import anyio
from aiohttp import ClientResponse

from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.peers import Failed, Report
from mcp_media_gateway.protocol import headers as mcp_headers
from mcp_media_gateway.protocol.framing import EventParser, FrameBuffer, Intake, StreamEvent
from mcp_media_gateway.protocol.message import Id, Message, Unreadable
from mcp_media_gateway.transports.server.remote import EVENT_STREAM, Refused, Remote, read, read_events

_RETRY_SECONDS = 0.5
_MAX_RETRY_SECONDS = 30
_LINGER_SECONDS = 1
_MAX_EMPTY_RESUMES = 4


class Exchange:
    def __init__(self, remote: Remote, intake: Intake, report: Report, headers: Mapping[str, str]) -> None:
        self.unanswered: set[Id] = set()
        self.last_event_id: bytes | None = None
        self.retry_seconds = _RETRY_SECONDS
        self.on_response: Callable[[ClientResponse], None] = lambda _: None
        self.on_priming: Callable[[bytes], None] = lambda _: None
        self._remote = remote
        self._intake = intake
        self._report = report
        self._headers = headers
        self._reading: anyio.CancelScope | None = None

    async def post(self, message: Message) -> None:
        """Send the message and report its answers. Raises UpstreamError if requests are left `unanswered`."""
        self.unanswered = message.request_ids
        try:
            await self._request("POST", message)
        except UpstreamError:
            if not self._can_resume:
                raise
        empty_resumes = 0
        while self._can_resume and empty_resumes < _MAX_EMPTY_RESUMES:
            await anyio.sleep(self.retry_seconds * 2**empty_resumes)
            before = self.last_event_id, anyio.current_time()
            try:
                await self.listen()
            except Refused as refusal:  # not to be taken for a refusal of the request itself
                raise UpstreamError(f"cut the stream, then {refusal}") from None
            was_empty = self.last_event_id == before[0] and anyio.current_time() < before[1] + 1
            empty_resumes = empty_resumes + 1 if was_empty else 0
        if self.unanswered:
            raise UpstreamError("ended its reply without an answer")

    def answer_to(self, refusal: Refused) -> Message | Failed:
        """Return the server's own JSON-RPC error if it gave one, or else a failure."""
        error = None if refusal.status in (401, 403) else refusal.error  # those concern the gateway
        if (
            error is None
            or len(self.unanswered) != 1
            or (refusal.status >= 500 and error.id not in self.unanswered)
        ):
            return Failed(self.unanswered, str(refusal))
        if error.id not in self.unanswered:
            error.readdress(next(iter(self.unanswered)))
        return error

    @property
    def _can_resume(self) -> bool:
        return bool(self.unanswered and self.last_event_id and mcp_headers.METHOD not in self._headers)

    async def listen(self) -> None:
        """Read a GET stream to its end, from after the last event seen."""
        await self._request("GET", None)

    async def _request(self, method: str, message: Message | None) -> None:
        headers = self._headers
        if self.last_event_id:
            headers = {**headers, mcp_headers.LAST_EVENT: self.last_event_id.decode(errors="replace")}
        with await self._remote.open(method, headers, message) as response:
            self.on_response(response)
            if response.content_type == EVENT_STREAM and (self.unanswered or message is None):
                return await self._read_events(response)
            if message is None:
                raise UpstreamError("answered GET with no event stream")
            with FrameBuffer(self._intake) as body:
                if (frame := await read(response, body)) and self.unanswered:
                    found = await Message.read(frame)
                    if response.content_type == "text/html" and isinstance(found, Unreadable):
                        raise UpstreamError("answered with an HTML page, not JSON-RPC")
                    await self._receive(found)
        return None

    async def _read_events(self, response: ClientResponse) -> None:
        events = EventParser(self._intake)
        try:
            with anyio.CancelScope() as self._reading:
                await read_events(response, events, self._receive_event)
        finally:
            self._reading = None
            self.last_event_id = events.last_id or self.last_event_id
            if events.retry_seconds is not None:
                self.retry_seconds = min(max(events.retry_seconds, 0.05), _MAX_RETRY_SECONDS)

    async def _receive_event(self, event: StreamEvent) -> None:
        if event.id and not event.data:
            self.on_priming(event.id)
        if event.name != b"message" or not event.data:
            return None
        if isinstance(found := await Message.read(event.data), Message):
            found.event_id = event.id
        elif not (found.is_response and self.unanswered):
            return await self._report(found)
        return await self._receive(found)

    async def _receive(self, found: Message | Unreadable) -> None:
        was_awaited = self.unanswered
        if isinstance(found, Unreadable):
            self.unanswered = set()
            await self._report(Failed.of_unreadable(was_awaited, found))
        else:
            if found.id is None and "error" in found.body and len(was_awaited) == 1:
                found.readdress(next(iter(was_awaited)))  # the server could not tell whom it refused
            self.unanswered = was_awaited - found.answer_ids
            await self._report(found)
        if self._reading and was_awaited and not self.unanswered:
            # Reading on to the end lets the connection be used again, but a server may never end.
            self._reading.deadline = anyio.current_time() + _LINGER_SECONDS
