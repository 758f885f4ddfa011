import io
import zipfile

import pytest

from gateway_codecs import Locked
from gateway_codecs.documents import extract
from tests.documents import opendocument, opendocument_part

COMMENT = "<office:annotation><dc:creator>Bo</dc:creator><text:p>a &lt; b</text:p></office:annotation>"
UP = '<style:style style:name="Up" style:family="text">'
UP += '<style:text-properties style:text-position="super 58%"/></style:style>'


def cell(text, attributes='office:value-type="string"'):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def test_text_with_all_that_lies_around_it():
    deleted = (
        "<text:changed-region><text:deletion><text:p>gone</text:p></text:deletion></text:changed-region>"
    )
    body = (
        '<office:forms><form:text form:name="City" form:current-value="Oslo"/></office:forms>'
        f"<text:tracked-changes>{deleted}</text:tracked-changes>"
        f'<text:p>10<text:span text:style-name="Up">6</text:span>{COMMENT}</text:p>'
    )
    header = opendocument_part("<style:header><text:p>Draft</text:p></style:header>")
    assert extract(opendocument("text", body, UP, {"styles.xml": header})).parts == (
        "[Header: Draft]\n\n10⁶ [Comment by Bo: a < b]\n\n[Field City: Oslo]",
    )


def test_slides_with_a_chart():
    def box(text):
        return f"<draw:frame><draw:text-box><text:p>{text}</text:p></draw:text-box></draw:frame>"

    styles = '<style:style style:name="Off" style:family="drawing-page">'
    styles += '<style:drawing-page-properties presentation:visibility="hidden"/></style:style>'
    body = (
        f"<draw:page>{box('One')}<presentation:notes>{box('Smile')}</presentation:notes>{COMMENT}</draw:page>"
        '<draw:page draw:style-name="Off">'
        '<draw:frame><draw:object xlink:href="./C"/></draw:frame></draw:page>'
    )
    table = (
        f'<table:table table:name="t"><table:table-row>{cell("May")}{cell(4)}</table:table-row></table:table>'
    )
    chart = {"C/content.xml": opendocument_part(f"<office:chart>{table}</office:chart>")}
    assert extract(opendocument("presentation", body, styles, chart)).parts == (
        "[Slide 1]\nOne\n[Speaker notes: Smile]\n[Comment by Bo: a < b]",
        "[Slide 2] [Hidden]\n[Chart]\n| May | 4 |",
    )


def test_sheets_with_repeats():
    exact = cell("3.1", 'office:value-type="float" office:value="3.14159"').replace(
        "<text:p>", COMMENT + "<text:p>"
    )
    body = (
        '<table:table table:name="S"><table:table-column table:number-columns-repeated="2"/>'
        '<table:table-column table:visibility="collapse"/>'
        '<table:table-row table:number-rows-repeated="4"><table:table-cell/></table:table-row>'
        '<table:table-row table:visibility="filter"><table:table-cell table:number-columns-repeated="2"/>'
        f'{exact}<table:table-cell table:formula="of:=1+1"/></table:table-row></table:table>'
    )
    assert extract(opendocument("spreadsheet", body)).parts[0].splitlines() == [
        "[Sheet 1: S]",
        "Columns: | C (hidden) | D |",
        "5 (hidden): | 3.14159 | [Formula without a value] |",
        "",
        "[Formula in D5: =1+1]",
        "[Comment on C5 by Bo: a < b]",
    ]


def test_a_raised_number_and_a_formula_with_quotes_in_a_sheet():
    cells = cell('10<text:span text:style-name="Up">6</text:span>')
    cells += """<table:table-cell table:formula="of:=['A b'.A1]&amp;&quot;c&quot;"/>"""
    body = f'<table:table table:name="S"><table:table-row>{cells}</table:table-row></table:table>'
    [sheet] = extract(opendocument("spreadsheet", body, UP)).parts
    assert sheet.endswith("""1: | 10⁶ | [Formula without a value] |\n\n[Formula in B1: ='A b'.A1&"c"]""")


@pytest.mark.parametrize("kind", ["text", "spreadsheet", "presentation"])
def test_a_password(kind):
    with pytest.raises(Locked):
        extract(opendocument(kind, "", members={"META-INF/manifest.xml": "<manifest:encryption-data/>"}))


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ("Up", "10⁶"),
        ("Heir", "10⁶"),
        ("Up Bold", "10⁶"),
        ("Level", "106"),
        ("Up Level", "106"),
        ("Level Up", "10⁶"),
        ("Note", "106"),
        ("Bold", "106"),
    ],
)
def test_a_named_style_raises_a_number(spans, expected):
    opened = "".join(f'<text:span text:style-name="{name}">' for name in spans.split())
    line = f"<text:p>10{opened}6{'</text:span>' * len(spans.split())}</text:p>"
    heirs = (
        '<style:style style:name="Heir" style:family="text" style:parent-style-name="Up"/>'
        '<style:style style:name="Level" style:family="text" style:parent-style-name="Up">'
        '<style:text-properties style:text-position="3% 100%"/></style:style>'
        '<style:style style:name="Note" style:family="paragraph">'
        '<style:text-properties style:text-position="super"/></style:style>'
        '<style:style style:name="Bold" style:family="text"/><text:list-style>'
        '<style:text-properties style:text-position="super"/></text:list-style>'
    )
    styles = opendocument_part(
        f"<office:styles>{UP}{heirs}</office:styles><style:header>{line}</style:header>"
    )
    body = f"{line}<text:p><office:annotation>{line}</office:annotation></text:p>"
    (text,) = extract(opendocument("text", body, "", {"styles.xml": styles})).parts
    assert text == f"[Header: {expected}]\n\n{expected}\n\n[Comment: {expected}]"


def test_all_of_a_raised_span_is_raised_but_not_a_note_within_it():
    up, bold = (f'<text:span text:style-name="{name}">' for name in ("Up", "Bold"))
    comment = f"<office:annotation><text:p>{bold}7</text:span></text:p></office:annotation>"
    body = f"<text:p>10{up}{bold}1</text:span>2<text:bookmark/>3{comment}</text:span>4</text:p>"
    assert extract(opendocument("text", body, UP)).parts == ("10¹²³ [Comment: 7] 4",)


def test_a_mimetype_that_is_last_and_deflated():
    usual, file = zipfile.ZipFile(io.BytesIO(opendocument("text", "<text:p>42</text:p>"))), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as other:
        for name in reversed(usual.namelist()):
            other.writestr(name, usual.read(name))
    assert extract(file.getvalue()).parts == ("42",)


def test_a_comment_quotes_its_passage_and_follows_the_paragraph():
    comment = '<office:annotation office:name="c"><text:p>Why?</text:p></office:annotation>'
    passage = 'in<text:s/><text:span>60</text:span> days<office:annotation-end office:name="c"/>'
    file = opendocument("text", f"<text:p>Pay {comment}{passage} at most.</text:p>")
    assert extract(file).parts == ('Pay in 60 days at most. [Comment on "in 60 days": Why?]',)
