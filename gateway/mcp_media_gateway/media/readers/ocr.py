"""The words in a picture, for a client that takes no pictures and for `find`. Each is read once."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import cache

import anyio

from gateway_codecs import CodecError, Document, ImageLimits, PicturePlace
from gateway_codecs.labels import SVG
from gateway_codecs.ocr import is_installed
from gateway_codecs.tiling import tile_regions
from mcp_media_gateway import PROGRAM
from mcp_media_gateway.media import codecs, geometry, notes
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers.image import offering_source
from mcp_media_gateway.media.readers.reader import ArgumentSets, Batch, Page, Reader, page_range
from mcp_media_gateway.media.values import Args, Budget, File, View

NEEDS_EXTRA = f"To read the words in pictures, the user can install {PROGRAM} with its extra [ocr]."
MAY_MISREAD = "Words from pictures are by OCR, which may misread."

_THUMBNAIL = ImageLimits(max_edge=32)
_is_installed = cache(is_installed)


class Ocr(Reader):
    is_extra = True
    failure = "its words cannot be read"

    def accepts(self, file: File, client: Client) -> bool:
        return client.policy.content.ocr and file.type.startswith("image/") and not file.is_text

    def is_needed(self, file: File, client: Client, budget: Budget) -> bool:
        return not client.takes_pictures

    def argument_sets(self, file: File, client: Client) -> ArgumentSets:
        if not (is_available(client) or file.type == SVG):
            return ()
        return (("find",),) if client.takes_pictures else (("find",), ("region", "show"), ("tile", "show"))

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View:
        if not self.argument_sets(file, client):
            return View("unreadable", sentences=(NEEDS_EXTRA,))
        frame, region, pixels = (args.show or 1) - 1, args.area, client.policy.limits.pixels
        if args.tile:
            header = await client.run(codecs.images.probe, file, max_pixels=pixels)
            tiles = tile_regions(header.width, header.height, geometry.tile_edge(client.policy.images))
            region = geometry.tile(tiles, args.tile)
        if region:
            return view(
                await client.run(codecs.ocr.read, file, region=region, frame=frame, max_pixels=pixels), budget
            )
        words = view(await _of_frame(file, client, frame), budget, is_own_text=file.type == SVG)
        if args.given:
            return words
        if (count := await _page_count(file, client)) == 1:
            return offering_source(words, file, client)
        return View(
            words.kind,
            words.items,
            notes.counted(count, "page"),
            ("This is the first.", *words.sentences),
            ("show", "find"),
        )

    async def pages(self, file: File, client: Client, first: int = 1) -> AsyncIterator[Batch]:
        count = await _page_count(file, client)
        for number in page_range(first, count, count):
            words = await _of_frame(file, client, number - 1)
            remarks = words.remarks if file.type == SVG else (MAY_MISREAD, *words.remarks)
            yield Batch([Page(number, words.parts[0])], is_last=number == count, remarks=remarks)


def is_available(client: Client) -> bool:
    return client.policy.content.ocr and _is_installed()


def view(words: Document, budget: Budget, *, is_own_text: bool = False) -> View:
    """A view of a picture's words. `is_own_text`: they are the file's own text, as an SVG's are."""
    if not (text := words.parts[0].strip()):
        return View("ocr", sentences=words.remarks or ("It shows no writing.",))
    shown = text.encode(errors="replace")[: budget.text].decode(errors="ignore")
    what = "its words" if shown == text else "its first words"
    sentence = f"Below: {what}." if is_own_text else f"Below: {what}, by OCR, which may misread."
    return View(
        "ocr",
        (shown,),
        sentences=(sentence, *words.remarks),
        offers=() if shown == text else ("find", "region"),
    )


async def of_pages(file: File, client: Client, numbers: Sequence[int]) -> list[Document]:
    """Read a PDF's pages concurrently, up to the first that fails. Raises CodecError if none precedes it."""
    outcomes: dict[int, Document | CodecError] = {}

    async def read(number: int) -> None:
        try:
            outcomes[number] = await _cached(
                file,
                client,
                f"page-{number}",
                lambda client: client.run(codecs.ocr.read_page, file, number=number),
            )
        except CodecError as error:
            outcomes[number] = error

    async with anyio.create_task_group() as tasks:
        for number in numbers:
            tasks.start_soon(read, number)
    found: list[Document] = []
    for outcome in map(outcomes.__getitem__, numbers):
        if isinstance(outcome, CodecError):
            if not found:
                raise outcome
            break
        found.append(outcome)
    return found


async def of_picture(file: File, client: Client, number: int, place: PicturePlace | None) -> Document:
    return await _cached(
        file,
        client,
        f"picture-{number}",
        lambda client: client.run(codecs.ocr.read_picture, file, number=number, place=place),
    )


async def _of_frame(file: File, client: Client, frame: int) -> Document:
    pixels = client.policy.limits.pixels
    return await _cached(
        file,
        client,
        f"frame-{frame}",
        lambda client: client.run(codecs.ocr.read, file, frame=frame, max_pixels=pixels),
    )


async def _cached(
    file: File, client: Client, what: str, read: Callable[[Client], Awaitable[Document]]
) -> Document:
    """Read words once, and cache them. Without the extra an SVG gives less, so that has another label."""
    return await client.extract(
        file, f"{'ocr' if is_available(client) else 'words'}-1-{what}", Document, read
    )


async def _page_count(file: File, client: Client) -> int:
    """The pages of a TIFF, as a fax or a scanner writes it. Any other picture counts as one."""
    if file.type != "image/tiff":
        return 1
    return (await client.run(codecs.images.fit, file, limits=_THUMBNAIL)).frames_dropped + 1
