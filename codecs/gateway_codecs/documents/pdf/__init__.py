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

from ...types import CodecError, Document, Heading, ImageLimits, Picture, PicturePlace, Region, Unpacked
from .. import notation
from . import attachments, pictures
from .file import get_string, opened, pages
from .geometry import turned
from .layout import Layout


def read(data: bytes) -> Document:
    parts, scanned = [], []
    places: list[PicturePlace] = []
    with opened(data) as pdf:
        files = attachments.Attachments(pdf)
        for number, (page, layout, new) in enumerate(_layouts(pdf), 1):
            if layout.caveat:
                scanned.append(number)
            if new:
                pictures.describe(page, new)
            text, figures = layout.text(new, len(places) + 1)
            places += (
                PicturePlace(number, turned(each.edges, -layout.turns), pictures.natural_edge(each))
                for each in figures
            )
            pinned = (notation.aside("Attached file", name) for name in files.add_pinned(page))
            parts.append(notation.part(f"Page {number}", [layout.caveat, text, *layout.asides, *pinned]))
        outline, members = tuple(_outline(pdf)), tuple(files.members())
    return Document(tuple(parts), "page", tuple(scanned), outline, len(places), members, places=tuple(places))


def show(data: bytes, number: int, limits: ImageLimits, region: Region | None) -> Picture:
    from .drawing import PAGE_EDGE, draw

    with opened(data) as pdf:
        if not 1 <= number <= len(pdf):
            raise CodecError(f"there is no page {number}: the PDF has {len(pdf)}")
        page = pdf[number - 1]
        return draw(page, page.get_bbox(), PAGE_EDGE, limits, region)


def picture(
    data: bytes, number: int, limits: ImageLimits, region: Region | None, place: PicturePlace | None
) -> Picture:
    from .drawing import PAGE_EDGE, draw

    if place is None:
        places = read(data).places
        if not 1 <= number <= len(places):
            raise CodecError(f"there is no picture {number}: the PDF has {len(places)}")
        place = places[number - 1]
    with opened(data) as pdf:
        return draw(pdf[place.page - 1], place.edges, min(PAGE_EDGE, place.pixels), limits, region)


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
