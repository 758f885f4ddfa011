"""An overview of a text that is too long to give: its outline, and how it begins and ends."""

import re

from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.markers import cuts, samples
from mcp_media_gateway.media.markers.wording import MISSING
from mcp_media_gateway.media.readers.paged_text import OutlineEntry, PagedText
from mcp_media_gateway.media.values import File

MAX_BYTES = 6000
GAP = re.compile(rf"\n\[[\d,]+ bytes are {MISSING} them\]")

_GAP_BYTES = 90
_MAX_TITLE = 80


async def of(paged: PagedText, room: int, file: File, client: Client, *, is_plain: bool) -> tuple[str, str]:
    """The overview, and a phrase that says what it holds.

    A text of rows shows its end too, since a log's last line or a table's total matters.
    """
    listed = outline(paged.index.outline, room // 2)
    room -= len(listed.encode()) + _GAP_BYTES
    has_end = paged.index.is_rows and not paged.index.outline
    beginning = _whole_lines(await paged.span(0, min(room * 2 // 3 if has_end else room, paged.size)))
    end = _whole_lines((await paged.span(paged.size - room // 3, paged.size))[::-1])[::-1] if has_end else ""
    gap = await _guarded_gap(paged, beginning.encode(), end.encode(), file, client) if is_plain else "[...]"
    pieces = [listed, f"{beginning}\n{gap}\n{end}"]
    what = "how it begins and ends" if has_end else "how it begins"
    return "\n\n".join(filter(None, pieces)).rstrip(), f"its outline, and {what}" if listed else what


async def _guarded_gap(paged: PagedText, head: bytes, tail: bytes, file: File, client: Client) -> str:
    """A plain text could be written back. That is refused, with these words in its gap or without them."""
    start, stop = len(head), paged.size - len(tail)
    if stored := await client.store_original(file):
        middle = (await paged.span(start, min(stop, start + samples.MAX_COMPARED))).encode()
        cuts.remember(client.call, stored, samples.sample(head + middle + tail, start, start + len(middle)))
    return f"[{stop - start:,} bytes are {MISSING} them]"


def outline(entries: list[OutlineEntry], room: int) -> str:
    """The outline, within `room`.

    The deepest levels go first. If the top level alone is too long, it is thinned out evenly.
    """
    levels = sorted({entry.level for entry in entries})
    for deepest in reversed(levels):
        lines = [_line(entry, levels.index(entry.level)) for entry in entries if entry.level <= deepest]
        if (size := sum(len(line.encode()) + 1 for line in lines)) <= room:
            return "\n".join(["Outline, with page numbers:", *lines])
    if not levels or room < 200:
        return ""
    step = -(-size // (room - 100))
    return "\n".join([f"Outline, one of every {step} entries, with page numbers:", *lines[::step]])


def _line(entry: OutlineEntry, depth: int) -> str:
    return f"{' ' * depth}{' '.join(entry.title.split())[:_MAX_TITLE]} ({entry.page})"


def _whole_lines(text: str) -> str:
    end = text.rfind("\n", len(text) // 2)
    return text if end < 0 else text[:end]
