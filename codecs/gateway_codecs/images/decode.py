"""Open an image with the one loader that its sniffed type calls for."""

import math
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import TypeVar

import pyvips
from pyvips import Image

from ..headers import image_header, looks_intact, walk_gif
from ..labels import SVG
from ..sniffing import sniff
from ..types import CodecError, Damaged, ImageHeader, ImageLimits, TooLarge, Unsupported
from . import other_decoders
from .source import UNDECODABLE, Source, check_pixels, vips_load

_Result = TypeVar("_Result")

# Decoders have their own words for a failed allocation or a missing feature: neither is the file's fault.
_NO_MEMORY = re.compile(r"(out of|insufficient|allocate) memory|memory allocation", re.IGNORECASE)
_NO_DECODER = re.compile(
    r"not (configured|implemented|supported)|data precision|at compile time|no decoding plugin"
    r"|unsupported (feature|codec|tiff|sample)",
    re.IGNORECASE,
)
_STRAY_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
_ODD_JPEG_HEADER = re.compile(r"JFIF revision|Adobe color transform|Invalid SOS parameters|bad ICC marker")
_MAX_PADDING = 16
_DENSE_PNG_BYTES = 2_000_000
_MAX_PIXELS = ImageLimits().max_pixels
_SVG_MIN_EDGE, _SVG_MAX_EDGE = 256, 32_000
_SVG_MAX_PIXELS = 32_000_000
_SVG_REDUCTION = 100_000

# A cached operation would keep its input alive, and no image is seen twice.
pyvips.cache_set_max(0)


def probe(data: bytes, max_pixels: int = _MAX_PIXELS) -> ImageHeader:
    """The displayed size of any image that can be decoded, from its header alone."""
    return with_image(data, max_pixels, _header)


def verify(data: bytes, max_pixels: int = _MAX_PIXELS) -> ImageHeader:
    """Decode the image, and raise `Damaged` if that fails. An animation is decoded as far as `max_pixels`."""
    mime = sniff(data)

    def decode(source: Source) -> ImageHeader:
        width, height = source.stored_size
        # A JPEG is read whole at an eighth of its size, unless the rounding loses its last rows.
        image = source.load(1 / math.gcd(height, 8))
        # Any pixel of a row takes all of the row, except where there are tiles.
        (image if mime == "image/tiff" else image.crop(0, 0, 1, image.height)).cast("uchar").avg()
        if source.frames > 1 and source.frame:
            if _ends_early(data):
                raise Damaged("the animation is truncated")
            # A frame is drawn over those before it, so the last takes them all.
            last = source.frame(min(source.frames, max_pixels // (width * height) or source.frames) - 1)
            check_pixels(*last.stored_size, max_pixels)
            last.load(1).cast("uchar").avg()
        return _header(source)

    return with_image(data, max_pixels, decode)


def _header(source: Source) -> ImageHeader:
    return ImageHeader(source.whole.width, source.whole.height, source.frames > 1)


def _ends_early(animation: bytes) -> bool:
    """Whether an animation is cut short, which the PNG and GIF loaders do not report."""
    mime = sniff(animation)
    if mime == "image/gif":
        return not walk_gif(animation)[1]
    return mime == "image/png" and b"IEND" not in animation


def with_image(data: bytes, max_pixels: int, job: Callable[[Source], _Result], frame: int = 0) -> _Result:
    """Open the image and run `job` on it.

    libvips decodes lazily, so its errors anywhere in the job are turned into a `CodecError`.
    """
    try:
        try:
            return job(_open(data, max_pixels, frame))
        except pyvips.Error as warning:
            if not _is_harmless(str(warning), data):
                raise
            # libjpeg tells only its first warning, so another decoder must vouch for the rest.
            lenient = _jpeg(data, fail_on="error")
            check_pixels(*lenient.stored_size, max_pixels)
            other_decoders.by_ffmpeg("mjpeg", data, *lenient.stored_size, err_detect="explode").load(1)
            return job(lenient)
    except (pyvips.Error, struct.error, Damaged) as error:
        message = f"{error} {error.__cause__}"
        if _NO_MEMORY.search(message):
            raise TooLarge("the image needs more memory than is allowed") from error
        if _NO_DECODER.search(message):
            raise Unsupported("no decoder for this variant of the format") from error
        if isinstance(error, Damaged):
            raise
        raise Damaged(UNDECODABLE) from error


def _is_harmless(warning: str, data: bytes) -> bool:
    """Whether the warning is one that libjpeg gives for a file that every viewer shows whole."""
    if sniff(data) != "image/jpeg":
        return False
    if stray := _STRAY_BYTES.search(warning):
        # Many bytes left over amid the pixels mean that the decoder lost its place.
        is_in_header, is_at_end = not looks_intact(data), stray[2] == "d9"
        return is_in_header or is_at_end or int(stray[1]) <= _MAX_PADDING
    return bool(_ODD_JPEG_HEADER.search(warning))


def _open(data: bytes, max_pixels: int, frame: int) -> Source:
    # Loaders refuse absurd sizes as damage, so ask the header first.
    if header := image_header(data):
        check_pixels(header.width, header.height, max_pixels)
    mime = sniff(data)
    if mime == SVG:
        source = _svg(data, max_pixels)
    elif mime in ("image/emf", "image/wmf"):
        source = _metafile(data, max_pixels)
    elif mime in _OPENERS:
        source = _OPENERS[mime](data)
    else:
        raise Unsupported(f"no decoder for {mime}" if mime else "not a known image format")
    if not 0 <= frame < source.frames:
        raise CodecError(
            f"the image has {source.frames} {'page or frame' if source.frames == 1 else 'pages or frames'}"
        )
    if frame and source.frame:
        source = source.frame(frame)._replace(frames=source.frames)
    check_pixels(*source.stored_size, max_pixels)
    return source


def _open_with_vips(loader: str, data: bytes, fail_on: str = "error", **options: int) -> Source:
    load = partial(vips_load, loader, data, fail_on, **options)
    header = load()
    is_opaque_png = loader == "png" and not header.hasalpha()

    def field(name: str) -> int:
        return int(header.get(name)) if header.get_typeof(name) else 1

    return Source(
        (header.width, header.height),
        lambda _: load(),
        field("orientation"),
        field("n-pages"),
        png_density=len(data) / (header.width * header.height) if is_opaque_png else 0,
        frame=lambda page: _open_with_vips(loader, data, fail_on, page=page),
        may_be_faint=loader == "png" and header.format != "uchar",
    )


def _jpeg(data: bytes, fail_on: str = "warning") -> Source:
    """Open a JPEG. A warning fails it by default, since libjpeg fills in damaged parts and only warns."""
    source = _open_with_vips("jpeg", data)

    def load(scale: float) -> Image:
        # Decoding at one of these reductions is quicker than at full size.
        max_shrink = min(1 / scale, *source.stored_size)
        return vips_load(
            "jpeg", data, fail_on, shrink=max(factor for factor in (1, 2, 4, 8) if factor <= max_shrink)
        )

    return source._replace(load=load, is_lossy=True)


def _png(data: bytes) -> Source:
    source, header = _open_with_vips("png", data), image_header(data)
    if header and header.animated:
        (frames,) = struct.unpack_from(">I", data, data.index(b"acTL") + 4)
        return other_decoders.animation(source, "apng", data, frames)
    # A screenshot inflates in next to no time, and would only pay for the detour.
    if len(data) < max(_DENSE_PNG_BYTES, math.prod(source.stored_size)):
        return source
    if not find_spec("isal"):  # Windows on Arm has no wheel of it
        return source
    from .dense_png import DensePng

    return source._replace(load=DensePng(data).load)


def _webp(data: bytes) -> Source:
    source = _open_with_vips("webp", data)
    if data[12:16] != b"VP8 ":
        return source

    def load(scale: float) -> Image:
        # The decoder averages, which suits whole factors. On a sliver its colours go wrong.
        factor = int(min(1 / scale, min(source.stored_size) / 16)) or 1
        return vips_load("webp", data, scale=1 / factor)

    return source._replace(load=load, is_lossy=True)


def _tiff(data: bytes) -> Source:
    from .tiff import tiff

    return tiff(data)


def _avif(data: bytes) -> Source:
    other_decoders.check_heif_length(data)
    source = _open_with_vips("heif", data)._replace(is_lossy=True)
    # libvips sees only the cover of a sequence. The track's table of sample sizes has the count.
    if data[8:12] == b"avis" and (table := data.find(b"stsz")) > 0:
        return other_decoders.animation(
            source, "mov", data, struct.unpack_from(">I", data, table + 12)[0] or 1
        )
    return source


def _icon(data: bytes) -> Source:
    largest = other_decoders.largest_icon(data)
    return _png(largest) if sniff(largest) == "image/png" else other_decoders.icon_bitmap(largest)


def _metafile(data: bytes, max_pixels: int) -> Source:
    from ..metafiles import convert

    picture, remarks = convert(data)
    source = _open(picture, max_pixels, 0)
    return source._replace(remarks=source.remarks + remarks)


def _svg(data: bytes, max_pixels: int) -> Source:
    """Open an SVG. It has no pixels of its own, so a tiny one is enlarged and a huge one reduced.

    Loaded from memory it has no base URI, and so librsvg follows no reference but `data:`.
    """
    from .browser_svg import portable
    from .fonts import font_remarks

    data = portable(data)
    width, height = _svg_size(data)
    allowed, edge = min(max_pixels or _SVG_MAX_PIXELS, _SVG_MAX_PIXELS), max(width, height)
    natural = min(max(1, _SVG_MIN_EDGE / edge), math.sqrt(allowed / (width * height)), _SVG_MAX_EDGE / edge)
    size = max(1, int(width * natural + 1e-6)), max(1, int(height * natural + 1e-6))

    def load(scale: float) -> Image:
        return vips_load("svg", data, scale=natural * max(scale, 1 / min(size)))

    return Source(size, load, remarks=font_remarks(data))


def _svg_size(data: bytes) -> tuple[int, int]:
    header = vips_load("svg", data)
    # libvips reports a side of over a hundred million pixels as 1, so measure those scaled down.
    if 1 in (header.width, header.height):
        with suppress(pyvips.Error):
            reduced = vips_load("svg", data, scale=1 / _SVG_REDUCTION)
            return reduced.width * _SVG_REDUCTION, reduced.height * _SVG_REDUCTION
    return header.width, header.height


_OPENERS: dict[str, Callable[[bytes], Source]] = {
    "image/png": _png,
    "image/jpeg": _jpeg,
    "image/gif": partial(_open_with_vips, "gif", fail_on="warning"),
    "image/webp": _webp,
    "image/tiff": _tiff,
    "image/avif": _avif,
    "image/heic": other_decoders.heic,
    "image/heif": other_decoders.heic,
    "image/bmp": other_decoders.bmp,
    "image/vnd.microsoft.icon": _icon,
    "image/vnd.adobe.photoshop": other_decoders.psd,
    "image/jp2": other_decoders.jpeg2000,
    "image/jpx": other_decoders.jpeg2000,
    "image/j2c": other_decoders.jpeg2000,
    "image/qoi": other_decoders.qoi,
}
