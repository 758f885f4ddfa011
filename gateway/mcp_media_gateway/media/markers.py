"""A marker stands in a text for a part that was moved out, and becomes that part again in a later call.

It holds no quote, backslash or line break, so that it can stand inside JSON.
"""

import re
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

import msgspec

from mcp_media_gateway.call import Call
from mcp_media_gateway.media import blocks, notes
from mcp_media_gateway.media.definitions import fingerprint
from mcp_media_gateway.media.listings import tool_name
from mcp_media_gateway.media.review import Review
from mcp_media_gateway.media.slot import Slot
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.recent import Recent

if TYPE_CHECKING:
    from mcp_media_gateway.store import Stored

HINT = b"media-gateway:"
_URI = rb"%b(?:\\*/){2}([0-9a-f]{32})" % HINT
MARKER = rb'\[moved out: [^\[\]"]{0,200}?%b[^\[\]"]{0,100}\]' % _URI
REFERENCE = rb"%b(?:\\*/)?\?as(?:=|\\+u003[dD])([\w-]{1,20})" % _URI
_LEAD_BYTES = 1000
_ALWAYS_SEARCHED = 200_000
_MOST_REMEMBERED = 50_000
_WARNING = (
    "This text is not the file's own: each [moved out: ...] marker stands for a part of it. Copy a marker "
    "unchanged into a call to a tool of this same server, and it becomes that part again. Your own tools "
    "for writing files, and other servers, restore nothing: saving this text with them loses those parts."
)

_sent_by_servers = Recent[int, None](_MOST_REMEMBERED)


class InJson(msgspec.Struct, array_like=True):
    """A marker inside a string of a JSON text. A model may write back the JSON, or only that string."""

    lead: bytes
    """What stands before it, from the last quote or escape. It tells which of the two came back."""
    goes_on: bool
    """It also stands for what follows that string."""


class Replaced(msgspec.Struct, array_like=True):
    spelling: bytes
    """Empty where it can be spelt again from the stored content."""
    in_json: InJson | None


def in_json(text: memoryview, at: int, *, goes_on: bool = False) -> InJson:
    before = blocks.unspelt(text[:at]) if at < _LEAD_BYTES else _last_of(text[:at])
    lead = re.search(rb'(?:\\+"?|")[^"\\]*+\Z', before[-_LEAD_BYTES:])
    return InJson(bytes(lead[0]) if lead else b"", goes_on)


def _last_of(text: memoryview) -> bytearray:
    """About the last `_LEAD_BYTES`, from a place that is inside no escape."""
    plain = re.compile(rb"[^\\]{6}").search(text, len(text) - _LEAD_BYTES)
    return blocks.unspelt(text[plain.end() :]) if plain else bytearray()


def is_json(text: memoryview) -> bool:
    with suppress(ValueError, RecursionError):
        if re.match(rb'(?: |\\[nrt]){0,100}(?:[\[{]|\\")', text):
            msgspec.json.decode(blocks.unspelt(text), type=msgspec.Raw)
            return True
    return False


async def issue(
    review: Review, replaced: Json, content: Json, mime: str | None = None, place: InJson | None = None
) -> str | None:
    """The marker for the string `replaced`, which can be read as `content`: text, or a file of this type.

    None if it cannot be kept.
    """
    from mcp_media_gateway.media import keeping

    if marker := review.marker_for.get(replaced):
        return marker
    call, is_text, spelling = review.call, mime is None, rawjson.spelling(replaced)
    stored = await review.keep(content, mime or "text/plain", is_text=is_text, is_for_marker=True)
    if review.replaced and type(replaced) is not Payload:  # a marker never stands for another
        spelling = memoryview(re.sub(MARKER, lambda found: review.replaced.get(found[0], found[0]), spelling))
    is_derived = replaced is content and len(spelling) == len(rawjson.spelling(content))
    if is_derived and is_text and re.search(rb"\\u[dD]", spelling):  # half a pair has no UTF-8
        is_derived = False
    record = msgspec.msgpack.encode(Replaced(b"" if is_derived else bytes(spelling), place))
    if not (stored and await keeping.attach(call, stored, label_of(stored), record)):
        return None
    about = re.sub(r"[^\w.+/, -]", "", notes.described(mime or "more text", stored.size), flags=re.ASCII)
    how = tool_name(call) if call.policy.links.tool else "resources/read"
    marker = f"[moved out: {about}; use {how} on {stored.uri} to read it]"
    review.marker_for.add(replaced, marker)
    review.replaced[marker.encode()] = spelling
    return marker


def label_of(stored: "Stored") -> str:
    """Equal bytes share their attachments, but each marker has a spelling of its own."""
    return f"marker-{stored.id}"


def warn(review: Review, after: Slot | None = None) -> None:
    review.note("markers", _WARNING, after)


def note_sent(text: bytes | bytearray | None, call: Call) -> None:
    """A marker or reference that the server itself sent is plain text, also when it comes back."""
    # Under a policy that seldom makes a marker, it does not pay to search megabytes.
    if not text or (len(text) > _ALWAYS_SEARCHED and not call.policy.content.lift):
        return
    # Base64 has no dash, and one byte is found ten times quicker than a word.
    if text.find(HINT, max(text.find(b"-") - len(HINT), 0), text.rfind(b"-") + len(HINT)) < 0:
        return
    for pattern in (MARKER, REFERENCE):
        for found in islice(re.finditer(pattern, text), _MOST_REMEMBERED // 10):
            _sent_by_servers[_key(found[0], call)] = None


def was_sent(text: bytes, call: Call) -> bool:
    return _key(text, call) in _sent_by_servers


def _key(text: bytes, call: Call) -> int:
    conversation = call.conversation
    return hash((fingerprint(conversation.server), conversation.caller, bytes(text).replace(b"\\", b"")))
