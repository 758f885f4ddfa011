"""Decode a part of an image at a size. The rows stream through, so only the result is held whole."""

from collections.abc import Callable
from typing import TypeVar

import pyvips
from pyvips import Image

from ..types import Region
from .colour import is_translucent, to_srgb
from .source import Source

_Result = TypeVar("_Result")

# The EXIF orientations that mirror the upright image's x and y, besides any swap of the two.
_MIRRORS_X = (2, 3, 6, 7)
_MIRRORS_Y = (3, 4, 7, 8)
_SEQUENTIAL = "vips-sequential"
_EXACT_PIXELS = 4_000_000


def render(source: Source, region: Region, scale: float, use: Callable[[Image], _Result]) -> _Result:
    """Give `use` the region of the upright image, scaled, as 8-bit sRGB, to read once from the top.

    Nothing need be decoded until then, so an encoder works on the first rows while later ones are decoded.
    Should a thread that scales fall so far behind that the loader refuses to go back, `use` is called again.
    """
    stored = _as_stored(source, region)
    size = scaled(stored.width, scale), scaled(stored.height, scale)

    def load() -> Image:
        return _crop(source.load(scale), stored, source.stored_size)

    def attempt(in_order: bool) -> _Result:
        return use(to_srgb(_upright(_resize_while_loading(load, *size, in_order), source)))

    try:
        return attempt(in_order=False)
    except pyvips.Error as error:
        if "out of order" not in str(error):
            raise
    return attempt(in_order=True)


def scaled(length: int, scale: float) -> int:
    return max(1, round(length * scale))


def resize(image: Image, width: int, height: int) -> Image:
    """Resize into memory, so that the result can be read in any order."""
    if not _needs_premultiply(image, width, height):
        return _stretch(image, width, height).copy_memory()
    return _unpremultiplied(_stretch(_premultiplied(image), width, height), image.format).copy_memory()


def _resize_while_loading(load: Callable[[], Image], width: int, height: int, in_order: bool) -> Image:
    """Resize as the rows stream in. An image with alpha is decoded now, as the alpha decides the method."""

    def ready(image: Image) -> Image:
        # libvips scales an image that streams on the thread that decodes it, to keep its rows in order.
        # Up to a halving, the loader's cache allows other threads to do it.
        if not in_order and height < image.height <= 2 * height:
            image = image.copy()
            image.remove(_SEQUENTIAL)
        return image

    image = load()
    if not image.hasalpha():
        return _stretch(ready(image), width, height)
    if not (_needs_premultiply(image, width, height) and image.get_typeof(_SEQUENTIAL)):
        return resize(image, width, height)
    # Premultiplying is slow, and the alpha of most screenshots is opaque. One with a shadow shows it at once.
    if not is_translucent(image.crop(0, 0, image.width, 1)):
        plain = _stretch(ready(load()), width, height).copy_memory()
        if not is_translucent(plain):
            return plain[:-1]
    return resize(ready(load()), width, height)


def _needs_premultiply(image: Image, width: int, height: int) -> bool:
    """Whether to premultiply alpha, without which invisible pixels would bleed into their neighbours."""
    return bool(image.hasalpha()) and (width, height) != (image.width, image.height)


def _premultiplied(image: Image) -> Image:
    """Premultiply alpha, as bytes if the image is large.

    Bytes scale in a third of the time of floats, but leave a slight rim and round faint colours.
    """
    is_large = image.format == "uchar" and image.width * image.height > _EXACT_PIXELS
    return image.premultiply().cast("uchar") if is_large else image.premultiply()


def _unpremultiplied(image: Image, format: str) -> Image:
    colours = image.unpremultiply()
    return (colours if format == "float" else colours.rint()).cast(format)


def _stretch(image: Image, width: int, height: int) -> Image:
    if (width, height) == (image.width, image.height):
        return image
    return image.resize(width / image.width, vscale=height / image.height)


def _as_stored(source: Source, region: Region) -> Region:
    x, y, width, height = region
    if source.orientation in _MIRRORS_X:
        x = source.whole.width - x - width
    if source.orientation in _MIRRORS_Y:
        y = source.whole.height - y - height
    return Region(y, x, height, width) if source.is_sideways else Region(x, y, width, height)


def _upright(image: Image, source: Source) -> Image:
    orientation = source.orientation
    if source.is_sideways or orientation in _MIRRORS_Y:
        image = image.copy_memory()  # its rows are no longer read from the top
    if source.is_sideways:
        image = image.rot90().fliphor()
    if orientation in _MIRRORS_X:
        image = image.fliphor()
    return image.flipver() if orientation in _MIRRORS_Y else image


def _crop(image: Image, region: Region, full_size: tuple[int, int]) -> Image:
    """Crop to a region given in full-size pixels, though the loader may have shrunk the image."""

    def span(start: int, length: int, loaded: int, full: int) -> tuple[int, int]:
        length = scaled(length, loaded / full)
        return min(round(start * loaded / full), loaded - length), length

    x, width = span(region.x, region.width, image.width, full_size[0])
    y, height = span(region.y, region.height, image.height, full_size[1])
    return image.crop(x, y, width, height)
