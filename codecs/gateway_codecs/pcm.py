"""How to read audio samples that have no header, from what their label says."""

import re
from typing import Literal, NamedTuple

from .labels import essence
from .types import Unsupported

_Order = Literal["big", "little"]

# FFmpeg's demuxer for each subtype. L8, L16 and L24 are those of RFC 3551, RFC 2586 and RFC 3190.
_DEMUXERS = {
    "l8": "u8",
    "l16": "s16be",
    "l24": "s24be",
    "pcm": "s16le",
    "pcm16": "s16le",
    "lpcm": "s16le",
    "linear16": "s16le",
    "raw": "s16le",
    "pcmu": "mulaw",
    "mulaw": "mulaw",
    "basic": "mulaw",
    "pcma": "alaw",
    "alaw": "alaw",
}
_SAMPLES_TO_JUDGE = 2048


class Layout(NamedTuple):
    demuxer: str
    sample_rate: int
    channels: int


def raw_layout(label: str, data: bytes) -> Layout | None:
    """The sample format, rate and channels that the label gives. None unless it names raw samples."""
    kind, _, subtype = essence(label).partition("/")
    demuxer = _DEMUXERS.get(subtype.removeprefix("x-")) if kind == "audio" else None
    if demuxer is None:
        return None
    parameters = dict(re.findall(r';\s*([\w-]+)\s*=\s*"?([\w-]+)', label.lower()))
    # RFC 2046 fixes the rate of audio/basic.
    rate = _number(parameters.get("rate", "8000" if subtype == "basic" else ""))
    channels = _number(parameters.get("channels", "1"))
    if not (1000 <= rate <= 768_000 and 1 <= channels <= 8):
        raise Unsupported("the label of raw audio must give a usable rate and number of channels")
    if demuxer.startswith("s16"):
        # Gemini labels little-endian samples `audio/L16;codec=pcm`.
        labelled: _Order = "little" if demuxer == "s16le" or parameters.get("codec") == "pcm" else "big"
        demuxer = "s16le" if _byte_order(data, channels, labelled) == "little" else "s16be"
    return Layout(demuxer, rate, channels)


def _number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else 0


def _byte_order(data: bytes, channels: int, labelled: _Order) -> _Order:
    """The labelled byte order, unless only the other gives a signal: many senders of L16 get it wrong."""
    other: _Order = "big" if labelled == "little" else "little"
    is_wrong = _roughness(data, channels, labelled) > max(0.8, 2 * _roughness(data, channels, other))
    return other if is_wrong else labelled


def _roughness(data: bytes, channels: int, order: _Order) -> float:
    """The steps between samples against their size: about 1.3 for noise, far less for most sounds."""
    step = 2 * channels
    starts = range(0, len(data) - 2 * step, step * max(1, len(data) // step // _SAMPLES_TO_JUDGE))

    def sample(at: int) -> int:
        return int.from_bytes(data[at : at + 2], order, signed=True)

    near = sum(abs(sample(at + step) - sample(at)) for at in starts)
    spread = sum(abs(sample(at)) for at in starts)
    return near / spread if spread else 0
