import contextlib
import io
import random
import re
import sys
from struct import pack

import pytest
from PIL import Image

from gateway_codecs import CodecError, Damaged, ImageLimits, Unsupported, images, metafiles, sniff
from tests.drawings import (
    COPY,
    emf,
    emf_text,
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
    "ink in part of the frame": red_emf(bounds=(0, 0, 100, 99)),
    "bare WMF": red_wmf(),
    "placeable WMF": wmf(window(1000, 1000), *red_box(500, 1000), placed=(200, 100)),
    "own map mode": wmf(STRETCH_TO_FIT, window(200, 100), *red_box(100, 100)),
    "y upwards": wmf(window(200, -100), *red_box(100, -100)),
    "window set twice": wmf(window(5, 900), window(200, 100), *red_box(100, 100)),
    "inner window": wmf(window(200, 100), *red_box(100, 100), SAVE_STATE, window(5, 900)),
    "own viewport": wmf(window(200, 100), record(0x020E, pack("<2h", 1000, 2000)), *red_box(100, 100)),
    "icon": wmf(window(200, 100), stretched(ICON, 100, 100)),
    "icon without a window": wmf(stretched(ICON, 100, 100), placed=(200, 100)),
    "copied icon": wmf(
        window(200, 100), record(0x0940, pack("<I6h", COPY, 0, 0, 100, 100, 0, 0) + ICON[14:])
    ),
}


def drawn(data):
    picture = images.fit(data, ImageLimits())
    return Image.open(io.BytesIO(picture.data)).convert("RGBA"), picture.remarks


def test_both_formats_are_recognised():
    assert [sniff(each) for each in HALF_RED.values()] == ["image/emf"] * 2 + ["image/wmf"] * (
        len(HALF_RED) - 2
    )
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
    [
        ("Symbol", "s \xa3 \xe5q<", "σ ≤ ∑θ&lt;"),  # noqa: RUF001
        ("SYMBOL", "m", "μ"),
        ("Wingdings", "\xfca", "✓\ufffd"),
        ("Arial", "s\0", "s"),
    ],
)
def test_a_symbol_font_gives_its_signs_and_no_letters(font, codes, signs):
    svg, _ = metafiles.convert(wmf(window(400, 100), *text(codes, font)))
    assert f">{signs}</text>" in svg.decode()


@needs_renderer
@pytest.mark.parametrize(
    "build",
    [
        lambda angle: emf(*emf_text("Sales", angle)),
        lambda angle: wmf(window(200, 100), *text("Sales", "Arial", angle, spacing=25)),
    ],
    ids=["EMF", "WMF"],
)
def test_an_axis_title_reads_upwards_and_level_text_keeps_its_spacing(build):
    def runs(angle):
        svg = metafiles.convert(build(angle))[0].decode()
        return re.findall(r"<text .*?(?:rotate\((\S+)[^>]*)?>([^<]*)</text>", svg)

    assert runs(900) == [("270", "Sales")]
    assert runs(0) == [("", letter) for letter in "Sales"]


@needs_renderer
def test_an_object_that_cannot_be_drawn_does_not_shift_the_colours_after_it():
    palette, green = record(0x00F7, pack("<HHI", 0x300, 1, 0)), record(0x02FC, pack("<HIH", 0, 0xFF00, 0))
    red, *_, box = red_box(100, 100)
    picture, _ = drawn(wmf(window(200, 100), palette, red, green, record(0x012D, pack("<H", 1)), box))
    assert picture.getpixel((250, 250))[:3] == RED


@needs_renderer
def test_a_crowded_drawing_is_large_or_said_to_be_coarse():
    dots = [record(0x041B, pack("<4h", 2, n + 1, 1, n)) for n in range(1200)]
    assert drawn(wmf(window(2000, 2000), *dots))[0].width >= 1000
    invert = record(0x0104, pack("<H", 7))
    assert "coarsely" in " ".join(drawn(wmf(window(2000, 2000), *dots, invert, dots[0]))[1])


@needs_renderer
def test_a_drawing_ends_at_its_end_record():
    for whole, end in ((red_emf(), 20), (red_wmf(), 6)):
        assert drawn(whole + b"\xff" * 16)[0] == drawn(whole)[0]
        with pytest.raises(Damaged, match="cut short"):
            drawn(whole[:-end])


def test_a_scan_keeps_its_pixels_and_an_icon_needs_no_renderer(monkeypatch):
    scan = encoded(Image.new("1", (1600, 400)), "BMP")
    assert drawn(wmf(window(1600, 400), stretched(scan, 1600, 400)))[0].size == (1600, 400)
    monkeypatch.setitem(sys.modules, "metafile_render", None)
    assert drawn(HALF_RED["icon"])[0].size == (100, 100)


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
