"""What type some bytes are, and how sure that is."""

import re
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from . import charsets, markup, mpeg_audio, signatures
from .containers import Types
from .labels import EML, MBOX, RTF, SVG, TYPES_WITH_SIGNATURE, UNKNOWN_TYPE, essence, is_text
from .types import Sliceable

if TYPE_CHECKING:
    from pure_magic_rs import MagicDb

_UNMISTAKABLE_TEXT = (SVG, RTF, EML, MBOX)
_MAGIC_HEAD = 2048
# libmagic's rules score 70 for four exact bytes.
_MAGIC_STRENGTH = 70
# Its rules for obscure formats also fire on runs of small numbers, such as one clip of raw audio in 75.
# So a finding counts only if the file starts with a word, as most signatures do, or is one of these.
_STARTS_WITH_WORD = rb"(?s).{0,2}[A-Za-z]{3}"
_TRUSTED_MAGIC_TYPES = {
    "application/vnd.microsoft.portable-executable",
    "application/vnd.tcpdump.pcap",
    "application/vnd.ms-fontobject",
    "application/x-bytecode.python",
    "application/x-gettext-translation",
    "application/x-java-applet",
    "application/x-mach-binary",
    "application/x-mobipocket-ebook",
    "application/x-rpm",
    "image/vnd.zbrush.pcx",
    "image/x-portable-bitmap",
    "image/x-portable-graymap",
    "image/x-portable-greymap",
    "image/x-portable-pixmap",
}


class Evidence(Enum):
    SIGNATURE = auto()
    FRAMES = auto()
    """A run of audio frames, which raw samples can imitate."""
    TEXT = auto()
    """Text that starts like a document, as a template or a Markdown file may too."""


class Finding(NamedTuple):
    types: Types
    """Every type that fits the bytes, the likeliest first."""
    evidence: Evidence


def sniff(data: Sliceable) -> str | None:
    """The MIME type of the bytes, or None for plain text and for what nothing recognises."""
    finding = examine(data)
    return finding.types[0] if finding else guess(data)


def has_strong_signature(data: Sliceable) -> bool:
    """Whether the bytes start in a way that neither chance nor prose would produce."""
    finding = examine(data)
    return finding is not None and (
        finding.evidence is not Evidence.TEXT or finding.types[0] in _UNMISTAKABLE_TEXT
    )


def examine(data: Sliceable) -> Finding | None:
    """The types that a signature, markup or audio frames show, with the kind of evidence."""
    if types := signatures.by_signature(data):
        return Finding(types, Evidence.SIGNATURE)
    if mime := markup.document_type(data):
        return Finding((mime,), Evidence.TEXT)
    if (mime := mpeg_audio.stream_at(data, 0)) and not _is_utf16(data):
        return Finding((mime,), Evidence.FRAMES)
    return None


def guess(data: Sliceable) -> str | None:
    """A slower and less certain answer, for binary data that `examine` does not know."""
    head = data[:_MAGIC_HEAD]
    if charsets.preview(head) is not None:
        return None
    return signatures.by_short_signature(head) or _by_magic(head) or mpeg_audio.stream_near(data, 0)


def _is_utf16(data: Sliceable) -> bool:
    """Whether it is UTF-16 text, whose byte order mark is also the start of an MPEG frame."""
    return data[:2] == b"\xff\xfe" and charsets.preview(data[:_MAGIC_HEAD]) is not None


def _by_magic(head: bytes) -> str | None:
    try:
        magic = _magic_database().first_magic_buffer(head)
    except (ValueError, ImportError):  # some platforms have no build of the library
        return None
    mime = essence(magic.mime_type)
    # Our own signatures are stricter, and have already ruled their types out.
    if (
        mime == UNKNOWN_TYPE
        or mime in TYPES_WITH_SIGNATURE
        or is_text(mime)
        or magic.strength < _MAGIC_STRENGTH
    ):
        return None
    return mime if mime in _TRUSTED_MAGIC_TYPES or re.match(_STARTS_WITH_WORD, head) else None


@cache
def _magic_database() -> "MagicDb":
    from pure_magic_rs import MagicDb

    return MagicDb()
