"""Small documents written by hand, so that the tests need no writer library."""

import io
import random
import zipfile
import zlib
from xml.sax.saxutils import escape, quoteattr

from PIL import Image, ImageDraw, ImageFont

_SCHEMAS = "http://schemas.openxmlformats.org"
RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_R = f'xmlns:r="{RELATION}"'
WORD = f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main" xmlns:m="{_SCHEMAS}/officeDocument/2006/math" {_R}'
SHEET = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main" {_R}'
SLIDE = f'xmlns:p="{_SCHEMAS}/presentationml/2006/main" xmlns:a="{_SCHEMAS}/drawingml/2006/main" {_R}'
HELVETICA = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"


def pdf(pages, padding=0):
    """A page for each string, in Western European letters, and `padding` bytes that do not compress."""
    filler = [stream(random.Random(padding).randbytes(padding))] if padding else []
    return drawn_pdf([text_operators(page) for page in pages], objects=filler)


def scanned_pdf(text):
    """One page, whose words are only in a picture."""
    image = Image.new("L", (1224, 1584), "white")
    ImageDraw.Draw(image).multiline_text((100, 100), text, "black", ImageFont.load_default(48))
    entries = (
        b"/Subtype/Image/Width 1224/Height 1584/ColorSpace/DeviceGray/BitsPerComponent 8/Filter/FlateDecode"
    )
    picture = stream(zlib.compress(image.tobytes()), entries)
    return drawn_pdf([b"612 0 0 792 0 0 cm /Scan Do"], [picture], resources=b"/XObject<</Scan 3 0 R>>")


def text_operators(text, x=50, y=750):
    lines = (line.encode("cp1252").hex().encode() for line in text.splitlines())
    return b"BT /F 11 Tf 14 TL %d %d Td %s ET" % (x, y, b" T* ".join(b"<%s> Tj" % line for line in lines))


def stream(content, entries=b""):
    return b"<<%s/Length %d>>\nstream\n%s\nendstream" % (entries, len(content), content)


def drawn_pdf(contents, objects=(), *, font=HELVETICA, resources=b"", page=b"", catalog=b"", trailer=b""):
    """A page for each content stream. `objects` are numbered from 3, and the keywords add entries."""
    first = 3 + len(objects)
    numbers = range(first + 1, first + 1 + 2 * len(contents), 2)
    kids = b" ".join(b"%d 0 R" % number for number in numbers)
    bodies = [
        b"<</Type/Catalog/Pages 2 0 R%s>>" % catalog,
        b"<</Type/Pages/Count %d/Kids[%s]/MediaBox[0 0 612 792]>>" % (len(contents), kids),
        *objects,
        font,
    ]
    for number, content in zip(numbers, contents, strict=True):
        entries = b"/Contents %d 0 R/Resources<</Font<</F %d 0 R>>%s>>" % (number + 1, first, resources)
        bodies += b"<</Type/Page/Parent 2 0 R%s%s>>" % (entries, page), stream(content)
    file, table = bytearray(b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n"), [b"0000000000 65535 f \n"]
    for number, body in enumerate(bodies, 1):
        table.append(b"%010d 00000 n \n" % len(file))
        file += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    end = b"trailer\n<</Size %d/Root 1 0 R%s>>\nstartxref\n%d\n%%%%EOF\n" % (len(table), trailer, len(file))
    return bytes(file + b"xref\n0 %d\n" % len(table) + b"".join(table) + end)


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            method = zipfile.ZIP_STORED if name == "mimetype" else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return file.getvalue()


def relations(*targets):
    """Pairs of a kind and a target, which get the IDs r1, r2 and so on."""
    rows = (
        f'<Relationship Id="r{number}" Type="{RELATION}/{kind}" Target="{target}"'
        + (' TargetMode="External"/>' if ":" in target else "/>")
        for number, (kind, target) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(rows)}</Relationships>'


def _package(main, kind, members):
    types = (
        f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/{main}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/>'
        "</Types>"
    )
    return zipped(
        {"[Content_Types].xml": types, "_rels/.rels": relations(("officeDocument", main))} | members
    )


def run(text):
    return f'<w:r><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def docx(paragraphs):
    return word_package("".join(f"<w:p>{run(text)}</w:p>" for text in paragraphs))


def word_package(body, members=None):
    document = {"word/document.xml": f"<w:document {WORD}><w:body>{body}</w:body></w:document>"}
    return _package("word/document.xml", "wordprocessingml.document", document | (members or {}))


def xlsx(rows):
    """One sheet, named Sheet1, of strings and numbers."""
    return sheets({"Sheet1": rows})


def sheets(rows_by_name):

    def cell(column, row, value):
        place = f"{chr(64 + column // 26) if column > 25 else ''}{chr(65 + column % 26)}{row}"
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c r="{place}"><v>{value}</v></c>'

    def sheet(rows):
        cells = (
            f'<row r="{number}">{"".join(cell(at, number, value) for at, value in enumerate(row))}</row>'
            for number, row in enumerate(rows, 1)
        )
        return f"<sheetData>{''.join(cells)}</sheetData>"

    return workbook({name: sheet(rows) for name, rows in rows_by_name.items()})


def workbook(sheets, members=None, hidden=(), formats=()):
    """`sheets` has each one's XML by its name. A cell's `s` counts the number `formats` from 1."""
    listed = "".join(
        f'<sheet name={quoteattr(name)} sheetId="{number}" r:id="r{number}" '
        f'state="{"hidden" if name in hidden else "visible"}"/>'
        for number, name in enumerate(sheets, 1)
    )
    codes = "".join(
        f'<numFmt numFmtId="{164 + n}" formatCode={quoteattr(code)}/>' for n, code in enumerate(formats)
    )
    styles = "".join(f'<xf numFmtId="{164 + n}" applyNumberFormat="1"/>' for n in range(len(formats)))
    files = {
        f"worksheets/sheet{number}.xml": f"<worksheet {SHEET}>{content}</worksheet>"
        for number, content in enumerate(sheets.values(), 1)
    }
    parts = {
        "workbook.xml": f"<workbook {SHEET}><sheets>{listed}</sheets></workbook>",
        "_rels/workbook.xml.rels": relations(
            *(("worksheet", name) for name in files), ("styles", "styles.xml")
        ),
        "styles.xml": f"<styleSheet {SHEET}><numFmts>{codes}</numFmts>"
        f'<cellXfs><xf numFmtId="0"/>{styles}</cellXfs></styleSheet>',
    }
    named = {f"xl/{name}": content for name, content in (parts | files).items()}
    return _package("xl/workbook.xml", "spreadsheetml.sheet", named | (members or {}))


def pptx(slides):
    """A slide for each string, with a paragraph for each of its lines."""
    return presentation([slide(shape(text)) for text in slides])


def shape(text, placeholder=""):
    paragraphs = "".join(f"<a:p><a:r><a:t>{escape(line)}</a:t></a:r></a:p>" for line in text.splitlines())
    role = f'<p:ph type="{placeholder}"/>' if placeholder else ""
    names = f'<p:nvSpPr><p:cNvPr id="2" name="Text"/><p:cNvSpPr/><p:nvPr>{role}</p:nvPr></p:nvSpPr>'
    return f"<p:sp>{names}<p:spPr/><p:txBody><a:bodyPr/>{paragraphs}</p:txBody></p:sp>"


def slide(shapes, root="sld", attributes=""):
    return f"<p:{root} {SLIDE} {attributes}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:{root}>"


def presentation(slides, members=None):
    files = {f"slides/slide{number}.xml": content for number, content in enumerate(slides, 1)}
    listed = "".join(f'<p:sldId id="{256 + n}" r:id="r{n + 1}"/>' for n in range(len(slides)))
    parts = {
        "presentation.xml": f"<p:presentation {SLIDE}><p:sldIdLst>{listed}</p:sldIdLst></p:presentation>",
        "_rels/presentation.xml.rels": relations(*(("slide", name) for name in files)),
    }
    named = {f"ppt/{name}": content for name, content in (parts | files).items()}
    return _package("ppt/presentation.xml", "presentationml.presentation", named | (members or {}))


def opendocument_part(xml):
    names = {"draw": "drawing", "number": "datastyle", "fo": "xsl-fo-compatible", "svg": "svg-compatible"} | {
        name: name for name in ("office", "text", "table", "style", "form", "presentation", "chart")
    }
    spaces = " ".join(
        f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for key, name in names.items()
    )
    others = 'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"<office:document-content {spaces} {others}>{xml}</office:document-content>"


def opendocument(kind, body, styles="", members=None):
    root = f"office:{kind.removesuffix('-template')}"
    content = f"<office:automatic-styles>{styles}</office:automatic-styles>"
    content += f"<office:body><{root}>{body}</{root}></office:body>"
    parts = {"content.xml": opendocument_part(content), "META-INF/manifest.xml": "<manifest/>"}
    return zipped({"mimetype": f"application/vnd.oasis.opendocument.{kind}"} | parts | (members or {}))


def epub(chapters, members=None):
    """`chapters` has each one's HTML by its name."""
    items = "".join(
        f'<item id="{n}" href="{n}.xhtml" media-type="application/xhtml+xml"/>' for n in sorted(chapters)
    )
    spine = "".join(f'<itemref idref="{name}"/>' for name in chapters)
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
        '<rootfiles><rootfile full-path="book/index.opf"/></rootfiles></container>',
        "book/index.opf": '<package xmlns="http://www.idpf.org/2007/opf">'
        f"<manifest>{items}</manifest><spine>{spine}</spine></package>",
    }
    for name, body in chapters.items():
        parts[f"book/{name}.xhtml"] = f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>'
    return zipped(parts | (members or {}))


def coloured(colour, format="PNG"):
    """A picture of one colour, by which a test knows it again."""
    file = io.BytesIO()
    Image.new("RGB", (120, 80), colour).save(file, format)
    return file.getvalue()


DRAWING = " ".join(
    f'xmlns:{prefix}="{_SCHEMAS}/drawingml/2006/{name}"'
    for prefix, name in {
        "c": "chart",
        "dgm": "diagram",
        "pic": "picture",
        "wp": "wordprocessingDrawing",
        "xdr": "spreadsheetDrawing",
    }.items()
)
ART = f'xmlns:a="{_SCHEMAS}/drawingml/2006/main"'


def picture_shape(id, description="", prefix="p"):
    """The picture that the relation `id` leads to, for a slide or, with another prefix, a text or a sheet."""
    names = f"<{prefix}:nvPicPr><{prefix}:cNvPr descr={quoteattr(description)}/></{prefix}:nvPicPr>"
    fill = f'<{prefix}:blipFill><a:blip r:embed="{id}"/></{prefix}:blipFill>'
    return f"<{prefix}:pic {ART} {DRAWING}>{names}{fill}</{prefix}:pic>"


def word_drawing(content):
    return f"<w:r><w:drawing><wp:inline {ART} {DRAWING}>{content}</wp:inline></w:drawing></w:r>"


def docx_with_picture(words, png):
    parts = {"media/1.png": png, "word/_rels/document.xml.rels": relations(("image", "/media/1.png"))}
    return word_package(f"<w:p>{run(words)}{word_drawing(picture_shape('r1', prefix='pic'))}</w:p>", parts)


def sheet_drawing(*contents):
    """The part, with each content at the cell C4, C5 and so on."""
    anchors = "".join(
        f"<xdr:oneCellAnchor><xdr:from><xdr:col>2</xdr:col><xdr:row>{row}</xdr:row></xdr:from>{content}"
        "</xdr:oneCellAnchor>"
        for row, content in enumerate(contents, 3)
    )
    return f"<xdr:wsDr {ART} {DRAWING} {_R}>{anchors}</xdr:wsDr>"
