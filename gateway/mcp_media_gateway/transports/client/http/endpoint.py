"""One server's MCP endpoint: reads and checks a request, then hands it on."""

import zlib
from collections.abc import Awaitable

from mcp_media_gateway.protocol import headers as names
from mcp_media_gateway.protocol import revisions
from mcp_media_gateway.protocol.framing import Assembly
from mcp_media_gateway.protocol.leases import Source
from mcp_media_gateway.protocol.message import Code, Message, Unreadable
from mcp_media_gateway.transports.client.http import sessions, sse, stateless
from mcp_media_gateway.transports.client.http.hosts import Hosts, Site
from mcp_media_gateway.transports.client.http.session_keys import SessionKeys
from mcp_media_gateway.transports.client.http.wire import JSON, Rejection, Wire, not_allowed


class Endpoint:
    def __init__(self, site: Site, keys: SessionKeys, prefix: str = "") -> None:
        self.wires: set[Wire] = set()
        """The HTTP requests that are open."""
        self.is_draining = False
        self.earlier: Endpoint | None = None
        """The one that had this path before a reload. A session whose id lacks `prefix` is still its."""
        self.site = site
        self.server = site.route.server
        self.hosts = Hosts(site)
        # Tells the gateway's own session ids from an HTTP server's, even if that is another gateway.
        remote = site.route.remote
        mark = f"{zlib.crc32(str(remote.url.with_query(None)).encode()):08x}" if remote else ""
        self._prefix = f"held-{mark}-" if remote else prefix
        if remote:
            from mcp_media_gateway.transports.client.http.forwarding import Forwarding

            self._forwarding = Forwarding(site, keys, f"none-{mark}-")

    def handle(self, wire: Wire) -> Awaitable[None]:
        return self._track(wire, self._handle_sse(wire) if wire.path.endswith("/sse") else self._handle(wire))

    def drain(self) -> None:
        self.is_draining = True
        for wire in self.wires:
            wire.dismiss()

    async def _track(self, wire: Wire, handling: Awaitable[None]) -> None:
        self.wires.add(wire)
        wire.is_dismissed |= self.is_draining
        try:
            await handling
        finally:
            self.wires.remove(wire)

    async def _handle(self, wire: Wire) -> None:
        revision = wire.headers.get(names.VERSION, revisions.WITHOUT_HEADER)
        is_stateless = revision not in revisions.WITH_HANDSHAKE
        if wire.method != "POST" and (is_stateless or wire.method not in ("GET", "DELETE")):
            raise not_allowed("POST" if is_stateless else "GET, POST, DELETE")
        with Assembly(self.site.route.intake(Source.CLIENT, wire.caller)) as body, wire:
            message = await self._read(wire, body) if wire.method == "POST" else None
            await self._hand_on(wire, message, is_stateless)

    async def _handle_sse(self, wire: Wire) -> None:
        if self.server.connection.forward_auth:  # nobody would check the token that opens a session
            raise Rejection(404, "This server checks tokens itself, which needs Streamable HTTP: use /mcp")
        if wire.method not in ("GET", "POST"):
            raise not_allowed("GET, POST")
        with Assembly(self.site.route.intake(Source.CLIENT, wire.caller)) as body, wire:
            if wire.method == "GET":
                await sse.listen(self.hosts, wire)
            else:
                session = sse.find(self.hosts, self.earlier.hosts if self.earlier else None, wire)
                await session.post(wire, await self._read(wire, body))

    async def _hand_on(self, wire: Wire, message: Message | None, is_stateless: bool) -> None:
        if message and message.method and not is_stateless and names.SESSION not in wire.headers:
            is_stateless = (message.stateless_revision or "") >= revisions.STATELESS
        if message and is_stateless:
            if message.method is None:
                raise Rejection(
                    400, "This revision takes one request or notification in each POST", id=message.id
                )
            if message.id is not None and (refusal := names.check(message, wire.headers)):
                return await wire.answer(400, JSON, refusal.parts)
        is_held = not is_stateless and wire.headers.get(names.SESSION, "").startswith(self._prefix)
        if self.earlier and not (is_held or is_stateless or (message and message.method == "initialize")):
            return await self.earlier._track(wire, self.earlier._hand_on(wire, message, False))
        is_forwarded = not is_held and (remote := self.site.route.remote) and not remote.speaks_sse
        if is_forwarded and await self._forwarding.handle(wire, message):
            return None
        message = message and message.on_one_line()  # to some stdio servers a lone CR ends a line too
        if message and is_stateless:
            return await stateless.handle(self.hosts, wire, message)
        return await sessions.handle(self.hosts, wire, message, self._prefix)

    async def _read(self, wire: Wire, body: Assembly) -> Message:
        # A page on any site can make a browser POST other types without asking first.
        if wire.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Rejection(415, "Content-Type must be application/json")
        if not await wire.read(body):
            id = Unreadable(Code.OVERLOADED, "", body.head, b"").id
            raise self.site.refuse("capacity.inflight_bytes", "The gateway holds too much at once", id)
        if isinstance(found := await Message.read(body.take()), Message):
            found.headers = wire.headers
            return found
        if found.is_response and found.id is not None:  # the server is waiting for this answer
            return found.refusal()
        raise Rejection(
            413 if found.code == Code.TOO_LARGE else 400, f"The message {found}", found.code, found.id
        )
