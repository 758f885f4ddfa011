"""The text that the model gets: overviews, answers and refusals, each within a number of bytes."""

import json
import re
from collections.abc import Iterable, Sequence

from duckdb import DuckDBPyRelation

from . import shape
from .engine import identifier, keywords
from .model import DEFAULT_TABLE, Database, Table, Usage, counted

_MAX_ANSWER_CELL = 2_000
_COUNT_BYTES = 120
# From the fullest overview to the barest: first rows, last rows, the length of a cell, and that of a type.
_DETAIL = ((3, 2, 60, 400), (2, 1, 30, 150), (1, 1, 16, 60), (0, 0, 0, 30))
_SHORT_TYPES = {"TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ", "VARCHAR": "TEXT"}


def overview(database: Database, max_bytes: int) -> str:
    tables, lines = database.tables, _warnings(database.remarks)
    if database.outside is not None:
        *tables, root = tables
        outline = shape.describe(database.outside, max_bytes // 4 if tables else max_bytes * 3 // 4)
        lines.append(f"JSON, as the one row of table {_name(root.name)}: {outline}")
    for detail in _DETAIL:
        described = list(lines)
        for table in tables:
            if _size(described) <= max_bytes:
                described += _described(database, table, *detail)
        if _size(described) <= max_bytes:
            return "\n".join(described)
    # The names of all tables come first, since a query needs them.
    if len(tables) > 1:
        listed = "; ".join(_title(database, table) for table in tables)
        lines.append(_cut(f"{len(tables)} tables: {listed}", max_bytes // 2))
    advice = "\nDESCRIBE lists a table's columns, and SHOW TABLES the tables."
    lines += (line for table in tables for line in _described(database, table, *_DETAIL[-1]))
    return _cut(_cut("\n".join(lines), max_bytes - len(advice)) + advice, max_bytes)


def answer(database: Database, result: DuckDBPyRelation, usage: Usage, max_bytes: int) -> str:
    read = " and ".join(_title(database, table) for table in usage.tables)
    warnings = database.remarks + [
        caveat.text if len(usage.tables) == 1 else f"In {_name(table.name)}: {caveat.text}"
        for table in usage.tables
        for caveat in table.caveats
        if (not caveat.column or usage.columns is None or caveat.column.lower() in usage.columns)
        and (usage.compares or not caveat.is_about_order)
    ]
    lines = [
        _cut(f"From {read or 'no table'}:", max_bytes // 8),
        *_fitting_warnings(warnings, max_bytes // 2),
    ]
    lines.append(_cut(_line(result.columns, _MAX_ANSWER_CELL), max_bytes // 4))
    room = max_bytes - _size(lines) - _COUNT_BYTES
    # No cell takes less than two bytes.
    rows = _as_text(result.limit(max(room, 0) // (2 * len(result.columns)) + 2), max_bytes).fetchall()
    for shown, row in enumerate(rows):
        # A lone row, such as a document in one cell, may take all the room.
        line = _line(row, max_bytes if len(rows) == 1 else _MAX_ANSWER_CELL)
        if not shown:
            line = _cut(line, room - 1)
        if (room := room - _size([line])) < 0:
            [(total,)] = result.aggregate("count(*)").fetchall()
            lines.append(
                f"Cut: the first {shown:,} of {counted(total, 'row')}. Aggregate, or go on with OFFSET."
            )
            break
        lines.append(line)
    else:
        if len(rows) != 1:
            lines.append(f"({counted(len(rows), 'row')})")
    return _cut("\n".join(lines), max_bytes)


def refusal(database: Database, message: str, sql: str, max_bytes: int) -> str:
    """The engine's message and the names that exist, those of the tables that the query mentions first."""
    # Its suggestions include the engine's own views, and it goes on to repeat the query.
    message = re.split(r"\n+(?:LINE \d|Did you mean|Candidate bindings|\s*Candidate functions)", message)[0]
    words = sql.lower()
    tables = sorted(database.tables, key=lambda table: table.name.lower() not in words)
    warnings = [
        caveat.text
        for table in tables
        for caveat in table.caveats
        if not caveat.column or caveat.column.lower() in words
    ]
    listed = (f"Table {_title(database, table)}: {_columns(table, 150)}" for table in tables)
    lines = [_cut(message.strip(), max_bytes // 4), *_fitting_warnings(warnings, max_bytes // 4), *listed]
    return _cut("\n".join(lines), max_bytes)


def _described(database: Database, table: Table, first: int, last: int, cell: int, kind: int) -> list[str]:
    warnings = [caveat.text for caveat in table.caveats if not caveat.is_about_order]
    lines = [f"Table {_title(database, table)}: {_columns(table, kind)}", *_warnings(warnings)]
    if not first:
        return lines
    rows = database.connection.sql(f"FROM {identifier(table.name)}")
    parts = [rows]
    if table.rows > first + last + 1:
        parts = [rows.limit(first), rows.limit(last, table.rows - last)]
    texts = ["\n".join(_line(row, cell) for row in _as_text(part, cell).fetchall()) for part in parts]
    return [*lines, "\n…\n".join(texts)] if table.rows else lines


def _title(database: Database, table: Table) -> str:
    is_default = table.name.lower() != DEFAULT_TABLE and database.find(DEFAULT_TABLE) is table
    facts = (f"also {DEFAULT_TABLE}" if is_default else "", table.origin, counted(table.rows, "row"))
    return f"{_name(table.name)} ({', '.join(filter(None, facts))})"


def _columns(table: Table, max_type: int) -> str:
    def short(kind: str) -> str:
        for long, brief in _SHORT_TYPES.items():
            kind = kind.replace(long, brief)
        return _cut(re.sub(r"DECIMAL\(\d+, ?\d+\)", "DECIMAL", kind), max_type)

    return ", ".join(f"{_name(name)} {short(kind)}" for name, kind in table.columns.items())


def _name(name: str) -> str:
    """A name as a query must write it, in quotes where it needs them."""
    return name if re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in keywords() else identifier(name)


def _as_text(rows: DuckDBPyRelation, max_cell: int) -> DuckDBPyRelation:
    """Have the engine write each value: a number without trailing zeros or the noise of binary fractions."""
    cells = []
    for number, kind in enumerate(rows.types, 1):
        text = f"#{number}::VARCHAR"
        if kind.id == "double":
            text = f"if(abs(#{number}) < 1e15, printf('%.15g', #{number}), {text})"
        elif kind.id == "decimal":
            text = rf"regexp_replace({text}, '\.0+$|(\.\d*[1-9])0+$', '\1')"
        cells.append(f"left({text}, {max_cell + 1})")
    return rows.project(", ".join(cells))


def _line(cells: Sequence[str | None], max_cell: int) -> str:
    return "|".join("NULL" if cell is None else _cell(cell, max_cell) for cell in cells)


def _cell(text: str, length: int) -> str:
    """Cut a cell to length, and quote it if it could be taken for several cells, several rows or NULL."""
    if len(text) > length:
        text = f"{text[:length]}…"
    if text in ("", "NULL") or text != text.strip() or re.search(r'^"|[|\x00-\x1f\x85\u2028\u2029]', text):
        return json.dumps(text, ensure_ascii=False)
    return text


def _warnings(texts: Iterable[str]) -> list[str]:
    return [f"Warning: {text}" for text in dict.fromkeys(texts)]


def _fitting_warnings(texts: Iterable[str], max_bytes: int) -> list[str]:
    lines = _warnings(texts)
    kept: list[str] = []
    for line in lines:
        if _size([*kept, line]) > max_bytes - _COUNT_BYTES:
            return [
                *kept,
                f"{counted(len(lines) - len(kept), 'more warning')}: select fewer columns to see all.",
            ]
        kept.append(line)
    return kept


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _cut(text: str, max_bytes: int) -> str:
    if len(encoded := text.encode()) <= max_bytes:
        return text
    return encoded[: max_bytes - 3].decode(errors="ignore") + "…" if max_bytes >= 3 else ""
