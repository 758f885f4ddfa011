"""Excel's xls. calamine reads its values, and the rest is found in its records ([MS-XLS] 2.3)."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from ..containers import little_endian
from ..types import CodecError, Document, Locked, Unsupported
from . import (
    NEEDS_PASSWORD,
    compound,
    exponents,
    fills,
    formulas,
    notation,
    number_formats,
    office_art,
    oxide,
    sheets,
)
from .gallery import UNKNOWN_FORMAT, Gallery, PictureFile, unavailable
from .sheets import CellFormat, Extras

_BEGIN, _END, _CONTINUED = 0x809, 0x0A, 0x3C
_PASSWORD, _FONT, _CODE_PAGE, _SHEET, _PALETTE, _STYLE, _PICTURES = 0x2F, 0x31, 0x42, 0x85, 0x92, 0xE0, 0xEB
_STRINGS, _FORMAT = 0xFC, 0x41E
_NOTE, _OBJECT, _COLUMNS, _DRAWING, _CONDITION, _ROW = 0x1C, 0x5D, 0x7D, 0xEC, 0x1B0, 0x208
_OLD_PICTURE, _MERGED, _BACKGROUND = 0x7F, 0xE5, 0xE9
_FORMULA, _NUMBERS, _BLANKS = 0x06, 0xBD, 0xBE
_CELLS = frozenset((_FORMULA, _NUMBERS, _BLANKS, 0xFD, 0x201, 0x203, 0x204, 0x205, 0x27E))
_EXCEL_97, _CHART, _TEXT_BOX = 0x600, 5, 6
_Records = dict[int, list[slice]]


def read(data: bytes, gallery: Gallery) -> Document:
    if data.startswith(b"\x09"):
        raise Unsupported("the workbook is from Excel 4 or earlier, whose format is too old to be read")
    streams = compound.streams(data)
    name = "Workbook" if "workbook" in streams else "Book"
    book = streams.get(name.lower(), b"")
    shared, _ = _records(book, 0)
    if shared[_PASSWORD]:
        raise Locked(NEEDS_PASSWORD)
    book, codes = _with_plain_formats(book, shared)
    formats, store = _cell_formats(book, shared, codes), office_art.store(_joined(book, shared[_PICTURES]))
    data, extras, has_comments = compound.build({name: book}), {}, False
    for index, span in enumerate(shared[_SHEET]):
        own, cells = _records(book, little_endian(book, span.start, 4))
        extras[index] = _extras(book, own, store, gallery)
        has_comments |= bool(own[_NOTE])
        if formats:
            _add_formats(book, cells, formats, extras[index])
        if any(kind == _FORMULA for kind, _, _ in cells):
            gallery.remark(formulas.NOT_READ)
    sections = oxide.sections(data, "xls") if has_comments else []
    for section, sheet_extras in zip(sections, extras.values(), strict=False):
        sheet_extras.asides += (
            notation.comment(node.get("author"), oxide.text(node), node.get("marker", "").partition(" ")[0])
            for node in section["elements"]
            if node["type"] == "endnote"
        )
    document = sheets.read(data, extras)
    fonts = [book[span] for span in shared[_FONT]]
    if name == "Workbook" and (masked := exponents.masked_xls(book, fonts, shared[_STRINGS])) != book:
        with suppress(CodecError):
            others = sheets.read(compound.build({name: masked}), extras).parts
            return document._replace(parts=exponents.raised_where_masked(document.parts, others))
    return document


def _records(book: bytes, at: int) -> tuple[_Records, list[tuple[int, int, int]]]:
    """The records of the workbook's own part or of a sheet, by kind, and its cells as (kind, start, size)."""
    found: _Records = defaultdict(list)
    cells, depth, continued = [], 0, 0
    while at + 4 <= len(book):
        kind, size = struct.unpack_from("<HH", book, at)
        at += 4 + size
        if kind in _CELLS:
            if depth == 1 and size >= 6 and at <= len(book):
                cells.append((kind, at - size, size))
        elif kind == _BEGIN:  # a chart on a sheet has a beginning and an end of its own
            depth += 1
        elif kind == _END and (depth := depth - 1) <= 0:
            break
        elif depth == 1:
            found[continued if kind == _CONTINUED else kind].append(slice(at - size, at))
            if kind != _CONTINUED:
                continued = {_STRINGS: kind, _PICTURES: kind, _DRAWING: kind, _OBJECT: _DRAWING}.get(kind, 0)
    return found, cells


def _joined(book: bytes, spans: list[slice]) -> bytes:
    return b"".join(book[span] for span in spans)


def _with_plain_formats(book: bytes, shared: _Records) -> tuple[bytes, dict[int, str]]:
    """The book with zeros for the formats that calamine might take for dates, and the true codes."""
    codes, changed = dict(number_formats.BUILT_IN), bytearray(book)
    for span in shared[_FORMAT]:
        if little_endian(book, 4, 2) == _EXCEL_97:
            start = span.start + 5
            encoding = "utf-16-le" if little_endian(book, span.start + 4, 1) & 1 else "latin-1"
        else:
            start = span.start + 3
            page = little_endian(_joined(book, shared[_CODE_PAGE]), 0, 2)
            encoding = f"cp{page if page in (932, 936, 949, 950, *range(1250, 1259)) else 1252}"
        text = book[start : span.stop]
        codes[little_endian(book, span.start, 2)] = code = text.decode(encoding, "replace")
        if number_formats.is_numeric(code):
            changed[start : start + len(text)] = ("0".encode(encoding) * len(text))[: len(text)]
    return bytes(changed), codes


def _cell_formats(book: bytes, shared: _Records, codes: dict[int, str]) -> dict[int, CellFormat]:
    own = _joined(book, shared[_PALETTE])
    palette = fills.PALETTE | {8 + n: own[at : at + 3].hex() for n, at in enumerate(range(2, len(own), 4))}
    formats = {}
    for number, style in enumerate(book[span] for span in shared[_STYLE]):
        pattern, colour = little_endian(style, 17, 1) >> 2, little_endian(style, 18, 1)
        if little_endian(book, 4, 2) != _EXCEL_97:
            pattern, colour = little_endian(style, 10, 1) & 0x3F, little_endian(style, 8, 1)
        fill = fills.colour_name(palette.get(colour & 0x7F, "")) if pattern and colour & 0x7F < 64 else ""
        unit = number_formats.unit(codes.get(little_endian(style, 2, 2), ""))
        if any(cell_format := CellFormat(unit, fill)):
            formats[number] = cell_format
    return formats


def _add_formats(
    book: bytes, cells: list[tuple[int, int, int]], formats: dict[int, CellFormat], extras: Extras
) -> None:
    """Note each cell's format. One record may hold the numbers or the blanks of neighbouring cells."""
    for kind, start, size in cells:
        row, column, style = struct.unpack_from("<3H", book, start)
        styles = [style]
        if step := {_NUMBERS: 6, _BLANKS: 2}.get(kind):
            styles = [little_endian(book, at, 2) for at in range(start + 4, start + size - 2, step)]
        for number, style in enumerate(styles, column + 1):
            if style in formats:
                extras.formats.setdefault(row + 1, {})[number] = formats[style]


def _extras(book: bytes, own: _Records, store: list[PictureFile], gallery: Gallery) -> Extras:
    extras = Extras(asides=list(_drawn(book, own, store, gallery)))
    for body in (book[span] for span in own[_ROW]):
        if little_endian(body, 12, 1) & 0x20:
            extras.hidden_rows.append(range(row := little_endian(body, 0, 2) + 1, row + 1))
    for body in (book[span] for span in own[_COLUMNS]):
        if little_endian(body, 8, 1) & 1:
            extras.hidden_columns.append(range(little_endian(body, 0, 2) + 1, little_endian(body, 2, 2) + 2))
    for body in (book[span] for span in own[_MERGED]):
        for at in range(2, len(body) - 7, 8):
            extras.add_merged(*(edge + 1 for edge in struct.unpack_from("<4H", body, at)))
    if own[_CONDITION]:
        gallery.remark(fills.CONDITIONAL)
    return extras


def _drawn(book: bytes, own: _Records, store: list[PictureFile], gallery: Gallery) -> Iterator[str]:
    drawing = _joined(book, own[_DRAWING])
    if any(office_art.connectors(drawing)):
        gallery.remark(office_art.CONNECTORS_NOT_READ)
    for shape in office_art.shapes(drawing):
        row, column = little_endian(shape.anchor, 6, 2) + 1, little_endian(shape.anchor, 2, 2) + 1
        yield notation.placed(
            shape.placeholder(store, gallery), formulas.cell_name(row, column) if shape.anchor else ""
        )
    for kind, description in ((_OLD_PICTURE, ""), (_BACKGROUND, "background")):
        yield from (
            gallery.placeholder(unavailable(span.start, UNKNOWN_FORMAT), description) for span in own[kind]
        )
    for kind in (little_endian(book, span.start + 4, 2) for span in own[_OBJECT]):
        if kind == _CHART:
            gallery.remark("In this format a chart is marked, but which cells it shows is not read.")
            yield "[Chart]"
        elif kind == _TEXT_BOX:
            gallery.remark("Text boxes are not read in this format.")
