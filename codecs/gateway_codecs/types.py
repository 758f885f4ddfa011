"""What the library takes and returns. Importing this loads no decoder."""

from typing import Literal, NamedTuple, Protocol


class Sliceable(Protocol):
    """Bytes, or anything that yields them on demand, so that a large file need not be in memory."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> bytes: ...


class CodecError(Exception):
    """The job cannot be done. The message names the cause and never quotes the input."""


class Damaged(CodecError):
    """The input is truncated or corrupt."""


class Unsupported(CodecError):
    """No decoder or encoder is at hand for the format."""


class TooLarge(CodecError):
    """The input claims more pixels than allowed, or no output fits the limits."""


class Locked(CodecError):
    """The input needs a password."""


class ImageHeader(NamedTuple):
    """Sizes are as displayed, after the EXIF orientation."""

    width: int
    height: int
    animated: bool


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class ImageLimits(NamedTuple):
    """What an output image must meet. In each number, 0 means no limit."""

    formats: tuple[str, ...] = ("image/png", "image/jpeg", "image/webp", "image/gif")
    max_edge: int = 0
    max_bytes: int = 0
    max_pixels: int = 200_000_000
    min_edge: int = 0


class Picture(NamedTuple):
    data: bytes
    mime: str
    width: int
    height: int
    region: Region
    """The part of the upright source that it shows."""
    source_width: int
    source_height: int
    frames_dropped: int = 0
    remarks: tuple[str, ...] = ()
    """Sentences on what was done to make it visible, beyond scaling."""


class AudioTarget(NamedTuple):
    """What output audio must meet. `None` keeps the source's value where the codec allows."""

    formats: tuple[str, ...] = ()
    sample_rate: int | None = None
    channels: int | None = None
    bitrate: int | None = None
    max_bytes: int = 0


class Sound(NamedTuple):
    data: bytes
    mime: str
    seconds: float
    sample_rate: int
    channels: int


class Still(NamedTuple):
    picture: Picture
    seconds: float


class Scenes(NamedTuple):
    stills: tuple[Still, ...]
    other_seconds: tuple[float, ...]
    """A moment in each of the most different scenes that have no still."""
    is_sampled: bool = False
    """Whether some seconds of a long video were skipped, so that a scene may be missed."""


class Frame(NamedTuple):
    picture: Picture
    number: int
    """From 0."""


class Frames(NamedTuple):
    frames: tuple[Frame, ...]
    other_numbers: tuple[int, ...]
    """A frame of each of the most different scenes that are not among them."""
    total: int
    searched: int
    """How many frames, from the first, were looked at."""


class AudioFacts(NamedTuple):
    mime: str
    seconds: float
    sample_rate: int
    channels: int


class VideoFacts(NamedTuple):
    seconds: float
    width: int
    height: int
    has_sound: bool


class Heading(NamedTuple):
    title: str
    part: int
    """The part of the document that it leads to, from 1."""
    level: int = 1


class Member(NamedTuple):
    """A file inside an archive, a mail or a PDF."""

    name: str
    """Unique in its file, and free of control characters."""
    size: int
    remark: str = ""
    """Such as "needs a password"."""


class Compressed(NamedTuple):
    """The one file in a gzip, bzip2 or xz file."""

    name: str
    """Empty unless gzip has kept it."""
    size: int
    head: bytes


class Unpacked(NamedTuple):
    name: str
    data: bytes = b""
    label: str | None = None
    """The type, with any charset, that the file around it declares."""
    error: str | None = None
    """Why there is no data."""


class PicturePlace(NamedTuple):
    """Where a picture lies in a PDF."""

    page: int
    edges: tuple[float, float, float, float]
    pixels: int
    """To draw its longer side with."""


class Document(NamedTuple):
    parts: tuple[str, ...]
    """The text in reading order. With a `unit`, one part for each, which opens with its mark."""
    unit: Literal["page", "slide", "sheet", "message"] | None = None
    scanned: tuple[int, ...] = ()
    """The pages, from 1, whose words are only in a picture."""
    outline: tuple[Heading, ...] = ()
    """Bookmarks, or slide titles. Other headings are the lines of the text that start with #."""
    pictures: int = 0
    """How many the text marks as [Picture N]."""
    members: tuple[Member, ...] = ()
    remarks: tuple[str, ...] = ()
    """Sentences on what the text leaves out or only guesses."""
    places: tuple[PicturePlace, ...] = ()
    """In a PDF, one for each picture. With it, a picture is drawn without reading the other pages."""


class Utterance(NamedTuple):
    start: float
    end: float
    text: str
