"""Transcribe speech a stretch at a time, on this machine only."""

import functools
import os
from typing import TYPE_CHECKING

from .soundtrack import excerpt, has_sound
from .types import Unsupported, Utterance

if TYPE_CHECKING:
    from .whisper import Whisper

_MAX_SHIFT_SECONDS = 3


def transcribe(
    data: bytes, model: str, start: float, stop: float, label: str | None = None
) -> list[Utterance]:
    """What is said between these seconds of a recording or a video, with the model in that folder.

    Each end moves by up to three seconds to a pause, the same one for the stretches on both sides of it.
    """
    if not has_sound(data, label):
        return []
    whisper = _load(model)
    from .whisper import RATE, as_samples

    first = _cut(data, start, label) if start > 0 else 0
    sound = as_samples(excerpt(data, first, stop + _MAX_SHIFT_SECONDS, RATE, label))
    if first + len(sound) / RATE > stop - _MAX_SHIFT_SECONDS:
        sound = sound[: max(0, round((_cut(data, stop, label) - first) * RATE))]
    return [
        Utterance(round(first + each.start, 2), round(first + each.end, 2), each.text)
        for each in whisper.transcribe(sound)
    ]


def _cut(data: bytes, boundary: float, label: str | None) -> float:
    """The quietest moment near the boundary, or past the end of the sound if that is near.

    It reads its own samples, since decoding from elsewhere gives slightly different ones.
    """
    from .whisper import RATE, as_samples, quietest

    first, last = max(0, boundary - _MAX_SHIFT_SECONDS), boundary + _MAX_SHIFT_SECONDS
    sound = as_samples(excerpt(data, first, last, RATE, label))
    return last if len(sound) < round((last - first) * RATE) else first + quietest(sound) / RATE


@functools.lru_cache(maxsize=1)
def _load(folder: str) -> "Whisper":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when onnxruntime is imported
    try:
        from .whisper import Whisper
    except ImportError:
        raise Unsupported("transcripts need the speech extra") from None
    return Whisper(folder)
