"""SQLite and Parquet. DuckDB's reader of SQLite is a download, so Python's own reads it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import count

import duckdb

from ..types import Damaged
from . import engine
from .model import DEFAULT_TABLE, Database, Source, excerpt

# The two bytes that say a database keeps a write-ahead log, which one in memory cannot.
_JOURNAL_MODE = slice(18, 20)
_STEPS_PER_CHECK = 100_000
_BYTES_PER_CHECK = 5_000
_MIN_CHECKS = 20


def read_parquet(database: Database, data: bytes) -> Iterator[Source]:
    connection = database.connection
    try:
        with engine.as_file(connection, data) as file:
            names = connection.sql(f"FROM read_parquet({file})").columns
            engine.check_width(len(names))
            staged = ", ".join(f"c{index}" for index in range(len(names)))
            connection.execute(f"CREATE TEMP TABLE {engine.STAGING} AS FROM read_parquet({file}) t({staged})")
    except duckdb.OutOfMemoryException:
        raise
    except duckdb.Error:
        raise Damaged("the Parquet file is cut short, corrupt or encrypted") from None
    yield Source(DEFAULT_TABLE, [(name,) for name in names])


def read_sqlite(database: Database, data: bytes) -> Iterator[Source]:
    if data[_JOURNAL_MODE] == b"\2\2":
        data = b"".join((data[: _JOURNAL_MODE.start], b"\1\1", memoryview(data)[_JOURNAL_MODE.stop :]))
        database.remarks.append("Changes that were still in the database's -wal file are not here.")
    with closing(sqlite3.connect(":memory:")) as file:
        file.text_factory = lambda text: text.decode(errors="replace")
        try:
            file.deserialize(data)
            file.executescript("PRAGMA trusted_schema = off; PRAGMA temp_store = memory")
            listed = file.execute(
                "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')"
                " AND name NOT GLOB 'sqlite_*' ORDER BY type, rowid"
            ).fetchall()
        except sqlite3.Error:
            raise Damaged("the database is cut short or corrupt") from None
        for name, kind in listed:
            if kind == "view":
                _limit_steps(file, len(data))
            try:
                rows = file.execute(f"SELECT * FROM {engine.identifier(name)}")
                source = Source(
                    name, [(each[0],) for each in rows.description], "a view" if kind == "view" else ""
                )
                engine.stage_rows(database.connection, source, rows)
            except sqlite3.Error as error:
                database.remarks.append(f"The {kind} {excerpt([name])} is left out: {excerpt([str(error)])}.")
            else:
                yield source


def _limit_steps(file: sqlite3.Connection, size: int) -> None:
    """Bound the work of reading a view, which is a query and need not ever end."""
    checks = count()
    file.set_progress_handler(lambda: next(checks) > _MIN_CHECKS + size // _BYTES_PER_CHECK, _STEPS_PER_CHECK)
