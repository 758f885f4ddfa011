"""Turns whatever a server put where base64 belongs into plain, padded base64."""

import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from gateway_codecs import has_strong_signature, sniff
from mcp_media_gateway.media.find.base64_runs import LINE_LENGTHS
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json

_CHUNK_BYTES = 1 << 16
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")
_DATA_URI = re.compile(rb"\s*data:([^,]{0,200}),", re.IGNORECASE)
_PYTHON_BYTES = re.compile(rb"\s*b(['\"])")
_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")
_COULD_BE_TEXT_OF_BASE64 = re.compile(rb"[\w+/:;'\"-]{16}")
_MIN_LINE_LENGTH = 16


class Decoded(NamedTuple):
    payload: Payload
    was_plain: bool
    label: str | None = None
    """The type that a data: URI gave."""


def read(node: Json) -> Decoded | None:
    """Decode a string, or return None if it encodes no bytes. JSON escapes do not count as a fault."""
    if type(node) is Payload:
        return Decoded(node, True)
    if payload := Payload.check(rawjson.escaped(node)):
        return Decoded(payload, True)
    text = strings.unescape(node)
    payload = Payload.check(text)
    return _cleaned(text) if payload is None else Decoded(payload, True)


def decoded_again(payload: Payload) -> Payload | None:
    """The inner payload of data that was encoded twice, if a strong signature proves it."""
    if not _COULD_BE_TEXT_OF_BASE64.match(payload[:16]) or has_strong_signature(payload):
        return None
    inner = _cleaned(bytearray(payload[:]))
    return inner.payload if inner and has_strong_signature(inner.payload) else None


def _cleaned(text: bytearray) -> Decoded | None:
    """Decode text that is not plain base64. It works in place: `text` may be most of the gateway's memory."""
    label = None
    if uri := _DATA_URI.match(text):
        header = uri[1].decode("latin-1")
        del text[: uri.end()]
        is_base64 = header.lower().endswith(";base64")
        label = (header[: -len(";base64")] if is_base64 else header) or None
        if b"%" in text or not is_base64:
            text = bytearray(unquote_to_bytes(bytes(text)))
        if not is_base64:
            return Decoded(Payload.of(text), False, label)
    elif _MARKUP.match(text):
        return Decoded(Payload.of(text), False) if sniff(bytes(text)) == "image/svg+xml" else None
    if (quote := _PYTHON_BYTES.match(text)) and text[-20:].rstrip().endswith(quote[1]):
        del text[text.rindex(quote[1]) :], text[: quote.end()]
        if b"\\" in text:
            text = text.replace(b"\\n", b"").replace(b"\\r", b"")
    payload = _base64(text)
    return None if payload is None else Decoded(payload, False, label)


def _base64(text: bytearray) -> Payload | None:
    first_line, is_broken, _ = text[:100].strip().partition(b"\n")
    first_word, is_spaced, _ = first_line.rstrip().partition(b" ")
    # `echo $(base64 file)` turns line breaks into spaces. Any other space means prose.
    if (is_spaced and len(first_word) not in LINE_LENGTHS) or (
        is_broken and len(first_word) < _MIN_LINE_LENGTH
    ):
        return None
    length = 0
    for start in range(0, len(text), _CHUNK_BYTES):
        piece = text[start : start + _CHUNK_BYTES].translate(_STANDARD_ALPHABET, b" \t\r\n")
        text[length : length + len(piece)] = piece
        length += len(piece)
    del text[length:]
    while text.endswith(b"="):
        del text[-1]
    if b"=" in text:
        return _joined(text)
    text += b"=" * (-len(text) % 4)
    return Payload.check(text)


def _joined(text: bytes | bytearray) -> Payload | None:
    """Join chunks that were encoded one by one, each with its own padding."""
    data = bytearray()
    for chunk in re.finditer(rb"[^=]+", text):
        if (payload := Payload.check(chunk[0] + b"=" * (-len(chunk[0]) % 4))) is None:
            return None
        data += payload[:]
    joined = Payload.of(data)
    return joined if has_strong_signature(joined) else None
