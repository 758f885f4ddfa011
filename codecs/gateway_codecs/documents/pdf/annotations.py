"""What lies on top of a page: form fields, links, comments and stamps."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import pypdfium2 as pdfium
from pypdfium2 import raw

from .. import notation
from .file import annotations, get_bytes, get_string
from .forms import Form, mark
from .geometry import Box, turned
from .graphics import Shape
from .words import HYPHENS, Word

_BUTTONS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_SCHEME = re.compile(r"^\w+:(//)?(www\.)?")
_EDITS = {raw.FPDF_ANNOT_STRIKEOUT: "Struck out", raw.FPDF_ANNOT_FREETEXT: "Text box"}
_PICTURES = (
    raw.FPDF_ANNOT_STAMP,
    raw.FPDF_ANNOT_INK,
    raw.FPDF_ANNOT_SCREEN,
    raw.FPDF_ANNOT_MOVIE,
    raw.FPDF_ANNOT_RICHMEDIA,
    raw.FPDF_ANNOT_THREED,
)


class Overlay:
    """A page's annotations. Those that belong to some words are written into `text`."""

    def __init__(self, pdf: pdfium.PdfDocument, page: pdfium.PdfPage, turns: int, text: Form) -> None:
        self.asides: list[str] = []
        """What follows the page's text."""
        self.pictures: list[Shape] = []
        self.fields: list[Box] = []
        self._form, self._text, self._turns = pdf.formenv, text, turns
        links: list[tuple[str, list[Word]]] = []
        for kind, annotation in annotations(page):
            if kind == raw.FPDF_ANNOT_WIDGET:
                self._add_field(annotation)
            elif kind == raw.FPDF_ANNOT_LINK:
                if address := _address(pdf, annotation):
                    if not links or links[-1][0] != address:  # a link that wraps comes in pieces
                        links.append((address, []))
                    links[-1][1].extend(self._covered(annotation))
            elif kind != raw.FPDF_ANNOT_POPUP:
                self._add_comment(kind, annotation)
        for address, words in links:
            self._add_link(address, words)

    def _box(self, annotation: Any) -> Box:
        raw.FPDFAnnot_GetRect(annotation, found := raw.FS_RECTF())
        (left, right), (bottom, top) = sorted((found.left, found.right)), sorted((found.bottom, found.top))
        return Box(*turned((left, bottom, right, top), self._turns))

    def _covered(self, annotation: Any) -> Iterator[Word]:
        boxes = []
        for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
            raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad := raw.FS_QUADPOINTSF())
            xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
            boxes.append(Box(*turned((min(xs), min(ys), max(xs), max(ys)), self._turns)))
        for box in boxes or [self._box(annotation)]:
            for line in self._text.lines_level_with(box):
                yield from (word for word in line if word.shared_width(box) > min(word.width, box.width) / 2)

    def _add_link(self, address: str, words: list[Word]) -> None:
        def letters(text: str) -> str:
            return re.sub(r"[\W_]", "", text).casefold()

        if not words:
            self.asides.append(notation.aside("Link", address))
        elif letters(_SCHEME.sub("", address)) not in letters("".join(word.text for word in words)):
            last = next((word for word in reversed(words) if word.text[-1] not in HYPHENS), words[-1])
            text = last.text.rstrip(".,;:") or last.text
            last.text = f"{text}]({address}){last.text[len(text) :]}"
            words[0].text = f"[{words[0].text}"
            words[0].start = last.start = -1

    def _add_comment(self, kind: int, annotation: Any) -> None:
        text = get_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        author = get_string(raw.FPDFAnnot_GetStringValue, annotation, b"T")
        self.asides.append(
            notation.aside(_EDITS[kind], text) if kind in _EDITS else notation.comment(author, text)
        )
        if kind in _PICTURES:
            self._add_picture(annotation)

    def _add_picture(self, annotation: Any) -> None:
        appearance = get_string(raw.FPDFAnnot_GetAP, annotation, raw.FPDF_ANNOT_APPEARANCEMODE_NORMAL)
        self.pictures.append(Shape(*self._box(annotation).edges, appearance.encode()))

    def _add_field(self, widget: Any) -> None:
        def entry(key: bytes) -> str:
            return get_string(raw.FPDFAnnot_GetStringValue, widget, key)

        box, form = self._box(widget), self._form
        if form and raw.FPDFAnnot_GetFormFieldType(form, widget) >= 0:
            title = get_string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
            name = title or get_string(raw.FPDFAnnot_GetFormFieldName, form, widget)
            value = _value(form, widget)
            kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
            if kind == raw.FPDF_FORMFIELD_SIGNATURE and raw.FPDFAnnot_HasKey(widget, b"V"):
                self._add_picture(widget)
            is_button = kind in _BUTTONS
            is_checked = raw.FPDFAnnot_IsChecked(form, widget)
        else:  # a page copied out of a form keeps its fields
            title, value = entry(b"TU"), entry(b"V")
            name = title or entry(b"T")
            is_button, is_checked = bool(entry(b"AS")), entry(b"AS") != "Off"
        name, title = notation.one_line(name), notation.one_line(title)
        self.fields.append(box)
        if not is_button:
            if (text := notation.aside(f"Field {name}", value)) and not self._text.place(box, text):
                self.asides.append(text)
        elif not self._text.check(box, is_checked):
            # Without a label, its own description or its place in the line has to tell what it is for.
            choice = f" ({value})" if is_checked and value.lower() not in ("", "yes", "on", "1") else ""
            if not self._text.place(box, f"{mark(is_checked)} {title}{choice}".strip()):
                self.asides.append(f"{mark(is_checked)} {name}{choice}")


def _value(form: object, widget: object) -> str:
    chosen = [
        get_string(raw.FPDFAnnot_GetOptionLabel, form, widget, index)
        for index in range(raw.FPDFAnnot_GetOptionCount(form, widget))
        if raw.FPDFAnnot_IsOptionSelected(form, widget, index)
    ]
    return ", ".join(chosen) or get_string(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _address(pdf: pdfium.PdfDocument, annotation: object) -> str:
    """Where a link leads, if that is outside the document."""
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    address = get_bytes(raw.FPDFAction_GetURIPath, pdf, action) or get_bytes(
        raw.FPDFAction_GetFilePath, action
    )
    text = address.rstrip(b"\0").decode(errors="replace").strip()
    return re.sub(r"[\s\0-\x1f]", lambda found: quote(found[0]), text)
