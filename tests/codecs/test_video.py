import io
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from gateway_codecs import CodecError, Damaged, ImageLimits, Region, Still, TooLarge, Unsupported, video

from .test_audio import wav

ANY = ImageLimits()
RED = (200, 30, 30)


def clip(
    muxer: str = "mp4", codec: str = "libx264", frames: int = 50, rotation: int = 0, pixel_shape: int = 1
) -> bytes:
    """25 frames a second, each brighter than the last by 4, with a red top left corner."""
    file = io.BytesIO()
    with av.open(file, "w", format=muxer) as container:
        stream = container.add_stream(codec, 25, width=128, height=64)
        encoder = stream.codec_context
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        encoder.gop_size, encoder.bit_rate = 12, 2_000_000
        encoder.max_b_frames = 2 if codec in ("libx264", "mpeg4", "mpeg2video") else 0
        encoder.sample_aspect_ratio = Fraction(pixel_shape)
        if rotation:
            stream.set_display_rotation(rotation)
        for index in range(frames):
            pixels = np.full((64, 128, 3), 20 + 4 * index, np.uint8)
            pixels[:16, :16] = RED
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()


def shown(still: Still) -> Image.Image:
    return Image.open(io.BytesIO(still.picture.data))


@pytest.mark.parametrize(
    ("muxer", "codec"),
    [
        ("mp4", "libx264"),
        ("mov", "mjpeg"),
        ("matroska", "libx264"),
        ("webm", "libvpx"),
        ("webm", "libvpx-vp9"),
        ("mpegts", "libx264"),
        ("mpeg", "mpeg2video"),
        ("avi", "mpeg4"),
        ("avi", "libx264"),
        ("flv", "flv"),
    ],
)
def test_stills_of_a_steady_change_are_far_apart_and_show_their_times(muxer: str, codec: str) -> None:
    stills = video.stills(clip(muxer, codec), 4, ANY)
    # AVI does not record the order in which frames are shown.
    slack = 3 if muxer == "avi" else 1
    assert len(stills) == 4
    assert min(np.diff([still.seconds for still in stills])) > 0.25
    for still in stills:
        assert shown(still).getpixel((64, 40))[1] == pytest.approx(20 + 100 * still.seconds, abs=3.5 * slack)


def test_frames_that_look_alike_are_given_once() -> None:
    assert len(video.stills(clip(frames=3), 8, ANY)) == 1
    assert video.stills(clip(frames=3), 0, ANY) == []


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_stills_are_upright(rotation: int) -> None:
    (still,) = video.stills(clip(frames=1, rotation=rotation), 1, ANY)
    expected = Image.new("RGB", (128, 64), (20, 20, 20))
    expected.paste(RED, (0, 0, 16, 16))
    expected = expected.rotate(rotation, expand=True)
    assert np.abs(np.asarray(shown(still), int) - np.asarray(expected)).mean() < 3


def test_wide_pixels_are_made_square() -> None:
    assert shown(video.stills(clip(frames=1, pixel_shape=2), 1, ANY)[0]).size == (128, 32)


def test_limits_apply() -> None:
    data = clip(frames=2)
    image = shown(video.stills(data, 1, ImageLimits(("image/webp",), max_edge=32))[0])
    assert (image.format, image.size) == ("WEBP", (32, 16))


@pytest.mark.parametrize("muxer", ["mp4", "matroska", "mpegts"])
@pytest.mark.parametrize("max_pixels", [100, 8000])
def test_too_many_pixels(muxer: str, max_pixels: int) -> None:
    with pytest.raises(TooLarge):
        video.stills(clip(muxer, frames=2), 1, ImageLimits(max_pixels=max_pixels))


def test_recording_that_was_cut_short_gives_what_it_has() -> None:
    data = clip("webm", "libvpx")
    stills = video.stills(data[: len(data) * 2 // 3], 2, ANY)
    assert len(stills) == 2
    assert stills[-1].seconds < 1.3


def test_what_has_no_stills() -> None:
    for data, error in ((wav(), Unsupported), (b"#EXTM3U\nclip.ts\n", Unsupported), (clip()[:600], Damaged)):
        with pytest.raises(error):
            video.stills(data, 1, ANY)


@pytest.mark.parametrize(("muxer", "codec"), [("mp4", "libx264"), ("webm", "libvpx"), ("mpegts", "libx264")])
def test_any_moment_can_be_shown(muxer: str, codec: str) -> None:
    data = clip(muxer, codec)
    assert video.probe(data) == (pytest.approx(2), 128, 64, False)
    for seconds, frame in ((0, 0), (0.47, 11), (0.48, 12), (1.16, 29), (2, 49)):
        still = video.still_at(data, seconds, ANY)
        assert still.seconds == pytest.approx(frame / 25)
        assert shown(still).getpixel((64, 40))[1] == pytest.approx(20 + 4 * frame, abs=3)
    corner = shown(video.still_at(data, 1, ANY, Region(0, 0, 12, 12)))
    assert (corner.size, corner.getpixel((4, 4))) == ((12, 12), pytest.approx(RED, abs=8))
    for seconds in (2.1, -1, float("nan")):
        with pytest.raises(CodecError, match=r"lasts 2\.0 s"):
            video.still_at(data, seconds, ANY)


def test_the_size_is_that_of_a_still() -> None:
    assert video.probe(clip(frames=1, rotation=90, pixel_shape=2))[1:3] == (32, 128)


def test_a_long_video_keeps_only_a_few_numbers_for_each_frame() -> None:
    with av.open(file := io.BytesIO(), "w", format="matroska") as container:
        stream = container.add_stream("mpeg4", 25, width=16, height=16)
        sound = container.add_stream("pcm_s16le", 8000)
        for index in range(5000):
            frame = av.VideoFrame.from_ndarray(np.zeros((24, 16), np.uint8), "yuv420p")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux([*stream.encode(None), *sound.encode(None)])
    data = file.getvalue()
    assert video.probe(data) == (200, 16, 16, True)
    tracemalloc.start()
    video.still_at(data, 190, ANY)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 100
