"""Tables without a full set of rules, found from how their words line up."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from . import tables
from .geometry import Box, around, levels
from .tables import Line, Table
from .words import Phrase, Word, joined

# A table goes on past a gap of this many lines, which holds subheadings and cells that wrap.
_MAX_GAP = 5
_MAX_HEADER_LINES = 8
_WIDE = 36  # points
_TYPED_RULE = re.compile("[-=_]{5,}")
_YEAR = re.compile(r"(19|20)\d\d\b")
_ITEM_NUMBER = re.compile(r"\d{1,2}(\.\d{1,2})*\.?|\W")


@dataclass(slots=True, eq=False)
class _Row(Box):
    """Phrases at one height, from left to right."""

    cells: list[Phrase]

    @classmethod
    def of(cls, cells: list[Phrase]) -> "_Row":
        return cls(*around(cells), sorted(cells, key=lambda cell: cell.left))


def find(lines: list[list[Phrase]], rules: list[Box]) -> Iterator[Table]:
    """`lines` are as they were drawn, and `rules` are the horizontal ones."""
    typed = [line[0] for line in lines if len(line) == 1 and _TYPED_RULE.fullmatch(line[0].words[0].text)]
    rules = sorted(
        [*rules, *(Box(each.left, each.y, each.right, each.y) for each in typed)], key=lambda rule: rule.top
    )
    free = {phrase: None for line in lines for phrase in line}
    for run in sorted(_runs(_seeds(lines), list(free)), key=len, reverse=True):
        run = [row for row in run if all(cell in free for cell in row.cells)]
        if len(run) > 1 and not all(map(_is_list_item, run)) and (table := _table(run, list(free), rules)):
            taken = set(table.words)
            free = {phrase: None for phrase in free if phrase.words[0] not in taken}
            yield table


def _is_list_item(row: _Row) -> bool:
    """Or a numbered heading, or a numbered line."""
    return (
        len(row.cells) == 2 and bool(_ITEM_NUMBER.fullmatch(row.cells[0].text)) and not row.cells[1].is_figure
    )


def _seeds(lines: list[list[Phrase]]) -> list[_Row]:
    """Lines with gaps, and figures that stand side by side though they were drawn column by column."""
    seeds = [_Row.of(line) for line in lines if len(line) > 1]
    short = (line[0] for line in lines if len(line) == 1 and not line[0].is_prose)
    for level in levels(phrase for phrase in short if phrase.words[0].is_upright):
        if len(level) > 1 and any(phrase.is_figure for phrase in level[1:]):
            seeds.append(_Row.of(level))
    return sorted(seeds, key=lambda row: -row.y)


def _runs(seeds: list[_Row], others: list[Phrase]) -> list[list[_Row]]:
    """Rows of which each lines up with one above it. The gaps in justified prose do not."""
    others = sorted(others, key=lambda phrase: phrase.y)
    heights = [phrase.y for phrase in others]
    runs: list[list[_Row]] = []
    for row in seeds:
        for run in reversed(runs[-8:]):
            last = run[-1]
            if last.bottom - row.top > _MAX_GAP * row.cells[0].height or last.shared_width(row) <= 0:
                continue
            between = others[bisect_right(heights, row.top) : bisect_left(heights, last.bottom)]
            if any(_lines_up(above, row) for above in run[-3:]) and not any(
                _interrupts(phrase, last) and _interrupts(phrase, row) for phrase in between
            ):
                run.append(row)
                break
        else:
            runs.append([row])
    return [run for run in runs if len(run) > 1]


def _lines_up(one: _Row, other: _Row) -> bool:
    pairs = [(a, b) for a in one.cells for b in other.cells if a.left < b.right and b.left < a.right]
    fewest = min(len(one.cells), len(other.cells))
    # A cell that reaches over two of the other row's speaks against it.
    clashes = 2 * len(pairs) - len({a for a, _ in pairs}) - len({b for _, b in pairs})
    if clashes > fewest / 3:
        return False
    aligned = sum(
        (abs(a.left - b.left) < 1 and (a is not one.cells[0] or b is not other.cells[0]))
        or (abs(a.right - b.right) < 1 and (a is not one.cells[-1] or a.is_figure or b.is_figure))
        or (abs(a.x - b.x) < 1 and abs(a.left - b.left) >= 1)
        or (a.is_figure and b.is_figure)
        for a, b in pairs
    )
    if aligned and (len(pairs) > 1 or fewest == 2):
        return True
    # Lines of prose share their margins too, so these count only beside gaps that no prose has.
    is_wide = all(any(b.left - a.right > _WIDE for a, b in pairwise(row.cells)) for row in (one, other))
    return is_wide and len(pairs) > 1 and one.bottom - other.top < 1.5 * other.height


def _interrupts(phrase: Phrase, row: _Row) -> bool:
    """Whether it runs from the row's first column into its second, as a caption or a paragraph does."""
    return phrase.left < row.cells[0].right and phrase.right > row.cells[1].x


class _Columns:
    """Where the columns of some rows lie."""

    def __init__(self, rows: list[list[Phrase]]) -> None:
        self.extents = _parted([(cell, number) for number, row in enumerate(rows) for cell in row])

    def take_in(self, headings: list[Phrase]) -> None:
        """A heading over no column belongs to a neighbour that has none, or else heads an empty one."""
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
                extent.left, _, extent.right, _ = around((extent, heading))
            else:
                self.extents.insert(place, Box(*heading.edges))

    def span(self, box: Box) -> range:
        """The columns that it reaches into, or else the nearest."""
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
        are_figures = all(part.is_figure for part in list(parts.values())[1:]) and len(parts) > 2
        return list(parts.values()) if are_apart or are_aligned or are_figures else [phrase]


def _parted(cells: list[tuple[Phrase, int]]) -> list[Box]:
    """The columns of cells, each with its row's number. They are cut where the fewest cells lie across."""
    columns: list[Box] = []
    todo = [cells]
    while todo:
        cells = todo.pop()
        x = _cut(cells) if len(columns) + len(todo) < tables.MAX_COLUMNS else None
        if x is None:
            columns.append(Box(*around([cell for cell, _ in cells])))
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


def _table(run: list[_Row], free: list[Phrase], rules: list[Box]) -> Table | None:
    box = _widened(run, free)
    height = median(row.cells[0].height for row in run)
    rules = [rule for rule in rules if rule.shared_width(box) > 2 * height]
    long_rules = [rule for rule in rules if rule.shared_width(box) > 0.7 * box.width]
    reach = Box(
        *around(
            [
                box,
                *(
                    rule
                    for rule in long_rules
                    if rule.touches(box, 2 * height) and rule.width < 1.4 * box.width
                ),
            ]
        )
    )
    # A heading may jut out over the edge of the table, but a paragraph that does is not part of it.
    rows = _rows(
        [
            each
            for each in free
            if each.shared_width(reach) > (min(each.width, reach.width) / 2 if each.is_prose else 0)
        ]
    )
    inside = [n for n, row in enumerate(rows) if box.bottom <= row.y <= box.top]
    if not inside:
        return None
    start, end = inside[0], inside[-1] + 1
    columns = _Columns([row.cells for row in rows[start:end] if len(row.cells) > 1] or [run[0].cells])
    if len(columns.extents) < 2:
        return None
    rows = rows[
        _top(rows, start, columns, long_rules, height) : _bottom(rows, end, columns, long_rules, height)
    ]
    words = [word for row in rows for cell in row.cells for word in cell.words]
    rows = [row for row in rows if not _is_typed_rule(row)]
    count = _header_lines(rows, sum(row.y > box.top for row in rows), columns, long_rules)
    columns = _refined(rows, count, columns)
    if len(columns.extents) < 2 or not rows:
        return None
    table = Table(*around(words), words, _header(rows[:count], columns, rules))
    body = []
    for row in rows[count:]:
        line, is_unsure = _line(row, columns)
        body.append(line)
        table.is_unsure |= is_unsure
    table.rows += [tables.cell_texts(row, len(columns.extents)) for row in _body(body, long_rules)]
    return table if len(table.rows) > 1 else None


def _rows(cells: list[Phrase]) -> list[_Row]:
    """Text that runs upwards counts as standing on the line where it starts."""
    flat = {
        cell
        if cell.words[0].is_upright
        else Box(cell.left, cell.bottom, cell.right, cell.bottom + cell.width): cell
        for cell in cells
    }
    return [_Row(*around(level), [flat[box] for box in level]) for level in levels(flat)]


def _is_typed_rule(row: _Row) -> bool:
    return all(_TYPED_RULE.fullmatch(word.text) for cell in row.cells for word in cell.words)


def _widened(run: list[_Row], free: list[Phrase]) -> Box:
    """The run's outline, with the labels to its left and the figures to its right that were drawn apart."""
    box = Box(*around(run))
    beside = [
        phrase for phrase in free if box.bottom <= phrase.y <= box.top and phrase.shared_width(box) <= 0
    ]
    figures = [phrase for phrase in beside if phrase.left >= box.right and phrase.is_figure]
    labels = [phrase for phrase in beside if phrase.right <= box.left]
    if 2 * sum(row.cells[0].is_figure for row in run) < len(run) or 2 * sum(
        each.is_prose for each in labels
    ) > len(labels):
        labels = []
    for side in (labels, figures):
        level = [phrase for phrase in side if any(row.shared_height(phrase) > 0 for row in run)]
        if len(level) > 0.6 * len(run):
            box.left, _, box.right, _ = around([box, *level])
    return box


def _is_ruled(above: Box, below: Box, rules: list[Box]) -> bool:
    return any(below.y < rule.top < above.y for rule in rules)


def _is_label(row: _Row, columns: _Columns) -> bool:
    """A line with words in the first column alone: a subheading, a title or part of a cell that wraps."""
    return len(row.cells) == 1 and columns.span(row)[0] == 0


def _is_data(row: _Row, columns: _Columns, with_years: bool = False) -> bool:
    """A label and figures. A row of years is usually a header."""
    figures = [cell.text for cell in row.cells[1:] if cell.is_figure]
    return (
        columns.span(row.cells[0])[0] == 0
        and len(figures) >= min(2, (len(row.cells) - 1) / 2)
        and any(with_years or not _YEAR.match(text) for text in figures)
    )


def _top(rows: list[_Row], start: int, columns: _Columns, rules: list[Box], height: float) -> int:
    """Where the table begins: the lines above its run that keep to its columns are its header."""

    def is_roofed(row: _Row, lines: int) -> bool:
        return any(0 < rule.top - row.y < lines * height for rule in rules)

    first, has_header = start, not _is_data(rows[start], columns)
    while first and start - first < _MAX_HEADER_LINES:
        row, below = rows[first - 1], rows[first]
        spans = list(map(columns.span, columns.cells(row.cells)))
        if row.bottom - below.top > (2.5 if is_roofed(row, 4) else 1.2) * height:
            break
        if not _is_typed_rule(row):
            if spans[0][0] == 0 and len(spans[0]) > 1:
                break
            is_set_off = _is_ruled(row, below, rules) or row.cells[0].is_prose
            is_in_first = spans[0][0] == 0
            if len(spans) == 1 and is_set_off and (has_header if is_in_first else not is_roofed(row, 4)):
                break
            has_header |= len(spans) > 1
        first -= 1
    # A lone line in the first column is a title, unless a rule above it takes it in.
    while first < start and _is_label(rows[first], columns) and not is_roofed(rows[first], 2):
        first += 1
    return first


def _bottom(rows: list[_Row], end: int, columns: _Columns, rules: list[Box], height: float) -> int:
    """Where the table ends: after the cells of its last row have wrapped, or at the rule that closes it."""
    last = end
    for number in range(end, len(rows)):
        row, above = rows[number], rows[number - 1]
        spans = list(map(columns.span, columns.cells(row.cells)))
        room = above.bottom - row.top
        if room > 1.5 * height or any(len(span) > 1 for span in spans):
            break
        is_near = last == number and room < 0.4 * height and not _is_ruled(above, row, rules)
        is_indented = row.left > columns.extents[0].left + 2
        is_floored = any(0 < row.y - rule.top < 1.5 * height for rule in rules)
        if is_floored or (is_near and (is_indented or row.cells[0].text[0].islower())):
            last = number + 1
    return last


def _header_lines(rows: list[_Row], above: int, columns: _Columns, rules: list[Box]) -> int:
    """How many lines head the table, of which `above` lie over its run."""
    limit = min(len(rows) - 1, above + _MAX_HEADER_LINES)
    # Under a line that heads every column, even years are data.
    full = next((n for n, row in enumerate(rows) if len(row.cells) >= len(columns.extents)), limit)
    data = next((n for n in range(limit + 1) if _is_data(rows[n], columns, with_years=n > full)), None)
    ruled = [n for n in range(1, limit + 1) if _is_ruled(rows[n - 1], rows[n], rules)]
    if data is None:
        # Among words alone, a second line that fills every column is a row and not a wrapped header.
        end = next((n for n in ruled if n >= above), 0)
        is_wrapped = all(len(row.cells) < len(columns.extents) for row in rows[full + 1 : end])
        return end if end and is_wrapped else min(above, limit)
    if ruled and ruled[0] == data + 1 and len(ruled) < 4 and len(rows) > data + 3:
        return ruled[0]  # the headings are figures themselves
    if before := [n for n in ruled if n <= data and any(len(row.cells) > 1 for row in rows[:n])]:
        return next((n for n in before if _is_label(rows[n], columns) and n >= above - 1), before[-1])
    while data and _is_label(rows[data - 1], columns):
        data -= 1
    return data


def _refined(rows: list[_Row], count: int, rough: _Columns) -> _Columns:
    """The columns of the body, and any that only the header shows, since they are empty."""
    if not count and len(rows) > 2 and not any(cell.is_figure for cell in rows[0].cells):
        count = 1  # nothing sets the first line off, but it may be a header all the same
    body = [rough.cells(row.cells) for row in rows[count:]]
    full = [cells for cells in body if len(cells) > 1]
    if not full:
        return rough
    columns = _Columns(full)
    # Labels that wrap may never stand level with a figure.
    labels = [cells for cells in body if len(cells) == 1 and cells[0].right < columns.extents[0].left]
    if len(labels) > len(full) / 2:
        columns = _Columns([*full, *labels])
    if count:
        fullest = max(reversed(rows[:count]), key=lambda row: len(row.cells))
        level = (row for row in rows[:count] if row.shared_height(fullest) > 0.2 * row.height)
        columns.take_in([cell for row in level for cell in columns.cells(row.cells)])
    return columns


def _header(rows: list[_Row], columns: _Columns, rules: list[Box]) -> list[list[str]]:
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


def _heading_span(cell: Phrase, row: list[Phrase], rule: Box | None, columns: _Columns) -> range:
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


def _line(row: _Row, columns: _Columns) -> tuple[Line, bool]:
    """A row's cells by column, and whether a value may be in the wrong one."""
    line: Line = {}
    is_unsure = False
    for cell in columns.cells(row.cells):
        column, *others = columns.span(cell)
        if others and len(row.cells) > 1 and cell.is_figure:
            is_unsure = True
        if column in line:
            is_unsure |= cell.left - line[column].right > 2 * cell.height
            cell = Phrase.of(line[column].words + cell.words)
        line[column] = cell
    return line, is_unsure


def _body(lines: list[Line], rules: list[Box]) -> list[list[Line]]:
    """Where rules part most of the rows, what lies between two of them is one row."""
    bands: list[list[Line]] = []
    for line in lines:
        if not bands or _is_ruled(tables.outline(bands[-1][-1]), tables.outline(line), rules):
            bands.append([])
        bands[-1].append(line)
    grouped = [tables.rows(band) for band in bands]
    single = [sum(map(tables.has_figures, band)) < 2 and len(band) < 9 for band in bands]
    if len(bands) > 2 and sum(single) > 0.7 * len(bands):
        grouped = [
            [band] if is_one else rows for band, rows, is_one in zip(bands, grouped, single, strict=True)
        ]
    return [row for rows in grouped for row in rows]
