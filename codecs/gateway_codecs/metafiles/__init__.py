"""Turn a Windows metafile, which is a list of drawing commands ([MS-EMF] and [MS-WMF]), into a BMP or an SVG.

Office keeps pasted charts, equations and screenshots in them, and the previews of embedded objects.

    bitmaps     take out the bitmap of one that holds little else
    drawing     have metafile-render draw one
    emf, wmf    each format's records, and how to rewrite those that the library plays wrongly
"""

import struct

from ..types import Unsupported
from . import bitmaps, drawing
from .bitmaps import bmp

__all__ = ["bmp", "convert"]

# Beside a smaller bitmap, such as an icon, what is drawn may be what matters.
_LARGE_BITMAP_BYTES = 100_000
_ONLY_BITMAP = "This is the bitmap inside a drawing, without any words or lines that are drawn over it."


def convert(data: bytes) -> tuple[bytes, tuple[str, ...]]:
    """The picture, and remarks on what it lacks."""
    bitmap = bitmaps.main_bitmap(data)
    if bitmap and _is_large(bitmap):
        return bitmap, (_ONLY_BITMAP,)
    try:
        return drawing.draw(data)
    except Unsupported:
        if not bitmap:
            raise
        return bitmap, (_ONLY_BITMAP,)


def _is_large(bitmap: bytes) -> bool:
    width, height = struct.unpack_from("<2i", bitmap.ljust(26), 18)
    return len(bitmap) > _LARGE_BITMAP_BYTES or max(width, abs(height)) > drawing.EDGE
