"""An image whose header has been read, whatever decodes it."""

from collections.abc import Callable
from typing import NamedTuple

from pyvips import Image, Operation

from ..types import Region, TooLarge

UNDECODABLE = "the image is truncated or cannot be decoded"
TRUNCATED = "the image is truncated"


class Source(NamedTuple):
    stored_size: tuple[int, int]
    load: Callable[[float], Image]
    """The first frame as stored, to be read once from the top. It may be shrunk as far as the given scale."""
    orientation: int = 1
    """As in EXIF."""
    frames: int = 1
    is_lossy: bool = False
    """Pixels that have been through a lossy codec would only balloon as a PNG."""
    png_density: float = 0
    """Bytes for each pixel, if it is a PNG without alpha. They hint at the best format."""
    frame: "Callable[[int], Source] | None" = None
    """Opens a later page or frame, counted from 0."""
    may_be_faint: bool = False
    """Its samples may be measurements, which need not fill their range."""
    remarks: tuple[str, ...] = ()

    @property
    def is_sideways(self) -> bool:
        return self.orientation >= 5

    @property
    def whole(self) -> Region:
        """All of the upright image."""
        width, height = self.stored_size
        return Region(0, 0, height, width) if self.is_sideways else Region(0, 0, width, height)


def vips_load(loader: str, data: bytes, fail_on: str = "error", **options: float) -> Image:
    # By default half a file decodes as half a picture, and a TIFF does so even with `fail_on=truncated`.
    return Operation.call(
        f"{loader}load_buffer", data, access="sequential", string_options=f"fail_on={fail_on}", **options
    )


def check_pixels(width: int, height: int, max_pixels: int) -> None:
    if max_pixels and width * height > max_pixels:
        raise TooLarge(f"{width}x{height} is over the limit of {max_pixels:,} pixels")
