"""The colours that cells are filled with, and which of them carry a meaning."""

import colorsys
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

PALETTE = dict(
    enumerate(
        re.findall(
            r"\w{6}",
            "000000 FFFFFF FF0000 00FF00 0000FF FFFF00 FF00FF 00FFFF "
            * 2
            + "800000 008000 000080 808000 800080 008080 C0C0C0 808080 9999FF 993366 FFFFCC CCFFFF "
            "660066 FF8080 0066CC CCCCFF 000080 FF00FF FFFF00 00FFFF 800080 800000 008080 0000FF "
            "00CCFF CCFFFF CCFFCC FFFF99 99CCFF FF99CC CC99FF FFCC99 3366FF 33CCCC 99CC00 FFCC00 "
            "FF9900 FF6600 666699 969696 003366 339966 003300 333300 993300 993366 333399 333333",
        )
    )
)
"""Excel's colours by their index."""
CONDITIONAL = "Colours that conditional formatting gives to cells are not named."

# Each name, with the hue in degrees at which it ends.
_HUES = (
    ("red", 15),
    ("orange", 42),
    ("yellow", 70),
    ("green", 170),
    ("blue", 255),
    ("purple", 300),
    ("pink", 340),
)
_MIN_STRIPES = 3


def colour_name(rgb: str, tint: float = 0) -> str:
    """A colour's everyday name, or nothing for white. A tint, from -1 to 1, darkens or lightens it."""
    if not re.fullmatch("[0-9A-Fa-f]{6}", rgb := rgb[-6:]):
        return ""
    hue, light, saturation = colorsys.rgb_to_hls(*(byte / 255 for byte in bytes.fromhex(rgb)))
    light += tint * (1 - light if tint > 0 else light)
    if light > 0.98:
        return ""
    if light < 0.1:
        return "black"
    name = next((name for name, end in _HUES if hue * 360 < end), "red")
    if saturation < 0.15:
        name = "grey"
    if light > 0.8:
        return f"light {name}"
    return f"dark {name}" if light < 0.3 else name


def standing_out(rows: Iterable[Iterable[tuple[int, str]]]) -> set[tuple[int, str]]:
    """Of the columns and colours in each row, those that are neither the column's usual nor its stripes."""
    places, height = defaultdict[tuple[int, str], list[int]](list), 0
    for height, row in enumerate(rows, 1):
        for fill in row:
            places[fill].append(height)

    def is_background(heights: list[int]) -> bool:
        is_striped = len(heights) >= max(_MIN_STRIPES, height // 2 - 1) and all(
            below - above == 2 for above, below in pairwise(heights)
        )
        return is_striped or len(heights) > max(1, height / 2)

    return {fill for fill, heights in places.items() if not is_background(heights)}
