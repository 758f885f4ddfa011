"""OpenDocument text, spreadsheets and presentations. Every writer uses the standard's own prefixes."""

import html
import re
from collections.abc import Iterator

from ..types import Document, Locked
from . import NEEDS_PASSWORD, notation
from .package import Package, Style, raising

_CONTENT, _STYLES = "content.xml", "styles.xml"
_ANNOTATION = r"(?s)<(?:office|officeooo):annotation(?: [^>]*)?(?<!/)>.*?</(?:office|officeooo):annotation>"
_NEW_SLIDE = "\ue000new slide\ue000"
_SLIDE_BETWEEN = (
    f"<draw:page><draw:frame><draw:text-box><text:p>{_NEW_SLIDE}</text:p>"
    "</draw:text-box></draw:frame></draw:page>"
)
_HIDDEN = r'table:visibility="(?:collapse|filter)"'
_CELL = r"<table:(?:covered-)?table-cell\b[^>]*"
_FORMULA_CELL = r"<table:table-cell [^>]*table:formula=[^>]*>"


def read_text(data: bytes) -> Document:
    from . import flow

    package, xml = _open(data)
    commented = re.sub(_ANNOTATION, lambda found: html.escape(f" {_comment(found[0])} "), xml)
    package.change(_CONTENT, xml, _with_charts(package, commented))
    styles = _with_superscripts(package.text(_STYLES))
    headers, footers = (
        [
            _plain(found)
            for found in re.findall(rf"(?s)<style:{kind}(?:-left|-first)?>(.*?)</style:{kind}", styles)
        ]
        for kind in ("header", "footer")
    )
    body = notation.paragraphs(flow.text(package.mended(), "odt"), "\n".join(_form_values(xml)))
    return Document((notation.framed(headers, body, footers),))


def read_slides(data: bytes) -> Document:
    from . import flow

    package, xml = _open(data)
    hidden = {
        _value(each, "style:name") for each in _styles(xml) if 'presentation:visibility="hidden"' in each
    }
    start, *pages = re.split(r"(?=<draw:page[\s/>])", _with_charts(package, xml))
    extras = [
        (_value(page, "draw:style-name") in hidden, list(map(_comment, re.findall(_ANNOTATION, page))))
        for page in pages
    ]
    package.change(_CONTENT, xml, re.sub(_ANNOTATION, "", _SLIDE_BETWEEN.join([start, *pages])))
    return flow.slides(package.mended(), "odp", lambda inline: inline.text == _NEW_SLIDE, extras)


def read_sheets(data: bytes) -> Document:
    from . import sheets

    package, xml = _open(data)
    extras = {}
    for index, table in enumerate(re.split(r"<table:table\s", xml)[1:]):
        more = extras[index] = sheets.Extras()
        more.hidden_columns = [span for span, piece in _spans(table, "column") if _is_hidden(piece)]
        for span, row in _spans(table, "row"):
            if _is_hidden(row):
                more.hidden_rows.append(span)
            for found in re.finditer(_ANNOTATION, row) if ":annotation" in row else ():
                before = re.findall(_CELL, row[: found.start()])[:-1]
                column = sheets.column_name(1 + sum(_repeats(cell, "column") for cell in before))
                more.asides.append(_comment(found[0], f"{column}{span.start}"))
        for shapes in re.findall(r"(?s)<table:shapes>.*?</table:shapes>", table):
            more.asides.append(notation.aside("Text box", _plain(shapes)))
    told = re.sub(_FORMULA_CELL, _formula_told, xml) if "table:formula=" in xml else xml
    package.change(_CONTENT, xml, told)
    return sheets.read(package.mended(), extras)


def _open(data: bytes) -> tuple[Package, str]:
    package = Package(data)
    if ":encryption-data" in package.text("META-INF/manifest.xml"):
        raise Locked(NEEDS_PASSWORD)
    xml, named_styles = package.whole_text(_CONTENT), package.text(_STYLES).partition("</office:styles>")[0]
    package.change(_CONTENT, xml, raised := _with_superscripts(xml, named_styles))
    return package, raised


def _value(xml: str, name: str) -> str:
    """An attribute of the tag that the XML starts with."""
    found = re.match(rf'[^>]*?\s{name}="([^"]*)"', xml)
    return html.unescape(found[1]) if found else ""


def _plain(xml: str) -> str:
    lines = (
        re.sub(r"<[^>]*>", "", re.sub(r"<text:(?:s|tab|line-break)\b[^>]*>", " ", paragraph))
        for paragraph in re.findall(r"(?s)<text:[ph]\b.*?</text:[ph]>", xml)
    )
    return html.unescape("\n".join(filter(None, lines)))


def _comment(xml: str, place: str = "") -> str:
    author = "".join(re.findall(r"<dc:creator>([^<]*)", xml))
    return notation.comment(html.unescape(author), _plain(xml), place)


def _styles(xml: str) -> list[str]:
    pieces = xml.partition("<office:body")[0].split("<style:style")[1:]
    return [piece.partition("/>" if re.match("[^>]*/>", piece) else "</style:style>")[0] for piece in pieces]


def _style(xml: str) -> Style:
    # Under a fifth of the line's height is only a nudge.
    position = re.search(r'style:text-position="(super|[2-9]\d|100)?', xml)
    raises = bool(position[1]) if position else None
    return Style(_value(xml, "style:name"), _value(xml, "style:parent-style-name"), raises)


def _with_superscripts(xml: str, named_styles: str = "") -> str:
    styles = _styles(named_styles) + _styles(xml)
    raises = raising(_style(each) for each in styles if _value(each, "style:family") == "text")
    is_raised = [False]  # for each element that is open

    def told(found: re.Match[str]) -> str:
        tag, text = found.groups()
        if tag.startswith("</"):
            if len(is_raised) > 1:
                is_raised.pop()
        elif not tag.endswith("/>"):  # a note's paragraph is not raised with its mark
            is_span = tag.startswith("<text:span")
            is_raised.append(is_span and raises.get(_value(tag, "text:style-name"), is_raised[-1]))
        return tag + notation.raised(text) if is_raised[-1] else found[0]

    pattern = r"(</?text:(?:span|p|h|bookmark)\b[^<>]*>)([^<]*)"
    return re.sub(pattern, told, xml) if any(raises.values()) and "<text:span" in xml else xml


def _with_charts(package: Package, xml: str) -> str:
    """A chart is a document of its own, which keeps its figures in a table."""

    def figures(found: re.Match[str]) -> str:
        chart = package.text(f"{_value(found[0], 'xlink:href').removeprefix('./')}/{_CONTENT}")
        title, _, table = chart.partition("<office:chart")[2].partition("<table:table ")
        if not table:
            return found[0]
        rows = (
            notation.row(map(_plain, re.split(_CELL, row)[1:]))
            for row in re.split(r"<table:table-row[\s>]", re.sub(r"(?s)<draw:g>.*?</draw:g>", "", table))[1:]
        )
        lines = "".join(f"<text:p>{html.escape(line)}</text:p>" for line in (_plain(title), *rows))
        return f"<draw:text-box>{lines}</draw:text-box>"

    return re.sub(r"(?s)<draw:object (?:[^>]*/>|.*?</draw:object>)", figures, xml)


def _form_values(xml: str) -> Iterator[str]:
    for control in re.findall(r'<form:[\w-]+ [^>]*form:current-(?:value|state|selected)="[^>]*', xml):
        name = _value(control, "form:label") or _value(control, "form:name")
        value = _value(control, "form:current-(?:value|state|selected)")
        yield notation.aside(f"Field {name}", "checked" if value == "true" else value)


def _spans(table: str, kind: str) -> Iterator[tuple[range, str]]:
    """The numbers that each row or column stands for, with the XML from its tag up to the next one's."""
    start = 1
    for piece in re.split(rf"<table:table-{kind}(?=[\s/>])", table)[1:]:
        span = range(start, min(start + _repeats(piece, kind), 2**21))
        yield span, piece
        start = span.stop


def _repeats(xml: str, kind: str) -> int:
    count = _value(xml, f"table:number-{kind}s-repeated")
    return int(count) if count.isdecimal() else 1


def _is_hidden(xml: str) -> bool:
    return bool(re.match(rf"[^>]*?{_HIDDEN}", xml))


def _formula_told(found: re.Match[str]) -> str:
    tag = found[0]
    # LibreOffice writes a result that is the empty string without a value too, but with an empty paragraph.
    if re.search(r"office:[\w-]*value=", tag) or found.string.startswith("<text:p", found.end()):
        return tag
    told = html.escape(notation.formula_without_value(_value(tag, "table:formula").partition("=")[2]))
    rest = re.sub(r' office:value-type="\w*"', "", tag.removeprefix("<table:table-cell"))
    return f'<table:table-cell office:value-type="string" office:string-value="{told}"{rest}'
