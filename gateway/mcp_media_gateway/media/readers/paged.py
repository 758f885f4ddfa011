"""The base of readers whose file becomes text. A subclass only has to say how to extract that text."""

import re
from collections.abc import AsyncIterator, Callable

from gateway_codecs import Document, Member, Unpacked, charsets, is_text
from gateway_codecs.labels import TABLE_TYPES
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers import overview, paged_text, table, tabular
from mcp_media_gateway.media.readers.paged_text import PagedText
from mcp_media_gateway.media.readers.reader import PAGING, ArgumentSets, Batch, Reader, page_range
from mcp_media_gateway.media.sources import file_of
from mcp_media_gateway.media.values import Args, Budget, File, View

SOURCE = "source"

_MAX_BYTES_WITHOUT_SQL = 2000
_BATCH_BYTES = 2_000_000
_MAX_SMALL_MEMBER, _MAX_SMALL_MEMBERS, _SMALL_MEMBERS_BYTES = 2000, 20, 4000
_MEMBER_NOTE_BYTES = 100
_RECORDS = re.compile(r"\}\s*,?\s*\{")
_PRIVATE_NAME = re.compile(r"(?i)(?:^|[/\\])\.[^./\\]|secret|credential|passw|token|\benv\b|\.(?:pem|key)$")
_SECRET = re.compile(rb"""(?i)PRIVATE KEY|(?:passw|secret|token|api.?key|key.data)\w{0,30}["']? ?[=:]""")


class Paged(Reader):
    label: str
    """Names its extracts in the store. Raise its number when the text changes, so that old ones go unused."""
    kind = "document"
    content = "its text"
    is_plain = False
    is_text_enough = False
    """Its whole text is what people want of the file, so a first view need not name the source."""

    async def extract(self, file: File, client: Client) -> Document:
        raise NotImplementedError

    def omissions(self, file: File) -> str | None:
        """What its text lacks and `member: "source"` has, if the file has such a source."""
        return None

    def unpacker(self, file: File) -> Callable[..., tuple[Unpacked, ...]] | None:
        """The codec that opens its members, for a file that may have any."""
        return None

    def argument_sets(self, file: File, client: Client) -> ArgumentSets:
        return (*PAGING, ("member",)) if self.omissions(file) or self.unpacker(file) else PAGING

    async def open(self, file: File, client: Client) -> PagedText:
        return await paged_text.open(file, client, self.label, self.extract, is_plain=self.is_plain)

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View | None:
        return await self.view(file, await self.open(file, client), client, budget, args)

    async def view(self, file: File, paged: PagedText, client: Client, budget: Budget, args: Args) -> View:
        if not args.given:
            return await self._first_view(file, paged, client, budget)
        numbers = page_range(args.page, args.last_page, paged.count)
        return await self._part(paged, paged.fitting(numbers, budget.text))

    async def _first_view(self, file: File, paged: PagedText, client: Client, budget: Budget) -> View:
        """The whole text if it fits, or else an overview."""
        index, is_whole = paged.index, paged.size <= budget.text
        is_table = (
            paged.size > _MAX_BYTES_WITHOUT_SQL and client.policy.content.documents and table.is_table(file)
        )
        if is_whole:
            text = await paged.span(0, paged.size)
            is_table = is_table and _has_rows_to_count(text, file)
            sentences, offers = [f"Below: {self.content}." if text.strip() else "It holds no text."], []
        else:
            room = min(budget.text, overview.MAX_BYTES)
            described = await _as_table(file, paged, client, room) if is_table else None
            is_table = bool(described)
            text, what = described or await overview.of(paged, room, file, client, is_plain=self.is_plain)
            sentences, offers = [*_length(paged), f"Below: {what}."], ["find", "page"]
        small = await self._small_members(file, index.members, client, budget.text - len(text.encode()))
        if len(small) < len(index.members):
            offers += ["find", "member"]
        if is_table:
            offers.append("sql")
        if (omissions := self.omissions(file)) and not (is_whole and self.is_text_enough):
            sentences.append(f'member "{SOURCE}" has its {omissions}.')
            offers.append("member")
        return View(
            self.kind,
            (*filter(str.strip, [text]), *small),
            index.extent,
            (*sentences, *index.remarks),
            tuple(dict.fromkeys(offers)),
            is_exact=is_whole and index.is_original,
            whole_bytes=0 if is_whole else paged.size,
        )

    async def _part(self, paged: PagedText, numbers: range) -> View:
        pages, first, last = await paged.pages(numbers), numbers[0], numbers[-1]
        text = "".join(page.text for page in pages)
        span = f"Page {first}" if first == last else f"Pages {first} to {last}"
        ending = "." if text.strip() else ", with no text."
        if paged.continues_a_table(first):
            text, ending = f"{pages[0].header}\n{text}", ", with the header repeated."
        sentence = f"{span} of {paged.count}{ending}"
        text = text if self.is_plain else text.rstrip("\n")
        return View(self.kind, (text,) if text.strip() else (), sentences=(sentence,))

    async def pages(self, file: File, client: Client, first: int = 1) -> AsyncIterator[Batch]:
        paged = await self.open(file, client)
        numbers = page_range(first, paged.count, paged.count)
        beginning = await paged.span(0, min(100, paged.size))
        is_json = self.is_plain and tabular.OPENS_AS_JSON.match(beginning) is not None
        omissions = self.omissions(file)
        remarks = (f'Not searched: its {omissions}, which member "{SOURCE}" has.',) if omissions else ()
        while numbers:
            taken = paged.fitting(numbers, _BATCH_BYTES)
            numbers = numbers[len(taken) :]
            pages = await paged.pages(taken)
            yield Batch(pages, paged.index.is_rows, is_json, is_last=not numbers, remarks_if_no_hits=remarks)

    async def members(self, file: File, client: Client) -> tuple[Member, ...]:
        return (await self.open(file, client)).index.members if self.unpacker(file) else ()

    async def unpack(self, file: File, names: tuple[str, ...], client: Client) -> tuple[Unpacked, ...]:
        """Unpack members. All that one reply unpacks shares `files.max_bytes`."""
        function, max_bytes = self.unpacker(file), client.policy.files.max_bytes or 1 << 40
        assert function
        unpacked = await client.run(
            function, file, names=names, max_bytes=max(max_bytes - client.unpacked_bytes, 1)
        )
        client.unpacked_bytes += sum(len(each.data) for each in unpacked)
        return unpacked

    async def _small_members(
        self, file: File, members: tuple[Member, ...], client: Client, room: int
    ) -> list[File]:
        """The short text members to show at once, which costs less than the calls that would fetch them.

        Those that may be secrets are given only when asked for by name.
        """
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
        return [each for each in files if _is_plain_text(each) and not _SECRET.search(each.beginning)]


async def _as_table(file: File, paged: PagedText, client: Client, room: int) -> tuple[str, str] | None:
    sheets = overview.outline(paged.index.outline if len(paged.index.outline) > 1 else [], room // 6)
    if not (described := await table.described(file, client, room - len(sheets.encode()))):
        return None
    return "\n\n".join(filter(None, (sheets, described))), "an overview"


def _has_rows_to_count(text: str, file: File) -> bool:
    """Whether to offer `sql` on a text that arrives whole, where no overview has tried it."""
    if text.lstrip().startswith("{"):
        return _RECORDS.search(text) is not None
    return file.type in TABLE_TYPES or tabular.is_plainly_a_table(file.beginning)


def _length(paged: PagedText) -> list[str]:
    """How many pages `page` counts, unless the extent has said so."""
    is_known = paged.index.extent.startswith((f"{paged.count:,} page", f"{paged.count:,} slide"))
    return [] if is_known or paged.count == 1 else [f"Its text takes {paged.count:,} pages."]


def _is_plain_text(file: File) -> bool:
    return is_text(file.mime) and charsets.looks_like_text(file.beginning, file.mime)
