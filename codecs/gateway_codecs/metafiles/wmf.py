"""The records of a WMF, and the same drawing in a form that metafile-render plays rightly."""

import heapq
import struct
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import xor

from ..containers import little_endian
from ..types import Damaged

_PLACEABLE, _PLACEABLE_BYTES, _HEADER_BYTES = b"\xd7\xcd\xc6\x9a", 22, 18
_END, _SAVE_STATE, _MAP_MODE, _WINDOW_SIZE, _VIEWPORT_SIZE = 0, 0x001E, 0x0103, 0x020C, 0x020E
_SELECT, _DELETE, _CREATE_PEN, _CREATE_FONT, _CREATE_BRUSH = 0x012D, 0x01F0, 0x02FA, 0x02FB, 0x02FC
_CREATE_PALETTE, _CREATE_PATTERN, _CREATE_OLD_PATTERN, _CREATE_REGION = 0x00F7, 0x0142, 0x01F9, 0x06FF
_COPY_BLOCK, _STRETCH_BLOCK, _STRETCH_BITMAP, _WRITE_SPACED_TEXT = 0x0940, 0x0B41, 0x0F43, 0x0A32
_SKIPPED_OBJECTS = (_CREATE_PALETTE, _CREATE_PATTERN, _CREATE_OLD_PATTERN, _CREATE_REGION)
_STRETCH_TO_FIT, _HOLLOW, _HAS_RECTANGLE = 8, 1, 0b110
# For each record that draws a bitmap: where in it the bitmap is.
BITMAP_AT = {_COPY_BLOCK: 22, _STRETCH_BLOCK: 26, _STRETCH_BITMAP: 28}


def records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """All but the end record, after which there may be padding."""
    at = _header_at(data) + _HEADER_BYTES
    while True:
        size, code = 2 * little_endian(data, at, 4), little_endian(data, at + 4, 2)
        if code == _END and at + 6 <= len(data):
            return
        if size < 6 or at + size > len(data):
            raise Damaged("the drawing is cut short or corrupt")
        yield code, data[at : at + size]
        at += size


def playable(data: bytes) -> bytes:
    """The WMF in the frame that a program would set up before playing it.

    Without one the library shrinks some drawings to a pixel, and crops the text of others.
    """
    start = _header_at(data)
    placeable, header = data[:start], data[start : start + _HEADER_BYTES]
    body = b"".join(_mended(records(data))) + _record(_END)
    if all(frame := _frame(data)):
        width, height = frame
        placeable = struct.pack("<4s6x3H4x", _PLACEABLE, width, height, 1440)
        placeable += struct.pack("<H", reduce(xor, struct.unpack("<10H", placeable)))
        viewport = _record(_VIEWPORT_SIZE, struct.pack("<2H", height, width))
        body = _record(_MAP_MODE, struct.pack("<H", _STRETCH_TO_FIT)) + viewport + body
    return placeable + header[:6] + struct.pack("<I", (_HEADER_BYTES + len(body)) // 2) + header[10:] + body


def shape(data: bytes) -> tuple[int, int]:
    """The drawing's width and height in some unit, or zeros if it does not say."""
    if not data.startswith(_PLACEABLE):
        return _frame(data)
    left, top, right, bottom = struct.unpack_from("<4h", data, 6)
    return abs(right - left) or 1, abs(bottom - top) or 1


def _header_at(data: bytes) -> int:
    return _PLACEABLE_BYTES if data.startswith(_PLACEABLE) else 0


def _frame(data: bytes) -> tuple[int, int]:
    """Its viewport's size, or else its window's. One that is set after saving the state is an inner one."""
    sizes: dict[int, tuple[int, int]] = {}
    for code, record in records(data):
        if code == _SAVE_STATE and _WINDOW_SIZE in sizes:
            break
        if code in (_WINDOW_SIZE, _VIEWPORT_SIZE):
            height, width = (min(abs(each), 0x7FFF) for each in struct.unpack_from("<2h", record, 6))
            sizes[code] = width, height
    return sizes.get(_VIEWPORT_SIZE) or sizes.get(_WINDOW_SIZE, (0, 0))


def _mended(records: Iterable[tuple[int, bytes]]) -> Iterator[bytes]:
    """Follow the table of objects, in which each new one takes the lowest free number."""
    objects: dict[int, bytes] = {}
    free: list[int] = []
    is_turned = False
    for code, record in records:
        number = little_endian(record, 6, 2)
        if code in (_CREATE_PEN, _CREATE_FONT, _CREATE_BRUSH, *_SKIPPED_OBJECTS):
            objects[heapq.heappop(free) if free else len(objects)] = record
        elif code == _DELETE and number in objects:
            del objects[number]
            heapq.heappush(free, number)
        elif code == _SELECT and little_endian(chosen := objects.get(number, b""), 4, 2) == _CREATE_FONT:
            is_turned = any(chosen[10:12])

        if code in _SKIPPED_OBJECTS:
            # A stand-in keeps the numbers of later objects. The original makes the library report the gap.
            yield record + _record(_CREATE_BRUSH, struct.pack("<H6x", _HOLLOW))
        elif code == _CREATE_FONT:
            yield _turned_back(record)
        elif code == _WRITE_SPACED_TEXT and is_turned:
            yield _without_spacing(record)
        elif code in (_COPY_BLOCK, _STRETCH_BLOCK) and len(record) > BITMAP_AT[_STRETCH_BITMAP]:
            yield _as_stretched_bitmap(code, record)
        else:
            yield record


def _turned_back(font: bytes) -> bytes:
    """The library turns text clockwise, and Windows anticlockwise."""
    (angle,) = struct.unpack_from("<h", font, 10)
    return font[:10] + struct.pack("<h", -angle % 3600) + font[12:]


def _without_spacing(text: bytes) -> bytes:
    """The library would apply the spacing of turned text along the horizontal."""
    letters, options = struct.unpack_from("<2H", text, 10)
    end = (22 if options & _HAS_RECTANGLE else 14) + letters + letters % 2
    return _record(_WRITE_SPACED_TEXT, text[6:end])


def _as_stretched_bitmap(code: int, record: bytes) -> bytes:
    """Of the three records that draw a bitmap, the library plays only the one with the most fields."""
    source_size = record[14:18] if code == _COPY_BLOCK else b""
    return _record(_STRETCH_BITMAP, record[6:10] + bytes(2) + source_size + record[10:])


def _record(code: int, fields: bytes = b"") -> bytes:
    return struct.pack("<IH", 3 + len(fields) // 2, code) + fields
