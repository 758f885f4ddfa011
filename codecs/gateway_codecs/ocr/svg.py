"""The words of an SVG, in the order of its XML."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..charsets import decode
from ..documents import notation
from ..images.browser_svg import portable
from ..images.source import UNDECODABLE
from ..types import Damaged, Document

_DECLARATION = re.compile(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""")
_HIDDEN = re.compile(r"display\s*:\s*none")
_NOT_DRAWN = {"style", "script", "metadata", "title", "desc"}
_TEXTS = {"text", "flowRoot", "foreignObject"}
_BLOCKS = {"br", "div", "p", "li", "tr", "td", "th", "h1", "h2", "h3", "h4", "flowPara"}


def read(data: bytes) -> Document:
    """One line for each text. Tooltips that say more follow, since Graphviz names its edges in them."""
    declared = _DECLARATION.match(data)
    xml = decode(data, f"text/xml; charset={declared[1].decode()}" if declared else None).text
    try:
        root = ElementTree.fromstring(portable(xml.lstrip().encode()).decode())
        lines = [line for line in _lines(root) if line]
    except (ElementTree.ParseError, RecursionError):
        raise Damaged(UNDECODABLE) from None
    if not lines:
        return Document(("",))
    titles = dict.fromkeys(notation.one_line(title.text or "") for title in root.iterfind(".//{*}title"))
    written = set(lines)
    lines += (notation.aside("Title", title) for title in titles if title and title not in written)
    has_picture = root.find(".//{*}image") is not None
    remarks = ("Any words in the pictures that it embeds are left out.",) if has_picture else ()
    return Document(("\n".join(lines),), remarks=remarks)


def _lines(element: Element) -> Iterator[str]:
    if _name(element) in _TEXTS:
        yield notation.one_line("".join(_pieces(element)))
        return
    for child in filter(_is_drawn, element):
        yield from _lines(child)
        # What follows is for viewers that cannot draw HTML, and draw.io cuts it short.
        if _name(element) == "switch" and _name(child) == "foreignObject" and any(_lines(child)):
            return


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if _is_drawn(child):
            shift = child.get("baseline-shift", child.get("style", ""))
            is_raised = _name(child) == "sup" or "super" in shift
            space = " " if _name(child) in _BLOCKS or "x" in child.attrib or "y" in child.attrib else ""
            text = "".join(_pieces(child))
            yield notation.superscript(text) if is_raised else space + text
        yield child.tail or ""


def _is_drawn(element: Element) -> bool:
    is_hidden = element.get("display") == "none" or _HIDDEN.search(element.get("style", ""))
    return not is_hidden and _name(element) not in _NOT_DRAWN


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
