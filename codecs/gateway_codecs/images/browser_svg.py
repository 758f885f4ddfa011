"""Rewrite the parts of an SVG that only a browser draws, so that librsvg draws them too."""

import html
import re
import textwrap
from html.entities import html5

_ENTITY = re.compile(rb"&(?!(?:lt|gt|amp|quot|apos);)([A-Za-z][A-Za-z0-9]{1,30};)")
_FOREIGN = re.compile(rb"<foreignObject\b([^<>]*+)(?<!/)>((?:[^<]++|<(?!/?foreignObject))*+)</foreignObject>")
_NUMBER = re.compile(rb"""\s(x|y|width|height)=["'](-?[0-9]{1,6}(?:\.[0-9]*)?)(?:px)?["']""")
_TRANSFORM = re.compile(rb"""\stransform=(?:"[^"]*"|'[^']*')""")
_BREAK = re.compile(r"<br\b[^<>]*>|</(?:p|div|li)>", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
_FONT_SIZE, _LINE_HEIGHT = 14, 21


def portable(svg: bytes) -> bytes:
    if b"<!ENTITY" not in svg:
        svg = _ENTITY.sub(_numeric_entity, svg)
    return _FOREIGN.sub(_as_text, svg)


def _numeric_entity(entity: re.Match[bytes]) -> bytes:
    """Write one of HTML's named entities, such as `&nbsp;`, by number, since XML does not know the name."""
    characters = html5.get(entity[1].decode(), "")
    return b"".join(b"&#%d;" % ord(character) for character in characters) or entity[0]


def _as_text(foreign: re.Match[bytes]) -> bytes:
    """Turn a box of HTML, as Mermaid writes each label, into SVG text.

    A box without a size, as in draw.io, is left alone because it has a fallback.
    """
    box = {name: float(number) for name, number in _NUMBER.findall(foreign[1])}
    width, height = box.get(b"width"), box.get(b"height")
    if not (width and height):
        return foreign[0]
    paragraphs = _BREAK.split(foreign[2].decode(errors="replace"))
    lines = [line for each in paragraphs if (line := " ".join(html.unescape(_TAG.sub("", each)).split()))]
    if height >= _LINE_HEIGHT * (len(lines) + 1):  # the browser had to wrap it
        lines = [part for line in lines for part in textwrap.wrap(line, max(int(2 * width / _FONT_SIZE), 1))]
    x = box.get(b"x", 0) + width / 2
    top = box.get(b"y", 0) + (height - _LINE_HEIGHT * (len(lines) - 1)) / 2 + _FONT_SIZE / 3
    texts = "".join(
        f'<text x="{x}" y="{top + number * _LINE_HEIGHT}" text-anchor="middle" font-family="sans-serif" '
        f'font-size="{_FONT_SIZE}" fill="#333" stroke="none">{html.escape(line)}</text>'
        for number, line in enumerate(lines)
    )
    transform = _TRANSFORM.search(foreign[1])
    return b"<g%b>%b</g>" % (transform[0] if transform else b"", texts.encode("ascii", "xmlcharrefreplace"))
