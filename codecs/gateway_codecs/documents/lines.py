"""The text of a PDF page, line by line.

PDFium gives the characters in the order in which they were drawn, which is nearly always the order of
reading. Asking where one lies costs a call, so that is done for the ends of each line, and for more only
where a line may be a table's row, runs from right to left or may hold an exponent.
"""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import pypdfium2 as pdfium
from pypdfium2 import raw

from . import bidi, notation
from .columns import Box, Cell, is_gap, tabulated

# PDFium puts one of these for a hyphen that ends a line, and no line break after it.
_HYPHENS = "\x02\ufffe"
_LINE = re.compile(rf"[^\s{_HYPHENS}][^\r\n{_HYPHENS}]*[{_HYPHENS}]?")
_BROKEN_WORD = re.compile(rf"[{_HYPHENS}\xad]\n?(\w*)")
# The average character of prose is narrower than this, as a share of the line's height.
_SPREAD = 0.5
_LIST_MARKER = re.compile(r"[^\w\s]|o|\(?\w{1,3}[.)]|\[\d+\]|\d+(?:\.\d+)+\.")
_NUMBER = re.compile(r"[0-9][-−]?[0-9]+")  # noqa: RUF001
# Ligatures, the shapes of Arabic letters, and the radicals that some fonts give for Chinese characters.
_SHAPES = re.compile("[\u2f00-\u2fd5\ufb00-\ufdff\ufe70-\ufefc]+")
# TeX draws an accent and then its letter.
_ACCENTS = {"\xa8": "\u0308", "\xb4": "\u0301", "\u02c6": "\u0302", "\u02dc": "\u0303", "\u02c7": "\u030c"}
_ACCENTED = re.compile("[\xa8\xb4\u02c6][aeiouAEIOU]|\u02dc[anoANO]|\u02c7[cersnzCERSNZ]")
_UNSPACED = re.compile("[\u3001\u3040-\u30ff\u3400-\u9fff\uff0c]{2}")
_FULL_LINE = 15


@dataclass(slots=True)
class _Line:
    start: int
    end: int
    first: Box
    last: Box


class _Characters:
    def __init__(self, layer: pdfium.PdfTextPage) -> None:
        self._handle, self._rectangle = layer.raw, raw.FS_RECTF()
        count = layer.count_chars()
        self.text: str = layer.get_text_range(errors="replace")
        if len(self.text) != count:  # some were left out or paired, and positions must match
            codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
            self.text = "".join(chr(code if code < 0x110000 else 0xFFFD) for code in codes)
        angles = sorted(raw.FPDFText_GetCharAngle(self._handle, count * n // 6) for n in range(1, 6))
        self._turns = round(angles[2] / (math.pi / 2)) % 4 if count else 0

    def box(self, index: int) -> Box:
        """As if the page were turned so that most of its text is level."""
        raw.FPDFText_GetLooseCharBox(self._handle, index, found := self._rectangle)
        box = found.left, found.bottom, found.right, found.top
        for _ in range(self._turns):
            box = -box[3], box[0], -box[1], box[2]
        return box


def page_text(layer: pdfium.PdfTextPage) -> str:
    characters = _Characters(layer)
    lines = list(_lines(characters))
    text = characters.text
    raised = _with_exponents(characters)
    has_rtl = not text.isascii() and bidi.has_rtl(text)
    is_rtl = has_rtl and bidi.is_mostly_rtl(text)

    def cells(line: _Line, is_suspect: bool) -> list[Cell]:
        words = raised[line.start : line.end]
        if has_rtl and bidi.has_rtl(words):
            boxes = list(map(characters.box, range(line.start, line.end)))
            return bidi.cells(words.replace("\r", " ").replace("\n", " "), boxes, is_rtl)
        if is_suspect and _is_level(line.first, line.last):
            return _cells(characters, line, words)
        return [Cell(line.first[0], line.last[2], words.replace("\r\n", " "))]

    rows = [cells(line, _is_spread(line)) for line in lines]
    # A row full of long words is as dense as prose, and is found by its neighbour.
    pairs = list(pairwise(range(len(rows))))
    for known, beside in (*pairs, *((below, above) for above, below in reversed(pairs))):
        if len(rows[known]) > 1 and len(rows[beside]) == 1:
            rows[beside] = cells(lines[beside], True)
    return _spelled("\n".join(tabulated(rows if text.isascii() else _unwrapped(rows), is_rtl)))


def _lines(characters: _Characters) -> Iterator[_Line]:
    """PDFium also breaks a line where its baseline shifts, and such pieces are joined again."""
    line = None
    for found in _LINE.finditer(characters.text):
        start, end = found.start(), found.start() + len(found[0].rstrip())
        first, last = characters.box(start), characters.box(end - 1)
        if (
            line
            and _is_level(line.last, first)
            and _is_level(line.first, last)
            and first[0] >= line.last[2] - 1
        ):
            line.end, line.last = end, last
            continue
        if line:
            yield line
        line = _Line(start, end, first, last)
    if line:
        yield line


def _is_level(one: Box, other: Box) -> bool:
    overlap = min(one[3], other[3]) - max(one[1], other[1])
    return overlap > min(one[3] - one[1], other[3] - other[1]) / 2


def _is_spread(line: _Line) -> bool:
    return line.last[2] - line.first[0] > _SPREAD * (line.end - line.start) * (line.first[3] - line.first[1])


def _cells(characters: _Characters, line: _Line, words: str) -> list[Cell]:
    cells: list[Cell] = []
    start, left = 0, line.first[0]
    for space in re.finditer(r"\s+", words):
        end, following = space.span()
        before, after = characters.box(line.start + end - 1), characters.box(line.start + following)
        # Justified prose has its widest spaces after punctuation.
        least = 2.5 if words[end - 1] in ".,;:?!" else 1
        is_apart = is_gap(before, after, least) or (after[2] < left and _is_level(before, after))
        if is_apart and (cells or not _LIST_MARKER.fullmatch(words, 0, end)):
            cells.append(Cell(left, before[2], notation.one_line(words[start:end])))
            start, left = following, after[0]
    return sorted([*cells, Cell(left, line.last[2], notation.one_line(words[start:]))])


def _with_exponents(characters: _Characters) -> str:
    """The text at the same length, with the raised end of a number written as such."""

    def mended(found: re.Match[str]) -> str:
        _, bottom, _, top = characters.box(found.start())

        def is_raised(index: int) -> bool:
            _, low, _, high = characters.box(index)
            return 0.2 < (low - bottom) / (top - bottom or 1) < 0.8 and high - low < 0.9 * (top - bottom)

        if not is_raised(found.end() - 1):
            return found[0]
        split = next(filter(is_raised, range(*found.span()))) - found.start()
        return found[0][:split] + notation.raised(found[0][split:])

    return _NUMBER.sub(mended, characters.text)


def _unwrapped(rows: list[list[Cell]]) -> list[list[Cell]]:
    """Chinese and Japanese lines break within words, so a full line is joined to the next."""
    joined = rows[:1]
    for above, row in pairwise(rows):
        end, cell = above[-1], row[0]
        is_full = len(above) == len(row) == 1 and len(end.text) >= _FULL_LINE and end.right >= cell.right - 5
        if is_full and _UNSPACED.fullmatch(end.text[-1:] + cell.text[:1]):
            joined[-1] = [cell._replace(text=joined[-1][0].text + cell.text)]
        else:
            joined.append(row)
    return joined


def _spelled(text: str) -> str:
    def rejoined(found: re.Match[str]) -> str:
        """The hyphen stays before a capital or a digit, and in a word that has it elsewhere on the page."""
        before = re.split(r"\W", text[max(0, found.start() - 30) : found.start()])[-1]
        is_break = found[1][:1].islower() and before[-1:].isalpha() and f"{before}-{found[1]}" not in text
        return found[1] if is_break else f"-{found[1]}"

    if text.isascii() and "\x02" not in text:
        return text
    text = _BROKEN_WORD.sub(rejoined, text)
    text = _ACCENTED.sub(
        lambda found: unicodedata.normalize("NFC", found[0][1] + _ACCENTS[found[0][0]]), text
    )
    text = _SHAPES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
