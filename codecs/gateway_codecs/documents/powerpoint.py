"""PowerPoint's pptx."""

import html
import re

from ..types import Damaged, Document
from . import CORRUPT, flow, notation
from .package import Package, attribute, plain_text, relations_part

_SLIDE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/slide"
_NO_RELATIONS = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>'
# A line break and a paragraph's end also have a baseline, which is not that of the next words.
_SUPERSCRIPT = r' baseline="[1-9](?:(?!</a:(?:r|br|p)>).)*?<a:t>'


def read(data: bytes) -> Document:
    package = Package(data)
    main = package.main_part("ppt/presentation.xml")
    targets = {relation.id: relation.target for relation in package.relations(main)}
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
    extras = []
    for name in names:
        xml = package.whole_text(name)
        package.change(name, xml, notation.with_exponents(_SUPERSCRIPT, xml))
        is_hidden = bool(re.search(r'<p:sld [^>]*\bshow="(?:0|false)"', xml))
        extras.append((is_hidden, _comments(package, name, authors) if has_comments else []))
    for name in package.names(r"ppt/notesslides/[^/]+"):
        package.change(name, xml := package.text(name), notation.with_exponents(_SUPERSCRIPT, xml))
    _link_to_all(package, names)
    return flow.slides(
        package.mended(), "pptx", lambda inline: (inline.anchor or "").startswith("slide-"), extras
    )


def _link_to_all(package: Package, slides: list[str]) -> None:
    """anydoc opens a slide with an anchor if any slide has a relation to it."""
    name = relations_part(slides[0])
    xml = package.text(name) or _NO_RELATIONS
    links = "".join(
        f'<Relationship Id="slide-{number}" Type="{_SLIDE}" Target="/{html.escape(slide)}"/>'
        for number, slide in enumerate(slides)
    )
    opened = re.sub(r"(<Relationships[^>]*)/>", r"\1></Relationships>", xml)
    package.change(name, xml, opened.replace("</Relationships>", f"{links}</Relationships>"))


def _comments(package: Package, slide: str, authors: dict[str | None, str | None]) -> list[str]:
    """The older kind has its words in `text`; the newer has a `txBody`, and replies."""
    return [
        notation.comment(
            authors.get(each.get("authorId")),
            each.findtext("{*}text") or "".join(map(plain_text, each.iterfind("{*}txBody"))),
        )
        for relation in package.relations(slide, "comments")
        for thread in package.tree(relation.target)
        for each in (thread, *thread.iterfind("{*}replyLst/{*}reply"))
    ]
