"""The HTTP+SSE transport of 2024-11-05. A session is one GET stream, whose first event says where to POST."""

import secrets
from urllib.parse import parse_qsl, quote, urlsplit

from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.transports.client.http.request import HttpRequest, not_allowed
from mcp_media_gateway.transports.client.http.responses import respond
from mcp_media_gateway.transports.client.http.sessions import EndpointContext, Session, Sessions
from mcp_media_gateway.transports.client.http.stateful import unknown_session
from mcp_media_gateway.transports.client.http.streams import Stream

# A request here holds no connection, so nothing else bounds their number.
_MAX_OPEN_REQUESTS = 1000


async def listen(sessions: Sessions, request: HttpRequest) -> None:
    await sessions.make_room(request.caller, None)
    id, prefix = secrets.token_hex(16), urlsplit(sessions.context.services.public_url or "").path
    session = sessions.start(_SseSession(sessions.context, request.caller), id)
    await session.listen(request, f"{quote(prefix, safe='/%')}{quote(request.path)}?sessionId={id}")


def find(sessions: Sessions, previous: Sessions | None, request: HttpRequest) -> "_SseSession":
    if (id := dict(parse_qsl(request.query.decode("latin-1"))).get("sessionId")) is None:
        # A client that tries Streamable HTTP first takes this as the sign to fall back.
        raise not_allowed("GET", "This is an HTTP+SSE endpoint: start with GET")
    session = sessions.find(_SseSession, id) or (previous.find(_SseSession, id) if previous else None)
    if session is None or not session.admits(request):
        raise unknown_session(None)
    return session


class _SseSession(Session):
    def __init__(self, context: EndpointContext, caller: str | None) -> None:
        super().__init__(context, caller)
        self._stream = Stream(set())

    async def listen(self, request: HttpRequest, endpoint: str) -> None:
        self._stream.open(b"event: endpoint\ndata: %b\n\n" % endpoint.encode())
        request.on_dismissal(self.close_after_answers)  # the stream carries the answers too
        try:
            with self.in_use(only_listens=True):
                await respond(self._stream, request)
        finally:
            self.closing.set()

    async def post(self, request: HttpRequest, message: Message) -> None:
        if message.request_ids and len(self.relay.unanswered_ids) >= _MAX_OPEN_REQUESTS:
            raise self.context.refuse("open requests of a session", "Too many are unanswered", message.id)
        if message.stateless_revision:
            message.headers = None  # this transport mirrors nothing in them
        with self.in_use():
            await self.relay.send(message.on_one_line())
        await request.answer(202)

    def size_limit_for(self, message: Message) -> int:
        return self._stream.size_limit_for(message)

    async def deliver(self, message: Message) -> None:
        await self._stream.deliver(message)

    async def end_requests(self) -> None:
        await super().end_requests()
        self._stream.close()
