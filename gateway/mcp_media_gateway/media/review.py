"""One message under review: the state that the steps share."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import anyio

from mcp_media_gateway.call import Call
from mcp_media_gateway.media import blocks
from mcp_media_gateway.media.locate import Site
from mcp_media_gateway.media.slot import Place, Slot
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.telemetry.logs import log_bug

if TYPE_CHECKING:
    from mcp_media_gateway.media.markers import files
    from mcp_media_gateway.store import Stored

T = TypeVar("T")


class Reader(Enum):
    """Who reads a result beside the model. A program relies on the result's form."""

    NOBODY = auto()
    SCRIPT = auto()
    """`structuredContent` stays, and no text is cut."""
    VIEW = auto()
    """Its text and blobs stay too: things are only added."""


class _Kept:
    def __init__(self, has_marker: bool) -> None:
        self.stored: Stored | None = None
        self.done = anyio.Event()
        self.was_cut_short = True
        self.has_marker = has_marker


class Review:
    reader = Reader.NOBODY
    keeps_views = False
    """The client shows `ui://` resources itself."""
    changed = False
    _kept_bytes = 0

    def __init__(self, message: Message, call: Call, sites: list[Site], *, is_lossless: bool = False) -> None:
        self.message = message
        self.call = call
        self.sites = sites
        self.is_lossless = is_lossless
        self._notes: dict[str, Slot] = {}
        self._kept: dict[bool, strings.Index[_Kept]] = {}

    @cached_property
    def marker_for(self) -> "strings.Index[dict[files.Place, str | None]]":
        return strings.Index()

    @property
    def slots(self) -> list[Slot]:
        return [slot for site in self.sites for slot in site.slots]

    @property
    def result(self) -> Site | None:
        """The tool result, if this is one."""
        return next((site for site in self.sites if site.is_tool_result), None)

    @property
    def is_read(self) -> bool:
        return self.sites[0].key == "contents" if self.sites else self.call.method == "resources/read"

    @property
    def is_sampling(self) -> bool:
        """The model's answer goes to the server, where no marker is restored."""
        return any(slot.place is Place.SAMPLING for slot in self.slots)

    @property
    def is_error(self) -> bool:
        return (result := self.result) is not None and rawjson.value(result.holder.get("isError")) is True

    @property
    def limit(self) -> int:
        limits = self.call.policy.limits
        return limits.read_bytes if self.is_read else limits.result_bytes

    def is_view(self, slot: Slot) -> bool:
        return self.keeps_views and slot.is_widget

    def record(self, kind: str, mime: str | None = None, **details: object) -> None:
        self.changed = True
        self.call.record(kind, mime, applied=True, **details)

    def replace(self, replacements: Mapping[Slot, list[Slot]]) -> None:
        for site in self.sites if replacements else ():
            site.slots = [each for slot in site.slots for each in replacements.get(slot, (slot,))]

    def note(self, topic: str, text: str, after: Slot | None = None) -> None:
        """Say something once, in place of what was last said on that topic: at a result's end, or `after`."""
        if topic not in self._notes:
            self._notes[topic] = note = (after or Slot([], Place.RESULT)).beside({}, is_note=True)
            note.number = note.annotations = None
            if result := self.result:
                result.slots.append(note)
            elif after:
                self.replace({after: [after, note]})
        self._notes[topic].blocks, self.changed = [blocks.text(text)], True

    def excess(self) -> int:
        """How far the message, as it would leave now, is over its limit. A view never reaches the model."""
        if not (limit := self.limit):
            return 0
        size = rawjson.size(self._rewritten()) if self.changed else self.message.size
        return size - limit - sum(rawjson.size(slot.blocks) for slot in self.slots if self.is_view(slot))

    def commit(self) -> None:
        if self.changed:
            self.message.body = self._rewritten()
            self.message.edited()

    def _rewritten(self) -> Json:
        for site in self.sites:
            site.write()
        return self.message.body

    async def keep(
        self, content: Json, mime: str, *, is_text: bool, name: str | None = None, is_for_marker: bool = False
    ) -> "Stored | None":
        """Store a payload's bytes or a string's text, once however often it occurs. None if that fails."""
        from mcp_media_gateway.media import keeping

        index = self._kept.setdefault(is_text, strings.Index())
        # A marker is told by its ID, so no two share one.
        if (kept := index.get(content)) and not (is_for_marker and kept.has_marker):
            kept.has_marker |= is_for_marker
            await kept.done.wait()
            if not kept.was_cut_short:
                return kept.stored
        index.add(content, kept := _Kept(is_for_marker))
        try:
            data: Json = await anyio.to_thread.run_sync(strings.unescaped, content) if is_text else content
            beside, self._kept_bytes = self._kept_bytes, self._kept_bytes + len(data)
            kept.stored = await keeping.put(self.call, data, mime, is_text=is_text, beside=beside, name=name)
            self._kept_bytes -= 0 if kept.stored else len(data)
            kept.was_cut_short = False
        finally:
            kept.done.set()
        return kept.stored


async def for_each(items: Iterable[T], step: Callable[[T], Awaitable[None]], at_once: int = 8) -> None:
    """Several at once, and a failure costs only its own item."""
    remaining = list(items)[::-1]

    async def work() -> None:
        while remaining:
            try:
                await step(remaining.pop())
            except Exception as error:
                log_bug(error)
            if remaining:
                await anyio.lowlevel.checkpoint()

    if len(remaining) <= 1:
        return await work()
    async with anyio.create_task_group() as tasks:
        for _ in range(min(len(remaining), at_once)):
            tasks.start_soon(work)
    return None
