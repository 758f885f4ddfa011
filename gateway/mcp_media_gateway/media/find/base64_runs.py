"""Finding base64 in a JSON string without unescaping it, in one pass. JSON inside it is escaped twice."""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from mcp_media_gateway.system import simd
from mcp_media_gateway.system.pipes import Buffer

MIN_LENGTH = 200
"""Anything shorter is a key, a hash or a one-pixel picture."""

_CHUNK_BYTES = 1 << 20
_ALPHABETS = (string.ascii_letters + string.digits + "+/-_\\").encode()
_MASK = bytes(byte in _ALPHABETS for byte in range(256))
_RUN = b"\1" * MIN_LENGTH
LINE_LENGTHS = (60, 64, 72, 76)
_DIGIT_ESCAPE = rb"/|u002[bB]|u003[dD]"
# Only from the first backslash of a run: trying each would take quadratic time.
_SEPARATOR = re.compile(rb"\\(?<!\\\\)\\*+(?!%b)(?:((?:r\\++)?n)|u[0-9a-fA-F]{4}|[bfrt])?" % _DIGIT_ESCAPE)
_ESCAPE = re.compile(rb"\\\\*+(%b)" % _DIGIT_ESCAPE)
_DIGITS = {b"/": b"/", b"u002b": b"+", b"u003d": b"="}
_DIGITS_IN_A_ROW = re.compile(rb"[^\\]{50}")
_PADDING = re.compile(rb"={0,2}")


class Run(NamedTuple):
    start: int
    end: int
    digits: bytes


class _Line(NamedTuple):
    start: int
    end: int
    digits: bytes
    is_broken: bool
    """A line break follows, not some other escape."""


def has_any(text: Buffer) -> bool:
    return _RUN in simd.translate(text, _MASK)


def find(text: memoryview) -> Iterator[tuple[Run, ...]]:
    """Yield the possible readings of each stretch of base64.

    There are two where full lines are followed by a shorter one, which may be its last line or other text.
    """
    mask = bytearray()
    for at in range(0, len(text), _CHUNK_BYTES):
        mask += simd.translate(text[at : at + _CHUNK_BYTES], _MASK)
    mask.append(0)
    end = 0
    while (start := mask.find(_RUN, end)) >= 0:
        end = mask.find(0, start)
        if not _DIGITS_IN_A_ROW.search(text, start, min(end, start + _CHUNK_BYTES)):
            continue  # a column of short words
        lines, first = list(_lines(text, start, end)), 0
        while first < len(lines):
            width, last = len(lines[first].digits), first
            is_wrapped = width in LINE_LENGTHS
            while is_wrapped and lines[last].is_broken and len(lines[last + 1].digits) == width:
                last += 1
            has_tail = is_wrapped and lines[last].is_broken and 0 < len(lines[last + 1].digits) < width
            if width * (last - first + 1 + has_tail) >= MIN_LENGTH:
                yield tuple(_run(text, lines[first : stop + 1]) for stop in range(last, last + 1 + has_tail))
            first = last + 1


def _lines(text: memoryview, start: int, end: int) -> Iterator[_Line]:
    for separator in _SEPARATOR.finditer(text, start, end):
        yield _line(text, start, separator.start(), is_broken=bool(separator[1]))
        start = separator.end()
    yield _line(text, start, end, is_broken=False)


def _line(text: memoryview, start: int, end: int, *, is_broken: bool) -> _Line:
    digits = _ESCAPE.sub(lambda escape: _DIGITS[escape[1].lower()], bytes(text[start:end]))
    return _Line(start, end, digits, is_broken)


def _run(text: memoryview, lines: list[_Line]) -> Run:
    start, padding = lines[0].start, _PADDING.match(text, lines[-1].end)
    assert padding
    digits = b"".join([*(line.digits for line in lines), padding[0]])
    return Run(start, padding.end(), digits)
