"""The `read_stored` tool: any part of a stored file, by the readers that give its first view."""

import re

import msgspec

from gateway_codecs import CodecError
from mcp_media_gateway.call import Call
from mcp_media_gateway.media import blocks, budget, pipeline, readers, show
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.find.locate import Layout, Site
from mcp_media_gateway.media.sources import from_store
from mcp_media_gateway.media.stored.reads import NOT_FOUND, find
from mcp_media_gateway.media.values import Args, Block, File, Origin, Place, Shown, View
from mcp_media_gateway.protocol import rawjson, uris
from mcp_media_gateway.protocol.message import Id, Message
from mcp_media_gateway.store import StoreError
from mcp_media_gateway.workers import NotReady

_TEXT_ARGUMENTS = ("member", "find", "sql")


async def read_stored(call: Call, id: Id | None) -> Message | None:
    """Answer the call. A mistake in the arguments is a tool error, which the model can see and correct."""
    if call.conversation.server_facts.has_tools is not False and await call.tool_definition():
        return None  # a server's own tool keeps its name
    reply = Message.result(id, result := call.complete({"content": []}))
    draft = Draft(reply, call, [site := Site(result, "content", Layout.BLOCKS, [], is_tool_result=True)])
    try:
        stored_id, draft.args = _arguments(call)
        await draft.client.prepare(is_tool_result=False)
        file = await _file(stored_id, call)
        draft.shown[file] = await _show(file, draft.args, draft.client)
    except (ValueError, CodecError, StoreError) as error:
        return Message.result(
            id, call.complete({"content": [blocks.text(_sentence(error))], "isError": True})
        )
    site.blocks, draft.changed = [Block(None, Place.RESULT, found=(file,))], True
    await pipeline.finish_own(draft)
    return reply


def _arguments(call: Call) -> tuple[str, Args]:
    sent = rawjson.value(call.params.get("arguments", {}))
    if not isinstance(sent, dict):
        raise ValueError("The arguments must be an object")
    # Models that must fill in every argument leave the unwanted ones empty.
    given = {name: value for name, value in sent.items() if value not in (None, {}) and str(value).strip()}
    given |= {name: str(given[name]) for name in _TEXT_ARGUMENTS if type(given.get(name)) in (int, float)}
    address = uris.parse(str(given.pop("uri", "")).strip())
    if unknown := given.keys() - set(Args.__struct_fields__):
        raise ValueError(f"There is no argument {min(unknown)[:100]}")
    try:
        return address.id, msgspec.convert(given, Args, strict=False)
    except msgspec.ValidationError as error:
        name = re.search(r"\$\.(\w+)", str(error))
        raise ValueError(
            _EXPECTED.get(name[1] if name else "", "{} is a whole number, from 1").format(name and name[1])
        ) from None


_EXPECTED = {
    "region": "region is an object of x, y, width and height, in whole pixels",
    "seconds": "seconds is a number, from 0",
    **dict.fromkeys(_TEXT_ARGUMENTS, "{} is a text"),
}


async def _file(id: str, call: Call) -> File:
    if (stored := await find(call, id)) is None:
        raise ValueError(NOT_FOUND)
    return await from_store(stored, Origin.STORE, call)


async def _show(file: File, args: Args, client: Client) -> Shown:
    shown = await show.show(file, client, budget.for_whole_reply(client, file), args)
    if not (shown.views or shown.file.block or shown.flaw):
        sentence = (
            "There is nothing at that place."
            if readers.arguments(shown.file, client)
            else "It cannot be shown here."
        )
        return msgspec.structs.replace(shown, views=(View("unreadable", sentences=(sentence,)),))
    return shown


def _sentence(error: Exception) -> str:
    cause = str(error)
    if isinstance(error, NotReady):
        return f"It is not ready, as {cause}. The same call will go on with it."
    if isinstance(error, CodecError | StoreError):
        cause = f"That cannot be read: {cause}"
    return cause if cause.endswith((".", "?")) else f"{cause}."
