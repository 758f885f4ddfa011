"""Read the sound of a recording or a video as samples: all of it, or any stretch."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import chain, groupby
from operator import itemgetter

import av
from av.container import InputContainer

from .demuxing import demuxer_for, open_media
from .pcm import Layout, raw_layout
from .sniffing import Evidence, examine
from .types import Damaged, Unsupported

LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")
_BATCH_SAMPLES = 16384
# Otherwise FFmpeg searches a WAV's samples for a hidden compressed stream, which is most of the time.
_WAV_OPTIONS = {"max_probe_packets": "1"}
# After a seek, some decoders need a few packets before their output is right.
_PREROLL_SECONDS = 1
# A smaller jump in the timestamps is only their rounding.
_GAP_SECONDS = 0.1
_OGG_FIRST_PAGE, _OGG_PAGE = b"OggS\0\2", b"OggS\0\0"


def raw_samples(data: bytes, label: str | None) -> Layout | None:
    """The layout of the samples, if the label names raw ones and the bytes really have no header."""
    finding = examine(data)
    has_header = finding is not None and finding.evidence is Evidence.SIGNATURE
    return None if has_header else raw_layout(label or "", data)


def open_sound(data: bytes, label: str | None) -> AbstractContextManager[InputContainer]:
    if raw := raw_samples(data, label):
        options = {"sample_rate": str(raw.sample_rate), "ch_layout": LAYOUTS[raw.channels - 1]}
        return open_media(data, raw.demuxer, options)
    demuxer = demuxer_for(data)
    return open_media(data, demuxer, _WAV_OPTIONS if demuxer == "wav" else {})


def audio_stream(container: InputContainer) -> av.AudioStream:
    if not container.streams.audio:
        raise Unsupported("the file holds no audio")
    stream = container.streams.audio[0]
    if stream.codec_context is None:
        raise Unsupported("no decoder for its codec")
    return stream


def decode(container: InputContainer) -> Iterator[av.AudioFrame]:
    """Decode the first audio stream. A stray bad packet, such as a trailing tag, is skipped."""
    good = bad = 0
    for packet in container.demux(audio_stream(container)):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            bad += 1
        else:
            good += len(frames)
            yield from frames
    if not good or bad > max(2, good // 10):
        raise Damaged("the audio is empty or cannot be decoded")


def resample(
    frames: Iterable[av.AudioFrame], sample_format: str, layout: str, rate: int
) -> Iterator[av.AudioFrame]:
    # Files joined end to end change their rate or channels midway, and a resampler takes only one kind.
    for _, alike in groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)):
        resampler = av.AudioResampler(sample_format, layout, rate)
        for batch in _batches(alike):
            yield from resampler.resample(batch)
        yield from resampler.resample(None)


def _batches(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Join a decoder's short frames, since passing them on one by one costs as much as decoding them."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
        while batch := queue.read(_BATCH_SAMPLES):
            yield batch
    if rest := queue.read():
        yield rest


def origin(container: InputContainer) -> float:
    """The timestamp, in seconds, at which the file starts to play."""
    return (container.start_time or 0) / av.time_base


def has_sound(data: bytes, label: str | None = None) -> bool:
    with open_sound(data, label) as container:
        return bool(container.streams.audio)


def excerpt(data: bytes, start: float, stop: float, rate: int, label: str | None = None) -> bytes:
    """Mono 16-bit samples between these seconds, or fewer where the sound ends first. A gap is silence."""
    # Each Ogg stream that is chained after another starts its timestamps again.
    is_chained = data.startswith(_OGG_FIRST_PAGE) and data.rfind(_OGG_FIRST_PAGE) > data.find(_OGG_PAGE)
    if start > _PREROLL_SECONDS and not is_chained:
        # Not every file can seek, or lands early enough.
        with suppress(Damaged), open_sound(data, label) as container:
            container.seek(int((origin(container) + start - _PREROLL_SECONDS) * av.time_base))
            first = next(frames := decode(container))
            if first.time is not None and first.time - origin(container) <= start:
                return _between(_in_runs(chain([first], frames), origin(container)), start, stop, rate)
    with open_sound(data, label) as container:
        return _between(_in_runs(decode(container), origin(container)), start, stop, rate)


def _in_runs(frames: Iterable[av.AudioFrame], origin: float) -> Iterator[tuple[float, av.AudioFrame]]:
    """Each frame, with the time at which the unbroken run of frames that it is part of began."""
    began = clock = 0.0
    for frame in frames:
        if frame.time is not None and frame.time - origin > clock + _GAP_SECONDS:
            began = clock = frame.time - origin
        clock += frame.samples / frame.sample_rate
        yield began, frame


def _between(runs: Iterable[tuple[float, av.AudioFrame]], start: float, stop: float, rate: int) -> bytes:
    samples, size = bytearray(), 2 * round((stop - start) * rate)
    for began, run in groupby(runs, itemgetter(0)):
        at = 2 * round((began - start) * rate)
        for frame in resample((frame for _, frame in run), "s16", "mono", rate):
            samples += bytes(max(0, min(at, size) - len(samples)))
            samples += memoryview(frame.planes[0])[max(0, len(samples) - at) : 2 * frame.samples]
            at += 2 * frame.samples
            if len(samples) >= size:
                return bytes(samples[:size])
    return bytes(samples)
