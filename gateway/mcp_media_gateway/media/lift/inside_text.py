"""A base64 file inside text costs a model many tokens and shows it nothing: it becomes a block of its own."""

import re
from typing import NamedTuple

from gateway_codecs import has_strong_signature, sniff
from gateway_codecs.labels import DOCUMENT_TYPES
from mcp_media_gateway.media import base64_runs, blocks, convert, marking
from mcp_media_gateway.media.convert.job import MOST_PICTURES
from mcp_media_gateway.media.lift import blobs
from mcp_media_gateway.media.markers import files
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.repair import encoding, flaws
from mcp_media_gateway.media.review import Reader, Review
from mcp_media_gateway.media.slot import Media, Place, Slot
from mcp_media_gateway.media.structured import edits, walk
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json

_SHORTEST_MOVED = 16_000  # a model can copy anything shorter, into any tool
_SHORTEST_OTHER = 1000  # below it, compressed or textual base64 is more often a cursor or a token
_PROSE = re.compile(rb"\w[ \r\n,;]|[\xc2-\xef][\x80-\xbf]")


class _File(NamedTuple):
    start: int
    end: int
    media: Media


async def lift_from_text(review: Review) -> None:
    if not review.call.policy.content.lift or review.is_read:
        return
    lifter, result = _Lifter(review), review.result
    texts = [slot for slot in review.slots if slot.text is not None and not (slot.is_gone or slot.is_widget)]
    members = await walk.long_strings(result, base64_runs.SHORTEST)
    nodes = [*(slot.text for slot in texts), *(found.node for found in members)]
    inside = await off_loop(sum(map(rawjson.size, nodes)), lambda: [_files_in(node) for node in nodes])
    followers, last_marked = {}, None
    may_mark = review.reader is not Reader.VIEW and not review.is_sampling
    for slot, found in zip(texts, inside, strict=False):
        if may_mark and (text := await lifter.marked(slot.text, found)):
            slot.body["text"], last_marked = text, slot
        followers[slot] = [slot, *await lifter.blocks_for(found, slot)]
    review.replace(followers)
    changes = {}
    for member, found in zip(members, inside[len(texts) :], strict=True):
        if review.reader is Reader.NOBODY and (text := await lifter.marked(member.node, found, member.key)):
            changes[member] = text
        if result and found:
            result.slots += await lifter.blocks_for(found, Slot([], Place.RESULT))
    if await edits.move(changes, review):
        marking.warn(review)
    if lifter.left_out:
        note = f"Further files in this result's text that are not shown: {lifter.left_out}."
        review.note("lifted", note, texts[-1] if texts else None)
    if last_marked:
        marking.warn(review, last_marked)


class _Lifter:
    """Each file gets one block, however often it occurs."""

    def __init__(self, review: Review) -> None:
        self.left_out = 0
        self._review = review
        self._seen: strings.Index[Media] = strings.Index()
        self._room = {"image": MOST_PICTURES, "resource": MOST_PICTURES}
        for slot in review.slots:
            if slot.media:
                self._seen.add(slot.media.payload, slot.media)
                self._room["image" if slot.media.kind == "image" else "resource"] -= slot.is_added

    async def marked(self, node: Json, found: list[_File], key: str | int = "") -> Json:
        """The string with markers in place of its long files, if it has any."""
        text, copied = rawjson.spelling(node), 0
        pieces: list[memoryview] = []
        for start, end, media in found:
            if len(media.payload.text) < _SHORTEST_MOVED:
                continue
            replaced = blocks.spelt([text[start:end]])
            before = b"".join([*pieces[-2:], text[copied:start]])
            before = strings.ending(blocks.spelt([before]), 6 * files.CONTEXT_BYTES).encode()
            after = strings.beginning(blocks.spelt([text[end : end + 200]]), 200).encode()
            place = files.place_between(before, after) if before or after else files.place_of_member(key)
            if marker := await marking.for_file(
                self._review, replaced, media, place, files.quoting_before(before)
            ):
                pieces += [text[copied:start], memoryview(marker.encode())]
                copied = end
                self._review.record(
                    "marker", media.mime, original=marker, before=end - start, after=len(marker)
                )
        return blocks.spelt([*pieces, text[copied:]]) if pieces else None

    async def blocks_for(self, files: list[_File], beside: Slot) -> list[Slot]:
        review, slots = self._review, []
        policy, revision = review.call.policy, review.call.revision
        for *_, media in files:
            if self._seen.get(media.payload):
                continue
            self._seen.add(media.payload, media)
            if self._room[media.kind] <= 0:
                self.left_out += 1
                continue
            slot = beside.beside(blocks.binary(media.kind, media.mime, media.payload), media)
            made = await blobs.lifted(slot, review)
            # A short blob that nothing can make more of would only be the same base64 again.
            is_short_blob = media.kind == "resource" and len(media.payload.text) < _SHORTEST_MOVED
            is_same = is_short_blob and slot.media is media
            if not is_same or convert.plan(slot, convert.Facts(), policy, revision):
                self._room[media.kind] -= 1
                slots += made
                if slot.media is media:
                    review.record("lift", media.mime, at=beside, before=0, after=rawjson.size(slot.blocks))
        return slots


def _files_in(node: Json) -> list[_File]:
    text = rawjson.spelling(node)
    if type(node) is Payload:
        return [_File(0, len(text), media)] if (media := _recognised(node)) else []
    files = []
    for runs in base64_runs.find(text):
        found = [_File(run.start, run.end, media) for run in runs if (media := _decoded(run.digits))]
        # An image tells where it ends. Otherwise a short line is the last, unless it goes on as prose.
        if len(found) == 2 and not found[0].media.header:
            tail = bytes(text[found[1].end - 1 : found[1].end + 2])
            found = found[:1] if re.fullmatch(rb"\w[ :.,]\w?.?", tail) else found[1:]
        files += found[:1]
    return files


def _decoded(digits: bytes) -> Media | None:
    decoded = encoding.read(blocks.spelt([digits]))
    return _recognised(decoded.payload) if decoded else None


def _recognised(payload: Payload) -> Media | None:
    is_long = len(payload.text) >= _SHORTEST_OTHER
    if not has_strong_signature(payload):
        is_prose = is_long and len(_PROSE.findall(payload[:750])) > 10
        is_text = is_prose and blobs.as_text(Media("resource", "", payload))
        return Media("resource", "text/plain", payload) if is_text else None
    if (mime := sniff(payload) or "").startswith("image/"):
        media = flaws.examined("image", mime, payload)
        return None if media.is_suspect else media
    return Media("resource", mime, payload) if is_long or mime in DOCUMENT_TYPES else None
