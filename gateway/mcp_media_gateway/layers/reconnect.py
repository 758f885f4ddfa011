"""Getting a connection to the server, and getting one again after a loss without the client noticing."""

from functools import cached_property, partial

import anyio

from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.layers.layer import Layer
from mcp_media_gateway.layers.pending import Pending
from mcp_media_gateway.layers.replay import Replay
from mcp_media_gateway.layers.server_requests import ServerRequests
from mcp_media_gateway.peers import Closed, Connect, Event, Expired, Failed, Upstream
from mcp_media_gateway.protocol.message import Code, Message, Unreadable
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.protocol.replies import ErrorReply

_BACKOFF_SECONDS = (0, 0, 0.2, 0.5, 1, 2, 5)
_HANDSHAKE_SECONDS = 60


class Reconnect(Layer):
    def __init__(self, pending: Pending, connect: Connect) -> None:
        self.current: Upstream | None = None
        self._opening: Upstream | None = None
        super().__init__(pending)
        self._connect = connect
        self._replay = Replay()
        self._waiting = self._failures = 0
        self._failed_at = 0.0
        self._cause: str | None = None

    @cached_property
    def _server_requests(self) -> ServerRequests:
        return ServerRequests()

    async def send(self, message: Message) -> None:
        if message.method in (None, "notifications/progress") and not message.keep(
            self._server_requests.admits
        ):
            return
        if self.current and not self._waiting:
            await self._send_to(self.current, message)
        elif message.method is None and not message.batch:  # a server may wait for it amid the handshake
            if upstream := self.current or self._opening:
                await self._send_to(upstream, message)
        elif self._waiting or message.request_ids:  # only a request is worth starting a server for
            self._waiting += 1
            self.start(self._connect_and_send(message), message)

    async def _send_to(self, upstream: Upstream, message: Message) -> None:
        is_wanted = False
        for each in message.each:
            if each.method is not None and (request := self.pending.requests.get(each.id)):
                request.sent_to, is_wanted = upstream, True
        if is_wanted or not message.request_ids:  # else it was cancelled on the way
            self.pending.count("to_server", message)
            await upstream.send(message)

    def open(self) -> Upstream:
        async def report(event: Event) -> None:
            try:
                await self._receive_from(upstream, event)
            except Exception as error:  # whatever one message provokes costs only the requests it answers
                ids = event.answer_ids if isinstance(event, Message) else set()
                await self.above.receive(Failed.of(ids, error))

        upstream = self._connect(report, self.pending.tasks)
        return upstream

    async def _receive_from(self, upstream: Upstream, event: Event) -> None:
        requests = self.pending.requests
        if isinstance(event, Unreadable) and event.answer_within and event.answer_within.id in requests:
            event = event.answer_within
        if isinstance(event, Message):
            self.pending.count("from_server", event)
            for each in event.each:
                if each.method is not None:
                    self._server_requests.towards_client(each)
                elif request := requests.get(each.id):
                    request.sent_to = None
                    if "result" in each.body and not request.is_own:
                        self._remember(request.call.method, request.call.params)
        elif isinstance(event, Closed):
            return await self._on_closed(upstream, event.cause)
        elif isinstance(event, Expired):
            return await self._resend(upstream, event)
        return await self.above.receive(event)

    def _remember(self, method: str | None, params: Object) -> None:
        if method == "initialize":
            self._replay = Replay(self.pending.conversation.handshake or {})
        else:
            self._failures = 0
            self._replay.remember(method, params)

    async def _on_closed(self, upstream: Upstream, cause: str) -> None:
        self._drop(upstream)
        orphans = self._server_requests.orphan_all()
        sent = {id for id, each in self.pending.requests.items() if each.sent_to is upstream}
        await self.above.receive(Failed(sent, cause))
        for id in orphans:
            await self.above.receive(Message.cancellation(id, "The server is gone"))

    async def _resend(self, stale: Upstream, expired: Expired) -> None:
        self._drop(stale)
        requests = [each for id in expired.message.request_ids if (each := self.pending.requests.get(id))]
        if stale is self._opening or any(each.is_resent for each in requests):
            return await self._receive_from(stale, expired.otherwise)
        for each in requests:
            each.is_resent, each.sent_to = True, None
        return await self.send(expired.message)

    def _drop(self, upstream: Upstream) -> None:
        if self.current is upstream:
            self.current = None
            self._note_failure(None)

    def _note_failure(self, cause: str | None) -> None:
        self._failures = min(self._failures + 1, len(_BACKOFF_SECONDS) - 1)
        self._failed_at, self._cause = anyio.current_time(), cause

    @cached_property
    def _connecting(self) -> anyio.Lock:
        return anyio.Lock(fast_acquire=True)

    async def _connect_and_send(self, message: Message) -> None:
        asked_at = anyio.current_time()
        try:
            async with self._connecting:
                if not self.current and self._cause and self._failed_at > asked_at:
                    raise UpstreamError(self._cause)  # requests that waited for a failed attempt fail too
                self.current = upstream = self.current or await self._open_and_replay()
        finally:
            self._waiting -= 1
        await self._send_to(upstream, message)

    async def _open_and_replay(self) -> Upstream:
        if self._failures:
            await anyio.sleep_until(self._failed_at + _BACKOFF_SECONDS[self._failures])
        try:
            upstream = self._opening = self.open()
            with anyio.move_on_after(_HANDSHAKE_SECONDS):
                await self._restore_session(upstream)
                self._opening = None
                return upstream
            raise UpstreamError("did not answer the handshake after a restart")
        except UpstreamError as error:
            self._note_failure(str(error))
            raise
        finally:
            unusable, self._opening = self._opening, None
            if unusable:
                await unusable.aclose()

    async def _restore_session(self, upstream: Upstream) -> None:
        ask = partial(self.pending.ask, send=partial(self._send_to, upstream))
        try:
            await self._replay.play(ask, lambda _, initialized: upstream.send(initialized))
        except ErrorReply as error:
            if error.code == Code.UPSTREAM_FAILED:
                raise UpstreamError(f"failed again when it was restarted: {error.text}") from None
            raise UpstreamError("refused the handshake after a restart") from None

    async def aclose(self) -> None:
        upstream, self.current = self.current, None
        if upstream:
            await upstream.aclose()
