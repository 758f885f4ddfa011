"""An SDK client on the gateway's own connection to a server, so that it connects as `run` would."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import Client, types
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from mcp_media_gateway import __version__, peers
from mcp_media_gateway.call import Conversation
from mcp_media_gateway.layers import open_relay
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.reports.trial import Trial, try_out
from mcp_media_gateway.telemetry.history import TRIAL_CLIENT

_Streams = tuple[
    MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]
]

_CLIENT_INFO = types.Implementation(name=TRIAL_CLIENT, version=__version__)


class Probe(peers.Client):
    """Connects an SDK client to a relay.

    The SDK's calls, reads and prompts never reach the server: they get the reply that is being checked.
    """

    def __init__(self, conversation: Conversation, connect: peers.Connect) -> None:
        self.conversation = conversation
        self.relay = open_relay(conversation, self, connect)
        self._checked_reply: Object = {}
        self._incoming, self._sdk_reads = anyio.create_memory_object_stream[SessionMessage | Exception](64)
        self._sdk_writes, self._outgoing = anyio.create_memory_object_stream[SessionMessage](64)
        self.client = Client(self._transport(), client_info=_CLIENT_INFO, cache=None)

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[_Streams]:
        self.relay.tasks.start(self._from_sdk())
        with self._incoming, self._sdk_reads, self._sdk_writes:
            yield self._sdk_reads, self._sdk_writes

    async def _from_sdk(self) -> None:
        with self._outgoing:
            async for sent in self._outgoing:
                message = Message.parse(
                    sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode()
                )
                if message.method in ("tools/call", "resources/read", "prompts/get"):
                    await self.deliver(Message({**self._checked_reply, "id": message.id}))
                else:
                    await self.relay.send(message)

    async def deliver(self, message: Message) -> None:
        for each in message.each:
            try:
                parsed = types.jsonrpc_message_adapter.validate_python(
                    rawjson.value(each.body), by_name=False
                )
            except ValidationError:
                if each.method is None and each.id is not None:  # or the SDK would wait for another
                    await self.deliver(Message.error(each.id, Code.PARSE_ERROR, "Not a valid JSON-RPC reply"))
            else:
                with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    await self._incoming.send(SessionMessage(parsed))

    def request(self, method: str, params: Object) -> Message:
        if (revision := self.client.protocol_version) >= revisions.STATELESS:
            params["_meta"] = {
                revisions.META_VERSION: revision,
                revisions.META_CAPABILITIES: {},
                revisions.META_CLIENT: _CLIENT_INFO.model_dump(exclude_none=True),
            }
        return Message.request(1, method, params)

    async def raw_reply(self, request: Message) -> Message:
        """Return the server's reply unchanged: the relay's own requests bypass the pipeline."""
        return await self.relay.ask(request.method or "", request.params)

    async def trial_of(self, reply: Message, request: Message) -> Trial:
        return await try_out(reply, request, self.conversation, self.relay.ask)

    async def sdk_error(self, method: str, subject: str, reply: Message) -> str | None:
        """Why the SDK's client refuses this reply, if it does."""
        self._checked_reply = reply.body
        try:
            if method == "resources/read":
                await self.client.session.read_resource(subject, allow_input_required=True)
            elif method == "prompts/get":
                await self.client.session.get_prompt(subject, allow_input_required=True)
            else:
                await self.client.session.call_tool(subject, allow_input_required=True)
        except Exception as error:
            return cause_of(error)
        return None


def cause_of(error: BaseException) -> str:
    """Describe an error in one line. A validation error's own text would quote the payload."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return str(error).partition("\n")[0] or type(error).__name__


@asynccontextmanager
async def open_probe(conversation: Conversation, connect: peers.Connect) -> AsyncIterator[Probe]:
    probe = Probe(conversation, connect)
    try:
        async with probe.client:
            yield probe
    finally:
        await probe.relay.aclose()
