"""Replacing a link by its content, where the model can use that. On any failure the link stays."""

import math

import anyio
from msgspec.structs import replace

from gateway_codecs import essence, is_text
from gateway_codecs.labels import ARCHIVE_TYPES, KNOWN_TYPES, UNKNOWN_TYPE
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.media import blocks, budget, emit, passthrough, readers, store_access
from mcp_media_gateway.media.client import Client, Program
from mcp_media_gateway.media.draft import Draft, for_each
from mcp_media_gateway.media.find import hosts
from mcp_media_gateway.media.find.repair import flaws, repair, text_as_blob
from mcp_media_gateway.media.markers import echoes
from mcp_media_gateway.media.values import Block, File, Origin
from mcp_media_gateway.protocol import rawjson, strings, uris
from mcp_media_gateway.protocol.payload import decoded_size
from mcp_media_gateway.protocol.rawjson import Object

_DEADLINE_SECONDS = 5
_MAX_LINKS = 32
_MAX_BYTES = 32_000_000
_MAX_IN_PLACE_OF_DATA = 20_000_000
_MIN_TEXT = 2000


def skips_up_to(_policy: Policy, _has_data: bool) -> float:
    return math.inf


def applies(draft: Draft) -> bool:
    links = draft.call.policy.links
    return bool((links.inline_bytes or links.fetch_hosts) and _links(draft))


def _links(draft: Draft) -> list[Block]:
    return [each for each in draft.blocks if each.type == "resource_link" and _may_inline(each, draft.client)]


async def run(draft: Draft) -> None:
    policy, links = draft.call.policy, _links(draft)[:_MAX_LINKS]
    if not (contents := await _usable_contents(links, draft)):
        return
    # Leave a link alone if `fit` would only turn its content into another link.
    room = -emit.excess(draft) if draft.limit and not policy.limits.added_bytes else math.inf
    texts = budget.text_room(draft) // _MIN_TEXT if policy.limits.added_bytes else _MAX_LINKS
    pictures, inlined = budget.MAX_PICTURES, {}
    for link in (link for link in links if link in contents):
        found = contents[link]
        others = [file for file in found if not file.type.startswith("image/")]
        fixed_bytes = sum(rawjson.size(file.block) for file in others)
        if fixed_bytes > room or len(others) > texts or len(found) - len(others) > pictures:
            continue
        room, texts, pictures = room - fixed_bytes, texts - len(others), pictures - len(found) + len(others)
        before, after = rawjson.size(link.json), rawjson.size([file.block for file in found])
        draft.record("inline", found[0].mime, at=link.number, before=before, after=after)
        stays = draft.client.program is not Program.NONE and not link.was_url_in_data
        inlined[link] = [replace(link, json=link.json if stays else None, found=tuple(found))]
    draft.replace(inlined)


async def _usable_contents(links: list[Block], draft: Draft) -> dict[Block, list[File]]:
    """The repaired files behind the links that answer in time."""
    contents: dict[Block, list[File]] = {}
    read = 0

    async def follow(link: Block) -> None:
        nonlocal read
        if read >= _MAX_BYTES:
            return
        found = [_file_in(each, link, draft) for each in await _content_of(link, draft)]
        for text in (file.data for file in found if file and isinstance(file.data, bytes)):
            await echoes.learn(text, draft.call)
        files = [file for file in found if file and await _is_usable(file, draft.client)]
        read += sum(file.size for file in found if file)
        if found and len(files) == len(found):
            contents[link] = files

    with anyio.move_on_after(_DEADLINE_SECONDS):
        await for_each(links, follow)
    return contents


def _file_in(content: Object, link: Block, draft: Draft) -> File | None:
    block = repair(Block(content, link.place, link.number), draft)
    if (file := block.file) is None and block.text is not None:
        data, name = bytes(strings.unescape(block.text)), blocks.name_of(content)
        file = File(mime=block.label or "text/plain", size=len(data), data=data, is_text=True, name=name)
    if file is None or link.was_url_in_data:
        return file and replace(file, origin=Origin.LINK)
    name, title, about = (rawjson.string(link.members.get(key)) for key in ("name", "title", "description"))
    if about or title:
        about = ": ".join(filter(None, (title or name, about)))
    return replace(file, origin=Origin.LINK, place=link.place, block=block.json, source=link.uri, about=about)


def _may_inline(link: Block, client: Client) -> bool:
    uri, label, policy = link.uri or "", link.label, client.policy
    is_forbidden = hosts.is_web(uri) and not hosts.may_fetch(uri, policy.links)
    if not uri or uris.is_stored(uri) or link.is_widget or is_forbidden:
        return False
    if link.was_url_in_data:
        return True
    size, max_bytes = rawjson.value(link.members.get("size")), policy.links.inline_bytes
    if not max_bytes or (isinstance(size, int | float) and size > max_bytes):
        return False
    if label and is_text(label):
        return not policy.content.links_type(label, as_text=True)
    if not label or essence(label) not in KNOWN_TYPES - {UNKNOWN_TYPE}:
        return True
    return _is_better_than_link(File(mime=label, size=0, head=b"\0"), client)


def _is_better_than_link(file: File, client: Client) -> bool:
    """Whether this file does a model more good than its link."""
    if client.policy.content.blobs == "pass" and not client.policy.content.links_type(file.mime):
        return True
    return file.type not in ARCHIVE_TYPES and bool(readers.arguments(file, client))


async def _is_usable(file: File, client: Client) -> bool:
    policy = client.policy
    if file.flaw:
        return False
    if file.type.startswith("image/") and not file.is_text:
        picture = flaws.examined(replace(file, kind="image"))
        return not (picture.is_suspect or passthrough.why_left_out(picture, client))
    if 0 < policy.limits.added_bytes < file.size and not await store_access.works(client.call):
        return False  # the rest of it could not be read
    if file.is_text:
        return not policy.content.links_type(file.mime, as_text=True)
    return _is_better_than_link(file, client)


async def _content_of(link: Block, draft: Draft) -> list[Object]:
    call, uri = draft.call, link.uri or ""
    max_bytes = call.policy.links.inline_bytes
    try:
        if hosts.is_web(uri):
            from mcp_media_gateway.media.find.fetch import fetch

            contents = [await fetch(uri, call.policy.links, max_bytes or _MAX_IN_PLACE_OF_DATA)]
        elif call.conversation.server_facts.has_resources is False:
            return []
        else:
            contents = rawjson.open_objects(await call.ask("resources/read", {"uri": uri}), "contents")
            if not all(map(_is_contents, contents)) or sum(map(_size, contents)) > max_bytes:
                return []
    except UpstreamError as error:
        call.record("inline", applied=False, at=link.number, size=rawjson.size(link.json), detail=error)
        return []
    if link.was_url_in_data:
        kind = "audio" if (link.label or "").startswith("audio/") else "image"
        data = contents[0].get("blob", contents[0].get("text"))
        return [{"type": kind, "data": data, "mimeType": link.label, **blocks.carried_over(link.members)}]
    labelled = [({"mimeType": link.label} if link.label else {}) | each for each in contents]
    for each in labelled:
        text_as_blob(each)
    facts = {key: link.members[key] for key in blocks.LINK_KEYS if key in link.members}
    return [blocks.with_source(blocks.embedded(each, link.members), facts) for each in labelled]


def _is_contents(each: object) -> bool:
    return isinstance(each, dict) and rawjson.is_string(each.get("uri")) and _size(each) >= 0


def _size(contents: Object) -> int:
    if rawjson.is_string(blob := contents.get("blob")):
        escaped = rawjson.escaped(blob)
        return decoded_size(len(escaped)) - bytes(escaped[-2:]).count(b"=")
    text = rawjson.string(contents.get("text"))
    return -1 if text is None else len(rawjson.utf8(text))
