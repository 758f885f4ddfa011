"""What the lines of a diagram in Office Open XML say: SmartArt's hierarchy, and what connectors join."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from . import notation
from .package import TRUE, Element, child_attribute, is_within, local_name, plain_text, whole_number

_Point = tuple[float, float]
# How far from a shape a loose line may end: 2 mm, in English Metric Units.
_REACH = 72_000
# Loose lines are compared with every shape, which a map or a plan has too many of.
_MAX_COMPARISONS = 100_000
_MAX_INDENT = 20
_SHAPES = ("{*}sp", "{*}wsp", "{*}pic", "{*}cxnSp")


class _Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def has_on_edge(self, point: _Point) -> bool:
        across = abs(point[0] - self.x - self.width / 2) - self.width / 2
        down = abs(point[1] - self.y - self.height / 2) - self.height / 2
        return abs(max(across, down)) <= _REACH


def smart_art(model: Element) -> str:
    """The diagram's mark, then its hierarchy as a nested list."""
    points = {each.get("modelId"): each for each in model.iterfind("{*}ptLst/{*}pt")}
    links = [each for each in model.iterfind("{*}cxnLst/{*}cxn") if each.get("type", "parOf") == "parOf"]
    children = defaultdict(list)
    for link in sorted(links, key=lambda each: whole_number(each.get("srcOrd"))):
        children[link.get("srcId")].append(link.get("destId"))
    non_roots = {link.get("destId") for link in links}
    # Roots come first. A point that none of them leads to is still listed.
    pending = [(id, 0) for id in sorted(points, key=non_roots.__contains__)][::-1]
    lines = ["[Diagram]"]
    while pending:
        id, depth = pending.pop()
        if (point := points.pop(id, None)) is not None:
            if words := notation.one_line(plain_text(point)):
                lines.append(f"{'  ' * min(depth, _MAX_INDENT)}- {words}")
            pending += ((child, depth + 1 if words else depth) for child in reversed(children[id]))
    return "\n".join(lines)


def connectors(drawing: Element) -> Iterator[str]:
    """A line of text for each connector between two named shapes, whether it is glued on or only touches."""
    shapes = [each for each in drawing.iter(*_SHAPES) if not is_within(each, "Fallback")]
    lines = [each for each in shapes if local_name(each) == "cxnSp" or each.find("{*}cNvCnPr") is not None]
    if not lines:
        return
    names = {each: name for each in shapes if (name := _name(each))}
    for line in lines:
        names.pop(line, None)
    by_id = {child_attribute(each, ".//{*}cNvPr", "id"): each for each in names}
    boxes = {each: _box(each) for each in names} if len(names) * len(lines) < _MAX_COMPARISONS else {}

    def touched(line: Element, point: _Point | None) -> Element | None:
        if point is None:
            return None
        near = [each for each, box in boxes.items() if box and box.has_on_edge(point)]
        near = [each for each in near if each.getparent() is line.getparent()]
        return near[0] if len(near) == 1 else None

    for line in lines:
        ends = [child_attribute(line, f".//{{*}}{end}", "id") for end in ("stCxn", "endCxn")]
        start, end = (
            by_id.get(id) if id else touched(line, point) for id, point in zip(ends, _ends(line), strict=True)
        )
        head, tail = (child_attribute(line, f".//{{*}}{end}", "type") for end in ("headEnd", "tailEnd"))
        if start is not None and end is not None and (start is not end or all(ends)):
            arrows = head not in ("", "none"), tail not in ("", "none")
            # Each group of shapes has its own coordinates.
            places = (_place(start), _place(end)) if start.getparent() is end.getparent() else (None, None)
            yield notation.connector(names[start], names[end], arrows, places, plain_text(line))


def _place(shape: Element) -> notation.Place | None:
    return notation.Place(box.x, box.y, box.height) if (box := _box(shape)) and box.height else None


def _name(shape: Element) -> str:
    return plain_text(shape).replace("\n", ", ") or child_attribute(shape, ".//{*}cNvPr", "descr")


def _box(shape: Element) -> _Box | None:
    if (frame := shape.find("{*}spPr/{*}xfrm")) is None:
        return None
    places = (("off", "x"), ("off", "y"), ("ext", "cx"), ("ext", "cy"))
    return _Box(*(whole_number(child_attribute(frame, f"{{*}}{tag}", name)) for tag, name in places))


def _ends(line: Element) -> list[_Point | None]:
    """A line's two ends. It runs across its box from the top left, before it is flipped and turned."""
    if not (box := _box(line)):
        return [None, None]
    flip_x, flip_y, turn = (
        child_attribute(line, "{*}spPr/{*}xfrm", name) for name in ("flipH", "flipV", "rot")
    )
    angle = math.radians(whole_number(turn) / 60_000)
    half = (
        complex(
            -box.width if flip_x in TRUE else box.width,
            -box.height if flip_y in TRUE else box.height,
        )
        * complex(math.cos(angle), math.sin(angle))
        / 2
    )
    middle = complex(box.x + box.width / 2, box.y + box.height / 2)
    return [(end.real, end.imag) for end in (middle - half, middle + half)]
