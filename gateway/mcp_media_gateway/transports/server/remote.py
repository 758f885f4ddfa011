"""HTTP requests to one server, and the frames in its replies. Shared by every kind of HTTP upstream."""

import base64
import copy
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing, closing, suppress
from http.client import responses

import anyio
from aiohttp import ClientResponse
from yarl import URL

from mcp_media_gateway import __version__
from mcp_media_gateway.config import Server
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.network.connections import CONNECT_SECONDS, Connections, as_url, chunks_of
from mcp_media_gateway.network.tls import for_aiohttp
from mcp_media_gateway.protocol.framing import EventParser, FrameBuffer, Intake, StreamEvent
from mcp_media_gateway.protocol.leases import Inflight
from mcp_media_gateway.protocol.message import Frame, Message, Oversized, Unreadable

EVENT_STREAM = "text/event-stream"
SIGN_IN_SECONDS = 300

_MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_SHORT_INTAKE = Intake(1 << 20, Inflight(0))
_GET_HEADERS = {
    "user-agent": f"mcp-media-gateway/{__version__}",
    "accept-encoding": "gzip, deflate",
    "accept": EVENT_STREAM,
}
_POST_HEADERS = _GET_HEADERS | {
    "accept": f"application/json, {EVENT_STREAM}",
    "content-type": "application/json",
}


class Refused(UpstreamError):
    """An HTTP status that is no success."""

    def __init__(self, response: ClientResponse, body: bytes) -> None:
        self.status = response.status
        self.headers = response.headers
        self.body = body
        hint = ": check its headers, or set oauth.grant" if self.status == 401 else ""
        super().__init__(f"answered HTTP {self.status} {responses.get(self.status, '')}".rstrip() + hint)

    @property
    def error(self) -> Message | None:
        """The JSON-RPC error in the body, if there is one."""
        try:
            message = Message.parse(self.body)
        except Unreadable:
            return None
        return message if isinstance(message.error_code, int) else None


class Remote:
    def __init__(self, server: Server) -> None:
        connection = server.connection
        written = as_url(connection.url or "")
        self.url = written.with_user(None)
        self.speaks_sse = connection.transport == "sse"
        self.signs_in = connection.oauth is not None
        self._may_speak_sse = connection.transport == "auto" and not connection.forward_auth
        self._configured = {name.lower(): text for name, text in connection.headers.items()}
        self._connections = Connections()
        self._request = self._connections.request
        if self.url.scheme == "https" or self.signs_in:
            for_aiohttp()  # a fault in the certificates stops the start, not each request
        if connection.oauth:
            from mcp_media_gateway.transports.server.oauth import OAuthClient

            self._request = OAuthClient(server, connection.oauth, self._connections).request
        elif written.user or written.password:
            credentials = f"{written.user or ''}:{written.password or ''}".encode()
            self._configured["authorization"] = f"Basic {base64.b64encode(credentials).decode()}"

    def with_authorization(self, authorization: str) -> "Remote":
        """Return a copy that sends one client's token, over the same connections."""
        remote = copy.copy(self)
        remote._configured = {**self._configured, "authorization": authorization}
        return remote

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._connections.aclose()

    async def open(
        self, method: str, headers: Mapping[str, str], message: Message | None = None, url: URL | None = None
    ) -> "closing[ClientResponse]":
        """A successful response, not yet read. Raises Refused for any other, UpstreamError for none."""
        merged = {**(_POST_HEADERS if message else _GET_HEADERS), **headers, **self._configured}
        body, url = b"".join(message.parts) if message else None, url or self.url
        was_taken = False
        for _ in range(_MAX_REDIRECTS):
            response = await self._request(method, url, merged, body)
            if 200 <= response.status < 300:
                return closing(response)
            with closing(response):
                if response.status not in _REDIRECTS or "location" not in response.headers:
                    refusal = Refused(response, await read_short(response))
                    # `Refused` means that nothing was done, and so allows a retry.
                    raise UpstreamError(f"took the request, then {refusal}") if was_taken else refusal
            if response.status == 303 and method != "GET":  # See Other: the answer is to be fetched there
                method, body, was_taken = "GET", None, True
                merged.pop("content-type", None)
            if (url := self.within_origin(url, response.headers["location"])) is None:
                raise UpstreamError(
                    "redirected to another origin, which gets no credentials; set its URL instead"
                )
        raise UpstreamError("redirected too many times")

    def within_origin(self, base: URL, reference: str) -> URL | None:
        """Resolve a reference. Return None unless it stays on the server's origin, or its HTTPS form."""
        with suppress(ValueError):
            url, home = base.join(as_url(reference)).with_user(None), self.url
            same_port = url.port == home.port or (url.is_default_port() and home.is_default_port())
            same_host = (url.raw_host or "").lower() == (home.raw_host or "").lower()
            return url if same_host and same_port and url.scheme in (home.scheme, "https") else None
        return None

    async def pass_through(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[ClientResponse, bytes]:
        """Request another path of the origin, without the configured credentials. Any status is returned."""
        url = as_url(f"{self.url.origin()}/{target.removeprefix('/')}")
        with (
            anyio.move_on_after(CONNECT_SECONDS * 3),
            closing(await self._connections.request(method, url, headers, body or None)) as response,
        ):
            return response, await read_short(response)
        raise UpstreamError("did not answer in time")

    async def probe(self) -> None:
        """Check that the server is up.

        Requests the root, as any request to the endpoint may open a session.
        """
        response, _ = await self.pass_through("HEAD", "/", {}, b"")
        if response.status in (500, 502, 503, 504):
            raise Refused(response, b"")

    async def detect_sse(self, refusal: Refused) -> bool:
        """After a refused POST, look for the older transport, whose GET stream opens with `endpoint`."""
        if not self._may_speak_sse or refusal.status not in (400, 404, 405):
            return self.speaks_sse
        with anyio.move_on_after(CONNECT_SECONDS / 2) as probe, suppress(UpstreamError):

            async def first(event: StreamEvent) -> None:
                self.speaks_sse = self.speaks_sse or event.name == b"endpoint"
                probe.cancel()

            with await self.open("GET", {}) as response:
                if response.content_type == EVENT_STREAM:
                    await read_events(response, EventParser(_SHORT_INTAKE), first)
        return self.speaks_sse


async def read(response: ClientResponse, body: FrameBuffer) -> Frame:
    async with aclosing(chunks_of(response)) as chunks:
        async for chunk in chunks:
            body.add(chunk)
            if body.is_oversized:
                break
            await body.wait_for_room()
    return body.take()


async def read_short(response: ClientResponse) -> bytes:
    with FrameBuffer(_SHORT_INTAKE) as body:
        frame = await read(response, body)
    return b"" if isinstance(frame, Oversized) else bytes(frame)


async def read_events(
    response: ClientResponse, events: EventParser, receive: Callable[[StreamEvent], Awaitable[None]]
) -> None:
    with events.partial:
        async with aclosing(chunks_of(response)) as chunks:
            async for chunk in chunks:
                await events.partial.hand_over(events.feed(chunk), receive)
                await events.partial.wait_for_room()
