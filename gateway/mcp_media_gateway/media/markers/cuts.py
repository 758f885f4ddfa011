"""Cuts the middle out of a text, and remembers the cut so that the text is not written back without it."""

import re
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from mcp_media_gateway.call import Call
from mcp_media_gateway.media.markers import samples, wording
from mcp_media_gateway.media.markers.samples import Samples
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.values import HEAD_BYTES
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.recent import Recent
from mcp_media_gateway.system import simd

if TYPE_CHECKING:
    from mcp_media_gateway.media.store_access import ReplyStore
    from mcp_media_gateway.store import Stored

MARKER_BYTES = 200

_MAX_CALLERS = 1000
_MAX_CUTS = 100
# Between records or lines if possible, and else between words.
_BOUNDARIES = (rb"\n", rb"\}, ?(?=\{)|\], ?(?=\[)", rb"(?<!\\)\\n", rb", ?", rb" ")


_recent = Recent[str | None, Recent[str, Samples]](_MAX_CALLERS)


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
        if found.start() < start < found.end():
            start = found.start()
    for found in wording.MARKER.finditer(text, max(stop - 400, 0), stop + 400):
        if found.start() < stop < found.end():
            stop = found.end()
    return start, stop


def _boundaries(text: bytes | bytearray, start: int, stop: int) -> list[list[int]]:
    return [[found.end() for found in re.compile(each).finditer(text, start, stop)] for each in _BOUNDARIES]


def _is_continuation(text: bytes | bytearray, at: int) -> bool:
    return text[at] & 0xC0 == 0x80


async def cut(node: Json, room: int, reply_store: "ReplyStore") -> tuple[Json, str] | None:
    """The string without its middle, and the marker that stands there. None if the whole cannot be kept."""
    from mcp_media_gateway.media import store_access

    call, text = reply_store.call, await off_loop(rawjson.size(node), lambda: bytes(strings.unescape(node)))
    start, stop = cut_points(text, room) if room < len(text) else (0, 0)
    if start >= stop or not (
        stored := await reply_store.put(text, "text/plain", is_text=True, is_for_marker=True)
    ):
        return None
    sampled = await off_loop(len(text), partial(samples.sample, text, start, stop))
    if not await store_access.attach(call, stored, _label(stored), msgspec.msgpack.encode(sampled)):
        return None
    remember(call, stored, sampled)
    lines = simd.count(text, b"\n") - text.count(b"\n", 0, start) - text.count(b"\n", stop)
    amount = f"{lines:,} lines" if lines > 1 else f"{stop - start:,} bytes"
    # A model that is not told would count the rows that it sees.
    offer = "; sql can query it all" if _takes_sql(text, call) else ""
    marker = wording.marker(f"{amount} are {wording.MISSING} them{offer}", stored.uri, call)
    ending = b"\n" if text[stop - 1 : stop] == b"\n" and stop < len(text) else b""
    return strings.escape(text[:start] + marker.encode() + ending + text[stop:]), marker


def _takes_sql(text: bytes, call: Call) -> bool:
    from mcp_media_gateway.media.readers.tabular import is_plainly_a_table

    return (
        bool(call.policy.links.tool)
        and call.policy.content.documents
        and is_plainly_a_table(text[:HEAD_BYTES])
    )


async def is_cut(call: Call, stored: "Stored") -> bool:
    """Whether this is the whole of a text that was cut.

    A cut that another process made is remembered from now on, since the retry will come here.
    """
    record = stored.is_text and await call.conversation.services.store.attachment(stored, _label(stored))
    if record:
        remember(call, stored, msgspec.msgpack.decode(record, type=Samples))
    return bool(record)


def remember(call: Call, stored: "Stored", sampled: Samples) -> None:
    """From now on, refuse a call that holds the shown parts of this text without the rest."""
    if call.policy.mode == "enforce":
        caller = call.conversation.caller
        cuts = _recent[caller] = _recent.get(caller) or Recent(_MAX_CUTS)
        cuts[stored.uri] = sampled


def recent(call: Call) -> dict[str, Samples]:
    """The caller's latest cuts, by the URI of the whole text."""
    return dict(_recent.get(call.conversation.caller, ()))


def find_written_back(arguments: bytes | bytearray, cuts: dict[str, Samples]) -> str | None:
    """The URI of a cut text that these arguments hold without its missing part."""
    if len(letters := samples.letters_of(arguments)) < samples.MIN_LETTERS:
        return None
    return next((uri for uri, cut in reversed(cuts.items()) if cut.match_without_middle(letters)), None)


def _label(stored: "Stored") -> str:
    return f"cut-{stored.id}"
