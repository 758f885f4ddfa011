"""Pictures in documents, and the words in pictures."""

import io
import sys

import pytest
from PIL import Image, ImageDraw, ImageFont

from gateway_codecs import ocr
from tests import drawings
from tests.containers import zipped
from tests.documents import docx_with_picture
from tests.harness import stored_uris
from tests.media.model import pictures, read_stored, texts, under, words
from tests.samples import blob, encoded, flat, image

needs_ocr = pytest.mark.skipif(not ocr.is_installed(), reason="the extra ocr is not installed")
DRAWING = (
    b'<svg xmlns="http://www.w3.org/2000/svg" width="200" height="50"><text y="30">Revenue 4471</text></svg>'
)
WITHOUT_OCR = [
    sys.executable,
    "-c",
    "import sys; sys.modules['rapidocr'] = None; from mcp_media_gateway.cli import main; main()",
]


def writing(*lines, size=(600, 200)):
    page = Image.new("RGB", size, "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(page).text((30, 30 + 60 * number), line, "black", ImageFont.load_default(32))
    return page


def scan(*pages):
    pages = [writing(line, size=(600, 300)) for line in pages]
    pages[0].save(file := io.BytesIO(), "PDF", save_all=True, append_images=pages[1:])
    return file.getvalue()


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    with under(tmp_path_factory.mktemp("blind"), "text-only") as gateway:
        yield gateway


@pytest.fixture(scope="module")
def seeing(tmp_path_factory):
    with under(tmp_path_factory.mktemp("seeing"), "generic") as gateway:
        yield gateway


def report():
    return docx_with_picture(
        "The error is in this screenshot:", encoded(writing("Error 4471: disk full"), "PNG")
    )


def test_a_picture_in_a_document_is_marked_and_can_be_seen(seeing):
    note, shown = texts(seeing.blocks(blob(report(), None)))
    assert "1 picture" in note and "with picture" in note and "[Picture 1" in shown
    [uri] = stored_uris(note)
    assert pictures(read_stored(seeing, uri, picture=1))[0].size == (600, 200)
    region = {"x": 0, "y": 0, "width": 300, "height": 100}
    assert pictures(read_stored(seeing, uri, picture=1, region=region))[0].size == (300, 100)
    assert read_stored(seeing, uri, picture=2)["isError"]
    assert "Not searched: 1 picture." in words(read_stored(seeing, uri, find="disk"))


@drawings.needs_renderer
def test_a_windows_drawing_is_seen_in_a_document_and_by_itself(seeing):
    drawing = drawings.red_wmf()
    [uri] = stored_uris(seeing.blocks(blob(docx_with_picture("A chart:", drawing), None)))
    for result in (read_stored(seeing, uri, picture=1), seeing.blocks(blob(drawing, None))):
        assert pictures(result)[0].convert("RGB").getpixel((5, 5)) == (255, 0, 0)


@needs_ocr
@drawings.needs_renderer
def test_the_words_of_a_windows_drawing_are_read(blind):
    drawing = drawings.wmf(drawings.window(400, 100), *drawings.text("Revenue 4471", "Arial"))
    [uri] = stored_uris(blind.blocks(blob(docx_with_picture("A chart:", drawing), None)))
    assert texts(read_stored(blind, uri, picture=1))[1] == "Revenue 4471"


def test_the_markup_of_an_svg_is_within_reach(seeing, blind):
    for gateway in (seeing, blind):
        result = gateway.blocks(image(DRAWING, "image/svg+xml"))
        assert 'member "source" has its markup.' in words(result)
        [uri] = stored_uris(result)
        assert texts(read_stored(gateway, uri, member="source"))[-1] == DRAWING.decode()
        assert "1 hit" in words(read_stored(gateway, uri, member="source", find='y="30"'))


@needs_ocr
def test_a_model_that_sees_nothing_gets_the_words(blind):
    note, shown = texts(blind.blocks(image(encoded(writing("Total 1,204.50", "Paid in Porto"), "PNG"))))
    assert "by OCR" in note and shown == "Total 1,204.50\nPaid in Porto"
    region = {"x": 0, "y": 80, "width": 600, "height": 100}
    assert texts(read_stored(blind, *stored_uris(note), region=region))[1] == "Paid in Porto"
    assert "no writing" in words(blind.blocks(image(flat("PNG", 300, 200))))
    assert "Error 4471" in words(
        read_stored(blind, *stored_uris(blind.blocks(blob(report(), None))), picture=1)
    )
    assert "[Page 1, by OCR]\nInvoice 4471" in words(blind.blocks(blob(scan("Invoice 4471"), None)))


@needs_ocr
def test_a_clause_in_a_long_scan_is_found_and_each_page_is_read_once(seeing):
    result = seeing.blocks(
        blob(scan(*(f"Page {n} of the terms" for n in range(5)), "Notice period: 45 days"), None)
    )
    assert len(pictures(result)) == 1 and "Scanned pages, which find reads by OCR: 1-6." in words(result)
    assert "[Page" not in words(result) and "Below" not in words(result)
    [uri] = stored_uris(result)
    found = words(read_stored(seeing, uri, find="notice period"))
    assert "[page 6]\nNotice period: 45 days" in found and "by OCR" in found
    with under(seeing.folder, "generic") as other:
        assert "[page 6]" in words(read_stored(other, uri, find="45 days"))
        assert len(other.children) == 1


@needs_ocr
def test_a_picture_in_an_archive_is_read_where_the_words_are_nowhere_else(seeing):
    files = {"shot.png": encoded(writing("Error 4471: disk full"), "PNG"), "a.log": b"an error\n" * 400}
    [uri] = stored_uris(seeing.blocks(blob(zipped(files), None)))
    assert '[member "shot.png", page 1]\nError 4471' in words(read_stored(seeing, uri, find="4471"))
    assert "Not searched: shot.png" in words(read_stored(seeing, uri, find="error"))


def test_without_the_extra_a_drawing_still_gives_its_text_and_the_note_says_how_to_get_more(tmp_path):
    with under(tmp_path, "text-only", program=WITHOUT_OCR) as gateway:
        assert texts(gateway.blocks(image(DRAWING, "image/svg+xml")))[1] == "Revenue 4471"
        for block in (image(flat("PNG", 300, 200)), blob(scan("Invoice"), None)):
            said = words(gateway.blocks(block))
            assert "extra [ocr]" in said and "read_stored" not in said
        assert "show" not in gateway.ask("tools/list")["result"]["tools"][-1]["inputSchema"]["properties"]
