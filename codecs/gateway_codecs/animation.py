"""Take the most different frames of a GIF, or of an animated WebP, PNG or AVIF."""

from collections.abc import Iterator
from itertools import islice

from pyvips import Image

from .demuxing import open_media
from .images.colour import to_srgb
from .images.decode import with_image
from .images.fitting import fit
from .images.other_decoders import from_frame, size_cap
from .images.source import Source, vips_load
from .scenes import HEIGHT, WIDTH, Scene, most_different, split
from .sniffing import sniff
from .types import Frame, Frames, ImageLimits, Unsupported

# Each frame is drawn over those before it, so none can be skipped and the search has to end somewhere.
_MAX_FRAMES, _MAX_PIXELS = 2000, 600_000_000
_LOADERS = {"image/gif": "gif", "image/webp": "webp"}
_DEMUXERS = {"image/png": "apng", "image/avif": "mov"}
_GREY = 128


def scenes(data: bytes, count: int, limits: ImageLimits) -> Frames:
    """Up to `count` frames that differ most, in their order. Each is what `images.fit` gives for it."""

    def search(source: Source) -> tuple[list[Scene], int, int]:
        width, height = source.stored_size
        searched = max(1, min(source.frames, _MAX_FRAMES, _MAX_PIXELS // (width * height)))
        return split(enumerate(map(_thumbnail, _frames(data, source, searched)))), source.frames, searched

    found, total, searched = with_image(data, limits.max_pixels, search)
    shown, others = most_different(found, max(0, count))
    frames = tuple(Frame(fit(data, limits, frame=number), number) for number in shown)
    return Frames(frames, tuple(others), total, searched)


def _frames(data: bytes, source: Source, count: int) -> Iterator[Image]:
    mime = sniff(data)
    if source.frames == 1:
        yield source.load(1)
    elif mime in _LOADERS:
        strip = vips_load(_LOADERS[mime], data, n=count)
        height = strip.height // count
        yield from (strip.crop(0, top, strip.width, height) for top in range(0, strip.height, height))
    elif mime in _DEMUXERS:
        cap = size_cap(*source.stored_size)
        with open_media(data, _DEMUXERS[mime], cap) as container:
            for stream in sorted(container.streams.video, key=lambda stream: -stream.frames)[:1]:
                stream.codec_context.options = cap
                yield from map(from_frame, islice(container.decode(stream), count))
    else:
        raise Unsupported("the image has pages, and is not an animation")


def _thumbnail(frame: Image) -> bytes:
    frame = to_srgb(frame.copy_memory()).colourspace("srgb")
    if frame.hasalpha():
        frame = frame.flatten(background=_GREY)
    small = frame.resize(WIDTH / frame.width, vscale=HEIGHT / frame.height, kernel="linear")
    return bytes(small.write_to_memory())
