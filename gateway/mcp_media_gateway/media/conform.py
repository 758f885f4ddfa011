"""Converts a block that its revision or place does not allow into a valid one, without loss."""

from gateway_codecs.labels import UNKNOWN_TYPE
from mcp_media_gateway.media import blocks
from mcp_media_gateway.media.find.repair import encoding
from mcp_media_gateway.media.values import Block, Place
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.rawjson import Json, Object


def allows(kind: str | None, place: Place, revision: str) -> bool:
    if kind == "audio":
        return revision >= revisions.AUDIO
    if kind == "resource_link":
        return revision >= revisions.LINKS and place is not Place.SAMPLING
    return kind != "resource" or place is not Place.SAMPLING


def stand_in(block: Block) -> Json:
    """A valid block with the same content, or None if there is none.

    Where only text is allowed, bytes become a `data:` URI.
    """
    members, mime = block.members, block.label or UNKNOWN_TYPE
    if block.type == "resource_link":
        return blocks.text(link_as_text(members), members)
    if block.text is not None:
        return blocks.text(block.text, members)
    if not (rawjson.is_string(block.data) and (decoded := encoding.read(block.data))):
        return None
    if block.place is Place.SAMPLING:
        return blocks.text(f"data:{mime};base64,{rawjson.value(decoded.payload)}", members)
    return blocks.binary("resource", mime, decoded.payload, members)


def link_as_text(link: Object) -> str:
    """All of a link's fields, as text."""
    name, title, uri, mime, about = (
        rawjson.string(link.get(key)) for key in ("name", "title", "uri", "mimeType", "description")
    )
    size = rawjson.value(link.get("size"))
    called = f"{title}, {name}" if title and title != name else name
    facts = (mime or "type unknown") + ("" if size is None else f", {size} bytes")
    return f"Link: {called} ({facts}) at {uri}" + (f"\n{about}" if about else "")
