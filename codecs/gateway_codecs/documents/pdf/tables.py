"""A table once it is found, and the joining of its lines into rows."""

from dataclasses import dataclass, field

from .. import notation
from .geometry import Box, bounding_edges
from .graphics import Shape
from .words import HYPHENS, Phrase, Word, is_numeric, joined

UNSURE = "[The columns of this table are unsure: check them with show]"
SYMBOLS = "[Some cells of this table hold drawn symbols: see them with show]"
MAX_COLUMNS = 100
_MAX_SYMBOLS = 50  # so many are examined
_MAX_ROW_CHARACTERS = 300  # cells further apart than this were drawn column by column
_MAX_REPEATED = 50  # characters

Line = dict[int, Phrase]
"""What stands in each column, at one height."""


@dataclass(slots=True, eq=False)
class Table(Box):
    words: list[Word] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    is_unsure: bool = False

    def text(self, is_rtl: bool, symbols: list[Shape]) -> str:
        """`symbols` are the page's small drawings and images, such as ticks."""
        notes = [UNSURE] if self.is_unsure else []
        inside = [symbol for symbol in symbols if self.holds(symbol)][:_MAX_SYMBOLS]
        # One beside a word is a bullet.
        if any(
            not any(symbol.touches(word, 10) and symbol.is_level(word) for word in self.words)
            for symbol in inside
        ):
            notes.append(SYMBOLS)
        return "\n".join([*notes, *(notation.row(_mirrored(row) if is_rtl else row) for row in self.rows)])


def _mirrored(row: list[str]) -> list[str]:
    return ["[merged right]" if cell == "[merged left]" else cell for cell in reversed(row)]


def heading(text: str, is_first: bool) -> str:
    """What stands over one of a heading's columns. It is repeated, unless it is as long as a title."""
    return text if is_first or len(text) <= _MAX_REPEATED else ""


def outline(line: Line) -> Box:
    return Box(*bounding_edges(list(line.values())))


def has_numbers(line: Line) -> bool:
    return any(column and phrase.is_numeric for column, phrase in line.items())


def cell_texts(lines: list[Line], count: int) -> list[str]:
    return [joined(line[column].text for line in lines if column in line) for column in range(count)]


def rows(lines: list[Line]) -> list[list[Line]]:
    """Lines with no rule between them, grouped so that a cell that wraps stays in its row."""
    found: list[list[Line]] = []
    for line, following in zip(lines, [*lines[1:], None], strict=True):
        if found and _continues(found[-1], line, following):
            found[-1].append(line)
        else:
            found.append([line])
    return found


def _continues(row: list[Line], line: Line, following: Line | None) -> bool:
    above = {column: phrase for earlier in row for column, phrase in earlier.items()}
    shared = above.keys() & line.keys()
    if any(above[column].is_numeric and line[column].is_numeric for column in shared):
        return False
    if has_numbers(above) and has_numbers(line) and shared:
        return False
    box = outline(line)
    height = min(phrase.height for phrase in line.values())
    room = outline(row[-1]).bottom - box.top
    if room < -0.25 * height and not row[-1].keys() & line.keys():
        return True  # cells are centred beside one that wraps
    if room > 0.6 * height:
        return False
    if len(above) == 1 and 0 in above and 0 not in line:
        return True
    if following and len(line) == 1 and 0 in line and 0 not in following and has_numbers(following):
        return box.bottom - outline(following).top > room  # a label that its numbers follow
    if not shared or any(above[column].is_numeric or line[column].is_numeric for column in shared):
        return False
    if 0 not in line:
        return not has_numbers(line)
    if len(line) > 1 and len(above) > 1 and len(line) >= len(above):
        return False
    if len(line) == 1 and 0 in above and _is_drawn_before(above, line[0]):
        return True
    if 0 in above and _wraps(above[0], line[0]):
        return True
    # A line that is indented under the label above it, and further than the next label, hangs from it.
    return bool(
        len(line) == 1
        and len(above) > 1
        and 0 in above
        and line[0].left > above[0].left + 2
        and (not following or (0 in following and following[0].left < line[0].left - 2))
    )


def _is_drawn_before(row: Line, label: Phrase) -> bool:
    """Whether the label was drawn between the row's first cell and its last."""
    first, last = row[0].words[0].start, row[max(row)].words[0].start
    return first < label.words[0].start < last < first + _MAX_ROW_CHARACTERS


def _wraps(above: Phrase, below: Phrase) -> bool:
    end, start = above.words[-1].text, below.words[0].text
    if end[-1] in f"{HYPHENS},/&" or end in ("and", "or", "of", "for", "the", "in", "to", "by", "with"):
        return True
    is_lower = start[0].islower() or (start[0] == "(" and not is_numeric(start))
    return is_lower and not above.text[0].islower() and end[-1] != ":"
