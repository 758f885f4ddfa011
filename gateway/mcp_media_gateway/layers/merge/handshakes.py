"""The answers to `initialize` and `server/discover`, combined from all merged servers."""

from collections.abc import Collection

import anyio

from mcp_media_gateway import PROGRAM, __version__
from mcp_media_gateway.layers.merge import names
from mcp_media_gateway.layers.merge.member import Member, is_outage, limited_wait, own_params
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object

UNCACHED: Object = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

_INFO = {"name": PROGRAM, "version": __version__}
# Always declared: a server may join later, and capabilities are declared only once.
_CAPABILITIES: Object = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}


def initialized(members: Collection[Member], revision: str) -> Object:
    results = {member.key: member.initialize_result for member in members if member.initialize_result}
    return {"protocolVersion": revision, "serverInfo": _INFO, **_combined(results)}


async def discover(members: Collection[Member], request: Message) -> Message:
    """Offer the stateless revision if every server that is up speaks it.

    An error sends the client to `initialize`, which works with servers of either generation.
    """
    results: dict[str, Object] = {}
    members = [member for member in members if not member.is_down] or members
    unconfirmed = list(members)

    async def probe(member: Member) -> None:
        member.may_be_stateless = True
        answer = await member.ask("server/discover", own_params(request))
        if _is_stateless(answer):
            results[member.key] = rawjson.open_object(answer.body, "result")
        elif not is_outage(answer):
            member.may_be_stateless, unconfirmed[:] = False, [member]
            return waiting.cancel()
        if member in unconfirmed:  # one that is down holds nobody back
            unconfirmed.remove(member)
        return None

    with limited_wait() as waiting:
        async with anyio.create_task_group() as tasks:
            for member in members:
                tasks.start_soon(probe, member)
    if unconfirmed or not results:
        who = f'Server "{unconfirmed[0].server.name}" has not' if unconfirmed else "No server has"
        text = f"{who} said that it speaks {revisions.STATELESS}: send initialize"
        return Message.error(request.id, Code.METHOD_NOT_FOUND, text)
    described = _combined({member.key: results[member.key] for member in members if member.key in results})
    result = {"supportedVersions": [revisions.STATELESS], "_meta": {revisions.META_SERVER: _INFO}}
    return Message.result(request.id, result | described | UNCACHED)


def _is_stateless(discovered: Message) -> bool:
    versions = rawjson.open_object(discovered.body, "result").get("supportedVersions")
    return revisions.STATELESS in map(rawjson.string, rawjson.items(versions) or ())


async def needs_handshake(member: Member, request: Message) -> bool:
    """Whether a server that has refused this stateless request is of the older generation."""
    with limited_wait():
        answer = await member.ask("server/discover", own_params(request))
        return not (_is_stateless(answer) or is_outage(answer))
    return True


def unsupported(request: Message, text: str, supported: Collection[str]) -> Message:
    data = {"supported": list(supported), "requested": (request.stateless_revision or "")[:200]}
    return Message.error(request.id, Code.UNSUPPORTED_VERSION, text, data)


def _combined(results: dict[str, Object]) -> Object:
    capabilities: Object = {}
    for initialize_result in results.values():
        capabilities = _union(
            capabilities, rawjson.value(rawjson.open_object(initialize_result, "capabilities"))
        )
    instructions = [
        f"# {key} (its tools and prompts start with {key}{names.SEPARATOR})\n\n{text}"
        for key, initialize_result in results.items()
        if (text := rawjson.string(initialize_result.get("instructions")))
    ]
    said = {"instructions": "\n\n".join(instructions)} if instructions else {}
    return {"capabilities": capabilities | _CAPABILITIES, **said}


def _union(one: Object, other: Object) -> Object:
    both = (key for key in one if type(one[key]) is type(other.get(key)) is dict)
    return other | one | {key: _union(one[key], other[key]) for key in both}
