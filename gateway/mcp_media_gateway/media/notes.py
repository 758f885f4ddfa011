"""What the gateway writes for a model to read. A URI is always followed by white space or the end."""

from typing import TYPE_CHECKING
from urllib.parse import quote

from gateway_codecs import Picture, essence
from mcp_media_gateway.call import Call
from mcp_media_gateway.media.listings import tool_name
from mcp_media_gateway.protocol.payload import decoded_size, encoded_size

if TYPE_CHECKING:
    from mcp_media_gateway.store import Stored

_READ_REPLY_BYTES = 600  # all but the data


def amount(size: int) -> str:
    if size < 10_000:
        return f"{size} bytes"
    return f"{size / 1e3:.0f} kB" if size < 1_000_000 else f"{size / 1e6:.1f} MB"


def described(mime: str, size: int) -> str:
    return f"{essence(mime)[:100]}, {amount(size)}"


def duration(seconds: float) -> str:
    return f"{round(seconds, 1):g} seconds" + (f" ({clock(seconds)})" if seconds >= 60 else "")


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def where(stored: "Stored | None", call: Call, subject: str = "The original", *, by_tool: bool = True) -> str:
    if stored is None:
        return f"{subject} was not kept: the gateway's store cannot be written."
    services, policy = call.conversation.services, call.policy
    how = "resources/read"
    if by_tool and policy.links.tool:
        how = f"the {tool_name(call)} tool"
    elif 0 < policy.limits.read_bytes < encoded_size(stored.size) + _READ_REPLY_BYTES:
        how += ", in parts with ?offset=N&length=N"
    lines = [f"{subject} is at {stored.uri} (use {how})."]
    if services.shows_paths and stored.path:
        lines.append(f"Local file: {stored.path}")
    elif services.public_url:
        server = quote(call.conversation.server.name, "")
        lines.append(f"Download: {services.public_url}/{server}/stored/{stored.id}")
    return "\n".join(lines)


def factor(picture: Picture) -> str:
    """By the longer side, since the other may be padded."""
    return f"{max(picture.region[2:]) / max(picture.width, picture.height):.5g}"


def about(picture: Picture) -> str:
    """Further sentences on how a picture differs from its original."""
    scaled = f"Multiply x and y by {factor(picture)} to get coordinates in the original."
    sentences = picture.remarks if factor(picture) == "1" else (scaled, *picture.remarks)
    return "".join(f" {each}" for each in sentences)


def region(picture: Picture, whole: str) -> str:
    x, y, width, height = picture.region
    return (
        f"The {width}x{height} region at x={x}, y={y} of the {picture.source_width}x{picture.source_height} "
        f"{whole}, shown at {picture.width}x{picture.height}.{about(picture)}"
    )


def paging(limit: int, stored: "Stored | None") -> str:
    """The message of an error, for a reply that cannot fit."""
    text = f"The reply is over the limit of {limit:,} bytes."
    if stored is None:
        return f"{text} Its content was not kept: the gateway's store cannot be written."
    first = f"{stored.uri}?offset=0&length={max(decoded_size(limit - _READ_REPLY_BYTES), 3)}"
    return f"{text} Read its {stored.size:,} bytes in parts with resources/read, from {first}"
