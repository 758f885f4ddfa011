"""CSV and TSV.

DuckDB's sniffer takes a title for the header, and a ragged table for one column. So the first rows are read
here, and DuckDB reads the rest strictly. What it refuses is read by Python, which is slower and lenient.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import duckdb

from ..types import Unsupported
from . import engine, header
from .formats import NUMBERS
from .model import DEFAULT_TABLE, Caveat, Database, Source, counted

NO_TABLE = "the file holds no table"
# In a tie the earlier wins, since commas also occur in numbers and in prose.
_SEPARATORS = "\t;|,"
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_OPENING = re.compile(rb'\s*```\w*[\r\n]+|"?sep=([\t -~])"?[\r\n]+')
_MAX_NAME = 80

csv.field_size_limit(2**31 - 1)


def read(database: Database, text: bytes, is_labelled: bool) -> Iterator[Source]:
    """`text` is UTF-8. Unless it is labelled as a table, it must plainly be one."""
    stated = None
    if opening := _OPENING.match(text):
        text, stated = text[opening.end() :].rstrip().removesuffix(b"```"), opening[1]
    separator = stated.decode() if stated else max(_SEPARATORS, key=lambda each: _separator_score(text, each))
    head, ends = _head(text, separator)
    found = header.find(head)
    is_empty = not any(cell.strip() for row in head for cell in row)
    if is_empty or not (is_labelled or _is_plainly_a_table(head, found)):
        raise Unsupported(NO_TABLE)
    width = max(map(len, [found.names, *head[found.rows :]]))
    source = Source(DEFAULT_TABLE, found.paths(width), caveats=found.caveats, is_grid=True)
    source.may_have_decimal_commas = separator == ";"
    start = ends[found.rows - 1] if found.rows else 0
    try:
        engine.stage_csv(database.connection, source, text[start:], separator)
    except duckdb.InvalidInputException:
        _stage_leniently(database, source, found, text, start, separator)
    if found.names and (named := max(index for index, name in enumerate(found.names, 1) if name)) < width:
        _warn_of_long_rows(database, source, named)
    yield source


def _head(text: bytes, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the offset at which each ends."""
    ends = [0]

    def lines() -> Iterator[str]:
        for line in _LINE.finditer(text):
            ends.append(line.end())
            yield line[0].decode()

    try:
        rows = [(row, ends[-1]) for row in islice(_rows(lines(), separator, True), header.HEAD_ROWS)]
    except csv.Error:
        rows = [(row, ends[-1]) for row in islice(_rows(lines(), separator, False), header.HEAD_ROWS)]
    return [row for row, _ in rows], [end for _, end in rows]


def _rows(lines: Iterator[str], separator: str, are_quotes_paired: bool) -> Iterator[list[str]]:
    """Split lines into rows.

    A quote that is never closed would swallow the rows after it, so then each line is a row.
    """
    if are_quotes_paired:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    return (_split(line.rstrip("\r\n"), separator) for line in lines)


def _separator_score(text: bytes, separator: str) -> tuple[float, bool]:
    """Score a separator: the share of the first rows that it cuts alike, then whether it cuts none."""
    rows = [row for row in _head(text, separator)[0] if row]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not any(any(row[1:]) for row in rows):  # it only ends lines
        return 0, not widths
    share = max(widths.values(), default=0) / max(len(rows), 1)
    if (
        separator == ","
        and rows
        and len(rows[0]) == 1
        and all(NUMBERS.fits(",".join(row)) for row in rows[1:])
    ):
        return 0, False  # one column of numbers that have commas
    # Where nothing fits, the table has one column, and a separator that does not occur leaves it whole.
    return (share if share > 0.25 else 0), not widths


def _is_plainly_a_table(head: list[list[str]], found: header.Header) -> bool:
    """Whether unlabelled text is a table. Logs, code and prose have commas and tabs too."""
    body = [row for row in head[found.rows :] if any(row)]
    if len(body) < 2:
        return False
    width, count = Counter(map(len, body)).most_common(1)[0]
    if count < 0.8 * len(body) or found.rows > len(body) + 3:
        return False
    if not found.names:
        return width >= 3 and 2 * len(found.figure_columns) >= width
    names = [name for name in found.names if name]
    return (
        len(names) >= max(2, width - 2)
        and 3 * len(set(names)) > len(names)
        and all(len(name) <= _MAX_NAME and not re.search(r"[={};]|\d:\d|[a-z]{3}\.$", name) for name in names)
        and (bool(found.figure_columns) or all(len(name.split()) <= 3 for name in names))
    )


def _stage_leniently(
    database: Database, source: Source, found: header.Header, text: bytes, start: int, separator: str
) -> None:
    def rows(are_quotes_paired: bool) -> Iterator[list[str]]:
        lines = (line[0].decode() for line in _LINE.finditer(text, start))
        return _rows(lines, separator, are_quotes_paired)

    try:
        are_quotes_paired, widths = True, Counter(map(len, rows(True)))
    except csv.Error:
        are_quotes_paired, widths = False, Counter(map(len, rows(False)))
        source.caveats.append(Caveat("The file's quotes do not pair up, so each line was read as one row."))
    known = len(source.paths)
    width = max(known, *widths)
    source.paths = found.paths(width)
    engine.stage_rows(
        database.connection, source, (row + [""] * (width - len(row)) for row in rows(are_quotes_paired))
    )
    usual = widths.most_common(1)[0][0]
    if short := sum(count for size, count in widths.items() if 1 < size < min(usual, known)):
        source.caveats.append(Caveat(f"Too few cells in {counted(short, 'row')}: the last columns are NULL."))
    if width > known:
        _warn_of_long_rows(database, source, known)


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(_rows(iter([line]), separator, True))
    except csv.Error:
        return [re.sub(r'^\s*"([^"]*)"\s*$', r"\1", cell) for cell in line.split(separator)]


def _warn_of_long_rows(database: Database, source: Source, named: int) -> None:
    extra = ", ".join(f"c{index}" for index in range(named, len(source.paths)))
    [count] = engine.one_row(database.connection, f"SELECT count(coalesce({extra})) FROM {engine.STAGING}")
    if count:
        source.caveats.append(
            Caveat(
                f"More cells than the header has names in {counted(count, 'row')}, from column{named + 1} on:"
                " there, values may stand in the wrong column."
            )
        )
