"""Blocks written in another API's shape, or with nulls, become the MCP block that was meant."""

from msgspec import Raw

from gateway_codecs import has_strong_signature
from mcp_media_gateway.media.blocks import json_text, name_in, synthetic_uri
from mcp_media_gateway.media.find.repair import encoding
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import NULL, Object

_LABEL_KEYS = ("mime_type", "media_type", "mediaType", "mimetype", "MimeType", "mime")
_DATA_KEYS = ("blob", "base64", "text", "url", "uri")
_OPTIONAL_IN_BLOCKS = ("annotations", "_meta", "mimeType", "title", "description", "size", "icons")
_OPTIONAL_IN_ANNOTATIONS = ("audience", "priority", "lastModified")
_OPTIONAL_IN_CONTENTS = ("_meta", "mimeType", "text", "blob")
_TEXT_KEYS = ("data", "content", "value", "message")
_NAMES_FOR_TEXT = ("json", "markdown", "html", "code", "error", "string", "input_text", "output_text")
_NAMES_FOR_FILES = ("pdf", "document", "file", "video", "binary", "attachment")
_KNOWN = ("text", "image", "audio", "resource", "resource_link", "image_url", "blob")


def reshape_block(block: Object, kind: str | None) -> bool:
    """Repair a block's shape in place, and return whether it changed. Unknown types are left alone."""
    if changed := kind not in _KNOWN:
        if (kind := _intended_type(block, kind)) is None:
            return False
        block["type"] = kind
    changed |= _drop_nulls(block, _OPTIONAL_IN_BLOCKS)
    changed |= _drop_nulls(rawjson.open_object(block, "annotations"), _OPTIONAL_IN_ANNOTATIONS)
    if kind == "resource":
        changed |= _nest_contents(block)
        return reshape_contents(rawjson.open_object(block, "resource")) or changed
    if kind == "resource_link":
        changed |= _name_link(block)
    elif kind == "image_url":
        changed |= _unwrap_image_url(block)
    elif kind == "text":
        changed |= _find_text(block)
    else:
        changed |= _unwrap_source(block) or _rename(block, _DATA_KEYS, "data")
    return (kind != "text" and _rename(block, _LABEL_KEYS, "mimeType")) or changed


def _intended_type(block: Object, kind: str | None) -> str | None:
    """The MCP type of a block whose `type` names its content, such as "json" or "pdf"."""
    name = (kind or "").lower()
    if name in _KNOWN:
        return name
    if name in _NAMES_FOR_TEXT or (kind is None and rawjson.is_string(block.get("text"))):
        return "text" if any(key in block for key in ("text", name, *_TEXT_KEYS)) else None
    if name not in _NAMES_FOR_FILES and not (kind is None and "data" in block):
        return None
    if isinstance(block.get("resource"), dict | Raw):
        return "resource"
    holder = rawjson.members(block.get("source")) or block
    if holder is not block and rawjson.string(holder.get("type")) == "text":  # Anthropic's plain document
        block["text"] = rawjson.open_object(block, "source").pop("data", "")
        return "text"
    data = next(
        (holder[key] for key in ("data", "blob", "base64", "url") if rawjson.is_string(holder.get(key))), None
    )
    if data is None:
        return None
    is_labelled = name == "pdf" or any(key in holder for key in ("mimeType", "url", *_LABEL_KEYS))
    is_file = is_labelled or ((found := encoding.read(data)) and has_strong_signature(found.payload))
    return "blob" if is_file else None


def _find_text(block: Object) -> bool:
    if rawjson.is_string(block.get("text")):
        return False
    keys = [key for key in ("text", *_TEXT_KEYS, *_NAMES_FOR_TEXT) if block.get(key, NULL) != NULL]
    found = block.pop(keys[0]) if keys else ""
    block["text"] = found if rawjson.is_string(found) else json_text(found)
    return True


def reshape_contents(contents: Object) -> bool:
    changed = _drop_nulls(contents, _OPTIONAL_IN_CONTENTS)
    if "text" not in contents:
        changed |= _rename(contents, ("data",), "blob")
    changed |= _rename(contents, _LABEL_KEYS, "mimeType")
    content = contents.get("blob", contents.get("text"))
    if rawjson.is_string(content) and not rawjson.is_string(contents.get("uri")):
        contents["uri"] = synthetic_uri(content, rawjson.string(contents.get("mimeType")))
        return True
    return changed


def reshape_result(result: Object, is_stateless: bool) -> bool:
    # Since 2026-07-28, structuredContent may be any JSON value.
    optional = ("isError", "description", "_meta", *(() if is_stateless else ("structuredContent",)))
    return _drop_nulls(result, optional) or result.get("content") == NULL


def _drop_nulls(holder: Object, optional: tuple[str, ...]) -> bool:
    nulls = [key for key in optional if key in holder and holder[key] == NULL]
    for key in nulls:
        del holder[key]
    return bool(nulls)


def _rename(holder: Object, wrong_keys: tuple[str, ...], key: str) -> bool:
    if rawjson.is_string(holder.get(key)):
        return False
    wrong = next((wrong for wrong in wrong_keys if rawjson.is_string(holder.get(wrong))), None)
    if wrong:
        holder[key] = holder.pop(wrong)
    return wrong is not None


def _unwrap_source(block: Object) -> bool:
    """Repair a block in Anthropic's shape."""
    source = {} if "data" in block else rawjson.members(block.get("source")) or {}
    data = source.get("data", source.get("url"))
    if not rawjson.is_string(data):
        return False
    del block["source"]
    block["data"] = data
    block.update(
        {key: source[key] for key in ("mimeType", *_LABEL_KEYS) if key in source and key not in block}
    )
    return True


def _unwrap_image_url(block: Object) -> bool:
    """Repair a block in OpenAI's shape."""
    key = "image_url" if "image_url" in block else "url"
    url = (rawjson.members(block.get(key)) or {"url": block.get(key)}).get("url")
    if not rawjson.is_string(url):
        return False
    del block[key]
    block.update(type="image", data=url)
    return True


def _nest_contents(block: Object) -> bool:
    if "resource" in block or "uri" not in block:
        return False
    keys = ("uri", "mimeType", *_LABEL_KEYS, "text", "blob", "data")
    block["resource"] = {key: block.pop(key) for key in keys if key in block}
    return True


def _name_link(block: Object) -> bool:
    if rawjson.is_string(block.get("name")) or not (uri := rawjson.string(block.get("uri"))):
        return False
    block["name"] = name_in(uri) or uri
    return True
