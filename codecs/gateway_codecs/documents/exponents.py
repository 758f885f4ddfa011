"""Raised numbers in xls and xlsb, of which their library says nothing.

Text of one byte a character has no room for a superscript. So an xls that has any is read a second time with
them masked, and the two readings differ just there.
"""

import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, groupby, pairwise

from ..containers import little_endian
from . import notation

_MASK = "x"
# [MS-XLS] 2.5.293, and [MS-XLSB] 2.3.2
_WIDE, _PHONETIC, _RICH = 1, 4, 8
_XLSB_STRING, _XLSB_FONT = 19, 43


def masked(stream: bytes, raised: Iterable[slice]) -> bytes:
    changed = bytearray(stream)
    for span in raised:
        changed[span] = _masked_run(stream[span])
    return bytes(changed)


def _masked_run(run: bytes) -> bytes:
    """It is in UTF-16 or in Windows-1252, and a number in one is no number in the other."""

    for encoding in ("utf-16-le", "cp1252"):
        with suppress(UnicodeError):
            if notation.raised(text := run.decode(encoding)) != text:
                return re.sub("[^ ,]", _MASK, text).encode(encoding)
    return run


def raised_where_masked(texts: Sequence[str], with_masks: Sequence[str]) -> tuple[str, ...]:
    """What has come out in another shape the second time stays as it is."""

    def in_line(line: str, other: str) -> str:
        if line == other or len(line) != len(other):
            return line
        runs = groupby(zip(line, other, strict=True), lambda pair: pair[0] != pair[1] == _MASK)
        pieces = ((is_masked, "".join(own for own, _ in run)) for is_masked, run in runs)
        return "".join(notation.raised(piece) if is_masked else piece for is_masked, piece in pieces)

    def in_text(text: str, other: str) -> str:
        lines, others = text.split("\n"), other.split("\n")
        return "\n".join(map(in_line, lines, others)) if len(lines) == len(others) else text

    return tuple(map(in_text, texts, with_masks) if len(texts) == len(with_masks) else texts)


def masked_xls(book: bytes, fonts: Sequence[bytes], records: Sequence[slice]) -> bytes:
    """`records` are where the table of strings lies in the book."""
    # No font has the number 4.
    raised = {n + (n > 3) for n, font in enumerate(fonts) if little_endian(font, 8, 2) == 1}
    if not raised:
        return book
    table, ends = b"".join(book[each] for each in records), [*accumulate(len(book[each]) for each in records)]
    table, changed = masked(table, _raised_in_table(table, ends, raised)), bytearray(book)
    for record, (start, end) in zip(records, pairwise([0, *ends]), strict=True):
        changed[record] = table[start:end]
    return bytes(changed)


def _raised_in_table(table: bytes, ends: list[int], fonts: set[int]) -> Iterator[slice]:
    at = 8
    while at + 3 <= len(table):
        count, flags = struct.unpack_from("<HB", table, at)
        runs_field, extra_field = 2 * bool(flags & _RICH), 4 * bool(flags & _PHONETIC)
        runs = little_endian(table, at + 3, runs_field)
        extra = little_endian(table, at + 3 + runs_field, extra_field)
        at += 3 + runs_field + extra_field
        places: list[int] = []
        while len(places) < count and at < len(table):
            record = bisect_right(ends, at)
            if (
                record and ends[record - 1] == at
            ):  # text that goes on in the next record states its width anew
                flags, at = table[at], at + 1
            width = 1 + (flags & _WIDE)
            end = min(ends[record], at + width * (count - len(places)))
            places += range(at, end, width)
            at = end
        places.append(at)
        for first, last in _in_fonts(table[at : at + 4 * runs], len(places) - 1, fonts):
            start, stop = places[first], places[last]
            for end in ends[bisect_right(ends, start) : bisect_left(ends, stop)]:
                yield slice(start, end)
                start = end + 1
            yield slice(start, stop)
        at += 4 * runs + extra


def _in_fonts(runs: bytes, length: int, fonts: set[int]) -> list[tuple[int, int]]:
    """Each run is the index of its first character, and its font."""
    starts = sorted(run for run in struct.iter_unpack("<HH", runs[: len(runs) // 4 * 4]) if run[0] < length)
    return [(first, last) for (first, font), (last, _) in pairwise([*starts, (length, 0)]) if font in fonts]


def raised_xlsb(strings: bytes, styles: bytes) -> bytes:
    """Its text is all UTF-16, and is changed in place."""
    fonts = enumerate(_xlsb_records(styles, _XLSB_FONT))
    raised = {number for number, at in fonts if little_endian(styles, at + 6, 2) == 1}
    changed = bytearray(strings)
    for at in _xlsb_records(strings, _XLSB_STRING) if raised else ():
        if little_endian(strings, at, 1) & 1:
            text, length = at + 5, little_endian(strings, at + 1, 4)
            runs, count = text + 2 * length + 4, little_endian(strings, text + 2 * length, 4)
            for first, last in _in_fonts(strings[runs : runs + 4 * count], length, raised):
                span = slice(text + 2 * first, text + 2 * last)
                run = strings[span].decode("utf-16-le", "surrogatepass")
                changed[span] = notation.raised(run).encode("utf-16-le", "surrogatepass")
    return bytes(changed)


def _xlsb_records(part: bytes, wanted: int) -> Iterator[int]:
    return (span.start for kind, span in xlsb_records(part) if kind == wanted)


def xlsb_records(part: bytes) -> Iterator[tuple[int, slice]]:
    """The kind of each, and where its body is. A kind and a size come before it, in seven bits a byte."""
    at, header = 0, re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
    while found := header.match(part, at):
        kind, size = map(_seven_bits, found.groups())
        at = found.end() + size
        yield kind, slice(found.end(), at)


@lru_cache(maxsize=1024)
def _seven_bits(field: bytes) -> int:
    return sum((byte & 0x7F) << 7 * n for n, byte in enumerate(field))
