"""The transport towards an SDK client: a pair of streams in memory."""

from contextlib import suppress

import anyio
from mcp.shared.message import SessionMessage

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.embedded.messages import from_sdk, to_sdk
from mcp_media_gateway.layers import open_relay
from mcp_media_gateway.peers import Client
from mcp_media_gateway.protocol.leases import Source
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.telemetry.logs import log
from mcp_media_gateway.transports.server.route import Route


class SdkClient(Client):
    def __init__(self, conversation: Conversation, route: Route) -> None:
        self._route = route
        self._output, its_input = anyio.create_memory_object_stream[SessionMessage | Exception]()
        its_output, self._input = anyio.create_memory_object_stream[SessionMessage]()
        self.streams = its_input, its_output
        self._relay = open_relay(conversation, self, route.connect)
        self._relay.tasks.start(self._read())

    async def _read(self) -> None:
        intake = self._route.intake(Source.CLIENT, None)
        with suppress(anyio.ClosedResourceError):
            async for sent in self._input:
                async with from_sdk(sent, intake) as found:
                    if isinstance(found, Message):
                        await self._relay.send(found)
                    elif found.id is not None:
                        await (self._relay.send if found.is_response else self.deliver)(found.refusal())

    async def deliver(self, message: Message) -> None:
        for each in message.each:
            try:
                model = to_sdk(each)
            except (ValueError, RecursionError):
                name, cause = self._route.server.name, "sent a message that the SDK cannot read"
                log("warning", "dropped", server=name, cause=cause)
                if not each.answer_ids:
                    continue
                model = to_sdk(Message.failure(each.id, name, cause))
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):  # the client has left
                await self._output.send(SessionMessage(model))

    async def aclose(self) -> None:
        """End the connection and the server's process. Calling it twice does no harm."""
        for stream in (self._output, self._input):
            stream.close()
        with anyio.CancelScope(shield=True):
            await self._relay.aclose()
            await self._route.aclose()
