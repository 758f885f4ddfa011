"""Lets a client that starts with a handshake use a server that needs stateless requests.

This file only detects that case, so that peers of one generation are relayed untouched.

    translation   the whole session, for a server that refuses the handshake
    inputs        one call, through each round of input that it needs
    notices       change notices, from one standing subscription
    outputs       structured output that is no object
"""

from typing import TYPE_CHECKING

import anyio

from mcp_media_gateway.call import Call
from mcp_media_gateway.layers.layer import Layer
from mcp_media_gateway.layers.pending import Pending
from mcp_media_gateway.peers import Event
from mcp_media_gateway.protocol import envelope, rawjson
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.system.tasks import Work

if TYPE_CHECKING:
    from mcp_media_gateway.layers.bridge.translation import Translation

# The TypeScript SDK's stateless HTTP server takes a handshake, and says this once a call needs input.
_CANNOT_ASK = b"per-request legacy serving cannot receive server-to-client requests"
_SEARCHED_BYTES = 4096


class Bridge(Layer):
    def __init__(self, pending: Pending, *, holds_session: bool) -> None:
        super().__init__(pending)
        self._holds_session = holds_session
        self._is_remote = bool(pending.conversation.server.connection.url)
        self._translation: Translation | None = None
        self._deciding: anyio.Event | None = None

    def send(self, message: Message) -> Work:
        if self._translation:
            return self._translation.send(message)
        if message.method is None and str(message.id).startswith(envelope.INPUT_ID):
            from mcp_media_gateway.layers.bridge import inputs

            if inputs.take_answer(self.pending.conversation, message):
                return anyio.lowlevel.checkpoint()
        return self.below.send(message)

    def receive(self, event: Event) -> Work:
        if isinstance(event, Message):
            if self._translation:
                return self._translation.receive(event)
            if "error" in event.body or (
                self._is_remote and (event.source or b"").find(_CANNOT_ASK, 0, _SEARCHED_BYTES) > 0
            ):
                return self._receive_refusal(event)
        return self.above.receive(event)

    async def _receive_refusal(self, refusal: Message) -> None:
        request = None if refusal.method else self.pending.requests.get(refusal.id)
        if request and not request.is_own and (work := self._recovery(request.call, refusal)):
            request.work = self.start(work, refusal, is_answer=True)
        else:
            await self.above.receive(refusal)

    def _recovery(self, call: Call, refusal: Message) -> Work | None:
        if self._deciding:
            return self._after_decision(self._deciding, refusal)
        if call.method == "initialize" and self._holds_session:
            self._deciding = anyio.Event()
            return self._decide(self._deciding, call, refusal)
        if self._is_remote and _lacked_input(refusal, call):
            return self._translation_for(call).repeat(call)
        return None

    def _translation_for(self, call: Call) -> "Translation":
        from mcp_media_gateway.layers.bridge.translation import Translation

        handshake = self.pending.conversation.handshake if call.method == "initialize" else None
        client = (handshake or {}).get("clientInfo")
        translation = Translation(self.pending, envelope.build(call.client_capabilities, client))
        translation.above, translation.below = self.above, self.below
        return translation

    async def _decide(self, decided: anyio.Event, handshake: Call, refusal: Message) -> None:
        try:
            ask = self.pending.call_for(None).ask
            if described := await envelope.discover(ask, handshake.params, refusal):
                self._translation = self._translation_for(handshake)
                await self._translation.open(handshake, described)
            else:
                await self.above.receive(refusal)
        finally:
            self._deciding = None
            decided.set()

    async def _after_decision(self, decided: anyio.Event, refusal: Message) -> None:
        """Handle a refusal once the handshake is decided. A client may send requests before that."""
        await decided.wait()
        await (self._translation or self.above).receive(refusal)


def _lacked_input(refusal: Message, call: Call) -> bool:
    """Whether the server refused the call because it cannot ask for input.

    The whole text must match: a result that only quotes these words must not make the call run twice.
    """
    result, error = (rawjson.open_object(refusal.body, part) for part in ("result", "error"))
    text = error.get("message")
    if rawjson.value(result.get("isError")) is True:
        first = next(iter(rawjson.items(result.get("content")) or ()), None)
        text = (rawjson.members(first) or {}).get("text")
    said = rawjson.string(text) or ""
    return (
        said.startswith("Cannot request input '")
        and said.endswith(f"{_CANNOT_ASK.decode()})")
        and not set(envelope.INPUTS.values()).isdisjoint(rawjson.members(call.client_capabilities) or ())
    )
