"""Read the words in a picture. Importing this loads no decoder.

models      the two networks: one finds lines of writing, the other reads a line
finding     where the lines are, and which way they run
reading     their words, and which of them cannot be read
layout      reading order: columns, rows and tables
svg         a drawing's words, from its XML
"""

import os
from importlib.util import find_spec

from ..labels import SVG
from ..sniffing import sniff
from ..types import Document, ImageLimits, PicturePlace, Region, Unsupported

_MAX_PIXELS = ImageLimits().max_pixels
_LOSSLESS = ImageLimits(formats=("image/png",))
_WHOLE = "These are the words of the whole drawing."
_NO_TEXT = "The drawing holds no text. Any words that are drawn as shapes need the ocr extra."


def is_installed() -> bool:
    """Whether the extra `ocr` is there. It imports nothing."""
    return all(find_spec(name) for name in ("rapidocr", "onnxruntime", "cv2"))


def read(
    data: bytes, region: Region | None = None, frame: int = 0, max_pixels: int = _MAX_PIXELS
) -> Document:
    """The words of a picture, or of a region of it in upright pixels, as one part in reading order.

    An SVG gives the text in its XML, which needs no extra. A region of one, or one without text, is drawn
    and read where the extra is installed.
    """
    if sniff(data) == SVG and frame == 0:
        from . import svg

        written = svg.read(data)
        if written.parts[0] and not region:
            return written
        if not is_installed():
            return written._replace(remarks=(*written.remarks, _WHOLE if written.parts[0] else _NO_TEXT))
    _require_extra()
    from .reading import read_image

    return read_image(data, region, frame, max_pixels)


def read_page(data: bytes, number: int, region: Region | None = None) -> Document:
    """The words seen on a PDF's page, from 1. A region is in the pixels of `documents.show`."""
    _require_extra()
    from .. import documents

    return read(documents.show(data, number, _LOSSLESS, region).data)


def read_picture(
    data: bytes, number: int, region: Region | None = None, place: PicturePlace | None = None
) -> Document:
    """The words in what a document's text marks as [Picture N]. The rest is as in `documents.picture`."""
    _require_extra()
    from .. import documents

    return read(documents.picture(data, number, _LOSSLESS, region, place).data)


def _require_extra() -> None:
    if not is_installed():
        raise Unsupported("reading the words in a picture needs the ocr extra")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when onnxruntime is imported
