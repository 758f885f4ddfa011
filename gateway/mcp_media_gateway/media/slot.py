"""One block's place in a message, and what is known of the block."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

from gateway_codecs import ImageHeader
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json, Object

Kind = Literal["image", "audio", "resource"]

_BLANK = re.compile(rb"(?: |\\[nrt]){0,1000}+")


class Place(Enum):
    RESULT = auto()
    SAMPLING = auto()
    """Holds no resources or links."""
    READ = auto()
    """The contents of `resources/read`, which people save and hash: never converted."""


class Media(NamedTuple):
    kind: Kind
    mime: str
    payload: Payload
    header: ImageHeader | None = None
    is_suspect: bool = False


@dataclass(slots=True, eq=False)
class Slot:
    blocks: list[Json]
    """What leaves in this place. At first, the one block that arrived."""
    place: Place
    message: Json = None
    """In a prompt or a sampling request, the message around the block."""
    number: int | None = None
    """Which of the server's blocks it came from."""
    arrived: Json = None
    """The block's data as it came, by which its copies are recognised."""
    arrived_label: str | None = None
    media: Media | None = None
    """The block's true bytes, before any conversion."""
    unconverted: "Slot | None" = None
    flaw: str | None = None
    stood_for_data: bool = False
    """A link that came as a URL in place of data."""
    is_made_text: bool = False
    """It came as a link or an embedded text."""
    is_run: bool = False
    """It stands for a run of blocks that stay unopened."""
    joined: Json = None
    """If those are all text, their texts as one."""
    is_split: bool = False
    """Shown as several pictures."""
    is_added: bool = False
    """Brought out of a link, a blob or a text."""
    is_gone: bool = False
    """The block itself does not leave: only a note, a link or what was made of it."""
    annotations: Json = None
    """Those of the server's block, which all that is made of it keeps."""

    def __post_init__(self) -> None:
        self.annotations = self.annotations or self.block.get("annotations")

    @property
    def annotated(self) -> list[Json]:
        if self.annotations is None or self.annotations == rawjson.NULL:
            return self.blocks
        inherited = {"annotations": self.annotations}
        return [each | inherited | each if type(each) is dict else each for each in self.blocks]

    def beside(self, block: Object, media: Media | None = None, *, is_note: bool = False) -> "Slot":
        """A slot for a further block, in a message of the same role."""
        message = self.following_message
        made = Slot([block], self.place, message, self.number, media=media, is_added=True, is_gone=is_note)
        made.annotations = self.annotations
        return made

    @property
    def following_message(self) -> Json:
        return {"role": self.message.get("role", "user")} if isinstance(self.message, dict) else None

    @property
    def block(self) -> Object:
        first = self.blocks[0] if self.blocks else None
        return first if isinstance(first, dict) else {}

    @property
    def type(self) -> str | None:
        return rawjson.string(self.block.get("type"))

    @property
    def body(self) -> Object:
        """The object that holds the data and its label."""
        return rawjson.open_object(self.block, "resource") or self.block

    @property
    def label(self) -> str | None:
        return rawjson.string(self.body.get("mimeType"))

    @property
    def uri(self) -> str | None:
        return rawjson.string(self.body.get("uri"))

    @property
    def is_widget(self) -> bool:
        """Part of an MCP Apps view, which the client loads itself."""
        return (self.uri or "").startswith("ui://")

    @property
    def is_blank(self) -> bool:
        text = self.text if self.type == "text" else None
        return text is not None and _BLANK.fullmatch(rawjson.spelling(text)) is not None

    @property
    def data(self) -> Json:
        return self.body.get("blob", self.body.get("data"))

    @property
    def text(self) -> Json:
        """The unopened text of a text block or a text resource."""
        text = (
            self.body.get("text") if self.place is Place.READ or self.type in ("text", "resource") else None
        )
        return text if rawjson.is_string(text) else None
