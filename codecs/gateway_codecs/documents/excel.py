"""Excel's xlsx, and the cells of xlsb.

A sheet's XML can be tens of megabytes, so it is searched for what calamine leaves out and never parsed.
"""

import re
from collections.abc import Iterator
from functools import reduce

from ..types import Document
from . import exponents, notation, sheets
from .package import Package, attribute, parsed, plain_text
from .sheets import Extras

# calamine holds every cell of the rectangle that a sheet spans, the empty ones too.
_MAX_EMPTY_CELLS = 3_000_000
_XLSB_STRINGS = "xl/sharedStrings.bin"
_YES = '"(?:1|true)"'
_FORMULA = r"<f(?: [^>]*?)?(?:/>|>([^<]*)</f>)\s*"
_SUPERSCRIPT = r'vertAlign val="superscript"(?:(?![/:]r>).)*?<(?:\w+:)?t(?: [^>]*)?>'
# Fonts, sizes, colours, page numbers and the like, in a header or a footer.
_PRINT_CODE = r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z]|(&))'


def read(data: bytes) -> Document:
    package = Package(data)
    main = package.main_part("xl/workbook.xml")
    if main.endswith(".bin"):
        strings = package.content(_XLSB_STRINGS)
        package.change(
            _XLSB_STRINGS, strings, exponents.raised_xlsb(strings, package.content("xl/styles.bin"))
        )
        return sheets.read(package.mended(), {})
    workbook = parsed(package.whole_text(main))
    targets = {relation.id: relation.target for relation in package.relations(main)}
    is_stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in workbook.iterfind("{*}calcPr"))
    extras = {
        index: _examine(package, targets[id], is_stale)
        for index, sheet in enumerate(workbook.iterfind("{*}sheets/{*}sheet"))
        if (id := attribute(sheet, "id")) in targets
    }
    for name in package.names(r"xl/sharedstrings\.xml"):
        package.change(name, xml := package.text(name), notation.with_exponents(_SUPERSCRIPT, xml))
    return sheets.read(package.mended(), extras)


def _examine(package: Package, name: str, is_stale: bool) -> Extras:
    xml = package.whole_text(name)
    if prefix := re.search(r"<(\w+:)worksheet", xml[:1000]):
        xml = xml.replace(f"<{prefix[1]}", "<").replace(f"</{prefix[1]}", "</")
    extras = Extras(asides=list(_asides(package, name, xml[xml.rfind("</sheetData>") + 1 :])))
    for found in re.finditer(f" hidden={_YES}", xml):
        tag = xml[xml.rfind("<", 0, found.start()) : xml.find(">", found.end())]
        numbers = {key: int(value) for key, value in re.findall(r' (r|min|max)="(\d+)"', tag)}
        if tag.startswith("<row") and "r" in numbers:
            extras.hidden_rows.append(range(numbers["r"], numbers["r"] + 1))
        elif tag.startswith("<col "):
            extras.hidden_columns.append(range(numbers.get("min", 0), numbers.get("max", 0) + 1))
    mended = notation.with_exponents(_SUPERSCRIPT, _with_formulas_told(xml, is_stale))
    package.change(name, xml, _closed_up(mended, extras) if _is_sparse(xml) else mended)
    return extras


def _with_formulas_told(xml: str, is_stale: bool) -> str:
    """Programs that write formulas without working them out leave no value, or a 0 for every one."""
    if "<f" not in xml:
        return xml
    zeros_are_false = is_stale and not re.search(rf"{_FORMULA}<v>(?!0?</v>)", xml)
    nothing = rf"{_FORMULA}(?:<v\s*/>|<v>{'0?' * zeros_are_false}</v>)?\s*</c>"
    if not re.search(nothing, xml):
        return xml

    def told(found: re.Match[str]) -> str:
        if 't="str"' in found[1] and "<v" in found[0] and not zeros_are_false:
            return found[0]  # its value is the empty string
        place = "".join(re.findall(r' r="\w+"', found[1]))
        return f'<c{place} t="inlineStr"><is><t>{notation.formula_without_value(found[2])}</t></is></c>'

    return re.sub(rf"<c((?: [^>]*)?)(?<!/)>\s*{nothing}", told, xml)


def _is_sparse(xml: str) -> bool:
    last = re.compile(r'<row [^>]*?\br="(\d+)"').match(xml, max(0, xml.rfind("<row ")))
    height = int(last[1]) if last else 0
    if height * 26**3 < _MAX_EMPTY_CELLS:
        return False
    width = max(map(_column_number, set(re.findall(r' r="([A-Z]{2,3})\d', xml))), default=26)
    return height * width > _MAX_EMPTY_CELLS and height * width > _MAX_EMPTY_CELLS + xml.count("</c>") * 4


def _closed_up(xml: str, extras: Extras) -> str:
    """Without its empty rows and columns."""
    xml = re.sub(r"<c [^>]*/>|<dimension [^>]*/>", "", xml)
    place = re.compile(r' r="([A-Z]{1,3})(\d+)"')
    used = place.findall(xml)
    letters = sorted({column for column, _ in used}, key=_column_number)
    extras.columns, extras.rows = list(map(_column_number, letters)), sorted({int(row) for _, row in used})
    columns = {column: sheets.column_name(number) for number, column in enumerate(letters, 1)}
    rows = {row: number for number, row in enumerate(extras.rows, 1)}
    return place.sub(lambda found: f' r="{columns[found[1]]}{rows[int(found[2])]}"', xml)


def _column_number(name: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - ord("A") + 1, name, 0)


def _asides(package: Package, name: str, after_cells: str) -> Iterator[str]:
    relations = package.relations(name)
    trees = [
        (each.kind, package.tree(each.target))
        for each in relations
        if each.kind in ("threadedComment", "comments", "drawing")
    ]
    # A thread is also kept as a plain comment, for older programs.
    threads = [each for kind, tree in trees if kind == "threadedComment" for each in tree]
    people = {
        person.get("id"): person.get("displayName")
        for part in package.names("xl/persons/.+")
        for person in package.tree(part)
    }
    for each in threads:
        yield notation.comment(people.get(each.get("personId")), plain_text(each), each.get("ref", ""))
    threaded = {each.get("ref") for each in threads}
    for _, tree in trees:
        authors = {str(number): each.text for number, each in enumerate(tree.iterfind("{*}authors/*"))}
        for each in tree.iterfind("{*}commentList/*"):
            if (place := each.get("ref", "")) not in threaded:
                yield notation.comment(authors.get(each.get("authorId", "")), plain_text(each), place)
    yield from (notation.aside("Text box", plain_text(tree)) for kind, tree in trees if kind == "drawing")
    addresses = {each.id: each.target for each in relations if each.kind == "hyperlink"}
    for tag in re.findall(r"<hyperlink [^>]*", after_cells):
        values = dict(re.findall(r'\b(ref|id)="([^"]*)"', tag))
        yield notation.aside(f"Link in {values.get('ref')}", addresses.get(values.get("id", ""), ""))
    for kind, xml in dict.fromkeys(re.findall(r"<(?:odd|even|first)(Header|Footer)>([^<]*)", after_cells)):
        words = re.sub(_PRINT_CODE, lambda code: code[1] or " ", parsed(f"<t>{xml}</t>").text or "")
        yield notation.aside(kind, notation.one_line(words))
