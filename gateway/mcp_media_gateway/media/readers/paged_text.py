"""A file's text in pages. It is stored with an index, so that reading a page costs only that page."""

import re
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from gateway_codecs import Document, Member, PicturePlace
from mcp_media_gateway.media import notes, store_access
from mcp_media_gateway.media.client import Client, least_of
from mcp_media_gateway.media.listings import READ_STORED
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.readers.reader import Page
from mcp_media_gateway.media.values import File, Origin
from mcp_media_gateway.store import StoreError

ROW = re.compile(r"(?:\d+(?: \(hidden\))?: )?\| ")

_MAX_PAGE_BYTES = 52_000
_NOTES_BYTES = 2000
_MAX_ESCAPE_BYTES = 6  # a control character, escaped in JSON
_MAX_LINES = 1900  # opencode shows 2,000
_MAX_IN_INDEX = 1 << 16
_MAX_HEADER = 1000
_MAX_OUTLINE = 2000
_MAX_SHEETS_NAMED = 12
_HEADING = re.compile(rb"(?m)^(#{1,6}) (\S[^\n]{0,200})|^```")
_BREAKS = ((b"\n", 1), (b"},{", 2), (b"}, {", 3), (b" ", 1), (b",", 1))


class OutlineEntry(Struct, array_like=True):
    title: str
    page: int
    level: int = 1


class TableSpan(Struct, array_like=True):
    first_page: int
    last_page: int
    header: str


class Index(Struct):
    offsets: list[int]
    """Where each page starts in the UTF-8, and where the last one ends."""
    extent: str
    outline: list[OutlineEntry]
    tables: list[TableSpan]
    scans: dict[int, int]
    """For a page whose words are only in a picture, the PDF's page."""
    pictures: int
    members: tuple[Member, ...]
    remarks: tuple[str, ...]
    is_rows: bool
    places: tuple[PicturePlace, ...] = ()
    is_original: bool = False
    """The text is the file's very bytes."""
    text: bytes | None = None
    """None where it is the original, or is stored beside the index."""


class PagedText:
    def __init__(self, index: Index, read: Callable[[int, int], Awaitable[bytes]]) -> None:
        self.index, self._read = index, read
        self.count, self.size = len(index.offsets) - 1, index.offsets[-1]

    async def span(self, start: int, stop: int) -> str:
        return (await self._read(start, stop - start)).decode(errors="ignore") if start < stop else ""

    async def pages(self, numbers: range) -> list[Page]:
        offsets, start = self.index.offsets, self.index.offsets[numbers.start - 1]
        data = await self._read(start, offsets[numbers.stop - 1] - start) if self.size else b""
        texts = (data[offsets[each - 1] - start : offsets[each] - start] for each in numbers)
        return [
            Page(number, text.decode(errors="replace"), self._header(number))
            for number, text in zip(numbers, texts, strict=True)
        ]

    def fitting(self, numbers: range, room: int) -> range:
        """The first of these pages, and as many more as fit in `room`."""
        offsets, last = self.index.offsets, numbers.start
        while last + 1 in numbers and offsets[last + 1] - offsets[numbers.start - 1] <= room:
            last += 1
        return range(numbers.start, last + 1)

    def _header(self, number: int) -> str:
        tables = (each for each in self.index.tables if each.first_page <= number <= each.last_page)
        return next((each.header for each in tables), "")

    def continues_a_table(self, number: int) -> bool:
        return any(each.first_page < number <= each.last_page for each in self.index.tables)


def page_bytes(client: Client) -> int:
    """The size of a page. It is the same for every tool, so that a page's number always means the same."""
    limits = client.call.conversation.server.policy_for(READ_STORED).limits
    by_size = limits.result_bytes // _MAX_ESCAPE_BYTES
    limit = least_of(limits.added_bytes or _MAX_PAGE_BYTES, limits.text_bytes, by_size)
    return max(limit - _NOTES_BYTES, limit // 2, 4)


async def open(
    file: File,
    client: Client,
    label: str,
    extract: Callable[[File, Client], Awaitable[Document]],
    *,
    is_plain: bool,
) -> PagedText:
    """Open a file's text, extracting it on first use.

    `label` names the reader and its version. `is_plain`: the file is text already.
    """
    size = page_bytes(client)
    label = f"{label}-{size}"

    async def index_of(client: Client) -> Index:
        document = await extract(file, client)
        index = await off_loop(sum(map(len, document.parts)), lambda: _index(document, file, size, is_plain))
        is_exact = is_plain and not (document.remarks or file.wrapper) and index.offsets[-1] == file.size
        return replace(index, is_original=is_exact)

    async def index_to_store(client: Client) -> Index:
        index, stored = await index_of(client), await client.store_original(file)
        if not stored or client.policy.mode != "enforce" or len(index.text or b"") <= _MAX_IN_INDEX:
            return index
        is_kept = index.is_original or await store_access.attach(
            client.call, stored, f"{label}-text", index.text or b""
        )
        return replace(index, text=None) if is_kept else index

    async def read(offset: int, length: int) -> bytes:
        if index.text is not None:
            return index.text[offset : offset + length]
        stored, store = await client.store_original(file), client.call.conversation.services.store
        assert stored
        if index.is_original:
            return await store.read(stored, offset, length)
        if (text := await store.attachment(stored, f"{label}-text", offset, length)) is None:
            raise StoreError("its text has just been evicted")
        return text

    # Text that arrives whole, or is only searched, is not worth storing.
    is_transient = file.size <= size or (file.origin is Origin.MEMBER and file.block is None)
    if is_plain and file.data is not None and is_transient:
        index = await index_of(client)
    else:
        index = await client.extract(file, label, Index, index_to_store)
    return PagedText(index, read)


def _index(document: Document, file: File, size: int, is_plain: bool) -> Index:
    """Divide a document into pages.

    Each PDF page, slide and sheet starts a page, so that the numbers are those that people use.
    """
    parts = document.parts if document.unit else ("\n\n".join(document.parts),)
    is_markdown = not is_plain or file.type == "text/markdown" or (file.name or "").endswith(".md")
    pieces, offsets, first_pages, tables = [], [0], [], []
    headings: list[OutlineEntry] = []
    for number, part in enumerate(parts or ("",), 1):
        text = part.encode(errors="replace") + (b"\n\n" if number < len(parts) else b"")
        start, first_page = offsets[-1], len(offsets)
        offsets += (start + end for end in _page_ends(text, size))
        pieces.append(text)
        first_pages.append(first_page)
        if is_markdown and not document.outline:
            headings += _headings(text, start, offsets, first_page)
        if header := _header(part, document, file):
            tables.append(TableSpan(first_page, len(offsets) - 1, header))
    outline = [
        OutlineEntry(each.title, first_pages[each.part - 1], each.level)
        for each in document.outline
        if 0 < each.part <= len(first_pages)
    ]
    if document.unit == "sheet":
        outline = [
            OutlineEntry(_sheet_name(part), page) for part, page in zip(parts, first_pages, strict=False)
        ]
    return Index(
        offsets,
        _extent(document, is_plain),
        (outline or headings)[:_MAX_OUTLINE],
        tables,
        {first_pages[number - 1]: number for number in document.scanned},
        document.pictures,
        document.members,
        document.remarks,
        is_rows=document.unit == "sheet" or (is_plain and not is_markdown),
        places=document.places,
        text=b"".join(pieces),
    )


def _page_ends(text: bytes, size: int) -> Iterator[int]:
    """Where pages end: between lines or records if possible, else between words, never in a character."""
    start = 0
    while True:
        end = min(start + size, len(text))
        if text.count(b"\n", start, end) > _MAX_LINES:
            end -= len(text[start:end].split(b"\n", _MAX_LINES)[-1])
        if end == len(text):
            yield end
            return
        breaks = ((text.rfind(sign, (start + end) // 2, end), length) for sign, length in _BREAKS)
        end = next((at + length for at, length in breaks if at >= 0), end)
        while end > start + 1 and text[end] & 0xC0 == 0x80:
            end -= 1
        yield (start := end)


def _headings(text: bytes, start: int, offsets: list[int], page: int) -> Iterator[OutlineEntry]:
    is_code = False
    for found in islice(_HEADING.finditer(text), 10 * _MAX_OUTLINE):
        while start + found.start() >= offsets[page]:
            page += 1
        if not found[1]:
            is_code = not is_code
        elif not is_code:
            yield OutlineEntry(found[2].decode(errors="ignore").strip(), page, len(found[1]))


def _header(part: str, document: Document, file: File) -> str:
    """A sheet's lines up to its header row, which is the first of those that have most cells."""
    lines = part[: 20 * _MAX_HEADER].split("\n", 12)[:12]
    if file.type in ("text/csv", "text/tab-separated-values"):
        widths = [sum(map(bool, re.split(r"[,;\t|]", line.strip()))) for line in lines[:6]]
        return lines[widths.index(max(widths))][:_MAX_HEADER].rstrip("\r")
    if document.unit != "sheet" or not (rows := [line for line in lines if ROW.match(line)][:6]):
        return ""
    header = max(rows, key=lambda row: sum(bool(cell.strip()) for cell in row.split("|")))
    return "\n".join([*lines[: lines.index(rows[0])], header])[:_MAX_HEADER]


def _sheet_name(part: str) -> str:
    mark = part[:300].partition("\n")[0]
    return mark.removesuffix(" [Hidden]").strip("[]").partition(": ")[2]


def _extent(document: Document, is_plain: bool) -> str:
    parts, facts = document.parts, []
    if document.unit == "sheet":
        rows = (sum(1 for line in part.split("\n") if ROW.match(line)) for part in parts[:_MAX_SHEETS_NAMED])
        named = [
            f"{_sheet_name(part)}, {notes.counted(count, 'row')}"
            for part, count in zip(parts, rows, strict=False)
        ]
        more = "; ..." if len(parts) > len(named) else ""
        facts.append(f"{notes.counted(len(parts), 'sheet')} ({'; '.join(named)}{more})")
    elif document.unit:
        facts.append(notes.counted(len(parts), document.unit))
    elif is_plain and parts[0]:
        facts.append(notes.counted(parts[0].count("\n") + (not parts[0].endswith("\n")), "line"))
    for count, noun in ((document.pictures, "picture"), (len(document.members), "member")):
        if count:
            facts.append(notes.counted(count, noun))
    return ", ".join(facts)
