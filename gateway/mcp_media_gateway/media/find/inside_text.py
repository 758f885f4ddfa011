"""Shows base64 inside text as a file. As text it costs a model many tokens and tells it nothing."""

import math
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks, budget, readers
from mcp_media_gateway.media.client import Program
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.find import base64_runs, encoded_files
from mcp_media_gateway.media.find.encoded_files import MIN_MOVED, Encoded
from mcp_media_gateway.media.markers import files, wording
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.structured import edits, walk
from mcp_media_gateway.media.values import Block, File, Origin, Place
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.payload import encoded_size
from mcp_media_gateway.protocol.rawjson import Json

_MAX_SEARCHED_ON_LOOP = 1 << 22


class _Text(NamedTuple):
    at: Block | walk.Found
    node: Json
    files: list[Encoded]


def skips_up_to(_policy: Policy, _has_data: bool) -> float:
    return math.inf


def applies(draft: Draft) -> bool:
    return (draft.call.policy.content.lift or _may_print_a_copy(draft)) and _may_hold_base64(draft.message)


def _may_print_a_copy(draft: Draft) -> bool:
    """Whether the model may be shown a block's base64 in the data.

    Such a copy is taken out even without `content.lift`.
    """
    shows_data = draft.call.policy.content.structured != "hides_nothing"
    return shows_data and draft.data is not None and bool(draft.files)


def _may_hold_base64(message: Message) -> bool:
    if message.size < base64_runs.MIN_LENGTH:
        return False
    return message.size > _MAX_SEARCHED_ON_LOOP or any(map(base64_runs.has_any, message.parts))


async def _texts_with_files(draft: Draft) -> list[_Text]:
    lifts = draft.call.policy.content.lift
    places: list[Block | walk.Found] = []
    if lifts:
        places += (
            each for each in draft.blocks if each.text is not None and not (each.is_widget or each.run)
        )
    if draft.data is not None and applies(draft):
        places += await walk.long_strings(draft.result, base64_runs.MIN_LENGTH)
    texts = await off_loop(draft.message.size if places else 0, lambda: list(map(_search, places)))
    if not lifts:
        present = _by_content(draft.files)
        texts = [
            text._replace(files=[each for each in text.files if present.get(each.file.data)])
            for text in texts
        ]
    return [text for text in texts if text.files]


async def run(draft: Draft) -> None:
    if not (texts := await _texts_with_files(draft)):
        return
    new, left_out, is_copy = _select_files(texts, draft)
    is_costly = sum(encoded_size(file.size) for file in new.values()) >= MIN_MOVED

    def needs_marker(found: Encoded) -> bool:
        if found.end - found.start >= MIN_MOVED or is_copy(found):
            return True
        return new.get(found.file.data) is not None and (is_costly or found.is_text)

    saving = sum(each.end - each.start for text in texts for each in text.files if needs_marker(each))
    if budget.is_saved_by_client(draft, saving):
        # A further block would spoil the file that the client writes.
        await _mark(texts, lambda found: found.end - found.start >= MIN_MOVED, draft)
        return
    marked = await _mark(texts, needs_marker, draft)
    _add(texts, new, marked, draft)
    if left_out:
        last = next((text.at for text in reversed(texts) if isinstance(text.at, Block)), None)
        draft.notes[f"Further files in this result's text that are not shown: {left_out}."] = last
    if any(isinstance(text.at, Block) or new.values() for text in texts if text.at in marked):
        draft.notes[wording.FILE_WARNING] = next((each for each in marked.values() if each), None)


def _search(at: Block | walk.Found) -> _Text:
    if isinstance(at, Block):
        return _Text(at, at.text, encoded_files.find(at.text))
    return _Text(at, at.node, encoded_files.find(at.node, at.key, at.holder))


def _by_content(files: list[File]) -> strings.Index[File]:
    index = strings.Index[File]()
    for file in files:
        index.add(file.data, file)
    return index


def _select_files(
    texts: list[_Text], draft: Draft
) -> tuple[strings.Index[File], int, Callable[[Encoded], bool]]:
    """The files to show, each once; how many more there are; and a test for copies that a model reads."""
    present, new, further = _by_content(draft.files), strings.Index[File](), strings.Index[File]()
    room = dict.fromkeys(("image", "resource"), budget.MAX_PICTURES)
    for file in draft.files:
        if file.origin is not Origin.BLOCK:
            room["image" if file.kind == "image" else "resource"] -= 1
    for found in (found for text in texts for found in text.files):
        file = found.file
        # A short file that no reader takes would only be the same base64 again.
        is_useful = file.kind == "image" or found.end - found.start >= MIN_MOVED
        is_known = present.get(file.data) or new.get(file.data)
        if not is_known and (is_useful or readers.needed(file, draft.client)):
            room[file.kind] -= 1
            (new if room[file.kind] >= 0 else further).add(file.data, file)
    shows_data = draft.call.policy.content.structured != "hides_nothing"
    read = {id(found) for text in texts if shows_data or isinstance(text.at, Block) for found in text.files}
    return (
        new,
        len(further.values()),
        lambda found: id(found) in read and present.get(found.file.data) is not None,
    )


async def _mark(
    texts: list[_Text], needs_marker: Callable[[Encoded], bool], draft: Draft
) -> dict[Block | walk.Found, Block | None]:
    """Replace files with markers. Returns the places that changed, each with its new block if any."""
    program, issuer = draft.client.program, files.MarkerIssuer(draft.client.reply_store)
    may_mark_blocks = program is not Program.VIEW and not draft.is_sampling
    marked: dict[Block | walk.Found, Block | None] = {}
    members = {}
    for at, node, found in texts:
        key, may_mark = ("", may_mark_blocks) if isinstance(at, Block) else (at.key, program is Program.NONE)
        if not (
            may_mark and (text := await _marked(node, list(filter(needs_marker, found)), key, issuer, draft))
        ):
            continue
        if isinstance(at, Block):
            marked[at] = replace(at, json=blocks.with_text(at.json, text))
        else:
            members[at] = text
    draft.replace({old: [new] for old, new in marked.items() if isinstance(old, Block) and new})
    for member in await edits.move(members, draft):
        marked[member] = None
    return marked


async def _marked(
    node: Json, found: list[Encoded], key: str | int, issuer: files.MarkerIssuer, draft: Draft
) -> Json:
    text, markers = await issuer.mark(node, found, key)
    for (start, end, file, _), marker in markers:
        draft.record("marker", file.mime, original=marker, before=end - start, after=len(marker))
    return text if markers else None


def _add(
    texts: list[_Text], new: strings.Index[File], marked: dict[Block | walk.Found, Block | None], draft: Draft
) -> None:
    """Add each new file after the block in which it first occurs."""
    replacements = {}
    for at, _, found in texts:
        added = [each.file for each in found if new.get(each.file.data) is each.file]
        for file in added:
            number = at.number if isinstance(at, Block) else None
            draft.record("lift", file.mime, at=number, before=0, after=rawjson.size(file.block))
        if isinstance(at, Block):
            block, placed = marked.get(at) or at, (replace(file, place=at.place) for file in added)
            replacements[block] = [replace(block, found=(*block.found, *placed))]
        elif draft.result and added:
            draft.result.blocks.append(Block(None, Place.RESULT, found=tuple(added)))
    draft.replace(replacements)
