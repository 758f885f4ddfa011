"""Write a form's check boxes and values among the words that label them."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from .geometry import Box
from .graphics import Graphics, Shape
from .words import Word, phrases

# How far a label may be from its check box, in heights of the label.
_LABEL_REACH = 2.5
_MAX_SQUARES = 500
_TICK = re.compile("[xX✓✔✗✘×\ue000-\uf8ff]")  # noqa: RUF001


class Form:
    """A page's lines, which its methods change."""

    def __init__(self, lines: list[list[Word]], is_rtl: bool) -> None:
        self._is_rtl = is_rtl
        self._lines = sorted(lines, key=lambda line: line[0].y)
        self._heights = [line[0].y for line in self._lines]
        self._taken: set[Word] = set()

    def lines_level_with(self, box: Box) -> list[list[Word]]:
        start = bisect_left(self._heights, box.bottom - box.height)
        near = self._lines[start : bisect_right(self._heights, box.top + box.height)]
        return [line for line in near if line and line[0].is_level(box)]

    def check(self, box: Box, is_checked: bool) -> bool:
        """Marks the label of a check box, if it has one."""
        if not (label := self._label(box)):
            return False
        for line in self.lines_level_with(box):  # the page may draw the box or its tick as a character
            line[:] = [word for word in line if len(word.text) > 1 or not box.holds(word)]
        self._taken.add(label)
        label.text, label.start = f"{mark(is_checked)} {label.text}", -1
        label.left = min(label.left, box.left)
        return True

    def place(self, box: Box, text: str) -> bool:
        """Writes a value into the nearest line at its height, if there is one."""
        lines = [line for line in self.lines_level_with(box) if box.height < 3 * line[0].height]
        if not lines or "\n" in text:
            return False
        # A label comes before its field, so a line that starts to the left is preferred.
        line = min(
            lines,
            key=lambda line: (
                line[0].left > box.left,
                max(line[0].left - box.right, box.left - line[-1].right),
            ),
        )
        word = Word(box.left, line[0].bottom, box.right, line[0].top, text)
        self._taken.add(word)
        line.insert(sum(each.left <= box.left for each in line), word)
        return True

    def check_drawn_boxes(self, graphics: Graphics, fields: list[Box]) -> None:
        """Mark check boxes that are only drawn.

        A form that was printed to PDF has only small squares, with or without strokes in them.
        """
        squares = [box for box in graphics.frames if 5 < box.width < 16 and abs(box.width - box.height) < 1]
        if self._is_rtl or len(squares) > _MAX_SQUARES:  # the words of a right-to-left line have no places
            return
        states = list(self._states(squares, graphics, fields))
        if len(states) > 1:
            for square, is_checked in states:
                self.check(square, is_checked)

    def _states(
        self, squares: list[Shape], graphics: Graphics, fields: list[Box]
    ) -> Iterator[tuple[Box, bool]]:
        """Each square and whether it is ticked, except a chart's keys and squares that hold a letter."""
        for square in {box.edges: box for box in squares}.values():
            words = [word for line in self.lines_level_with(square) for word in line if square.holds(word)]
            marks = [each for each in (*graphics.strokes, *graphics.images) if square.holds(each)]
            if (
                all(_TICK.fullmatch(word.text) for word in words)
                and all(each.width < 3 * square.width for each in marks)
                and not any(square.holds(each) for each in (*fields, *graphics.fills))
                and not any(square.touches(each, 1) and not square.holds(each) for each in squares)
            ):
                yield square, bool(words or marks)

    def _label(self, box: Box) -> Word | None:
        """The first word of the label to the right of a check box, or else of the one to its left."""
        lines = self.lines_level_with(box)
        right = [word for line in lines for word in line if word.x > box.right]
        after = min(right, key=lambda word: word.left, default=None)
        left = filter(None, ([word for word in line if word.x < box.left] for line in lines))
        before = max((phrases(words)[-1] for words in left), key=lambda phrase: phrase.right, default=None)
        if before and (before.text[-1] in ":?" or not self._taken.isdisjoint(before.words)):
            before = None  # a question, or another box's label
        room = box.left - before.right if before else math.inf
        # A label usually follows its box, so that side wins unless the other is much nearer.
        farthest = room / 2 if self._is_rtl else 2 * room + 2
        if (
            after
            and after not in self._taken
            and after.left - box.right < min(_LABEL_REACH * after.height, farthest)
        ):
            return after
        return before.words[0] if before and room < _LABEL_REACH * before.height else None


def mark(is_checked: bool) -> str:
    return "[x]" if is_checked else "[ ]"
