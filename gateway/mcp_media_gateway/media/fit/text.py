"""Keeping a result's text within its budget. The server's own comes first, then what the gateway added."""

from functools import partial

from mcp_media_gateway.media import blocks, marking, notes
from mcp_media_gateway.media.convert.budgets import text_room
from mcp_media_gateway.media.convert.job import least_of
from mcp_media_gateway.media.listings import tool_name
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.review import Reader, Review
from mcp_media_gateway.media.slot import Slot
from mcp_media_gateway.media.structured import edits, walk
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json

_WARNING_BYTES = 400
_MARKER_BYTES = 200
_LEAST_SHARE = 600


async def cut_text(review: Review) -> None:
    policy, result, slots = review.call.policy, review.result, review.slots
    limits = policy.limits
    has_picture = any(_type(block) == "image" for slot in slots for block in slot.blocks)
    limit = least_of(limits.text_bytes, limits.mixed_text_bytes * has_picture) if result else 0
    has_data = result is not None and "structuredContent" in result.holder
    is_hidden = has_data and policy.content.structured == "hides_content"
    if not (limit or limits.added_bytes) or review.is_read or is_hidden:
        return
    shown = (slot for slot in slots if not (slot.is_gone or slot.media or review.is_view(slot)))
    texts = [slot for slot in shown if _text(slot) is not None]
    own, added, fixed = await off_loop(
        sum(rawjson.size(slot.blocks) for slot in texts) + 100 * len(slots),
        partial(_measured, texts, slots, bool(limit)),
    )
    if review.reader is not Reader.NOBODY:
        if review.reader is Reader.SCRIPT and own and sum(own.values()) + fixed > limit > 0:
            await _offer(max(own, key=own.__getitem__), review)
    elif limit and sum(own.values()) + sum(added.values()) + fixed > limit:
        least_added = sum(min(size, _LEAST_SHARE) for size in added.values())
        own = await _share(own, limit - fixed - _WARNING_BYTES - least_added, review)
    room = least_of(limits.added_bytes, max(limit - sum(own.values()), 1) if limit else text_room(review))
    if sum(added.values()) + fixed > room:
        await _share(added, room - fixed - _WARNING_BYTES, review)


def _type(block: Json) -> str | None:
    return rawjson.string(block.get("type")) if isinstance(block, dict) else None


def _text(slot: Slot) -> Json:
    return slot.text if slot.joined is None else slot.joined


def _size(slot: Slot) -> int:
    """A client may show an embedded text as JSON, escapes and all."""
    return rawjson.size(slot.block) if slot.type == "resource" else len(strings.unescaped(_text(slot))) + 2


def _measured(
    texts: list[Slot], slots: list[Slot], has_limit: bool
) -> tuple[dict[Slot, int], dict[Slot, int], int]:
    """The server's texts, the added ones, and the size of the notes and links, which cannot be cut."""
    own = {slot: _size(slot) for slot in texts if has_limit and not slot.is_added}
    added = {slot: _size(slot) for slot in texts if slot.is_added}
    cuttable = set(texts)
    others = (block for slot in slots if slot not in cuttable for block in slot.blocks)
    fixed = (
        len(strings.unescaped(block.get("text", ""))) if _type(block) == "text" else rawjson.size(block)
        for block in others
        if _type(block) in ("text", "resource_link")
    )
    return own, added, sum(fixed)


async def _share(sizes: dict[Slot, int], room: int, review: Review) -> dict[Slot, int]:
    """Short texts stay whole, and the long ones get equal shares. Gives the sizes that result."""
    long = sorted(sizes, key=sizes.__getitem__, reverse=True)
    left = room
    while long and sizes[long[-1]] <= max(left // len(long), _MARKER_BYTES * (len(sizes) < 10)):
        left -= sizes[long.pop()]
    if not long:
        return sizes
    are_too_many = left // len(long) < _LEAST_SHARE or any(slot.joined for slot in sizes)
    if review.result and len(sizes) > 1 and are_too_many:
        long, left = _join_the_last(sizes, room, review.slots)
    share = max(left // len(long), _MARKER_BYTES)
    for slot in long:
        await cut(slot, share, review)
    return {slot: min(size, share) if slot in long else size for slot, size in sizes.items() if slot.blocks}


def _join_the_last(sizes: dict[Slot, int], room: int, everything: list[Slot]) -> tuple[list[Slot], int]:
    """Too many to give each a marker: the first stay whole, and the rest become one text."""
    slots = list(sizes)
    while len(slots) > 1 and sizes[slots[0]] <= room - _LEAST_SHARE and slots[0].joined is None:
        room -= sizes[slots.pop(0)]
    numbers = {slot.number for slot in slots if slot.is_added} - {None}
    notes_added = (slot for slot in everything if slot.is_added and slot.is_gone and not slot.media)
    captions = {slot for slot in notes_added if slot.number in numbers}
    joining = captions.union(slots)
    slots = [slot for slot in everything if slot in joining]
    named = ([blocks.heading(slot.uri)] * (slot.type == "resource") + [_text(slot)] for slot in slots)
    whole = blocks.text(blocks.joined([part for parts in named for part in parts]))
    for slot in slots:
        slot.blocks, slot.joined = [], None
    slots[0].blocks, slots[0].is_gone = [whole], False
    return slots[:1], room


async def cut(slot: Slot, room: int, review: Review) -> None:
    """The text keeps both its ends, with a marker between them. So does its copy."""
    if slot.joined is not None:
        slot.blocks, slot.joined = [blocks.text(slot.joined)], None
    whole = slot.text
    text = rawjson.spelling(whole)
    room -= _MARKER_BYTES
    if slot.type == "resource":  # its escapes count too
        room = (room - _size(slot) + len(text)) * len(strings.unescaped(whole)) // max(len(text), 1) * 9 // 10
    if not (made := await marking.cut(review, whole, room)):
        return
    slot.body["text"] = shortened = made[0]
    review.record("cut", "text/plain", at=slot, original=made[1], before=len(text), after=len(shortened))
    if review.reader is Reader.NOBODY:
        long = await walk.long_strings(review.result, len(text))
        copies = (found for found in long if strings.is_same(found.node, whole))
        await edits.move(dict.fromkeys(copies, shortened), review)


async def _offer(slot: Slot, review: Review) -> None:
    """A script may need all of a text. But the client drops the middle of what a script prints."""
    call = review.call
    if call.policy.links.tool and (stored := await review.keep(_text(slot), "text/plain", is_text=True)):
        review.note(
            "long",
            f"The text above is {notes.amount(stored.size)}: printed whole, it loses its middle. "
            f"Filter it in the script, or call {tool_name(call)} with find or page on {stored.uri} instead.",
        )
        review.record("long", "text/plain", at=slot, original=stored.uri, size=stored.size)
