"""Words in pictures, read by the real models."""

import io
import subprocess
import sys

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageDraw, ImageFont

from gateway_codecs import CodecError, Damaged, Document, Region, TooLarge, Unsupported, ocr

needs_ocr = pytest.mark.skipif(not ocr.is_installed(), reason="the ocr extra has no wheels here")

RECEIPT = (("Coffee beans", "12.40"), ("Oat milk", "3.15"), ("Espresso machine", "1,204.50"))
RECEIPT_TEXT = "Coffee beans  12.40\nOat milk  3.15\nEspresso machine  1,204.50"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="400" height="100">{}</svg>'


def written(size, *texts, paper="white", ink="black", font=None, mode="RGB"):
    image = Image.new(mode, size, paper)
    for x, y, text in texts:
        ImageDraw.Draw(image).text((x, y), text, ink, font or ImageFont.load_default(18))
    return image


def receipt(**how):
    cells = [
        (x, 20 + 26 * n, text)
        for n, row in enumerate(RECEIPT)
        for x, text in zip((20, 260), row, strict=True)
    ]
    return written((360, 120), *cells, **how)


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@needs_ocr
@pytest.mark.parametrize(
    "data",
    [
        pytest.param(saved(receipt()), id="plain"),
        pytest.param(saved(receipt().convert("L"), "JPEG", quality=50), id="grey JPEG"),
        pytest.param(saved(receipt(paper="#202028", ink="#ccc"), "BMP"), id="dark"),
        pytest.param(saved(receipt(paper=(0, 0, 0, 0), ink="white", mode="RGBA")), id="white on nothing"),
        *(
            pytest.param(saved(receipt().rotate(turn, Image.BICUBIC, True, fillcolor="white")), id=f"{turn}")
            for turn in (7, 90, 180, 270)
        ),
    ],
)
def test_a_receipts_cells_stay_on_their_line(data):
    assert ocr.read(data) == Document((RECEIPT_TEXT,))


@needs_ocr
def test_columns_are_read_one_after_the_other():
    left = [
        "The tenant shall pay the rent on",
        "the first day of each month and",
        "keep the house in good repair",
    ]
    right = [
        "while the owner must insure it",
        "against fire and storms for the",
        "whole term of this agreement.",
    ]
    texts = [(x, 20 + 22 * n, text) for x, side in ((20, left), (320, right)) for n, text in enumerate(side)]
    assert ocr.read(saved(written((620, 110), *texts))).parts == ("\n".join([*left, "", *right]),)


@needs_ocr
def test_a_long_line_and_a_long_screenshot_lose_nothing():
    line = " ".join(f"item {number} costs {number * 37}.50" for number in range(11, 22))
    assert ocr.read(saved(written((2000, 50), (10, 10, line)))).parts == (line,)
    rows = [(20, top, f"Row at {top}") for top in range(10, 4000, 190)]
    assert ocr.read(saved(written((200, 4000), *rows))).parts == ("\n\n".join(row[2] for row in rows),)


@needs_ocr
def test_ideographs_need_no_setting():
    """They are drawn stroke by stroke, since a machine may have no font for them."""
    strokes = {
        "中": ((1, 3, 9, 3), (1, 7, 9, 7), (1, 3, 1, 7), (9, 3, 9, 7), (5, 0, 5, 10)),
        "田": ((1, 1, 9, 1), (1, 5, 9, 5), (1, 9, 9, 9), (1, 1, 1, 10), (5, 1, 5, 9), (9, 1, 9, 10)),
        "王": ((1, 1, 9, 1), (2, 5, 8, 5), (0, 10, 10, 10), (5, 1, 5, 10)),
    }
    image = Image.new("RGB", (160, 70), "white")
    for place, character in enumerate(strokes):
        for x, y, to_x, to_y in strokes[character]:
            left = 20 + 36 * place
            ImageDraw.Draw(image).line((left + 3 * x, 20 + 3 * y, left + 3 * to_x, 20 + 3 * to_y), "black", 3)
    assert ocr.read(saved(image)).parts == ("".join(strokes),)


@needs_ocr
def test_an_unknown_script_is_marked_and_reported():
    try:
        font = ImageFont.truetype("DejaVuSans.ttf", 18)
    except OSError:
        pytest.skip("no font with Cyrillic letters")
    texts = (20, 10, "Invoice 4471"), (20, 36, "Привет, как ваши дела сегодня"), (20, 62, "Итого 1204,50")
    document = ocr.read(saved(written((400, 100), *texts, font=font)))
    first, second, third = document.parts[0].splitlines()
    assert (first, "[?]" in second, third) == ("Invoice 4471", True, "[?] 1204,50")
    assert "script" in document.remarks[0]


@needs_ocr
def test_a_picture_without_writing_gives_nothing():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8))
    for image in (noise.resize((320, 240), Image.BICUBIC), Image.new("L", (1, 1)), Image.new("L", (3, 900))):
        assert ocr.read(saved(image)) == Document(("",))


@needs_ocr
def test_a_region_a_frame_and_a_page():
    pages = {"save_all": True, "append_images": [receipt()]}
    blank = Image.new("RGB", (360, 120), "white")
    assert ocr.read(saved(blank, "TIFF", **pages), Region(0, 44, 360, 26), 1).parts == ("Oat milk  3.15",)
    assert ocr.read_page(saved(blank, "PDF", **pages), 2).parts == (RECEIPT_TEXT,)
    assert ocr.read_page(saved(blank, "PDF", **pages), 2, Region(0, 195, 720, 116)).parts == ("Oat milk",)


@needs_ocr
def test_a_documents_picture():
    pdf = pdfium.PdfDocument.new()
    page, picture = pdf.new_page(600, 800), pdfium.PdfImage.new(pdf)
    picture.load_jpeg(io.BytesIO(saved(receipt(), "JPEG", quality=95)), inline=True)
    picture.set_matrix(pdfium.PdfMatrix().scale(360, 120).translate(100, 500))
    page.insert_obj(picture)
    page.gen_content()
    pdf.save(file := io.BytesIO())
    assert ocr.read_picture(file.getvalue(), 1).parts == (RECEIPT_TEXT,)


@needs_ocr
def test_bad_input_names_its_cause():
    data = saved(receipt())
    with pytest.raises(Damaged):
        ocr.read(data[:-900])
    with pytest.raises(TooLarge):
        ocr.read(data, max_pixels=1000)
    with pytest.raises(CodecError, match="region"):
        ocr.read(data, Region(900, 0, 9, 9))


@pytest.mark.parametrize(
    ("inside", "text"),
    [
        (
            "<style>a{}</style><text>A&nbsp;&amp; <tspan>B</tspan>ee</text><text>Лишь</text>",
            "A & Bee\nЛишь",
        ),
        ('<text><tspan x="0">one</tspan><tspan x="0" dy="9">two</tspan></text>', "one two"),
        ('<text>10<tspan baseline-shift="super">6</tspan></text>', "10⁶"),
        ('<g style="display: none"><text>old</text></g><text>new</text>', "new"),
        ("<g><title>a</title><text>a</text></g><g><title>a-&gt;b</title></g>", "a\n[Title: a->b]"),
        (
            "<switch><foreignObject><p>Whole<br/>label</p></foreignObject><text>Wh...</text></switch>",
            "Whole label",
        ),
    ],
)
def test_an_svg_gives_the_text_of_its_xml(inside, text):
    assert ocr.read(SVG.format(inside).encode()) == Document((text,))


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
def test_an_svg_in_any_charset(charset):
    declaration = f'<?xml version="1.0" encoding="{charset.removesuffix("-sig")}"?>\r\n'
    assert ocr.read((declaration + SVG.format("<text>Süd €5</text>")).encode(charset)).parts == ("Süd €5",)


def test_an_svg_that_is_cut_short_or_embeds_a_picture_says_so():
    with pytest.raises(Damaged):
        ocr.read(SVG.format("<text>a</text>").encode()[:-3])
    assert "embeds" in ocr.read(SVG.format("<image/><text>a</text>").encode()).remarks[0]


@needs_ocr
def test_an_svg_whose_words_are_shapes_is_drawn_and_read():
    dots = np.argwhere(np.asarray(written((200, 50), (10, 10, "Sales 2027")).convert("L")) < 150)
    path = "".join(f"M{x} {y}h1v1h-1z" for y, x in dots)
    assert ocr.read(SVG.format(f'<path d="{path}"/>').encode()).parts == ("Sales 2027",)


def test_without_the_extra_only_an_svg_is_read(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    assert not ocr.is_installed()
    assert ocr.read(SVG.format("<text>a</text>").encode()) == Document(("a",))
    assert "ocr extra" in ocr.read(SVG.format("<path/>").encode()).remarks[0]
    with pytest.raises(Unsupported, match="ocr extra"):
        ocr.read(saved(receipt()))
    with pytest.raises(Unsupported, match="ocr extra"):
        ocr.read_page(saved(receipt(), "PDF"), 1)


def test_asking_loads_no_decoder_and_an_svg_no_engine():
    code = f"""
import sys
from gateway_codecs import ocr
ocr.is_installed()
assert not {{"pyvips", "av", "numpy", "rapidocr"}} & set(sys.modules)
assert ocr.read({SVG.format("<text>a</text>").encode()!r}).parts == ("a",)
assert not {{"cv2", "onnxruntime"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
