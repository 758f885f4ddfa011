"""Whether a text without a telling label, such as a server's own, begins as JSON or as rows do."""

import re

from gateway_codecs import charsets, markup

OPENS_AS_JSON = re.compile(r'\s*(?:\[\s*[\[{"]|\{\s*")')

_HEADER = re.compile(r"(?!.*\b\d)(?=.*[,;\t|]).{3,2000}")
_QUOTED = re.compile(r'"[^"]*"')
# Commas and semicolons are also in code, in the times of a log, and in prose.
_OTHER_TEXT = re.compile(r"[{}]| = |\);\s*$|:\d\d,\d{3} |[a-z], [a-z]+ [a-z]+ ")


def looks_like_table(beginning: bytes) -> bool:
    head = charsets.preview(beginning) or ""
    return markup.opens_as_json(head) or _has_rows(head)


def is_plainly_a_table(beginning: bytes) -> bool:
    """Whether `sql` can be offered untried. A log or a numbered listing has rows too, but no header."""
    head = charsets.preview(beginning) or ""
    has_header = any(map(_HEADER.fullmatch, head.splitlines()[:6]))
    return markup.opens_as_json(head) or (has_header and _has_rows(head))


def _has_rows(head: str) -> bool:
    """Whether its last whole lines have a separator, most of them equally often."""
    lines = [line for line in _QUOTED.sub("", head).splitlines()[:-1] if line.strip()][-20:]
    if 2 * sum(_OTHER_TEXT.search(line) is not None for line in lines) > len(lines):
        return False
    counts = ([line.count(separator) for line in lines] for separator in ",;\t|")
    return any(each and 0 not in each and 2 * each.count(each[-1]) > len(each) for each in counts)
