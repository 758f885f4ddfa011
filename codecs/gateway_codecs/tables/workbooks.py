"""Sheets, read by calamine, which gives each value as it is stored and not as it is displayed."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import python_calamine as calamine

from ..labels import ODS
from ..sniffing import sniff
from ..types import Damaged, Locked, TooLarge
from .header import stage_grid
from .model import NEEDS_PASSWORD, Caveat, Database, Source

_FORMULA_END = rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f [^>]*/>)"
_WITHOUT_VALUE = re.compile(
    _FORMULA_END + rb"\s*(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></(?:\w+:)?v>)?\s*</(?:\w+:)?c>"
)
_WITH_VALUE = re.compile(_FORMULA_END + rb"\s*<(?:\w+:)?v>(?!0?<)")


def read(database: Database, data: bytes) -> Iterator[Source]:
    try:
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        has_merges = not (sniff(data) or "").startswith(ODS)  # calamine cannot tell those of ods
        if _has_uncomputed_formulas(data):
            database.remarks.append(
                "The workbook's formulas were saved without their results, so those cells are NULL or 0."
            )
        for index, about in enumerate(workbook.sheets_metadata):
            if about.typ == calamine.SheetTypeEnum.WorkSheet:
                origin = "" if about.visible == calamine.SheetVisibleEnum.Visible else "a hidden sheet"
                yield from _sheet(
                    database, workbook.get_sheet_by_index(index, load_merged_cells=has_merges), origin
                )
    except calamine.PasswordError:
        raise Locked(NEEDS_PASSWORD) from None
    except (calamine.CalamineError, zipfile.BadZipFile, OSError) as error:
        if "limit exceeded" in str(error):
            raise TooLarge("a sheet spans too many cells") from None
        # Of an xls or an ods, calamine does not say which.
        raise Damaged("the workbook is cut short or corrupt, or needs a password") from None


def _sheet(database: Database, sheet: calamine.CalamineSheet, origin: str) -> Iterator[Source]:
    if not sheet.start:
        return
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True, empty_as_none=True)
    has_merged_labels = _repeat_merged_labels(sheet, rows)
    source = stage_grid(database, sheet.name, origin, rows)
    if has_merged_labels:
        source.caveats.append(Caveat("A label that is merged over several rows is repeated in each."))
    yield source


def _repeat_merged_labels(sheet: calamine.CalamineSheet, rows: list[list[Any]]) -> bool:
    """Copy a label into each row that it is merged over, and return whether any was.

    Only the first of the merged cells holds the value. A number is not repeated, as a sum would grow.
    """
    try:
        ranges = sheet.merged_cell_ranges
    except (calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        return False
    top, left = sheet.start or (0, 0)
    has_repeated = False
    for (first, column), (last, last_column) in ranges:
        spanned = rows[first - top : last - top + 1] if first >= top else []
        if len(spanned) > 1 and column == last_column and 0 <= (column := column - left) < len(rows[0]):
            label = spanned[0][column]
            if label is not None and not isinstance(label, int | float):
                has_repeated = True
                for row in spanned:
                    row[column] = label
    return has_repeated


def _has_uncomputed_formulas(data: bytes) -> bool:
    """Whether formulas were saved without results: they have no value, or all have 0."""
    if not data.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        for name in package.namelist():
            if re.fullmatch(r"(?i)xl/worksheets/[^/]+\.xml", name) and b"f>" in (xml := package.read(name)):
                # A formula that gives text may rightly give none.
                xml = re.sub(rb't="str"[^>]*>.*?</(?:\w+:)?c>', b"", xml)
                if _WITHOUT_VALUE.search(xml) or (
                    re.search(_FORMULA_END, xml) and not _WITH_VALUE.search(xml)
                ):
                    return True
    return False
