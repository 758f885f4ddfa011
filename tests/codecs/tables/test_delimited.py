"""A table as people save it gives the figures of a clean one."""

import csv
import io
import random
from decimal import Decimal

import pytest

from gateway_codecs import TooLarge, Unsupported
from tests.codecs.tables.asking import CSV, PLAIN, answer, ask, overview

HEADER = "id,city,amount\n"
ROWS = "1,Porto,1204.50\n2,Köln,99.95\n3,Porto,-15.25\n4,Faro,23000\n"
CLEAN = HEADER + ROWS
FIGURES = "SELECT sum(amount), max(amount), count(*), count(*) FILTER (city = 'Köln') FROM data"
RIGHT = "24289.2|23000|4|1"


@pytest.mark.parametrize("label", [CSV, PLAIN, "application/octet-stream", "application/vnd.ms-excel"])
@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.rstrip(),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ")),
        *(
            CLEAN.replace("\n", end)
            for end in ("\r\n", "\r", ",\n", "\n\n", "\n,,\n", "\n\u2003,\u00a0,\n", "\t\n")
        ),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("ö", "o\u0308"),
        CLEAN.upper().replace("KÖLN", "Köln"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        *(CLEAN.replace("Köln", cell) for cell in ("Köln ", '" Köln"', "Köln\u00a0", "\tKöln")),
        "sep=;\n" + CLEAN.replace(",", ";"),
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_the_same_table_gives_the_same_figures_without_a_warning(data, label):
    assert ask(data, FIGURES, label) == (RIGHT, "")


def test_a_charset_is_taken_from_the_label_or_named_as_a_guess():
    data = CLEAN.encode("cp1252")
    assert ask(data, FIGURES, "text/csv; charset=windows-1252") == (RIGHT, "")
    assert ask(data, FIGURES) == (RIGHT, "The charset is a guess (cp1252), so some letters may be wrong.")


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        ("Orders of March\n\n" + CLEAN, "above the table, 1 row: 'Orders of March'"),
        ("Orders,,\n,,\n" + CLEAN, "above the table, 1 row"),
        ("Exported,2026-03-01\nBy,Ann\n" + CLEAN, "above the table, 2 rows"),
        ("Shop,North,Open\n\n" + CLEAN, "above the table, 1 row"),
        ("Who,Who,Money\n" + CLEAN, "above the table, 1 row"),
        (HEADER + "-,,EUR\n" + ROWS, "as units: '-, EUR'"),
        (CLEAN + "Total,,24289.20\n", "is a total, and is left out"),
        (CLEAN + "10,Gesamt,24289.21\n", "is a total, and is left out"),
        (CLEAN + ",,24289.20\n", "is a total, and is left out"),
        (CLEAN + "Everything,,24289.20\n\nSource: our shop\n", "is a total, and is left out"),
        (CLEAN + "* before tax\n", "as notes: '* before tax'"),
        (CLEAN.replace("3,P", HEADER + "3,P"), "1 repeat of the header"),
        (CLEAN.replace("Faro", '"Faro'), "quotes do not pair up"),
        (CLEAN.replace("99.95", "99.95,extra"), "More cells than the header has names in 1 row"),
    ],
)
def test_what_is_no_data_is_left_out_and_named(data, warning):
    row, warnings = ask(data, FIGURES)
    assert row == RIGHT
    assert warning in warnings
    assert warning in overview(data)


@pytest.mark.parametrize(
    ("data", "row", "warning"),
    [
        ("name,n\na,1\nb,2\nc,3\n", "6|3", ""),
        ("name,n\na,1\nb,2\nc,3\nd,6\n", "12|4", "may be a total: 'd, 6'"),
        ("name,tag,n\na,x,1\nb,y,2\nc,z,3\nd,,6\n", "12|4", "may be a total"),
        ("name,n,m\na,1,1\nb,2,1\nSouth,,\nc,4,1\n", "7|4", "without any number: 1 row, such as 'South'"),
        ("name,n\na,1\nb,2\nTotal,70\n", "73|3", "labelled as a total: 1 row"),
        ("name,n\na,1\nb,2\nSubtotal,3\nc,4\nGrand total,7\n", "10|4", "labelled as a total: 1 row"),
    ],
)
def test_a_row_that_is_not_plainly_the_total_stays(data, row, warning):
    found, warnings = ask(data, "SELECT sum(n), count(*) FROM data")
    assert found == row
    assert warning in warnings if warning else not warnings


@pytest.mark.parametrize(
    ("data", "start"),
    [
        (ROWS, "(4 rows): column1 BIGINT, column2 TEXT, column3 DECIMAL\nWarning: No header"),
        ("land,2024,2025\nPT,1.5,2\nDE,3,4\n", '(2 rows): land TEXT, "2024" DECIMAL, "2025" BIGINT'),
        ("0,1,2\n7,5,3\n9,8,1\n", '(2 rows): "0" BIGINT'),
        (",name,city\n0,Ann,Porto\n1,Bo,Faro\n", "(2 rows): column1 BIGINT, name TEXT"),
        ("name,city\nAnn,Porto\nBo,Faro\n", "(2 rows): name TEXT, city TEXT"),
        ('a,A,"b\nc",order\n1,2,3,4\n', '(1 row): a BIGINT, A_2 BIGINT, "b c" BIGINT, "order" BIGINT'),
        (",Buy,,Sell,\nday,n,sum,n,sum\nMo,1,2,3,4\nTu,5,6,7,8\n", '(2 rows): day TEXT, "Buy n" BIGINT'),
        ("price\n1,5\n22,75\n", "(2 rows): price DECIMAL\n1.5\n22.75"),
        ("name\nAnn\nBo\n", "(2 rows): name TEXT"),
        ("Ann,Porto\nBo,Porto\nCy,Faro\n", "(3 rows): column1 TEXT"),
        ('"Sales\n' + HEADER + ROWS * 500, "(2,000 rows): id BIGINT"),
        (HEADER, "(0 rows): id TEXT"),
    ],
)
def test_headers(data, start):
    assert overview(data).startswith(f"Table data {start}")


def test_rows_far_down_may_be_ragged_or_huge():
    data = HEADER + ROWS * 100 + f"5,{'x' * 3_000_000},1\n6,Braga\n7,Porto, PT,2\n"
    row, warnings = ask(data, "SELECT count(*), max(length(city)), max(column4) FROM data")
    assert row == "403|3000000|2"
    assert "Too few cells in 1 row" in warnings
    assert "More cells than the header has names in 1 row" in warnings


@pytest.mark.parametrize(
    "text",
    [
        "",
        "One line, and no more.",
        "First, we went home.\nThen, we slept.\nLater, we woke up.\nAt last, we ate.\n",
        "".join(f"2026-03-04 12:00:0{n},123 INFO started job {n}\n" for n in range(9)),
        "".join(f"[2026-03-04 12:00:0{n}] took {n} ms, status ok\n" for n in range(9)),
        "".join(f"{n}\tprint({n})\n" for n in range(9)),
        "".join(f"let a{n} = f({n}, 2);\n" for n in range(9)),
        "<!DOCTYPE html><html>\n" + "a,b\n1,2\n" * 9,
        "\x01\x02\x03" * 99,
    ],
)
def test_other_text_is_no_table(text):
    with pytest.raises(Unsupported, match="no table"):
        overview(text, PLAIN)


@pytest.mark.parametrize("seed", range(40))
def test_any_cells_are_read_or_refused(seed):
    chance = random.Random(seed)
    cells = [
        "a",
        "Total",
        "1",
        "1,5",
        "1.234",
        "n/a",
        "",
        " ",
        "\u2003",
        '"',
        "$5",
        "03/04/2026",
        "\0",
        "5 {}",
    ]
    rows = [chance.choices(cells, k=chance.randint(0, 3)) for _ in range(chance.randint(1, 8))]
    try:
        assert overview("\n".join(map(";".join, rows))).startswith("Table data (")
    except Unsupported:
        assert not any(cell.strip('"\u2003 ') for row in rows for cell in row)


def test_too_many_columns_are_refused():
    with pytest.raises(TooLarge, match="2,000 columns"):
        answer("a," * 2_001 + "\n" + "1," * 2_001, "FROM data")


@pytest.mark.parametrize("seed", range(25))
def test_any_way_to_save_a_table_gives_its_sum(seed):
    chance = random.Random(seed)
    point, mark = chance.choice([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\u00a0")])
    amounts = [Decimal(chance.randint(-(10**8), 10**8)).scaleb(-2) for _ in range(chance.randint(3, 150))]

    def quoted(amount):
        return f"{amount:,}".translate({ord(","): mark, ord("."): point})

    words = ["Porto", 'The "Inn"', "a,b;c|d", "two\nlines", "Köln"]
    rows = [[chance.choice(words), quoted(amount), f"{n:04}"] for n, amount in enumerate(amounts)]
    rows.insert(chance.randrange(len(rows)), [])
    above = chance.choice([[], [["Report"], []], [["Report", "", ""]]])
    below = chance.choice([[], [["Total", quoted(sum(amounts)), ""]]])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=chance.choice(",;\t|"),
        lineterminator=chance.choice(["\n", "\r\n"]),
        quoting=chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    ).writerows([*above, ["name", "amount", "code"], *rows, *below])
    row, _ = ask(text.getvalue(), "SELECT sum(amount), max(amount), count(*), min(code) FROM data")
    total, most, count, code = row.split("|")
    assert (Decimal(total), Decimal(most), int(count), code) == (
        sum(amounts),
        max(amounts),
        len(amounts),
        "0000",
    )


def test_versions_keep_their_text_and_amounts_need_none():
    rows = "".join(f"1.{n % 12},{n}.50,{n / 4}\n" for n in range(600))
    table = f"version,price,share\n{rows}"
    row, warnings = ask(table, "SELECT count(DISTINCT version_text), max(version) FROM data")
    assert row == "12|1.9" and "(1.10 is 1.1); version_text is the text" in warnings
    assert "_text" not in overview(table).replace("version_text", "")


def test_each_row_that_is_left_out_is_quoted():
    _, warnings = ask("Sales;\nAs of today;\n;\ncity;n\na;1\nb;2\nc;4\nd;9\n", "SELECT sum(n) FROM data")
    assert warnings == "Left out above the table, 2 rows: 'Sales', 'As of today'."
