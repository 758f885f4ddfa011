"""The units and fills that an xlsx workbook gives its cells."""

from contextlib import suppress

from . import fills, number_formats
from .package import Element, Package, child_attribute, whole_number
from .sheets import CellFormat

# The order in which cells count a theme's colours.
_THEME = ("lt1", "dk1", "lt2", "dk2", *(f"accent{number}" for number in range(1, 7)), "hlink", "folHlink")


def read(package: Package, workbook: str) -> dict[str | None, CellFormat]:
    """The unit and fill of each style that has either, by the number that a cell gives for it."""
    name = next((each.target for each in package.relations(workbook, "styles")), "xl/styles.xml")
    styles, codes = package.tree(name), dict(number_formats.BUILT_IN)
    for each in styles.iterfind("{*}numFmts/*"):
        codes[whole_number(each.get("numFmtId"))] = code = each.get("formatCode", "")
        if number_formats.is_numeric(code):
            each.set("formatCode", "0")
    palette = fills.PALETTE | dict(
        enumerate(each.get("rgb", "") for each in styles.iterfind("{*}colors/{*}indexedColors/*"))
    )
    has_theme = styles.find("{*}fills//*[@theme]") is not None
    theme = theme_colours(package, workbook) if has_theme else {}
    colours = dict(enumerate(_colour(each, palette, theme) for each in styles.iterfind("{*}fills/*")))
    formats: dict[str | None, CellFormat] = {}
    for number, style in enumerate(styles.iterfind("{*}cellXfs/*")):
        unit = number_formats.unit(codes.get(whole_number(style.get("numFmtId")), ""))
        if any(cell_format := CellFormat(unit, colours.get(whole_number(style.get("fillId")), ""))):
            formats[str(number)] = cell_format
    if codes != number_formats.BUILT_IN:
        package.write(name, styles)
    return formats | {None: formats["0"]} if "0" in formats else formats


def theme_colours(package: Package, workbook: str) -> dict[int, str]:
    return {
        number: child_attribute(scheme, f"{{*}}{name}/*", "lastClr")
        or child_attribute(scheme, f"{{*}}{name}/*")
        for relation in package.relations(workbook, "theme")
        for scheme in package.tree(relation.target).iterfind("{*}themeElements/{*}clrScheme")
        for number, name in enumerate(_THEME)
    }


def _colour(fill: Element, palette: dict[int, str], theme: dict[int, str]) -> str:
    colour = next(fill.iter("{*}fgColor", "{*}color"), None)
    if colour is None or child_attribute(fill, "{*}patternFill", "patternType") == "none":
        return ""
    rgb = (
        colour.get("rgb")
        or theme.get(whole_number(colour.get("theme"), -1))
        or palette.get(whole_number(colour.get("indexed"), -1), "")
    )
    with suppress(ValueError):
        return fills.colour_name(rgb, float(colour.get("tint", "0")))
    return ""
