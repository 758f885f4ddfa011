"""Files inside files: opening one by its name, at any depth."""

import hashlib
import os
from difflib import get_close_matches
from typing import Any, cast

from gateway_codecs import Compressed
from gateway_codecs.labels import COMPRESSED_TYPES, SVG
from mcp_media_gateway.media import codecs, readers, store_access
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.readers.paged import SOURCE, Paged
from mcp_media_gateway.media.sources import file_of, from_store, type_of
from mcp_media_gateway.media.values import HEAD_BYTES, File, Origin

MAX_DEPTH = 8


async def open(file: File, path: str, client: Client, depth: int = 1) -> File:
    """The member of that name, where `a.zip/b.pdf` goes through one member to another. Raises ValueError."""
    file = await unwrapped(file, client)
    holder = container_reader(file, client)
    names = [each.name for each in await holder.members(file, client)] if holder else []
    if path == SOURCE and path not in names and (file.type == SVG or (holder and holder.omissions(file))):
        data, mime = await client.load(file), "text/plain" + file.mime[len(file.type) :]
        return File(
            mime=mime, size=file.size, origin=Origin.MEMBER, data=data, name=file.name, is_text=file.is_text
        )
    if not holder:
        raise ValueError("This file holds no other files, so member does not work for it")
    name = _match(path, names)
    if depth > MAX_DEPTH:
        raise ValueError(f"{name} cannot be opened: it lies more than {MAX_DEPTH} files deep")
    [unpacked] = await holder.unpack(file, (name,), client)
    if unpacked.error:
        raise ValueError(f"{name} cannot be opened: {unpacked.error}")
    member = await off_loop(len(unpacked.data), lambda: file_of(unpacked, in_block=True))
    rest = path[len(name) + 1 :] if path.startswith(f"{name}/") else ""
    return await open(member, rest, client, depth + 1) if rest else member


async def stored(file: File, path: str, client: Client) -> File:
    """The member, from the store if it has been opened before, so that a page of it costs only that page."""
    call, store = client.call, client.call.conversation.services.store
    label = f"member-{hashlib.sha256(ascii(path).encode()).hexdigest()[:32]}"
    holder = await client.store_original(file)
    id = holder and await store_access.attachment(call, holder, label)
    if id and (found := await store.find(id.decode(), call.conversation.owner)):
        return await from_store(found, Origin.MEMBER, call)
    member = await open(file, path, client)
    if holder and (kept := await client.store_original(member)):
        await store_access.attach(call, holder, label, kept.id.encode())
    return member


def _match(path: str, names: list[str]) -> str:
    """The member that a path names or goes through, or else its only loose match. Raises ValueError."""
    if path in names:
        return path
    if through := [name for name in names if path.startswith(f"{name}/")]:
        return max(through, key=len)
    loose = path.casefold().removeprefix("./")
    fitting = [name for name in names if f"/{name.casefold()}".endswith(f"/{loose}")]
    if len(fitting) == 1:
        return fitting[0]
    close = fitting or (names if len(names) <= 5 else get_close_matches(path[:200], names[:2000], 5, 0.3))
    hint = f"Did you mean {', '.join(close[:5])}?" if close else "Without member, you get the list."
    raise ValueError(f"There is no member {path[:200]}. {hint if names else 'This file has none.'}")


def container_reader(file: File, client: Client) -> Paged | None:
    capable = (each for each in readers.accepting(file, client) if isinstance(each, Paged))
    return next((each for each in capable if each.omissions(file) or each.unpacker(file)), None)


async def unwrapped(file: File, client: Client) -> File:
    """The file inside a lone compressed file, or else the file itself. Raises CodecError."""
    if file.type not in COMPRESSED_TYPES or file.wrapper or not readers.ARCHIVE.accepts(file, client):
        return file

    async def look_inside(client: Client) -> Compressed | None:
        return await client.run(codecs.archives.peek, file, head_bytes=HEAD_BYTES)

    inside: Compressed | None = await client.extract(
        file, "inside-1", cast(Any, Compressed | None), look_inside
    )
    if inside is None:  # a tar
        return file
    name = inside.name or os.path.splitext(file.name or "")[0] or None
    mime = type_of(inside.head, None, name)
    return File(mime=mime, size=inside.size, origin=file.origin, wrapper=file, head=inside.head, name=name)
