"""Where a long string can be cut, going by how it is spelt."""

import re
from typing import NamedTuple

from mcp_media_gateway.media import markers
from mcp_media_gateway.media.blocks import unspelt

_LONGEST_TAIL = 1000
_WHOLE_ESCAPES = re.compile(rb"(?:[^\\]++|\\u....|\\[^u])*+")
_INSIDE_A_STRING = re.compile(rb'(?:[^"\\]++|\\.){0,5000}+', re.DOTALL)
_CONTINUATION = range(0x80, 0xC0)


class Span(NamedTuple):
    start: int
    stop: int
    in_json: markers.InJson | None = None


def rest(text: memoryview, room: int, *, is_spelt: bool) -> Span:
    """What has to go. In JSON that is long for one string, only the rest of that string: so it stays JSON."""
    start = _end_within(text, room, is_spelt=is_spelt)
    if start == len(text) or not markers.is_json(text):
        return Span(start, len(text))
    earlier = _before_escape(text, _end_within(text, room - min(_LONGEST_TAIL, room // 2), is_spelt=is_spelt))
    if _is_in_a_string(text, earlier) and (stop := _end_of_last_string(text, earlier, room // 2)):
        return Span(earlier, stop, markers.in_json(text, earlier))
    start = _before_escape(text, start)
    place = markers.in_json(text, start, goes_on=True) if _is_in_a_string(text, start) else None
    return Span(start, len(text), place)


def _end_within(text: memoryview, room: int, *, is_spelt: bool) -> int:
    """Between characters, outside markers, and after a line if one is near."""
    end = _between_characters(text, room)
    for _ in range(0 if is_spelt else 8):  # escapes take more room here than they will there
        end = _between_characters(text, end + room - len(unspelt(text[:end])))
    if end == len(text):
        return end
    if (line := bytes(text[:end]).rfind(b"\\n", end * 9 // 10)) > 0:
        end = line + 2
    straddling = re.compile(markers.MARKER).finditer(text, max(end - 400, 0), end + 400)
    return next((found.start() for found in straddling if found.start() < end < found.end()), end)


def _between_characters(text: memoryview, most: int) -> int:
    if most >= len(text):
        return len(text)
    whole = _WHOLE_ESCAPES.match(text, 0, most)
    end, before = (whole.end() if whole else 0), re.compile(rb"(?<!\\)\\u[dD][89abAB]..\Z")
    if before.search(text, max(end - 7, 0), end):  # the first half of a pair
        end -= 6
    while 0 < end > most - 4 and text[end] in _CONTINUATION:
        end -= 1
    return end


def _before_escape(text: memoryview, end: int) -> int:
    """JSON inside the text has escapes of its own, which must not be split either."""
    unfinished = re.search(rb"(?:\\+u[dD][89abAB]..)?(?:\\+(?:u.{0,3})?)?\Z", text[max(end - 200, 0) : end])
    return _between_characters(text, end - len(unfinished[0])) if unfinished else end


def _is_in_a_string(text: memoryview, at: int) -> bool:
    return re.sub(rb"\\.", b"", unspelt(text[:at])).count(b'"') % 2 == 1


def _end_of_last_string(text: memoryview, start: int, most: int) -> int | None:
    """Where the string that `start` lies in ends, if little follows it."""
    following, at = unspelt(text[start:]), 0
    while (inside := _INSIDE_A_STRING.match(following, at)) and inside.end() > at:
        at = inside.end()
    if len(tail := following[at:]) > min(_LONGEST_TAIL, most):
        return None
    window = max(len(text) - 6 * _LONGEST_TAIL, start)
    quotes = [found.start() for found in re.compile(rb'\\"').finditer(text, window)]
    stop = quotes[-tail.count(b'"')] if 0 < tail.count(b'"') <= len(quotes) else None
    return stop if stop and unspelt(text[stop:]) == tail else None
