"""OpenDocument text and presentations. `ods` reads spreadsheets."""

from collections.abc import Iterator
from functools import cache

from lxml import etree

from ..types import Document, Locked
from . import NEEDS_PASSWORD, notation, odf
from .gallery import ON_TEMPLATE, Gallery, Reader
from .odf import DRAW, OFFICE, STYLE, TEXT, Drawings, Styles
from .package import Element, Package, attribute, is_within, local_name, parse_xml, remove

_CONTENT, _STYLES = "content.xml", "styles.xml"
_NEW_SLIDE = "\ue000new slide\ue000"
_CHANGES = {"insertion": "Inserted", "deletion": "Deleted"}
_FIELD_VALUES = ("current-value", "current-state", "current-selected")


@Reader
def read_text(data: bytes, gallery: Gallery) -> Document:
    from . import flow

    package = _open(data)
    content, common = parse_xml(package.complete_xml(_CONTENT)), package.tree(_STYLES)
    for root in (content, common):
        styles = _styles(common, root)
        styles.write_superscripts(root)
        _write_drawings(root, Drawings(package, gallery, styles))
    passages = _commented_passages(content)
    _mark_changes(content)
    for annotation in list(content.iter("{*}annotation")):
        _write_comment(annotation, passages.get(attribute(annotation, "name"), ""))
    headers, footers = (
        [odf.plain(each) for each in common.iter(*(STYLE + kind + side for side in ("", "-left", "-first")))]
        for kind in ("header", "footer")
    )
    package.write(_CONTENT, content)
    body = notation.paragraphs(flow.text(package.patched(), "odt"), "\n".join(_form_values(content)))
    return Document((notation.framed(headers, body, footers),))


@Reader
def read_slides(data: bytes, gallery: Gallery) -> Document:
    from . import flow

    package = _open(data)
    content, common = parse_xml(package.complete_xml(_CONTENT)), package.tree(_STYLES)
    styles = _styles(common, content)
    styles.write_superscripts(content)
    drawings, templates = (
        Drawings(package, gallery, styles),
        Drawings(package, gallery, _styles(common, common)),
    )

    @cache
    def template_pictures(name: str) -> list[str]:
        pages = [each for each in common.iter(f"{STYLE}master-page") if attribute(each, "name") == name]
        frames = [frame for page in pages for frame in page.iterfind(f".//{DRAW}frame[{DRAW}image]")]
        return [templates.fill(each, ON_TEMPLATE) for each in pages] + [
            templates.frame(each, ON_TEMPLATE) for each in frames
        ]

    extras = []
    for page in list(content.iter(f"{DRAW}page")):
        added = [*drawings.connectors(page), drawings.fill(page, "background")]
        added += template_pictures(attribute(page, "master-page-name"))
        for annotation in list(page.iter("{*}annotation")):
            added.append(odf.comment(annotation))
            odf.replace_with_text(annotation, "")
        for shape in list(page.iter(f"{DRAW}frame", f"{DRAW}custom-shape", f"{DRAW}rect", f"{DRAW}ellipse")):
            if text := drawings.frame(shape):
                shape[:] = [_text_box(text)]
            elif placeholder := drawings.fill(shape):
                added.append(placeholder)
        page.addprevious(between := etree.Element(page.tag))
        etree.SubElement(between, f"{DRAW}frame").append(_text_box(_NEW_SLIDE))
        extras.append(
            (styles.value("drawing-page", attribute(page, "style-name"), "visibility") == "hidden", added)
        )
    package.write(_CONTENT, content)
    return flow.slides(package.patched(), "odp", lambda inline: inline.text == _NEW_SLIDE, extras)


@Reader
def read_sheets(data: bytes, gallery: Gallery) -> Document:
    from . import ods

    return ods.read(_open(data), gallery)


def _open(data: bytes) -> Package:
    package = Package(data)
    if ":encryption-data" in package.text("META-INF/manifest.xml"):
        raise Locked(NEEDS_PASSWORD)
    return package


def _styles(common: Element, part: Element) -> Styles:
    return Styles(common.find(f"{OFFICE}styles"), part.find(f"{OFFICE}automatic-styles"))


def _text_box(text: str) -> Element:
    box = etree.Element(f"{DRAW}text-box")
    etree.SubElement(box, f"{TEXT}p").text = notation.packed(text)
    return box


def _write_drawings(root: Element, drawings: Drawings) -> None:
    for body in root.iter(f"{OFFICE}text"):
        # anydoc passes over what is anchored to a page, since that stands outside any paragraph.
        for shape in list(body.iterchildren(f"{DRAW}*")):
            shape.addprevious(paragraph := etree.Element(f"{TEXT}p"))
            paragraph.append(shape)
        for line in filter(None, list(drawings.connectors(body))):
            etree.SubElement(body, f"{TEXT}p").text = line
    for shape in list(root.iter(f"{DRAW}frame", f"{DRAW}custom-shape")):
        if text := drawings.frame(shape):
            odf.replace_with_text(shape, f"\n{text}\n" if "\n" in text else text)
        elif placeholder := drawings.fill(shape):
            shape.addprevious(span := etree.Element(f"{TEXT}span"))
            span.text = placeholder


def _commented_passages(content: Element) -> dict[str, str]:
    """The words that each comment is attached to, by its name."""
    if next(content.iter(f"{OFFICE}annotation-end"), None) is None:
        return {}
    passages, pieces, starts = dict[str, str](), list[str](), dict[str, int]()
    for event, each in etree.iterwalk(content, ("start", "end")):
        if each.tag == f"{OFFICE}annotation":
            starts[attribute(each, "name")] = len(pieces)
        elif each.tag == f"{OFFICE}annotation-end" and (name := attribute(each, "name")) in starts:
            passages.setdefault(name, notation.quoted("".join(pieces[starts[name] :])))
        elif local_name(each) in ("p", "h", "s", "tab", "line-break"):
            pieces.append(" ")
        text, holder = (each.text, each) if event == "start" else (each.tail, each.getparent())
        # What is not printable stands for a drawing.
        if starts and text and holder is not None and _is_running_text(holder):
            pieces.append(text if notation.one_line(text).isprintable() else " ")
    return passages


def _write_comment(annotation: Element, passage: str) -> None:
    """A comment that quotes its passage follows the paragraph, so that it splits no sentence or change."""
    comment = odf.comment(annotation, passage)
    paragraph = next(annotation.iterancestors(f"{TEXT}p", f"{TEXT}h"), None)
    if passage and paragraph is not None:
        etree.SubElement(paragraph, f"{TEXT}span").text = notation.packed(f" {comment}")
        odf.replace_with_text(annotation, "")
    else:
        odf.replace_with_text(annotation, f" {comment} ")


def _mark_changes(content: Element) -> None:
    """Mark tracked changes in the text.

    What is deleted is kept apart, with a point in the text. What is inserted lies between two points.
    """
    changes = {
        attribute(region, "id"): change
        for region in content.iter(f"{TEXT}changed-region")
        for change in region
        if local_name(change) in _CHANGES
    }
    if not changes:
        return
    for listing in list(content.iter(f"{TEXT}tracked-changes")):
        remove(listing)

    def marked(text: str, change: Element) -> str:
        author = change.findtext("{*}change-info/{*}creator")
        before, after = notation.change_delimiters(_CHANGES[local_name(change)], author)
        return before + text + after

    opened: dict[str, Element] = {}
    for event, each in list(etree.iterwalk(content, ("start", "end"))):
        id = each.get(f"{TEXT}change-id", "")
        if each.tag == f"{TEXT}change-start" and id in changes:
            opened[id] = changes[id]
        elif each.tag == f"{TEXT}change-end":
            opened.pop(id, None)
        side, holder = ("text", each) if event == "start" else ("tail", each.getparent())
        if opened and (text := getattr(each, side)) and holder is not None and _is_running_text(holder):
            setattr(each, side, marked(text, next(reversed(opened.values()))))
    for point in list(content.iter(f"{TEXT}change")):
        if (change := changes.get(attribute(point, "change-id"))) is not None:
            text = marked("\n".join(odf.plain(each) for each in change[1:]), change)
            is_inline = is_within(point, "p", "h")
            odf.replace_with_text(point, text)
            point.tag = f"{TEXT}span" if is_inline else f"{TEXT}p"


def _is_running_text(element: Element) -> bool:
    is_in_paragraph = local_name(element) in ("p", "h") or is_within(element, "p", "h")
    return is_in_paragraph and str(element.tag).startswith(TEXT) and not is_within(element, "annotation")


def _form_values(content: Element) -> Iterator[str]:
    for control in (each for forms in content.iter(f"{OFFICE}forms") for each in forms.iter()):
        if value := next(filter(None, (attribute(control, name) for name in _FIELD_VALUES)), ""):
            name = attribute(control, "label") or attribute(control, "name")
            yield notation.aside(f"Field {name}", "checked" if value == "true" else value)
