"""Tell the scenes of a video or an animation apart, by thumbnails of its frames."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyvips import Image

WIDTH, HEIGHT = 128, 72
"""The size of a thumbnail, which is 8-bit RGB without padding."""
MAX_OTHERS = 24

_SIZE = WIDTH * HEIGHT * 3
# A change in a sample is ignored up to `_NOISE`, and capped at `_FULL_CHANGE`.
_NOISE, _FULL_CHANGE = 12, 60
# Eight pixels that change fully: more than a pointer that moves, and less than a new line of text.
_MIN_DISTANCE = 8 * 3 * (_FULL_CHANGE - _NOISE)
_MAX_SCENES = 600
_WEIGHTS = Image.new_from_memory(
    bytes(min(max(change, _NOISE), _FULL_CHANGE) - _NOISE for change in range(256)), 256, 1, 1, "uchar"
)


class Scene(NamedTuple):
    thumbnail: bytes
    moments: list[int]
    """The times or numbers of the frames that look like it, in a row."""

    @property
    def middle(self) -> int:
        return self.moments[len(self.moments) // 2]


def split(frames: Iterable[tuple[int, bytes]]) -> list[Scene]:
    """Group frames into scenes. A scene lasts until a frame differs from its first."""
    scenes: list[Scene] = []
    for moment, thumbnail in frames:
        if not scenes or _distances(scenes[-1].thumbnail, thumbnail)[0] >= _MIN_DISTANCE:
            scenes.append(Scene(thumbnail, []))
        scenes[-1].moments.append(moment)
    return scenes


def most_different(scenes: Sequence[Scene], count: int) -> tuple[list[int], list[int]]:
    """A moment of each of up to `count` scenes, and of up to `MAX_OTHERS` more, both in their order.

    The longest scene is taken first, and then always the one that is least like any that was taken.
    So a scene that comes back is given once.
    """
    step = len(scenes) // _MAX_SCENES + 1
    scenes = [scene for number, scene in enumerate(scenes) if number % step == 0 or len(scene.moments) > 1]
    scenes = sorted(scenes, key=lambda scene: -len(scene.moments))
    thumbnails = b"".join(scene.thumbnail for scene in scenes)
    nearest = [float("inf")] * len(scenes)
    taken: list[int] = []
    while len(taken) < count + MAX_OTHERS and max(nearest, default=0) >= _MIN_DISTANCE:
        scene = scenes[nearest.index(max(nearest))]
        taken.append(scene.middle)
        nearest = list(map(min, nearest, _distances(thumbnails, scene.thumbnail)))
    return sorted(taken[:count]), sorted(taken[count:])


def _distances(thumbnails: bytes, other: bytes) -> list[float]:
    if thumbnails == other:
        return [0]
    rows = Image.new_from_memory(thumbnails, _SIZE, len(thumbnails) // _SIZE, 1, "uchar")
    repeated = Image.new_from_memory(other, _SIZE, 1, 1, "uchar").replicate(1, rows.height)
    _, sums = (rows - repeated).abs().cast("uchar").maplut(_WEIGHTS).project()
    return list(memoryview(sums.write_to_memory()).cast("B").cast("I"))
