"""Beside `structuredContent` some clients hide text blocks from their model, and some all of `content`.

A result with neither media nor notes is left alone: its text is meant to say what the data says.
"""

import json
from contextlib import suppress

import anyio

from mcp_media_gateway.media import blocks
from mcp_media_gateway.media.locate import Site
from mcp_media_gateway.media.review import Review
from mcp_media_gateway.media.slot import Place, Slot
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json

_LONGEST_COMPARED = 1_000_000
_WRAPPERS = ("result", "content", "text", "output")


async def restate(review: Review) -> None:
    """The data goes into `content` as text. Such a client takes a result without it, whatever the schema."""
    result, policy = review.result, review.call.policy
    if not result or (data := result.holder.get("structuredContent")) is None:
        return
    hides_all = policy.content.structured == "hides_content"
    # In an error, a client that hides text does the reverse.
    if not (hides_all or (policy.content.structured == "hides_text" and review.is_error)):
        return
    is_cut = hides_all and (0 < policy.limits.text_bytes < rawjson.size(data) or review.excess() > 0)
    if not (is_cut or _holds_more_than_text(result)):
        return
    if not await anyio.to_thread.run_sync(_repeats, data, result):
        text = await anyio.to_thread.run_sync(blocks.json_text, data)
        result.slots = [slot for slot in result.slots if slot.number is not None or slot.is_added]
        result.slots.append(Slot([blocks.text(text)], Place.RESULT))
    if hides_all:
        del result.holder["structuredContent"]
    review.record("structured", size=rawjson.size(data))


async def embed_text(review: Review) -> None:
    """Such a client still shows a text that is embedded as a resource."""
    result = review.result
    if review.call.policy.content.structured != "hides_text" or not result or review.is_error:
        return
    if (data := result.holder.get("structuredContent")) is None or not _holds_more_than_text(result):
        return
    repeats = set(await anyio.to_thread.run_sync(_repeats, data, result))
    hidden = [
        (slot.blocks, at, block)
        for slot in result.slots
        for at, block in enumerate(slot.blocks)
        if isinstance(block, dict) and rawjson.string(block.get("type")) == "text" and slot not in repeats
    ]
    for number, (holder, at, block) in enumerate(hidden, 1):
        uri = f"{blocks.MADE_UP}text-{number}"
        contents = {"uri": uri, "mimeType": "text/plain", "text": block.get("text")}
        holder[at] = blocks.embedded(contents, block)
    if hidden:
        review.record("structured", size=rawjson.size([block for *_, block in hidden]))


def _holds_more_than_text(result: Site) -> bool:
    return any(
        slot.is_added or slot.is_gone or slot.is_made_text or slot.type not in ("text", None)
        for slot in result.slots
    )


def _repeats(data: Json, result: Site) -> list[Slot]:
    """The server's text blocks that say just what the data says, as the SDKs write them."""
    texts = [slot for slot in result.slots if slot.type == "text" and not (slot.is_added or slot.is_gone)]
    members = rawjson.members(data) or {}
    for form in (data, *(members[key] for key in _WRAPPERS if members.keys() == {key})):
        if rawjson.is_string(form):
            wanted = strings.unescaped(form)
            same = [slot for slot in texts if strings.unescaped(slot.text or "") == wanted]
        elif rawjson.size(form) + sum(rawjson.size(slot.blocks) for slot in texts) <= _LONGEST_COMPARED:
            value, said = rawjson.value(form), [_meaning(slot) for slot in texts]
            is_item_by_item = said == value
            same = [slot for slot, each in zip(texts, said, strict=True) if is_item_by_item or each == value]
        else:
            same = []
        if same:
            return same
    return []


def _meaning(slot: Slot) -> Json:
    text = rawjson.string(slot.text) or ""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
