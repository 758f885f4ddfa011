"""Finding the long strings in `structuredContent`. Only the way to them is opened."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import anyio
from msgspec import Raw

from mcp_media_gateway.media.find.locate import Site
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Json

Path = tuple[str | int, ...]

_MAX_DEPTH = 64  # each level that is opened reads all below it again
_MAX_COMMAS = 1_000_000  # an open array takes some 60 bytes for each item
_CHUNK_BYTES = 1 << 20


@dataclass(eq=False, slots=True)
class Found:
    holder: Any
    key: str | int
    path: Path
    node: Json


async def long_strings(result: Site | None, min_length: int) -> list[Found]:
    if result is None or "structuredContent" not in result.holder:
        return []
    # A little at a time, since a match holds up all other threads.
    short = re.compile(
        rb'(?:[^"]{1,4096}+|"[^"\\]{0,%d}+"|"(?:[^"\\]|\\.){0,%d}+"){1,200}+'
        % ((min(min_length, 4096) // 6,) * 2)
    )
    found = _below(result.holder, "structuredContent", (), min_length, short)
    return await anyio.to_thread.run_sync(list, found)


def _below(
    holder: Any, key: str | int, path: Path, min_length: int, short: re.Pattern[bytes]
) -> Iterator[Found]:
    node = holder[key]
    if (type(node) is Raw and len(node) < min_length) or len(path) > _MAX_DEPTH:
        return
    if rawjson.is_string(node):
        if len(rawjson.escaped(node)) >= min_length:
            yield Found(holder, key, path, node)
    elif (type(node) is not Raw or _is_worth_opening(node, short)) and (
        opened := rawjson.members(node) or rawjson.items(node)
    ):
        holder[key] = opened
        keys = list(opened) if isinstance(opened, dict) else range(len(opened))
        for inner in keys:
            yield from _below(opened, inner, (*path, inner), min_length, short)


def _is_worth_opening(node: Raw, short: re.Pattern[bytes]) -> bool:
    text, at = memoryview(node), 0
    while skipped := short.match(text, at):
        at = skipped.end()
    if at == len(text):
        return False
    commas = (bytes(text[at : at + _CHUNK_BYTES]).count(b",") for at in range(0, len(text), _CHUNK_BYTES))
    return rawjson.opener(node) == b"{" or sum(commas) <= _MAX_COMMAS
