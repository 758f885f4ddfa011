"""Telling what is beyond repair, from a few bytes. Each cause completes "It was removed because ..."."""

from msgspec.structs import replace

from gateway_codecs import image_header, looks_intact, sniff
from mcp_media_gateway.media.values import File
from mcp_media_gateway.protocol.payload import Payload

_REPLACEMENT_CHARACTER = "\ufffd".encode()
_DESTROYED = "its bytes were destroyed by being decoded as text"
_ERROR_PAGES = {
    "text/html": "it is an HTML page, probably an error message",
    "application/json": "it is a JSON document, probably an error message",
}
_WITH_READABLE_HEADER = ("image/png", "image/apng", "image/jpeg", "image/gif", "image/webp")


def of(payload: Payload, found: str | None, kind: str) -> str | None:
    """Why the data is beyond repair, or None. Audio of an unknown format passes: it may be headerless PCM."""
    if not payload:
        return "its data is empty"
    middle = len(payload) // 2
    has_many_replacements = payload[middle : middle + 600].count(_REPLACEMENT_CHARACTER) > 40
    if (has_many_replacements and found != "image/svg+xml") or payload[:3] == _REPLACEMENT_CHARACTER:
        return _DESTROYED
    if found is None and kind == "image":
        return "its bytes are not an image in any known format"
    if found is None and payload[:5] == b"<?xml":
        return "it is an XML document, probably an error message"
    return _ERROR_PAGES.get(found or "")


def why_not_base64(head: bytes) -> str:
    if _REPLACEMENT_CHARACTER in head:
        return _DESTROYED
    return _ERROR_PAGES.get(sniff(head) or "", "its data is not base64")


def examined(file: File) -> File:
    """Read an image's header. If that or the trailer is wrong, mark it as suspect until it is decoded."""
    if file.kind != "image" or file.data is None:
        return file
    header = image_header(file.data)
    is_unreadable = header is None and file.type in _WITH_READABLE_HEADER
    return replace(file, header=header, is_suspect=is_unreadable or not looks_intact(file.data))
