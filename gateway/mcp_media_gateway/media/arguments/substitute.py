"""Markers and references in a call's arguments become their content. If one cannot, the call is refused."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import anyio
import msgspec

from gateway_codecs import essence, sniff
from gateway_codecs.labels import UNKNOWN_TYPE
from mcp_media_gateway.call import Call
from mcp_media_gateway.media import blocks, folders, keeping, markers, parameters
from mcp_media_gateway.media.definitions import fingerprint
from mcp_media_gateway.media.parameters import Parameter
from mcp_media_gateway.protocol import rawjson, uris
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.payload import Payload, encoded_size
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.store import Stored, StoreError
from mcp_media_gateway.system.pipes import Buffer

_INSIDE_TEXT = re.compile(markers.MARKER + b"|" + markers.REFERENCE)
_FORMS = ("base64", "data-uri", "text")
_LONGEST_PATH = 4096
_MOST_FILES = 100
_MOST_MARKERS = 10_000


class _Refused(Exception):
    """The message tells the model what to do."""


class _String(NamedTuple):
    holder: Any
    key: str | int
    parameter: Parameter


async def substitute(request: Message, call: Call) -> Message | None:
    """The refusal, or None once the request is ready to leave."""
    files, arguments = call.policy.files, {"arguments": call.params.get("arguments")}
    tool = await call.tool_definition() if files.references or files.folders else None
    found = await anyio.to_thread.run_sync(
        list, _strings(arguments, parameters.of_tool(tool), bool(files.folders))
    )
    contents, changes = _Contents(call), []
    try:
        for holder, key, parameter in found:
            if (new := await contents.for_whole(holder[key], parameter)) is None:
                new = await contents.within(holder[key])
            if new is not None:
                changes.append((holder, key, new))
    except (_Refused, StoreError) as error:
        call.record("refuse", before=request.size, after=0)
        result = {"content": [blocks.text(f"The call was not sent to the server: {error}")], "isError": True}
        return Message.result(request.id, call.complete(result)) if call.policy.mode == "enforce" else None
    for kind, mime, size in contents.log:
        call.record(kind, mime, before=0, after=size)
    if changes and call.policy.mode == "enforce":
        for holder, key, new in changes:
            holder[key] = new
        request.params["arguments"] = arguments["arguments"]
        request.edited()
    return None


def _strings(arguments: dict[str, Json], whole: Parameter, may_be_paths: bool) -> Iterator[_String]:
    """Those that may hold a marker or a reference, at any depth."""
    waiting = [_String(arguments, "arguments", whole)]
    while waiting:
        holder, key, parameter = place = waiting.pop()
        node = holder[key]
        if type(node) is Payload or not (
            may_be_paths or any(markers.HINT in bytes(part) for part in rawjson.dump(node))
        ):
            continue
        if rawjson.is_string(node):
            text = rawjson.spelling(node)
            may_be_path = len(text) <= _LONGEST_PATH and re.search(rb"[./\\]", text)
            if re.search(markers.HINT + rb"|\?as", text) or (may_be_path and parameter.asks_for_base64):
                yield place
        elif opened := rawjson.members(node) or rawjson.items(node):
            holder[key] = opened
            keys: list[Any] = list(opened) if isinstance(opened, dict) else list(range(len(opened)))
            inner = (each for each in keys[::-1] if rawjson.opener(opened[each]) in (b"", b'"', b"{", b"["))
            waiting += (_String(opened, each, parameter.child(each)) for each in inner)


class _Contents:
    """What one call's markers and references stand for, within its limits."""

    def __init__(self, call: Call) -> None:
        self.log: list[tuple[str, str, int]] = []
        self._call = call
        self._bytes = {"restore": 0, "substitute": 0}
        self._counts = {"restore": 0, "substitute": 0}

    async def for_whole(self, node: Json, parameter: Parameter) -> Json:
        """The content, if all of the string is one reference."""
        files = self._call.policy.files
        if len(rawjson.spelling(node)) > _LONGEST_PATH or not (text := (rawjson.string(node) or "").strip()):
            return None
        named = re.fullmatch(r"(.+)\?as=([\w-]+)", text)
        name, form = named.groups() if named else (text, None)
        if not (form or parameter.asks_for_base64) or markers.was_sent(rawjson.utf8(text), self._call):
            return None
        may_be_file = files.folders and (form or not parameter.speaks_of_a_path)
        is_alone = not re.search(r"\s|\?as=", name)  # or it is the first of several, which `within` finds
        if uris.is_stored(name) and files.references and is_alone:
            try:
                data, mime = await self._stored(uris.parse(name).id)
            except ValueError as error:
                raise _Refused(f"{error}.") from None
        elif may_be_file and (file := await self._file(name, form, parameter)):
            data, mime = file
        else:
            return None
        return await anyio.to_thread.run_sync(
            _in_form, data, mime, form or "base64", not form and parameter.is_url_safe
        )

    async def within(self, node: Json) -> Json:
        """The string with its markers restored and its `?as=` references replaced, if it has any."""
        call, text, copied = self._call, rawjson.spelling(node), 0
        pieces: list[Buffer] = []
        for found in await anyio.to_thread.run_sync(list, _INSIDE_TEXT.finditer(text)):
            if markers.was_sent(found[0], call):
                continue
            if found[1]:
                content = await self._replaced(found[1].decode(), text, found.start())
            elif call.policy.files.references:
                data, mime = await self._stored(found[2].decode())
                node = await anyio.to_thread.run_sync(_in_form, data, mime, found[3].decode())
                content = rawjson.spelling(node)
            else:
                continue
            pieces += text[copied : found.start()], content
            copied = found.end()
        return blocks.spelt([*pieces, text[copied:]]) if pieces else None

    async def _replaced(self, id: str, text: memoryview, at: int) -> Buffer:
        """What the marker at that place in the text stands for, as it was spelt."""
        call = self._call
        if (stored := await self._find(id)) and stored.source != fingerprint(call.conversation.server):
            form = "text" if stored.is_text else "data-uri"
            raise _Refused(
                f"the marker for {stored.uri} came from another server, and is restored only there. To hand "
                f"its content over, put {stored.uri}?as={form} in its place."
            )
        if not (stored and (record := await keeping.attachment(call, stored, markers.label_of(stored)))):
            raise _Refused(
                f"the marker for {uris.SCHEME}{id} has expired or is unknown, and writing it would lose "
                "what it stands for. Read the text again, and use the new marker."
            )
        replaced = msgspec.msgpack.decode(record, type=markers.Replaced)
        await self._count("restore", stored.mime, len(replaced.spelling) or stored.size)
        spelling: Buffer = replaced.spelling
        if not spelling:
            data = await call.conversation.services.store.read(stored, 0, stored.size)
            spelling = await anyio.to_thread.run_sync(_spelt_again, data, stored.is_text)
        return await anyio.to_thread.run_sync(_at_its_depth, spelling, replaced.in_json, text, at)

    async def _find(self, id: str) -> Stored | None:
        conversation = self._call.conversation
        return await conversation.services.store.find(id, conversation.owner, caller=conversation.caller)

    async def _stored(self, id: str) -> tuple[bytes, str]:
        if (stored := await self._find(id)) is None:
            raise _Refused(
                f"{uris.SCHEME}{id} has expired, is unknown or is another caller's. Fetch it again."
            )
        await self._count("substitute", stored.mime, stored.size)
        return await self._call.conversation.services.store.read(stored, 0, stored.size), stored.mime

    async def _file(self, name: str, form: str | None, parameter: Parameter) -> tuple[bytes, str] | None:
        """None for what is no path at all: base64 too may start with a slash."""
        call = self._call
        if form not in (None, *_FORMS) or re.search(r"[\n*<>{}]|^//", name):
            return None
        paths = await anyio.to_thread.run_sync(folders.candidates, name, call)
        existing = await anyio.to_thread.run_sync(list, filter(os.path.lexists, paths))
        is_rooted = name[:5].lower() == "file:" or name.startswith(("~/", "./", "../")) or os.path.isabs(name)
        is_misspelt = parameter.takes_only_base64 and re.fullmatch(r"[^:]+\.\w{1,5}", name)
        is_plain = re.fullmatch(r"[\w+/=\s-]*", name.replace(os.sep, "/"))
        may_be_base64 = is_plain and not (form or (is_rooted and paths))
        may_be_route = form == "text" and not (paths or parameter.asks_for_base64) and name[0] == "/"
        if may_be_base64 or may_be_route or not (is_rooted or existing or is_misspelt):
            return None
        most = call.policy.files.max_bytes
        try:
            if not paths:
                raise ValueError("it is outside files.folders")
            room = most - self._bytes["substitute"] if most else float("inf")
            data = await anyio.to_thread.run_sync(folders.read, (existing or paths)[0], call, room)
        except (OSError, ValueError) as error:
            allowed = " or ".join(call.policy.files.folders)
            raise _Refused(
                f"{name} cannot be used: {getattr(error, 'strerror', error)}. Give a file in {allowed}."
            ) from None
        claimed = essence(os.path.splitext(name)[1])
        mime = sniff(data) or (claimed if "/" in claimed else UNKNOWN_TYPE)
        await self._count("substitute", mime, len(data))
        return data, mime

    async def _count(self, kind: str, mime: str, size: int) -> None:
        policy = self._call.policy
        setting, most, most_count = (
            ("limits.incoming_bytes", policy.limits.incoming_bytes, _MOST_MARKERS)
            if kind == "restore"
            else ("files.max_bytes", policy.files.max_bytes, _MOST_FILES)
        )
        self._bytes[kind] += size
        self._counts[kind] += 1
        if 0 < most < self._bytes[kind]:
            raise _Refused(f"its files are over {setting} ({most:,}) together. Send fewer or smaller ones.")
        if self._counts[kind] > most_count:
            raise _Refused(f"it holds more than {most_count} markers or references. Send fewer at a time.")
        self.log.append((kind, mime, size))
        await self._call.hold(size + encoded_size(size))


def _spelt_again(data: bytes, is_text: bool) -> Buffer:
    return rawjson.spelling(data.decode(errors="surrogateescape") if is_text else Payload.of(data))


def _at_its_depth(spelling: Buffer, place: markers.InJson | None, text: memoryview, at: int) -> Buffer:
    """Where a model has taken a string out of its JSON, that JSON's escapes must go from the rest too."""
    if not (place and place.lead) or markers.in_json(text, at).lead.endswith(place.lead):
        return spelling
    if place.goes_on:
        raise _Refused(
            "a marker stands for the rest of a JSON text, not only of the string that it is in. Write back "
            "all of that JSON with its last line unchanged, or read the rest and write out what you need."
        )
    return spelling if markers.is_json(text) else blocks.unspelt(spelling)


def _in_form(data: bytes, mime: str, form: str, is_url_safe: bool = False) -> Json:
    if form not in _FORMS:
        raise _Refused(f"?as= takes {', '.join(_FORMS)}, not {form}.")
    if form == "text":
        try:
            return blocks.joined([data.decode()])
        except UnicodeDecodeError:
            raise _Refused(f"that file is {essence(mime)[:100]}, not UTF-8 text. Use ?as=base64.") from None
    payload = Payload.of(data)
    if form == "data-uri":
        return blocks.spelt([rawjson.spelling(f"data:{essence(mime)};base64,"), payload.text])
    if is_url_safe:
        return blocks.spelt([bytes(payload.text).translate(bytes.maketrans(b"+/", b"-_"))])
    return payload
