"""The text of a web page: headings, lists, tables and links, without its styles and scripts."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser, LexborNode

from . import charsets
from .documents import notation
from .types import Document, TooLarge

MAX_DEPTH = 10_000
"""The parser's time grows with the square of how deeply blocks are nested."""
# Each element that rewrites its content copies it, so deeper ones only start a new line.
_MAX_REWRITES = 60
_MAX_SPAN = 64
_META_HEAD = 65536
_META_CHARSET = rb"""(?i)<(?:meta\s[^<>]{0,300}?charset|\?xml\s[^<>]{0,99}?encoding)\s*=\s*["']?([\w.:-]+)"""

# Runs of spaces, line ends and gaps between paragraphs collapse. These stand in for the ones that must not.
_GAP, _KEPT_SPACE, _KEPT_LINE_END = "\f", "\x01", "\x02"
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_SKIPPED = {"head", "title", "script", "style", "template", "iframe", "noembed", "datalist", "annotation"}
_BLOCKS = """address article aside br caption center dd details dialog div dt fieldset figcaption figure
    footer form header legend li main menu nav ol option section summary text tr ul"""
_SEPARATORS = {
    **dict.fromkeys(("button", "input", "label", "select", "td", "textarea", "th"), " "),
    **dict.fromkeys(_BLOCKS.split(), "\n"),
    **dict.fromkeys(("blockquote", "dl", "hr", "p", "pre", "table", *_HEADINGS), _GAP),
}
_MATH_ROLES = {"msup": ("base", "sup"), "mfrac": ("numerator", "denominator")}
# The tags that stay open until they are closed, unlike a p or an li.
_NESTING = r"(?i)<(/?)(?:div|ul|ol|dl|blockquote|section|article|center|span|font|b|i)[\s>]"


def read(data: bytes, label: str | None = None) -> Document:
    """Extract the page's text. Nothing that the page refers to is fetched, and no script is run."""
    source = decode(data, label)
    text, remarks = text_of(source.text), []
    if source.is_guess:
        remarks.append(charsets.remark(source))
    if "\n" not in text and re.search(r"(?i)<script\b", source.text):
        remarks.append("The page has scripts, which were not run: any text that they add is missing.")
    return Document((text,), remarks=tuple(remarks))


def decode(data: bytes, label: str | None) -> charsets.Decoded:
    """Decode a page by its label, or else by the charset that it declares itself.

    Valid UTF-8 wins over that declaration, since a page that was saved as UTF-8 often keeps an old one.
    """
    decoded = charsets.decode(data, label)
    is_settled = not decoded.is_guess and (decoded.charset != "utf-8" or not data.isascii())
    if is_settled or decoded.charset.startswith("utf-16"):
        return decoded
    meta = re.search(_META_CHARSET, data[:_META_HEAD])
    own_label = f"text/html; charset={meta[1].decode()}" if meta else None
    own = charsets.declared(own_label)
    return charsets.decode(data, own_label) if own and not own.startswith("utf-") else decoded


def text_of(source: str) -> str:
    depth = 0
    for tag in re.finditer(_NESTING, source):
        depth = max(0, depth - 1) if tag[1] else depth + 1
        if depth > MAX_DEPTH:
            raise TooLarge(f"the page's elements are nested more than {MAX_DEPTH:,} deep")
    # XHTML closes these in their opening tag. As HTML, they would swallow the rest of the page.
    page = LexborHTMLParser(re.sub(r"(?i)<(?:script|style|title|textarea|iframe)\b[^<>]*/>", "", source))
    title, base = page.css_first("head > title"), page.css_first("base[href]")
    body = _Writer(_attribute(base, "href") if base else "").write(page.root) if page.root else ""
    return notation.paragraphs(
        notation.aside("Title", notation.one_line(title.text() if title else "")), body
    )


class _Cell(NamedTuple):
    text: str
    columns: int
    rows: int
    holds_blocks: bool
    """Whether it has a table or a heading in it, as a cell that only lays out the page does."""


@dataclass
class _Table:
    rows: list[list[_Cell]] = field(default_factory=list)
    has_header: bool = False

    def text(self) -> str:
        is_layout = not self.has_header and all(sum(bool(cell.text) for cell in row) < 2 for row in self.rows)
        lines = []
        for row, slots in zip(self.rows, self._grid(), strict=True):
            if is_layout or (not self.has_header and any(cell.holds_blocks for cell in row)):
                lines += [cell.text for cell in row]
            elif any(cell.text for cell in row):
                line = notation.row(re.sub(f"[{_GAP}{_KEPT_LINE_END}]", "\n", slot) for slot in slots)
                lines.append(line.replace(" ", _KEPT_SPACE))
        return "\n".join(lines)

    def _grid(self) -> Iterator[list[str]]:
        """Lay the rows out in columns, so that each value stays under its heading despite spans."""
        above: dict[int, tuple[int, str]] = {}  # by column, the row where a cell ends, and its text
        for number, row in enumerate(self.rows):
            slots: list[str | notation.Covered] = []
            above = {column: span for column, span in above.items() if span[0] > number}
            for cell in row:
                while len(slots) in above:
                    slots.append(notation.Covered(above[len(slots)][1], "above"))
                if cell.rows != 1:  # 0 stands for all that follow
                    spanned = range(len(slots), min(len(slots) + cell.columns, _MAX_SPAN))
                    above |= dict.fromkeys(spanned, (number + (cell.rows or len(self.rows)), cell.text))
                slots += [cell.text, *[notation.Covered(cell.text, "left")] * (cell.columns - 1)]
            for column in range(len(slots), max(above, default=-1) + 1):
                slots.append(notation.Covered(above[column][1], "above") if column in above else "")
            yield notation.with_merged(slots)


_Rewrite = Callable[[LexborNode, str], str]


class _Writer:
    def __init__(self, base: str) -> None:
        self._base = base
        self._pieces: list[str] = []
        self._tables: list[_Table] = []
        self._numbers: list[int | None] = []
        """For each open list, the number of its next item."""
        self._rewriting = self._preformatted = 0
        self._rewrites: dict[str, _Rewrite] = {
            **dict.fromkeys(_HEADINGS, _heading),
            **dict.fromkeys(("del", "s", "strike"), _strikethrough),
            **dict.fromkeys(("td", "th"), self._cell),
            **dict.fromkeys(("ol", "ul"), self._list),
            "a": self._link,
            "blockquote": _quotation,
            "img": _picture,
            "input": _field,
            "li": self._item,
            "math": _formula,
            "numerator": lambda node, text: f"({text.strip()})/",
            "denominator": lambda node, text: f"({text.strip()})",
            "pre": self._code,
            "sup": _superscript,
            "table": self._table,
        }

    def write(self, root: LexborNode) -> str:
        """The text of a tree. It keeps its own stack, since unclosed tags nest deeper than Python's."""
        stack = [self._visit(root)]
        while stack:
            node = next(stack[-1], None)
            if node is None:
                stack.pop()
            elif node.is_text_node:
                self._add_text(node.text_content or "")
            elif node.is_element_node and node.tag not in _SKIPPED:
                stack.append(self._visit(node))
        text = _collapse_spaces("".join(self._pieces)).replace(_GAP, "\n\n")
        return text.replace(_KEPT_SPACE, " ").replace(_KEPT_LINE_END, "\n")

    def _add_text(self, text: str) -> None:
        text = re.sub("[\0-\x08\xad\u200b\ufeff]", "", text)
        if self._preformatted:
            self._pieces.append(text.replace(" ", _KEPT_SPACE).replace("\n", _KEPT_LINE_END))
        else:
            self._pieces.append(re.sub(r"\s+", " ", text))

    def _visit(self, node: LexborNode) -> Iterator[LexborNode]:
        """Yields the children to be written, and then rewrites what they have added."""
        tag = _role(node)
        separator, rewrite = _SEPARATORS.get(tag, ""), self._rewrites.get(tag)
        if self._rewriting >= _MAX_REWRITES:
            rewrite = None
        elif tag == "tr" and self._tables:
            self._tables[-1].rows.append([])
        self._pieces.append(separator)
        start = len(self._pieces)
        if rewrite:
            self._open(tag, node)
        yield from node.iter(include_text=True)
        if rewrite:
            self._pieces[start:] = [rewrite(node, "".join(self._pieces[start:]))]
            self._rewriting -= 1
        self._pieces.append(separator)

    def _open(self, tag: str, node: LexborNode) -> None:
        self._rewriting += 1
        if tag == "table":
            self._tables.append(_Table())
        elif tag in ("ol", "ul"):
            self._numbers.append(_number(node, "start", 1) if tag == "ol" else None)
        elif tag == "pre":
            self._preformatted += 1

    def _code(self, node: LexborNode, text: str) -> str:
        """Fence a code block, so that a comment in it is not taken for a heading."""
        self._preformatted -= 1
        code = text.strip(_KEPT_LINE_END)
        return f"```\n{code}\n```" if code else ""

    def _list(self, node: LexborNode, text: str) -> str:
        self._numbers.pop()
        return text

    def _item(self, node: LexborNode, text: str) -> str:
        marker = "-"
        if self._numbers and (number := self._numbers[-1]) is not None:
            number = _number(node, "value", number)
            marker, self._numbers[-1] = f"{number}.", number + 1
        text = _indented(_collapse_spaces(text), _KEPT_SPACE * 2)
        return f"{marker} {text}" if text else ""

    def _cell(self, node: LexborNode, text: str) -> str:
        if not self._tables or not self._tables[-1].rows:
            return text
        table, text = self._tables[-1], _collapse_spaces(text)
        table.has_header |= node.tag == "th"
        columns = min(max(_number(node, "colspan", 1), 1), _MAX_SPAN)
        holds_blocks = bool(re.search(rf"(?:\A|[\n{_GAP}])(?:\|{_KEPT_SPACE}|#+ )", text))
        table.rows[-1].append(_Cell(text, columns, _number(node, "rowspan", 1), holds_blocks))
        return ""

    def _table(self, node: LexborNode, caption: str) -> str:
        return f"{caption}\n{self._tables.pop().text()}"

    def _link(self, node: LexborNode, text: str) -> str:
        address = re.sub(r"[\0-\x1f]", "", _attribute(node, "href")).replace(" ", "%20")
        words = _collapse_spaces(text)
        if not words or re.match(r"(?i)$|#|javascript:|data:", address) or self._preformatted:
            return text
        try:
            address = urljoin(self._base, address)
        except ValueError:
            return text
        if words in (address, address.removeprefix("mailto:")):
            return text
        is_block = words.startswith(("#", "|")) or "\n" in words or _GAP in words
        return _within_spaces(text, f"{words} ({address})" if is_block else f"[{words}]({address})")


def _collapse_spaces(text: str) -> str:
    """Collapse each run of white space to the widest break in it."""

    def widest(run: re.Match[str]) -> str:
        return next(space for space in (_GAP, "\n", " ") if space in run[0])

    return re.sub(f"[ \n{_GAP}]{{2,}}", widest, text).strip(f" \n{_GAP}")


def _within_spaces(text: str, replacement: str) -> str:
    """Replace the words of `text`, and keep the space on either side of them."""
    return text[: len(text) - len(text.lstrip())] + replacement + text[len(text.rstrip()) :]


def _indented(text: str, indent: str) -> str:
    return re.sub(f"[\n{_GAP}{_KEPT_LINE_END}]", f"\n{indent}", text)


def _attribute(node: LexborNode, name: str) -> str:
    return (node.attrs.get(name) or "").strip()


def _number(node: LexborNode, name: str, default: int) -> int:
    found = re.match(r"-?[0-9]{1,9}", _attribute(node, name))
    return int(found[0]) if found else default


def _heading(node: LexborNode, text: str) -> str:
    words = notation.one_line(text)
    return f"{'#' * (_HEADINGS.index(node.tag) + 1)} {words}" if words else ""


def _strikethrough(node: LexborNode, text: str) -> str:
    return _within_spaces(text, f"~~{text.strip()}~~") if text.strip() else text


def _quotation(node: LexborNode, text: str) -> str:
    words = _collapse_spaces(text)
    return f"> {_indented(words, '> ')}" if words else ""


def _role(node: LexborNode) -> str:
    """The element's tag, or the part that it plays by its style or its place in a formula."""
    tag = node.tag or ""
    if tag == "span" and re.search(r"(?i)vertical-align\s*:\s*super", _attribute(node, "style")):
        return "sup"
    if tag.startswith("m") and (parent := node.parent) and (roles := _MATH_ROLES.get(parent.tag or "")):
        return roles[0] if node.mem_id == next(parent.iter()).mem_id else roles[1]
    return tag


def _superscript(node: LexborNode, text: str) -> str:
    """Write a superscript. One without a Unicode form becomes ^(1.5), apart from the number before it."""
    raised = notation.superscript(text)
    return _within_spaces(text, f"^({text.strip()})") if re.match("[-+0-9]", raised) else raised


def _formula(node: LexborNode, text: str) -> str:
    source = notation.one_line(_attribute(node, "alttext"))
    return f"${source}$" if source else text


def _picture(node: LexborNode, text: str) -> str:
    """Mark a picture that is described or embedded. Any other is most often an ornament."""
    is_embedded = _attribute(node, "src").lower().startswith(("cid:", "data:"))
    described = notation.aside("Picture", notation.one_line(_attribute(node, "alt")))
    return described or ("[Picture]" if is_embedded else "")


def _field(node: LexborNode, text: str) -> str:
    kind = _attribute(node, "type").lower()
    if kind in ("checkbox", "radio"):
        return notation.checkbox("checked" in node.attrs)
    return "" if kind in ("hidden", "password") else notation.one_line(_attribute(node, "value"))
