"""Read the text of documents, and draw the pages of PDFs. A file's first bytes pick its reader:

    pdf/            pages, with their tables, forms, pictures and attached files
    word            docx
    powerpoint      pptx
    excel, xlsb     workbooks, with their `cell_styles` and `sheet_asides`
    opendocument    odt and odp, and `ods`, on what `odf` has in common
    legacy          `doc`, `xls` and `ppt`, through `compound`, `office_art` and `oxide`
    epub, rtf

Where a library would drop or garble something, its reader patches the file first. They share:

    package         a zip of XML parts, opened within limits and written back with changes
    flow            running text, through anydoc
    sheets          cells, through calamine, with `number_formats`, `formulas`, `fills` and `exponents`
    drawings        `charts` and `diagrams`
    gallery         pictures and their marks; `office_pictures` gives one
    notation        how marks, rows and comments are written

A reader, and with it its library, is imported when a file first needs it.
"""

from importlib import import_module
from typing import Any

from .. import labels
from ..sniffing import sniff
from ..types import (
    Damaged,
    Document,
    ImageLimits,
    Locked,
    Picture,
    PicturePlace,
    Region,
    Unpacked,
    Unsupported,
)

CORRUPT = "the document is cut short or corrupt"
NEEDS_PASSWORD = "the document needs a password"

_READERS = {
    labels.PDF: "pdf.read",
    labels.DOCX: "word.read",
    labels.PPTX: "powerpoint.read",
    labels.XLSX: "excel.read",
    labels.ODT: "opendocument.read_text",
    labels.ODS: "opendocument.read_sheets",
    labels.ODP: "opendocument.read_slides",
    labels.DOC: "legacy.read_doc",
    labels.XLS: "legacy.read_xls",
    labels.PPT: "legacy.read_ppt",
    labels.EPUB: "epub.read",
    labels.RTF: "rtf.read",
    # A cut can take away what tells the format. Opening the container shows whether that happened.
    "application/zip": "package.Package",
    "application/x-ole-storage": "compound.streams",
}


def extract(data: bytes) -> Document:
    """All the text, in reading order. Nothing but `data` is read, whatever files or URLs it names."""
    mime = (sniff(data) or "").removesuffix("-template")
    if mime == labels.ENCRYPTED_OFFICE:
        raise Locked(NEEDS_PASSWORD)
    if mime in _READERS and isinstance(found := _call(_READERS[mime], data), Document):
        return found
    raise Unsupported("the file is not a document of a format that can be read")


def show(data: bytes, number: int, limits: ImageLimits, region: Region | None = None) -> Picture:
    """A PDF's page, from 1. A region is in the pixels of the whole page, and is drawn in more detail."""
    if sniff(data) != labels.PDF:
        raise Unsupported("among documents, only a PDF has pages that can be shown")
    from . import pdf

    return pdf.show(data, number, limits, region)


def picture(
    data: bytes,
    number: int,
    limits: ImageLimits,
    region: Region | None = None,
    place: PicturePlace | None = None,
) -> Picture:
    """What the text marks as [Picture N]. A region is in the pixels of the whole picture.

    `place` is its entry in `Document.places`, if that is at hand.
    """
    found: Picture = (
        _call("pdf.picture", data, number, limits, region, place)
        if sniff(data) == labels.PDF
        else _call("office_pictures.picture", data, number, limits, region)
    )
    return found


def unpack(data: bytes, names: tuple[str, ...], max_bytes: int) -> tuple[Unpacked, ...]:
    """These members of a PDF. One that is missing or over `max_bytes` has an error."""
    if sniff(data) != labels.PDF:
        raise Unsupported("among documents, only a PDF has files that can be unpacked")
    from . import pdf

    return pdf.unpack(data, names, max_bytes)


def _call(name: str, *arguments: object) -> Any:
    module, _, function = name.partition(".")
    try:
        return getattr(import_module(f"{__name__}.{module}"), function)(*arguments)
    except ImportError as error:
        raise Unsupported(
            f"the reader of this format, {error.name}, is not available on this platform"
        ) from None
    except UnicodeDecodeError:  # lxml for Windows has an older parser, which lets bad bytes into its elements
        raise Damaged(CORRUPT) from None
