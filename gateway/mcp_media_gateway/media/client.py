"""The client that gets one reply, and the means to make it: the workers, the store and a deadline."""

import math
from collections.abc import Awaitable, Callable, Hashable
from copy import copy
from enum import Enum, auto
from functools import cached_property, partial
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

import anyio
import msgspec
from msgspec.structs import replace

from mcp_media_gateway.call import Call
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import codecs, definitions, store_access, waiting
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.values import File
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload, encoded_size
from mcp_media_gateway.workers import NotReady

if TYPE_CHECKING:
    from mcp_media_gateway.store import Stored

P = ParamSpec("P")
T = TypeVar("T")

_APPS = "io.modelcontextprotocol/ui"
_SCRIPT_TEXT_BYTES = 39_000  # Codex's code mode prints 40,000


class Program(Enum):
    """What reads a result beside the model, and relies on its form."""

    NONE = auto()
    SCRIPT = auto()
    """`structuredContent` stays, and no text is cut."""
    VIEW = auto()
    """Its text and blobs stay too: things are only added."""
    APP = auto()
    """The model never sees the result, so it gets lossless repairs only."""


class Client:
    program = Program.NONE
    shows_views = False
    uses_coordinates = False
    """The server takes coordinates in its screenshots."""
    deadline = math.inf
    unpacked_bytes = 0

    def __init__(self, call: Call, *, is_error: bool = False) -> None:
        self.call = call
        self.is_error = is_error
        if is_error:
            call.policy = _policy_for_errors(call.policy)

    @property
    def policy(self) -> Policy:
        return self.call.policy

    @property
    def takes_pictures(self) -> bool:
        return self.call.policy.takes_pictures

    async def prepare(self, *, is_tool_result: bool) -> None:
        """Adapt the policy to what reads the result, and set the deadline.

        This may ask the server for its tools.
        """
        call, content, limits = self.call, self.policy.content, self.policy.limits
        tool = await call.tool_definition() if is_tool_result else None
        if self.policy.links.tool is True:
            await call.tools()  # notes name `read_stored`, whose name depends on the server's tools
        self.shows_views = _shows_views(call)
        if definitions.is_for_app_only(tool):
            self.program = Program.APP
        elif self.shows_views and definitions.has_view(tool):
            self.program = Program.VIEW
            link_types = () if self.takes_pictures else content.link_types
            content = replace(content, blobs="keep", link_types=link_types, structured="hides_nothing")
        elif content.structured == "hides_content" and _is_from_script(call):
            self.program = Program.SCRIPT
            content = replace(content, structured="hides_nothing")
            limits = replace(limits, text_bytes=min(limits.text_bytes, _SCRIPT_TEXT_BYTES))
        call.policy = replace(call.policy, content=content, limits=limits)
        if limits.transcode_seconds:
            self.deadline = anyio.current_time() + limits.transcode_seconds

    @cached_property
    def reply_store(self) -> store_access.ReplyStore:
        return store_access.ReplyStore(self.call)

    async def store_original(self, file: File) -> "Stored | None":
        """Store the original, once however often it occurs. None if that fails."""
        if file.wrapper:
            return await self.store_original(file.wrapper)
        if file.data is None:
            return file.stored
        return await self.reply_store.put(file.data, file.mime, is_text=file.is_text, name=file.name)

    async def load(self, file: File) -> Payload | bytes:
        if file.data is not None:
            return file.data
        if file.wrapper:
            return await self.run(
                codecs.archives.decompress, file.wrapper, max_bytes=self.policy.files.max_bytes
            )
        assert file.stored
        await self.call.hold(file.size + encoded_size(file.size))
        return await self.call.conversation.services.store.read(file.stored, 0, file.size)

    async def run(
        self, function: Callable[Concatenate[bytes, P], T], file: File, *_: P.args, **named: P.kwargs
    ) -> T:
        """Call a codec on the file in a worker. Further arguments go by name. Raises CodecError."""
        data = await self.load(file)
        payload = data if isinstance(data, Payload) else await off_loop(file.size, lambda: Payload.of(data))
        work = partial(codecs.in_worker, self.call, function, payload, *_, **named)
        return await (work() if self.deadline == math.inf else self._before_deadline(object(), work))

    async def extract(
        self, file: File, label: str, kind: type[T], make: Callable[["Client"], Awaitable[T]]
    ) -> T:
        """Run `make` once for a file, and cache its result in the store beside the original."""

        async def make_and_store() -> T:
            without_deadline = copy(self)
            without_deadline.deadline = math.inf
            made = await make(without_deadline)
            if stored:
                await store_access.attach(self.call, stored, label, msgspec.json.encode(made))
            return made

        if (stored := await self.store_original(file)) and (
            kept := await store_access.attachment(self.call, stored, label)
        ):
            return await off_loop(len(kept), lambda: msgspec.json.decode(kept, type=kind))
        return await self._before_deadline(
            (stored.key, label) if stored and stored.key else object(), make_and_store
        )

    async def _before_deadline(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        try:
            return await waiting.until(self.deadline, key, work, self.call.conversation.services.tasks)
        except TimeoutError:
            raise self.out_of_time() from None

    def out_of_time(self) -> NotReady:
        return NotReady(
            f"it took longer than limits.transcode_seconds ({self.policy.limits.transcode_seconds:g})"
        )


def least_of(*limits: int) -> int:
    """The smallest of the limits, where 0 means no limit."""
    return min(filter(None, limits), default=0)


def _policy_for_errors(policy: Policy) -> Policy:
    limits, content = policy.limits, policy.content
    limits = replace(limits, text_bytes=least_of(limits.text_bytes, limits.error_text_bytes))
    if not policy.images.in_errors:  # a client that shows no picture in an error shows only its text blocks
        content = replace(content, plain_text=True, whole_types=())
    return replace(policy, limits=limits, content=content)


def _shows_views(call: Call) -> bool:
    """Whether the client shows MCP Apps views.

    A replica that did not see the handshake assumes so, to avoid breaking a view.
    """
    if not isinstance(declared := call.client_capabilities, dict):
        return True
    return any(
        isinstance(each := declared.get(key), dict) and _APPS in each
        for key in ("extensions", "experimental")
    )


def _is_from_script(call: Call) -> bool:
    """Whether the call comes from a script that the model wrote, as in Codex's code mode."""
    return (rawjson.string(call.meta.get("callId")) or "").startswith("exec-")
