"""Before 2026-07-28 structured output is an object. Anything else is wrapped as `{result: …}` (SEP 2106)."""

from mcp_media_gateway.call import Call
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Json, Object

_DATA_KEYWORDS = ("const", "default", "enum", "examples")
_SCHEMA_MAP_KEYWORDS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_MAX_TOOLS = 10_000


class Outputs:
    def __init__(self) -> None:
        self._wrapped: set[str | None] = set()

    def wrap(self, result: Object, call: Call) -> bool:
        """Wrap a result's output or output schemas, and return whether it changed."""
        if call.method == "tools/list":
            return self.wrap_schemas(result)
        if call.method != "tools/call" or "structuredContent" not in result:
            return False
        output = result["structuredContent"]
        if call.tool not in self._wrapped and (type(output) is dict or rawjson.opener(output) == b"{"):
            return False
        result["structuredContent"] = {"result": output}
        return True

    def wrap_schemas(self, page: Object) -> bool:
        tools = rawjson.open_objects(page, "tools")
        return sum(self._wrap_schema(tool) for tool in tools if type(tool) is dict) > 0

    def _wrap_schema(self, tool: Object) -> bool:
        name, schema = rawjson.string(tool.get("name")), rawjson.members(tool.get("outputSchema"))
        if schema is None or rawjson.string(schema.get("type")) == "object":
            self._wrapped.discard(name)
            return False
        if len(self._wrapped) < _MAX_TOOLS:
            self._wrapped.add(name)
        dialect = {"$schema": schema.pop("$schema")} if "$schema" in schema else {}
        inner = {"result": _with_moved_refs(rawjson.value(schema))}
        tool["outputSchema"] = {**dialect, "type": "object", "properties": inner, "required": ["result"]}
        return True


def _with_moved_refs(schema: Json) -> Json:
    """Point a schema's references to itself at its new place. Those under an `$id` need no change."""
    if isinstance(schema, list):
        return [_with_moved_refs(each) for each in schema]
    if not isinstance(schema, dict) or not str(schema.get("$id", "#")).startswith("#"):
        return schema
    for key, member in schema.items():
        if key in ("$ref", "$dynamicRef") and isinstance(member, str) and member.partition("/")[0] == "#":
            schema[key] = "#/properties/result" + member[1:]
        elif key in _SCHEMA_MAP_KEYWORDS and isinstance(member, dict):
            schema[key] = {name: _with_moved_refs(each) for name, each in member.items()}
        elif key not in _DATA_KEYWORDS:
            schema[key] = _with_moved_refs(member)
    return schema
