"""Keeps a result's text within the client's limits, by cutting the middle out of the server's text."""

import math

from msgspec.structs import replace

from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks, budget, emit, notes
from mcp_media_gateway.media.client import Program, least_of
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.listings import tool_name
from mcp_media_gateway.media.markers import cuts
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.values import Block
from mcp_media_gateway.protocol import rawjson, strings

_MIN_SHARE = 600
_PEEKED_BYTES = 1 << 18


def skips_up_to(policy: Policy, _has_data: bool) -> float:
    limits = policy.limits
    return least_of(limits.text_bytes, limits.line_bytes and limits.whole_text_bytes) or math.inf


def applies(draft: Draft) -> bool:
    limits, size = draft.call.policy.limits, draft.message.size
    if size <= min(skips_up_to(draft.call.policy, False), limits.mixed_text_bytes or math.inf):
        return False
    return draft.result is not None and any(block.text is not None for block in draft.blocks)


async def run(draft: Draft) -> None:
    await _gather_notes(draft)
    limits = draft.call.policy.limits
    has_picture = any(emit.holds_picture(file, draft) for file in draft.files)
    limit = least_of(limits.text_bytes, limits.mixed_text_bytes if has_picture else 0)
    if not (draft.result and (limit or limits.line_bytes)) or _is_text_hidden(draft):
        return
    texts = [block for block in draft.editable_blocks if block.text is not None and not block.is_blank]
    sizes = await off_loop(
        draft.message.size, lambda: {block: budget.text_size(block, draft.call.policy) for block in texts}
    )
    if limits.line_bytes and not has_picture and _cannot_be_paged(sizes, draft):
        limit = least_of(limit, limits.whole_text_bytes)
    others = sum(
        budget.text_size(block, draft.call.policy) for block in draft.editable_blocks if block not in sizes
    )
    room = limit - others - emit.added_text_size(draft)
    if not (limit and sizes) or sum(sizes.values()) <= room + 2:
        return
    if draft.client.program is Program.NONE:
        await _shorten_to_shares(sizes, room, draft)
    elif draft.client.program is Program.SCRIPT:
        await _offer_stored_copy(max(sizes, key=sizes.__getitem__), draft)


def _is_text_hidden(draft: Draft) -> bool:
    """Whether the client shows its model the data and not the text, which then needs no cut."""
    policy = draft.call.policy
    if draft.data is None or not policy.limits.data_bytes or draft.embeds_text:
        return False
    return policy.content.structured == "hides_content" or (
        policy.content.structured == "hides_text" and not draft.client.is_error
    )


def _cannot_be_paged(sizes: dict[Block, int], draft: Draft) -> bool:
    """Whether the client would save a text that is mostly in lines too long for its own reader."""
    limits = draft.call.policy.limits
    if not 0 < limits.whole_text_bytes < sum(sizes.values()):
        return False
    longest = max(sizes, key=sizes.__getitem__).text
    sample = strings.beginning(longest, max(_PEEKED_BYTES, 2 * limits.line_bytes)).encode()
    lengths = map(len, sample.split(b"\n"))
    return 2 * sum(length for length in lengths if length > limits.line_bytes) > len(sample)


async def _shorten_to_shares(sizes: dict[Block, int], room: int, draft: Draft) -> None:
    """Cut the long texts to equal shares of the room. Short ones stay whole."""
    long, left = sorted(sizes, key=sizes.__getitem__, reverse=True), room
    while long and sizes[long[-1]] <= max(left // len(long), cuts.MARKER_BYTES if len(sizes) < 10 else 0):
        left -= sizes[long.pop()]
    if long and len(sizes) > 1 and (left // len(long) < _MIN_SHARE or any(block.run for block in sizes)):
        long, left = _join(list(sizes), draft), room
    for block in long:
        await shorten(block, max(left // len(long), cuts.MARKER_BYTES), draft)


def _join(texts: list[Block], draft: Draft) -> list[Block]:
    """Join texts that are too many for a marker each, by audience, so that one URI gives all of them."""
    audiences: dict[bytes, list[Block]] = {}
    for block in texts:
        audiences.setdefault(b"".join(rawjson.dump(block.annotations)), []).append(block)
    replacements = {block: [replace(block, json=None, run=None)] for block in texts}
    joined = []
    for group in audiences.values():
        lines = [each for block in group for each in _with_heading(block)]
        like = {} if group[0].annotations is None else {"annotations": group[0].annotations}
        joined.append(replace(group[0], json=blocks.text(blocks.joined(lines), like), run=None))
        replacements[group[0]] = joined[-1:]
    draft.replace(replacements)
    draft.changed = True
    return joined


def _with_heading(block: Block) -> list[rawjson.Json]:
    return [blocks.heading(block.uri), block.text] if block.type == "resource" else [block.text]


async def shorten(block: Block, room: int, draft: Draft) -> bool:
    """Replace the middle of a text with a marker. Returns whether it could be cut."""
    whole, json = block.text, blocks.text(block.text) if block.run else block.json
    size = len(rawjson.escaped(whole))
    room -= cuts.MARKER_BYTES
    if block.type == "resource":  # its URI counts too, and perhaps its escapes
        length = budget.text_length(whole, draft.call.policy)
        taken = budget.text_size(block, draft.call.policy)
        room = (
            room - (taken - length)
            if draft.call.policy.content.plain_text
            else room * length // taken * 9 // 10 - 200
        )
    if not (made := await cuts.cut(whole, room, draft.client.reply_store)):
        return False
    text, marker = made
    draft.replace({block: [replace(block, json=blocks.with_text(json, text), run=None)]})
    draft.record("cut", "text/plain", at=block.number, original=marker, before=size, after=len(text))
    return True


async def _offer_stored_copy(block: Block, draft: Draft) -> None:
    """Store a long text and add a note with its URI, without cutting it.

    A script may need all of the text, but the client drops the middle of what a script prints.
    """
    call = draft.call
    text = await off_loop(draft.message.size, lambda: bytes(strings.unescape(block.text)))
    if call.policy.links.tool and (
        stored := await draft.client.reply_store.put(text, "text/plain", is_text=True)
    ):
        note = (
            f"The text above is {notes.amount(stored.size)}: printed whole, it loses its middle. "
            f"Filter it in the script, or call {tool_name(call)} with find or page on {stored.uri} instead."
        )
        draft.notes[note] = None
        draft.record("long", "text/plain", at=block.number, original=stored.uri, size=stored.size)


async def _gather_notes(draft: Draft) -> None:
    """If the notes on the files do not fit, move the last ones into one stored text."""
    if len(draft.shown) < 2 or not (draft.result and draft.call.policy.limits.added_bytes):
        return
    shown = [draft.shown[file] for file in draft.files if file in draft.shown]
    sizes, room = [emit.text_size(each, draft) for each in shown], budget.text_room(draft)
    if sum(sizes) <= room:
        return
    room, count = room - budget.NOTE_BYTES - sizes[0], 1
    while (room := room - sizes[count]) >= 0:
        count += 1
    late = [
        each
        for each in shown[count:]
        if emit.text_size(each, draft) and not emit.holds_picture(each.file, draft)
    ]
    paragraphs = (words for each in late for words in emit.words(each, draft.client))
    text = "\n\n".join(paragraphs).encode(errors="replace")
    if len(late) > 1 and (stored := await draft.client.reply_store.put(text, "text/plain", is_text=True)):
        draft.shown |= {each.file: replace(each, is_gathered=True) for each in late}
        where = notes.where(stored, draft.call, f"What there is to say of {len(late)} more files")
        draft.notes[where] = None
