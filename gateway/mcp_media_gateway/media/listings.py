"""What a server says of itself, amended where the gateway adds or strips something."""

import re

from gateway_codecs import ocr
from mcp_media_gateway.call import Call
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import parameters
from mcp_media_gateway.media.definitions import fingerprint
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object

READ_STORED = "read_stored"
LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}

_LONG_BYTES = 1 << 20
_CODEX = "codex-mcp-client"
_CLAUDE_CODE = "claude-code"

_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
_RECTANGLE = {"type": "object", "properties": dict.fromkeys(("x", "y", "width", "height"), _NUMBER)}


def _read_stored_tool(name: str, call: Call) -> Object:
    """The definition of `read_stored`.

    Every request to the model repeats it, so it is short and lists only what this client can use.
    """
    policy = call.conversation.server.policy_for(READ_STORED)
    has_documents = policy.content.documents
    can_use_pictures = policy.takes_pictures or (policy.content.ocr and ocr.is_installed())
    arguments = (
        ("uri", _TEXT, None, True),
        ("find", _TEXT, "Words to search for", True),
        ("page", _NUMBER, "Page of its text, from 1", True),
        ("last_page", _NUMBER, None, True),
        ("member", _TEXT, "A file inside it", has_documents),
        ("sql", _TEXT, "One DuckDB SELECT over a table or JSON; the first table is `data`", has_documents),
        ("picture", _NUMBER, "N of a [Picture N] mark", has_documents and can_use_pictures),
        ("show", _NUMBER, "Page or frame to see", can_use_pictures),
        ("tile", _NUMBER, None, can_use_pictures),
        ("region", _RECTANGLE, "Pixels to zoom in on", can_use_pictures),
        (
            "seconds",
            {"type": "number"},
            "Moment of a recording",
            policy.takes_pictures or policy.speech.transcribe,
        ),
    )
    properties = {
        key: schema | {"description": about} if about else schema
        for key, schema, about, is_usable in arguments
        if is_usable
    }
    return {
        "name": name,
        "description": "Read a file or text by its media-gateway:// URI. Give only the arguments needed.",
        "inputSchema": {"type": "object", "properties": properties, "required": ["uri"]},
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    }


def is_long(message: Message, call: Call) -> bool:
    """Whether amending this list could hold up other messages."""
    return call.method in LISTS and message.size > _LONG_BYTES


def amend(message: Message, call: Call) -> None:
    if call.method not in LISTS and call.method not in ("initialize", "server/discover"):
        return
    if message.method is None and "result" in message.body:
        result = rawjson.open_object(message.body, "result")
        is_tools = call.method == "tools/list"
        changes = {
            "parameter": is_tools and _offer_files(result, call),
            "schema": is_tools and _drop_output_schemas(result, call),
            "icons": call.policy.content.icons == "strip" and _strip_icons(result, call),
        }
        for kind in filter(changes.get, changes):
            call.record(kind, before=message.size, after=rawjson.size(message.body))
        # These additions are not logged as changes, since they say nothing of the server's media.
        if is_tools:
            is_added = _add_tool(result, call)
        else:
            is_added = call.method not in LISTS and _declare_capabilities(result, call)
        if is_added or any(changes.values()):
            message.edited()
    elif call.method in LISTS and message.error_code == Code.METHOD_NOT_FOUND and adds_capability(call):
        message.become(Message.result(message.id, own_list(call)))


def adds_resources(call: Call) -> bool:
    return any(policy.may_store for policy in call.conversation.server.policies)


def adds_tool(call: Call) -> bool:
    return any(policy.links.tool for policy in call.conversation.server.policies)


def tool_name(call: Call) -> str:
    """The name under which `read_stored` is listed.

    Agent frameworks refuse two servers with one tool name, and a server's own tool keeps its name.
    """
    is_plain = _wants_plain_name(call) and not call.conversation.server_facts.known_tool(READ_STORED)
    return READ_STORED if is_plain or call.conversation.is_merged else _unique_name(call)


def _wants_plain_name(call: Call) -> bool:
    return any(policy.links.tool is True for policy in call.conversation.server.policies)


def _unique_name(call: Call) -> str:
    return f"gw{fingerprint(call.conversation.server)[:6]}_{READ_STORED}"


def may_be_own_tool(name: str) -> bool:
    """Whether this names `read_stored`, under any prefix, since another replica may have listed it."""
    return name.endswith(READ_STORED) and bool(re.fullmatch(rf"(gw[0-9a-f]{{6}}_)?{READ_STORED}", name))


def adds_capability(call: Call) -> bool:
    """Whether the gateway has declared the capability behind this list."""
    if call.method == "tools/list":
        return adds_tool(call)
    return call.method != "prompts/list" and adds_resources(call)


def own_list(call: Call) -> Object:
    listed = [_read_stored_tool(tool_name(call), call)] if call.method == "tools/list" else []
    return call.complete({LISTS[call.method or ""]: listed}, cacheable=True)


def _declare_capabilities(result: Object, call: Call) -> bool:
    facts = call.conversation.server_facts
    missing = {
        "resources": not facts.has_resources and adds_resources(call),
        "tools": not facts.has_tools and adds_tool(call),
    }
    added: Object = {name: {} for name in missing if missing[name]}
    if added:
        result["capabilities"] = {**rawjson.open_object(result, "capabilities"), **added}
    return bool(added)


def _tools(result: Object) -> list[tuple[str, Object]]:
    tools = (tool for tool in rawjson.open_objects(result, "tools") if type(tool) is dict)
    return [(rawjson.string(tool.get("name")) or "", tool) for tool in tools]


def _add_tool(result: Object, call: Call) -> bool:
    """Add `read_stored` to a page of the tool list, if it belongs on this one.

    A unique name goes on the first page. The plain name goes on the last, when the server's own are known.
    """
    cursor = rawjson.string(call.params.get("cursor"))
    # Many clients take "" for the end, though it is a cursor.
    is_last = not rawjson.string(result.get("nextCursor")) and cursor != ""
    is_its_page = is_last if _wants_plain_name(call) else cursor is None
    if not (adds_tool(call) and is_its_page):
        return False
    is_taken = call.conversation.server_facts.known_tool(READ_STORED)
    name = _unique_name(call) if is_taken else tool_name(call)
    result["tools"] = rawjson.with_item(result.get("tools"), _read_stored_tool(name, call))
    return True


def _offer_files(result: Object, call: Call) -> bool:
    server = call.conversation.server
    if not any(policy.files.references or policy.files.folders for policy in server.policies):
        return False
    policies = ((server.policy_for(name), tool) for name, tool in _tools(result))
    return sum(policy.may_store and parameters.advertise(tool, policy.files) for policy, tool in policies) > 0


def may_drop_data(policy: Policy, call: Call) -> bool:
    """Whether a tool's results may lose `structuredContent`, though it has an output schema."""
    return policy.content.structured == "hides_content" or (
        call.client_name == _CLAUDE_CODE and policy.limits.data_bytes > 0
    )


def _drop_output_schemas(result: Object, call: Call) -> bool:
    """Remove the output schemas of tools whose results may lose their data.

    Every client but Codex refuses a result without data from a tool that has an output schema.
    """
    server = call.conversation.server
    if call.client_name == _CODEX or not any(may_drop_data(policy, call) for policy in server.policies):
        return False
    tools = (tool for name, tool in _tools(result) if may_drop_data(server.policy_for(name), call))
    return sum(tool.pop("outputSchema", None) is not None for tool in tools) > 0


def _strip_icons(result: Object, call: Call) -> bool:
    holders = [
        rawjson.open_object(result, "serverInfo"),
        rawjson.open_object(rawjson.open_object(result, "_meta"), revisions.META_SERVER),
        *rawjson.open_objects(result, LISTS.get(call.method or "", "")),
    ]
    return sum(type(holder) is dict and holder.pop("icons", None) is not None for holder in holders) > 0
