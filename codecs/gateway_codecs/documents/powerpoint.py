"""PowerPoint's pptx."""

import html
import re
from functools import cache

from lxml import etree

from ..types import Damaged, Document
from . import CORRUPT, diagrams, flow, notation
from .drawings import Drawings, choose_alternatives
from .gallery import ON_TEMPLATE, Gallery, Reader
from .package import (
    Element,
    Package,
    attribute,
    is_within,
    namespace,
    parse_xml,
    plain_text,
    relations_part,
    remove,
    write_superscripts,
)

_SLIDE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/slide"
_NO_RELATIONS = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>'
_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
# A slide without any of these names has nothing to patch, and is not parsed.
_WORTH_PARSING = (b"blip", b"baseline", b"cxnSp", b"chart", b"relIds", b"oleObj", b"show=")


@Reader
def read(data: bytes, gallery: Gallery) -> Document:
    package = Package(data)
    main = package.main_part("ppt/presentation.xml")
    targets = package.targets(main)
    listed = package.tree(main).iterfind("{*}sldIdLst/{*}sldId")
    names = [targets.get(attribute(slide, "id"), "") for slide in listed]
    if not names:
        if not package.text(main):
            raise Damaged(CORRUPT)
        return Document(("",))
    authors = {
        author.get("id"): author.get("name")
        for name in package.names(r"ppt/(?:comment)?authors\.xml")
        for author in package.tree(name)
    }
    has_comments = bool(package.names("ppt/comments/.+"))
    has_template_pictures = any(
        b'/image"' in package.content(name) for name in package.names("ppt/slide(?:layout|master)s/_rels/.+")
    )

    @cache
    def template_pictures(template: str) -> list[str]:
        return Drawings(package, gallery, template).texts(package.tree(template), ON_TEMPLATE)

    extras = []
    for name in names:
        is_hidden, added = _patch(package, gallery, name)
        if has_template_pictures:
            for layout in package.relations(name, "slideLayout"):
                for template in (*package.relations(layout.target, "slideMaster"), layout):
                    added += template_pictures(template.target)
        if has_comments:
            added += _comments(package, name, authors)
        extras.append((is_hidden, added))
    for name in package.names(r"ppt/notesslides/[^/]+"):
        if package.content(name):
            _patch(package, gallery, name)
    _link_to_all(package, names)
    return flow.slides(
        package.patched(), "pptx", lambda inline: (inline.anchor or "").startswith("slide-"), extras
    )


def _patch(package: Package, gallery: Gallery, name: str) -> tuple[bool, list[str]]:
    """Writes what is drawn as text. Returns whether the slide is hidden, and the lines that follow it."""
    xml = package.complete_xml(name)
    if not any(word in xml for word in _WORTH_PARSING):
        return False, []
    slide, drawings = parse_xml(xml), Drawings(package, gallery, name)
    write_superscripts(slide)
    choose_alternatives(slide)
    added = list(diagrams.connectors(slide))
    added += (text for each in slide.iter("{*}bg") for text in drawings.texts(each, "background"))
    for shape in list(slide.iter("{*}sp", "{*}pic", "{*}graphicFrame")):
        if not is_within(shape, "graphicFrame") and (texts := drawings.texts(shape)):
            shape.addprevious(_text_shape(namespace(shape), "\n".join(texts)))
            if shape.find(".//{*}txBody") is None:
                remove(shape)
    package.write(name, slide)
    return slide.get("show") in ("0", "false"), added


def _text_shape(presentation: str, text: str) -> Element:
    shape = inner = etree.Element(f"{presentation}sp")
    for tag in (f"{presentation}txBody", f"{_DRAWING}p", f"{_DRAWING}r", f"{_DRAWING}t"):
        inner = etree.SubElement(inner, tag)
    inner.text = notation.packed(text)
    return shape


def _link_to_all(package: Package, slides: list[str]) -> None:
    """Add a relation to every slide, since anydoc opens a slide with an anchor only if one leads to it."""
    name = relations_part(slides[0])
    xml = package.text(name) or _NO_RELATIONS
    links = "".join(
        f'<Relationship Id="slide-{number}" Type="{_SLIDE}" Target="/{html.escape(slide)}"/>'
        for number, slide in enumerate(slides)
    )
    opened = re.sub(r"(<Relationships[^>]*)/>", r"\1></Relationships>", xml)
    package.change(name, xml, opened.replace("</Relationships>", f"{links}</Relationships>"))


def _comments(package: Package, slide: str, authors: dict[str | None, str | None]) -> list[str]:
    """A slide's comments. The older kind has its words in `text`; the newer has a `txBody`, and replies."""
    return [
        notation.comment(
            authors.get(each.get("authorId")),
            each.findtext("{*}text") or "".join(map(plain_text, each.iterfind("{*}txBody"))),
        )
        for relation in package.relations(slide, "comments")
        for thread in package.tree(relation.target)
        for each in (thread, *thread.iterfind("{*}replyLst/{*}reply"))
    ]
