"""A document becomes its text, with pictures of its scanned pages."""

from collections.abc import AsyncIterator, Callable

from msgspec.structs import replace

from gateway_codecs import (
    CodecError,
    Document,
    ImageLimits,
    Locked,
    Picture,
    Region,
    Unpacked,
    charsets,
    sniff,
)
from gateway_codecs.labels import DOCUMENT_TYPES, PDF
from mcp_media_gateway.media import codecs, fate, geometry, notes
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers.paged import Paged
from mcp_media_gateway.media.readers.reader import Batch, Forms, wanted
from mcp_media_gateway.media.values import Args, Budget, File, View

_FEW_SCANS = 4
_MAX_SCANS = 8
_SCAN_EDGE = 1600


class Documents(Paged):
    label = "document-2"

    def accepts(self, file: File, client: Client) -> bool:
        if not (client.policy.content.documents and file.type in DOCUMENT_TYPES):
            return False
        head = file.beginning  # Windows calls a CSV file an Excel file
        return sniff(head) in DOCUMENT_TYPES or not charsets.looks_like_text(head)

    def forms(self, file: File, client: Client) -> Forms:
        seen: Forms = (
            (("picture", "region"), ("show", "region")) if file.type == PDF else (("picture", "region"),)
        )
        return (*super().forms(file, client), *(seen if client.takes_pictures else ()))

    def unpacker(self, file: File) -> Callable[..., tuple[Unpacked, ...]] | None:
        return codecs.documents.unpack if file.type == PDF else None

    async def extract(self, file: File, client: Client) -> Document:
        return await client.run(codecs.documents.extract, file)

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View | None:
        if args.picture or args.show or args.region:
            return await _look(file, client, budget, args)
        if file.block and not budget.left_out and fate.is_read_whole(file, client.policy):
            await _open_only(file, client, budget)
            return None
        return await self._with_scans(file, client, budget, args)

    async def _with_scans(self, file: File, client: Client, budget: Budget, args: Args) -> View | None:
        """A scan of a few pages arrives as pictures, and a longer one as its first page."""
        opened = await self.open(file, client)
        scans, most = opened.index.scans, min(budget.pictures, _MAX_SCANS) if client.takes_pictures else 0
        if args.given:
            numbers = opened.fitting(wanted(args.page, args.last_page, opened.count), budget.text)
            drawn = [number for number in numbers if number in scans]
            if 0 < most < len(drawn):
                args = replace(args, last_page=drawn[most - 1])
        else:
            drawn = list(scans) if len(scans) <= _FEW_SCANS else list(scans)[:1]
            drawn = drawn if opened.size <= budget.text else [number for number in drawn if number == 1]
        view = await super().read(file, client, budget, args)
        if view and client.takes_pictures and not args.given:
            seen = (*(["picture"] if opened.index.pictures else []), *(["show"] if file.type == PDF else []))
            view = replace(view, offers=(*view.offers, *seen))
        if not (view and scans):
            return view
        drawn = drawn[:most]
        edge = min(geometry.tile_edge(client.policy.images), _SCAN_EDGE)
        limits = geometry.limits(client.policy, budget, edge, len(drawn) or 1)
        view = replace(
            view, items=(*view.items, *[await _page(file, client, scans[each], limits) for each in drawn])
        )
        if args.given or len(drawn) == len(scans):
            return view
        return replace(view, says=(*view.says, _unread(scans)))

    async def pages(self, file: File, client: Client, first: int = 1) -> AsyncIterator[Batch]:
        scans = (await self.open(file, client)).index.scans
        async for batch in super().pages(file, client, first):
            yield batch._replace(remarks=(_unread(scans),) if scans else ())


async def _look(file: File, client: Client, budget: Budget, args: Args) -> View:
    limits = geometry.limits(client.policy, budget, geometry.tile_edge(client.policy.images))
    if args.picture:
        picture = await client.run(
            codecs.documents.picture, file, number=args.picture, limits=limits, region=args.area
        )
        return View("document", (picture,), says=(notes.region(picture, f"picture {args.picture}"),))
    if file.type != PDF:
        raise ValueError("region needs picture, to say which one")
    picture = await _page(file, client, args.show or 1, limits, args.area)
    return View("document", (picture,), says=(notes.region(picture, f"picture of page {args.show or 1}"),))


def _unread(scans: dict[int, int]) -> str:
    return f"Scanned pages, whose words find cannot see: {notes.ranges(scans.values())}."


async def _open_only(file: File, client: Client, budget: Budget) -> None:
    """The model reads this file itself, so all that matters is whether it is locked."""
    try:
        if file.type == PDF:
            await _page(file, client, 1, geometry.limits(client.policy, budget, 32))
    except CodecError as error:
        if isinstance(error, Locked):
            raise


async def _page(
    file: File, client: Client, number: int, limits: ImageLimits, region: Region | None = None
) -> Picture:
    return await client.run(codecs.documents.show, file, number=number, limits=limits, region=region)
