"""Take stills from a video, decoding only the stretches that lead up to them.

Recordings often lack a duration and an index to seek by. So the packets are read twice, once for their
times and once to decode those that are needed, and none is kept.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import av
from av.container import InputContainer

from .demuxing import demuxer_for, open_media
from .images.fitting import fit_source
from .images.other_decoders import from_frame
from .images.source import Source, check_pixels
from .types import CodecError, Damaged, ImageLimits, Region, Still, Unsupported, VideoFacts

# FFmpeg gives the turn that a frame needs, in degrees anticlockwise; these are its EXIF orientations.
_ORIENTATIONS = {90: 8, 180: 3, 270: 6}
_MAX_PIXELS = ImageLimits().max_pixels


def probe(data: bytes, max_pixels: int = _MAX_PIXELS) -> VideoFacts:
    """The size is that of a still: upright, with square pixels."""
    video = _Video(data, max_pixels)
    source, _ = next(video.frames(video.shown[:1]))
    return VideoFacts(video.seconds, source.whole.width, source.whole.height, video.has_sound)


def stills(data: bytes, count: int, limits: ImageLimits) -> list[Still]:
    """The frame shown at the middle of each of `count` equal parts. No frame is given twice."""
    if count <= 0:
        return []
    video = _Video(data, limits.max_pixels)
    times = video.shown
    if count < len(times):
        times = sorted({video.shown_at(video.seconds * (part + 0.5) / count) for part in range(count)})
    return [Still(fit_source(source, limits), seconds) for source, seconds in video.frames(times)]


def still_at(data: bytes, seconds: float, limits: ImageLimits, region: Region | None = None) -> Still:
    """The frame that is shown at that time, or a region of it."""
    video = _Video(data, limits.max_pixels)
    # The duration as it is rounded in a note still gives the last frame.
    if not 0 <= seconds <= video.seconds + 0.05:
        raise CodecError(f"the video lasts {video.seconds:.1f} s")
    source, shown_from = next(video.frames([video.shown_at(seconds)]))
    return Still(fit_source(source, limits, region), shown_from)


class _Video:
    """Times are in the stream's own ticks."""

    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._data, self._max_pixels = data, max_pixels
        self._times, self._key_frames, shown, end = array("q"), array("q"), array("q"), -(2**63)
        with self._open() as (container, stream):
            self.has_sound, self._tick = bool(container.streams.audio), float(stream.time_base or 1)
            for time, packet in _timed_packets(container, stream):
                if packet.is_keyframe:
                    self._key_frames.append(len(self._times))
                self._times.append(time)
                if not packet.is_discard:
                    shown.append(time)
                    end = max(end, time + (packet.duration or 0))
        if not shown:
            raise Damaged("the video has no frames")
        self.shown: Sequence[int] = array("q", sorted(shown))
        first, last = self.shown[0], self.shown[-1]
        # A last frame without a duration is taken to last as long as the average one.
        ticks = end - first if end > last else (last - first) * len(shown) / max(1, len(shown) - 1)
        self.seconds = ticks * self._tick

    def shown_at(self, seconds: float) -> int:
        return self.shown[bisect_right(self.shown, self.shown[0] + seconds / self._tick + 1e-6) - 1]

    def frames(self, times: Sequence[int]) -> Iterator[tuple[Source, float]]:
        """The frames of those times, each with its seconds. It yields at least one."""
        pending = times
        with self._open() as (container, stream):
            for frame in _decode(container, stream, [self._leading_to(time) for time in times]):
                if pending and frame.pts is not None and frame.pts >= pending[0]:
                    pending = pending[bisect_right(pending, frame.pts) :]
                    check_pixels(frame.width, frame.height, self._max_pixels)
                    seconds = round((frame.pts - self.shown[0]) * self._tick, 6)
                    yield _as_source(frame, float(stream.sample_aspect_ratio or 1)), seconds
                    if not pending:
                        return
        if pending is times:
            raise Damaged("no frame of the video can be decoded there")

    def _leading_to(self, time: int) -> range:
        """The numbers of the packets from the key frame before that time up to its frame."""
        last = self._times.index(time)
        # A recording that was joined in the middle shows nothing before its first key frame.
        last = max([last, *self._key_frames[:1]])
        keys = (key for key in reversed(self._key_frames) if key <= last and self._times[key] <= time)
        # One more, since some codecs show a frame only with the packet after it.
        return range(next(keys, 0), last + 2)

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        # FFmpeg decodes a frame on opening, and a stream can change size later. Its count includes padding.
        cap = {"max_pixels": str(min(2 * self._max_pixels, 2**31 - 1))} if self._max_pixels else {}
        with open_media(self._data, demuxer_for(self._data), cap) as container:
            stream = _video_stream(container.streams.video)
            decoder = stream.codec_context
            check_pixels(decoder.width, decoder.height, self._max_pixels)
            decoder.options, decoder.thread_type = {**cap}, "AUTO"
            yield container, stream


def _video_stream(streams: Sequence[av.VideoStream]) -> av.VideoStream:
    for stream in streams:
        is_cover_art = stream.disposition & av.stream.Disposition.attached_pic
        if stream.codec_context is not None and not is_cover_art:
            return stream
    raise Unsupported("the file holds no video that can be decoded")


def _timed_packets(
    container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[int, "av.Packet[av.VideoStream]"]]:
    """A packet that lacks a time, as in AVI and MPEG, is given one."""
    following = 0
    for packet in container.demux(stream):
        if packet.size:
            packet.pts = time = next(each for each in (packet.pts, packet.dts, following) if each is not None)
            following = time + (packet.duration or 1)
            yield time, packet


def _decode(
    container: InputContainer, stream: av.VideoStream, stretches: Sequence[range]
) -> Iterator[av.VideoFrame]:
    decoder, is_decoding = stream.codec_context, False

    def decode(packet: "av.Packet[av.VideoStream] | None") -> list[av.VideoFrame]:
        try:
            return decoder.decode(packet)
        except av.error.InvalidDataError:
            return []

    for number, (_, packet) in enumerate(_timed_packets(container, stream)):
        was_decoding, is_decoding = is_decoding, any(number in stretch for stretch in stretches)
        if is_decoding:
            yield from decode(packet)
        elif was_decoding:
            yield from decode(None)
            decoder.flush_buffers()
    if is_decoding:
        yield from decode(None)


def _as_source(frame: av.VideoFrame, shape: float) -> Source:
    """Pixels that are not square are made so by shrinking one side, which `render` does on the way."""
    size = max(1, round(frame.width * min(1, shape))), max(1, round(frame.height / max(1, shape)))
    orientation = _ORIENTATIONS.get(round(frame.rotation) % 360, 1)
    return Source(size, lambda _: from_frame(frame), orientation, is_lossy=True)
