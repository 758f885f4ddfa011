"""Take the bitmap out of a metafile that holds little else, at its own resolution."""

import struct

from ..containers import little_endian
from . import emf, wmf

_MIN_SHARE = 0.8


def main_bitmap(data: bytes) -> bytes | None:
    is_emf = emf.is_emf(data)
    records = emf.records(data) if is_emf else wmf.records(data)
    for code, record in records:
        if len(record) <= len(data) * _MIN_SHARE:
            continue
        if is_emf and code in emf.BITMAP_PLACE_AT:
            at = emf.BITMAP_PLACE_AT[code]
            header, header_size, pixels, size = (little_endian(record, at + 4 * n, 4) for n in range(4))
            return bmp(record[header : header + header_size] + record[pixels : pixels + size], header_size)
        if not is_emf and code in wmf.BITMAP_AT:
            return bmp(record[wmf.BITMAP_AT[code] :])
    return None


def bmp(dib: bytes, pixels_at: int = 0) -> bytes:
    """Make a BMP file of a bitmap as Office keeps it, which lacks the file header."""
    header, depth, packing, colours = (little_endian(dib, *at) for at in ((0, 4), (14, 2), (16, 4), (32, 4)))
    palette = colours or (1 << depth if depth <= 8 else 0)
    masks = 12 if packing == 3 and header == 40 else 0
    start = min(pixels_at or header + masks + 4 * palette, len(dib))
    return b"BM" + struct.pack("<I4xI", 14 + len(dib), 14 + start) + dib
