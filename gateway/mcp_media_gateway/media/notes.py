"""What the gateway writes for a model to read. A URI is always followed by white space or the end."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from gateway_codecs import Picture, charsets, essence, extension, is_text
from gateway_codecs.labels import DOCUMENT_TYPES
from mcp_media_gateway.call import Call
from mcp_media_gateway.media.listings import tool_name
from mcp_media_gateway.media.values import NOT_TAKEN, File, Origin, Place, Shown
from mcp_media_gateway.protocol.payload import decoded_size, encoded_size

if TYPE_CHECKING:
    from mcp_media_gateway.store import Stored

_MAX_PREVIEW = 2000
_MAX_RANGES = 20
_READ_REPLY_BYTES = 600  # all but the data


def amount(size: int) -> str:
    if size < 10_000:
        return f"{size} bytes"
    return f"{size / 1e3:.0f} kB" if size < 1_000_000 else f"{size / 1e6:.1f} MB"


def described(mime: str, size: int) -> str:
    return f"{short_type(mime)}, {amount(size)}"


def short_type(mime: str) -> str:
    """A type for a note. An office type takes twenty tokens, so its extension stands for it."""
    return extension(mime)[1:] if essence(mime) in DOCUMENT_TYPES and len(mime) > 30 else essence(mime)[:100]


def duration(seconds: float) -> str:
    rounded = round(seconds, 1)
    text = f"{rounded:g} second{'' if rounded == 1 else 's'}"
    return f"{text} ({clock(seconds)})" if seconds >= 60 else text


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def ranges(numbers: Iterable[int]) -> str:
    """Numbers as ranges, such as "1-4, 9"."""
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda each: each[1] - each[0])
    ]
    shown = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs[:_MAX_RANGES]]
    return ", ".join(shown) + (" and more" if len(runs) > _MAX_RANGES else "")


def name_of(file: File) -> str:
    kind = "text" if file.is_text else file.kind
    return " ".join((file.name or f"{kind}{extension(file.mime)}").split())


def of(shown: Shown, call: Call) -> str:
    """The one note on a file: its name and extent, what follows, what is left out, and how to get more."""
    file = shown.file
    sentences = [sentence for view in shown.views for sentence in view.sentences]
    if shown.flaw:
        what = "audio" if file.kind == "audio" else "an image"
        place = where(shown.stored, call, "What arrived", by_tool=False) if file.size else ""
        return f"The server sent {what} that was removed because {shown.flaw}. {place}".rstrip()
    if shown.is_part and not shown.stored:
        return " ".join(sentences)
    has_text = any(isinstance(item, str) for view in shown.views for item in view.items)
    is_explained = any(view.items or view.sentences for view in shown.views)
    if shown.left_out and (shown.left_out != NOT_TAKEN or not is_explained):
        sentences.insert(0, f"It is not included because {shown.left_out}.")
    lines = [
        " ".join(filter(None, (_heading(shown, call), file.about, *sentences))),
        _how_to_get_more(shown, call),
    ]
    if shown.left_out and not has_text and (file.is_text or is_text(file.mime)):
        length = preview_length(file.size, call.policy.limits.result_bytes)
        lines.append(f"It begins:\n{charsets.decode(file.beginning, file.mime).text[:length]}")
    return "\n".join(filter(None, lines))


def _heading(shown: Shown, call: Call) -> str:
    file = shown.file
    source = file.source if call.policy.content.captions else None
    extent = "; ".join(filter(None, (view.extent for view in shown.views)))
    is_named = source or extent or shown.left_out or file.origin in (Origin.MEMBER, Origin.STORE)
    is_added = (
        any(not view.replaces or view.kind == "lift" for view in shown.views) and file.origin is Origin.TEXT
    )
    if not (is_named or is_added or any(not view.replaces for view in shown.views)):
        return ""
    name = name_of(file)
    if source:
        name = source[:300] if not file.name or file.name in unquote(source) else f"{name} at {source[:300]}"
    pixels = f", {file.header.width}x{file.header.height}" if file.header and shown.left_out else ""
    return f"{name} ({described(file.mime, file.size)}{pixels}){f': {extent}' if extent else ''}."


def _how_to_get_more(shown: Shown, call: Call) -> str:
    stored, file = shown.stored, shown.file
    if not stored:
        return where(None, call) if shown.is_lost else ""
    offers = list(dict.fromkeys(name for view in shown.views for name in view.offers))
    if offers and call.policy.links.tool and file.place is not Place.SAMPLING:
        arguments = [name for name in offers if name != "uri"]
        how = f"with {listed(arguments, 'or')}." if arguments else "to read it."
        return "\n".join(
            filter(
                None,
                (f"For more, call {tool_name(call)} on {stored.uri} {how}", _path_or_download(stored, call)),
            )
        )
    if file.origin is Origin.STORE:
        return ""
    if file.kind == "image" and not (shown.views or shown.left_out):
        return f"This picture's URI, for other tools: {stored.uri}"
    return where(stored, call, "The original" if shown.views else "It", by_tool=False)


def where(stored: "Stored | None", call: Call, subject: str = "The original", *, by_tool: bool = True) -> str:
    """A sentence on where a stored file is, and how to read it.

    Without `by_tool` it does not mention `read_stored`, which would have nothing more to give.
    """
    if stored is None:
        return f"{subject} was not kept: the gateway's store cannot be written."
    policy, how = call.policy, " (use resources/read)."
    if policy.links.tool:
        how = f" (use the {tool_name(call)} tool)." if by_tool else ""
    elif 0 < policy.limits.read_bytes < encoded_size(stored.size) + _READ_REPLY_BYTES:
        how = " (use resources/read, in parts with ?offset=N&length=N)."
    return "\n".join(filter(None, (f"{subject} is at {stored.uri}{how}", _path_or_download(stored, call))))


def _path_or_download(stored: "Stored", call: Call) -> str:
    """A line that tells a person, or a model with tools of its own, where to get the file."""
    services = call.conversation.services
    if services.shows_paths and stored.path:
        return f"Local file (read-only): {stored.path}"
    if services.public_url:
        return (
            f"Download: {services.public_url}/{quote(call.conversation.server.name, '')}/stored/{stored.id}"
        )
    return ""


def preview_length(size: int, limit: int) -> int:
    return max(min(_MAX_PREVIEW, size // 10, limit // 50 or _MAX_PREVIEW), 50)


def factor(picture: Picture) -> str:
    """The factor by which a picture was scaled down. It goes by the longer side: the other may be padded."""
    return f"{max(picture.region[2:]) / max(picture.width, picture.height):.5g}"


def about(picture: Picture) -> tuple[str, ...]:
    """Sentences on how a picture differs from its original."""
    scaled = f"Multiply x and y by {factor(picture)} to get coordinates in the original."
    return picture.remarks if factor(picture) == "1" else (scaled, *picture.remarks)


def region(picture: Picture, whole: str) -> str:
    x, y, width, height = picture.region
    part = f"The {width}x{height} region at x={x}, y={y} of the"
    is_whole = (width, height) == (picture.source_width, picture.source_height)
    source = f"{'The' if is_whole else part} {picture.source_width}x{picture.source_height} {whole}"
    return " ".join((f"{source}, shown at {picture.width}x{picture.height}.", *about(picture)))


def paging(limit: int, stored: "Stored | None") -> str:
    """The message of an error, for a reply that cannot fit."""
    text = f"The reply is over the limit of {limit:,} bytes."
    if stored is None:
        return f"{text} Its content was not kept: the gateway's store cannot be written."
    first = f"{stored.uri}?offset=0&length={max(decoded_size(limit - _READ_REPLY_BYTES), 3)}"
    return f"{text} Read its {stored.size:,} bytes in parts with resources/read, from {first}"
