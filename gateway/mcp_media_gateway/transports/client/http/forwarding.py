"""HTTP to HTTP. Sessions and event ids are the server's own, so any replica can take any request."""

import hmac
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.protocol import headers as mcp_headers
from mcp_media_gateway.protocol import revisions
from mcp_media_gateway.protocol.message import Id, Message
from mcp_media_gateway.recent import Recent
from mcp_media_gateway.server_facts import ServerFacts
from mcp_media_gateway.transports.client.http import sessionless
from mcp_media_gateway.transports.client.http.forwarded import Forwarded
from mcp_media_gateway.transports.client.http.request import HttpRequest, overloaded
from mcp_media_gateway.transports.client.http.session_keys import SessionKeys
from mcp_media_gateway.transports.client.http.sessions import EndpointContext
from mcp_media_gateway.transports.client.http.stateful import unknown_session
from mcp_media_gateway.transports.client.http.streams import PlainResponse, Stream, stream_for

_TO_SERVER = ("mcp-", mcp_headers.LAST_EVENT, "traceparent", "tracestate", "baggage", "x-request-id")
_TO_CLIENT = ("mcp-", "retry-after", "allow")
_MAX_REMEMBERED = 1024


class Forwarding:
    def __init__(self, context: EndpointContext, keys: SessionKeys, sessionless_prefix: str) -> None:
        self._prefix = sessionless_prefix
        self._context = context
        self._keys = keys
        # A cache: all that it holds is optional, or can be fetched again.
        self._conversations = Recent[Hashable, Conversation](_MAX_REMEMBERED)
        self._in_flight: dict[tuple[Hashable, Id | None], Forwarded] = {}  # a GET stream has no id
        forwards_auth = context.route.server.connection.forward_auth
        self._to_server = (*_TO_SERVER, "authorization") if forwards_auth else _TO_SERVER
        self._to_client = (*_TO_CLIENT, "www-authenticate") if forwards_auth else _TO_CLIENT

    async def handle(self, request: HttpRequest, message: Message | None) -> bool:
        """Forward the request. Return False, with nothing sent, if the gateway must hold the session."""
        context, caller, request_id = self._context, request.caller, message.request_id if message else None
        headers = {name: text for name, text in request.headers.items() if name.startswith(self._to_server)}
        session, declared = headers.get(mcp_headers.SESSION), None
        secret = self._keys.valid[0]
        if session and session.startswith(self._prefix):
            declared = sessionless.capabilities_in(headers.pop(mcp_headers.SESSION), self._prefix)
        elif session and caller:
            headers[mcp_headers.SESSION] = session.rpartition(".")[0]
            caller, secret = self._verify(session, caller, request_id)
        # A session may outlast its token. Without one, the token is all that tells clients apart.
        who = caller, session or (headers.get("authorization"),)
        conversation = self._conversations[who] = self._conversations.get(who) or Conversation(
            context.services, context.route.server, caller, client_capabilities=declared
        )
        conversation = replace(
            conversation, revision=headers.get(mcp_headers.VERSION, revisions.WITHOUT_HEADER)
        )
        stream = stream_for(message, request, conversation)
        if message and stream.opens_session and (own := sessionless.session_for(message, self._prefix)):
            stream.headers[mcp_headers.SESSION] = own  # unless the server names one
        on_headers = partial(self._pass_headers, stream, conversation, secret)
        forwarded = Forwarded(context, conversation, request, message, headers, stream, on_headers)
        key = who, request_id
        if session:
            stream.standalone = partial(self._standalone, who)
            if message is None or message.cancelled_id is None:
                if request_id is not None or request.method == "GET":
                    self._in_flight[key] = forwarded
            elif cancelled := self._in_flight.get((who, message.cancelled_id)):
                cancelled.abandon()
        try:
            await forwarded.run()
        finally:
            if self._in_flight.get(key) is forwarded:
                del self._in_flight[key]
        return stream.plain_response != PlainResponse(None)

    def _standalone(self, who: Hashable) -> Stream | None:
        listener = self._in_flight.get((who, None))
        return listener.stream if listener and listener.stream.is_streaming else None

    def _verify(self, signed: str, caller: str, request_id: Id | None) -> tuple[str | None, bytes]:
        """Return the name under which this caller got the session, and the key that signed its id."""
        session = signed.rpartition(".")[0]
        for name, secret in product(self._context.services.names_of(caller), self._keys.valid):
            if hmac.compare_digest(self._signed(session, name, secret).encode(), signed.encode()):
                return name, secret
        if not self._keys.is_shared:  # it may be another replica's, and a 404 would end it
            raise overloaded("This session cannot be checked while the gateway's store fails", request_id)
        raise unknown_session(request_id)

    def _signed(self, session: str, caller: str | None, secret: bytes) -> str:
        """Append a tag that ties the session id to its caller, as the server cannot tell callers apart."""
        tag = hmac.digest(secret, repr((self._context.name, caller, session)).encode(), "sha256")
        return f"{session}.{tag[:16].hex()}"

    def _pass_headers(
        self, stream: Stream, conversation: Conversation, secret: bytes, sent: Mapping[str, str]
    ) -> None:
        lowered = ((name.lower(), text) for name, text in sent.items())
        headers = {name: text for name, text in lowered if name.startswith(self._to_client)}
        if mcp_headers.SESSION in headers:
            if conversation.caller:
                headers[mcp_headers.SESSION] = self._signed(
                    headers[mcp_headers.SESSION], conversation.caller, secret
                )
            if stream.opens_session:
                conversation.server_facts = ServerFacts()
                self._conversations[conversation.caller, headers[mcp_headers.SESSION]] = conversation
        stream.headers |= headers
