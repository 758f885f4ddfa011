"""Cells, read by calamine, which gives each value as it is stored and not as it is displayed."""

import datetime
import io
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from heapq import merge
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

import python_calamine as calamine

from ..types import Damaged, Document, Locked, TooLarge
from . import CORRUPT, NEEDS_PASSWORD, fills, notation, number_formats
from .formulas import Formulas, column_name

_MAX_TITLE_ROWS = 10


class CellFormat(NamedTuple):
    """What a cell's style adds to its value."""

    unit: number_formats.Unit | None
    fill: str


@dataclass
class Extras:
    """What calamine does not tell of a sheet. Rows and columns count from 1."""

    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    formats: dict[int, dict[int, CellFormat]] = field(default_factory=dict)
    """By row and column. Rows that look alike share one dictionary."""
    texts: dict[int, dict[int, str]] = field(default_factory=dict)
    """By row and column, what to write in place of calamine's value."""
    merged: dict[int, list[tuple[int, range]]] = field(default_factory=dict)
    """By a merged cell's first row, its last row and its columns."""
    formulas: Formulas = field(default_factory=Formulas)
    asides: list[str] = field(default_factory=list)
    rows: Sequence[int] = range(1, 2**31)
    columns: Sequence[int] = range(1, 2**31)
    """The true numbers of the rows and columns, should empty ones have been taken out."""

    def add_merged(self, top: int, bottom: int, left: int, right: int) -> None:
        self.merged.setdefault(top, []).append((bottom, range(left, right + 1)))

    def add_formats(self, row: int, formats: dict[int, CellFormat]) -> None:
        if formats:
            above = self.formats.get(row - 1)
            self.formats[row] = above if above == formats else formats


def read(data: bytes, extras: Mapping[int, Extras]) -> Document:
    """Read every sheet. `extras` goes by a sheet's position, from 0."""
    parts = []
    with calamine_errors():
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        for index, about in enumerate(workbook.sheets_metadata):
            sheet_extras, lines = extras.get(index, Extras()), []
            if about.typ != calamine.SheetTypeEnum.ChartSheet:
                lines = list(
                    _lines(workbook.get_sheet_by_index(index, load_merged_cells=False), sheet_extras)
                )
            elif not sheet_extras.asides:
                sheet_extras.asides.append("[Chart]")
            is_hidden = about.visible != calamine.SheetVisibleEnum.Visible
            rows = notation.part(f"Sheet {index + 1}: {about.name}", lines, is_hidden)
            asides = filter(None, [*sheet_extras.formulas.lines(), *sheet_extras.asides])
            parts.append(notation.paragraphs(rows, "\n".join(asides)))
    return Document(tuple(parts), "sheet")


@contextmanager
def calamine_errors(corrupt: str = CORRUPT) -> Iterator[None]:
    """Turn calamine's failures into this library's. `corrupt` is the message for a damaged file."""
    try:
        yield
    except calamine.PasswordError:
        raise Locked(NEEDS_PASSWORD) from None
    except (calamine.CalamineError, OSError) as error:
        if "limit exceeded" in str(error):
            raise TooLarge("a sheet spans too many cells") from None
        raise Damaged(corrupt) from None
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # a Rust panic, whose class cannot be imported
            raise Damaged(corrupt) from None
        raise


def _lines(sheet: calamine.CalamineSheet, extras: Extras) -> Iterator[str]:
    own = extras.columns[sheet.start[1] : sheet.start[1] + sheet.width] if sheet.start else ()
    columns = sorted({*own, *(column for texts in extras.texts.values() for column in texts)})
    if not columns:
        return
    places = {column: place for place, column in enumerate(columns)}
    yield "Columns: " + notation.row(
        f"{column_name(column)} (hidden)"
        if any(column in span for span in extras.hidden_columns)
        else column_name(column)
        for column in columns
    )
    hidden = {number for span in extras.hidden_rows for number in span}
    named_fills = _named_fills(_rows(sheet, extras, own, columns), extras, places)
    merged = _MergedCells(extras, columns)
    for number, values in _rows(sheet, extras, own, columns):
        cells = [value if type(value) is str else _WRITERS[type(value)](value) for value in values]
        if number in extras.formats:
            for column, (unit, _) in extras.formats[number].items():
                if unit and column in places and type(value := values[places[column]]) in (float, int):
                    cells[places[column]] = unit.write(value)
        covered = merged.marks(number, cells) if extras.merged else {}
        remarks = ["hidden"] if number in hidden else []
        if number in named_fills:
            remarks += _mark_fills(cells, named_fills[number])
        for place, mark in covered.items():
            cells[place] = mark
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            label = f"{number} ({', '.join(remarks)})" if remarks else number
            yield f"{label}: {notation.row(cells)}"


class _MergedCells:
    """Follows a sheet's merged cells down its rows."""

    def __init__(self, extras: Extras, columns: list[int]) -> None:
        self._merged, self._columns = extras.merged, columns
        self._open: dict[int, tuple[int, int, str]] = {}
        """By place, the first row, the last row and the text of the cell that extends over it."""

    def marks(self, row: int, cells: list[str]) -> dict[int, str]:
        """The marks for a row's covered cells, by place. A row without a value of its own gets none."""
        if not any(cells):
            return {}
        self._open = {place: span for place, span in self._open.items() if span[1] >= row}
        for last_row, columns in self._merged.get(row, ()):
            places = range(*(bisect_left(self._columns, edge) for edge in (columns.start, columns.stop)))
            if places:
                self._open |= dict.fromkeys(places, (row, last_row, cells[places[0]]))
        covered = {
            place: notation.Covered(text, "left" if first_row == row else "above")
            for place, (first_row, _, text) in self._open.items()
            if not cells[place]
        }
        written = notation.with_merged([covered.get(place, cell) for place, cell in enumerate(cells)])
        return {place: written[place] for place in covered if written[place]}


def _rows(
    sheet: calamine.CalamineSheet, extras: Extras, own: Sequence[int], columns: list[int]
) -> Iterator[tuple[int, list[Any]]]:
    """Each row's number, and a value for each of `columns`. calamine has values for its `own`."""
    read: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True) if own else iter(())
    rows = zip(extras.rows, read, strict=False)
    if not extras.texts:
        yield from rows
        return
    by_column = ((number, dict(zip(own, values, strict=True))) for number, values in rows)
    both = merge(by_column, sorted(extras.texts.items(), key=itemgetter(0)), key=itemgetter(0))
    for number, sources in groupby(both, itemgetter(0)):
        values = {column: value for _, source in sources for column, value in source.items()}
        yield number, [values.get(column, "") for column in columns]


def _named_fills(
    rows: Iterator[tuple[int, list[Any]]], extras: Extras, places: dict[int, int]
) -> dict[int, dict[int, str]]:
    """The colours that stand out, by row and place. Those of the title and the header only decorate."""
    if not any(cell_format.fill for formats in extras.formats.values() for cell_format in formats.values()):
        return {}
    used = ((number, values) for number, values in rows if values.count("") < len(values))
    top = list(islice(used, _MAX_TITLE_ROWS))
    numbers = [number for number, _ in top[_header_height([values for _, values in top]) :]]
    numbers += (number for number, _ in used)

    def filled(number: int) -> list[tuple[int, str]]:
        formats = extras.formats.get(number, {}).items()
        return [
            (places[column], cell_format.fill)
            for column, cell_format in formats
            if cell_format.fill and column in places
        ]

    notable = fills.standing_out(map(filled, numbers))
    named = ((number, dict(each for each in filled(number) if each in notable)) for number in numbers)
    return {number: colours for number, colours in named if colours}


def _header_height(rows: list[list[Any]]) -> int:
    """How many rows come before the data.

    The header is the first row of more than half the table's width, if it holds only words.
    """
    widths = [len(values) - values.count("") for values in rows]
    first = next((index for index, width in enumerate(widths) if width > max(widths) / 2), 0)
    return first + 1 if rows and all(type(value) is str for value in rows[first]) else first


def _mark_fills(cells: list[str], colours: dict[int, str]) -> list[str]:
    """Name each fill in its cell, or return the name of the one that the whole row has."""
    used = {place for place, cell in enumerate(cells) if cell}
    if len(names := set(colours.values())) == 1 and len(colours) > 1 and used <= colours.keys():
        return [f"{names.pop()} fill"]
    for place, colour in colours.items():
        cells[place] = f"{cells[place]} [{colour} fill]".lstrip()
    return []


def _duration(span: datetime.timedelta) -> str:
    minutes, seconds = divmod(round(abs(span).total_seconds(), 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{'-' if span.days < 0 else ''}PT{hours}H{minutes}M{seconds:g}S"


_WRITERS: dict[type, Any] = {
    float: number_formats.number,
    int: str,
    bool: lambda truth: "TRUE" if truth else "FALSE",
    datetime.date: datetime.date.isoformat,
    datetime.time: datetime.time.isoformat,
    datetime.datetime: datetime.datetime.isoformat,
    datetime.timedelta: _duration,
    calamine.CellError: lambda error: error.value,
}
