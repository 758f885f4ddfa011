"""The kinds of file that pixels can be written as, and what each would cost."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from pyvips import Image, Region

from ..types import Unsupported
from .colour import on_white

GOOD_QUALITY, LOW_QUALITY = 85, 60
SMALL_PIXELS = 256 * 256
_BLOCK = 16  # of a JPEG
_COLUMNS, _NARROWEST = 9, 8 * _BLOCK


class Encoded(NamedTuple):
    data: bytes
    mime: str
    width: int
    height: int

    @property
    def size(self) -> int:
        return len(self.data)


class Writer(NamedTuple):
    mime: str
    max_edge: int
    save: Callable[[Image, int], bytes]
    level: int
    """A quality, an effort or a number of bits or shades, as `save` takes it."""

    def at(self, level: int) -> "Writer":
        return self._replace(level=level)

    def write(self, pixels: Image) -> Encoded:
        return Encoded(self.save(pixels, self.level), self.mime, pixels.width, pixels.height)


def _save_png(image: Image, effort: int) -> bytes:
    return bytes(image.pngsave_buffer(compression=effort, keep="none"))


def _save_jpeg(image: Image, quality: int) -> bytes:
    # Optimal Huffman tables more than double the time, which pays only when bytes are short.
    is_tight = quality <= LOW_QUALITY
    # Halving the resolution of colour shows in a small picture, and saves little there.
    chroma = "on" if quality < GOOD_QUALITY or _area(image) > SMALL_PIXELS else "off"
    flat = on_white(image)
    return bytes(
        flat.jpegsave_buffer(Q=quality, optimize_coding=is_tight, subsample_mode=chroma, keep="none")
    )


def _save_webp(image: Image, quality: int) -> bytes:
    return bytes(image.webpsave_buffer(Q=quality, effort=1, keep="none"))


def _save_palette_png(image: Image, bits: int) -> bytes:
    return bytes(image.pngsave_buffer(palette=True, bitdepth=bits, effort=1, dither=0, keep="none"))


def _save_poster_png(image: Image, shades: int) -> bytes:
    """Save with a few shades of each channel.

    Most of the bytes of text are the shades of its edges. Unlike a small palette, this keeps its hues.
    """
    step = 255 / (shades - 1)
    # Rounding leans to the dark, so that pale text stays.
    table = ((Image.identity() / step + 0.35).floor() * step).cast("uchar")
    return _save_palette_png(image.maplut(table), 4)


def _save_gif(image: Image, bits: int) -> bytes:
    # GIF has no partial transparency.
    return bytes(on_white(image).gifsave_buffer(bitdepth=bits, effort=1, dither=0, keep="none"))


PNG = Writer("image/png", 1_000_000, _save_png, 1)
PALETTE_PNG = PNG._replace(save=_save_palette_png, level=8)
POSTER_PNG = PNG._replace(save=_save_poster_png, level=4)
JPEG = Writer("image/jpeg", 65_500, _save_jpeg, GOOD_QUALITY)
WEBP = Writer("image/webp", 16_383, _save_webp, GOOD_QUALITY)
GIF = Writer("image/gif", 65_535, _save_gif, 8)
FEW_COLOURS = (PALETTE_PNG.at(4), PALETTE_PNG.at(2), POSTER_PNG, POSTER_PNG.at(3))


def longest_edge(formats: Sequence[str]) -> int:
    """The longest edge that one of the formats can hold."""
    edges = [each.max_edge for each in (PNG, JPEG, WEBP, GIF) if each.mime in formats]
    if not edges:
        raise Unsupported("none of the accepted image formats can be written")
    return max(edges)


class Drafts:
    """The files that some pixels can become. Each is written once, and estimated from a sample."""

    def __init__(self, pixels: Image, formats: Sequence[str]) -> None:
        self.pixels, self.formats = pixels, formats
        ranked = (*((WEBP, JPEG) if pixels.hasalpha() else (JPEG, WEBP)), PALETTE_PNG, GIF)
        edge = max(pixels.width, pixels.height)
        self.lossy = next(each for each in ranked if each.mime in formats and edge <= each.max_edge)
        self.has_quality = self.lossy in (JPEG, WEBP)
        self._files: dict[Writer, Encoded] = {}
        self._trials: dict[Writer, Encoded] = {}

    def file(self, writer: Writer) -> Encoded:
        if writer not in self._files:
            self._files[writer] = writer.write(self.pixels)
        return self._files[writer]

    def is_written(self, writer: Writer) -> bool:
        return writer in self._files

    def size(self, writer: Writer) -> float:
        """The file's size: exact once it is written, or else an estimate that any written file improves."""
        if self.is_written(writer) or self._sample is self.pixels:
            return self.file(writer).size
        share = _area(self.pixels) / _area(self._sample)
        if self._files:
            known = max(reversed(self._files), key=lambda each: each.mime == writer.mime)
            share = self._files[known].size / self._trial(known).size
        return self._trial(writer).size * share

    def difference(self, writer: Writer) -> Image:
        """What the writer changes in the sample, pixel by pixel."""
        shown = Image.new_from_buffer(self._trial(writer).data, "")
        return on_white(shown) - on_white(self._sample)

    def _trial(self, writer: Writer) -> Encoded:
        if self._sample is self.pixels:
            return self.file(writer)
        if writer not in self._trials:
            self._trials[writer] = writer.write(self._sample)
        return self._trials[writer]

    @cached_property
    def _sample(self) -> Image:
        """A part of the pixels to estimate sizes from.

        Each row of blocks gives a piece from the next column in turn, so that lines of text cannot bias it.
        """
        pixels = self.pixels
        columns, rows = min(_COLUMNS, pixels.width // _NARROWEST), pixels.height // _BLOCK
        if columns < 2 or rows < 2 * _COLUMNS or _area(pixels) < _COLUMNS * SMALL_PIXELS:
            return pixels
        blocks = pixels.width // _BLOCK
        width = blocks // columns * _BLOCK
        # Column by column, because a PNG gains by what repeats from above.
        corners = sorted((row % columns * blocks // columns * _BLOCK, row * _BLOCK) for row in range(rows))
        pieces = b"".join(pieces_of(pixels, corners, width, _BLOCK))
        sample = Image.new_from_memory(pieces, width, rows * _BLOCK, pixels.bands, "uchar")
        return sample.copy(interpretation=pixels.interpretation)


def _area(pixels: Image) -> int:
    return int(pixels.width * pixels.height)


def pieces_of(pixels: Image, corners: Iterable[tuple[int, int]], width: int, height: int) -> list[bytes]:
    """Fetch rectangles of pixels. This is far quicker than a libvips operation, which starts threads."""
    region = Region.new(pixels)
    return [bytes(region.fetch(x, y, width, height)) for x, y in corners]
