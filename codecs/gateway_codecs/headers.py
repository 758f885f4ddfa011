"""What an image's header and trailer say, without decoding it."""

import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal

from .containers import Box, boxes, little_endian
from .signatures import by_signature
from .types import ImageHeader, Sliceable

_MAX_CHUNKS = 1024
_EXIF_BYTES = 4096


def image_header(data: Sliceable) -> ImageHeader | None:
    """The displayed size of a PNG, JPEG, GIF or WebP; None for other formats or an unreadable header.

    A GIF too large to count its frames is taken to be animated.
    """
    read = _HEADER_READERS.get(_format(data))
    return read(data) if read else None


def looks_intact(data: Sliceable) -> bool:
    """False if the file seems cut short or its header is unsound. Only decoding it can tell for sure."""
    check = _INTEGRITY_CHECKS.get(_format(data))
    return check(data) if check else True


def _format(data: Sliceable) -> str:
    return next(iter(by_signature(data)), "")


def _displayed(width: int, height: int, animated: bool = False, exif: bytes = b"") -> ImageHeader | None:
    if not width or not height:
        return None
    return (
        ImageHeader(height, width, animated) if _is_sideways(exif) else ImageHeader(width, height, animated)
    )


def _read_exif(data: Sliceable, chunk: Box) -> bytes:
    """The start of an EXIF block, which in practice holds its first directory."""
    return data[chunk.start : min(chunk.end, chunk.start + _EXIF_BYTES)].removeprefix(b"Exif\0\0")


def _is_sideways(exif: bytes) -> bool:
    """Whether the orientation tag holds one of the four values that swap width and height."""
    order: Literal["little", "big"] = "little" if exif.startswith(b"II") else "big"

    def number(position: int, size: int = 2) -> int:
        return int.from_bytes(exif[position : position + size], order)

    directory = number(4, 4)
    for entry in range(directory + 2, len(exif), 12)[: number(directory)]:
        if number(entry) == 0x0112:
            is_long = number(entry + 2) == 4
            return 5 <= number(entry + 8, 4 if is_long else 2) <= 8
    return False


# PNG

_PNG_TRAILER = b"\0\0\0\0IEND\xae\x42\x60\x82"
_PNG_DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}


def _png_chunks(data: Sliceable) -> Iterator[Box]:
    position = 8
    for _ in range(_MAX_CHUNKS):
        header = data[position : position + 8]
        if len(header) < 8:
            return
        end = position + 8 + int.from_bytes(header[:4])
        yield Box(header[4:], position + 8, end)
        position = end + 4


def _png_header(data: Sliceable) -> ImageHeader | None:
    head = data[:26]
    if len(head) < 26 or head[12:16] != b"IHDR" or head[24] not in _PNG_DEPTHS.get(head[25], ()):
        return None
    animated, exif = False, b""
    for chunk in _png_chunks(data):
        if chunk.kind == b"IDAT":
            break
        if chunk.kind == b"acTL":
            animated = int.from_bytes(data[chunk.start : chunk.start + 4]) > 1
        elif chunk.kind == b"eXIf":
            exif = exif or _read_exif(data, chunk)
    return _displayed(int.from_bytes(head[16:20]), int.from_bytes(head[20:24]), animated, exif)


def _png_is_intact(data: Sliceable) -> bool:
    header = data[12:33]
    if not _png_header(data) or zlib.crc32(header[:17]) != int.from_bytes(header[17:]):
        return False
    chunks = _png_chunks(data)
    pixels = next((chunk for chunk in chunks if chunk.kind == b"IDAT"), None)
    if pixels is None or pixels.end + 4 + len(_PNG_TRAILER) > len(data):
        return False
    return data[-len(_PNG_TRAILER) :] == _PNG_TRAILER or any(
        chunk.kind == b"IEND" and chunk.end + 4 <= len(data) for chunk in chunks
    )


# JPEG

_START_OF_SCAN, _APP1, _END_OF_IMAGE = b"\xda", b"\xe1", b"\xff\xd9"
_START_OF_FRAME = b"\xc0\xc1\xc2\xc3\xc5\xc6\xc7\xc9\xca\xcb\xcd\xce\xcf"


def _read_jpeg(data: Sliceable) -> tuple[ImageHeader | None, int]:
    """The header, and where the first scan starts (0 if there is none)."""
    position, width, height, exif, scan = 2, 0, 0, b"", 0
    for _ in range(_MAX_CHUNKS):
        segment = data[position : position + 10]
        if len(segment) < 10 or segment[0] != 0xFF:
            break
        marker, end = segment[1:2], position + 2 + int.from_bytes(segment[2:4])
        if marker == _START_OF_SCAN:
            scan = end
            break
        if marker in _START_OF_FRAME:
            height, width = struct.unpack_from(">HH", segment, 5)
        elif marker == _APP1 and segment[4:] == b"Exif\0\0":
            exif = exif or _read_exif(data, Box(marker, position + 4, end))
        # Any marker may have 0xFF bytes as filling before it.
        position = position + 1 if marker == b"\xff" else end
    return _displayed(width, height, exif=exif), scan


def _jpeg_is_intact(data: Sliceable) -> bool:
    # A thumbnail's end marker comes before the scan, and coded data never holds one by chance.
    header, scan = _read_jpeg(data)
    return bool(header and scan) and any(
        _END_OF_IMAGE in data[max(scan + 1, len(data) - reach) :] for reach in (64, 65536)
    )


# GIF

_GIF_WALK_BYTES = 131072


def _gif_header(data: Sliceable) -> ImageHeader | None:
    if len(data) < 13:
        return None
    animated = len(data) > _GIF_WALK_BYTES or walk_gif(data[:])[0] > 1
    return _displayed(little_endian(data, 6, 2), little_endian(data, 8, 2), animated)


def walk_gif(gif: bytes) -> tuple[int, bool]:
    """The number of frames, and whether the blocks lead to the trailer."""

    def palette_size(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    frames = 0
    try:
        position = 13 + palette_size(gif[10])
        while (introducer := gif[position]) in b",!":
            if introducer == ord(","):
                frames += 1
                position += 11 + palette_size(gif[position + 9])
            else:
                position += 2
            while size := gif[position]:
                position += size + 1
            position += 1
    except IndexError:
        return frames, False
    return frames, introducer == ord(";")


def _gif_is_intact(data: Sliceable) -> bool:
    if not little_endian(data, 6, 2) or not little_endian(data, 8, 2):
        return False
    if len(data) <= _GIF_WALK_BYTES:
        frames, complete = walk_gif(data[:])
        return complete and frames > 0
    # The two-byte trailer can be chance, so the last sub-block must lead up to it as well, and itself
    # follow a full sub-block or the start of a frame.
    tail = data[-1024:]
    if not tail.endswith(b"\0;"):
        return False
    return any(
        tail[at] == len(tail) - 3 - at
        and (tail[at - 256] == 255 or tail[at - 255] == 254 or 2 <= tail[at - 1] <= 8)
        for at in range(len(tail) - 4, len(tail) - 259, -1)
    )


# WebP (RFC 9649)

_WEBP_ANIMATION, _WEBP_EXIF = 0x02, 0x08


def _webp_chunks(data: Sliceable) -> Iterator[Box]:
    position = 12
    while len(header := data[position : position + 8]) == 8:
        end = position + 8 + little_endian(header, 4, 4)
        yield Box(header[:4], position + 8, end)
        position = end + end % 2


def _webp_header(data: Sliceable) -> ImageHeader | None:
    head = data[:30]
    kind, content = head[12:16], head[20:]
    if kind == b"VP8L" and len(content) >= 5 and content[0] == 0x2F:
        sizes = little_endian(content, 1, 4)
        return _displayed((sizes & 0x3FFF) + 1, (sizes >> 14 & 0x3FFF) + 1)
    if len(content) < 10:
        return None
    if kind == b"VP8 " and content[3:6] == b"\x9d\x01\x2a":
        return _displayed(little_endian(content, 6, 2) & 0x3FFF, little_endian(content, 8, 2) & 0x3FFF)
    if kind != b"VP8X":
        return None
    chunks = islice(_webp_chunks(data), _MAX_CHUNKS if content[0] & _WEBP_EXIF else 0)
    exif = next((_read_exif(data, chunk) for chunk in chunks if chunk.kind == b"EXIF"), b"")
    width, height = little_endian(content, 4, 3) + 1, little_endian(content, 7, 3) + 1
    return _displayed(width, height, bool(content[0] & _WEBP_ANIMATION), exif)


def _webp_is_intact(data: Sliceable) -> bool:
    declared = 8 + little_endian(data, 4, 4)
    chunks = islice(_webp_chunks(data), _MAX_CHUNKS)
    pixels = next((chunk for chunk in chunks if chunk.kind in (b"VP8 ", b"VP8L", b"ANMF")), None)
    return pixels is not None and pixels.end <= declared <= len(data) and _webp_header(data) is not None


# Formats that declare their length


def _bmp_is_intact(data: Sliceable) -> bool:
    head = data[:34]
    if len(head) < 34 or head[14] < 40 or little_endian(head, 30, 4) not in (0, 3):
        return little_endian(head, 2, 4) <= len(data)
    # Writers often get the file size wrong, and uncompressed rows give a better one.
    pixels, _, width, height, _, depth = struct.unpack_from("<IIiiHH", head, 10)
    end: int = pixels + (width * depth + 31) // 32 * 4 * abs(height)
    return end <= len(data)


def _icon_is_intact(data: Sliceable) -> bool:
    directory = data[6 : 6 + 16 * little_endian(data, 4, 1)]
    return all(
        little_endian(directory, entry + 8, 4) + little_endian(directory, entry + 12, 4) <= len(data)
        for entry in range(0, len(directory), 16)
    )


def _boxes_are_intact(data: Sliceable) -> bool:
    found = list(boxes(data, 0, len(data)))
    kinds = {box.kind for box in found}
    # A cut between two boxes shows only in what is missing.
    complete = b"jp2c" in kinds or (b"mdat" in kinds and bool(kinds & {b"moov", b"meta", b"moof"}))
    return complete and found[-1].end <= len(data)


_HEADER_READERS: dict[str, Callable[[Sliceable], ImageHeader | None]] = {
    "image/png": _png_header,
    "image/jpeg": lambda data: _read_jpeg(data)[0],
    "image/gif": _gif_header,
    "image/webp": _webp_header,
}

_INTEGRITY_CHECKS: dict[str, Callable[[Sliceable], bool]] = {
    "image/png": _png_is_intact,
    "image/jpeg": _jpeg_is_intact,
    "image/gif": _gif_is_intact,
    "image/webp": _webp_is_intact,
    "image/bmp": _bmp_is_intact,
    "image/vnd.microsoft.icon": _icon_is_intact,
    "image/avif": _boxes_are_intact,
    "image/heic": _boxes_are_intact,
    "image/heif": _boxes_are_intact,
    "image/jp2": _boxes_are_intact,
    "audio/mp4": _boxes_are_intact,
    "video/mp4": _boxes_are_intact,
    "video/quicktime": _boxes_are_intact,
}
