"""Clients that start with `initialize`. Each gets its own upstream, so users never share a browser."""

import itertools
import secrets
from collections import deque

import anyio

from mcp_media_gateway.protocol import headers as mcp_headers
from mcp_media_gateway.protocol import revisions
from mcp_media_gateway.protocol.message import Id, Message, as_id
from mcp_media_gateway.transports.client.http.request import HttpRequest, Rejection
from mcp_media_gateway.transports.client.http.responses import respond
from mcp_media_gateway.transports.client.http.sessions import EndpointContext, Session, Sessions
from mcp_media_gateway.transports.client.http.streams import Stream, stream_for

_RESUMABLE_SECONDS = 30
_MAX_RESUMABLE = 8
_STANDALONE = "0"
_SESSION_WIDE_NOTIFICATIONS = ("/list_changed", "/updated", "/tasks/status")


async def handle(sessions: Sessions, request: HttpRequest, message: Message | None, prefix: str) -> None:
    """`prefix` is how the id of a new session starts."""
    if message and message.method == "initialize" and message.id is not None:
        return await _initialize(sessions, request, message, prefix + secrets.token_hex(16))
    request_id = message.request_id if message else None
    if (id := request.headers.get(mcp_headers.SESSION)) is None:
        raise Rejection(400, "The Mcp-Session-Id header is missing: send initialize first", id=request_id)
    if (session := sessions.find(_StatefulSession, id)) is None or not session.admits(request):
        raise unknown_session(request_id)
    if request.method == "DELETE":
        session.closing.set()
        return await request.answer(200)
    return await (session.post(request, message) if message else session.get(request))


async def _initialize(sessions: Sessions, request: HttpRequest, message: Message, id: str) -> None:
    await sessions.make_room(request.caller, message.id)
    token = (
        request.headers.get("authorization")
        if sessions.context.route.server.connection.forward_auth
        else None
    )
    session = sessions.start(_StatefulSession(sessions.context, request.caller, token, id), id)
    try:
        await session.post(request, message)
    finally:
        if not (session.is_initialized and request.is_answered):
            session.closing.set()


def unknown_session(request_id: Id | None) -> Rejection:
    return Rejection(404, "Session not found: send initialize again", id=request_id)


class _StatefulSession(Session):
    def __init__(
        self, context: EndpointContext, caller: str | None, authorization: str | None, id: str
    ) -> None:
        super().__init__(context, caller, authorization)
        self.is_initialized = False
        self._id = id
        self._numbers = itertools.count(1)
        self._standalone = Stream(set(), _STANDALONE)
        self._by_name = {_STANDALONE: self._standalone}
        self._by_request: dict[Id | None, Stream] = {}
        self._by_token: dict[Id | None, Stream] = {}
        self._finished: deque[tuple[float, str]] = deque()

    async def post(self, request: HttpRequest, message: Message) -> None:
        with self.in_use():
            stream = self._open(request, message, ids) if (ids := message.request_ids) else None
            await self._forward(message)
            await (respond(stream, request) if stream else request.answer(202))

    def _open(self, request: HttpRequest, message: Message, ids: set[Id]) -> Stream:
        if not self._by_request.keys().isdisjoint(ids):
            raise Rejection(400, "A request with this id is still in flight", id=message.id)
        name = str(next(self._numbers))
        self._by_name[name] = stream = stream_for(message, request, self.conversation, name)
        stream.headers[mcp_headers.SESSION] = self._id
        stream.standalone = lambda: self._standalone if self._standalone.reader else None
        self._prime(stream)
        for each in message.each:
            if each.id in ids:
                self._by_request[each.id] = stream
            if "progressToken" in (meta := each.meta):
                self._by_token[as_id(meta["progressToken"])] = stream
        return stream

    async def get(self, request: HttpRequest) -> None:
        stream = self._resume(request.headers.get(mcp_headers.LAST_EVENT, ""))
        if only_listens := stream is self._standalone:
            request.on_dismissal(self._renew_standalone)
        with self.in_use(only_listens=only_listens):
            await respond(stream, request)

    def _renew_standalone(self) -> None:
        """Replace the GET stream. The session stays, as its caller may return with another token."""
        ended = self._standalone
        self._standalone = self._by_name[_STANDALONE] = Stream(set(), _STANDALONE)
        self._standalone.count = ended.count
        ended.close()

    async def _forward(self, message: Message) -> None:
        for each in message.each:
            if stream := self._by_request.pop(cancelled := each.cancelled_id, None):
                stream.awaited.discard(cancelled)
                if not stream.awaited:
                    stream.abandon()
                    self._retire(stream)
        await self.relay.send(message)

    def _resume(self, last_event_id: str) -> Stream:
        name, _, count = last_event_id.partition("-")
        if last_event_id and not (
            name in self._by_name and count.isascii() and count.isdigit() and len(count) < 18
        ):
            raise Rejection(400, "The stream that Last-Event-ID names is unknown, or is no longer kept")
        stream = self._by_name[name or _STANDALONE]
        if last_event_id and not stream.rewind(int(count)) and stream is not self._standalone:
            raise Rejection(400, "The events after Last-Event-ID are no longer kept")
        self._prime(stream)
        stream.open()
        return stream

    def _prime(self, stream: Stream) -> None:
        if self.is_initialized and self.conversation.revision >= revisions.PRIMING:
            stream.prime(f"{stream.name}-{stream.count}".encode())

    def size_limit_for(self, message: Message) -> int:
        stream = self._stream_for(message) if message.method else self._by_request.get(message.id)
        return stream.size_limit_for(message) if stream else 0

    async def deliver(self, message: Message) -> None:
        if message.batch and len({self._by_request.get(id) for id in message.answer_ids}) > 1:
            for each in message.batch:
                await self.deliver(each)
        elif message.method or (message.batch and not message.answer_ids):
            await self._stream_for(message).deliver(message)
        else:
            stream = None
            for id in message.answer_ids:
                stream = self._by_request.pop(id, None)
            if stream:
                if not self.is_initialized:
                    self.is_initialized = "result" in message.body
                    stream.headers = stream.headers if self.is_initialized else {}
                await stream.deliver(message)
                if stream.is_ended:
                    self._retire(stream)

    def _stream_for(self, message: Message) -> Stream:
        """Choose the stream for a server's request or notification.

        On stdio only progress names its request. If just one request is in flight, it gets the other messages
        too.
        """
        token = as_id(message.params.get("progressToken"))
        if message.method == "notifications/progress" and token in self._by_token:
            return self._by_token[token]
        if (message.method or "").endswith(_SESSION_WIDE_NOTIFICATIONS):
            return self._standalone
        streams = [each for each in self._by_request.values() if not each.answers_only]
        read = [each for each in streams if each.reader]
        if self._standalone.reader and len(read) != 1:
            return self._standalone
        resumable = [each for each in streams if each.is_streaming]
        return (read or resumable or [self._standalone])[-1]

    def _retire(self, stream: Stream) -> None:
        if self._by_token:
            self._by_token = {token: each for token, each in self._by_token.items() if each is not stream}
        assert stream.name
        if stream.is_streaming or stream.count > 1:  # the client has, or will get, an id to resume from
            self._finished.append((anyio.current_time() + _RESUMABLE_SECONDS, stream.name))
            self._forget_finished()
        else:
            self._forget(stream.name)

    def clean_up(self) -> None:
        self._standalone.drop_unread_large_messages()
        self._forget_finished()

    def _forget_finished(self) -> None:
        finished = self._finished
        while finished and (len(finished) > _MAX_RESUMABLE or finished[0][0] < anyio.current_time()):
            self._forget(finished.popleft()[1])

    def _forget(self, name: str) -> None:
        if stream := self._by_name.pop(name, None):
            stream.close()

    async def end_requests(self) -> None:
        await super().end_requests()
        for stream in self._by_name.values():
            stream.close()
