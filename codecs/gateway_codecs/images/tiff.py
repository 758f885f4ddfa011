"""Rewrite any page of a TIFF as a plain one that libvips can read.

Its wheel lacks zstd and LZMA, and it reads neither tiles in separate planes nor 64-bit samples. None of that
takes a new decoder: only other tags, and at most another wrapping of the same strips or tiles.
"""

import lzma
import math
import struct
import sys
import zlib
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import Literal, NamedTuple

from pyvips import Image

from ..types import Damaged, Unsupported
from . import other_decoders
from .source import TRUNCATED, UNDECODABLE, Source, vips_load

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class _Tag(IntEnum):
    """The tags that affect the pixels. The rest are left out, so that none can cause a warning."""

    WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC, FILL_ORDER = 256, 257, 258, 259, 262, 266
    STRIP_OFFSETS, ORIENTATION, SAMPLES, STRIP_ROWS, STRIP_SIZES, PLANAR = 273, 274, 277, 278, 279, 284
    T4_OPTIONS, T6_OPTIONS, PREDICTOR, PALETTE = 292, 293, 317, 320
    TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_SIZES = 322, 323, 324, 325
    INK_SET, EXTRA_SAMPLES, SAMPLE_FORMAT, JPEG_TABLES, SUBSAMPLING, PROFILE = 332, 338, 339, 347, 530, 34675
    OLD_JPEG, OLD_JPEG_SIZE, OLD_JPEG_Q, OLD_JPEG_DC, OLD_JPEG_AC = 513, 514, 519, 520, 521


_KNOWN = frozenset(_Tag)
_BLOBS = (_Tag.JPEG_TABLES, _Tag.PROFILE)
_OFFSETS = (
    _Tag.STRIP_OFFSETS,
    _Tag.TILE_OFFSETS,
    _Tag.OLD_JPEG,
    _Tag.OLD_JPEG_Q,
    _Tag.OLD_JPEG_DC,
    _Tag.OLD_JPEG_AC,
)
_NUMBERS = {1: "B", 3: "H", 4: "I", 7: "B", 8: "H", 9: "I", 16: "Q"}  # by field type
_MAX_SAMPLES = 1000
_UNSIGNED, _FLOAT = 1, 3
_GREY, _RGB, _CMYK = 1, 2, 5
_DEFLATE, _OLD_DEFLATE = 8, 32946
_REWRAPPED = {50000: zstd.ZstdDecompressor, 34926: zstd.ZstdDecompressor, 34925: lzma.LZMADecompressor}
# None, the fax codes, LZW, JPEG, Deflate, PackBits, ThunderScan, LogLuv and WebP.
_READABLE = {1, 2, 3, 4, 5, 6, 7, _DEFLATE, _OLD_DEFLATE, 32773, 32809, 34676, 34677, 50001, *_REWRAPPED}


class _Page(NamedTuple):
    file: bytes
    order: str
    tags: dict[int, tuple[int, ...]]

    def __call__(self, tag: int, default: int = 1) -> int:
        return (self.tags.get(tag) or (default,))[0]

    def with_tags(self, tags: dict[int, tuple[int, ...]]) -> "_Page":
        return self._replace(tags=self.tags | tags)

    @property
    def is_tiled(self) -> bool:
        return _Tag.TILE_WIDTH in self.tags

    @property
    def piece_tags(self) -> tuple[int, int]:
        """The two tags that hold the offsets and the sizes of the page's strips or tiles."""
        if _Tag.TILE_OFFSETS in self.tags:
            return _Tag.TILE_OFFSETS, _Tag.TILE_SIZES
        return _Tag.STRIP_OFFSETS, _Tag.STRIP_SIZES


def tiff(data: bytes, number: int = 0) -> Source:
    order = "<" if data.startswith(b"II") else ">"
    directories = list(_directories(data, order))
    if not directories:
        raise Damaged(TRUNCATED)
    page = _Page(data, order, _tags(data, order, directories[number]))
    if not (page(_Tag.WIDTH, 0) and page(_Tag.HEIGHT, 0) and page.tags.get(page.piece_tags[0])):
        raise Damaged("the image has no size or no pixels")
    if page(_Tag.COMPRESSION) not in _READABLE:
        raise Unsupported(f"no decoder for TIFF compression {page(_Tag.COMPRESSION)}")
    samples, extras = page(_Tag.SAMPLES), page.tags.get(_Tag.EXTRA_SAMPLES, ())
    if not 0 < samples <= _MAX_SAMPLES:
        raise Unsupported(f"no decoder for a TIFF of {samples} channels")
    # An extra sample of no stated meaning is another measurement, such as infrared, and not alpha.
    shown = max(1, samples - len(extras)) if extras[:1] == (0,) else samples
    readable = cache(lambda: _rewrapped(page))

    def load(_: float) -> Image:
        image = _pixels(readable())
        return image[:shown] if shown < samples else image

    return Source(
        (page(_Tag.WIDTH), page(_Tag.HEIGHT)),
        load,
        page(_Tag.ORIENTATION) if page(_Tag.ORIENTATION) <= 8 else 1,
        len(directories),
        frame=lambda number: tiff(data, number),
        may_be_faint=page(_Tag.BITS) > 8 or (page(_Tag.BITS), shown, page(_Tag.PHOTOMETRIC)) == (8, 1, _GREY),
        remarks=(f"It shows the first {shown} of {samples} channels.",) if shown < samples else (),
    )


def _directories(data: bytes, order: str) -> Iterator[list[tuple[int, int, int, bytes]]]:
    """The entries of each page, as far as the file has them."""
    is_big = data[2:4] in (b"+\0", b"\0+")
    count, entry, offset = (
        struct.Struct(order + each) for each in (("Q", "HHQ8s", "Q") if is_big else ("H", "HHI4s", "I"))
    )
    link, room, seen = offset.size, len(data), set()
    while link + offset.size <= len(data) and 0 < (at := offset.unpack_from(data, link)[0]) < len(data) - 8:
        link = at + count.size + count.unpack_from(data, at)[0] * entry.size
        room -= link - at  # directories that overlap run out of it
        if link > len(data) or room < 0 or at in seen:
            return
        seen.add(at)
        yield list(entry.iter_unpack(data[at + count.size : link]))


def _tags(data: bytes, order: str, entries: list[tuple[int, int, int, bytes]]) -> dict[int, tuple[int, ...]]:
    tags: dict[int, tuple[int, ...]] = {}
    byte_order: Literal["little", "big"] = "little" if order == "<" else "big"
    for tag, kind, count, field in entries:
        if tag in _KNOWN and kind in _NUMBERS and tag not in tags:
            values = struct.Struct(f"{order}{count}{_NUMBERS[kind]}")
            if values.size <= len(field):
                tags[tag] = values.unpack_from(field)
            elif (at := int.from_bytes(field, byte_order)) + values.size <= len(data):
                tags[tag] = values.unpack_from(data, at)
            elif tag != _Tag.PROFILE:
                raise Damaged(TRUNCATED)
    return tags


def _as_file(page: _Page) -> bytes:
    """Write a TIFF of only this page. The old file comes last, so that one cut short still ends early."""
    tags = {tag: values for tag, values in sorted(page.tags.items()) if values}
    at = 14 + 12 * len(tags)
    start = at + sum(len(values) * (1 if tag in _BLOBS else 4) for tag, values in tags.items())
    entries, outside = [], b""
    for tag, values in tags.items():
        kind, shift = 7 if tag in _BLOBS else 4, start if tag in _OFFSETS else 0
        field = struct.pack(f"{page.order}{len(values)}{_NUMBERS[kind]}", *(each + shift for each in values))
        if len(field) > 4:
            field, outside = struct.pack(page.order + "I", at + len(outside)), outside + field
        entries.append(struct.pack(page.order + "HHI4s", tag, kind, len(values), field))
    head = page.file[:2] + struct.pack(page.order + "HIH", 42, 8, len(entries))
    return b"".join([head, *entries, bytes(4), outside]).ljust(start, b"\0") + page.file


def _rewrapped(page: _Page) -> _Page:
    """Turn zstd and LZMA into Deflate that only stores, to which libtiff applies the same predictors."""
    compression = page(_Tag.COMPRESSION)
    if compression in (_DEFLATE, _OLD_DEFLATE):
        for _ in _unpacked(page):  # libtiff stops short of the checksums
            pass
    if compression not in _REWRAPPED:
        return page
    file, offsets, sizes = bytearray(page.file[:8]), [], []
    for piece in _unpacked(page):
        offsets.append(len(file))
        file += zlib.compress(piece, 0)
        sizes.append(len(file) - offsets[-1])
    places = dict(zip(page.piece_tags, (tuple(offsets), tuple(sizes)), strict=True))
    return page._replace(file=bytes(file)).with_tags({_Tag.COMPRESSION: (_DEFLATE,), **places})


def _unpacked(page: _Page) -> Iterator[bytes]:
    """Decompress the strips or tiles, within the count and roughly the size that the page calls for."""
    width, height, samples = page(_Tag.WIDTH), page(_Tag.HEIGHT), page(_Tag.SAMPLES)
    across = page(_Tag.TILE_WIDTH, width) or width
    down = page(_Tag.TILE_HEIGHT, min(height, page(_Tag.STRIP_ROWS, height))) or height
    planes = samples if page(_Tag.PLANAR) == 2 else 1
    max_bytes = min(2 * math.ceil(across * samples / planes * page(_Tag.BITS) / 8) * down + 1, sys.maxsize)
    count = math.ceil(width / across) * math.ceil(height / down) * planes
    offsets, sizes = (page.tags.get(tag, ())[:count] for tag in page.piece_tags)
    for offset, size in zip(offsets, sizes, strict=False):
        unpacker = _REWRAPPED.get(page(_Tag.COMPRESSION), zlib.decompressobj)()
        try:
            piece = unpacker.decompress(page.file[offset : offset + size], max_bytes)
        except (zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            raise Damaged(UNDECODABLE) from error
        if size and not unpacker.eof and len(piece) < max_bytes:
            raise Damaged(UNDECODABLE)
        yield piece


def _pixels(page: _Page) -> Image:
    bits, samples = page(_Tag.BITS), page(_Tag.SAMPLES)
    if samples > 1 and page(_Tag.PLANAR) == 2 and (page.is_tiled or bits == 64):
        return _from_planes(page)
    if bits == 64:
        return _from_halves(page)
    if bits not in (1, 2, 4, 8, 16, 32):
        return other_decoders.by_ffmpeg("tiff", _as_file(page), page(_Tag.WIDTH), page(_Tag.HEIGHT)).load(1)
    # A tile that cannot be decoded is only a warning, and comes out black.
    return vips_load("tiff", _as_file(page), fail_on="warning" if page.is_tiled else "error")


def _as_grey(page: _Page, samples: int, bits: int, sample_format: int) -> _Page:
    return page.with_tags(
        {
            _Tag.SAMPLES: (samples,),
            _Tag.BITS: (bits,),
            _Tag.SAMPLE_FORMAT: (sample_format,),
            _Tag.PHOTOMETRIC: (_GREY,),
            _Tag.PLANAR: (1,),
            _Tag.EXTRA_SAMPLES: (0,) * (samples - 1),
            _Tag.PROFILE: (),
        }
    )


def _in_colour(page: _Page, samples: Image) -> Image:
    if page(_Tag.PHOTOMETRIC) not in (_GREY, _RGB, _CMYK):
        raise Unsupported("no decoder for this kind of colour in such a TIFF")
    space = {_GREY: "b-w", _RGB: "srgb", _CMYK: "cmyk"}[page(_Tag.PHOTOMETRIC)]
    return other_decoders.with_profile(
        samples.copy(interpretation=space), bytes(page.tags.get(_Tag.PROFILE, ()))
    )


def _from_planes(page: _Page) -> Image:
    grey = _as_grey(page, 1, page(_Tag.BITS), page(_Tag.SAMPLE_FORMAT))
    each = len(page.tags[page.piece_tags[0]]) // page(_Tag.SAMPLES)
    first, *rest = (
        _pixels(
            grey.with_tags({tag: page.tags.get(tag, ())[each * plane :][:each] for tag in page.piece_tags})
        )
        for plane in range(min(page(_Tag.SAMPLES), 5))  # four inks and alpha are the most that can show
    )
    return _in_colour(page, first.bandjoin(rest))


def _from_halves(page: _Page) -> Image:
    """Read each 64-bit sample as two of 32 bits."""
    if page(_Tag.PREDICTOR) != 1:
        raise Unsupported("no decoder for a 64-bit TIFF with a predictor")
    samples, sample_format = page(_Tag.SAMPLES), page(_Tag.SAMPLE_FORMAT)
    halves = _pixels(_as_grey(page, 2 * samples, 32, _UNSIGNED))
    whole = []
    for at in range(0, 2 * samples, 2):
        low, high = (halves[at], halves[at + 1])[:: 1 if page.order == "<" else -1]
        if sample_format == _FLOAT:
            whole.append(low.bandjoin(high).copy(format="double", bands=1))
        else:
            signed = high if sample_format == _UNSIGNED else high.copy(format="int")
            whole.append(signed.cast("double") * 2**32 + low)
    return _in_colour(page, whole[0].bandjoin(whole[1:]))
