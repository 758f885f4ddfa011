"""One step between client and server. It knows its two neighbours, and by default passes everything on."""

import anyio

from mcp_media_gateway.layers.pending import Pending
from mcp_media_gateway.peers import Event, Upstream, guarded
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.system.tasks import Work


class Layer:
    above: "Layer | Pending"
    below: Upstream

    def __init__(self, pending: Pending) -> None:
        self.pending = pending

    def send(self, message: Message) -> Work:
        """From the client."""
        return self.below.send(message)

    def receive(self, event: Event) -> Work:
        """From the server."""
        return self.above.receive(event)

    def start(self, work: Work, message: Message, *, is_answer: bool = False) -> anyio.CancelScope:
        """Work on a message in a task of its own, so that others overtake it."""
        return self.pending.tasks.start(guarded(work, message, self.above.receive, is_answer=is_answer))

    async def aclose(self) -> None:
        await self.below.aclose()
