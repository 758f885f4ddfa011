"""Replacing a link by its content, where the model can use that. On any failure the link stays."""

import anyio

from gateway_codecs import essence, is_text
from gateway_codecs.labels import ARCHIVE_TYPES, KNOWN_TYPES, UNKNOWN_TYPE
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.media import blocks, convert, keeping
from mcp_media_gateway.media.conform import link_as_text
from mcp_media_gateway.media.convert import link as linking
from mcp_media_gateway.media.convert.budgets import text_room
from mcp_media_gateway.media.convert.job import MOST_PICTURES
from mcp_media_gateway.media.lift import blobs, hosts
from mcp_media_gateway.media.markers import echoes
from mcp_media_gateway.media.repair import flaws, repair
from mcp_media_gateway.media.review import Reader, Review, for_each
from mcp_media_gateway.media.slot import Slot
from mcp_media_gateway.protocol import rawjson, uris
from mcp_media_gateway.protocol.payload import decoded_size
from mcp_media_gateway.protocol.rawjson import Object

_DEADLINE_SECONDS = 5
_MOST_LINKS = 32
_MOST_BYTES = 32_000_000
_LARGEST_IN_PLACE_OF_DATA = 20_000_000
_LEAST_TEXT = 2000


async def inline_links(review: Review) -> None:
    policy = review.call.policy
    links = [slot for slot in review.slots if slot.type == "resource_link" and _may_inline(slot, policy)]
    if not (contents := await _usable_contents(links[:_MOST_LINKS], review)):
        return
    # What `fit` would only turn into another link stays the link that it is.
    room = -review.excess() if review.limit and not policy.limits.added_bytes else float("inf")
    texts = text_room(review) // _LEAST_TEXT if policy.limits.added_bytes else _MOST_LINKS
    pictures, inlined = MOST_PICTURES, {}
    for link in (link for link in links if link in contents):
        found = contents[link]
        others = [slot for slot in found if not (slot.media and slot.media.mime.startswith("image/"))]
        rigid = sum(rawjson.size(slot.blocks) for slot in others)
        if rigid > room or len(others) > texts or len(found) - len(others) > pictures:
            continue
        room, texts, pictures = room - rigid, texts - len(others), pictures - len(found) + len(others)
        before, after = rawjson.size(link.blocks), rawjson.size([slot.blocks for slot in found])
        review.record("inline", found[0].label, at=link, before=before, after=after)
        if review.reader is not Reader.NOBODY and not link.stood_for_data:
            inlined[link] = [link, *found]
        else:
            found[0].message = link.message
            inlined[link] = found + _caption(link, policy)
    review.replace(inlined)


async def _usable_contents(links: list[Slot], review: Review) -> dict[Slot, list[Slot]]:
    """Repaired, for the links that answer in time."""
    contents: dict[Slot, list[Slot]] = {}
    read = 0

    async def follow(link: Slot) -> None:
        nonlocal read
        if read >= _MOST_BYTES:
            return
        found = [link.beside(block) for block in await _content_of(link, review)]
        read += sum(rawjson.size(slot.blocks) for slot in found)
        for slot in found:
            repair(slot, review)
            if slot.text is not None:
                await echoes.learn(bytes(rawjson.spelling(slot.text)), review.call)
        if found and all([await _is_usable(slot, review) for slot in found]):
            contents[link] = found

    with anyio.move_on_after(_DEADLINE_SECONDS):
        await for_each(links, follow)
    return contents


def _may_inline(link: Slot, policy: Policy) -> bool:
    uri, label = link.uri or "", link.label
    is_forbidden = hosts.is_web(uri) and not hosts.may_fetch(uri, policy.links)
    if not uri or uris.is_stored(uri) or link.is_widget or is_forbidden:
        return False
    if link.stood_for_data:
        return True
    size, most = rawjson.value(link.block.get("size")), policy.links.inline_bytes
    if not most or (isinstance(size, int | float) and size > most):
        return False
    if label and is_text(label):
        return not linking.is_linked(label, policy, as_text=True)
    says_what = label and essence(label) in KNOWN_TYPES - {UNKNOWN_TYPE}
    return not says_what or _has_meaning(label or "", policy)


def _has_meaning(mime: str, policy: Policy) -> bool:
    """Whether a file of this type does a model more good than its link."""
    if policy.content.blobs == "pass" and not linking.is_linked(mime, policy):
        return True
    return essence(mime) not in ARCHIVE_TYPES and any(each.reads(mime, policy) for each in convert.CONVERTERS)


async def _is_usable(slot: Slot, review: Review) -> bool:
    policy, media = review.call.policy, slot.media
    is_long = 0 < policy.limits.added_bytes < rawjson.size(slot.blocks)
    if is_long and not (media and media.mime.startswith("image/")) and not await keeping.works(review.call):
        return False  # it could not be cut
    if not media or slot.flaw:
        return not (slot.flaw or convert.plan(slot, convert.Facts(), policy, review.call.revision))
    if media.mime.startswith("image/"):
        shown = flaws.examined("image", media.mime, media.payload)
        return not (
            shown.is_suspect or linking.reason(shown, convert.Facts(is_error=review.is_error), policy)
        )
    text = await anyio.to_thread.run_sync(blobs.as_text, media) if policy.content.lift else None
    return bool(text) or _has_meaning(media.mime, policy)


def _caption(link: Slot, policy: Policy) -> list[Slot]:
    """What a link says is for the model, and would be lost with it."""
    if policy.content.captions and not link.stood_for_data:
        caption = f"That was the content of this link. {link_as_text(link.block)}"
    elif about := rawjson.string(link.block.get("description")):
        caption = f"{rawjson.string(link.block.get('title') or link.block.get('name'))}: {about}"
    else:
        return []
    return [link.beside(blocks.text(caption), is_note=True)]


async def _content_of(link: Slot, review: Review) -> list[Object]:
    call, uri = review.call, link.uri or ""
    most = call.policy.links.inline_bytes
    try:
        if hosts.is_web(uri):
            from mcp_media_gateway.media.lift.fetch import fetch

            contents = [await fetch(uri, call.policy.links, most or _LARGEST_IN_PLACE_OF_DATA)]
        elif call.conversation.server_facts.has_resources is False:
            return []
        else:
            contents = rawjson.open_objects(await call.ask("resources/read", {"uri": uri}), "contents")
            if not all(map(_is_contents, contents)) or sum(map(_size, contents)) > most:
                return []
    except UpstreamError as error:
        call.record("inline", applied=False, at=link, size=rawjson.size(link.blocks), detail=error)
        return []
    if link.stood_for_data:
        kind = "audio" if (link.label or "").startswith("audio/") else "image"
        data = contents[0].get("blob", contents[0].get("text"))
        return [{"type": kind, "data": data, "mimeType": link.label, **blocks.carried_over(link.block)}]
    label = {"mimeType": link.label} if link.label else {}
    facts = {key: link.block[key] for key in blocks.OF_A_LINK if key in link.block}
    return [blocks.with_source(blocks.embedded({**label, **each}, link.block), facts) for each in contents]


def _is_contents(each: object) -> bool:
    return isinstance(each, dict) and rawjson.is_string(each.get("uri")) and _size(each) >= 0


def _size(contents: Object) -> int:
    if rawjson.is_string(blob := contents.get("blob")):
        spelling = rawjson.spelling(blob)
        return decoded_size(len(spelling)) - bytes(spelling[-2:]).count(b"=")
    text = rawjson.string(contents.get("text"))
    return -1 if text is None else len(rawjson.utf8(text))
