"""A document becomes its text, with pictures of scanned pages. An archive becomes its listing."""

from collections.abc import Set
from typing import NamedTuple

import anyio

from gateway_codecs import Document, ImageLimits, Locked, Picture, Region, essence
from gateway_codecs.labels import ARCHIVE_TYPES, DOCUMENT_TYPES, PDF
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks, codecs, notes
from mcp_media_gateway.media.convert import link, paging
from mcp_media_gateway.media.convert.image import region_of, takes_pictures, tile_edge
from mcp_media_gateway.media.convert.job import Converter, Facts, Job, Outcome, Part
from mcp_media_gateway.media.listings import tool_name
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.slot import Media
from mcp_media_gateway.protocol.rawjson import Object

_MOST_SCANS = 8
_SCAN_EDGE = 1600
_MOST_LINES = 1900  # opencode shows 2,000


class _Page(NamedTuple):
    text: str
    scan: int | None = None


def _reads(mime: str, policy: Policy) -> tuple[Set[str], ...]:
    if not policy.content.documents or essence(mime) not in DOCUMENT_TYPES | ARCHIVE_TYPES:
        return ()
    is_drawn = essence(mime) == PDF and takes_pictures(policy)
    return (*paging.FORMS, {"show", "region"}) if is_drawn else paging.FORMS


def _is_needed(media: Media, _facts: Facts, policy: Policy) -> bool:
    return bool(_reads(media.mime, policy))


async def _run(job: Job) -> Outcome | None:
    call, part = job.call, job.part or Part()
    if part.show or part.region:
        return await _show(job, part)
    if not (job.part or job.facts.must_shrink) and link.is_read_whole(job.mime, job.size, call.policy):
        return await _open_only(job)
    if not job.budget.text:
        return None
    reader = codecs.archives.listing if essence(job.mime) in ARCHIVE_TYPES else codecs.documents.extract

    async def extract() -> Document:
        return await codecs.in_worker(call, reader, await job.payload())

    document = await job.extracted("text", Document, extract)
    pages = await off_loop(sum(map(len, document.parts)), lambda: _pages(document, paging.page_bytes(call)))
    numbers = paging.wanted(part.page, part.last_page, len(pages))
    if part.find:
        search = paging.Search(part.find, job.budget.text)
        texts = enumerate((page.text for page in pages[numbers.start - 1 :]), numbers.start)
        await anyio.to_thread.run_sync(search.feed, texts)
        note = search.summary(len(pages)) + _scanned(document, call.policy)
        return Outcome("document", blocks.if_any(search.text), note)
    if not any(page.text.strip() for page in pages):
        return Outcome("document", [], "This document holds no text.")
    return await _read(document, pages, numbers, job)


async def _read(document: Document, pages: list[_Page], numbers: range, job: Job) -> Outcome:
    call, first, count = job.call, numbers.start, len(pages)
    shown, pictures = await _beginning(pages[first - 1 : numbers.stop - 1], job)
    is_partial = shown[0] != pages[first - 1].text
    last = first - 1 if is_partial else first - 1 + len(shown)
    note = f"The above is {_described(document, job.mime)}, not the file itself."
    if last < count or first > 1:
        size = notes.amount(sum(len(page.text.encode()) for page in pages))
        span = f"Page {first}" if first == last else f"Pages {first} to {last}"
        where = f"The beginning of page {first}" if is_partial else span
        note += f" {where} of {count} of its text, which is {size} in all."
    onward = ""
    if last < count and call.policy.links.tool:
        onward = f"To go on, call {tool_name(call)} with page {last + 1} and last_page, or with find."
    text = "\n\n".join(each.rstrip("\n") for each in shown)
    note += _scanned(document, call.policy)
    return Outcome("document", [*blocks.if_any(text), *pictures], note, onward)


def _described(document: Document, mime: str) -> str:
    if essence(mime) in ARCHIVE_TYPES:
        return "the listing of an archive"
    count, unit = len(document.parts), document.unit
    return "text extracted from a document" + (f" of {count} {unit}{'s' * (count > 1)}" if unit else "")


def _pages(document: Document, size: int) -> list[_Page]:
    """Each page of a PDF and each slide is a page, so that the numbers are those that people use."""
    parts = document.parts if document.unit in ("page", "slide") else ("\n\n".join(document.parts),)
    scanned = set(document.scanned)
    return [
        _Page(piece, number if number in scanned and not at else None)
        for number, part in enumerate(parts or ("",), 1)
        for at, piece in enumerate(paging.split(part, size, _MOST_LINES))
    ]


async def _beginning(pages: list[_Page], job: Job) -> tuple[list[str], list[Object]]:
    """As many pages as fit, or the start of the first, with the pictures of those that are scans."""
    room, lines = job.budget.text, _MOST_LINES
    texts: list[str] = []
    scans: list[int] = []
    most_scans = min(job.budget.pictures, _MOST_SCANS) if takes_pictures(job.call.policy) else 0
    for page in pages:
        room, lines = room - len(page.text.encode()) - 2, lines - page.text.count("\n") - 2
        if texts and (room < 0 or lines < 0 or (page.scan and 0 < most_scans == len(scans))):
            break
        texts.append(next(paging.split(page.text, max(job.budget.text, 4))))
        scans += [page.scan] if page.scan and most_scans else []
    limits = job.image_limits(min(tile_edge(job.call.policy.images), _SCAN_EDGE), len(scans) or 1)
    return texts, [blocks.picture(await _drawn(job, number, limits)) for number in scans]


def _scanned(document: Document, policy: Policy) -> str:
    if not (numbers := document.scanned):
        return ""
    listed = ", ".join(map(str, numbers[:20])) + f" and {len(numbers) - 20} more" * (len(numbers) > 20)
    way = "; show gives each" if policy.links.tool and takes_pictures(policy) else ""
    return f" Scanned pages, whose words find cannot see: {listed}{way}."


async def _show(job: Job, part: Part) -> Outcome:
    limits, number = job.image_limits(tile_edge(job.call.policy.images)), part.show or 1
    picture = await _drawn(job, number, limits, region_of(part))
    return Outcome("document", [blocks.picture(picture)], notes.region(picture, f"picture of page {number}"))


async def _open_only(job: Job) -> Outcome | None:
    """The model reads this file itself. But a locked one would make its API refuse the conversation."""
    try:
        if essence(job.mime) == PDF:
            await _drawn(job, 1, job.image_limits(32))
    except Locked as error:
        return Outcome("unreadable", [], f"It cannot be read: {error}.", linked=link.NOT_TAKEN)
    return None


async def _drawn(job: Job, number: int, limits: ImageLimits, region: Region | None = None) -> Picture:
    pdf = await job.payload()
    return await codecs.in_worker(
        job.call, codecs.documents.show, pdf, number=number, limits=limits, region=region
    )


DOCUMENT = Converter(_is_needed, _run, _reads, failure="it cannot be read")
