"""Workbooks, SQLite and Parquet. Their bytes decide, whatever the label."""

import io
import sqlite3
import zipfile
from contextlib import closing

import duckdb
import pytest
import python_calamine

from gateway_codecs import Damaged, TooLarge, labels
from tests import documents, old_office
from tests.codecs.tables.asking import answer, ask, overview

UNKNOWN = labels.UNKNOWN_TYPE


def sheet(*rows, after=""):
    def cell(value):
        if isinstance(value, str):
            return value if value.startswith("<") else f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return "<c/>" if value is None else f"<c><v>{value}</v></c>"

    cells = "".join(f'<row r="{n}">{"".join(map(cell, row))}</row>' for n, row in enumerate(rows, 1))
    return f"<sheetData>{cells}</sheetData>{after}"


def sqlite(folder, script):
    with closing(sqlite3.connect(folder / "file.db")) as connection:
        connection.executescript(script)
    return (folder / "file.db").read_bytes()


def test_each_sheet_has_its_name_and_data_is_the_first():
    orders = sheet(["Orders"], [], ["city", "n"], ["Porto", 1.125], ["Faro", 10], ["Total", 11.125])
    rates = sheet(["city", "rate"], ["Porto", 2], ["Faro", 3])
    data = documents.workbook(
        {"Empty": "<sheetData/>", "Q1 orders": orders, "Rates": rates}, hidden=["Rates"]
    )
    assert answer(data, "SELECT sum(n * rate) AS due FROM data JOIN rates USING (city)", UNKNOWN) == (
        'From "Q1 orders" (also data, 2 rows) and Rates (a hidden sheet, 2 rows):\n'
        "Warning: In \"Q1 orders\": Left out above the table, 1 row: 'Orders'.\n"
        "Warning: In \"Q1 orders\": The last row is a total, and is left out: 'Total, 11.125'.\n"
        "due\n32.25"
    )


def test_a_query_sees_stored_values():
    row = ['<c s="1"><v>0.1234</v></c>', '<c s="2"><v>46085</v></c>', '<c s="3"><v>1204.567</v></c>', "007"]
    data = documents.workbook(
        {"S": sheet(["share", "day", "price", "code"], row)}, formats=["0%", "dd/mm/yyyy", '"$"#,##0']
    )
    assert ask(data, "FROM data", labels.XLSX) == ("0.1234|2026-03-04|1204.567|007", "")


def test_errors_merged_labels_and_missing_results_are_named():
    merged = '<mergeCells><mergeCell ref="A2:A4"/></mergeCells>'
    rows = [["North", 1], [None, 2], [None, '<c t="e"><v>#DIV/0!</v></c>'], ["South", "<c><f>B2*2</f></c>"]]
    data = documents.workbook({"S": sheet(["region", "n"], *rows, after=merged)})
    row, warnings = ask(data, "SELECT sum(n), max(n_text) FROM data WHERE region = 'North'", UNKNOWN)
    assert row == "3|#DIV/0!"
    assert all(words in warnings for words in ("without their results", "merged", "NULL in 1 cell"))


def test_merged_cells_that_leave_nulls_below_the_header_are_named():
    merged = "".join(f'<mergeCell ref="{each}"/>' for each in ("A1:C1", "B3:C3", "A4:A5"))
    rows = [["Rota"], ["hours", "mon", "tue"], [4, "Farah"], [8, "Greg", "Ivy"], [None, "Tess", "Uma"]]
    data = documents.workbook({"S": sheet(*rows, after=f"<mergeCells>{merged}</mergeCells>")})
    row, warnings = ask(data, "SELECT sum(hours), count(tue) FROM data", UNKNOWN)
    assert row == "12|2"
    assert "NULL in the rest: B3:C3, A4:A5." in warnings


def test_a_workbook_with_a_bad_deflate_stream_is_damaged():
    data, name = documents.xlsx([["a"], [1]]), "xl/worksheets/sheet1.xml"
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        start = package.getinfo(name).header_offset + 30 + len(name)
    with pytest.raises(Damaged, match="corrupt"):
        overview(data[:start] + b"\xff" + data[start + 1 :], UNKNOWN)


def test_a_workbook_that_unpacks_to_too_much_is_refused():
    with pytest.raises(TooLarge, match="would unpack"):
        overview(documents.workbook({"S": sheet(["a"], [1], after=" " * 21_000_000)}), UNKNOWN)


def test_a_panic_of_calamine_means_a_damaged_workbook(monkeypatch):
    class Panicking:
        @staticmethod
        def from_filelike(file):
            raise type("PanicException", (BaseException,), {})

    monkeypatch.setattr(python_calamine, "CalamineWorkbook", Panicking)
    with pytest.raises(Damaged, match="corrupt"):
        overview(documents.xlsx([["panic"], [1]]), UNKNOWN)


def test_formulas_with_results_need_no_warning():
    rows = [["a", "<c><f>1+1</f><v>2</v></c>"], ['<c t="str"><f>""</f><v></v></c>', 5]]
    data = documents.workbook({"S": sheet(["name", "n"], *rows)})
    assert ask(data, "SELECT sum(n) FROM data", UNKNOWN) == ("7", "")


def test_the_other_workbook_formats():
    cells = (
        '<table:table-cell office:value-type="string"><text:p>n</text:p></table:table-cell>',
        '<table:table-cell office:value-type="float" office:value="2.5"/>',
    )
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in cells)
    ods = documents.opendocument("spreadsheet", f'<table:table table:name="Open">{rows}</table:table>')
    assert ask(ods, "SELECT n FROM Open", UNKNOWN)[0] == "2.5"
    assert ask(old_office.xls([1.5, 2, 40], 1), "SELECT sum(column1) FROM Old", UNKNOWN)[0] == "43.5"
    with zipfile.ZipFile(io.BytesIO(old_office.xlsb(["name"]))) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    parts["xl/worksheets/1.bin"] += b"\x82\x01\x00"  # the end of the sheet
    assert overview(documents.zipped(parts), UNKNOWN).endswith("0 rows): name TEXT")
    with pytest.raises(Damaged, match="needs a password"):
        overview(old_office.xls([1], 1, is_locked=True), UNKNOWN)


def test_sqlite(tmp_path):
    data = sqlite(
        tmp_path,
        """
        PRAGMA journal_mode = wal;
        CREATE TABLE orders (id INTEGER PRIMARY KEY AUTOINCREMENT, amount, note TEXT, photo BLOB);
        INSERT INTO orders VALUES (1, 9, '', x'00ff'), (2, '10.5', NULL, zeroblob(99)), (3, 'n/a', 'a', NULL);
        CREATE TABLE "no rows" (a);
        CREATE VIEW early AS SELECT id FROM orders WHERE id < 3;
        CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n)
            SELECT max(i) FROM n;
        """,
    )
    row, warnings = ask(data, "SELECT max(amount), count(note), list(photo) FROM data", UNKNOWN)
    assert row == "10.5|2|[00ff, '[99 bytes]', NULL]"
    assert all(words in warnings for words in ("-wal", "'endless' is left out", "amount is NULL in 1 cell"))
    assert ask(data, "SELECT sum(id) FROM early", UNKNOWN)[0] == "3"
    assert 'Table "no rows" (0 rows)' in overview(data, UNKNOWN)


def parquet(folder):
    rows = (
        "SELECT range::INT AS n, range::TEXT AS digits, [n] AS list, to_timestamp(n) AS seen FROM range(11)"
    )
    duckdb.connect().sql(rows).write_parquet(str(folder / "file.parquet"))
    return (folder / "file.parquet").read_bytes()


def test_parquet(tmp_path):
    sql = "SELECT sum(n), max(digits), max(list[1]), max(seen) FROM data"
    assert ask(parquet(tmp_path), sql, UNKNOWN) == ("55|10|10|1970-01-01 00:00:10+00", "")


def test_a_file_that_is_cut_short_is_called_that(tmp_path):
    database = sqlite(tmp_path, "CREATE TABLE t AS SELECT zeroblob(20000) AS a")
    for data in (parquet(tmp_path), database, documents.xlsx([["a"], [1]])):
        with pytest.raises(Damaged, match="cut short"):
            overview(data[: len(data) // 2], labels.XLSX)
