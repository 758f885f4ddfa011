"""The headers in which a stateless request to an HTTP server repeats its method, name and arguments.

An HTTP client's own pass as they are. They are built for any other client, and after an edit.
"""

from mcp_media_gateway.layers.layer import Layer
from mcp_media_gateway.layers.pending import RelayedRequest
from mcp_media_gateway.peers import Event
from mcp_media_gateway.protocol import headers as mcp_headers
from mcp_media_gateway.protocol.message import Code, Message


class Mirror(Layer):
    async def send(self, message: Message) -> None:
        needs_headers = message.method and (message.headers is None or message.is_edited)
        if needs_headers and (revision := message.stateless_revision):
            if (request := self.pending.requests.get(message.id)) and request.call.tool:
                request.first_try = message
                return self._send_with_arguments(message, request)
            message.mirrored = mcp_headers.build(message, revision)
        return await self.below.send(message)

    def _send_with_arguments(self, message: Message, request: RelayedRequest) -> None:
        """In a task of its own, as the tools may have to be listed first."""
        revision, call = message.stateless_revision or "", request.call

        async def send() -> None:
            if message.headers is not None and not message.mirrored:  # or an edit would hide a mismatch
                original = message.as_it_came()
                original.id = message.id
                if refusal := await call.check_headers(original, message.headers):
                    return await self.above.receive(refusal)
            message.mirrored = mcp_headers.build(message, revision, await call.tool_for_headers())
            return await self.below.send(message)

        request.work = self.start(send(), message)

    async def receive(self, event: Event) -> None:
        if isinstance(event, Message) and "error" in event.body and event.error_code == Code.HEADER_MISMATCH:
            self.pending.conversation.server_facts.forget_tools()
            if (request := self.pending.requests.get(event.id)) and request.first_try:
                message, request.first_try = request.first_try, None
                return self._send_with_arguments(message, request)
        return await self.above.receive(event)
