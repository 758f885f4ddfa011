"""Lossless repairs. This file takes a block through them, and gives it its true label and type.

shapes     members that are misnamed, misplaced or null
encoding   data that is not plain base64
flaws      what is beyond repair
"""

import codecs
import re

from msgspec.structs import replace

from gateway_codecs import essence, is_text, reconcile, sniff
from gateway_codecs.labels import SVG, UNKNOWN_TYPE
from mcp_media_gateway.media import blocks, whole_block
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.find.repair import encoding, flaws, shapes
from mcp_media_gateway.media.values import Block, File, Kind, Place
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.telemetry.logs import log_bug

_URL = re.compile(rb"\s*https?:(?:\\?/){2}\S", re.IGNORECASE)
_IS_LOGGABLE = re.compile(r"[\w.+-]{0,20}(/[\w.+-]{1,80})?").fullmatch  # a label may be a whole data: URI


def repair(block: Block, draft: Draft) -> Block:
    """The block as the server meant it, with its file. Its JSON is mended in place."""
    try:
        return _repair(block, draft)
    except Exception as error:  # one block must not cost the others their repair
        log_bug(error)
        return block


def _repair(block: Block, draft: Draft) -> Block:
    members, kind, is_read = block.members, block.type, block.place is Place.READ
    if block.run or (kind == "text" and len(members) == 2 and rawjson.is_string(members.get("text"))):
        return block
    if not is_read and rawjson.is_string(block.json):
        draft.record("shape", at=block.number, size=rawjson.size(block.json))
        return replace(block, json=blocks.text(block.json))
    is_reshaped = shapes.reshape_contents(members) if is_read else shapes.reshape_block(members, kind)
    if (is_read and draft.call.policy.content.lift and text_as_blob(members)) or is_reshaped:
        draft.record("shape", at=block.number, size=rawjson.size(members))
        block = replace(block, annotations=members.get("annotations"))
        kind = block.type
    if is_read or kind == "resource":
        return _repair_contents(block, draft)
    if kind in ("image", "audio", "blob"):
        return _repair_media(block, kind, draft)
    if kind == "resource_link" and draft.call.policy.content.icons == "strip" and members.pop("icons", None):
        draft.record("icons", at=block.number, after=rawjson.size(members))
    return block


def text_as_blob(contents: Object) -> bool:
    """Base64 under `text` becomes a blob, if its bytes are of the binary type that its label names."""
    label, text = rawjson.string(contents.get("mimeType")), contents.get("text")
    if (
        not label
        or is_text(label)
        or essence(label) == SVG
        or "blob" in contents
        or not rawjson.is_string(text)
    ):
        return False
    decoded = encoding.read(text)
    if not (
        decoded and sniff(decoded.payload) and reconcile(label, decoded.payload) in (label, essence(label))
    ):
        return False
    del contents["text"]
    contents["blob"] = decoded.payload
    return True


def _repair_contents(block: Block, draft: Draft) -> Block:
    contents, label = block.body, block.label
    if not rawjson.is_string(blob := contents.get("blob")):
        if label and ";" not in label and essence(label) == SVG:
            _relabel(block, label, SVG, draft)
        return block
    if (decoded := encoding.read(blob)) is None:
        return block
    if label and is_text(label) and not decoded.was_plain and not _is_plausible_content(decoded.payload):
        return block  # the text itself, which merely resembles base64
    payload = decoded.payload
    # A file may really hold base64, so here the label too must name what is inside.
    if label and not is_text(label) and (inner := encoding.decoded_again(payload)):
        payload = inner if sniff(inner) == essence(label) else payload
    mime = reconcile(label or decoded.label, payload)
    if not decoded.was_plain or payload is not decoded.payload:
        contents["blob"] = payload
        draft.record("base64", mime, at=block.number, before=rawjson.size(blob), after=rawjson.size(payload))
    if mime:
        _relabel(block, label, mime, draft)
    file = File(
        mime=mime or UNKNOWN_TYPE,
        size=len(payload),
        place=block.place,
        data=payload,
        name=blocks.name_of(block.members),
        source=None if blocks.is_nameless(uri := block.uri) else uri,
        block=block.members,
    )
    return replace(block, file=file, arrived=(blob, label))


def _is_plausible_content(payload: Payload) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(payload[:200], final=len(payload) <= 200)
    except UnicodeDecodeError:
        return len(payload) > 200 or sniff(payload) is not None
    return True


def _repair_media(block: Block, kind: str, draft: Draft) -> Block:
    members, label = block.members, block.label
    if not rawjson.is_string(data := members.get("data")):
        return _beyond_repair(
            block, "its data is missing" if data is None else "its data is not a string", draft
        )
    if _URL.match(rawjson.escaped(data)):
        return _link_instead(block, rawjson.value(data).strip(), draft)
    if (decoded := encoding.read(data)) is None:
        return _beyond_repair(block, flaws.why_not_base64(strings.beginning(data, 4000).encode()), draft)
    payload = encoding.decoded_again(decoded.payload) or decoded.payload
    found = sniff(payload)
    claimed = label or decoded.label
    mime = (found if claimed == found else _true_label(claimed, found, payload)) or UNKNOWN_TYPE
    true_kind = _kind_for(mime, kind, is_recognised=found is not None)
    if kind != "blob" and (flaw := flaws.of(payload, found, kind)):
        file = File(
            mime=mime if found else UNKNOWN_TYPE,
            size=len(payload),
            place=block.place,
            data=payload,
            block=members,
        )
        return _beyond_repair(block, flaw, draft, file if decoded.was_plain else None)
    if not decoded.was_plain or payload is not decoded.payload:
        members["data"] = payload
        draft.record("base64", mime, at=block.number, before=rawjson.size(data), after=rawjson.size(payload))
    _relabel(block, label, mime, draft)
    if true_kind != kind:
        members = blocks.binary(true_kind, mime, payload, members)
        draft.record("block", mime, at=block.number, was=kind, size=rawjson.size(members))
    name = blocks.name_of(members) if len(members) > 3 else None
    file = File(
        mime=mime,
        size=len(payload),
        place=block.place,
        data=payload,
        name=name,
        block=members,
        kind=true_kind,
    )
    file = flaws.examined(file)
    if file.is_suspect and draft.call.policy.content.broken == "pass":
        draft.call.record("suspect", mime, applied=False, at=block.number, size=rawjson.size(members))
    return replace(block, json=members, file=file, arrived=(data, label))


def _true_label(claimed: str | None, found: str | None, payload: Payload) -> str | None:
    """The true type of an image or audio block. Media bytes overrule a label that is not for media."""
    mime = reconcile(claimed, payload)
    is_media = found is not None and found.startswith(("image/", "audio/"))
    return found if is_media and not essence(mime or "").startswith(("image/", "audio/", "video/")) else mime


def _kind_for(mime: str, kind: str, *, is_recognised: bool) -> Kind:
    named = essence(mime).partition("/")[0] if is_recognised or kind == "blob" else kind
    if named == "image" and is_recognised:
        return "image"
    return "audio" if named == "audio" else "resource"


def _beyond_repair(block: Block, flaw: str, draft: Draft, file: File | None = None) -> Block:
    """Mark a block as broken. Without `file`, its data is stored as it came, or else the whole block."""
    if draft.call.policy.content.broken == "pass" or draft.is_for_server:
        draft.call.record("broken", applied=False, at=block.number, size=rawjson.size(block.json), cause=flaw)
        return block
    data = block.members.get("data")
    if not file and block.members.keys() <= {"type", "mimeType"}:
        file = File(mime=UNKNOWN_TYPE, size=0, place=block.place, block=block.members)
    file = file or whole_block.file_of(block, data if rawjson.is_string(data) else None, "text/plain")
    file = replace(file, kind="audio" if block.type == "audio" else "image", flaw=flaw)
    return replace(block, file=file, arrived=(data, block.label))


def _relabel(block: Block, label: str | None, mime: str, draft: Draft) -> None:
    if mime != label:
        holder = block.body
        holder["mimeType"] = mime
        was = label if _IS_LOGGABLE(label or "") else None
        draft.record("relabel", mime, was=was, at=block.number, size=rawjson.size(holder))


def _link_instead(block: Block, url: str, draft: Draft) -> Block:
    mime = essence(label) if (label := block.label) else None
    link = blocks.link(url, blocks.name_in(url) or "link", mime, None, block.members)
    draft.record("url", mime, at=block.number, before=len(url), after=rawjson.size(link))
    return replace(block, json=link, was_url_in_data=True)
