"""The files that a PDF carries, in its list of attachments or pinned to a page."""

import ctypes
import re
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from ...types import Member, Unpacked
from .file import annotations, get_string, pages

_UNREADABLE = "the PDF names this file but does not hold it"


class Attachments:
    """A PDF's files, each under a unique name. A file stays valid after its page closes, but not its PDF."""

    def __init__(self, pdf: pdfium.PdfDocument) -> None:
        self._files: dict[str, Any] = {}
        for index in range(raw.FPDFDoc_GetAttachmentCount(pdf)):
            self._add(raw.FPDFDoc_GetAttachment(pdf, index))

    def add_pinned(self, page: pdfium.PdfPage) -> list[str]:
        """Adds the files that are pinned to a page, and gives their names."""
        pinned = (each for kind, each in annotations(page) if kind == raw.FPDF_ANNOT_FILEATTACHMENT)
        return [self._add(file) for each in pinned if (file := raw.FPDFAnnot_GetFileAttachment(each))]

    def members(self) -> Iterator[Member]:
        for name, file in self._files.items():
            size = _size(file)
            yield Member(name, 0, "not in the PDF") if size is None else Member(name, size)

    def unpack(self, name: str, max_bytes: int) -> Unpacked:
        if name not in self._files:
            return Unpacked(name, error="the PDF has no file of that name")
        file = self._files[name]
        if (size := _size(file)) is None:
            return Unpacked(name, error=_UNREADABLE)
        if size > max_bytes:
            return Unpacked(name, error=f"its {size:,} bytes are over the limit of {max_bytes:,}")
        raw.FPDFAttachment_GetFile(file, buffer := ctypes.create_string_buffer(size), size, ctypes.c_ulong())
        return Unpacked(name, buffer.raw, get_string(raw.FPDFAttachment_GetSubtype, file) or None)

    def _add(self, file: Any) -> str:
        given = re.sub(r"[\0-\x1f\x7f-\x9f\u2028\u2029]", " ", get_string(raw.FPDFAttachment_GetName, file))
        name = given = given.strip() or "attachment"
        stem, dot, suffix = given.rpartition(".") if "." in given else (given, "", "")
        number = 1
        while name in self._files:
            if name == given and _address(self._files[name]) == _address(file):
                return name
            number += 1
            name = f"{stem} ({number}){dot}{suffix}"
        self._files[name] = file
        return name


def _address(file: Any) -> int | None:
    return ctypes.cast(file, ctypes.c_void_p).value


def _size(file: Any) -> int | None:
    is_held = raw.FPDFAttachment_GetFile(file, None, 0, size := ctypes.c_ulong())
    return size.value if is_held else None


def unpack(pdf: pdfium.PdfDocument, names: tuple[str, ...], max_bytes: int) -> tuple[Unpacked, ...]:
    files = Attachments(pdf)
    for page in pages(pdf):
        files.add_pinned(page)
    return tuple(files.unpack(name, max_bytes) for name in names)
