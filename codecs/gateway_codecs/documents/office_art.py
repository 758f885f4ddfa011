"""The shapes and pictures of doc, xls and ppt ([MS-ODRAW]). All of a ppt is made of the same records."""

import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from .. import metafiles
from ..containers import little_endian
from ..types import Damaged
from . import CORRUPT, gallery
from .gallery import Gallery, PictureFile

_GROUP, _SHAPE, _ENTRY, _IDENTITY, _ANCHOR = 0xF003, 0xF004, 0xF007, 0xF00A, 0xF010
_PROPERTIES = (0xF00B, 0xF122)
_METAFILES, _DIB = (0xF01A, 0xF01B, 0xF01C), 0xF01F
_BLIPS = range(0xF018, 0xF118)
_PICTURE, _LINK, _OBJECT, _FILL_TYPE, _FILL_PICTURE, _DESCRIPTION = 0x104, 0x105, 0x10B, 0x180, 0x186, 0x381
_CONNECTOR, _START_ARROW, _END_ARROW = 0xF012, 0x1D0, 0x1D1
_FILLED_WITH_PICTURE, _IS_DELETED = 3, 8
# A drawing without these bytes has no picture, and is not walked through.
_PICTURE_PROPERTY = re.compile(rb"[\x04\x86]\x41|\x05[\x81\xc1]")
_MAX_DEPTH = 32


CONNECTORS_NOT_READ = "What the lines of a diagram connect is not read in this format."


class Record(NamedTuple):
    kind: int
    instance: int
    is_container: bool
    body: memoryview


class Shape(NamedTuple):
    """A shape that shows a picture."""

    id: int
    """Its own ID, or that of the outermost group around it."""
    anchor: bytes
    """Its place, or the group's, as each program has it."""
    picture: int
    """The number of its picture in the document's store, from 1, or 0 for a linked one."""
    description: str
    is_object: bool

    def placeholder(self, store: Sequence[PictureFile], pictures: Gallery) -> str:
        if 0 < self.picture <= len(store):
            file = store[self.picture - 1]
        else:
            file = gallery.unavailable(self, gallery.MISSING if self.picture else gallery.LINKED)
        return pictures.placeholder(file, pictures.embedded() if self.is_object else self.description)


def records(data: bytes | memoryview, at: int = 0) -> Iterator[Record]:
    view = memoryview(data)
    while at + 8 <= len(view):
        options, kind, size = struct.unpack_from("<HHI", view, at)
        yield Record(kind, options >> 4, options & 15 == 15, view[at + 8 : at + 8 + size])
        at += 8 + size


def descendants(data: bytes | memoryview, kind: int, depth: int = 0) -> Iterator[Record]:
    """The outermost records of a kind."""
    for record in records(data):
        if record.kind == kind:
            yield record
        elif record.is_container and depth < _MAX_DEPTH:
            yield from descendants(record.body, kind, depth + 1)


def shapes(data: bytes | memoryview) -> Iterator[Shape]:
    """The shapes that show a picture.

    A drawing is one group, beside its background. A group's first shape stands for the group.
    """
    if not _PICTURE_PROPERTY.search(data):
        return
    tops = [each for group in descendants(data, _GROUP) for each in records(group.body)]
    for top in [*tops, *_ungrouped(data)]:
        members = list(descendants(top.body, _SHAPE)) if top.kind == _GROUP else [top]
        own = {each.kind: each.body for first in members[:1] for each in records(first.body)}
        id, flags = (int.from_bytes(own.get(_IDENTITY, b"")[at : at + 4], "little") for at in (0, 4))
        if not flags & _IS_DELETED:
            for member in members:
                numbers, texts = _properties(member)
                index = numbers.get(_PICTURE, 0)
                if not index and numbers.get(_FILL_TYPE) == _FILLED_WITH_PICTURE:
                    index = numbers.get(_FILL_PICTURE, 0)
                if index or texts.get(_LINK):
                    anchor = bytes(own.get(_ANCHOR, b""))
                    yield Shape(id, anchor, index, texts.get(_DESCRIPTION, ""), bool(numbers.get(_OBJECT)))


def connectors(data: bytes | memoryview) -> Iterator[tuple[Record, Record, tuple[bool, bool]]]:
    """For each connector, the two shapes that it is glued to, and whether it has an arrowhead at each."""
    if not re.search(_CONNECTOR.to_bytes(2, "little"), data):
        return
    rules = [bytes(rule.body) for rule in descendants(data, _CONNECTOR)]
    by_id = {
        int.from_bytes(identity.body[:4], "little"): shape
        for shape in descendants(data, _SHAPE)
        for identity in descendants(shape.body, _IDENTITY)
    }
    for rule in rules:
        start, end, line = (by_id.get(little_endian(rule, at, 4)) for at in (4, 8, 12))
        if start and end and line:
            numbers, _ = _properties(line)
            yield start, end, (bool(numbers.get(_START_ARROW)), bool(numbers.get(_END_ARROW)))


def _ungrouped(data: bytes | memoryview, depth: int = 0) -> Iterator[Record]:
    for record in records(data):
        if record.kind == _SHAPE:
            yield record
        elif record.is_container and record.kind != _GROUP and depth < _MAX_DEPTH:
            yield from _ungrouped(record.body, depth + 1)


def _properties(shape: Record) -> tuple[dict[int, int], dict[int, str]]:
    """A shape's numbers and texts. A property that is no number gives its size, and follows the list."""
    numbers, texts = {}, {}
    for record in records(shape.body):
        if record.kind in _PROPERTIES:
            at = 6 * min(record.instance, len(record.body) // 6)
            for key, value in struct.iter_unpack("<HI", record.body[:at]):
                numbers[name := key & 0x3FFF] = value
                if key & 0x8000:
                    if name in (_LINK, _DESCRIPTION):
                        texts[name] = str(record.body[at : at + value], "utf-16-le", "replace").strip("\0")
                    at += value
    return numbers, texts


def store(data: bytes | memoryview, delayed: bytes = b"") -> list[PictureFile]:
    """The pictures that shapes refer to. Each lies in its entry, or in the stream `delayed`."""
    files = []
    for entry in descendants(data, _ENTRY):
        head = bytes(entry.body[:36])
        inner = entry.body[36 + little_endian(head, 33, 1) :]
        blip = next(records(inner) if len(inner) else records(delayed, little_endian(head, 28, 4)), None)
        if blip and blip.kind in _BLIPS:
            files.append(_file(blip))
        else:
            files.append(gallery.unavailable(head, gallery.MISSING))
    return files


def _file(blip: Record) -> PictureFile:
    """The picture in a BLIP record, which opens with one or two digests of it."""
    rest = blip.body[32 if blip.instance & 1 else 16 :]
    key = bytes(blip.body[:16]), len(rest)
    if blip.kind not in _METAFILES:
        content = metafiles.bmp(bytes(rest[1:])) if blip.kind == _DIB else rest[1:]
        return gallery.stored(
            key, bytes(content[: gallery.HEAD_BYTES]), len(content), partial(bytes, content)
        )
    header = bytes(rest[:34])
    size, is_deflated = little_endian(header, 0, 4), little_endian(header, 32, 1) == 0

    def load(limit: int = size) -> bytes:
        try:
            return zlib.decompressobj().decompress(rest[34:], limit or 1) if is_deflated else bytes(rest[34:])
        except zlib.error:
            raise Damaged(CORRUPT) from None

    try:
        return gallery.stored(key, load(gallery.HEAD_BYTES), size, load)
    except Damaged:
        return gallery.unavailable(key, gallery.MISSING)
