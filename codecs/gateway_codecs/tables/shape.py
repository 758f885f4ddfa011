"""The shape of JSON: its keys, the length of its arrays, and its short values."""

import json
import re
from itertools import islice
from typing import NamedTuple

from .model import counted

# From the fullest description to the barest: how deep it goes, and how many keys of an object it lists.
_DETAIL = ((8, 200), (6, 40), (4, 30), (3, 20), (2, 40), (2, 15), (1, 100), (1, 20), (1, 5), (0, 0))
_MAX_TEXT = 60


class TableMarker:
    """Stands where a table was taken out."""

    def __init__(self, rows: int) -> None:
        self._rows = rows

    def __str__(self) -> str:
        return f"<table of {counted(self._rows, 'row')}>"


class _Detail(NamedTuple):
    depth: int
    keys: int


def describe(value: object, max_bytes: int) -> str:
    for depth, keys in _DETAIL:
        if len((text := _shape(value, _Detail(depth, keys))).encode()) <= max_bytes:
            break
    return text


def key_text(key: str) -> str:
    return key if re.fullmatch(r"\w{1,60}", key) else _scalar(key)


def _shape(value: object, detail: _Detail) -> str:
    inner = detail._replace(depth=detail.depth - 1)
    if isinstance(value, dict) and value:
        shown = islice(value.items(), detail.keys if detail.depth else 0)
        parts = [f"{key_text(key)}: {_shape(member, inner)}" for key, member in shown]
        return f"{{{_with_count(parts, len(value), 'key')}}}"
    if isinstance(value, list) and value:
        examples = 1 if isinstance(value[0], dict | list) else 3
        count = examples if detail.depth else 0
        return f"[{_with_count([_shape(item, inner) for item in value[:count]], len(value), 'item')}]"
    return str(value) if isinstance(value, TableMarker) else _scalar(value)


def _with_count(parts: list[str], total: int, noun: str) -> str:
    return ", ".join(parts if len(parts) == total else [*parts, f"… {counted(total, noun)} in all"])


def _scalar(value: object) -> str:
    if isinstance(value, str) and len(value) > _MAX_TEXT:
        return f'{_scalar(value[:_MAX_TEXT])[:-1]}…" ({len(value):,} characters)'
    return json.dumps(value, ensure_ascii=False)
