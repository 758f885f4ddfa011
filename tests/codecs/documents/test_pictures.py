"""Pictures in every format but PDF."""

import base64
import contextlib
import io
import random
import zipfile
from struct import pack

import pytest
from PIL import Image, ImageColor

from gateway_codecs import CodecError, ImageLimits, Region, Unsupported
from gateway_codecs.documents import extract, picture
from tests import drawings, old_office
from tests.documents import (
    SHEET,
    WORD,
    coloured,
    docx,
    epub,
    opendocument,
    picture_shape,
    presentation,
    relations,
    run,
    shape,
    sheet_drawing,
    slide,
    word_drawing,
    word_package,
    workbook,
    zipped,
)
from tests.old_office import art_drawing, art_shape, picture_store, xls_record

RED, BLUE = coloured("red"), coloured("blue")
BLUE_TEXT = base64.b64encode(BLUE).decode()
# Red is first in every text, and last in every file.
MEDIA = {"media/1.png": BLUE, "media/2.png": RED}
LINKS = relations(("image", "/media/1.png"), ("image", "/media/2.png"))
STORE = picture_store(BLUE, RED)


def in_word(id, description=""):
    return word_drawing(picture_shape(id, description, "pic"))


def word(runs, members=None):
    return word_package(
        f"<w:p>{runs}</w:p>", MEDIA | {"word/_rels/document.xml.rels": LINKS} | (members or {})
    )


def odf_frame(number, description=""):
    image = f'<draw:image xlink:href="media/{number}.png"/>'
    return f"<draw:frame>{image}<svg:desc>{description}</svg:desc></draw:frame>"


def old_doc():
    inline = pack("<IHH60x", 4000, 68, 0x64) + art_shape(1, 1) + picture_store(BLUE)[8:]
    structures = {
        0x1DA: pack("<3I22x", 2, 9, 7),
        0x22A: STORE + b"\0" + art_drawing(art_shape(7, 2, "Error")),
    }
    return old_office.doc("a \x08 b ", "\1", mark=b"\x03\x6a" + bytes(4), structures=structures, data=inline)


def old_xls():
    anchors = [old_office.art(0xF010, pack("<4H10x", 0, 2, 0, row)) for row in (3, 4)]
    drawing = art_drawing(art_shape(1, 2, "Error", anchors[0]), art_shape(2, 1, "", anchors[1]))
    shared = xls_record(0xEB, STORE[:99]) + xls_record(0x3C, STORE[99:])
    return old_office.xls([1], 9, shared=shared, own=xls_record(0xEC, drawing))


def rtf():
    named = rb"{\*\picprop{\sp{\sn wzDescription}{\sv Error}}}"
    inline = rb"{\*\shppict{\pict%s\pngblip\picw1 %s}}{\nonshppict{\pict\wmetafile8 00}}" % (
        named,
        RED.hex().encode(),
    )
    older = rb"{\shprslt{\pict\wmetafile8 00}}"
    floating = rb"{\shp{\*\shpinst{\sp{\sn pib}{\sv{\pict\pngblip\bin%d %s}}}}%s}" % (len(BLUE), BLUE, older)
    return rb"{\rtf1\ansi a %s b %s\par}" % (inline, floating)


IN_TEXT = "a [Picture 1: Error] b [Picture 2]"
ON_SLIDE = "[Slide 1]\na\n[Picture 1: Error]\n[Picture 2]"
ON_SHEET = "\n1: | 1 |\n\nAt C4: [Picture 1: Error]\nAt C5: [Picture 2]"
CELL = '<table:table-row><table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
SKIP = '<table:table-cell table:number-columns-repeated="2"/>'
FILES = {
    "docx": (word(run("a ") + in_word("r2", "Error") + run(" b ") + in_word("r1")), IN_TEXT),
    "doc": (old_doc(), IN_TEXT),
    "rtf": (rtf(), IN_TEXT),
    "odt": (
        opendocument("text", f"<text:p>a {odf_frame(2, 'Error')} b {odf_frame(1)}</text:p>", "", MEDIA),
        IN_TEXT,
    ),
    "epub": (
        epub(
            {
                "a": (
                    '<p>a <img src="../media/2.png" alt="Error"/> b '
                    f'<img src="data:;base64,{BLUE_TEXT}"/></p>'
                )
            },
            MEDIA,
        ),
        IN_TEXT,
    ),
    "pptx": (
        presentation(
            [slide(shape("a") + picture_shape("r2", "Error") + f"<p:grpSp>{picture_shape('r1')}</p:grpSp>")],
            MEDIA | {"ppt/slides/_rels/slide1.xml.rels": LINKS},
        ),
        ON_SLIDE,
    ),
    "ppt": (old_office.ppt(["a"], [art_drawing(art_shape(1, 2, "Error"), art_shape(2, 1))], STORE), ON_SLIDE),
    "odp": (
        opendocument(
            "presentation",
            "<draw:page><draw:rect>"
            f"<text:p>a</text:p></draw:rect>{odf_frame(2, 'Error')}{odf_frame(1)}</draw:page>",
            members=MEDIA,
        ),
        ON_SLIDE,
    ),
    "xlsx": (
        workbook(
            {"S": '<sheetData><row r="1"><c r="A1"><v>1</v></c></row></sheetData>'},
            MEDIA
            | {
                "xl/worksheets/_rels/sheet1.xml.rels": relations(("drawing", "/d.xml")),
                "d.xml": sheet_drawing(picture_shape("r2", "Error", "xdr"), picture_shape("r1", "", "xdr")),
                "_rels/d.xml.rels": LINKS,
            },
        ),
        ON_SHEET,
    ),
    "xls": (old_xls(), ON_SHEET),
    "ods": (
        opendocument(
            "spreadsheet",
            f'<table:table table:name="S">{CELL}'
            f'<table:table-row table:number-rows-repeated="2">{SKIP}</table:table-row>'
            + "".join(
                f"<table:table-row>{SKIP}<table:table-cell>{frame}</table:table-cell></table:table-row>"
                for frame in (odf_frame(2, "Error"), odf_frame(1))
            )
            + "</table:table>",
            members=MEDIA,
        ),
        ON_SHEET,
    ),
}


def shows(file, number, colour):
    given = Image.open(io.BytesIO(picture(file, number, ImageLimits()).data)).convert("RGB")
    return given.getpixel((5, 5)) == ImageColor.getrgb(colour)


@pytest.mark.parametrize("format", FILES)
def test_each_is_marked_where_it_stands_and_given_by_its_number(format):
    file, ending = FILES[format]
    document = extract(file)
    assert document.parts[0][-len(ending) :] == ending
    assert (document.pictures, document.remarks) == (2, ())
    assert shows(file, 1, "red")
    assert shows(file, 2, "blue")


def test_a_region_within_limits():
    given = picture(FILES["docx"][0], 1, ImageLimits(("image/jpeg",), max_edge=30), Region(0, 0, 60, 40))
    assert (given.mime, given.width, given.height, given.source_width) == ("image/jpeg", 30, 20, 120)


@pytest.mark.parametrize(
    ("file", "number", "count"),
    [
        (FILES["docx"][0], 0, "2 pictures"),
        (FILES["docx"][0], 3, "2 pictures"),
        (docx(["a"]), 1, "no pictures"),
    ],
    ids=["0", "3", "none"],
)
def test_a_number_that_no_picture_has(file, number, count):
    with pytest.raises(CodecError, match=f"the document has {count}"):
        picture(file, number, ImageLimits())


def test_a_logo_in_every_header_is_marked_once_and_a_repeat_keeps_its_number():
    members = {
        "word/_rels/document.xml.rels": relations(
            ("header", "1.xml"), ("header", "2.xml"), ("image", "/media/2.png")
        )
    }
    for number in (1, 2):
        members[f"word/{number}.xml"] = f"<w:hdr {WORD}><w:p>{in_word('r1')}</w:p></w:hdr>"
        members[f"word/_rels/{number}.xml.rels"] = LINKS
    document = extract(word(in_word("r3") * 2, members))
    assert (document.parts, document.pictures) == (("[Header: [Picture 1]]\n\n[Picture 2][Picture 2]",), 2)


def test_a_logo_on_every_slide_is_marked_once():
    slides = [slide(picture_shape("r1") + each) for each in (shape("a"), picture_shape("r2"), shape("c"), "")]
    links = {f"ppt/slides/_rels/slide{number}.xml.rels": LINKS for number in range(1, 5)}
    document = extract(presentation(slides, MEDIA | links))
    assert document.parts == (
        "[Slide 1]\n[Picture 1]\na",
        "[Slide 2]\n[Picture 2]",
        "[Slide 3]\nc",
        "[Slide 4]",
    )
    assert document.remarks == ("Picture 1 is on 4 of the 4 slides, and is marked only on the first.",)


def test_a_logo_on_the_master_is_marked_once():
    members = {
        f"ppt/slides/_rels/slide{n}.xml.rels": relations(("slideLayout", "../slideLayouts/l.xml"))
        for n in (1, 2)
    }
    members |= {
        "ppt/slideLayouts/l.xml": slide("", "sldLayout"),
        "ppt/slideLayouts/_rels/l.xml.rels": relations(("slideMaster", "../slideMasters/m.xml")),
        "ppt/slideMasters/m.xml": slide(picture_shape("r1"), "sldMaster"),
        "ppt/slideMasters/_rels/m.xml.rels": LINKS,
    }
    file = presentation([slide(shape("a")), slide(shape("b"))], MEDIA | members)
    assert extract(file).parts == ("[Slide 1]\na\n[Picture 1: part of the slide's template]", "[Slide 2]\nb")


def test_one_with_a_caption_and_one_that_is_anchored_to_the_page():
    caption = (
        f"<draw:frame><draw:text-box><text:p>{odf_frame(1)} Figure 1</text:p></draw:text-box></draw:frame>"
    )
    file = opendocument("text", f"{odf_frame(2)}<text:p>{caption}</text:p>", members=MEDIA)
    assert extract(file).parts == ("[Picture 1]\n\n[Picture 2] Figure 1",)


def test_one_in_a_text_box_beside_another():
    box = f"<w:txbxContent><w:p>{run('Box ')}{in_word('r1')}</w:p></w:txbxContent>"
    assert extract(word(word_drawing(picture_shape("r2", "", "pic") + box))).parts == (
        "[Picture 1]\n\nBox [Picture 2]",
    )


def test_one_that_is_the_value_of_a_cell():
    members = {
        "xl/metadata.xml": '<metadata><futureMetadata><rvb i="0"/></futureMetadata>'
        '<valueMetadata><bk><rc v="0"/></bk></valueMetadata></metadata>',
        "xl/richData/rdrichvaluestructure.xml": '<all><s><k n="_rvRel:LocalImageIdentifier"/></s></all>',
        "xl/richData/rdrichvalue.xml": '<all><rv s="0"><v>0</v></rv></all>',
        "xl/richData/richValueRel.xml": f'<all {SHEET}><rel r:id="r2"/></all>',
        "xl/richData/_rels/richValueRel.xml.rels": LINKS,
    }
    sheet = '<sheetData><row r="1"><c r="A1" t="e" vm="1"><v>#VALUE!</v></c></row></sheetData>'
    file = workbook({"S": sheet}, MEDIA | members)
    assert extract(file).parts[0].endswith("1: | [Picture 1] |")
    assert shows(file, 1, "red")


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"media/1.png": b"VCLMTF\1\0"}, "in a format that cannot be shown"),
        ({"word/_rels/document.xml.rels": relations(("image", "gone.png"))}, "missing from the file"),
        ({"word/_rels/document.xml.rels": relations(("image", "file:///a.png"))}, "linked, not in the file"),
    ],
)
def test_what_cannot_be_given_is_said(members, cause):
    file = word(in_word("r1", "Plan"), members)
    assert extract(file).parts == (f"[Picture 1: Plan; {cause}]",)
    with pytest.raises(Unsupported, match=f"picture 1 is {cause}"):
        picture(file, 1, ImageLimits())


@drawings.needs_renderer
@pytest.mark.parametrize("build", [drawings.red_emf, drawings.red_wmf])
def test_a_windows_drawing_is_given(build):
    file = word(in_word("r1"), {"media/1.png": build()})
    assert extract(file).parts == ("[Picture 1]",)
    assert shows(file, 1, "red")


def test_an_embedded_object_is_named():
    preview = '<v:shape xmlns:v="urn:v"><v:imagedata r:id="r1"/></v:shape><OLEObject ProgID="Visio.Drawing"/>'
    document = extract(word(f"<w:r><w:object>{preview}</w:object></w:r>"))
    assert document.parts == ("[Picture 1: embedded object Visio.Drawing]",)
    assert document.remarks == ("Embedded objects are marked, but not opened.",)


@pytest.mark.parametrize("format", FILES)
def test_changed_bytes_give_a_picture_or_a_named_cause(format):
    file, chance = FILES[format][0], random.Random(format)

    def changed(content):
        at = chance.choice([index for index, byte in enumerate(content) if byte not in (0, 255)])
        return content[:at] + bytes([chance.choice([0, 49, 57, 120, 255])]) + content[at + 1 :]

    for _ in range(40):
        if file.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(file)) as archive:
                members = {name: archive.read(name) for name in archive.namelist()}
            name = chance.choice(list(members))
            other = zipped(members | {name: changed(members[name])})
        else:
            other = changed(file)
        with contextlib.suppress(CodecError):
            assert picture(other, 1, ImageLimits()).width > 0


def test_each_chart_of_an_xls_is_marked():
    document = extract(old_office.xls([1], 9, own=xls_record(0x5D, pack("<3H16x", 0x15, 18, 5)) * 2))
    assert document.parts[0].endswith("\n\n[Chart]\n[Chart]")
    assert "which cells it shows is not read" in document.remarks[0]


def test_a_logo_on_every_sheet_leaves_no_line_behind():
    members = {f"xl/worksheets/_rels/sheet{n}.xml.rels": relations(("drawing", "/d.xml")) for n in (1, 2)}
    members |= {"d.xml": sheet_drawing(picture_shape("r1", "", "xdr")), "_rels/d.xml.rels": LINKS}
    file = workbook(dict.fromkeys("AB", "<sheetData/>"), MEDIA | members)
    assert extract(file).parts == ("[Sheet 1: A]\n\nAt C4: [Picture 1]", "[Sheet 2: B]")
