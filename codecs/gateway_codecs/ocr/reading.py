"""Read each line of a picture in the right direction, and mark what cannot be read."""

import math
import re
from collections.abc import Iterator
from itertools import chain, groupby
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from pyvips import Image

from ..images.colour import on_white
from ..images.decode import with_image
from ..images.fitting import clip
from ..images.levels import stretch_levels
from ..images.render import render
from ..images.source import Source
from ..images.visibility import make_visible
from ..types import Document, ImageLimits, Region
from . import layout, models
from .finding import LONG_RATIO, Box, align_to_page, cut_out, find_lines
from .models import LINE_HEIGHT, STEP, Pixels, Prediction

UNREAD = "[?]"
_MAX_PIXELS, _MAX_EDGE = 24_000_000, 32_000
_MAX_STEPS, _CONTEXT_STEPS = 200, 16
_MARGIN = 0.35  # between a box and its ink, in heights
_TIGHTER_HEIGHT = 0.85
_SAMPLES = 4
_SURE, _LEGIBLE, _LIKELY = 0.9, 0.7, 0.5
# No character that the recogniser knows is as wide as this many steps.
_UNREAD_STEPS = 7
_GUTTER_STEPS = 3
# Unread marks, with the few letters beside them that only look like Latin ones.
_UNREAD_WORDS = re.compile(r"(?:\b[A-Za-z]{1,3})?\[\?\](?: ?[A-Za-z]{0,3}\[\?\])*(?:[A-Za-z]{1,3}\b)?")
_IDEOGRAPH = re.compile("[\u3040-\u9fff]")  # or kana
_REMARKS = {
    re.escape(UNREAD): f"{UNREAD} marks writing that could not be read: it is unclear, or in a script other "
    "than Latin, Chinese and Japanese. Words beside it may be wrong.",
    "[ơưƠƯ]": "Vietnamese letters with a tone mark may be missing or wrong.",
    "[α-ω]{3}": "Greek letters with an accent may be missing or wrong.",  # noqa: RUF001
}


class _Phrase(NamedTuple):
    text: str
    start: float
    """As a share of the box's length."""
    stop: float


class _Reading(NamedTuple):
    phrases: list[_Phrase]
    probability: float
    """The mean over its characters."""
    weakest: float
    evidence: float
    """Grows with each character that is sure, and falls with each that is not."""


def read_image(data: bytes, region: Region | None, frame: int, max_pixels: int) -> Document:
    pixels = with_image(data, max_pixels, lambda source: _pixels(source, region), frame)
    try:
        boxes = find_lines(pixels)
        angle = _page_angle(pixels, boxes)
        text = layout.arrange(_lines(pixels, boxes, angle))
    except Exception as error:
        # Both libraries have their own errors for a failed allocation.
        if re.search("bad.alloc|to allocate", str(error)):
            raise MemoryError from error
        raise
    # Amid much that is unread, a few ideographs are what the recogniser makes of Korean.
    if text.count(UNREAD) > 2 + len(_IDEOGRAPH.findall(text)) / 2:
        text = _UNREAD_WORDS.sub(UNREAD, _IDEOGRAPH.sub(UNREAD, text))
    remarks = [remark for sign, remark in _REMARKS.items() if re.search(sign, text)]
    if 45 < angle < 135 and re.search("[ぁ-ヺ]", text):
        remarks.append("In vertical Japanese, small kana, long vowels and punctuation may be missing.")
    return Document((text,), remarks=tuple(remarks))


def _pixels(source: Source, region: Region | None) -> Pixels:
    _, _, width, height = region = clip(region or source.whole, source.whole)
    scale = min(1, math.sqrt(_MAX_PIXELS / (width * height)), _MAX_EDGE / max(width, height))
    image, _ = make_visible(render(stretch_levels(source), region, scale, Image.copy_memory), ImageLimits())
    image = on_white(image)
    rows = np.atleast_3d(image.numpy().reshape(image.height, image.width, image.bands))
    return cast(Pixels, cv2.cvtColor(rows, cv2.COLOR_GRAY2BGR if image.bands == 1 else cv2.COLOR_RGB2BGR))


def _lines(pixels: Pixels, boxes: list[Box], angle: float) -> list[layout.Line]:
    """The lines, placed as on the page when it is turned upright."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    lines = []
    for box in align_to_page(boxes, angle):
        reading = _read(pixels, box) if box.height < LONG_RATIO * box.length else _Reading([], 0, 0, 0)
        if reading.probability < _SURE and box.height > 1.4 * box.length:
            others = (_read(pixels, box.turned(quarters)) for quarters in (1, -1))
            reading = max(reading, *others, key=lambda each: each.evidence)
        elif reading.weakest < _SURE and _may_be_numbers(reading):
            # The doubt often comes from a sliver of the line above or below.
            tighter = _read(pixels, box._replace(height=_TIGHTER_HEIGHT * box.height))
            reading = max(reading, tighter, key=lambda each: each.evidence)
        x, y = box.x * cos + box.y * sin, box.y * cos - box.x * sin
        slope = math.tan(math.radians(box.angle - angle))
        reach = max(box.length / 4, box.length / 2 - _MARGIN * box.height)
        for number, phrase in enumerate(_trusted(reading, box)):
            left, right = (min(max(-reach, (share - 0.5) * box.length), reach) for share in phrase[1:])
            level = y + slope * (left + right) / 2
            lines.append(layout.Line(phrase.text, x + left, x + right, level, box.height, slope, number > 0))
    return lines


def _may_be_numbers(reading: _Reading) -> bool:
    return any(len(phrase.text) == 1 or re.search(r"\d", phrase.text) for phrase in reading.phrases)


def _page_angle(pixels: Pixels, boxes: list[Box]) -> float:
    """The direction in which most of the writing reads. Vertical Japanese counts as a page on its side."""
    long = sorted((box for box in boxes if box.is_long), key=lambda box: -box.length)
    level = [box.turned(-2 * round(box.angle / 180)) for box in long if _is_level(box)]
    steep = [box.turned(-2 * round((box.angle - 90) / 180)) for box in long if not _is_level(box)]
    most = max(level, steep, key=lambda group: sum(box.length for box in group))
    if not most:
        return 0
    angle = float(np.median([box.angle for box in most[: len(most) // 2 + 1]]))
    samples = [box._replace(length=min(box.length, 8 * box.height)) for box in most[:_SAMPLES]]
    forwards = [_read(pixels, box) for box in samples]
    if min(each.probability for each in forwards) > 0.97:
        return angle
    backwards = sum(_read(pixels, box.turned(2)).evidence for box in samples)
    return angle + 180 if backwards > 1 + max(0, sum(each.evidence for each in forwards)) else angle


def _is_level(box: Box) -> bool:
    return abs((box.angle + 90) % 180 - 90) <= 45


def _trusted(reading: _Reading, box: Box) -> list[_Phrase]:
    """The phrases that are sure enough to keep.

    An unsure long line is marked as unread. An unsure short one is an icon or a speck, and is dropped.
    """
    # A digit on its own is always in doubt, since it might be a letter.
    is_digit = len(reading.phrases) == 1 and reading.phrases[0].text.isdigit() and not box.is_long
    if reading.probability >= (_LIKELY if is_digit else _LEGIBLE):
        return reading.phrases
    return [_Phrase(UNREAD, 0, 1)] if reading.phrases and box.is_long else []


def _read(pixels: Pixels, box: Box) -> _Reading:
    line = cut_out(pixels, box)
    characters, probabilities = _predict(line)
    is_inked = _ink(line, len(characters))
    written = [""] * len(characters)
    known, start = [], 0
    # The recogniser repeats a character over the steps that it covers, and skips one that it does not know.
    for character, run in groupby(characters):
        steps = slice(start, start := start + len(list(run)))
        probability = float(probabilities[steps].max())
        if character.strip():
            known.append(probability)
            is_unread = bool(_IDEOGRAPH.match(character)) and probability < _LIKELY
        else:
            is_unread = bool(is_inked[steps].sum() >= _UNREAD_STEPS)
        written[steps.start] = UNREAD if is_unread else character
    phrases = list(_phrases(written, is_inked))
    return _Reading(
        phrases,
        sum(known) / max(1, len(known)),
        min(known, default=0),
        sum(probability - 0.8 for probability in known),
    )


def _phrases(written: list[str], is_inked: NDArray[np.bool_]) -> Iterator[_Phrase]:
    """What is written at each step, parted at the spaces that are wide enough to be a gutter."""
    blanks = re.finditer(f"0{{{_GUTTER_STEPS},}}", "".join("1" if each else "0" for each in is_inked))
    gutters = [each.span() for each in blanks if "".join(written[each.start() : each.end()]) == " "]
    edges = [0, *chain.from_iterable(gutters), len(written)]
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        if text := _UNREAD_WORDS.sub(UNREAD, " ".join("".join(written[start:stop]).split())):
            yield _Phrase(text, start / len(written), stop / len(written))


def _predict(line: Pixels) -> Prediction:
    """Run the recogniser over a line.

    A long line is read in overlapping stretches, as its cost would grow with the square of its length.
    """
    steps = math.ceil(line.shape[1] / STEP)
    padded = np.pad(line, ((0, 0), (0, steps * STEP - line.shape[1]), (0, 0)), "edge")
    characters: list[str] = []
    probabilities: list[float] = []
    while (start := len(characters)) < steps:
        before = min(start, _CONTEXT_STEPS)
        stop = start + _MAX_STEPS + _CONTEXT_STEPS
        found = models.recognise(padded[:, (start - before) * STEP : stop * STEP])
        end = len(found.characters)
        if stop < steps:  # it ends where it is surest that no character is
            seams = range(end - 2 * _CONTEXT_STEPS, end - _CONTEXT_STEPS)
            end = max(
                seams, key=lambda at: (not any(found.characters[at - 1 : at + 1]), found.probabilities[at])
            )
        characters += found.characters[before:end]
        probabilities += found.probabilities[before:end].tolist()
    return Prediction(characters, np.array(probabilities, np.float32))


def _ink(line: Pixels, steps: int) -> NDArray[np.bool_]:
    """Which steps hold strokes as tall as a letter's. Dots, dashes and underlines are not."""
    grey = cv2.resize(cv2.cvtColor(line, cv2.COLOR_BGR2GRAY), (steps * STEP, LINE_HEIGHT))
    _, is_light = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)
    strokes = is_light != round(float(is_light.mean()))
    rows = strokes[LINE_HEIGHT // 6 : -LINE_HEIGHT // 6].reshape(-1, steps, STEP).any(2).sum(0)
    return cast(NDArray[np.bool_], rows >= LINE_HEIGHT / 4)
