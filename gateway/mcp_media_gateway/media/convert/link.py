"""Which blocks cannot leave as they are, and the link and description that stand for one."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from gateway_codecs import essence, extension, is_text
from mcp_media_gateway.call import Call
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks, notes
from mcp_media_gateway.media.charsets import charset_of
from mcp_media_gateway.media.conform import allows
from mcp_media_gateway.media.convert.image import is_too_large
from mcp_media_gateway.media.convert.job import Facts
from mcp_media_gateway.media.slot import Media, Slot
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json, Object

if TYPE_CHECKING:
    from mcp_media_gateway.store import Stored

NOT_TAKEN = "this client cannot take it inline"
TOO_LARGE = "it is too large to send"

_LONGEST_PREVIEW = 2000
_MOST_CARRIED_OVER = 1000


def reason(media: Media, facts: Facts, policy: Policy) -> str | None:
    """Completes "It is not included because ..."."""
    images = policy.images
    if is_linked(media.mime, policy) or (not facts.is_allowed and policy.may_store):
        return NOT_TAKEN
    if media.kind == "resource" and (policy.content.lift or essence(media.mime) not in images.formats):
        stays = policy.content.blobs != "link" or is_read_whole(media.mime, len(media.payload), policy)
        return None if stays else NOT_TAKEN
    if media.kind == "image" and facts.is_error and not images.in_errors:
        return "this client cannot take an image in an error"
    if media.kind == "image" and facts.has_long_data:
        return "beside an image this client would cut the data short"
    if media.kind == "image" and not images.transcode:
        return TOO_LARGE if is_too_large(len(media.payload), media.header, facts, images) else None
    return None


def is_linked(mime: str, policy: Policy, *, as_text: bool = False) -> bool:
    """A wildcard such as `application/*` means binary content; text has to be asked for by name."""
    return any(
        fnmatchcase(essence(mime), each)
        for each in policy.content.link_types
        if not as_text or "*" not in each or each.startswith("text/")
    )


def is_read_whole(mime: str, size: int, policy: Policy) -> bool:
    content = policy.content
    return not 0 < content.whole_bytes < size and any(
        fnmatchcase(essence(mime), each) for each in content.whole_types
    )


def _is_opaque(slot: Slot) -> bool:
    """Whether there is more to the block than one piece of content."""
    has_content = slot.text is not None or (slot.flaw and rawjson.is_string(slot.arrived))
    return not slot.media and (
        not has_content or rawjson.size(blocks.carried_over(slot.block)) > _MOST_CARRIED_OVER
    )


def original(slot: Slot) -> tuple[Json, str, bool]:
    """What to store: the content, its type, and whether it is text."""
    if slot.media:
        return slot.media.payload, slot.media.mime, False
    if _is_opaque(slot):
        whole = b"".join(rawjson.dump(slot.blocks[0])).decode(errors="surrogateescape")
        return whole, "application/json", True
    return (slot.arrived, "text/plain", True) if slot.flaw else (slot.text, slot.label or "text/plain", True)


def like(slot: Slot) -> Object:
    """The block whose other members go to its stand-in. What is stored whole need not."""
    if _is_opaque(slot):
        return {}
    is_plain = slot.body is slot.block or slot.body.keys() <= {"uri", "mimeType", "blob", "text"}
    return slot.block if is_plain else blocks.with_source(slot.block, slot.body)


def stand_ins(
    slot: Slot, why: str, said: str, stored: "Stored | None", call: Call, limit: int
) -> list[Object]:
    """`said`: what converters have to say of the file."""
    content, mime, as_text = original(slot)
    size = stored.size if stored else len(rawjson.spelling(content) if as_text else content)
    name = blocks.name_of(slot.block) or f"{(slot.type or 'block')[:20]}{extension(mime)}"
    pixels = f", {header.width}x{header.height}" if slot.media and (header := slot.media.header) else ""
    what = f"{name} ({notes.described(mime, size)}{pixels})"
    note = f"{said} {what} is not included because {why}. {notes.where(stored, call, 'It')}".lstrip()
    length = preview_length(size, limit)
    if as_text:
        note += f"\nIt begins:\n{strings.beginning(content, length)}"
    elif is_text(mime):
        charset = charset_of(mime, content)
        doubt = "" if charset else "It is not UTF-8 and names no other charset, so some letters are unknown. "
        note += f"\n{doubt}It begins:\n{content[:length].decode(charset or 'utf-8', 'replace')}"
    style = call.policy.links.style
    if stored and style == "resource_link" and allows("resource_link", slot.place, call.revision):
        return [blocks.link(stored.uri, name, mime, size, like(slot)), blocks.text(note)]
    return [blocks.text(note, like(slot))]


def preview_length(size: int, limit: int) -> int:
    return max(min(_LONGEST_PREVIEW, size // 10, limit // 50 or _LONGEST_PREVIEW), 50)
