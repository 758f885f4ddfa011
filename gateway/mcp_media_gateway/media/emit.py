"""Turns a draft into outgoing blocks: for each file, its block or a replacement, its note and its views."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Literal, NamedTuple

from gateway_codecs import Picture, Sound
from mcp_media_gateway.media import blocks, conform, notes
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.find.repair import shapes
from mcp_media_gateway.media.values import Block, File, Place, Shown
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json, Object

Role = Literal["block", "note", "text"]

_MAX_BEFORE_A_NOTE = 8000  # with a model that it does not list, Codex drops the blocks after about 12 kB


class _Piece(NamedTuple):
    json: Json
    role: Role = "block"
    """Whether the gateway wrote it, and if so as a note or as the text of a file."""
    file: File | None = None
    """The file whose text this is, for a heading in case the text is moved away from its note."""


def commit(draft: Draft) -> None:
    """Write the draft into its message, and log what was made of each file."""
    for site in draft.sites:
        has_nulls = rawjson.NULL in site.holder.values()
        if (has_nulls and shapes.reshape_result(site.holder, draft.call.is_stateless)) or site.was_one_block:
            site.was_one_block = False
            draft.record("shape", size=rawjson.size(site.holder))
    if draft.shown:
        for block in draft.blocks:
            for shown in filter(None, map(draft.shown.get, block.files)):
                _log(shown, block, draft)
    _write(draft, draft.record)
    if draft.changed:
        draft.message.edited()


def excess(draft: Draft) -> int:
    """The bytes by which the message, as it stands, is over its limit.

    The parts of an MCP Apps view do not count, since they never reach the model.
    """
    if not (limit := draft.limit):
        return 0

    def note_change(*_: object, **__: object) -> None:
        draft.changed = True

    draft.changed |= any(map(_is_changed, draft.shown.values()))
    _write(draft, note_change)
    size = rawjson.size(draft.message.body) if draft.changed else draft.message.size
    views = (block for block in draft.blocks if draft.client.shows_views and block.is_widget)
    return size - limit - sum(rawjson.size(block.json) for block in views)


def of_file(file: File, draft: Draft) -> list[Json]:
    return [piece.json for piece in _of_shown(draft.shown.get(file) or Shown(file), draft.client)]


def holds_picture(file: File, draft: Draft) -> bool:
    shown = draft.shown.get(file) or Shown(file)
    items = (item for view in shown.views for item in view.items)
    return (file.kind == "image" and _stays(shown)) or any(isinstance(item, Picture) for item in items)


def words(shown: Shown, client: Client) -> list[str]:
    """All that the gateway writes of one file."""
    own = [
        notes.of(shown, client.call),
        *(item for view in shown.views for item in view.items if isinstance(item, str)),
    ]
    return [*filter(None, own), *(each for member in shown.members for each in words(member, client))]


def text_size(shown: Shown, draft: Draft) -> int:
    texts = () if shown.is_gathered else words(shown, draft.client)
    return sum(len(each.encode(errors="replace")) + 2 for each in texts)


def added_text_size(draft: Draft) -> int:
    return sum(text_size(shown, draft) for shown in draft.shown.values()) + sum(map(len, draft.notes))


def _write(draft: Draft, record: Callable[..., None]) -> None:
    draft.changed |= bool(draft.notes)
    for site in draft.sites:
        groups = [_of_block(block, draft, record) for block in site.blocks]
        if site is draft.result and (draft.shown or draft.notes):
            groups = _with_final_notes(groups, draft)
        site.made = [[piece.json for piece in group] for group in groups]
    if draft.changed:
        for site in draft.sites:
            site.write()


def _of_block(block: Block, draft: Draft, record: Callable[..., None]) -> list[_Piece]:
    is_own = block.json is not None and block.file not in draft.shown
    pieces = [_Piece(block.json)] if is_own else []
    files = block.found if is_own else block.files
    for file in files:
        made = _of_shown(draft.shown.get(file) or Shown(file), draft.client)
        pieces += (piece._replace(json=_annotated(piece.json, block)) for piece in made)
    if draft.notes and not draft.result:
        following = (note for note, after in draft.notes.items() if after and after.has_same_position(block))
        pieces += (_Piece(blocks.text(note), "note") for note in following)
    if block.place is Place.READ:
        return pieces
    for at, piece in enumerate(pieces):
        kind = rawjson.string(piece.json.get("type")) if type(piece.json) is dict else None
        is_invalid = kind != "text" and not conform.allows(kind, block.place, draft.call.revision)
        if is_invalid and (valid := conform.stand_in(Block(piece.json, block.place))):
            pieces[at] = _Piece(valid)
            record("revision", at=block.number, was=kind, size=rawjson.size(valid))
    return pieces


def _annotated(json: Json, block: Block) -> Json:
    """Copy a block's annotations to a block that was made from it."""
    if block.annotations is None or block.annotations == rawjson.NULL or "annotations" in json:
        return json
    return json | {"annotations": block.annotations}


def _of_shown(shown: Shown, client: Client) -> Iterator[_Piece]:
    """The pieces for one file, in order.

    The note comes first, unless a picture or a sound has taken the block's place.
    """
    file, replacement = shown.file, shown.replacement
    like, items = _template(file), [item for view in shown.views for item in view.items]
    if replacement and file.block:
        for media in (each for each in replacement.items if isinstance(each, Picture | Sound)):
            items.remove(media)
            yield _Piece(blocks.in_place_of(file.block, _binary(media)))
    elif file.block is None and items and isinstance(first := items[0], Picture):
        yield _Piece(_binary(first))
        del items[0]
    elif _stays(shown):
        yield _Piece(file.block)
    style, revision = client.policy.links.style, client.call.revision
    is_linked = style == "resource_link" and conform.allows("resource_link", file.place, revision)
    if shown.left_out and shown.stored and is_linked:
        yield _Piece(blocks.link(shown.stored.uri, notes.name_of(file), file.mime, file.size, like))
        like = {}
    if shown.is_gathered:
        return
    # A note that only names the text below it stays with that text.
    is_caption = not shown.stored and any(isinstance(item, str) for item in items)
    role: Role = "text" if is_caption else "note"
    if note := notes.of(shown, client.call):
        yield _Piece(blocks.text(note, like if shown.left_out or shown.flaw else {}), role)
    for item in items:
        if isinstance(item, str):
            source = (
                blocks.with_source(like, rawjson.members(like.get("resource")) or {}) if replacement else {}
            )
            yield _Piece(blocks.text(item, source), "text", None if is_caption else file)
        elif not isinstance(item, File):
            yield _Piece(_binary(item))
    for member in shown.members:
        yield from _of_shown(member, client)


def _stays(shown: Shown) -> bool:
    return shown.file.block is not None and not (shown.left_out or shown.flaw or shown.replacement)


def _is_changed(shown: Shown) -> bool:
    return bool(shown.views or shown.stored or shown.left_out or shown.flaw or shown.file.about)


def _template(file: File) -> Object:
    """The block whose other members are copied to its replacement. Empty if it is stored whole."""
    if file.block is None or file.is_whole_block:
        return {}
    contents = rawjson.members(file.block.get("resource")) or {}
    is_plain = contents.keys() <= {"uri", "mimeType", "blob", "text"}
    return file.block if is_plain else blocks.with_source(file.block, contents)


def _binary(item: Picture | Sound) -> Object:
    return blocks.binary("image" if isinstance(item, Picture) else "audio", item.mime, Payload.of(item.data))


def _with_final_notes(groups: list[list[_Piece]], draft: Draft) -> list[list[_Piece]]:
    """Append the draft's notes, and move long added text to the end.

    A client may drop the last blocks, and the notes and the server's text must survive that.
    """
    groups = [*groups, [_Piece(blocks.text(note), "note") for note in draft.notes]]
    pieces = [piece for group in groups for piece in group]
    essential = (
        at
        for at, each in enumerate(pieces)
        if each.role == "note" or (each.role == "block" and _is_text(each))
    )
    in_the_way = (piece for piece in pieces[: max(essential, default=0)] if piece.role == "text")
    if sum(len(piece.json["text"]) for piece in in_the_way) > _MAX_BEFORE_A_NOTE:
        late = [_with_heading(piece) for piece in pieces if piece.role == "text"]
        groups = [*([piece for piece in group if piece.role != "text"] for group in groups), late]
    if not draft.embeds_text:
        return groups
    numbers = count(1)
    return [
        [
            each if each.role == "block" else _Piece(blocks.embedded_text(each.json, f"note-{next(numbers)}"))
            for each in group
        ]
        for group in groups
    ]


def _is_text(piece: _Piece) -> bool:
    return type(piece.json) is not dict or Block(piece.json, Place.RESULT).text is not None


def _with_heading(piece: _Piece) -> _Piece:
    if not piece.file:
        return piece
    heading = piece.file.source or notes.name_of(piece.file)
    return piece._replace(json=piece.json | {"text": f"[{heading[:300]}]\n{piece.json['text']}"})


def _log(shown: Shown, block: Block, draft: Draft) -> None:
    file, made = shown.file, [piece.json for piece in _of_shown(shown, draft.client)]
    draft.changed |= made != [file.block]
    if draft.args is not None:  # a reply to `read_stored` is no change to log
        return
    facts = {
        "at": block.number,
        "original": shown.stored and shown.stored.uri,
        "before": rawjson.size(file.block) if file.block else file.size,
        "after": rawjson.size(made),
    }
    for view in (view for view in shown.views if view.kind != "link"):
        first = view.items[0] if view.items else None
        to = first.mime if isinstance(first, Picture | Sound) else first and "text"
        draft.record(view.kind, file.mime, to=to, detail=view.detail, **facts)
    if shown.flaw:
        draft.record("broken", None, to="text", cause=shown.flaw, **facts)
    elif shown.left_out:
        draft.record("link", file.mime, to="link", cause=shown.left_out, **facts)
    elif shown.stored and not shown.views:
        draft.record("offer", file.mime, **facts)
