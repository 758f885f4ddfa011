"""The header of an unruled table: which lines it takes, and which columns each heading stands over."""

import math
import re

from . import tables
from .columns import Columns, Row, is_ruled_between
from .geometry import Box
from .words import Phrase, joined

MAX_LINES = 8
_YEAR = re.compile(r"(19|20)\d\d\b")


def is_label(row: Row, columns: Columns) -> bool:
    """A line with words in the first column alone: a subheading, a title or part of a cell that wraps."""
    return len(row.cells) == 1 and columns.span(row)[0] == 0


def is_data(row: Row, columns: Columns, with_years: bool = False) -> bool:
    """Whether the row has a label and numbers. A row of years is usually a header."""
    numbers = [cell.text for cell in row.cells[1:] if cell.is_numeric]
    return (
        columns.span(row.cells[0])[0] == 0
        and len(numbers) >= min(2, (len(row.cells) - 1) / 2)
        and any(with_years or not _YEAR.match(text) for text in numbers)
    )


def count_lines(rows: list[Row], above: int, columns: Columns, rules: list[Box]) -> int:
    """How many lines head the table, of which `above` lie over its run."""
    limit = min(len(rows) - 1, above + MAX_LINES)
    # Under a line that heads every column, even years are data.
    full = next((n for n, row in enumerate(rows) if len(row.cells) >= len(columns.extents)), limit)
    data = next((n for n in range(limit + 1) if is_data(rows[n], columns, with_years=n > full)), None)
    ruled = [n for n in range(1, limit + 1) if is_ruled_between(rows[n - 1], rows[n], rules)]
    if data and sum(len(row.cells) >= len(columns.extents) for row in rows[:data]) > (2 if ruled else 1):
        return full + 1  # rows of words come before the first with numbers
    if data is None:
        # Among words alone, a second line that fills every column is a row and not a wrapped header.
        end = next((n for n in ruled if n >= above), 0)
        is_wrapped = all(len(row.cells) < len(columns.extents) for row in rows[full + 1 : end])
        return end if end and is_wrapped else min(above, limit)
    if ruled and ruled[0] == data + 1 and len(ruled) < 4 and len(rows) > data + 3:
        return ruled[0]  # the headings are numbers themselves
    if before := [n for n in ruled if n <= data and any(len(row.cells) > 1 for row in rows[:n])]:
        return next((n for n in before if is_label(rows[n], columns) and n >= above - 1), before[-1])
    while data and is_label(rows[data - 1], columns):
        data -= 1
    return data


def cell_rows(rows: list[Row], columns: Columns, rules: list[Box]) -> list[list[str]]:
    """Each heading whole, and repeated over all the columns that it spans."""
    stacks: list[list[tuple[range, list[Phrase]]]] = [[] for _ in columns.extents]
    lines = [columns.cells(row.cells) for row in rows]
    for line in reversed(lines):
        for cell in line:
            span, rule = columns.span(cell), _rule_under(cell, rules)
            if stacks[span[0]] and span[0] and (rule or len(span) > 1):
                beside = [
                    each for cells in lines for each in cells if each.shared_height(cell) > 0.2 * cell.height
                ]
                span = _heading_span(cell, beside, rule, columns)
            if stacks[span[0]]:
                lower_span, lower = stacks[span[0]][-1]
                is_ruled = rule and rule.top > lower[0].y and max(len(span), len(lower_span)) > 1
                if lower[0].is_level(cell):
                    lower.append(cell)
                    continue
                if (
                    not is_ruled
                    and span[-1] <= lower_span[-1]
                    and (len(lower_span) == 1 or lower[0].shared_width(cell) > 0)
                ):
                    lower.insert(0, cell)
                    continue
            heading = span, [cell]
            depth = max(len(stacks[column]) for column in span)
            for column in span:
                stacks[column] += [*[(span, [])] * (depth - len(stacks[column])), heading]
    texts = [
        [tables.heading(joined(cell.text for cell in cells), column == span[0]) for span, cells in stack]
        for column, stack in enumerate(stacks)
    ]
    depth = max(map(len, stacks))
    return [[each[level] if level < len(each) else "" for each in texts] for level in reversed(range(depth))]


def _rule_under(cell: Phrase, rules: list[Box]) -> Box | None:
    under = (
        rule
        for rule in rules
        if 0 < cell.y - rule.top < 1.3 * cell.height and rule.left <= cell.x <= rule.right
    )
    return max(under, key=lambda rule: rule.top, default=None)


def _heading_span(cell: Phrase, row: list[Phrase], rule: Box | None, columns: Columns) -> range:
    """The columns under a rule of its own, or else the most that it is centred over."""
    span, extents = columns.span(cell), columns.extents
    if rule and sum(rule.shared_width(each) > 0 for each in row) == 1 and (ruled := columns.span(rule))[0]:
        return max(span, ruled, key=len)
    left = max(
        ((each.x + cell.x) / 2 for each in row if columns.span(each)[0] and each.x < cell.x),
        default=-math.inf,
    )
    right = min(((each.x + cell.x) / 2 for each in row if each.x > cell.x), default=math.inf)
    centred = (
        range(first, last + 1)
        for first in range(1, span[0] + 1)
        for last in range(span[-1], len(extents))
        if left < extents[first].x
        and extents[last].x < right
        and abs((extents[first].left + extents[last].right) / 2 - cell.x) < 1.5 * cell.height
    )
    return max(centred, key=len, default=span)
