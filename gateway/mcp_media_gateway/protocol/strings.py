"""Long JSON strings, compared, cut and unescape without decoding them whole."""

import json
import re
import zlib
from contextlib import suppress
from typing import Generic, TypeVar

from msgspec import Raw

from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Json, escaped, is_string

T = TypeVar("T")

_PIECE = 1 << 16
# The end of a piece may cut through a character, an escape, or a pair of escapes.
_UNSAFE_END = re.compile(rb"(?:\\+u[dD][89abAB]\w\w)?(?:\\+(?:u\w{0,3})?)?\Z|[\xc0-\xff][\x80-\xbf]{0,2}\Z")


def is_same(one: Json, other: Json) -> bool:
    if not (is_string(one) and is_string(other)):
        return False
    left, right = escaped(one), escaped(other)
    pieces = (slice(start, start + _PIECE) for start in range(0, len(left), _PIECE))
    # Comparing memoryviews goes byte by byte; comparing bytes is memcmp.
    return one is other or (
        len(left) == len(right) and all(bytes(left[at]) == bytes(right[at]) for at in pieces)
    )


class Index(Generic[T]):
    """A mapping from strings, as they are spelt."""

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
    return len(text), zlib.crc32(text[-_PIECE:], zlib.crc32(text[:_PIECE]))


def beginning(node: Json, most: int) -> str:
    """The start of a string, from about `most` bytes of its spelling."""
    head = bytes(escaped(node)[:most])
    for cut in range(len(head), max(len(head) - 6, 0) - 1, -1):  # it may end inside an escape
        with suppress(ValueError):
            return (
                str(json.loads('"' + head[:cut].decode(errors="ignore") + '"'))
                .encode(errors="ignore")
                .decode()
            )
    return ""


def ending(node: Json, most: int) -> str:
    """The end of a string, from about `most` bytes of its spelling."""
    text = escaped(node)
    start = max(len(text) - most, 0)
    if start:  # it may start inside an escape
        outside = re.compile(rb"[^\\]{6}").search(text, start)
        start = outside.end() if outside else len(text)
    return unescape(Raw(b'"%b"' % bytes(text[start:]))).decode(errors="ignore")


def unescape(node: Json) -> bytearray:
    """The string as UTF-8. Piece by piece, as one emoji makes Python take four bytes for every character."""
    source = escaped(node)
    text = bytearray(len(source))
    read = written = 0
    while read < len(source):
        piece = bytes(source[read : read + _PIECE])
        if read + _PIECE < len(source):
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
