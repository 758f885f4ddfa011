"""What office-oxide reads of doc, xls and ppt, written plainly."""

import json
from typing import Any, Literal

from ..types import Damaged, Locked
from . import CORRUPT, NEEDS_PASSWORD, notation

Node = dict[str, Any]


def sections(data: bytes, format: Literal["doc", "xls", "ppt"]) -> list[Node]:
    import office_oxide

    try:
        return list(json.loads(office_oxide.Document.from_bytes(data, format).to_ir_json())["sections"])
    except office_oxide.OfficeOxideError as error:
        if "encrypt" in str(error).lower():
            raise Locked(NEEDS_PASSWORD) from None
        raise Damaged(CORRUPT) from None


def aside(node: Node) -> str:
    if node["type"] == "text_box":
        return notation.aside("Text box", text(node))
    if node["type"] == "endnote" and node.get("marker") != "endnote":
        return notation.comment(node.get("author"), text(node))
    return ""


def text(node: Node | list[Node] | None) -> str:
    """The words of any piece of office-oxide's model."""
    if isinstance(node, list):
        return "\n".join(filter(None, map(text, node)))
    if not node:
        return ""
    if "cells" in node:
        return notation.row(map(text, node["cells"]))
    if node.get("type") in ("paragraph", "heading"):
        return "".join(map(_span, node["content"])).strip()
    return "\n".join(filter(None, (text(node.get(key)) for key in ("content", "rows", "items", "nested"))))


def _span(node: Node) -> str:
    words: str = node.get("text", "\n")
    return notation.superscript(words) if node.get("vertical_align") == "superscript" else words
