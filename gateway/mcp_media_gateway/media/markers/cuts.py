"""Text that lost its middle. Its edges are remembered, so that it is not written back without it."""

import json
import re
import string
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from mcp_media_gateway.call import Call
from mcp_media_gateway.media.markers import wording
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.recent import Recent

if TYPE_CHECKING:
    from mcp_media_gateway.media.keeping import Shelf
    from mcp_media_gateway.store import Stored

MARKER_BYTES = 200

_MAX_CALLERS = 1000
_MAX_CUTS = 100
_MAX_OCCURRENCES = 1000
_MAX_GAP = 200  # room for "rest unchanged" in the marker's place
_EDGE_LENGTHS = (40, 400, 4000)
_MIN_EDGE = 12
_COMPARED_BYTES = 300_000
_ESCAPED_SIGN = re.compile(rb"\\(?:[nrtbf]|u00[0-7].)")
_SIGNS = (string.punctuation + string.whitespace).encode()
# Between records or lines if possible, and else between words.
_BOUNDARIES = (rb"\n", rb"\}, ?(?=\{)|\], ?(?=\[)", rb"(?<!\\)\\n", rb", ?", rb" ")


class Seam(msgspec.Struct):
    """The letters at the edges of a cut."""

    has_digits: bool
    before: bytes
    missing: bytes
    """How the missing part begins."""
    after: bytes
    gap: int
    shown: int
    """How many letters were shown before the cut."""

    def is_in(self, letters: bytes) -> bool:
        """Whether the two sides meet in this text, or most of the first side ends at the cut."""
        end = 0
        for _ in range(_MAX_OCCURRENCES):
            if (at := letters.find(self.before, end)) < 0:
                return False
            end = at + len(self.before)
            if self.after and letters.find(self.after, end, end + self.gap + len(self.after)) >= 0:
                return True
            if end > self.shown // 2 and not letters.startswith(self.missing, end):
                return True
            end = at + 1
        return True


_recent = Recent[str | None, Recent[str, list[Seam]]](_MAX_CALLERS)


def cut_points(text: bytes | bytearray, room: int) -> tuple[int, int]:
    """Where the missing part of this UTF-8 starts and stops, so that `room` bytes stay."""
    half = max(room, 0) // 2
    start, stop, reach = half, len(text) - half, half // 5
    start = next((ends[-1] for ends in _boundaries(text, start - reach, start) if ends), start)
    stop = next((ends[0] for ends in _boundaries(text, stop - 1, stop + reach) if ends), stop)
    while start > 0 and (_is_continuation(text, start) or b"\\" in text[max(start - 5, 0) : start - 2]):
        start -= 1
    while stop < len(text) and (_is_continuation(text, stop) or text[stop - 1] == ord("\\")):
        stop += 1
    for found in wording.MARKER.finditer(text, max(start - 400, 0), start + 400):
        start = found.start() if found.start() < start < found.end() else start
    for found in wording.MARKER.finditer(text, max(stop - 400, 0), stop + 400):
        stop = found.end() if found.start() < stop < found.end() else stop
    return start, stop


def _boundaries(text: bytes | bytearray, start: int, stop: int) -> list[list[int]]:
    return [[found.end() for found in re.compile(each).finditer(text, start, stop)] for each in _BOUNDARIES]


def _is_continuation(text: bytes | bytearray, at: int) -> bool:
    return text[at] & 0xC0 == 0x80


def seams_of(text: bytes | bytearray, start: int, stop: int) -> list[Seam]:
    """The shortest edges that the whole text does not show meeting.

    They are taken with and without digits, since a model leaves out the line numbers of what it has read.
    """
    seams = []
    pieces = (text[:start], text[start : min(stop, start + _COMPARED_BYTES)], text[stop:])
    for has_digits in (True, False):
        head, missing, tail = (_letters(piece, has_digits=has_digits) for piece in pieces)
        gap = min(_MAX_GAP, len(missing) // 2)
        for length in _EDGE_LENGTHS if len(head) >= _MIN_EDGE else ():
            seam = Seam(has_digits, head[-length:], missing[:length], tail[:length], gap, len(head))
            if not seam.is_in(head + missing + tail):
                seams.append(seam)
                break
    return seams


def _letters(text: bytes | bytearray, *, has_digits: bool) -> bytes:
    """What stays of a text however it is quoted, indented or escaped."""
    escaped = json.dumps(text.decode(errors="ignore")).encode().lower()
    return _ESCAPED_SIGN.sub(b"", escaped).translate(None, _SIGNS if has_digits else _SIGNS + b"0123456789")


async def cut(node: Json, room: int, shelf: "Shelf") -> tuple[Json, str] | None:
    """The string without its middle, and the marker that stands there. None if the whole cannot be kept."""
    from mcp_media_gateway.media import keeping

    call, text = shelf.call, await off_loop(rawjson.size(node), lambda: bytes(strings.unescaped(node)))
    start, stop = cut_points(text, room) if room < len(text) else (0, 0)
    if start >= stop or not (stored := await shelf.put(text, "text/plain", is_text=True, is_for_marker=True)):
        return None
    seams = await off_loop(len(text), partial(seams_of, text, start, stop))
    if not await keeping.attach(call, stored, _label(stored), msgspec.msgpack.encode(seams)):
        return None
    if call.policy.mode == "enforce":
        _remember(call, stored, seams)
    lines = text.count(b"\n", start, stop)
    amount = f"{lines:,} lines" if lines > 1 else f"{stop - start:,} bytes"
    marker = wording.marker(f"{amount} are {wording.MISSING} them", stored.uri, call)
    ending = b"\n" if text[stop - 1 : stop] == b"\n" and stop < len(text) else b""
    return strings.escaped(text[:start] + marker.encode() + ending + text[stop:]), marker


async def is_cut(call: Call, stored: "Stored") -> bool:
    """A cut that another process made is remembered from now on, since the retry will come here."""
    record = stored.is_text and await call.conversation.services.store.attachment(stored, _label(stored))
    if record:
        _remember(call, stored, msgspec.msgpack.decode(record, type=list[Seam]))
    return bool(record)


def _remember(call: Call, stored: "Stored", seams: list[Seam]) -> None:
    caller = call.conversation.caller
    cuts = _recent[caller] = _recent.get(caller) or Recent(_MAX_CUTS)
    cuts[stored.uri] = seams


def recent(call: Call) -> dict[str, list[Seam]]:
    """The caller's latest cuts, by the URI of the whole text."""
    return dict(_recent.get(call.conversation.caller, ()))


def closed_in(arguments: bytes | bytearray, cuts: dict[str, list[Seam]]) -> str | None:
    """The URI of a cut text that these arguments hold without its missing part."""
    letters = {has_digits: _letters(arguments, has_digits=has_digits) for has_digits in (True, False)}
    for uri, seams in reversed(cuts.items()):
        if any(seam.is_in(letters[seam.has_digits]) for seam in seams):
            return uri
    return None


def _label(stored: "Stored") -> str:
    return f"cut-{stored.id}"
