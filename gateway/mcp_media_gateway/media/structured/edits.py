"""Editing strings in `structuredContent`, without changing its shape or breaking the tool's output schema."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio

from gateway_codecs import CodecError
from mcp_media_gateway.media import codecs
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.markers import wording
from mcp_media_gateway.media.structured import schemas
from mcp_media_gateway.media.structured.walk import Found, Path
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json

Update = dict[str | int, Json]

_MAX_MARKER_BYTES = 400


@dataclass(eq=False)
class Edit:
    found: Found
    choices: list[Update]
    """New values for members of the holder, best first."""
    undo: Update = field(default_factory=dict)

    @property
    def paths(self) -> list[Path]:
        return [(*self.found.path[:-1], key) if self.found.path else () for key in self.undo]


async def move(texts: Mapping[Found, Json], draft: Draft) -> list[Found]:
    """Put in strings that hold markers, and return the places that changed.

    Where the schema refuses a marker that stands alone, the empty string is tried.
    """
    edits = {}
    for found, text in texts.items():
        escaped = bytes(rawjson.escaped(text)[:_MAX_MARKER_BYTES])
        choices: list[Update] = [{found.key: text}]
        if wording.MARKER.fullmatch(escaped):
            choices.append({found.key: ""})
        edits[Edit(found, choices)] = escaped
    applied = await apply(list(edits), draft)
    for edit, update in applied.items():
        if update[edit.found.key] == "":  # only a note can say where it went
            path = "/".join(map(str, edit.found.path))[:100]
            draft.notes[f"structuredContent/{path} was emptied: {edits[edit].decode()}"] = None
    return [edit.found for edit in applied]


async def apply(edits: list[Edit], draft: Draft) -> dict[Edit, Update]:
    """Give each edit its best choice that the schema accepts, and return those."""
    if not edits:
        return {}
    chosen: dict[Edit, Update] = {}
    for edit in edits:
        edit.undo = {key: edit.found.holder[key] for key in edit.choices[0]}
    for attempt in range(max(len(edit.choices) for edit in edits) + 1):
        for edit in edits:
            chosen[edit] = edit.choices[attempt] if attempt < len(edit.choices) else {}
            for key, node in (chosen[edit] or edit.undo).items():
                edit.found.holder[key] = node
        edits = [edit for edit in edits if chosen[edit]]
        refused = await _refusals([path for edit in edits for path in edit.paths], draft)
        if not (edits := [edit for edit in edits if _is_blamed(edit, refused)]):
            break
    return {edit: update for edit, update in chosen.items() if update}


async def _refusals(changed: list[Path], draft: Draft) -> set[Path]:
    call, result = draft.call, draft.result
    # Where it hides all content, an edited `structuredContent` will leave as text.
    if not (changed and result) or call.policy.content.structured == "hides_content":
        return set()
    if not schemas.constrains_strings(schema := (await call.tool_definition() or {}).get("outputSchema")):
        return set()

    def question() -> Payload:
        return Payload.of(
            b"".join(rawjson.dump([schema, _pruned(result.holder["structuredContent"], changed)]))
        )

    try:
        return await codecs.in_worker(
            call, schemas.refusals, await anyio.to_thread.run_sync(question), changed=changed
        )
    except CodecError:  # refuse every edit: a check that takes too long here would at the client too
        return {()}


def _pruned(node: Json, changed: list[Path]) -> Json:
    """The data to validate: what changed, and the small values beside it, which may select a branch."""
    if () in changed:
        return node
    if not changed:
        is_small = type(node) not in (dict, list) and rawjson.opener(node) not in (b"{", b"[")
        return node if is_small and rawjson.size(node) <= _MAX_MARKER_BYTES else schemas.UNCHECKED
    below: dict[Any, list[Path]] = {}
    for key, *rest in changed:
        below.setdefault(key, []).append(tuple(rest))
    if isinstance(node, dict):
        return {key: _pruned(member, below.get(key, [])) for key, member in node.items()}
    return [_pruned(item, below.get(index, [])) for index, item in enumerate(node)]


def _is_blamed(edit: Edit, refused: set[Path]) -> bool:
    path = edit.found.path
    return not refused.isdisjoint([*(path[:depth] for depth in range(len(path))), *edit.paths])
