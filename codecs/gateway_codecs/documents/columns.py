"""Find tables among the lines of a page, from where their words lie. Two lines never become one row."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from . import notation

Box = tuple[float, float, float, float]
"""Left, bottom, right and top."""

# The least room between two cells, as a share of the line's height.
_GAP = 0.9
# A table goes on past this many plain lines, which are mostly cells that wrap.
_MAX_BETWEEN = 3
_MAX_COLUMNS = 64
_WIDE = 36  # points


class Cell(NamedTuple):
    left: float
    right: float
    text: str


@dataclass
class _Column:
    left: float
    right: float
    texts: dict[int, str] = field(default_factory=dict)
    """By the number of the line."""


def is_gap(before: Box, after: Box, times: float = 1) -> bool:
    return after[0] - before[2] > times * _GAP * max(before[3] - before[1], after[3] - after[1])


def tabulated(lines: list[list[Cell]], is_rtl: bool) -> list[str]:
    """A table's lines as rows, with their empty cells. Each line has its cells from left to right."""
    step = -1 if is_rtl else 1
    texts = ["  ".join([cell.text for cell in cells[::step]]) for cells in lines]
    for table in _tables(lines):
        columns = _columns({number: lines[number] for number in table})[::step]
        placed = [number for number in table if any(number in column.texts for column in columns)]
        for number in placed if len(placed) > 1 else ():
            texts[number] = notation.row(column.texts.get(number, "") for column in columns)
    return texts


def _tables(lines: list[list[Cell]]) -> Iterator[list[int]]:
    """Runs of lines with gaps, of which some line up. The gaps in justified prose do not."""
    table: list[int] = []
    edges: set[tuple[str, int]] = set()
    is_table = False
    for number, cells in enumerate(lines):
        if len(cells) < 2:
            continue
        own = _inner_edges(cells)
        between = number - table[-1] - 1 if table else _MAX_BETWEEN + 1
        lines_up = between <= _MAX_BETWEEN and not edges.isdisjoint(own)
        lines_up |= not between and _share_a_margin(lines[table[-1]], cells)
        if not lines_up and (between or _are_side_by_side(lines[table[0]], cells)):
            if is_table:
                yield table
            table, edges, is_table = [], set(), False
        table.append(number)
        edges |= own
        is_table |= lines_up
    if is_table:
        yield table


def _inner_edges(cells: list[Cell]) -> set[tuple[str, int]]:
    return {
        *(("left", round(cell.left)) for cell in cells[1:]),
        *(("right", round(cell.right)) for cell in cells[:-1]),
        *(("middle", round((cell.left + cell.right) / 2)) for cell in cells),
    }


def _share_a_margin(one: list[Cell], other: list[Cell]) -> bool:
    """So do lines of prose, so this counts only beside a gap that no prose has."""
    is_wide = any(after.left - before.right > _WIDE for before, after in pairwise(other))
    return is_wide and min(abs(one[0].left - other[0].left), abs(one[-1].right - other[-1].right)) < 1


def _are_side_by_side(one: list[Cell], other: list[Cell]) -> bool:
    return one[-1].right < other[0].left or other[-1].right < one[0].left


def _columns(rows: dict[int, list[Cell]]) -> list[_Column]:
    """The fullest rows set the columns. A row with two cells in one column is left out, and stays plain."""
    columns: list[_Column] = []
    for number in sorted(rows, key=lambda number: -len(rows[number])):
        under = [[c for c in columns if c.left < cell.right and cell.left < c.right] for cell in rows[number]]
        taken = [id(found[0]) for found in under if found]
        if len(set(taken)) < len(taken) or len(columns) + len(under) - len(taken) > _MAX_COLUMNS:
            continue
        for cell, found in zip(rows[number], under, strict=True):
            column = found[0] if found else _Column(cell.left, cell.right)
            column.texts[number] = cell.text
            if not found:
                columns.append(column)
            elif len(found) == 1:
                column.left, column.right = min(column.left, cell.left), max(column.right, cell.right)
        if len(taken) < len(under):
            columns.sort(key=lambda column: column.left)
    # A heading set to the left may not reach over its figures, which are set to the right.
    for heading, figures in pairwise(columns):
        if heading.texts.keys() == {min(rows)} and min(rows) not in figures.texts:
            figures.texts |= heading.texts
            heading.texts.clear()
    return [column for column in columns if column.texts]
