"""What a query may do, and what its answer and an overview look like."""

import json
import socket

import duckdb
import pytest

from gateway_codecs import CodecError
from gateway_codecs.tables import loading
from tests.codecs.tables.asking import CSV, JSON, answer, ask, overview

ORDERS = "id,city,amount\n" + "".join(f"{n},{('Porto', 'Faro')[n % 2]},{n}.10\n" for n in range(12_000))
NAMES = "Table data (12,000 rows): id BIGINT, city TEXT, amount DECIMAL"


def refusal(sql):
    with pytest.raises(CodecError) as raised:
        answer(ORDERS, sql)
    assert str(raised.value).endswith(NAMES)
    return str(raised.value)


def test_an_overview():
    rows = "0|Porto|0.1\n1|Faro|1.1\n2|Porto|2.1\n…\n11998|Porto|11998.1\n11999|Faro|11999.1"
    assert overview(ORDERS) == f"{NAMES}\n{rows}"


@pytest.mark.parametrize("limit", [0, 100, 1_000, 5_000])
def test_an_overview_of_many_wide_tables_fits_and_names_them_first(limit):
    data = json.dumps({f"t{n}": [{f"field_{m}": "é" * 99 for m in range(30)}] for n in range(12)})
    text = overview(data, JSON, limit)
    assert len(text.encode()) <= limit
    assert limit < 1_000 or "t11 (1 row)" in text


def test_an_answer():
    sql = "SELECT city, sum(amount) AS total FROM data GROUP BY city ORDER BY 2; -- by city"
    assert (
        answer(ORDERS, sql) == "From data (12,000 rows):\ncity|total\nPorto|35994600\nFaro|36000600\n(2 rows)"
    )


def test_cells_cannot_be_taken_for_others():
    sql = "SELECT NULL, 'NULL', '', 'a|b', e'a\\nb', 0.1::DOUBLE + 0.2, 100.00, 1e300, 1 AS a, 2 AS a"
    assert ask(ORDERS, sql)[0] == 'NULL|"NULL"|""|"a|b"|"a\\nb"|0.3|100|1e+300|1|2'


def test_a_long_answer_is_cut_and_gives_its_full_count():
    text = answer(ORDERS, "SELECT id FROM data WHERE city = 'Faro' ORDER BY id DESC", max_bytes=1_000)
    _, _, *rows, last = text.splitlines()
    assert 800 < len(text.encode()) <= 1_000
    assert rows == [str(11_999 - 2 * n) for n in range(len(rows))]
    assert last.startswith(f"Cut: the first {len(rows)} of 6,000 rows.")
    assert answer(ORDERS, "SELECT repeat('é', 9999)", max_bytes=1_000).endswith("é…")


@pytest.mark.parametrize(
    "sql",
    [
        "DESCRIBE data",
        "SUMMARIZE data",
        "SHOW TABLES",
        "SELECT column_name FROM information_schema.columns",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT 2 FROM n) FROM n, range(2), unnest([1])",
        "PIVOT data ON city IN ('Porto') USING count(*) GROUP BY id",
    ],
)
def test_other_ways_to_select(sql):
    assert len(answer(ORDERS, sql).splitlines()) > 2


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT town FROM data", 'Referenced column "town" not found'),
        ("SELECT * FROM orders", "Table with name orders does not exist"),
        ("SELEC 1", "syntax error"),
        ("SELECT city::INT FROM data", "Could not convert string"),
        ("", "one SELECT"),
        ("SELECT '\0'", "one SELECT"),
    ],
)
def test_a_wrong_query_gets_the_message_and_the_names(sql, message):
    assert message in refusal(sql).replace('"orders"', "orders")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1; SELECT 2",
        "DELETE FROM data",
        "WITH gone AS (DELETE FROM data RETURNING *) FROM gone",
        "WITH more AS (INSERT INTO data (id) VALUES (1) RETURNING *) FROM more",
        "CREATE TEMP TABLE kept AS SELECT 1",
        "SET VARIABLE kept = 1",
        "SET enable_external_access = true",
        "PRAGMA version",
        "INSTALL httpfs",
        "LOAD httpfs",
        "ATTACH ':memory:' AS other",
        "COPY data TO '{folder}/out.csv'",
    ],
)
def test_only_one_select_is_taken(sql, tmp_path):
    assert refusal(sql.format(folder=tmp_path)).startswith("sql takes one SELECT")
    assert ask(ORDERS, "SELECT count(*) FROM data")[0] == "12000"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_csv('{file}')",
        "FROM read_text('{file}')",
        "FROM glob('{file}')",
        "FROM read_csv('given://file')",
        "FROM query('FROM duckdb_settings()')",
        "FROM duckdb_settings()",
        "FROM pg_catalog.pg_settings",
        "WITH pg_settings AS (FROM PG_SETTINGS) FROM pg_settings",
        "FROM enable_logging()",
        "SELECT (SELECT current_setting('secret_directory'))",
        "SELECT ('secret_directory').current_setting()",
        "SELECT json_serialize_plan('SELECT 1')",
        "SHOW secret_directory",
    ],
)
def test_files_and_settings_are_refused(sql, tmp_path):
    (file := tmp_path / "other.csv").write_text("a\nprivate\n")
    assert refusal(sql.format(file=file)).startswith("A query can read only this file's tables")


def test_a_file_cannot_stand_for_a_table(tmp_path):
    (file := tmp_path / "other.csv").write_text("a\nprivate\n")
    assert "private" not in refusal(f"FROM '{file}'").replace(str(file), "")


def test_a_name_that_could_be_a_setting_shows_only_the_table():
    data = json.dumps({"secret_directory": [{"a": 1}]})
    assert "stored_secrets" not in answer(data, "SHOW secret_directory", JSON)


def test_the_engine_itself_is_locked(tmp_path):
    (file := tmp_path / "other.csv").write_text("a\n1\n")
    connection = loading.load(ORDERS.encode(), CSV).connection
    for sql in (
        f"FROM read_csv('{file}')",
        "LOAD httpfs",
        "SET enable_external_access = true",
        "SET threads = 1",
    ):
        with pytest.raises(duckdb.Error, match=r"disabled|locked"):
            connection.execute(sql)


def test_no_address_is_read():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.csv"
        refusal(f"FROM '{address}'")
        refusal(f"FROM read_csv('{address}')")
        with pytest.raises(BlockingIOError):
            server.accept()


def test_nothing_of_another_file_or_query_remains():
    other = json.dumps({"salaries": [{"pay": 1}]})
    assert ask(other, "SELECT pay FROM salaries", JSON)[0] == "1"
    assert "does not exist" in refusal("FROM salaries")
    assert ask(ORDERS, "SELECT list(table_name) FROM information_schema.tables")[0] == "[data]"
    draws = set()
    for _ in range(2):
        answer(ORDERS, "SELECT setseed(0.5)")
        draws.add(ask(ORDERS, "SELECT random()")[0])
    assert len(draws) == 2


def test_a_second_query_does_not_load_the_file_again():
    assert loading.load(ORDERS.encode(), CSV) is loading.load(ORDERS.encode(), CSV)
