"""Stored text, for `read_stored`. Only the pages that are asked for are read."""

import math
import re

import anyio

from gateway_codecs import is_text
from mcp_media_gateway.media import blocks, charsets
from mcp_media_gateway.media.convert import paging
from mcp_media_gateway.media.convert.job import Job, Outcome
from mcp_media_gateway.store import Stored

_CONTINUATION = re.compile(rb"[\x80-\xbf]{0,3}")
_SEARCHED_AT_ONCE = 2_000_000
_OVERLAP = 400


async def charset(stored: Stored, job: Job) -> str | None:
    if stored.is_text:
        return "utf-8"
    head = await job.call.conversation.services.store.read(stored, 0, charsets.HEAD_BYTES)
    return charsets.charset_of(stored.mime, head) or ("utf-8" if is_text(stored.mime) else None)


async def read(stored: Stored, charset: str, job: Job) -> Outcome:
    assert job.part
    size, store = paging.page_bytes(job.call), job.call.conversation.services.store
    recoded = None
    if charset.lower() not in ("utf-8", "utf8"):
        payload = await job.payload()
        recoded = await anyio.to_thread.run_sync(lambda: payload[:].decode(charset, "replace").encode())

    async def span(offset: int, length: int) -> bytes:
        if recoded is None:
            return await store.read(stored, offset, length)
        return recoded[offset : offset + length]

    count = max(1, math.ceil((stored.size if recoded is None else len(recoded)) / size))
    first = paging.wanted(job.part.page, job.part.last_page, count).start
    if not job.part.find:
        page = _page(await span((first - 1) * size, size + 3), 0, size, is_first=first == 1)
        more = f" For more, give page {first + 1}, or find." * (first < count)
        return Outcome(
            "text", [blocks.text(page)] if page else [], f"Page {first} of {count} of {stored.uri}{more}"
        )
    search, step = paging.Search(job.part.find, job.budget.text), max(_SEARCHED_AT_ONCE // size, 1)
    while first <= count and not search.stopped_at:
        data = await span((first - 1) * size, step * size + _OVERLAP)
        starts = range(0, min(step * size, len(data)), size)
        pages = (
            (number, _page(data, at, size + min(_OVERLAP, size))) for number, at in enumerate(starts, first)
        )
        await anyio.to_thread.run_sync(search.feed, pages)
        first += step
    return Outcome("text", blocks.if_any(search.text), search.summary(count))


def _page(data: bytes, at: int, size: int, *, is_first: bool = False) -> str:
    """A character that straddles a boundary belongs to the page on which it starts."""
    start, end = (
        match.end() if (match := _CONTINUATION.match(data, each)) else each for each in (at, at + size)
    )
    return data[at if is_first else start : end].decode(errors="replace")
