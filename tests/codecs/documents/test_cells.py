"""Units, formulas and fills."""

import random
from decimal import Decimal
from struct import pack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway_codecs.documents import extract, number_formats
from tests.documents import ART, SHEET, opendocument, relations, workbook
from tests.old_office import xls, xls_record, xlsb


def shown(value, code="General"):
    sheet = f'<sheetData><row r="1"><c r="A1" s="1"><v>{value}</v></c></row></sheetData>'
    return extract(workbook({"S": sheet}, formats=[code])).parts[0].rpartition("1: | ")[2].removesuffix(" |")


@pytest.mark.parametrize(
    ("value", "code", "expected"),
    [
        (1204.567, '"$"#,##0.00', "$1204.567"),
        (-5, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', "-$5"),
        (5, r"#,##0.00\ [$€-407];[Red]\-#,##0.00\ [$€-407]", "5 €"),
        (5, "[$CHF-807] #,##0", "CHF 5"),
        (5, "#,##0.00 USD", "5 USD"),
        (5, "[$-409]0.00", "5"),
        (0.07, "0%", "7%"),
        (0.12345, "0.0%", "12.345%"),
        (12, "0%", "1200%"),
        (7, '0"%"', "7%"),
        (2.5, '0.0 "kg"', "2.5 kg"),
        (2.5, 'General" m²"', "2.5 m²"),
        (1500000, '$0.0,,"M"', "$1500000"),
        (-5, '0" Cr";0" Dr"', "-5"),
        (5551234, '000"-"0000" x"', "5551234"),
        (1, '"Yes";;"No"', "1"),
        (1500, "0.00E+00", "1500"),
        (4, "GENERAL", "4"),
        (4, "Standard", "4"),
        (45352, 'yyyy"年"m"月"', "2024-03-01"),
        (0.5, "hh:mm:ss.00", "12:00:00"),
        (0.5, "[ss].00", "PT12H0M0S"),
    ],
)
def test_a_value_carries_its_unit(value, code, expected):
    assert shown(value, code) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.1 + 0.2, "0.3"),
        ("1234.3600000000001", "1234.36"),
        (1234.56 - 1234.2, "0.36"),
        ("123456789.36000001", "123456789.36"),
        (1 / 3, "0.3333333333333333"),
        (1000000000000.25, "1000000000000.25"),
        (1.000000000001, "1.000000000001"),
        (4000000000000001, "4000000000000001"),
    ],
)
def test_only_noise_is_dropped(value, expected):
    assert shown(value) == expected


def test_any_number_that_a_person_can_type_keeps_its_digits():
    chance = random.Random(1)
    for _ in range(5000):
        typed = Decimal("".join(chance.choices("0001999", k=15))).scaleb(-chance.randrange(18))
        assert Decimal(number_formats.number(float(typed))) == typed


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text('0#,.;%"\\[]$-_* k€E+', max_size=12))
def test_no_format_changes_the_digits(code):
    unit = number_formats.unit(code) or number_formats.Unit()
    assert ("12345.6%" if unit.is_percent else "123.456") in unit.write(123.456)


def after_rows(cells):
    """`cells` has a list of formulas for each row, from B2."""
    rows = "".join(
        f'<row r="{row}">'
        + "".join(
            f'<c r="{column}{row}">{each}<v>1</v></c>' for column, each in zip("BCD", own, strict=False)
        )
        + "</row>"
        for row, own in enumerate(cells, 2)
    )
    return (
        extract(workbook({"S": f"<sheetData>{rows}</sheetData>"})).parts[0].partition("\n\n")[2].splitlines()
    )


def test_a_formula_that_is_filled_in_comes_once_and_its_exception_too():
    cells = [
        [f"<f>{column}{row}*$F$1+LOG10(A$1)</f>".replace("A$", f"{column}$") for column in "AB"]
        for row in range(2, 7)
    ]
    cells[2][0] = "<f>A4*2</f>"
    assert after_rows(cells) == [
        "[Formula in B2:B3, C2:C6, B5:B6: =A2*$F$1+LOG10(A$1)]",
        "[Formula in B4: =A4*2]",
    ]


def test_shared_formulas_and_arrays():
    first, other = '<f t="shared" si="3" ref="B2:C3">_xlfn.CONCAT(A2)</f>', '<f t="shared" si="3"/>'
    cells = [[first, other, '<f t="array" ref="D2:D3">A2:A3*2</f>'], [other, other, ""]]
    assert after_rows(cells) == ["[Formula in B2:C3: =CONCAT(A2)]", "[Formula in D2:D3: =A2:A3*2]"]


@pytest.mark.parametrize(
    "pair", [('"A2"', '"A3"'), ("'Q2'!$A$1", "'Q3'!$A$1"), ("T[Q2]", "T[Q3]"), ("A2", "A2")]
)
def test_formulas_that_only_look_filled_in_are_distinct(pair):
    assert len(after_rows([[f"<f>{each}</f>"] for each in pair])) == 2


def filled(*rows, after=""):
    """A header, then a row of ones for each string: r is red, t a tint of the theme's green and w white."""
    colours = ('rgb="FFFF0000"', 'theme="4" tint="0.8"', 'indexed="9"')
    fills = "".join(
        f'<fill><patternFill patternType="solid"><fgColor {each}/></patternFill></fill>' for each in colours
    )
    styles = "".join(f'<xf fillId="{number}"/>' for number in range(4))
    scheme = '<a:clrScheme><a:accent1><a:srgbClr val="70AD47"/></a:accent1></a:clrScheme>'
    members = {
        "xl/styles.xml": (
            f"<styleSheet {SHEET}><fills><fill/>{fills}</fills><cellXfs>{styles}</cellXfs></styleSheet>"
        ),
        "xl/theme.xml": f"<a:theme {ART}><a:themeElements>{scheme}</a:themeElements></a:theme>",
        "xl/_rels/workbook.xml.rels": relations(
            ("worksheet", "worksheets/sheet1.xml"), ("styles", "styles.xml"), ("theme", "theme.xml")
        ),
    }
    header = '<c s="1" t="inlineStr"><is><t>h</t></is></c>' * 2
    cells = ("".join(f'<c s="{".rtw".index(each)}"><v>1</v></c>' for each in row) for row in rows)
    sheet = "".join(f"<row>{each}</row>" for each in (header, *cells))
    return extract(workbook({"S": f"<sheetData>{sheet}</sheetData>{after}"}, members))


def test_a_fill_that_stands_out_is_named_and_a_headers_is_not():
    assert filled("..", "rr", ".t", "w.", "..").parts[0].splitlines()[2:] == [
        "1: | h | h |",
        "2: | 1 | 1 |",
        "3 (red fill): | 1 | 1 |",
        "4: | 1 | 1 [light green fill] |",
        "5: | 1 | 1 |",
        "6: | 1 | 1 |",
    ]


@pytest.mark.parametrize("rows", [["r.", "r.", "r."], ["tt", ".."] * 4], ids=["a column", "stripes"])
def test_a_fill_that_only_decorates_is_not_named(rows):
    assert "fill" not in filled(*rows).parts[0]


def test_conditional_colours_are_said_to_be_missing():
    assert filled("..").remarks == ()
    assert "conditional formatting" in filled("..", after='<conditionalFormatting sqref="A1"/>').remarks[0]


def test_ods():
    styles = (
        '<number:currency-style style:name="N"><number:currency-symbol>£</number:currency-symbol>'
        '<number:number/></number:currency-style><style:style style:name="money" style:family="table-cell" '
        'style:data-style-name="N"/><style:style style:name="red" style:family="table-cell" '
        'style:parent-style-name="money">'
        '<style:table-cell-properties fo:background-color="#ff0000"/></style:style>'
    )
    rows = "".join(
        f'<table:table-row><table:table-cell {style} office:value-type="currency" office:value="{row}.5"/>'
        f'<table:table-cell table:formula="of:=SUM([.A{row}:.A{row}])" office:value-type="percentage" '
        'office:value="0.07"/></table:table-row>'
        for row, style in enumerate(["", 'table:style-name="red"', ""], 1)
    )
    body = (
        '<table:table table:name="S">'
        f'<table:table-column table:default-cell-style-name="money"/>{rows}</table:table>'
    )
    assert extract(opendocument("spreadsheet", body, styles)).parts[0].splitlines()[2:] == [
        "1: | £1.5 | 7% |",
        "2: | £2.5 [red fill] | 7% |",
        "3: | £3.5 | 7% |",
        "",
        "[Formula in B1:B3: =SUM(A1:A1)]",
    ]


def test_xls_whose_formulas_are_said_to_be_missing():
    code = '0.00" €"'
    shared = xls_record(0x41E, pack("<HHB", 164, len(code), 1) + code.encode("utf-16-le"))
    shared += xls_record(0xE0, pack("<HH16x", 0, 164)) + xls_record(0xE0, pack("<HH13xBH", 0, 9, 4, 10))
    formula = xls_record(0x06, pack("<3Hd6xH", 2, 0, 1, 0.5, 0))
    document = extract(xls([1.5, 2], 9, shared=shared, own=formula))
    assert document.parts[0].splitlines()[2:] == ["1: | 1.5 € |", "2: | 2 € |", "3: | 50% [red fill] |"]
    assert document.remarks == ("Formulas are not given in this format, only their values.",)


def test_xlsb():
    assert extract(xlsb(["a"], 0.07)).parts[0].endswith("1: | a | 7% |")


def test_a_cell_that_does_not_state_its_place_follows_the_one_before():
    sheet = '<sheetData><row><c r="C1"><v>1</v></c><c s="1"><f>C1</f><v>1</v></c></row></sheetData>'
    assert (
        extract(workbook({"S": sheet}, formats=["0%"]))
        .parts[0]
        .endswith("1: | 1 | 100% |\n\n[Formula in D1: =C1]")
    )
