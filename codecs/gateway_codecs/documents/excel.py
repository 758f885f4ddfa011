"""Excel's xlsx. `xlsb` adds what is particular to its binary kind.

A sheet's XML can be tens of megabytes. Its cells are parsed here, a row at a time, only if a search shows
that they may hold something that calamine leaves out.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass

from ..types import Document
from . import cell_styles, fills, notation, sheet_asides, sheets, xlsb
from .formulas import column_name, column_number
from .gallery import Gallery, Reader
from .package import (
    TRUE,
    Element,
    Package,
    attribute,
    is_superscript,
    iter_elements,
    parse_xml,
    plain_text,
    whole_number,
    write_superscripts,
)
from .sheets import CellFormat, Extras

# calamine holds every cell of the rectangle that a sheet spans, the empty ones too.
_MAX_EMPTY_CELLS = 3_000_000
# Cells without any of these hold nothing that calamine leaves out.
_WORTH_PARSING = (b"<f>", b"<f ", b":f>", b":f ", b"hidden=", b"superscript", b" vm=")


@dataclass
class _Workbook:
    """What the cells of every sheet refer to."""

    formats: dict[str | None, CellFormat]
    pictures: dict[str, str]
    is_stale: bool
    """Whether it asks to be recalculated on opening."""


@Reader
def read(data: bytes, gallery: Gallery) -> Document:
    package = Package(data)
    main = package.main_part("xl/workbook.xml")
    if main.endswith(".bin"):
        return xlsb.read(package, gallery, main)
    index = parse_xml(package.complete_xml(main))
    workbook = _Workbook(
        cell_styles.read(package, main),
        sheet_asides.pictures_in_cells(package, gallery),
        any(each.get("fullCalcOnLoad") in TRUE for each in index.iterfind("{*}calcPr")),
    )
    targets = package.targets(main)
    extras = {}
    for position, sheet in enumerate(index.iterfind("{*}sheets/{*}sheet")):
        if sheet.get("state") not in (None, "visible", "hidden", "veryHidden"):
            sheet.set("state", "visible")
        if (id := attribute(sheet, "id")) in targets:
            extras[position] = _read_sheet(package, gallery, targets[id], workbook)
    package.write(main, index)
    for name in package.names(r"xl/sharedstrings\.xml"):
        if b"superscript" in (xml := package.xml(name)):
            strings = parse_xml(xml)
            write_superscripts(strings)
            package.write(name, strings)
    return sheets.read(package.patched(), extras)


def _read_sheet(package: Package, gallery: Gallery, name: str, workbook: _Workbook) -> Extras:
    xml = package.complete_xml(name)
    opening = re.search(rb"<((?:[\w.-]+:)?sheetData)\s*>", xml)
    start, end = (opening.end(), xml.rfind(b"</" + opening[1])) if opening else (0, 0)
    frame = parse_xml(xml[:start] + xml[max(start, end) :])
    extras = Extras(asides=sheet_asides.read(package, gallery, name, frame))
    for column in frame.iterfind("{*}cols/*"):
        if column.get("hidden") in TRUE:
            first, last = whole_number(column.get("min")), whole_number(column.get("max"))
            extras.hidden_columns.append(range(first, last + 1))
    for cell in frame.iterfind("{*}mergeCells/*"):
        if span := re.fullmatch(r"([A-Z]{1,3})(\d{1,9}):([A-Z]{1,3})(\d{1,9})", cell.get("ref", "")):
            extras.add_merged(int(span[2]), int(span[4]), column_number(span[1]), column_number(span[3]))
    if frame.find("{*}conditionalFormatting") is not None:
        gallery.remark(fills.CONDITIONAL)
    if workbook.formats or any(xml.find(word, start, end) >= 0 for word in _WORTH_PARSING):
        _read_cells(xml, workbook, extras)
    # calamine refuses a stated size such as "1:4", and needs none.
    sizes = [each.get("ref", "") for each in frame.iterchildren("{*}dimension")]
    has_odd_size = not all(re.fullmatch(r"[A-Z]+\d+(:[A-Z]+\d+)?", each) for each in sizes)
    is_sparse = _is_sparse(xml)
    if is_sparse or has_odd_size:
        before = re.sub(rb"(<(?:[\w.-]+:)?dimension)\s[^>]*?(/?>)", rb'\1 ref="A1"\2', xml[: start or None])
        cells = _compacted(xml[start:end], extras) if is_sparse else xml[start:end]
        package.change(name, xml, before + cells + xml[end:] if start else before)
    return extras


def _read_cells(xml: bytes, workbook: _Workbook, extras: Extras) -> None:
    """Collect hidden rows, cell formats, formulas, and the values that calamine would not give."""
    found, number = _Formulas(extras), 0
    has_rare_values = bool(workbook.pictures) or b"superscript" in xml
    for row in iter_elements(xml, "row"):
        number = whole_number(row.get("r"), number + 1)
        if row.get("hidden") in TRUE:
            extras.hidden_rows.append(range(number, number + 1))
        if workbook.formats:
            styled = ((cell, workbook.formats.get(cell.get("s"))) for cell in row)
            extras.add_formats(
                number, {_column(cell): cell_format for cell, cell_format in styled if cell_format}
            )
        for formula in row.iter("{*}f"):
            if (cell := formula.getparent()) is not None:
                found.add(number, cell, formula)
        if has_rare_values:
            for cell in row:
                if placeholder := workbook.pictures.get(cell.get("vm", "")):
                    extras.texts.setdefault(number, {})[_column(cell)] = placeholder
                elif any(map(is_superscript, cell.iter("{*}r"))):
                    extras.texts.setdefault(number, {})[_column(cell)] = plain_text(cell)
    if workbook.is_stale:
        found.mark_zeros_as_missing()


def _column(cell: Element) -> int:
    if place := cell.get("r"):
        return column_number(place.rstrip("0123456789"))
    # A cell that does not state its place follows the one before. The whole row is numbered at once.
    column, row = 0, cell.getparent()
    for each in [cell] if row is None else row:
        column = _column(each) if each.get("r") else column + 1
        each.set("r", column_name(column))
    return _column(cell)


class _Formulas:
    """Collects a sheet's formulas, and marks those without a result.

    Programs that write formulas without working them out leave no value, or a 0 for every one.
    """

    def __init__(self, extras: Extras) -> None:
        self._extras = extras
        self._shared: dict[str | None, Hashable] = {}
        self._zeros: list[tuple[int, int]] = []
        self._has_values = False

    def add(self, row: int, cell: Element, formula: Element) -> None:
        column, listing = _column(cell), self._extras.formulas
        if formula.text and formula.get("t") == "array":
            listing.add_array(formula.get("ref", ""), formula.text)
        elif formula.text:
            self._shared[formula.get("si")] = listing.add(row, column, formula.text)
        elif key := self._shared.get(formula.get("si", "")):
            listing.repeat(row, column, key)
        value = formula.getnext()
        if value is None or not (value.text or len(value) or cell.get("t") == "str"):
            self._extras.texts.setdefault(row, {})[column] = notation.NO_VALUE
        elif value.text not in (None, "0"):
            self._has_values = True
        elif not self._has_values:
            self._zeros.append((row, column))

    def mark_zeros_as_missing(self) -> None:
        if not self._has_values:
            for row, column in self._zeros:
                self._extras.texts.setdefault(row, {})[column] = notation.NO_VALUE


def _is_sparse(xml: bytes) -> bool:
    """Whether the rectangle that the sheet spans has far more empty cells than filled ones."""
    last = re.compile(rb'[^>]*?\br="(\d{1,9})"').match(xml, max(0, xml.rfind(b"<row "), xml.rfind(b":row ")))
    height = int(last[1]) if last else 0
    if height * 26**3 < _MAX_EMPTY_CELLS:
        return False
    affordable = (_MAX_EMPTY_CELLS + 4 * (xml.count(b"</c>") or xml.count(b":c>"))) // height
    beyond = b"[%c-Z]|" % (ord("A") + affordable) if affordable < 26 else b""
    found = re.finditer(rb' r="(%s[A-Z]{2,3})\d' % beyond, xml)
    return any(column_number(each[1].decode()) > affordable for each in found)


def _compacted(cells: bytes, extras: Extras) -> bytes:
    """Renumber the cells to leave out empty rows and columns. `extras` keeps the true numbers."""
    cells = re.sub(rb"<(?:\w+:)?c [^>]*/>", b"", cells)
    place = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"')
    used = place.findall(cells)
    letters = sorted({column.decode() for column, _ in used}, key=column_number)
    extras.columns, extras.rows = list(map(column_number, letters)), sorted({int(row) for _, row in used})
    columns = {column.encode(): column_name(number).encode() for number, column in enumerate(letters, 1)}
    rows = {row: number for number, row in enumerate(extras.rows, 1)}
    return place.sub(lambda found: b' r="%s%d"' % (columns[found[1]], rows[int(found[2])]), cells)
