import zlib

import pytest

from gateway_codecs import Heading, Member, Unpacked, Unsupported
from gateway_codecs.documents import extract, unpack
from tests.codecs.documents.pdfs import annotated, cells, filled, frame, grid, line, lines_of, placed, text_of
from tests.documents import docx, drawn_pdf, stream

LOOK = stream(b"", b"/BBox[0 0 9 9]")


def check_box(x, y, is_checked, entries=b""):
    state = b"/Yes" if is_checked else b"/Off"
    named = b"/T(Check Box%d)/V%s/AS%s%s" % (x + y, state, state, entries)
    return b"<</Subtype/Widget/FT/Btn%s/AP<</N<</Yes 3 0 R>>>>/Rect[%d %d %d %d]>>" % (
        named,
        x,
        y,
        x + 10,
        y + 10,
    )


def form(content, *fields, is_form=True):
    return text_of(annotated(content, *fields, objects=[LOOK], is_form=is_form)).splitlines()


@pytest.mark.parametrize("is_form", [True, False], ids=["form", "copied page"])
@pytest.mark.parametrize("xs", [(136, 236), (194, 288)], ids=["before", "after"])
def test_a_check_box_stands_before_its_label(xs, is_form):
    words = placed(("Status:", 50, 700), ("Not wed", 150, 700), ("Married", 250, 700))
    boxes = check_box(xs[0], 699, False), check_box(xs[1], 699, True)
    assert form(words, *boxes, is_form=is_form) == ["Status:  [ ] Not wed  [x] Married"]


def test_only_the_chosen_button_of_a_group_is_checked():
    group = b"<</FT/Btn/Ff 32768/T(size)/V/b/Kids[5 0 R 6 0 R]>>"
    button = b"<</Subtype/Widget/Parent 4 0 R/AS/%s/AP<</N<</%s 3 0 R>>>>/Rect[36 %d 46 %d]>>"
    objects = [LOOK, group, button % (b"Off", b"a", 699, 709), button % (b"b", b"b", 679, 689)]
    entries = {"page": b"/Annots[5 0 R 6 0 R]", "catalog": b"/AcroForm<</Fields[4 0 R]>>"}
    found = lines_of(placed(("Small", 50, 700), ("Large", 50, 680)), objects=objects, **entries)
    assert found == ["[ ] Small", "[x] Large"]


@pytest.mark.parametrize(
    "rules", [b"", grid([45, 195, 295, 395], [712, 696, 680, 664])], ids=["bare", "ruled"]
)
def test_check_boxes_under_headings_keep_their_columns(rules):
    words = placed(
        *cells([["Question", "Yes", "No"], ["Smoker", "", ""], ["Driver", "", ""]], [50, 200, 300])
    )
    boxes = [check_box(x, y, (x, y) in ((300, 683), (200, 667))) for y in (683, 667) for x in (200, 300)]
    assert form(rules + b" " + words, *boxes) == [
        "| Question | Yes | No |",
        "| Smoker | [ ] | [x] |",
        "| Driver | [x] | [ ] |",
    ]


def test_a_value_follows_its_label():
    field = b"<</Subtype/Widget/FT/Tx/T(Text1)/V(Lisbon)/Rect[76 697 200 711]>>"
    assert form(placed(("City:", 50, 700), ("Thanks", 50, 600)), field) == [
        "City: [Field Text1: Lisbon]",
        "Thanks",
    ]


@pytest.mark.parametrize(("value", "marks"), [(b"/V<</Type/Sig>>", ["[Picture 1]"]), (b"", [])])
def test_a_signature_is_a_picture_once_it_is_there(value, marks):
    field = b"<</Subtype/Widget/FT/Sig/T(Signer)%s/AP<</N 3 0 R>>/Rect[50 600 200 650]>>" % value
    assert form(placed(("Signed", 50, 700)), field) == ["Signed", *marks]


def test_the_boxes_of_a_printed_form_are_read_and_the_keys_of_a_chart_are_not():
    words = placed(("Female", 64, 700), ("Male", 164, 700))
    boxes = frame(50, 699, 10, 10), frame(150, 699, 10, 10)
    cross = line((150, 699), (160, 709)), line((150, 709), (160, 699))
    assert lines_of(words, *boxes, *cross) == ["[ ] Female  [x] Male"]
    assert lines_of(words, *boxes, filled(50, 699, 10, 10), filled(150, 699, 10, 10)) == ["Female  Male"]


def link(address, *rectangle):
    return b"<</Subtype/Link/A<</S/URI/URI(%s)>>/Rect[%d %d %d %d]>>" % (address, *rectangle)


@pytest.mark.parametrize(
    ("text", "rectangles", "expected"),
    [
        (
            "See the terms. Then sign",
            [(71, 697, 118, 710)],
            "See [the terms](https://example.org/t). Then sign",
        ),
        (
            "See the\nterms here",
            [(71, 697, 90, 710), (50, 683, 79, 696)],
            "See [the\nterms](https://example.org/t) here",
        ),
        ("See example.org/t", [(71, 697, 150, 710)], "See example.org/t"),
        ("See", [(300, 300, 400, 400)], "See\n[Link: https://example.org/t]"),
    ],
    ids=["words", "wrapped", "spelt out", "no words"],
)
def test_an_address_follows_its_words(text, rectangles, expected):
    links = [link(b"https://example.org/t", *rectangle) for rectangle in rectangles]
    assert text_of(annotated(placed((text, 50, 700)), *links)) == expected


def test_a_link_within_the_document_leaves_no_mark():
    inner = b"<</Subtype/Link/Dest[5 0 R/Fit]/Rect[50 697 150 710]>>"
    assert text_of(annotated(placed(("Contents", 50, 700)), inner)) == "Contents"


def test_bookmarks_make_the_outline():
    bookmarks = [
        b"<</First 4 0 R>>",
        b"<</Title(Part one)/First 5 0 R/Next 6 0 R>>",
        b"<</Title<FEFF005A006F00EB>/Dest[9 0 R/Fit]>>",
        b"<</Title(The\\nend)/A<</S/GoTo/D[11 0 R/Fit]>>/Next 7 0 R>>",
        b"<</Title(Our site)/A<</S/URI/URI(https://example.org)>>/Next 4 0 R>>",
    ]
    found = extract(drawn_pdf([b"", b""], bookmarks, catalog=b"/Outlines 3 0 R"))
    assert found.outline == (Heading("Part one", 1, 1), Heading("Zoë", 1, 2), Heading("The end", 2, 1))


ATTACHED = drawn_pdf(
    [placed(("Invoice", 50, 700))],
    [
        stream(b"a,b\n1,2\n", b"/Subtype/text#2Fcsv"),
        stream(zlib.compress(bytes(5000)), b"/Filter/FlateDecode"),
        stream(b"pinned"),
        b"<</Subtype/FileAttachment/FS<</F(note\\n1.txt)/EF<</F 5 0 R>>>>/Rect[0 0 9 9]>>",
    ],
    page=b"/Annots[6 0 R]",
    catalog=b"/Names<</EmbeddedFiles<</Names[(a)<</F(data.csv)/EF<</F 3 0 R>>>>"
    b"(b)<</F(data.csv)/EF<</F 4 0 R>>>>(c)<</F(elsewhere.doc)>>]>>>>",
)


def test_attached_files_are_members_with_names_of_their_own():
    found = extract(ATTACHED)
    assert found.parts == ("[Page 1]\nInvoice\n[Attached file: note 1.txt]",)
    assert found.members == (
        Member("data.csv", 8),
        Member("data (2).csv", 5000),
        Member("elsewhere.doc", 0, "not in the PDF"),
        Member("note 1.txt", 6),
    )


def test_a_member_that_cannot_be_had_costs_only_itself():
    large, missing, absent, *others = unpack(
        ATTACHED, ("data (2).csv", "x", "elsewhere.doc", "note 1.txt", "data.csv"), 100
    )
    assert others == [Unpacked("note 1.txt", b"pinned"), Unpacked("data.csv", b"a,b\n1,2\n", "text/csv")]
    assert large == Unpacked("data (2).csv", error="its 5,000 bytes are over the limit of 100")
    assert missing == Unpacked("x", error="the PDF has no file of that name")
    assert absent == Unpacked("elsewhere.doc", error="the PDF names this file but does not hold it")
    assert unpack(ATTACHED, ("data (2).csv",), 5000)[0].data == bytes(5000)
    with pytest.raises(Unsupported):
        unpack(docx(["a"]), ("a",), 100)
