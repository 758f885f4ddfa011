"""What a tool's input schema says of a parameter: whether it asks for base64, or mentions a path."""

import re
from typing import NamedTuple

from mcp_media_gateway.config.settings import Files
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Json, Object

_MAY_ASK = re.compile(rb'(?i)base.?64|b64|"(?:byte|binary)"')
_BASE64 = r"base[ _-]?64|(?<![a-z])b64"
_NEGATED = rf"(?:\bnot?|n't|\bnever|\bwithout)\W+(?:\w+\W+){{0,2}}(?:{_BASE64})"
_URL_SAFE = r"base[ _-]?64[ _-]?url(?!\w)|(?:url|web)[ _-]?safe"
_PATH_WORDS = r"(?<![a-z])(?:(?:file)?paths?|folders?|dir(?:s|ector(?:y|ies))?|ur[li]s?)(?![a-z])"
_ABOUT_A_FILE = r"(?:names?|type|encoding|format|title|(?<![a-z])id)$"
_FORMATS = ("byte", "binary", "base64", "base64url")
_MAX_ALTERNATIVES = 100
_MAX_DEPTH = 32


class Parameter(NamedTuple):
    name: str
    schemas: list[Object]
    """All the schemas that may apply to it."""
    root: Json
    inherited: str = ""
    """The name and descriptions of the array that holds it."""

    def child(self, key: str | int) -> "Parameter":
        if isinstance(key, str):
            tables = ((_object(each.get("properties")), each) for each in self.schemas)
            found = [table.get(key, each.get("additionalProperties")) for table, each in tables]
            return Parameter(key, _alternatives(found, self.root), self.root)
        found = []
        for each in self.schemas:
            listed = next(
                (items for name in ("prefixItems", "items") if isinstance(items := each.get(name), list)), []
            )
            found.append(listed[key] if key < len(listed) else each.get("items"))
        return Parameter(self.name, _alternatives(found, self.root), self.root, self._words)

    @property
    def _name(self) -> str:
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", self.name[:200]).lower()

    @property
    def _words(self) -> str:
        text = (str(each.get(key, ""))[:2000] for each in self.schemas for key in ("title", "description"))
        return " ".join((self._name, self.inherited, *text)).lower()

    @property
    def _declared(self) -> list[str]:
        return [str(each.get(key)).lower() for each in self.schemas for key in ("contentEncoding", "format")]

    @property
    def asks_for_base64(self) -> bool:
        if self.takes_only_base64:
            return True
        is_choice = any("enum" in each or "const" in each for each in self.schemas)
        if is_choice or re.search(_ABOUT_A_FILE, self._name):
            return False
        return bool(re.search(_BASE64, re.sub(_NEGATED, "", self._words)))

    @property
    def takes_only_base64(self) -> bool:
        return any(each in _FORMATS for each in self._declared)

    @property
    def is_url_safe(self) -> bool:
        return "base64url" in self._declared or bool(re.search(_URL_SAFE, self._words))

    @property
    def mentions_path(self) -> bool:
        return bool(re.search(_PATH_WORDS, re.sub(_URL_SAFE, "", self._words)))

    @property
    def may_be_string(self) -> bool:
        types = [str(each["type"]) for each in self.schemas if "type" in each]
        return not types or any("string" in each for each in types)


def of_tool(tool: Object | None) -> Parameter:
    """The parameter that stands for all of a tool's arguments."""
    root = rawjson.value((tool or {}).get("inputSchema"))
    return Parameter("", _alternatives([root], root), root)


def may_ask_for_base64(tool: Object | None) -> bool:
    return bool(tool and _MAY_ASK.search(b"".join(rawjson.dump(tool.get("inputSchema")))))


def _object(node: Json) -> Object:
    return node if isinstance(node, dict) else {}


def _alternatives(schemas: list[Json], root: Json) -> list[Object]:
    found: list[Object] = []
    while schemas and len(found) < _MAX_ALTERNATIVES:
        if isinstance(schema := schemas.pop(), dict) and not any(schema is each for each in found):
            found.append(schema)
            for key in ("anyOf", "oneOf", "allOf"):
                if isinstance(schema.get(key), list):
                    schemas += schema[key]
            if str(reference := schema.get("$ref")).startswith("#"):
                target = root
                for name in str(reference).split("/")[1:]:
                    target = _object(target).get(name.replace("~1", "/").replace("~0", "~"))
                schemas.append(target)
    return found


def advertise(tool: Object, files: Files) -> bool:
    """Tell the model, in each parameter that asks for base64, what it may give instead."""
    if not ((files.references or files.folders) and may_ask_for_base64(tool)):
        return False
    root = rawjson.value(tool["inputSchema"])
    amended = _amended(tool["inputSchema"], None, root, files, 0)
    if amended is not None:
        tool["inputSchema"] = amended
    return amended is not None


def _amended(
    node: Json, name: str | None, root: Json, files: Files, depth: int, *, holds_properties: bool = False
) -> Json:
    """A copy of the schema with the offers added, or None if nothing changes."""
    if depth > _MAX_DEPTH or not (opened := rawjson.members(node) or rawjson.items(node)):
        return None
    inner = {}
    children = opened.items() if isinstance(opened, dict) else enumerate(opened)
    for key, member in children:
        if holds_properties or key not in ("default", "examples", "const", "enum"):
            property_name = str(key) if holds_properties else None
            is_table = key == "properties" and not holds_properties
            inner[key] = _amended(member, property_name, root, files, depth + 1, holds_properties=is_table)
    changes = {key: member for key, member in inner.items() if member is not None}
    if isinstance(opened, list):
        return [changes.get(index, item) for index, item in enumerate(opened)] if changes else None
    if name is not None and (
        sentence := _offer(Parameter(name, _alternatives([rawjson.value(node)], root), root), files)
    ):
        text = (rawjson.string(opened.get("description")) or "").rstrip()
        changes["description"] = f"{text}{'' if text[-1:] in '.!?' else '.'} {sentence}".lstrip()
        if pattern := rawjson.string(opened.get("pattern")):  # or a client would refuse the reference
            or_path = "|[./\\\\]" if files.folders else ""
            changes["pattern"] = f"(?:{pattern})|^media-gateway://{or_path}"
    return opened | changes if changes else None


def _offer(parameter: Parameter, files: Files) -> str | None:
    if not parameter.may_be_string and any("items" in each for each in parameter.schemas):
        parameter = parameter.child(0)
    if not (parameter.may_be_string and parameter.asks_for_base64):
        return None
    offers = ["a media-gateway:// URI"] if files.references else []
    if files.folders:
        suffix = " followed by ?as=base64" if parameter.mentions_path else ""
        offers.append(f"the path of a file in {' or '.join(files.folders)}{suffix}")
    return f"In place of base64 you may give {', or '.join(offers)}."
