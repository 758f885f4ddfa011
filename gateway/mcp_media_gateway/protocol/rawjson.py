"""JSON that is opened only as far as it is looked at, so the rest keeps its very bytes.

A tree holds Python values, `Raw` for unopened JSON and `Payload` for long base64 strings.
Before msgspec reads a document, long base64 is set aside, so that megabytes are not scanned again at
each level. What msgspec refuses but real servers send (NaN, lone surrogates) is read through a stand-in.
An array or object with more than `MAX_MEMBERS` members is never opened, as that takes thirty times its size.
"""

import functools
import itertools
import json
import os
import re
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw

from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.system.pipes import Buffer

Json = Any
Object = dict[str, Json]
_Content = TypeVar("_Content")

NULL = Raw(b"null")
MAX_MEMBERS = 1 << 17
_MAX_BLOCKS_OPENED = 1000
_LONG_BYTES = 1 << 14
_STRIDE = 509
_MARK = b"aside-" + os.urandom(12).hex().encode() + b"-"
_ORDINARY_ESCAPE = rb"\\[^u]|\\u(?![dD][89a-fA-F])|\\u[dD][89abAB]..\\u[dD][c-fC-F]"
# All that msgspec takes, then the first token that it does not.
_UP_TO_ODD_TOKEN = re.compile(
    rb'((?:[^"NI-]++|-(?!I)|"(?:[^"\\\x80-\xff]++|%b)*+")*+)("(?:[^"\\]++|\\.?)*+"?|NaN|-?Infinity|.)?'
    % _ORDINARY_ESCAPE,
    re.DOTALL,
)
# Each is as long as what it stands for, and valid wherever that is, inside a string or outside.
_STAND_INS = {b"NaN": b"[ ]", b"-Infinity": b"[       ]", b"Infinity": b"[      ]"}
_STAND_INS |= {rb"\ud": rb"\uf", rb"\uD": rb"\uf"}
_MAY_BE_STAND_IN = re.compile(r"\[ +\]|[\uf000-\uffff]|\\uf")


class _ToolResult(msgspec.Struct, Generic[_Content], forbid_unknown_fields=True):
    content: _Content
    structuredContent: Raw = Raw()
    isError: Raw = Raw()
    resultType: Raw = Raw()
    _meta: Raw = Raw()


class _ToolAnswer(msgspec.Struct, Generic[_Content], forbid_unknown_fields=True):
    """The usual home of long text and data, opened in one pass over it."""

    jsonrpc: str
    id: int | str
    result: _ToolResult[_Content]


_open_to_blocks = msgspec.json.Decoder(_ToolAnswer[list[dict[str, Raw]]]).decode
_open_to_content = msgspec.json.Decoder(_ToolAnswer[Raw]).decode
_open_message = msgspec.json.Decoder(dict[str, dict[str, Raw] | str | int | None]).decode
_open_object = msgspec.json.Decoder(dict[str, Raw]).decode
_open_objects = msgspec.json.Decoder(list[dict[str, Raw]]).decode
_open_array = msgspec.json.Decoder(list[Raw]).decode
_open_string = msgspec.json.Decoder(str).decode
_check = msgspec.json.Decoder(Raw).decode
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def parse(data: bytes | bytearray) -> Json:
    """Raises ValueError if `data` is not JSON, RecursionError if it is nested too deeply."""
    aside: list[Json] = []
    if len(data) > _LONG_BYTES and not _may_have_many_items(data):
        data = _set_base64_aside(data, aside)
    has_many_keys = False
    if len(data) > _LONG_BYTES and not aside:
        has_many_keys = _may_have_many_keys(data)
        with suppress(ValueError):
            answer = (_open_to_content if has_many_keys else _open_to_blocks)(data)
            if has_many_keys or len(answer.result.content) <= _MAX_BLOCKS_OPENED:
                return _fields_present(answer) | {"result": _fields_present(answer.result)}
    if not (aside or has_many_keys):
        try:
            return _open_message(data)
        except ValueError:
            pass
    return _put_back(_leniently(_check, data)[0], aside)


def _may_have_many_items(text: Buffer | Raw) -> bool:
    """Estimate from a sample of the text, which costs almost nothing."""
    sample = bytes(memoryview(text)[::_STRIDE]) if len(text) > MAX_MEMBERS else b""
    return sample.count(b",") * _STRIDE > MAX_MEMBERS // 2


def _may_have_many_keys(text: Buffer | Raw) -> bool:
    if len(text) <= MAX_MEMBERS:
        return False
    sample = bytes(memoryview(text)[::_STRIDE])
    return max(sample.count(b'"') - sample.count(b"\\"), sample.count(b"{")) * _STRIDE > MAX_MEMBERS


def _leniently(decode: Callable[[Any], Json], text: Buffer | Raw) -> tuple[Json, bool]:
    """Decode the text. Return the value, and whether stand-ins were needed.

    A `Raw` is a view, so it shows the true bytes again once these are copied over the stand-ins.
    """
    try:
        return decode(text), False
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        patched = bytearray(text)
        # Looking for one byte first is ten times quicker.
        if not (found := [odd for odd in _STAND_INS if odd.lstrip(b"-")[:1] in patched and odd in patched]):
            raise
    for odd in found:
        patched = patched.replace(odd, _STAND_INS[odd])
    decoded = decode(patched)
    memoryview(patched)[:] = memoryview(text)
    return decoded, True


class _Key:
    pass


def _has_too_many_keys(node: Raw) -> bool:
    count = itertools.count()

    def counted(_kind: type, _key: object) -> _Key:
        if next(count) == MAX_MEMBERS:
            raise OverflowError
        return _Key()

    try:
        _leniently(msgspec.json.Decoder(dict[_Key, Raw], dec_hook=counted).decode, node)
    except (OverflowError, ValueError) as error:
        return isinstance(error, OverflowError)
    return False


@functools.cache
def _max_array_decoder() -> Callable[[Any], Json]:
    return msgspec.json.Decoder(types.GenericAlias(tuple, (Raw,) * MAX_MEMBERS)).decode


def _has_too_many_items(node: Raw) -> bool:
    """Whether the array has more than MAX_MEMBERS items, found without opening it.

    It is decoded without its last bracket: a short array then fails as truncated, and a long one as too long.
    """
    try:
        if _may_have_many_items(node):
            _leniently(_max_array_decoder(), memoryview(node)[:-1])
    except ValueError as error:
        return isinstance(error, msgspec.ValidationError)
    return False


def _fields_present(fields: msgspec.Struct) -> Object:
    return {key: member for key, member in msgspec.structs.asdict(fields).items() if member != Raw()}


def _set_base64_aside(data: bytes | bytearray, aside: list[Json]) -> bytes | bytearray:
    """Move long base64 strings into `aside`, and return the data with marks in their place.

    Only a string can be all base64 between two quotes, so no tokenising is needed.
    """
    view = memoryview(data)
    kept: list[Buffer] = []
    copied = end = 0
    while (following := data.find(b'"', end + _LONG_BYTES)) >= 0:
        start, end = data.rfind(b'"', end, end + _LONG_BYTES) + 1, following
        opened = start > 1 and data[start - 2] != ord("\\")
        if opened and end - start >= _LONG_BYTES and (payload := Payload.check(view[start:end])):
            kept += view[copied:start], b"%b%d" % (_MARK, len(aside))
            aside.append(payload)
            copied = end
    return b"".join([*kept, view[copied:]]) if kept else data


def _with_odd_keys(data: Buffer, aside: list[Json]) -> Json:
    """Parse with each token that msgspec refuses set aside. Slow, but the only way to read such a key."""

    def set_aside(match: re.Match[bytes]) -> bytes:
        if match[2] is None:
            return match[1]
        _load_leniently(token := bytes(match[2]))
        aside.append(Raw(token))
        return b'%b"%b%d"' % (match[1], _MARK, len(aside) - 1)

    return _put_back(_check(_UP_TO_ODD_TOKEN.sub(set_aside, data)), aside)


def _put_back(raw: Json, aside: list[Json]) -> Json:
    if not aside or type(raw) is not Raw or _MARK not in (text := bytes(raw)):
        return raw
    if text.startswith(b"{"):
        return {_key(key, aside): _put_back(member, aside) for key, member in _open(raw, aside).items()}
    if text.startswith(b"["):
        return [_put_back(item, aside) for item in _leniently(_open_array, raw)[0]]
    return aside[int(text[1 + len(_MARK) : -1])]


def _key(key: str, aside: list[Json]) -> str:
    mark = _MARK.decode()
    return str(value(aside[int(key[len(mark) :])])) if key.startswith(mark) else key


def _load_leniently(text: bytes) -> Json:
    return json.loads(text.decode(errors="surrogateescape"))


def opener(node: Json) -> bytes:
    """The first byte of unopened JSON, which tells its kind."""
    return bytes(memoryview(node)[:1]) if type(node) is Raw else b""


def _open(node: Raw, aside: list[Json]) -> Object:
    with suppress(ValueError):  # a key is not UTF-8
        opened, took_stand_ins = _leniently(_open_object, node)
        if not took_stand_ins:
            return dict(opened)
        if not any(map(_MAY_BE_STAND_IN.search, opened)):
            return {key: member.copy() for key, member in opened.items()}  # or each level keeps its copy
    slowly: Raw | Object = _with_odd_keys(bytes(node), aside)
    return _open_object(slowly) if isinstance(slowly, Raw) else slowly


def members(node: Json) -> Object | None:
    """The members of an object; None for anything else."""
    if type(node) is not Raw:
        return node if type(node) is dict else None
    if len(node) > _LONG_BYTES and _may_have_many_keys(node) and _has_too_many_keys(node):
        return None
    try:
        return _open_object(node)
    except ValueError:
        return _open(node, []) if opener(node) == b"{" else None


def items(node: Json) -> list[Json] | None:
    """The items of an array; None for anything else."""
    if opener(node) == b"[":
        opened: list[Json] | None = None if _has_too_many_items(node) else _leniently(_open_array, node)[0]
        return opened
    return node if type(node) is list else None


def open_object(holder: Object, key: str) -> Object:
    """Open a member in place, so that edits to it are part of the tree. Empty if it is no object."""
    if type(node := holder.get(key)) is dict:
        return node
    if node is None or (opened := members(node)) is None:
        return {}
    holder[key] = opened
    return opened


def open_objects(holder: Object, key: str) -> list[Json]:
    """Open an array, and each object in it, in place. Empty if it is no array."""
    node = holder.get(key)
    opened: list[Json] | None
    try:
        opened = _open_objects(node) if type(node) is Raw and not _may_have_many_keys(node) else None
    except ValueError:
        opened = None
    if opened is None:
        if (found := items(node)) is None:
            return []
        opened = [item if (fields := members(item)) is None else fields for item in found]
    holder[key] = opened
    return opened


def with_item(array: Json, item: Json) -> Json:
    """Return the array with one more item, without opening a long one. A non-array counts as empty."""
    if opener(array) == b"[" and len(array) > _LONG_BYTES and bytes(memoryview(array)[1:_LONG_BYTES]).strip():
        return Raw(b"".join([memoryview(array)[:-1], b",", *dump(item), b"]"]))
    return [*(items(array) or ()), item]


def value(node: Json) -> Json:
    """Plain Python values all the way down. For reading: large numbers may be rounded."""
    if type(node) is Raw:
        try:
            return _decode(node)
        except ValueError:
            return _load_leniently(bytes(node))
    if type(node) is Payload:
        return str(node.text, "ascii")
    if type(node) is dict:
        return {key: value(member) for key, member in node.items()}
    if type(node) is list:
        return [value(item) for item in node]
    return node


def is_string(node: Json) -> bool:
    return type(node) in (str, Payload) or opener(node) == b'"'


def string(node: Json) -> str | None:
    if node is None or type(node) is str:
        return node
    if type(node) is Raw:
        try:
            return _open_string(node)
        except ValueError:
            pass
    return str(value(node)) if is_string(node) else None


def escaped(node: Json) -> memoryview:
    """A string as it is written, escapes and all, without its quotes."""
    if type(node) is Payload:
        return node.text
    return memoryview(node if type(node) is Raw else _scalar(node))[1:-1]


def utf8(text: str) -> bytes:
    """Encode as UTF-8, restoring bytes that were not valid UTF-8 and keeping lone surrogates."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")


def dump(node: Json) -> list[Buffer]:
    """The JSON as parts, of which the long ones are views of what was parsed."""
    short = bytearray()
    parts: list[Buffer] = []

    def add(text: Buffer) -> None:
        nonlocal short
        if len(text) < _LONG_BYTES:
            short += text
        else:
            parts.extend((short, text))
            short = bytearray()

    _write(node, add)
    parts.append(short)
    return parts


def _write(node: Json, add: Callable[[Buffer], None]) -> None:
    if type(node) is Raw:
        add(memoryview(node))
    elif type(node) is Payload:
        add(b'"')
        add(node.text)
        add(b'"')
    elif type(node) is dict:
        for index, (key, member) in enumerate(node.items()):
            add((b",%b:" if index else b"{%b:") % _scalar(key))
            _write(member, add)
        add(b"}" if node else b"{}")
    elif type(node) is list:
        if len(node) > _MAX_BLOCKS_OPENED:
            with suppress(TypeError, UnicodeEncodeError):  # at once, unless it holds a payload
                return add(_encode(node))
        for index, item in enumerate(node):
            add(b"," if index else b"[")
            _write(item, add)
        add(b"]" if node else b"[]")
    else:
        add(_scalar(node))
    return None


def _scalar(node: Json) -> bytes:
    try:
        return _encode(node)
    except UnicodeEncodeError:
        return json.dumps(node).encode()


def size(node: Json) -> int:
    return len(node) if type(node) is Raw else sum(map(len, dump(node)))
