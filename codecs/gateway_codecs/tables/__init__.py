"""Overviews of tables, and SQL on them, through DuckDB. Cells reach it as text, and get their types there.

    loading       picks a file's reader, and keeps the last file for the next query
      delimited   CSV and TSV
      workbooks   xlsx, xlsb, xls and ods
      databases   SQLite and Parquet
      records     JSON and JSON Lines; `shape` describes what in them is no table
    header        where a table that a person laid out begins
    footer        where it ends
    columns       each column's type, by the `formats` that its values may have
    building      the finished table
    guard         what a query may do
    writing       the text that the model gets

`engine` is DuckDB itself, and `model` has the values that the others pass on.
"""

import os

# DuckDB's allocator reads this as it loads. By default it keeps the address space that it has freed, which
# counts against a worker's cap on memory, so one large query would leave no room for the next picture.
os.environ.setdefault("DUCKDB_JE_MALLOC_CONF", "retain:false,dirty_decay_ms:0,muzzy_decay_ms:0")

from . import guard, loading, writing
from .engine import memory_errors


def overview(data: bytes, label: str, max_bytes: int) -> str:
    """Each table's name, size, columns, warnings, and first and last rows. For JSON, also its shape."""
    with memory_errors():
        return writing.overview(loading.load(data, label), max_bytes)


def query(data: bytes, sql: str, label: str, max_bytes: int) -> str:
    """The rows of one SELECT, with the tables that it read and the warnings that bear on it.

    Unlike other errors of this library, that of a wrong query may quote the file. It is not for a log.
    """
    with memory_errors():
        database = loading.load(data, label)
        with guard.session(database, sql, max_bytes) as (result, usage):
            return writing.answer(database, result, usage, max_bytes)
