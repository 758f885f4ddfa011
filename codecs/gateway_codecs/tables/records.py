"""JSON and JSON Lines: find the arrays that are tables, and make a column of each field."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec

from ..markup import json_start
from ..types import Damaged
from . import engine
from .header import stage_grid
from .model import DEFAULT_TABLE, Database, Path, Source, counted, excerpts
from .shape import TableMarker, key_text

ROOT_TABLE = "root"
_MAX_TABLES = 30
_MAX_DEPTH = 8
_MAX_FLATTENED = 300
# An object with more keys than this, most of which are rare, is a map. It stays JSON.
_MAX_FIELDS = 60
_MIN_KEYED_RECORDS = 10
_MAX_SEARCHED_RECORDS = 100
_MAX_LINES_AFTER = 10
_SPACE = re.compile(r"\s*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_ENCODER = msgspec.json.Encoder(enc_hook=str)
_DECODER = json.JSONDecoder(strict=False)


class _Found(NamedTuple):
    path: Path
    """The keys that lead to it, with "[]" for the items of an array."""
    items: list[Any]


def parse(text: str, remarks: list[str]) -> Any:
    """One value, or a list of the values that follow one another. Raises Damaged if the text is no JSON."""
    if (position := json_start(text)) is None:
        raise Damaged("the file holds no JSON object or array")
    if "\\ud" in text or "\\uD" in text:  # half of a pair cannot be written as UTF-8
        text = _SURROGATE.sub(lambda found: found[1] or r"\ufffd", text)
    values, skipped, before = [], [], text[:position].splitlines()
    while position < len(text):
        try:
            if text[position] not in "[{":
                raise ValueError
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
        except RecursionError:
            raise Damaged("the JSON is nested too deeply") from None
        except ValueError as error:
            skipped.append(line := _matched(_REST_OF_LINE, text, position))
            position += len(line)
            if not values or len(skipped) > min(_MAX_LINES_AFTER + len(values) // 10, 100):
                place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
                raise Damaged(f"the JSON is not valid{place}") from None
        position += len(_matched(_SPACE, text, position))
    if skipped := [line for line in before + skipped if not re.fullmatch(r"\s*(?:```\w*\s*)?", line)]:
        if 2 * sum(map(len, skipped)) > len(text):
            raise Damaged("the file is mostly not JSON")
        words = excerpts([[line] for line in skipped])
        remarks.append(f"Left out as not JSON, {counted(len(skipped), 'line')}: {words}.")
    return values[0] if len(values) == 1 else values


def _matched(pattern: re.Pattern[str], text: str, position: int) -> str:
    found = pattern.match(text, position)
    return found[0] if found else ""


def read(database: Database, root: Any) -> Iterator[Source]:
    """Stage each table, `data` first. Whatever is in no table makes the one row of `root`."""
    found = _ranked_tables(root)[:_MAX_TABLES]
    for index, (path, items) in enumerate(found):
        keys = [key for key in path if key != "[]"]
        unnamed = ROOT_TABLE if index else DEFAULT_TABLE
        name = keys[-1] if keys else unnamed
        if index and name.lower() == DEFAULT_TABLE:
            name = "_".join(keys) if len(keys) > 1 else "data_2"
        origin = "$" + "".join(key if key == "[]" else f".{key_text(key)}" for key in path)
        yield _stage(
            database, name, origin if path not in ((), (name,)) else "", items, _names_beside(root, path)
        )
    rest = root
    for path, items in found:
        rest = _without(rest, path, TableMarker(len(items)))
    if not isinstance(rest, TableMarker):
        database.outside = rest
        name = ROOT_TABLE if found else DEFAULT_TABLE
        yield _stage(database, name, "", rest if isinstance(rest, list) else [rest], None)


def _ranked_tables(root: Any) -> list[_Found]:
    """The tables, the longest first. A key named `data` goes before that, since a query for it means it."""
    found = list(_tables(root, ()))
    own = root.get(DEFAULT_TABLE) if isinstance(root, dict) else None
    if found and isinstance(own, list | dict) and all(path and path[0] != DEFAULT_TABLE for path, _ in found):
        found.append(_Found((DEFAULT_TABLE,), own if isinstance(own, list) else [own]))

    def rank(table: _Found) -> tuple[float, int]:
        is_named_data = table.path and table.path[-1].lower() == DEFAULT_TABLE
        return len(table.path) if is_named_data else math.inf, -len(table.items)

    return sorted(found, key=rank)


def _tables(value: Any, path: Path) -> Iterator[_Found]:
    if len(path) > _MAX_DEPTH:
        return
    if isinstance(value, dict):
        if _is_keyed_records(value):
            key = "_key" if any("key" in record for record in value.values()) else "key"
            yield _Found(path, [{key: name} | record for name, record in value.items()])
        else:
            for name, member in value.items():
                yield from _tables(member, (*path, name))
    elif isinstance(value, list) and value:
        kinds = Counter(map(type, value))
        if 2 * kinds[dict] > len(value):
            yield _Found(path, value)
            yield from _tables_in_records(value, path)
        elif not path or (kinds[list] == len(value) > 1 and "[]" not in path):
            yield _Found(path, value)


def _tables_in_records(records: list[Any], path: Path) -> Iterator[_Found]:
    """Where a few records, such as pages, each hold a longer array, those arrays together are a table."""
    if len(records) > _MAX_SEARCHED_RECORDS:
        return
    parts: dict[Path, list[list[Any]]] = {}
    for record in records:
        for inner, items in _tables(record, (*path, "[]")):
            parts.setdefault(inner, []).append(items)
    for inner, lists in parts.items():
        if max(map(len, lists)) > len(records):
            yield _Found(inner, list(chain.from_iterable(lists)))


def _is_keyed_records(value: dict[str, Any]) -> bool:
    if len(value) < _MIN_KEYED_RECORDS or not all(isinstance(each, dict) for each in value.values()):
        return False
    return 2 * max(Counter(chain.from_iterable(value.values())).values(), default=0) > len(value)


def _without(value: Any, path: Path, marker: TableMarker) -> Any:
    if not path:
        return marker
    if isinstance(value, dict) and path[0] in value:
        return value | {path[0]: _without(value[path[0]], path[1:], marker)}
    return value


def _names_beside(root: Any, path: Path) -> list[str] | None:
    """The names for rows that are arrays, as in {"columns": [...], "rows": [[...], ...]}."""
    parent = root
    for key in path[:-1]:
        parent = parent.get(key) if isinstance(parent, dict) else None
    if not isinstance(parent, dict):
        return None
    for key, names in parent.items():
        if re.fullmatch(r"(?i)col(?:umn)?s|column_?names|headers?|fields", key) and isinstance(names, list):
            return [str(each.get("name", "") if isinstance(each, dict) else each) for each in names]
    return None


def _stage(database: Database, name: str, origin: str, items: list[Any], names: list[str] | None) -> Source:
    if items and all(isinstance(item, list) for item in items) and (width := max(map(len, items))):
        engine.check_width(width)
        if names and len(set(names)) == width:
            items = [dict(zip(names, item, strict=False)) for item in items]
        elif not any(isinstance(cell, list | dict) for item in items for cell in item):
            return stage_grid(database, name, origin, [item + [None] * (width - len(item)) for item in items])
    records = [item if isinstance(item, dict) else {"value": item} for item in items]
    columns = _flattened(records) or {("value",): [None] * len(records)}
    source = Source(name, list(columns), origin)
    for index, (path, cells) in enumerate(columns.items()):
        if not {list, dict}.isdisjoint(map(type, cells)):
            source.nested.add(index)
            columns[path] = [None if cell is None else _ENCODER.encode(cell).decode() for cell in cells]
    engine.stage_rows(database.connection, source, zip(*columns.values(), strict=True))
    return source


def _flattened(records: list[dict[str, Any]]) -> dict[Path, list[Any]]:
    """Flatten records into columns, as deep as the limit on columns allows. What lies deeper stays JSON."""
    for depth, limit in ((_MAX_DEPTH, _MAX_FLATTENED), (1, _MAX_FLATTENED), (0, engine.MAX_COLUMNS)):
        if len(columns := dict(islice(_columns(records, (), depth), limit + 1))) <= limit:
            return columns
    return {("value",): records}


def _columns(records: list[dict[str, Any]], path: Path, depth: int) -> Iterator[tuple[Path, list[Any]]]:
    """Each field's path and cells. Fields of nested objects are columns too, so that they get types."""
    keys = dict.fromkeys(chain.from_iterable(records))
    nothing: dict[str, Any] = {}
    for key in keys:
        cells = [record.get(key) for record in records]
        if len(path) < depth and _are_alike_objects(cells):
            yield from _columns([cell or nothing for cell in cells], (*path, key), depth)
        else:
            yield (*path, key), cells


def _are_alike_objects(cells: list[Any]) -> bool:
    if set(map(type, cells)) - {type(None)} != {dict}:
        return False
    objects = [cell for cell in cells if cell]
    fields = len(set(chain.from_iterable(objects)))
    return 0 < fields <= _MAX_FIELDS or (
        len(objects) > 1 and 0 < fields * len(objects) <= 2 * sum(map(len, objects))
    )
