"""Turn a Windows metafile, which is a list of drawing commands ([MS-EMF] and [MS-WMF]), into a BMP or an SVG.

Office keeps pasted charts, equations and screenshots in them, and the previews of embedded objects.
"""

import html
import re
import struct
from collections.abc import Iterator
from functools import reduce
from operator import xor

from . import symbol_fonts
from .containers import little_endian
from .types import Damaged, TooLarge, Unsupported

_PLACEABLE, _PLACEABLE_BYTES, _WMF_HEADER_BYTES = b"\xd7\xcd\xc6\x9a", 22, 18
_SAVE_STATE, _MAP_MODE, _WINDOW_SIZE, _VIEWPORT_SIZE = 0x001E, 0x0103, 0x020C, 0x020E
_STRETCH_BLOCK, _STRETCH_BITMAP = 0x0B41, 0x0F43
_STRETCH_TO_FIT = 8
_END = b"\3\0\0\0\0\0"
_WMF_EDGE = 1000
# For each record that draws a bitmap: where in it the bitmap is, or in EMF where its place is stated.
_WMF_BITMAPS = {0x0940: 22, _STRETCH_BLOCK: 26, _STRETCH_BITMAP: 28}
_EMF_BITMAPS = {76: 84, 77: 84, 80: 48, 81: 48}
# Beside a smaller bitmap, such as an icon, what is drawn may be what matters.
_MIN_SHARE, _MIN_BITMAP_BYTES = 0.8, 100_000
_TEXT = re.compile(r'(<text [^>]*?font-family=")([^"]*)("[^>]*>)([^<]*)')

_ONLY_BITMAP = "This is the bitmap inside a drawing, without any words or lines that are drawn over it."
_INCOMPLETE = "Some of it, such as a fill or an inner picture, may not be drawn."
_SIGNS_AS_LETTERS = "Its Greek letters and signs may be drawn as other letters."


def convert(data: bytes) -> tuple[bytes, tuple[str, ...]]:
    """The picture, and remarks on what it lacks."""
    min_size = max(len(data) * _MIN_SHARE, _MIN_BITMAP_BYTES)
    for code, span in _records(data):
        if span.stop - span.start > min_size and (bitmap := _bitmap(code, data, span)):
            return bitmap, (_ONLY_BITMAP,)
    return _drawn(data)


def bmp(dib: bytes, pixels_at: int = 0) -> bytes:
    """Make a BMP file of a bitmap as Office keeps it, which lacks the file header."""
    header, depth, packing, colours = (little_endian(dib, *at) for at in ((0, 4), (14, 2), (16, 4), (32, 4)))
    palette = colours or (1 << depth if depth <= 8 else 0)
    masks = 12 if packing == 3 and header == 40 else 0
    start = min(pixels_at or header + masks + 4 * palette, len(dib))
    return b"BM" + struct.pack("<I4xI", 14 + len(dib), 14 + start) + dib


def _bitmap(code: int, data: bytes, span: slice) -> bytes | None:
    """The bitmap that a record draws, at its own resolution."""
    record = data[span]
    if not _is_emf(data):
        return bmp(record[_WMF_BITMAPS[code] :]) if code in _WMF_BITMAPS else None
    if code not in _EMF_BITMAPS:
        return None
    at = _EMF_BITMAPS[code]
    header, header_size, pixels, size = (little_endian(record, at + 4 * n, 4) for n in range(4))
    return bmp(record[header : header + header_size] + record[pixels : pixels + size], header_size)


def _drawn(data: bytes) -> tuple[bytes, tuple[str, ...]]:
    try:
        import metafile_render
    except ImportError:
        raise Unsupported("no decoder for Windows drawings on this platform") from None

    playable, size = (data, None) if _is_emf(data) else _playable(data)
    try:
        result = metafile_render.render_metafile(playable, output_format="svg", size_hint=size)
    except metafile_render.MetafileResourceLimitError:
        raise TooLarge("the drawing is too complex") from None
    except metafile_render.MetafileError:  # it also calls some sound files malformed
        raise Unsupported("the drawing has commands that cannot be drawn, or none at all") from None
    svg, texts = _TEXT.subn(_with_signs, result.data.decode())
    remarks = [_INCOMPLETE] if result.partial else []
    # What SVG cannot express comes as one bitmap, with the text already in it.
    if not texts and any("Symbol".encode(each) in data for each in ("ascii", "utf-16-le")):
        remarks.append(_SIGNS_AS_LETTERS)
    return svg.encode(), tuple(remarks)


def _playable(wmf: bytes) -> tuple[bytes, tuple[int, int] | None]:
    """The WMF in the frame that a program would set up before playing it, and the size to draw it at.

    Without one the library shrinks some drawings to a pixel, and crops the text of others.
    """
    width, height = shape = _window(wmf)
    if not (width and height):
        return wmf, None
    body = struct.pack("<IHHIH2H", 4, _MAP_MODE, _STRETCH_TO_FIT, 5, _VIEWPORT_SIZE, height, width)
    body += b"".join(_supported(code, wmf[span]) for code, span in _records(wmf)) + _END
    if wmf.startswith(_PLACEABLE):
        left, top, right, bottom = struct.unpack_from("<4h", wmf, 6)
        shape, wmf = (abs(right - left) or 1, abs(bottom - top) or 1), wmf[_PLACEABLE_BYTES:]
    placeable = struct.pack("<4s6x3H4x", _PLACEABLE, width, height, 1440)
    checksum, words = reduce(xor, struct.unpack("<10H", placeable)), (_WMF_HEADER_BYTES + len(body)) // 2
    header = struct.pack("<H6sI8s", checksum, wmf[:6], words, wmf[10:_WMF_HEADER_BYTES])
    across, down = (max(1, each * _WMF_EDGE // max(shape)) for each in shape)
    return placeable + header + body, (across, down)


def _window(wmf: bytes) -> tuple[int, int]:
    """The drawing's size in its own units. One that is set after saving the state is an inner one."""
    width = height = 0
    for code, span in _records(wmf):
        if code == _SAVE_STATE and width:
            break
        if code == _WINDOW_SIZE:
            height, width = (min(abs(each), 0x7FFF) for each in struct.unpack_from("<2h", wmf[span], 6))
    return width, height


def _supported(code: int, record: bytes) -> bytes:
    """The library skips one record that draws a bitmap, but plays its twin, which has one more field."""
    if code != _STRETCH_BLOCK or len(record) <= _WMF_BITMAPS[_STRETCH_BITMAP]:
        return record
    return struct.pack("<IH4s2x", len(record) // 2 + 1, _STRETCH_BITMAP, record[6:10]) + record[10:]


def _with_signs(text: re.Match[str]) -> str:
    """Rewrite a text in a symbol font, which few machines have, in Unicode."""
    start, font, rest, codes = text.groups()
    if font not in symbol_fonts.SIGNS:
        return text[0]

    def sign(code: str) -> str:
        is_unicode = code == " " or "\u0100" <= code < "\ue000"
        return code if is_unicode else symbol_fonts.sign(font, ord(code)) or "\ufffd"

    return f"{start}serif{rest}{html.escape(''.join(map(sign, html.unescape(codes))))}"


def _is_emf(data: bytes) -> bool:
    return data[40:44] == b" EMF"


def _records(data: bytes) -> Iterator[tuple[int, slice]]:
    is_emf = _is_emf(data)
    at = 0 if is_emf else _WMF_HEADER_BYTES + (_PLACEABLE_BYTES if data.startswith(_PLACEABLE) else 0)
    while at + (8 if is_emf else 6) <= len(data):
        if is_emf:
            code, size = struct.unpack_from("<II", data, at)
        else:
            words, code = struct.unpack_from("<IH", data, at)
            size = 2 * words
        if not code:  # a WMF's end, after which there may be padding
            return
        if size < 6 or at + size > len(data):
            raise Damaged("the drawing is cut short or corrupt")
        yield code, slice(at, at + size)
        at += size
