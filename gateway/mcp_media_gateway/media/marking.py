"""Putting markers into the texts of a result."""

from functools import partial

from mcp_media_gateway.media.markers import cuts, files, wording
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.review import Review
from mcp_media_gateway.media.slot import Media, Slot
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json


async def for_file(
    review: Review, replaced: Json, media: Media, place: files.Place, quoting: bytes = b""
) -> str | None:
    """The marker for the base64 `replaced`. None if it cannot be kept."""
    known = review.marker_for.get(replaced) or {}
    review.marker_for.add(replaced, known)
    if place not in known:
        is_plain = strings.is_same(media.payload, replaced)
        taken = files.Taken(place, quoting, b"" if is_plain else bytes(strings.unescaped(replaced)))
        stored = await review.keep(media.payload, media.mime, is_text=False, is_for_marker=True)
        known[place] = stored and await files.issue(review.call, stored, taken)
    return known[place]


async def cut(review: Review, node: Json, room: int) -> tuple[Json, str] | None:
    """The text without its middle, and the marker that stands there. None if it cannot be kept."""
    text = await off_loop(rawjson.size(node), partial(strings.unescaped, node))
    start, stop = cuts.cut_points(text, room) if room < len(text) else (0, 0)
    if start >= stop or not (
        stored := await review.keep(node, "text/plain", is_text=True, is_for_marker=True)
    ):
        return None
    seams = await off_loop(len(text), partial(cuts.seams_of, text, start, stop))
    if not (marker := await cuts.issue(review.call, stored, cuts.describe(text, start, stop), seams)):
        return None
    ending = b"\n" if text[stop - 1 : stop] == b"\n" and stop < len(text) else b""
    return strings.escaped(bytes(text[:start] + marker.encode() + ending + text[stop:])), marker


def warn(review: Review, after: Slot | None = None) -> None:
    review.note("markers", wording.FILE_WARNING, after)
