"""A zip of XML parts, as Office Open XML, OpenDocument and EPUB files are."""

import io
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import AnyStr, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..types import Damaged, Locked, TooLarge
from . import CORRUPT, NEEDS_PASSWORD, notation

MAX_INFLATED_BYTES = 400_000_000
# Ordinary XML shrinks to a thirtieth at best. A small file may do what it likes.
_MAX_RATIO, _HARMLESS_BYTES = 200, 20_000_000
_MEDIA = re.compile(r"(?i)\.(?:png|jpe?g|gif|bmp|tiff?|webp|[ew]m[fz]|mp[34]|m4[av]|mov|avi|wmv|wav|[ot]tf)$")
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError)


class Relation(NamedTuple):
    id: str
    kind: str
    target: str
    """A part's name, or the address of something outside, which is never opened."""


class Style(NamedTuple):
    name: str
    parent: str
    raises: bool | None
    """None where its parent decides."""


class Package:
    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data)
        self._changes: dict[str, str | bytes] = {}
        try:
            self._zip = zipfile.ZipFile(self._file, "a")
        except _BROKEN:
            raise Damaged(CORRUPT) from None
        members = [member for member in self._zip.infolist() if not _MEDIA.search(member.filename)]
        self._members = {member.filename.lower(): member for member in members}
        if not self._zip.filelist:  # what is no zip opens as an empty one
            raise Damaged(CORRUPT)
        if any(member.flag_bits & 1 for member in members):
            raise Locked(NEEDS_PASSWORD)
        size = sum(member.file_size for member in members)
        if size > min(MAX_INFLATED_BYTES, max(_HARMLESS_BYTES, _MAX_RATIO * len(data))):
            raise TooLarge(f"the document would unpack to {size:,} bytes")

    def names(self, pattern: str) -> list[str]:
        """In lower case, since the case of a part's name does not count."""
        return list(filter(re.compile(pattern).fullmatch, self._members))

    def content(self, name: str) -> bytes:
        """Nothing for a part that is absent."""
        if not (member := self._members.get(name.lower())):
            return b""
        try:
            with self._zip.open(member) as file:
                return file.read(member.file_size + 1)  # no further, should the stated size be false
        except _BROKEN:
            raise Damaged(CORRUPT) from None

    def text(self, name: str) -> str:
        content = self.content(name)
        is_utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
        return re.sub(r"^<\?xml.*?\?>", "", text, count=1) if is_utf16 else text

    def whole_text(self, name: str) -> str:
        """A part that must be there to its end. The libraries would pass over one that is not."""
        text = self.text(name)
        root = re.search(r"<([\w:.-]+)[^>]*?(/?)>", text)
        if not root or not (root[2] or f"</{root[1]}" in text[-1000:]):
            raise Damaged(CORRUPT)
        return text

    def tree(self, name: str) -> Element:
        return parsed(self.text(name))

    def relations(self, name: str, kind: str = "") -> list[Relation]:
        """Those of an Office Open XML part, or with no name those of the package."""
        found = []
        for each in self.tree(relations_part(name)):
            target = each.get("Target", "")
            if each.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", posixpath.dirname(name), unquote(target)))[1:]
            found.append(Relation(each.get("Id", ""), each.get("Type", "").rpartition("/")[2], target))
        return [relation for relation in found if kind in ("", relation.kind)]

    def main_part(self, usual: str) -> str:
        return next((relation.target for relation in self.relations("", "officeDocument")), usual)

    def change(self, name: str, before: AnyStr, after: AnyStr) -> None:
        if after != before:
            self._changes[name] = after

    def mended(self) -> bytes:
        """The file with its changes and without its media. This closes the package."""
        with self._zip as archive:
            changed = {name.lower() for name in self._changes}
            archive.filelist = [member for name, member in self._members.items() if name not in changed]
            archive.NameToInfo.clear()
            archive.comment = b""  # which has the directory written even if nothing else is
            for name, text in self._changes.items():
                member = self._members.get(name.lower())
                archive.writestr(member.filename if member else name, text)
        return self._file.getvalue()


def relations_part(name: str) -> str:
    folder, file = posixpath.split(name)
    return posixpath.join(folder, "_rels", f"{file}.rels")


def parsed(xml: str) -> Element:
    """An empty element for a part that is absent."""
    try:
        return ElementTree.fromstring(xml or "<absent/>")
    except ElementTree.ParseError:
        raise Damaged(CORRUPT) from None


def attribute(element: Element, name: str) -> str:
    """Whatever its namespace, which differs between the strict and the transitional standard."""
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")


def plain_text(element: Element) -> str:
    """The words in a piece of Office Open XML, with a line for each paragraph."""

    def pieces(parent: Element) -> Iterator[str]:
        is_raised = _is_raised(parent)
        for child in parent:
            name = child.tag.rpartition("}")[2]
            if name in ("t", "text") and not len(child):
                yield notation.raised(child.text or "") if is_raised else child.text or ""
            elif name not in ("Fallback", "moveFrom", "pPr", "rPh"):
                yield from pieces(child)
                yield {"p": "\n", "br": "\n", "tab": "\t"}.get(name, "")

    return re.sub(r"\n+", "\n", "".join(pieces(element))).strip()


def raising(styles: Iterable[Style]) -> dict[str, bool]:
    """Whether each makes a superscript, for those of which it or an ancestor says so."""
    decided, heirs = [], defaultdict[str, list[str]](list)
    for name, parent, raises in styles:
        if raises is None:
            heirs[parent].append(name)
        else:
            decided.append((name, raises))
    for name, raises in decided:
        decided += ((heir, raises) for heir in heirs.pop(name, ()))
    return dict(decided)


def _is_raised(run: Element) -> bool:
    """Word and Excel say so in an element, and drawings by a baseline above 0."""
    return any(
        "superscript" in each.attrib.values() or re.match("[1-9]", each.get("baseline", ""))
        for properties in run.iterfind("{*}rPr")
        for each in (properties, *properties)
    )
