"""A reader whose file becomes text. It says how to extract that, and gets the rest from here."""

import re
from collections.abc import AsyncIterator, Callable

from gateway_codecs import Document, Member, Unpacked, charsets, is_text
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers import book, overview, table, tabular
from mcp_media_gateway.media.readers.book import Book
from mcp_media_gateway.media.readers.reader import PAGING, Batch, Forms, Reader, wanted
from mcp_media_gateway.media.sources import file_of
from mcp_media_gateway.media.values import Args, Budget, File, View

SOURCE = "source"

_MAX_COUNTED_BY_EYE = 2000
_BATCH_BYTES = 2_000_000
_MAX_SMALL_MEMBER, _MAX_SMALL_MEMBERS, _SMALL_MEMBERS_BYTES = 2000, 20, 4000
_MEMBER_NOTE_BYTES = 100
_RECORDS = re.compile(r"\}\s*,?\s*\{")
_PRIVATE_NAME = re.compile(r"(?i)(?:^|[/\\])\.[^./\\]|secret|credential|passw|\.(?:env|pem|key)$")


class Paged(Reader):
    label: str
    """Names its extracts in the store. Raise its number when the text changes, so that old ones go unused."""
    kind = "document"
    content = "its text"
    is_plain = False
    is_enough = False
    """Its whole text is what people want of the file, so a first view need not name the source."""

    async def extract(self, file: File, client: Client) -> Document:
        raise NotImplementedError

    def left_out(self, file: File) -> str | None:
        """What its text lacks and `member: "source"` has, if the file has such a source."""
        return None

    def unpacker(self, file: File) -> Callable[..., tuple[Unpacked, ...]] | None:
        """The codec that opens its members, for a file that may have any."""
        return None

    def forms(self, file: File, client: Client) -> Forms:
        return (*PAGING, ("member",)) if self.left_out(file) or self.unpacker(file) else PAGING

    async def open(self, file: File, client: Client) -> Book:
        return await book.open(file, client, self.label, self.extract, is_plain=self.is_plain)

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View | None:
        return await self.view(file, await self.open(file, client), client, budget, args)

    async def view(self, file: File, opened: Book, client: Client, budget: Budget, args: Args) -> View:
        if not args.given:
            return await self._first_view(file, opened, client, budget)
        numbers = wanted(args.page, args.last_page, opened.count)
        return await self._part(opened, opened.fitting(numbers, budget.text))

    async def _first_view(self, file: File, opened: Book, client: Client, budget: Budget) -> View:
        """Whole, or an overview."""
        index, is_whole = opened.index, opened.size <= budget.text
        is_table = (
            opened.size > _MAX_COUNTED_BY_EYE and client.policy.content.documents and table.is_table(file)
        )
        if is_whole:
            text = await opened.span(0, opened.size)
            is_table = is_table and not (text.lstrip().startswith("{") and not _RECORDS.search(text))
            says, offers = [f"Below: {self.content}." if text.strip() else "It holds no text."], []
        else:
            room = min(budget.text, overview.MAX_BYTES)
            described = await _as_table(file, opened, client, room) if is_table else None
            is_table = bool(described)
            text, what = described or await overview.of(opened, room, is_plain=self.is_plain)
            says, offers = [*_length(opened), f"Below: {what}."], ["find", "page"]
        small = await self._small_members(file, index.members, client, budget.text - len(text.encode()))
        if len(small) < len(index.members):
            offers += ["find", "member"]
        if is_table:
            offers.append("sql")
        if (left_out := self.left_out(file)) and not (is_whole and self.is_enough):
            says.append(f'member "{SOURCE}" has its {left_out}.')
            offers.append("member")
        return View(
            self.kind,
            (*filter(str.strip, [text]), *small),
            index.extent,
            (*says, *index.remarks),
            tuple(dict.fromkeys(offers)),
            is_exact=is_whole and index.is_original,
            whole_bytes=0 if is_whole else opened.size,
        )

    async def _part(self, opened: Book, numbers: range) -> View:
        pages, first, last = await opened.pages(numbers), numbers[0], numbers[-1]
        text = "".join(page.text for page in pages)
        if opened.continues_a_table(first):
            text = f"{pages[0].header}\n{text}"
        span = f"Page {first}" if first == last else f"Pages {first} to {last}"
        says = f"{span} of {opened.count}{'.' if text.strip() else ', with no text.'}"
        text = text if self.is_plain else text.rstrip("\n")
        return View(self.kind, (text,) if text.strip() else (), says=(says,))

    async def pages(self, file: File, client: Client, first: int = 1) -> AsyncIterator[Batch]:
        opened = await self.open(file, client)
        numbers = wanted(first, opened.count, opened.count)
        beginning = await opened.span(0, min(100, opened.size))
        is_json = self.is_plain and tabular.OPENS_AS_JSON.match(beginning) is not None
        left_out = self.left_out(file)
        remarks = (f'Not searched: its {left_out}, which member "{SOURCE}" has.',) if left_out else ()
        while numbers:
            taken = opened.fitting(numbers, _BATCH_BYTES)
            numbers = numbers[len(taken) :]
            pages = await opened.pages(taken)
            yield Batch(pages, opened.index.is_rows, is_json, is_last=not numbers, if_nothing=remarks)

    async def members(self, file: File, client: Client) -> tuple[Member, ...]:
        return (await self.open(file, client)).index.members if self.unpacker(file) else ()

    async def unpack(self, file: File, names: tuple[str, ...], client: Client) -> tuple[Unpacked, ...]:
        """All that one reply unpacks shares `files.max_bytes`."""
        function, most = self.unpacker(file), client.policy.files.max_bytes or 1 << 40
        assert function
        unpacked = await client.run(
            function, file, names=names, max_bytes=max(most - client.unpacked_bytes, 1)
        )
        client.unpacked_bytes += sum(len(each.data) for each in unpacked)
        return unpacked

    async def _small_members(
        self, file: File, members: tuple[Member, ...], client: Client, room: int
    ) -> list[File]:
        """Short texts cost less than the calls that would fetch them. Possible secrets come only by name."""
        room, names = min(room, _SMALL_MEMBERS_BYTES), []
        small = [each for each in members if not each.remark and 0 < each.size <= _MAX_SMALL_MEMBER]
        if len(small) > _MAX_SMALL_MEMBERS:  # any choice among so many would be arbitrary
            small = [each for each in small if each.name.lower().startswith("readme")]
        for member in small:
            if member.size <= room - _MEMBER_NOTE_BYTES and not _PRIVATE_NAME.search(member.name):
                names.append(member.name)
                room -= member.size + _MEMBER_NOTE_BYTES
        if not names:
            return []
        sizes = {member.name: member.size for member in members}
        unpacked = await self.unpack(file, tuple(names), client)
        files = (file_of(each) for each in unpacked if not each.error and len(each.data) <= sizes[each.name])
        return [each for each in files if _is_plain_text(each) and b"PRIVATE KEY" not in each.beginning]


async def _as_table(file: File, opened: Book, client: Client, room: int) -> tuple[str, str] | None:
    sheets = overview.outline(opened.index.outline if len(opened.index.outline) > 1 else [], room // 6)
    if not (described := await table.described(file, client, room - len(sheets.encode()))):
        return None
    return "\n\n".join(filter(None, (sheets, described))), "an overview"


def _length(opened: Book) -> list[str]:
    """How many pages `page` counts, unless the extent has said so."""
    is_known = opened.index.extent.startswith((f"{opened.count:,} page", f"{opened.count:,} slide"))
    return [] if is_known or opened.count == 1 else [f"Its text takes {opened.count:,} pages."]


def _is_plain_text(file: File) -> bool:
    return is_text(file.mime) and charsets.looks_like_text(file.beginning, file.mime)
