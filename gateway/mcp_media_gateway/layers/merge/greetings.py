"""What the merged servers say of themselves together."""

from collections.abc import Collection

import anyio

from mcp_media_gateway import PROGRAM, __version__
from mcp_media_gateway.layers.merge import names
from mcp_media_gateway.layers.merge.member import Member, is_outage, own_params, patience
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object

UNCACHED: Object = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

_INFO = {"name": PROGRAM, "version": __version__}
# Whatever the servers have now, since one may come later and capabilities are declared once.
_CAPABILITIES: Object = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}


def initialized(members: Collection[Member], revision: str) -> Object:
    hellos = {member.key: member.hello for member in members if member.hello}
    return {"protocolVersion": revision, "serverInfo": _INFO, **_described(hellos)}


async def discover(members: Collection[Member], request: Message) -> Message:
    """An error sends the client to `initialize`, which works with servers of either generation."""
    hellos: dict[str, Object] = {}
    members = [member for member in members if not member.is_down] or members
    doubtful = list(members)

    async def probe(member: Member) -> None:
        member.may_be_stateless = True
        answer = await member.ask("server/discover", own_params(request))
        if _is_stateless(answer):
            hellos[member.key] = rawjson.open_object(answer.body, "result")
        elif not is_outage(answer):
            member.may_be_stateless, doubtful[:] = False, [member]
            return waiting.cancel()
        if member in doubtful:  # one that is down holds nobody back
            doubtful.remove(member)
        return None

    with patience() as waiting:
        async with anyio.create_task_group() as tasks:
            for member in members:
                tasks.start_soon(probe, member)
    if doubtful or not hellos:
        who = f'Server "{doubtful[0].server.name}" has not' if doubtful else "No server has"
        text = f"{who} said that it speaks {revisions.STATELESS}: send initialize"
        return Message.error(request.id, Code.METHOD_NOT_FOUND, text)
    described = _described({member.key: hellos[member.key] for member in members if member.key in hellos})
    result = {"supportedVersions": [revisions.STATELESS], "_meta": {revisions.META_SERVER: _INFO}}
    return Message.result(request.id, result | described | UNCACHED)


def _is_stateless(discovered: Message) -> bool:
    versions = rawjson.open_object(discovered.body, "result").get("supportedVersions")
    return revisions.STATELESS in map(rawjson.string, rawjson.items(versions) or ())


async def needs_handshake(member: Member, request: Message) -> bool:
    """Whether a server that has refused this stateless request is of the older generation."""
    with patience():
        answer = await member.ask("server/discover", own_params(request))
        return not (_is_stateless(answer) or is_outage(answer))
    return True


def unsupported(request: Message, text: str, supported: Collection[str]) -> Message:
    data = {"supported": list(supported), "requested": (request.stateless_revision or "")[:200]}
    return Message.error(request.id, Code.UNSUPPORTED_VERSION, text, data)


def _described(hellos: dict[str, Object]) -> Object:
    capabilities: Object = {}
    for hello in hellos.values():
        capabilities = _union(capabilities, rawjson.value(rawjson.open_object(hello, "capabilities")))
    instructions = [
        f"# {key} (its tools and prompts start with {key}{names.SEPARATOR})\n\n{text}"
        for key, hello in hellos.items()
        if (text := rawjson.string(hello.get("instructions")))
    ]
    said = {"instructions": "\n\n".join(instructions)} if instructions else {}
    return {"capabilities": capabilities | _CAPABILITIES, **said}


def _union(one: Object, other: Object) -> Object:
    both = (key for key in one if type(one[key]) is type(other.get(key)) is dict)
    return other | one | {key: _union(one[key], other[key]) for key in both}
