"""One forwarded HTTP request. It is both ends of a relay that lives as long as it does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import anyio
from aiohttp import ClientResponse

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.peers import Event, Failed, Report, Upstream, guarded
from mcp_media_gateway.protocol import envelope
from mcp_media_gateway.protocol import headers as mcp_headers
from mcp_media_gateway.protocol.leases import Source
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.system.tasks import Tasks
from mcp_media_gateway.transports.client.http.request import JSON, HttpRequest
from mcp_media_gateway.transports.client.http.responses import respond
from mcp_media_gateway.transports.client.http.sessions import EndpointContext
from mcp_media_gateway.transports.client.http.streams import PlainResponse, Stream
from mcp_media_gateway.transports.server.exchange import Exchange
from mcp_media_gateway.transports.server.remote import EVENT_STREAM, Refused, read_short


@dataclass
class Forwarded:
    context: EndpointContext
    conversation: Conversation
    request: HttpRequest
    message: Message | None
    headers: dict[str, str]
    stream: Stream
    on_headers: Callable[[Mapping[str, str]], None]

    def __post_init__(self) -> None:
        context, conversation, stream = self.context, self.conversation, self.stream
        assert context.route.remote
        stream.status = _status
        self._remote, self._is_sent = context.route.remote, False
        self._intake = context.route.intake(Source.SERVER, conversation.caller)
        self._request_ids = self.message.request_ids if self.message else set()
        self._relay = context.open_relay(
            conversation, stream, self._connect, connects_now=True, is_lasting=False
        )

    def _connect(self, report: Report, _tasks: Tasks) -> Upstream:
        self._report = partial(self._report_handshake, report) if self.stream.opens_session else report
        return self

    async def _report_handshake(self, report: Report, event: Event) -> None:
        """Report the handshake's answer, unless the server takes only stateless requests.

        Such a server needs a bridge, which outlives this request, so forwarding is given up.
        """
        assert self.message
        if isinstance(event, Message) and "error" in event.body and event.id == self.message.id:
            ask = self._relay.call_for(self.message).ask
            if not self.stream.is_streaming and await envelope.discover(ask, self.message.params, event):
                return self.stream.end(PlainResponse(None))
        return await report(event)

    async def run(self) -> None:
        relay, stream = self._relay, self.stream
        try:
            if self.message:
                await relay.send(self.message)
                if not (self._request_ids or self._is_sent):  # it answered a question of the gateway's own
                    stream.end(PlainResponse(202))
            else:
                relay.tasks.start(self._forward(None))
            await respond(stream, self.request)
            if self._request_ids and not stream.awaited and not self.request.is_dismissed:
                await relay.tasks.wait()  # the server's connection is kept only if read to its end
        finally:
            stream.close()
            await relay.aclose()

    def abandon(self) -> None:
        for id in self._request_ids:
            self._relay.abandon(id)
        self.stream.abandon()

    async def send(self, message: Message) -> None:
        self._is_sent = True
        work = self._forward(message) if message is self.message else self._send_own(message)
        self._relay.tasks.start(guarded(work, message, self._report))

    async def _send_own(self, message: Message) -> None:
        """Send a message of the gateway's own, with the client's session, revision and token."""
        if mcp_headers.METHOD in self.headers and not message.mirrored:
            return  # a cancellation; closing the stream has cancelled the request already
        kept = (mcp_headers.SESSION, mcp_headers.VERSION, "authorization")
        headers = {name: text for name, text in self.headers.items() if name in kept}
        headers |= message.mirrored or {}
        await Exchange(self._remote, self._intake, self._report, headers).post(message)

    async def _forward(self, message: Message | None) -> None:
        headers = self.headers
        if message and message.mirrored:
            headers = {name: text for name, text in headers.items() if not name.startswith(mcp_headers.PARAM)}
            headers |= message.mirrored
        exchange = Exchange(self._remote, self._intake, self._report, headers)
        exchange.on_response, exchange.on_priming = self._on_response, self.stream.prime
        try:
            if message:
                await exchange.post(message)
                if not self._request_ids:
                    self.stream.end(PlainResponse(202))
            elif self.request.method == "GET":
                await exchange.listen()
                while self._relay.working:
                    await anyio.sleep(0.01)
                self.stream.end()
            else:
                with await self._remote.open(self.request.method, headers) as response:
                    await read_short(response)
                self.stream.end(PlainResponse(response.status))
        except Refused as refusal:
            await self._refused(exchange, refusal)
        except UpstreamError as error:
            await self._failed(exchange, str(error))

    def _on_response(self, response: ClientResponse) -> None:
        self.on_headers(response.headers)
        if self.request.method == "GET" and response.content_type == EVENT_STREAM:
            self.stream.open()

    async def _refused(self, exchange: Exchange, refusal: Refused) -> None:
        self.stream.headers.clear()
        may_be_sse = self.message and (self.message.method == "initialize" or refusal.status == 405)
        if may_be_sse and await self._remote.detect_sse(refusal):
            return self.stream.end(PlainResponse(None))
        is_about_auth = refusal.status in (401, 403)
        if is_about_auth and not self.context.route.server.connection.forward_auth:
            return await self._failed(exchange, str(refusal))  # the gateway's credentials, not the client's
        self.on_headers(refusal.headers)
        if is_about_auth or not self._request_ids:
            kind = refusal.headers.get("content-type", "text/plain")
            headers = {"content-type": kind, "x-content-type-options": "nosniff"}
            return self.stream.end(PlainResponse(refusal.status, headers, refusal.body))
        if refusal.status < 500:
            status = refusal.status
            self.stream.status = lambda answer: 200 if "result" in answer.body else status
        return await self._report(exchange.answer_to(refusal))

    async def _failed(self, exchange: Exchange, cause: str) -> None:
        self.stream.headers.pop(mcp_headers.SESSION, None)
        await self._report(Failed(exchange.unanswered, cause))
        if not self._request_ids:
            self.stream.end(
                PlainResponse(502, JSON, b"".join(Message.failure(None, self.context.name, cause).parts))
            )

    async def aclose(self) -> None:
        """Nothing to close: the relay's tasks hold the connections."""


def _status(answer: Message) -> int:
    is_own = answer.source is None
    return 400 if is_own and answer.error_code == Code.HEADER_MISMATCH else 200
