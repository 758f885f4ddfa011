"""What a server prints on its stdout that is no message."""

import re

from mcp_media_gateway.protocol.message import Code, Frame, LeasedFrame, Message, Unreadable

_MAX_PREFIX_BYTES = 1000
# Parts of a message: its envelope, a line of indented JSON, or base64.
_MAY_BE_PAYLOAD = re.compile(rb'"(?:jsonrpc|result)"|\A\s+["{\[\]}]|\A"|[A-Za-z0-9+/=]{40}|"\s*[}\]]{2}')


async def answer_within(frame: Frame) -> Message | None:
    """The answer behind text that was printed without a line break."""
    if isinstance(frame, bytes | bytearray) and (start := frame.find(b'{"', 1, _MAX_PREFIX_BYTES)) > 0:
        message = await Message.read(frame[start:])
        if isinstance(message, Message) and message.method is None and "jsonrpc" in message.body:
            message.leases = frame.leases if isinstance(frame, LeasedFrame) else ()
            return message
    return None


def may_be_payload(frame: Unreadable) -> bool:
    """Such a line must stay out of the log."""
    return frame.code == Code.TOO_LARGE or bool(_MAY_BE_PAYLOAD.search(frame.head))
