"""Make any pixels 8-bit sRGB or grey, with alpha only where something shows through."""

from functools import lru_cache
from itertools import chain, product

import pyvips
from pyvips import Image

PROFILE = "icc-profile-data"

_GREYS = ("b-w", "grey16")


def to_srgb(image: Image) -> Image:
    if image.get_typeof(PROFILE) and _changes_colours(image.get(PROFILE)):
        try:
            return _drop_unused_bands(
                image.icc_transform("srgb", embedded=True, intent="perceptual", depth=8)
            )
        except pyvips.Error:
            pass  # Viewers ignore a profile that is broken or does not suit the pixels.
    if image.interpretation == "cmyk":
        return _drop_unused_bands(_cmyk_to_srgb(image))
    if (image.format, image.interpretation) == ("uchar", "srgb") and image.bands >= 3:
        return _drop_unused_bands(image)  # even a step that changes nothing would cost a copy
    is_grey = image.interpretation in _GREYS or image.bands < 3
    return _drop_unused_bands(image.colourspace("b-w" if is_grey else "srgb").cast("uchar"))


def is_translucent(image: Image) -> bool:
    opaque = {"ushort": 65535, "float": 1}.get(image.format, 255)
    return bool(image.hasalpha() and image[-1].min() < opaque)


def on_white(image: Image) -> Image:
    return image.flatten(background=255) if image.hasalpha() else image


def _cmyk_to_srgb(image: Image) -> Image:
    """Convert CMYK without a profile by inverting the inks. libvips would assume a printing press."""
    image = image.cast("uchar", shift=True)
    rgb = (image[:3].invert() * image[3].invert() / 255).rint().cast("uchar")
    return (rgb.bandjoin(image[4]) if image.bands > 4 else rgb).copy(interpretation="srgb")


def _drop_unused_bands(image: Image) -> Image:
    """Drop an opaque alpha band, and any extra bands that a TIFF has after it."""
    colours = 1 if image.interpretation in _GREYS else 3
    if image.bands == colours:
        return image
    image = (image[: colours + 1] if image.bands > colours + 1 else image).copy_memory()
    return image if is_translucent(image) else image[:colours]


@lru_cache(maxsize=8)
def _changes_colours(profile: bytes) -> bool:
    """Whether the profile differs visibly from sRGB.

    Most profiles are some edition of sRGB, and trying a few colours costs far less than a transform.
    """
    if profile[16:20] != b"RGB ":
        return True
    colours = bytes(chain.from_iterable(product((0, 48, 128, 208, 255), repeat=3)))
    chart = Image.new_from_memory(colours, len(colours) // 3, 1, 3, "uchar").copy(interpretation="srgb")
    chart.set_type(pyvips.GValue.blob_type, PROFILE, profile)
    try:
        return bool((chart.icc_transform("srgb", embedded=True, intent="perceptual") - chart).abs().max() > 3)
    except pyvips.Error:
        return False
