"""No figure is wrong in silence."""

import pytest

from tests.codecs.tables.asking import ask

VALUES = "SELECT string_agg(coalesce(v::VARCHAR, '_'), ' '), typeof(any_value(v)) FROM data"


def column(cells, separator="\t"):
    return f"name{separator}v\n" + "".join(f"r{n}{separator}{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "row"),
    [
        (["9", "10", "-3", "+4"], "9 10 -3 4|BIGINT"),
        (["0.1", ".25", "3"], "0.10 0.25 3.00|DECIMAL(18,2)"),
        (["1e3", "2.5E-1"], "1000.0 0.25|DOUBLE"),
        (["1,204.50", "7"], "1204.50 7.00|DECIMAL(18,2)"),
        (["1.204,5", "7"], "1204.5 7.0|DECIMAL(18,1)"),
        (["1 204,5", "1'000"], "1204.5 1000.0|DECIMAL(18,1)"),
        (["12,34,567", "1,000,000"], "1234567 1000000|BIGINT"),
        (["(15)", "16-", "\u221217", "18"], "-15 -16 -17 18|BIGINT"),
        (["0.125", "1.234"], "0.125 1.234|DECIMAL(18,3)"),
        (["9007199254740993", "1"], "9007199254740993 1|BIGINT"),
        (["12345678901234567890123", "1"], "12345678901234567890123 1|HUGEINT"),
        (["2026-03-04", "2026-12-31"], "2026-03-04 2026-12-31|DATE"),
        (["2026-03-04", "2026-03-04T09:30"], "2026-03-04 00:00:00 2026-03-04 09:30:00|TIMESTAMP"),
        (["31/01/2026", "03/03/2026"], "2026-01-31 2026-03-03|DATE"),
        (["1/31/2026 1:05 PM"], "2026-01-31 13:05:00|TIMESTAMP"),
        (["03.04.2026"], "2026-04-03|DATE"),
        (["2026/3/4"], "2026-03-04|DATE"),
        (["4 Mar 2026", "March 5, 2026"], "2026-03-04 2026-03-05|DATE"),
        (["TRUE", "false"], "true false|BOOLEAN"),
    ],
)
def test_spellings(cells, row):
    assert ask(column(cells), VALUES) == (row, "")


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "20001"],
        ["+351912345678", "+351912345679"],
        ["1" * 40, "2"],
        ["123456789012345678", "1.23457E+17"],
        ["A12", "B13"],
        ["5 kg", "300 g", "7 kg", "2 g"],
        ["$5", "€6", "$7", "€8"],
        ["1", "2", "3", "4", "5a", "6b"],
        ["1.2.3", "1.10.0"],
        ["9:05", "10:00"],
        ["03/04/26", "04/05/26"],
    ],
)
def test_what_a_number_would_change_stays_text_and_says_so_where_it_is_sorted(cells):
    assert ask(column(cells), VALUES) == (f"{' '.join(cells)}|VARCHAR", "")
    if cells[0] != "A12":
        assert "letter by letter" in ask(column(cells), "SELECT max(v) FROM data")[1]


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["1,234", "5,678", "12"], "\t"),
        (["1.234", "5.678"], ";"),
        (["7"] * 500 + ["1.234"] + ["7"] * 500, ";"),
        (["1,234", "1,5", "2.5"], "\t"),
        (["03/04/2026", "05/06/2026"], ","),
        (["13/01/2026", "01/13/2026", "03/04/2026"], ","),
    ],
)
def test_an_ambiguous_column_stays_text(cells, separator):
    row, warnings = ask(column(cells, separator), "SELECT typeof(any_value(v)) FROM data")
    assert row == "VARCHAR"
    assert warnings.startswith("v stays text, as ")


@pytest.mark.parametrize(
    ("data", "row", "warning"),
    [
        (column(["1.234", "12"], ","), "1.234 12.000|DECIMAL(18,3)", "a decimal point, also in '1.234'"),
        (column(["1,234", "1,5"]), "1.234 1.500|DECIMAL(18,3)", "a decimal comma, also in '1,234'"),
        ("price;v\n12,5;1.200\n3,25;7\n", "1200 7|BIGINT", "a decimal comma, also in '1.200'"),
        (column(["03/04/2026", "13/04/2026"]), "2026-04-03 2026-04-13|DATE", "the day first"),
        (
            column(["$1,204.50", "-$3", "($4)", "$-5"]),
            "1204.50 -3.00 -4.00 -5.00|DECIMAL(18,2)",
            "v is in $.",
        ),
        (column(["12,5 EUR", "3 EUR"]), "12.5 3.0|DECIMAL(18,1)", "v is in EUR."),
        (column(["15%", "0"]), "15 0|BIGINT", "v is in %."),
        (column(["2026-03-04T01:00:00+02:00"]), "2026-03-03 23:00:00+00|TIMESTAMP WITH TIME ZONE", "UTC"),
        (column(["1", "2", "A3"]), "1 2 _|BIGINT", "NULL in 1 cell without a number ('A3')"),
        (column(["1", "n/a", "-", "#DIV/0!", "NaN"]), "1 _ _ _ _|BIGINT", "NULL in 4 cells"),
        (column(["2026-02-28", "2026-03-01", "2026-02-30"]), "2026-02-28 2026-03-01 _|DATE", "'2026-02-30'"),
        (column(["Porto", "porto."]), "Porto porto.|VARCHAR", "'Porto' and 'porto.'"),
    ],
)
def test_a_reading_that_could_surprise_is_named(data, row, warning):
    found, warnings = ask(data, VALUES)
    assert found == row
    assert warning in warnings


@pytest.mark.parametrize(
    ("last", "row"),
    [("about 5", "29999|about 5"), ("99999.5", "99999.5|NULL"), ("1,000,000", "1000000|NULL")],
)
def test_one_cell_far_down_counts(last, row):
    data = column([*range(30_000), last, 1])
    text = "max(v_text)" if last.startswith("about") else "NULL"
    assert ask(data, f"SELECT max(v), {text} FROM data")[0] == row


@pytest.mark.parametrize("gap", ["", "n/a"])
def test_a_column_that_is_mostly_empty_gets_its_type(gap):
    assert ask(column([gap] * 1_001 + ["9", "10"] + [gap] * 999), "SELECT max(v) FROM data")[0] == "10"


def test_dates_that_a_sheet_left_as_numbers_are_named():
    row, warnings = ask("name,Date\na,46085\nb,46184\n", "SELECT max(date) FROM data")
    assert (row, warnings) == ("46184", "Date may hold a sheet's dates, as days since 1899-12-30.")


def test_a_warning_comes_with_the_queries_that_read_its_column():
    data = column(["1", "2", "4", "n/a"])
    assert ask(data, "SELECT count(*), max(name) FROM data")[1] == ""
    for sql in ("sum(V)", "*", "#2", "data", "count(COLUMNS('^v$'))"):
        assert "v is NULL in 1 cell" in ask(data, f"SELECT {sql} FROM data")[1]
