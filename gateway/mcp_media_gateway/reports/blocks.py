"""What one content block claims to be, and what it is."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from dataclasses import dataclass, field

from gateway_codecs import CodecError, essence, image_header, is_text, reconcile, sniff
from mcp_media_gateway.call import STORED_URI, Call
from mcp_media_gateway.media import codecs, notes, values
from mcp_media_gateway.media.find.repair import encoding, shapes
from mcp_media_gateway.protocol import rawjson, uris
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json

# A report's store is temporary, so its IDs would lead nowhere.
STORED = f"{uris.SCHEME}ID"
_MAX_EXCERPT_LENGTH = 600


@dataclass(slots=True)
class Block:
    kind: str | None = None
    label: str | None = None
    true_type: str | None = None
    """None where there are no bytes, or nothing recognises them."""
    size: int | None = None
    width: int | None = None
    height: int | None = None
    seconds: float | None = None
    uri: str | None = None
    text: str | None = None
    data: bytes | None = field(default=None, repr=False)

    @property
    def identity(self) -> str:
        if self.data is None or (self.label and essence(self.label) == essence(self.true_type or "")):
            return self.label or ""
        found = f"really {self.true_type}" if self.true_type else "not recognised"
        return f"{self.label or 'no label'}, {found}"

    @property
    def pixels(self) -> str:
        return f"{self.width}x{self.height}" if self.width else ""

    @property
    def amount(self) -> str:
        return "" if self.size is None else notes.amount(self.size)

    @property
    def measures(self) -> str:
        duration = "" if self.seconds is None else f"{self.seconds:.1f} s"
        return ", ".join(filter(None, (self.pixels, duration, self.amount)))

    def summary(self, max_length: int = _MAX_EXCERPT_LENGTH) -> list[str]:
        text = excerpt(self.text or "", max_length).rstrip()
        if self.kind == "text":
            return [f"text: {text}"]
        heading = ": ".join(filter(None, (self.kind or "no type", self.identity)))
        return [
            *(excerpt(line) for line in (heading, self.measures, self.uri) if line),
            *filter(None, [text]),
        ]


def excerpt(text: str, max_length: int = _MAX_EXCERPT_LENGTH) -> str:
    return text if len(text) <= max_length else f"{text[:max_length]}..."


def describe(node: Json) -> Block:
    """Reads a malformed block as the pipeline does, and may edit `node` in doing so."""
    sent = values.Block(rawjson.members(node) or {}, values.Place.RESULT)
    block = Block(kind=sent.type)
    shapes.reshape_block(sent.members, sent.type)
    block.label, block.uri = sent.label, (uri := rawjson.string(sent.body.get("uri"))) and _without_ids(uri)
    if rawjson.is_string(sent.data) and (decoded := encoding.read(sent.data)):
        block.data = data = (encoding.decoded_again(decoded.payload) or decoded.payload)[:]
        block.size, block.true_type = len(data), _true_type(block.label, data)
        if header := image_header(data):
            block.width, block.height = header.width, header.height
    elif (text := rawjson.string(sent.text or sent.data)) is not None:
        block.text, block.size = _without_ids(text), len(rawjson.utf8(text))
    return block


def _without_ids(text: str) -> str:
    return STORED_URI.sub(STORED, text)


def _true_type(label: str | None, data: bytes) -> str | None:
    """Return the type that the bytes confirm. `reconcile` alone keeps any label that is not contradicted."""
    mime = reconcile(label, data)
    if mime is None or sniff(data) or essence(mime) != essence(label or ""):
        return mime
    could_be_text = b"\0" not in data[:1024] or data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    return mime if is_text(mime) and could_be_text else None


async def measure(block: Block, call: Call) -> None:
    """Add what only a decoder can tell. It runs in a worker, as for any untrusted bytes."""
    family = (block.true_type or "").partition("/")[0]
    if not block.data or block.width or family not in ("image", "audio", "video"):
        return
    payload, pixels = Payload.of(block.data), call.policy.limits.pixels
    with suppress(CodecError):
        if family == "image":
            header = await codecs.in_worker(call, codecs.images.probe, payload, max_pixels=pixels)
            block.width, block.height = header.width, header.height
        elif family == "video":
            video = await codecs.in_worker(call, codecs.video.probe, payload)
            block.width, block.height, block.seconds = video.width, video.height, round(video.seconds, 3)
        else:
            audio = await codecs.in_worker(call, codecs.audio.probe, payload, label=block.label)
            block.seconds = round(audio.seconds, 3)
