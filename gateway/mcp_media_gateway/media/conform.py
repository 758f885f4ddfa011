"""A block that its revision, its place or its client does not take becomes one that is valid there."""

import json
from collections.abc import Iterable

import anyio

from gateway_codecs.labels import UNKNOWN_TYPE
from mcp_media_gateway.media import blocks
from mcp_media_gateway.media.repair import encoding, shapes
from mcp_media_gateway.media.review import Reader, Review
from mcp_media_gateway.media.slot import Place, Slot
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.rawjson import Json, Object

_RESTATED_BYTES = 2000


def allows(kind: str | None, place: Place, revision: str) -> bool:
    if kind == "audio":
        return revision >= revisions.AUDIO
    if kind == "resource_link":
        return revision >= revisions.LINKS and place is not Place.SAMPLING
    return kind != "resource" or place is not Place.SAMPLING


def conform(review: Review) -> None:
    """Lossless: for the revision and the place."""
    call = review.call
    for site in review.sites:
        has_nulls = rawjson.NULL in site.holder.values()
        if (has_nulls and shapes.reshape_result(site.holder, call.is_stateless)) or site.was_one_block:
            site.was_one_block = False
            review.record("shape", size=rawjson.size(site.holder))
        for slot in site.slots:
            # Only the first block of a slot can be the server's; the gateway's own are made valid.
            if (kind := slot.type) not in ("audio", "resource", "resource_link") or slot.place is Place.READ:
                continue
            if not allows(kind, slot.place, call.revision) and (block := _stand_in(slot)):
                slot.blocks[0], slot.is_made_text = block, kind == "resource_link"
                review.record("revision", at=slot, was=kind, size=rawjson.size(block))


async def conform_to_client(review: Review) -> None:
    conform(review)
    if review.is_read:
        return
    policy = review.call.policy
    is_plain = policy.content.plain_text and review.reader is not Reader.VIEW
    for slot in (slot for slot in review.slots if not review.is_view(slot)):
        if slot.type == "resource_link" and policy.links.style == "text":
            kept = slot.blocks if review.reader is Reader.VIEW else []
            slot.blocks = [*kept, _stand_in(slot)]
            slot.is_made_text = True
            review.record("link_style", at=slot, size=rawjson.size(slot.block))
        elif slot.type == "resource" and slot.text is not None and is_plain:
            named = blocks.joined([blocks.heading(slot.uri), slot.text])
            slot.blocks[0] = blocks.with_source(blocks.text(named, slot.block), slot.body)
            slot.is_made_text = True
            review.record("lift", "text/plain", at=slot, size=rawjson.size(named))
    if policy.content.empty == "fill":
        await _fill(review)


async def _fill(review: Review) -> None:
    """Model APIs refuse an empty text, and a result without any block."""
    result = review.result
    blank = {slot: rawjson.string(slot.text) for slot in review.slots if slot.is_blank}
    in_result = set(result.slots if result else ())
    for slot in blank:
        slot.blocks = [] if slot in in_result else [blocks.text("(empty)", slot.block)]
    is_empty = result is not None and not any(slot.blocks for slot in result.slots)
    if result and is_empty:
        result.slots.append(await _filler(result.holder.get("structuredContent"), blank.values(), review))
    if blank or is_empty:
        review.record("empty", before=0, after=rawjson.size([slot.blocks for slot in blank or review.slots]))


async def _filler(data: Json, blanks: Iterable[str | None], review: Review) -> Slot:
    is_long = data is not None and rawjson.size(data) > _RESTATED_BYTES
    text: Json = "(The tool returned no content.)"
    if is_long and (
        review.call.policy.content.structured != "hides_nothing" or review.reader is Reader.SCRIPT
    ):
        text, is_long = "(The result is in structuredContent.)", False
    elif data is not None:
        text = await anyio.to_thread.run_sync(blocks.json_text, data)
    elif spaces := "".join(filter(None, blanks)):
        text = f"(The tool returned only white space: {json.dumps(spaces[:1000])})"
    return Slot([blocks.text(text)], Place.RESULT, is_added=is_long)


def link_as_text(link: Object) -> str:
    """All that it says."""
    name, title, uri, mime, about = (
        rawjson.string(link.get(key)) for key in ("name", "title", "uri", "mimeType", "description")
    )
    size = rawjson.value(link.get("size"))
    called = f"{title}, {name}" if title and title != name else name
    facts = (mime or "type unknown") + ("" if size is None else f", {size} bytes")
    return f"Link: {called} ({facts}) at {uri}" + (f"\n{about}" if about else "")


def _stand_in(slot: Slot) -> Json:
    """Loses nothing: bytes that can only be text become a data: URI."""
    block, mime = slot.block, slot.label
    if slot.type == "resource_link":
        return blocks.text(link_as_text(block), block)
    if slot.text is not None:
        return blocks.text(slot.text, block)
    if not (rawjson.is_string(slot.data) and (decoded := encoding.read(slot.data))):
        return None
    if slot.place is Place.SAMPLING:
        return blocks.text(f"data:{mime or UNKNOWN_TYPE};base64,{rawjson.value(decoded.payload)}", block)
    return blocks.binary("resource", mime or UNKNOWN_TYPE, decoded.payload, block)
