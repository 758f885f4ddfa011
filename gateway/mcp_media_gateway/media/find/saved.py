"""Attaches the files that a server has just written, since "saved to /some/path" shows the model nothing."""

import math
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import anyio

from gateway_codecs import essence, sniff
from gateway_codecs.labels import DOCUMENT_TYPES
from mcp_media_gateway.call import Call
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks, folders
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.values import Block, File, Origin, Place
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.payload import Payload

_MAX_FILES = 4
_MAX_TRIED = 4000
_SEARCHED_BYTES = 100_000
_MAX_PATH_LENGTH = 500
_MAX_WORDS = 12
_CLOCK_TICK_SECONDS = 0.016  # files are stamped by a coarser clock than ours
# A name ends with its extension, or else with the last word after a slash.
_END = re.compile(r"\.[A-Za-z0-9]{1,5}\b|(?<=[/\\])[\w-]++(?![/\\]|\.\w)")
_WEB = re.compile(r"https?://[^\s\"'<>)]*")
_START = re.compile(r"""(?:^|(?<=[\s"'`(<\[=:,*]))[^\s]""")


def skips_up_to(policy: Policy, _has_data: bool) -> float:
    return 0 if policy.files.folders else math.inf


def applies(draft: Draft) -> bool:
    """Only a local server's results are searched: a remote one's paths are not on this machine."""
    call = draft.call
    return bool(call.policy.files.folders and call.conversation.server.connection.command and draft.result)


async def run(draft: Draft) -> None:
    if not (applies(draft) and (result := draft.result)):
        return
    named = [block.uri if block.type == "resource_link" else block.text for block in result.blocks]
    named.append(await anyio.to_thread.run_sync(blocks.json_text, draft.data or ""))
    texts = (_both_ends(node) for node in named if node is not None)
    present = [file.data for file in draft.files]
    for path, mime, payload in await anyio.to_thread.run_sync(_saved, texts, draft.call):
        if not any(strings.is_same(payload, each) for each in present):
            block = blocks.binary("resource", mime, payload, {"uri": path.as_uri()})
            file = File(
                mime=mime,
                size=len(payload),
                origin=Origin.DISK,
                data=payload,
                name=path.name,
                source=str(path),
                block=block,
            )
            result.blocks.append(Block(None, Place.RESULT, found=(file,)))
            draft.record("attach", mime, before=0, after=len(payload))


def _both_ends(node: rawjson.Json) -> str:
    text = strings.unescape(node)
    if len(text) > 2 * _SEARCHED_BYTES:
        text[_SEARCHED_BYTES:-_SEARCHED_BYTES] = b"\n"
    return text.decode(errors="ignore").replace("\\/", "/")


def _saved(texts: Iterable[str], call: Call) -> list[tuple[Path, str, Payload]]:
    found: list[tuple[Path, str, Payload]] = []
    seen, room = set(), call.policy.files.max_bytes or float("inf")
    written = call.sent_at - _CLOCK_TICK_SECONDS, time.time() + _CLOCK_TICK_SECONDS
    for name in _names(texts, call.policy.files.folders):
        for path in folders.candidates(name, call):
            if _was_written(path, written) and (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                if file := _read(path, call, room, written):
                    found.append((Path(real), *file))
                    room -= len(file[1])
            if len(found) == _MAX_FILES:
                return found
    return found


def _was_written(path: Path, during: tuple[float, float]) -> bool:
    with suppress(OSError, ValueError):
        status = os.stat(path)
        # A file system that keeps whole seconds, or FAT's two, stamps a file before the call that wrote it.
        start = during[0] if status.st_mtime_ns % 10**9 else during[0] - 2
        return not stat.S_ISDIR(status.st_mode) and start <= status.st_mtime <= during[1]
    return False


def _read(path: Path, call: Call, room: float, during: tuple[float, float]) -> tuple[str, Payload] | None:
    """Read a saved file and its type. One that is skipped is logged with the cause, but not its name."""
    try:
        data = folders.read(path, call, room, written=(during[0] - 2, during[1]))
        if not _is_shown(mime := sniff(data) or ""):
            raise ValueError("it is no picture, recording, video or document")
    except (OSError, ValueError) as error:
        call.record("attach", applied=False, before=0, after=0, detail=getattr(error, "strerror", error))
        return None
    return mime, Payload.of(data)


def _names(texts: Iterable[str], folders: tuple[str, ...]) -> Iterator[str]:
    """The strings in these texts that may be paths.

    A path may hold spaces, so every start on its line is tried, the farthest first.
    """
    lines = [line for text in texts for line in _WEB.sub("", text).splitlines()]
    ends = [(line, end.end()) for line in lines for end in _END.finditer(line) if _may_be_shown(end, folders)]
    if len(ends) > _MAX_TRIED:
        half = _MAX_TRIED // 2
        ends = ends[:half] + ends[-half:]
    for line, end in ends:
        window = line[max(end - _MAX_PATH_LENGTH, 0) : end]
        starts = [start.start() for start in _START.finditer(window)]
        yield from (window[start:] for start in starts[-_MAX_WORDS:])


def _may_be_shown(end: re.Match[str], folders: tuple[str, ...]) -> bool:
    """Whether a name is worth trying: its extension is one that is shown, or its line names a folder."""
    before = end.string[max(end.start() - _MAX_PATH_LENGTH, 0) : end.start()]
    return (end[0][0] == "." and _is_shown(essence(end[0]))) or any(folder in before for folder in folders)


def _is_shown(mime: str) -> bool:
    return mime.startswith(("image/", "audio/", "video/")) or mime in DOCUMENT_TYPES
