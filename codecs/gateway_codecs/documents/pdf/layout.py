"""Put one page's lines, tables and pictures together as text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import pypdfium2 as pdfium
from pypdfium2 import raw

from .. import notation
from . import graphics, grids, pictures, unruled
from .annotations import Overlay
from .forms import Form
from .geometry import Box, bounding_edges, turned
from .lines import Characters, normalized
from .pictures import Figure
from .tables import Table
from .words import HYPHENS, UNSPACED, Phrase, is_gap, phrases

_SCANNED = "[The words of this page are only in a picture]"
_PARTLY_SCANNED = "[Some words of this page may be only in a picture]"
# A scan may carry a page number or a stamp as real text.
_FEW_CHARACTERS = 100
# A letter drawn as an outline has a dozen segments or more, and a rule or a frame has five.
_MANY_SEGMENTS = 100
_UNREADABLE = re.compile("[\0\1\3-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
# Bullets come from symbol fonts, whose codes mean nothing.
_BULLET = re.compile(rf"[a-z]?{_UNREADABLE.pattern}")
_FULL_LINE = 15


@dataclass(slots=True, eq=False)
class _Block(Box):
    text: str
    is_line: bool = False


class Layout:
    """What a page holds. It is of use only while the page is open."""

    def __init__(self, pdf: pdfium.PdfDocument, page: pdfium.PdfPage) -> None:
        layer = page.get_textpage()
        self._characters = characters = Characters(layer)
        self.turns = characters.turns
        self._page = Box(*turned(page.get_bbox(), self.turns))
        self._graphics = graphics.read(page, self.turns)
        self._lines = characters.lines()
        for line in self._lines:
            if len(line) > 1 and _BULLET.fullmatch(line[0].text):
                line[0].text = "•"
        self.caveat = self._check_for_scan(layer)
        """What the text lacks, if the page has to be looked at."""
        overlay = Overlay(pdf, page, self.turns, form := Form(self._lines, characters.is_rtl))
        self._graphics.images += overlay.pictures
        form.check_drawn_boxes(self._graphics, overlay.fields)
        self._lines = list(filter(None, self._lines))
        self.asides = list(dict.fromkeys(overlay.asides))
        self._phrases = [phrases(line) for line in self._lines]
        text = [phrase for line in self._phrases for phrase in line]
        self._grids, self._tables = self._ruled_tables(text)
        self._figures = pictures.find(self._graphics, text, self._grids, self._page)
        self.figures = {
            figure.identity(text, self._page): figure
            for figure in self._figures
            if not (self.caveat and figure.area > 0.8 * self._page.area)  # the caveat says as much
        }
        """The figures that may get a mark, by their identity."""

    def text(self, figures: list[Figure], first: int) -> tuple[str, list[Figure]]:
        """The text with these figures marked and numbered from `first`, and the figures in that order."""
        blocks = list(self._blocks([*self._tables, *self._unruled_tables()]))
        if not self._characters.text.isascii():
            blocks = _unwrapped(blocks)
        places = sorted((_place(figure, blocks), n) for n, figure in enumerate(figures))
        texts = [block.text for block in blocks]
        for count, (place, n) in enumerate(places):
            texts.insert(place + count, notation.mark(f"Picture {first + count}", figures[n].description))
        text = _UNREADABLE.sub("\ufffd", normalized("\n".join(texts)))
        return text, [figures[n] for _, n in places]

    def _check_for_scan(self, layer: pdfium.PdfTextPage) -> str:
        """The page's caveat, if its words are partly or only in a picture. Unreadable text is dropped."""
        text = " ".join([word.text for line in self._lines for word in line])
        unreadable = len(_UNREADABLE.findall(text))
        if unreadable > 0.3 * len(text) or _is_glyph_numbers(layer, text):
            self._lines.clear()
            return _SCANNED
        area, segments = sum(image.area for image in self._graphics.images), self._graphics.segments
        if not text:
            return _SCANNED if area > 0 or segments > _MANY_SEGMENTS else ""
        is_picture = area > self._page.area / 2 or segments > 30 * _MANY_SEGMENTS
        if unreadable > 0.04 * len(text) or (len(text) <= _FEW_CHARACTERS and is_picture):
            return _PARTLY_SCANNED
        return ""

    def _ruled_tables(self, text: list[Phrase]) -> tuple[list[Box], list[Table]]:
        """The outlines of the grids that are no charts, and the tables among them."""
        outlines: list[Box] = []
        tables: list[Table] = []
        if not (found := grids.find(self._graphics)):
            return outlines, tables
        free = [word for line in self._lines for word in line]
        marks = [*self._graphics.strokes, *pictures.bars(self._graphics.fills, text)]
        for grid in found:
            grid.add_margins(text)
            words = [word for word in free if grid.box.holds(word)]
            if not words or grids.is_chart(grid, words, marks) or any(map(grid.box.encloses, tables)):
                continue
            if table := grids.table(grid, words, self._characters):
                outlines.append(grid.box)
                tables.append(table)
                free = [word for word in free if not grid.box.holds(word)]
        return outlines, tables

    def _unruled_tables(self) -> Iterator[Table]:
        taken = {word for table in self._tables for word in table.words}
        drawings = [figure for figure in self._figures if figure.is_drawn]
        lines = []
        for words, line in zip(self._lines, self._phrases, strict=True):
            if taken and not taken.isdisjoint(words):
                line = phrases([word for word in words if word not in taken])
            if drawings:
                line = [phrase for phrase in line if not any(each.holds(phrase) for each in drawings)]
            lines.append(line)
        for table in unruled.find(
            lines, self._graphics.horizontal + graphics.edges_of_shading(self._graphics.fills)
        ):
            # The labels of a chart line up too, but they leave most cells empty.
            cells = [cell for row in table.rows for cell in row]
            if cells.count("") < len(cells) / 2 or not any(
                each.holds(table) and each.area < 0.6 * self._page.area for each in self._figures
            ):
                yield table

    def _blocks(self, tables: list[Table]) -> Iterator[_Block]:
        """The lines and tables in the order of drawing. A table comes where its middle word is drawn."""
        is_rtl = self._characters.is_rtl
        owners = {word: table for table in tables for word in table.words}
        due = {table.words[len(table.words) // 2] for table in tables}
        shapes = (*self._graphics.strokes, *self._graphics.images) if tables else ()
        symbols = [each for each in shapes if 3 < each.width < 24 and 3 < each.height < 24]
        last: Table | None = None
        for words, line in zip(self._lines, self._phrases, strict=True):
            if owners and not owners.keys().isdisjoint(words):
                for table in [owners[word] for word in words if word in due]:
                    text = table.text(is_rtl, symbols)
                    yield _Block(*table.edges, text if last is None else f"\n{text}")
                    last = table
                line = phrases([word for word in words if word not in owners])
            if line:
                yield _Block(*bounding_edges(line), _plain(line, is_rtl), is_line=True)
                last = None


def _plain(line: list[Phrase], is_rtl: bool) -> str:
    """A line outside any table, with two spaces for each wide gap."""
    if len(line) == 1:
        return line[0].text
    parts = sorted(line, key=lambda part: part.left)
    cells = [parts[0].text]
    for before, after in pairwise(parts):
        if is_gap(before, after) or after.left < before.right:
            cells.append(after.text)
        else:
            cells[-1] += f" {after.text}"
    return "  ".join(cells[::-1] if is_rtl else cells)


def _is_glyph_numbers(layer: pdfium.PdfTextPage, text: str) -> bool:
    """Whether the text is only glyph numbers.

    Where a font does not say what its glyphs mean, PDFium gives their numbers, which may be ASCII.
    """
    sample = range(0, count := layer.count_chars(), count // 16 + 1)
    unmapped = sum(raw.FPDFText_HasUnicodeMapError(layer.raw, index) == 1 for index in sample)
    return unmapped > len(sample) / 2 and len(re.findall("[aeiou]", text)) < 0.15 * len(text)


def _unwrapped(blocks: list[_Block]) -> list[_Block]:
    """Join each full line of Chinese or Japanese to the next, since their lines break within words."""
    joined = blocks[:1]
    for above, block in pairwise(blocks):
        is_full = len(above.text) >= _FULL_LINE and above.right >= block.right - 5
        are_prose = above.is_line and block.is_line and "  " not in above.text + block.text
        if is_full and are_prose and UNSPACED.fullmatch(above.text[-1] + block.text[0]):
            joined[-1] = _Block(
                *bounding_edges((joined[-1], block)), joined[-1].text + block.text, is_line=True
            )
        else:
            joined.append(block)
    return joined


def _place(figure: Figure, blocks: list[_Block]) -> int:
    """The index of the block that a figure's mark goes before.

    That is a drawing's own words, or else the text under it, unless the text over it is much nearer.
    """
    if figure.is_drawn and (own := [n for n, block in enumerate(blocks) if figure.holds(block)]):
        return own[0]
    column = [n for n, block in enumerate(blocks) if block.shared_width(figure) > 0] or range(len(blocks))
    below = max((n for n in column if blocks[n].y < figure.top), key=lambda n: blocks[n].top, default=None)
    above = min(
        (n for n in column if blocks[n].y >= figure.top), key=lambda n: blocks[n].bottom, default=None
    )
    if above is not None and (
        below is None or figure.bottom - blocks[below].top > 2 * max(12, blocks[above].bottom - figure.top)
    ):
        place = above + 1
    else:
        place = below or 0
    # A mark does not part a broken word.
    while 0 < place < len(blocks) and blocks[place - 1].text[-1] in HYPHENS:
        place += 1
    return place
