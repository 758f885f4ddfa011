"""Word's docx. What anydoc would drop is first written into the text, where it belongs."""

import html
import re
from collections.abc import Callable
from xml.etree.ElementTree import Element

from ..types import Document
from . import flow, notation
from .package import Package, Style, attribute, parsed, plain_text, raising

# The fonts' own codes, for the signs whose loss would change a meaning.
_SYMBOLS = {
    "Symbol": dict(
        zip(
            "abcdefghijklmnopqrstuvwxyzDFGLPQSWXY-\xa3\xa5\xac\xae\xb0\xb1\xb3\xb4\xb7\xb8\xb9\xbb\xd6",
            "αβχδεφγηιϕκλμνοπθρστυϖωξψζΔΦΓΛΠΘΣΩΞΨ−≤∞←→°±≥×•÷≠≈√",  # noqa: RUF001
            strict=True,
        )
    ),
    "Wingdings": dict(zip("oq\xa8x\xfd\xfe\xfb\xfc\xdf\xe0\xe8", "☐☐☐☒☒☑✗✓←→→", strict=True)),
    "Wingdings 2": dict(zip("\xa3OPQRST", "☐✗✓☒☑☒☒", strict=True)),
}
_RUN_SETTINGS = r"<w:r(?: [^<>]*)?>\s*<w:rPr>(?:\s*<(?!/?w:rPr>)[^<>]*>)*+"
_SUPERSCRIPT = r'<w:vertAlign w:val="superscript"(?:(?!</w:r>|</w:pPr>).)*?<w:t(?: [^>]*)?>'


def read(data: bytes) -> Document:
    package = Package(data)
    main = package.main_part("word/document.xml")
    relations = package.relations(main)

    def parts(*kinds: str) -> list[str]:
        return [relation.target for relation in relations if relation.kind in kinds]

    styles = _without_former("".join(map(package.text, parts("styles"))))
    raises = raising(map(_style, styles.split("<w:style ")[1:])) if "superscript" in styles else {}

    def tree(name: str) -> Element:
        return parsed(_with_styles(package.text(name), raises))

    comments = {
        attribute(each, "id"): notation.comment(attribute(each, "author"), plain_text(each))
        for name in parts("comments")
        for each in tree(name)
    }
    levels = _list_levels(styles) if parts("numbering") else {}
    for name in (main, *parts("footnotes", "endnotes")):
        xml = package.whole_text(name) if name == main else package.text(name)
        package.change(name, xml, _mended(_with_styles(xml, raises), comments, levels))
    headers, footers = ([plain_text(tree(name)) for name in parts(kind)] for kind in ("header", "footer"))
    body = flow.text(package.mended(), "docx")
    unread = "[An embedded document is not read]" * bool(parts("aFChunk"))
    return Document((notation.framed(headers, notation.paragraphs(body, unread), footers),))


def _style(xml: str) -> Style:
    found = dict(re.findall(r'w:(styleId|basedOn|vertAlign)(?: w:val)?="([^"]*)"', xml))
    raises = found["vertAlign"] == "superscript" if "vertAlign" in found else None
    return Style(found.get("styleId", ""), found.get("basedOn", ""), raises)


def _without_former(xml: str) -> str:
    """A tracked change of formatting keeps the formatting that went before it."""
    return re.sub(r"(?s)<w:rPrChange [^<>]*(?<!/)>(?:(?!<w:rPrChange ).)*?</w:rPrChange>", "", xml)


def _with_styles(xml: str, raises: dict[str, bool]) -> str:
    """A run that its style raises is made to say so itself."""

    def told(found: re.Match[str]) -> str:
        style = re.search(r'<w:rStyle w:val="([^"]*)"', found[0])
        is_needed = style and raises.get(style[1]) and "<w:vertAlign" not in found[0]
        return f'{found[0]}<w:vertAlign w:val="superscript"/>' if is_needed else found[0]

    xml = _without_former(xml)
    return re.sub(_RUN_SETTINGS, told, xml) if "<w:rStyle" in xml and any(raises.values()) else xml


def _list_levels(styles: str) -> dict[str, str]:
    """Word takes a clause's level from its style. anydoc does so only if the list names the style too."""
    numbered = (style for style in styles.split("<w:style ") if "<w:ilvl " in style)
    found = (re.search(r'(?s)w:styleId="([^"]*)".*?(<w:ilvl [^>]*/>)', style) for style in numbered)
    return {each[1]: each[2] for each in found if each}


def _mended(xml: str, comments: dict[str, str], levels: dict[str, str]) -> str:
    def levelled(found: re.Match[str]) -> str:
        is_needed = found[1] in levels and "<w:numPr" not in found[0]
        return f"{found[0]}<w:numPr>{levels[found[1]]}</w:numPr>" if is_needed else found[0]

    def commented(found: re.Match[str]) -> str:
        return _text(f" {comments.get(found[1], '')}")

    mends: tuple[tuple[str, str, str | Callable[[re.Match[str]], str]], ...] = (
        ("<w:commentReference", r'[^>]*?w:id="([^"]*)"[^>]*/>', commented),
        ("<w:pStyle ", r'w:val="([^"]*)".*?(?=<w:rPr|<w:pPrChange|</w:pPr>)', levelled),
        ("<w:sym ", r"[^>]*/>", _symbol),
        ("<w:noBreakHyphen", r"\s*/>", _text("-")),
        ('<w:fldChar w:fldCharType="begin"', r"[^>/]*>\s*<w:ffData>.*?</w:fldChar>", _form_field),
        ("<w:ruby>", r".*?<w:rt>(.*?)</w:rt>.*?<w:rubyBase>(.*?)</w:ruby>", _ruby),
    )
    xml = notation.with_exponents(_SUPERSCRIPT, xml)
    for start, rest, replacement in mends:
        if start in xml:
            xml = re.sub(start + rest, replacement, xml, flags=re.DOTALL)
    return xml


def _text(text: str) -> str:
    return f'<w:t xml:space="preserve">{html.escape(text)}</w:t>'


def _symbol(found: re.Match[str]) -> str:
    values = dict(re.findall(r'w:(font|char)="([^"]*)"', found[0]))
    code = int(values["char"], 16) if re.fullmatch("[0-9A-Fa-f]{2,4}", values.get("char", "")) else 0
    return _text(_SYMBOLS.get(values.get("font", ""), {}).get(chr(code & 0xFF), "[symbol]"))


def _form_field(found: re.Match[str]) -> str:
    """A check box or a list keeps its value in its settings. A text field has it in the text already."""
    field = found[0]
    settings = dict(re.findall(r'<w:(checked|default|result)(?: w:val="(\w+)")?\s*/>', field))
    if "<w:checkBox" in field:
        is_off = settings.get("checked", settings.get("default", "0")) in ("0", "false", "off")
        return _text("☐" if is_off else "☒") + field
    entries = re.findall(r'<w:listEntry w:val="([^"]*)"', field)
    chosen = settings.get("result", settings.get("default", "0"))
    return "".join(f"<w:t>{entry}</w:t>" for n, entry in enumerate(entries) if str(n) == chosen) + field


def _ruby(found: re.Match[str]) -> str:
    """Words with their reading above them, as in Japanese."""
    reading, base = (re.sub(r"\s*<[^>]*>\s*", "", xml) for xml in found.groups())
    return f"<w:t>{base}({reading})</w:t>"
