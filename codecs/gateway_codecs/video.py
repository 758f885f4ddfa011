"""Take stills from a video, decoding only the stretches that lead up to them.

Recordings often lack a duration and an index to seek by. So the packets are read once for their
times and sizes, and again to decode those that are needed, and none is kept.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from heapq import nlargest
from itertools import chain, pairwise, zip_longest

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from .demuxing import demuxer_for, open_media
from .images.fitting import fit_source
from .images.other_decoders import from_frame
from .images.source import Source, check_pixels
from .scenes import HEIGHT, WIDTH, Scene, most_different, split
from .types import CodecError, Damaged, ImageLimits, Region, Scenes, Still, Unsupported, VideoFacts

# FFmpeg gives the turn that a frame needs, in degrees anticlockwise; these are its EXIF orientations.
_ORIENTATIONS = {90: 8, 180: 3, 270: 6}
_MAX_PIXELS = ImageLimits().max_pixels
# The search for scenes decodes at most 100 seconds' worth of 720p. A tiny frame counts as the minimum.
_MAX_DECODED_PIXELS, _MIN_FRAME_PIXELS = 2_800_000_000, 100_000
_MIN_SAMPLES, _MAX_SAMPLES = 24, 600
_TRANSITION_SECONDS = 0.75
_RECENT_FRAMES = 4


def probe(data: bytes, max_pixels: int = _MAX_PIXELS) -> VideoFacts:
    """The duration, the size of a still (upright, with square pixels), and whether there is sound."""
    video = _Video(data, max_pixels)
    source, _ = next(video.frames(video.shown[:1]))
    return VideoFacts(video.seconds, source.whole.width, source.whole.height, video.has_sound)


def scenes(data: bytes, count: int, limits: ImageLimits) -> Scenes:
    """A still of each of the `count` most different scenes, or of fewer if the video has no more."""
    video = _Video(data, limits.max_pixels)
    times = _sample_times(video)
    found = _without_transitions(split(video.thumbnails(times)), video)
    shown, others = most_different(found, max(0, count))
    frames = video.frames(shown) if shown else ()
    is_sampled = any(
        video.seconds_at(after) > video.seconds_at(before) + 1
        and video.shown_at(video.seconds_at(before) + 1) > before
        for before, after in pairwise([video.shown[0], *times, video.shown[-1]])
    )
    return Scenes(
        tuple(Still(fit_source(source, limits), seconds) for source, seconds in frames),
        tuple(map(video.seconds_at, others)),
        is_sampled,
    )


def stills(data: bytes, count: int, limits: ImageLimits) -> list[Still]:
    """The stills of `scenes`."""
    return list(scenes(data, count, limits).stills) if count > 0 else []


def still_at(data: bytes, seconds: float, limits: ImageLimits, region: Region | None = None) -> Still:
    """The frame that is shown at that time, or a region of it."""
    video = _Video(data, limits.max_pixels)
    # The duration as it is rounded in a note still gives the last frame.
    if not 0 <= seconds <= video.seconds + 0.05:
        raise CodecError(f"the video lasts {video.seconds:.1f} s")
    source, shown_from = next(video.frames([video.shown_at(seconds)]))
    return Still(fit_source(source, limits, region), shown_from)


def _sample_times(video: "_Video") -> list[int]:
    """The times of the frames to compare: two a second, or fewer where decoding would take too long."""
    parts = min(max(_MIN_SAMPLES, round(2 * video.seconds)), _MAX_SAMPLES)
    regular = [video.shown_at(video.seconds * (part + 0.5) / parts) for part in range(parts)]
    # A change of scene takes many bytes. It is looked at a little later too, once any fade is over.
    changes = [
        video.shown_at(video.seconds_at(time) + delay)
        for time in video.largest_changes(_MAX_SAMPLES // 4)
        for delay in (0, _TRANSITION_SECONDS)
    ]
    keys = _spread(video.key_times())[:_MAX_SAMPLES]
    mixed = chain.from_iterable(zip_longest(changes, keys))
    wanted = [time for time in (*mixed, *_spread(regular)) if time is not None]
    left = _MAX_DECODED_PIXELS // video.pixels
    decoded_to: dict[int, int] = {}
    times: set[int] = set()
    for time, stretch in zip(wanted, video.packets_needed(wanted), strict=True):
        cost = max(0, stretch.stop - decoded_to.get(stretch.start, stretch.start))
        if cost <= left or not times:
            left -= cost
            decoded_to[stretch.start] = decoded_to.get(stretch.start, stretch.start) + cost
            times.add(time)
    return sorted(times)


def _spread(times: Sequence[int]) -> list[int]:
    """Reorder times so that any prefix covers the whole evenly, by sorting on the index's reversed bits."""
    return [times[number] for number in sorted(range(len(times)), key=lambda number: f"{number:b}"[::-1])]


def _without_transitions(found: list[Scene], video: "_Video") -> list[Scene]:
    """Leaves out what passes quickly between two scenes that last, as a fade does."""
    starts = [*(video.seconds_at(scene.moments[0]) for scene in found), video.seconds]
    lasting = [n for n in range(len(found)) if starts[n + 1] - starts[n] > _TRANSITION_SECONDS]
    passing = {
        number
        for before, after in pairwise(lasting)
        if starts[after] - starts[before + 1] <= 2 * _TRANSITION_SECONDS
        for number in range(before + 1, after)
    }
    return [scene for number, scene in enumerate(found) if number not in passing]


class _Video:
    """An index of a video's packets, and the decoding of chosen frames. Times are in the stream's ticks."""

    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._data, self._max_pixels = data, max_pixels
        self._times, self._key_frames, shown, end = array("q"), array("q"), array("q"), -(2**63)
        self._sizes = array("i")
        with self._open() as (container, stream):
            self.pixels = max(_MIN_FRAME_PIXELS, stream.codec_context.width * stream.codec_context.height)
            self.has_sound, self._tick = bool(container.streams.audio), float(stream.time_base or 1)
            for time, packet in _timed_packets(container, stream):
                if packet.is_keyframe:
                    self._key_frames.append(len(self._times))
                self._times.append(time)
                self._sizes.append(packet.size)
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

    def seconds_at(self, time: int) -> float:
        return round((time - self.shown[0]) * self._tick, 6)

    def key_times(self) -> list[int]:
        return [max(self._times[key], self.shown[0]) for key in self._key_frames]

    def largest_changes(self, count: int) -> list[int]:
        """The times of the frames, key frames aside, whose packets most outgrow those just before."""
        keys, sizes = set(self._key_frames), self._sizes

        def growth(number: int) -> int:
            before = range(max(0, number - _RECENT_FRAMES), number)
            return sizes[number] - 2 * max((sizes[each] for each in before if each not in keys), default=0)

        largest = nlargest(count, (number for number in range(len(sizes)) if number not in keys), key=growth)
        return [max(self._times[number], self.shown[0]) for number in largest if growth(number) > 0]

    def frames(self, times: Sequence[int]) -> Iterator[tuple[Source, float]]:
        """The frames of those times, each with its seconds. It yields at least one."""
        for time, frame, aspect in self._decoded(times):
            yield _as_source(frame, aspect), self.seconds_at(time)

    def thumbnails(self, times: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        scaler = VideoReformatter()
        for time, frame, _ in self._decoded(times):
            small = scaler.reformat(frame, WIDTH, HEIGHT, "rgb24", interpolation="AREA")
            yield time, bytes(from_frame(small).write_to_memory())

    def packets_needed(self, times: Sequence[int]) -> Iterator[range]:
        """For each time, the numbers of the packets from the key frame before it up to its frame."""
        wanted = set(times)
        numbers: dict[int, int] = {}
        for number, time in enumerate(self._times):
            if time in wanted:
                numbers.setdefault(time, number)
        for time in times:
            # A recording that was joined in the middle shows nothing before its first key frame.
            last = max([numbers.get(time, 0), *self._key_frames[:1]])
            keys = (self._key_frames[at] for at in reversed(range(bisect_right(self._key_frames, last))))
            # One more, since some codecs show a frame only with the packet after it.
            yield range(next((key for key in keys if self._times[key] <= time), 0), last + 2)

    def _decoded(self, times: Sequence[int]) -> Iterator[tuple[int, av.VideoFrame, float]]:
        """Decode the frames of those times. Each comes with its time and its pixel aspect ratio."""
        pending, is_needed = times, bytearray(len(self._times) + 1)
        for stretch in self.packets_needed(times):
            is_needed[stretch.start : stretch.stop] = b"\1" * len(stretch)
        with self._open() as (container, stream):
            for frame in _decode(container, stream, is_needed):
                if pending and frame.pts is not None and frame.pts >= pending[0]:
                    pending = pending[bisect_right(pending, frame.pts) :]
                    check_pixels(frame.width, frame.height, self._max_pixels)
                    yield frame.pts, frame, float(stream.sample_aspect_ratio or 1)
                    if not pending:
                        return
        if pending is times:
            raise Damaged("no frame of the video can be decoded there")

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
    """Each packet with its time. One that lacks a time, as in AVI and MPEG, is given one."""
    following = 0
    for packet in container.demux(stream):
        if packet.size:
            packet.pts = time = next(each for each in (packet.pts, packet.dts, following) if each is not None)
            following = time + (packet.duration or 1)
            yield time, packet


def _decode(
    container: InputContainer, stream: av.VideoStream, is_needed: bytearray
) -> Iterator[av.VideoFrame]:
    decoder, is_decoding = stream.codec_context, False

    def decode(packet: "av.Packet[av.VideoStream] | None") -> list[av.VideoFrame]:
        try:
            return decoder.decode(packet)
        except av.error.InvalidDataError:
            return []

    for needed, (_, packet) in zip(is_needed, _timed_packets(container, stream), strict=False):
        was_decoding, is_decoding = is_decoding, bool(needed)
        if is_decoding:
            yield from decode(packet)
        elif was_decoding:
            yield from decode(None)
            decoder.flush_buffers()
    if is_decoding:
        yield from decode(None)


def _as_source(frame: av.VideoFrame, aspect: float) -> Source:
    """Wrap a frame as an image. Its size makes the pixels square, and `render` shrinks one side to match."""
    size = max(1, round(frame.width * min(1, aspect))), max(1, round(frame.height / max(1, aspect)))
    orientation = _ORIENTATIONS.get(round(frame.rotation) % 360, 1)
    return Source(size, lambda _: from_frame(frame), orientation, is_lossy=True)
