"""Cells, read by calamine, which gives each value as it is stored and not as it is displayed."""

import datetime
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import python_calamine as calamine

from ..types import Damaged, Document, Locked, TooLarge
from . import CORRUPT, NEEDS_PASSWORD, notation


@dataclass
class Extras:
    """What calamine does not tell of a sheet. Rows and columns count from 1."""

    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)
    rows: Sequence[int] = range(1, 2**31)
    columns: Sequence[int] = range(1, 2**31)
    """The true numbers of the rows and columns, should empty ones have been taken out."""


def read(data: bytes, extras: Mapping[int, Extras]) -> Document:
    """`extras` goes by a sheet's position, from 0."""
    parts = []
    try:
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        for index, about in enumerate(workbook.sheets_metadata):
            more, lines = extras.get(index, Extras()), ["[A chart]"]
            if about.typ != calamine.SheetTypeEnum.ChartSheet:
                lines = list(_lines(workbook.get_sheet_by_index(index, load_merged_cells=False), more))
            is_hidden = about.visible != calamine.SheetVisibleEnum.Visible
            parts.append(notation.part(f"Sheet {index + 1}: {about.name}", lines + more.asides, is_hidden))
    except calamine.PasswordError:
        raise Locked(NEEDS_PASSWORD) from None
    except (calamine.CalamineError, OSError) as error:
        if "limit exceeded" in str(error):
            raise TooLarge("a sheet spans too many cells") from None
        raise Damaged(CORRUPT) from None
    return Document(tuple(parts), "sheet")


def column_name(number: int) -> str:
    rest, last = divmod(number - 1, 26)
    return (column_name(rest) if rest else "") + chr(ord("A") + last)


def _lines(sheet: calamine.CalamineSheet, extras: Extras) -> Iterator[str]:
    if not sheet.start:
        return
    top, left = sheet.start
    yield "Columns: " + notation.row(
        column_name(number) + " (hidden)" * any(number in span for span in extras.hidden_columns)
        for number in extras.columns[left : left + sheet.width]
    )
    hidden = {number for span in extras.hidden_rows for number in span}
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
    for number, values in zip(extras.rows[top:], rows, strict=False):
        cells = [value if type(value) is str else _WRITERS[type(value)](value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield f"{number}{' (hidden)' * (number in hidden)}: {notation.row(cells)}"


def _duration(span: datetime.timedelta) -> str:
    minutes, seconds = divmod(round(abs(span).total_seconds(), 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{'-' * (span.days < 0)}PT{hours}H{minutes}M{seconds:g}S"


_WRITERS: dict[type, Any] = {
    float: lambda number: repr(number).removesuffix(".0"),
    int: str,
    bool: lambda truth: "TRUE" if truth else "FALSE",
    datetime.date: datetime.date.isoformat,
    datetime.time: datetime.time.isoformat,
    datetime.datetime: datetime.datetime.isoformat,
    datetime.timedelta: _duration,
    calamine.CellError: lambda error: error.value,
}
