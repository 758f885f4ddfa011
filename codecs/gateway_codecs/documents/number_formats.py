"""What a cell's number format adds to the meaning of its value: a currency, a percentage or a unit."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

BUILT_IN = {9: "0%", 10: "0.00%"}
"""The formats that a workbook need not define, and that have a unit. Its currencies depend on the reader."""

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^]-]*)[^]]*\]|[_*].|\[(?![hms]+\])[^]]*\]'
    r"|(?P<digits>General|Standard|G/\w+|[0#?][0#?,./ ]*(?<! )(?:E[+-]0+)?|\.(?=[0#?]))|(?P<bare>.)",
    re.IGNORECASE | re.DOTALL,
)
# Pairs of (digits, zeros): the rest is noise if the number, rounded to `digits`, ends in that many zeros.
# The first pair is for the small difference of two large numbers.
_NOISE = ((12, 4), (15, 2))
_TYPED_DIGITS = 15  # a spreadsheet keeps no more of what a person types
_PADDING = " \xa0()+-"


class Unit(NamedTuple):
    before: str = ""
    after: str = ""
    is_percent: bool = False

    def write(self, value: float) -> str:
        digits = number(abs(value))
        if self.is_percent:
            digits = f"{Decimal(digits).scaleb(2):f}%"
        return f"{'-' if value < 0 else ''}{self.before}{digits}{self.after}"


def number(value: float) -> str:
    """Write all of a number's digits, except the noise of binary fractions, as in 0.30000000000000004."""
    text = repr(value)
    if len(text) > 16 and ("00" in text or "99" in text) and _digit_count(text) > _TYPED_DIGITS:
        for kept, zeros in _NOISE if abs(value) < 1e4 else _NOISE[1:]:
            if float(short := f"{value:.{kept}g}") == float(f"{value:.{kept - zeros}g}") and value % 1:
                return short
    return text.removesuffix(".0")


def _digit_count(text: str) -> int:
    return len(text.partition("e")[0].replace(".", "").strip("-0"))


def is_numeric(code: str) -> bool:
    """Whether a format is plainly for numbers. calamine sees a date in any unquoted D, as in `0.00 USD`."""
    return any(token["digits"] for token in _TOKEN.finditer(code)) and not re.search(
        r"(?i)s\]?[.,]0|:|yy|dd|mm", _bare(code)
    )


def is_date(code: str) -> bool:
    return not is_numeric(code) and bool(re.search("(?i)[dy]", _bare(code)))


def _bare(code: str) -> str:
    return "".join(token["bare"] or token["digits"] or "" for token in _TOKEN.finditer(code))


@lru_cache(maxsize=256)
def unit(code: str) -> Unit | None:
    """What the format writes around positive and negative numbers alike."""
    if not is_numeric(code):
        return None
    sections: list[list[re.Match[str]]] = [[]]
    for token in _TOKEN.finditer(code):
        if token["bare"] == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    first, *others = [each for each in map(_section_unit, sections[:2]) if each is not None] or [Unit()]
    for other in others:
        if other.before.strip() != first.before.strip():
            first = first._replace(before="")
        if other.after.strip() != first.after.strip():
            first = first._replace(after="")
    return first if any(first) else None


def around(before: str, after: str, is_percent: bool = False) -> Unit:
    """The unit of those words, without the padding and brackets that only align or sign a number."""
    before, after = before.lstrip(_PADDING), after.rstrip(_PADDING)
    space = " " if after.startswith((" ", "\xa0")) or after[:3].isupper() else ""
    before, after = before.rstrip(_PADDING), after.lstrip(_PADDING)
    return Unit(f"{before} " if before[-1:].isalpha() else before, space + after if after else "", is_percent)


def _section_unit(tokens: list[re.Match[str]]) -> Unit | None:
    places = [index for index, token in enumerate(tokens) if token["digits"]]
    if not places:
        return None
    words = [each["quoted"] or each["escaped"] or each["currency"] or each["bare"] or "" for each in tokens]
    if "".join(words[places[0] : places[-1]]).strip(" \xa0,.'"):  # a pattern, such as a phone number's
        return Unit()
    is_percent = any(token["bare"] == "%" for token in tokens)
    before, after = "".join(words[: places[0]]), "".join(words[places[-1] + 1 :])
    if tokens[places[-1]]["digits"].endswith(","):  # shown in thousands, so a K or an M is not the value's
        after = "".join(sign for sign in after if unicodedata.category(sign) == "Sc")
    if is_percent:
        before, after = before.replace("%", ""), after.replace("%", "")
    return around(before, after, is_percent)
