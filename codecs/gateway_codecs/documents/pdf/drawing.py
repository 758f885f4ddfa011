"""Draw a page, or a piece of one."""

import unicodedata
from collections import Counter

import pypdfium2 as pdfium
from pypdfium2 import raw
from pyvips import Image

from ...images.fitting import clip, fit_source
from ...images.source import Source
from ...types import ImageLimits, Picture, Region
from .geometry import Box, Edges, turned

PAGE_EDGE = 1600
"""The longer side of a whole page, in pixels. It is about 140 dots an inch on A4."""
_MAX_ZOOM = 16
_SCRIPTS = {"CJK": "Chinese or Japanese", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "HANGUL": "Korean"}


def draw(
    page: pdfium.PdfPage, edges: Edges, edge: int, limits: ImageLimits, region: Region | None
) -> Picture:
    """Draw what lies within `edges`, with `edge` pixels on its longer side. A region is in those pixels."""
    turns = -page.get_rotation() // 90
    sheet, piece = Box(*turned(page.get_bbox(), turns)), Box(*turned(edges, turns))
    scale = edge / max(piece.width, piece.height)
    whole = Region(0, 0, max(1, round(piece.width * scale)), max(1, round(piece.height * scale)))
    region = clip(region or whole, whole)
    zoom = 1 if region == whole else min(_MAX_ZOOM, PAGE_EDGE / max(region.width, region.height))
    left, top = piece.left + region.x / scale, piece.top - region.y / scale
    shown = Box(left, top - region.height / scale, left + region.width / scale, top)
    width, height = round(region.width * zoom), round(region.height * zoom)
    bitmap = pdfium.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGRx, rev_byteorder=True)
    bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
    placement = sheet.left - left, top - sheet.top, sheet.width, sheet.height
    flags = raw.FPDF_ANNOT | raw.FPDF_REVERSE_BYTE_ORDER
    view = bitmap, page, *(round(length * scale * zoom) for length in placement), 0, flags
    raw.FPDF_RenderPageBitmap(*view)
    if form := page.pdf.formenv:
        raw.FPDF_SetFormFieldHighlightAlpha(form, 0)
        raw.FPDF_FFLDraw(form, *view)
    pixels = Image.new_from_memory(bytes(bitmap.buffer), width, height, 4, "uchar")
    image = pixels[:3].copy(interpretation="srgb")
    remarks = _missing_fonts(page, Box(*turned(shown.edges, -turns)))
    picture = fit_source(Source((width, height), lambda _: image, remarks=remarks), limits)
    return picture._replace(region=region, source_width=whole.width, source_height=whole.height)


def _missing_fonts(page: pdfium.PdfPage, shown: Box) -> tuple[str, ...]:
    """A remark on the letters that are left blank, as their font is neither in the PDF nor installed."""
    layer = page.get_textpage()
    scripts: Counter[str] = Counter()
    for index in range(layer.count_chars()):
        code = raw.FPDFText_GetUnicode(layer.raw, index)
        if not (0x80 <= code < 0x110000 and chr(code).isalpha()):
            continue
        text = raw.FPDFText_GetTextObject(layer.raw, index)
        font = raw.FPDFTextObj_GetFont(text)
        if (
            raw.FPDFFont_GetIsEmbedded(font) == 0
            and raw.FPDFTextObj_GetTextRenderMode(text) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
            and not raw.FPDFFont_GetGlyphPath(font, code, 12)
            and shown.touches(Box(*layer.get_charbox(index)))
        ):
            script = unicodedata.name(chr(code), "other").split()[0].partition("-")[0]
            scripts[_SCRIPTS.get(script, script.title())] += 1
    if not scripts:
        return ()
    names = [name for name in scripts if name != _SCRIPTS["CJK"] or "Japanese" not in scripts]
    return (f"A font is missing, so some {' and '.join(names)} text is not drawn. The page's text has it.",)
