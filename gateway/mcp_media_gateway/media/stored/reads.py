"""`resources/read` of a `media-gateway://` URI: all that was asked for, or an error, never a silent part."""

from contextlib import nullcontext, suppress
from weakref import WeakValueDictionary

import anyio

from mcp_media_gateway.call import Call
from mcp_media_gateway.media import notes
from mcp_media_gateway.protocol import uris
from mcp_media_gateway.protocol.message import Code, Id, Message
from mcp_media_gateway.protocol.payload import Payload, encoded_size
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.store import Stored, StoreError

NOT_FOUND = "No such stored content: the ID is unknown, has expired or belongs to another caller"
_MAX_CONCURRENT = 2
# Each read from a folder keeps a thread busy, and one caller's many would starve the other callers.
_reading: WeakValueDictionary[str | None, anyio.CapacityLimiter] = WeakValueDictionary()


async def find(call: Call, id: str) -> Stored | None:
    """Find stored content for a caller. Where servers are merged, it reads what any of them gave it."""
    conversation = call.conversation
    caller = conversation.caller if conversation.is_merged else None
    return await conversation.services.store.find(id, conversation.owner, caller=caller)


async def read(call: Call, uri: str, id: Id | None) -> Message:
    store, limit = call.conversation.services.store, call.policy.limits.read_bytes
    try:
        address = uris.parse(uri)
    except ValueError as error:
        return Message.error(id, Code.INVALID_PARAMS, str(error))
    try:
        if (stored := await find(call, address.id)) is None:
            code = Code.INVALID_PARAMS if call.is_stateless else Code.RESOURCE_NOT_FOUND
            return Message.error(id, code, NOT_FOUND, {"uri": uri})
        facts = {"uri": stored.uri, "size": stored.size}
        offset = address.offset or 0
        if offset > stored.size:
            return Message.error(
                id, Code.INVALID_PARAMS, f"The offset is past the end, at {stored.size:,}", facts
            )
        length = min(stored.size - offset, stored.size if address.length is None else address.length)
        as_text = stored.is_text and address.offset is None and address.length is None
        if not 0 < limit < (length if as_text else encoded_size(length)):
            await call.hold(length + encoded_size(length))
            turns = _reading.setdefault(call.conversation.caller, anyio.CapacityLimiter(_MAX_CONCURRENT))
            async with turns if stored.path else nullcontext():  # a bucket's time is spent waiting
                data = await store.read(stored, offset, length)
                content = await anyio.to_thread.run_sync(_text_or_blob, data, as_text)
            contents = {"uri": uri, "mimeType": stored.mime} | content
            reply = Message.result(id, call.complete({"contents": [contents]}, cacheable=True))
            if not 0 < limit < reply.size:
                return reply
    except StoreError as error:
        return Message.error(id, Code.INTERNAL_ERROR, f"The gateway's store cannot be read: {error}")
    return Message.error(id, Code.TOO_LARGE, notes.paging(limit, stored), facts)


def _text_or_blob(data: bytes, as_text: bool) -> Object:
    """The data as `text` or `blob`. A range is always a blob: it may begin or end inside a character."""
    with suppress(UnicodeDecodeError):
        if as_text:
            return {"text": data.decode()}
    return {"blob": Payload.of(data)}
