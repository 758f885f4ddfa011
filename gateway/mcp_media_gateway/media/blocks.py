"""Building content blocks. `like` is the block that one replaces."""

import re
import zlib
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from msgspec import Raw

from gateway_codecs import extension
from mcp_media_gateway.media.values import Kind
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json, Object
from mcp_media_gateway.system.pipes import Buffer

SYNTHETIC_SCHEME = "attachment:///"
SOURCE = "mcp-media-gateway/source"
_LETTER = re.compile(r"\\(?:u(?!00[0-7]|[dD][89a-fA-F])(....)|\\)")
_CONTENT_KEYS = ("type", "data", "mimeType", "text", "resource", "blob")
LINK_KEYS = ("uri", "name", "title", "description", "size", "icons")


def carried_over(block: Mapping[str, Json]) -> Object:
    """Annotations, `_meta` and unknown fields, which stay with whatever a block becomes."""
    is_link = rawjson.string(block.get("type")) == "resource_link"
    dropped = _CONTENT_KEYS + (LINK_KEYS if is_link else ())
    return {key: member for key, member in block.items() if key not in dropped}


def with_source(block: Object, source: Object) -> Object:
    """Record a resource's URI or a link's name in `_meta`, since the new block has no field for them."""
    if facts := {key: member for key, member in source.items() if key not in _CONTENT_KEYS}:
        return block | {"_meta": meta_of(block) | {SOURCE: facts | _source_of(block)}}
    return block


def meta_of(holder: Object) -> Object:
    return rawjson.members(holder.get("_meta")) or {}


def _source_of(block: Object) -> Object:
    return rawjson.members(meta_of(block).get(SOURCE)) or {}


def _with_rest(block: Object, like: Mapping[str, Json]) -> Object:
    return block | {key: member for key, member in carried_over(like).items() if key not in block}


def text(content: Json, like: Mapping[str, Json] = {}) -> Object:
    return _with_rest({"type": "text", "text": content}, like)


def with_text(block: Object, content: Json) -> Object:
    """A text block or an embedded text, with other text in it."""
    if contents := rawjson.members(block.get("resource")):
        return block | {"resource": contents | {"text": content}}
    return block | {"text": content}


def embedded_text(block: Object, name: str) -> Object:
    """A text block as an embedded resource."""
    return embedded(
        {"uri": SYNTHETIC_SCHEME + name, "mimeType": "text/plain", "text": block.get("text")}, block
    )


def quoted(pieces: Iterable[Buffer]) -> Raw:
    """A string from pieces that are already escaped."""
    return Raw(b"".join([b'"', *pieces, b'"']))


def joined(lines: Iterable[Json]) -> Raw:
    return quoted([b"\\n".join(map(rawjson.escaped, lines))])


def json_text(node: Json) -> Raw:
    """JSON as a string for a model to read, with its letters unescaped and its numbers as written."""
    text = b"".join(rawjson.dump(node)).decode(errors="surrogateescape")
    return joined([_LETTER.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[0], text)])


def heading(uri: str | None) -> str:
    """The first line of a resource that is sent as plain text."""
    return "[Resource]" if (uri or "").startswith("data:") else f"[Resource at {uri}]"


def link(uri: str, name: str, mime: str | None, size: int | None, like: Mapping[str, Json] = {}) -> Object:
    facts = {key: fact for key, fact in (("mimeType", mime), ("size", size)) if fact is not None}
    return _with_rest({"type": "resource_link", "uri": uri, "name": name, **facts}, like)


def binary(kind: Kind, mime: str, payload: Payload, like: Mapping[str, Json] = {}) -> Object:
    if kind != "resource":
        return _with_rest({"type": kind, "data": payload, "mimeType": mime}, like)
    rest = dict(like)
    uri = rest.pop("uri") if rawjson.is_string(like.get("uri")) else synthetic_uri(payload, mime)
    return embedded({"uri": uri, "mimeType": mime, "blob": payload}, rest)


def in_place_of(old: Object, new: Object) -> Object:
    """A converted block, in the old one's form and with its other members."""
    if contents := rawjson.members(old.get("resource")):
        return old | {"resource": contents | {"mimeType": new["mimeType"], "blob": new["data"]}}
    return _with_rest(new, old)


def embedded(contents: Object, like: Mapping[str, Json] = {}) -> Object:
    return _with_rest({"type": "resource", "resource": contents}, like)


def synthetic_uri(content: Json, mime: str | None) -> str:
    """A URI for a resource that lacks one, derived from its content."""
    return f"{SYNTHETIC_SCHEME}{zlib.crc32(rawjson.escaped(content)):08x}{extension(mime)}"


def name_of(block: Object) -> str | None:
    """The file's own name, also once it has been lifted or inlined."""
    source = _source_of(block)
    if (name := name_in(rawjson.string(source.get("name")))) and "." in name:
        return name
    uri = rawjson.string((rawjson.members(block.get("resource")) or block).get("uri", source.get("uri")))
    return None if is_nameless(uri) else name_in(uri)


def is_nameless(uri: str | None) -> bool:
    """Whether the URI gives no file name: it is synthetic, or a `data:` URI."""
    return (uri or "").startswith((SYNTHETIC_SCHEME, "data:"))


def name_in(uri: str | None) -> str | None:
    """The last segment of a URI's path."""
    path = (uri or "")[:2000].partition("#")[0].partition("?")[0]
    return unquote(path.rstrip("/").rpartition("/")[2])[:100] or None
