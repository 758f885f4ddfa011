"""Tables without a full set of rules, found from how their words line up.

Lines with gaps are the seeds. A run of seeds that line up is grown into a table: sideways by what was drawn
apart, upwards by its header and downwards by its last cells.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean, median

from . import headers, tables
from .columns import Columns, Row, is_ruled_between
from .geometry import Box, bounding_edges, levels
from .tables import Line, Table
from .words import Phrase

# A table goes on past a gap of this many lines, which holds subheadings and cells that wrap.
_MAX_GAP = 5
_WIDE = 36  # points
_TYPED_RULE = re.compile("[-=_]{5,}")
_ITEM_NUMBER = re.compile(r"\d{1,2}(\.\d{1,2})*\.?|\W")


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


def _is_list_item(row: Row) -> bool:
    """Whether the row is an item of a list, a numbered heading or a numbered line."""
    return (
        len(row.cells) == 2
        and bool(_ITEM_NUMBER.fullmatch(row.cells[0].text))
        and not row.cells[1].is_numeric
    )


def _seeds(lines: list[list[Phrase]]) -> list[Row]:
    """Lines with gaps, and numbers that stand side by side though they were drawn column by column."""
    seeds = [Row.of(line) for line in lines if len(line) > 1]
    short = (line[0] for line in lines if len(line) == 1 and not line[0].is_prose)
    for level in levels(phrase for phrase in short if phrase.words[0].is_upright):
        if len(level) > 1 and any(phrase.is_numeric for phrase in level[1:]):
            seeds.append(Row.of(level))
    return sorted(seeds, key=lambda row: -row.y)


def _runs(seeds: list[Row], others: list[Phrase]) -> list[list[Row]]:
    """Rows of which each lines up with one above it. The gaps in justified prose do not."""
    others = sorted(others, key=lambda phrase: phrase.y)
    heights = [phrase.y for phrase in others]
    runs: list[list[Row]] = []
    for row in seeds:
        for run in reversed(runs[-8:]):
            last = run[-1]
            if last.bottom - row.top > _MAX_GAP * row.cells[0].height or last.shared_width(row) <= 0:
                continue
            between = others[bisect_right(heights, row.top) : bisect_left(heights, last.bottom)]
            if any(_are_aligned(above, row) for above in run[-3:]) and not any(
                _interrupts(phrase, last) and _interrupts(phrase, row) for phrase in between
            ):
                run.append(row)
                break
        else:
            runs.append([row])
    return [run for run in runs if len(run) > 1]


def _are_aligned(one: Row, other: Row) -> bool:
    pairs = [(a, b) for a in one.cells for b in other.cells if a.left < b.right and b.left < a.right]
    fewest = min(len(one.cells), len(other.cells))
    # A cell that reaches over two of the other row's speaks against it.
    clashes = 2 * len(pairs) - len({a for a, _ in pairs}) - len({b for _, b in pairs})
    if clashes > fewest / 3:
        return False
    aligned = sum(
        (abs(a.left - b.left) < 1 and (a is not one.cells[0] or b is not other.cells[0]))
        or (abs(a.right - b.right) < 1 and (a is not one.cells[-1] or a.is_numeric or b.is_numeric))
        or (abs(a.x - b.x) < 1 and abs(a.left - b.left) >= 1)
        or (a.is_numeric and b.is_numeric)
        for a, b in pairs
    )
    if aligned and (len(pairs) > 1 or fewest == 2):
        return True
    # Lines of prose share their margins too, so these count only beside gaps that no prose has.
    is_wide = all(any(b.left - a.right > _WIDE for a, b in pairwise(row.cells)) for row in (one, other))
    return is_wide and len(pairs) > 1 and one.bottom - other.top < 1.5 * other.height


def _interrupts(phrase: Phrase, row: Row) -> bool:
    """Whether it runs from the row's first column into its second, as a caption or a paragraph does."""
    return phrase.left < row.cells[0].right and phrase.right > row.cells[1].x


def _table(run: list[Row], free: list[Phrase], rules: list[Box]) -> Table | None:
    box = _widened(run, free)
    height = median(row.cells[0].height for row in run)
    rules = [rule for rule in rules if rule.shared_width(box) > 2 * height]
    long_rules = [rule for rule in rules if rule.shared_width(box) > 0.7 * box.width]
    own_rules = [
        rule for rule in long_rules if rule.touches(box, 2 * height) and rule.width < 1.4 * box.width
    ]
    rows = _rows_within(Box(*bounding_edges([box, *own_rules])), free)
    inside = [n for n, row in enumerate(rows) if box.bottom <= row.y <= box.top]
    if not inside:
        return None
    start, end = inside[0], inside[-1] + 1
    columns = Columns([row.cells for row in rows[start:end] if len(row.cells) > 1] or [run[0].cells])
    if len(columns.extents) < 2:
        return None
    first = _top(rows, start, columns, long_rules, height)
    rows = rows[first : _bottom(rows, end, columns, long_rules, height)]
    words = [word for row in rows for cell in row.cells for word in cell.words]
    rows = [row for row in rows if not _is_typed_rule(row)]
    count = headers.count_lines(rows, sum(row.y > box.top for row in rows), columns, long_rules)
    columns = _refined(rows, count, columns)
    if len(columns.extents) < 2 or not rows:
        return None
    table = Table(*bounding_edges(words), words, headers.cell_rows(rows[:count], columns, rules))
    body = []
    for row in rows[count:]:
        line, is_unsure = _line(row, columns)
        body.append(line)
        table.is_unsure |= is_unsure
    table.rows += [tables.cell_texts(row, len(columns.extents)) for row in _body(body, long_rules)]
    return table if len(table.rows) > 1 else None


def _rows_within(reach: Box, free: list[Phrase]) -> list[Row]:
    """The lines at any height between the sides of `reach`, from the top down."""
    flat: dict[Box, Phrase] = {}
    for cell in free:
        # A heading may jut out over the edge of the table, but a paragraph that does is not part of it.
        if cell.shared_width(reach) > (min(cell.width, reach.width) / 2 if cell.is_prose else 0):
            # Text that runs upwards counts as standing on the line where it starts.
            top = cell.top if cell.words[0].is_upright else cell.bottom + cell.width
            flat[Box(cell.left, cell.bottom, cell.right, top)] = cell
    return [Row(*bounding_edges(level), [flat[box] for box in level]) for level in levels(flat)]


def _is_typed_rule(row: Row) -> bool:
    return all(_TYPED_RULE.fullmatch(word.text) for cell in row.cells for word in cell.words)


def _widened(run: list[Row], free: list[Phrase]) -> Box:
    """The run's outline, with the labels to its left and the numbers to its right that were drawn apart."""
    box = Box(*bounding_edges(run))
    beside = [
        phrase for phrase in free if box.bottom <= phrase.y <= box.top and phrase.shared_width(box) <= 0
    ]
    numbers = [phrase for phrase in beside if phrase.left >= box.right and phrase.is_numeric]
    labels = [phrase for phrase in beside if phrase.right <= box.left]
    cells = [cell for row in run for cell in row.cells]
    is_mostly_numeric = fmean(cell.is_numeric for cell in cells) > 0.6
    lacks_labels = is_mostly_numeric and fmean(row.cells[0].is_numeric for row in run) > 0.5
    if not lacks_labels or 2 * sum(each.is_prose for each in labels) > len(labels):
        labels = []
    for side in (labels, numbers):
        level = [phrase for phrase in side if any(row.shared_height(phrase) > 0 for row in run)]
        if len(level) > 0.6 * len(run):
            box.left, _, box.right, _ = bounding_edges([box, *level])
    return box


def _top(rows: list[Row], start: int, columns: Columns, rules: list[Box], height: float) -> int:
    """Where the table begins: the lines above its run that keep to its columns are its header."""

    def has_rule_above(row: Row, lines: int) -> bool:
        return any(0 < rule.top - row.y < lines * height for rule in rules)

    first, has_header = start, not headers.is_data(rows[start], columns)
    while first and start - first < headers.MAX_LINES:
        row, below = rows[first - 1], rows[first]
        spans = list(map(columns.span, columns.cells(row.cells)))
        if row.bottom - below.top > (2.5 if has_rule_above(row, 4) else 1.2) * height:
            break
        if not _is_typed_rule(row):
            if spans[0][0] == 0 and len(spans[0]) > 1:
                break
            is_set_off = is_ruled_between(row, below, rules) or row.cells[0].is_prose
            is_in_first = spans[0][0] == 0
            if len(spans) == 1 and is_set_off and (has_header if is_in_first else not has_rule_above(row, 4)):
                break
            has_header |= len(spans) > 1
        first -= 1
    # A lone line in the first column is a title, unless a rule above it takes it in.
    while first < start and headers.is_label(rows[first], columns) and not has_rule_above(rows[first], 2):
        first += 1
    return first


def _bottom(rows: list[Row], end: int, columns: Columns, rules: list[Box], height: float) -> int:
    """Where the table ends: after the cells of its last row have wrapped, or at the rule that closes it."""
    last = end
    for number in range(end, len(rows)):
        row, above = rows[number], rows[number - 1]
        spans = list(map(columns.span, columns.cells(row.cells)))
        room = above.bottom - row.top
        if room > 1.5 * height or any(len(span) > 1 for span in spans):
            break
        is_near = last == number and room < 0.4 * height and not is_ruled_between(above, row, rules)
        is_indented = row.left > columns.extents[0].left + 2
        has_rule_below = any(0 < row.y - rule.top < 1.5 * height for rule in rules)
        if has_rule_below or (is_near and (is_indented or row.cells[0].text[0].islower())):
            last = number + 1
    return last


def _refined(rows: list[Row], count: int, rough: Columns) -> Columns:
    """The columns of the body, and any that only the header shows, since they are empty."""
    if not count and len(rows) > 2 and not any(cell.is_numeric for cell in rows[0].cells):
        count = 1  # nothing sets the first line off, but it may be a header all the same
    body = [rough.cells(row.cells) for row in rows[count:]]
    full = [cells for cells in body if len(cells) > 1]
    if not full:
        return rough
    columns = Columns(full)
    # Labels that wrap may never stand level with a figure.
    labels = [cells for cells in body if len(cells) == 1 and cells[0].right < columns.extents[0].left]
    if len(labels) > len(full) / 2:
        columns = Columns([*full, *labels])
    if count:
        fullest = max(reversed(rows[:count]), key=lambda row: len(row.cells))
        level = (row for row in rows[:count] if row.shared_height(fullest) > 0.2 * row.height)
        columns.add_headings([cell for row in level for cell in columns.cells(row.cells)])
    return columns


def _line(row: Row, columns: Columns) -> tuple[Line, bool]:
    """A row's cells by column, and whether a value may be in the wrong one."""
    line: Line = {}
    is_unsure = False
    for cell in columns.cells(row.cells):
        column, *others = columns.span(cell)
        if others and len(row.cells) > 1 and cell.is_numeric:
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
        if not bands or is_ruled_between(tables.outline(bands[-1][-1]), tables.outline(line), rules):
            bands.append([])
        bands[-1].append(line)
    grouped = [tables.rows(band) for band in bands]
    single = [sum(map(tables.has_numbers, band)) < 2 and len(band) < 9 for band in bands]
    if len(bands) > 2 and sum(single) > 0.7 * len(bands):
        grouped = [
            [band] if is_one else rows for band, rows, is_one in zip(bands, grouped, single, strict=True)
        ]
    return [row for rows in grouped for row in rows]
