"""PDF, through PDFium, in a build without JavaScript. `layout` makes a page's text from what these find:

    lines          words and their places, in the order of drawing; `bidi` orders Hebrew and Arabic
    graphics       rules, fills, strokes and images
    annotations    form fields, links and comments; `forms` puts a field beside its label
    grids          tables whose cells are parted by rules
    unruled        tables whose words only line up, with their `columns` and `headers`
    pictures       images and drawings

Beside it, `attachments` gives the files inside a PDF, and `drawing` draws a page or a picture.
"""

from collections.abc import Hashable, Iterator

import pypdfium2 as pdfium
from pypdfium2 import raw

from ...types import CodecError, Document, Heading, ImageLimits, Picture, Region, Unpacked
from .. import notation
from . import attachments, pictures
from .file import get_string, opened, pages
from .geometry import turned
from .layout import Layout


def read(data: bytes) -> Document:
    parts, scanned, count = [], [], 0
    with opened(data) as pdf:
        files = attachments.Attachments(pdf)
        for number, (page, layout, new) in enumerate(_layouts(pdf), 1):
            if layout.caveat:
                scanned.append(number)
            if new:
                pictures.describe(page, new)
            text, _ = layout.text(new, count + 1)
            count += len(new)
            pinned = (notation.aside("Attached file", name) for name in files.add_pinned(page))
            parts.append(notation.part(f"Page {number}", [layout.caveat, text, *layout.asides, *pinned]))
        return Document(
            tuple(parts), "page", tuple(scanned), tuple(_outline(pdf)), count, tuple(files.members())
        )


def show(data: bytes, number: int, limits: ImageLimits, region: Region | None) -> Picture:
    from .drawing import PAGE_EDGE, draw

    with opened(data) as pdf:
        if not 1 <= number <= len(pdf):
            raise CodecError(f"there is no page {number}: the PDF has {len(pdf)}")
        page = pdf[number - 1]
        return draw(page, page.get_bbox(), PAGE_EDGE, limits, region)


def picture(data: bytes, number: int, limits: ImageLimits, region: Region | None) -> Picture:
    from .drawing import PAGE_EDGE, draw

    count = 0
    with opened(data) as pdf:
        for page, layout, new in _layouts(pdf):
            if count < number <= count + len(new):
                figure = layout.text(new, count + 1)[1][number - count - 1]
                edge = min(PAGE_EDGE, pictures.natural_edge(figure))
                return draw(page, turned(figure.edges, -layout.turns), edge, limits, region)
            count += len(new)
    raise CodecError(f"there is no picture {number}: the PDF has {count}")


def unpack(data: bytes, names: tuple[str, ...], max_bytes: int) -> tuple[Unpacked, ...]:
    with opened(data) as pdf:
        return attachments.unpack(pdf, names, max_bytes)


def _layouts(pdf: pdfium.PdfDocument) -> Iterator[tuple[pdfium.PdfPage, Layout, list[pictures.Figure]]]:
    """Each page, with the figures that no earlier page has."""
    seen: set[Hashable] = set()
    for page in pages(pdf):
        layout = Layout(pdf, page)
        yield page, layout, [figure for identity, figure in layout.figures.items() if identity not in seen]
        seen.update(layout.figures)


def _outline(pdf: pdfium.PdfDocument) -> list[Heading]:
    """The bookmarks that lead to a page. One that only groups others leads to the first of them."""
    headings: list[Heading] = []
    for bookmark in reversed(list(pdf.get_toc())):
        title = notation.one_line(get_string(raw.FPDFBookmark_GetTitle, bookmark))
        page = raw.FPDFDest_GetDestPageIndex(pdf, raw.FPDFBookmark_GetDest(pdf, bookmark)) + 1
        level = bookmark.level + 1
        if not page and headings and headings[-1].level > level:
            page = headings[-1].part
        if title and 1 <= page <= len(pdf):
            headings.append(Heading(title, page, level))
    return headings[::-1]
