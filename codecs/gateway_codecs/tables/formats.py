"""The ways to write a number, a date or a truth value. Each pattern suits both Python and DuckDB."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .engine import literal

# What people and programs write for a missing value.
PLACEHOLDER = (
    "(?i)[-\u2013\u2014?.*]+|"
    r"n[/.]?a\.?|null|none|nil|nan|[+-]?inf(?:inity)?|tb[acd]|unknown|\\N|#[A-Z/0]+[!?]?"
)

_SPACES = " \u00a0\u202f\u2009"
_MINUS = "-\u2212\u2013"
_EXPONENT = r"(?:[eE](?:-\d{1,3}|\+?[0-2]?\d\d?))?"
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN"
_UNIT = rf"{_CURRENCY}|%|°[CF]?|[kKMGT]i?B|[kmcµ]?[gms]"
_WITH_UNIT = re.compile(
    rf"[{_MINUS}(]?(?P<before>{_CURRENCY})\s?[{_MINUS}(]?\d[\d.,'\s]*\)?"
    rf"|[{_MINUS}(]?\d[\d.,'\s]*?(?:\s?(?P<symbol>{_UNIT})|\s(?P<word>[^\W\d]{{1,7}}))\)?"
)
_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"[12]\d{3}"
_MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_CLOCK = r"(?:,? \d\d?:\d\d(?::\d\d)?(?: [AaPp][Mm])?)?"
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")

Kind = Literal["number", "date", "boolean"]


class Format(NamedTuple):
    name: str
    pattern: str
    template: str = "{}"
    """SQL that rewrites a cell so that a cast understands it."""

    def fits(self, cell: str) -> bool:
        return re.fullmatch(self.pattern, cell, re.ASCII) is not None

    def test(self, cell: str) -> str:
        return f"regexp_full_match({cell}, {literal(self.pattern)})"

    def rewritten(self, cell: str) -> str:
        """SQL for the cell in standard form, or for NULL if it has another format."""
        return f"CASE WHEN {self.test(cell)} THEN {self.template.replace('{}', cell)} END"


class Family(NamedTuple):
    """One format, or two that can read the same cell differently."""

    kind: Kind
    formats: tuple[Format, ...]
    unit: str = ""

    def fits(self, cell: str) -> bool:
        return any(format.fits(cell) for format in self.formats)


PLAIN = Format("a decimal point", rf"[+-]?(?:\d+(?:\.\d*)?|\.\d+){_EXPONENT}")


def _number(name: str, point: str, mark: str, unit: str) -> Format:
    marks = f"[{mark}'\u2019{_SPACES}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{marks}\d{{3}})+|[1-9]\d?(?:,\d\d)+[{mark}]\d{{3}})"
    digits = rf"(?:{whole}(?:[{point}]\d*)?|[{point}]\d+){_EXPONENT}"
    cell = "{}"
    if unit:
        sign, gap = re.escape(unit), f"[{_SPACES}]?"
        digits = rf"(?:{sign}{gap}[{_MINUS}]?{digits}|{digits}{gap}{sign}|0)"
        cell = f"replace({cell}, {literal(unit)}, '')"
    bare = rf"regexp_replace({cell}, '[^0-9eE+{point}-]|^[+-]|-$', '', 'g')"
    is_negative = f"regexp_matches({{}}, '^[^0-9]*[{_MINUS}(]|-$')"
    # After a unit, a minus may still lead the digits.
    template = f"if({is_negative}, '-', '') || ltrim(replace({bare}, '{point}', '.'), '-')"
    return Format(name, rf"[{_MINUS}+]?{digits}|{digits}-|\({digits}\)", template)


def _numbers(unit: str = "") -> Family:
    point, comma = _number(PLAIN.name, ".", ",", unit), _number("a decimal comma", ",", ".", unit)
    return Family("number", (point, comma), unit)


def _date(name: str, pattern: str, *formats: str) -> Format:
    listed = [day + clock for day in formats for clock in _CLOCK_FORMATS]
    return Format(
        name, pattern + _CLOCK, f"try_strptime(regexp_replace({{}}, '[-/., ]+', ' ', 'g'), {listed})"
    )


NUMBERS = _numbers()
ISO_DATE = Format("ISO dates", rf"\d{{4}}-\d\d-\d\d(?:[T ]{_TIME}(?:Z| UTC|[+-]\d\d(?::?\d\d)?)?)?")
_FAMILIES = (
    NUMBERS,
    Family("date", (ISO_DATE,)),
    Family("date", (_date("the year first", rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}", "%Y %m %d"),)),
    Family(
        "date",
        (
            _date("the day first", rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}", "%d %m %Y"),
            _date("the month first", rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}", "%m %d %Y"),
        ),
    ),
    Family(
        "date",
        (
            _date(
                "month names",
                rf"(?:{_DAY}[- ]{_MONTH_NAME}[- ]|{_MONTH_NAME} {_DAY},? ){_YEAR}",
                *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
            ),
        ),
    ),
    Family("boolean", (Format("true and false", "(?i:true|false)"),)),
)


def is_placeholder(cell: str) -> bool:
    return re.fullmatch(PLACEHOLDER, cell) is not None


def is_figure(cell: str) -> bool:
    """Whether a cell is a number, a date or a truth value, in any format."""
    return any(family.fits(cell) for family in _FAMILIES) or _WITH_UNIT.fullmatch(cell) is not None


def likeliest_family(sample: Sequence[str]) -> Family | None:
    """The family that fits most of a column's sample, unless none fits a third."""
    cells = [cell for cell in sample if not is_placeholder(cell)]
    units = Counter(
        found["before"] or found["symbol"] or found["word"]
        for cell in cells
        if (found := _WITH_UNIT.fullmatch(cell))
    )
    families = [*_FAMILIES, *(_numbers(unit) for unit, _ in units.most_common(1))]
    best, best_count = None, 0
    for family in families:
        if best_count < len(cells) and (count := sum(map(family.fits, cells))) > best_count:
            best, best_count = family, count
    return best if 3 * best_count >= len(cells) else None
