"""Requests that the gateway answers itself.

    reads         `resources/read` of stored content
    read_stored   the tool that shows stored content to a model

Also the lists of a server that lacks a capability which the gateway has added.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from mcp_media_gateway.call import Call
from mcp_media_gateway.media import listings
from mcp_media_gateway.protocol import rawjson, uris
from mcp_media_gateway.protocol.message import Id, Message


def for_request(request: Message, call: Call) -> Callable[[], Awaitable[Message | None]] | None:
    if call.method == "resources/read":
        uri = rawjson.string(call.params.get("uri")) or ""
        if uris.is_stored(uri) and listings.adds_resources(call):
            from mcp_media_gateway.media.stored.reads import read

            return partial(read, call, uri, request.id)
    elif call.tool and listings.may_be_own_tool(call.tool) and listings.adds_tool(call):
        from mcp_media_gateway.media.stored.read_stored import read_stored

        return partial(read_stored, call, request.id)
    elif call.method in listings.LISTS and _is_enforcing(call) and listings.adds_capability(call):
        facts = call.conversation.server_facts
        if (facts.has_tools if call.method == "tools/list" else facts.has_resources) is False:
            return partial(_own_list, call, request.id)
    return None


def is_for_stored_content(call: Call) -> bool:
    return call.method == "resources/read" or listings.may_be_own_tool(call.tool or "")


def _is_enforcing(call: Call) -> bool:
    return any(policy.mode == "enforce" for policy in call.conversation.server.policies)


async def _own_list(call: Call, id: Id | None) -> Message:
    return Message.result(id, listings.own_list(call))
