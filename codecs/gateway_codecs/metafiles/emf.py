"""The records of an EMF, and the same drawing in a form that metafile-render plays rightly."""

import struct
from collections.abc import Iterator

from ..containers import little_endian
from ..types import Damaged

_END, _SELECT, _DELETE, _CREATE_FONT = 14, 37, 40, 82
_WRITE_TEXT = (83, 84)
# For each record that draws a bitmap: where it states the bitmap's place.
BITMAP_PLACE_AT = {76: 84, 77: 84, 80: 48, 81: 48}


def is_emf(data: bytes) -> bool:
    return data[40:44] == b" EMF"


def records(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = code = 0
    while code != _END:
        code, size = little_endian(data, at, 4), little_endian(data, at + 4, 4)
        if size < 8 or at + size > len(data):
            raise Damaged("the drawing is cut short or corrupt")
        yield code, data[at : at + size]
        at += size


def playable(data: bytes) -> bytes:
    header, *rest = _with_turned_text(records(data))
    return b"".join([_framed(header), *rest])


def _framed(header: bytes) -> bytes:
    """The library stretches the ink's bounds over the frame, so both become the box that holds the two."""
    ink, frame = struct.unpack_from("<4i", header, 8), struct.unpack_from("<4i", header, 24)
    across, down, mm_across, mm_down = device = struct.unpack_from("<4i", header, 72)
    if min(device) <= 0 or any(box[2] <= box[0] or box[3] <= box[1] for box in (ink, frame)):
        return header
    # The bounds are in pixels, and the frame in hundredths of a millimetre.
    scales = (across / mm_across / 100, down / mm_down / 100) * 2
    sides = zip((min, min, max, max), ink, frame, scales, strict=True)
    bounds = [outer(inked, round(framed * scale)) for outer, inked, framed, scale in sides]
    new_frame = [round(side / scale) for side, scale in zip(bounds, scales, strict=True)]
    return header[:8] + struct.pack("<8i", *bounds, *new_frame) + header[40:]


def _with_turned_text(records: Iterator[tuple[int, bytes]]) -> Iterator[bytes]:
    """The library turns text the wrong way, and applies the spacing of turned text along the horizontal."""
    angles: dict[int, int] = {}
    angle = 0
    for code, record in records:
        handle = little_endian(record, 8, 4)
        if code == _CREATE_FONT:
            (angles[handle],) = struct.unpack_from("<i", record, 20)
            record = record[:20] + struct.pack("<i", -angles[handle] % 3600) + record[24:]
        elif code == _SELECT:
            angle = angles.get(handle, angle)
        elif code == _DELETE:
            angles.pop(handle, None)
        elif code in _WRITE_TEXT and angle:
            record = record[:72] + bytes(4) + record[76:]
        yield record
