"""Converting between the SDK's messages, which are models, and ours, which are bytes."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCMessage, JSONRPCNotification, jsonrpc_message_adapter

from mcp_media_gateway.protocol.framing import FrameBuffer, Intake
from mcp_media_gateway.protocol.message import Code, Message, Unreadable


@asynccontextmanager
async def from_sdk(sent: SessionMessage, intake: Intake) -> AsyncIterator[Message | Unreadable]:
    """Read a message under the same limits as one from a pipe. Its memory counts until the block ends."""
    model = sent.message
    with FrameBuffer(intake) as buffer:
        try:
            buffer.add(model.model_dump_json(by_alias=True, exclude_unset=True).encode())
        except ValueError:  # half a character, for one
            envelope = {} if isinstance(model, JSONRPCNotification) else {"id": model.id}
            role = "method" if hasattr(model, "method") else "result"
            head = json.dumps(envelope | {role: ""}).encode()
            found: Message | Unreadable = Unreadable(Code.PARSE_ERROR, "cannot be written as JSON", head, b"")
        else:
            found = await Message.read(buffer.take())
        yield found


def to_sdk(message: Message) -> JSONRPCMessage:
    """Raises ValueError if the SDK has no model for it."""
    text = b"".join(message.parts).decode(errors="replace")
    return jsonrpc_message_adapter.validate_python(json.loads(text), by_name=False)
