"""The marks for what is not the document's own words, which are the same for every format."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

NO_VALUE = "[Formula without a value]"
CONTROLS = "[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]"
"""The characters that XML cannot hold."""
_MAX_REPEATED = 40  # characters
_EXPONENT = re.compile(r"[0-9+−–()-]*[0-9+−–-][0-9+−–(), -]*")  # noqa: RUF001
_SUPERSCRIPTS = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")  # noqa: RUF001
# Unicode's noncharacters, which no document holds, carry our marks through a library unharmed.
_NEW_LINE, _INDENT, _CHANGE, _CHANGED_TEXT, _CHANGE_END = "\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
_ANY_CHANGED_TEXT = f"[^{_CHANGE}{_CHANGE_END}]*"
_LABEL = f"{_CHANGE}([^{_CHANGE}{_CHANGED_TEXT}]*){_CHANGED_TEXT}"
_NEXT_PIECE = rf"{_CHANGE_END} *{_CHANGE}\1{_CHANGED_TEXT}{_ANY_CHANGED_TEXT}"
_ONE_CHANGE = re.compile(f"{_LABEL}{_ANY_CHANGED_TEXT}(?:{_NEXT_PIECE})*{_CHANGE_END}")
_CHANGE_DELIMITERS = re.compile(f"{_LABEL}|{_CHANGE_END}")


class Covered(NamedTuple):
    """A place in a table that a merged cell extends over."""

    text: str
    """The merged cell's."""
    side: str
    """Where that cell begins, such as "above" or "left"."""


class Place(NamedTuple):
    """Where a shape lies, measured from the top left."""

    left: float
    top: float
    height: float


def part(mark: str, pieces: Iterable[str], hidden: bool = False) -> str:
    """A page, slide or sheet."""
    opening = f"[{one_line(mark)}] [Hidden]" if hidden else f"[{one_line(mark)}]"
    return "\n".join(filter(None, [opening, *pieces]))


def with_merged(cells: Sequence[str | Covered]) -> list[str]:
    """A row's cells, where each covered one names its value, or if that is long, the side that has it.

    The mark keeps a reader from counting the value twice. A title that has the row to itself needs none.
    """
    is_title = all(cell.side != "above" if isinstance(cell, Covered) else not cell for cell in cells[1:])

    def written(cell: Covered) -> str:
        if not cell.text or (is_title and cell.side != "above"):
            return ""
        is_short = len(cell.text) <= _MAX_REPEATED and cell.text.isprintable() and "[" not in cell.text
        return aside("merged", cell.text) if is_short else f"[merged {cell.side}]"

    return [written(cell) if isinstance(cell, Covered) else cell for cell in cells]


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


def quoted(words: str) -> str:
    """The words that a comment is attached to. A long passage is given by its two ends."""
    words, half = one_line(words), _MAX_REPEATED // 2
    if len(words) > 3 * half:
        words = f"{words[:half].rsplit(' ', 1)[0]} … {words[-half:].split(' ', 1)[-1]}"
    return f'"{words}"' if words else ""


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


def connector(
    start: str, end: str, arrows: tuple[bool, bool], places: Sequence[Place | None], label: str = ""
) -> str:
    """A line between two shapes, or nothing if an end has no name.

    `arrows` says whether each end has an arrowhead. Without one, only the shapes' `places` tell a superior
    from a subordinate, so the upper shape comes first, or else the left one.
    """
    if not start or not end:
        return ""
    if arrows == (True, False):
        start, end = end, start
    elif not any(arrows) and (one := places[0]) and (other := places[1]):
        is_stacked = one.top + one.height <= other.top or other.top + other.height <= one.top
        if other.top < one.top if is_stacked else other.left < one.left:
            start, end = end, start
        if is_stacked:
            start += " (above)"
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
