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

MAX_INFLATED_BYTES = 400_000_000
# Ordinary XML shrinks to a thirtieth at best. A small file may do what it likes.
_MAX_RATIO, _HARMLESS_BYTES = 200, 20_000_000
# A tree takes some hundred bytes for each.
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
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)


class Relation(NamedTuple):
    id: str
    kind: str
    target: str
    """A part's name, or the address of something outside, which is never opened."""
    is_external: bool


class Style(NamedTuple):
    name: str
    parent: str
    raises: bool | None
    """None where its parent decides."""


class Package:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._pictures: dict[str, gallery.PictureFile] = {}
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
        return _read(self._zip, member)

    def picture(self, name: str) -> gallery.PictureFile:
        """Only its first bytes are read, until it is asked for."""
        if not (member := self._all_members.get(name.lower())):
            return gallery.absent(name, gallery.MISSING)
        if name not in self._pictures:
            load = partial(_read, self._original, member)
            key, size = (member.CRC, member.file_size), member.file_size
            try:
                self._pictures[name] = gallery.stored(key, load(gallery.HEAD_BYTES), size, load)
            except Damaged:
                return gallery.absent(name, gallery.MISSING)
        return self._pictures[name]

    @cached_property
    def _original(self) -> zipfile.ZipFile:
        """It has the media, and stays open when the package is mended."""
        return zipfile.ZipFile(io.BytesIO(self._data))

    @cached_property
    def _all_members(self) -> dict[str, zipfile.ZipInfo]:
        return {member.filename.lower(): member for member in self._original.infolist()}

    def text(self, name: str) -> str:
        content = self.content(name)
        is_utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
        return re.sub(r"^<\?xml.*?\?>", "", text, count=1) if is_utf16 else text

    def xml(self, name: str) -> bytes:
        """In an encoding in which its names can be searched for."""
        content = self.content(name)
        return self.text(name).encode() if content.startswith((b"\xff\xfe", b"\xfe\xff")) else content

    def whole(self, name: str) -> bytes:
        """A part that must be there to its end. The libraries would pass over one that is not."""
        content = self.xml(name)
        root = re.search(rb"<([\w:.-]+)[^>]*?(/?)>", content)
        if not root or not (root[2] or b"</" + root[1] in content[-1000:]):
            raise Damaged(CORRUPT)
        return content

    def tree(self, name: str) -> Element:
        return parsed(self.content(name))

    def relations(self, name: str, kind: str = "") -> list[Relation]:
        """Those of an Office Open XML part, or with no name those of the package."""
        found = []
        for each in self.tree(relations_part(name)):
            target = each.get("Target", "")
            if not (is_external := each.get("TargetMode") == "External"):
                target = posixpath.normpath(posixpath.join("/", posixpath.dirname(name), unquote(target)))[1:]
            own_kind = each.get("Type", "").rpartition("/")[2]
            found.append(Relation(each.get("Id", ""), own_kind, target, is_external))
        return [relation for relation in found if kind in ("", relation.kind)]

    def main_part(self, usual: str) -> str:
        return next((relation.target for relation in self.relations("", "officeDocument")), usual)

    def change(self, name: str, before: AnyStr, after: AnyStr) -> None:
        if after != before:
            self._changes[name] = after

    def write(self, name: str, tree: Element) -> None:
        self._changes[name] = etree.tostring(tree, encoding="utf-8")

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


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo, size: int | None = None) -> bytes:
    try:
        with archive.open(member) as file:
            return file.read(size or member.file_size + 1)  # no further, should the stated size be false
    except _BROKEN:
        raise Damaged(CORRUPT) from None


def relations_part(name: str) -> str:
    folder, file = posixpath.split(name)
    return posixpath.join(folder, "_rels", f"{file}.rels")


def parsed(xml: bytes) -> Element:
    """An empty element for a part that is absent."""
    if len(xml) > _MAX_TAGS and xml.count(b"<") > _MAX_TAGS:
        raise TooLarge(f"a part of the document has over {_MAX_TAGS:,} tags")
    with suppress(Damaged):
        return _parsed(xml or b"<absent/>")
    return _parsed(_tidied(xml.decode(errors="replace").encode()))


def _parsed(xml: bytes) -> Element:
    with _checked(parser := etree.XMLParser(**_PARSING)):
        root: Element = etree.fromstring(xml, parser)
    return root


def _tidied(xml: bytes) -> bytes:
    """Without the faults that programs make when they paste text into XML, and that the libraries forgive."""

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


def streamed(xml: bytes, *names: str) -> Iterator[Element]:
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
    """With its braces, to go before a name. It differs between the strict and the transitional standard."""
    found = str(element.tag).removesuffix(local_name(element))
    if not re.fullmatch(r"(?a)(\{[\w:/.#-]+\})?", found):  # lxml could make no element in it
        raise Damaged(CORRUPT)
    return found


def attribute(element: Element | None, name: str) -> str:
    """Whatever its namespace. Nothing for an element that is absent."""
    pairs = [] if element is None else element.items()
    return next((value for key, value in pairs if key.endswith(f"}}{name}")), "")


def setting(element: Element, path: str, name: str = "val") -> str:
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
                yield notation.raised(child.text or "") if is_raised else child.text or ""
            elif name not in ("Fallback", "pPr", "rPh"):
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


def is_superscript(run: Element) -> bool:
    """Word and Excel say so in an element, and drawings by a baseline above 0."""
    return any(
        "superscript" in each.attrib.values() or re.match("[1-9]", each.get("baseline", ""))
        for properties in run.iterfind("{*}rPr")
        for each in (properties, *properties)
    )
