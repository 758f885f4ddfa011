"""Word's doc. Neither of its libraries tells of pictures, tracked changes or raised numbers.

So each character that such a thing needs is swapped for one that the document does not use. The libraries
carry that along, and it is written out at the end. The numbers here are from [MS-DOC].
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from ..containers import little_endian
from ..types import Damaged, Document, Locked, TooLarge, Unsupported
from . import CORRUPT, NEEDS_PASSWORD, compound, flow, notation, office_art, oxide
from .gallery import Gallery, in_memory

# Places in the header (2.5.2 to 2.5.6). From `_FORMATTING` on, each gives a span of the table stream.
_VERSION, _FLAGS, _LENGTHS = 0x02, 0x0A, 0x4C
_FORMATTING, _PIECES, _AUTHORS = 0xFA, 0x1A2, 0x232
_BODY_SHAPES, _HEADER_SHAPES, _DRAWINGS = 0x1DA, 0x1E2, 0x22A
_WORD_97, _ENCRYPTED, _SECOND_TABLE, _IS_NARROW = 0x6A, 0x100, 0x200, 1 << 30
_PAGE, _SHAPE_BYTES = 512, 26
# Properties of characters (2.6.1), and the size of a value by a property's top bits.
_DELETED, _INSERTED, _RAISED = b"\x00\x08", b"\x01\x08", b"\x48\x2a"
_PICTURE, _IS_DATA = b"\x03\x6a", b"\x06\x08"
_AUTHOR, _DELETER = b"\x04\x48", b"\x63\x48"
_WANTED_PROPERTIES = (_DELETED, _INSERTED, _RAISED, _PICTURE)
_VALUE_SIZES = (1, 1, 2, 4, 2, 2, None, 3)
_AS_SHAPE, _AS_NAMED_SHAPE = 0x64, 0x66
# The characters to swap in: those for private use, then rare Chinese and Korean.
_SPARE = (range(0xE100, 0xF000), range(0x3400, 0x4DB6), range(0xAC00, 0xD7A4))
_WORDS = re.compile("[^\0\2-\7\x0b-\x1f\ud800]+")


class _Piece(NamedTuple):
    """A stretch of the text, and where the main stream has it."""

    start: int
    end: int
    offset: int
    width: int
    modifier: int


def read(streams: dict[str, bytes], gallery: Gallery) -> Document:
    main = streams.get("worddocument", b"")
    if 0 < little_endian(main, _VERSION, 2) < _WORD_97:
        raise Unsupported("the document is from Word 95 or earlier, whose format is too old to be read")
    if little_endian(main, _FLAGS, 2) & _ENCRYPTED:
        raise Locked(NEEDS_PASSWORD)
    file = _File(streams)
    data, replacements = file.with_swaps(_swaps(file, gallery))
    # anydoc is right about lists and notes, and only office-oxide finds what lies outside the body.
    body, sections = flow.text(data, "doc"), oxide.sections(data, "doc")
    asides = [oxide.aside(node) for section in sections for node in section["elements"]]
    headers, footers = (
        [oxide.text(node) for section in sections for key, node in section.items() if key.endswith(kind)]
        for kind in ("header", "footer")
    )
    text = notation.framed(headers, notation.paragraphs(body, *asides), footers)
    return Document((text.translate(replacements) if replacements else text,))


class _File:
    def __init__(self, streams: dict[str, bytes]) -> None:
        self.main, self.data = streams.get("worddocument", b""), streams.get("data", b"")
        self._table_name = "1Table" if little_endian(self.main, _FLAGS, 2) & _SECOND_TABLE else "0Table"
        self._table = streams.get(self._table_name.lower(), b"")
        listing, at = self.structure(_PIECES), 0
        while listing[at : at + 1] == b"\1":  # properties that pieces share
            at += 3 + little_endian(listing, at + 1, 2)
        self._shared, self._pieces = listing[:at], list(_pieces(listing[at + 5 :]))
        if not self._pieces or self._pieces[-1].end > len(self.main):
            raise Damaged(CORRUPT)
        self.text = "".join(map(self._text, self._pieces))
        """The whole text, with one character for each position."""

    def structure(self, field: int) -> bytes:
        start = little_endian(self.main, field, 4)
        return self._table[start : start + little_endian(self.main, field + 4, 4)]

    def runs(self) -> Iterator[tuple[range, dict[bytes, int]]]:
        """Stretches of the text with their properties, from the pages that may hold one that matters."""
        # The list has n + 1 offsets and n page numbers. A page has k + 1 offsets, k bytes, properties, k.
        listing, pieces = self.structure(_FORMATTING), sorted(self._pieces, key=lambda piece: piece.offset)
        entries = range(4 + len(listing) // 8 * 4, len(listing), 4)
        for offset in sorted({little_endian(listing, entry, 4) * _PAGE for entry in entries}):
            page = self.main[offset : offset + _PAGE]
            count = (
                little_endian(page, _PAGE - 1, 1) if any(each in page for each in _WANTED_PROPERTIES) else 0
            )
            for run in range(count):
                first = 2 * little_endian(page, 4 + 4 * count + run, 1)
                listed = page[first + 1 : first + 1 + little_endian(page, first, 1)] if first else b""
                if any(each in listed for each in _WANTED_PROPERTIES):
                    start, end = little_endian(page, 4 * run, 4), little_endian(page, 4 * run + 4, 4)
                    yield from ((span, dict(_properties(listed))) for span in _spans(pieces, start, end))

    def with_swaps(self, swaps: dict[int, str]) -> tuple[bytes, dict[int, str]]:
        """The file with a spare character at each of those positions, and the text that each stands for."""
        used, texts = set(self.text) if swaps else set(), dict.fromkeys(swaps.values())
        spare = (code for code in chain(*_SPARE) if chr(code) not in used)
        replacements = dict(zip(spare, texts, strict=False))
        if len(replacements) < len(texts):
            raise TooLarge("the document has too many pictures or tracked changes")
        main = bytearray(self.main)
        offsets = {text: len(main) + 2 * index for index, text in enumerate(texts)}
        main += struct.pack(f"<{len(replacements)}H", *replacements)
        starts = [piece.start for piece in self._pieces]
        cuts = sorted({*starts, *swaps, *(at + 1 for at in swaps), self._pieces[-1].end})
        listing = bytearray(struct.pack(f"<{len(cuts)}I", *cuts))
        for at in cuts[:-1]:
            piece = self._pieces[bisect_right(starts, at) - 1]
            offset = piece.offset + (at - piece.start) * piece.width
            if at in swaps:
                offset = offsets[swaps[at]]
            elif piece.width != 2:
                offset = 2 * offset | _IS_NARROW
            listing += struct.pack("<HIH", 0, offset & 0xFFFFFFFF, piece.modifier)
        pieces = self._shared + struct.pack("<BI", 2, len(listing)) + listing
        struct.pack_into("<II", main, _PIECES, len(self._table), len(pieces))
        streams = {"WordDocument": bytes(main), self._table_name: self._table + pieces}
        return compound.build(streams), replacements

    def _text(self, piece: _Piece) -> str:
        length = piece.end - piece.start
        content = self.main[piece.offset : piece.offset + length * piece.width]
        text = content.decode("utf-16-le" if piece.width == 2 else "cp1252", "replace")
        return re.sub("[\U00010000-\U0010ffff]", "\ud800\ud800", text).ljust(length, "\0")


def _pieces(listing: bytes) -> Iterator[_Piece]:
    count = max(0, len(listing) - 4) // 12
    edges = [little_endian(listing, 4 * index, 4) for index in range(count + 1)]
    if edges[0] or edges != sorted(edges):
        raise Damaged(CORRUPT)
    for index, (start, end) in enumerate(pairwise(edges)):
        offset, modifier = struct.unpack_from("<2xIH", listing, 4 + 4 * count + 8 * index)
        if offset & _IS_NARROW:
            yield _Piece(start, end, (offset ^ _IS_NARROW) // 2, 1, modifier)
        else:
            yield _Piece(start, end, offset, 2, modifier)


def _spans(pieces: list[_Piece], start: int, end: int) -> Iterator[range]:
    """The positions of the text that lies between two offsets. `pieces` are sorted by theirs."""
    first = max(0, bisect_right(pieces, start, key=lambda piece: piece.offset) - 1)
    for piece in (pieces[index] for index in range(first, len(pieces))):
        if piece.offset >= end:
            return
        own = range(piece.start, piece.end)
        yield own[max(0, start - piece.offset) // piece.width : (end - piece.offset) // piece.width]


def _properties(listed: bytes) -> Iterator[tuple[bytes, int]]:
    at = 0
    while at + 2 < len(listed):
        size = _VALUE_SIZES[listed[at + 1] >> 5] or 1 + listed[at + 2]
        yield listed[at : at + 2], little_endian(listed, at + 2, size)
        at += 2 + size


def _swaps(file: _File, gallery: Gallery) -> dict[int, str]:
    """What is to be written at each position."""
    text, objects = _without_field_codes(file.text)
    swaps, authors = dict(_floating(file, text, gallery)), dict(enumerate(_authors(file.structure(_AUTHORS))))
    # An object that has no picture keeps this mark.
    swaps |= {
        at: gallery.embedded_mark(program) for at, program in objects.items() if text[at : at + 1] == "\1"
    }
    for span, properties in file.runs():
        if _PICTURE in properties and not properties.get(_IS_DATA):
            for at in (at for at in span if text[at] == "\1"):
                if placeholder := _inline(file.data, properties[_PICTURE], objects.get(at), gallery):
                    swaps[at] = placeholder
        is_deleted, is_inserted = (properties.get(each, 0) & 1 for each in (_DELETED, _INSERTED))
        for words in _WORDS.finditer(text, span.start, span.stop):
            if properties.get(_RAISED) == 1 and (raised := notation.superscript(words[0])) != words[0]:
                swaps.update(enumerate(raised, words.start()))
            if is_deleted or is_inserted:
                author = properties.get(_DELETER if is_deleted and _DELETER in properties else _AUTHOR, -1)
                before, after = notation.change_delimiters(
                    "Deleted" if is_deleted else "Inserted", authors.get(author)
                )
                first, last = words.start(), words.end() - 1
                swaps[first] = before + swaps.get(first, text[first].strip("\1\x08"))
                swaps[last] = swaps.get(last, text[last].strip("\1\x08")) + after
    return swaps


def _without_field_codes(text: str) -> tuple[str, dict[int, str]]:
    """The text with its fields' codes blanked, and the program of each embedded object by its position."""
    pieces, objects, done = list[str](), {}, 0
    starts: list[int | None] = []  # of the open fields, until their results begin
    for found in re.finditer("[\x13-\x15]", text):
        if found[0] == "\x13":
            starts.append(found.start())
        elif starts:
            if (start := starts.pop()) is not None:
                if named := re.compile(r"\x13\s*EMBED\s+\"?([\w.]+)").match(text, start):
                    objects[found.end()] = named[1]
                while done > start:  # the codes of fields within this one's
                    done -= len(pieces.pop())
                pieces += text[done:start], "\0" * (found.end() - start)
                done = found.end()
            if found[0] == "\x14":
                starts.append(None)
    return "".join([*pieces, text[done:]]), objects


def _authors(table: bytes) -> Iterator[str]:
    at = 6
    while at + 2 <= len(table):
        end = at + 2 + 2 * little_endian(table, at, 2)
        yield table[at + 2 : end].decode("utf-16-le", "replace")
        at = end


def _inline(data: bytes, at: int, program: str | None, gallery: Gallery) -> str:
    """The placeholder for a picture in the line, which lies in the data stream behind a header (2.9.192)."""
    size, header, kind = (
        little_endian(data, at + start, length) for start, length in ((0, 4), (4, 2), (6, 2))
    )
    name = 1 + little_endian(data, at + header, 1) if kind == _AS_NAMED_SHAPE else 0
    content, description = memoryview(data)[at + header + name : at + size], ""
    if program:
        description = gallery.embedded(program)
    if kind not in (_AS_SHAPE, _AS_NAMED_SHAPE):
        return gallery.placeholder(in_memory(bytes(content)), description) if len(content) else ""
    for shape in office_art.shapes(content):
        own = shape._replace(
            picture=min(1, shape.picture), description=description or shape.description, is_object=False
        )
        return own.placeholder(office_art.store(content), gallery)
    return ""


def _floating(file: _File, text: str, gallery: Gallery) -> Iterator[tuple[int, str]]:
    """The placeholders for the pictures that are anchored at each position."""
    drawings, at, placeholders = file.structure(_DRAWINGS), 0, dict[int, str]()
    store = office_art.store(drawings[: 8 + little_endian(drawings, 4, 4)], file.main)
    while (at := at + 9 + little_endian(drawings, at + 4, 4)) < len(drawings):  # a byte comes before each
        drawing = drawings[at : at + 8 + little_endian(drawings, at + 4, 4)]
        if any(office_art.connectors(drawing)):
            gallery.remark(office_art.CONNECTORS_NOT_READ)
        for shape in office_art.shapes(drawing):
            placeholders[shape.id] = placeholders.get(shape.id, "") + shape.placeholder(store, gallery)
    header_start = little_endian(file.main, _LENGTHS, 4) + little_endian(file.main, _LENGTHS + 4, 4)
    for field, start in ((_BODY_SHAPES, 0), (_HEADER_SHAPES, header_start)):
        listing = file.structure(field)
        count = len(listing) // (4 + _SHAPE_BYTES)
        for index in range(count):
            position = start + little_endian(listing, 4 * index, 4)
            placeholder = placeholders.get(little_endian(listing, 4 + 4 * count + _SHAPE_BYTES * index, 4))
            if placeholder and text[position : position + 1] == "\x08":
                yield position, placeholder
