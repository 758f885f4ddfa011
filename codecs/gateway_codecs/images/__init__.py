"""Convert images with libvips. Each step has its file:

    decode          pick the loader by the sniffed type, and tell damage from what has no decoder
      other_decoders  the formats that libvips cannot read
      tiff            any TIFF, rewritten as one that libvips can read
      browser_svg     HTML labels and entities, rewritten as plain SVG
      fonts           whether an SVG has text that no installed font can draw
      dense_png       a photo in a PNG, decoded on two cores
    levels          stretch samples that use little of their range
    render          crop, scale and turn upright
    colour          make 8-bit sRGB
    visibility      a background for what would vanish, and a minimum size
    writers         the kinds of file, and what each would cost
    encode          the best file for one picture within a number of bytes
    sharing         the best files for several pictures within one total
    fitting         `fit` and `tiles`, which put these together

PyAV and pillow-heif are imported only when an image needs them.
"""

from .decode import probe, verify
from .fitting import fit, tiles

__all__ = ["fit", "probe", "tiles", "verify"]
