"""Stateless requests. Those of one caller share an upstream, so their ids and tokens are mapped both ways."""

import itertools
from contextlib import suppress
from typing import NamedTuple

import anyio

from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Id, Message, as_id
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.transports.client.http.hosts import Host, Hosts, Site
from mcp_media_gateway.transports.client.http.responses import respond
from mcp_media_gateway.transports.client.http.streams import Stream, stream_for
from mcp_media_gateway.transports.client.http.wire import Wire

_AFTERLIFE_SECONDS = 300
_PROBE_SECONDS, _START_SECONDS = 1, 45
_STATUS: dict[int, int] = {
    Code.HEADER_MISMATCH: 400,
    Code.MISSING_CAPABILITY: 400,
    Code.UNSUPPORTED_VERSION: 400,
    Code.METHOD_NOT_FOUND: 404,
}


class _Route(NamedTuple):
    stream: Stream
    id: Id
    progress_token: Json
    wants_logs: bool


async def handle(hosts: Hosts, wire: Wire, request: Message) -> None:
    if request.id is None:  # no notification is defined here, and its ids could be anyone's
        return await wire.answer(202)
    if not hosts.find(_Router, caller := wire.caller):
        await hosts.make_room(caller, request.id)
    router = hosts.find(_Router, caller) or hosts.start(_Router(hosts.site, caller), caller)
    return await router.post(wire, request, request.id)


def _status(answer: Message) -> int:
    return _STATUS.get(code, 200) if isinstance(code := answer.error_code, int) else 200


class _Router(Host):
    def __init__(self, site: Site, caller: str | None) -> None:
        super().__init__(site, caller)
        self.routes: dict[Id | None, _Route] = {}
        self._numbers = itertools.count(1)
        self._logs_unclear_until = 0.0

    async def post(self, wire: Wire, request: Message, id: Id) -> None:
        stream = stream_for(request, wire, self.conversation)
        stream.status, number = _status, None
        try:
            with self.in_use(only_listens=request.method == "subscriptions/listen"):
                if refusal := await self.relay.call_for(request).check_headers(request, wire.headers):
                    stream.append(refusal)
                else:
                    number = self._enter(request, id, stream)
                    await self.relay.send(request)
                    if request.method == "server/discover":
                        self.relay.tasks.start(self._answer_if_ignored(request, number))
                await respond(stream, wire)
        finally:
            stream.close()
            if number and self._leave(number):
                self.relay.tasks.start(self.relay.send(Message.cancellation(number, "The client is gone")))

    async def _answer_if_ignored(self, probe: Message, number: int) -> None:
        """An older server may ignore the probe, which over HTTP a client takes for an outage.

        Only such a server answers `ping`, and that tells it from one that is slow to start.
        """
        await anyio.sleep(_PROBE_SECONDS)
        with suppress(UpstreamError):
            if number in self.routes:
                with anyio.move_on_after(_START_SECONDS):
                    await self.relay.call_for(probe).ask("ping", {})
                await anyio.sleep(_PROBE_SECONDS)
                self.relay.abandon(number)
                await self.deliver(
                    Message.error(number, Code.METHOD_NOT_FOUND, "The server ignores this method")
                )

    def _enter(self, request: Message, id: Id, stream: Stream) -> int:
        """One number, never used again, stands for the request's id, progress token and subscription."""
        number, meta = next(self._numbers), request.meta
        self.routes[number] = _Route(stream, id, meta.get("progressToken"), revisions.META_LOG_LEVEL in meta)
        if "progressToken" in meta:
            meta["progressToken"] = number
        request.edited()  # written anew, so that a repeated key cannot smuggle in another client's number
        request.readdress(number)
        return number

    def _leave(self, number: int) -> bool:
        """Tells whether the request was unanswered."""
        route = self.routes.pop(number, None)
        if route and route.wants_logs:  # its handler may go on logging for a while
            self._logs_unclear_until = anyio.current_time() + _AFTERLIFE_SECONDS
        return route is not None

    def room_for(self, message: Message) -> int:
        route = None if message.method else self.routes.get(message.id)
        return route.stream.room_for(message) if route else 0

    async def deliver(self, message: Message) -> None:
        for each in message.each:
            if route := self._route_answer(each) if each.method is None else self._route_notification(each):
                await route.stream.deliver(each)

    def _route_answer(self, answer: Message) -> _Route | None:
        self._restore_subscription(answer, "result")
        if route := self.routes.pop(answer.id, None):
            answer.readdress(route.id)
        return route

    def _route_notification(self, message: Message) -> _Route | None:
        if message.id is not None:
            return None  # this revision has no requests from the server
        if route := self._restore_subscription(message, "params"):
            return route
        if message.method == "notifications/progress":
            route = self.routes.get(as_id(message.params.get("progressToken")))
            if route is None or route.progress_token is None:
                return None
            message.params["progressToken"] = route.progress_token
            message.edited()
            return route
        if route := self.routes.pop(message.cancelled_id, None):
            route.stream.abandon()
            return None
        # A log message names no request. It goes only where no other client could be meant.
        listeners = [each for each in self.routes.values() if each.wants_logs]
        is_clear = len(listeners) == 1 and anyio.current_time() > self._logs_unclear_until
        return listeners[0] if message.method == "notifications/message" and is_clear else None

    def _restore_subscription(self, message: Message, part: str) -> _Route | None:
        meta = rawjson.open_object(rawjson.open_object(message.body, part), "_meta")
        if route := self.routes.get(as_id(meta.get(revisions.META_SUBSCRIPTION))):
            meta[revisions.META_SUBSCRIPTION] = route.id
            message.edited()
        return route

    async def end_requests(self) -> None:
        for number in list(self.routes):
            await self.deliver(
                Message.error(number, Code.UPSTREAM_FAILED, "The connection to the server has ended")
            )
