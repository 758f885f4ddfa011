"""Turns pictures in embedded blobs into image blocks, since many clients show a model no blob."""

import math

from msgspec.structs import replace

from gateway_codecs import sniff
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks
from mcp_media_gateway.media.client import Program
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.find.repair import flaws
from mcp_media_gateway.media.values import Block, File, Place
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.payload import Payload


def skips_up_to(_policy: Policy, _has_data: bool) -> float:
    return math.inf


def applies(draft: Draft) -> bool:
    policy = draft.call.policy
    return policy.content.lift and any(_is_picture(file, policy) for file in draft.files)


async def run(draft: Draft) -> None:
    draft.replace({block: [_with_pictures(block, draft)] for block in draft.blocks if block.files})


def _with_pictures(block: Block, draft: Draft) -> Block:
    def lift(file: File) -> File:
        if block.is_widget or (picture := lifted(file, draft.call.policy)) is file:
            return file
        draft.record("lift", file.mime, at=block.number, size=rawjson.size(picture.block))
        return picture

    found = tuple(map(lift, block.found))
    if not block.file or (picture := lift(block.file)) is block.file:
        return replace(block, found=found)
    if draft.client.program is Program.VIEW:  # the view reads the blob
        return replace(block, file=None, found=(picture, *found))
    return replace(block, json=picture.block, file=picture, found=found)


def lifted(file: File, policy: Policy) -> File:
    """The file in an image block, if it is a picture in a blob. Otherwise the file itself."""
    if not (policy.content.lift and _is_picture(file, policy)):
        return file
    assert file.block and isinstance(file.data, Payload)
    image = blocks.binary("image", file.mime, file.data, file.block)
    block = blocks.with_source(image, rawjson.open_object(file.block, "resource"))
    return flaws.examined(replace(file, kind="image", block=block))


def _is_picture(file: File, policy: Policy) -> bool:
    is_blob = file.kind == "resource" and file.block is not None and not (file.flaw or file.is_text)
    if not (is_blob and file.place is Place.RESULT and file.type.startswith("image/")):
        return False
    return (policy.images.transcode or file.type in policy.images.formats) and bool(sniff(file.data or b""))
