"""What markers say. None holds a quote, a backslash or a line break, so that it can stand inside JSON."""

import base64
import re
from collections.abc import Iterator

from mcp_media_gateway.call import Call
from mcp_media_gateway.media.listings import tool_name
from mcp_media_gateway.system.simd import contains

SCHEME = b"media-gateway:"
MISSING = "missing here, and writing this text back deletes"
FILE_WARNING = (
    "Each [moved out: ...] marker stands for a file's base64. A tool of this same server gets that base64 "
    "if the marker is unchanged and in its place. Your own tools, and other servers, restore nothing."
)

_URI = rb"%b(?:\\*/){2}(?P<id>[0-9a-f]{32})" % SCHEME
MARKER = re.compile(rb'\[moved out: [^\[\]"]{1,200}?; use [\w\\/]{1,40} on %b to read it\]' % _URI)
ADDRESS = re.compile(rb"%b(?:(?:\\*/)?\?as(?:=|\\+u003[dD])(?P<form>[\w-]{1,20}))?" % _URI)

_SPACE = rb"(?:[\s_+-]|%20|&nbsp;|\\+[nrt]){1,20}+"
_MOVED, _MISSING = re.compile(b"moved%bout" % _SPACE), re.compile(b"missing%bhere" % _SPACE)
_SHAPES = (
    rb"(?:\[|%5B) ?moved out(?::|%3A)(?! ?\d+(?:[-/.]\d+)* ?\])",
    rb"(?<=[\"'(,])\[moved out(?=\])",
    rb"(?<![a-z])moved out(?::|%3A)? [a-z]{4,11}(?:\\*/|%2F)[\w.+-]{1,80}(?:,|%2C) \d",
    rb"\d (?:lines|bytes) (?:are )?missing here(?=\]|(?:,|%2C)? and writing)",
    rb"(?:read_stored|resources\\*/read) on media-gateway:[^\]\"]{0,50}to read it",
)
_OPENING = b"|".join(_SHAPES).replace(b" ?", b"(?:%b)?" % _SPACE).replace(b" ", _SPACE)
LOOKALIKE = re.compile(rb'(?:%b)(?:(?:[^\[\]"\n\\]|\\++[/u]){0,300}+\])?' % _OPENING, re.IGNORECASE)
"""A marker, whole or as a model may have shortened, reworded or escaped it."""


_IN_BASE64 = tuple(base64.b64encode(b"[moved out: "[shift : shift + 9]) for shift in range(3))
_ENCODED_MARKER = re.compile(rb"(?:%b)[\w+/\\-]{0,500}" % b"|".join(_IN_BASE64))


def may_hold_encoded(text: bytes | bytearray) -> bool:
    first, second, third = _IN_BASE64
    return contains(text, first) or contains(text, second) or contains(text, third)


def encoded_ids(text: bytes | bytearray) -> Iterator[str]:
    """The IDs of the markers in a text that the model itself has encoded as base64."""
    for found in _ENCODED_MARKER.finditer(text) if may_hold_encoded(text) else ():
        digits = re.sub(rb"\\+[nr]?", b"", found[0])
        if address := ADDRESS.search(base64.urlsafe_b64decode(digits[: len(digits) // 4 * 4])):
            yield address["id"].decode()


def may_hold_any(text: bytes | bytearray) -> bool:
    """Whether a marker or a reference may be in this text. It is far quicker than the patterns."""
    lowered = text.lower()
    return SCHEME in lowered or bool(_MOVED.search(lowered) or _MISSING.search(lowered))


def marker(what: str, uri: str, call: Call) -> str:
    how = tool_name(call) if call.policy.links.tool else "resources/read"
    return f"[moved out: {what}; use {how} on {uri} to read it]"
