"""Runs `find` on a file and its members. A search that times out is resumed if the call is repeated."""

from functools import partial

import anyio

from gateway_codecs import CodecError
from mcp_media_gateway.media import members, readers
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.readers.search import Search
from mcp_media_gateway.media.sources import file_of
from mcp_media_gateway.media.values import Args, Budget, File, View
from mcp_media_gateway.recent import Recent
from mcp_media_gateway.store import StoreError
from mcp_media_gateway.workers import NotReady

_MAX_UNFINISHED = 100


class _Progress:
    def __init__(self, search: Search, first: int) -> None:
        self.search = search
        self.next_pages: dict[str, int | None] = {"": first}
        """By member, where None means that its own text is done."""
        self.done: set[str] = set()


_unfinished = Recent[tuple[str, str, int], _Progress](_MAX_UNFINISHED)


async def search(file: File, client: Client, budget: Budget, args: Args) -> View:
    assert args.find
    stored, first = await client.store_original(file), args.page or 1
    key = (stored.key if stored else "", args.find, first)
    progress = _unfinished.pop(key, None) or _Progress(Search(args.find, budget.text), first)
    pictures: list[tuple[File, str]] = []
    try:
        await _search(file, "", 0, progress, pictures, client)
        # Reading a picture takes seconds, which pays only where the words are nowhere else.
        is_found = progress.search.has_exact_hits
        for picture, path in pictures:
            if is_found:
                progress.search.skip(path, picture.type)
            else:
                await _in_member(picture, path, 0, progress, None, client)
    except NotReady:
        if stored:
            _unfinished[key] = progress
        return progress.search.view(is_finished=False)
    return progress.search.view(is_finished=True)


async def _search(
    file: File,
    path: str,
    depth: int,
    progress: _Progress,
    pictures: list[tuple[File, str]] | None,
    client: Client,
) -> None:
    search = progress.search
    if not (capable := readers.searching(file, client)):
        search.skip(path, file.type)
    elif first := progress.next_pages.get(path, 1):
        async for batch in capable[0].pages(file, client, first):
            await off_loop(sum(len(page.text) for page in batch.pages), partial(search.feed, batch, path))
            progress.next_pages[path] = None if batch.is_last else batch.pages[-1].number + 1
            if anyio.current_time() > client.deadline and not batch.is_last:
                raise client.out_of_time()
    if not (holder := members.container_reader(file, client)) or not (
        inside := await holder.members(file, client)
    ):
        return
    if depth >= members.MAX_DEPTH:
        search.skip(path, f"its members lie more than {members.MAX_DEPTH} files deep")
        return
    paths = {each.name: f"{path}/{each.name}" if path else each.name for each in inside}
    names = tuple(name for name in paths if paths[name] not in progress.done)
    for unpacked in await holder.unpack(file, names, client):
        if unpacked.error:
            search.skip(paths[unpacked.name], unpacked.error)
        elif (member := file_of(unpacked)).type.startswith("image/") and pictures is not None:
            pictures.append((member, paths[unpacked.name]))
        else:
            await _in_member(member, paths[unpacked.name], depth + 1, progress, pictures, client)


async def _in_member(
    file: File,
    path: str,
    depth: int,
    progress: _Progress,
    pictures: list[tuple[File, str]] | None,
    client: Client,
) -> None:
    """Search one member. If it cannot be read, it is skipped."""
    waiting = len(pictures or ())
    await anyio.lowlevel.checkpoint()  # small members are searched on the event loop
    try:
        await _search(await members.unwrapped(file, client), path, depth, progress, pictures, client)
    except NotReady:
        raise
    except (CodecError, StoreError) as error:
        progress.search.skip(path, str(error))
    if waiting == len(pictures or ()):
        progress.done.add(path)
    if anyio.current_time() > client.deadline:
        raise client.out_of_time()
