"""The values that the modules of this package pass on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from duckdb import DuckDBPyConnection

DEFAULT_TABLE = "data"
NEEDS_PASSWORD = "the workbook needs a password"
_MAX_QUOTED_ROWS = 4

Row = Sequence[str]
Path = tuple[str, ...]
"""A column's name. A field of a nested JSON object has the names that lead to it."""


class Caveat(NamedTuple):
    """A warning about a table."""

    text: str
    column: str | None = None
    """The column that a query must read for it to matter."""
    is_about_order: bool = False
    """Whether it matters only to a query that sorts or compares."""


@dataclass
class Source:
    """A table whose cells lie in the engine's staging table, in the columns c0, c1 and so on."""

    name: str
    paths: list[Path]
    origin: str = ""
    """Where in the file it is, if the name does not say."""
    caveats: list[Caveat] = field(default_factory=list)
    is_grid: bool = False
    """Whether a person may have laid it out, with a total or notes below. Its cells are trimmed."""
    may_have_decimal_commas: bool = False
    stored_fractions: set[int] = field(default_factory=set)
    """The columns with fractions that the file stores as numbers, so that their point is not in doubt."""
    nested: set[int] = field(default_factory=set)
    """The columns whose cells are JSON."""


class Table(NamedTuple):
    name: str
    origin: str
    rows: int
    columns: dict[str, str]
    """Types by name."""
    caveats: list[Caveat]


@dataclass
class Database:
    """A file's tables, of which the first also answers to `data`."""

    connection: DuckDBPyConnection
    tables: list[Table] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """Warnings about the whole file."""
    outside: object = None
    """What a JSON file holds besides its tables."""

    def find(self, name: str) -> Table | None:
        default = self.tables[0] if name.lower() == DEFAULT_TABLE else None
        return next((table for table in self.tables if table.name.lower() == name.lower()), default)


class Usage(NamedTuple):
    """What a query reads."""

    tables: list[Table]
    columns: set[str] | None
    """In lower case. None stands for all."""
    compares: bool


class SqlNames:
    """Hands out names that differ in more than letter case, as SQL needs."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._repeats = {name.lower(): 1 for name in taken}

    def claim(self, wanted: str) -> str:
        name = wanted = " ".join(wanted.replace("\0", "").split()) or "unnamed"
        while name.lower() in self._repeats:
            self._repeats[wanted.lower()] += 1
            name = f"{wanted}_{self._repeats[wanted.lower()]}"
        self._repeats[name.lower()] = 1
        return name


def excerpt(cells: Iterable[str | None], length: int = 60) -> str:
    """Some of the file's words for a warning, on one line and in quotes."""
    text = " ".join(", ".join(cell for cell in cells if cell).split())
    return f"'{text}'" if len(text) <= length else f"'{text[:length]}…'"


def excerpts(rows: Sequence[Iterable[str | None]]) -> str:
    """An excerpt of each of the first few rows."""
    shown = [excerpt(row, 120 // min(len(rows), 3)) for row in rows[:_MAX_QUOTED_ROWS]]
    more = len(rows) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
