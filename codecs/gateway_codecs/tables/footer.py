"""Take out of a laid-out table what is no data: a repeated header, notes below it, and its total."""

import re
from typing import Any

from duckdb import DuckDBPyConnection

from .columns import Column
from .engine import STAGING, literal, one_row
from .formats import is_figure, is_placeholder
from .model import Caveat, Source, counted, excerpt, excerpts

_TAIL_ROWS = 10
# Empty rows leave gaps among the rowids.
_TAIL_SPAN = 1_000
_LABEL_COLUMNS = 3
_TOTAL = (
    r"(?i)(?:(?:grand |sub-? ?)?(?:totals?|totale|totaal|totalt)|sum|summe|suma|soma|somme|gesamt(?:summe)?"
    r"|zwischensumme|insgesamt|razem|toplam"
    r"|итого|всего|合计|总计|小计|合計|総計|小計|합계)(?: ?:| \(.*)?|.+ total"
)
_NOTE = r"[*#(©].*|.*: .*|\S+(?: \S+){3,}"


def drop_repeated_headers(connection: DuckDBPyConnection, source: Source) -> None:
    """Delete the rows that repeat the header, as joined or paginated exports do."""
    named = [f"c{index} = {literal(path[0])}" for index, path in enumerate(source.paths) if path]
    if len(named) > 1 and "\0" not in (condition := " AND ".join(named[:20])):
        [count] = one_row(connection, f"DELETE FROM {STAGING} WHERE {condition}")
        if count:
            source.caveats.append(Caveat(f"Left out: {counted(count, 'repeat')} of the header."))


def drop_notes(connection: DuckDBPyConnection, source: Source) -> None:
    """Delete the notes below the table. A note has a row to itself, below rows that are fuller."""
    tail = _tail(connection)
    notes = []
    for _, *row in tail:
        cells = [cell for cell in row if cell]
        if len(cells) != 1 or not re.fullmatch(_NOTE, cells[0], re.DOTALL):
            break
        notes.append(cells[0])
    above = [sum(map(bool, row)) for _, *row in tail[len(notes) :]]
    if notes and above and min(above) > 1:
        connection.execute(f"DELETE FROM {STAGING} WHERE rowid >= {tail[len(notes) - 1][0]}")
        words = excerpts([[note] for note in reversed(notes)])
        source.caveats.append(Caveat(f"Left out below the table, as notes: {words}."))


def drop_total(connection: DuckDBPyConnection, source: Source, columns: list[Column]) -> bool:
    """Take out the last row if it sums the others and is not labelled as they are."""
    tail = _tail(connection)
    if len(tail) < 3:
        return False
    (rowid, *last), others = tail[0], [row for _, *row in tail[1:]]
    is_named_total = any(cell and re.fullmatch(_TOTAL, cell) for cell in last)
    sums = _summed_columns(connection, columns, rowid, _is_total_sql(columns) if is_named_total else "false")
    if not sums:
        return False
    rest = [index for index in range(len(columns)) if index not in sums]
    is_unlike = [_is_unlike(last[index], [row[index] for row in others]) for index in rest]
    has_label = any(last[index] and not is_figure(last[index]) for index in rest)
    # A gap beside a label like the others is only a missing value, and a small sum can be chance.
    if is_named_total or (any(is_unlike) and (not has_label or is_unlike[0])):
        connection.execute(f"DELETE FROM {STAGING} WHERE rowid = {rowid}")
        source.caveats.append(Caveat(f"The last row is a total, and is left out: {excerpt(last)}."))
        return True
    if len(others) > 2:
        source.caveats.append(Caveat(f"The last row is counted, though it may be a total: {excerpt(last)}."))
    return False


def warn_of_totals(connection: DuckDBPyConnection, source: Source, columns: list[Column]) -> None:
    """Warn of rows that are labelled as totals but stay: subtotals, or a total that does not add up."""
    if not any(column.is_number or column.is_ambiguous or column.order_warning for column in columns):
        return
    labels = [f"c{index}" for index in _label_columns(columns)] or ["NULL"]
    count, example = one_row(
        connection,
        f"SELECT count(*), min(concat_ws(', ', {', '.join(labels)}))"
        f" FROM {STAGING} WHERE {_is_total_sql(columns)}",
    )
    if count:
        source.caveats.append(
            Caveat(
                f"Counted as data, but labelled as a total: {counted(count, 'row')},"
                f" such as {excerpt([example])}."
            )
        )


def warn_of_headings(connection: DuckDBPyConnection, source: Source, columns: list[Column]) -> None:
    """Warn of rows without a single number, which may head a section or a second table."""
    numbers = [
        f"{column.value}::VARCHAR" if column.odd_text else f"c{index}"
        for index, column in enumerate(columns)
        if column.is_number
    ]
    if len(numbers) < 2:
        return
    cells = ", ".join(f"c{index}" for index in range(len(columns)))
    values = ", ".join(numbers)
    count, example = one_row(
        connection,
        f"SELECT count(*), min(concat_ws(', ', {cells})) FROM {STAGING} WHERE coalesce({values}) IS NULL",
    )
    if count:
        rows = f"{counted(count, 'row')}, such as {excerpt([example])}"
        source.caveats.append(Caveat(f"Counted as data, but without any number: {rows}."))


def _tail(connection: DuckDBPyConnection) -> list[tuple[Any, ...]]:
    """The last rows, from the bottom up, each led by its rowid."""
    [last] = one_row(connection, f"SELECT coalesce(max(rowid), 0) FROM {STAGING}")
    return connection.execute(
        f"SELECT rowid, * FROM {STAGING} WHERE rowid > {last - _TAIL_SPAN}"
        f" ORDER BY rowid DESC LIMIT {_TAIL_ROWS}"
    ).fetchall()


def _label_columns(columns: list[Column]) -> list[int]:
    """Those of the first text columns in which some row may be labelled as a total."""
    worded = [(index, column) for index, column in enumerate(columns) if column.is_text or column.odd_text]
    return [
        index
        for index, column in worded[:_LABEL_COLUMNS]
        if column.labels is None or any(re.fullmatch(_TOTAL, label) for label in column.labels)
    ]


def _is_total_sql(columns: list[Column]) -> str:
    tests = [f"regexp_full_match(c{index}, {literal(_TOTAL)})" for index in _label_columns(columns)]
    return f"coalesce({' OR '.join(tests) or 'false'}, false)"


def _summed_columns(
    connection: DuckDBPyConnection, columns: list[Column], rowid: int, is_subtotal: str
) -> set[int]:
    """The columns in which that row holds the sum of the others, give or take rounding."""
    numbers = {index: column for index, column in enumerate(columns) if column.is_number}
    if not numbers:
        return set()
    values = [f"{column.value}::DOUBLE" for column in numbers.values()]
    last = one_row(connection, f"SELECT {', '.join(values)} FROM {STAGING} WHERE rowid = {rowid}")
    sums = one_row(
        connection,
        f"SELECT {', '.join(f'sum({value})' for value in values)} FROM {STAGING}"
        f" WHERE rowid < {rowid} AND NOT {is_subtotal}",
    )
    return {
        index
        for (index, column), stated, found in zip(numbers.items(), last, sums, strict=True)
        if stated and found and abs(stated - found) <= max(1e-9 * abs(found), _rounding(column))
    }


def _rounding(column: Column) -> float:
    return 1.5 * 0.1**column.scale if column.scale else 0


def _is_unlike(cell: str | None, others: list[str | None]) -> bool:
    """Whether the cell is empty where the others are filled, or a word where they have figures."""
    if not cell or is_placeholder(cell):
        return all(others)
    return not is_figure(cell) and all(other and is_figure(other) for other in others)
