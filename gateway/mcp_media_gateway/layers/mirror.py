"""The headers in which a stateless request to an HTTP server repeats its method, name and arguments.

An HTTP client's own pass as they are. They are built for any other client, and after an edit.
"""

from functools import cached_property
from weakref import WeakKeyDictionary

from mcp_media_gateway.call import Call
from mcp_media_gateway.layers.layer import Layer
from mcp_media_gateway.peers import Event
from mcp_media_gateway.protocol import headers as names
from mcp_media_gateway.protocol.message import Code, Message


class Mirror(Layer):
    @cached_property
    def _first_tries(self) -> WeakKeyDictionary[Call, Message]:
        return WeakKeyDictionary()

    async def send(self, message: Message) -> None:
        is_due = message.method and (message.headers is None or message.is_edited)
        if is_due and (revision := message.stateless_revision):
            if (call := self.pending.calls.get(message.id)) and call.tool:
                self._first_tries[call] = message
                return self._send_with_arguments(message, call)
            message.mirrored = names.build(message, revision)
        return await self.below.send(message)

    def _send_with_arguments(self, request: Message, call: Call) -> None:
        """In a task of its own, as the tools may have to be listed first."""
        revision = request.stateless_revision or ""

        async def send() -> None:
            if request.headers is not None and not request.mirrored:  # or an edit would hide a mismatch
                original = request.as_it_came()
                original.id = request.id
                if refusal := await call.check_headers(original, request.headers):
                    return await self.above.receive(refusal)
            request.mirrored = names.build(request, revision, await call.tool_for_headers())
            return await self.below.send(request)

        call.work = self.start(send(), request)

    async def receive(self, event: Event) -> None:
        if isinstance(event, Message) and "error" in event.body and event.error_code == Code.HEADER_MISMATCH:
            self.pending.conversation.server_facts.forget_tools()
            if (call := self.pending.calls.get(event.id)) and (request := self._first_tries.pop(call, None)):
                return self._send_with_arguments(request, call)
        return await self.above.receive(event)
