"""Give a picture that the text of a document marks, for every format but PDF."""

from importlib import import_module

from ..images import fit
from ..sniffing import sniff
from ..types import CodecError, ImageLimits, Picture, Region, Unsupported
from . import _READERS, extract
from .gallery import PictureFile, Reader


def picture(data: bytes, number: int, limits: ImageLimits, region: Region | None = None) -> Picture:
    """The picture marked `[Picture N]`, as it is stored: neither cropped nor turned as on the page."""
    files = _pictures(data)
    if not 1 <= number <= len(files):
        count = {0: "no pictures", 1: "1 picture"}.get(len(files), f"{len(files)} pictures")
        raise CodecError(f"the document has {count}")
    file = files[number - 1]
    if file.load is None:
        raise Unsupported(f"picture {number} is {file.problem}")
    return fit(file.load(), limits, region)


def _pictures(data: bytes) -> list[PictureFile]:
    """The document's pictures. It is read again, since only its text tells their order."""
    module, _, function = _READERS.get((sniff(data) or "").removesuffix("-template"), "").partition(".")
    reader = getattr(import_module(f"{__package__}.{module}"), function) if module else None
    if isinstance(reader, Reader):
        return reader.pictures(data)
    extract(data)  # which says why the file cannot be read
    return []
