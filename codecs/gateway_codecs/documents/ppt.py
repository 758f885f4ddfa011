"""PowerPoint's ppt. office-oxide reads its words, and its pictures are found here ([MS-PPT] 2.1.2)."""

import struct
from collections.abc import Iterator

from ..containers import little_endian
from ..types import Document, Heading, Locked, Unsupported
from . import NEEDS_PASSWORD, compound, notation, office_art, oxide
from .gallery import ON_TEMPLATE, Gallery
from .office_art import descendants, records

_SLIDE_FACTS, _LISTED_SLIDE, _DRAWING_GROUP, _DRAWING, _SLIDE_LIST, _EDIT = 1007, 1011, 1035, 1036, 4080, 4085
_SLIDES, _MASTERS = 0, 1
_TEXT_BOX, _ANCHOR = 0xF00D, 0xF010
_ENCODINGS = {4000: "utf-16-le", 4008: "latin-1"}


def read(streams: dict[str, bytes], gallery: Gallery) -> Document:
    if "encryptedsummary" in streams:
        raise Locked(NEEDS_PASSWORD)
    if "persistentstorage directory" in streams:
        raise Unsupported("the presentation is from PowerPoint 95, whose format is too old to be read")
    kept = {
        name: streams[name.lower()]
        for name in ("PowerPoint Document", "Current User")
        if name.lower() in streams
    }
    slides, pictures = oxide.sections(compound.build(kept), "ppt"), list(_drawn(streams, gallery))
    parts, outline = [], []
    for number, slide in enumerate(slides, 1):
        nodes = slide["elements"]
        pieces = [oxide.aside(node) if node["type"] == "endnote" else oxide.text(node) for node in nodes]
        if number <= len(pictures):
            pieces += pictures[number - 1]
        pieces.append(notation.aside("Speaker notes", oxide.text(slide.get("speaker_notes"))))
        parts.append(notation.part(f"Slide {number}", pieces, slide.get("hidden", False)))
        title = next((oxide.text(node) for node in nodes if node["type"] == "heading"), "")
        outline.append(Heading(notation.one_line(title), number))
    return Document(tuple(parts), "slide", outline=tuple(outline))


def _drawn(streams: dict[str, bytes], gallery: Gallery) -> Iterator[list[str]]:
    """For each slide, the placeholders for its pictures and its master's, and its connectors."""
    objects = _Objects(streams)
    groups = descendants(objects.document, _DRAWING_GROUP)
    store = [file for group in groups for file in office_art.store(group.body, streams.get("pictures", b""))]

    def shapes(slide: memoryview) -> Iterator[office_art.Shape]:
        return (shape for each in descendants(slide, _DRAWING) for shape in office_art.shapes(each.body))

    masters = {
        id: [shape._replace(description=ON_TEMPLATE).placeholder(store, gallery) for shape in shapes(master)]
        for id, master in objects.listed(_MASTERS)
    }
    for _, slide in objects.listed(_SLIDES):
        facts = b"".join(each.body for each in descendants(slide, _SLIDE_FACTS))
        placeholders = [shape.placeholder(store, gallery) for shape in shapes(slide)]
        yield [*placeholders, *_connectors(slide), *masters.get(little_endian(facts, 12, 4), [])]


def _connectors(slide: memoryview) -> Iterator[str]:
    for start, end, arrows in office_art.connectors(slide):
        yield notation.connector(_words(start), _words(end), arrows, (_place(start), _place(end)))


def _place(shape: office_art.Record) -> notation.Place | None:
    """None for a shape in a group, which has its own coordinates."""
    for anchor in descendants(shape.body, _ANCHOR):
        if len(anchor.body) == 8:
            top, left, _, bottom = struct.unpack("<4h", anchor.body)
            return notation.Place(left, top, bottom - top)
    return None


def _words(shape: office_art.Record) -> str:
    atoms = (atom for box in descendants(shape.body, _TEXT_BOX) for atom in records(box.body))
    texts = (str(atom.body, _ENCODINGS[atom.kind], "replace") for atom in atoms if atom.kind in _ENCODINGS)
    return ", ".join(line for text in texts for line in text.splitlines() if line)


class _Objects:
    """The presentation's objects, by ID.

    Each save appends what changed, with a directory that overrides the earlier ones.
    """

    def __init__(self, streams: dict[str, bytes]) -> None:
        self._stream = stream = streams.get("powerpoint document", b"")
        self._places: dict[int, int] = {}
        at, end = little_endian(streams.get("current user", b""), 16, 4), len(stream)
        document_id = little_endian(stream, at + 24, 4)
        while at < end and little_endian(stream, at + 2, 2) == _EDIT:
            directory = self._body(end := min(at, little_endian(stream, at + 20, 4)), at)
            numbers = (number for (number,) in struct.iter_unpack("<I", directory[: len(directory) // 4 * 4]))
            for entry in numbers:
                first, count = entry & 0xFFFFF, entry >> 20
                for id, place in zip(range(first, first + count), numbers, strict=False):
                    self._places.setdefault(id, place)
            at = little_endian(stream, at + 16, 4)
        self.document = self._object(document_id)

    def listed(self, kind: int) -> Iterator[tuple[int, memoryview]]:
        """Slides or masters in their order, each with its ID."""
        for listing in records(self.document):
            if (listing.kind, listing.instance) == (_SLIDE_LIST, kind):
                for entry in (bytes(each.body) for each in descendants(listing.body, _LISTED_SLIDE)):
                    yield little_endian(entry, 12, 4), self._object(little_endian(entry, 0, 4))

    def _object(self, id: int) -> memoryview:
        return self._body(self._places.get(id, len(self._stream)), len(self._stream))

    def _body(self, at: int, end: int) -> memoryview:
        return next((each.body for each in records(memoryview(self._stream)[:end], at)), memoryview(b""))
