"""Formats that the libvips wheel cannot read: HEIC through pillow-heif, the rest through PyAV.

FFmpeg tells a size only by decoding, so the sizes are read from the headers here.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

import pyvips
from pyvips import Image

from ..containers import boxes
from ..types import Damaged, Unsupported
from .colour import PROFILE
from .source import TRUNCATED, UNDECODABLE, Source

if TYPE_CHECKING:
    from av import VideoCodecContext, VideoFrame

_PADDING = 128  # FFmpeg counts it among a frame's pixels
_BITMAP_INFO = struct.Struct("<IiiHHI12xI4x")
_QOI_END = bytes(7) + b"\1"
_DISPLAY_P3 = 12  # Colour primaries, ITU-T H.273.


def from_frame(frame: "VideoFrame") -> Image:
    layout = frame.format
    has_alpha = layout.has_palette or any(part.is_alpha for part in layout.components)
    name, bands, depth = ("rgba", 4, 8) if has_alpha else ("rgb24", 3, 8)
    if _is_deep(frame):
        name, bands, depth = ("rgb48le", 3, 16) if layout.is_rgb else ("gray16le", 1, 16)
    plane = frame.reformat(format=name).planes[0]
    return _from_rows(memoryview(plane), frame.width, frame.height, bands, plane.line_size, depth)


def _is_deep(frame: "VideoFrame") -> bool:
    parts = frame.format.components
    return parts[0].bits > 8 and len(parts) == (3 if frame.format.is_rgb else 1)


def _from_rows(rows: memoryview, width: int, height: int, bands: int, stride: int, depth: int) -> Image:
    format, grey, colour = ("uchar", "b-w", "srgb") if depth == 8 else ("ushort", "grey16", "rgb16")
    padded = Image.new_from_memory(rows, stride * 8 // depth, height, 1, format)
    pixels = padded.crop(0, 0, width * bands, height).bandfold(factor=bands)
    return pixels.copy(interpretation=colour if bands >= 3 else grey)


def with_profile(image: Image, profile: bytes | None) -> Image:
    if profile:
        image = image.copy()
        image.set_type(pyvips.GValue.blob_type, PROFILE, profile)
    return image


def by_ffmpeg(
    codec: str, data: bytes, width: int, height: int, profile: bytes | None = None, **options: str
) -> Source:
    if width <= 0 or height <= 0:
        raise Damaged("the image has no size")

    @cache
    def decode() -> Image:
        import av

        decoder = cast("VideoCodecContext", av.CodecContext.create(codec, "r"))
        decoder.options = {**size_cap(width, height), **options}
        try:
            frames = decoder.decode(av.Packet(data)) or decoder.decode(None)
            return with_profile(from_frame(frames[0]), profile)
        except (av.error.PatchWelcomeError, av.error.NotImplementedError) as error:
            raise Unsupported("no decoder for this variant of the format") from error
        except (av.FFmpegError, IndexError) as error:
            raise Damaged(UNDECODABLE) from error

    return Source((width, height), lambda _: decode())


def size_cap(width: int, height: int) -> dict[str, str]:
    """FFmpeg options that hold a decoder to the checked size, in case it reads the header differently."""
    return {"max_pixels": str(min((width + _PADDING) * (height + _PADDING), 2**31 - 1))}


def animation(cover: Source, demuxer: str, data: bytes, frames: int) -> Source:
    """An APNG or an AVIF sequence, of which libvips reads only the cover."""

    def decode(number: int) -> Image:
        from ..demuxing import open_media

        cap = size_cap(*cover.stored_size)
        with open_media(data, demuxer, cap) as container:
            for stream in sorted(container.streams.video, key=lambda stream: -stream.frames)[:1]:
                stream.codec_context.options = {**cap, "err_detect": "crccheck+explode"}
                for frame in islice(container.decode(stream), number, None):
                    return from_frame(frame)
        raise Damaged("the animation is truncated")

    return cover._replace(frames=frames, frame=lambda number: cover._replace(load=lambda _: decode(number)))


def bmp(data: bytes) -> Source:
    width, height = struct.unpack_from("<HH" if data[14] == 12 else "<ii", data, 18)
    if data[14] >= 40 and data[30:31] in (b"\4", b"\5"):
        raise Unsupported("no decoder for a JPEG or PNG inside a BMP")
    return by_ffmpeg("bmp", data, width, abs(height))


def qoi(data: bytes) -> Source:
    if data.rfind(_QOI_END) < 14:
        raise Damaged(TRUNCATED)
    width, height = struct.unpack_from(">II", data, 4)
    return by_ffmpeg("qoi", data, width, height)


def psd(data: bytes) -> Source:
    height, width = struct.unpack_from(">II", data, 14)
    # Image resource 1039, which has no name, is the ICC profile.
    resource, profile = data.find(b"8BIM\x04\x0f\0\0"), None
    if resource > 0:
        (size,) = struct.unpack_from(">I", data, resource + 8)
        profile = data[resource + 12 : resource + 12 + size]
    return by_ffmpeg("psd", data, width, height, profile)._replace(may_be_faint=data[23] > 8)


def jpeg2000(data: bytes) -> Source:
    start = data.find(b"\xff\x4f\xff\x51")
    # FFmpeg decodes what there is of a codestream that was cut short.
    if start < 0 or data.rfind(b"\xff\xd9") < start:
        raise Damaged(TRUNCATED)
    right, bottom, left, top, depth = struct.unpack_from(">IIII18xB", data, start + 8)
    return by_ffmpeg("jpeg2000", data, right - left, bottom - top)._replace(may_be_faint=depth & 0x7F >= 8)


def largest_icon(data: bytes) -> bytes:
    """The best image of an ICO file: a PNG, or a bitmap without its file header."""
    entries = struct.iter_unpack("<BB4xHII", data[6 : 6 + 16 * data[4]])
    *_, size, start = max(entries, key=lambda entry: ((entry[0] or 256) * (entry[1] or 256), entry[2]))
    return data[start : start + size]


def icon_bitmap(icon: bytes) -> Source:
    """Open an icon's bitmap.

    It has the colours, then a one-bit mask that stands in for alpha. The declared height counts both.
    """
    header_size, width, both_heights, _, depth, compression, colours = _BITMAP_INFO.unpack_from(icon)
    height = both_heights // 2
    rows_start = header_size + 4 * (colours or (2**depth if depth <= 8 else 0))
    mask_start = rows_start + (width * depth + 31) // 32 * 4 * height

    def as_bmp(depth: int, compression: int, palette: bytes, rows: bytes) -> Source:
        info = _BITMAP_INFO.pack(_BITMAP_INFO.size, width, height, 1, depth, compression, len(palette) // 4)
        start = 14 + len(info) + len(palette)
        return bmp(struct.pack("<2sI4xI", b"BM", start + len(rows), start) + info + palette + rows)

    picture = as_bmp(depth, compression, icon[header_size:rows_start], icon[rows_start:mask_start])
    mask = as_bmp(1, 0, b"\xff\xff\xff\0\0\0\0\0", icon[mask_start:])

    def load(scale: float) -> Image:
        image = picture.load(scale)
        has_own_alpha = depth == 32 and image.hasalpha()
        return image if has_own_alpha or len(icon) <= mask_start else image[:3].bandjoin(mask.load(scale)[0])

    return picture._replace(load=load)


def heic(data: bytes, number: int = 0) -> Source:
    try:
        import pillow_heif
    except ImportError as error:
        raise Unsupported("HEIC needs the heic extra") from error

    check_heif_length(data)
    with _heif_errors():
        files = pillow_heif.open_heif(data)
    # The primary image comes first.
    file = files[(files.primary_index + number) % len(files)]
    bands, _, deep = file.mode.partition(";")

    def load(_: float) -> Image:
        with _heif_errors():
            # libheif has already turned the picture upright.
            rows = memoryview(file.data)
        width, height = file.size
        image = _from_rows(rows, width, height, len(bands), file.stride, 16 if deep else 8)
        if file.premultiplied_alpha:
            image = image.unpremultiply().cast(image.format)
        info: dict[str, Any] = file.info
        is_p3 = info.get("nclx_profile", {}).get("color_primaries") == _DISPLAY_P3
        fallback = pyvips.Operation.call("profile_load", "p3") if is_p3 else None
        return with_profile(image, info.get("icc_profile") or fallback)

    return Source(
        file.size,
        load,
        frames=len(files),
        is_lossy=True,
        frame=lambda number: heic(data, number),
        may_be_faint=bool(deep),
    )


def check_heif_length(data: bytes) -> None:
    """Refuse a truncated HEIC or AVIF, since libheif would leave the missing tiles blank."""
    if any(box.kind == b"mdat" and box.end > len(data) for box in boxes(data, 0, len(data))):
        raise Damaged(TRUNCATED)


@contextmanager
def _heif_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, SyntaxError, RuntimeError, OSError) as error:
        raise Damaged(UNDECODABLE) from error
