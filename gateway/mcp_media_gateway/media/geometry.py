"""How large a picture may be for one client."""

import math
from typing import NamedTuple

from gateway_codecs import ImageHeader, ImageLimits, Region
from gateway_codecs.tiling import is_long
from mcp_media_gateway.config.settings import Images, Policy
from mcp_media_gateway.media.client import Client, least_of
from mcp_media_gateway.media.values import Budget, File
from mcp_media_gateway.protocol.payload import decoded_size, encoded_size

STILL_EDGE = 1280

_MAX_EDGE = 8000  # what model APIs refuse beyond, even where geometry is to be kept
_MAX_TILE = 2000


class Geometry(NamedTuple):
    max_edge: int
    in_tiles: bool = False


def of(header: ImageHeader, images: Images, uses_coordinates: bool) -> Geometry:
    edge = edge_for(header.width, header.height, images)
    if not 0 < edge < max(header.width, header.height):
        return Geometry(edge)
    if images.transcode and images.max_tiles != 1 and is_long(header.width, header.height):
        return Geometry(tile_edge(images), in_tiles=True)
    is_kept = uses_coordinates if images.keep_geometry == "auto" else images.keep_geometry
    return Geometry(max(edge, _MAX_EDGE) if is_kept else edge)


def edge_for(width: int, height: int, images: Images) -> int:
    by_area = math.isqrt(images.max_pixels * max(width, height) // min(width, height))
    return least_of(images.max_edge, by_area)


def tile_edge(images: Images) -> int:
    return least_of(images.max_edge, math.isqrt(images.max_pixels), _MAX_TILE)


def tile(tiles: list[Region], number: int) -> Region:
    """The tile with this number, from 1. Raises ValueError, with a message for the model."""
    if number > len(tiles):
        raise ValueError(f"There is no tile {number}: the last is {len(tiles)}")
    return tiles[number - 1]


def is_too_large(file: File, client: Client) -> bool:
    images, header = client.policy.images, file.header
    if 0 < images.max_bytes < encoded_size(file.size):
        return True
    return header is not None and 0 < of(header, images, client.uses_coordinates).max_edge < max(header[:2])


def limits(policy: Policy, budget: Budget, max_edge: int, count: int = 1) -> ImageLimits:
    """The limits for each of `count` pictures that share the budget."""
    images = policy.images
    max_bytes = least_of(images.max_bytes, budget.bytes // count)
    return ImageLimits(
        images.formats, max_edge, decoded_size(max_bytes), policy.limits.pixels, images.min_edge
    )
