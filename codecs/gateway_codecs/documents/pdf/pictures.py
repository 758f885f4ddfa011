"""Find a page's pictures: its images, and the charts and diagrams that it draws."""

import ctypes
import math
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from .. import notation
from .file import get_bytes, get_string
from .geometry import Box, bounding_edges, clusters
from .graphics import Graphics, Shape
from .words import Phrase

# In points. Anything smaller is a bullet, a tick or an ornament.
_MIN_IMAGE = 12
_MIN_DRAWING = 24
_NEAR = 8  # the parts of one drawing are at most this far apart
_MAX_ON_A_PAGE = 60
_MAX_NODES = 300
_MAX_BARS = 2000
_SAMPLE = 12  # so many of a set of bars are examined


@dataclass(slots=True, eq=False)
class Figure(Box):
    shapes: list[Shape]
    is_drawn: bool = False
    description: str = ""

    def identity(self, text: list[Phrase], page: Box) -> Hashable:
        """A key that is the same for a logo or a backdrop on every page, and differs for other pictures."""
        is_in_margin = min(page.top - self.bottom, self.top - page.bottom) < 0.15 * page.height
        shapes = tuple(
            (round(shape.width), round(shape.height), shape.colour, zlib.crc32(_content(shape.handle)))
            for shape in self.shapes
        )
        if is_in_margin:  # where facing pages have it on different sides, or a number beside it
            return shapes
        places = tuple((round(shape.left), round(shape.bottom)) for shape in self.shapes)
        return (shapes, places, tuple(each.text for each in text if self.is_drawn and self.holds(each)))


def _content(handle: Any) -> bytes:
    if isinstance(handle, bytes):
        return handle
    if raw.FPDFPageObj_GetType(handle) == raw.FPDF_PAGEOBJ_IMAGE:
        return get_bytes(raw.FPDFImageObj_GetImageDataRaw, handle)
    return b"%d" % raw.FPDFPath_CountSegments(handle)


def find(graphics: Graphics, text: list[Phrase], tables: list[Box], page: Box) -> list[Figure]:
    """The page's figures from the top down. The rules and shading of `tables` are no drawing."""
    images = graphics.images
    # An image may come in strips, but what lies on a backdrop is not part of it.
    backdrops = [image for image in images if image.area > 0.6 * page.area]
    groups = [
        *clusters(backdrops, 0),
        *clusters((each for each in images if each.area <= 0.6 * page.area), 0.5),
    ]
    found = [Figure(*box.edges, shapes) for box, shapes in groups if min(box.width, box.height) >= _MIN_IMAGE]
    for drawing in _drawings(graphics, text, tables, page):
        parts = [each for each in found if drawing.encloses(each, _NEAR) and each.area <= 0.6 * page.area]
        if not any(each.encloses(drawing) and each.area <= 0.6 * page.area for each in found):
            drawing.shapes += [shape for part in parts for shape in part.shapes]
            found = [*(each for each in found if each not in parts), drawing]
    if len(found) > _MAX_ON_A_PAGE:
        return [Figure(*bounding_edges(found), [shape for each in found for shape in each.shapes])]
    return sorted(found, key=lambda figure: (-round(figure.top / _NEAR), figure.left))


def _drawings(graphics: Graphics, text: list[Phrase], tables: list[Box], page: Box) -> Iterator[Figure]:
    """Strokes or bars, with the rules and fills that they touch and the labels around them."""
    prose = [phrase for phrase in text if phrase.is_prose]

    def is_part(shape: Box) -> bool:
        if any(table.encloses(shape, 3) for table in tables):
            return False
        # What lies behind running text, or frames it, is the page's design.
        return shape.area < 2000 or sum(each.area for each in prose if shape.holds(each)) < 0.15 * shape.area

    marks = dict.fromkeys(
        filter(
            is_part,
            [
                *graphics.strokes,
                *bars(graphics.fills, text),
                *_mosaic(graphics.fills, text),
                *_nodes(graphics),
            ],
        )
    )
    if not marks:
        return
    plain = [
        shape
        for shape in (*graphics.horizontal, *graphics.vertical, *graphics.fills)
        if shape not in marks
        and shape.width < 0.9 * page.width
        and shape.height < 0.8 * page.height
        and is_part(shape)
    ]
    keys = [fill for fill in graphics.fills if max(fill.width, fill.height) < _MIN_IMAGE]
    labels: list[Box] = [*keys, *(phrase for phrase in text if not phrase.is_prose)]
    todo: list[tuple[Box, list[Box]]] = clusters([*marks, *plain], _NEAR)
    while todo:
        box, members = todo.pop()
        shapes = [each for each in members if isinstance(each, Shape) and each in marks]
        if not shapes or max(box.width, box.height) < _MIN_DRAWING or min(box.width, box.height) < _MIN_IMAGE:
            continue
        text_area = sum(phrase.area for phrase in text if box.holds(phrase))
        if text_area < 0.3 * box.area and _fills_out(shapes, box):
            yield Figure(*_labelled(box, labels).clipped_to(page).edges, shapes, is_drawn=True)
        elif len(shapes) < len(members):
            todo += clusters(list[Box](shapes), _NEAR)


def _fills_out(shapes: list[Shape], box: Box) -> bool:
    """Whether the shapes are more than one small ornament, which makes no picture of the rules it touches."""
    return len(shapes) > 2 or Box(*bounding_edges(shapes)).area > 0.02 * box.area


def bars(fills: list[Shape], text: list[Phrase]) -> list[Shape]:
    """Rectangles of one thickness and several lengths on one base, unless they are the shading of a table."""
    groups: dict[Hashable, list[tuple[int, Shape]]] = defaultdict(list)
    if len(fills) <= _MAX_BARS:
        for fill in fills:
            for side, base in enumerate(fill.edges):
                thickness, length = (fill.width, fill.height) if side % 2 else (fill.height, fill.width)
                groups[side, round(base), round(thickness)].append((round(length), fill))
    found: dict[Shape, None] = {}
    for group in groups.values():
        lengths, shapes = {length for length, _ in group}, [fill for _, fill in group]
        if len(lengths) > max(1, len(group) / 3) and max(lengths) > _MIN_DRAWING and _stand_apart(shapes):
            shaded = sum(_is_shading(fill, text) for fill in shapes[:_SAMPLE])
            if shaded <= min(len(shapes), _SAMPLE) / 3 and not _is_tiled(shapes, fills):
                found |= dict.fromkeys(shapes)
    return list(found)


def _stand_apart(fills: list[Shape]) -> bool:
    """Whether the fills are spaced like bars, which never overlap, and touch only in a histogram of many."""
    pairs = list(combinations(fills[:_SAMPLE], 2))
    if any(one.touches(other, -1) for one, other in pairs):
        return False
    return len(fills) > 4 or not all(one.touches(other, 1) for one, other in pairwise(fills))


def _is_tiled(shapes: list[Shape], fills: list[Shape]) -> bool:
    """Whether the shapes touch other fills of their colour, as the pieces of a table's shading do."""
    own = set(shapes)
    others = [fill for fill in fills if fill not in own]
    return all(
        any(each.colour == shape.colour and each.touches(shape, 1) for each in others) for shape in shapes[:3]
    )


def _is_shading(fill: Shape, text: list[Phrase]) -> bool:
    """Whether the fill shades text. A bar holds at most its own number."""
    held = [phrase for phrase in text if fill.holds(phrase)]
    return len(held) > 1 or any(not each.is_numeric or each.area > 0.3 * fill.area for each in held)


def _mosaic(fills: list[Shape], text: list[Phrase]) -> list[Shape]:
    """The fills of a heat map, which have many colours and no words."""
    sample = list({fill.colour: fill for fill in fills}.values())[:_SAMPLE]
    bare = sum(not any(map(fill.holds, text)) for fill in sample)
    return fills if bare >= 8 else []


def _nodes(graphics: Graphics) -> list[Shape]:
    """The boxes of a diagram without arrowheads: a line leaves each from the middle of a side."""
    boxes = [box for box in (*graphics.frames, *graphics.fills) if min(box.width, box.height) > _MIN_IMAGE]
    if not 3 <= len(boxes) <= _MAX_NODES:
        return []

    def is_linked(box: Box) -> bool:
        upright = (rule for rule in graphics.vertical if abs(rule.x - box.x) < 0.1 * box.width)
        level = (rule for rule in graphics.horizontal if abs(rule.y - box.y) < 0.1 * box.height)
        return any(box.touches(rule, 2) and not box.encloses(rule, 3) for rule in (*upright, *level))

    nodes = [
        box
        for box in boxes
        if is_linked(box) and not any(box.touches(each, 2) and not each.encloses(box) for each in boxes)
    ]
    return nodes if len({box.edges for box in nodes}) >= 3 else []


def _labelled(box: Box, labels: list[Box]) -> Box:
    """Grow the box over the numbers along its axes and its legend's keys, then the words beside those."""
    for reach in (2.5 * _NEAR, 1.5 * _NEAR):
        box = Box(*bounding_edges([box, *(each for each in labels if box.touches(each, reach))]))
    return box


def describe(page: pdfium.PdfPage, figures: list[Figure]) -> None:
    """Gives each figure the alternative text that a tagged PDF has for it."""
    tree = raw.FPDF_StructTree_GetForPage(page)
    texts: dict[int, str] = {}
    todo = [
        (raw.FPDF_StructTree_GetChildAtIndex(tree, n), "")
        for n in range(raw.FPDF_StructTree_CountChildren(tree))
    ]
    while todo:
        element, text = todo.pop()
        text = get_string(raw.FPDF_StructElement_GetAltText, element) or text
        for index in range(raw.FPDF_StructElement_CountChildren(element)):
            if child := raw.FPDF_StructElement_GetChildAtIndex(element, index):
                todo.append((child, text))
            elif text:
                texts[raw.FPDF_StructElement_GetChildMarkedContentID(element, index)] = text
    raw.FPDF_StructTree_Close(tree)
    texts.pop(-1, None)
    if texts:
        for figure in figures:
            handles = (shape.handle for shape in figure.shapes if not isinstance(shape.handle, bytes))
            found = (texts.get(raw.FPDFPageObj_GetMarkedContentID(handle), "") for handle in handles)
            figure.description = notation.one_line(" ".join(dict.fromkeys(found)))


def natural_edge(figure: Figure) -> int:
    """The pixels to draw its longer side with: those of its image, or at least three to a point."""
    scale = 3.0
    if len(figure.shapes) == 1 and not isinstance(handle := figure.shapes[0].handle, bytes):
        raw.FPDFImageObj_GetImagePixelSize(handle, width := ctypes.c_uint(), height := ctypes.c_uint())
        scale = max(scale, math.sqrt(width.value * height.value / figure.area))
    return round(scale * max(figure.width, figure.height))
