"""Turns one file into what the model gets of it, for results, `read_stored`, `check` and `inspect`.

The original is stored before any lossy change, and a failure affects only that file.
"""

import anyio
from msgspec.structs import replace

from gateway_codecs import CodecError, Damaged, Locked, is_text
from mcp_media_gateway.media import geometry, members, passthrough, readers, searching
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.find.blobs import lifted
from mcp_media_gateway.media.markers import echoes
from mcp_media_gateway.media.readers import overview
from mcp_media_gateway.media.readers.reader import Reader
from mcp_media_gateway.media.values import NOT_TAKEN, Args, Budget, File, Origin, Place, Shown, View
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.workers import NotReady

FIRST_VIEW = Args()

_MAY_BE_READ_LATER = (passthrough.IN_AN_ERROR, passthrough.BESIDE_LONG_TEXT, passthrough.TOO_LARGE, NOT_TAKEN)


def needs_showing(file: File, client: Client) -> bool:
    """Whether the file needs more than its block sent as it is."""
    if file.place is Place.READ:
        return False
    if (
        file.flaw
        or passthrough.why_left_out(file, client)
        or readers.needed(file, client)
        or _is_offered(file, client)
    ):
        return True
    return bool(file.about or (file.source and client.policy.content.captions and file.kind == "image"))


async def show(file: File, client: Client, budget: Budget, args: Args = FIRST_VIEW) -> Shown:
    """Give the first view of a file, or the part that `args` asks for.

    With `args`, raises ValueError or CodecError, whose message is for the model.
    """
    if file.flaw:
        return await _broken(file, file.flaw, client, budget)
    if args.member:
        rest = replace(args, member=None)
        if rest.given:
            return await show(await members.stored(file, args.member, client), client, budget, rest)
        return await show(
            lifted(await members.open(file, args.member, client), client.policy), client, budget
        )
    if args.given:
        return await _part(await members.unwrapped(file, client), client, budget, args)
    return await _first_view(await readers.IMAGE.measured(file, client), client, budget)


async def _part(file: File, client: Client, budget: Budget, args: Args) -> Shown:
    capable = readers.for_arguments(args.given, file, client)
    if args.find:
        views = [await searching.search(file, client, budget, args)]
    else:
        views = list(filter(None, [await reader.read(file, client, budget, args) for reader in capable]))
    await _learn_markers(file, views, client)
    stored = await client.store_original(file) if file.origin is Origin.MEMBER else None
    return Shown(replace(file.wrapper or file, block=None), tuple(views), stored=stored, is_part=True)


async def _first_view(file: File, client: Client, budget: Budget) -> Shown:
    left_out = (budget.left_out or passthrough.why_left_out(file, client)) if file.block else None
    views: list[View] = []
    inner, flaw = file, None
    async with anyio.create_task_group() as tasks:
        if _is_offered(file, client) or readers.IMAGE.must_change(file, client, budget):
            tasks.start_soon(client.store_original, file)  # while the worker is busy
        try:
            inner = await members.unwrapped(file, client)
        except CodecError as error:
            views.append(_failure(readers.ARCHIVE, error))
        if not views:
            for reader in readers.needed(inner, client, replace(budget, left_out=left_out)):
                try:
                    if view := await reader.read(inner, client, budget, FIRST_VIEW):
                        views.append(view)
                except CodecError as error:
                    is_damaged = isinstance(error, Damaged) and client.policy.content.broken == "note"
                    if reader.replaces and is_damaged:
                        flaw = "it is truncated or cannot be decoded"
                    elif reader.replaces and not isinstance(error, NotReady):
                        left_out = left_out or f"{reader.failure}: {error}"
                    else:
                        views.append(_failure(reader, error))
                        # A locked file would make the model's API refuse the conversation.
                        if reader.replaces or (
                            isinstance(error, Locked) and passthrough.is_read_whole(file, client.policy)
                        ):
                            left_out = left_out or NOT_TAKEN
    if flaw and file.block:
        return await _broken(file, flaw, client, budget)
    if left_out in _MAY_BE_READ_LATER and not views and readers.arguments(replace(inner, block=None), client):
        views.append(View("link", offers=("uri",)))
    await _learn_markers(file, views, client)
    inside = (item for view in views for item in view.items if isinstance(item, File))
    shown = Shown(file, tuple(views), tuple([await show(each, client, budget) for each in inside]))
    return await _with_original(
        replace(shown, left_out=_final_left_out(shown, left_out or flaw, client)), client, budget
    )


async def _learn_markers(file: File, views: list[View], client: Client) -> None:
    """Record the markers in a file's text as sent by the server.

    Stored text is skipped: its markers are recorded already, or are the gateway's own.
    """
    if not (file.is_text and file.origin is Origin.STORE):
        items = (item for view in views if not view.has_markers for item in view.items)
        for text in (item for item in items if isinstance(item, str)):
            await echoes.learn(overview.GAP.sub("", text).encode(errors="replace"), client.call)


def _failure(reader: Reader, error: CodecError) -> View:
    if isinstance(error, NotReady):
        return View(
            "not_ready", sentences=(f"It is not ready, as {error}: read it again later.",), offers=("uri",)
        )
    sentence = f"{reader.failure[0].upper()}{reader.failure[1:]}: {error}."
    return View("unreadable", sentences=(sentence,), detail=sentence)


def _final_left_out(shown: Shown, left_out: str | None, client: Client) -> str | None:
    """Why the file's block is left out, given the views that its readers made."""
    file = shown.file
    if shown.replacement:
        return None
    is_converted = (
        file.block is not None and file.kind == "resource" and any(view.items for view in shown.views)
    )
    if is_converted and (file.is_text or client.policy.content.blobs == "pass"):
        return left_out or NOT_TAKEN
    return left_out


async def _with_original(shown: Shown, client: Client, budget: Budget) -> Shown:
    """Store the original where it is needed. If that fails, undo the lossy changes where possible."""
    file = shown.file
    is_lossy = shown.left_out or any(view.offers or not view.is_exact for view in shown.views)
    is_asked_for = file.origin is Origin.STORE or (file.origin is Origin.MEMBER and file.block is not None)
    if not (is_lossy or is_asked_for or _is_offered(file, client)):
        return shown
    if stored := await client.store_original(file):
        return replace(shown, stored=stored)
    whole = shown.whole_bytes
    if whole > budget.text and file.origin is Origin.BLOCK and is_text(file.mime) and not budget.must_shrink:
        return await _first_view(file, client, replace(budget, text=whole))  # the rest could not be read
    if file.block and not _is_over_a_limit(file, client, budget):
        # A file that cannot be stored is better sent unchanged.
        views = tuple(view for view in shown.views if view.is_exact or not view.replaces)
        return replace(shown, views=views, left_out=None, is_lost=any(not view.is_exact for view in views))
    return replace(shown, is_lost=True)


async def _broken(file: File, flaw: str, client: Client, budget: Budget) -> Shown:
    stored = await client.store_original(file) if file.size else None
    if file.size and not stored and not _is_over_a_limit(file, client, budget):
        return Shown(file)
    return Shown(file, stored=stored, is_lost=bool(file.size and not stored), flaw=flaw)


def _is_offered(file: File, client: Client) -> bool:
    """Whether a note gives the file's URI. A file inside text has it in its marker instead."""
    return (
        file.origin is not Origin.TEXT
        and file.block is not None
        and passthrough.is_offered(file, client.policy)
    )


def _is_over_a_limit(file: File, client: Client, budget: Budget) -> bool:
    """Whether the block is past a limit, so that it cannot stay even where the original cannot be kept."""
    if budget.must_shrink or budget.left_out == passthrough.TOO_LARGE:
        return True
    is_too_large = file.kind == "image" and geometry.is_too_large(file, client)
    return is_too_large or 0 < client.policy.limits.result_bytes < rawjson.size(file.block)
