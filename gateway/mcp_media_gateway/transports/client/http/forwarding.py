"""HTTP to HTTP. Sessions and event ids are the server's own, so any replica can take any request."""

import hmac
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.protocol import headers as names
from mcp_media_gateway.protocol import revisions
from mcp_media_gateway.protocol.message import Id, Message
from mcp_media_gateway.recent import Recent
from mcp_media_gateway.server_facts import ServerFacts
from mcp_media_gateway.transports.client.http import sessionless
from mcp_media_gateway.transports.client.http.forwarded import Forwarded
from mcp_media_gateway.transports.client.http.hosts import Site
from mcp_media_gateway.transports.client.http.session_keys import SessionKeys
from mcp_media_gateway.transports.client.http.sessions import unknown_session
from mcp_media_gateway.transports.client.http.streams import Plain, Stream, stream_for
from mcp_media_gateway.transports.client.http.wire import Wire, overloaded

_TO_SERVER = ("mcp-", names.LAST_EVENT, "traceparent", "tracestate", "baggage", "x-request-id")
_TO_CLIENT = ("mcp-", "retry-after", "allow")
_MAX_REMEMBERED = 1024


class Forwarding:
    def __init__(self, site: Site, keys: SessionKeys, sessionless_prefix: str) -> None:
        self._prefix = sessionless_prefix
        self._site = site
        self._keys = keys
        # Only what can be asked for again, or done without.
        self._conversations = Recent[Hashable, Conversation](_MAX_REMEMBERED)
        self._in_flight: dict[tuple[Hashable, Id | None], Forwarded] = {}  # a GET stream has no id
        forwards_auth = site.route.server.connection.forward_auth
        self._to_server = (*_TO_SERVER, "authorization") if forwards_auth else _TO_SERVER
        self._to_client = (*_TO_CLIENT, "www-authenticate") if forwards_auth else _TO_CLIENT

    async def handle(self, wire: Wire, message: Message | None) -> bool:
        """False, with nothing answered, if it turns out that the gateway has to hold the session itself."""
        site, caller, request_id = self._site, wire.caller, message.request_id if message else None
        headers = {name: text for name, text in wire.headers.items() if name.startswith(self._to_server)}
        session, declared = headers.get(names.SESSION), None
        secret = self._keys.valid[0]
        if session and session.startswith(self._prefix):
            declared = sessionless.capabilities_in(headers.pop(names.SESSION), self._prefix)
        elif session and caller:
            headers[names.SESSION] = session.rpartition(".")[0]
            caller, secret = self._holder(session, caller, request_id)
        # A session may outlast its token. Without one, the token is all that tells clients apart.
        who = caller, session or (headers.get("authorization"),)
        conversation = self._conversations[who] = self._conversations.get(who) or Conversation(
            site.services, site.route.server, caller, client_capabilities=declared
        )
        conversation = replace(conversation, revision=headers.get(names.VERSION, revisions.WITHOUT_HEADER))
        stream = stream_for(message, wire, conversation)
        if message and stream.opens_session and (own := sessionless.session_for(message, self._prefix)):
            stream.headers[names.SESSION] = own  # unless the server names one
        on_headers = partial(self._pass_headers, stream, conversation, secret)
        forwarded = Forwarded(site, conversation, wire, message, headers, stream, on_headers)
        key = who, request_id
        if session:
            stream.standalone = partial(self._standalone, who)
            if message is None or message.cancelled_id is None:
                if request_id is not None or wire.method == "GET":
                    self._in_flight[key] = forwarded
            elif cancelled := self._in_flight.get((who, message.cancelled_id)):
                cancelled.abandon()
        try:
            await forwarded.run()
        finally:
            if self._in_flight.get(key) is forwarded:
                del self._in_flight[key]
        return stream.plain != Plain(None)

    def _standalone(self, who: Hashable) -> Stream | None:
        listener = self._in_flight.get((who, None))
        return listener.stream if listener and listener.stream.is_streaming else None

    def _holder(self, sealed: str, caller: str, request_id: Id | None) -> tuple[str | None, bytes]:
        """The name under which this caller was given the session, and the key that sealed it."""
        session = sealed.rpartition(".")[0]
        for name, secret in product(self._site.services.names_of(caller), self._keys.valid):
            if hmac.compare_digest(self._sealed(session, name, secret).encode(), sealed.encode()):
                return name, secret
        if not self._keys.is_shared:  # it may be another replica's, and a 404 would end it
            raise overloaded("This session cannot be checked while the gateway's store fails", request_id)
        raise unknown_session(request_id)

    def _sealed(self, session: str, caller: str | None, secret: bytes) -> str:
        """The server cannot tell callers apart, so its session id goes out with a tag that only one has."""
        tag = hmac.digest(secret, repr((self._site.name, caller, session)).encode(), "sha256")
        return f"{session}.{tag[:16].hex()}"

    def _pass_headers(
        self, stream: Stream, conversation: Conversation, secret: bytes, sent: Mapping[str, str]
    ) -> None:
        lowered = ((name.lower(), text) for name, text in sent.items())
        headers = {name: text for name, text in lowered if name.startswith(self._to_client)}
        if names.SESSION in headers:
            if conversation.caller:
                headers[names.SESSION] = self._sealed(headers[names.SESSION], conversation.caller, secret)
            if stream.opens_session:
                conversation.server_facts = ServerFacts()
                self._conversations[conversation.caller, headers[names.SESSION]] = conversation
        stream.headers |= headers
