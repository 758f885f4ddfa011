import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway_codecs.documents import exponents, extract
from tests.old_office import DELETED, RAISED, doc, xls, xlsb

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=100)
MINUS, DASH = "\N{MINUS SIGN}", "\N{EN DASH}"


@pytest.mark.parametrize(
    ("raised", "encoding", "expected"),
    [
        ("6", "cp1252", "⁶"),
        (f"{DASH}12", "cp1252", "⁻¹²"),
        (f"{DASH}12", "utf-16-le", "⁻¹²"),
        (f"{MINUS}3", "utf-16-le", "⁻³"),
        ("(a)", "cp1252", "(a)"),
        ("n+1", "cp1252", "n+1"),
        ("1, 2", "utf-16-le", "¹, ²"),
        ('\x13 HYPERLINK "http://a.test/10-2" \x1412\x15', "cp1252", "[¹²](http://a.test/10-2)"),
        ("жзd", "utf-16-le", "жзd"),
    ],
)
def test_a_doc(raised, encoding, expected):
    file = doc("x 106 or 10", raised, mark=RAISED, encoding=encoding)
    assert extract(file).parts == (f"x 106 or 10{expected}",)


@pytest.mark.parametrize("colour", [RAISED, DELETED])
def test_a_value_that_looks_like_a_property_is_none(colour):
    assert extract(doc("In ", "2024", mark=b"\x70\x68" + colour + b"\0")).parts == ("In 2024",)


@SEEDED
@given(st.lists(st.tuples(st.text("xЖé1", min_size=1), st.integers(0, 99)), max_size=8), st.integers(1, 30))
def test_an_xls_wherever_its_records_end(cells, room):
    strings = [(text, str(number), ";7") for text, number in cells]
    rows = extract(xls([1], 50, strings=strings, room=room)).parts[0].splitlines()[2:]
    raised = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
    expected = [f"{text}{number.translate(raised)};7" for text, number, _ in strings]
    assert [row.split("|")[2].strip() for row in rows[: len(cells)]] == expected


def test_an_xlsb():
    pieces = ("106 is not 10", "6", " nor 1", "st", "." * 100 + "5", f"{MINUS}1")
    assert extract(xlsb(pieces)).parts == (
        f"[Sheet 1: New]\nColumns: | A |\n1: | 106 is not 10⁶ nor 1st{'.' * 100}5⁻¹ |",
    )


@SEEDED
@given(st.binary(max_size=60), st.integers(0, 60))
def test_any_bytes_keep_their_length(strings, cut):
    font = bytes(8) + b"\1\0"
    records = [slice(0, cut), slice(cut, 60)]
    assert len(exponents.masked_xls(strings, [font], records)) == len(strings)
    assert len(exponents.raised_xlsb(b"\x13\x3c\1" + strings, b"\x2b\x08" + font[2:])) == 3 + len(strings)
