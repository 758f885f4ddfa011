"""Turn the staging table into a finished one, with its names, types and warnings."""

from typing import Any

from . import footer
from .columns import Column, ColumnTyper
from .engine import STAGING, identifier, one_row
from .model import Caveat, Database, Path, Source, SqlNames, Table


def build(database: Database, source: Source) -> None:
    connection = database.connection
    if source.is_grid:
        footer.drop_repeated_headers(connection, source)
        footer.drop_notes(connection, source)
    typer = ColumnTyper(connection, source)
    columns = typer.columns()
    if source.is_grid:
        if footer.drop_total(connection, source, columns):  # its label may have been an odd cell
            columns = typer.revised(columns)
        footer.warn_of_totals(connection, source, columns)
        footer.warn_of_headings(connection, source, columns)
    selected = _selection(source, _named(database, source, columns))
    name = SqlNames(table.name for table in database.tables).claim(source.name)
    table = f"memory.main.{identifier(name)}"
    [rows] = one_row(connection, f"CREATE TABLE {table} AS SELECT {selected} FROM {STAGING}")
    connection.execute(f"DROP TABLE {STAGING}")
    made = connection.sql(f"FROM {table}")
    types = dict(zip(made.columns, map(str, made.types), strict=True))
    database.tables.append(Table(name, source.origin, rows, types, source.caveats))


def _named(database: Database, source: Source, columns: list[Column]) -> dict[Path, Column]:
    """The columns under names that SQL can tell apart, without those that have no name and no value."""
    names: dict[Path, SqlNames] = {}
    renamed: dict[Path, Path] = {(): ()}
    named = {}
    for index, (path, column) in enumerate(zip(source.paths, columns, strict=True)):
        if not path and not one_row(database.connection, f"SELECT count(c{index}) FROM {STAGING}")[0]:
            continue
        path = path or (f"column{index + 1}",)
        for depth in range(1, len(path) + 1):
            if depth == len(path) or path[:depth] not in renamed:
                parent = renamed[path[: depth - 1]]
                renamed[path[:depth]] = (*parent, names.setdefault(parent, SqlNames()).claim(path[depth - 1]))
        named[renamed[path]] = column
    return named or {("column1",): columns[0]}


def _selection(source: Source, columns: dict[Path, Column]) -> str:
    """The SELECT list, with columns for the text of odd cells. It adds the warnings to the source."""
    tree: dict[str, Any] = {}
    texts = {}
    names = SqlNames(path[0] for path in columns)
    for path, column in columns.items():
        branch = tree
        for name in path[:-1]:
            branch = branch.setdefault(name, {})
        branch[path[-1]] = column.value
        warnings = list(column.warnings)
        if text := column.text or column.odd_text:
            texts[text_name := names.claim("_".join((*path, "text")))] = text
            if column.odd_text:
                warnings.append(f"is NULL in {column.odd_cells}; {text_name} has that text.")
            if column.text:
                warnings.append(
                    f"is stored as text, and was read as numbers (1.10 is 1.1); {text_name} is the text."
                )
        source.caveats += (Caveat(f"{'.'.join(path)} {each}", path[0]) for each in warnings)
        if column.order_warning:
            source.caveats.append(Caveat(f"{'.'.join(path)} {column.order_warning}", path[0], True))
    return ", ".join(f"{_packed(value)} AS {identifier(name)}" for name, value in (tree | texts).items())


def _packed(value: str | dict[str, Any]) -> str:
    if isinstance(value, str):
        return value
    return (
        f"struct_pack({', '.join(f'{identifier(name)} := {_packed(each)}' for name, each in value.items())})"
    )
