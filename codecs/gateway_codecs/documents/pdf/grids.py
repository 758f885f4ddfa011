"""Tables whose cells are parted by rules."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from .. import notation
from . import tables
from .geometry import Box, bounding_edges, levels
from .graphics import Graphics, Shape
from .lines import Characters
from .tables import Table
from .words import Phrase, Word, joined, phrases

_TOLERANCE = 3  # points by which a rule may fall short of another
_MIN_COLUMN = 15  # points; an empty one that is narrower only spaces the others
_MAX_CELLS = 20_000
_Place = tuple[int, int]
"""Row and column."""


class Grid:
    """Rules that meet, and the cells between them. A cell goes by the first of the places that it spans."""

    def __init__(self, horizontal: list[Box], vertical: list[Box]) -> None:
        self.box = Box(*bounding_edges(horizontal + vertical))
        self.xs = _distinct([self.box.left, self.box.right, *(rule.left for rule in vertical)])
        self.ys = _distinct([-self.box.top, -self.box.bottom, *(-rule.top for rule in horizontal)])
        """The rules' heights, negated so that they rise from the top down."""
        self._horizontal, self._vertical = horizontal, vertical

    def place(self, word: Box) -> _Place:
        row = bisect_right(self.ys, -word.y, 1, len(self.ys) - 1) - 1
        return row, bisect_right(self.xs, word.x, 1, len(self.xs) - 1) - 1

    def add_margins(self, text: list[Phrase]) -> None:
        """Adds a column for labels to the left of the rules, and a row for headings above them."""
        box, xs, ys = self.box, self.xs, self.ys
        beside = [each for each in text if box.bottom < each.y < box.top and each.x < box.left]
        labels = [each for each in beside if each.right > box.left - 8 * each.height]
        first = [each for each in text if box.holds(each) and each.left < xs[1]]
        if (
            len({self.place(each)[0] for each in labels}) > max(2, 0.3 * len(ys))
            and not any(each.is_prose or each.right > box.left + _TOLERANCE for each in beside)
            and 2 * sum(each.is_numeric for each in first) > len(first)
        ):
            self._vertical.append(Box(box.left, box.bottom, box.left, box.top))
            box.left = min(each.left for each in labels)
            self._horizontal += (Box(box.left, -y, xs[0], -y) for y in ys)
            xs.insert(0, box.left)
        over = [
            each for each in text if 0 < each.y - box.top < 1.2 * each.height and each.shared_width(box) > 0
        ]
        if walls := self._walls_between(sorted(over, key=lambda each: each.x)):
            top = max(each.top for each in over)
            self._horizontal.append(Box(box.left, box.top, box.right, box.top))
            self._vertical += (Box(x, box.top, x, top) for x in walls)
            box.top = top
            ys.insert(0, -top)

    def _walls_between(self, headings: list[Phrase]) -> list[float]:
        """Where the headings part, if there is one for each column or each centred over a few."""
        xs = self.xs
        columns = [self.place(each)[1] for each in headings]
        if len(set(columns)) < max(2, len(headings)):
            return []
        if len(headings) >= len(xs) - 2:
            fit = (
                xs[n] - _TOLERANCE < each.left and each.right < xs[n + 1] + _TOLERANCE
                for n, each in zip(columns, headings, strict=True)
            )
            return xs if all(fit) else []
        walls = [xs[-1]]
        for each in reversed(headings):
            wall = xs[_nearest(xs, 2 * each.x - walls[-1])]
            if abs((wall + walls[-1]) / 2 - each.x) > each.height:
                return []
            walls.append(wall)
        return walls

    def cells(self) -> dict[_Place, _Place]:
        """The cell that each place belongs to. Cells are rectangles, whatever rules are missing."""
        xs, ys = self.xs, self.ys
        walls = {
            (row, _nearest(xs, rule.left))
            for rule in self._vertical
            for row in range(_nearest(ys, -rule.top), _nearest(ys, -rule.bottom))
        }
        ceilings = {
            (_nearest(ys, -rule.top), column)
            for rule in self._horizontal
            for column in range(_nearest(xs, rule.left), _nearest(xs, rule.right))
        }
        cells: dict[_Place, _Place] = {}
        above: set[tuple[int, int]] = set()
        for row in range(len(ys) - 1):
            starts = [0, *(column for column in range(1, len(xs) - 1) if (row, column) in walls)]
            spans = list(pairwise([*starts, len(xs) - 1]))
            for first, end in spans:
                is_open = (first, end) in above and not any(
                    (row, each) in ceilings for each in range(first, end)
                )
                for column in range(first, end):
                    cells[row, column] = cells[row - 1, first] if is_open else (row, first)
            above = set(spans)
        return cells


def find(graphics: Graphics) -> list[Grid]:
    """The smallest first, so that a table comes before the frame around it."""
    grids = (
        Grid(horizontal, vertical)
        for horizontal, vertical in _networks(graphics.horizontal, graphics.vertical)
        if _is_regular(horizontal)
    )
    return sorted(
        (
            grid
            for grid in grids
            if 2 < len(grid.xs) <= tables.MAX_COLUMNS and 2 < len(grid.ys) < _MAX_CELLS / len(grid.xs)
        ),
        key=lambda grid: grid.box.area,
    )


def _networks(horizontal: list[Box], vertical: list[Box]) -> Iterator[tuple[list[Box], list[Box]]]:
    """Group the horizontal and vertical rules that meet."""
    heights = [rule.top for rule in horizontal]
    met: dict[Box, list[Box]] = defaultdict(list)
    for upright in vertical:
        first = bisect_left(heights, upright.bottom - _TOLERANCE)
        for rule in horizontal[first : bisect_right(heights, upright.top + _TOLERANCE)]:
            if rule.left - _TOLERANCE <= upright.left <= rule.right + _TOLERANCE:
                met[rule].append(upright)
                met[upright].append(rule)
    while met:
        network = [next(iter(met))]
        seen = set(network)
        for rule in network:
            new = [other for other in met.pop(rule) if other not in seen]
            seen.update(new)
            network += new
        yield [rule for rule in network if not rule.height], [rule for rule in network if rule.height]


def _is_regular(horizontal: list[Box]) -> bool:
    """Whether most of the rules cross the whole width, as a table's do and a diagram's do not."""
    if not horizontal:
        return False
    width = Box(*bounding_edges(horizontal)).width
    crossing = sum(rule.width for rule in horizontal if rule.width > 0.6 * width)
    return crossing > 0.4 * sum(rule.width for rule in horizontal)


def _distinct(values: list[float]) -> list[float]:
    """The values in order, without those too close to the one before to leave room for text."""
    found: list[float] = []
    for value in sorted(values):
        if not found or value - found[-1] > 4:
            found.append(value)
    return found


def _nearest(values: list[float], value: float) -> int:
    index = bisect_left(values, value, 1, len(values) - 1)
    return index - 1 if value - values[index - 1] < values[index] - value else index


def is_chart(grid: Grid, words: list[Word], marks: list[Shape]) -> bool:
    """Whether the grid belongs to a chart, whose strokes or bars outweigh its words."""
    inside = [mark for mark in marks if grid.box.encloses(mark, _TOLERANCE)]
    crossing = (mark.area for mark in inside if grid.place(_corner(mark, 0)) != grid.place(_corner(mark, 1)))
    ink = sum(word.area for word in words)
    return bool(inside) and (sum(crossing) > ink or (len(inside) > len(words) and ink < 0.05 * grid.box.area))


def _corner(box: Box, which: int) -> Box:
    x, y = (box.right - 2, box.top - 2) if which else (box.left + 2, box.bottom + 2)
    return Box(x, y, x, y)


def table(grid: Grid, words: list[Word], characters: Characters) -> Table | None:
    """The table of a grid and the words in it, unless the rules part too little of them."""
    cells = grid.cells()
    held: dict[_Place, list[Word]] = defaultdict(list)
    for word in words:
        for piece in _pieces(word, grid, cells, characters):
            held[cells[grid.place(piece)]].append(piece)
    ruled = dict(cells)
    _split_at_columns(grid, cells, held)
    # Where the words and not the rules part a row, a gap is an empty cell.
    unruled = {ruled[place] for place, cell in cells.items() if cell != ruled[place]}
    row_numbers, columns = (sorted({cell[axis] for cell in held}) for axis in (0, 1))
    if len(columns) < 2 or len(row_numbers) < 2 or len(held) < 3:
        return None
    lines = {cell: _lines(each) for cell, each in held.items()}
    if _lacks_rules(lines):
        return None
    # An empty column keeps its place, since its heading may be on an earlier page.
    columns = [
        column
        for column, (left, right) in enumerate(pairwise(grid.xs))
        if column in columns
        or (right - left > _MIN_COLUMN and all(cells[row, column][1] == column for row in row_numbers))
    ]
    found = Table(*grid.box.edges, words)
    is_header = True
    for row in row_numbers:
        owners = [cells[row, column] for column in columns]
        own = {n: lines[cell] for n, cell in enumerate(owners) if cell == (row, columns[n]) and cell in lines}
        if stacked := _stacked_rows(own):
            found.rows += [tables.cell_texts(each, len(columns)) for each in stacked]
            is_header = False
            continue
        is_header = is_header and (len(set(owners)) < len(owners) or not found.rows)
        texts: list[str | notation.Covered] = [""] * len(columns)
        for n, cell in enumerate(owners):
            text = joined(line.text for line in lines.get(cell, ()))
            if n in own:
                texts[n] = text
            elif cell[0] < row:
                texts[n] = notation.Covered(text, "above")
            elif not is_header:
                texts[n] = "" if ruled[cell] in unruled else notation.Covered(text, "left")
            elif len(set(owners)) > 1:
                texts[n] = tables.heading(text, is_first=False) or notation.Covered(text, "left")
        found.rows.append(notation.with_merged(texts))
    return found


def _pieces(word: Word, grid: Grid, cells: dict[_Place, _Place], characters: Characters) -> list[Word]:
    column = bisect_right(grid.xs, word.left + 2)
    if word.is_upright and 0 < column < len(grid.xs) - 1 and grid.xs[column] < word.right - 2:
        row, _ = grid.place(word)
        if cells[row, column - 1] != cells[row, column]:
            first, *rest = characters.split_at(word, grid.xs[column])
            return [first, *(piece for each in rest for piece in _pieces(each, grid, cells, characters))]
    return [word]


def _split_at_columns(grid: Grid, cells: dict[_Place, _Place], held: dict[_Place, list[Word]]) -> None:
    """Splits a cell that spans columns if what it holds keeps to them, as in a row that is not ruled."""
    places = defaultdict(list)
    for place, cell in cells.items():
        places[cell].append(place)
    for cell, words in list(held.items()):
        (row, first), last = cell, places[cell][-1][1]
        if first == last:
            continue
        lines = [phrases(line.words) for line in _lines(words)]
        parts = [phrase for line in lines for phrase in line]
        is_centred = abs(parts[0].x - (grid.xs[first] + grid.xs[last + 1]) / 2) < parts[0].height
        if len(parts) == 1 and (not parts[0].is_numeric or is_centred or not row):
            continue
        starts = {
            part: max(first, grid.place(Box(part.left, 0, part.left + 2 * _TOLERANCE, 0))[1])
            for part in parts
        }
        if len(parts) > 1 and not any(len({starts[part] for part in line}) > 1 for line in lines):
            continue
        if any(
            starts[part] < start and grid.xs[start] < part.right - _TOLERANCE
            for part in parts
            for start in set(starts.values())
        ):
            continue
        del held[cell]
        for part, start in starts.items():
            held[row, start] += part.words
        for place in places[cell]:
            cells[place] = row, max((start for start in starts.values() if start <= place[1]), default=first)


def _lines(words: list[Word]) -> list[Phrase]:
    if len(words) == 1 or not all(word.is_upright for word in words):
        return [Phrase.of(words)]
    return [Phrase.of(level) for level in levels(words)]


def _lacks_rules(cells: dict[_Place, list[Phrase]]) -> bool:
    """Whether numbers often stand side by side in one cell, so that their places say more than the rules."""
    lines = [line for each in cells.values() for line in each]
    return sum(map(_is_crowded, lines)) > max(2, 0.15 * len(lines))


def _is_crowded(line: Phrase) -> bool:
    parts = phrases(line.words)
    return any(b.is_numeric and b.left - a.right > 0.6 * line.height for a, b in pairwise(parts))


def _stacked_rows(cells: dict[int, list[Phrase]]) -> list[list[tables.Line]]:
    """The rows that stand between two rules, if numbers show that there are several."""
    stacks = [sum(line.is_numeric for line in lines) for lines in cells.values() if len(lines) > 1]
    tall = [count for count in stacks if count > 1]
    if not tall or len(stacks) < 2 or (max(tall) < 3 and 2 * len(tall) < len(cells)):
        return []
    columns = {line: column for column, lines in cells.items() for line in lines}
    return tables.rows([{columns[line]: line for line in level} for level in _levels(columns)])


def _levels(columns: dict[Phrase, int]) -> Iterator[list[Phrase]]:
    """As `levels`, with at most one line of each column in a level."""
    for level in levels(columns):
        while level:
            first = {columns[line]: line for line in reversed(level)}
            yield list(first.values())
            level = [line for line in level if first[columns[line]] is not line]
