"""Every format says which value a covered cell has."""

import io
import zipfile
from struct import pack

import pytest

from gateway_codecs import html
from gateway_codecs.documents import extract
from tests import documents, old_office

# Each place has a text and the columns and rows that it spans, or the side from which it is covered.
ROTA = [
    [("Rota", 3, 1), "left", "left"],
    [("Early", 1, 1), ("Farah", 2, 1), "left"],
    [("Late", 1, 1), ("Ivy", 1, 1), ("Paolo", 1, 2)],
    [("Night", 1, 1), ("", 1, 1), "above"],
]
EXPECTED = ["| Early | Farah | [merged: Farah] |", "| Late | Ivy | Paolo |", "| Night |  | [merged: Paolo] |"]


def rows(tag, cell, **covered):
    cells = (
        "".join(covered.get(each, "") if isinstance(each, str) else cell(*each) for each in row)
        for row in ROTA
    )
    return "".join(f"<{tag}>{row}</{tag}>" for row in cells)


def docx():
    def cell(text, width, height):
        settings = f'<w:gridSpan w:val="{width}"/>' + '<w:vMerge w:val="restart"/>' * (height > 1)
        return f"<w:tc><w:tcPr>{settings}</w:tcPr><w:p>{documents.run(text)}</w:p></w:tc>"

    table = rows("w:tr", cell, above="<w:tc><w:tcPr><w:vMerge/></w:tcPr><w:p/></w:tc>")
    return documents.word_package(f"<w:tbl>{table}</w:tbl>")


def pptx():
    def cell(text, width, height):
        words = f"<a:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></a:txBody>"
        return f'<a:tc gridSpan="{width}" rowSpan="{height}">{words}</a:tc>'

    table = rows("a:tr", cell, left='<a:tc hMerge="1"/>', above='<a:tc vMerge="1"/>')
    graphic = f"<a:graphic><a:graphicData><a:tbl>{table}</a:tbl></a:graphicData></a:graphic>"
    return documents.presentation([documents.slide(f"<p:graphicFrame>{graphic}</p:graphicFrame>")])


def opendocument_table():
    def cell(text, width, height):
        spans = f'table:number-columns-spanned="{width}" table:number-rows-spanned="{height}"'
        return (
            f'<table:table-cell office:value-type="string" {spans}><text:p>{text}</text:p></table:table-cell>'
        )

    covered = "<table:covered-table-cell/>"
    table = rows("table:table-row", cell, left=covered, above=covered)
    return f'<table:table table:name="S">{table}</table:table>'


def odt():
    return documents.opendocument("text", opendocument_table())


def ods():
    return documents.opendocument("spreadsheet", opendocument_table())


def rtf():
    def setting(cell):
        if isinstance(cell, str):
            return r"\clmrg" if cell == "left" else r"\clvmrg"
        return r"\clmgf" * (cell[1] > 1) + r"\clvmgf" * (cell[2] > 1)

    table = ""
    for row in ROTA:
        table += r"\trowd" + "".join(rf"{setting(cell)}\cellx{n}000" for n, cell in enumerate(row, 1))
        table += "".join(rf"\intbl {'' if isinstance(cell, str) else cell[0]}\cell" for cell in row) + r"\row"
    return rf"{{\rtf1{table}}}".encode()


def xlsx():
    def cell(text, width, height):
        return f'<c t="inlineStr"><is><t>{text}</t></is></c>'

    merged = "".join(f'<mergeCell ref="{each}"/>' for each in ("A1:C1", "B2:C2", "C3:C4"))
    cells = rows("row", cell, left="<c/>", above="<c/>")
    return documents.workbook({"S": f"<sheetData>{cells}</sheetData><mergeCells>{merged}</mergeCells>"})


def table_lines(document):
    return [line[line.index("|") :] for line in document.parts[0].splitlines() if "|" in line]


@pytest.mark.parametrize("build", [docx, pptx, odt, ods, rtf, xlsx])
def test_a_covered_cell_names_its_value_unless_it_is_a_title(build):
    title, *others = table_lines(extract(build()))[-4:]
    assert (title.strip("| "), others) == ("Rota", EXPECTED)


def test_html():
    table = rows("tr", lambda text, width, height: f"<td colspan={width} rowspan={height}>{text}")
    assert table_lines(html.read(f"<table>{table}</table>".encode()))[1:] == EXPECTED


def test_a_long_value_is_pointed_to_and_a_short_row_keeps_its_columns():
    long = "word " * 9 + "end"
    page = f"<table><tr><td>a<td>b<td colspan=2 rowspan=0>{long}<tr><td>c</table>"
    assert table_lines(html.read(page.encode())) == [
        f"| a | b | {long} | [merged left] |",
        "| c |  | [merged above] | [merged above] |",
    ]


def test_xls():
    merged = old_office.xls_record(0xE5, pack("<5H", 1, 0, 1, 0, 0))
    file = old_office.xls([7], 9, strings=[["a"], ["b"]], own=merged)
    assert table_lines(extract(file))[1:] == ["| 7 | a |", "| [merged: 7] | b |"]


def test_xlsb():
    with zipfile.ZipFile(io.BytesIO(old_office.xlsb(["a"]))) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    second_row = b"\0\x11" + pack("<I13x", 1) + b"\5\x10" + pack("<IId", 1, 0, 5)
    merged = b"\xb0\1\x10" + pack("<4I", 0, 1, 0, 0)
    sheet = parts["xl/worksheets/1.bin"]
    parts["xl/worksheets/1.bin"] = sheet[:-3] + second_row + sheet[-3:] + merged
    assert table_lines(extract(documents.zipped(parts)))[1:] == ["| a |", "| [merged: a] | 5 |"]
