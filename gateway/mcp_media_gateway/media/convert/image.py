"""An image that the client or its API would refuse becomes one that it takes, or tiles."""

import math
from collections.abc import Set
from typing import NamedTuple

import msgspec

from gateway_codecs import CodecError, Damaged, ImageHeader, Picture, Region, essence
from gateway_codecs.tiling import is_long, tile_regions
from mcp_media_gateway.config.settings import Images, Policy
from mcp_media_gateway.media import blocks, codecs, notes
from mcp_media_gateway.media.convert.job import Converter, Facts, Job, Outcome, Part, least_of
from mcp_media_gateway.media.listings import READ_STORED, tool_name
from mcp_media_gateway.media.slot import Media
from mcp_media_gateway.protocol.payload import decoded_size, encoded_size

_LARGEST_EDGE = 8000  # what model APIs refuse beyond, even where geometry is to be kept
_LARGEST_TILE = 2000


class Geometry(NamedTuple):
    max_edge: int
    in_tiles: bool = False


def geometry(header: ImageHeader, images: Images, clicks: bool) -> Geometry:
    edge = _edge_for(header.width, header.height, images)
    if not 0 < edge < max(header.width, header.height):
        return Geometry(edge)
    if images.transcode and images.max_tiles != 1 and is_long(header.width, header.height):
        return Geometry(tile_edge(images), in_tiles=True)
    is_kept = clicks if images.keep_geometry == "auto" else images.keep_geometry
    return Geometry(max(edge, _LARGEST_EDGE) if is_kept else edge)


def _edge_for(width: int, height: int, images: Images) -> int:
    by_area = math.isqrt(images.max_pixels * max(width, height) // min(width, height))
    return least_of(images.max_edge, by_area)


def tile_edge(images: Images) -> int:
    return least_of(images.max_edge, math.isqrt(images.max_pixels), _LARGEST_TILE)


def takes_pictures(policy: Policy) -> bool:
    return {"*/*", "image/*"}.isdisjoint(policy.content.link_types)


def is_too_large(size: int, header: ImageHeader | None, facts: Facts, images: Images) -> bool:
    edge = geometry(header, images, facts.clicks).max_edge if header else 0
    return 0 < images.max_bytes < encoded_size(size) or bool(header and 0 < edge < max(header[:2]))


def _is_unfit(mime: str, size: int, header: ImageHeader | None, facts: Facts, images: Images) -> bool:
    return images.transcode and (
        facts.must_shrink
        or essence(mime) not in images.formats
        or is_too_large(size, header, facts, images)
        or bool(header and (min(header[:2]) < images.min_edge or (header.animated and not images.animated)))
    )


def _must_change(media: Media, facts: Facts, policy: Policy) -> bool:
    size = len(media.payload)
    return media.kind == "image" and _is_unfit(media.mime, size, media.header, facts, policy.images)


def _is_needed(media: Media, facts: Facts, policy: Policy) -> bool:
    is_checked = (media.is_suspect or policy.images.verify) and policy.content.broken == "note"
    return _must_change(media, facts, policy) or (media.kind == "image" and is_checked)


def _reads(mime: str, policy: Policy) -> tuple[Set[str], ...]:
    is_picture = essence(mime).startswith("image/") and takes_pictures(policy)
    return ({"show", "tile"}, {"show", "region"}) if is_picture else ()


async def _run(job: Job) -> Outcome | None:
    call, payload = job.call, await job.payload()
    images, pixels = call.policy.images, call.policy.limits.pixels
    if not (job.part or _is_unfit(job.mime, job.size, job.header, job.facts, images)):
        await _verify(job)
        return None
    header = job.header or await codecs.in_worker(call, codecs.images.probe, payload, max_pixels=pixels)
    if job.part:
        return await _zoom(job, job.part, header)
    edge, in_tiles = geometry(header, images, job.facts.clicks)
    if in_tiles:
        return await _tiles(job, header, edge)
    picture = await codecs.in_worker(call, codecs.images.fit, payload, limits=job.image_limits(edge))
    source = f"{essence(job.mime)} {header.width}x{header.height} ({notes.amount(job.size)})"
    target = f"{picture.mime} {picture.width}x{picture.height} ({notes.amount(len(picture.data))})"
    note = f"This image was converted from {source} to {target}.{notes.about(picture)}{_frames(picture)}"
    return Outcome("convert_image", [blocks.picture(picture)], note)


async def _verify(job: Job) -> None:
    """Only damage counts: a picture that was merely not checked is better passed than linked."""
    payload, pixels = await job.payload(), job.call.policy.limits.pixels
    try:
        await codecs.in_worker(job.call, codecs.images.verify, payload, max_pixels=pixels)
    except CodecError as error:
        if isinstance(error, Damaged):
            raise


async def _tiles(job: Job, header: ImageHeader, edge: int) -> Outcome:
    call, images = job.call, job.call.policy.images
    total = len(tile_regions(header.width, header.height, edge))
    shown = await codecs.in_worker(
        call,
        codecs.images.tiles,
        await job.payload(),
        limits=job.image_limits(edge),
        count=least_of(images.max_tiles, total, job.budget.pictures),
        total_bytes=decoded_size(least_of(job.budget.bytes, images.tiles_bytes)),
    )
    axis, way = ("y", "top to bottom") if header.height > header.width else ("x", "left to right")
    factors = [notes.factor(tile) for tile in shown]
    starts = ", ".join(str(getattr(tile.region, axis)) for tile in shown)
    note = (
        f"This {header.width}x{header.height} image was cut into {total} tiles that overlap, {way}. "
        f"They start at {axis} = {starts}."
    )
    if set(factors) != {"1"}:
        each = factors[0] if len(set(factors)) == 1 else f"{', '.join(factors)} in turn"
        note += f" They are scaled down: multiply x and y by {each}, then add the start."
    if len(shown) < total:
        note += f" Only the first {len(shown)} {'is' if len(shown) == 1 else 'are'} shown. For the rest, "
        if not call.policy.links.tool:
            note += "ask the server for that part alone, or crop the original."
        elif edge == tile_edge(call.conversation.server.policy_for(READ_STORED).images):
            note += f"call {tool_name(call)} with tile {len(shown) + 1} to {total}."
        else:
            note += f"call {tool_name(call)} with a region."
    remarks = "".join(f" {remark}" for remark in shown[0].remarks)
    return Outcome("tile", [*map(blocks.picture, shown)], note + remarks + _frames(shown[0]))


async def _zoom(job: Job, part: Part, header: ImageHeader) -> Outcome:
    images = job.call.policy.images
    tiles = tile_regions(header.width, header.height, tile_edge(images))
    if part.tile and part.tile > len(tiles):
        raise CodecError(f"there is no tile {part.tile}: the last is {len(tiles)}")
    region = tiles[part.tile - 1] if part.tile else region_of(part)
    width, height = map(min, header[:2], region[2:]) if region else header[:2]
    picture = await codecs.in_worker(
        job.call,
        codecs.images.fit,
        await job.payload(),
        limits=job.image_limits(_edge_for(width, height, images)),
        region=region,
        frame=(part.show or 1) - 1,
    )
    frames = f" It has {picture.frames_dropped + 1} pages or frames, for show." * bool(picture.frames_dropped)
    note = f"{notes.region(picture, 'original')} Zoom in by region or tile (1 to {len(tiles)}).{frames}"
    return Outcome("convert_image", [blocks.picture(picture)], note)


def region_of(part: Part) -> Region | None:
    return Region(*msgspec.structs.astuple(part.region)) if part.region else None


def _frames(picture: Picture) -> str:
    return f" {picture.frames_dropped} further frames or pages were left out." * bool(picture.frames_dropped)


IMAGE = Converter(_is_needed, _run, _reads, replaces=True, is_sure_to_replace=_must_change)
