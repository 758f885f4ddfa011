"""What the steps hand to each other. None of it changes once it is made."""

import re
from enum import Enum, auto
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from gateway_codecs import ImageHeader, Picture, Region, Sound, essence
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json, Object

if TYPE_CHECKING:
    from mcp_media_gateway.store import Stored

Kind = Literal["image", "audio", "resource"]
HEAD_BYTES = 8192
NOT_TAKEN = "this client cannot take it inline"

_BLANK = re.compile(rb"(?: |\\[nrt]){0,1000}+")
_Positive = Annotated[int, Meta(ge=1)]


class Place(Enum):
    RESULT = auto()
    SAMPLING = auto()
    """Holds no resources or links."""
    READ = auto()
    """The contents of `resources/read`, which people save and hash: never converted."""


class Origin(Enum):
    BLOCK = auto()
    LINK = auto()
    TEXT = auto()
    """Base64 inside a text, or in `structuredContent`."""
    DISK = auto()
    MEMBER = auto()
    STORE = auto()


class File(Struct, frozen=True, eq=False, kw_only=True):
    """A file that came as base64, behind a link or inside another file."""

    mime: str
    size: int
    origin: Origin = Origin.BLOCK
    place: Place = Place.RESULT
    data: Payload | bytes | None = None
    """None where it has to be loaded from `stored` or `wrapper`."""
    stored: "Stored | None" = None
    wrapper: "File | None" = None
    """The gzip, bzip2 or xz file that holds only this one."""
    head: bytes = b""
    """Its first bytes, where `data` is not loaded."""
    name: str | None = None
    source: str | None = None
    """The URI or path by which the server knows it."""
    about: str | None = None
    """What its link said of it."""
    block: Object | None = None
    """The block in which it leaves if it needs no change."""
    kind: Kind = "resource"
    is_text: bool = False
    """It arrived as text, not as base64."""
    is_whole_block: bool = False
    """It is all of a block's JSON."""
    header: ImageHeader | None = None
    is_suspect: bool = False
    """Its header or trailer is wrong, which only decoding can clear."""
    flaw: str | None = None
    """Why it is beyond repair."""

    @property
    def type(self) -> str:
        return essence(self.mime)

    @property
    def beginning(self) -> bytes:
        return self.head if self.data is None else self.data[:HEAD_BYTES]


class Block(Struct, frozen=True, eq=False):
    """One of the server's blocks, with the files that were found in it or behind it."""

    json: Json
    """None where the block itself is dropped, and only the files in `found` are sent."""
    place: Place
    number: int | None = None
    """Which of the server's blocks it is."""
    message: Json = None
    """In a prompt or a sampling request, the message around it."""
    file: File | None = None
    """The file that the block itself carries."""
    found: tuple[File, ...] = ()
    annotations: Json = None
    arrived: tuple[Json, str | None] = (None, None)
    """Its data and its label as they came, by which copies of it are recognised."""
    was_url_in_data: bool = False
    """It is a link that the server sent as a URL in place of base64."""
    run: Json = None
    """If `json` is a run of blocks that stay unopened: their texts as one, or True if not all are text."""

    @property
    def files(self) -> tuple[File, ...]:
        return (self.file, *self.found) if self.file else self.found

    @property
    def members(self) -> Object:
        return self.json if type(self.json) is dict else {}

    @property
    def type(self) -> str | None:
        return rawjson.string(self.members.get("type"))

    @property
    def body(self) -> Object:
        """The object that holds the data and its label."""
        return rawjson.open_object(self.members, "resource") or self.members

    @property
    def label(self) -> str | None:
        return rawjson.string(self.body.get("mimeType"))

    @property
    def uri(self) -> str | None:
        return rawjson.string(self.body.get("uri"))

    @property
    def data(self) -> Json:
        return self.body.get("blob", self.body.get("data"))

    @property
    def text(self) -> Json:
        """The server's own text, unopened: that of a text block, a text resource or a run."""
        if self.run is not None:
            return None if self.run is True else self.run
        has_text = self.file is None and (self.place is Place.READ or self.type in ("text", "resource"))
        text = self.body.get("text") if has_text else None
        return text if rawjson.is_string(text) else None

    @property
    def is_blank(self) -> bool:
        text = self.text if self.type == "text" else None
        return text is not None and _BLANK.fullmatch(rawjson.escaped(text)) is not None

    def has_same_position(self, other: "Block") -> bool:
        """Whether both are versions of the same block of the message."""
        return self.number == other.number and self.message is other.message

    @property
    def is_widget(self) -> bool:
        """Whether it is part of an MCP Apps view, which the client loads itself."""
        return (self.uri or "").startswith("ui://")


class Rectangle(Struct, frozen=True):
    x: int
    y: int
    width: _Positive
    height: _Positive


class Args(Struct, frozen=True, forbid_unknown_fields=True):
    """Which part of a file to give: the arguments of `read_stored`. With none, the first view."""

    member: str | None = None
    find: str | None = None
    sql: str | None = None
    page: _Positive | None = None
    last_page: _Positive | None = None
    picture: _Positive | None = None
    show: _Positive | None = None
    tile: _Positive | None = None
    region: Rectangle | None = None
    seconds: Annotated[float, Meta(ge=0)] | None = None

    @property
    def given(self) -> set[str]:
        return {name for name in self.__struct_fields__ if getattr(self, name) is not None}

    @property
    def area(self) -> Region | None:
        box = self.region
        return Region(box.x, box.y, box.width, box.height) if box else None


class Budget(Struct, frozen=True):
    """What one file may take of a reply."""

    bytes: int
    """Bytes of base64, where 0 is no limit."""
    text: int
    pictures: int
    must_shrink: bool = False
    """Its picture or sound is to be made smaller, though the client would take it."""
    left_out: str | None = None
    """Why the file itself cannot leave in this reply."""


class View(Struct, frozen=True):
    """What a reader makes of a file."""

    kind: str
    """Names the change in logs and metrics."""
    items: "tuple[str | Picture | Sound | File, ...]" = ()
    extent: str = ""
    """Such as "300 pages, 2 pictures"."""
    sentences: tuple[str, ...] = ()
    """Sentences on what follows and on what is left out."""
    offers: tuple[str, ...] = ()
    """The arguments of `read_stored` that give more."""
    replaces: bool = False
    """The items take the place of the file's block. Otherwise they are added to it."""
    is_exact: bool = False
    """The items hold the file's very bytes."""
    has_markers: bool = False
    """The gateway has put markers into its text, and has already learnt those that the file came with."""
    whole_bytes: int = 0
    """Where an overview stands for the text, the room that all of it would need."""
    detail: str | None = None
    """For the log, so it holds nothing of the file's."""


class Shown(Struct, frozen=True):
    """All that the model gets of one file. With only `file` set, its block leaves as it is."""

    file: File
    views: tuple[View, ...] = ()
    members: "tuple[Shown, ...]" = ()
    stored: "Stored | None" = None
    is_lost: bool = False
    """It should have been stored, and could not be."""
    left_out: str | None = None
    """Why its block does not leave. Completes "It is not included because ..."."""
    flaw: str | None = None
    is_part: bool = False
    """It answers arguments of `read_stored`, so the model knows the file already."""
    is_gathered: bool = False
    """Its note and text found no room, and are in a stored text with those of other files."""

    @property
    def replacement(self) -> View | None:
        return next((view for view in self.views if view.replaces), None)

    @property
    def whole_bytes(self) -> int:
        """The room that the file's whole text would need, or 0 if no overview stands for it."""
        return max((view.whole_bytes for view in self.views), default=0)
