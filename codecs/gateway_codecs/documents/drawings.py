"""The pictures, charts and diagrams that Word, PowerPoint and Excel draw with the same markup."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from ..types import Damaged
from . import charts, diagrams
from .gallery import LINKED, MISSING, Gallery, unavailable
from .package import Element, Package, Relation, attribute, child_attribute, local_name, remove

_DRAWN = ("{*}blip", "{*}imagedata", "{*}fill", "{*}chart", "{*}relIds")
# What a text box holds is marked in its own text, and a bullet is no picture.
_NOT_DRAWN = ("{*}txbxContent", "{*}buBlip")


class Drawings:
    """Turns the drawings of one part of a package into text."""

    def __init__(self, package: Package, gallery: Gallery, part: str, is_beside_cells: bool = False) -> None:
        self._package, self._gallery, self._part = package, gallery, part
        self._is_beside_cells = is_beside_cells

    @cached_property
    def _relations(self) -> dict[str, Relation]:
        return {relation.id: relation for relation in self._package.relations(self._part)}

    def texts(self, drawing: Element, description: str = "") -> list[str]:
        """A placeholder for each picture in it, and the lines of each chart and SmartArt."""
        if (embedded := next(drawing.iter("{*}OLEObject", "{*}oleObj"), None)) is not None:
            program = embedded.get("ProgID") or embedded.get("progId") or ""
            description = self._gallery.embedded(program)
            shape_id = embedded.get("spid")
            found = list(self._texts(drawing, description)) or self._vml_texts(shape_id, description)
            return found or [self._gallery.embedded_mark(program)]
        if next(drawing.iter("{*}videoFile", "{*}audioFile"), None) is not None:
            description = "stands for a video or a recording, which is not read"
        return list(self._texts(drawing, description))

    def picture(self, id: str, description: str = "") -> str:
        """The placeholder for the picture that a relation leads to."""
        if not (relation := self._relations.get(id)):
            file = unavailable((self._part, id), MISSING)
        elif relation.is_external:
            file = unavailable(relation.target, LINKED)
        else:
            file = self._package.picture(relation.target)
        return self._gallery.placeholder(file, description)

    def _texts(self, drawing: Element, description: str) -> Iterator[str]:
        outside = set(drawing.iterancestors(*_NOT_DRAWN))
        for each in drawing.iter(*_DRAWN):
            if not outside.issuperset(each.iterancestors(*_NOT_DRAWN)):
                continue
            match local_name(each):
                case "chart" | "relIds":
                    yield from self._figure(each)
                case "blip":
                    sources = (
                        attribute(source, name) for name in ("embed", "link") for source in each.iter()
                    )
                    if id := next(filter(None, sources), ""):
                        yield self.picture(id, description or _description(each))
                case name if name == "imagedata" or each.get("type") == "frame":
                    if id := attribute(each, "id") or attribute(each, "relid") or attribute(each, "href"):
                        yield self.picture(id, description or _description(each))

    def _vml_texts(self, id: str | None, description: str) -> list[str]:
        """Find an embedded object's picture where PowerPoint 2007 keeps it, in a VML part of its own."""
        if id:
            for relation in self._package.relations(self._part, "vmlDrawing"):
                with suppress(Damaged):
                    for shape in self._package.tree(relation.target):
                        if id in (shape.get("id"), attribute(shape, "spid")):
                            return Drawings(self._package, self._gallery, relation.target).texts(
                                shape, description
                            )
        return []

    def _figure(self, reference: Element) -> Iterator[str]:
        is_chart = local_name(reference) == "chart"
        relation = self._relations.get(attribute(reference, "id" if is_chart else "dm"))
        name = relation.target if relation else ""
        try:
            tree = self._package.tree(name)
        except Damaged:
            tree = None
        if tree is None or not len(tree):
            yield f"[{'Chart' if is_chart else 'Diagram'}: damaged or {MISSING}]"
            return
        yield charts.text(tree, self._is_beside_cells) if is_chart else diagrams.smart_art(tree)
        inner = Drawings(self._package, self._gallery, name)
        yield from (inner.picture(each.id) for each in self._package.relations(name, "image"))


def choose_alternatives(root: Element) -> None:
    """Of a drawing that is kept twice, for newer and older programs, keep the one that can be read."""
    for both in list(root.iter("{*}AlternateContent")):
        choice, fallback = both.find("{*}Choice"), both.find("{*}Fallback")
        if choice is None or fallback is None:
            continue
        for kept, tags in ((choice, ("wsp", "sp", "blip", "chart")), (fallback, ("blip", "imagedata"))):
            if next(kept.iter(*(f"{{*}}{name}" for name in tags)), None) is not None:
                for child in list(kept):
                    both.addprevious(child)
                remove(both)
                break


def _description(picture: Element) -> str:
    """Its alternative text, or that of the nearest group or frame around it."""
    for shape in picture.iterancestors():
        if local_name(shape) in ("spTree", "wsDr", "r"):
            break
        places = (
            child_attribute(shape, path, name)
            for path in ("*/{*}cNvPr", "{*}docPr")
            for name in ("descr", "title")
        )
        if found := shape.get("alt") or next(filter(None, places), ""):
            return found
    return ""
