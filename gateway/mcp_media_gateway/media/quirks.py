"""Puts the server's blocks into the forms that this client passes to its model."""

import json
import math
import re
from contextlib import suppress

import anyio
import msgspec
from msgspec.structs import replace

from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks, conform
from mcp_media_gateway.media.client import Program, least_of
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.markers import cuts
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.values import Block, Place
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json

_MAX_RESTATED = 2000
_MAY_BE_BARE_JSON = re.compile(rb'(?: |\\[nrt])*+(?:\[|\\"|[-0-9]|true|false|null)')


def skips_up_to(policy: Policy, has_data: bool) -> float:
    return 0 if policy.content.bare_json == "shield" and not has_data else math.inf


def applies(draft: Draft) -> bool:
    content, result = draft.call.policy.content, draft.result
    if content.empty == "fill" and (
        any(each.is_blank for each in draft.blocks) or (result and not result.blocks)
    ):
        return True
    return any(_is_flattened(block, draft) for block in draft.blocks) or _may_be_bare_json(draft)


async def run(draft: Draft) -> None:
    draft.replace(
        {each: _flattened(each, draft) for each in draft.editable_blocks if _is_flattened(each, draft)}
    )
    if draft.call.policy.content.empty == "fill":
        await _fill(draft)
    if draft.result and _may_be_bare_json(draft):
        text = draft.result.blocks[0].text
        if await off_loop(rawjson.size(text), lambda: _is_json(text)):
            draft.result.holder["structuredContent"] = {}
            draft.record("shield", size=draft.message.size)


def _is_flattened(block: Block, draft: Draft) -> bool:
    policy = draft.call.policy
    if (kind := block.type) == "resource_link":
        return policy.links.style == "text"
    if kind != "resource" or block.text is None or not policy.content.plain_text:
        return False
    if draft.client.program is Program.VIEW:
        return False
    return not policy.content.links_type(block.label or "", as_text=True)


def _flattened(block: Block, draft: Draft) -> list[Block]:
    """Turn a link or an embedded text into a text block that says the same."""
    if block.text is not None:
        named = blocks.joined([blocks.heading(block.uri), block.text])
        draft.record("lift", "text/plain", at=block.number, size=rawjson.size(named))
        return [replace(block, json=blocks.with_source(blocks.text(named, block.json), block.body))]
    text = replace(block, json=conform.stand_in(block))
    draft.record("link_style", at=block.number, size=rawjson.size(text.json))
    return [replace(block, found=()), text] if draft.client.program is Program.VIEW else [text]


async def _fill(draft: Draft) -> None:
    """Remove or fill empty texts, and give an empty result a block. Model APIs refuse both."""
    result, blank = draft.result, [block for block in draft.blocks if block.is_blank]
    in_result = set(result.blocks if result else ())
    stand_ins = {each: None if each in in_result else blocks.text("(empty)", each.json) for each in blank}
    draft.replace({block: [replace(block, json=json)] for block, json in stand_ins.items()})
    if result and not (draft.notes or any(each.json is not None or each.found for each in result.blocks)):
        spaces = "".join(rawjson.string(block.text) or "" for block in blank)
        result.blocks.append(Block(blocks.text(await _filler(spaces, draft)), Place.RESULT))
    elif not blank:
        return
    draft.record("empty", before=rawjson.size([each.json for each in blank]), after=0)


async def _filler(spaces: str, draft: Draft) -> Json:
    policy, data = draft.call.policy, draft.data
    if data is None and spaces:
        return f"(The tool returned only white space: {json.dumps(spaces[:1000])})"
    if data is None:
        return "(The tool returned no content.)"
    is_shown = policy.content.structured != "hides_nothing" or draft.client.program is Program.SCRIPT
    if is_shown and rawjson.size(data) > _MAX_RESTATED:
        return "(The result is in structuredContent.)"
    text = await anyio.to_thread.run_sync(blocks.json_text, data)
    room = least_of(policy.limits.added_bytes, policy.limits.text_bytes)
    shortened = (
        await cuts.cut(text, room - cuts.MARKER_BYTES, draft.client.reply_store)
        if 0 < room < len(text)
        else None
    )
    return shortened[0] if shortened else text


def _may_be_bare_json(draft: Draft) -> bool:
    """Whether the first text may be JSON, in a result without data.

    Gemini CLI takes such a text for the result's data, which must be an object.
    """
    result = draft.result
    if draft.call.policy.content.bare_json != "shield" or not (result and result.blocks):
        return False
    first = next((block for block in result.blocks if block.json is not None), result.blocks[0])
    has_data = draft.data is not None and draft.data != rawjson.NULL
    return (
        not has_data and first.text is not None and bool(_MAY_BE_BARE_JSON.match(rawjson.escaped(first.text)))
    )


def _is_json(text: Json) -> bool:
    with suppress(ValueError, RecursionError):
        return bool(msgspec.json.decode(strings.unescape(text), type=msgspec.Raw))
    return False
