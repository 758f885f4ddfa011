"""Markers and references in a call's arguments become their content. If one cannot, the call is refused."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import anyio

from mcp_media_gateway.call import Call
from mcp_media_gateway.media import blocks, parameters
from mcp_media_gateway.media.arguments import restore
from mcp_media_gateway.media.arguments.references import MAX_PATH_LENGTH, References, Refused, cut_refusal
from mcp_media_gateway.media.markers import cuts, echoes, wording
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.parameters import Parameter
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.store import StoreError
from mcp_media_gateway.system.pipes import Buffer

_MAX_MARKERS = 10_000
_MAX_ENCODED_MARKERS = 100


class _String(NamedTuple):
    holder: Any
    key: str | int
    parameter: Parameter


async def substitute(request: Message, call: Call) -> Message | None:
    """Edit the request's arguments. Returns a refusal, or None if the request is ready to be sent."""
    arguments, references = {"arguments": call.params.get("arguments")}, References(call)
    try:
        changes = await _changes(arguments, references, call)
    except (Refused, StoreError) as error:
        call.record("refuse", before=request.size, after=0)
        result = {"content": [blocks.text(f"The call was not sent to the server: {error}")], "isError": True}
        return Message.result(request.id, call.complete(result)) if call.policy.mode == "enforce" else None
    for kind, mime, size in references.log:
        call.record(kind, mime, before=0, after=size)
    if changes and call.policy.mode == "enforce":
        for (holder, key, _), new in changes:
            holder[key] = new
        request.params["arguments"] = arguments["arguments"]
        request.edited()
    return None


async def _changes(arguments: Json, references: References, call: Call) -> list[tuple[_String, Json]]:
    files, source = call.policy.files, b"".join(rawjson.dump(arguments))
    found = await off_loop(len(source), lambda: _candidates(source))
    # A marker may become a whole parameter under any policy, so the schema is needed for that too.
    tool = await call.tool_definition() if found or files.folders else None
    walk = _strings(arguments, parameters.of_tool(tool), may_be_paths=bool(files.folders))
    changes = []
    if found or files.folders:
        for string in await anyio.to_thread.run_sync(list, walk):
            new = await references.whole(string.holder[string.key], string.parameter)
            if new is not None or (new := await _substituted(string, references, call)) is not None:
                changes.append((string, new))
    for id in islice(wording.encoded_ids(source), _MAX_ENCODED_MARKERS):
        if await references.find(id):
            raise Refused(
                "its base64 holds a [moved out: ...] marker, which is not restored there, so what the marker "
                "stands for would be lost. Edit the file in place, or use a tool that takes it as plain text."
            )
    recent = cuts.recent(call)
    if recent and (uri := await off_loop(len(source), lambda: cuts.find_written_back(source, recent))):
        raise cut_refusal(uri, call)
    return changes


def _candidates(text: bytes | bytearray) -> list[re.Match[bytes]]:
    """Markers and their lookalikes, and the stored URIs outside them, in order."""
    if not wording.may_hold_any(text):
        return []
    found = [*wording.LOOKALIKE.finditer(text), *wording.ADDRESS.finditer(text)]
    kept: list[re.Match[bytes]] = []
    for each in sorted(found, key=re.Match.start):
        if not kept or each.start() >= kept[-1].end():
            kept.append(each)
    return kept


async def _substituted(string: _String, references: References, call: Call) -> Json:
    """The string with its markers restored and its `?as=` references replaced, if it has any."""
    node, copied = string.holder[string.key], 0
    text = bytes(await off_loop(rawjson.size(node), lambda: strings.unescape(node)))
    candidates = await off_loop(len(text), lambda: _candidates(text))
    if len(candidates) > _MAX_MARKERS:
        raise Refused(f"it holds more than {_MAX_MARKERS} markers or references. Send fewer at a time.")
    pieces: list[Buffer] = []
    for found in candidates:
        if echoes.is_plain(found[0], call):
            continue
        if found.re is wording.LOOKALIKE:
            content = await restore.base64_for(found, string.key, string.parameter, references, call)
        elif not found["form"]:
            await restore.refuse_stripped_marker(found, references, call)
            continue
        elif call.policy.files.references:
            content = await references.inside_text(found["id"].decode(), found["form"].decode())
        else:
            continue
        pieces += text[copied : found.start()], content
        copied = found.end()
    if not pieces:
        return None
    return await anyio.to_thread.run_sync(strings.escape, b"".join([*pieces, text[copied:]]))


def _strings(arguments: dict[str, Json], whole: Parameter, *, may_be_paths: bool) -> Iterator[_String]:
    """The strings, at any depth, that may hold a marker or a reference."""
    stack = [_String(arguments, "arguments", whole)]
    while stack:
        holder, key, parameter = place = stack.pop()
        node = holder[key]
        if type(node) is Payload:
            continue
        is_suspect = any(wording.may_hold_any(bytes(part)) for part in rawjson.dump(node))
        if not (is_suspect or may_be_paths):
            continue
        if rawjson.is_string(node):
            text = rawjson.escaped(node)
            may_be_path = len(text) <= MAX_PATH_LENGTH and re.search(rb"[./\\]", text)
            if is_suspect or re.search(rb"\?as", text) or (may_be_path and parameter.asks_for_base64):
                yield place
        elif opened := rawjson.members(node) or rawjson.items(node):
            holder[key] = opened
            keys: list[Any] = list(opened) if isinstance(opened, dict) else list(range(len(opened)))
            inner = (each for each in keys[::-1] if rawjson.opener(opened[each]) in (b"", b'"', b"{", b"["))
            stack += (_String(opened, each, parameter.child(each)) for each in inner)
        elif is_suspect and wording.LOOKALIKE.search(b"".join(rawjson.dump(node))):
            raise Refused("a marker stands in an array or object that is too large to search. Send less.")
