"""Find the lines of writing in a picture, and cut them out."""

import math
from collections.abc import Iterator
from itertools import product
from statistics import median
from typing import NamedTuple, cast

import cv2
import numpy as np

from . import models
from .models import LINE_HEIGHT, Pixels

_SHORT_EDGE, _USUAL_PIXELS, _MAX_PIXELS = 1000, 1_300_000, 16_000_000
_MAX_ZOOM = 2
# If lines reach the detector lower than `_LOW_LINE` pixels, it runs again with them enlarged to `_GOOD_LINE`.
_LOW_LINE, _GOOD_LINE = 19, 30
_TILE, _OVERLAP, _GRID = 896, 64, 32
_CORE, _MIN_PROBABILITY, _GROWTH = 0.3, 0.5, 1.6
_MIN_CORE = 3
_END_PADDING = 0.2  # in heights, for a sign or a stop that the detector left out
LONG_RATIO = 2.2
"""A box with one side this many times the other shows which way its writing runs."""

cv2.setNumThreads(0)


class Box(NamedTuple):
    """A rectangle about its centre. Its length runs at `angle`, in degrees clockwise from the x axis."""

    x: float
    y: float
    length: float
    height: float
    angle: float

    @property
    def is_long(self) -> bool:
        return max(self.length, self.height) >= LONG_RATIO * min(self.length, self.height)

    def turned(self, quarters: int) -> "Box":
        """The same rectangle, to be read in another direction."""
        sides = (self.height, self.length) if quarters % 2 else (self.length, self.height)
        return Box(self.x, self.y, *sides, self.angle + 90 * quarters)


def find_lines(pixels: Pixels) -> list[Box]:
    """Find a box around each line. Each box runs along its longer side, in either direction."""
    height, width = pixels.shape[:2]
    largest = min(_MAX_ZOOM, math.sqrt(_MAX_PIXELS / (width * height)))
    scale = min(
        largest, _SHORT_EDGE / min(width, height), max(1, math.sqrt(_USUAL_PIXELS / (width * height)))
    )
    boxes = list(_boxes(pixels, scale))
    # Where nothing is found, there may still be writing that was shrunk out of sight.
    line = median(box.height for box in boxes) if boxes else 1.5 * _GOOD_LINE
    closer = min(largest, _GOOD_LINE / line, max(1, _LOW_LINE / line))
    if line * scale < _LOW_LINE and closer > 1.25 * scale:
        return list(_boxes(pixels, closer))
    return boxes


def align_to_page(boxes: list[Box], angle: float) -> Iterator[Box]:
    """Turn the boxes the way the page runs, and move their ends so that no letter is in two of them."""
    boxes = [box.turned(round((angle - box.angle) / 90)) for box in boxes]
    boxes = [
        box if box.is_long or abs(box.angle - angle) < 10 else box._replace(angle=angle) for box in boxes
    ]
    xs, ys, lengths, heights, _ = np.array(boxes).reshape(-1, 5).T
    for box in boxes:
        cos, sin = math.cos(math.radians(box.angle)), math.sin(math.radians(box.angle))
        along, across = (xs - box.x) * cos + (ys - box.y) * sin, (ys - box.y) * cos - (xs - box.x) * sin
        is_beside = (abs(across) < np.minimum(heights, box.height) / 2) & (abs(along) > box.length / 2)
        gaps = abs(along) - (lengths + box.length) / 2
        start, end = (
            max(-box.length / 4, (gaps[is_beside & side] / 2).min(initial=_END_PADDING * box.height))
            for side in (along < 0, along > 0)
        )
        shift = (end - start) / 2
        yield box._replace(x=box.x + shift * cos, y=box.y + shift * sin, length=box.length + start + end)


def cut_out(pixels: Pixels, box: Box) -> Pixels:
    """The line, upright and as high as the recogniser needs it."""
    # Sampling skips pixels, so a large line is cut out larger and then averaged.
    excess = math.ceil(box.height / LINE_HEIGHT / 1.5)
    width = max(2 * models.STEP, round(box.length * LINE_HEIGHT / box.height))
    size = np.array([width, LINE_HEIGHT]) * excess
    cos, sin = math.cos(math.radians(box.angle)), math.sin(math.radians(box.angle))
    linear = np.array([[cos, -sin], [sin, cos]]) * [box.length, box.height] / size
    matrix = np.column_stack([linear, [box.x, box.y] - linear @ (size - 1) / 2])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    line = cv2.warpAffine(pixels, matrix, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cast(Pixels, cv2.resize(line, (width, LINE_HEIGHT), interpolation=cv2.INTER_AREA))


def _boxes(pixels: Pixels, scale: float) -> Iterator[Box]:
    probabilities = _probability_map(pixels, scale)
    cores = cv2.dilate((probabilities > 255 * _CORE).astype(np.uint8), np.ones((2, 2), np.uint8))
    for outline in cv2.findContours(cores, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (length, height), angle = cv2.minAreaRect(outline)
        left, top, columns, rows = cv2.boundingRect(outline)
        inside = np.zeros((rows, columns), np.uint8)
        cv2.fillPoly(inside, [outline], (1,), offset=(-left, -top))
        probability = cv2.mean(probabilities[top : top + rows, left : left + columns], inside)[0] / 255
        if min(length, height) >= _MIN_CORE and probability >= _MIN_PROBABILITY:
            # The detector is trained to mark a line shrunk by its area over its perimeter.
            margin = _GROWTH * length * height / (length + height)
            box = Box(
                x / scale - 0.5, y / scale - 0.5, (length + margin) / scale, (height + margin) / scale, angle
            )
            yield box if length >= height else box.turned(1)


def _probability_map(pixels: Pixels, scale: float) -> Pixels:
    """The detector's map, from 0 to 255. It is made in overlapping tiles, which bounds its memory."""
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    scaled = cv2.resize(
        pixels, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    padded = cv2.copyMakeBorder(scaled, 0, -height % _GRID, 0, -width % _GRID, cv2.BORDER_REPLICATE)
    probabilities = np.zeros(padded.shape[:2], np.uint8)
    across = _spans(padded.shape[1], 2 * _TILE)
    down = _spans(padded.shape[0], _TILE**2 // max(_TILE // 2, across[0].stop))
    for rows, columns in product(down, across):
        top, left = max(0, rows.start - _OVERLAP), max(0, columns.start - _OVERLAP)
        tile = cast(Pixels, padded[top : rows.stop + _OVERLAP, left : columns.stop + _OVERLAP])
        found = models.detect(tile)[
            rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ]
        probabilities[rows, columns] = 255 * found
    return probabilities[:height, :width]


def _spans(length: int, longest: int) -> list[slice]:
    step = math.ceil(length / math.ceil(length / longest) / _GRID) * _GRID
    return [slice(start, start + step) for start in range(0, length, step)]
