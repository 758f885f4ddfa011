"""Files that came in no block: a member's bytes, with their true type, and what the store holds."""

import os

from gateway_codecs import Sliceable, Unpacked, charsets, essence, reconcile
from gateway_codecs.labels import UNKNOWN_TYPE
from mcp_media_gateway.call import Call
from mcp_media_gateway.media import blocks
from mcp_media_gateway.media.values import HEAD_BYTES, File, Origin
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.store import Stored


def file_of(unpacked: Unpacked, *, in_block: bool = False) -> File:
    """An unpacked member as a file. With `in_block` it gets a block, as if the server had sent it."""
    name, data, _, _ = unpacked
    mime = type_of(data, unpacked.label, name)
    if not in_block:
        return File(mime=mime, size=len(data), origin=Origin.MEMBER, data=data, name=name)
    payload = Payload.of(data)
    block = blocks.binary("resource", mime, payload)
    return File(mime=mime, size=len(data), origin=Origin.MEMBER, data=payload, name=name, block=block)


def type_of(data: Sliceable, label: str | None, name: str | None) -> str:
    """A file's type, by its bytes, or else by its label, or else by its name."""
    by_name = essence(os.path.splitext(name or "")[1])
    if (not label or essence(label) == UNKNOWN_TYPE) and "/" in by_name:
        label = by_name
    mime = reconcile(label, data) or UNKNOWN_TYPE
    return "text/plain" if mime == UNKNOWN_TYPE and charsets.looks_like_text(data[:HEAD_BYTES]) else mime


async def from_store(stored: Stored, origin: Origin, call: Call) -> File:
    head = await call.conversation.services.store.read(stored, 0, HEAD_BYTES)
    return File(
        mime=stored.mime,
        size=stored.size,
        origin=origin,
        stored=stored,
        head=head,
        name=stored.name,
        is_text=stored.is_text,
    )
