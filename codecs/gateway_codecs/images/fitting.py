"""Make an image meet its limits, whole, in part or as tiles."""

from collections.abc import Sequence

from pyvips import Image

from ..tiling import tile_regions
from ..types import CodecError, ImageLimits, Picture, Region
from .decode import with_image
from .encode import best_file
from .levels import stretch_levels
from .render import render, resize, scaled
from .source import Source
from .visibility import Remarks, make_visible
from .writers import FEW_COLOURS, Drafts, Encoded, longest_edge

_TILE_SCALES = (1, 0.85, 0.7)  # at the last, 14 px text can still be read
_REMARKS = dict.fromkeys(FEW_COLOURS, ("Colours are reduced to fit, so they are not exact.",))


def fit(data: bytes, limits: ImageLimits, region: Region | None = None, frame: int = 0) -> Picture:
    """The best picture of a page or frame, or of a region of it in upright pixels, that meets the limits."""
    return with_image(data, limits.max_pixels, lambda source: fit_source(source, limits, region), frame)


def fit_source(source: Source, limits: ImageLimits, region: Region | None = None) -> Picture:
    source, region = stretch_levels(source), clip(region or source.whole, source.whole)

    def write(rendered: Image) -> Picture:
        pixels, remarks = make_visible(rendered, limits)
        return _picture(best_file(pixels, limits, source), source, region, remarks)

    return render(source, region, _scale(region, limits), write)


def tiles(data: bytes, limits: ImageLimits, count: int, total_bytes: int = 0) -> list[Picture]:
    """The first `count` of `tile_regions`, each within `limits` and all together within `total_bytes`.

    Colours and quality give way first, then a little of the size, and only then are tiles left off the end.
    """
    return with_image(data, limits.max_pixels, lambda source: _tiles(source, limits, count, total_bytes))


def _tiles(source: Source, limits: ImageLimits, count: int, total: int) -> list[Picture]:
    from .sharing import share  # threads, which one picture does not need

    regions = tile_regions(source.whole.width, source.whole.height, limits.max_edge)[: max(0, count)]
    if not regions:
        return []
    source = stretch_levels(source)
    cuts = _cut(source, regions, _scale(regions[0], limits))
    for scale in _TILE_SCALES:
        shown = [
            make_visible(resize(cut, scaled(cut.width, scale), scaled(cut.height, scale)), limits)
            for cut in cuts
        ]
        drafts = [Drafts(pixels.copy_memory(), limits.formats) for pixels, _ in shown]
        if writers := share(drafts, limits.max_bytes, total, or_fewer=scale == _TILE_SCALES[-1]):
            return [
                _picture(draft.file(writer), source, region, remarks + _REMARKS.get(writer, ()))
                for writer, draft, region, (_, remarks) in zip(writers, drafts, regions, shown, strict=False)
            ]
    # Not even one fits as it is, so each is shrunk as far as it takes.
    each = min(limit for limit in (limits.max_bytes, total) if limit)
    return [
        _picture(best_file(pixels, limits._replace(max_bytes=each), source), source, region, remarks)
        for region, (pixels, remarks) in zip(regions[: total // each or None], shown, strict=False)
    ]


def _cut(source: Source, regions: Sequence[Region], scale: float) -> list[Image]:
    """Render the image once, and crop each region out of that."""
    right = max(region.x + region.width for region in regions)
    bottom = max(region.y + region.height for region in regions)
    sheet = render(source, Region(0, 0, right, bottom), scale, Image.copy_memory)

    def cut(region: Region) -> Image:
        width, height = scaled(region.width, scale), scaled(region.height, scale)
        x = min(round(region.x * scale), sheet.width - width)
        y = min(round(region.y * scale), sheet.height - height)
        return sheet.crop(x, y, width, height)

    return [cut(region) for region in regions]


def _scale(region: Region, limits: ImageLimits) -> float:
    possible = longest_edge(limits.formats)
    return min(1, min(limits.max_edge or possible, possible) / max(region.width, region.height))


def clip(region: Region, whole: Region) -> Region:
    left, top = max(0, region.x), max(0, region.y)
    right, bottom = min(whole.width, region.x + region.width), min(whole.height, region.y + region.height)
    if right <= left or bottom <= top:
        raise CodecError(f"the region holds none of the {whole.width}x{whole.height} image")
    return Region(left, top, right - left, bottom - top)


def _picture(file: Encoded, source: Source, region: Region, remarks: Remarks) -> Picture:
    _, _, width, height = source.whole
    return Picture(*file, region, width, height, source.frames - 1, source.remarks + remarks)
