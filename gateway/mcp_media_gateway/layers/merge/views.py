"""A view (MCP Apps) calls its server's tools by the names that it was written with, which have no prefix.

Its client may look that name up in `tools/list` first, as VS Code does.
"""

from mcp_media_gateway.call import Call
from mcp_media_gateway.media.definitions import has_view
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Json, Object

_EXTENSION = "io.modelcontextprotocol/ui"
URI_KEYS = ("ui/resourceUri", "openai/outputTemplate")
"""Where a tool's `_meta` names its view, apart from `ui.resourceUri`."""


def are_shown_by(call: Call) -> bool:
    """Whether the client shows views. Only such a client hides a view's tools from its model."""
    return _EXTENSION in _member(call.client_capabilities, "extensions")


def callable_tools(tools: list[Object]) -> list[Object]:
    """Those of one server's tools that its views may call."""
    return list(filter(_admits_views, tools)) if any(map(has_view, tools)) else []


def for_views_only(tool: Object) -> Object:
    """A copy that the model is not shown, and that opens no view itself."""
    meta = {key: value for key, value in _member(tool, "_meta").items() if key not in URI_KEYS}
    return tool | {"_meta": meta | {"ui": {"visibility": ["app"]}}}


def _admits_views(tool: Object) -> bool:
    visibility = rawjson.items(_member(tool.get("_meta"), "ui").get("visibility"))
    return visibility is None or "app" in map(rawjson.string, visibility)


def _member(node: Json, key: str) -> Object:
    return rawjson.members((rawjson.members(node) or {}).get(key)) or {}
