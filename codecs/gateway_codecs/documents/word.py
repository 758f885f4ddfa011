"""Word's docx. What anydoc would drop is first written into the text, where it belongs."""

import re
from collections.abc import Callable

from lxml import etree

from .. import symbol_fonts
from ..types import Document
from . import diagrams, flow, notation
from .drawings import Drawings, choose_alternatives
from .gallery import Gallery, Reader
from .package import (
    Element,
    Package,
    Style,
    attribute,
    child_attribute,
    is_within,
    local_name,
    namespace,
    parse_xml,
    plain_text,
    remove,
    superscript_styles,
)

_CHANGES = {"ins": "Inserted", "del": "Deleted", "moveFrom": "Moved away", "moveTo": "Moved here"}
_KEEP_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}
# Fewer shapes without words are a rule or a frame, and no illustration.
_MIN_SHAPES = 3


@Reader
def read(data: bytes, gallery: Gallery) -> Document:
    package = Package(data)
    main = package.main_part("word/document.xml")
    relations = package.relations(main)

    def parts(*kinds: str) -> list[str]:
        return [relation.target for relation in relations if relation.kind in kinds]

    superscripts, levels = _styles(b"".join(map(package.content, parts("styles")[:1])))

    passages: dict[str, str] = {}

    def patched(name: str) -> Element:
        root = parse_xml(package.complete_xml(name)) if name == main else package.tree(name)
        _write_special_elements(root)
        _write_superscripts(root, superscripts)
        passages.update(_commented_passages(root))
        _write_drawings(root, Drawings(package, gallery, name))
        _mark_changes(root)
        return root

    comments = {
        attribute(each, "id"): (attribute(each, "author"), plain_text(each))
        for name in parts("comments")
        for each in patched(name)
    }
    for name in (main, *parts("footnotes", "endnotes")):
        root = patched(name)
        for reference in list(root.iter("{*}commentReference")):
            if (id := attribute(reference, "id")) in comments:
                _write_comment(reference, *comments[id], passages.get(id, ""))
        for chunk in list(root.iter("{*}altChunk")):
            chunk.addprevious(paragraph := _element(chunk, "p"))
            paragraph.append(_run(chunk, "[An embedded document is not read]"))
            gallery.remark("A document that is embedded in this one is not read.")
        _set_list_levels(root, levels)
        package.write(name, root)
    headers, footers = (
        [notation.unpacked(plain_text(patched(name))).strip() for name in parts(kind)]
        for kind in ("header", "footer")
    )
    return Document((notation.framed(headers, flow.text(package.patched(), "docx"), footers),))


def _styles(xml: bytes) -> tuple[dict[str, bool], dict[str, str]]:
    """Whether each style raises its text, and the level in a list that it gives."""
    styles, levels = [], {}
    root = parse_xml(xml)
    for style in root.iterchildren("{*}style"):
        position = next(style.iter("{*}vertAlign"), None)
        is_own = position is not None and not is_within(position, "rPrChange", "tblStylePr")
        name, parent = attribute(style, "styleId"), next(style.iterchildren("{*}basedOn"), None)
        is_raised = attribute(position, "val") == "superscript" if is_own else None
        styles.append(Style(name, attribute(parent, "val"), is_raised))
        if level := attribute(next(style.iter("{*}ilvl"), None), "val"):
            levels[name] = level
    return superscript_styles(styles), levels


def _element(beside: Element, name: str) -> Element:
    return etree.Element(namespace(beside) + name)


def _text(beside: Element, text: str) -> Element:
    element = etree.Element(f"{namespace(beside)}t", _KEEP_SPACES)
    element.text = notation.packed(text)
    return element


def _run(beside: Element, text: str) -> Element:
    run = _element(beside, "r")
    run.append(_text(beside, text))
    return run


def _write_before(element: Element, text: str) -> None:
    if text:
        element.addprevious(_text(element, text))


def _commented_passages(root: Element) -> dict[str, str]:
    """The words that each comment is attached to, by its ID."""
    if next(root.iter("{*}commentRangeStart"), None) is None:
        return {}
    passages, pieces, starts = {}, list[str](), {}
    for each in root.iter(
        "{*}commentRangeStart", "{*}commentRangeEnd", "{*}t", "{*}delText", "{*}p", "{*}tab"
    ):
        match local_name(each):
            case "commentRangeStart":
                starts[attribute(each, "id")] = len(pieces)
            case "commentRangeEnd":
                id = attribute(each, "id")
                words = "".join(pieces[starts.get(id, len(pieces)) :])
                passages[id] = notation.quoted(words.replace("~~~~", ""))
            case "t":
                pieces.append(each.text or "")
            case "delText":  # apart from what replaces it
                pieces.append(f"~~{each.text}~~" if each.text else "")
            case _:
                pieces.append(" ")
    return passages


def _write_comment(reference: Element, author: str, text: str, passage: str) -> None:
    """A comment that quotes its passage follows the paragraph, so that it splits no sentence or change."""
    comment = " " + notation.comment(author, text, passage)
    paragraph = next(reference.iterancestors("{*}p"), None)
    if passage and paragraph is not None:
        paragraph.append(_run(reference, comment))
    else:
        _write_before(reference, comment)


def _write_special_elements(root: Element) -> None:
    """Write symbols, form values and ruby into the text. They are kept in attributes or apart from it."""
    for each in list(root.iter(*(f"{{*}}{name}" for name in _SPECIAL_ELEMENTS))):
        _write_before(each, _SPECIAL_ELEMENTS[local_name(each)](each))
        if local_name(each) == "ruby":
            remove(each)


def _symbol(symbol: Element) -> str:
    code = attribute(symbol, "char")
    number = int(code, 16) if re.fullmatch("[0-9A-Fa-f]{2,4}", code) else 0
    return symbol_fonts.sign(attribute(symbol, "font"), number) or "[symbol]"


def _form_value(field: Element) -> str:
    """The value of a check box or a list, from its settings. A text field's is in the text already."""
    if (box := field.find("{*}ffData/{*}checkBox")) is not None:
        states = [*box.iter("{*}checked"), *box.iter("{*}default")]
        return notation.checkbox(bool(states) and attribute(states[0], "val") not in ("0", "false", "off"))
    if (choices := field.find("{*}ffData/{*}ddList")) is None:
        return ""
    chosen = child_attribute(choices, "{*}result") or child_attribute(choices, "{*}default") or "0"
    entries = enumerate(choices.iter("{*}listEntry"))
    return "".join(attribute(entry, "val") for index, entry in entries if str(index) == chosen)


def _ruby(ruby: Element) -> str:
    """Words with their reading above them, as in Japanese."""
    base, reading = ("".join(map(plain_text, ruby.iter(f"{{*}}{name}"))) for name in ("rubyBase", "rt"))
    return f"{base}({reading})"


_SPECIAL_ELEMENTS: dict[str, Callable[[Element], str]] = {
    "sym": _symbol,
    "fldChar": _form_value,
    "ruby": _ruby,
    "noBreakHyphen": lambda _: "-",
}


def _write_superscripts(root: Element, superscripts: dict[str, bool]) -> None:
    names = ("{*}vertAlign", "{*}rStyle") if any(superscripts.values()) else ("{*}vertAlign",)
    for run in {run for each in root.iter(*names) for run in each.iterancestors("{*}r")}:
        position = child_attribute(run, "{*}rPr/{*}vertAlign")
        is_raised = (
            position == "superscript"
            if position
            else superscripts.get(child_attribute(run, "{*}rPr/{*}rStyle"))
        )
        if is_raised:
            for text in run.iterchildren("{*}t", "{*}delText"):
                text.text = notation.superscript(text.text or "")


def _write_drawings(root: Element, drawings: Drawings) -> None:
    """Write each drawing as text, and leave nothing in it but its text boxes."""
    choose_alternatives(root)
    for drawing in reversed(list(root.iter("{*}drawing", "{*}pict", "{*}object"))):
        texts = drawings.texts(drawing)
        connectors = "\n".join(filter(None, diagrams.connectors(drawing)))
        outside = set(drawing.iterancestors("{*}txbxContent"))
        boxes = [
            box
            for box in drawing.iter("{*}txbxContent")
            if outside.issuperset(box.iterancestors("{*}txbxContent"))
        ]
        if not texts and not boxes:
            description = notation.one_line(child_attribute(drawing, "*/{*}docPr", "descr"))
            if description or len(drawing.findall(".//{*}wsp")) >= _MIN_SHAPES:
                texts = [notation.mark("Drawing", description)]
        _write_before(drawing, "".join(f"\n{text}\n" if "\n" in text else text for text in texts))
        drawing[:] = boxes
        if connectors:
            drawing.addnext(_text(drawing, connectors))


def _mark_changes(root: Element) -> None:
    """Mark tracked changes in the text.

    anydoc drops what is deleted and does not tell what is inserted, so all becomes inserted and marked.
    """
    w = namespace(root)
    delimiters: dict[Element, tuple[str, str]] = {}
    changes = [each for each in root.iter(*(w + name for name in _CHANGES)) if not is_within(each, "oMath")]
    # What one author inserted and another deleted is deleted.
    for change in sorted(changes, key=lambda each: local_name(each) == "del"):
        around = notation.change_delimiters(_CHANGES[local_name(change)], attribute(change, "author"))
        scope = next(change.iterancestors("{*}tr"), change) if is_within(change, "trPr") else change
        delimiters |= dict.fromkeys(scope.iter(f"{w}t", f"{w}delText"), around)
        for equation in change.findall("{*}oMath"):
            equation.addprevious(_run(change, around[0]))
            equation.addnext(_run(change, around[1]))
        for code in change.iter(f"{w}delInstrText"):
            code.tag = f"{w}instrText"
        change.tag = f"{w}ins"
    for text, (before, after) in delimiters.items():
        text.tag, text.text = f"{w}t", before + (text.text or "") + after


def _set_list_levels(root: Element, levels: dict[str, str]) -> None:
    """Give each paragraph the list level of its style.

    Word takes a clause's level from its style. anydoc does so only if the list names the style too.
    """
    w = namespace(root)
    if levels:
        for style in list(root.iter(f"{w}pStyle")):
            level = levels.get(style.get(f"{w}val", ""))
            if level and next(style.itersiblings(f"{w}numPr"), None) is None:
                style.addnext(numbering := _element(style, "numPr"))
                etree.SubElement(numbering, f"{w}ilvl", {f"{w}val": level})
