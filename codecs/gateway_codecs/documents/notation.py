"""How what is not the document's own words is written, the same for every format."""

import re
from collections.abc import Iterable

_EXPONENT = re.compile(r"[0-9+−–()-]*[0-9+−–-][0-9+−–(), -]*")  # noqa: RUF001
_RAISED = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")  # noqa: RUF001


def part(mark: str, pieces: Iterable[str], hidden: bool = False) -> str:
    """A page, slide or sheet."""
    return "\n".join(filter(None, [f"[{one_line(mark)}]", "[Hidden]" * hidden, *pieces]))


def row(cells: Iterable[str]) -> str:
    line = "\0".join(cells).replace("|", "\\|").replace("\r", "").replace("\n", "<br>")
    return "| " + line.replace("\0", " | ") + " |"


def aside(kind: str, text: str) -> str:
    """A header, a text box or the like. An empty one is left out."""
    return f"[{kind}: {text.strip()}]" if text.strip() else ""


def comment(author: str | None, text: str, place: str = "") -> str:
    return aside("Comment" + f" on {place}" * bool(place) + f" by {author}" * bool(author), text)


def formula_without_value(formula: str) -> str:
    return f"[Formula without a value: ={formula}]" if formula else "[Formula without a value]"


def raised(text: str) -> str:
    """A superscript. Run into the line, its digits would make 106 of a million; letters do no harm."""
    return text.translate(_RAISED) if _EXPONENT.fullmatch(text) else text


def with_exponents(pattern: str, xml: str) -> str:
    """`pattern` matches markup that opens a superscript, up to where its text begins."""
    return re.sub(f"(?s)({pattern})([^<]*)", lambda found: found[1] + raised(found[2]), xml)


def one_line(text: str) -> str:
    return " ".join(text.split())


def paragraphs(*pieces: str) -> str:
    return "\n\n".join(filter(None, pieces))


def framed(headers: Iterable[str], body: str, footers: Iterable[str]) -> str:
    """Each header and footer once, though every section may repeat it."""
    above = (aside("Header", text) for text in dict.fromkeys(headers))
    return paragraphs(*above, body, *(aside("Footer", text) for text in dict.fromkeys(footers)))
