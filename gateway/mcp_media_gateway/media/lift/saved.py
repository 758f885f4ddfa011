"""A server that answers "saved to /some/path" shows the model nothing: attach what it has just written."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import anyio

from gateway_codecs import essence, sniff
from gateway_codecs.labels import DOCUMENT_TYPES
from mcp_media_gateway.call import Call
from mcp_media_gateway.media import blocks, folders
from mcp_media_gateway.media.repair import repair
from mcp_media_gateway.media.review import Review
from mcp_media_gateway.media.slot import Place, Slot
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.payload import Payload

_MOST_FILES = 4
_MOST_TRIED = 4000
_SEARCHED_BYTES = 100_000
_LONGEST_PATH = 500
_MOST_WORDS = 12
_CLOCK_TICK_SECONDS = 0.016  # files are stamped by a coarser clock than ours
# A name ends with its extension, or else with the last word after a slash.
_END = re.compile(r"\.[A-Za-z0-9]{1,5}\b|(?<=[/\\])[\w-]++(?![/\\]|\.\w)")
_WEB = re.compile(r"https?://[^\s\"'<>)]*")
_START = re.compile(r"""(?:^|(?<=[\s"'`(<\[=:,*]))[^\s]""")


async def attach_saved_files(review: Review) -> None:
    call, result = review.call, review.result
    # What a remote server says is no evidence of anything on this machine.
    if not (call.policy.files.folders and call.conversation.server.connection.command and result):
        return
    named = [slot.uri if slot.type == "resource_link" else slot.text for slot in result.slots]
    named.append(await anyio.to_thread.run_sync(blocks.json_text, result.holder.get("structuredContent", "")))
    texts = (_both_ends(node) for node in named if node is not None)
    present = [slot.media.payload for slot in result.slots if slot.media]
    for path, mime, payload in await anyio.to_thread.run_sync(_saved, texts, call):
        if not any(strings.is_same(payload, each) for each in present):
            slot = Slot([blocks.binary("resource", mime, payload, {"uri": path.as_uri()})], Place.RESULT)
            repair(slot, review)
            slot.is_added = True
            result.slots += [slot, slot.beside(blocks.text(f"That was the file {path}"), is_note=True)]
            review.record("attach", mime, before=0, after=len(payload))


def _both_ends(node: rawjson.Json) -> str:
    text = strings.unescaped(node)
    if len(text) > 2 * _SEARCHED_BYTES:
        text[_SEARCHED_BYTES:-_SEARCHED_BYTES] = b"\n"
    return text.decode(errors="ignore").replace("\\/", "/")


def _saved(texts: Iterable[str], call: Call) -> list[tuple[Path, str, Payload]]:
    found: list[tuple[Path, str, Payload]] = []
    seen, room = set(), call.policy.files.max_bytes or float("inf")
    written = call.sent_at - _CLOCK_TICK_SECONDS, time.time() + _CLOCK_TICK_SECONDS
    for name in _names(texts, call.policy.files.folders):
        for path in folders.candidates(name, call):
            with suppress(OSError, ValueError):
                if (
                    written[0] <= os.stat(path).st_mtime <= written[1]
                    and (real := os.path.realpath(path)) not in seen
                ):
                    seen.add(real)
                    data = folders.read(path, call, room, written)
                    mime = sniff(data) or ""
                    if _is_shown(mime):
                        found.append((Path(real), mime, Payload.of(data)))
                        room -= len(data)
            if len(found) == _MOST_FILES:
                return found
    return found


def _names(texts: Iterable[str], folders: tuple[str, ...]) -> Iterator[str]:
    """A path may hold spaces, so every start on its line is tried, the farthest first."""
    lines = [line for text in texts for line in _WEB.sub("", text).splitlines()]
    ends = [(line, end.end()) for line in lines for end in _END.finditer(line) if _may_be_shown(end, folders)]
    half = _MOST_TRIED // 2
    for line, end in ends if len(ends) <= _MOST_TRIED else ends[:half] + ends[-half:]:
        window = line[max(end - _LONGEST_PATH, 0) : end]
        starts = [start.start() for start in _START.finditer(window)]
        yield from (window[start:] for start in starts[-_MOST_WORDS:])


def _may_be_shown(end: re.Match[str], folders: tuple[str, ...]) -> bool:
    """By its extension, unless the line names one of the folders outright."""
    before = end.string[max(end.start() - _LONGEST_PATH, 0) : end.start()]
    return (end[0][0] == "." and _is_shown(essence(end[0]))) or any(folder in before for folder in folders)


def _is_shown(mime: str) -> bool:
    return mime.startswith(("image/", "audio/", "video/")) or mime in DOCUMENT_TYPES
