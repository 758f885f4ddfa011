"""Words with their places, and the phrases that wide gaps part them into."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from .geometry import Box, bounding_edges

# PDFium puts one of these for a hyphen that ends a line, and no line break after it.
HYPHENS = "\x02\ufffe"
UNSPACED = re.compile("[\u3001\u3040-\u30ff\u3400-\u9fff\uff0c]{2}")
"""Two characters of a script whose lines break within words."""
# The smallest gap between two cells, as a share of the line's height.
_GAP = 0.9
_NUMERIC = re.compile(r"[\W_]*\d[\d\W]*[a-zA-Z]?\W*|[-–—−.…*†‡#%]{1,3}|[nN][./]?[aA]\.?|[ivx]{1,5}")  # noqa: RUF001
_LIST_MARKER = re.compile(r"[^\w\s]|o|\(?\w{1,3}[.)]|\[\d+\]|\d+(?:\.\d+)+\.")
_CURRENCIES = frozenset("$€£¥")


@dataclass(slots=True, eq=False)
class Word(Box):
    text: str
    start: int = -1
    """Its place among the page's characters, if its text is theirs one for one."""
    is_upright: bool = True


@dataclass(slots=True, eq=False)
class Phrase(Box):
    words: list[Word]

    @classmethod
    def of(cls, words: list[Word]) -> "Phrase":
        return cls(*bounding_edges(words), words)

    @property
    def text(self) -> str:
        return " ".join([word.text for word in self.words])

    @property
    def is_numeric(self) -> bool:
        return len(self.words) < 5 and is_numeric(self.text)

    @property
    def is_prose(self) -> bool:
        """Whether it is as long as a line of running text."""
        return len(self.words) > 4 and self.width > 11 * self.height


def is_numeric(text: str) -> bool:
    """A number, or a sign that stands for one in a table."""
    return bool(_NUMERIC.fullmatch(text))


def is_gap(before: Box, after: Box) -> bool:
    return after.left - before.right > _GAP * max(before.height, after.height)


def phrases(line: list[Word]) -> list[Phrase]:
    """A line's words, parted where they are further apart than those of prose."""
    found, start = [], 0
    for index, (before, after) in enumerate(pairwise(line), 1):
        room = after.left - before.right
        if (room > 0.35 * (before.top - before.bottom) or after.right < before.left) and _are_apart(
            before, after, is_first=index == 1
        ):
            found.append(Phrase.of(line[start:index]))
            start = index
    return [*found, Phrase.of(line[start:])] if line else []


def _are_apart(before: Word, after: Word, is_first: bool) -> bool:
    if not before.is_upright:
        return False
    room = (after.left - before.right) / (max(before.height, after.height) or 1)
    if is_numeric(after.text):
        if before.text in _CURRENCIES:
            return False
        if is_numeric(before.text) and before.text[-1] != ",":
            return True
    elif is_first and room < 4 and _LIST_MARKER.fullmatch(before.text):
        return False
    # Justified prose has its widest spaces after punctuation.
    return room < 0 or room > (2.5 * _GAP if before.text[-1] in ".,;:?!" else _GAP)


def joined(lines: Iterable[str]) -> str:
    """Join the lines of a cell that wraps."""
    text = ""
    for line in lines:
        is_broken = not text or text[-1] in HYPHENS or UNSPACED.fullmatch(text[-1] + line[:1])
        text += line if is_broken else f" {line}"
    return text
