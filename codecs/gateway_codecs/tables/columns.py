"""Give each staged column its type. A sample suggests the format, and then every cell is checked."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from . import formats
from .engine import STAGING, literal, one_row, trimmed
from .formats import ISO_DATE, NUMBERS, PLACEHOLDER, PLAIN, Family, Format
from .model import Source, counted, excerpt

_SAMPLE_ROWS = 100
_MAX_SAMPLED_CELL = 100
# One cell in this many may be odd, besides those that only say that the value is missing.
_CELLS_PER_ODD = 10
_MAX_EXACT_SCALE = 4
_MAX_LABELS = 2_000
_STANDARD_FORMS = {"BIGINT": r"-?\d+", "DATE": r"\d{4}-\d\d-\d\d"}
_DATE_NAME, _SERIAL_DATE = r"(?i)date|datum|fecha", r"[2-5]\d{4}(?:\.\d+)?"
_ORDERED_AS_TEXT = "is text, so it sorts and compares letter by letter."


@dataclass
class Column:
    value: str
    """SQL over the staging table."""
    is_number: bool = False
    scale: int = 0
    is_text: bool = False
    labels: list[str] | None = None
    """The short values of a text column, if they are few."""
    odd_text: str | None = None
    """SQL for the text of the cells whose value is NULL because they do not fit the type."""
    odd_cells: str = ""
    text: str | None = None
    """SQL for the text of every cell, where the numbers may be versions or codes."""
    warnings: list[str] = field(default_factory=list)
    """Sentences without their subject, which is the column's name."""
    order_warning: str | None = None
    convention: str | None = None
    """The name of its format, if its cells rule out the rival one."""
    is_ambiguous: bool = False


class ColumnTyper:
    """Decides the type of each column of the staging table."""

    def __init__(self, connection: DuckDBPyConnection, source: Source) -> None:
        self._connection, self._source = connection, source
        self._types = [str(each) for each in connection.sql(f"FROM {STAGING}").types]
        [self._count] = self._row("count(*)")
        cells = (f"left({self._cell(index)}, {_MAX_SAMPLED_CELL})" for index in range(len(self._types)))
        # An odd step is less likely to coincide with a pattern in the rows.
        self._sample = connection.execute(
            f"SELECT {', '.join(cells)} FROM {STAGING} WHERE rowid % {self._count // _SAMPLE_ROWS | 1} = 0"
        ).fetchall()

    def columns(self) -> list[Column]:
        """Type every column. One that could be read in two ways follows the others, if they all agree."""
        return self.revised(
            [self._column(index, set()) for index in range(len(self._types))], only_ambiguous=True
        )

    def revised(self, columns: list[Column], only_ambiguous: bool = False) -> list[Column]:
        """Type again the ambiguous columns, and those that a row, now deleted, may have spoilt."""
        conventions = {column.convention for column in columns if column.convention}
        return [
            self._column(index, conventions)
            if (column.is_ambiguous and conventions)
            or (not only_ambiguous and (column.odd_text or column.is_text))
            else column
            for index, column in enumerate(columns)
        ]

    def _column(self, index: int, conventions: set[str]) -> Column:
        if self._types[index] != "VARCHAR":
            return Column(f"c{index}")
        sample = [row[index] for row in self._sample if row[index] is not None]
        values = sum(not formats.is_placeholder(cell) for cell in sample)
        if values < _SAMPLE_ROWS / 5 and self._count > len(self._sample):  # a column that is mostly empty
            rest = f"WHERE NOT {_is_missing('v')} LIMIT {_SAMPLE_ROWS}"
            sample = [cell for [cell] in self._rows(f"left(v, {_MAX_SAMPLED_CELL})", index, rest)]
        if index in self._source.nested:
            return self._nested(index, sample)
        column = self._read(index, sample, conventions)
        is_named_date = re.search(_DATE_NAME, " ".join(self._source.paths[index]))
        if column.is_number and is_named_date and all(re.fullmatch(_SERIAL_DATE, cell) for cell in sample):
            column.warnings.append("may hold a sheet's dates, as days since 1899-12-30.")
        return column

    def _read(self, index: int, sample: list[str], conventions: set[str]) -> Column:
        if column := self._standard(index, sample):
            return column
        if not (family := formats.likeliest_family(sample)):
            return self._text(index, sample)
        if family is NUMBERS and (column := self._plain_numbers(index, sample)):
            return column
        if len(family.formats) == 1:
            return self._typed(index, sample, family, family.formats[0])
        return self._one_of_two(index, sample, family, conventions)

    def _cell(self, index: int) -> str:
        if self._types[index] != "VARCHAR":
            return "NULL::VARCHAR"
        return f"c{index}" if self._source.is_grid else trimmed(f"c{index}")

    def _row(self, selected: str) -> tuple[Any, ...]:
        return one_row(self._connection, f"SELECT {selected} FROM {STAGING}")

    def _rows(self, selected: str, index: int, rest: str = "") -> list[tuple[Any, ...]]:
        """Query one column, whose cells are called v."""
        cells = f"(SELECT {self._cell(index)} AS v FROM {STAGING})"
        return self._connection.execute(f"SELECT {selected} FROM {cells} {rest}").fetchall()

    def _standard(self, index: int, sample: list[str]) -> Column | None:
        """Type a column whose cells are just as the engine writes them, which is quickest to check."""
        for sql_type, pattern in _STANDARD_FORMS.items():
            if sample and all(re.fullmatch(pattern, cell) for cell in sample):
                same = f"try_cast(v AS {sql_type})::VARCHAR IS NOT DISTINCT FROM v"
                if self._rows(f"bool_and({same})", index)[0][0]:
                    return Column(f"({self._cell(index)})::{sql_type}", is_number=sql_type == "BIGINT")
        return None

    def _plain_numbers(self, index: int, sample: list[str]) -> Column | None:
        """Type a column of plain numbers, which need no rewriting. None if a cell has another format."""
        point, comma = NUMBERS.formats
        fractions = [cell for cell in sample if "." in cell and PLAIN.fits(cell)]
        if index not in self._source.stored_fractions and fractions and all(map(comma.fits, fractions)):
            return None
        column = self._typed(index, sample, NUMBERS, PLAIN)
        if column.is_number and not column.odd_text:
            is_sampled_as_whole = column.scale == 3 and not fractions
            return None if is_sampled_as_whole and index not in self._source.stored_fractions else column
        other = f"CASE WHEN NOT {PLAIN.test('v')} THEN {point.test('v')} OR {comma.test('v')} END"
        return None if self._rows(f"bool_or({other})", index)[0][0] else column

    def _one_of_two(self, index: int, sample: list[str], family: Family, conventions: set[str]) -> Column:
        """Choose between rival formats, such as day first and month first, by the cells that fit just one."""
        first, second = family.formats
        # The two agree on a whole number without marks, and on a date such as 03/03/2026.
        differs = "regexp_matches(v, '[.,]')"
        if family.kind == "date":
            differs = "regexp_extract(v, '\\d+')::INT <> regexp_extract(v, '\\D(\\d+)', 1)::INT"
        one, other = first.test("v"), second.test("v")
        [(only_first, only_second, example)] = self._rows(
            "count(*) FILTER (a AND NOT b), count(*) FILTER (b AND NOT a),"
            f" min(CASE WHEN a AND b THEN if({differs}, v, NULL) END)",
            index,
            f", LATERAL (SELECT {one} AS a, {other} AS b)",
        )
        fewer, more = sorted((only_first, only_second))
        chosen = second if only_second > only_first else first
        is_proven = more > _CELLS_PER_ODD * fewer
        if example and not is_proven:
            followed = [each for each in family.formats if each.name in conventions]
            if len(followed) == 1 and not more:
                chosen = followed[0]
            elif more or not PLAIN.fits(example) or self._source.may_have_decimal_commas:
                return self._ambiguous(index, family, example)
        column = self._typed(index, sample, family, chosen)
        column.convention = chosen.name if is_proven else None
        column.is_ambiguous = bool(example) and not is_proven
        # A few cells may have decided for all the others.
        if example and more < _CELLS_PER_ODD and not column.is_text:
            column.warnings.append(f"was read with {chosen.name}, also in {excerpt([example])}.")
        return column

    def _ambiguous(self, index: int, family: Family, example: str) -> Column:
        first, second = family.formats
        advice = "strptime" if family.kind == "date" else "replace and a cast"
        warning = (
            f"stays text, as {excerpt([example])} could have {first.name} or {second.name}."
            f" Convert it with {advice} before you sort, compare or add."
        )
        return _text_column(index, warnings=[warning], is_ambiguous=True)

    def _typed(self, index: int, sample: list[str], family: Family, format: Format) -> Column:
        """Convert a column in this format. It stays text if too many cells do not fit."""
        measure = _MEASURES[family.kind]
        [(cells, fitting, *facts)] = self._rows(
            f"count(v), {measure}", index, f", LATERAL (SELECT {format.rewritten('v')} AS x)"
        )
        if family.kind == "number":
            sql_type, scale = _number_type(*facts)
        elif family.kind == "date":
            sql_type, scale = _date_type(format, *facts), 0
        else:
            sql_type, scale = "BOOLEAN", 0
        if not sql_type or not fitting:
            return self._text(index, sample)
        cell = self._cell(index)
        is_clean = fitting == cells
        rewritten = format.template.replace("{}", cell) if is_clean else format.rewritten(cell)
        column = Column(f"try_cast({rewritten} AS {sql_type})", family.kind == "number", scale)
        if not is_clean:
            column.odd_text = f"CASE WHEN {column.value} IS NULL THEN {cell} END"
            missing, examples = one_row(
                self._connection,
                f"SELECT count(*) FILTER ({_is_missing('odd')}), [min(odd), max(odd)]"
                f" FROM (SELECT {column.odd_text} AS odd FROM {STAGING}) WHERE odd NOT NULL",
            )
            shown = ", ".join(excerpt([each], 30) for each in dict.fromkeys(examples))
            if (odd := cells - fitting - missing) > max(1, cells // _CELLS_PER_ODD) or odd >= fitting:
                warning = f"mixes {family.kind}s with other cells ({shown}), and {_ORDERED_AS_TEXT}"
                return _text_column(index, order_warning=warning)
            column.odd_cells = f"{counted(cells - fitting, 'cell')} without a {family.kind} ({shown})"
        if scale and self._may_be_versions(index, sample, scale):
            column.text = cell
        if family.unit:
            column.warnings.append(f"is in {family.unit}.")
        if sql_type == "TIMESTAMPTZ" and facts[-1]:
            column.warnings.append("was converted to UTC.")
        return column

    def _may_be_versions(self, index: int, sample: list[str], scale: int) -> bool:
        """Amounts have a fixed number of decimals, or no zeros at the end. 1.10 beside 1.9 has neither."""
        if index in self._source.stored_fractions:
            return False
        if not self._source.is_grid:
            return True
        has_fewer = any(re.fullmatch(rf"\d+\.\d{{1,{scale - 1}}}", cell) for cell in sample if scale > 1)
        ends_in_zero = r"CASE WHEN v LIKE '%0' THEN regexp_full_match(v, '\d+\.\d+0') END"
        return has_fewer and bool(self._rows(f"bool_or({ends_in_zero})", index)[0][0])

    def _text(self, index: int, sample: list[str]) -> Column:
        column = _text_column(index)
        numeric = sum(re.match(r"\W{0,2}\d|[A-Z]\w+ \d+,? \d", cell) is not None for cell in sample)
        if 2 * numeric > len(sample):
            column.order_warning = _ORDERED_AS_TEXT
        if len(set(sample)) < len(sample) or self._count <= _MAX_LABELS:
            labels = self._connection.execute(
                f"SELECT DISTINCT c{index} FROM {STAGING} WHERE c{index} NOT NULL LIMIT {_MAX_LABELS + 1}"
            ).fetchall()
            if len(labels) <= _MAX_LABELS:
                column.labels = [label for [label] in labels if len(label) < _MAX_SAMPLED_CELL]
                if all(unicodedata.is_normalized("NFC", label) for [label] in labels):
                    column.value = f"c{index}"
        if pair := _near_duplicates(column.labels or []):
            column.warnings.append(f"has values that differ only in case, spaces or a period: {pair}.")
        return column

    def _nested(self, index: int, sample: list[str]) -> Column:
        as_json = Column(
            f"c{index}::JSON", order_warning="is JSON, so cast its values before you compare them."
        )
        [structure] = self._row(f"json_group_structure(c{index}::JSON)::VARCHAR")
        [has_long_number] = self._row(rf"bool_or(regexp_matches(c{index}, '[\[:,]-?\d{{19,}}'))")
        if not structure.startswith("[") or has_long_number or structure.count(":") > _MAX_LABELS:
            return as_json
        structure = structure.replace('"UBIGINT"', '"BIGINT"').replace('"NULL"', '"VARCHAR"')
        column = Column(f"from_json(c{index}, {literal(structure)})")
        try:
            self._connection.sql(f"SELECT {column.value} FROM {STAGING}")
        except duckdb.ProgrammingError:  # keys that are empty, or differ only in case
            return as_json
        if '"JSON"' in structure or any(re.search(r'[\[:,]"-?[\d.,]+"', cell) for cell in sample):
            column.order_warning = "holds text or mixed values, so cast them before you compare them."
        return column


# How many cells fit, and then what decides the exact type. Here v is a cell, and x its standard form.
_MEASURES = {
    "number": "count(x), max(strlen(x)), max(if(contains(x, '.'), strlen(x) - instr(x, '.'), 0)),"
    " bool_or(contains(x, 'e') OR contains(x, 'E')),"
    " bool_or(CASE WHEN x < '1' THEN regexp_matches(v, '^(0\\d|\\+\\d[\\d ]{7})') AND x NOT NULL"
    " WHEN v ^@ '+' THEN strlen(x) > 7 END),"
    " bool_or(CASE WHEN strlen(x) > 15 THEN regexp_full_match(x, '\\d{16,}') END)",
    "date": "count(try_cast(x AS TIMESTAMP)), bool_or(contains(v, ':') AND x NOT NULL),"
    " bool_or(CASE WHEN contains(v, ':') THEN regexp_matches(v, ':.*[+-][0:]*[1-9]') END)",
    "boolean": "count(x)",
}


def _is_missing(cell: str) -> str:
    return f"regexp_full_match({cell}, {literal(PLACEHOLDER)})"


def _text_column(index: int, **facts: Any) -> Column:
    return Column(f"nfc_normalize(c{index})", is_text=True, **facts)


def _number_type(
    length: int | None, scale: int, has_exponent: bool, is_code: bool, has_long_id: bool
) -> tuple[str | None, int]:
    """The SQL type and its scale.

    None for digits that a number would change: leading zeros, a phone number's plus, or too many.
    """
    if length is None or (is_code and not scale):
        return None, 0
    if has_exponent or scale > _MAX_EXACT_SCALE:
        return (None if has_long_id else "DOUBLE"), scale
    if length + scale > 38:
        return ("DOUBLE" if scale else None), scale
    if scale:  # sums of money come out exact
        return f"DECIMAL({18 if length + scale <= 18 else 38},{scale})", scale
    return ("BIGINT" if length <= 18 else "HUGEINT"), 0


def _date_type(format: Format, has_time: bool, has_offset: bool) -> str:
    if format is ISO_DATE and has_offset:
        return "TIMESTAMPTZ"
    return "TIMESTAMP" if has_time else "DATE"


def _near_duplicates(labels: list[str]) -> str | None:
    seen: dict[str, str] = {}
    for label in sorted({unicodedata.normalize("NFC", label) for label in labels}):
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".\0")
        if key and (other := seen.setdefault(key, label)) != label:
            return f"{other!r} and {label!r}"
    return None
