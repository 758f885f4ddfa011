"""Charts, SmartArt and connectors."""

from struct import pack

import pytest

from gateway_codecs.documents import extract
from tests import old_office
from tests.documents import (
    ART,
    DRAWING,
    opendocument,
    opendocument_part,
    presentation,
    relations,
    run,
    shape,
    sheet_drawing,
    slide,
    word_drawing,
    word_package,
    workbook,
)

CHART, DIAGRAM = f'<c:chart {DRAWING} r:id="r1"/>', f'<dgm:relIds {DRAWING} r:dm="r1"/>'


def lines_in(format, reference, part):
    """The lines for a chart or a diagram that is all that a file of that format holds."""
    link, members = relations(("figure", "/figure.xml")), {"figure.xml": part}
    if format == "docx":
        file = word_package(
            f"<w:p>{word_drawing(reference)}</w:p>", members | {"word/_rels/document.xml.rels": link}
        )
        return extract(file).parts[0].splitlines()
    if format == "pptx":
        frame = slide(f"<p:graphicFrame>{reference}</p:graphicFrame>")
        file = presentation([frame], members | {"ppt/slides/_rels/slide1.xml.rels": link})
        return extract(file).parts[0].splitlines()[1:]
    members |= {
        "xl/worksheets/_rels/sheet1.xml.rels": relations(("drawing", "/d.xml")),
        "d.xml": sheet_drawing(reference),
        "_rels/d.xml.rels": link,
    }
    return extract(workbook({"S": "<sheetData/>"}, members)).parts[0].partition("\n\nAt C4: ")[2].splitlines()


def words(text):
    return f"<a:p><a:r><a:t>{text}</a:t></a:r></a:p>"


def data(tag, *values, code=None):
    points = "".join(
        f'<c:pt idx="{n}"><c:v>{each}</c:v></c:pt>' for n, each in enumerate(values) if each is not None
    )
    cache = f"<c:numCache><c:formatCode>{code}</c:formatCode>{points}</c:numCache>" if code else points
    return f"<c:{tag}><c:ref><c:f>S!B:B</c:f>{cache}</c:ref></c:{tag}>"


def chart(*series, title=""):
    listed = "".join(f"<c:ser>{data('tx', name)}{content}</c:ser>" for name, content in series)
    plot = f"<c:title>{words(title)}</c:title><c:plotArea><c:kind>{listed}</c:kind></c:plotArea>"
    return f"<c:chartSpace {ART} {DRAWING}><c:chart>{plot}</c:chart></c:chartSpace>"


@pytest.mark.parametrize("format", ["docx", "pptx", "xlsx"])
def test_a_missing_label_or_value_moves_no_other(format):
    labels = data("cat", "May", None, "July")
    north = "North", labels + data("val", 1, "4.4000000000000004", 3, code="General")
    south = "South", labels + data("val", None, 0.05, 0.06, code="0%")
    assert lines_in(format, CHART, chart(north, south, title="Sales")) == [
        "[Chart: Sales]",
        "|  | North | South |",
        "| May | 1 |  |",
        "|  | 4.4 | 5% |",
        "| July | 3 | 6% |",
    ]


def test_each_series_of_a_scatter_or_bubble_chart_has_its_own_x():
    dots = "Dots", data("xVal", 0.7, 1.8) + data("yVal", 2.7, 3.2)
    bubbles = "Big", data("xVal", 45352, code="d/m/yy") + data("yVal", 0.8) + data("bubbleSize", 10)
    assert lines_in("pptx", CHART, chart(dots, bubbles))[1:] == [
        "| x | Dots |",
        "| 0.7 | 2.7 |",
        "| 1.8 | 3.2 |",
        "| x | Big | Big (size) |",
        "| 2024-03-01 | 0.8 | 10 |",
    ]


def test_a_long_series_in_a_workbook_is_given_by_its_cells():
    part = chart(("Long", data("val", *range(60))))
    assert lines_in("xlsx", CHART, part) == ["[Chart]", "Long: the values in S!B:B"]
    assert lines_in("pptx", CHART, part)[-1] == "| 59 |"


def test_a_waterfall():
    levels = '<strDim><lvl><pt idx="0">Tax</pt></lvl></strDim><numDim><lvl><pt idx="0">-4</pt></lvl></numDim>'
    series = (
        "<chart><plotArea><series><tx><txData><v>Cash</v></txData></tx>"
        '<dataId val="0"/></series></plotArea></chart>'
    )
    part = (
        '<chartSpace xmlns="urn:newer"><chartData>'
        f'<data id="0">{levels}</data></chartData>{series}</chartSpace>'
    )
    assert lines_in("pptx", CHART, part) == ["[Chart]", "|  | Cash |", "| Tax | -4 |"]


def test_a_broken_chart_costs_only_itself():
    assert lines_in("docx", CHART, chart()[:-30]) == ["[Chart: damaged or missing from the file]"]


@pytest.mark.parametrize("format", ["docx", "pptx", "xlsx"])
def test_smart_art_is_a_nested_list(format):
    names = {"root": "", "c": "Cy", "b": "Bob", "d": "Di", "a": "Ann", "x": "Loop"}
    points = "".join(
        f'<dgm:pt modelId="{id}"><dgm:t>{words(name)}</dgm:t></dgm:pt>' for id, name in names.items()
    )
    links = "".join(
        f'<dgm:cxn srcId="{parent}" destId="{child}" srcOrd="{order}"/>'
        for parent, child, order in [
            ("a", "c", 1),
            ("a", "b", 0),
            ("b", "d", 0),
            ("root", "a", 0),
            ("x", "x", 0),
        ]
    )
    links += '<dgm:cxn type="presOf" srcId="c" destId="d"/>'
    part = (
        f"<dgm:dataModel {ART} {DRAWING}><dgm:ptLst>{points}</dgm:ptLst>"
        f"<dgm:cxnLst>{links}</dgm:cxnLst></dgm:dataModel>"
    )
    assert lines_in(format, DIAGRAM, part) == [
        "[Diagram]",
        "- Ann",
        "  - Bob",
        "    - Di",
        "  - Cy",
        "- Loop",
    ]


def frame(x, y, width, height, attributes=""):
    """In centimetres."""
    place = f'<a:off x="{x * 360000}" y="{y * 360000}"/><a:ext cx="{width * 360000}" cy="{height * 360000}"/>'
    return f"<a:xfrm {attributes}>{place}</a:xfrm>"


GLUED = '<a:stCxn id="5"/><a:endCxn id="6"/>'


@pytest.mark.parametrize(
    ("ends", "settings", "expected"),
    [
        (GLUED, "", ["[Connector: Ann, CEO (above) — Bob]"]),
        ('<a:stCxn id="6"/><a:endCxn id="5"/>', "", ["[Connector: Ann, CEO (above) — Bob]"]),
        (GLUED, '<a:ln><a:tailEnd type="arrow"/></a:ln>', ["[Connector: Ann, CEO → Bob]"]),
        (
            GLUED,
            '<a:ln><a:headEnd type="arrow"/><a:tailEnd type="none"/></a:ln>',
            ["[Connector: Bob → Ann, CEO]"],
        ),
        ("", frame(1, 1, 4, 3, 'flipH="1"'), ["[Connector: Ann, CEO (above) — Bob]"]),
        ("", frame(2, 1, 3, 3, 'rot="5400000"'), ["[Connector: Ann, CEO (above) — Bob]"]),
        ("", frame(1, 1, 4, 3), []),
    ],
)
def test_a_connector_names_both_ends(ends, settings, expected):
    boxes = "".join(
        shape(text)
        .replace('id="2"', f'id="{id}"')
        .replace("<p:spPr/>", f"<p:spPr>{frame(x, y, 2, 1)}</p:spPr>")
        for id, text, x, y in [(5, "Ann\nCEO", 4, 0), (6, "Bob", 0, 4)]
    )
    names = f"<p:nvCxnSpPr><p:cNvCxnSpPr>{ends}</p:cNvCxnSpPr></p:nvCxnSpPr>"
    line = f"<p:cxnSp>{names}<p:spPr>{settings}</p:spPr></p:cxnSp>"
    assert extract(presentation([slide(boxes + line)])).parts[0].splitlines()[4:] == expected


def test_a_connector_on_a_canvas_in_docx():
    boxes = "".join(
        f'<s:wsp><s:cNvPr id="{id}"/><s:txbx><w:txbxContent>'
        f"<w:p>{run(name)}</w:p></w:txbxContent></s:txbx></s:wsp>"
        for id, name in [(5, "Ann"), (6, "Bob")]
    )
    canvas = word_drawing(
        f'<s:wpc xmlns:s="urn:shapes">{boxes}<s:wsp><s:cNvCnPr>{GLUED}</s:cNvCnPr></s:wsp></s:wpc>'
    )
    older = f"<w:pict><w:txbxContent><w:p>{run('Ann')}</w:p></w:txbxContent></w:pict>"
    both = (
        '<w:r><mc:AlternateContent xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">'
        f'<mc:Choice Requires="s">{canvas[5:-6]}</mc:Choice>'
        f"<mc:Fallback>{older}</mc:Fallback></mc:AlternateContent></w:r>"
    )
    assert extract(word_package(f"<w:p>{both}</w:p>")).parts == ("Ann\n\nBob\n\n[Connector: Ann — Bob]",)


def test_a_connector_and_a_chart_in_odp():
    style = (
        '<style:style style:name="A" style:family="graphic">'
        '<style:graphic-properties draw:marker-end="x"/></style:style>'
    )
    boxes = "".join(
        f'<draw:rect draw:id="{name}"><text:p>{name}</text:p></draw:rect>' for name in ("Ann", "Bob")
    )
    line = '<draw:connector draw:style-name="A" draw:start-shape="Ann" draw:end-shape="Bob"/>'
    figure = (
        '<draw:frame><draw:object xlink:href="./C">'
        '<text:p/></draw:object><draw:image xlink:href="x"/></draw:frame>'
    )
    title = "<chart:chart><chart:title><text:p>Sales</text:p></chart:title></chart:chart>"
    members = {"C/content.xml": opendocument_part(f"<office:chart>{title}</office:chart>")}
    file = opendocument("presentation", f"<draw:page>{boxes}{line}{figure}</draw:page>", style, members)
    assert extract(file).parts == ("[Slide 1]\nAnn\nBob\n[Chart: Sales]\n[Connector: Ann → Bob]",)


def test_a_connector_in_ppt():
    art = old_office.art
    boxes = [
        old_office.art_shape(id, more=art(0xF00D, art(4008, name), version=15))
        for id, name in [(5, b"Ann"), (6, b"Bob"), (7, b"")]
    ]
    drawing = old_office.art_drawing(*boxes, rules=art(0xF012, pack("<6I", 1, 5, 6, 7, 0, 0)))
    assert extract(old_office.ppt(["Staff"], [drawing])).parts[0].endswith("\n[Connector: Ann — Bob]")


@pytest.mark.parametrize(("x", "y", "expected"), [(0, 4, "Ann (above) — Bob"), (9, 0, "Ann — Bob")])
def test_without_an_arrowhead_the_upper_or_the_left_shape_is_first(x, y, expected):
    places = [("Bob", x, y), ("Ann", 4, 0)]
    boxes = "".join(
        f'<draw:rect draw:id="{name}" svg:x="{left}cm" svg:y="{top}0mm" svg:height="0.5in">'
        f"<text:p>{name}</text:p></draw:rect>"
        for name, left, top in places
    )
    line = '<draw:connector draw:start-shape="Bob" draw:end-shape="Ann"/>'
    art = old_office.art
    anchored = [
        art(0xF010, pack("<4h", top, left, left + 2, top + 1)) + art(0xF00D, art(4008, name.encode()), 0, 15)
        for name, left, top in places
    ]
    shapes = [old_office.art_shape(id, more=more) for id, more in enumerate([*anchored, b""], 5)]
    drawing = old_office.art_drawing(*shapes, rules=art(0xF012, pack("<6I", 1, 5, 6, 7, 0, 0)))
    odp = opendocument("presentation", f"<draw:page>{boxes}{line}</draw:page>")
    for file in (odp, old_office.ppt(["Staff"], [drawing])):
        assert extract(file).parts[0].endswith(f"[Connector: {expected}]")
