"""DuckDB: how it is opened, given bytes and locked. It touches no file, so it works in a confined worker."""

import datetime
import functools
import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection
from fsspec import AbstractFileSystem

from ..types import TooLarge
from .model import Source

STAGING = "temp.staging"
MAX_COLUMNS = 2_000
_MAX_THREADS = 4
_LINE_BYTES = 2_000_000
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
    "threads": min(os.cpu_count() or 1, _MAX_THREADS),
    "async_threads": 0,
}


class _OneFile(AbstractFileSystem):  # type: ignore[misc]
    """Bytes in memory, which DuckDB reads as a file on any platform."""

    protocol = "given"
    cachable = False
    data = b""  # not an argument, since fsspec hashes those

    def _open(self, path: str, *_: object, **__: object) -> io.BytesIO:
        return io.BytesIO(self.data)

    def info(self, path: str, **_: object) -> dict[str, object]:
        return {"name": path, "size": len(self.data), "type": "file"}

    def modified(self, path: str) -> datetime.datetime:
        return datetime.datetime(2000, 1, 1, tzinfo=datetime.UTC)


def connect() -> DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS)
    connection.execute("SET disabled_filesystems = 'LocalFileSystem'; SET GLOBAL TimeZone = 'UTC'")
    return connection


def lock(connection: DuckDBPyConnection) -> None:
    connection.execute("SET enable_external_access = false; SET lock_configuration = true")


@contextmanager
def memory_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise MemoryError from None


@contextmanager
def as_file(connection: DuckDBPyConnection, data: bytes) -> Iterator[str]:
    """The SQL for the name of a file that holds the data."""
    files = _OneFile()
    files.data = data
    connection.register_filesystem(files)
    try:
        yield f"'{files.protocol}://file'"
    finally:
        connection.unregister_filesystem(files.protocol)
        files.data = b""


@functools.cache
def keywords() -> frozenset[str]:
    """The words that need quotes to be a name."""
    with connect() as connection:
        found = connection.sql(
            "SELECT keyword_name FROM duckdb_keywords()"
            " WHERE keyword_category IN ('reserved', 'type_function')"
        )
        return frozenset(word for [word] in found.fetchall())


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Quote text for SQL. Binding a value instead makes DuckDB import pandas where it is installed."""
    return "'" + text.replace("'", "''") + "'"


def trimmed(cell: str) -> str:
    """SQL for a cell without the space around it, or NULL if that is all. Only the slower trim takes tabs."""
    return (
        f"CASE WHEN {cell} < '!' OR suffix({cell}, '\t') OR {cell} >= '\u00a0'"
        f" THEN nullif(trim(trim({cell}, ' \t\r\n')), '') ELSE trim({cell}) END"
    )


def one_row(connection: DuckDBPyConnection, sql: str) -> tuple[Any, ...]:
    return connection.execute(sql).fetchall()[0]


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise TooLarge(f"a table has more than {MAX_COLUMNS:,} columns")


def stage_csv(
    connection: DuckDBPyConnection, source: Source, data: bytes, separator: str, line_bytes: int = 0
) -> None:
    """Load rows that follow RFC 4180 and have one cell for each column. Any other is an engine error."""
    check_width(len(source.paths))
    names = [f"c{index}" for index in range(len(source.paths))]
    is_trimmed = source.is_grid and _may_be_padded(data, separator)
    cells = [f"{trimmed(name)} AS {name}" for name in names] if is_trimmed else names
    line_bytes = max(line_bytes, _LINE_BYTES)
    with as_file(connection, data) as file:
        connection.execute(
            f"CREATE OR REPLACE TEMP TABLE {STAGING} AS SELECT {', '.join(cells)} FROM read_csv({file},"
            f" columns = {dict.fromkeys(names, 'VARCHAR')}, delim = {literal(separator)}, quote = '\"',"
            " escape = '\"', header = false, auto_detect = false, strict_mode = true,"
            f" allow_quoted_nulls = {source.is_grid}, max_line_size = {line_bytes},"
            f" buffer_size = {2 * line_bytes})"
        )
    if source.is_grid:
        connection.execute(f"DELETE FROM {STAGING} WHERE coalesce({', '.join(names)}) IS NULL")


def _may_be_padded(data: bytes, separator: str) -> bool:
    """Whether a space touches the edge of a cell. Looking costs a fraction of what trimming each does."""
    edges = f'"\r\n{separator}'.encode()
    plain = data.translate(bytes.maketrans(b"\t" + edges, b" " + b"\n" * len(edges)))
    return (
        plain.startswith(b" ")
        or plain.endswith(b" ")
        or (b" " in plain and (b" \n" in plain or b"\n " in plain))
        or any(space[-1:] in data and space in data for space in ("\u00a0".encode(), "\u3000".encode()))
    )


def stage_rows(connection: DuckDBPyConnection, source: Source, rows: Iterable[Sequence[Any]]) -> None:
    """Load Python values, one for each column. As CSV they load many times quicker than by INSERT."""
    check_width(len(source.paths))
    text, longest = io.BytesIO(), 0
    undecided = list(range(len(source.paths)))
    for row in rows:
        cells = [_CSV_CELLS.get(type(value), _other_cell)(value) for value in row]
        longest = max(longest, text.write(f"{','.join(cells)}\n".encode()))
        for index in undecided:
            if type(row[index]) is float and not row[index].is_integer():
                source.stored_fractions.add(index)
                undecided = [each for each in undecided if each != index]
    stage_csv(connection, source, text.getvalue(), ",", longest + 1)


def cell_text(value: object) -> str:
    """A stored value as the staging table holds it."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return repr(value).removesuffix(".0")
        case bytes():
            return value.hex() if len(value) <= 32 else f"[{len(value)} bytes]"
        case datetime.timedelta():
            return f"{value.total_seconds():.3f}".rstrip("0").removesuffix(".") + " s"
    return str(getattr(value, "value", value))  # a sheet's error, such as #DIV/0!, has a `value`


def _other_cell(value: object) -> str:
    return identifier(cell_text(value))


_CSV_CELLS: dict[type, Callable[[Any], str]] = {
    type(None): lambda _: "",
    int: str,
    float: lambda number: repr(number).removesuffix(".0"),
    str: identifier,  # CSV quotes a cell as SQL quotes a name
}
