import pytest

from gateway_codecs import CodecError, ImageLimits, Region
from gateway_codecs.documents import extract, picture, show
from tests.codecs.documents.pdfs import (
    PROSE,
    annotated,
    cells,
    filled,
    frame,
    grid,
    image,
    line,
    lines_of,
    pixels,
    placed,
    text_of,
)
from tests.documents import drawn_pdf, stream

RED, GREEN, BLUE = "ff0000", "00ff00", "0000ff"
ABOVE, BELOW = placed((PROSE, 50, 740), (PROSE, 50, 726)), placed(("Figure 1", 100, 450))
AXES = line((100, 650), (100, 500), (300, 500))
DRAWINGS = {
    "image": image(100, 500, 200, 150, RED),
    "strips": b" ".join(image(100, y, 200, 5, RED) for y in range(500, 650, 5)),
    "bars": b" ".join([AXES, *(filled(120 + 50 * n, 500, 30, size) for n, size in enumerate((40, 120, 90)))]),
    "curve": grid(range(100, 301, 50), range(500, 651, 50)) + b" " + line((100, 510), (180, 620), (300, 560)),
    "heat map": b" ".join(
        filled(100 + n % 8 * 25, 500 + n // 8 * 25, 25, 25, b"%.2f 0 0" % (n / 48)) for n in range(48)
    ),
    "pie": b"200 570 m 270 570 l 270 610 240 640 200 640 c f",
    "points": b" ".join(
        [
            AXES,
            *(
                b"%d %d m %d %d l %d %d l f" % (x, x + 350, x + 5, x + 350, x, x + 355)
                for x in range(160, 290, 30)
            ),
        ]
    ),
    "boxes": b" ".join(
        [
            frame(160, 620, 80, 30),
            frame(100, 500, 80, 30),
            frame(220, 500, 80, 30),
            line((200, 620), (200, 570)),
            line((140, 530), (140, 570), (260, 570), (260, 530)),
        ]
    ),
}


def colour(file, number):
    found = pixels(picture(file, number, ImageLimits()))
    return bytes(found.getpixel((found.width // 2, found.height // 2))).hex()


@pytest.mark.parametrize("kind", DRAWINGS)
def test_a_picture_is_marked_where_it_stands_and_can_be_had(kind):
    file = drawn_pdf([b" ".join([ABOVE, BELOW, DRAWINGS[kind]])])
    assert text_of(file).splitlines() == [PROSE, PROSE, "[Picture 1]", "Figure 1"]
    assert (extract(file).pictures, extract(file).scanned) == (1, ())
    found = picture(file, 1, ImageLimits())
    assert found.width < 700
    assert pixels(found).convert("L").getextrema()[0] < 100


@pytest.mark.parametrize(
    "design",
    [
        line((50, 720), (500, 720)),
        frame(40, 715, 400, 45),
        filled(40, 715, 400, 45, b".9 .9 .9"),
        b"50 715 m 430 715 l 436 715 440 719 440 725 c 440 760 l 40 760 l 40 725 l 40 719 44 715 50 715 c S",
        image(40, 740, 6, 6, RED),
        image(700, 500, 90, 90, RED),
    ],
    ids=["rule", "frame", "shading", "rounded frame", "bullet", "off the page"],
)
def test_the_design_of_a_page_is_no_picture(design):
    assert lines_of(design, ABOVE) == [PROSE, PROSE]


def test_the_labels_of_a_chart_make_no_table_and_are_drawn_with_it():
    labels = placed(*cells([["90", "9"], ["60", "6"], ["30", "3"]], [82, 305], top=620, step=40))
    file = drawn_pdf([b" ".join([ABOVE, DRAWINGS["curve"], labels])])
    assert text_of(file).splitlines()[2:] == ["[Picture 1]", "90  9", "60  6", "30  3"]
    assert picture(file, 1, ImageLimits()).width > 3 * (305 - 82)


def test_pictures_are_numbered_through_the_document_and_a_logo_once():
    logo = image(500, 750, 40, 30, BLUE)
    file = drawn_pdf([b" ".join([logo, ABOVE, image(100, 500, 200, 150, each)]) for each in (RED, GREEN)])
    found = extract(file)
    marks = [[line for line in part.splitlines() if "Picture" in line] for part in found.parts]
    assert (marks, found.pictures) == ([["[Picture 1]", "[Picture 2]"], ["[Picture 3]"]], 3)
    assert [colour(file, number) for number in (1, 2, 3)] == [BLUE, RED, GREEN]
    for number in (0, 4):
        with pytest.raises(CodecError, match=f"no picture {number}: the PDF has 3"):
            picture(file, number, ImageLimits())


def test_a_logo_may_change_sides_and_a_diagram_with_other_words_is_another():
    pages = [(40, "Ann"), (500, "Bo"), (40, "Bo")]
    file = drawn_pdf(
        [
            b" ".join([image(x, 755, 40, 30, BLUE), ABOVE, DRAWINGS["boxes"], placed((name, 170, 630))])
            for x, name in pages
        ]
    )
    assert [part.count("[Picture") for part in extract(file).parts] == [2, 1, 0]


def test_a_tagged_picture_has_its_description():
    tree = [
        b"<</Type/StructTreeRoot/K 4 0 R/ParentTree<</Nums[0[4 0 R]]>>>>",
        b"<</Type/StructElem/S/Figure/P 3 0 R/Pg 6 0 R/K 0/Alt(Sales by\\nmonth)>>",
    ]
    content = ABOVE + b" /Figure<</MCID 0>>BDC %s EMC" % DRAWINGS["image"]
    entries = {"page": b"/StructParents 0", "catalog": b"/StructTreeRoot 3 0 R/MarkInfo<</Marked true>>"}
    assert lines_of(content, objects=tree, **entries)[-1] == "[Picture 1: Sales by month]"


@pytest.mark.parametrize(
    ("page", "size", "first"),
    [
        (b"", (600, 300), RED),
        (b"/CropBox[30 200 500 780]", (600, 300), RED),
        (b"/Rotate 90", (300, 600), RED),
        (b"/Rotate 180", (600, 300), BLUE),
        (b"/Rotate 270", (300, 600), BLUE),
    ],
)
def test_a_picture_in_a_form_is_cut_out_as_a_viewer_shows_it(page, size, first):
    form = stream(image(0, 0, 100, 50, *[RED] * 50, *[BLUE] * 50), b"/Subtype/Form/BBox[0 0 100 50]")
    content = ABOVE + b" 2 0 0 2 100 500 cm /Form Do"
    file = drawn_pdf([content], [form], resources=b"/XObject<</Form 3 0 R>>", page=page)
    found = pixels(picture(file, 1, ImageLimits()))
    corners = [bytes(found.getpixel(at)).hex() for at in ((3, 3), (size[0] - 4, size[1] - 4))]
    assert (found.size, corners[0], set(corners)) == (size, first, {RED, BLUE})


def test_a_region_of_a_picture_is_drawn_in_more_detail():
    file = drawn_pdf([ABOVE + b" " + image(100, 500, 200, 100, *[RED] * 50, *[BLUE] * 50)])
    found = picture(file, 1, ImageLimits(), Region(400, 0, 200, 100))
    assert (found.width, found.source_width, found.region) == (1600, 600, Region(400, 0, 200, 100))
    assert pixels(found).getpixel((10, 400)) == (0, 0, 255)


def test_only_what_a_crop_leaves_is_the_picture():
    file = drawn_pdf([ABOVE + b" 100 500 50 100 re W n " + image(100, 400, 300, 300, RED)])
    assert pixels(picture(file, 1, ImageLimits())).size == (150, 300)


@pytest.mark.parametrize("kind", [b"Stamp", b"Ink", b"Screen"])
def test_what_is_stamped_on_a_page_is_a_picture(kind):
    look = stream(filled(0, 0, 9, 9, b"1 0 0"), b"/Subtype/Form/BBox[0 0 9 9]")
    file = annotated(ABOVE, b"<</Subtype/%s/Rect[100 500 200 550]/AP<</N 3 0 R>>>>" % kind, objects=[look])
    assert (text_of(file).splitlines()[-1], colour(file, 1)) == ("[Picture 1]", RED)


def japanese(text):
    """In a font that the file does not hold."""
    font = (
        b"<</Type/Font/Subtype/Type0/BaseFont/HeiseiMin-W3/Encoding/UniJIS-UTF16-H/DescendantFonts[<</Type/Font"
        b"/Subtype/CIDFontType0/BaseFont/HeiseiMin-W3/FontDescriptor<</FontName/HeiseiMin-W3/Flags 6>>"
        b"/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>>>]>>"
    )
    return drawn_pdf(
        [b"BT /F 30 Tf 50 700 Td <%s> Tj ET" % text.encode("utf-16-be").hex().encode()], font=font
    )


def test_a_missing_font_is_said_exactly_when_its_words_are_not_drawn():
    file = japanese("日本のことば")
    found = show(file, 1, ImageLimits())
    is_blank = pixels(found).convert("L").getextrema() == (255, 255)  # it depends on the machine's fonts
    remark = "A font is missing, so some Japanese text is not drawn. The page's text has it."
    assert (remark in found.remarks) == is_blank
    assert text_of(file) == "日本のことば"
    assert remark not in show(file, 1, ImageLimits(), Region(0, 800, 400, 400)).remarks
    assert show(drawn_pdf([placed(("Café Zoë", 50, 700))]), 1, ImageLimits()).remarks == ()
