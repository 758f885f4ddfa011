"""Excel's xlsb, which has the parts of an xlsx with records in place of XML ([MS-XLSB] 2.3.2)."""

import struct

from ..containers import little_endian
from ..types import Document
from . import cell_styles, exponents, fills, formulas, number_formats, sheet_asides, sheets
from .exponents import xlsb_records
from .gallery import Gallery
from .package import Package, parse_xml
from .sheets import CellFormat, Extras

_STRINGS, _STYLES = "xl/sharedStrings.bin", "xl/styles.bin"
_ROW, _FORMAT, _FILL, _STYLE, _COLUMNS, _SHEET, _CONDITION, _CELL_STYLES = 0, 44, 45, 47, 60, 156, 461, 617
_CELLS, _FORMULAS, _MERGED = range(1, 12), range(8, 12), 176
_INDEXED, _FROM_THEME = 1, 3


def read(package: Package, gallery: Gallery, main: str) -> Document:
    strings, styles, book = package.content(_STRINGS), package.content(_STYLES), package.content(main)
    package.change(_STRINGS, strings, exponents.raised_xlsb(strings, styles))
    formats = _cell_formats(package, main, styles)
    targets = package.targets(main)
    ids, patched = [], bytearray(book)
    for span in (span for kind, span in xlsb_records(book) if kind == _SHEET):
        if _text(book[span], 8) not in targets and _text(book[span], 12) in targets:
            patched[span] = book[span][4:] + bytes(4)  # a preview of Excel 2007 wrote one field more
        ids.append(_text(bytes(patched[span]), 8))
    package.change(main, book, bytes(patched))
    extras = {}
    for position, name in enumerate(targets.get(id, "") for id in ids):
        extras[position] = Extras(asides=sheet_asides.read(package, gallery, name, parse_xml(b"")))
        _read_cells(package.content(name), formats, gallery, extras[position])
    if package.names(r"xl/comments\d*\.bin"):
        gallery.remark("Comments are not read in this format.")
    return sheets.read(package.patched(), extras)


def _text(body: bytes, at: int) -> str:
    return body[at + 4 : at + 4 + 2 * little_endian(body, at, 4)].decode("utf-16-le", "replace")


def _cell_formats(package: Package, main: str, styles: bytes) -> dict[int, CellFormat]:
    codes, theme = dict(number_formats.BUILT_IN), cell_styles.theme_colours(package, main)
    colours: dict[int, str] = {}
    formats: list[CellFormat] = []
    for kind, span in xlsb_records(styles):
        body = styles[span].ljust(12, b"\0")
        if kind == _FORMAT:
            codes[little_endian(body, 0, 2)] = _text(body, 2)
        elif kind == _FILL:
            pattern, source, index, tint, rgb = struct.unpack_from("<IBBh3s", body)
            table = {_INDEXED: fills.PALETTE, _FROM_THEME: theme}.get(source >> 1)
            name = fills.colour_name(rgb.hex() if table is None else table.get(index, ""), tint / 2**15)
            colours[len(colours)] = name if pattern else ""
        elif kind == _CELL_STYLES:  # those before it are the named styles
            formats.clear()
        elif kind == _STYLE:
            unit = number_formats.unit(codes.get(little_endian(body, 2, 2), ""))
            formats.append(CellFormat(unit, colours.get(little_endian(body, 6, 2), "")))
    return {number: cell_format for number, cell_format in enumerate(formats) if any(cell_format)}


def _read_cells(sheet: bytes, styles: dict[int, CellFormat], gallery: Gallery, extras: Extras) -> None:
    row, has_formulas = 0, False
    formats: dict[int, CellFormat] = {}
    for kind, span in xlsb_records(sheet):
        at = span.start
        if kind in _CELLS:
            has_formulas |= kind in _FORMULAS
            if styles and (cell_format := styles.get(little_endian(sheet, at + 4, 3))):
                formats[little_endian(sheet, at, 4) + 1] = cell_format
        elif kind == _ROW:
            extras.add_formats(row, formats)
            row, formats = little_endian(sheet, at, 4) + 1, {}
            if little_endian(sheet, at + 11, 1) & 0x10:
                extras.hidden_rows.append(range(row, row + 1))
        elif kind == _COLUMNS and little_endian(sheet, at + 16, 1) & 1:
            first, last = little_endian(sheet, at, 4) + 1, little_endian(sheet, at + 4, 4) + 1
            extras.hidden_columns.append(range(first, last + 1))
        elif kind == _MERGED:
            extras.add_merged(*(little_endian(sheet, at + offset, 4) + 1 for offset in (0, 4, 8, 12)))
        elif kind == _CONDITION:
            gallery.remark(fills.CONDITIONAL)
    extras.add_formats(row, formats)
    if has_formulas:
        gallery.remark(formulas.NOT_READ)
