"""Giving the model the meaning of a file. A new kind of file is a converter's file and a row here.

job      what a converter is, what it is given and what it gives
budgets  how much text, and how many pictures and bytes, each file of a result may take
paging   text a page at a time, which `text` reads from the store
link     which blocks cannot leave as they are, and what stands for them
runner   carries a plan out: stores the original, writes the note, logs and handles failure

Each of the other files is one converter.
"""

from typing import NamedTuple

from gateway_codecs import essence
from gateway_codecs.labels import SVG
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media.conform import allows
from mcp_media_gateway.media.convert import link
from mcp_media_gateway.media.convert.audio import AUDIO
from mcp_media_gateway.media.convert.document import DOCUMENT
from mcp_media_gateway.media.convert.image import IMAGE
from mcp_media_gateway.media.convert.job import Converter, Facts
from mcp_media_gateway.media.convert.offer import OFFER
from mcp_media_gateway.media.convert.speech import SPEECH
from mcp_media_gateway.media.convert.video import VIDEO
from mcp_media_gateway.media.slot import Place, Slot

__all__ = ["CONVERTERS", "Facts", "Plan", "is_unmeasured", "plan"]

CONVERTERS = (IMAGE, AUDIO, DOCUMENT, VIDEO, SPEECH, OFFER)


class Plan(NamedTuple):
    converters: tuple[Converter, ...] = ()
    linked: str | None = None
    """Why the block itself cannot leave."""
    is_sure_to_replace: bool = False


def plan(slot: Slot, facts: Facts, policy: Policy, revision: str) -> Plan | None:
    """What a repaired block still needs. Pure."""
    if slot.place is Place.READ:
        return None
    if slot.flaw:
        return Plan() if policy.content.broken == "note" else None
    if not (media := slot.media):
        is_text = slot.type == "resource" and slot.text is not None
        is_linked = is_text and link.is_linked(slot.label or "", policy, as_text=True)
        return Plan(linked=link.NOT_TAKEN) if is_linked else None
    if slot.place is Place.SAMPLING:
        facts = facts._replace(is_allowed=allows(media.kind, slot.place, revision))
    linked = link.reason(media, facts, policy)
    needed = [
        each for each in CONVERTERS if not (linked and each.replaces) and each.is_needed(media, facts, policy)
    ]
    is_sure = any(each.is_sure_to_replace(media, facts, policy) for each in needed)
    return Plan(tuple(needed), linked, is_sure) if needed or linked else None


def is_unmeasured(slot: Slot, policy: Policy) -> bool:
    """Whether only a decoder can tell the size of an image that may be past a limit."""
    media, images = slot.media, policy.images
    if not media or media.kind != "image" or media.header or slot.flaw or media.mime == SVG:
        return False
    may_pass = essence(media.mime) in images.formats or not images.transcode
    return may_pass and bool(images.max_edge or images.max_pixels or images.min_edge)
