"""What lies on and around the cells of an xlsx or xlsb sheet: comments, drawings, links and headers."""

import re
from collections.abc import Iterator

from . import diagrams, notation
from .drawings import Drawings, choose_alternatives
from .formulas import cell_name
from .gallery import Gallery
from .package import (
    Element,
    Package,
    Relation,
    attribute,
    child_attribute,
    local_name,
    plain_text,
    whole_number,
)

# Fonts, sizes, colours, page numbers and the like, in a header or a footer.
_PRINT_CODE = r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z]|(&))'


def read(package: Package, gallery: Gallery, name: str, frame: Element) -> list[str]:
    """The sheet's asides, each once though copies may overlap. `frame` is the sheet without its cells."""
    return list(dict.fromkeys(_asides(package, gallery, name, frame)))


def _asides(package: Package, gallery: Gallery, name: str, frame: Element) -> Iterator[str]:
    relations = package.relations(name)
    yield from _comments(package, relations)
    has_objects = any(each.kind in ("oleObject", "package") for each in relations)
    # An object's picture belongs to the sheet, or for older programs to a drawing of its own, or to both.
    older = [each for each in relations if each.kind == "vmlDrawing"]
    in_margins, background = (
        child_attribute(frame, f"{{*}}{tag}", "id") for tag in ("legacyDrawingHF", "picture")
    )
    descriptions = {in_margins: "in the header or footer", background: "background"}
    usual = gallery.embedded() if has_objects else ""
    for part, id in ((name, ""), *((each.target, each.id) for each in older)):
        drawings = Drawings(package, gallery, part)
        for picture in package.relations(part, "image"):
            yield drawings.picture(picture.id, descriptions.get(id or picture.id, usual))
    for relation in relations:
        if relation.kind == "drawing":
            yield from _drawn(package, gallery, relation.target)
    addresses = {each.id: each.target for each in relations if each.kind == "hyperlink"}
    for link in frame.iterfind("{*}hyperlinks/*"):
        yield notation.aside(f"Link in {link.get('ref')}", addresses.get(attribute(link, "id"), ""))
    margins = ((local_name(each)[-6:], each.text or "") for each in frame.iterfind("{*}headerFooter/*"))
    for kind, text in dict.fromkeys(margins):
        yield notation.aside(kind, notation.one_line(re.sub(_PRINT_CODE, lambda code: code[1] or " ", text)))


def pictures_in_cells(package: Package, gallery: Gallery) -> dict[str, str]:
    """The placeholder for each picture that is a cell's value, by the number in the cell's `vm`."""
    if package.names(r"xl/cellimages\.xml"):
        gallery.remark("The pictures that the function DISPIMG puts into cells cannot be shown.")
    if not package.names(r"xl/richdata/richvaluerel\.xml"):
        return {}
    listing, metadata = "xl/richData/richValueRel.xml", package.tree("xl/metadata.xml")
    ids, drawings = (
        [attribute(each, "id") for each in package.tree(listing)],
        Drawings(package, gallery, listing),
    )
    keys = [[key.get("n") for key in each] for each in package.tree("xl/richData/rdrichvaluestructure.xml")]
    values = list(package.tree("xl/richData/rdrichvalue.xml"))
    indexes = [whole_number(each.get("i")) for each in metadata.iter("{*}rvb")]
    placeholders = {}
    for number, block in enumerate(metadata.iterfind("{*}valueMetadata/*"), 1):
        try:
            value = values[indexes[whole_number(child_attribute(block, "{*}rc", "v"))]]
            fields = dict(
                zip(keys[whole_number(value.get("s"))], (each.text for each in value), strict=False)
            )
            id = ids[whole_number(fields["_rvRel:LocalImageIdentifier"])]
        except LookupError:  # another kind of value, such as a share's price
            continue
        placeholders[str(number)] = drawings.picture(id, fields.get("Text") or "")
    return placeholders


def _comments(package: Package, relations: list[Relation]) -> Iterator[str]:
    """The comments. A thread is also kept as a plain comment for older programs, which is skipped."""
    threads = [
        each for one in relations if one.kind == "threadedComment" for each in package.tree(one.target)
    ]
    people = {
        person.get("id"): person.get("displayName")
        for part in (package.names("xl/persons/.+") if threads else ())
        for person in package.tree(part)
    }
    for each in threads:
        yield notation.comment(people.get(each.get("personId")), plain_text(each), each.get("ref", ""))
    threaded = {each.get("ref") for each in threads}
    for relation in relations:
        if relation.kind == "comments" and not relation.target.endswith(".bin"):
            tree = package.tree(relation.target)
            authors = {str(number): each.text for number, each in enumerate(tree.iterfind("{*}authors/*"))}
            for each in tree.iterfind("{*}commentList/*"):
                if (place := each.get("ref", "")) not in threaded:
                    yield notation.comment(authors.get(each.get("authorId", "")), plain_text(each), place)


def _drawn(package: Package, gallery: Gallery, name: str) -> Iterator[str]:
    root, drawings = package.tree(name), Drawings(package, gallery, name, is_beside_cells=True)
    choose_alternatives(root)
    for anchor in root:
        row, column = (whole_number(anchor.findtext(f"{{*}}from/{{*}}{each}"), -1) for each in ("row", "col"))
        place = cell_name(row + 1, column + 1) if row >= 0 else ""
        yield from (notation.placed(text, place) for text in drawings.texts(anchor))
        yield notation.aside("Text box", plain_text(anchor))
    yield from diagrams.connectors(root)
