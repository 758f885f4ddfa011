"""Reading any stretch of a recording, and transcribing it."""

import functools
import io
import itertools
import re
import sys
from fractions import Fraction

import av
import numpy
import pytest

from gateway_codecs import CodecError, Unsupported, audio, soundtrack, speech
from tests.samples import WAV, clip
from tests.speech import STORY, model_folder, needs_speech, spoken

RATE = 16_000
FORMATS = [
    ("wav", "pcm_s16le"),
    ("flac", "flac"),
    ("mp3", "libmp3lame"),
    ("adts", "aac"),
    ("mp4", "aac"),
    ("ogg", "libopus"),
    ("webm", "libopus"),
    ("mpegts", "mp2"),
    ("asf", "wmav2"),
    ("avi", "libmp3lame"),
]


def recording(samples, container="wav", codec="pcm_s16le", *, unrecorded=(), with_video=False, **options):
    """`unrecorded`: the seconds whose packets are left out, as some recorders do in a pause."""
    with av.open(file := io.BytesIO(), "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=RATE, layout="mono")
        stream.codec_context.bit_rate = 32_000
        if with_video:
            video = output.add_stream("mpeg4", rate=1, width=16, height=16)
            for _ in range(len(samples) // RATE):
                output.mux(video.encode(av.VideoFrame.from_ndarray(numpy.zeros((16, 16, 3), numpy.uint8))))
        frame = av.AudioFrame.from_ndarray(samples.astype(numpy.int16)[None], "s16", "mono")
        frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
        packets = [*stream.encode(frame), *stream.encode(None)]
        output.mux([each for each in packets if int(each.pts * each.time_base) not in unrecorded])
    return file.getvalue()


def samples_of(data, start=0, stop=600):
    return numpy.frombuffer(soundtrack.excerpt(data, start, stop, RATE), numpy.int16)


def beep_at(second, seconds):
    times = numpy.arange(seconds * RATE) / RATE
    return numpy.sin(times * 2 * numpy.pi * 440) * 9000 * (times.astype(int) == second)


def onset(samples):
    return numpy.argmax(abs(samples) > 4000) / RATE


@pytest.mark.parametrize(("container", "codec"), FORMATS)
def test_a_stretch_is_found_in_every_format(container, codec):
    data = recording(beep_at(12, 15), container, codec)
    stretch = samples_of(data, 10.5, 13.5)
    assert (len(stretch), onset(stretch)) == (3 * RATE, pytest.approx(1.5, abs=0.1))
    assert len(samples_of(data, 14, 20)) / RATE == pytest.approx(1, abs=0.25)
    assert len(samples_of(data, 30, 40)) == 0


@pytest.mark.parametrize(("container", "codec"), [("mp3", "libmp3lame"), ("ogg", "libopus"), ("mp4", "aac")])
def test_what_comes_before_a_stretch_is_not_decoded(monkeypatch, container, codec):
    data, times, decode = recording(beep_at(25, 30), container, codec), [], soundtrack.decode
    monkeypatch.setattr(
        soundtrack, "decode", lambda source: (times.append(each.time) or each for each in decode(source))
    )
    samples_of(data, 20, 22)
    assert 15 < min(times) < max(times) < 25


@pytest.mark.parametrize("start", [0, 4, 10])
def test_a_pause_that_was_not_recorded_keeps_its_time(start):
    data = recording(beep_at(12, 15), "webm", "libopus", unrecorded=range(2, 8), live="1")
    assert start + onset(samples_of(data, start, 14)) == pytest.approx(12, abs=0.1)
    assert audio.probe(data).seconds == pytest.approx(15, abs=0.1)


@pytest.mark.parametrize(("container", "codec"), [("ogg", "libopus"), ("mp3", "libmp3lame")])
def test_files_that_were_joined_play_one_after_the_other(container, codec):
    data = recording(numpy.zeros(8 * RATE), container, codec) + recording(beep_at(4, 8), container, codec)
    assert onset(samples_of(data, 10, 14)) == pytest.approx(2, abs=0.3)


def test_a_file_without_sound_has_no_words():
    assert speech.transcribe(clip(), "no model", 0, 60) == []


def test_without_the_library_it_is_unsupported(monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    with pytest.raises(Unsupported, match="speech extra"):
        speech.transcribe(WAV, "no model", 0, 60)


def with_model(test):
    return pytest.mark.outside(needs_speech(test))


def said(data, start=0, stop=60, label=None):
    return speech.transcribe(data, str(model_folder()), start, stop, label)


def words(utterances):
    return re.findall(r"\w+", " ".join(each.text for each in utterances).lower())


@functools.cache
def voice(text, language="en"):
    return samples_of(spoken(text, language))


@with_model
def test_an_incomplete_or_damaged_model_is_named_as_the_cause(tmp_path):
    (tmp_path / "model.bin").write_bytes(b"not a model")
    with pytest.raises(Unsupported, match=r"no tokenizer\.json"):
        speech.transcribe(WAV, str(tmp_path), 0, 60)
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(CodecError, match="model is damaged"):
        speech.transcribe(WAV, str(tmp_path), 0, 60)


@with_model
def test_stretches_in_any_order_lose_and_double_no_word():
    data = recording(voice(STORY), "mp3", "libmp3lame")
    bounds = [0, 17, 60, 120]
    parts = [said(data, start, stop) for start, stop in reversed(list(itertools.pairwise(bounds)))]
    utterances = [each for part in reversed(parts) for each in part]
    heard, due = words(utterances), re.findall(r"\w+", STORY.lower())
    assert all(parts)
    assert all(one.start < one.end <= other.start for one, other in itertools.pairwise(utterances))
    assert abs(len(heard) - len(due)) <= 4
    assert sum(word in heard for word in due) > 0.93 * len(due)


@pytest.mark.parametrize("boundary", [4.2, 5, 6.5])
def test_a_cut_falls_in_the_pause(boundary):
    noise = numpy.random.default_rng(1).normal(0, 4000, 12 * RATE)
    noise[int(5.6 * RATE) : int(5.9 * RATE)] /= 20
    assert 5.6 < speech._cut(recording(noise, "mp3", "libmp3lame"), boundary, None) < 5.9


@with_model
def test_the_last_words_are_given_once_when_the_sound_ends_just_past_a_boundary():
    samples = voice("Please call the office tomorrow morning.")
    data = recording(numpy.concatenate([numpy.zeros(61 * RATE - len(samples)), samples]))
    assert (words(said(data))[-1], said(data, 60, 120)) == ("morning", [])


@with_model
def test_a_faint_voice_in_a_video_has_times_from_the_start_of_the_file():
    samples = numpy.concatenate([numpy.zeros(70 * RATE), voice("The meeting is on Friday morning.") / 50])
    [utterance] = said(recording(samples, "mp4", "aac", with_video=True), 60, 120)
    assert "friday" in words([utterance])
    assert (utterance.start, utterance.end) == pytest.approx((70, len(samples) / RATE), abs=1)


@with_model
def test_raw_samples_are_read_by_their_label():
    data = voice("The meeting is on Friday morning.").tobytes()
    assert "friday" in words(said(data, label="audio/pcm;rate=16000"))


@with_model
@pytest.mark.parametrize(
    ("language", "text", "word"),
    [
        ("es", "Buenos días. Mañana tenemos una reunión muy importante en la oficina.", "importante"),
        ("de", "Guten Morgen. Wir haben heute eine wichtige Besprechung und ich komme nicht.", "nicht"),
    ],
)
def test_other_languages_are_not_translated(language, text, word):
    assert word in words(said(spoken(text, language)))


def music():
    chance, times = numpy.random.default_rng(3), numpy.arange(RATE // 3) / RATE
    pitches = 220 * 2 ** (chance.choice([0, 2, 4, 5, 7, 9, 11, 12], (45, 3)) / 12)
    partials = [
        sum(numpy.sin(2 * numpy.pi * pitch * n * times) / n for pitch in chord for n in (1, 2, 3, 4))
        for chord in pitches
    ]
    return numpy.concatenate([each * numpy.exp(-6 * times) for each in partials]) * 3000


@with_model
@pytest.mark.parametrize(
    "make",
    [
        lambda: numpy.zeros(9 * RATE),
        lambda: beep_at(2, 9),
        lambda: numpy.random.default_rng(1).normal(0, 30, 9 * RATE),
        music,
    ],
    ids=["silence", "tone", "hiss", "music"],
)
def test_no_words_are_made_up(make):
    assert said(recording(make())) == []
