"""The brand kit server. Each mistake in it is one that real servers make."""

import json
from base64 import b64encode

from mcp.server.mcpserver import Audio, Icon, Image, MCPServer
from mcp.server.mcpserver.prompts.base import UserMessage
from mcp.types import BlobResourceContents, EmbeddedResource, ResourceLink

from mcp_media_gateway import __version__
from mcp_media_gateway.demo import media

# An SVG labelled as PNG: the gateway leaves icons alone, even wrong ones.
ICONS = [Icon(src=f"data:image/png;base64,{b64encode(media.drawing(48, 30)).decode()}")]

server = MCPServer("brand-kit", version=__version__, icons=ICONS, log_level="ERROR")


@server.tool(icons=ICONS)
def logo() -> Image:
    """A JPEG. Without `format=`, the SDK labels it image/png."""
    return Image(data=media.picture("image/jpeg", 640, 400))


@server.tool()
def chime() -> Audio:
    """An MP3. Without `format=`, the SDK labels it audio/wav."""
    return Audio(data=media.melody("audio/mpeg", 659, 784, 1047))


@server.tool(structured_output=False)
def guidelines() -> EmbeddedResource:
    """A PDF, labelled as plain text."""
    return _embedded("brand://guidelines.pdf", "text/plain", media.document("Keep the sun above the sea."))


@server.tool()
def vector_logo() -> Image:
    """An SVG, which model APIs refuse."""
    return Image(data=media.drawing(640, 400), format="svg+xml")


@server.tool()
def screenshot() -> Image:
    """A PNG from a high-density screen."""
    return Image(data=media.picture("image/png", 2560, 1600), format="png")


@server.tool()
def jingle() -> Audio:
    """A FLAC, which few models take."""
    return Audio(data=media.melody("audio/flac", 523, 659, 784, 659, 1047), format="flac")


@server.tool(structured_output=False)
def palette() -> ResourceLink:
    """A link, which many clients do not follow."""
    return ResourceLink(name="palette.json", uri="brand://palette.json", mime_type="application/json")


@server.tool(structured_output=False)
def brand_book() -> EmbeddedResource:
    """A PDF of 1.5 MB, more than some clients take in one result."""
    return _embedded("brand://book.pdf", "application/pdf", media.document("The brand book", 1_500_000))


@server.tool()
def thumbnail() -> Image:
    """A PNG that was read before it was completely written."""
    whole = media.picture("image/png", 320, 200)
    return Image(data=whole[: len(whole) // 2], format="png")


@server.tool(structured_output=False)
def slogan() -> EmbeddedResource:
    """A PDF, which most clients do not give to their model."""
    return _embedded("brand://slogan.pdf", "application/pdf", media.document("Rise early."))


@server.tool(structured_output=False)
def assets() -> EmbeddedResource:
    """A zip, of which a model would see only base64."""
    return _embedded("brand://assets.zip", "application/zip", media.archive())


@server.tool(structured_output=False)
def proof() -> EmbeddedResource:
    """A mail with an attachment, which is base64 inside base64."""
    return _embedded("brand://proof.eml", "message/rfc822", media.mail())


@server.tool(structured_output=False)
def orders() -> EmbeddedResource:
    """A table with more rows than a model can add up."""
    return _embedded("brand://orders.csv", "text/csv", media.orders())


@server.tool(structured_output=False)
def flyer() -> EmbeddedResource:
    """A Word document with a picture, which its text alone would lose."""
    label = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    return _embedded("brand://flyer.docx", label, media.flyer())


@server.tool(structured_output=False)
def advert() -> EmbeddedResource:
    """A video, which few models take."""
    return _embedded("brand://advert.mp4", "video/mp4", media.film())


@server.tool()
def voicemail() -> Audio:
    """A recording, which most clients hide from their model."""
    return Audio(data=media.melody("audio/mpeg", 440, 440), format="mpeg")


@server.tool(structured_output=False)
def kit() -> list[Image | Audio | EmbeddedResource | ResourceLink]:
    """The logo, the chime, the guidelines and the palette in one result."""
    return [logo(), chime(), guidelines(), palette()]


@server.resource("brand://palette.json", mime_type="application/json")
def palette_file() -> str:
    """The brand's colours."""
    return json.dumps(media.PALETTE)


@server.resource("brand://banner", mime_type="image/png", icons=ICONS)
def banner() -> bytes:
    """A WebP, labelled image/png."""
    return media.picture("image/webp", 640, 400)


@server.prompt(icons=ICONS)
def critique() -> list[UserMessage]:
    """Asks for an opinion of the mislabelled logo."""
    return [UserMessage(logo().to_image_content()), UserMessage("What does this logo suggest?")]


def _embedded(uri: str, label: str, data: bytes) -> EmbeddedResource:
    return EmbeddedResource(
        resource=BlobResourceContents(uri=uri, mime_type=label, blob=b64encode(data).decode())
    )
