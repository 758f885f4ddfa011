"""What OpenDocument's text, spreadsheets and presentations have in common: styles, text and drawings."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from ..types import Damaged
from . import notation
from .gallery import LINKED, MISSING, Gallery, PictureFile, in_memory, unavailable
from .package import Element, Package, Style, attribute, child_attribute, local_name, superscript_styles

OFFICE, TEXT, TABLE, DRAW, STYLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "text", "table", "drawing", "style")
)
_PARAGRAPHS = (f"{TEXT}p", f"{TEXT}h")
_SPACES = (f"{TEXT}s", f"{TEXT}tab", f"{TEXT}line-break")
_MAX_REPEATS = 1024
_MILLIMETRES = {"cm": 10, "mm": 1, "in": 25.4, "pt": 25.4 / 72}


class Styles:
    """The named styles, and those that one part makes for itself."""

    def __init__(self, *containers: Element | None) -> None:
        self.all = [style for each in containers if each is not None for style in each]
        own = [each for each in self.all if each.tag == f"{STYLE}style"]
        self._by_name = {(attribute(each, "family"), attribute(each, "name")): each for each in own}
        self.superscripts = superscript_styles(
            _position(each) for each in own if attribute(each, "family") == "text"
        )

    def value(self, family: str, name: str, key: str) -> str:
        """An attribute of the style or of its properties, which it may inherit."""
        seen = set()
        while (style := self._by_name.get((family, name))) is not None and name not in seen:
            if found := next(filter(None, (attribute(each, key) for each in (style, *style))), ""):
                return found
            seen.add(name)
            name = attribute(style, "parent-style-name")
        return ""

    def write_superscripts(self, root: Element) -> bool:
        """Rewrite raised numbers in superscript characters. Returns whether any text is raised."""
        raised: set[Element] = set()
        if any(self.superscripts.values()):
            for span in root.iter(f"{TEXT}span"):
                if self.superscripts.get(attribute(span, "style-name"), span.getparent() in raised):
                    raised.add(span)
                    span.text = notation.superscript(span.text or "")
                    for child in span:
                        child.tail = notation.superscript(child.tail or "")
        return bool(raised)


def _position(style: Element) -> Style:
    """Whether a style raises its text. Less than a fifth of the line's height is only a nudge."""
    position = child_attribute(style, "{*}text-properties", "text-position").partition(" ")[0]
    height = position.rstrip("%").partition(".")[0]
    is_raised = position == "super" or (height.isdecimal() and len(height) < 4 and int(height) >= 20)
    return Style(
        attribute(style, "name"), attribute(style, "parent-style-name"), is_raised if position else None
    )


def plain(element: Element) -> str:
    """Its words, with a line for each paragraph."""

    def pieces(parent: Element, is_text: bool) -> Iterator[str]:
        if is_text := is_text or parent.tag in _PARAGRAPHS:
            yield parent.text or ""
        for child in parent:
            if child.tag in _SPACES:
                yield " "
            elif local_name(child) not in ("annotation", "change-info", "title", "desc") or not is_text:
                yield from pieces(child, is_text and str(child.tag).startswith(TEXT))
            if child.tag in _PARAGRAPHS:
                yield "\n"
            if is_text:
                yield child.tail or ""

    return "\n".join(filter(None, notation.unpacked("".join(pieces(element, False))).split("\n")))


def comment(annotation: Element, place: str = "") -> str:
    return notation.comment(annotation.findtext("{*}creator"), plain(annotation), place)


def replace_with_text(element: Element, text: str) -> None:
    element.clear(keep_tail=True)
    element.tag, element.text = f"{TEXT}span", notation.packed(text)


def repeats(element: Element, kind: str, how: str = "repeated") -> int:
    count = element.get(f"{TABLE}number-{kind}-{how}")
    return int(count) if count and count.isdecimal() and len(count) < 10 else 1


class Drawings:
    def __init__(self, package: Package, gallery: Gallery, styles: Styles) -> None:
        self._package, self._gallery, self._styles = package, gallery, styles
        self._fills = {
            attribute(each, "name"): each for each in styles.all if each.tag == f"{DRAW}fill-image"
        }

    def frame(self, frame: Element, description: str = "") -> str:
        """The placeholder for its picture, or its chart's lines. Nothing for text, a table or an equation."""
        if frame.find(f"{DRAW}text-box") is not None or frame.find(f"{TABLE}table") is not None:
            return ""
        description = description or frame.findtext("{*}desc") or frame.findtext("{*}title") or ""
        embedded = next(frame.iterchildren(f"{DRAW}object", f"{DRAW}object-ole", f"{DRAW}plugin"), None)
        if embedded is not None:
            inner = embedded
            with suppress(Damaged):  # then its picture stands for it
                inner = self._package.tree(f"{name}/content.xml") if (name := _part(embedded)) else embedded
            if next(inner.iter("{*}math"), None) is not None:
                return ""
            if (chart := next(inner.iter(f"{OFFICE}chart"), None)) is not None:
                return _chart(chart)
            description = self._gallery.embedded()
        # A frame may have its picture in several formats.
        images = frame.findall(f"{DRAW}image")
        if not (files := sorted(map(self._file, images), key=lambda file: file.load is None)):
            return "" if embedded is None else self._gallery.embedded_mark()
        return "\n".join(
            filter(None, [self._gallery.placeholder(files[0], description), *map(plain, images)])
        )

    def fill(self, shape: Element, description: str = "") -> str:
        """The placeholder for the picture that a shape or a slide is filled with."""
        family = "drawing-page" if local_name(shape) in ("page", "master-page") else "graphic"
        style = shape.get(f"{DRAW}style-name", "")
        if not self._fills or self._styles.value(family, style, "fill") != "bitmap":
            return ""
        image = self._fills.get(self._styles.value(family, style, "fill-image-name"))
        return "" if image is None else self._gallery.placeholder(self._file(image), description)

    def connectors(self, root: Element) -> Iterator[str]:
        if not (lines := list(root.iter(f"{DRAW}connector"))):
            return
        shapes = {id: each for each in root.iter(f"{DRAW}*") if (id := attribute(each, "id"))}
        for line in lines:
            ends = [shapes.get(attribute(line, f"{end}-shape")) for end in ("start", "end")]
            start, end = ("" if each is None else plain(each).replace("\n", ", ") for each in ends)
            style = line.get(f"{DRAW}style-name", "")
            head, tail = (self._styles.value("graphic", style, f"marker-{end}") for end in ("start", "end"))
            yield notation.connector(start, end, (bool(head), bool(tail)), [*map(_place, ends)], plain(line))

    def _file(self, image: Element) -> PictureFile:
        if content := image.findtext(f"{OFFICE}binary-data"):
            with suppress(ValueError):
                return in_memory(base64.b64decode(content))
        name = _part(image)
        if ":" in name or name.startswith(("/", "../")):
            return unavailable(name, LINKED)
        return self._package.picture(name) if name else unavailable(image, MISSING)


def _place(shape: Element | None) -> notation.Place | None:
    lengths = []
    for name in ("x", "y", "height"):
        if not (length := re.fullmatch(r"(-?\d*\.?\d+)(cm|mm|in|pt)", attribute(shape, name))):
            return None
        lengths.append(float(length[1]) * _MILLIMETRES[length[2]])
    return notation.Place(*lengths)


def _part(element: Element) -> str:
    return unquote(attribute(element, "href")).removeprefix("./").rstrip("/")


def _chart(chart: Element) -> str:
    """The lines of a chart, which is a document of its own with its figures in a table."""
    titles = (plain(each) for each in chart.iterfind("*/{*}title"))
    title = notation.one_line(" ".join(titles))
    axes = [notation.one_line(plain(each)) for each in chart.iterfind(".//{*}axis/{*}title")]
    lines = notation.chart_heading(title, axes)
    rows = [list(_cells(row)) for row in chart.iter(f"{TABLE}table-row")]
    for domain in chart.iterfind(".//{*}series/{*}domain[last()]"):  # a scatter's values of x have no name
        column = re.fullmatch(
            r"local-table\.\$([A-Z])\$\d+:\.\$\1\$\d+", attribute(domain, "cell-range-address")
        )
        if column and rows and (place := ord(column[1]) - ord("A")) < len(rows[0]):
            rows[0][place] = "x"
    return "\n".join([*lines, *map(notation.row, rows)])


def _cells(row: Iterable[Element]) -> Iterator[str]:
    for cell in row:
        text = "\n".join(plain(each) for each in cell if each.tag != f"{DRAW}g")
        yield from ["" if text == "NaN" else text] * min(repeats(cell, "columns"), _MAX_REPEATS)
