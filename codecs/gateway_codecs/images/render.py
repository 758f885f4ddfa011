"""Decode a part of an image at a size. The rows stream through, so only the result is held whole."""

from collections.abc import Callable
from contextlib import suppress

import pyvips
from pyvips import Image

from ..types import Region
from .colour import is_translucent, to_srgb
from .source import Source

# The EXIF orientations that mirror the upright image's x and y, besides any swap of the two.
_MIRRORS_X = (2, 3, 6, 7)
_MIRRORS_Y = (3, 4, 7, 8)
_STREAMS = "vips-sequential"
_EXACT_PIXELS = 4_000_000


def render(source: Source, region: Region, scale: float) -> Image:
    """The region of the upright image, scaled, as 8-bit sRGB in memory."""
    stored = _as_stored(source, region)
    size = scaled(stored.width, scale), scaled(stored.height, scale)

    def load() -> Image:
        return _crop(source.load(scale), stored, source.stored_size)

    return to_srgb(_upright(_resize_while_loading(load, *size), source)).copy_memory()


def scaled(length: int, scale: float) -> int:
    return max(1, round(length * scale))


def resize(image: Image, width: int, height: int) -> Image:
    if _needs_weights(image, width, height):
        return _unweighted(_stretch(_weighted(image), width, height), image.format).copy_memory()
    return _stretch(image, width, height)


def _resize_while_loading(load: Callable[[], Image], width: int, height: int) -> Image:
    image = load()
    if not image.get_typeof(_STREAMS):
        return resize(image, width, height)
    if not _needs_weights(image, width, height):
        return _stretch_while_loading(image, load, width, height)
    # Weighting is slow, and the alpha of most screenshots is opaque. One with a shadow shows it at once.
    if not is_translucent(image.crop(0, 0, image.width, 1)):
        plain = _stretch_while_loading(load(), load, width, height)
        if not is_translucent(plain):
            return plain[:-1]
    weighted = _stretch_while_loading(_weighted(load()), lambda: _weighted(load()), width, height)
    return _unweighted(weighted, image.format)


def _needs_weights(image: Image, width: int, height: int) -> bool:
    """Without them the colour of invisible pixels would bleed into their neighbours."""
    return bool(image.hasalpha()) and (width, height) != (image.width, image.height)


def _weighted(image: Image) -> Image:
    """Bytes scale in a third of the time of floats, but leave a slight rim and round faint colours."""
    is_large = image.format == "uchar" and image.width * image.height > _EXACT_PIXELS
    return image.premultiply().cast("uchar") if is_large else image.premultiply()


def _unweighted(image: Image, format: str) -> Image:
    colours = image.unpremultiply()
    return (colours if format == "float" else colours.rint()).cast(format)


def _stretch_while_loading(image: Image, reload: Callable[[], Image], width: int, height: int) -> Image:
    """libvips scales an image that streams on the thread that decodes it, to keep its rows in order.

    Up to a halving, the loader's cache allows other threads to do it. Should one fall too far behind,
    the loader refuses to go back.
    """
    if height < image.height <= 2 * height:
        image = image.copy()
        image.remove(_STREAMS)
        with suppress(pyvips.Error):
            return _stretch(image, width, height)
        image = reload()
    return _stretch(image, width, height)


def _stretch(image: Image, width: int, height: int) -> Image:
    if (width, height) != (image.width, image.height):
        image = image.resize(width / image.width, vscale=height / image.height)
    return image.copy_memory()


def _as_stored(source: Source, region: Region) -> Region:
    x, y, width, height = region
    if source.orientation in _MIRRORS_X:
        x = source.whole.width - x - width
    if source.orientation in _MIRRORS_Y:
        y = source.whole.height - y - height
    return Region(y, x, height, width) if source.is_sideways else Region(x, y, width, height)


def _upright(image: Image, source: Source) -> Image:
    orientation = source.orientation
    if source.is_sideways:
        image = image.rot90().fliphor()
    if orientation in _MIRRORS_X:
        image = image.fliphor()
    return image.flipver() if orientation in _MIRRORS_Y else image


def _crop(image: Image, region: Region, full_size: tuple[int, int]) -> Image:
    """The region is in full-size pixels, and the loader may have shrunk the image."""

    def span(start: int, length: int, loaded: int, full: int) -> tuple[int, int]:
        length = scaled(length, loaded / full)
        return min(round(start * loaded / full), loaded - length), length

    x, width = span(region.x, region.width, image.width, full_size[0])
    y, height = span(region.y, region.height, image.height, full_size[1])
    return image.crop(x, y, width, height)
