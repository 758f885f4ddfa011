"""The binary formats of Office 97 to 2003, each a set of streams in a compound file."""

from ..types import Document
from . import compound
from .gallery import Gallery, Reader


@Reader
def read_doc(data: bytes, gallery: Gallery) -> Document:
    from . import doc

    return doc.read(compound.streams(data), gallery)


@Reader
def read_xls(data: bytes, gallery: Gallery) -> Document:
    from . import xls

    return xls.read(data, gallery)


@Reader
def read_ppt(data: bytes, gallery: Gallery) -> Document:
    from . import ppt

    return ppt.read(compound.streams(data), gallery)
