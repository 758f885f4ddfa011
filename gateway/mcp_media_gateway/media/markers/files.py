"""A file's marker, and the place in which it may become the file's base64 again."""

import re
import string
from typing import TYPE_CHECKING

import msgspec

from mcp_media_gateway.call import Call
from mcp_media_gateway.media import blocks, notes, store_access
from mcp_media_gateway.media.markers import wording
from mcp_media_gateway.media.values import File
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json

if TYPE_CHECKING:
    from mcp_media_gateway.media.find.encoded_files import Encoded
    from mcp_media_gateway.store import Stored

CONTEXT_BYTES = 1000

_PUNCTUATION = (string.punctuation.replace("_", "") + string.whitespace).encode()
_DATA_URI = re.compile(rb"data:[\w.+/;=-]{0,140};base64,\Z")
_JSON_KEY = re.compile(rb'"[^"\n]{1,100}"\s*:\s*"\Z')
_TWO_WORDS = re.compile(rb"(?:[\w\x80-\xff]+[^\w\x80-\xff]*){0,2}")
_NEXT_WORD = re.compile(rb"\s*([^\w\s\[]|\w{1,20}\b|)")
_QUOTING = re.compile(rb'\\*["\n]|\\+n')


class Surroundings(msgspec.Struct, frozen=True):
    """What stands around a marker, without the white space and escapes that a model may change."""

    before: bytes
    after: bytes
    is_data_uri: bool


class MarkerRecord(msgspec.Struct):
    """What is stored about a marker: where it stood, and what it replaced."""

    place: Surroundings
    quoting: bytes
    """The last quote or line break before it, whose backslashes tell how deep in JSON it stood."""
    base64: bytes
    """With its line breaks and escapes. Empty where it is the stored file's plain base64."""
    marker: str

    @property
    def is_url_safe(self) -> bool:
        return b"-" in self.base64 or b"_" in self.base64


def surroundings_of(before: bytes, after: bytes) -> Surroundings:
    """A marker's surroundings: a JSON key or the last two words of its line, and the next word or sign."""
    before, data_uris = _DATA_URI.subn(b"", _unescaped(before[-CONTEXT_BYTES:]))
    line = before.rstrip().rpartition(b"\n")[2]
    key, words = _JSON_KEY.search(line), _TWO_WORDS.match(line[::-1].lstrip(_PUNCTUATION))
    following = _NEXT_WORD.match(_unescaped(after[:CONTEXT_BYTES]))
    assert words and following
    signs = line[len(line.rstrip(_PUNCTUATION)) :]
    lead = key[0] if key else words[0][::-1].lstrip(_PUNCTUATION) + signs
    return Surroundings(b"".join(lead.split()), following[1], bool(data_uris))


def surroundings_of_member(key: str | int) -> Surroundings:
    """The surroundings of a marker that is a whole JSON member."""
    return surroundings_of(f'"{key}":"'.encode(errors="replace"), b'"')


def quoting_before(before: bytes) -> bytes:
    found: list[bytes] = _QUOTING.findall(before[-CONTEXT_BYTES:])
    return found[-1] if found else b""


def _unescaped(text: bytes) -> bytes:
    """The text without its escapes, so that it reads the same at any depth of JSON."""
    text = re.sub(rb"\\+u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)).encode(errors="ignore"), text)
    text = re.sub(rb"[\xf0-\xf4][\x80-\xbf]{3}", b"", text)  # escaped, these are two halves, dropped above
    return re.sub(rb"\\+[rt]", b" ", re.sub(rb"\\+n", b"\n", text)).replace(b"\\", b"")


class MarkerIssuer:
    """Makes markers. The same base64 in the same place gets the same one, as in a text and its copy."""

    def __init__(self, reply_store: store_access.ReplyStore) -> None:
        self._reply_store = reply_store
        self._issued: strings.Index[dict[Surroundings, str | None]] = strings.Index()

    async def mark(
        self, node: Json, found: "list[Encoded]", key: str | int = ""
    ) -> "tuple[Json, list[tuple[Encoded, str]]]":
        """The string with markers in place of these files, and the files that got one."""
        text, copied = rawjson.escaped(node), 0
        pieces: list[memoryview] = []
        markers = []
        for each in found:
            start, end = each.start, each.end
            preceding = blocks.quoted([*pieces[-2:], text[copied:start]])
            before = strings.ending(preceding, 6 * CONTEXT_BYTES).encode()
            after = strings.beginning(blocks.quoted([text[end : end + 200]]), 200).encode()
            place = surroundings_of(before, after) if before or after else surroundings_of_member(key)
            base64 = node if end - start == len(text) else blocks.quoted([text[start:end]])
            if marker := await self.issue(base64, each.file, place, quoting_before(before)):
                pieces += [text[copied:start], memoryview(marker.encode())]
                copied = end
                markers.append((each, marker))
        return blocks.quoted([*pieces, text[copied:]]) if markers else node, markers

    async def issue(self, base64: Json, file: File, place: Surroundings, quoting: bytes = b"") -> str | None:
        """The marker for the string `base64`, or None if what it stands for cannot be kept."""
        self._issued.add(base64, {})
        issued = self._issued.get(base64)
        assert issued is not None and file.data is not None
        if place not in issued:
            as_sent = b"" if strings.is_same(file.data, base64) else bytes(strings.unescape(base64))
            stored = await self._reply_store.put(
                file.data, file.mime, is_text=False, name=file.name, is_for_marker=True
            )
            issued[place] = stored and await self._record(stored, place, quoting, as_sent)
        return issued[place]

    async def _record(
        self, stored: "Stored", place: Surroundings, quoting: bytes, base64: bytes
    ) -> str | None:
        call = self._reply_store.call
        about = re.sub(r"[^\w.+/, -]", "", notes.described(stored.mime, stored.size), flags=re.ASCII)
        record = MarkerRecord(place, quoting, base64, wording.marker(about, stored.uri, call))
        is_kept = await store_access.attach(call, stored, _label(stored), msgspec.msgpack.encode(record))
        return record.marker if is_kept else None


async def look_up(call: Call, stored: "Stored") -> MarkerRecord | None:
    record = await call.conversation.services.store.attachment(stored, _label(stored))
    return msgspec.msgpack.decode(record, type=MarkerRecord) if record else None


def _label(stored: "Stored") -> str:
    """The label of a marker's record. It holds the ID, since equal bytes share their attachments."""
    return f"place-{stored.id}"
