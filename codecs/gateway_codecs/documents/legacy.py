"""The binary formats of Office 97 to 2003: doc, xls and ppt, each a set of streams in a compound file."""

import io
import json
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

import olefile

from ..containers import little_endian
from ..types import CodecError, Damaged, Document, Locked
from . import CORRUPT, NEEDS_PASSWORD, exponents, notation

_Node = dict[str, Any]

# [MS-DOC] 2.5.2 and 2.5.6: flags, and where the list of pages of character formatting is.
_FLAGS, _ENCRYPTED, _SECOND_TABLE, _FORMATTING = 0x0A, 0x100, 0x200, 0xFA
_PAGE = 512
# [MS-DOC] 2.2.5.1 and 2.6.1: properties with their values, and the size of a value by a property's top bits.
_DELETED, _STRUCK, _RAISED = (b"\x00\x08\x01", b"\x00\x08\x81"), b"\x37\x08\x01", b"\x48\x2a\x01"
_VALUE_SIZES = (1, 1, 2, 4, 2, 2, None, 3)
# [MS-XLS] 2.3
_BEGIN, _END, _PASSWORD, _NOTE, _COLUMNS, _SHEET, _ROW = 0x809, 0x0A, 0x2F, 0x1C, 0x7D, 0x85, 0x208
_FONT, _STRINGS, _CONTINUED = 0x31, 0xFC, 0x3C


class Compound:
    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data)
        try:
            self._ole = olefile.OleFileIO(self._file)
            names = [path[0] for path in self._ole.listdir() if len(path) == 1]
            self.streams = {name: self._ole.openstream(name).read() for name in names}
        except (OSError, ValueError, IndexError, struct.error):
            raise Damaged(CORRUPT) from None
        if not names or any(len(self.streams[name]) < self._ole.get_size(name) for name in names):
            raise Damaged(CORRUPT)

    def with_stream(self, name: str, content: bytes) -> bytes:
        if content != self.streams[name]:
            try:
                self._ole.write_stream(name, content)
            except (OSError, ValueError, IndexError):
                raise Damaged(CORRUPT) from None
        return self._file.getvalue()


def read_doc(data: bytes) -> Document:
    compound = Compound(data)
    if little_endian(compound.streams.get("WordDocument", b""), _FLAGS, 2) & _ENCRYPTED:
        raise Locked(NEEDS_PASSWORD)
    main = bytearray(compound.streams["WordDocument"])
    raised = []
    for at, text in _properties(compound.streams):
        if main.startswith(_DELETED, at):  # neither library knows tracked deletions
            main[at : at + len(_STRUCK)] = _STRUCK
        elif main.startswith(_RAISED, at):
            raised.append(text)
    pieces = _doc_pieces(compound.with_stream("WordDocument", bytes(main)))
    if (masked := exponents.masked(bytes(main), raised)) != main:
        with suppress(CodecError):
            others = _doc_pieces(compound.with_stream("WordDocument", masked))
            pieces = list(map(exponents.raised_where_masked, pieces, others))
    headers, body, footers = pieces
    return Document((notation.framed(headers, notation.paragraphs(*body), footers),))


def _doc_pieces(data: bytes) -> list[Sequence[str]]:
    """anydoc is right about lists and notes, and only office-oxide finds what lies outside the body."""
    from . import flow

    body, sections = flow.text(data, "doc"), _sections(data, "doc")
    asides = [aside for section in sections for aside in map(_aside, section["elements"])]
    headers, footers = (
        [_text(node) for section in sections for key, node in section.items() if key.endswith(kind)]
        for kind in ("header", "footer")
    )
    return [headers, [body, *asides], footers]


def read_ppt(data: bytes) -> Document:
    if "EncryptedSummary" in Compound(data).streams:
        raise Locked(NEEDS_PASSWORD)
    parts = (
        notation.part(
            f"Slide {number}",
            [
                *(_aside(node) if node["type"] == "endnote" else _text(node) for node in slide["elements"]),
                notation.aside("Speaker notes", _text(slide.get("speaker_notes"))),
            ],
            slide.get("hidden", False),
        )
        for number, slide in enumerate(_sections(data, "ppt"), 1)
    )
    return Document(tuple(parts), "slide")


def read_xls(data: bytes) -> Document:
    from . import sheets

    compound = Compound(data)
    book = compound.streams.get("Workbook") or compound.streams.get("Book", b"")
    starts, fonts, has_comments = [], [], False
    strings: list[slice] = []
    for kind, span in _records(book, 0):
        if kind == _PASSWORD:
            raise Locked(NEEDS_PASSWORD)
        if kind == _SHEET:
            starts.append(little_endian(book[span], 0, 4))
        elif kind == _FONT:
            fonts.append(book[span])
        elif kind == _STRINGS or (kind == _CONTINUED and strings and strings[-1].stop + 4 == span.start):
            strings.append(span)
    extras = {index: sheets.Extras() for index in range(len(starts))}
    for start, more in zip(starts, extras.values(), strict=True):
        for kind, span in _records(book, start):
            body = book[span]
            has_comments |= kind == _NOTE
            if kind == _ROW and little_endian(body, 12, 1) & 0x20:
                more.hidden_rows.append(range(row := little_endian(body, 0, 2) + 1, row + 1))
            elif kind == _COLUMNS and little_endian(body, 8, 1) & 1:
                first, last = little_endian(body, 0, 2) + 1, little_endian(body, 2, 2) + 1
                more.hidden_columns.append(range(first, last + 1))
    for section, more in zip(_sections(data, "xls") if has_comments else [], extras.values(), strict=False):
        more.asides = [
            notation.comment(node.get("author"), _text(node), node.get("marker", "").partition(" ")[0])
            for node in section["elements"]
            if node["type"] == "endnote"
        ]
    document = sheets.read(data, extras)
    if "Workbook" in compound.streams and (masked := exponents.masked_xls(book, fonts, strings)) != book:
        with suppress(CodecError):
            others = sheets.read(compound.with_stream("Workbook", masked), extras).parts
            return document._replace(parts=exponents.raised_where_masked(document.parts, others))
    return document


def _properties(streams: dict[str, bytes]) -> Iterator[tuple[int, slice]]:
    """Where each character property is, and its text, on the pages that may hold one that matters here."""
    main = streams["WordDocument"]
    table = streams.get("1Table" if little_endian(main, _FLAGS, 2) & _SECOND_TABLE else "0Table", b"")
    start, size = little_endian(main, _FORMATTING, 4), little_endian(main, _FORMATTING + 4, 4)
    # The list has n + 1 offsets, then n page numbers. A page has k + 1 offsets, k bytes, properties and k.
    entries = range(start + 4 + size // 8 * 4, min(start + size, len(table)), 4)
    for offset in {little_endian(table, entry, 4) * _PAGE for entry in entries}:
        page = main[offset : offset + _PAGE]
        runs = little_endian(page, _PAGE - 1, 1) * any(each in page for each in (*_DELETED, _RAISED))
        for run in range(runs):
            text = slice(little_endian(page, 4 * run, 4), little_endian(page, 4 * run + 4, 4))
            first = 2 * little_endian(page, 4 + 4 * runs + run, 1)
            at, end = first + 1, min(first + 1 + little_endian(page, first, 1), _PAGE)
            while first and at + 2 < end:
                yield offset + at, text
                at += 2 + (_VALUE_SIZES[page[at + 1] >> 5] or 1 + page[at + 2])


def _records(book: bytes, position: int) -> Iterator[tuple[int, slice]]:
    """Those that matter here, up to the end of the workbook's own part or of a sheet's."""
    depth = 0
    while position + 4 <= len(book):
        kind, size = struct.unpack_from("<HH", book, position)
        position += 4 + size
        if kind in (_PASSWORD, _NOTE, _COLUMNS, _SHEET, _ROW, _FONT, _STRINGS, _CONTINUED):
            yield kind, slice(position - size, position)
        elif kind == _BEGIN:  # a chart on a sheet has a beginning and an end of its own
            depth += 1
        elif kind == _END and (depth := depth - 1) <= 0:
            return


def _sections(data: bytes, format: Literal["doc", "xls", "ppt"]) -> list[_Node]:
    import office_oxide

    try:
        return list(json.loads(office_oxide.Document.from_bytes(data, format).to_ir_json())["sections"])
    except office_oxide.OfficeOxideError as error:
        if "encrypt" in str(error).lower():
            raise Locked(NEEDS_PASSWORD) from None
        raise Damaged(CORRUPT) from None


def _aside(node: _Node) -> str:
    if node["type"] == "text_box":
        return notation.aside("Text box", _text(node))
    if node["type"] == "endnote" and node.get("marker") != "endnote":
        return notation.comment(node.get("author"), _text(node))
    return notation.aside("Object", node.get("alt_text", "")) if node["type"] == "image" else ""


def _text(node: _Node | list[_Node] | None) -> str:
    """The words of any piece of office-oxide's model."""
    if isinstance(node, list):
        return "\n".join(filter(None, map(_text, node)))
    if not node:
        return ""
    if "cells" in node:
        return notation.row(map(_text, node["cells"]))
    if node.get("type") in ("paragraph", "heading"):
        return "".join(map(_span, node["content"])).strip()
    return "\n".join(filter(None, (_text(node.get(key)) for key in ("content", "rows", "items", "nested"))))


def _span(node: _Node) -> str:
    text: str = node.get("text", "\n")
    return notation.raised(text) if node.get("vertical_align") == "superscript" else text
