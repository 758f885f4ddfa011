"""The HTTP+SSE transport of 2024-11-05. A session is one GET stream, whose first event says where to POST."""

import secrets
from urllib.parse import parse_qsl, quote, urlsplit

from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.transports.client.http.hosts import Host, Hosts, Site
from mcp_media_gateway.transports.client.http.responses import respond
from mcp_media_gateway.transports.client.http.sessions import unknown_session
from mcp_media_gateway.transports.client.http.streams import Stream
from mcp_media_gateway.transports.client.http.wire import Wire, not_allowed

# A request here holds no connection, so nothing else bounds their number.
_MAX_OPEN_REQUESTS = 1000


async def listen(hosts: Hosts, wire: Wire) -> None:
    await hosts.make_room(wire.caller, None)
    id, prefix = secrets.token_hex(16), urlsplit(hosts.site.services.public_url or "").path
    session = hosts.start(_Session(hosts.site, wire.caller), id)
    await session.listen(wire, f"{quote(prefix, safe='/%')}{quote(wire.path)}?sessionId={id}")


def find(hosts: Hosts, earlier: Hosts | None, wire: Wire) -> "_Session":
    if (id := dict(parse_qsl(wire.query.decode("latin-1"))).get("sessionId")) is None:
        # A client that tries Streamable HTTP first takes this as the sign to fall back.
        raise not_allowed("GET", "This is an HTTP+SSE endpoint: start with GET")
    session = hosts.find(_Session, id) or (earlier.find(_Session, id) if earlier else None)
    if session is None or not session.admits(wire):
        raise unknown_session(None)
    return session


class _Session(Host):
    def __init__(self, site: Site, caller: str | None) -> None:
        super().__init__(site, caller)
        self._stream = Stream(set())

    async def listen(self, wire: Wire, endpoint: str) -> None:
        self._stream.open(b"event: endpoint\ndata: %b\n\n" % endpoint.encode())
        wire.on_dismissal(self.close_after_answers)  # the stream carries the answers too
        try:
            with self.in_use(only_listens=True):
                await respond(self._stream, wire)
        finally:
            self.closing.set()

    async def post(self, wire: Wire, message: Message) -> None:
        if message.request_ids and len(self.relay.due) >= _MAX_OPEN_REQUESTS:
            raise self.site.refuse("open requests of a session", "Too many are unanswered", message.id)
        if message.stateless_revision:
            message.headers = None  # this transport mirrors nothing in them
        with self.in_use():
            await self.relay.send(message.on_one_line())
        await wire.answer(202)

    def room_for(self, message: Message) -> int:
        return self._stream.room_for(message)

    async def deliver(self, message: Message) -> None:
        await self._stream.deliver(message)

    async def end_requests(self) -> None:
        await super().end_requests()
        self._stream.close()
