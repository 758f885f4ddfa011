"""Reaching a server through a transport of the SDK."""

from contextlib import suppress

import anyio
from mcp.client import Transport
from mcp.client._transport import ReadStream, WriteStream
from mcp.shared.message import ClientMessageMetadata, SessionMessage

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.embedded.messages import from_sdk, to_sdk
from mcp_media_gateway.errors import UpstreamError, first_of
from mcp_media_gateway.peers import Closed, Report, Upstream
from mcp_media_gateway.protocol import headers, rawjson
from mcp_media_gateway.protocol.framing import Intake
from mcp_media_gateway.protocol.leases import Source
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.server_facts import ServerFacts
from mcp_media_gateway.system.tasks import Tasks
from mcp_media_gateway.telemetry.logs import log
from mcp_media_gateway.transports.server.route import Route

_CLOSE_SECONDS = 10


class SdkRoute(Route):
    """A route over an SDK transport. That opens only once, so a lost connection is not restored."""

    def __init__(self, conversation: Conversation, transport: Transport) -> None:
        super().__init__(conversation.server, conversation.services.inflight)
        self._facts = conversation.server_facts
        self._transport: Transport | None = transport

    def connect(
        self, report: Report, tasks: Tasks, caller: str | None = None, authorization: str | None = None
    ) -> Upstream:
        transport, self._transport = self._transport, None
        if transport is None:
            raise UpstreamError("is no longer connected")
        return _SdkUpstream(transport, self._facts, self.intake(Source.SERVER, caller), report, tasks)


class _SdkUpstream:
    def __init__(
        self, transport: Transport, facts: ServerFacts, intake: Intake, report: Report, tasks: Tasks
    ) -> None:
        self._facts, self._intake, self._report = facts, intake, report
        self._output, self._unsent = anyio.create_memory_object_stream[SessionMessage]()
        # Shielded, so that the server can end its session and its lifespan in order.
        self._open_scope = anyio.CancelScope(shield=True)
        self._relaying = anyio.CancelScope()
        tasks.start(self._run(transport))

    async def send(self, message: Message) -> None:
        sent = SessionMessage(to_sdk(message), self._metadata(message))
        try:
            await self._output.send(sent)
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise UpstreamError("is no longer connected") from None

    def _metadata(self, message: Message) -> ClientMessageMetadata | None:
        """The headers that an HTTP transport needs for a stateless request, as it is after our edits."""
        if not (revision := message.stateless_revision):
            return None
        name = rawjson.string(message.params.get("name")) if message.method == "tools/call" else None
        tool = self._facts.known_tool(name) if name else None
        return ClientMessageMetadata(headers=headers.build(message, revision, tool))

    async def _run(self, transport: Transport) -> None:
        cause = "closed its connection"
        with self._output, self._unsent:
            try:
                with self._open_scope:
                    async with transport as (read, write), read, write:
                        with self._relaying:
                            await self._relay(read, write)
            except Exception as error:  # its text may quote a URL with a key in it
                cause = f"failed in its transport ({type(first_of(error)).__name__})"
            if not self._relaying.cancel_called:
                await self._report(Closed(cause))

    async def _relay(
        self, read: ReadStream[SessionMessage | Exception], write: WriteStream[SessionMessage]
    ) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._write, write)
            async for received in read:
                if isinstance(received, Exception):
                    log("warning", "dropped", cause=f"the transport reported {type(received).__name__}")
                    continue
                async with from_sdk(received, self._intake) as found:
                    await self._report(found)
            tasks.cancel_scope.cancel()

    async def _write(self, write: WriteStream[SessionMessage]) -> None:
        async for sent in self._unsent:
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):  # the reader reports it
                await write.send(sent)

    async def aclose(self) -> None:
        self._relaying.cancel()
        self._open_scope.deadline = anyio.current_time() + _CLOSE_SECONDS
