"""Media made from a seed, about as hard to compress as the real thing."""

import io
import math
import random
import wave
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

_SYLLABLES = ("ta", "re", "mi", "on", "sel", "ka", "ung", "do", "vi", "ster", "a", "po")
_RATE = 44_100


def encoded(image: Image.Image, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def words(chance: random.Random, count: int) -> str:
    return " ".join("".join(chance.choices(_SYLLABLES, k=chance.randint(1, 4))) for _ in range(count))


def noise_bytes(seed: int, size: int) -> bytes:
    return np.random.default_rng(seed).bytes(size)


def noise_png(seed: int, size: int) -> bytes:
    """A valid PNG of close to `size` bytes."""
    edge = math.isqrt(size // 3)
    pixels = random.Random(seed).randbytes(3 * edge * edge)
    return encoded(Image.frombytes("RGB", (edge, edge), pixels), "PNG", compress_level=0)


def pdf(seed: int, size: int) -> bytes:
    """Only the outside of one: the gateway stores documents without opening them."""
    return b"%PDF-1.7\n" + noise_bytes(seed, size) + b"\n%%EOF\n"


def photo(seed: int, width: int, height: int) -> Image.Image:
    """Colour in broad areas, detail at every scale, and a sensor's grain."""
    chance = np.random.default_rng(seed)

    def layer(cell: int, *bands: int) -> Image.Image:
        cells = chance.integers(0, 256, (height // cell + 2, width // cell + 2, *bands), dtype=np.uint8)
        return Image.fromarray(cells).resize((width, height), Image.Resampling.BICUBIC).convert("RGB")

    image = layer(400, 3)
    for cell, share in ((90, 0.3), (20, 0.18), (5, 0.1), (1, 0.04)):
        image = Image.blend(image, layer(cell), share)
    return image


def screenshot(seed: int, width: int, height: int) -> Image.Image:
    """Flat panels of anti-aliased text, some with a picture."""
    chance, font = random.Random(seed), ImageFont.load_default(22)
    image = Image.new("RGB", (width, height), "#f3f4f6")
    draw = ImageDraw.Draw(image)
    for top in range(0, height, 540):
        for left in range(0, width, 640):
            draw.rounded_rectangle((left + 16, top + 16, left + 624, top + 524), 12, "white", "#c8ccd2", 2)
            draw.rectangle((left + 32, top + 32, left + 608, top + 72), f"#{chance.randbytes(3).hex()}")
            text = "\n".join(words(chance, 8)[:48] for _ in range(15))
            draw.multiline_text((left + 36, top + 90), text, "#20242a", font, spacing=7)
            if chance.random() < 0.15:
                image.paste(photo(chance.getrandbits(32), 560, 260), (left + 36, top + 250))
    return image


def window(seed: int, width: int, height: int) -> Image.Image:
    """As macOS saves one window: on a soft shadow, in a transparent margin."""
    shadow = Image.new("L", (width, height))
    shadow.paste(120, (100, 120, width - 100, height - 80))
    image = Image.new("RGBA", (width, height))
    image.putalpha(shadow.filter(ImageFilter.GaussianBlur(30)))
    image.paste(screenshot(seed, width - 200, height - 200), (100, 80))
    return image


def wav(seed: int, seconds: int) -> bytes:
    """Changing notes over a hiss, in stereo."""
    chance = np.random.default_rng(seed)
    pitches = np.repeat(chance.uniform(110, 1760, (4 * seconds, 2)), _RATE // 4, axis=0)
    sound = 9000 * np.sin(np.cumsum(pitches, axis=0) * 2 * np.pi / _RATE) + chance.normal(
        0, 400, pitches.shape
    )
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((2, 2, _RATE, 0, "NONE", ""))
        writer.writeframes(sound.astype("<i2").tobytes())
    return file.getvalue()


def video(seed: int, seconds: int) -> bytes:
    """A 720p H.264 pan over a photo, with a key frame every two seconds."""
    scene, file = np.asarray(photo(seed, 1280 + 60 * seconds, 720)), io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("h264", 30, {"preset": "veryfast", "g": "60", "threads": "1"})
        stream.width, stream.height = 1280, 720
        for left in range(0, 60 * seconds, 2):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(scene[:, left : left + 1280]), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()
