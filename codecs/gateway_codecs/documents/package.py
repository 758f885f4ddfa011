"""A zip of XML parts, as Office Open XML, OpenDocument and EPUB files are."""

import io
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from html.entities import name2codepoint
from typing import Any, AnyStr, NamedTuple, TypeAlias
from urllib.parse import unquote

from lxml import etree

from ..types import Damaged, Locked, TooLarge
from . import CORRUPT, NEEDS_PASSWORD, gallery, notation

Element: TypeAlias = etree._Element

TRUE = ("1", "true")
"""The ways that XML writes a true value."""
MAX_INFLATED_BYTES = 400_000_000
# Ordinary XML shrinks to a thirtieth at best. A small file may do what it likes.
_MAX_RATIO, _HARMLESS_BYTES = 200, 20_000_000
# A parsed tree takes some hundred bytes for each tag.
_MAX_TAGS = 4_000_000
# Faults that lose nothing, such as a namespace that is no URI, pass. `_checked` refuses the others.
_PARSING: dict[str, Any] = {
    "recover": True,
    "remove_comments": True,
    "remove_pis": True,
    "collect_ids": False,
}
_CONTROLS = bytes(code for code in range(32) if code not in b"\t\n\r")
_ODD_REFERENCE = re.compile(rb"&(?!amp;|lt;|gt;|quot;|apos;)(?:(\w+);|#(\d{1,9});|#x([0-9A-Fa-f]{1,8});)?")
_MEDIA = re.compile(r"(?i)\.(?:png|jpe?g|gif|bmp|tiff?|webp|[ew]m[fz]|mp[34]|m4[av]|mov|avi|wmv|wav|[ot]tf)$")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)


class Relation(NamedTuple):
    id: str
    kind: str
    target: str
    """A part's name, or the address of something outside, which is never opened."""
    is_external: bool


class Style(NamedTuple):
    name: str
    parent: str
    is_raised: bool | None
    """None where its parent decides."""


class Package:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._pictures: dict[str, gallery.PictureFile] = {}
        self._file = io.BytesIO(data)
        self._changes: dict[str, str | bytes] = {}
        try:
            self._zip = zipfile.ZipFile(self._file, "a")
        except _READ_ERRORS:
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
        """The names of the parts that match, in lower case, since their case does not count."""
        return list(filter(re.compile(pattern).fullmatch, self._members))

    def content(self, name: str) -> bytes:
        """A part's bytes, which are empty if it is absent."""
        if not (member := self._members.get(name.lower())):
            return b""
        return _read(self._zip, member)

    def picture(self, name: str) -> gallery.PictureFile:
        """A picture in the package. Only its first bytes are read until it is asked for."""
        if not (member := self._all_members.get(name.lower())):
            return gallery.unavailable(name, gallery.MISSING)
        if name not in self._pictures:
            load = partial(_read, self._original, member)
            key, size = (member.CRC, member.file_size), member.file_size
            try:
                self._pictures[name] = gallery.stored(key, load(gallery.HEAD_BYTES), size, load)
            except Damaged:
                return gallery.unavailable(name, gallery.MISSING)
        return self._pictures[name]

    @cached_property
    def _original(self) -> zipfile.ZipFile:
        """The unchanged zip, which has the media and stays open when the package is patched."""
        return zipfile.ZipFile(io.BytesIO(self._data))

    @cached_property
    def _all_members(self) -> dict[str, zipfile.ZipInfo]:
        return {member.filename.lower(): member for member in self._original.infolist()}

    def text(self, name: str) -> str:
        content = self.content(name)
        is_utf16 = content.startswith(_UTF16_MARKS)
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
        return re.sub(r"^<\?xml.*?\?>", "", text, count=1) if is_utf16 else text

    def xml(self, name: str) -> bytes:
        """A part's bytes, converted from UTF-16 if need be, so that tag names can be searched for."""
        content = self.content(name)
        return self.text(name).encode() if content.startswith(_UTF16_MARKS) else content

    def complete_xml(self, name: str) -> bytes:
        """Like `xml`, but raises if the part is absent or cut short, which the libraries would pass over."""
        content = self.xml(name)
        root = re.search(rb"<([\w:.-]+)[^>]*?(/?)>", content)
        if not root or not (root[2] or b"</" + root[1] in content[-1000:]):
            raise Damaged(CORRUPT)
        return content

    def tree(self, name: str) -> Element:
        return parse_xml(self.content(name))

    def relations(self, name: str, kind: str = "") -> list[Relation]:
        """The relations of an Office Open XML part, or with an empty name those of the package."""
        found = []
        for each in self.tree(relations_part(name)):
            target = each.get("Target", "")
            if not (is_external := each.get("TargetMode") == "External"):
                target = posixpath.normpath(posixpath.join("/", posixpath.dirname(name), unquote(target)))[1:]
            own_kind = each.get("Type", "").rpartition("/")[2]
            found.append(Relation(each.get("Id", ""), own_kind, target, is_external))
        return [relation for relation in found if kind in ("", relation.kind)]

    def targets(self, name: str) -> dict[str, str]:
        """What each of a part's relations leads to, by its ID."""
        return {relation.id: relation.target for relation in self.relations(name)}

    def main_part(self, usual: str) -> str:
        return next((relation.target for relation in self.relations("", "officeDocument")), usual)

    def change(self, name: str, before: AnyStr, after: AnyStr) -> None:
        if after != before:
            self._changes[name] = after

    def write(self, name: str, tree: Element) -> None:
        self._changes[name] = etree.tostring(tree, encoding="utf-8")

    def patched(self) -> bytes:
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


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo, size: int | None = None) -> bytes:
    try:
        with archive.open(member) as file:
            return file.read(size or member.file_size + 1)  # no further, should the stated size be false
    except _READ_ERRORS:
        raise Damaged(CORRUPT) from None


def relations_part(name: str) -> str:
    folder, file = posixpath.split(name)
    return posixpath.join(folder, "_rels", f"{file}.rels")


def parse_xml(xml: bytes) -> Element:
    """Parse a part, tidying it if need be. One that is absent gives an empty element."""
    if len(xml) > _MAX_TAGS and xml.count(b"<") > _MAX_TAGS:
        raise TooLarge(f"a part of the document has over {_MAX_TAGS:,} tags")
    with suppress(Damaged):
        return _parse_as_is(xml or b"<absent/>")
    return _parse_as_is(_tidied(xml.decode(errors="replace").encode()))


def _parse_as_is(xml: bytes) -> Element:
    with _checked(parser := etree.XMLParser(**_PARSING)):
        root: Element = etree.fromstring(xml, parser)
    return root


def _tidied(xml: bytes) -> bytes:
    """Remove the faults that programs make when they paste text into XML, and that the libraries forgive."""

    def reference(found: re.Match[bytes]) -> bytes:
        if found[1]:
            return b"&#%d;" % code if (code := name2codepoint.get(found[1].decode())) else found[0]
        if not found[2] and not found[3]:
            return b"&amp;"
        code = int(found[2]) if found[2] else int(found[3], 16)
        return b" " if code < 32 and code in _CONTROLS else found[0]

    if prolog := re.match(rb"[^<]*(<\?xml[^>]*>)?[^<]*(?=<)", xml):
        declaration = prolog[1] or b""
        xml = xml if prolog[0].rstrip() == declaration else declaration + xml[prolog.end() :]
    return _ODD_REFERENCE.sub(reference, xml.translate(None, _CONTROLS))


def iter_elements(xml: bytes, *names: str) -> Iterator[Element]:
    """The elements of those names, each dropped once it is handled, so that a large sheet needs no tree."""
    events = etree.iterparse(io.BytesIO(_tidied(xml)), tag=[f"{{*}}{name}" for name in names], **_PARSING)
    with _checked(events):
        for _, element in events:
            yield element
            element.clear()
            if (before := element.getprevious()) is not None and before.tag == element.tag:
                remove(before)


@contextmanager
def _checked(parser: Any) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError:
        raise Damaged(CORRUPT) from None
    if any(fault.level_name == "FATAL" or "ENTITY" in fault.type_name for fault in parser.error_log):
        raise Damaged(CORRUPT)


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def namespace(element: Element) -> str:
    """The namespace, in braces, to go before a name. The strict and transitional standards differ in it."""
    found = str(element.tag).removesuffix(local_name(element))
    if not re.fullmatch(r"(?a)(\{[\w:/.#-]+\})?", found):  # lxml could make no element in it
        raise Damaged(CORRUPT)
    return found


def attribute(element: Element | None, name: str) -> str:
    """An attribute's value, whatever its namespace. Empty if it or the element is absent."""
    pairs = [] if element is None else element.items()
    return next((value for key, value in pairs if key.endswith(f"}}{name}")), "")


def child_attribute(element: Element, path: str, name: str = "val") -> str:
    """An attribute, with or without a namespace, of the first element on the path."""
    found = element.find(path)
    return "" if found is None else found.get(name) or attribute(found, name)


def whole_number(text: str | None, default: int = 0) -> int:
    return int(text) if text and len(text) < 20 and text.removeprefix("-").isdecimal() else default


def is_within(element: Element, *names: str) -> bool:
    return next(element.iterancestors(*(f"{{*}}{name}" for name in names)), None) is not None


def remove(element: Element) -> None:
    if (parent := element.getparent()) is not None:
        parent.remove(element)


def plain_text(element: Element) -> str:
    """The words in a piece of Office Open XML, with a line for each paragraph."""

    def pieces(parent: Element) -> Iterator[str]:
        is_raised = is_superscript(parent)
        for child in parent:
            name = local_name(child)
            if name in ("t", "text") and not len(child):
                yield notation.superscript(child.text or "") if is_raised else child.text or ""
            elif name not in ("Fallback", "pPr", "rPh"):
                yield from pieces(child)
                yield {"p": "\n", "br": "\n", "tab": "\t"}.get(name, "")

    return re.sub(r"\n+", "\n", "".join(pieces(element))).strip()


def superscript_styles(styles: Iterable[Style]) -> dict[str, bool]:
    """Whether each style makes a superscript, for the styles where it or an ancestor decides."""
    decided, children = [], defaultdict[str, list[str]](list)
    for name, parent, is_raised in styles:
        if is_raised is None:
            children[parent].append(name)
        else:
            decided.append((name, is_raised))
    for name, is_raised in decided:
        decided += ((child, is_raised) for child in children.pop(name, ()))
    return dict(decided)


def write_superscripts(root: Element) -> None:
    """Rewrite the numbers in raised runs in superscript characters."""
    for run in filter(is_superscript, root.iter("{*}r")):
        for text in run.iterchildren("{*}t"):
            text.text = notation.superscript(text.text or "")


def is_superscript(run: Element) -> bool:
    """Whether a run is raised. Word and Excel say so in an element, and drawings by a baseline above 0."""
    return any(
        "superscript" in each.attrib.values() or re.match("[1-9]", each.get("baseline", ""))
        for properties in run.iterfind("{*}rPr")
        for each in (properties, *properties)
    )
