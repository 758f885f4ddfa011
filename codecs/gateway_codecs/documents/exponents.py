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
    """Mask a run that is a number. It is in UTF-16 or Windows-1252, and can be a number in only one."""

    for encoding in ("utf-16-le", "cp1252"):
        with suppress(UnicodeError):
            if notation.superscript(text := run.decode(encoding)) != text:
                return re.sub("[^ ,]", _MASK, text).encode(encoding)
    return run


def raised_where_masked(texts: Sequence[str], with_masks: Sequence[str]) -> tuple[str, ...]:
    """Write superscripts wherever the second reading has masks. A line of another length stays as it is."""

    def in_line(line: str, other: str) -> str:
        if line == other or len(line) != len(other):
            return line
        runs = groupby(zip(line, other, strict=True), lambda pair: pair[0] != pair[1] == _MASK)
        pieces = ((is_masked, "".join(own for own, _ in run)) for is_masked, run in runs)
        return "".join(notation.superscript(piece) if is_masked else piece for is_masked, piece in pieces)

    def in_text(text: str, other: str) -> str:
        lines, others = text.split("\n"), other.split("\n")
        return "\n".join(map(in_line, lines, others)) if len(lines) == len(others) else text

    return tuple(map(in_text, texts, with_masks) if len(texts) == len(with_masks) else texts)


def masked_xls(book: bytes, fonts: Sequence[bytes], records: Sequence[slice]) -> bytes:
    """The book with its raised numbers masked. `records` are where the table of strings lies in the book."""
    # No font has the number 4.
    raised = {n + 1 if n > 3 else n for n, font in enumerate(fonts) if little_endian(font, 8, 2) == 1}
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
        runs_field = 2 if flags & _RICH else 0
        extra_field = 4 if flags & _PHONETIC else 0
        runs = little_endian(table, at + 3, runs_field)
        extra = little_endian(table, at + 3 + runs_field, extra_field)
        at += 3 + runs_field + extra_field
        places: list[int] = []
        while len(places) < count and at < len(table):
            record = bisect_right(ends, at)
            # Text that goes on in the next record states its width again.
            if record and ends[record - 1] == at:
                flags, at = table[at], at + 1
            width = 2 if flags & _WIDE else 1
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
    """The spans of the runs that have one of those fonts.

    Each run is the index of its first character, and its font.
    """
    starts = sorted(run for run in struct.iter_unpack("<HH", runs[: len(runs) // 4 * 4]) if run[0] < length)
    return [(first, last) for (first, font), (last, _) in pairwise([*starts, (length, 0)]) if font in fonts]


def raised_xlsb(strings: bytes, styles: bytes) -> bytes:
    """Write superscripts into an xlsb's strings. They are all UTF-16, and so are changed in place."""
    fonts = enumerate(_xlsb_records(styles, _XLSB_FONT))
    raised = {number for number, at in fonts if little_endian(styles, at + 6, 2) == 1}
    changed = bytearray(strings)
    if raised:
        for at in _xlsb_records(strings, _XLSB_STRING):
            if little_endian(strings, at, 1) & 1:
                text, length = at + 5, little_endian(strings, at + 1, 4)
                runs, count = text + 2 * length + 4, little_endian(strings, text + 2 * length, 4)
                for first, last in _in_fonts(strings[runs : runs + 4 * count], length, raised):
                    span = slice(text + 2 * first, text + 2 * last)
                    run = strings[span].decode("utf-16-le", "surrogatepass")
                    changed[span] = notation.superscript(run).encode("utf-16-le", "surrogatepass")
    return bytes(changed)


def _xlsb_records(part: bytes, wanted: int) -> Iterator[int]:
    return (span.start for kind, span in xlsb_records(part) if kind == wanted)


def xlsb_records(part: bytes) -> Iterator[tuple[int, slice]]:
    """Each record's kind, and where its body is. The kind and size come first, in seven bits a byte."""
    at, header = 0, re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
    while found := header.match(part, at):
        kind, size = map(_varint, found.groups())
        at = found.end() + size
        yield kind, slice(found.end(), at)


@lru_cache(maxsize=1024)
def _varint(field: bytes) -> int:
    return sum((byte & 0x7F) << 7 * n for n, byte in enumerate(field))
