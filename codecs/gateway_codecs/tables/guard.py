"""What a query may do: read the tables of its file, and nothing else.

The engine is locked as well, and has no way to a file, the network or an extension. But it would tell its
settings, and it counts a DELETE inside a WITH as a SELECT.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..types import CodecError, TooLarge
from . import writing
from .engine import literal, one_row
from .model import Database, Usage

_MAX_SQL = 100_000
_ONE_SELECT = "sql takes one SELECT"
_TABLE_FUNCTIONS = {"unnest", "range", "generate_series", "json_each", "json_tree"}
_ENGINE_FUNCTION = r"(?:pg|duckdb|pragma)_.*|current_setting|getenv|write_log|json_serialize_plan"
_ENGINE_VIEW = r"(?:pg|duckdb|pragma)_.*"
_LISTINGS = {"tables", "__show_tables_expanded"}
_COMPARISON = (
    r"(?i)[<>](?<!<>)(?<!->)(?<!->>)(?!>)|order\s+by|between|min|max|greatest|least|median|quantile|sort"
)


@contextmanager
def session(database: Database, sql: str, max_bytes: int) -> Iterator[tuple[DuckDBPyRelation, Usage]]:
    """A query that is allowed, on a connection of its own. An error in it names the tables and columns."""
    try:
        with database.connection.cursor() as cursor:
            cursor.execute("BEGIN TRANSACTION READ ONLY")
            nodes = list(_nodes(_parsed(cursor, sql)))
            for node in nodes:
                _check(database, node)
            yield cursor.sql(f"FROM system.main.query({literal(sql)})"), _usage(database, nodes, sql)
    except duckdb.OutOfMemoryException:
        raise
    except RecursionError:
        raise TooLarge("the query is nested too deeply") from None
    except (duckdb.Error, PermissionError) as error:
        raise CodecError(writing.refusal(database, str(error), sql, max_bytes)) from None


def _parsed(cursor: DuckDBPyConnection, sql: str) -> Any:
    if len(sql) > _MAX_SQL or re.search("[\0\ud800-\udfff]", sql):
        raise PermissionError(f"{_ONE_SELECT}, of at most {_MAX_SQL:,} characters of text")
    tree = json.loads(one_row(cursor, f"SELECT system.main.json_serialize_sql({literal(sql)})")[0])
    if tree.get("error_type") == "parser":
        raise PermissionError(f"Parser Error: {tree['error_message']}")
    if len(tree.get("statements", ())) != 1:
        raise PermissionError(f"{_ONE_SELECT}, and no other statement")
    return tree


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from _nodes(branch)


def _check(database: Database, node: dict[str, Any]) -> None:
    kind, table = str(node.get("type")), node.get("table_name", "").lower()
    function = node.get("function", node).get("function_name", "").lower()
    if kind.endswith("_QUERY_NODE"):
        raise PermissionError(f"{_ONE_SELECT}, which changes nothing")
    if (
        (kind == "TABLE_FUNCTION" and function not in _TABLE_FUNCTIONS)
        or re.fullmatch(_ENGINE_FUNCTION, function)
        or (re.fullmatch(_ENGINE_VIEW, table) and (node.get("schema_name") or not database.find(table)))
        or (kind == "SHOW_REF" and table and table.strip('"') not in _LISTINGS and not database.find(table))
    ):
        raise PermissionError(f"A query can read only this file's tables, so {function or table} is refused")


def _usage(database: Database, nodes: list[dict[str, Any]], sql: str) -> Usage:
    named = [node["table_name"].lower() for node in nodes if node.get("type") == "BASE_TABLE"]
    tables = {table.name: table for name in named if (table := database.find(name))}
    columns = {
        name.lower()
        for node in nodes
        for key in ("column_names", "using_columns")
        for name in node.get(key, ())
    }
    # A column can also be read by a star, by its position, under another name, or as part of its row.
    rows = {*named, *(node["alias"].lower() for node in nodes if node.get("type") == "BASE_TABLE")}
    reads_all = any(
        node.get("class") in ("STAR", "POSITIONAL_REFERENCE")
        or node.get("ref_type") == "NATURAL"
        or (node.get("type") == "BASE_TABLE" and node.get("column_name_alias"))
        or (node.get("class") == "COLUMN_REF" and node["column_names"][-1].lower() in rows)
        for node in nodes
    )
    return Usage(list(tables.values()), None if reads_all else columns, bool(re.search(_COMPARISON, sql)))
