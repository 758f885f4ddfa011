"""How files of each binary format start.

A pattern takes in enough of the header that chance does not produce it. The first match wins, and the
commonest formats come first.
"""

import re
from collections.abc import Callable
from functools import cache

from . import charsets, containers, mpeg_audio
from .containers import Types
from .types import Sliceable

_HEAD = 1024


def _tagged_audio_types(data: Sliceable) -> Types:
    start = mpeg_audio.after_id3(data)
    following = data[start : start + 4]
    if mime := {b"fLaC": "audio/flac", b"MAC ": "audio/x-ape", b"TTA1": "audio/x-tta"}.get(following):
        return (mime,)
    if mime := mpeg_audio.stream_at(data, start) or mpeg_audio.stream_near(data, start):
        return (mime,)
    return ("audio/mpeg", "audio/aac", "audio/flac")


_SIGNATURES: tuple[tuple[bytes, str | Callable[[Sliceable], Types]], ...] = (
    (rb"\x89PNG\r\n\x1a\n", "image/png"),
    # Quiet 16-bit samples can start this way too, but go on with 00 or FF in every other byte.
    (rb"\xff\xd8\xff(?:\xdb\x00[\x43\x84]|(?!(?:.[\x00\xff]){4}))", "image/jpeg"),
    (rb"RIFF....WEBP", "image/webp"),
    (rb"GIF8[79]a", "image/gif"),
    (rb"(?:RIFF|RIFX|RF64|BW64)....WAVE", "audio/wav"),
    (rb"ID3[\x02-\x04][^\xff].[\x00-\x7f]{4}", _tagged_audio_types),
    (rb"\x00\x00..[fs]typ", containers.iso_media_types),
    (rb"\x1a\x45\xdf\xa3", containers.matroska_types),
    (rb"OggS\x00", containers.ogg_types),
    (rb"PK(?:\x03\x04|\x05\x06\x00\x00|\x07\x08PK)", containers.zip_types),
    # Images
    (rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00", "image/bmp"),
    (rb"II\*\x00....CR\x02", "image/x-canon-cr2"),
    (rb"II\*\x00|MM\x00\*|II\+\x00\x08\x00|MM\x00\+\x00\x08", "image/tiff"),
    (rb"IIR[OS]\x08\x00|MMOR\x00\x00", "image/x-olympus-orf"),
    (rb"IIU\x00[\x08\x18]\x00\x00\x00", "image/x-panasonic-rw2"),
    (rb"FUJIFILMCCD-RAW", "image/x-fuji-raf"),
    (rb"II\xbc\x01..\x00\x00", "image/jxr"),
    (rb"\x00\x00\x00\x0cJXL \r\n\x87\n", "image/jxl"),
    (rb"\x00\x00\x00\x0cjP  \r\n\x87\n....ftypjpx ", "image/jpx"),
    (rb"\x00\x00\x00\x0cjP  \r\n\x87\n....ftypjpm ", "image/jpm"),
    (rb"\x00\x00\x00\x0cjP  \r\n\x87\n....ftypmj", "video/mj2"),
    (rb"\x00\x00\x00\x0cjP  \r\n\x87\n", "image/jp2"),
    (rb"\xff\x4f\xff\x51\x00", "image/j2c"),
    (rb"8BPS\x00[\x01\x02]", "image/vnd.adobe.photoshop"),
    (rb"AT&TFORM....DJV", "image/vnd.djvu"),
    (rb"DDS \x7c\x00\x00\x00", "image/vnd.ms-dds"),
    (rb"icns[\x00-\x03]...[a-zA-Z]{2}", "image/x-icns"),
    (rb"v/1\x01\x02", "image/x-exr"),
    (rb"gimp xcf (?:file|v\d{3})\x00", "image/x-xcf"),
    (rb"\x01\x00\x00\x00.{36} EMF", "image/emf"),
    (rb"(?:\xd7\xcd\xc6\x9a.{18})?[\x01\x02]\x00\x09\x00\x00[\x01\x03]", "image/wmf"),
    (rb"qoif.{8}[\x03\x04][\x00\x01]", "image/qoi"),
    # The first image has a size, and lies just after the directory.
    (
        rb"\x00\x00[\x01\x02]\x00[^\x00]\x00...[\x00\xff].\x00.\x00(?!\x00{4})...\x00"
        rb"[\x06\x16\x26\x36\x46\x56\x66\x76\x86\x96\xa6\xb6\xc6\xd6\xe6\xf6][\x00-\x0f]\x00\x00"
        rb"(?:.{16})*?(?:\x28\x00\x00\x00|\x89PNG)",
        "image/vnd.microsoft.icon",
    ),
    # Audio
    (rb"fLaC[\x00\x80]\x00\x00", "audio/flac"),
    (rb"FORM....AIF[FC]", "audio/aiff"),
    (rb"#!AMR(?:_MC1\.0)?\n", "audio/amr"),
    (rb"#!AMR-WB(?:_MC1\.0)?\n", "audio/amr-wb"),
    (rb"caff\x00\x01", "audio/x-caf"),
    (rb"MThd\x00\x00\x00\x06|RIFF....RMID", "audio/midi"),
    (rb"\.snd\x00\x00", "audio/basic"),
    (rb"ADIF.{0,12}[\x00-\x08]", "audio/aac"),
    (rb"MAC .[\x0e-\x10]", "audio/x-ape"),
    (rb"wvpk...\x00.\x04", "audio/x-wavpack"),
    (rb"MPCKSH|MP\+[\x07\x17]", "audio/x-musepack"),
    (rb"DSD \x1c\x00\x00\x00", "audio/x-dsf"),
    (rb"TTA1[\x01\x02]\x00", "audio/x-tta"),
    (rb"Creative Voice File\x1a", "audio/x-voc"),
    (rb"riff\x2e\x91\xcf\x11", "audio/x-w64"),
    # Video
    (rb"RIFF....AVI[ X]", "video/x-msvideo"),
    (rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11", containers.asf_types),
    (rb"[\x00-\x08]...(?:moov|mdat)|\x00\x00\x00\x08wide|\x00\x00\x00\x14pnot", containers.iso_media_types),
    (rb"FLV\x01.\x00\x00\x00", "video/x-flv"),
    (rb"\x00\x00\x01(?:\xba[\x21-\x7f].{7,16}|\xb3.{8,136})\x00\x00\x01[\xb2-\xef]", "video/mpeg"),
    (rb"(?=G[\x40-\x5f].[\x10-\x3f])(?:G.{187}){2}G|....(?=G\x40)(?:G.{191}){3}G", "video/mp2t"),
    # Documents, archives and data
    (rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", containers.ole_types),
    (rb"\x09(?:\x00\x04|[\x02\x04]\x06)\x00..\x10\x00", "application/vnd.ms-excel"),  # Excel 2 to 4
    (rb"\x1f\x8b\x08[\x00-\x1f]", "application/gzip"),
    (rb".{257}ustar(?:\x00|  \x00)", "application/x-tar"),
    (rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)", "application/x-bzip2"),
    (rb"\xfd7zXZ\x00", "application/x-xz"),
    (rb"\x28\xb5\x2f\xfd", "application/zstd"),
    (rb"\x04\x22\x4d\x18", "application/x-lz4"),
    (rb"7z\xbc\xaf\x27\x1c", "application/x-7z-compressed"),
    (rb"Rar!\x1a\x07", "application/vnd.rar"),
    (rb"MSCF\x00\x00\x00\x00", "application/vnd.ms-cab-compressed"),
    (rb"SQLite format 3\x00", "application/vnd.sqlite3"),
    (rb"PAR1\x15", "application/vnd.apache.parquet"),
    (rb".{128}DICM\x02\x00", "application/dicom"),
    (rb"\x00asm\x01\x00\x00\x00", "application/wasm"),
    (rb"glTF[\x01\x02]\x00\x00\x00", "model/gltf-binary"),
    # Fonts. A TrueType version number is a weak sign, so the first table's tag must follow.
    (rb"(?:\x00\x01\x00\x00|true)\x00[\x01-\x40].{6}[A-Za-z][ -~]{3}", "font/ttf"),
    (rb"OTTO\x00[\x01-\x40]", "font/otf"),
    (rb"ttcf\x00[\x01\x02]\x00\x00", "font/collection"),
    (rb"wOFF.{8}\x00", "font/woff"),
    (rb"wOF2.{8}\x00", "font/woff2"),
)

# A PDF may be all ASCII. Readers accept junk before it; then its comment of high bytes must vouch for it.
_PDF = rb"(?:\xef\xbb\xbf)?\s*+%PDF-\d\.\d+ *(?:[\r\n%]|\d+ \d+ obj|\Z)|.*?%PDF-\d\.\d\s+%[\x80-\xff]{4}"

# Formats whose signature is two bytes, which one file in 65,536 has by chance.
_SHORT_SIGNATURES = (
    (rb"\xff\x0a", "image/jxl"),
    (rb"\x0b\x77..[\x00-\x25\x40-\x65\x80-\xa5][\x20-\x47]", "audio/ac3"),
    (rb"\x0b\x77...[\x80-\x87]", "audio/eac3"),
)


@cache
def _compiled(pattern: bytes) -> re.Pattern[bytes]:
    """Compile a pattern on first use, which keeps the import fast."""
    return re.compile(pattern, re.DOTALL)


def by_signature(data: Sliceable) -> Types:
    """The types that fit the signature, the likeliest first; none if there is no signature."""
    head = data[:_HEAD]
    for pattern, outcome in _SIGNATURES:
        if (match := _compiled(pattern).match(head)) and not _is_prose(match[0], head):
            return (outcome,) if isinstance(outcome, str) else outcome(data)
    return ("application/pdf",) if b"%PDF-" in head and _compiled(_PDF).match(head) else ()


def by_short_signature(head: bytes) -> str | None:
    return next((mime for pattern, mime in _SHORT_SIGNATURES if _compiled(pattern).match(head)), None)


def _is_prose(signature: bytes, head: bytes) -> bool:
    """Whether this is a text that happens to start with, say, "GIF89a"."""
    if not signature.isascii() or b"\0" in head:
        return False
    return charsets.preview(head) is not None
