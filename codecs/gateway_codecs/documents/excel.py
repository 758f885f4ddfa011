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
    Element,
    Package,
    attribute,
    is_superscript,
    parsed,
    plain_text,
    streamed,
    whole_number,
)
from .sheets import Extras, Look

# calamine holds every cell of the rectangle that a sheet spans, the empty ones too.
_MAX_EMPTY_CELLS = 3_000_000
_YES = ("1", "true")
_TELLING = (b"<f>", b"<f ", b":f>", b":f ", b"hidden=", b"superscript", b" vm=")


@dataclass
class _Workbook:
    """What the cells of every sheet refer to."""

    looks: dict[str | None, Look]
    pictures: dict[str, str]
    is_stale: bool
    """Whether it asks to be recalculated on opening."""


@Reader
def read(data: bytes, gallery: Gallery) -> Document:
    package = Package(data)
    main = package.main_part("xl/workbook.xml")
    if main.endswith(".bin"):
        return xlsb.read(package, gallery, main)
    index = parsed(package.whole(main))
    workbook = _Workbook(
        cell_styles.read(package, main),
        sheet_asides.pictures_in_cells(package, gallery),
        any(each.get("fullCalcOnLoad") in _YES for each in index.iterfind("{*}calcPr")),
    )
    targets = {relation.id: relation.target for relation in package.relations(main)}
    extras = {}
    for position, sheet in enumerate(index.iterfind("{*}sheets/{*}sheet")):
        if sheet.get("state") not in (None, "visible", "hidden", "veryHidden"):
            sheet.set("state", "visible")
        if (id := attribute(sheet, "id")) in targets:
            extras[position] = _examine(package, gallery, targets[id], workbook)
    package.write(main, index)
    for name in package.names(r"xl/sharedstrings\.xml"):
        if b"superscript" in (xml := package.xml(name)):
            package.write(name, _raised(parsed(xml)))
    return sheets.read(package.mended(), extras)


def _raised(strings: Element) -> Element:
    for run in filter(is_superscript, strings.iter("{*}r")):
        for text in run.iterchildren("{*}t"):
            text.text = notation.raised(text.text or "")
    return strings


def _examine(package: Package, gallery: Gallery, name: str, workbook: _Workbook) -> Extras:
    xml = package.whole(name)
    opening = re.search(rb"<((?:[\w.-]+:)?sheetData)\s*>", xml)
    start, end = (opening.end(), xml.rfind(b"</" + opening[1])) if opening else (0, 0)
    frame = parsed(xml[:start] + xml[max(start, end) :])
    extras = Extras(asides=sheet_asides.read(package, gallery, name, frame))
    for column in frame.iterfind("{*}cols/*"):
        if column.get("hidden") in _YES:
            first, last = whole_number(column.get("min")), whole_number(column.get("max"))
            extras.hidden_columns.append(range(first, last + 1))
    if frame.find("{*}conditionalFormatting") is not None:
        gallery.remark(fills.CONDITIONAL)
    if workbook.looks or any(xml.find(word, start, end) >= 0 for word in _TELLING):
        _read_cells(xml, workbook, extras)
    # calamine refuses a stated size such as "1:4", and needs none.
    sizes = [each.get("ref", "") for each in frame.iterchildren("{*}dimension")]
    if (is_sparse := _is_sparse(xml)) or not all(
        re.fullmatch(r"[A-Z]+\d+(:[A-Z]+\d+)?", each) for each in sizes
    ):
        before = re.sub(rb"(<(?:[\w.-]+:)?dimension)\s[^>]*?(/?>)", rb'\1 ref="A1"\2', xml[: start or None])
        cells = _closed_up(xml[start:end], extras) if is_sparse else xml[start:end]
        package.change(name, xml, before + cells + xml[end:] if start else before)
    return extras


def _read_cells(xml: bytes, workbook: _Workbook, extras: Extras) -> None:
    """Hidden rows, looks, formulas, and the values that calamine would not give."""
    found, number = _Formulas(extras), 0
    has_rare_values = bool(workbook.pictures) or b"superscript" in xml
    for row in streamed(xml, "row"):
        number = whole_number(row.get("r"), number + 1)
        if row.get("hidden") in _YES:
            extras.hidden_rows.append(range(number, number + 1))
        if workbook.looks:
            styled = ((cell, workbook.looks.get(cell.get("s"))) for cell in row)
            extras.add_looks(number, {_column(cell): look for cell, look in styled if look})
        for formula in row.iter("{*}f"):
            if (cell := formula.getparent()) is not None:
                found.add(number, cell, formula)
        for cell in row if has_rare_values else ():
            if sign := workbook.pictures.get(cell.get("vm", "")):
                extras.texts.setdefault(number, {})[_column(cell)] = sign
            elif any(map(is_superscript, cell.iter("{*}r"))):
                extras.texts.setdefault(number, {})[_column(cell)] = plain_text(cell)
    if workbook.is_stale:
        found.doubt_zeros()


def _column(cell: Element) -> int:
    if place := cell.get("r"):
        return column_number(place.rstrip("0123456789"))
    # A cell that does not state its place follows the one before. The whole row is told at once.
    column, row = 0, cell.getparent()
    for each in [cell] if row is None else row:
        column = _column(each) if each.get("r") else column + 1
        each.set("r", column_name(column))
    return _column(cell)


class _Formulas:
    """Programs that write formulas without working them out leave no value, or a 0 for every one."""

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

    def doubt_zeros(self) -> None:
        for row, column in () if self._has_values else self._zeros:
            self._extras.texts.setdefault(row, {})[column] = notation.NO_VALUE


def _is_sparse(xml: bytes) -> bool:
    """Whether the rectangle that it spans has far more empty cells than others."""
    last = re.compile(rb'[^>]*?\br="(\d{1,9})"').match(xml, max(0, xml.rfind(b"<row "), xml.rfind(b":row ")))
    height = int(last[1]) if last else 0
    if height * 26**3 < _MAX_EMPTY_CELLS:
        return False
    affordable = (_MAX_EMPTY_CELLS + 4 * (xml.count(b"</c>") or xml.count(b":c>"))) // height
    beyond = b"[%c-Z]|" % (ord("A") + affordable) if affordable < 26 else b""
    found = re.finditer(rb' r="(%s[A-Z]{2,3})\d' % beyond, xml)
    return any(column_number(each[1].decode()) > affordable for each in found)


def _closed_up(cells: bytes, extras: Extras) -> bytes:
    """Without the empty rows and columns."""
    cells = re.sub(rb"<(?:\w+:)?c [^>]*/>", b"", cells)
    place = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"')
    used = place.findall(cells)
    letters = sorted({column.decode() for column, _ in used}, key=column_number)
    extras.columns, extras.rows = list(map(column_number, letters)), sorted({int(row) for _, row in used})
    columns = {column.encode(): column_name(number).encode() for number, column in enumerate(letters, 1)}
    rows = {row: number for number, row in enumerate(extras.rows, 1)}
    return place.sub(lambda found: b' r="%s%d"' % (columns[found[1]], rows[int(found[2])]), cells)
