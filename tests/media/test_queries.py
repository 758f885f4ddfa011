"""`sql`, on tables however they came."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from tests import documents
from tests.containers import zipped
from tests.harness import stored_uris
from tests.media.model import read_stored, texts, under, words
from tests.samples import blob, text

ROWS = [[n, ("Porto", "Faro", "Braga")[n % 3], "refunded" if n % 10 == 0 else "paid"] for n in range(12_000)]
NAMES = ["id", "city", "status"]
CSV = "".join(",".join(map(str, row)) + "\n" for row in (NAMES, *ROWS))
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
QUESTION = "SELECT count(*) AS n FROM data WHERE city = 'Porto' AND status = 'refunded'"


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE orders (id, city, status)")
        connection.executemany("INSERT INTO orders VALUES (?, ?, ?)", ROWS)
        connection.commit()
        return connection.serialize()


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with under(tmp_path_factory.mktemp("queries"), "openai", "limits.transcode_seconds=8") as gateway:
        yield gateway


FILES = {
    "csv": lambda: blob(CSV.encode(), "text/csv"),
    "unlabelled csv": lambda: blob(CSV.replace(",", ";").encode("utf-16"), None),
    "compressed csv": lambda: blob(gzip.compress(CSV.encode()), None, "file:///orders.csv.gz"),
    "xlsx": lambda: blob(documents.xlsx([NAMES, *ROWS]), None),
    "json": lambda: blob(json.dumps({"page": 1, "orders": RECORDS}).encode(), "application/json"),
    "json lines": lambda: blob("".join(json.dumps(each) + "\n" for each in RECORDS).encode(), None),
    "sqlite": lambda: blob(database(), None),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_gives_its_overview_and_an_exact_count(gateway, kind):
    note, overview = texts(gateway.blocks(FILES[kind]()))
    assert "sql" in note and len(note + overview) < 3000
    assert all(each in overview for each in ("12,000 rows", "city", "11999"))
    assert words(read_stored(gateway, *stored_uris(note), sql=QUESTION)).endswith("n\n400")


@pytest.mark.parametrize("sent", [CSV, json.dumps(RECORDS)], ids=["csv", "json"])
def test_the_servers_own_long_text_can_be_queried(gateway, sent):
    [uri] = stored_uris(gateway.blocks(text(sent)))
    assert words(read_stored(gateway, uri, sql=QUESTION)).endswith("n\n400")


def test_a_member_can_be_queried_and_a_small_table_offers_it(gateway):
    [uri] = stored_uris(gateway.blocks(blob(zipped({"orders.csv": CSV.encode()}), None)))
    assert words(read_stored(gateway, uri, member="orders.csv", sql=QUESTION)).endswith("n\n400")
    note, whole = texts(gateway.blocks(blob(CSV[:5000].encode(), "text/csv")))
    assert whole == CSV[:5000] and "with sql" in note


def test_a_query_is_refused_or_stopped_and_the_next_one_works(gateway, tmp_path):
    (secret := tmp_path / "secret.csv").write_text("word\nhunter2\n")
    [uri] = stored_uris(gateway.blocks(blob(CSV.encode(), "text/csv")))
    for sql in (
        f"SELECT * FROM read_csv('{secret.as_posix()}')",
        f"COPY data TO '{(tmp_path / 'out.csv').as_posix()}'",
        "SELECT town FROM data",
        "SELECT sum(a.id * b.id * c.id) FROM data a, data b, data c",
    ):
        result = read_stored(gateway, uri, sql=sql)
        assert result["isError"] and "hunter2" not in words(result)
        assert "town" not in sql or "city" in words(result)
        assert words(read_stored(gateway, uri, sql=QUESTION.replace("AS n", f"AS n{len(sql)}"))).endswith(
            "\n400"
        )
    assert not (tmp_path / "out.csv").exists() and "town" not in gateway.log
