"""Put a line of Hebrew or Arabic into the order of reading, from where its glyphs lie.

PDFium turns each word round, but it misplaces punctuation and Latin words, and reverses ligatures too.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from .geometry import Box, Edges, bounding_edges
from .words import Word, is_gap

_RTL = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# PDFium leaves a ligature in order if the font gave it as one character: lam with an alef, and Allah.
_IN_ORDER = re.compile("\u0644[\u0622\u0623\u0625\u0627]|\u0627\u0644\u0644\u0647")
_LATIN_WORD = re.compile("[A-Za-z]+")
# Unicode's bidirectional classes: letters of each direction, digits, their separators, and their signs.
_CLASSES = {"L": "L", "R": "R", "AL": "R", "EN": "D", "AN": "D", "CS": "S", "ES": "S", "ET": "T"}
# Left-to-right runs in a reversed line: Latin words with the numbers that follow them, or a number alone.
_LTR_RUN = re.compile(r"[LD][^R]*L|L|T?D+(?:SD+)*T?")
_RTL_RUN = re.compile(r"R(?:[^L]*R)?")
# The smallest gap between two words, as a share of the line's height.
_SPACE = 0.1


@dataclass(slots=True, eq=False)
class _Glyph(Box):
    text: str
    start: int
    end: int


def has_rtl(text: str) -> bool:
    return bool(_RTL.search(text))


def is_mostly_rtl(text: str) -> bool:
    return 2 * len(_RTL.findall(text)) > sum(map(str.isalpha, text))


def cells(text: str, boxes: list[Edges], page_is_rtl: bool) -> list[Word]:
    """A line's cells from left to right, each as one word with its text in the order of reading."""
    found: list[list[_Glyph]] = []
    for glyph in _glyphs(text, boxes):
        if not found or is_gap(found[-1][-1], glyph):
            found.append([])
        found[-1].append(glyph)
    words = (Word(*bounding_edges(each), _read(_spaced(each), page_is_rtl).strip()) for each in found)
    return [word for word in words if word.text]


def _glyphs(text: str, boxes: list[Edges]) -> list[_Glyph]:
    """The glyphs from left to right, each with its vowel signs. A Latin word counts as one."""
    glyphs: list[_Glyph] = []
    signs: list[_Glyph] = []
    latin = {index: word.start() for word in _LATIN_WORD.finditer(text) for index in range(*word.span())}
    # The letters of a ligature share a box.
    for _, run in groupby(range(len(text)), lambda index: latin.get(index, boxes[index])):
        indexes = list(run)
        start, end = indexes[0], indexes[-1] + 1
        if (letters := text[start:end]).strip():
            box = (*boxes[start][:2], *boxes[end - 1][2:])
            is_reversed = has_rtl(letters) and not _IN_ORDER.fullmatch(letters)
            glyph = _Glyph(*box, letters[::-1] if is_reversed else letters, start, end)
            (signs if all(map(unicodedata.combining, letters)) else glyphs).append(glyph)
    if glyphs:
        for sign in signs:
            base = min(glyphs, key=lambda glyph: abs(glyph.x - sign.x))
            base.text += sign.text
    return sorted(glyphs or signs, key=lambda glyph: glyph.x)


def _spaced(glyphs: list[_Glyph]) -> list[str]:
    pieces = [glyphs[0].text]
    for left, right in pairwise(glyphs):
        is_apart = right.left - left.right > _SPACE * left.height
        is_one_word = left.start == right.end and has_rtl(left.text) and has_rtl(right.text)
        pieces += [" ", right.text] if is_apart and not is_one_word else [right.text]
    return pieces


def _read(pieces: list[str], page_is_rtl: bool) -> str:
    text = "".join(pieces)
    if is_mostly_rtl(text) or (page_is_rtl and has_rtl(text)):
        return _from_the_right(pieces)
    for run in _runs(_RTL_RUN, pieces):
        pieces[run] = [_from_the_right(pieces[run]), *[""] * (run.stop - run.start - 1)]
    return "".join(pieces)


def _from_the_right(pieces: list[str]) -> str:
    pieces = pieces[::-1]
    for run in _runs(_LTR_RUN, pieces):
        pieces[run] = pieces[run][::-1]
    # Some writers record a bracket's meaning and others its mirrored shape, so its place decides.
    text = re.sub(r"(?<!\S)[)\]](?=\w)", _mirrored, "".join(pieces))
    return re.sub(r"(?<=\S)[(\[](?!\w)", _mirrored, text)


def _mirrored(bracket: re.Match[str]) -> str:
    return {"(": ")", ")": "(", "[": "]", "]": "["}[bracket[0]]


def _runs(pattern: re.Pattern[str], pieces: list[str]) -> Iterator[slice]:
    classes = "".join(
        _CLASSES.get(unicodedata.bidirectional(piece.strip()[:1] or " "), "N") for piece in pieces
    )
    return (slice(*found.span()) for found in pattern.finditer(classes))
