"""Find the header of a table that a person laid out, below any title and above any row of units."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import engine
from .formats import is_figure, is_placeholder
from .model import Caveat, Database, Path, Row, Source, counted, excerpt, excerpts

HEAD_ROWS = 60
_MAX_ROWS_ABOVE = 20
_PERIOD = r"(?:19|20)\d\d(?:[-/]\d\d?){0,2}|\d\d?[-/.]\d\d?[-/.]\d{4}"
_RULE = r"[-=:+ ]{3,}"
_BRACKETED = r"[(\[].{1,15}[)\]]"
_UNIT = rf"{_BRACKETED}|\D{{1,8}}"


class Header(NamedTuple):
    names: list[str]
    """Empty if the table has no header."""
    rows: int
    """How many rows come before the data."""
    caveats: list[Caveat]
    figure_columns: list[int]

    def paths(self, width: int) -> list[Path]:
        """A column without a name has an empty path."""
        names = self.names + [""] * (width - len(self.names))
        return [(name,) if name else () for name in names]


def stage_grid(database: Database, name: str, origin: str, rows: list[list[Any]]) -> Source:
    """Load equally long rows of values, among which the header is yet to be found."""
    found = find_among_values(rows)
    source = Source(name, found.paths(len(rows[0])), origin, found.caveats, is_grid=True)
    engine.stage_rows(database.connection, source, rows[found.rows :])
    return source


def find_among_values(rows: list[list[Any]]) -> Header:
    return find([list(map(engine.cell_text, row)) for row in rows[:HEAD_ROWS]])


def find(head: Sequence[Row]) -> Header:
    """Find the header in a table's first rows, which must include the empty ones."""
    width = max(map(len, head), default=0)
    padded = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in head]
    numbers = [number for number, row in enumerate(padded) if any(row)]
    if not (rows := [padded[number] for number in numbers]):
        return Header([], len(head), [], [])
    sizes = sorted(size for row in rows if (size := _filled(row)) > 1) or [1]
    if 4 * len(sizes) < len(rows) and len(rows) > _MAX_ROWS_ABOVE:  # one column, with a remark here and there
        sizes = [1]
    at = next(index for index, row in enumerate(rows) if 2 * _filled(row) > sizes[len(sizes) * 3 // 4 - 1])
    lower_half = rows[(at + 1 + len(rows)) // 2 :]
    figures = [column for column in range(width) if _mostly_figures([row[column] for row in lower_half])]
    for index in range(at + 1, min(at + _MAX_ROWS_ABOVE, len(rows) - 1)):
        is_after_gap = numbers[index] > numbers[index - 1] + 1
        if _is_better_header(rows[index], rows[at], figures, is_after_gap):
            at = index
    if _is_data(rows[at], rows[at + 1 :], figures):
        if at == 0 or not _names_figures(rows[at - 1], figures):
            caveats = [*_left_out(rows[:at]), Caveat("No header was found, so the first row counts as data.")]
            return Header([], numbers[at], caveats, figures)
        at -= 1
    caveats, end = _left_out(rows[:at]), at + 1
    names = _with_groups(rows[at], rows[at - 1]) if at and numbers[at - 1] + 1 == numbers[at] else rows[at]
    if figures and all(is_figure(rows[at][column]) for column in figures):
        caveats.append(Caveat(f"The row {excerpt(rows[at], 30)} was taken as the header."))
    if end < len(rows) and all(re.fullmatch(_RULE, cell) for cell in rows[end] if cell):
        end += 1
    elif end < len(rows) and _is_units(rows[end], figures):
        caveats.append(Caveat(f"Left out below the header, as units: {excerpt(rows[end])}."))
        end += 1
    return Header(names, numbers[end - 1] + 1, caveats, figures)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _values(row: Row, columns: list[int]) -> list[str]:
    """The row's cells in those columns, without the ones that are empty or missing."""
    return [row[column] for column in columns if row[column] and not is_placeholder(row[column])]


def _mostly_figures(cells: Row) -> bool:
    cells = [cell for cell in cells if cell and not is_placeholder(cell)]
    return 2 * sum(map(is_figure, cells)) > len(cells)


def _names_figures(row: Row, figures: list[int]) -> bool:
    """Whether the row has words above most columns of figures, and a figure above none."""
    cells = _values(row, figures)
    return 2 * len(cells) > len(figures) and not any(map(is_figure, cells))


def _is_better_header(row: Row, earlier: Row, figures: list[int], is_after_gap: bool) -> bool:
    """Whether the earlier row was only a title, a detail of the export or a row of group names."""
    gain = len(set(row) - {""}) - len(set(earlier) - {""})
    if not figures:
        return gain > 0 and is_after_gap
    if not _names_figures(row, figures):
        return False
    if is_after_gap:
        return gain >= 0
    # One word among figures may be an odd cell, in a table whose header leaves a column unnamed.
    return gain > 0 and (len(figures) > 1 or not earlier[figures[0]])


def _is_data(row: Row, below: Sequence[Row], figures: list[int]) -> bool:
    cells = _values(row, figures)
    if not figures:  # a name does not turn up among its own values
        return any(each != row and any(map(_are_same, row, each)) for each in below)
    if not cells or not all(map(is_figure, cells)):
        return False
    # Years, dates and 0, 1, 2 name the columns of a cross table, unless the rows below are like them.
    for is_series in (_are_periods, _are_consecutive):
        if is_series(cells) and not any(is_series([each[column] for column in figures]) for each in below):
            return False
    return True


def _are_same(one: str, other: str) -> bool:
    return bool(one) and one == other


def _are_consecutive(cells: Row) -> bool:
    return len(cells) > 2 and any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))


def _are_periods(cells: Row) -> bool:
    return all(re.fullmatch(_PERIOD, cell) for cell in cells)


def _is_units(row: Row, figures: list[int]) -> bool:
    cells = {column: cell for column, cell in enumerate(row) if cell and not is_placeholder(cell)}
    return not cells.keys().isdisjoint(figures) and all(
        re.fullmatch(_UNIT if column in figures else _BRACKETED, cell) and not is_figure(cell)
        for column, cell in cells.items()
    )


def _with_groups(names: list[str], above: Row) -> list[str]:
    """Complete each missing or repeated name with the group name above it."""
    grouped, group = [], ""
    for name, heading in zip(names, above, strict=True):
        group = heading or group
        grouped.append(f"{group} {name}".strip() if name and names.count(name) > 1 else name or heading)
    return grouped if _filled(above) > 1 else names


def _left_out(rows: Sequence[Row]) -> list[Caveat]:
    if not rows:
        return []
    return [Caveat(f"Left out above the table, {counted(len(rows), 'row')}: {excerpts(rows)}.")]
