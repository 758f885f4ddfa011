"""What a page draws beside its text, sorted into rules, fills, images and all other strokes."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from .geometry import Box, Edges, turned

_THIN = 3.5  # points; a thicker rectangle is a fill and not a rule
_CORNER = 14  # the largest rounded corner
# A page with more paths than this is a map or a plot, and the rest of them are not taken apart.
_MAX_PATHS = 20_000
_WHITE = (255, 255, 255)
_Point = tuple[float, float]


@dataclass(slots=True, eq=False)
class Shape(Box):
    handle: Any = None
    colour: tuple[int, ...] = ()


@dataclass
class Graphics:
    horizontal: list[Box] = field(default_factory=list)
    """Horizontal rules, which have no height."""
    vertical: list[Box] = field(default_factory=list)
    """Vertical rules, which have no width."""
    fills: list[Shape] = field(default_factory=list)
    """Coloured rectangles."""
    frames: list[Shape] = field(default_factory=list)
    """Outlined rectangles. Their sides are among the rules."""
    strokes: list[Shape] = field(default_factory=list)
    """Whatever is curved or slanted."""
    images: list[Shape] = field(default_factory=list)
    segments: int = 0
    """How many segments all the paths have."""


def read(page: pdfium.PdfPage, turns: int) -> Graphics:
    found, paths = Graphics(), 0
    upright = pdfium.PdfMatrix(*[(1, 0, 0, 1), (0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0)][turns])
    objects = (raw.FPDFPage_GetObject(page.raw, n) for n in range(raw.FPDFPage_CountObjects(page.raw)))
    for kind, handle, matrix, box in _visible(objects, upright, Box(*turned(page.get_bbox(), turns))):
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            found.images.append(Shape(*box.edges, handle))
        elif (paths := paths + 1) > _MAX_PATHS:
            found.strokes.append(Shape(*box.edges, handle))
        else:
            _add_path(found, handle, matrix, box)
    found.horizontal = _merged(found.horizontal)
    found.vertical = [_flipped(rule) for rule in _merged([_flipped(rule) for rule in found.vertical])]
    return found


def _visible(
    objects: Iterator[Any], matrix: pdfium.PdfMatrix, window: Box
) -> Iterator[tuple[int, Any, pdfium.PdfMatrix, Box]]:
    """Paths and images, also those in forms, with their kind, their form's matrix, and what shows of them."""
    bounds = [ctypes.c_float() for _ in range(4)]
    for handle in objects:
        kind = raw.FPDFPageObj_GetType(handle)
        if kind in (raw.FPDF_PAGEOBJ_TEXT, raw.FPDF_PAGEOBJ_SHADING):
            continue
        raw.FPDFPageObj_GetBounds(handle, *bounds)
        box = Box(*matrix.on_rect(*[each.value for each in bounds])).clipped_to(window)
        if kind != raw.FPDF_PAGEOBJ_PATH or min(box.width, box.height) > _CORNER:
            for clip in _clips(handle):
                box = box.clipped_to(Box(*matrix.on_rect(*clip)))
        if not (box.width >= 0 and box.height >= 0):
            continue
        if kind == raw.FPDF_PAGEOBJ_FORM:
            inner = (
                raw.FPDFFormObj_GetObject(handle, n) for n in range(raw.FPDFFormObj_CountObjects(handle))
            )
            yield from _visible(inner, _matrix(handle).multiply(matrix), box)
        else:
            yield kind, handle, matrix, box


def _matrix(handle: object) -> pdfium.PdfMatrix:
    raw.FPDFPageObj_GetMatrix(handle, found := raw.FS_MATRIX())
    return pdfium.PdfMatrix.from_raw(found)


def _clips(handle: object) -> Iterator[Edges]:
    """The outlines of the simple paths that crop an object."""
    clip = raw.FPDFPageObj_GetClipPath(handle)
    for path in range(raw.FPDFClipPath_CountPaths(clip)):
        if 0 < (count := raw.FPDFClipPath_CountPathSegments(clip, path)) < 20:
            points = (_point(raw.FPDFClipPath_GetPathSegment(clip, path, n)) for n in range(count))
            xs, ys = zip(*points, strict=True)
            yield min(xs), min(ys), max(xs), max(ys)


def _point(segment: object) -> _Point:
    raw.FPDFPathSegment_GetPoint(segment, x := ctypes.c_float(), y := ctypes.c_float())
    return x.value, y.value


def _add_path(found: Graphics, handle: object, form: pdfium.PdfMatrix, box: Box) -> None:
    found.segments += (count := raw.FPDFPath_CountSegments(handle))
    if min(box.width, box.height) <= _THIN and count <= 6:
        _add_rule(found, box)
        return
    raw.FPDFPath_GetDrawMode(handle, is_filled := ctypes.c_int(), is_stroked := ctypes.c_int())
    channels = [ctypes.c_uint() for _ in range(4)]
    raw.FPDFPageObj_GetFillColor(handle, *channels)
    *colour, alpha = (channel.value for channel in channels)
    outlines = _outlines(handle, count, _matrix(handle).multiply(form))
    if outlines is None:
        found.strokes.append(Shape(*box.edges, handle, tuple(colour)))
        return
    for sides in outlines:
        xs, ys = [x for side in sides for x in side[::2]], [y for side in sides for y in side[1::2]]
        whole = Box(min(xs), min(ys), max(xs), max(ys)).clipped_to(box)
        if min(whole.width, whole.height) <= _THIN:
            _add_rule(found, whole)
            continue
        if is_stroked.value:
            if _is_rectangle(sides, whole):
                found.frames.append(Shape(*whole.edges, handle))
            for side in sides:
                _add_rule(found, Box(*side).clipped_to(box))
        if is_filled.value and alpha and tuple(colour) != _WHITE:
            found.fills.append(Shape(*whole.edges, handle, tuple(colour)))


def _outlines(handle: object, count: int, matrix: pdfium.PdfMatrix) -> list[list[Edges]] | None:
    """The sides of each piece of a path, if all are level or upright but for rounded corners."""
    outlines: list[list[Edges]] = []
    last, bends, length = (0.0, 0.0), 0, 0.0
    for index in range(count):
        segment = raw.FPDFPath_GetPathSegment(handle, index)
        kind, (x, y) = raw.FPDFPathSegment_GetType(segment), matrix.on_point(*_point(segment))
        width, height = abs(x - last[0]), abs(y - last[1])
        if kind == raw.FPDF_SEGMENT_MOVETO or not outlines:
            outlines.append([])
        elif kind == raw.FPDF_SEGMENT_LINETO and min(width, height) <= min(1, max(width, height) / 20):
            outlines[-1].append((min(x, last[0]), min(y, last[1]), max(x, last[0]), max(y, last[1])))
            length += width + height
        elif (bends := bends + 1) > 24 or max(width, height) > _CORNER:
            return None
        last = x, y
    return None if bends and length < max(60, 6 * bends) else [sides for sides in outlines if sides]


def _is_rectangle(sides: list[Edges], box: Box) -> bool:
    """Whether each edge of the box has a side along it. A line that only bends does not."""
    return all(
        any(abs(side[n] - edge) < 1 and abs(side[(n + 2) % 4] - edge) < 1 for side in sides)
        for n, edge in enumerate(box.edges)
    )


def _add_rule(found: Graphics, box: Box) -> None:
    if box.width >= box.height >= 0:
        found.horizontal.append(Box(box.left, box.y, box.right, box.y))
    elif box.width >= 0 and box.height >= 0:
        found.vertical.append(Box(box.x, box.bottom, box.x, box.top))


def _flipped(box: Box) -> Box:
    return Box(box.bottom, box.left, box.top, box.right)


def _merged(rules: list[Box]) -> list[Box]:
    """Horizontal rules from the lowest up. Those that are drawn in pieces, dashed or double become one."""
    rules.sort(key=lambda rule: rule.top)
    level = -float("inf")
    for rule in rules:
        if rule.top - level > 2:
            level = rule.top
        rule.top = rule.bottom = level
    merged: list[Box] = []
    for _, pieces in groupby(rules, lambda rule: rule.top):
        start = len(merged)
        for piece in sorted(pieces, key=lambda rule: rule.left):
            if len(merged) > start and piece.left - merged[-1].right <= 2.5:
                merged[-1].right = max(merged[-1].right, piece.right)
            else:
                merged.append(piece)
    return [rule for rule in merged if rule.width > _THIN]


def edges_of_shading(fills: list[Shape]) -> list[Box]:
    """The upper and lower edges of fills, as rules. Word shades each line again within a shaded cell."""
    edges: list[Box] = []
    outer: list[Shape] = []
    for fill in fills:
        if not any(each.colour == fill.colour and each.encloses(fill) for each in outer[-20:]):
            outer.append(fill)
            edges += (Box(fill.left, y, fill.right, y) for y in (fill.bottom, fill.top))
    return _merged(edges)
