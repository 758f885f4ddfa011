"""Replaces base64 in a text file, such as a notebook's plots, with markers, and shows the pictures."""

from itertools import accumulate

from mcp_media_gateway.media import notes
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.find import base64_runs, encoded_files
from mcp_media_gateway.media.markers import cuts, echoes, files, wording
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.readers import overview
from mcp_media_gateway.media.values import Budget, File, Origin, View
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.payload import encoded_size

_MAX_SEARCHED_BYTES = 32 << 20


async def may_hold_any(file: File, client: Client) -> bool:
    if file.is_text or not client.policy.content.lift or file.size > _MAX_SEARCHED_BYTES:
        return False
    data = await client.load(file)
    return await off_loop(file.size, lambda: base64_runs.has_any(data[:]))


async def view(text: str, file: File, client: Client, budget: Budget) -> View | None:
    """The text and its pictures, or None if it is best read as it is."""
    data = text.encode(errors="replace")
    node = await off_loop(len(data), lambda: strings.escape(data))
    found = [each for each in await off_loop(len(data), lambda: encoded_files.find(node)) if not each.is_text]
    pictures = _distinct([each.file for each in found if each.file.kind == "image"])
    size = sum(each.end - each.start for each in found)
    is_costly = size >= encoded_files.MIN_MOVED or len(data) > budget.text
    # A long text with little base64, such as a table with a few thumbnails, is better served by its overview.
    is_mostly_text = len(data) - size > budget.text and 10 * size < len(data)
    if not (pictures or (found and is_costly)) or is_mostly_text:
        return None
    await echoes.learn(data, client.call)
    node, markers = await files.MarkerIssuer(client.reply_store).mark(node, found if is_costly else [])
    whole = strings.unescaped_size(node)
    if is_long := whole > budget.text:
        room = min(budget.text, overview.MAX_BYTES) - cuts.MARKER_BYTES
        if not (cut := await cuts.cut(node, room, client.reply_store)):
            return None
        node = cut[0]
    shown = _fitting(pictures, budget)
    what = "how it begins and ends" if is_long else "its text"
    some = f"{len(shown)} of " if len(shown) < len(pictures) else ""
    count = f", and {some}its {notes.counted(len(pictures), 'picture')}" if pictures else ""
    sentences = [f"Below: {what}{count}."]
    if is_long:
        sentences.append("For the rest, use find or page on the URI in its gap, whose text has no base64.")
    if some:
        sentences.append("The URI in a picture's marker gives that picture.")
    if markers and file.origin is not Origin.TEXT:  # there the file's own marker has the warning
        sentences.append(wording.FILE_WARNING)
    return View(
        "lift",
        (rawjson.string(node) or "", *shown),
        sentences=tuple(sentences),
        has_markers=True,
        whole_bytes=whole if is_long else 0,
    )


def _distinct(pictures: list[File]) -> list[File]:
    index = strings.Index[File]()
    for each in pictures:
        index.add(each.data, each)
    return index.values()


def _fitting(pictures: list[File], budget: Budget) -> list[File]:
    """The pictures that fit, but at least the first, which can be made smaller."""
    totals = accumulate(encoded_size(each.size) for each in pictures)
    count = sum(not budget.bytes or total <= budget.bytes for total in totals)
    return pictures[: min(max(count, 1), budget.pictures)]
