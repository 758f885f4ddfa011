"""Put lines of writing in reading order: columns one after the other, and a row's cells on one line."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import linear_regression, median, quantiles
from typing import NamedTuple

from ..documents import notation

# Lengths are in heights of a line.
_SAME_ROW, _ALIGNED, _WORD_GAP, _PARAGRAPH_GAP = 0.5, 0.2, 1.2, 2.0
_PROSE_LENGTH, _NEARBY = 7, 8
_MIN_LINES = 3
_MAX_GUTTERS, _MAX_DEPTH = 24, 24


class Line(NamedTuple):
    text: str
    left: float
    right: float
    y: float
    """The distance of its middle from the top."""
    height: float
    slope: float = 0
    continues: bool = False
    """Whether it was found as one with the line before it, though a wide space parts them."""


Row = list[Line]


def arrange(lines: list[Line]) -> str:
    """The text of the lines in reading order, with a blank line between columns and between paragraphs."""
    blocks = _blocks(_straightened(_joined(lines)), _MAX_DEPTH)
    return "\n\n".join(_block_text(_rows(block)) for block in blocks)


def _joined(lines: list[Line]) -> list[Line]:
    """Rejoin the lines that were split at a wide space.

    Such a space is a gutter only where other lines nearby start at the same margin.
    """
    starts = sorted((line for line in lines if not line.continues), key=lambda line: line.left)
    lefts = [line.left for line in starts]

    def is_at_margin(line: Line) -> bool:
        first, last = (bisect_left(lefts, line.left + side * line.height / 2) for side in (-1, 1))
        return (
            sum(abs(other.y - line.y) < _NEARBY * line.height for other in starts[first:last]) >= _MIN_LINES
        )

    joined: list[Line] = []
    for line in lines:
        if line.continues and not is_at_margin(line):
            before = joined[-1]
            y = before.y + before.slope * (line.right - before.right) / 2
            joined[-1] = before._replace(text=f"{before.text} {line.text}", right=line.right, y=y)
        else:
            joined.append(line)
    return joined


def _straightened(lines: list[Line]) -> list[Line]:
    """Correct the lines' places for perspective.

    In a photo the rows fan out, so that their slope changes down the page.
    """
    long = [line for line in lines if line.right - line.left > _PROSE_LENGTH * line.height]
    if len({round(line.y / line.height) for line in long}) < 2 * _MIN_LINES:
        return lines
    change, slope = linear_regression([line.y for line in long], [line.slope for line in long])
    centre = median(_middle(line) for line in long)
    return [line._replace(y=line.y - (slope + change * line.y) * (_middle(line) - centre)) for line in lines]


def _blocks(lines: list[Line], depth: int) -> Iterator[list[Line]]:
    """Split into blocks: take out the tallest pair of columns, and do the same above, in and below them."""
    pairs = _column_pairs(lines) if depth and lines else ()
    left, right = max(pairs, key=lambda pair: len(pair[0]) + len(pair[1]), default=([], []))
    if not left:
        if lines:
            yield lines
        return
    taken = {*left, *right}
    top = min(line.y for line in taken)
    above = [line for line in lines if line not in taken and line.y <= top]
    below = [line for line in lines if line not in taken and line.y > top]
    for part in (above, left, right, below):
        yield from _blocks(part, depth - 1)


def _column_pairs(lines: list[Line]) -> Iterator[tuple[list[Line], list[Line]]]:
    """What lies to the left and right of a gutter, for as far down as no row crosses it."""
    height, rows = median(line.height for line in lines), _rows(lines)
    margins = Counter(round(line.left / height * 2) for line in lines)
    for margin, _ in margins.most_common(_MAX_GUTTERS):
        x = margin * height / 2
        for run in _runs(rows, x, height / 2):
            sides = [([c for c in row if _middle(c) < x], [c for c in row if _middle(c) >= x]) for row in run]
            before, after = [left[-1] for left, _ in sides if left], [right[0] for _, right in sides if right]
            if _are_columns(before, after):
                yield [c for left, _ in sides for c in left], [c for _, right in sides for c in right]


def _runs(rows: list[Row], x: float, slack: float) -> Iterator[list[Row]]:
    """Stretches of rows that leave a gutter before x, less any table above or below that it runs into."""

    def is_open(row: Row) -> bool:
        return not any(line.left < x - slack and line.right > x + slack / 2 for line in row)

    for run in (list(run) for is_gutter, run in groupby(rows, is_open) if is_gutter):
        firsts = [next((line for line in row if _middle(line) >= x), None) for row in run]
        at_margin = [
            number
            for number, first in enumerate(firsts)
            if first and first.left < x + 4 * slack and not _are_numbers([first])
        ]
        if at_margin:
            start = max((n + 1 for n in range(at_margin[0]) if firsts[n]), default=0)
            stop = next((n for n in range(at_margin[-1] + 1, len(run)) if firsts[n]), len(run))
            levels = [row[0].y for row in run[stop - 2 : stop + 1]]
            is_table_head = len(levels) == 3 and levels[1] - levels[0] > 1.2 * (levels[2] - levels[1])
            yield run[start : stop - 1 if is_table_head else stop]


def _are_columns(left: list[Line], right: list[Line]) -> bool:
    """Whether the lines on the two sides of a gutter are read apart, unlike the cells of a table."""
    if min(len(left), len(right)) < _MIN_LINES or _are_numbers(left) or _are_numbers(right):
        return False
    if _is_prose(left) and _is_prose(right):
        return True
    fewer, more = sorted((left, right), key=len)
    levels = [-math.inf, *sorted(line.y for line in more), math.inf]
    aligned = sum(
        levels[bisect_left(levels, line.y - _ALIGNED * line.height)] <= line.y + _ALIGNED * line.height
        for line in fewer
    )
    are_side_by_side = max(left[0].y, right[0].y) < min(left[-1].y, right[-1].y)
    return are_side_by_side and aligned < 0.6 * len(fewer)


def _are_numbers(lines: list[Line]) -> bool:
    texts = (line.text for line in lines)
    return sum(sum(map(str.isdigit, text)) > sum(map(str.isalpha, text)) for text in texts) >= len(lines) / 3


def _is_prose(lines: list[Line]) -> bool:
    """Whether the lines are close together, and many fill the column and continue a sentence."""
    width = quantiles((line.right - line.left for line in lines), method="inclusive")[2]
    height = median(line.height for line in lines)
    full = sum(abs(line.right - line.left - width) < 0.15 * width for line in lines)
    continued = sum(line.text[0].isalpha() and not line.text[0].isupper() for line in lines)
    is_close = median(below.y - above.y for above, below in pairwise(lines)) < 1.6 * height
    return width > _PROSE_LENGTH * height and is_close and min(full, continued) >= len(lines) / 3


def _rows(lines: list[Line]) -> list[Row]:
    rows: list[Row] = []
    for line in sorted(lines, key=lambda line: line.y):
        if rows and _is_in_row(line, rows[-1]):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.left) for row in rows]


def _is_in_row(line: Line, row: Row) -> bool:
    nearest = min(row, key=lambda other: _gap(line, other))
    shorter = min(each.right - each.left for each in (line, nearest))
    is_level = line.y - nearest.y < _SAME_ROW * min(line.height, nearest.height)
    return is_level and _gap(line, nearest) > -shorter / 2


def _gap(one: Line, other: Line) -> float:
    return max(one.left, other.left) - min(one.right, other.right)


def _middle(line: Line) -> float:
    return (line.left + line.right) / 2


def _block_text(rows: list[Row]) -> str:
    texts: list[str] = []
    for has_cells, run in groupby(rows, lambda row: len(row) > 1):
        table = list(run)
        table_lines = _as_table(table) if has_cells else []
        texts += table_lines or map(_as_text, table)
    for number, (above, below) in enumerate(pairwise(rows)):
        is_far = below[0].y - above[0].y > _PARAGRAPH_GAP * max(above[0].height, below[0].height)
        if is_far and len(above) == len(below) == 1:
            texts[number] += "\n"
    return "\n".join(texts)


def _as_text(row: Row) -> str:
    spaces = (" " if _gap(*pair) < _WORD_GAP * pair[0].height else "  " for pair in pairwise(row))
    return row[0].text + "".join(space + line.text for space, line in zip(spaces, row[1:], strict=True))


def _as_table(rows: list[Row]) -> list[str]:
    """Rows with their empty cells, if they stand in three or more clear columns."""
    starts: list[float] = []
    end = -math.inf
    for cell in sorted((cell for row in rows for cell in row), key=lambda cell: cell.left):
        if cell.left > end:
            starts.append(cell.left)
        end = max(end, cell.right)
    cells = [groupby(row, lambda cell: bisect_left(starts, _middle(cell)) - 1) for row in rows]
    placed = [{column: _as_text(list(same)) for column, same in row} for row in cells]
    if min(len(rows), len(starts)) < _MIN_LINES or sum(map(len, placed)) <= len(rows) * len(starts) / 2:
        return []
    return [notation.row(row.get(column, "") for column in range(len(starts))) for row in placed]
