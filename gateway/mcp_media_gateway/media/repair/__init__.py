"""Lossless repairs. This file takes a block through them, and gives it its true label and type.

shapes     members that are misnamed, misplaced or null
encoding   data that is not plain base64
flaws      what is beyond repair
"""

import codecs
import re

from gateway_codecs import essence, is_text, reconcile, sniff
from gateway_codecs.labels import SVG, UNKNOWN_TYPE
from mcp_media_gateway.media import blocks
from mcp_media_gateway.media.repair import encoding, flaws, shapes
from mcp_media_gateway.media.review import Review
from mcp_media_gateway.media.slot import Kind, Media, Place, Slot
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.telemetry.logs import log_bug

_URL = re.compile(rb"\s*https?:(?:\\?/){2}\S", re.IGNORECASE)
_IS_LOGGABLE = re.compile(r"[\w.+-]{0,20}(/[\w.+-]{1,80})?").fullmatch  # a label may be a whole data: URI


def repair(slot: Slot, review: Review) -> None:
    try:
        _repair(slot, review)
    except Exception as error:  # one block must not cost the others their repair
        log_bug(error)


def _repair(slot: Slot, review: Review) -> None:
    block, kind = slot.block, slot.type
    if kind == "text" and len(block) == 2 and rawjson.is_string(block.get("text")):
        return
    if slot.place is not Place.READ and not slot.is_run and slot.blocks and rawjson.is_string(slot.blocks[0]):
        slot.blocks = [blocks.text(slot.blocks[0])]
        review.record("shape", at=slot, size=rawjson.size(slot.blocks))
        return
    if shapes.reshape_contents(block) if slot.place is Place.READ else shapes.reshape_block(block, kind):
        review.record("shape", at=slot, size=rawjson.size(slot.blocks))
        kind = slot.type
    if slot.place is Place.READ or kind == "resource":
        _repair_contents(slot, slot.body, review)
    elif kind in ("image", "audio", "blob"):
        if flaw := _repair_media(slot, block, kind, review):
            _beyond_repair(slot, flaw, review)
    elif kind == "resource_link" and review.call.policy.content.icons == "strip" and block.pop("icons", None):
        review.record("icons", at=slot, after=rawjson.size(block))


def _repair_contents(slot: Slot, contents: Object, review: Review) -> None:
    label = slot.label
    if not rawjson.is_string(blob := contents.get("blob")):
        if label and ";" not in label and essence(label) == SVG:
            _relabel(contents, label, SVG, review)
        return
    if (decoded := encoding.read(blob)) is None:
        return
    if label and is_text(label) and not decoded.was_plain and not _is_plausible(decoded.payload):
        return  # the text itself, which merely resembles base64
    slot.arrived, slot.arrived_label, payload = blob, label, decoded.payload
    # A file may really hold base64, so here the label too must name what is inside.
    if label and not is_text(label) and (inner := encoding.decoded_again(payload)):
        payload = inner if sniff(inner) == essence(label) else payload
    mime = reconcile(label or decoded.label, payload)
    if not decoded.was_plain or payload is not decoded.payload:
        contents["blob"] = payload
        review.record("base64", mime, at=slot, before=rawjson.size(blob), after=rawjson.size(payload))
    if mime:
        _relabel(contents, label, mime, review)
    slot.media = Media("resource", mime or UNKNOWN_TYPE, payload)


def _is_plausible(payload: Payload) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(payload[:200], final=len(payload) <= 200)
    except UnicodeDecodeError:
        return len(payload) > 200 or sniff(payload) is not None
    return True


def _repair_media(slot: Slot, block: Object, kind: str, review: Review) -> str | None:
    """Returns the flaw of a block that is beyond repair."""
    slot.arrived = data = block.get("data")
    slot.arrived_label = label = slot.label
    if not rawjson.is_string(data):
        return "its data is missing" if data is None else "its data is not a string"
    if _URL.match(rawjson.spelling(data)):
        _link_instead(slot, rawjson.value(data).strip(), review)
        return None
    if (decoded := encoding.read(data)) is None:
        return flaws.why_not_base64(strings.beginning(data, 4000).encode())
    payload = encoding.decoded_again(decoded.payload) or decoded.payload
    found = sniff(payload)
    claimed = label or decoded.label
    mime = (found if claimed == found else _true_label(claimed, found, payload)) or UNKNOWN_TYPE
    true_kind = _kind_for(mime, kind, is_recognised=found is not None)
    if kind != "blob" and (flaw := flaws.of(payload, found, kind)):
        slot.media = Media(true_kind, mime if found else UNKNOWN_TYPE, payload) if decoded.was_plain else None
        return flaw
    if not decoded.was_plain or payload is not decoded.payload:
        block["data"] = payload
        review.record("base64", mime, at=slot, before=rawjson.size(data), after=rawjson.size(payload))
    _relabel(block, label, mime, review)
    slot.media = flaws.examined(true_kind, mime, payload)
    if true_kind != kind:
        slot.blocks = [blocks.binary(true_kind, mime, payload, block)]
        review.record("block", mime, at=slot, was=kind, size=rawjson.size(slot.blocks))
    if slot.media.is_suspect and review.call.policy.content.broken == "pass":
        review.call.record("suspect", mime, applied=False, at=slot, size=rawjson.size(block))
    return None


def _true_label(claimed: str | None, found: str | None, payload: Payload) -> str | None:
    """In an image or audio block, a label of some other kind has no claim to be respected."""
    mime = reconcile(claimed, payload)
    is_media = found is not None and found.startswith(("image/", "audio/"))
    return found if is_media and not essence(mime or "").startswith(("image/", "audio/", "video/")) else mime


def _kind_for(mime: str, kind: str, *, is_recognised: bool) -> Kind:
    named = essence(mime).partition("/")[0] if is_recognised or kind == "blob" else kind
    return "image" if named == "image" and is_recognised else "audio" if named == "audio" else "resource"


def _beyond_repair(slot: Slot, flaw: str, review: Review) -> None:
    slot.flaw = flaw
    if review.call.policy.content.broken == "pass" or review.is_lossless:
        review.call.record("broken", applied=False, at=slot, size=rawjson.size(slot.blocks), cause=flaw)


def _relabel(holder: Object, label: str | None, mime: str, review: Review) -> None:
    if mime != label:
        holder["mimeType"] = mime
        was = label if _IS_LOGGABLE(label or "") else None
        review.record("relabel", mime, was=was, at=holder, size=rawjson.size(holder))


def _link_instead(slot: Slot, url: str, review: Review) -> None:
    mime = essence(label) if (label := slot.label) else None
    slot.blocks = [blocks.link(url, blocks.name_in(url) or "link", mime, None, slot.block)]
    slot.stood_for_data = True
    review.record("url", mime, at=slot, before=len(url), after=rawjson.size(slot.blocks))
