import tracemalloc

import pytest

from gateway_codecs import Document
from gateway_codecs.documents import extract
from tests.documents import SHEET, relations, workbook, xlsx

FORMATS = ["0.0", "dd/mm/yy", "dd/mm/yy hh:mm", "[h]:mm", "hh:mm"]


def row(cells, number=1, attributes=""):
    return f'<row r="{number}"{attributes}>{cells}</row>'


def lines_of(rows, members=None, before="", after=""):
    sheet = f"{before}<sheetData>{rows}</sheetData>{after}"
    return extract(workbook({"S": sheet}, members, formats=FORMATS)).parts[0].splitlines()[1:]


def book(settings):
    listed = '<sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets>'
    return {"xl/workbook.xml": f"<workbook {SHEET}>{settings.replace('SHEETS', listed)}</workbook>"}


def test_rows_have_their_numbers():
    part = "[Sheet 1: Sheet1]\nColumns: | A | B |\n1: | a\\|b | 1 |\n3: | c<br>d |"
    assert extract(xlsx([["a|b", 1], [], ["c\nd"]])) == Document((part,), "sheet")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('s="1"><v>3.141592653589793</v>', "3.141592653589793"),
        ("><v>1234567890123456</v>", "1234567890123456"),
        ('s="2"><v>45352</v>', "2024-03-01"),
        ('s="3"><v>45352.75</v>', "2024-03-01T18:00:00"),
        ('s="4"><v>1.5208333333333333</v>', "PT36H30M0S"),
        ('s="4"><v>-0.0625</v>', "-PT1H30M0S"),
        ('s="5"><v>0.375</v>', "09:00:00"),
        ('t="b"><v>0</v>', "FALSE"),
        ('t="e"><f>1/0</f><v>#DIV/0!</v>', "#DIV/0!"),
        ("><f>1-1</f><v>0</v>", "0"),
        ('t="str"><f>""</f><v></v>', ""),
        ("><f>B1&lt;2</f><v></v>", "[Formula without a value]"),
        ("><f>SUM(B:B)</f>", "[Formula without a value]"),
        ('><f t="shared" si="0"/><v />', "[Formula without a value]"),
    ],
)
def test_a_value_is_the_one_that_is_stored(cell, expected):
    assert lines_of(row(f'<c r="A1" {cell}</c><c r="B1"><v>7</v></c>'))[1] == f"1: | {expected} | 7 |"


def test_zeros_that_stand_in_for_every_formula_are_no_values():
    stale, zero = book('SHEETS<calcPr fullCalcOnLoad="1"/>'), '<c r="A1"><f>2+2</f><v>0</v></c>'
    assert lines_of(row(zero), stale)[1] == "1: | [Formula without a value] |"
    assert lines_of(row(f'{zero}<c r="B1"><f>1</f><v>1</v></c>'), stale)[1] == "1: | 0 | 1 |"


def test_dates_that_count_from_1904():
    members = book('<workbookPr date1904="1"/>SHEETS')
    assert lines_of(row('<c r="A1" s="2"><v>43890</v></c>'), members)[1] == "1: | 2024-03-01 |"


def test_what_is_hidden_is_kept_and_marked():
    cells = row('<c r="B2"><v>1</v></c><c r="C2"><v>2</v></c>', 2, ' hidden="1"')
    sheet = f'<cols><col min="3" max="9" hidden="true"/></cols><sheetData>{cells}</sheetData>'
    assert extract(workbook({"Empty": "<sheetData/>", "Kept": sheet}, hidden=["Kept"])).parts == (
        "[Sheet 1: Empty]",
        "[Sheet 2: Kept] [Hidden]\nColumns: | B | C (hidden) |\n2 (hidden): | 1 | 2 |",
    )


def test_a_stray_cell_far_away_costs_nothing():
    rows = row('<c r="A1"><v>1</v></c>') + row('<c r="XFD1048576"><v>2</v></c>', 1048576)
    assert lines_of(rows) == ["Columns: | A | XFD |", "1: | 1 |", "1048576: |  | 2 |"]


def test_comments_links_and_headers():
    comment = '<comment ref="A1" authorId="0"><text><r><t>Sure?</t></r></text></comment>'
    members = {
        "xl/worksheets/_rels/sheet1.xml.rels": relations(
            ("comments", "../c.xml"), ("hyperlink", "https://example.org/")
        ),
        "xl/c.xml": f"<comments {SHEET}><authors><author>Bo</author></authors>"
        f"<commentList>{comment}</commentList></comments>",
    }
    after = '<hyperlinks><hyperlink ref="A1" r:id="r2" xr:uid="{1}" xmlns:xr="a:b"/></hyperlinks>'
    after += "<headerFooter><oddHeader>&amp;C&amp;12R&amp;&amp;D</oddHeader></headerFooter>"
    assert lines_of(row('<c r="A1"><v>1</v></c>'), members, after=after)[2:] == [
        "",
        "[Comment on A1 by Bo: Sure?]",
        "[Link in A1: https://example.org/]",
        "[Header: R&D]",
    ]


def test_a_sheet_whose_tags_have_a_prefix():
    cells = '<x:row r="1" hidden="1"><x:c r="A1"><x:f>1+1</x:f></x:c></x:row>'
    sheet = (
        f"<x:worksheet {SHEET.replace('xmlns=', 'xmlns:x=')}><x:sheetData>{cells}</x:sheetData></x:worksheet>"
    )
    assert lines_of("", {"xl/worksheets/sheet1.xml": sheet})[1] == "1 (hidden): | [Formula without a value] |"


def test_a_raised_number_in_a_shared_or_an_inline_string():
    runs = '<r><t>10</t></r><r><rPr><vertAlign val="superscript"/><sz val="9"/></rPr><t>6</t></r>'
    members = {
        "xl/sharedStrings.xml": f"<sst {SHEET}><si>{runs}</si></sst>",
        "xl/_rels/workbook.xml.rels": relations(
            ("worksheet", "worksheets/sheet1.xml"), ("sharedStrings", "sharedStrings.xml")
        ),
    }
    cells = f'<c r="A1" t="s"><v>0</v></c><c r="B1" t="inlineStr"><is>{runs}</is></c>'
    assert lines_of(row(cells), members)[1] == "1: | 10⁶ | 10⁶ |"


@pytest.mark.parametrize("size", ["1:4", "A:C", ""])
def test_a_stated_size_that_is_no_range_of_cells(size):
    assert lines_of(row('<c r="B1"><v>1</v></c>'), before=f'<dimension ref="{size}"/>')[1] == "1: | 1 |"


def test_an_unknown_state_of_a_sheet():
    [xml] = book("SHEETS").values()
    members = {"xl/workbook.xml": xml.replace("<sheet ", '<sheet state="show" ')}
    assert lines_of(row('<c r="A1"><v>1</v></c>'), members) == ["Columns: | A |", "1: | 1 |"]


def test_a_long_narrow_sheet_takes_little_more_memory_than_its_xml():
    rows = "".join(row(f'<c r="A{number}"><v>1</v></c>', number) for number in range(1, 150_001))
    file = workbook({"S": f"<sheetData>{rows}</sheetData>"})
    extract(xlsx([[1]]))
    tracemalloc.start()
    try:
        [sheet] = extract(file).parts
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert sheet.endswith("\n150000: | 1 |")
    assert peak < 4 * len(rows)
