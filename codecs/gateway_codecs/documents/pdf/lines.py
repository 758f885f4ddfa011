"""The words of a PDF page, line by line.

PDFium gives the characters in the order in which they were drawn, which is nearly always the order of
reading. Asking where one lies costs a call, so that is done for the ends of each word, and for more only
where a line runs from right to left, or a word may hold an exponent or a gap, or cross a rule.
"""

import math
import re
import unicodedata
from ctypes import addressof
from itertools import pairwise

import pypdfium2 as pdfium
from pypdfium2 import raw

from .. import notation
from . import bidi
from .geometry import Box, Edges, bounding_edges, turned
from .words import HYPHENS, Word, is_gap

_LINE = re.compile(rf"[^\s{HYPHENS}][^\r\n{HYPHENS}]*[{HYPHENS}]?")
_WORD = re.compile(r"\S+")
_LEADER = re.compile(r"\.{5,}|[.·](?: ?[.·]){4,}(?!\d)|…{3,}\.*")
_BROKEN_WORD = re.compile(rf"[{HYPHENS}\xad](?:\n(?=\w))?(\w*)")
_NUMBER = re.compile(r"[0-9][-−]?[0-9]+")  # noqa: RUF001
# The average character of a word is narrower than this, as a share of its height.
_SPREAD = 0.6
_DOUBLED = re.compile(r"(\S)\1(\S)\2")
# Ligatures, the shapes of Arabic letters, and the radicals that some fonts give for Chinese characters.
_SHAPES = re.compile("[\u2f00-\u2fd5\ufb00-\ufdff\ufe70-\ufefc]+")
# TeX draws an accent and then its letter.
_ACCENTS = {"\xa8": "\u0308", "\xb4": "\u0301", "\u02c6": "\u0302", "\u02dc": "\u0303", "\u02c7": "\u030c"}
_ACCENTED = re.compile("[\xa8\xb4\u02c6][aeiouAEIOU]|\u02dc[anoANO]|\u02c7[cersnzCERSNZ]")


class Characters:
    """A page's text. Places are given as if the page were turned so that most of it is level."""

    def __init__(self, layer: pdfium.PdfTextPage) -> None:
        self._handle, self._rectangle = layer.raw, raw.FS_RECTF()
        count = layer.count_chars()
        self.text: str = layer.get_text_range(errors="replace")
        if len(self.text) != count:  # some were left out or paired, and positions must match
            codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
            self.text = "".join(chr(code if code < 0x110000 else 0xFFFD) for code in codes)
        sample = [index for index in range(0, count, count // 31 + 1) if not self.text[index].isspace()]
        turns = list(map(self._turns, sample))
        self.turns = max(range(4), key=turns.count)
        self._has_rtl = not self.text.isascii() and bidi.has_rtl(self.text)
        self.is_rtl = self._has_rtl and bidi.is_mostly_rtl(self.text)

    def edges(self, index: int) -> Edges:
        raw.FPDFText_GetLooseCharBox(self._handle, index, found := self._rectangle)
        edges = found.left, found.bottom, found.right, found.top
        return turned(edges, self.turns) if self.turns else edges

    def lines(self) -> list[list[Word]]:
        """The words of each line.

        PDFium also breaks a line where its baseline shifts, and such pieces are joined again.
        """
        text = _LEADER.sub(lambda found: " " * len(found[0]), self._with_exponents())
        lines: list[list[Word]] = []
        seen: dict[str, list[Word]] = {}
        for found in _LINE.finditer(text):
            words = self._words(text, *found.span())
            # Bold is faked by printing a line again, a little to the side.
            twins = seen.setdefault(found[0].rstrip(), [])
            if not words or any(_is_overprinted(twin, words[0]) for twin in twins[-8:]):
                continue
            twins.append(words[0])
            if lines and _continues(lines[-1], words):
                lines[-1] += words
            else:
                lines.append(words)
        if self._has_rtl:
            return [self._reordered(line) for line in lines]
        return lines

    def split_at(self, word: Word, x: float) -> list[Word]:
        """Split a word at `x` if it is really the words of two full cells that meet there."""
        if word.start >= 0:
            for at in range(1, len(word.text)):
                before, after = Box(*self.edges(word.start + at - 1)), Box(*self.edges(word.start + at))
                if before.x < x <= after.x and (
                    after.left - before.right > 0.05 * word.height or self._starts_an_object(word.start + at)
                ):
                    return [
                        Word(word.left, word.bottom, before.right, word.top, word.text[:at], word.start),
                        Word(after.left, word.bottom, word.right, word.top, word.text[at:], word.start + at),
                    ]
        return [word]

    def _starts_an_object(self, index: int) -> bool:
        one, other = (raw.FPDFText_GetTextObject(self._handle, each) for each in (index - 1, index))
        return bool(one and other) and addressof(one.contents) != addressof(other.contents)

    def _turns(self, index: int) -> int:
        return round(float(raw.FPDFText_GetCharAngle(self._handle, index)) / (math.pi / 2)) % 4

    def _words(self, text: str, start: int, end: int) -> list[Word]:
        words: list[Word] = []
        is_upright = self._turns(start) == self.turns
        for found in _WORD.finditer(text, start, end):
            first, last = found.span()
            one, other = self.edges(first), self.edges(last - 1)
            if is_upright and one[0] <= other[0]:
                word = Word(one[0], one[1], other[2], one[3], found[0], first)
            else:
                word = Word(*bounding_edges((Box(*one), Box(*other))), found[0], first, is_upright)
            if _DOUBLED.match(word.text):
                word = self._undoubled(word)
            if words and words[-1].text == word.text and _is_overprinted(words[-1], word):
                continue
            if word.right - word.left > (_SPREAD * (last - first) + 0.3) * (word.top - word.bottom):
                words += self._split_at_gaps(word)
            else:
                words.append(word)
        return words

    def _split_at_gaps(self, word: Word) -> list[Word]:
        """Split a word at its gaps. PDFium puts no space where letter spacing leads to the next cell."""
        if word.start < 0 or not word.is_upright or not word.text.isascii():
            return [word]
        boxes = [Box(*self.edges(word.start + at)) for at in range(len(word.text))]
        gaps = [at for at in range(1, len(boxes)) if is_gap(boxes[at - 1], boxes[at])]
        return [
            Word(*bounding_edges(boxes[start:end]), word.text[start:end], word.start + start)
            for start, end in pairwise([0, *gaps, len(boxes)])
        ]

    def _undoubled(self, word: Word) -> Word:
        """Drop letters that are printed twice, which is another way to fake bold."""
        letters = [Word(*self.edges(index), letter) for index, letter in enumerate(word.text, word.start)]
        kept = letters[:1]
        for letter in letters[1:]:
            if letter.text != kept[-1].text or not _is_overprinted(kept[-1], letter):
                kept.append(letter)
        if len(kept) == len(letters):
            return word
        return Word(*word.edges, "".join(letter.text for letter in kept), is_upright=word.is_upright)

    def _reordered(self, line: list[Word]) -> list[Word]:
        if not any(bidi.has_rtl(word.text) for word in line) or min(word.start for word in line) < 0:
            return line
        start, end = line[0].start, line[-1].start + len(line[-1].text)
        boxes = list(map(self.edges, range(start, end)))
        return bidi.cells(re.sub(r"\s", " ", self.text[start:end]), boxes, self.is_rtl) or line

    def _with_exponents(self) -> str:
        """The text at the same length, with the raised end of a number written as such."""

        def with_exponent(found: re.Match[str]) -> str:
            _, bottom, _, top = self.edges(found.start())

            def is_raised(index: int) -> bool:
                _, low, _, high = self.edges(index)
                return 0.2 < (low - bottom) / (top - bottom or 1) < 0.8 and high - low < 0.9 * (top - bottom)

            if not is_raised(found.end() - 1):
                return found[0]
            split = next(filter(is_raised, range(*found.span()))) - found.start()
            return found[0][:split] + notation.superscript(found[0][split:])

        return _NUMBER.sub(with_exponent, self.text)


def _is_overprinted(one: Word, other: Word) -> bool:
    near = min(0.1 * one.height, 0.4 * one.width)
    return abs(one.left - other.left) < near and abs(one.bottom - other.bottom) < near


def _continues(line: list[Word], words: list[Word]) -> bool:
    return (
        words[0].left >= line[-1].right - 1
        and line[-1].is_upright
        and words[0].is_upright
        and line[-1].is_level(words[0])
        and line[0].is_level(words[-1])
    )


def normalized(text: str) -> str:
    """Rejoin broken words, and write ligatures and accents as Unicode has them."""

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
