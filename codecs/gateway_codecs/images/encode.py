"""Find the best file for some pixels within a number of bytes, in few encodes."""

import math

from pyvips import Image

from ..types import ImageLimits, TooLarge
from .render import resize, scaled
from .source import Source
from .writers import (
    GOOD_QUALITY,
    JPEG,
    LOW_QUALITY,
    PALETTE_PNG,
    PNG,
    SMALL_PIXELS,
    Drafts,
    Encoded,
    Writer,
    pieces_of,
)

_MIN_EDGE = 8
_ESTIMATE_SLACK = 1.1  # an estimate this far over the budget is still worth a try
_PNG_GROWTH = 3.5  # of a screenshot's bytes for each pixel, when it is scaled and written quickly
_GRAPHIC_DENSITY = 0.5  # a photo takes over a byte for each pixel
_STRIP_ROWS = 16
_MAX_STREAMED_EDGE = 3000  # a larger picture seldom fits at once, and many strips are slow to search
_RUN = 8
_SAMPLE_EDGE = 48
_MAX_MEAN_ERROR = 6  # of 255: about what JPEG at the lowest quality does to a page of text


def best_file(pixels: Image, limits: ImageLimits, source: Source) -> Encoded:
    """Encode the pixels as the best file that meets the limits.

    They are read once, from the top, so they may be decoded on the way.
    """
    drafts, budget = _first_draft(pixels, limits, source), limits.max_bytes
    suits_png = PNG.mime in limits.formats and (
        pixels.hasalpha() or not drafts.has_quality or (not source.is_lossy and _is_graphic(drafts.pixels))
    )
    if not budget:
        return drafts.file(PNG if suits_png else drafts.lossy)
    # The likeliest answer comes first, and corrects the estimates of the others.
    if not suits_png:
        drafts.file(drafts.lossy)
    elif drafts.size(PNG) > budget:
        _lossy(drafts, budget)
    return (
        (_lossless(drafts, budget) if suits_png else None)
        or _lossy(drafts, budget)
        or (_in_few_colours(drafts, budget) if suits_png else None)
        or _shrunk(drafts, budget, limits.min_edge)
    )


def _first_draft(pixels: Image, limits: ImageLimits, source: Source) -> Drafts:
    """Start the drafts. If the source predicts the best format, write that while the pixels are decoded."""
    room = (limits.max_bytes or math.inf) / (pixels.width * pixels.height)
    is_light_png = 0 < source.png_density < min(_GRAPHIC_DENSITY, room / _PNG_GROWTH)
    writer = PNG if is_light_png else JPEG
    is_predicted = (is_light_png or source.is_lossy) and writer.mime in limits.formats
    if not is_predicted or pixels.hasalpha() or max(pixels.width, pixels.height) > _MAX_STREAMED_EDGE:
        return Drafts(pixels.copy_memory(), limits.formats)
    kept = pixels.tilecache(
        tile_width=pixels.width, tile_height=_STRIP_ROWS, max_tiles=-1, threaded=True, persistent=True
    )
    drafts = Drafts(kept, limits.formats)
    if drafts.file(writer).size > (limits.max_bytes or math.inf):
        drafts.pixels = kept.copy_memory()  # quicker to read again and again
    return drafts


def _if_it_fits(drafts: Drafts, writer: Writer, budget: int) -> Encoded | None:
    if drafts.size(writer) > _ESTIMATE_SLACK * budget:
        return None
    file = drafts.file(writer)
    return file if file.size <= budget else None


def _lossless(drafts: Drafts, budget: int) -> Encoded | None:
    # Harder compression saves a third at most, except on flat areas, which the fast one handles badly.
    flat_allowance = drafts.pixels.width * drafts.pixels.height * drafts.pixels.bands // 50
    if (drafts.size(PNG) - flat_allowance) * 0.65 > budget:
        return None
    return _if_it_fits(drafts, PNG, budget) or _if_it_fits(drafts, PNG.at(3), budget)


def _lossy(drafts: Drafts, budget: int) -> Encoded | None:
    """The best lossy file that fits.

    Each file that is written corrects the estimates, so the choice is repeated until it picks a written one.
    """
    qualities = range(GOOD_QUALITY, LOW_QUALITY, -5) if drafts.has_quality else ()
    writers = [*map(drafts.lossy.at, qualities), _lowest_quality(drafts)]

    def best() -> Writer | None:
        return next((writer for writer in writers if drafts.size(writer) <= budget), None)

    if not any(map(drafts.is_written, writers)):
        drafts.file(best() or writers[-1])
    while (writer := best()) and not drafts.is_written(writer):
        drafts.file(writer)
    return _if_it_fits(drafts, writer or writers[-1], budget)  # the last chance to keep every pixel


def _lowest_quality(drafts: Drafts) -> Writer:
    return drafts.lossy.at(LOW_QUALITY) if drafts.has_quality else drafts.lossy


def _in_few_colours(drafts: Drafts, budget: int) -> Encoded | None:
    """A palette PNG, if one fits and looks right.

    Dense text takes half the bytes of a JPEG this way, and stays sharp.
    """
    if drafts.size(_lowest_quality(drafts)) > 6 * budget:
        return None
    for writer in (PALETTE_PNG, PALETTE_PNG.at(4)):
        if drafts.difference(writer).abs().avg() > _MAX_MEAN_ERROR:
            break
        if file := _if_it_fits(drafts, writer, budget):
            return file
    return None


def _shrunk(drafts: Drafts, budget: int, min_edge: int) -> Encoded:
    """Scale the picture down until it fits."""
    width, height, writer = drafts.pixels.width, drafts.pixels.height, _lowest_quality(drafts)
    min_scale = max(_MIN_EDGE / max(width, height), min_edge / min(width, height))
    scale, size = 1.0, drafts.size(writer)
    # Size goes as a power of the scale: under 2, as detail gets denser. Each try refines the power.
    power = 1.6
    fitting: Encoded | None = None
    while scale > min_scale or fitting:
        next_scale = min(1, max(min_scale, scale * (0.96 * budget / size) ** (1 / power)))
        file = writer.write(resize(drafts.pixels, scaled(width, next_scale), scaled(height, next_scale)))
        if fitting:
            return file if file.size <= budget else fitting
        if file.size <= budget:
            if file.size > 0.85 * budget:
                return file
            fitting = file
        power = min(3, max(0.8, math.log(file.size / size) / math.log(next_scale / scale)))
        scale, size = next_scale, file.size
    raise TooLarge(f"no picture fits in {budget:,} bytes")


def _is_graphic(pixels: Image) -> bool:
    width, height, bands = pixels.width, pixels.height, pixels.bands
    if width * height <= SMALL_PIXELS or width <= _RUN:
        return True
    lines = pieces_of(pixels, ((0, y) for y in range(0, height, max(1, height // _SAMPLE_EDGE))), width, 1)
    size, step = width * bands, max(1, width // _SAMPLE_EDGE) * bands
    runs = [
        line[at : at + (_RUN + 1) * bands] for line in lines for at in range(0, size - _RUN * bands, step)
    ]
    if _has_flat_areas(runs, bands):
        return True
    return _has_palette({line[at : at + bands] for line in lines for at in range(0, size, step)})


def _has_flat_areas(runs: list[bytes], bands: int) -> bool:
    """Whether many of the runs are flat.

    Drawings and screenshots have runs of exactly one colour, which a camera's noise breaks up.
    """
    middle = slice(_RUN // 2 * bands, (_RUN // 2 + 1) * bands)
    return sum(run[:bands] == run[middle] == run[-bands:] for run in runs) > len(runs) / 4


def _has_palette(colours: set[bytes]) -> bool:
    """Whether there are few colours, as in dithering, which JPEG smears.

    Greys do not count, since even a photo has only 256 of them.
    """
    return len(colours) <= 256 and any(colour[0] != colour[-1] for colour in colours)
