"""Rectangles on a page, in points, with y growing upwards."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

Edges = tuple[float, float, float, float]
"""Left, bottom, right and top."""


@dataclass(slots=True, eq=False)
class Box:
    left: float
    bottom: float
    right: float
    top: float

    @property
    def edges(self) -> Edges:
        return self.left, self.bottom, self.right, self.top

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def x(self) -> float:
        """The x of the middle."""
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        """The y of the middle."""
        return (self.bottom + self.top) / 2

    def holds(self, other: "Box") -> bool:
        """Whether the other's middle lies in this one."""
        return self.bottom <= other.y <= self.top and self.left <= other.x <= self.right

    def encloses(self, other: "Box", margin: float = 1) -> bool:
        return (
            self.left - margin <= other.left
            and self.bottom - margin <= other.bottom
            and other.right <= self.right + margin
            and other.top <= self.top + margin
        )

    def shared_width(self, other: "Box") -> float:
        """How far the two overlap sideways. It is negative where there is a gap."""
        return min(self.right, other.right) - max(self.left, other.left)

    def shared_height(self, other: "Box") -> float:
        """How far the two overlap vertically. It is negative where there is a gap."""
        return min(self.top, other.top) - max(self.bottom, other.bottom)

    def touches(self, other: "Box", margin: float = 0) -> bool:
        return (
            self.left - margin <= other.right
            and other.left - margin <= self.right
            and self.bottom - margin <= other.top
            and other.bottom - margin <= self.top
        )

    def is_level(self, other: "Box") -> bool:
        return self.shared_height(other) > min(self.top - self.bottom, other.top - other.bottom) / 2

    def clipped_to(self, other: "Box") -> "Box":
        """The part that lies in the other. If there is none, its width or height is negative."""
        return Box(
            max(self.left, other.left),
            max(self.bottom, other.bottom),
            min(self.right, other.right),
            min(self.top, other.top),
        )


B = TypeVar("B", bound=Box)


def bounding_edges(boxes: Sequence[Box]) -> Edges:
    left, bottom, right, top = boxes[0].edges
    for box in boxes:
        if box.left < left:
            left = box.left
        if box.bottom < bottom:
            bottom = box.bottom
        if box.right > right:
            right = box.right
        if box.top > top:
            top = box.top
    return left, bottom, right, top


def turned(edges: Edges, turns: int) -> Edges:
    """The edges after so many quarter turns to the left."""
    for _ in range(turns % 4):
        edges = -edges[3], edges[0], -edges[1], edges[2]
    return edges


def levels(boxes: Iterable[B]) -> list[list[B]]:
    """Group boxes that stand side by side, from the top down and from left to right."""
    found: list[list[B]] = []
    for box in sorted(boxes, key=lambda box: -box.top - box.bottom):
        if found and found[-1][0].is_level(box):
            found[-1].append(box)
        else:
            found.append([box])
    for level in found:
        level.sort(key=lambda box: box.left)
    return found


def clusters(boxes: Iterable[B], margin: float) -> list[tuple[Box, list[B]]]:
    """Groups whose outlines are more than `margin` apart, each with its outline."""
    groups = [(Box(*box.edges), [box]) for box in boxes]
    while True:
        done: list[tuple[Box, list[B]]] = []
        near: list[tuple[Box, list[B]]] = []
        for outline, members in sorted(groups, key=lambda group: -group[0].top):
            apart = []
            for other, others in near:
                if other.bottom - margin > outline.top:
                    done.append((other, others))
                elif other.touches(outline, margin):
                    others += members
                    outline, members = Box(*bounding_edges((outline, other))), others
                else:
                    apart.append((other, others))
            near = [*apart, (outline, members)]
        if len(done) + len(near) == len(groups):
            return done + near
        groups = done + near
