"""One server's MCP endpoint: reads and checks a request, then hands it on."""

import zlib
from collections.abc import Awaitable

from mcp_media_gateway.protocol import headers as mcp_headers
from mcp_media_gateway.protocol import revisions
from mcp_media_gateway.protocol.framing import FrameBuffer
from mcp_media_gateway.protocol.leases import Source
from mcp_media_gateway.protocol.message import Code, Message, Unreadable
from mcp_media_gateway.transports.client.http import sse, stateful, stateless
from mcp_media_gateway.transports.client.http.request import JSON, HttpRequest, Rejection, not_allowed
from mcp_media_gateway.transports.client.http.session_keys import SessionKeys
from mcp_media_gateway.transports.client.http.sessions import EndpointContext, Sessions


class Endpoint:
    def __init__(self, context: EndpointContext, keys: SessionKeys, prefix: str = "") -> None:
        self.requests: set[HttpRequest] = set()
        """The HTTP requests that are open."""
        self.is_draining = False
        self.previous: Endpoint | None = None
        """The endpoint that had this path before a reload. It keeps the sessions whose ids lack `prefix`."""
        self.context = context
        self.server = context.route.server
        self.sessions = Sessions(context)
        # Tells the gateway's own session ids from an HTTP server's, even if that is another gateway.
        remote = context.route.remote
        url_hash = f"{zlib.crc32(str(remote.url.with_query(None)).encode()):08x}" if remote else ""
        self._prefix = f"held-{url_hash}-" if remote else prefix
        if remote:
            from mcp_media_gateway.transports.client.http.forwarding import Forwarding

            self._forwarding = Forwarding(context, keys, f"none-{url_hash}-")

    def handle(self, request: HttpRequest) -> Awaitable[None]:
        handling = self._handle_sse(request) if request.path.endswith("/sse") else self._handle(request)
        return self._track(request, handling)

    def drain(self) -> None:
        self.is_draining = True
        for request in self.requests:
            request.dismiss()

    async def _track(self, request: HttpRequest, handling: Awaitable[None]) -> None:
        self.requests.add(request)
        request.is_dismissed |= self.is_draining
        try:
            await handling
        finally:
            self.requests.remove(request)

    async def _handle(self, request: HttpRequest) -> None:
        revision = request.headers.get(mcp_headers.VERSION, revisions.WITHOUT_HEADER)
        is_stateless = revision not in revisions.WITH_HANDSHAKE
        if request.method != "POST" and (is_stateless or request.method not in ("GET", "DELETE")):
            raise not_allowed("POST" if is_stateless else "GET, POST, DELETE")
        with FrameBuffer(self.context.route.intake(Source.CLIENT, request.caller)) as body, request:
            message = await self._read(request, body) if request.method == "POST" else None
            await self._dispatch(request, message, is_stateless)

    async def _handle_sse(self, request: HttpRequest) -> None:
        if self.server.connection.forward_auth:  # nobody would check the token that opens a session
            raise Rejection(404, "This server checks tokens itself, which needs Streamable HTTP: use /mcp")
        if request.method not in ("GET", "POST"):
            raise not_allowed("GET, POST")
        with FrameBuffer(self.context.route.intake(Source.CLIENT, request.caller)) as body, request:
            if request.method == "GET":
                await sse.listen(self.sessions, request)
            else:
                session = sse.find(self.sessions, self.previous.sessions if self.previous else None, request)
                await session.post(request, await self._read(request, body))

    async def _dispatch(self, request: HttpRequest, message: Message | None, is_stateless: bool) -> None:
        if message and message.method and not is_stateless and mcp_headers.SESSION not in request.headers:
            is_stateless = (message.stateless_revision or "") >= revisions.STATELESS
        if message and is_stateless:
            if message.method is None:
                raise Rejection(
                    400, "This revision takes one request or notification in each POST", id=message.id
                )
            if message.id is not None and (refusal := mcp_headers.check(message, request.headers)):
                return await request.answer(400, JSON, refusal.parts)
        session_id = request.headers.get(mcp_headers.SESSION, "")
        is_own_session = not is_stateless and session_id.startswith(self._prefix)
        if self.previous and not (
            is_own_session or is_stateless or (message and message.method == "initialize")
        ):
            return await self.previous._track(request, self.previous._dispatch(request, message, False))
        is_forwarded = not is_own_session and (remote := self.context.route.remote) and not remote.speaks_sse
        if is_forwarded and await self._forwarding.handle(request, message):
            return None
        message = message and message.on_one_line()  # to some stdio servers a lone CR ends a line too
        if message and is_stateless:
            return await stateless.handle(self.sessions, request, message)
        return await stateful.handle(self.sessions, request, message, self._prefix)

    async def _read(self, request: HttpRequest, body: FrameBuffer) -> Message:
        # A page on any site can make a browser POST other types without asking first.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Rejection(415, "Content-Type must be application/json")
        if not await request.read(body):
            id = Unreadable(Code.OVERLOADED, "", body.head, b"").id
            raise self.context.refuse("capacity.inflight_bytes", "The gateway holds too much at once", id)
        if isinstance(found := await Message.read(body.take()), Message):
            found.headers = request.headers
            return found
        if found.is_response and found.id is not None:  # the server is waiting for this answer
            return found.refusal()
        raise Rejection(
            413 if found.code == Code.TOO_LARGE else 400, f"The message {found}", found.code, found.id
        )
