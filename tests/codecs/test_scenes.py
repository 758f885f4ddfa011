"""The most different scenes of videos and animations."""

import functools
import io
import random

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from gateway_codecs import Damaged, ImageLimits, Unsupported, animation, video

ANY = ImageLimits(formats=("image/png",))
RATE = 5
# Which slide is shown for how many seconds. One is brief, and one comes back.
TALK = ((0, 40), (1, 31), (2, 3), (3, 26), (0, 20))


@functools.cache
def slide(number):
    """All have one design, and differ only in their words."""
    image, words = Image.new("RGB", (320, 180), "white"), random.Random(number)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 320, 30), "navy")
    for top in (50, 80, 110):
        draw.text((20, top), "".join(words.choices("abcdefgh  ", k=24)), "black", ImageFont.load_default(14))
    return image


def which(picture):
    pixels = np.asarray(Image.open(io.BytesIO(picture.data)).convert("RGB"), int)
    return min(range(6), key=lambda number: np.abs(pixels - np.asarray(slide(number))).sum())


def filmed(images, muxer="mp4", codec="libx264", gop=50):
    """Key frames come at fixed times, as in a screen recording, and so tell nothing about scenes."""
    with av.open(file := io.BytesIO(), "w", format=muxer) as container:
        options = (
            {"sc_threshold": "0", "preset": "veryfast"} if codec == "libx264" else {"deadline": "realtime"}
        )
        stream = container.add_stream(
            codec, RATE, options | {"threads": "1"}, width=320, height=180, gop_size=gop
        )
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(image))))
        container.mux(stream.encode(None))
    return file.getvalue()


@functools.cache
def talk(*how):
    return filmed((slide(number) for number, seconds in TALK for _ in range(seconds * RATE)), *how)


@pytest.mark.parametrize("how", [(), ("webm", "libvpx")])
def test_a_brief_slide_is_shown_and_none_twice(how):
    found = video.scenes(talk(*how), 6, ANY)
    assert [which(still.picture) for still in found.stills] == [0, 1, 2, 3]
    assert 71 <= found.stills[2].seconds < 74
    assert (found.other_seconds, found.is_sampled) == ((), False)


def test_the_times_of_the_other_scenes_lead_to_them():
    found = video.scenes(talk(), 2, ANY)
    others = [video.still_at(talk(), round(seconds, 1), ANY) for seconds in found.other_seconds]
    assert len(found.stills) == 2
    assert sorted(which(still.picture) for still in (*found.stills, *others)) == [0, 1, 2, 3]


def test_a_video_too_long_to_decode_still_gives_its_brief_slide(monkeypatch):
    decoded, decode = [], video._decode
    monkeypatch.setattr(video, "_MAX_DECODED_PIXELS", 100 * video._MIN_FRAME_PIXELS)
    monkeypatch.setattr(video, "_decode", lambda *given: decoded.append(sum(given[2])) or decode(*given))
    found = video.scenes(talk(), 6, ANY)
    assert sorted(which(still.picture) for still in found.stills) == [0, 1, 2, 3]
    assert found.is_sampled
    assert max(decoded) <= 100


def test_a_fade_and_a_moving_pointer_are_no_scenes():
    def pointing(image, step):
        ImageDraw.Draw(image := image.copy()).rectangle((9 * step, 150, 9 * step + 1, 153), "black")
        return image

    fade = [Image.blend(slide(0), slide(1), step / 5) for step in range(1, 5)]
    data = filmed([*(pointing(slide(0), step) for step in range(25)), *fade, *[slide(1)] * 25])
    assert [which(still.picture) for still in video.stills(data, 6, ANY)] == [0, 1]


def animated(kind, numbers):
    frames = [slide(number).copy() for number in numbers]
    for step, frame in enumerate(frames):  # or the writer would join equal frames
        frame.putpixel((step, 170), (0, 0, 0))
    frames[0].save(file := io.BytesIO(), kind, save_all=True, append_images=frames[1:], duration=100)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "AVIF"])
def test_an_animation_gives_its_different_frames(kind):
    numbers = [0] * 6 + [1] * 5 + [2] + [3] * 4 + [0] * 2
    data = animated(kind, numbers)
    found = animation.scenes(data, 6, ANY)
    assert [(which(frame.picture), numbers[frame.number]) for frame in found.frames] == [
        (number, number) for number in range(4)
    ]
    assert found[1:] == ((), 18, 18)
    fewer = animation.scenes(data, 1, ANY)
    assert sorted(numbers[number] for number in fewer.other_numbers) == [1, 2, 3]


def test_a_long_animation_says_how_far_it_was_searched(monkeypatch):
    monkeypatch.setattr(animation, "_MAX_FRAMES", 3)
    found = animation.scenes(animated("GIF", [0, 0, 1, 2, 3]), 6, ANY)
    assert (len(found.frames), found.total, found.searched) == (2, 5, 3)


@pytest.mark.parametrize("mode", ["L", "LA", "I;16", "RGBA"])
def test_a_still_picture_is_one_frame(mode):
    Image.new(mode, (3, 1)).save(file := io.BytesIO(), "PNG")
    found = animation.scenes(file.getvalue(), 6, ANY)
    assert ([frame.number for frame in found.frames], found.total) == ([0], 1)


def test_what_is_no_sound_animation():
    with pytest.raises(Unsupported, match="pages"):
        animation.scenes(animated("TIFF", [0, 1]), 2, ANY)
    with pytest.raises(Damaged):
        animation.scenes(animated("WEBP", [0, 1, 2])[:-900], 2, ANY)
