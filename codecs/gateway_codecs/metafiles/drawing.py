"""Draw a metafile as an SVG with metafile-render, and say what the result lacks."""

import html
import re
import struct

from .. import symbol_fonts
from ..types import Damaged, TooLarge, Unsupported
from . import emf, wmf

# The longer edge of a WMF in pixels, since it has no size of its own.
EDGE = 1000
_CROWDED_EDGE = 2000
_ROOT_SIZE = re.compile(r'width="\d+" height="\d+"')
_TEXT = re.compile(r'(<text [^>]*?font-family=")([^"]*)("[^>]*>)([^<]*)')
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SYMBOL_FONT = re.compile(rb"S\0?y\0?m\0?b\0?o\0?l", re.IGNORECASE)

_INCOMPLETE = "Some of it, such as a fill or an inner picture, may not be drawn."
_SIGNS_AS_LETTERS = "Its Greek letters and signs may be drawn as other letters."
_COARSE = "It has so many parts that it is drawn coarsely."


def draw(data: bytes) -> tuple[bytes, tuple[str, ...]]:
    try:
        import metafile_render
    except ImportError:
        raise Unsupported("no decoder for Windows drawings on this platform") from None

    try:
        if emf.is_emf(data):
            playable, size = emf.playable(data), None
        else:
            playable, size = wmf.playable(data), _scaled(wmf.shape(data), EDGE)
        result = metafile_render.render_metafile(playable, output_format="svg", size_hint=size)
    except metafile_render.MetafileResourceLimitError:
        raise TooLarge("the drawing is too complex") from None
    except metafile_render.MetafileError:  # it also calls some sound files malformed
        raise Unsupported("the drawing has commands that cannot be drawn, or none at all") from None
    except (struct.error, OverflowError):
        raise Damaged("the drawing is corrupt") from None

    svg = _TEXT.sub(_with_signs, _NOT_IN_XML.sub("", result.data.decode()))
    remarks = [_INCOMPLETE] if result.partial else []
    # What SVG cannot express comes as one bitmap, with the text already in it.
    is_bitmap = "<text " not in svg and "<path " not in svg
    if is_bitmap and _SYMBOL_FONT.search(data):
        remarks.append(_SIGNS_AS_LETTERS)
    # The more commands there are, the smaller the library makes its canvas.
    shape = result.width, result.height
    if max(shape) < _CROWDED_EDGE and any(each.code == "canvas_downscaled" for each in result.diagnostics):
        if is_bitmap:
            remarks.append(_COARSE)
        elif larger := _scaled(shape, _CROWDED_EDGE):
            svg = _ROOT_SIZE.sub('width="{}" height="{}"'.format(*larger), svg, count=1)
    return svg.encode(), tuple(remarks)


def _scaled(shape: tuple[int, int], edge: int) -> tuple[int, int] | None:
    if not all(shape):
        return None
    width, height = (max(1, each * edge // max(shape)) for each in shape)
    return width, height


def _with_signs(text: re.Match[str]) -> str:
    """Rewrite a text in a symbol font, which few machines have, in Unicode."""
    start, font, rest, codes = text.groups()
    if font.casefold() not in symbol_fonts.SIGNS:
        return text[0]

    def sign(code: str) -> str:
        is_unicode = code == " " or "\u0100" <= code < "\ue000"
        return code if is_unicode else symbol_fonts.sign(font, ord(code)) or "\ufffd"

    return f"{start}serif{rest}{html.escape(''.join(map(sign, html.unescape(codes))))}"
