"""Tell when an SVG has characters that no installed font has. librsvg draws a box for each, in silence."""

import math
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from xml.parsers import expat

import pyvips
from pyvips import Image

from ..charsets import decode

_REMARK = "Some of its text is drawn as boxes or not at all, because no installed font has those characters."
_MAX_TRIALS = 1000  # about 0.2 s
_NOT_DRAWN = re.compile(r"display\W+none|visibility\W+hidden|systemLanguage")
# No font has these. A box holds its character's number, in four digits or in six.
_UNASSIGNED, _UNASSIGNED_ASTRAL = "\u0378", "\U000dfffd"


def font_remarks(svg: bytes) -> tuple[str, ...]:
    # A font that has one ASCII letter has them all. Spaces, controls and marks have no shape of their own.
    characters = sorted(
        {
            "a" if character.isascii() else character
            for character in _drawn_characters(svg)
            if not unicodedata.category(character).startswith(("Z", "M", "Cc", "Cf"))
        }
    )
    step = math.ceil(len(characters) / _MAX_TRIALS) or 1
    return (_REMARK,) if any(map(_has_no_font, characters[::step])) else ()


def _drawn_characters(svg: bytes) -> set[str]:
    """The characters in `text` elements, except tooltips, hidden text and text for another language."""
    characters: set[str] = set()
    states = ["outside"]

    def start(name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if states[-1] == "hidden" or tag in ("title", "desc") or _NOT_DRAWN.search(str(attributes)):
            states.append("hidden")
        else:
            states.append("text" if tag == "text" else states[-1])

    def add(text: str) -> None:
        if states[-1] == "text":
            characters.update(text)

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.CharacterDataHandler = start, add
    parser.EndElementHandler = lambda _: states.pop()
    with suppress(expat.ExpatError):  # whether it is sound is for librsvg to say
        parser.Parse(decode(svg).text, True)
    return characters


def _has_no_font(character: str) -> bool:
    """Whether the character is drawn as a box.

    librsvg and `Image.text` both draw with Pango, whose boxes all have the same frame.
    """
    frame = _frame(character)
    return frame == _frame(_UNASSIGNED if character <= "\uffff" else _UNASSIGNED_ASTRAL)


@lru_cache(maxsize=_MAX_TRIALS)
def _frame(character: str) -> tuple[int, int, bytes] | None:
    """The size and top row of the drawn character. None for a blank, or if there is no font at all."""
    try:
        ink = Image.text(f"&#{ord(character)};", font="sans 40")
    except pyvips.Error:
        return None
    return ink.width, ink.height, bytes(pyvips.Region.new(ink).fetch(0, 0, ink.width, 1))
