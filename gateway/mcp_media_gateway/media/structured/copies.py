"""Keeps a block's copy in `structuredContent`, and the label beside it, in step with the block."""

import math
import re

from gateway_codecs import has_strong_signature
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import emit
from mcp_media_gateway.media.client import Program
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.find.repair import encoding
from mcp_media_gateway.media.structured import edits, walk
from mcp_media_gateway.media.structured.edits import Edit, Update
from mcp_media_gateway.media.structured.walk import Found
from mcp_media_gateway.media.values import Block
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json

_MIN_COPY_LENGTH = 16
_LABEL_KEY = re.compile(r"mime|type", re.IGNORECASE)
_LABEL = re.compile(r"[a-z]+/[\w.+-]+(;.*)?", re.IGNORECASE)


def skips_up_to(_policy: Policy, _has_data: bool) -> float:
    return math.inf


def applies(draft: Draft) -> bool:
    return draft.changed and draft.data is not None and any(block.file for block in draft.blocks)


async def run(draft: Draft) -> None:
    """Update the copies. It runs twice: after the repairs, and after the files have been shown."""
    if draft.data is None or not (draft.changed or draft.shown):
        return
    outgoing = {block: now for block in draft.blocks if (now := _outgoing(block, draft))}
    if not outgoing:
        return
    sources = by_content(draft)
    min_length = max(_MIN_COPY_LENGTH, min(block.file.size for block in outgoing if block.file))
    changes = [
        Edit(found, [update])
        for found in await walk.long_strings(draft.result, min_length)
        if (block := sources.get(found.node)) in outgoing
        and (update := _update_for(found, block, outgoing[block]))
    ]
    if await edits.apply(changes, draft):
        draft.record(
            "copy",
            before=sum(len(rawjson.escaped(edit.found.node)) for edit in changes),
            after=sum(len(rawjson.escaped(edit.found.holder[edit.found.key])) for edit in changes),
        )


def by_content(draft: Draft) -> strings.Index[Block]:
    """Each block, under every form in which its content may have been copied."""
    index: strings.Index[Block] = strings.Index()
    for block in draft.blocks:
        now = _outgoing(block, draft)
        for form in (
            block.arrived[0],
            block.file and block.file.data,
            now and now.data,
            block.body.get("text"),
        ):
            index.add(form, block)
    return index


def _outgoing(block: Block, draft: Draft) -> Block | None:
    """The block in which its file is sent, or None unless there is exactly one."""
    if not block.file or block.file.flaw or block.file.is_text:
        return None
    if not (shown := draft.shown.get(block.file)) or not (shown.replacement or shown.left_out):
        return block
    is_one = shown.replacement is not None and shown.replacement.kind in ("convert_image", "convert_audio")
    if not is_one or draft.client.program is not Program.NONE:
        return None
    return Block(emit.of_file(block.file, draft)[0], block.place)


def _update_for(found: Found, block: Block, now: Block) -> Update:
    update = {} if strings.is_same(found.node, now.data) else {found.key: now.data}
    if now.label and (update or now.label != block.arrived[1]):
        update |= dict.fromkeys(_labels_beside(found, now.label, block.arrived[1]), now.label)
    return update


def _labels_beside(copy: Found, new: str, old: str | None) -> list[str]:
    """The keys of the labels that belong to a copy.

    Where an object holds other media too, a label is the copy's only if it is named after it.
    """
    if not isinstance(copy.holder, dict) or len(copy.holder) > 100:
        return []
    others = {key: node for key, node in copy.holder.items() if key != copy.key and rawjson.is_string(node)}
    is_shared = any(_is_media(node) and not strings.is_same(node, copy.node) for node in others.values())
    stem = re.split(r"[-_]|(?<=[a-z])(?=[A-Z])", str(copy.key))[0]
    named = {key: strings.beginning(node, 200) for key, node in others.items() if _LABEL_KEY.search(key)}
    return [
        key
        for key, label in named.items()
        if label != new
        and (_LABEL.fullmatch(label) or (label == old and key != "type"))
        and (key.startswith(stem) or not is_shared)
    ]


def _is_media(node: Json) -> bool:
    decoded = encoding.read(strings.beginning(node, 4000)) if len(rawjson.escaped(node)) >= 60 else None
    return decoded is not None and has_strong_signature(decoded.payload)
