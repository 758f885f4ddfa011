"""How what is not the document's own words is written, the same for every format."""

import re
from collections.abc import Iterable

NO_VALUE = "[Formula without a value]"
CONTROLS = "[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]"
"""The characters that XML cannot hold."""
_EXPONENT = re.compile(r"[0-9+−–()-]*[0-9+−–-][0-9+−–(), -]*")  # noqa: RUF001
_RAISED = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")  # noqa: RUF001
# Unicode's noncharacters, which no document holds, carry our marks through a library unharmed.
_NEW_LINE, _INDENT, _CHANGE, _CHANGED_TEXT, _CHANGE_END = "\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
_ANY_CHANGED_TEXT = f"[^{_CHANGE}{_CHANGE_END}]*"
_LABEL = f"{_CHANGE}([^{_CHANGE}{_CHANGED_TEXT}]*){_CHANGED_TEXT}"
_NEXT_PIECE = rf"{_CHANGE_END} *{_CHANGE}\1{_CHANGED_TEXT}{_ANY_CHANGED_TEXT}"
_ONE_CHANGE = re.compile(f"{_LABEL}{_ANY_CHANGED_TEXT}(?:{_NEXT_PIECE})*{_CHANGE_END}")
_CHANGE_SIGNS = re.compile(f"{_LABEL}|{_CHANGE_END}")


def part(mark: str, pieces: Iterable[str], hidden: bool = False) -> str:
    """A page, slide or sheet."""
    opening = f"[{one_line(mark)}] [Hidden]" if hidden else f"[{one_line(mark)}]"
    return "\n".join(filter(None, [opening, *pieces]))


def row(cells: Iterable[str]) -> str:
    line = "\0".join(cells).replace("|", "\\|").replace("\r", "").replace("\n", "<br>")
    return "| " + line.replace("\0", " | ") + " |"


def aside(kind: str, text: str) -> str:
    """A header, a text box or the like. An empty one is left out."""
    return f"[{kind}: {text.strip()}]" if text.strip() else ""


def comment(author: str | None, text: str, place: str = "") -> str:
    kind = f"Comment on {place}" if place else "Comment"
    return aside(f"{kind} by {author}" if author and author.strip() else kind, text)


def change_signs(kind: str, author: str | None) -> tuple[str, str]:
    """What goes before and after each piece of a tracked change, until `with_changes` joins the pieces."""
    label = f"{kind} by {one_line(author)}" if author else kind
    return f"{_CHANGE}{label}{_CHANGED_TEXT}", _CHANGE_END


def with_changes(text: str) -> str:
    """Neighbouring pieces of one kind and author become one mark, such as `[Deleted by Bo: 90]`."""

    def written(found: re.Match[str]) -> str:
        words = _CHANGE_SIGNS.sub("", found[0])
        return words.replace(words.strip(), aside(found[1], words), 1)

    return _CHANGE_SIGNS.sub("", _ONE_CHANGE.sub(written, text)) if _CHANGE in text else text


def packed(lines: str) -> str:
    """Lines as one run of text, whose breaks and indents a library leaves alone."""
    return lines.replace("\n", _NEW_LINE).replace("  ", _INDENT)


def unpacked(text: str) -> str:
    return text.replace(_NEW_LINE, "\n").replace(_INDENT, "  ")


def connector(start: str, end: str, arrows: tuple[bool, bool], label: str = "") -> str:
    """`arrows` says whether each end has an arrowhead. A line with a nameless end tells nothing."""
    if not start or not end:
        return ""
    if arrows == (True, False):
        start, end = end, start
    sign = "↔" if all(arrows) else "→" if any(arrows) else "—"
    line = f"{start} {sign} {end} ({label})" if label else f"{start} {sign} {end}"
    return aside("Connector", one_line(line))


def placed(text: str, cell: str) -> str:
    """A picture or a chart that lies over a sheet, after the cell at its top left."""
    return f"At {cell}: {text}" if cell else text


def raised(text: str) -> str:
    """A superscript. Run into the line, its digits would make 106 of a million; letters do no harm."""
    return text.translate(_RAISED) if _EXPONENT.fullmatch(text) else text


def one_line(text: str) -> str:
    return " ".join(text.split())


def paragraphs(*pieces: str) -> str:
    return "\n\n".join(filter(None, pieces))


def framed(headers: Iterable[str], body: str, footers: Iterable[str]) -> str:
    """Each header and footer once, though every section may repeat it."""
    above = (aside("Header", text) for text in dict.fromkeys(headers))
    return paragraphs(*above, body, *(aside("Footer", text) for text in dict.fromkeys(footers)))
