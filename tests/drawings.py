"""Windows metafiles, written record by record."""

from importlib.util import find_spec
from struct import pack

import pytest

needs_renderer = pytest.mark.skipif(
    not find_spec("metafile_render"), reason="it has no build for this platform"
)
RED = 0x0000FF
COPY = 0x00CC0020


def record(code, body=b""):
    body += bytes(len(body) % 2)
    return pack("<IH", 3 + len(body) // 2, code) + body


def wmf(*records, placed=None):
    """`placed` is the width and height of a placeable header. Office's old formats keep a WMF without one."""
    body = b"".join(records) + record(0)
    header = pack("<3HIHIH", 1, 9, 0x300, 9 + len(body) // 2, 4, len(body) // 2, 0)
    if placed:
        checksum = 0xCDD7 ^ 0x9AC6 ^ placed[0] ^ placed[1] ^ 96
        header = pack("<I6x3H4xH", 0x9AC6CDD7, *placed, 96, checksum) + header
    return header + body


def window(width, height):
    return record(0x020C, pack("<2h", height, width))


def red_box(right, bottom):
    brush, pen = record(0x02FC, pack("<HIH", 0, RED, 0)), record(0x02FA, pack("<H2hI", 5, 0, 0, 0))
    selections = (record(0x012D, pack("<H", index)) for index in (0, 1))
    return brush, pen, *selections, record(0x041B, pack("<4h", bottom, right, 0, 0))


def text(words, font, angle=0, spacing=None):
    """Written from (20, 60). The angle is in tenths of a degree, anticlockwise."""
    logical_font = record(0x02FB, pack("<5h8x32s", -40, 0, angle, angle, 400, font.encode()))
    on_baseline = record(0x012E, pack("<H", 24))
    letters = words.encode("latin-1") + bytes(len(words) % 2)
    written = record(0x0521, pack("<H", len(words)) + letters + pack("<2h", 60, 20))
    if spacing:
        written = record(
            0x0A32, pack("<4h", 60, 20, len(words), 0) + letters + pack("<h", spacing) * len(words)
        )
    return logical_font, record(0x012D, pack("<H", 0)), on_baseline, written


def stretched(bmp, width, height):
    """A record that draws a bitmap of that size over as many units."""
    return record(0x0B41, pack("<I8h", COPY, height, width, 0, 0, height, width, 0, 0) + bmp[14:])


def red_wmf():
    return wmf(window(200, 100), *red_box(100, 100))


def emf(*records, bounds=(0, 0, 199, 99)):
    """Its frame is 200 by 100 pixels."""
    body = b"".join(records) + pack("<II12x", 14, 20)
    frame, device = (0, 0, 5000, 2500), (2000, 1000, 500, 250)
    sizes = pack("<3IH14x", 0x10000, 88 + len(body), len(records) + 2, 2)
    return pack("<II8i4s", 1, 88, *bounds, *frame, b" EMF") + sizes + pack("<4i", *device) + body


def emf_text(words, angle):
    font = pack("<3I5i8x64s", 82, 104, 1, -40, 0, angle, angle, 400, "Arial".encode("utf-16-le"))
    letters = words.encode("utf-16-le") + bytes(len(words) % 2 * 2)
    body = pack("<16xI2f2i3I16xI", 1, 1, 1, 20, 60, len(words), 76, 0, 76 + len(letters))
    body += letters + pack("<I", 25) * len(words)
    return font, pack("<3I", 37, 12, 1), pack("<II", 84, 8 + len(body)) + body


def red_emf(**header):
    brush, no_pen = pack("<6I", 39, 24, 1, 0, RED, 0), 0x80000008
    selections = (pack("<3I", 37, 12, index) for index in (1, no_pen))
    return emf(brush, *selections, pack("<II4i", 43, 24, 0, 0, 100, 100), **header)
