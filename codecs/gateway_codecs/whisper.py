"""Samples to words, with faster-whisper. Importing this needs the `speech` extra.

The library's own loop cuts a word in two every 30 seconds and decodes one piece at a time. Here the pieces
part at pauses and are decoded together, which costs little more than decoding one.
"""

import math
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

import numpy
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.vad import SpeechTimestampsMap, get_speech_timestamps
from numpy.typing import NDArray

from .types import CodecError, Unsupported, Utterance

Samples = NDArray[numpy.float32]

RATE = 16_000
_HOP = RATE // 100
_PAUSE_HOPS = 50
_MAX_GAIN = 30
# The model hears at most 30 seconds at once. A piece with both ends moved to a pause stays within that.
_PIECE, _MAX_SHIFT, _WINDOW = 24 * RATE, 2 * RATE, 30 * RATE
_BATCH_SIZE = 3
# The encoder's cost follows the length of its input, but the model needs to hear silence after the words.
_SILENCE, _SHORTEST_WINDOW = 3 * RATE, 20 * RATE
_SHORTEST_REST = RATE
_ROUGH_SECONDS = 0.5
_MAX_CHARACTERS_PER_SECOND = 30
_LOOP = re.compile(r"(.{1,80}?)\1{4,}")
# Whisper's own rule for a piece without speech.
_NO_SPEECH_PROBABILITY, _DOUBTFUL_SCORE = 0.6, -1.0


def as_samples(pcm: bytes) -> Samples:
    return (numpy.frombuffer(pcm, numpy.int16) / 2**15).astype(numpy.float32)


def quietest(sound: Samples) -> int:
    """The middle of the likeliest pause."""
    loudness = abs(sound[: len(sound) // _HOP * _HOP]).reshape(-1, _HOP).mean(axis=1)
    smoothed = numpy.convolve(loudness, numpy.hanning(_PAUSE_HOPS), "valid")
    return (int(smoothed.argmin()) + _PAUSE_HOPS // 2) * _HOP


class Whisper:
    def __init__(self, folder: str) -> None:
        for name in ("model.bin", "tokenizer.json"):  # the library would download what is missing
            if not Path(folder, name).is_file():
                raise Unsupported(f"the folder of the speech model has no {name}")
        try:
            # More threads cost more CPU time in all, and other stretches have workers of their own.
            self._whisper = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=1)
        except (RuntimeError, ValueError) as error:
            raise CodecError("the speech model is damaged, or is not in faster-whisper's format") from error
        self._model = self._whisper.model

    def transcribe(self, sound: Samples) -> Iterator[Utterance]:
        if not sound.any():
            return
        sound = sound * min(_MAX_GAIN, 0.9 / abs(sound).max())  # a faint voice would be taken for silence
        # The model hears only what holds a voice, as it makes up words for silence and music.
        if not (spans := get_speech_timestamps(sound)):
            return
        voice = numpy.concatenate([sound[span["start"] : span["end"]] for span in spans])
        times = SpeechTimestampsMap(spans, RATE)
        for start, end, text in sorted(self._utterances(voice)):
            # Times are rough, and one just across the seam between two spans would take in the whole pause.
            slack = min(_ROUGH_SECONDS, (end - start) / 2)
            first, last = times.get_chunk_index(start + slack), times.get_chunk_index(end - slack)
            yield Utterance(times.get_original_time(start, first), times.get_original_time(end, last), text)

    def _utterances(self, voice: Samples) -> Iterator[Utterance]:
        count = math.ceil(len(voice) / _PIECE)
        near = (len(voice) * number // count - _MAX_SHIFT for number in range(1, count))
        cuts = (at + quietest(voice[at : at + 2 * _MAX_SHIFT]) for at in near)
        pieces = list(pairwise([0, *cuts, len(voice)]))
        shortest = _SHORTEST_WINDOW
        while pieces:
            batch, pieces = pieces[:_BATCH_SIZE], pieces[_BATCH_SIZE:]
            heard = self._decode([voice[first:last] for first, last in batch], shortest)
            for (first, last), utterances in zip(batch, heard, strict=True):
                for start, end, text in utterances:
                    yield Utterance(first / RATE + start, first / RATE + end, text)
                # The model may stop early, and expects to be given the rest again.
                rest = first + round(utterances[-1].end * RATE) if utterances else last
                if last - rest > _SHORTEST_REST and get_speech_timestamps(voice[rest:last]):
                    pieces.append((rest, last))
            shortest = _WINDOW

    def _decode(self, pieces: list[Samples], shortest: int) -> Iterator[list[Utterance]]:
        window = min(_WINDOW, max(shortest, max(map(len, pieces)) + _SILENCE)) // RATE * RATE
        padded = (numpy.pad(piece, (0, window - len(piece))) for piece in pieces)
        features = [self._whisper.feature_extractor(each)[:, : window // _HOP] for each in padded]
        encoded = self._whisper.encode(numpy.stack(features))
        languages = ["en"] * len(pieces)
        if is_multilingual := self._model.is_multilingual:
            languages = [ranking[0][0].strip("<|>") for ranking in self._model.detect_language(encoded)]
        tokenizers = [
            Tokenizer(self._whisper.hf_tokenizer, is_multilingual, "transcribe", each) for each in languages
        ]
        prompts = [each.sot_sequence for each in tokenizers]
        results = self._model.generate(
            encoded, prompts, beam_size=1, return_scores=True, return_no_speech_prob=True
        )
        for piece, tokenizer, result in zip(pieces, tokenizers, results, strict=True):
            is_speech = result.no_speech_prob <= _NO_SPEECH_PROBABILITY or result.scores[0] > _DOUBTFUL_SCORE
            yield (
                list(self._timed(result.sequences_ids[0], tokenizer, len(piece) / RATE)) if is_speech else []
            )

    def _timed(self, tokens: list[int], tokenizer: Tokenizer, seconds: float) -> Iterator[Utterance]:
        """Turn tokens into utterances.

        Words stand between two timestamps. The last may be missing, as where the tokens ran out.
        """
        zero, step = tokenizer.timestamp_begin, self._whisper.time_precision
        runs = [list(run) for _, run in groupby([zero, *tokens], lambda token: token >= zero)]
        for at in range(1, len(runs), 2):
            start = (runs[at - 1][-1] - zero) * step
            is_closed = at + 1 < len(runs)
            if not is_closed and at > 1 and (seconds - start) * RATE > 2 * _SHORTEST_REST:
                return  # it is decoded again, whole
            end = min(seconds, (runs[at + 1][0] - zero) * step) if is_closed else seconds
            text = tokenizer.decode(runs[at]).strip()
            if len(text) > _MAX_CHARACTERS_PER_SECOND * (end - start):  # nobody talks so fast
                text = _LOOP.sub(r"\1…", text)
            if start < end and any(map(str.isalnum, text)):
                yield Utterance(start, end, text)
