"""MP3 and AAC streams, which have no signature: only frames, each saying where the next one starts."""

import re
from itertools import islice

from .types import Sliceable

_FRAMES_TO_CONFIRM = 4
_SEARCH_BYTES = 4096
_SEARCH_ATTEMPTS = 32

# kbit/s for bitrate indexes 1 to 14, by whether the version is MPEG-1 and by layer (ISO 11172-3, 13818-3).
_LOW_BITRATES = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_BITRATES = {
    (True, 1): (32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): _LOW_BITRATES,
    (False, 3): _LOW_BITRATES,
}
_SAMPLE_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}


def stream_at(data: Sliceable, start: int) -> str | None:
    """The type of the stream whose first frame is at `start`, if the frames after it agree."""
    first = data[start : start + 6]
    if len(first) < 6 or first[0] != 0xFF:
        return None
    is_aac = first[1] & 0xF6 == 0xF0
    mime, frame_length, rate_bits = (
        ("audio/aac", _adts_length, 0x3C) if is_aac else ("audio/mpeg", _mpeg_length, 0x0C)
    )
    position = start
    for seen in range(_FRAMES_TO_CONFIRM):
        header = data[position : position + 6]
        if len(header) < 6 or header.startswith((b"TAG", b"APETAG")):
            fills_the_file = position == len(data) and (seen > 1 or start == 0)
            return mime if seen > 2 or fills_the_file else None
        same_stream = header[0] == 0xFF and header[1] | 1 == first[1] | 1
        if not same_stream or (header[2] ^ first[2]) & rate_bits or not (length := frame_length(header)):
            return None
        position += length
    return mime


def stream_near(data: Sliceable, start: int) -> str | None:
    """Like `stream_at`, but skips padding or the rest of a frame that was cut."""
    syncs = re.finditer(rb"\xff(?=[\xe2-\xfd][^\xf0-\xff])", data[start : start + _SEARCH_BYTES])
    streams = (stream_at(data, start + sync.start()) for sync in islice(syncs, _SEARCH_ATTEMPTS))
    return next(filter(None, streams), None)


def after_id3(data: Sliceable) -> int:
    """Where the audio starts. Careless taggers leave several ID3v2 tags in a row."""
    position = 0
    for _ in range(8):
        header = data[position : position + 10]
        if len(header) < 10 or not header.startswith(b"ID3"):
            break
        has_footer = header[5] & 0x10
        position += (20 if has_footer else 10) + (
            header[6] << 21 | header[7] << 14 | header[8] << 7 | header[9]
        )
    return position


def _mpeg_length(header: bytes) -> int:
    version, layer = header[1] >> 3 & 3, 4 - (header[1] >> 1 & 3)
    bitrate_index, rate_index, padding = header[2] >> 4, header[2] >> 2 & 3, header[2] >> 1 & 1
    if header[1] < 0xE0 or version == 1 or layer == 4 or bitrate_index in (0, 15) or rate_index == 3:
        return 0
    bitrate = 1000 * _BITRATES[version == 3, layer][bitrate_index - 1]
    rate = _SAMPLE_RATES[version][rate_index]
    if layer == 1:
        return (12 * bitrate // rate + padding) * 4
    return (72 if layer == 3 and version != 3 else 144) * bitrate // rate + padding


def _adts_length(header: bytes) -> int:
    length = int.from_bytes(header[3:6]) >> 5 & 0x1FFF
    return length if length > 7 and header[2] >> 2 & 15 <= 12 else 0
