"""The pictures of a document, and their marks in its text.

A reader puts a placeholder into the file wherever a picture stands, and its library carries that along as
text. The placeholders are numbered only at the end, so the numbers follow the order of reading.
"""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

from ..sniffing import sniff
from ..types import Document
from . import notation

HEAD_BYTES = 8192
MAX_PICTURE_BYTES = 200_000_000
UNKNOWN_FORMAT = "in a format that cannot be shown"
MISSING, LINKED = "missing from the file", "linked, not in the file"
ON_TEMPLATE = "part of the slide's template"

_DECODED = re.compile(r"image/(?:png|jpeg|gif|webp|tiff|bmp|avif|hei[cf]|jp2|[ew]mf|svg\+xml)")
_START, _END, _DROPPED = "\ufdd0\ufdd1\ufdd7"  # noncharacters, like those in `notation`
_PLACEHOLDER = re.compile(rf"{_START}(\d{{1,9}}):([^{_START}{_END}]*){_END}")
_EMPTIED_LINE = re.compile(rf"\n(?:At \w+: )?{_DROPPED}+(?=\n|\Z)")


class PictureFile(NamedTuple):
    key: Hashable
    """The same for every copy of the picture."""
    load: Callable[[], bytes] | None
    problem: str = ""
    """Why it has no `load`."""


def stored(key: Hashable, head: bytes, size: int, load: Callable[[], bytes]) -> PictureFile:
    """A picture in the file, judged by its first `HEAD_BYTES`."""
    if size > MAX_PICTURE_BYTES:
        return unavailable(key, "too large to be shown")
    if _DECODED.fullmatch(sniff(head) or ""):
        return PictureFile(key, load)
    return unavailable(key, UNKNOWN_FORMAT)


def in_memory(content: bytes) -> PictureFile:
    return stored((zlib.crc32(content), len(content)), content[:HEAD_BYTES], len(content), lambda: content)


def unavailable(key: Hashable, problem: str) -> PictureFile:
    return PictureFile(key, None, problem)


class Gallery:
    """What a reader gathers beside the text: pictures, and remarks on what is left out."""

    def __init__(self) -> None:
        self._files: list[PictureFile] = []
        self._indexes: dict[Hashable, int] = {}
        self._numbers: dict[int, int] = {}
        self._remarks: list[str] = []

    def placeholder(self, file: PictureFile, description: str = "") -> str:
        if (index := self._indexes.setdefault(file.key, len(self._files))) == len(self._files):
            self._files.append(file)
        return f"{_START}{index}:{notation.one_line(re.sub(notation.CONTROLS, ' ', description))}{_END}"

    def remark(self, sentence: str) -> None:
        self._remarks.append(sentence)

    def embedded(self, program: str = "") -> str:
        """The description of the picture that stands for another program's document."""
        self.remark("Embedded objects are marked, but not opened.")
        return f"embedded object {program}".strip()

    def embedded_mark(self, program: str = "") -> str:
        """The mark for an embedded object that has no picture."""
        return f"[E{self.embedded(program)[1:]}]"

    def numbered(self) -> list[PictureFile]:
        """The pictures in the order of their numbers, once the document is finished."""
        return [self._files[index] for index in self._numbers]

    def finish(self, document: Document) -> Document:
        """The document with marks instead of the placeholders."""
        logos = self._logos(document.parts)
        marked_once: set[int] = set()

        def mark(found: re.Match[str]) -> str:
            index, description = int(found[1]), found[2]
            if index >= len(self._files) or index in marked_once:
                return _DROPPED
            if index in logos or description == ON_TEMPLATE:
                marked_once.add(index)
            name = f"Picture {self._numbers.setdefault(index, len(self._numbers) + 1)}"
            words = "; ".join(filter(None, (description, self._files[index].problem)))
            return notation.mark(name, words)

        def finished(part: str) -> str:
            if _START in part:
                part = _PLACEHOLDER.sub(mark, part)
            if _DROPPED in part:
                part = _EMPTIED_LINE.sub("", part).replace(_DROPPED, "").rstrip("\n")
            return notation.with_changes(part)

        parts = tuple(map(finished, document.parts))
        for index, count in logos.items():
            where = f"{count} of the {len(parts)} {document.unit}s"
            self.remark(f"Picture {self._numbers[index]} is on {where}, and is marked only on the first.")
        titles = (each._replace(title=_PLACEHOLDER.sub("", each.title).strip()) for each in document.outline)
        return document._replace(
            parts=parts,
            outline=tuple(each for each in titles if each.title),
            pictures=len(self._numbers),
            remarks=tuple(dict.fromkeys(self._remarks)),
        )

    def _logos(self, parts: tuple[str, ...]) -> dict[int, int]:
        """The pictures that stand once on most of the parts, with the number of those parts.

        One that a part repeats, such as a tick in a table, means something in each place.
        """
        counts: Counter[int] = Counter()
        repeated: set[int] = set()
        for part in parts:
            placeholders = _PLACEHOLDER.findall(part) if _START in part else []
            here = Counter(int(index) for index, description in placeholders if description != ON_TEMPLATE)
            counts.update(index for index in here if index < len(self._files))
            repeated.update(index for index, count in here.items() if count > 1)
        min_parts = max(len(parts) // 2 + 1, 2 if len(parts) == 2 else 3)
        return {
            index: count for index, count in counts.items() if count >= min_parts and index not in repeated
        }


class Reader:
    """Decorates a format's `read(data, gallery)`, so that it takes only the data and numbers the pictures."""

    def __init__(self, read: Callable[[bytes, Gallery], Document]) -> None:
        self._read = read

    def __call__(self, data: bytes) -> Document:
        gallery = Gallery()
        return gallery.finish(self._read(data, gallery))

    def pictures(self, data: bytes) -> list[PictureFile]:
        gallery = Gallery()
        gallery.finish(self._read(data, gallery))
        return gallery.numbered()
