"""Sheets, read by calamine, which gives each value as it is stored and not as it is displayed."""

import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import python_calamine as calamine

from ..documents.formulas import cell_name
from ..documents.package import Package
from ..documents.sheets import calamine_errors
from ..labels import ODS
from ..sniffing import sniff
from .header import find_among_values, stage_grid
from .model import Caveat, Database, Source

# Of an xls or an ods, calamine does not say which.
_CORRUPT = "the workbook is cut short or corrupt, or needs a password"
_FORMULA_END = rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f [^>]*/>)"
_WITHOUT_VALUE = re.compile(
    _FORMULA_END + rb"\s*(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></(?:\w+:)?v>)?\s*</(?:\w+:)?c>"
)
_WITH_VALUE = re.compile(_FORMULA_END + rb"\s*<(?:\w+:)?v>(?!0?<)")


class _Merged(NamedTuple):
    """A merged cell's places among the values that were read."""

    rows: range
    columns: range


def read(database: Database, data: bytes) -> Iterator[Source]:
    has_merges = not (sniff(data) or "").startswith(ODS)  # calamine cannot tell those of ods
    if data.startswith(b"PK"):
        package = Package(data)
        if _has_uncomputed_formulas(package):
            database.remarks.append(
                "The workbook's formulas were saved without their results, so those cells are NULL or 0."
            )
        data = package.patched()
    with calamine_errors(_CORRUPT):
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        for index, about in enumerate(workbook.sheets_metadata):
            if about.typ == calamine.SheetTypeEnum.WorkSheet:
                origin = "" if about.visible == calamine.SheetVisibleEnum.Visible else "a hidden sheet"
                yield from _sheet(
                    database, workbook.get_sheet_by_index(index, load_merged_cells=has_merges), origin
                )


def _sheet(database: Database, sheet: calamine.CalamineSheet, origin: str) -> Iterator[Source]:
    if not sheet.start:
        return
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True, empty_as_none=True)
    merged = _merged_cells(sheet, rows)
    repeated = [each for each in merged if _repeat_label(each, rows)]
    source = stage_grid(database, sheet.name, origin, rows)
    if repeated:
        source.caveats.append(Caveat("A label that is merged over several rows is repeated in each."))
    if merged:
        source.caveats += _warn_of_merged(merged, rows, sheet.start)
    yield source


def _merged_cells(sheet: calamine.CalamineSheet, rows: list[list[Any]]) -> list[_Merged]:
    """The merged cells that have a value, which only the first of their places holds."""
    try:
        ranges = sheet.merged_cell_ranges
    except (calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        return []
    top, left = sheet.start or (0, 0)
    height, width = len(rows), len(rows[0])
    cells = (
        _Merged(
            range(first - top, min(last - top + 1, height)),
            range(column - left, min(last_column - left + 1, width)),
        )
        for (first, column), (last, last_column) in ranges
        if first >= top and column >= left
    )
    return [each for each in cells if all(each) and rows[each.rows[0]][each.columns[0]] is not None]


def _repeat_label(merged: _Merged, rows: list[list[Any]]) -> bool:
    """Copy a label into each row that it is merged over. A number is not repeated, as a sum would grow."""
    label = rows[merged.rows[0]][column := merged.columns[0]]
    if len(merged.rows) == 1 or len(merged.columns) > 1 or isinstance(label, int | float):
        return False
    for row in merged.rows:
        rows[row][column] = label
    return True


def _warn_of_merged(merged: list[_Merged], rows: list[list[Any]], start: tuple[int, int]) -> Iterator[Caveat]:
    """Name the merged cells below the header that leave some of their places empty."""
    header = find_among_values(rows)
    names = [
        ":".join(cell_name(start[0] + each.rows[at] + 1, start[1] + each.columns[at] + 1) for at in (0, -1))
        for each in merged
        if each.rows[0] >= header.rows and rows[each.rows[-1]][each.columns[-1]] is None
    ]
    if names:
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")
        yield Caveat(
            f"A merged cell's value is only in its first row and column, with NULL in the rest: {listed}."
        )


def _has_uncomputed_formulas(package: Package) -> bool:
    """Whether formulas were saved without results: they have no value, or all have 0."""
    for name in package.names(r"xl/worksheets/[^/]+\.xml"):
        if b"f>" in (xml := package.content(name)):
            # A formula that gives text may rightly give none.
            xml = re.sub(rb't="str"[^>]*>.*?</(?:\w+:)?c>', b"", xml)
            if _WITHOUT_VALUE.search(xml) or (re.search(_FORMULA_END, xml) and not _WITH_VALUE.search(xml)):
                return True
    return False
