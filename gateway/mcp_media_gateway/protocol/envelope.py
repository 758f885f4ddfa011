"""The `_meta` in which a stateless request describes its client, built from the client's handshake."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Json, Object

INPUTS = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
"""What a server may ask of a client, and the capability that each takes."""
INPUT_ID = "gateway-input-"
"""The id prefix of requests that the gateway sends to a client for a server."""

# An older server may ignore a method that it does not know.
_UNSURE_DISCOVER_SECONDS, _DISCOVER_SECONDS = 3, 60


def build(capabilities: Json, client: Json = None) -> Object:
    meta = {
        revisions.META_VERSION: revisions.STATELESS,
        revisions.META_CAPABILITIES: without_tasks(capabilities),
    }
    return meta if client is None else {**meta, revisions.META_CLIENT: rawjson.value(client)}


def params_like(meta: Object) -> Object:
    """Return the params that make a request come from the same client as the one with this `_meta`."""
    keys = (revisions.META_VERSION, revisions.META_CAPABILITIES, revisions.META_CLIENT)
    kept = {key: rawjson.value(meta[key]) for key in keys if key in meta}
    return {"_meta": kept} if kept else {}


def without_tasks(capabilities: Json) -> Object:
    """Either side's capabilities without tasks, whose two forms are not compatible (SEP 2663)."""
    kept: Object = rawjson.value(rawjson.members(capabilities) or {})
    kept.pop("tasks", None)
    rawjson.open_object(kept, "extensions").pop("io.modelcontextprotocol/tasks", None)
    return kept


async def discover(
    ask: Callable[[str, Object], Awaitable[Object]], handshake: Object, refusal: Message
) -> Object | None:
    """After a refused handshake, return the result of `server/discover` if the server is stateless."""
    if revisions.META_VERSION in (rawjson.members(handshake.get("_meta")) or {}):
        return None  # itself a stateless request, for a method that is gone
    meta = build(handshake.get("capabilities"), handshake.get("clientInfo"))
    seconds = (
        _DISCOVER_SECONDS if refusal.error_code == Code.UNSUPPORTED_VERSION else _UNSURE_DISCOVER_SECONDS
    )
    with anyio.move_on_after(seconds), suppress(UpstreamError):
        found = await ask("server/discover", {"_meta": meta})
        if revisions.STATELESS in rawjson.value(rawjson.items(found.get("supportedVersions")) or []):
            return found
    return None
