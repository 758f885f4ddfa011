import io
import wave
from pathlib import Path

import av
import numpy as np
import pytest

from gateway_codecs import AudioTarget, Damaged, Sound, TooLarge, Unsupported, audio, sniff
from gateway_codecs.demuxing import demuxer_for, open_media

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
LOSSY = ("audio/mpeg", "audio/ogg", "audio/webm", "audio/aac", "audio/mp4")
FORMATS = ("audio/wav", "audio/flac", *LOSSY)
WAV = AudioTarget(("audio/wav",))


def tone(rate: int, channels: int = 1, seconds: float = 1, noise: float = 0) -> np.ndarray:
    """440 Hz, as a row of 16-bit samples for each instant."""
    signal = 9000 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)
    hiss = np.random.default_rng(1).normal(0, noise, (len(signal), channels))
    return (signal[:, None] + hiss).astype("<i2")


def wav(rate: int = 44100, channels: int = 2, seconds: float = 1, noise: float = 0) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, 2, rate, 0, "NONE", ""))
        writer.writeframes(tone(rate, channels, seconds, noise).tobytes())
    return file.getvalue()


def encoded(muxer: str, codec: str, rate: int) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format=muxer) as container:
        stream = container.add_stream(codec, rate, layout="stereo")
        stream.codec_context.bit_rate = 128_000
        frame = av.AudioFrame.from_ndarray(tone(rate, 2).reshape(1, -1), "s16", "stereo")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def heard(data: bytes) -> np.ndarray:
    """One channel at 8 kHz."""
    resampler, parts = av.AudioResampler("flt", "mono", 8000), []
    with open_media(data, demuxer_for(data)) as container:
        for packet in container.demux(audio=0):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                continue
            parts += [part.to_ndarray()[0] for frame in frames for part in resampler.resample(frame)]
    return np.concatenate(parts)


def assert_is_tone(sound: Sound, seconds: float = 1) -> None:
    samples = heard(sound.data)
    spectrum = np.abs(np.fft.rfft(samples))
    assert sniff(sound.data) == sound.mime
    assert sound.seconds == pytest.approx(seconds, abs=0.1)
    assert len(samples) / 8000 == pytest.approx(seconds, abs=0.2)
    assert spectrum.argmax() * 8000 / len(samples) == pytest.approx(440, abs=2)
    assert 0.1 < samples.std() < 0.7


@pytest.mark.parametrize("bitrate", [0, 320_000])
@pytest.mark.parametrize("mime", LOSSY)
def test_an_encoder_gives_up_all_that_it_holds_at_the_end(mime: str, bitrate: int) -> None:
    assert_is_tone(audio.convert(wav(seconds=5, noise=300), AudioTarget((mime,), bitrate=bitrate)), 5)


def corpus_audio() -> list[str]:
    manifest = CORPUS / "manifest.tsv"
    rows = (
        [line.split("\t") for line in manifest.read_text("utf-8").splitlines()] if manifest.exists() else []
    )
    return [row[0] for row in rows if row[1].startswith("audio/")]


@pytest.mark.parametrize("name", corpus_audio())
def test_corpus_audio_keeps_its_duration(name: str) -> None:
    data = (CORPUS / name).read_bytes()
    seconds = len(heard(data)) / 8000
    assert audio.probe(data).seconds == pytest.approx(seconds, abs=0.15)
    sound = audio.convert(data, AudioTarget(("audio/mpeg",)))
    assert sound.seconds == pytest.approx(seconds, abs=0.01)
    # An MP3 from PyAV 19 plays for 529 samples longer, which is 66 ms at 8 kHz.
    assert len(heard(sound.data)) / 8000 == pytest.approx(seconds, abs=0.08)


@pytest.mark.parametrize("mime", FORMATS)
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (11111, 3), (44100, 2), (96000, 6)])
def test_tone_keeps_its_pitch_and_duration(mime: str, rate: int, channels: int) -> None:
    sound = audio.convert(wav(rate, channels), AudioTarget((mime,)))
    assert (sound.mime, sound.channels) == (mime, min(channels, 2) if mime == "audio/mpeg" else channels)
    assert_is_tone(sound)


@pytest.mark.parametrize(
    ("muxer", "codec"),
    [
        ("aiff", "pcm_s24be"),
        ("au", "pcm_mulaw"),
        ("caf", "alac"),
        ("w64", "pcm_f64le"),
        ("wav", "adpcm_ms"),
        ("wv", "wavpack"),
        ("tta", "tta"),
        ("voc", "pcm_s16le"),
        ("ac3", "ac3"),
        ("eac3", "eac3"),
        ("asf", "wmav2"),
        ("mp2", "mp2"),
        ("matroska", "flac"),
        ("mpegts", "aac"),
    ],
)
def test_other_formats_are_read(muxer: str, codec: str) -> None:
    assert_is_tone(audio.convert(encoded(muxer, codec, 44100), WAV))


def test_lossless_formats_keep_every_sample() -> None:
    flac = audio.convert(wav(noise=500), AudioTarget(("audio/flac",)))
    with wave.open(io.BytesIO(audio.convert(flac.data, WAV).data)) as reader:
        assert reader.readframes(99999) == tone(44100, 2, noise=500).tobytes()


@pytest.mark.parametrize("mime", FORMATS)
def test_rate_and_channels_are_as_asked(mime: str) -> None:
    sound = audio.convert(wav(), AudioTarget((mime,), sample_rate=16000, channels=1))
    assert sound[3:] == (16000, 1)
    assert_is_tone(sound)


@pytest.mark.parametrize("mime", LOSSY)
def test_bitrate_is_as_asked(mime: str) -> None:
    sound = audio.convert(wav(seconds=4, noise=1500), AudioTarget((mime,), bitrate=48_000))
    assert len(sound.data) * 8 / 4 == pytest.approx(48_000, rel=0.25)


@pytest.mark.parametrize("mime", LOSSY)
@pytest.mark.parametrize("max_bytes", [16_000, 50_000])
def test_bitrate_is_chosen_to_fit(mime: str, max_bytes: int) -> None:
    sound = audio.convert(wav(seconds=6, noise=1500), AudioTarget((mime,), max_bytes=max_bytes))
    assert max_bytes * 0.6 < len(sound.data) <= max_bytes
    assert_is_tone(sound, 6)


@pytest.mark.parametrize(
    ("target", "mime"),
    [
        (AudioTarget(), "audio/wav"),
        (AudioTarget(max_bytes=50_000), "audio/mpeg"),
        (AudioTarget(max_bytes=6000), "audio/ogg"),
        (AudioTarget(("audio/aiff", "audio/mp3", "audio/wav")), "audio/mpeg"),
        (AudioTarget(("audio/wav", "audio/flac", "audio/aac"), max_bytes=50_000), "audio/aac"),
        (AudioTarget(("audio/ogg", "audio/flac"), sample_rate=44100), "audio/flac"),
    ],
)
def test_choice_of_format(target: AudioTarget, mime: str) -> None:
    assert audio.convert(wav(seconds=2, noise=1500), target).mime == mime


def test_hopeless_size_is_refused_without_encoding(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delattr(audio, "_encode")
    with pytest.raises(TooLarge):
        audio.convert(wav(seconds=5), AudioTarget(max_bytes=2000))


@pytest.mark.parametrize(
    ("label", "order", "channels"),
    [
        ("audio/L16;rate=24000", ">", 1),
        ("audio/L16; rate=24000; channels=2", ">", 2),
        ("audio/L16;codec=pcm;rate=24000", "<", 1),
        ("audio/pcm;rate=24000", "<", 1),
        ("audio/l16; rate=24000; channels=1", "<", 1),
    ],
)
def test_raw_samples(label: str, order: str, channels: int) -> None:
    data = tone(24000, channels).astype(f"{order}i2").tobytes()
    assert audio.probe(data, label)[1:] == (pytest.approx(1), 24000, channels)
    assert_is_tone(audio.convert(data, WAV, label))


@pytest.mark.parametrize(("label", "order"), [("audio/L16;rate=8000", ">"), ("audio/pcm;rate=8000", "<")])
def test_label_decides_the_byte_order_of_noise(label: str, order: str) -> None:
    noise = np.random.default_rng(1).integers(-32768, 32767, 8000)
    sound = audio.convert(noise.astype(f"{order}i2").tobytes(), WAV, label)
    assert sound.data.endswith(noise.astype("<i2").tobytes())


def test_header_outweighs_a_raw_label() -> None:
    assert_is_tone(audio.convert(wav(), WAV, "audio/L16;rate=8000"))


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF])
def test_streamed_wav_with_no_length(size: int) -> None:
    data = wav()
    streamed = data[:4] + size.to_bytes(4) + data[8:40] + size.to_bytes(4) + data[44:]
    assert_is_tone(audio.convert(streamed, AudioTarget(("audio/mpeg",), max_bytes=20_000)))


def test_tag_that_is_not_utf8() -> None:
    data, tags = wav(), b"LIST\x10\0\0\0INFOINAM\4\0\0\0\xe9t\xe9\0"
    assert_is_tone(audio.convert(data[:36] + tags + data[36:], WAV))


def test_joined_files_that_differ_in_rate() -> None:
    joined = b"".join(audio.convert(wav(rate), AudioTarget(("audio/mpeg",))).data for rate in (44100, 32000))
    assert audio.convert(joined, WAV).seconds == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(
    ("data", "label", "error"),
    [
        (b"", None, Unsupported),
        (tone(8000).tobytes(), "audio/L16", Unsupported),
        (tone(8000).tobytes(), "audio/pcm;rate=0", Unsupported),
        (wav()[:30], None, Damaged),
        (wav()[:44], None, Damaged),
    ],
    ids=["empty", "no rate", "zero rate", "half a header", "no samples"],
)
def test_what_cannot_be_read(data: bytes, label: str | None, error: type[Exception]) -> None:
    with pytest.raises(error):
        audio.convert(data, WAV, label)


def test_no_writable_format() -> None:
    with pytest.raises(Unsupported):
        audio.convert(wav(), AudioTarget(("audio/aiff",)))


def test_playlist_reads_nothing(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    Path("local.wav").write_bytes(wav())
    concat = b"ffconcat version 1.0\nfile local.wav\n"
    for playlist in (concat, b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nlocal.wav\n#EXT-X-ENDLIST\n"):
        with pytest.raises(Unsupported):
            audio.convert(playlist, WAV, "audio/wav")
    # The opener holds even if a playlist's demuxer were ever chosen.
    with pytest.raises(Damaged), open_media(concat, "concat"):
        pass
