"""The messages queued for one HTTP response, and those kept for its resumption."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import anyio

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.protocol import envelope, revisions
from mcp_media_gateway.protocol import headers as mcp_headers
from mcp_media_gateway.protocol.framing import LARGE_BYTES
from mcp_media_gateway.protocol.leases import Hold
from mcp_media_gateway.protocol.message import Id, Message
from mcp_media_gateway.system.tasks import Notifier
from mcp_media_gateway.transports.client.http.request import JSON, HttpRequest

_MAX_QUEUED = 256
_MAX_QUEUED_BYTES = 16 << 20
_MAX_REPLAYED = 100
_STALL_SECONDS = 5
_RETRY_MILLISECONDS = 1000


class PlainResponse(NamedTuple):
    """A response that is not made of messages. A status of None means that none is sent."""

    status: int | None
    headers: Mapping[str, str] = {}
    body: bytes = b""


class Stream:
    """With a `name` its events get ids and are kept, so that a client can resume it."""

    # What the request has said, as `stream_for` reads it.
    wants_progress = opens_session = False
    expects_events = may_be_asked = True
    max_event_bytes = 0
    # What the response has become: an event stream, or JSON, which takes only the answer.
    is_streaming = answers_only = is_ended = _is_closed = False
    count = _queued_bytes = 0
    primer: bytes | None = None
    plain_response: PlainResponse | None = None
    reader: HttpRequest | None = None

    def __init__(self, awaited: set[Id], name: str | None = None) -> None:
        self.awaited = awaited
        self.name = name
        self.status: Callable[[Message], int] = lambda _: 200
        self.standalone: Callable[[], Stream | None] = lambda: None
        """The session's GET stream, if the client is listening to it."""
        self.headers: dict[str, str] = {}
        self.queued: deque[Message] = deque()
        self.sent: deque[Message] = deque(maxlen=_MAX_REPLAYED if name else 0)
        self.change = Notifier()
        self._holds: dict[Message, Hold] = {}

    @property
    def needs_events(self) -> bool:
        """Whether a silent call would miss something if its response were settled as JSON."""
        if not self.expects_events:
            return False
        would_miss = self.may_be_asked or (self.wants_progress and not self.max_event_bytes)
        return len(self.awaited) != 1 or (would_miss and not self.standalone())

    @property
    def is_single_answer(self) -> bool:
        return self.is_ended and not self.awaited and len(self.queued) == 1 and not self.is_streaming

    def size_limit_for(self, message: Message) -> int:
        if not self.max_event_bytes or self.answers_only:
            return 0
        if message.method or self.is_streaming or self.queued or len(self.awaited) != 1:
            return self.max_event_bytes
        self.answers_only = True  # it stays JSON, whatever comes while the answer is being changed
        return 0

    async def deliver(self, message: Message) -> None:
        """Queue a message. A slow reader is waited for only briefly, as the sender may have other clients."""
        if self.answers_only and message.method:
            if standalone := self.standalone():
                message.event_id = None
                await standalone.deliver(message)
            return
        if self.queued and self._is_full and not self.is_ended:
            with anyio.move_on_after(_STALL_SECONDS):
                while self.reader and self._is_full:
                    await self.change.wait()
            while self._is_full:
                self.disconnect()
                self.release(self.take())
        self.append(message)
        if (
            (request := self.reader)
            and self.is_single_answer
            and not (self.plain_response or request.is_answered)
        ):
            answer = self.queued[0]  # written now, ahead of the sender's clean-up and a turn of the loop
            request.answer_at_once(self.status(answer), {**JSON, **self.headers}, answer.parts)

    def append(self, message: Message) -> None:
        if self.is_ended:
            return
        if self.name:
            if (
                message.size < LARGE_BYTES <= len(message.source or b"")
            ):  # keep what it became, not what it was
                message = Message.parse(b"".join(message.parts))
            self.count += 1
            message.event_id = b"%b-%d" % (self.name.encode(), self.count)
        if message.leases:
            self._holds[message] = Hold(message.leases)
        self.queued.append(message)
        self._queued_bytes += message.size
        if self.awaited:
            self.awaited -= message.answer_ids
            self.is_ended = not self.awaited
        self.change.notify()

    def prime(self, event_id: bytes) -> None:
        """Should this become an event stream, start it with an id to resume from."""
        if not self.queued:
            self.primer = b"id: %b\nretry: %d\ndata:\n\n" % (event_id, _RETRY_MILLISECONDS)
            self.change.notify()

    def open(self, first_event: bytes | None = None) -> None:
        """Send the headers of an event stream without waiting for a message."""
        self.is_streaming, self.primer = True, first_event or self.primer
        self.change.notify()

    def end(self, plain_response: PlainResponse | None = None) -> None:
        self.is_ended, self.plain_response = True, plain_response
        self.change.notify()

    def abandon(self) -> None:
        """End without an answer, which only an event stream can do."""
        self.open()
        self.end()

    def end_subscription(self, id: Id) -> None:
        """End a subscription with its result, so that the client sees no failure."""
        meta = {revisions.META_SUBSCRIPTION: id}
        self.append(Message.result(id, {"resultType": "complete", "_meta": meta}))
        self.abandon()

    def close(self) -> None:
        """End the stream for good. Its memory is released once its reader is done."""
        self.is_ended = self._is_closed = True
        self.change.notify()
        while self._holds and not self.reader:
            self._holds.popitem()[1].release()

    def release(self, message: Message) -> None:
        if hold := self._holds.pop(message, None):
            hold.release()

    def drop_unread_large_messages(self) -> None:
        """Drop large messages that have no reader, as they count against every client's memory."""
        if self._holds and not self.reader:
            self.sent.clear()
            while any(message.leases for message in self.queued):
                self.take()
            while self._holds:
                self._holds.popitem()[1].release()

    def disconnect(self) -> None:
        if self.reader:
            self.reader.cancel()
            self.reader = None

    def rewind(self, last_seen: int) -> bool:
        """Queue the events after `last_seen` again, and return whether all of them were still kept."""
        while self.sent and self.count - len(self.queued) > last_seen:
            self.queued.appendleft(self.sent.pop())
            self._queued_bytes += self.queued[0].size
        return self.count - len(self.queued) <= last_seen

    @property
    def _is_full(self) -> bool:
        return len(self.queued) >= _MAX_QUEUED or self._queued_bytes > _MAX_QUEUED_BYTES

    def take(self) -> Message:
        message = self.queued.popleft()
        self._queued_bytes -= message.size
        self.change.notify()
        return message

    def attach(self, request: HttpRequest) -> None:
        self.disconnect()
        self.reader, self.max_event_bytes = request, request.max_event_bytes

    def detach(self, request: HttpRequest) -> None:
        if self.reader is request:
            self.reader = None
        self.change.notify()
        if self._is_closed:
            self.close()


def stream_for(
    message: Message | None, request: HttpRequest, conversation: Conversation, name: str | None = None
) -> Stream:
    stream = Stream(message.request_ids if message else set(), name)
    stream.max_event_bytes = request.max_event_bytes
    stream.opens_session = message is not None and message.method == "initialize"
    stream.expects_events = request.accepts_events
    stream.answers_only = not stream.expects_events
    if message is None:
        if request.method == "GET":
            request.on_dismissal(stream.abandon)
    elif message.method == "subscriptions/listen" and message.id is not None:
        request.on_dismissal(partial(stream.end_subscription, message.id))
    else:
        meta, declared = message.meta, conversation.client_capabilities
        stream.wants_progress = "progressToken" in meta or revisions.META_LOG_LEVEL in meta
        # A stateless request gets no requests from the server, and notifications only if it asks for them.
        if mcp_headers.METHOD in request.headers:
            stream.may_be_asked = False
            stream.expects_events &= stream.wants_progress
        elif isinstance(declared, dict):
            stream.may_be_asked = not declared.keys().isdisjoint(envelope.INPUTS.values())
    return stream
