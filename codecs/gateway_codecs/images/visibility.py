"""Keep a picture from vanishing or being refused: a background where it needs one, and a minimum size."""

import math

from pyvips import Image

from ..types import ImageLimits

_DARK, _LIGHT = 70, 225
_MAX_ENLARGED_EDGE = 1024

Remarks = tuple[str, ...]


def make_visible(pixels: Image, limits: ImageLimits) -> tuple[Image, Remarks]:
    pixels, on_background = _on_background(pixels)
    pixels, enlarged = _with_min_size(pixels, limits)
    return pixels, on_background + enlarged


def _on_background(pixels: Image) -> tuple[Image, Remarks]:
    """Add a background if the picture's outline would vanish on black or on white.

    Clients lay a picture on either, or just drop its alpha.
    """
    if not pixels.hasalpha():
        return pixels, ()
    alpha, brightness = pixels[-1], pixels[:-1].colourspace("b-w")
    outline = (alpha > 16) & (alpha <= 240).dilate([[255] * 3] * 3)
    # How many of its pixels have each brightness. Shade 0 counts all the other pixels.
    _, *counts = outline.ifthenelse(brightness | 1, 0).hist_find().tolist()[0]
    is_dark = sum(counts[:_DARK]) > sum(counts) / 50
    is_light = sum(counts[_LIGHT:]) > sum(counts) / (2 if is_dark else 50)
    if not is_dark and not is_light:
        return (alpha == 0).ifthenelse(0, pixels), ()  # a shape may be in the alpha alone
    if is_dark and is_light:
        name, level = "grey", 128
    elif is_dark:
        name, level = "white", 255
    else:
        name, level = "black", 0
    return pixels.flatten(background=level), (f"Its transparent parts are drawn on {name}.",)


def _with_min_size(pixels: Image, limits: ImageLimits) -> tuple[Image, Remarks]:
    min_edge, width, height = limits.min_edge, pixels.width, pixels.height
    if min(width, height) >= min_edge:
        return pixels, ()
    factor = math.ceil(min_edge / min(width, height))
    if factor * max(width, height) <= min(limits.max_edge or _MAX_ENLARGED_EDGE, _MAX_ENLARGED_EDGE):
        return pixels.zoom(factor, factor), (f"It is enlarged {factor} times.",)
    padded = pixels.embed(0, 0, max(width, min_edge), max(height, min_edge), extend="white")
    return padded, (f"Only its top left {width}x{height} is the picture, and the rest is white padding.",)
