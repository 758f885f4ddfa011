import hashlib

import pytest

from gateway_codecs import CodecError, Damaged, Document, ImageLimits, Locked, Region, Unsupported
from gateway_codecs.documents import extract, show
from tests.codecs.documents.pdfs import pixels, text_of
from tests.documents import docx, drawn_pdf, pdf, scanned_pdf, stream, text_operators

SCANNED = "[Page 1]\n[The words of this page are only in a picture]"
FIELDS = [
    b"<</Subtype/Widget/FT/Tx/T(name)/V<FEFF005A006F00EB>/DA(/F 30 Tf 0 g)/F 4/Rect[50 50 300 100]>>",
    b"<</Subtype/Widget/FT/Btn/T(agree)/TU(I agree)/V/Yes/AS/Yes/AP<</N<</Yes 7 0 R>>>>/Rect[0 0 9 9]>>",
    b"<</Subtype/Widget/FT/Ch/Ff 131072/T(land)/V(pt)/Opt[[(es)(Spain)][(pt)(Portugal)]]/Rect[0 0 9 9]>>",
    b"<</Subtype/Text/T(Bo)/Contents(Check this)/Rect[0 0 9 9]>>",
    stream(b"", b"/BBox[0 0 9 9]"),
]
FORM = drawn_pdf(
    [text_operators("Application")],
    FIELDS,
    page=b"/Annots[3 0 R 4 0 R 5 0 R 6 0 R]",
    catalog=b"/AcroForm<</Fields[3 0 R 4 0 R 5 0 R]/DR<</Font<</F 8 0 R>>>>>>",
)


def with_glyphs(*lines):
    """Each line is a list of what its glyphs mean, from left to right, in a font that says so."""
    meanings = sorted({glyph for line in lines for glyph in line})
    codes = {glyph: 32 if glyph == " " else 65 + number for number, glyph in enumerate(meanings)}
    pairs = " ".join(f"<{code:02x}> <{glyph.encode('utf-16-be').hex()}>" for glyph, code in codes.items())
    mapping = f"1 begincodespacerange <00> <ff> endcodespacerange {len(codes)} beginbfchar {pairs} endbfchar"
    text = "\n".join("".join(chr(codes[glyph]) for glyph in line) for line in lines)
    font = b"<</Type/Font/Subtype/Type1/BaseFont/Courier/ToUnicode 3 0 R>>"
    return drawn_pdf([text_operators(text)], [stream(mapping.encode())], font=font)


def test_each_page_opens_with_its_mark_and_a_blank_one_is_no_scan():
    found = extract(pdf(["Café (one)\ntwo", "", "three"], padding=5000))
    assert found == Document(("[Page 1]\nCafé (one)\ntwo", "[Page 2]", "[Page 3]\nthree"), "page", ())


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("a hyphen-\nated word", "a hyphenated word"),
        ("the Navier-\nStokes law", "the Navier-Stokes law"),
        ("well-known and well-\nknown", "well-known and well-known"),
        ("pages 10-\n20", "pages 10-\n20"),
        ("sch\xa8on", "schön"),
    ],
)
def test_broken_words_are_made_whole(lines, expected):
    assert text_of(pdf([lines])) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([list("\uf0b7 one"), list("\uf0b7 two")], "• one\n• two"),
        ([["o", "\ufb03", "c", "e"]], "office"),
        ([list("\u2f47本語 \U00020bb7")], "日本語 \U00020bb7"),
        ([list("日本語の文章" * 3), list("の続き")], "日本語の文章" * 3 + "の続き"),
        ([list("שלום עולם"[::-1])], "שלום עולם"),
        ([[*"היום."[::-1], *" Windows 11 ", *"קניתי"[::-1]]], "קניתי Windows 11 היום."),
        ([[*"שקלים"[::-1], *" 1,250.50 ", *"מחיר,"[::-1]]], "מחיר, 1,250.50 שקלים"),
        ([[*"(", *"כולל מס"[::-1], *") ", *"מחיר"[::-1]]], "מחיר (כולל מס)"),
        ([[*"He said ", *"שלום עולם"[::-1], *" to them all"]], "He said שלום עולם to them all"),
        ([["م", "لا", "س"]], "سلام"),
        ([["\ufee1", "\ufefc", "\ufeb3"]], "سلام"),
    ],
)
def test_scripts_come_out_as_they_are_read(lines, expected):
    assert text_of(with_glyphs(*lines)) == expected


def test_an_exponent_is_not_run_into_its_number():
    assert text_of(drawn_pdf([b"BT /F 11 Tf 50 700 Td (about 10) Tj /F 7 Tf 4 Ts (6) Tj ET"])) == "about 10⁶"


def test_form_values_and_comments():
    assert text_of(FORM).splitlines() == [
        "Application",
        "[Field name: Zoë]",
        "[x] I agree",
        "[Field land: Portugal]",
        "[Comment by Bo: Check this]",
    ]


@pytest.mark.parametrize(
    "file",
    [
        scanned_pdf("Only a picture"),
        drawn_pdf([b"".join(b"%d 700 m 9 9 l 20 9 l 20 30 l f " % x for x in range(50))]),
        with_glyphs([chr(0xE000 + number) for number in range(20)]),
        drawn_pdf(
            [b"BT /F 11 Tf 50 700 Td <0037004b0048005400580046> Tj ET"],
            font=b"<</Type/Font/Subtype/Type0/BaseFont/X/Encoding/Identity-H/DescendantFonts"
            b"[<</Type/Font/Subtype/CIDFontType2/BaseFont/X>>]>>",
        ),
    ],
    ids=["scan", "outlines", "private codes", "glyph numbers"],
)
def test_words_that_are_only_in_a_picture(file):
    found = extract(file)
    assert (found.parts[0].removesuffix("\n[Picture 1]"), found.scanned) == (SCANNED, (1,))


def test_a_scan_is_not_marked_as_a_picture_too():
    assert extract(scanned_pdf("Only a picture")) == Document((SCANNED,), "page", (1,))


def test_a_stamp_does_not_hide_a_scan():
    picture = b"q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q "
    found = extract(drawn_pdf([picture + text_operators("Scanned on Monday")]))
    assert found.scanned == (1,)
    assert found.parts[0].endswith("picture]\nScanned on Monday")


def encrypted(password):
    """With 40-bit RC4, by the algorithms of ISO 32000-1, 7.6."""

    def rc4(key, data):
        state, j, output = list(range(256)), 0, bytearray()
        for i in range(256):
            j = (j + state[i] + key[i % len(key)]) % 256
            state[i], state[j] = state[j], state[i]
        j = 0
        for i, byte in enumerate(data, 1):
            j = (j + state[i]) % 256
            state[i], state[j] = state[j], state[i]
            output.append(byte ^ state[(state[i] + state[j]) % 256])
        return bytes(output)

    padding = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")
    key = hashlib.md5((password + padding)[:32] + b"o" * 32 + b"\xc0\xff\xff\xffid").digest()[:5]
    content = rc4(hashlib.md5(key + b"\6\0\0\0\0").digest()[:10], text_operators("Not to be copied"))
    user = rc4(key, padding).hex().encode()
    security = b"<</Filter/Standard/V 1/R 2/P -64/O(%s)/U<%s>>>" % (b"o" * 32, user)
    return drawn_pdf([content], [security], trailer=b"/Encrypt 3 0 R/ID[(id)(id)]")


def test_only_a_password_that_is_needed_locks():
    assert text_of(encrypted(b"")) == "Not to be copied"
    with pytest.raises(Locked):
        extract(encrypted(b"secret"))


def test_a_cut_update_is_damage_and_what_follows_the_end_is_not():
    file = pdf(["whole"])
    assert text_of(b"\xef\xbb\xbf" + file + b"\r\n<html>\0\0") == "whole"
    with pytest.raises(Damaged):
        extract(file + b"5 0 obj\n<</Length 900>>\nstream\nBT")


def test_a_page_is_shown_whole_and_a_region_in_more_detail():
    file = drawn_pdf([b"", b"1 0 0 rg 306 396 30 30 re f"])
    whole = show(file, 2, ImageLimits(max_edge=800))
    assert (whole.height, whole.source_width, whole.source_height) == (800, 1236, 1600)
    assert pixels(whole).getpixel((320, 390)) == (255, 0, 0)
    part = show(file, 2, ImageLimits(), Region(618, 700, 100, 100))
    assert (part.width, part.region, part.source_height) == (1600, Region(618, 700, 100, 100), 1600)
    assert [pixels(part).getpixel(at) for at in ((50, 1550), (1550, 50))] == [(255, 0, 0), (255, 255, 255)]


def test_form_values_are_drawn():
    darkest, lightest = (
        pixels(show(FORM, 1, ImageLimits(), Region(110, 1410, 400, 80))).convert("L").getextrema()
    )
    assert (darkest, lightest) == (0, 255)


def test_what_cannot_be_shown():
    with pytest.raises(CodecError, match="no page 3: the PDF has 2"):
        show(pdf(["a", "b"]), 3, ImageLimits())
    with pytest.raises(CodecError, match="none of the 1236x1600"):
        show(pdf(["a"]), 1, ImageLimits(), Region(5000, 0, 9, 9))
    with pytest.raises(Unsupported):
        show(docx(["a"]), 1, ImageLimits())
