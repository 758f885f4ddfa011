"""Bringing a whole message within its limit in bytes.

In this order: long strings in `structuredContent`, copies first; picture and sound quality;
and the largest blocks, as links.
"""

from collections.abc import Mapping
from typing import TypeVar

from gateway_codecs import has_strong_signature, sniff
from mcp_media_gateway.media import marking
from mcp_media_gateway.media.convert import Plan, budgets, link, runner
from mcp_media_gateway.media.convert.job import MOST_PICTURES, NOTE_BYTES, Budget, Facts, least_of
from mcp_media_gateway.media.fit import text
from mcp_media_gateway.media.markers import files
from mcp_media_gateway.media.review import Reader, Review, for_each
from mcp_media_gateway.media.slot import Media, Slot
from mcp_media_gateway.media.structured import copies, edits, walk
from mcp_media_gateway.media.structured.walk import Found
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload

T = TypeVar("T")

_SHORTEST_MOVED = 1000  # anything shorter saves too little to be worth a link
_SMALLEST_MARKER = 150
_SMALLEST_LINK = 250
_SMALLEST_PICTURE = 16_000
_MOST_MOVED = 256
_NOT_KEPT = "[left out to fit the size limit, and not kept: the store cannot be written]"


async def shrink(review: Review) -> None:
    if review.is_read or review.excess() <= 0:
        return
    facts = (await runner.facts_of(review))._replace(must_shrink=True)
    slots = [
        slot
        for slot in review.slots
        if (slot.unconverted or not slot.is_gone)
        and slot.block
        and slot.type != "tool_result"
        and not review.is_view(slot)
    ]
    if review.reader is not Reader.NOBODY:  # what a program reads is given up last
        await _Shrinking([slot for slot in slots if slot.media or slot.is_added], facts, review).run([])
    if review.excess() > 0:
        await _Shrinking(slots, facts, review).run(await walk.long_strings(review.result, _SHORTEST_MOVED))


class _Shrinking:
    def __init__(self, slots: list[Slot], facts: Facts, review: Review) -> None:
        self._slots = slots
        self._facts = facts
        self._review = review
        self._text = least_of(budgets.text_room(review), review.limit // 20) // max(len(slots), 1) + 1
        self._linked: set[Slot] = set()

    async def run(self, strings: list[Found]) -> None:
        # Blocks that must go whatever else is given up go first, so that nothing is given up in vain.
        review, savings = self._review, self._link_savings()
        squeezable = {slot: self._squeeze_saving(slot) for slot in savings}
        by_markers = sum(sorted(map(_marker_saving, strings))[-_MOST_MOVED:])
        excess = review.excess() - sum(squeezable.values()) - by_markers
        further = {slot: saving - squeezable[slot] for slot, saving in savings.items()}
        doomed = _enough(further, excess, _MOST_MOVED)
        if sum(further[slot] for slot in doomed) < excess:
            return
        await for_each(doomed, self._link)
        await self._shorten([found for found in strings if found.holder[found.key] is found.node])
        await self._squeeze()
        while more := _enough(self._link_savings(), review.excess(), _MOST_MOVED - len(self._linked)):
            await for_each(more, self._link)

    def _link_savings(self) -> dict[Slot, int]:
        """At best: what a link really takes is known only once it is made."""
        sizes = {slot: rawjson.size(slot.blocks) for slot in self._slots if slot not in self._linked}
        return {
            slot: size - self._link_size(slot, size)
            for slot, size in sizes.items()
            if size >= _SHORTEST_MOVED
        }

    def _link_size(self, slot: Slot, size: int) -> int:
        return _SMALLEST_LINK + (0 if slot.media else link.preview_length(size // 2, self._review.limit))

    def _plan(self, slot: Slot) -> Plan:
        return runner.plan_for(slot, self._review, self._facts) or Plan()

    def _squeeze_saving(self, slot: Slot) -> int:
        """A block that stays beside what is added to it cannot be squeezed."""
        plan = self._plan(slot)
        may_shrink = any(each.replaces for each in plan.converters) or (plan.converters and slot.is_gone)
        if slot.flaw or not may_shrink:
            return 0
        return max(0, rawjson.size(slot.blocks) - _SMALLEST_PICTURE - NOTE_BYTES)

    async def _shorten(self, strings: list[Found]) -> None:
        review, room = self._review, _MOST_MOVED
        sources = copies.by_content(review.slots if strings else [])
        texts: dict[Found, str] = {}

        async def store(found: Found) -> None:
            node, slot = found.node, sources.get(found.node)
            media = slot.media if slot else None
            if not media and type(node) is Payload and has_strong_signature(node):
                media = Media("resource", sniff(node) or "", node)
            if media:
                marker = await marking.for_file(review, node, media, files.place_of_member(found.key))
            else:
                _, marker = await marking.cut(review, node, 0) or (None, None)
            texts[found] = marker or _NOT_KEPT

        for is_copy in (True, False):
            savings = {
                found: _marker_saving(found) for found in strings if bool(sources.get(found.node)) == is_copy
            }
            while chosen := _enough(savings, review.excess(), room):
                await for_each(chosen, store)
                for found in await edits.move({found: texts[found] for found in chosen}, review):
                    sizes = {"before": rawjson.size(found.node), "after": len(texts[found])}
                    review.record(
                        "marker", None, original=texts[found], cause="the result is too large", **sizes
                    )
                room -= len(chosen)
                for found in chosen:
                    del savings[found]

    async def _squeeze(self) -> None:
        """Pictures and sounds share what room there is. Those under their share stay as they are."""
        if (excess := self._review.excess()) <= 0:
            return
        sizes = {slot: rawjson.size(slot.blocks) for slot in self._slots if self._squeeze_saving(slot)}
        room = sum(sizes.values()) - excess
        large = sorted(sizes, key=sizes.__getitem__, reverse=True)
        while large and sizes[large[-1]] <= room // len(large):
            room -= sizes[large.pop()]
        share = max(room // max(len(large), 1) - NOTE_BYTES, _SMALLEST_PICTURE)

        async def squeeze(slot: Slot) -> None:
            plan = self._plan(slot)
            text_bytes = 0 if all(each.replaces for each in plan.converters) else min(self._text, share // 4)
            budget = Budget(share - text_bytes, text_bytes, max(MOST_PICTURES // len(large), 1))
            await runner.carry_out(slot, plan, budget, self._facts, self._review)

        await for_each(large, squeeze)

    async def _link(self, slot: Slot) -> None:
        self._linked.add(slot)  # even if that fails, so that it is not tried for ever
        is_cuttable = slot.text is not None and not (slot.media or slot.is_gone or self._review.is_sampling)
        if is_cuttable and self._review.call.policy.limits.added_bytes:
            before = slot.text
            await text.cut(slot, min(self._text, len(rawjson.spelling(before)) // 2), self._review)
            if slot.text is not before:
                return
        adding = tuple(each for each in self._plan(slot).converters if not each.replaces)
        budget = Budget(_SMALLEST_PICTURE, self._text, 0)
        await runner.carry_out(slot, Plan(adding, link.TOO_LARGE), budget, self._facts, self._review)


def _enough(savings: Mapping[T, int], excess: int, most: int) -> list[T]:
    """The fewest that save `excess` bytes."""
    chosen: list[T] = []
    for candidate in sorted(savings, key=savings.__getitem__, reverse=True)[:most]:
        if excess <= 0 or savings[candidate] <= 0:
            break
        chosen.append(candidate)
        excess -= savings[candidate]
    return chosen


def _marker_saving(found: Found) -> int:
    return len(rawjson.spelling(found.node)) - _SMALLEST_MARKER
