"""Which base64 inside a string is a file, and what the JSON around it calls that file."""

import re
from typing import NamedTuple

from gateway_codecs import charsets, has_strong_signature, sniff
from gateway_codecs.labels import DOCUMENT_TYPES, MAIL_TYPES
from mcp_media_gateway.media import blocks
from mcp_media_gateway.media.find import base64_runs
from mcp_media_gateway.media.find.repair import encoding, flaws
from mcp_media_gateway.media.sources import type_of
from mcp_media_gateway.media.values import HEAD_BYTES, File, Kind, Origin
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.payload import Payload, encoded_size
from mcp_media_gateway.protocol.rawjson import Json

MIN_MOVED = 16_000
"""From this many characters in a result, base64 is replaced by markers. A model can copy fewer."""

_MAX_ICON_EDGE = 128
_MAX_TEXT_BESIDE_ICON = 300
_MIN_OTHER = 1000  # characters; below it, compressed base64 is more often a cursor or a token
_CONTEXT_BYTES = 2000
_OPENS_MEMBER = re.compile(r'([^{}]*)"[^"]{1,100}"\s*:\s*"\Z')
_CLOSES_MEMBER = re.compile(r'(?:\\[nr])*"([^{}]*)')
_MEMBER = re.compile(r'"([^"]{1,100})"\s*:\s*("(?:[^"\\]|\\.)*"|\d{1,12})')
_NAME_KEY = re.compile(r"(?i)(?:file_?|attachment_?)?name|(?:file_?)?path|title")
_FILE_NAME = re.compile(r"[^\n]{1,250}\.\w{1,8}")
_TYPE = re.compile(r"(?:text|application|message|image|audio|video)/[\w.+-]{1,100}(?:;.{1,60})?")


class Encoded(NamedTuple):
    start: int
    end: int
    file: File
    is_text: bool


def find(node: Json, key: str | int = "", holder: Json = None) -> list[Encoded]:
    """The files in a string, which may be the member `key` of `holder`. An icon counts only by itself."""
    found = _all_in(node, key, holder)
    rest = len(rawjson.escaped(node)) - sum(each.end - each.start for each in found)
    return [each for each in found if rest < _MAX_TEXT_BESIDE_ICON or not _is_icon(each.file)]


def _is_icon(file: File) -> bool:
    is_small = not file.header or max(file.header[:2]) <= _MAX_ICON_EDGE
    return file.kind == "image" and is_small and encoded_size(file.size) < MIN_MOVED


def _all_in(node: Json, key: str | int, holder: Json) -> list[Encoded]:
    text, found = rawjson.escaped(node), []
    if type(node) is Payload:
        file = _recognised(0, len(text), node, _siblings(holder, key))
        return [file] if file else []
    for runs in base64_runs.find(text):
        readings = []
        for start, end, digits in runs:
            if decoded := encoding.read(blocks.quoted([digits])):
                siblings = (
                    _siblings(holder, key)
                    if start == 0 and len(text) - end < 5
                    else _siblings_in_text(text, start, end)
                )
                readings.append(_recognised(start, end, decoded.payload, siblings))
        files = list(filter(None, readings))
        # An image tells where it ends. Otherwise a short line is the last, unless it goes on as prose.
        if len(files) == 2 and not files[0].file.header:
            tail = bytes(text[files[1].end - 1 : files[1].end + 2])
            files = files[:1] if re.fullmatch(rb"\w[ :.,]\w?.?", tail) else files[1:]
        found += files[:1]
    return found


def _siblings(holder: Json, key: str | int) -> dict[str, str]:
    """The short members of the same object."""
    if type(holder) is not dict or len(holder) > 100:
        return {}
    short = {name: node for name, node in holder.items() if name != key and type(node) not in (dict, list)}
    return {name: str(rawjson.value(node)) for name, node in short.items() if rawjson.size(node) < 600}


def _siblings_in_text(text: memoryview, start: int, end: int) -> dict[str, str]:
    """The short members of the same object, where the base64 is a member of JSON inside the text."""
    before = strings.ending(blocks.quoted([text[max(start - 2 * _CONTEXT_BYTES, 0) : start]]), _CONTEXT_BYTES)
    after = strings.beginning(blocks.quoted([text[end : end + _CONTEXT_BYTES]]), _CONTEXT_BYTES)
    opening = _OPENS_MEMBER.match(before, max(before.rfind("{"), before.rfind("}")) + 1)
    if not (opening and (closing := _CLOSES_MEMBER.match(after))):
        return {}
    members = _MEMBER.findall(opening[1] + closing[1])
    return {name: _unquoted(value) for name, value in members}


def _unquoted(value: str) -> str:
    try:
        return str(rawjson.value(rawjson.parse(b"[%b]" % rawjson.utf8(value)))[0])
    except ValueError:
        return ""


def _recognised(start: int, end: int, payload: Payload, siblings: dict[str, str]) -> Encoded | None:
    names = (
        value for key, value in siblings.items() if _NAME_KEY.fullmatch(key) and _FILE_NAME.fullmatch(value)
    )
    name = blocks.name_in(next(names, None))
    label = next(
        (value for key, value in siblings.items() if "type" in key.lower() and _TYPE.fullmatch(value)), None
    )
    found, kind = sniff(payload), _kind_of(payload)
    if found in MAIL_TYPES or has_strong_signature(payload):
        mime, is_encoded_text = found or "", found in MAIL_TYPES
        if kind != "image" and len(payload.text) < _MIN_OTHER and mime not in DOCUMENT_TYPES | MAIL_TYPES:
            return None
    else:
        # Encoded text stays as it is unless it is plainly a file: a secret or a source map is none.
        has_size = siblings.get("size") == str(len(payload))
        is_declared = has_size or siblings.get("encoding", "").lower() == "base64"
        if not ((name or label or is_declared) and charsets.looks_like_text(payload[:HEAD_BYTES], label)):
            return None
        mime, is_encoded_text = type_of(payload, label, name), True
    block = blocks.binary(kind, mime, payload)
    file = File(
        mime=mime, size=len(payload), origin=Origin.TEXT, data=payload, name=name, block=block, kind=kind
    )
    file = flaws.examined(file)
    return None if file.is_suspect else Encoded(start, end, file, is_encoded_text)


def _kind_of(payload: Payload) -> Kind:
    is_image = has_strong_signature(payload) and (sniff(payload) or "").startswith("image/")
    return "image" if is_image else "resource"
