"""The HTTP headers in which stateless requests repeat parts of their body.

The SDK has the same rules, but importing it costs a second and doubles the gateway's memory,
so it is used only for the rare tool that mirrors its arguments.
"""

import base64
from collections.abc import Mapping
from contextlib import suppress

from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object

VERSION = "mcp-protocol-version"
METHOD = "mcp-method"
NAME = "mcp-name"
PARAM = "mcp-param-"
SESSION = "mcp-session-id"
LAST_EVENT = "last-event-id"

_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_ROUTED_BY = _NAMED_BY | dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId")
_PREFIX, _SUFFIX = "=?base64?", "?="


def _wrapped(text: str) -> str:
    return _PREFIX + base64.b64encode(rawjson.utf8(text)).decode() + _SUFFIX


def _encoded(text: str) -> str:
    looks_wrapped = text.startswith(_PREFIX) and text.endswith(_SUFFIX)
    is_plain = text.isascii() and text.isprintable() and text == text.strip() and not looks_wrapped
    return text if is_plain else _wrapped(text)


def mirrors_arguments(tool: Object | None) -> bool:
    return tool is not None and b"x-mcp-header" in b"".join(rawjson.dump(tool.get("inputSchema")))


def _arguments(request: Message) -> Object:
    arguments: Object = rawjson.value(rawjson.open_object(request.params, "arguments"))
    return arguments


def build(request: Message, revision: str, tool: Object | None = None) -> dict[str, str]:
    method = request.method or ""
    headers = {VERSION: _encoded(revision), METHOD: _encoded(method)}
    if (name := rawjson.string(request.params.get(_ROUTED_BY.get(method, "")))) is not None:
        headers[NAME] = _encoded(name)
    if tool and mirrors_arguments(tool):
        from mcp.shared import inbound

        schema = rawjson.value(tool["inputSchema"])
        if inbound.find_invalid_x_mcp_header(schema) is None:
            with suppress(UnicodeEncodeError):  # half a character has no header; the server will say so
                headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), _arguments(request))
    return headers


def check(request: Message, headers: Mapping[str, str]) -> Message | None:
    """Return the error for a stateless request whose headers and body disagree, or None."""
    if missing := [
        key for key in (revisions.META_VERSION, revisions.META_CAPABILITIES) if key not in request.meta
    ]:
        return Message.error(request.id, Code.INVALID_PARAMS, f"params._meta lacks {' and '.join(missing)}")
    name = rawjson.string(request.params.get(_NAMED_BY.get(request.method or "", "")))
    if headers.get(VERSION, "") != request.stateless_revision:
        wrong = VERSION
    elif headers.get(METHOD) != request.method:
        wrong = METHOD
    elif name is not None and headers.get(NAME) not in (_encoded(name), _wrapped(name)):
        wrong = NAME
    else:
        return None
    return Message.error(request.id, Code.HEADER_MISMATCH, f"The {wrong} header does not match the body")


def check_arguments(request: Message, headers: Mapping[str, str], tool: Object | None) -> Message | None:
    if not (tool and mirrors_arguments(tool)):
        return None
    from mcp.shared import inbound

    refusal = inbound.validate_mcp_param_headers(
        rawjson.value(tool["inputSchema"]), _arguments(request), headers
    )
    return Message.error(request.id, Code.HEADER_MISMATCH, refusal.message) if refusal else None
