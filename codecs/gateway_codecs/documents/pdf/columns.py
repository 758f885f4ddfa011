"""Where the columns of an unruled table lie, judged by the gaps that its rows share."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from . import tables
from .geometry import Box, bounding_edges
from .words import Phrase, Word


@dataclass(slots=True, eq=False)
class Row(Box):
    """Phrases at one height, from left to right."""

    cells: list[Phrase]

    @classmethod
    def of(cls, cells: list[Phrase]) -> "Row":
        return cls(*bounding_edges(cells), sorted(cells, key=lambda cell: cell.left))


def is_ruled_between(above: Box, below: Box, rules: list[Box]) -> bool:
    return any(below.y < rule.top < above.y for rule in rules)


class Columns:
    """Where the columns of some rows lie."""

    def __init__(self, rows: list[list[Phrase]]) -> None:
        self.extents = _split_into_columns(
            [(cell, number) for number, row in enumerate(rows) for cell in row]
        )

    def add_headings(self, headings: list[Phrase]) -> None:
        """Give a heading over no column to a neighbouring column that has none, or else add one for it."""
        for heading in headings:
            if any(extent.shared_width(heading) > 0 for extent in self.extents):
                continue
            place = bisect_left(self.extents, heading.x, key=lambda extent: extent.x)
            neighbours = self.extents[max(0, place - 1) : place + 1]
            if bare := [
                each for each in neighbours if all(each.shared_width(other) <= 0 for other in headings)
            ]:
                # The first column often has no heading, so it is the last choice.
                extent = max(bare, key=lambda each: (each is not self.extents[0], each.shared_width(heading)))
                extent.left, _, extent.right, _ = bounding_edges((extent, heading))
            else:
                self.extents.insert(place, Box(*heading.edges))

    def span(self, box: Box) -> range:
        """The columns that a box reaches into, or else the nearest."""
        first = bisect_right(self.extents, box.left + 1, key=lambda extent: extent.right)
        end = bisect_left(self.extents, box.right - 1, key=lambda extent: extent.left)
        if first >= end:
            near = range(max(0, end - 1), min(len(self.extents), first + 1))
            first = max(near, key=lambda n: self.extents[n].shared_width(box))
            end = first + 1
        return range(first, end)

    def cells(self, row: list[Phrase]) -> list[Phrase]:
        return [piece for phrase in row for piece in self._pieces(phrase, is_alone=len(row) == 1)]

    def _pieces(self, phrase: Phrase, is_alone: bool) -> list[Phrase]:
        """The phrase, or the cells that stood so close that they were taken for one."""
        if len(phrase.words) == 1 or len(self.span(phrase)) == 1 or not phrase.words[0].is_upright:
            return [phrase]
        groups: dict[int, list[Word]] = {}
        for word in phrase.words:
            if len(span := self.span(word)) > 1:
                return [phrase]
            groups.setdefault(span[0], []).append(word)
        parts = {column: Phrase.of(words) for column, words in groups.items()}
        spaces = [b.left - a.right for part in parts.values() for a, b in pairwise(part.words)]
        usual = max(median(spaces) if spaces else 0, 0.25 * phrase.height)
        are_apart = all(b.left - a.right > 1.4 * usual for a, b in pairwise(parts.values()))
        are_aligned = all(
            min(abs(part.left - self.extents[n].left), abs(part.right - self.extents[n].right)) < 1.5
            for n, part in parts.items()
        )
        # One word of a title may start at a column by chance, but a title has no cell beside it.
        start_columns = all(
            abs(part.left - self.extents[n].left) < 1.5 for n, part in list(parts.items())[1:]
        )
        are_aligned |= start_columns and not is_alone
        are_numbers = all(part.is_numeric for part in list(parts.values())[1:]) and len(parts) > 2
        return list(parts.values()) if are_apart or are_aligned or are_numbers else [phrase]


def _split_into_columns(cells: list[tuple[Phrase, int]]) -> list[Box]:
    """Split cells, each given with its row's number, into columns where the fewest cells lie across."""
    columns: list[Box] = []
    todo = [cells]
    while todo:
        cells = todo.pop()
        x = _cut(cells) if len(columns) + len(todo) < tables.MAX_COLUMNS else None
        if x is None:
            columns.append(Box(*bounding_edges([cell for cell, _ in cells])))
        else:
            todo.append([each for each in cells if each[0].left > x])
            todo.append([each for each in cells if each[0].right < x])
    return columns


def _cut(cells: list[tuple[Phrase, int]]) -> float | None:
    """The place that fewest cells cover, if more rows than that have a gap there."""
    # Each event changes the number of cells, and of gaps, that lie across the places after it.
    events = [(x, step, 0) for cell, _ in cells for x, step in ((cell.left, 1), (cell.right, -1))]
    for (one, row), (other, next_row) in pairwise(cells):
        if row == next_row and one.right < other.left:
            events += (one.right, 0, 1), (other.left, 0, -1)
    events.sort()
    first_end, last_start = min(cell.right for cell, _ in cells), max(cell.left for cell, _ in cells)
    best, covering, gaps = None, 0, 0
    for (x, cell_step, gap_step), (end, _, _) in pairwise(events):
        covering, gaps = covering + cell_step, gaps + gap_step
        if first_end <= x and end <= last_start and end - x > 0.01 and (not covering or covering < gaps):
            # Among equals, the one nearest the middle halves the work that is left.
            found = covering, -gaps if covering else 0, abs(x + end - first_end - last_start), (x + end) / 2
            best = min(best or found, found)
    return best[-1] if best else None
