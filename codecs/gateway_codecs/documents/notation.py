"""The marks for what is not the document's own words, which are the same for every format."""

import re
from collections.abc import Iterable

MERGED = "[merged]"
"""Stands in a cell that one above it spans."""
NO_VALUE = "[Formula without a value]"
CONTROLS = "[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]"
"""The characters that XML cannot hold."""
_EXPONENT = re.compile(r"[0-9+−–()-]*[0-9+−–-][0-9+−–(), -]*")  # noqa: RUF001
_SUPERSCRIPTS = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")  # noqa: RUF001
# Unicode's noncharacters, which no document holds, carry our marks through a library unharmed.
_NEW_LINE, _INDENT, _CHANGE, _CHANGED_TEXT, _CHANGE_END = "\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
_ANY_CHANGED_TEXT = f"[^{_CHANGE}{_CHANGE_END}]*"
_LABEL = f"{_CHANGE}([^{_CHANGE}{_CHANGED_TEXT}]*){_CHANGED_TEXT}"
_NEXT_PIECE = rf"{_CHANGE_END} *{_CHANGE}\1{_CHANGED_TEXT}{_ANY_CHANGED_TEXT}"
_ONE_CHANGE = re.compile(f"{_LABEL}{_ANY_CHANGED_TEXT}(?:{_NEXT_PIECE})*{_CHANGE_END}")
_CHANGE_DELIMITERS = re.compile(f"{_LABEL}|{_CHANGE_END}")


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


def mark(kind: str, description: str) -> str:
    """A picture, a chart or the like, which is marked even if it has no description."""
    return aside(kind, description) or f"[{kind}]"


def chart_heading(title: str, axes: list[str]) -> list[str]:
    """The lines that come before a chart's figures."""
    lines = [mark("Chart", title)]
    if axes:
        lines.append(f"Axes: {'; '.join(axes)}")
    return lines


def checkbox(is_checked: bool | None) -> str:
    return "☒" if is_checked else "☐"


def comment(author: str | None, text: str, place: str = "") -> str:
    kind = f"Comment on {place}" if place else "Comment"
    return aside(f"{kind} by {author}" if author and author.strip() else kind, text)


def change_delimiters(kind: str, author: str | None) -> tuple[str, str]:
    """What goes before and after each piece of a tracked change, until `with_changes` joins the pieces."""
    label = f"{kind} by {one_line(author)}" if author else kind
    return f"{_CHANGE}{label}{_CHANGED_TEXT}", _CHANGE_END


def with_changes(text: str) -> str:
    """Neighbouring pieces of one kind and author become one mark, such as `[Deleted by Bo: 90]`."""

    def written(found: re.Match[str]) -> str:
        words = _CHANGE_DELIMITERS.sub("", found[0])
        return words.replace(words.strip(), aside(found[1], words), 1)

    return _CHANGE_DELIMITERS.sub("", _ONE_CHANGE.sub(written, text)) if _CHANGE in text else text


def packed(lines: str) -> str:
    """Encode line breaks and indents as noncharacters, so that a library leaves them alone."""
    return lines.replace("\n", _NEW_LINE).replace("  ", _INDENT)


def unpacked(text: str) -> str:
    return text.replace(_NEW_LINE, "\n").replace(_INDENT, "  ")


def connector(start: str, end: str, arrows: tuple[bool, bool], label: str = "") -> str:
    """A line between two shapes, or nothing if an end has no name.

    `arrows` says whether each end has an arrowhead.
    """
    if not start or not end:
        return ""
    if arrows == (True, False):
        start, end = end, start
    link = "↔" if all(arrows) else "→" if any(arrows) else "—"
    line = f"{start} {link} {end} ({label})" if label else f"{start} {link} {end}"
    return aside("Connector", one_line(line))


def placed(text: str, cell: str) -> str:
    """A picture or a chart that lies over a sheet, after the cell at its top left."""
    return f"At {cell}: {text}" if cell else text


def superscript(text: str) -> str:
    """Write a number in superscript characters, so that 10⁶ does not become 106. Letters stay as they are."""
    return text.translate(_SUPERSCRIPTS) if _EXPONENT.fullmatch(text) else text


def one_line(text: str) -> str:
    return " ".join(text.split())


def paragraphs(*pieces: str) -> str:
    return "\n\n".join(filter(None, pieces))


def framed(headers: Iterable[str], body: str, footers: Iterable[str]) -> str:
    """The body between its headers and footers, each given once though every section may repeat it."""
    above = (aside("Header", text) for text in dict.fromkeys(headers))
    return paragraphs(*above, body, *(aside("Footer", text) for text in dict.fromkeys(footers)))
