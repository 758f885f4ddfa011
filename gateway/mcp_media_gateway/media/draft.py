"""One outgoing message: its blocks, and what is shown of their files. The steps' only mutable state."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TypeVar

import anyio

from mcp_media_gateway.call import Call
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.find.locate import Site
from mcp_media_gateway.media.values import Args, Block, File, Place, Shown
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.telemetry.logs import log_bug

T = TypeVar("T")


class Draft:
    changed = False
    embeds_text = False
    """The client hides text blocks, so what the gateway writes leaves as embedded resources."""
    args: Args | None = None
    """In a reply to `read_stored`, its arguments."""

    def __init__(
        self, message: Message, call: Call, sites: list[Site], *, is_for_server: bool = False
    ) -> None:
        self.message = message
        self.call = call
        self.sites = sites
        self.is_for_server = is_for_server
        self.result = next((site for site in sites if site.is_tool_result), None)
        """The tool result, if this is one."""
        flag = self.result.holder.get("isError") if self.result else None
        self.client = Client(call, is_error=flag is not None and rawjson.value(flag) is True)
        self.shown: dict[File, Shown] = {}
        self.notes: dict[str, Block | None] = {}
        """Notes to add once each: at the end of a tool result, or elsewhere after the given block."""

    @property
    def blocks(self) -> list[Block]:
        return [block for site in self.sites for block in site.blocks]

    @property
    def editable_blocks(self) -> list[Block]:
        """The blocks that may be changed: all but the parts of a view that the client shows."""
        return [block for block in self.blocks if not (self.client.shows_views and block.is_widget)]

    @property
    def files(self) -> list[File]:
        return [file for block in self.editable_blocks for file in block.files]

    @property
    def data(self) -> Json:
        return self.result.holder.get("structuredContent") if self.result else None

    @property
    def is_read(self) -> bool:
        return self.sites[0].key == "contents" if self.sites else self.call.method == "resources/read"

    @property
    def is_sampling(self) -> bool:
        """Whether this is sampling, where the model's answer goes to the server and no marker is restored."""
        return any(block.place is Place.SAMPLING for block in self.blocks)

    @property
    def limit(self) -> int:
        limits = self.call.policy.limits
        return limits.read_bytes if self.is_read else limits.result_bytes

    def replace(self, replacements: Mapping[Block, list[Block]]) -> None:
        if replacements:
            for site in self.sites:
                site.blocks = [each for block in site.blocks for each in replacements.get(block, (block,))]

    def record(self, kind: str, mime: str | None = None, **details: object) -> None:
        self.changed = True
        self.call.record(kind, mime, applied=True, **details)


async def for_each(items: Iterable[T], step: Callable[[T], Awaitable[None]], at_once: int = 8) -> None:
    """Run `step` on several items at a time. A failure is logged, and does not stop the others."""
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
