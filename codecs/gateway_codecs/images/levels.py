"""Reduce deeper samples to 8 bits. Measurements often use little of their range, and would show as black."""

import math
import struct
from array import array

from pyvips import Image

from .source import Source

_SAMPLE_EDGE = 256
_NO_DATA = 1e30  # beyond this a value stands for "no data"
_NO_DATA_BITS = int.from_bytes(struct.pack(">f", _NO_DATA))
_WHITES = {"uchar": (255,), "ushort": (65535,), "float": (1, 255), "double": (1, 255)}
_COLOURS = {"b-w": 1, "grey16": 1, "srgb": 3, "rgb16": 3, "scrgb": 3}


def stretch_levels(source: Source) -> Source:
    """Stretch faint samples from black to white.

    The range is that of the whole image, so that all its regions and tiles agree.
    """
    if not source.may_be_faint:
        return source
    image = source.load(1)
    if not (colours := _COLOURS.get(image.interpretation)):
        return source
    whites, remarks = _WHITES.get(image.format, ()), source.remarks
    values = _sampled(image[:colours])
    low, high = values[0], values[-1]
    if not _fills_usual_range(low, high, whites) or low == high:  # the sample may have missed something small
        low, high = _extremes(source.load(1)[:colours])
    low, high = _without_outliers(values, low, high)
    if _fills_usual_range(low, high, whites):
        low, high = 0, next(white for white in whites if high <= white)
    else:
        low = low if low < high else min(0, high - 1)
        remarks += (f"Its values are stretched, so that {low:.7g} is black and {high:.7g} is white.",)

    def load(scale: float) -> Image:
        image = source.load(scale)
        samples = image[:colours]
        if image.format not in ("uchar", "ushort"):
            samples = _is_number(samples).ifthenelse(samples.cast("double"), low)
        shown = ((samples - low) * (255 / (high - low)) + 0.49).cast("uchar")
        if image.bands > colours:
            shown = shown.bandjoin((image[colours] * (255 / (*whites, 255)[0]) + 0.49).cast("uchar"))
        return shown.copy(interpretation="b-w" if colours == 1 else "srgb")

    return source._replace(load=load, may_be_faint=False, remarks=remarks)


def _fills_usual_range(low: float, high: float, whites: tuple[int, ...]) -> bool:
    """Whether the values show well in a range that is usual for their type."""
    if whites == _WHITES["uchar"]:  # only a mask, with its few small labels, does not
        return high >= 32 or low == high
    return any(low >= 0 and high <= white and (low == high or high - low > white / 3) for white in whites)


def _is_number(samples: Image) -> Image:
    """A mask of the samples that hold data. It tests the bits, as libvips puts NaN below everything."""
    return (samples.cast("float").copy(format="int") & 0x7FFFFFFF) < _NO_DATA_BITS


def _sampled(samples: Image) -> list[float]:
    steps = (math.ceil(side / _SAMPLE_EDGE) for side in (samples.width, samples.height))
    values = array("d", bytes(samples.subsample(*steps).cast("double").write_to_memory()))
    return sorted(value for value in values if abs(value) < _NO_DATA) or [0]


def _extremes(samples: Image) -> tuple[float, float]:
    is_number, samples = _is_number(samples), samples.cast("double")
    # One pass gives both: the greatest value is the least of the negatives.
    both = is_number.ifthenelse(samples, _NO_DATA).bandjoin(is_number.ifthenelse(samples * -1, _NO_DATA))
    statistics = both.stats()
    least = [statistics(0, 1 + band)[0] for band in range(both.bands)]
    low, high = min(least[: samples.bands]), -min(least[samples.bands :])
    return (low, high) if low <= high else (0, 0)


def _without_outliers(values: list[float], low: float, high: float) -> tuple[float, float]:
    """Narrow the range to leave out outliers.

    A hot pixel, or the -9999 that marks a gap in a map, would leave one grey for all the rest.
    """
    rest = [value for value in values if value != low] if low < 0 else values
    if len(set(rest)) < 16:
        return low, high
    inner_low, inner_high = rest[len(rest) // 1000], rest[-1 - len(rest) // 1000]
    return (inner_low, inner_high) if 0 < inner_high - inner_low < (high - low) / 4 else (low, high)
