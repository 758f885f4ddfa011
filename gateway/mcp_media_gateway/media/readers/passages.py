"""The stretch of text that a hit is shown with: a whole row, line or record, or a few lines of prose."""

import json
import re

from mcp_media_gateway.media.readers.paged_text import ROW
from mcp_media_gateway.media.readers.reader import Batch

Span = tuple[int, int]

_MAX_WHOLE = 1500
_MAX_PROSE_LINE = 600
_CONTEXT = 160
_MAX_WORD = 30
_MAX_OBJECTS_TRIED = 30
_MAX_FOLLOWING_LINES = 30
_TIME = re.compile(r"\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d")
_KEY = re.compile(r'(?:"[^"]*"\s*)?:\s*\Z')
_decode = json.JSONDecoder().raw_decode


def around(text: str, start: int, end: int, batch: Batch) -> Span:
    first = text.rfind("\n", max(start - _MAX_WHOLE, 0), start) + 1 or max(start - _MAX_WHOLE, 0)
    last = _line_end(text, end)
    is_short = last - first < _MAX_WHOLE
    is_record = is_short and text[first:last].strip().startswith("{")
    if batch.is_json and not is_record and (record := _record(text, start, end)):
        return record
    if batch.is_json and text[first:last].rstrip().endswith(("{", "[")):  # a key whose value follows
        return first, _line_end(text, min(last + 2 * _CONTEXT, len(text)))
    if batch.is_rows or ROW.match(text, first):
        return (first, _entry_end(text, first, last)) if is_short else _window(text, start, end, first, last)
    if last - first > _MAX_PROSE_LINE:
        return _window(text, start, end, first, last)
    while first and start - first < _CONTEXT // 2:
        earlier = text.rfind("\n", 0, first - 1) + 1
        if not _is_same_paragraph(text[earlier : first - 1]):
            break
        first = earlier
    while last < len(text) and last - end < _CONTEXT:
        later = _line_end(text, last + 1)
        if not _is_same_paragraph(text[last + 1 : later]):
            break
        last = later
    return first, last


def _entry_end(text: str, first: int, last: int) -> int:
    """Where a log's entry ends. It goes on over lines without a time, such as those of a stack trace."""
    if not _TIME.match(text, first):
        return last
    for _ in range(_MAX_FOLLOWING_LINES):
        later = _line_end(text, last + 1)
        if _TIME.match(text, last + 1) or not text[last:later].strip() or later - first > _MAX_WHOLE:
            break
        last = later
    return last


def _line_end(text: str, at: int) -> int:
    end = text.find("\n", at, at + _MAX_WHOLE)
    return end if end >= 0 else min(at + _MAX_WHOLE, len(text))


def _is_same_paragraph(line: str) -> bool:
    """Whether a neighbouring line belongs to the same paragraph."""
    is_mark = line.startswith(("[Page ", "[Slide ", "[Sheet "))
    return 0 < len(line.strip()) < 2 * _CONTEXT and not (is_mark or ROW.match(line))


def _window(text: str, start: int, end: int, first: int, last: int) -> Span:
    """The words around a hit in a long line."""
    left, right = max(start - _CONTEXT, first), min(end + 2 * _CONTEXT, last)
    if left > first and (space := text.find(" ", left, min(start, left + _MAX_WORD))) >= 0:
        left = space + 1
    if right < last and (space := text.rfind(" ", max(end, right - _MAX_WORD), right)) >= 0:
        right = space
    return left, right


def _record(text: str, start: int, end: int) -> Span | None:
    """The innermost object around the hit that is an array's item, or else the innermost, with its key."""
    innermost, opening = None, start + 1
    for _ in range(_MAX_OBJECTS_TRIED):
        if (opening := text.rfind("{", max(end - _MAX_WHOLE, 0), opening)) < 0:
            break
        try:
            closing = opening + _decode(text[opening : opening + _MAX_WHOLE])[1]
        except (ValueError, RecursionError):
            continue
        if closing >= end:
            if not (key := _KEY.search(text, max(opening - 100, 0), opening)):
                return opening, closing
            innermost = innermost or (key.start(), closing)
    return innermost
