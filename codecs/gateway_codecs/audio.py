"""Convert audio with PyAV. It streams from decoder to encoder, so only the output is held whole."""

import io
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

import av
from av.container import InputContainer

from .labels import essence
from .sniffing import sniff
from .soundtrack import LAYOUTS, audio_stream, decode, open_sound, origin, raw_samples, resample
from .types import AudioFacts, AudioTarget, CodecError, Sound, TooLarge, Unsupported

_MPEG_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_MP3_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
# Encoders pad both ends by up to a few frames, which at 8 kHz last this long.
_PADDING_SECONDS = 0.3
_MAX_PACKET_SECONDS = 10
_MAX_PAUSE_SECONDS = 12 * 3600


class _Format(NamedTuple):
    muxer: str
    codec: str
    sample_format: str
    rates: tuple[int, ...] = ()
    """The sample rates that the codec allows. Empty if it allows any."""
    max_channels: int = len(LAYOUTS)
    usual_bitrate: int = 0
    """For each channel; 0 where lossless."""
    lowest_bitrate: int = 0
    decent_bitrate: int = 0
    """For each channel. Below it, another format is worth a try."""
    framing_bitrate: int = 0
    header_bytes: int = 100
    options: Mapping[str, str] = {}


# The options trade a little quality at a given bitrate for much of the encoding time.
_OPUS = _Format(
    "ogg",
    "libopus",
    "flt",
    rates=(8000, 12000, 16000, 24000, 48000),
    usual_bitrate=48_000,
    lowest_bitrate=6000,
    decent_bitrate=12_000,
    framing_bitrate=800,
    header_bytes=300,
    options={"compression_level": "2", "vbr": "constrained"},
)
_AAC = _Format(
    "adts",
    "aac",
    "fltp",
    rates=(*_MPEG_RATES, 64000, 88200, 96000),
    usual_bitrate=64_000,
    lowest_bitrate=12_000,
    decent_bitrate=24_000,
    framing_bitrate=2700,
    options={"aac_coder": "fast"},
)
_FORMATS = {
    "audio/wav": _Format("wav", "pcm_s16le", "s16", header_bytes=68),
    "audio/flac": _Format("flac", "flac", "s16"),
    "audio/mpeg": _Format(
        "mp3",
        "libmp3lame",
        "fltp",
        rates=_MPEG_RATES,
        max_channels=2,
        usual_bitrate=64_000,
        lowest_bitrate=8000,
        decent_bitrate=24_000,
        header_bytes=500,
        options={"compression_level": "7"},
    ),
    "audio/ogg": _OPUS,
    "audio/webm": _OPUS._replace(muxer="webm", framing_bitrate=2900, header_bytes=600),
    "audio/aac": _AAC,
    "audio/mp4": _AAC._replace(muxer="ipod", header_bytes=900),
}
_COMPACT_FORMATS = ("audio/mpeg", "audio/ogg")


class _Plan(NamedTuple):
    mime: str
    sample_rate: int
    channels: int
    bitrate: int


def probe(data: bytes, label: str | None = None) -> AudioFacts:
    """The type, duration, sample rate and channels.

    The duration comes from the packets, since headers often lack it or have it wrong.
    """
    with open_sound(data, label) as container:
        stream = audio_stream(container)
        rate, channels = stream.codec_context.sample_rate, stream.codec_context.channels
        seconds = _packet_seconds(container, stream)
    if not (seconds and rate and channels):
        seconds = 0
        with open_sound(data, label) as container:
            for frame in decode(container):
                rate, channels = frame.sample_rate, frame.layout.nb_channels
                seconds += frame.samples / rate
    mime = essence(label or "") if raw_samples(data, label) else sniff(data)
    return AudioFacts(mime or "", seconds, rate, channels)


def convert(data: bytes, target: AudioTarget, label: str | None = None) -> Sound:
    """The same sound in the best of `target.formats` that fits. `label` matters only for raw samples."""
    facts = probe(data, label)
    wanted = [essence(mime) for mime in target.formats] or [facts.mime, *_COMPACT_FORMATS]
    writable = [mime for mime in dict.fromkeys(wanted) if mime in _FORMATS]
    if not writable:
        raise Unsupported("none of the accepted audio formats can be written")
    for plan in _attempts(writable, facts, target):
        with open_sound(data, label) as container:
            sound = _encode(decode(container), plan, target.max_bytes)
        if sound:
            return _checked(sound)
    raise TooLarge(f"{facts.seconds:.1f} s of audio does not fit in {target.max_bytes:,} bytes")


def _packet_seconds(container: InputContainer, stream: av.AudioStream) -> float:
    """Add up the packets' durations, with any pauses between them. 0 if one has no believable duration."""
    total, tick, last = 0.0, float(stream.time_base or 0), None
    for packet in container.demux(stream):
        seconds = (packet.duration or 0) * tick
        if packet.size and not 0 < seconds < _MAX_PACKET_SECONDS:
            return 0
        total += seconds
        last = packet if packet.size else last
    if last is None or last.pts is None:
        return total
    end = (last.pts + (last.duration or 0)) * tick - origin(container)
    return end if _PADDING_SECONDS < end - total < _MAX_PAUSE_SECONDS else total


# Planning


def _attempts(formats: Iterable[str], facts: AudioFacts, target: AudioTarget) -> Iterator[_Plan]:
    """What to try, best first. A lossy encoder may overshoot its bitrate, so lower ones follow it."""
    plans = [plan for mime in formats if (plan := _plan(mime, facts, target))]
    for plan in sorted(plans, key=lambda plan: _shortfalls(plan, target)):
        yield plan
        lower = (target._replace(bitrate=int(plan.bitrate * share)) for share in (0.9, 0.7, 0.4))
        retries = dict.fromkeys(_plan(plan.mime, facts, each) for each in lower)
        yield from (retry for retry in retries if retry and retry.bitrate < plan.bitrate)


def _plan(mime: str, facts: AudioFacts, target: AudioTarget) -> _Plan | None:
    """The best settings for a format, or None if it cannot fit."""
    format = _FORMATS[mime]
    rate = target.sample_rate or facts.sample_rate
    channels = min(target.channels or facts.channels, format.max_channels)
    room = target.max_bytes - format.header_bytes if target.max_bytes else float("inf")
    if not format.usual_bitrate:
        # Only encoding tells how small a FLAC will be, and that stops at the limit.
        least = 2 * channels * rate * facts.seconds if format.muxer == "wav" else 0
        return _Plan(mime, rate, channels, 0) if least * 0.99 <= room else None

    affordable = 8 * room / (facts.seconds + _PADDING_SECONDS) * 0.98 - format.framing_bitrate
    if affordable < format.lowest_bitrate:
        return None
    usual = min(format.usual_bitrate, 2 * rate) * channels
    bitrate = int(max(format.lowest_bitrate, min(target.bitrate or usual, affordable)))
    if bitrate < usual:
        # Few bits sound better spent on one channel and a narrower band.
        if not target.channels and bitrate < format.decent_bitrate * channels:
            channels = 1
        if not target.sample_rate and bitrate < 32_000 * channels and format.codec != "libopus":
            rate = min(rate, 24_000 if bitrate >= 24_000 * channels else 16_000)
    rate = next((allowed for allowed in format.rates if allowed >= rate), format.rates[-1])
    bitrate = _mp3_bitrate(bitrate, rate) if format.muxer == "mp3" else min(bitrate, 256_000 * channels)
    return _Plan(mime, rate, channels, bitrate) if bitrate <= affordable else None


def _mp3_bitrate(wanted: int, rate: int) -> int:
    """MP3 has fixed steps, and each of its three ranges of sample rates has only some of them."""
    lowest, highest = (32, 320) if rate >= 32000 else (8, 160) if rate >= 16000 else (8, 64)
    return 1000 * max(step for step in _MP3_KILOBITS if step <= max(lowest, min(highest, wanted / 1000)))


def _shortfalls(plan: _Plan, target: AudioTarget) -> tuple[bool, bool]:
    """Reasons to prefer a later format: missing what was asked for, then sounding poor."""
    asked = target.sample_rate or plan.sample_rate, target.channels or plan.channels
    decent = min(_FORMATS[plan.mime].decent_bitrate * plan.channels, 2 * plan.sample_rate)
    return asked != (plan.sample_rate, plan.channels), plan.bitrate < min(decent, target.bitrate or decent)


# Writing


def _encode(frames: Iterable[av.AudioFrame], plan: _Plan, max_bytes: int) -> Sound | None:
    """Encode the frames. Gives up, and returns None, as soon as the output is over `max_bytes`."""
    format, layout = _FORMATS[plan.mime], LAYOUTS[plan.channels - 1]
    output, samples, limit = io.BytesIO(), 0, max_bytes or float("inf")
    tick = Fraction(1, plan.sample_rate)
    # `bitexact` leaves out the encoder's name and random stream IDs; FLAC's padding is room for tags.
    muxer_options = {"fflags": "+bitexact", "metadata_header_padding": "0"}
    with av.open(output, "w", format=format.muxer, container_options=muxer_options) as container:
        stream = container.add_stream(format.codec, plan.sample_rate, options=dict(format.options))
        assert isinstance(stream, av.AudioStream)
        encoder = stream.codec_context
        encoder.layout, encoder.format, encoder.bit_rate = layout, format.sample_format, plan.bitrate
        try:
            container.start_encoding()
        except av.FFmpegError as error:
            raise Unsupported(f"{plan.mime} cannot hold this rate and number of channels") from error
        for frame in resample(frames, format.sample_format, layout, plan.sample_rate):
            frame.pts, frame.time_base = samples, tick
            samples += frame.samples
            container.mux(stream.encode(frame))
            if output.tell() > limit:
                return None
        container.mux(stream.encode(None))
    data = output.getvalue()
    sound = Sound(data, plan.mime, samples / plan.sample_rate, plan.sample_rate, plan.channels)
    return sound if len(data) <= limit else None


def _checked(sound: Sound) -> Sound:
    """Read the result back and return it, since FFmpeg can report success and write rubbish."""
    written = probe(sound.data)
    is_as_long = abs(written.seconds - sound.seconds) <= _PADDING_SECONDS + 0.01 * sound.seconds
    if not is_as_long or (written.mime, written.channels) != (sound.mime, sound.channels):
        raise CodecError("the encoder wrote a faulty file")
    return sound
