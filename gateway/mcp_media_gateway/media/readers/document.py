"""A document becomes its text. Its pictures and scans are shown or, to a client that takes none, read."""

import re
from collections.abc import AsyncIterator, Callable

from msgspec.structs import replace

from gateway_codecs import CodecError, Document, Locked, PicturePlace, Unpacked, charsets, sniff
from gateway_codecs.labels import DOCUMENT_TYPES, PDF
from mcp_media_gateway.media import codecs, geometry, notes, passthrough
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers import ocr
from mcp_media_gateway.media.readers.paged import Paged
from mcp_media_gateway.media.readers.paged_text import PagedText
from mcp_media_gateway.media.readers.reader import ArgumentSets, Batch, page_range
from mcp_media_gateway.media.values import Args, Budget, File, View

_FEW_SCANS = 4
_MAX_SCANS = 8
_SCAN_EDGE = 1600
_BARE_SCAN = re.compile(
    r"\[Page \d+\]\n\[The words of this page are only in a picture\](?:\n\n(?=\[Page )|\s*\Z)"
)


class Documents(Paged):
    label = "document-3"

    def accepts(self, file: File, client: Client) -> bool:
        if not (client.policy.content.documents and file.type in DOCUMENT_TYPES):
            return False
        head = file.beginning  # Windows calls a CSV file an Excel file
        return sniff(head) in DOCUMENT_TYPES or not charsets.looks_like_text(head)

    def argument_sets(self, file: File, client: Client) -> ArgumentSets:
        arguments = ("picture", "show") if file.type == PDF else ("picture",)
        return (
            *super().argument_sets(file, client),
            *((each, "region") for each in arguments if _can_use_pictures(client)),
        )

    def unpacker(self, file: File) -> Callable[..., tuple[Unpacked, ...]] | None:
        return codecs.documents.unpack if file.type == PDF else None

    async def extract(self, file: File, client: Client) -> Document:
        return await client.run(codecs.documents.extract, file)

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View | None:
        if args.picture or args.show or args.region:
            if not (args.picture or file.type == PDF):
                raise ValueError("region needs picture, to say which one")
            return await (_picture_view if client.takes_pictures else _ocr_view)(
                file, await self._place(file, client, args.picture), client, budget, args
            )
        if file.block and not budget.left_out and passthrough.is_read_whole(file, client.policy):
            await _raise_if_locked(file, client, budget)
            return None
        paged = await self.open(file, client)
        scans = _scans_to_show(paged, client, budget, args)
        if args.given and len(scans) == _max_scans(client, budget) > 0:
            args = replace(args, last_page=scans[-1])
        view = await self.view(file, paged, client, budget, args)
        if not args.given and len(paged.index.scans) > _FEW_SCANS:
            view = _without_bare_scans(view)
        view = await _with_scans(view, [paged.index.scans[each] for each in scans], file, client, budget)
        return view if args.given else _with_offers(view, paged, len(scans), file, client)

    async def _place(self, file: File, client: Client, number: int | None) -> PicturePlace | None:
        if not (number and file.type == PDF):
            return None
        places = (await self.open(file, client)).index.places
        if number > len(places):
            raise CodecError(f"there is no picture {number}: the PDF has {len(places)}")
        return places[number - 1]

    async def pages(self, file: File, client: Client, first: int = 1) -> AsyncIterator[Batch]:
        index = (await self.open(file, client)).index
        remarks = []
        if index.pictures > len(index.scans):
            remarks.append(f"Not searched: {notes.counted(index.pictures, 'picture')}.")
        if index.scans:
            remarks.append(
                ocr.MAY_MISREAD if ocr.is_available(client) else _unread_scans_note(index.scans, client)
            )
        async for batch in super().pages(file, client, first):
            left = batch.pages
            while left:
                numbers = [
                    page.number for page in left if page.number in index.scans and ocr.is_available(client)
                ]
                found = await ocr.of_pages(file, client, [index.scans[each] for each in numbers[:_FEW_SCANS]])
                words = dict(zip(numbers, found, strict=False))
                count = len(left) if len(found) == len(numbers) else numbers[len(found)] - left[0].number
                pages = [
                    page._replace(text=f"{words[page.number].parts[0]}\n\n{page.text}")
                    if page.number in words
                    else page
                    for page in left[:count]
                ]
                left = left[count:]
                yield batch._replace(pages=pages, is_last=batch.is_last and not left, remarks=tuple(remarks))


def _can_use_pictures(client: Client) -> bool:
    return client.takes_pictures or ocr.is_available(client)


def _max_scans(client: Client, budget: Budget) -> int:
    if client.takes_pictures:
        return min(budget.pictures, _MAX_SCANS)
    return _FEW_SCANS if ocr.is_available(client) else 0


def _scans_to_show(paged: PagedText, client: Client, budget: Budget, args: Args) -> list[int]:
    """The scanned pages to show, of those asked for. A first view has all of a few, or else the first."""
    scans = list(paged.index.scans)
    if args.given:
        numbers = paged.fitting(page_range(args.page, args.last_page, paged.count), budget.text)
        scans = [number for number in scans if number in numbers]
    elif paged.size > budget.text:
        scans = [number for number in scans if number == 1]
    elif len(scans) > _FEW_SCANS:
        scans = scans[:1]
    return scans[: _max_scans(client, budget)]


def _without_bare_scans(view: View) -> View:
    """Remove the placeholders of scanned pages from the text, since the note lists those pages."""
    items = [_BARE_SCAN.sub("", each).rstrip() if isinstance(each, str) else each for each in view.items]
    sentences = (
        view.sentences
        if any(items)
        else tuple(each for each in view.sentences if not each.startswith("Below:"))
    )
    return replace(view, items=tuple(filter(None, items)), sentences=sentences)


async def _with_scans(view: View, numbers: list[int], file: File, client: Client, budget: Budget) -> View:
    if not numbers:
        return view
    if client.takes_pictures:
        edge = min(geometry.tile_edge(client.policy.images), _SCAN_EDGE)
        limits = geometry.limits(client.policy, budget, edge, len(numbers))
        drawn = [
            await client.run(codecs.documents.show, file, number=each, limits=limits) for each in numbers
        ]
        return replace(view, items=(*view.items, *drawn))
    found = await ocr.of_pages(file, client, numbers)
    text = "\n\n".join(
        f"[Page {number}, by OCR]\n{each.parts[0]}" for number, each in zip(numbers, found, strict=False)
    )
    room = budget.text - sum(len(item.encode()) for item in view.items if isinstance(item, str))
    shown = text.encode(errors="replace")[: max(room, 0)].decode(errors="ignore")
    sentences = dict.fromkeys((ocr.MAY_MISREAD, *(remark for each in found for remark in each.remarks)))
    if len(found) < len(numbers) or shown != text:
        sentences["Not all of them are below: show gives a page's words."] = None
    return replace(view, items=(*view.items, *filter(None, [shown])), sentences=(*view.sentences, *sentences))


def _with_offers(view: View, paged: PagedText, given: int, file: File, client: Client) -> View:
    index, offers, sentences = paged.index, [], []
    if given < len(index.scans):
        sentences.append(
            f"Scanned pages, which find reads by OCR: {notes.ranges(index.scans.values())}."
            if ocr.is_available(client)
            else _unread_scans_note(index.scans, client)
        )
        if ocr.is_available(client):
            offers.append("find")
    if _can_use_pictures(client):
        if index.pictures:
            offers.append("picture")
        if file.type == PDF and (client.takes_pictures or index.scans):
            offers.append("show")
    elif index.pictures and not index.scans and client.policy.content.ocr:
        sentences.append(ocr.NEEDS_EXTRA)
    return replace(view, sentences=(*view.sentences, *sentences), offers=(*view.offers, *offers))


def _unread_scans_note(scans: dict[int, int], client: Client) -> str:
    unread = f"Scanned pages, whose words find cannot see: {notes.ranges(scans.values())}."
    return f"{unread} {ocr.NEEDS_EXTRA}" if client.policy.content.ocr else unread


async def _picture_view(
    file: File, place: PicturePlace | None, client: Client, budget: Budget, args: Args
) -> View:
    limits = geometry.limits(client.policy, budget, geometry.tile_edge(client.policy.images))
    number = args.picture or args.show or 1
    if args.picture:
        picture = await client.run(
            codecs.documents.picture, file, number=number, limits=limits, region=args.area, place=place
        )
    else:
        picture = await client.run(
            codecs.documents.show, file, number=number, limits=limits, region=args.area
        )
    what = f"picture {number}" if args.picture else f"picture of page {number}"
    return View("document", (picture,), sentences=(notes.region(picture, what),))


async def _ocr_view(
    file: File, place: PicturePlace | None, client: Client, budget: Budget, args: Args
) -> View:
    number = args.picture or args.show or 1
    if args.region and args.picture:
        words = await client.run(codecs.ocr.read_picture, file, number=number, region=args.area, place=place)
    elif args.region:
        words = await client.run(codecs.ocr.read_page, file, number=number, region=args.area)
    elif args.picture:
        words = await ocr.of_picture(file, client, number, place)
    else:
        [words] = await ocr.of_pages(file, client, [number])
    return ocr.view(words, budget)


async def _raise_if_locked(file: File, client: Client, budget: Budget) -> None:
    """Raise Locked for a locked PDF. Nothing else matters in a file that the model reads itself."""
    try:
        if file.type == PDF:
            await client.run(
                codecs.documents.show, file, number=1, limits=geometry.limits(client.policy, budget, 32)
            )
    except CodecError as error:
        if isinstance(error, Locked):
            raise
