"""EPUB books."""

import base64
import posixpath
import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from lxml import etree

from ..types import Damaged, Document, Locked
from . import CORRUPT, flow, notation
from .gallery import LINKED, MISSING, Gallery, PictureFile, Reader, in_memory, unavailable
from .package import Element, Package, attribute, is_within, local_name, namespace, parse_xml

# A chapter without any of these has nothing to patch, and is not parsed.
_WORTH_PARSING = (b"<sup", b"img", b"svg")


@Reader
def read(data: bytes, gallery: Gallery) -> Document:
    package = Package(data)
    # Many books encrypt only their fonts.
    if re.search(r'URI="[^"]*\.x?html?"', package.text("META-INF/encryption.xml")):
        raise Locked("the book is encrypted")
    for name in _chapters(package):
        if not (xml := package.xml(name)):
            raise Damaged(CORRUPT)
        if any(word in xml for word in _WORTH_PARSING):
            chapter = _parsed_chapter(xml)
            for power in chapter.iter("{*}sup"):
                power.text = notation.superscript(power.text or "")
            _mark_pictures(package, gallery, name, chapter)
            package.write(name, chapter)
    return Document((flow.text(package.patched(), "epub"),))


def _chapters(package: Package) -> list[str]:
    root = package.tree("META-INF/container.xml").find(".//{*}rootfile")
    index = "" if root is None else root.get("full-path", "")
    book = package.tree(index)
    listed = {each.get("idref") for each in book.iterfind("{*}spine/*")}
    return [
        _resolved(index, item.get("href", ""))
        for item in book.iterfind("{*}manifest/*")
        if item.get("id") in listed and "html" in item.get("media-type", "")
    ]


def _resolved(part: str, address: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(part), unquote(address))).lstrip("/")


def _parsed_chapter(xml: bytes) -> Element:
    """Parse a chapter as XML, or else as HTML, which e-book readers accept too."""
    with suppress(Damaged):
        return parse_xml(xml)
    chapter: Element | None = etree.fromstring(xml, etree.HTMLParser(encoding="utf-8"))
    if chapter is None:
        raise Damaged(CORRUPT)
    return chapter


def _mark_pictures(package: Package, gallery: Gallery, name: str, chapter: Element) -> None:
    for each in list(chapter.iter("{*}img", "{*}svg")):
        if is_within(each, "svg"):
            continue
        shown = [each] if local_name(each) == "img" else list(each.iter("{*}image"))
        addresses = (one.get("src") or attribute(one, "href") or one.get("xlink:href", "") for one in shown)
        files = [_file(package, name, address) for address in addresses]
        placeholders = (gallery.placeholder(file, each.get("alt", "")) for file in files or [_drawn(each)])
        span = etree.Element(f"{namespace(chapter)}span", {"class": each.get("class", "")})
        span.text = "".join(placeholders)
        each.addprevious(span)


def _drawn(svg: Element) -> PictureFile:
    return in_memory(etree.tostring(svg, with_tail=False))


def _file(package: Package, chapter: str, address: str) -> PictureFile:
    try:
        parts = urlsplit(address)
        if parts.scheme == "data":
            kind, _, content = address.partition(",")
            return in_memory(base64.b64decode(content) if "base64" in kind else unquote(content).encode())
    except ValueError:
        return unavailable(address, MISSING)
    return unavailable(address, LINKED) if parts.scheme else package.picture(_resolved(chapter, parts.path))
