"""Brings a whole message within its limit in bytes, giving up as little as possible.

It gives up, in this order: long strings in `structuredContent`, copies first; picture and sound quality;
and the largest blocks, which become links. A file is shrunk by showing it again with a smaller budget.
"""

import math
from collections.abc import Mapping
from typing import TypeVar

from gateway_codecs import has_strong_signature, sniff
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import budget, cut, emit, notes, passthrough, readers, whole_block
from mcp_media_gateway.media.client import Program, least_of
from mcp_media_gateway.media.draft import Draft, for_each
from mcp_media_gateway.media.markers import cuts, files
from mcp_media_gateway.media.structured import copies, edits, walk
from mcp_media_gateway.media.structured.walk import Found
from mcp_media_gateway.media.values import Block, Budget, File
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload

T = TypeVar("T")

_MIN_MOVED = 1000  # anything shorter saves too little to be worth a link
_MIN_MARKER = 150
_MIN_LINK = 250
_MIN_PICTURE = 16_000
_MAX_MOVED = 256
_NOT_KEPT = "[left out to fit the size limit, and not kept: the store cannot be written]"


def skips_up_to(policy: Policy, _has_data: bool) -> float:
    return policy.limits.result_bytes or math.inf


def applies(draft: Draft) -> bool:
    return 0 < draft.limit < draft.message.size


async def run(draft: Draft) -> None:
    if emit.excess(draft) <= 0:
        return
    if draft.client.program is not Program.NONE:  # keep the text that a program reads for as long as possible
        await _Shrinker(draft, with_own_text=False).run([])
    if emit.excess(draft) > 0:
        await _Shrinker(draft, with_own_text=True).run(await walk.long_strings(draft.result, _MIN_MOVED))


class _Shrinker:
    def __init__(self, draft: Draft, *, with_own_text: bool) -> None:
        self._draft = draft
        own = (
            each
            for each in draft.editable_blocks
            if each.members and not each.file and each.type != "tool_result"
        )
        runs = (each for each in draft.editable_blocks if each.run and each.text is not None)
        self._remaining: list[File | Block] = [*draft.files, *((*own, *runs) if with_own_text else ())]
        self._text_share = (
            least_of(budget.text_room(draft), draft.limit // 20) // max(len(self._remaining), 1) + 1
        )
        self._linked = 0

    async def run(self, strings: list[Found]) -> None:
        # First link the blocks that cannot stay in any case, so that nothing else is degraded needlessly.
        draft, savings = self._draft, self._link_savings()
        squeezable = {each: self._squeeze_saving(each) for each in savings}
        by_markers = sum(sorted(map(_marker_saving, strings))[-_MAX_MOVED:])
        excess = emit.excess(draft) - sum(squeezable.values()) - by_markers
        further = {each: saving - squeezable[each] for each, saving in savings.items()}
        must_link = _fewest_to_save(further, excess, _MAX_MOVED)
        if sum(further[each] for each in must_link) < excess:
            return
        await for_each(must_link, self._link)
        await self._shorten(strings)
        await self._squeeze()
        while more := _fewest_to_save(self._link_savings(), emit.excess(draft), _MAX_MOVED - self._linked):
            await for_each(more, self._link)

    def _size(self, each: File | Block) -> int:
        return rawjson.size(emit.of_file(each, self._draft) if isinstance(each, File) else each.json)

    def _link_savings(self) -> dict[File | Block, int]:
        """The most that linking each item could save. A link's real size is known only once it is made."""
        savings = {}
        for each in self._remaining:
            if (size := self._size(each)) >= _MIN_MOVED:
                preview = notes.preview_length(size // 2, self._draft.limit) if isinstance(each, Block) else 0
                savings[each] = size - _MIN_LINK - preview
        return savings

    def _squeeze_saving(self, each: File | Block) -> int:
        """The most that recompressing an item could save. It is 0 if its block has to stay as it is."""
        if isinstance(each, Block) or each.flaw:
            return 0
        capable = readers.needed(each, self._draft.client, Budget(0, 0, 0, must_shrink=True))
        shown = self._draft.shown.get(each)
        is_gone = shown is not None and bool(shown.left_out or shown.replacement or not each.block)
        if any(reader.replaces for reader in capable) or (capable and is_gone):
            return max(0, self._size(each) - _MIN_PICTURE - budget.NOTE_BYTES)
        return 0

    async def _shorten(self, strings: list[Found]) -> None:
        draft, room = self._draft, _MAX_MOVED
        sources = copies.by_content(draft)
        issuer, texts = files.MarkerIssuer(draft.client.reply_store), dict[Found, str]()

        async def store(found: Found) -> None:
            node, block = found.node, sources.get(found.node)
            file = block.file if block and block.file and not block.file.is_text else None
            if not file and type(node) is Payload and has_strong_signature(node):
                file = File(mime=sniff(node) or "", size=len(node), data=node)
            if file:
                marker = await issuer.issue(node, file, files.surroundings_of_member(found.key))
            else:
                _, marker = await cuts.cut(node, 0, draft.client.reply_store) or (None, None)
            texts[found] = marker or _NOT_KEPT

        for is_copy in (True, False):
            savings = {
                found: _marker_saving(found) for found in strings if bool(sources.get(found.node)) == is_copy
            }
            while chosen := _fewest_to_save(savings, emit.excess(draft), room):
                await for_each(chosen, store)
                for found in await edits.move({found: texts[found] for found in chosen}, draft):
                    sizes = {"before": rawjson.size(found.node), "after": len(texts[found])}
                    draft.record(
                        "marker", None, original=texts[found], cause="the result is too large", **sizes
                    )
                room -= len(chosen)
                for found in chosen:
                    del savings[found]

    async def _squeeze(self) -> None:
        """Recompress pictures and sounds to equal shares of the room. Smaller ones stay as they are."""
        if (excess := emit.excess(self._draft)) <= 0:
            return
        sizes = {
            each: self._size(each)
            for each in self._remaining
            if isinstance(each, File) and self._squeeze_saving(each)
        }
        room = sum(sizes.values()) - excess
        large = sorted(sizes, key=sizes.__getitem__, reverse=True)
        while large and sizes[large[-1]] <= room // len(large):
            room -= sizes[large.pop()]
        share = max(room // max(len(large), 1) - 2 * budget.NOTE_BYTES, _MIN_PICTURE)
        text, pictures = min(self._text_share, share // 4), max(budget.MAX_PICTURES // max(len(large), 1), 1)
        shares = {}
        for file in large:
            size = share if file.kind != "resource" else share - text
            shares[file] = Budget(size, text, pictures, must_shrink=True)
        await budget.show_each(shares, self._draft)

    async def _link(self, each: File | Block) -> None:
        draft = self._draft
        self._remaining.remove(each)  # even if that fails, so that it is not tried for ever
        self._linked += 1
        if isinstance(each, Block):
            may_cut = each.text is not None and draft.call.policy.limits.added_bytes and not draft.is_sampling
            if may_cut and await cut.shorten(each, min(self._text_share, self._size(each) // 2), draft):
                return
            if each.run:
                return
            draft.replace({each: [block := whole_block.as_file(each)]})
            assert block.file
            each = block.file
        await budget.show_each(
            {each: Budget(_MIN_PICTURE, self._text_share, 0, left_out=passthrough.TOO_LARGE)}, draft
        )


def _fewest_to_save(savings: Mapping[T, int], excess: int, max_count: int) -> list[T]:
    """The fewest candidates that together save `excess` bytes."""
    chosen: list[T] = []
    for candidate in sorted(savings, key=savings.__getitem__, reverse=True)[:max_count]:
        if excess <= 0 or savings[candidate] <= 0:
            break
        chosen.append(candidate)
        excess -= savings[candidate]
    return chosen


def _marker_saving(found: Found) -> int:
    return len(rawjson.escaped(found.node)) - _MIN_MARKER
