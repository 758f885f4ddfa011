"""EPUB books."""

import posixpath
import re
from urllib.parse import unquote

from ..types import Damaged, Document, Locked
from . import CORRUPT, flow, notation
from .package import Package


def read(data: bytes) -> Document:
    package = Package(data)
    # Many books encrypt only their fonts.
    if re.search(r'URI="[^"]*\.x?html?"', package.text("META-INF/encryption.xml")):
        raise Locked("the book is encrypted")
    for name in _chapters(package):
        if not (xml := package.text(name)):
            raise Damaged(CORRUPT)
        package.change(name, xml, notation.with_exponents(r"<sup\b[^>]*(?<!/)>", xml))
    return Document((flow.text(package.mended(), "epub"),))


def _chapters(package: Package) -> list[str]:
    root = package.tree("META-INF/container.xml").find(".//{*}rootfile")
    index = "" if root is None else root.get("full-path", "")
    book = package.tree(index)
    listed = {each.get("idref") for each in book.iterfind("{*}spine/*")}
    return [
        posixpath.normpath(posixpath.join(posixpath.dirname(index), unquote(item.get("href", ""))))
        for item in book.iterfind("{*}manifest/*")
        if item.get("id") in listed and "html" in item.get("media-type", "")
    ]
