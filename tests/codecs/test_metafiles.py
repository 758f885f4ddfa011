import contextlib
import io
import random
import sys
from struct import pack

import pytest
from PIL import Image

from gateway_codecs import CodecError, Damaged, ImageLimits, Unsupported, images, metafiles, sniff
from tests.drawings import (
    emf,
    needs_renderer,
    record,
    red_box,
    red_emf,
    red_wmf,
    stretched,
    text,
    window,
    wmf,
)
from tests.samples import encoded

RED, WHITE = (255, 0, 0), (255, 255, 255)
STRETCH_TO_FIT, SAVE_STATE = record(0x0103, pack("<H", 8)), record(0x001E)
ICON = encoded(Image.new("RGB", (100, 100), "red"), "BMP")
HALF_RED = {
    "EMF": red_emf(),
    "bare WMF": red_wmf(),
    "placeable WMF": wmf(window(1000, 1000), *red_box(500, 1000), placed=(200, 100)),
    "own map mode": wmf(STRETCH_TO_FIT, window(200, 100), *red_box(100, 100)),
    "y upwards": wmf(window(200, -100), *red_box(100, -100)),
    "window set twice": wmf(window(5, 900), window(200, 100), *red_box(100, 100)),
    "inner window": wmf(window(200, 100), *red_box(100, 100), SAVE_STATE, window(5, 900)),
    "icon": wmf(window(200, 100), stretched(ICON, 100, 100)),
}


def drawn(data):
    picture = images.fit(data, ImageLimits())
    return Image.open(io.BytesIO(picture.data)).convert("RGBA"), picture.remarks


def test_both_formats_are_recognised():
    assert [sniff(each) for each in HALF_RED.values()] == ["image/emf"] + ["image/wmf"] * (len(HALF_RED) - 1)
    assert sniff(emf(pack("<II", 70, 24) + b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n\n")) == "image/emf"


@needs_renderer
@pytest.mark.parametrize("name", HALF_RED)
def test_a_drawing_keeps_its_frame(name):
    picture, remarks = drawn(HALF_RED[name])
    width, height = picture.size
    assert width > 300 and width / height == pytest.approx(2, 0.02)
    left, right = (picture.getpixel((width * part // 20, height // 2)) for part in (9, 11))
    assert left == (*RED, 255) and (right[:3] == WHITE or right[3] == 0)
    assert not any("not be drawn" in each for each in remarks)


@needs_renderer
@pytest.mark.parametrize(
    ("font", "codes", "signs"),
    [("Symbol", "s \xa3 \xe5q<", "σ ≤ ∑θ&lt;"), ("Wingdings", "\xfca", "✓\ufffd"), ("Arial", "s", "s")],  # noqa: RUF001
)
def test_a_symbol_font_gives_its_signs_and_no_letters(font, codes, signs):
    svg, _ = metafiles.convert(wmf(window(400, 100), *text(codes, font)))
    assert f">{signs}</text>" in svg.decode()


@needs_renderer
def test_what_is_not_drawn_faithfully_is_said():
    flood_fill, invert = record(0x0419, bytes(8)), record(0x0104, pack("<H", 7))
    assert "may not be drawn" in " ".join(drawn(wmf(window(9, 9), *red_box(5, 5), flood_fill))[1])
    line = record(0x0213, pack("<2h", 50, 50))
    assert "as other letters" in " ".join(drawn(wmf(window(400, 100), *text("s", "Symbol"), invert, line))[1])


@pytest.mark.parametrize("kind", ["EMF", "WMF"])
def test_a_pasted_screenshot_keeps_its_pixels_and_needs_no_renderer(kind, monkeypatch):
    monkeypatch.setitem(sys.modules, "metafile_render", None)
    bmp = encoded(Image.new("RGB", (1500, 40), "red"), "BMP")
    dib = bmp[14:]
    files = {
        "EMF": emf(pack("<II40x4I16x", 81, 80 + len(dib), 80, 40, 120, len(dib) - 40) + dib),
        "WMF": wmf(stretched(bmp, 1500, 40)),
    }
    picture, remarks = drawn(files[kind])
    assert (picture.size, picture.getpixel((5, 5))[:3]) == ((1500, 40), RED)
    assert "inside a drawing" in remarks[-1]
    with pytest.raises(Unsupported, match="on this platform"):
        drawn(red_wmf())


@needs_renderer
@pytest.mark.parametrize("name", HALF_RED)
def test_changed_bytes_give_a_picture_or_a_named_cause(name):
    data, chance = HALF_RED[name], random.Random(name)
    with pytest.raises(Damaged):
        drawn(data[:-9])
    for _ in range(15):
        at = chance.randrange(min(len(data), 200))
        with contextlib.suppress(CodecError):
            images.probe(data[:at] + bytes([chance.choice([0, 3, 127, 255])]) + data[at + 1 :])
