"""What a converter is, what it is given and what it gives."""

from collections.abc import Awaitable, Callable, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeVar

import msgspec

from gateway_codecs import ImageHeader, ImageLimits
from mcp_media_gateway.call import Call
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media.slot import Media
from mcp_media_gateway.protocol.payload import Payload, decoded_size
from mcp_media_gateway.protocol.rawjson import Object

if TYPE_CHECKING:
    from mcp_media_gateway.store import Stored

T = TypeVar("T")

NOTE_BYTES = 1000
MOST_PICTURES = 20
"""That the gateway adds to one result."""

_Positive = Annotated[int, msgspec.Meta(ge=1)]


class Facts(NamedTuple):
    """What planning needs beside the file and the policy."""

    clicks: bool = False
    """The server takes coordinates in its screenshots."""
    is_error: bool = False
    has_long_data: bool = False
    """A picture would make the client cut `structuredContent`."""
    is_allowed: bool = True
    """A block of this kind is valid in its place."""
    must_shrink: bool = False


class Budget(NamedTuple):
    bytes: int
    """Of base64, where 0 is no limit."""
    text: int
    pictures: int = MOST_PICTURES


class Rectangle(msgspec.Struct):
    x: int
    y: int
    width: _Positive
    height: _Positive


class Part(msgspec.Struct, forbid_unknown_fields=True):
    """Which part of a file to give: the arguments of `read_stored`. With none, its beginning."""

    find: str | None = None
    page: _Positive | None = None
    last_page: _Positive | None = None
    show: _Positive | None = None
    tile: _Positive | None = None
    region: Rectangle | None = None
    seconds: Annotated[float, msgspec.Meta(ge=0)] | None = None


@dataclass(slots=True)
class Job:
    call: Call
    mime: str
    size: int
    payload: Callable[[], Awaitable[Payload]]
    stored: Callable[[], Awaitable["Stored | None"]]
    budget: Budget
    facts: Facts
    header: ImageHeader | None = None
    part: Part | None = None
    """None while a result is converted."""

    async def extracted(self, label: str, kind: type[T], extract: Callable[[], Awaitable[T]]) -> T:
        """Extract once, and keep that beside the original."""
        from mcp_media_gateway.media import keeping

        stored = await self.stored()
        if stored and (kept := await keeping.attachment(self.call, stored, label)):
            return msgspec.json.decode(kept, type=kind)
        made = await extract()
        if stored:
            await keeping.attach(self.call, stored, label, msgspec.json.encode(made))
        return made

    def image_limits(self, max_edge: int, count: int = 1) -> ImageLimits:
        """For each of `count` pictures that share the budget."""
        images, pixels = self.call.policy.images, self.call.policy.limits.pixels
        most = least_of(images.max_bytes, self.budget.bytes // count)
        return ImageLimits(images.formats, max_edge, decoded_size(most), pixels, images.min_edge)


class Outcome(NamedTuple):
    kind: str
    """Names the change in logs and metrics."""
    blocks: list[Object]
    note: str
    """Its first sentence is logged as the cause, so that holds nothing of the file's."""
    onward: str = ""
    """How to get more, which is said only if the original is stored."""
    linked: str | None = None
    """Why the block cannot leave, where only running could tell."""


class Converter(NamedTuple):
    is_needed: Callable[[Media, Facts, Policy], bool]
    """Pure."""
    run: Callable[[Job], Awaitable[Outcome | None]]
    """None where the file turns out to need nothing. Raises CodecError."""
    reads: Callable[[str, Policy], tuple[Set[str], ...]] = lambda _mime, _policy: ()
    """The arguments of `read_stored` that go together, for a type that it can show."""
    replaces: bool = False
    """Its blocks take the place of the original. Those of any other converter are added."""
    is_sure_to_replace: Callable[[Media, Facts, Policy], bool] = lambda _media, _facts, _policy: False
    """Pure. The original is then stored while it runs, and many such files share a result's bytes at once."""
    failure: str = "it could not be converted"


def least_of(*limits: int) -> int:
    """In each limit, 0 means none."""
    return min(filter(None, limits), default=0)


def whole_budget(limit: int) -> int:
    """What one block may take of a result that holds nothing else."""
    return limit and max(limit - 2 * NOTE_BYTES, limit // 2, 4)
