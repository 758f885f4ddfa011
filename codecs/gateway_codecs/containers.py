"""Look inside a container for what it holds.

Each `*_types` function returns the types that fit what it could read, the likeliest first. There are
several where the bytes leave it open, as in an MP4 cut off before its track list.
"""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from .labels import DOC, DOCX, ENCRYPTED_OFFICE, EPUB, MSG, PPT, PPTX, XLS, XLSX
from .types import Sliceable

Types = tuple[str, ...]

_MAX_SIBLINGS = 64
_MAX_TRACKS = 16


def little_endian(data: Sliceable, position: int, size: int) -> int:
    return int.from_bytes(data[position : position + size], "little")


def _by_tracks(video: str, audio: str, has_video: bool, has_audio: bool) -> Types:
    if has_video:
        return (video,)
    return (audio,) if has_audio else (video, audio)


# ISO base media files (ISO 14496-12): MP4, QuickTime, 3GP, HEIF, AVIF

_IMAGE_BRANDS = (
    ({b"avif", b"avis"}, ("image/avif", "image/avif-sequence")),
    (
        {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"},
        ("image/heic", "image/heif", "image/heic-sequence", "image/heif-sequence"),
    ),
    ({b"mif1", b"mif2", b"msf1"}, ("image/heif", "image/heif-sequence", "image/heic", "image/avif")),
    ({b"crx "}, ("image/x-canon-cr3",)),
)


class Box(NamedTuple):
    kind: bytes
    start: int
    end: int


def boxes(data: Sliceable, position: int, end: int) -> Iterator[Box]:
    """The leading boxes in a span, each with the declared bounds of its content."""
    for _ in range(_MAX_SIBLINGS):
        if position + 8 > min(end, len(data)):
            return
        header = data[position : position + 16]
        size, header_size = int.from_bytes(header[:4]) or end - position, 8
        if size == 1:
            size, header_size = int.from_bytes(header[8:]), 16
        if size < header_size:
            return
        yield Box(header[4:8], position + header_size, position + size)
        position += size


def _children(data: Sliceable, parent: Box, kind: bytes, limit: int = 1) -> Iterator[Box]:
    return islice((box for box in boxes(data, parent.start, parent.end) if box.kind == kind), limit)


def iso_media_types(data: Sliceable) -> Types:
    head = data[:128]
    major = head[8:12] if head[4:8] in (b"ftyp", b"styp") else b"qt  "
    brands = {major} | {head[at : at + 4] for at in range(16, min(int.from_bytes(head[:4]), 128), 4)}
    for image_brands, types in _IMAGE_BRANDS:
        if brands & image_brands:
            return types
    handlers = {
        data[handler.start + 8 : handler.start + 12]
        for movie in _children(data, Box(b"", 0, len(data)), b"moov")
        for track in _children(data, movie, b"trak", _MAX_TRACKS)
        for media in _children(data, track, b"mdia")
        for handler in _children(data, media, b"hdlr")
    }
    tracks = b"vide" in handlers, b"soun" in handlers
    mp4 = _by_tracks("video/mp4", "audio/mp4", *tracks)
    if major in (b"M4A ", b"M4B ", b"M4P ", b"F4A ", b"F4B "):
        # An audiobook keeps its chapter pictures in a video track.
        return ("audio/mp4", *mp4)
    if major == b"qt  ":
        return (*_by_tracks("video/quicktime", "audio/mp4", *tracks), "video/quicktime")
    if major.startswith(b"3g"):
        subtype = "3gpp2" if major.startswith(b"3g2") else "3gpp"
        return _by_tracks(f"video/{subtype}", f"audio/{subtype}", *tracks) + mp4
    return mp4 if any(tracks) else (*mp4, "application/mp4")


# Matroska and WebM (RFC 8794, RFC 9559)

_DOC_TYPE, _SEGMENT, _TRACKS, _TRACK_ENTRY, _TRACK_TYPE = 0x4282, 0x18538067, 0x1654AE6B, 0xAE, 0x83
_EBML_HEADER = 0x1A45DFA3


def _elements(
    data: Sliceable, span: tuple[int, int], wanted: int, limit: int = 1
) -> Iterator[tuple[int, int]]:
    """The content bounds of the first elements in a span that have the wanted ID."""
    position, end = span[0], min(span[1], len(data))
    for _ in range(_MAX_SIBLINGS):
        if position >= end or not limit:
            return
        header = data[position : position + 12].ljust(12, b"\0")
        id_width = 9 - header[0].bit_length()
        size_width = 9 - header[id_width].bit_length()
        if id_width > 4 or size_width > 8:
            return
        size_bits = (1 << 7 * size_width) - 1
        size = int.from_bytes(header[id_width : id_width + size_width]) & size_bits
        start = position + id_width + size_width
        # All ones means "unknown", which live recorders write.
        position = end if size == size_bits else start + size
        if int.from_bytes(header[:id_width]) == wanted:
            limit -= 1
            yield start, position


def matroska_types(data: Sliceable) -> Types:
    whole = 0, len(data)
    is_webm = any(
        data[start : start + 4] == b"webm"
        for header in _elements(data, whole, _EBML_HEADER)
        for start, _ in _elements(data, header, _DOC_TYPE)
    )
    track_types = {
        data[end - 1 : end]
        for segment in _elements(data, whole, _SEGMENT)
        for tracks in _elements(data, segment, _TRACKS)
        for entry in _elements(data, tracks, _TRACK_ENTRY, _MAX_TRACKS)
        for _, end in _elements(data, entry, _TRACK_TYPE)
    }
    subtype = "webm" if is_webm else "x-matroska"
    return _by_tracks(f"video/{subtype}", f"audio/{subtype}", b"\1" in track_types, b"\2" in track_types)


# Ogg (RFC 3533)

_OGG_VIDEO = (b"\x80theora", b"\x80daala", b"\x01video", b"OVP80", b"BBCD")
_OGG_AUDIO = (b"\x01vorbis", b"OpusHead", b"\x7fFLAC", b"fLaC", b"Speex ", b"PCM ", b"CELT ", b"\x01audio")


def ogg_types(data: Sliceable) -> Types:
    """Read the codec of each stream from its first page. These pages come before all others."""
    position, has_audio = 0, False
    for _ in range(_MAX_TRACKS):
        page = data[position : position + 300]
        if len(page) < 27 or not page.startswith(b"OggS") or not page[5] & 2:
            break
        packet = 27 + page[26]
        if page.startswith(_OGG_VIDEO, packet):
            return ("video/ogg",)
        has_audio |= page.startswith(_OGG_AUDIO, packet)
        position += packet + sum(page[27:packet])
    return ("audio/ogg",) if has_audio else ("application/ogg", "audio/ogg", "video/ogg")


# ASF. The first four bytes of these GUIDs tell them from all others in the format.

_STREAM_PROPERTIES, _ASF_AUDIO, _ASF_VIDEO = 0xB7DC0791, 0xF8699E40, 0xBC19EFC0


def asf_types(data: Sliceable) -> Types:
    position, streams = 30, set()
    for _ in range(min(little_endian(data, 24, 4), _MAX_SIBLINGS)):
        if position >= len(data):
            break
        header = data[position : position + 28]
        if little_endian(header, 0, 4) == _STREAM_PROPERTIES:
            streams.add(little_endian(header, 24, 4))
        position += little_endian(header, 16, 8)
    types = _by_tracks("video/x-ms-wmv", "audio/x-ms-wma", _ASF_VIDEO in streams, _ASF_AUDIO in streams)
    return (*types, "application/vnd.ms-asf")


# Zip (PKWARE's APPNOTE)

_ZIP_TAIL = 22 + 0xFFFF
_ZIP_DIRECTORY = 131072
_TYPES_BY_MEMBER = (
    (rb"word/(?:document\d*\.xml|_rels/)", DOCX),
    (rb"xl/(?:workbook\.|worksheets/)", XLSX),
    (rb"ppt/(?:presentation\.xml|slides/)", PPTX),
    (rb"META-INF/container\.xml", EPUB),
    (rb"AndroidManifest\.xml", "application/vnd.android.package-archive"),
    (rb"META-INF/MANIFEST\.MF", "application/java-archive"),
)


def zip_types(data: Sliceable) -> Types:
    if declared := _declared_type(data, 0):
        return (declared,)
    tail = data[-_ZIP_TAIL:]
    end_record = tail.rfind(b"PK\5\6")
    start = little_endian(tail, end_record + 16, 4)
    if end_record >= 0 and data[start : start + 4] == b"PK\1\2":
        listing, before_name = data[start : start + _ZIP_DIRECTORY], rb"(?s)PK\x01\x02.{38}(.{4})"
        member = re.search(before_name + b"mimetype", listing)
        if member and (declared := _declared_type(data, little_endian(member[1], 0, 4))):
            return (declared,)
    else:
        # Truncated, or Zip64. Each member also has its name in front of it.
        listing, before_name = data[:_ZIP_DIRECTORY], rb"(?s)PK\x03\x04.{26}"
    found = (mime for name, mime in _TYPES_BY_MEMBER if re.search(before_name + name, listing))
    return (next(found, "application/zip"),)


def _declared_type(data: Sliceable, position: int) -> str | None:
    """The type that the zip member at `position` declares.

    OpenDocument and EPUB files state their type in a member named `mimetype`, which may be deflated.
    """
    member = data[position : position + 256]
    if member[26:28] != b"\x08\0" or member[30:38] != b"mimetype":
        return None
    content = member[38 + little_endian(member, 28, 2) :]
    if little_endian(member, 8, 2) == zlib.DEFLATED:
        with suppress(zlib.error):
            content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, 256)
    # An archive must not be able to pass itself off as, say, a PNG.
    declared = re.match(
        rb"application/(?:epub\+zip|vnd\.(?:oasis\.opendocument|sun\.xml)\.[a-z.-]+)", content
    )
    return declared[0].decode() if declared else None


# OLE compound files ([MS-CFB])

_TYPES_BY_STREAM = {
    "worddocument": DOC,
    "workbook": XLS,
    "book": XLS,
    "powerpoint document": PPT,
    "encryptedpackage": ENCRYPTED_OFFICE,
    "__properties_version1.0": MSG,
}
_OLE_ENTRY = 128


def ole_types(data: Sliceable) -> Types:
    """Tell the format by the root's own streams, since a workbook may embed a Word document further down."""
    directory = _ole_directory(data)
    pending = [little_endian(directory, 76, 4)]
    for _ in range(256):
        if not pending:
            break
        start = pending.pop() * _OLE_ENTRY
        if entry := directory[start : start + _OLE_ENTRY]:
            name = entry[:64].decode("utf-16-le", "replace").partition("\0")[0].lower()
            if name in _TYPES_BY_STREAM:
                return (_TYPES_BY_STREAM[name],)
            pending += little_endian(entry, 68, 4), little_endian(entry, 72, 4)
    return ("application/x-ole-storage",)


def _ole_directory(data: Sliceable) -> bytes:
    header = data[:512]
    size = 4096 if little_endian(header, 30, 2) == 12 else 512
    sector, sectors = little_endian(header, 48, 4), []
    for _ in range(_MAX_SIBLINGS):
        sectors.append(data[(sector + 1) * size : (sector + 2) * size])
        table_index, offset = divmod(sector * 4, size)
        # The header lists the first 109 sectors of the allocation table, which covers most files.
        if table_index >= 109:
            break
        table = little_endian(header, 76 + 4 * table_index, 4)
        sector = little_endian(data, (table + 1) * size + offset, 4)
    return b"".join(sectors)
