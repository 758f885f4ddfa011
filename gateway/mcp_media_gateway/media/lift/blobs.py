"""Many clients show a model image and text blocks, but no embedded blob."""

from contextlib import suppress

from msgspec import Raw

from gateway_codecs import essence, sniff
from mcp_media_gateway.media import blocks, notes
from mcp_media_gateway.media.charsets import charset_of
from mcp_media_gateway.media.convert import Facts, link, offer
from mcp_media_gateway.media.markers.echoes import learn as learn_echoes
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.repair import flaws
from mcp_media_gateway.media.review import Reader, Review
from mcp_media_gateway.media.slot import Media, Place, Slot
from mcp_media_gateway.protocol import rawjson


async def lift_blobs(review: Review) -> None:
    if review.call.policy.content.lift:
        review.replace({slot: await lifted(slot, review) for slot in review.slots if slot.media})


async def lifted(slot: Slot, review: Review) -> list[Slot]:
    """The slot, and any that follow it."""
    media, policy = slot.media, review.call.policy
    if not media or media.kind != "resource" or slot.flaw or slot.is_widget or slot.place is not Place.RESULT:
        return [slot]
    mime, stays, is_exact = essence(media.mime), review.reader is Reader.VIEW, True
    if mime.startswith("image/") and (policy.images.transcode or mime in policy.images.formats):
        if not sniff(media.payload):
            return [slot]
        block = blocks.binary("image", media.mime, media.payload, slot.block)
        picture = flaws.examined("image", media.mime, media.payload)
    else:
        found = await off_loop(len(media.payload), lambda: as_text(media))
        if not found or link.is_linked(mime, policy, as_text=True):
            return [slot]
        text, is_exact = found
        block, picture = blocks.text(text, slot.block), None
        stays |= policy.content.blobs == "keep" and 0 < policy.limits.added_bytes < len(media.payload)
        await learn_echoes(bytes(text), review.call)
    caption = await _caption(slot, media, review, stays=stays, is_exact=is_exact)
    block = blocks.with_source(block, slot.body)
    if stays and not slot.is_added:
        slots = [slot, slot.beside(block, picture)]
    else:
        slot.blocks, slot.media, slots = [block], picture, [slot]
        slot.is_added |= picture is None
    review.record("lift", media.mime, at=slot, before=len(media.payload.text), after=rawjson.size(block))
    return slots + [slot.beside(note, is_note=True) for note in blocks.if_any(caption)]


async def _caption(slot: Slot, media: Media, review: Review, *, stays: bool, is_exact: bool) -> str:
    """What the blob was called, and where its very bytes are if the model may need them."""
    policy, caption, is_nameless = review.call.policy, "", blocks.is_nameless(slot.uri)
    if not policy.content.captions:
        return ""
    if not (slot.is_added or is_nameless):
        caption = f"That was {slot.uri} ({essence(media.mime)[:100]}{'' if media.payload else ', empty'})."
    is_offered = not (slot.is_added and is_nameless) and offer.is_offered(media, Facts(), policy)
    if not stays and (is_offered or not is_exact):
        stored = await review.keep(media.payload, media.mime, is_text=False, name=blocks.name_of(slot.block))
        caption += f"{'' if is_exact else ' It was converted to UTF-8.'} {notes.where(stored, review.call)}"
    return caption.lstrip()


def as_text(media: Media) -> tuple[Raw, bool] | None:
    """The text, and whether its UTF-8 is the file's very bytes."""
    with suppress(ValueError):
        if charset := charset_of(media.mime, media.payload):
            text = (data := media.payload[:]).decode(charset)
            return blocks.joined([text]), rawjson.utf8(text) == data
    return None
