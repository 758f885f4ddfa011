"""Stateless requests. Those of one caller share an upstream, so their ids and tokens are mapped both ways."""

import itertools
from contextlib import suppress
from typing import NamedTuple

import anyio

from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message, as_id
from mcp_media_gateway.protocol.renumbering import Origin, Renumbering
from mcp_media_gateway.transports.client.http.request import HttpRequest
from mcp_media_gateway.transports.client.http.responses import respond
from mcp_media_gateway.transports.client.http.sessions import EndpointContext, Session, Sessions
from mcp_media_gateway.transports.client.http.streams import Stream, stream_for

_LATE_LOG_SECONDS = 300
_PROBE_SECONDS, _START_SECONDS = 1, 45
_STATUS: dict[int, int] = {
    Code.HEADER_MISMATCH: 400,
    Code.MISSING_CAPABILITY: 400,
    Code.UNSUPPORTED_VERSION: 400,
    Code.METHOD_NOT_FOUND: 404,
}


class _Sender(NamedTuple):
    stream: Stream
    wants_logs: bool


async def handle(sessions: Sessions, request: HttpRequest, message: Message) -> None:
    if message.id is None:  # no notification is defined here, and its ids could be anyone's
        return await request.answer(202)
    if not sessions.find(_SharedSession, caller := request.caller):
        await sessions.make_room(caller, message.id)
    session = sessions.find(_SharedSession, caller) or sessions.start(
        _SharedSession(sessions.context, caller), caller
    )
    return await session.post(request, message)


def _status(answer: Message) -> int:
    return _STATUS.get(code, 200) if isinstance(code := answer.error_code, int) else 200


class _SharedSession(Session):
    def __init__(self, context: EndpointContext, caller: str | None) -> None:
        super().__init__(context, caller)
        self._requests = Renumbering[_Sender](is_bounded=False)  # each leaves with its HTTP request
        self._numbers = itertools.count(1)
        self._logs_ambiguous_until = 0.0

    async def post(self, request: HttpRequest, message: Message) -> None:
        stream = stream_for(message, request, self.conversation)
        stream.status, number = _status, None
        try:
            with self.in_use(only_listens=message.method == "subscriptions/listen"):
                if refusal := await self.relay.call_for(message).check_headers(message, request.headers):
                    stream.append(refusal)
                else:
                    number, wants_logs = next(self._numbers), revisions.META_LOG_LEVEL in message.meta
                    self._requests.renumber(message, number, _Sender(stream, wants_logs))
                    await self.relay.send(message)
                    if message.method == "server/discover":
                        self.relay.tasks.start(self._answer_if_ignored(message, number))
                await respond(stream, request)
        finally:
            stream.close()
            if number and self._forget(number):
                self.relay.tasks.start(self.relay.send(Message.cancellation(number, "The client is gone")))

    async def _answer_if_ignored(self, probe: Message, number: int) -> None:
        """Answer `server/discover` with an error if the server ignores it.

        Over HTTP a client takes silence for an outage. Only an older server answers `ping`, which tells it
        from one that is slow to start.
        """
        await anyio.sleep(_PROBE_SECONDS)
        with suppress(UpstreamError):
            if number in self._requests.open:
                with anyio.move_on_after(_START_SECONDS):
                    await self.relay.call_for(probe).ask("ping", {})
                await anyio.sleep(_PROBE_SECONDS)
                self.relay.abandon(number)
                await self.deliver(
                    Message.error(number, Code.METHOD_NOT_FOUND, "The server ignores this method")
                )

    def _forget(self, number: int) -> bool:
        """Remove the request, and return whether it was still unanswered."""
        origin = self._requests.open.pop(number, None)
        if origin and origin.context.wants_logs:  # its handler may go on logging for a while
            self._logs_ambiguous_until = anyio.current_time() + _LATE_LOG_SECONDS
        return origin is not None

    def size_limit_for(self, message: Message) -> int:
        origin = None if message.method else self._requests.open.get(message.id)
        return origin.context.stream.size_limit_for(message) if origin else 0

    async def deliver(self, message: Message) -> None:
        for each in message.each:
            if origin := self._route(each):
                await origin.context.stream.deliver(each)

    def _route(self, message: Message) -> Origin[_Sender] | None:
        if message.method is None:
            self._restore_subscription(message, "result")
            return self._requests.restore(message)
        if message.id is not None:
            return None  # this revision has no requests from the server
        if origin := self._restore_subscription(message, "params") or self._requests.restore(message):
            return origin
        if origin := self._requests.open.pop(message.cancelled_id, None):
            origin.context.stream.abandon()
        if message.method != "notifications/message":
            return None
        # A log message names no request. It goes only where no other client could be meant.
        listeners = [each for each in self._requests.open.values() if each.context.wants_logs]
        is_clear = len(listeners) == 1 and anyio.current_time() > self._logs_ambiguous_until
        return listeners[0] if is_clear else None

    def _restore_subscription(self, message: Message, part: str) -> Origin[_Sender] | None:
        meta = rawjson.open_object(rawjson.open_object(message.body, part), "_meta")
        if origin := self._requests.open.get(as_id(meta.get(revisions.META_SUBSCRIPTION))):
            meta[revisions.META_SUBSCRIPTION] = origin.id
            message.edited()
        return origin

    async def end_requests(self) -> None:
        for number in list(self._requests.open):
            await self.deliver(
                Message.error(number, Code.UPSTREAM_FAILED, "The connection to the server has ended")
            )
