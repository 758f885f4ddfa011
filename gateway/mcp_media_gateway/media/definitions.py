"""What the definition of a server, and of its tools, tells about how its media is used."""

import re
from functools import lru_cache

from mcp_media_gateway.config import Server
from mcp_media_gateway.media.blocks import meta_of
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Json, Object

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_POINTING = re.compile(
    r"(double|right|left|long)?(click|tap|mouse\w*|drag|swipe|hover|touch|press|computer|pointer)(s|es)?"
)
_POINTS = {"coordinate", "coordinates", "coord", "coords", "loc", "location", "point", "position", "pos"}


def clicks_by_coordinates(tools: dict[str, Object]) -> bool:
    """Whether a model aims at this server's screenshots, so that scaling them would make it miss."""
    return any(
        any(map(_POINTING.fullmatch, _words(name))) and _takes_a_point(rawjson.value(tool.get("inputSchema")))
        for name, tool in tools.items()
    )


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _takes_a_point(schema: Json) -> bool:
    if isinstance(schema, list):
        return any(map(_takes_a_point, schema))
    if not isinstance(schema, dict):
        return False
    properties = schema.get("properties")
    if isinstance(properties, dict):
        words = {name: set(_words(name)) for name in properties}
        if {"x", "y"} <= set().union(*words.values()):
            return True
        if any(words[name] & _POINTS and "'array'" in repr(field) for name, field in properties.items()):
            return True
    return any(map(_takes_a_point, schema.values()))


def has_view(tool: Object | None) -> bool:
    """Whether the tool has an MCP Apps view, which reads its results."""
    meta = meta_of(tool or {})
    return "resourceUri" in _ui(tool) or "ui/resourceUri" in meta or "openai/outputTemplate" in meta


def is_for_app_only(tool: Object | None) -> bool:
    return bool(rawjson.value(_ui(tool).get("visibility")) == ["app"])


def _ui(tool: Object | None) -> Object:
    return rawjson.members(meta_of(tool or {}).get("ui")) or {}


@lru_cache(maxsize=256)
def fingerprint(server: Server) -> str:
    """A digest that identifies a server across processes.

    The name is not enough, since many are called `npx`. Credentials are left out, since they may change.
    """
    import hashlib  # it costs `run` most of a megabyte

    to = server.connection
    return hashlib.sha256(ascii((server.name, to.command, to.args, to.cwd, to.url)).encode()).hexdigest()[:16]
