"""OpenDocument spreadsheets. calamine reads the values, and the rest is parsed here a row at a time."""

import re
from collections.abc import Iterator
from copy import deepcopy
from functools import cache

from ..types import Document
from . import fills, notation, number_formats, odf, sheets
from .formulas import cell_name
from .gallery import Gallery
from .odf import DRAW, OFFICE, TABLE, Drawings, Styles
from .package import Element, Package, attribute, child_attribute, iter_elements, local_name
from .sheets import CellFormat, Extras

_MAX_ROWS, _MAX_COLUMNS = 2**21, 2**14
# A fill is often repeated to the edge of the sheet.
_MAX_EMPTY_REPEATS = 64
_STYLE, _TYPE, _FORMULA = f"{TABLE}style-name", f"{OFFICE}value-type", f"{TABLE}formula"
_ROWS_SPANNED, _COLUMNS_SPANNED = f"{TABLE}number-rows-spanned", f"{TABLE}number-columns-spanned"
_PARTS = ("automatic-styles", "table", "table-column", "table-row", "shapes", "conditional-formats")


def read(package: Package, gallery: Gallery) -> Document:
    named = package.tree("styles.xml").find(f"{OFFICE}styles")
    book, extras = _Book(package, gallery, Styles(named)), dict[int, Extras]()
    sheet = _Sheet(book)
    for element in iter_elements(package.complete_xml("content.xml"), *_PARTS):
        match local_name(element):
            case "table-row":
                sheet.add_row(element)
            case "table-column":
                sheet.add_columns(element)
            case "shapes":
                sheet.extras.asides += book.drawn(element)
            case "conditional-formats":
                gallery.remark(fills.CONDITIONAL)
            case "table":
                extras[len(extras)], sheet = sheet.extras, _Sheet(book)
            case _:
                book = _Book(package, gallery, Styles(named, deepcopy(element)))
                sheet = _Sheet(book)
    return sheets.read(package.patched(), extras)


class _Book:
    def __init__(self, package: Package, gallery: Gallery, styles: Styles) -> None:
        self.styles, self._drawings = styles, Drawings(package, gallery, styles)
        self._formats = {attribute(each, "name"): each for each in styles.all if "datastyle" in str(each.tag)}
        self.cell_format = cache(self._cell_format)

    def _cell_format(self, style: str, kind: str | None, currency: str | None) -> CellFormat | None:
        format = self._formats.get(self.styles.value("table-cell", style, "data-style-name"))
        if format is not None:  # the first of its conditions is that of positive numbers
            format = self._formats.get(child_attribute(format, "{*}map", "apply-style-name"), format)
        unit = None if format is None else _unit(format)
        if kind == "percentage":
            unit = number_formats.Unit(is_percent=True)
        elif currency and not unit:
            unit = number_formats.Unit(after=f" {currency}")
        cell_format = CellFormat(
            unit, fills.colour_name(self.styles.value("table-cell", style, "background-color"))
        )
        return cell_format if any(cell_format) else None

    def drawn(self, holder: Element, place: str = "") -> Iterator[str]:
        for shape in holder.iterchildren(f"{DRAW}*"):
            self.styles.write_superscripts(shape)
            texts = [*map(self._drawings.frame, shape.iter(f"{DRAW}frame")), self._drawings.fill(shape)]
            yield from (notation.placed(text, place) for text in texts if text)
            yield notation.aside("Text box", odf.plain(shape))
        yield from self._drawings.connectors(holder)


class _Sheet:
    def __init__(self, book: _Book) -> None:
        self._book, self._next_row = book, 1
        self._column_styles: list[str] = []
        self.extras = Extras()

    def add_columns(self, element: Element) -> None:
        span = _span(len(self._column_styles) + 1, odf.repeats(element, "columns"), _MAX_COLUMNS)
        self._column_styles += [attribute(element, "default-cell-style-name")] * len(span)
        if _is_hidden(element):
            self.extras.hidden_columns.append(span)

    def add_row(self, row: Element) -> None:
        rows = _span(self._next_row, odf.repeats(row, "rows"), _MAX_ROWS)
        self._next_row = rows.stop
        if _is_hidden(row):
            self.extras.hidden_rows.append(rows)
        formats: dict[int, CellFormat] = {}
        texts: dict[int, str] = {}
        column, has_values = 1, False
        has_markup = next(row.iter(f"{DRAW}*", f"{OFFICE}annotation", f"{odf.TEXT}span"), None) is not None
        for cell in row:
            count, kind = odf.repeats(cell, "columns"), cell.get(_TYPE)
            has_values |= kind is not None
            style = cell.get(_STYLE) or "".join(self._column_styles[column - 1 : column])
            if cell_format := self._book.cell_format(style, kind, cell.get(f"{OFFICE}currency")):
                formats |= dict.fromkeys(
                    _span(column, count if kind else min(count, _MAX_EMPTY_REPEATS), _MAX_COLUMNS),
                    cell_format,
                )
            if kind and (cell.get(_ROWS_SPANNED) or cell.get(_COLUMNS_SPANNED)):
                height, width = (odf.repeats(cell, each, "spanned") for each in ("rows", "columns"))
                self.extras.add_merged(rows.start, rows.start + height - 1, column, column + width - 1)
            if formula := cell.get(_FORMULA):
                self.extras.formulas.add(rows.start, column, _in_usual_form(formula))
                # LibreOffice writes a result that is the empty string without a value, but with a paragraph.
                if not len(cell) and not any(key.endswith("value") for key in cell.attrib):
                    self.extras.texts.setdefault(rows.start, {})[column] = notation.NO_VALUE
            if has_markup and (text := self._read_content(cell, cell_name(rows.start, column))):
                texts |= dict.fromkeys(_span(column, count, _MAX_COLUMNS), text)
            column += count
        if has_values and (formats or texts):
            for number in rows:
                self.extras.add_formats(number, formats)
                if texts:
                    earlier = self.extras.texts.get(number)
                    self.extras.texts[number] = texts if earlier is None else earlier | texts

    def _read_content(self, cell: Element, place: str) -> str:
        """Notes its comments and drawings, and returns its text if a number in that is raised."""
        is_raised = self._book.styles.write_superscripts(cell)
        self.extras.asides += (odf.comment(each, place) for each in cell.iterchildren(f"{OFFICE}annotation"))
        self.extras.asides += self._book.drawn(cell, place)
        if not is_raised or cell.get(_TYPE) != "string":
            return ""
        return "\n".join(map(odf.plain, cell.iterchildren(f"{odf.TEXT}p")))


def _span(start: int, count: int, limit: int) -> range:
    return range(start, min(start + count, limit + 1))


def _is_hidden(element: Element) -> bool:
    return element.get(f"{TABLE}visibility") in ("collapse", "filter")


def _unit(format: Element) -> number_formats.Unit | None:
    """The words and the currency on either side of its number."""
    pieces = [each for each in format if local_name(each) in ("number", "text", "currency-symbol")]
    names = [local_name(each) for each in pieces]
    if names.count("number") != 1 or format.find("{*}number/{*}embedded-text") is not None:
        return None
    at = names.index("number")
    is_scaled = attribute(pieces[at], "display-factor") not in ("", "1")
    before, after = (
        "".join(each.text or "" for each in side if local_name(each) == "currency-symbol" or not is_scaled)
        for side in (pieces[:at], pieces[at + 1 :])
    )
    unit = number_formats.around(before, after)
    return unit if any(unit) else None


def _in_usual_form(formula: str) -> str:
    """`of:=SUM([.A1:.A9])` is written as `SUM(A1:A9)`."""

    def reference(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else re.sub(r"(^|:)\.", r"\1", found[1])

    return re.sub(r'"[^"]*"|\[([^][]*)\]', reference, formula.partition("=")[2])
