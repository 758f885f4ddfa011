"""Pick a file's reader by its bytes, and keep the last file for the next query."""

import codecs
import hashlib
from collections.abc import Iterator

from .. import charsets, labels
from ..sniffing import sniff
from ..types import Damaged, Locked, Unsupported
from . import building, databases, delimited, engine, records
from .model import DEFAULT_TABLE, NEEDS_PASSWORD, Database, Source

# A larger database would take too much of the worker's memory from its next job.
_MAX_CACHED_BYTES = 256 << 20
_HEAD = 8192
_DELIMITED_TYPES = ("text/csv", "text/tab-separated-values", labels.XLS)  # Windows labels CSV as xls
_JSON_STARTS = ('{"', "{\n", "{\r", "[{", "[\n", "[\r")


def _read_workbook(database: Database, data: bytes) -> Iterator[Source]:
    try:
        from . import workbooks
    except ImportError as error:
        raise Unsupported(
            f"the reader of workbooks, {error.name}, is not available on this platform"
        ) from None
    return workbooks.read(database, data)


_BINARY_READERS = {
    labels.XLSX: _read_workbook,
    labels.XLS: _read_workbook,
    labels.ODS: _read_workbook,
    "application/vnd.sqlite3": databases.read_sqlite,
    "application/vnd.apache.parquet": databases.read_parquet,
}

_cache: dict[tuple[bytes, str], Database] = {}


def load(data: bytes, label: str) -> Database:
    """The file's database. Each file has its own, which only a caller with the same bytes can reach."""
    key = (hashlib.sha256(data).digest(), label)
    if key in _cache:
        return _cache[key]
    _cache.clear()
    database = Database(connection := engine.connect())
    for source in _sources(database, data, label):
        building.build(database, source)
    if not database.tables:
        raise Unsupported(delimited.NO_TABLE)
    first = engine.identifier(database.tables[0].name)
    connection.execute(f"CREATE VIEW IF NOT EXISTS {DEFAULT_TABLE} AS FROM {first}")
    [size] = engine.one_row(connection, "SELECT sum(memory_usage_bytes) FROM system.main.duckdb_memory()")
    engine.lock(connection)
    if size <= _MAX_CACHED_BYTES:
        _cache[key] = database
    return database


def _sources(database: Database, data: bytes, label: str) -> Iterator[Source]:
    mime, found = labels.essence(label), (sniff(data) or "").removesuffix("-template")
    if found in _BINARY_READERS:
        return _BINARY_READERS[found](database, data)
    if found == labels.ENCRYPTED_OFFICE:
        raise Locked(NEEDS_PASSWORD)
    head = data[:_HEAD]
    # Fixed-width exports leave NULs in their text.
    if not any(charsets.looks_like_text(each, label) for each in (head, head.replace(b"\0", b""))):
        if mime in _BINARY_READERS:
            return _BINARY_READERS[mime](database, data)
        raise Unsupported(delimited.NO_TABLE)
    if found in ("text/html", "application/xml"):  # which some programs export under the name of a sheet
        raise Unsupported(delimited.NO_TABLE)
    text, charset, is_guess = charsets.decode(data, label)
    if is_guess:
        database.remarks.append(f"The charset is a guess ({charset}), so some letters may be wrong.")
    try:
        return records.read(database, records.parse(text, database.remarks))
    except Damaged:
        if mime.endswith("json") or (
            mime not in _DELIMITED_TYPES and text[:_HEAD].lstrip().startswith(_JSON_STARTS)
        ):
            raise
    utf8 = data.removeprefix(codecs.BOM_UTF8) if charset == "utf-8" and not is_guess else text.encode()
    return delimited.read(database, utf8, mime in _DELIMITED_TYPES)
