"""Carrying plans out. The original is stored before any lossy change, and a failure costs one block."""

from contextlib import suppress
from copy import copy
from functools import partial

import anyio

from gateway_codecs import CodecError, Damaged
from mcp_media_gateway.media import blocks, codecs, convert, notes
from mcp_media_gateway.media.convert import Plan, budgets, image, link
from mcp_media_gateway.media.convert.job import Budget, Converter, Facts, Job, Outcome
from mcp_media_gateway.media.definitions import clicks_by_coordinates
from mcp_media_gateway.media.review import Review, for_each
from mcp_media_gateway.media.slot import Slot
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.store import Stored

_AT_ONCE = 4


async def convert_all(review: Review) -> None:
    policy, slots = review.call.policy, [slot for slot in review.slots if not review.is_view(slot)]
    await for_each((slot for slot in slots if convert.is_unmeasured(slot, policy)), partial(_measure, review))
    facts = await facts_of(review)
    plans = {slot: plan for slot in slots if (plan := plan_for(slot, review, facts))}
    shares = budgets.shared(plans, review)
    # More than the workers can take would only use up their time to wait.
    at_once = max(review.call.conversation.services.config.capacity.workers or 0, _AT_ONCE)
    await for_each(plans, lambda slot: carry_out(slot, plans[slot], shares[slot], facts, review), at_once)


async def facts_of(review: Review) -> Facts:
    images, found = review.call.policy.images, (slot.media for slot in review.slots if slot.media)
    is_asked = images.keep_geometry == "auto" and any(
        each.kind == "image" and (not each.header or image.is_too_large(0, each.header, Facts(), images))
        for each in found
    )
    clicks = is_asked and clicks_by_coordinates(await review.call.tools())
    return Facts(clicks, review.is_error, budgets.pictures_would_cut_data(review))


def plan_for(slot: Slot, review: Review, facts: Facts) -> Plan | None:
    return convert.plan(slot.unconverted or slot, facts, review.call.policy, review.call.revision)


async def _measure(review: Review, slot: Slot) -> None:
    assert slot.media
    call, payload = review.call, slot.media.payload
    with suppress(CodecError):  # whoever converts it will say why
        header = await codecs.in_worker(
            call, codecs.images.probe, payload, max_pixels=call.policy.limits.pixels
        )
        slot.media = slot.media._replace(header=header)


async def carry_out(slot: Slot, plan: Plan, budget: Budget, facts: Facts, review: Review) -> None:
    """Always from the original, so that a second, tighter conversion does not add to the first's loss."""
    source = slot.unconverted = slot.unconverted or copy(slot)
    async with anyio.create_task_group() as tasks:
        if plan.is_sure_to_replace:
            tasks.start_soon(keep_original, source, review)  # while the worker is busy
        outcomes = {each: await _attempt(each, source, budget, facts, review) for each in plan.converters}
    if source.flaw and not plan.linked:
        return await _remove(slot, source, review)
    made = [outcome for outcome in outcomes.values() if outcome]
    linked = plan.linked or next((outcome.linked for outcome in made if outcome.linked), None)
    replacement = next(
        (found for each, found in outcomes.items() if each.replaces and found and found.blocks), None
    )
    additions = [found for each, found in outcomes.items() if found and not each.replaces]
    if source.type == "resource" and review.call.policy.content.blobs == "pass" and not replacement:
        linked = linked or (
            "what is shown above stands for it" if any(each.blocks for each in additions) else None
        )
    if not (linked or replacement or additions):
        return None
    stored = await keep_original(source, review)
    if stored is None and not (facts.must_shrink or _is_over_a_limit(source, review)):
        linked = replacement = None  # what cannot be kept is better left as it is
    if linked or replacement or additions:
        _write(slot, replacement, additions, linked, stored, review)
    return None


async def _attempt(
    converter: Converter, source: Slot, budget: Budget, facts: Facts, review: Review
) -> Outcome | None:
    try:
        return await converter.run(_job(source, budget, facts, review))
    except CodecError as error:
        failure = f"{converter.failure}: {error}"
        if not converter.replaces:
            return Outcome("unreadable", [], f"{failure[0].upper()}{failure[1:]}.")
        if isinstance(error, Damaged) and review.call.policy.content.broken == "note":
            source.flaw = "it is truncated or cannot be decoded"
        return Outcome("link", [], "", linked=failure)


def _write(
    slot: Slot,
    replacement: Outcome | None,
    additions: list[Outcome],
    linked: str | None,
    stored: Stored | None,
    review: Review,
) -> None:
    source, call = slot.unconverted or slot, review.call
    outcomes = [*filter(None, [replacement]), *additions]
    added = [block for outcome in additions for block in outcome.blocks]
    said = " ".join(filter(None, (part for each in outcomes for part in (each.note, stored and each.onward))))
    if linked:
        slot.blocks = [*added, *link.stand_ins(source, linked, said, stored, call, review.limit)]
    else:
        own = (
            [blocks.in_place_of(source.block, each) for each in replacement.blocks]
            if replacement
            else source.blocks
        )
        slot.blocks = [*own, *added, blocks.text(f"{said} {notes.where(stored, call)}".lstrip())]
    slot.is_gone, slot.is_split = bool(linked), replacement is not None and replacement.kind == "tile"
    record = partial(
        review.record,
        mime=link.original(source)[1],
        at=slot,
        original=stored and stored.uri,
        before=rawjson.size(source.blocks),
        after=rawjson.size(slot.blocks),
    )
    for outcome in outcomes:
        to = outcome.blocks[0].get("mimeType", "text") if outcome.blocks else None
        record(outcome.kind, to=to, detail=outcome.note.partition(". ")[0] or None)
    if linked:
        record("link", to="link", cause=linked)


def _job(slot: Slot, budget: Budget, facts: Facts, review: Review) -> Job:
    media = slot.media
    assert media

    async def payload() -> Payload:
        return media.payload

    keep = partial(keep_original, slot, review)
    return Job(review.call, media.mime, len(media.payload), payload, keep, budget, facts, media.header)


async def keep_original(slot: Slot, review: Review) -> Stored | None:
    content, mime, is_text = link.original(slot)
    return await review.keep(content, mime, is_text=is_text, name=blocks.name_of(slot.block))


def _is_over_a_limit(slot: Slot, review: Review) -> bool:
    media, images = slot.media, review.call.policy.images
    if (
        media
        and media.kind == "image"
        and image.is_too_large(len(media.payload), media.header, Facts(), images)
    ):
        return True
    return 0 < review.limit < rawjson.size(slot.block)


async def _remove(slot: Slot, source: Slot, review: Review) -> None:
    what = "audio" if source.type == "audio" else "an image"
    note = f"The server sent {what} that was removed because {source.flaw}."
    is_string = rawjson.is_string(source.arrived)
    if source.media or (
        rawjson.spelling(source.arrived) if is_string else source.block.keys() - {"type", "mimeType"}
    ):
        if (stored := await keep_original(source, review)) is None and not _is_over_a_limit(source, review):
            return
        note += f" {notes.where(stored, review.call, 'What arrived')}"
    slot.blocks, slot.is_gone, slot.flaw = [blocks.text(note, link.like(source))], True, source.flaw
    review.record(
        "broken",
        at=slot,
        original=note,
        to="text",
        before=rawjson.size(source.blocks),
        after=rawjson.size(slot.blocks),
        cause=source.flaw,
    )
