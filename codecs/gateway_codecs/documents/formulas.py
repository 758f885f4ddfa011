"""A sheet's formulas: each distinct one once, with the cells that it was filled into."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache, reduce

from . import notation

NOT_READ = "Formulas are not given in this format, only their values."

# Text in quotes and the names of a table's columns may look like references.
_REFERENCE = re.compile(
    r""""[^"]*"|'[^']*'|\[[^][]*\]|(?<![\w.$])(\$?[A-Z]{1,3})(?:(\$?\d{1,7})|:(\$?[A-Z]{1,3}))(?![\w(!])"""
)
_NEWER_FUNCTION = re.compile(r"_xl(?:fn|ws|pm)\.")


class Formulas:
    def __init__(self) -> None:
        self._texts: dict[Hashable, str] = {}
        self._arrays: list[tuple[str, str]] = []
        # For each formula and column, the first and last row of each stretch.
        self._stretches = defaultdict[Hashable, dict[int, list[list[int]]]](dict)

    def add(self, row: int, column: int, text: str) -> Hashable:
        """Add a cell's formula, in row order. Returns the key for `repeat` to add a cell that shares it."""

        def offset(place: str) -> str | int:
            """A row or a column as its distance from this cell, unless a $ fixes it."""
            if place[0] == "$":
                return place
            return int(place) - row if place.isdecimal() else column_number(place) - column

        def relative(found: re.Match[str]) -> str:
            if not found[1]:
                return found[0]
            places = (offset(each) for each in found.groups() if each)
            return f"{'R' if found[2] else 'C'}{tuple(places)}"

        key = _REFERENCE.sub(relative, text)
        self._texts.setdefault(key, text)
        self.repeat(row, column, key)
        return key

    def add_array(self, cells: str, text: str) -> None:
        """One formula that gives the values of a whole range."""
        self._arrays.append((cells, text))

    def repeat(self, row: int, column: int, key: Hashable) -> None:
        stretches = self._stretches[key].setdefault(column, [])
        if stretches and stretches[-1][1] == row - 1:
            stretches[-1][1] = row
        else:
            stretches.append([row, row])

    def lines(self) -> Iterator[str]:
        """A line for each distinct formula, written as it stands in the first of its cells."""
        filled = ((", ".join(_ranges(self._stretches[key])), text) for key, text in self._texts.items())
        for cells, text in (*filled, *self._arrays):
            formula = _NEWER_FUNCTION.sub("", " ".join(text.splitlines()))
            yield notation.aside(f"Formula in {cells}", f"={formula}")


def _ranges(stretches: dict[int, list[list[int]]]) -> Iterator[str]:
    spans = defaultdict[tuple[int, int], list[list[int]]](list)
    for column in sorted(stretches):
        for top, bottom in stretches[column]:
            if (beside := spans[top, bottom]) and beside[-1][1] == column - 1:
                beside[-1][1] = column
            else:
                beside.append([column, column])
    boxes = ((top, left, bottom, right) for (top, bottom), each in spans.items() for left, right in each)
    for top, left, bottom, right in sorted(boxes):
        first, last = cell_name(top, left), cell_name(bottom, right)
        yield first if first == last else f"{first}:{last}"


def cell_name(row: int, column: int) -> str:
    return f"{column_name(column)}{row}"


def column_name(number: int) -> str:
    rest, last = divmod(max(number, 1) - 1, 26)
    return (column_name(rest) if rest else "") + chr(ord("A") + last)


@lru_cache(maxsize=1024)
def column_number(name: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - ord("A") + 1, name[:3].upper(), 0)
