"""Windows metafiles, which are lists of drawing commands ([MS-EMF] and [MS-WMF]).

Nothing here draws them. But a pasted screenshot is often a metafile of one bitmap, which is taken out.
"""

import struct
from collections.abc import Iterator

from ..containers import little_endian

_PLACEABLE, _PLACEABLE_BYTES, _WMF_HEADER_BYTES = b"\xd7\xcd\xc6\x9a", 22, 18
# For each record that draws a bitmap: where in it the bitmap is, or in EMF where its place is stated.
_WMF_BITMAPS = {0x0940: 22, 0x0B41: 26, 0x0F43: 28}
_EMF_BITMAPS = {76: 84, 77: 84, 80: 48, 81: 48}
# With less of the file in the bitmap, what is drawn beside it may be what matters.
_MIN_SHARE = 0.8


def kind(head: bytes) -> str:
    if head[:4] == b"\1\0\0\0" and head[40:44] == b" EMF":
        return "an EMF drawing"
    if head.startswith((_PLACEABLE, b"\1\0\x09\0", b"\2\0\x09\0")):
        return "a WMF drawing"
    return ""


def holds_bitmap(head: bytes, size: int) -> bool:
    return _main_record(head, size) is not None


def bitmap(data: bytes) -> bytes | None:
    """The bitmap as a BMP file, if the data is a metafile that holds little else."""
    if not kind(data) or not (found := _main_record(data, len(data))):
        return None
    code, span = found
    record = data[span]
    if code in _WMF_BITMAPS:
        return bmp(record[_WMF_BITMAPS[code] :])
    at = _EMF_BITMAPS[code]
    header, header_size, pixels, size = (little_endian(record, at + 4 * n, 4) for n in range(4))
    return bmp(record[header : header + header_size] + record[pixels : pixels + size], header_size)


def bmp(dib: bytes, pixels_at: int = 0) -> bytes:
    """Make a BMP file of a bitmap as Office keeps it, which lacks the file header."""
    header, depth, packing, colours = (little_endian(dib, *at) for at in ((0, 4), (14, 2), (16, 4), (32, 4)))
    palette = colours or (1 << depth if depth <= 8 else 0)
    masks = 12 if packing == 3 and header == 40 else 0
    start = min(pixels_at or header + masks + 4 * palette, len(dib))
    return b"BM" + struct.pack("<I4xI", 14 + len(dib), 14 + start) + dib


def _main_record(head: bytes, size: int) -> tuple[int, slice] | None:
    return next(
        (each for each in _bitmap_records(head) if each[1].stop - each[1].start > size * _MIN_SHARE), None
    )


def _bitmap_records(data: bytes) -> Iterator[tuple[int, slice]]:
    is_emf = data[40:44] == b" EMF"
    at = 0 if is_emf else _WMF_HEADER_BYTES + (_PLACEABLE_BYTES if data.startswith(_PLACEABLE) else 0)
    while at + 8 <= len(data):
        if is_emf:
            code, size = struct.unpack_from("<II", data, at)
        else:
            words, code = struct.unpack_from("<IH", data, at)
            size = 2 * words
        if code in (_EMF_BITMAPS if is_emf else _WMF_BITMAPS):
            yield code, slice(at, at + size)
        at += max(size, 6)
