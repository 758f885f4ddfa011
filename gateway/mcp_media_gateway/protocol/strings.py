"""Long JSON strings, compared, cut and unescaped without decoding them whole."""

import json
import re
import zlib
from contextlib import suppress
from typing import Generic, TypeVar

from msgspec import Raw

from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Json, escaped, is_string

T = TypeVar("T")

_CHUNK_BYTES = 1 << 16
# The end of a piece may cut through a character, an escape, or a pair of escapes.
_UNSAFE_END = re.compile(rb"(?:\\+u[dD][89abAB]\w\w)?(?:\\+(?:u\w{0,3})?)?\Z|[\xc0-\xff][\x80-\xbf]{0,2}\Z")


def is_same(one: Json, other: Json) -> bool:
    if not (is_string(one) and is_string(other)):
        return False
    left, right = escaped(one), escaped(other)
    pieces = (slice(start, start + _CHUNK_BYTES) for start in range(0, len(left), _CHUNK_BYTES))
    # Comparing memoryviews goes byte by byte; comparing bytes is memcmp.
    return one is other or (
        len(left) == len(right) and all(bytes(left[at]) == bytes(right[at]) for at in pieces)
    )


class Index(Generic[T]):
    """A mapping whose keys are JSON strings, compared in their escaped form."""

    def __init__(self) -> None:
        self._buckets: dict[tuple[int, int], list[tuple[Json, T]]] = {}

    def add(self, node: Json, value: T) -> None:
        if is_string(node) and self.get(node) is None:
            self._buckets.setdefault(_key(node), []).append((node, value))

    def values(self) -> list[T]:
        return [value for bucket in self._buckets.values() for _, value in bucket]

    def get(self, node: Json) -> T | None:
        bucket = self._buckets.get(_key(node), ()) if self._buckets and is_string(node) else ()
        return next((value for known, value in bucket if is_same(known, node)), None)


def _key(node: Json) -> tuple[int, int]:
    text = escaped(node)
    return len(text), zlib.crc32(text[-_CHUNK_BYTES:], zlib.crc32(text[:_CHUNK_BYTES]))


def beginning(node: Json, max_bytes: int) -> str:
    """Return the start of a string, from about `max_bytes` of its escaped form."""
    head = bytes(escaped(node)[:max_bytes])
    for cut in range(len(head), max(len(head) - 6, 0) - 1, -1):  # it may end inside an escape
        with suppress(ValueError):
            return (
                str(json.loads('"' + head[:cut].decode(errors="ignore") + '"'))
                .encode(errors="ignore")
                .decode()
            )
    return ""


def ending(node: Json, max_bytes: int) -> str:
    """Return the end of a string, from about `max_bytes` of its escaped form."""
    text = escaped(node)
    start = max(len(text) - max_bytes, 0)
    if start:  # it may start inside an escape
        outside = re.compile(rb"[^\\]{6}").search(text, start)
        start = outside.end() if outside else len(text)
    return unescape(Raw(b'"%b"' % bytes(text[start:]))).decode(errors="ignore")


def unescape(node: Json) -> bytearray:
    """Return the string as UTF-8.

    It works in chunks, because one emoji makes Python use four bytes for every character of a string.
    """
    source = escaped(node)
    text = bytearray(len(source))
    read = written = 0
    while read < len(source):
        piece = bytes(source[read : read + _CHUNK_BYTES])
        if read + _CHUNK_BYTES < len(source):
            piece = piece[: _safe_length(piece)]
        read += len(piece)
        if b"\\" in piece:
            piece = rawjson.utf8(rawjson.string(Raw(b'"%b"' % piece)) or "")
        text[written : written + len(piece)] = piece
        written += len(piece)
    del text[written:]
    return text


def unescaped_size(node: Json) -> int:
    text = escaped(node)
    return len(unescape(node)) if re.search(rb"\\", text) else len(text)


def escape(text: bytes) -> Raw:
    """The reverse of `unescape`. What was a lone surrogate is one again."""
    try:
        value = text.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        value = text.decode(errors="surrogateescape")
    return Raw(b"".join(rawjson.dump(value)))


def _safe_length(piece: bytes) -> int:
    end = _UNSAFE_END.search(piece, len(piece) - 16)
    length = end.start() if end else len(piece)
    # An odd run of backslashes ends in one that starts an escape.
    return length - (length - len(piece[:length].rstrip(b"\\"))) % 2
