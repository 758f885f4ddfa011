"""Opening a PDF, and PDFium's way of handing over strings and bytes."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from ...types import Damaged, Locked

_CORRUPT = "the PDF is cut short or corrupt"


@contextmanager
def opened(data: bytes) -> Iterator[pdfium.PdfDocument]:
    # PDFium makes what it can of a cut file, and does not say so. A whole one has no object after its end.
    end = data.rfind(b"startxref")
    if re.compile(rb"\d \d+ obj").search(data, end if end >= 0 else max(0, data.rfind(b"trailer"))):
        raise Damaged(_CORRUPT)
    try:
        with closing(pdfium.PdfDocument(data)) as pdf:
            pdf.init_forms()
            yield pdf
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Locked("the PDF needs a password") from None
        raise Damaged(_CORRUPT) from None


def pages(pdf: pdfium.PdfDocument) -> Iterator[pdfium.PdfPage]:
    """Yield each page, and close it before the next is loaded."""
    for index in range(len(pdf)):
        with closing(pdf[index]) as page:
            yield page


def annotations(page: pdfium.PdfPage) -> Iterator[tuple[int, Any]]:
    """Yield each annotation with its kind, and close it before the next is loaded."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            yield raw.FPDFAnnot_GetSubtype(annotation), annotation
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def get_bytes(getter: Callable[..., int], *arguments: object) -> bytes:
    """Call a PDFium getter twice: first for the size, and then for the bytes."""
    buffer = ctypes.create_string_buffer(size := getter(*arguments, None, 0))
    getter(*arguments, buffer, size)
    return buffer.raw


def get_string(getter: Callable[..., int], *arguments: object) -> str:
    """As `get_bytes`, for UTF-16."""
    buffer = ctypes.create_string_buffer(size := getter(*arguments, None, 0))
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return re.sub("\r\n?", "\n", buffer.raw.decode("utf-16-le", "replace").replace("\0", ""))
