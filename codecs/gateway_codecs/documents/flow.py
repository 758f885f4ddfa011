"""Running text, read by anydoc and written plainly.

Its own Markdown is not used, since emphasis and escapes would break up the phrases that a reader looks for.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

import anydoc
from anydoc import Block, Inline

from ..types import Damaged, Document, Heading, Locked, TooLarge, Unsupported
from . import CORRUPT, NEEDS_PASSWORD, notation

UNNUMBERED = "\ue000"
"""Opens a note that a reader has added, and to which the text does not refer."""
_ROMAN_LETTERS = ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i")
_ROMAN_VALUES = (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1)


def text(data: bytes, format: anydoc.Format) -> str:
    """The body, then its footnotes and endnotes."""
    document = _parse(data, format)
    notes = {note.id: _Writer({}).blocks(note.blocks) for note in document.notes}
    numbered = (id for id, note in notes.items() if not note.startswith(UNNUMBERED))
    marks = {id: f"[^{number}]" for number, id in enumerate(numbered, 1)}
    written = (f"{marks[id]}: {note}" if id in marks else f"[{note[1:]}]" for id, note in notes.items())
    return notation.paragraphs(_Writer(marks).blocks(document.blocks, "\n\n"), *dict.fromkeys(written))


def slides(
    data: bytes,
    format: anydoc.Format,
    opens_slide: Callable[[Inline], bool],
    extras: Sequence[tuple[bool, list[str]]],
) -> Document:
    """Read a presentation.

    anydoc runs slides together, so each has been patched to start with a paragraph that `opens_slide` knows.

    `extras` says of each slide whether it is hidden, and what to add to it.
    """
    writer = _Writer({})
    found: list[list[str]] = []
    titles: dict[int, str] = {}
    for block in _parse(data, format).blocks:
        if any(map(opens_slide, (block.content or [])[:1])):
            found.append([])
        elif found and block.kind == "block_quote":
            found[-1].append(notation.aside("Speaker notes", writer.blocks(block.blocks or [])))
        elif found:
            found[-1].append(written := writer.block(block))
            if block.kind == "heading" and written:
                titles.setdefault(len(found), written.partition(" ")[2])
    if len(found) != len(extras):
        raise Damaged(CORRUPT)
    parts = (
        notation.part(f"Slide {number}", [*pieces, *added], is_hidden)
        for number, (pieces, (is_hidden, added)) in enumerate(zip(found, extras, strict=True), 1)
    )
    outline = (Heading(notation.one_line(title), number) for number, title in titles.items())
    return Document(tuple(parts), "slide", outline=tuple(outline))


def _parse(data: bytes, format: anydoc.Format) -> anydoc.Document:
    try:
        return anydoc.to_document(data, format)
    except anydoc.EncryptedError:
        raise Locked(NEEDS_PASSWORD) from None
    except anydoc.ResourceLimitError as error:
        raise TooLarge(f"the document is over its reader's limit {error.limit}") from None
    except anydoc.UnsupportedError:
        raise Unsupported(f"this kind of {format} file cannot be read") from None
    except anydoc.ConvertError:
        raise Damaged(CORRUPT) from None


class _Writer:
    def __init__(self, note_marks: dict[str, str]) -> None:
        self._note_marks = note_marks

    def blocks(self, blocks: Iterable[Block], between: str = "\n") -> str:
        return between.join(filter(None, map(self.block, blocks)))

    def block(self, block: Block) -> str:
        kind = block.kind
        if content := block.content:
            line = self._inlines(content).strip()
            return f"{'#' * (block.level or 1)} {line}" if kind == "heading" and line else line
        if table := block.table:
            return self._table(table)
        if items := block.list:
            return "\n".join(self._items(items))
        if kind == "math":
            return f"$${block.text}$$"
        return block.text or self.blocks(block.blocks or [])

    def _table(self, table: anydoc.Table) -> str:
        texts = [[self.blocks(slot.cell.blocks) if slot.cell else "" for slot in row] for row in table.grid]

        def cell(slot: anydoc.CellSlot, row: int, column: int) -> str | notation.Covered:
            if slot.origin_row is None or slot.origin_col is None:
                return texts[row][column]
            side = "left" if slot.origin_row == row else "above"
            return notation.Covered(texts[slot.origin_row][slot.origin_col], side)

        rows = [
            notation.with_merged([cell(slot, row, column) for column, slot in enumerate(slots)])
            for row, slots in enumerate(table.grid)
            if any(texts[row])
        ]
        if all(len(cells) == 1 for cells in texts):  # a frame around running text
            return "\n".join(cells[0] for cells in rows)
        return "\n".join(map(notation.row, rows))

    def _items(self, items: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(items.items, items.start):
            if body := self.blocks(item.blocks).replace("\n", "\n  "):
                yield f"{item.marker_label or _marker(items.marker, number)} {body}"

    def _inlines(self, inlines: list[Inline]) -> str:
        if len(inlines) == 1 and not _is_struck(inlines[0]):
            return self._inline(inlines[0])
        runs = ((struck, "".join(map(self._inline, run))) for struck, run in groupby(inlines, _is_struck))
        return "".join(f"~~{run}~~" if struck and run.strip() else run for struck, run in runs)

    def _inline(self, inline: Inline) -> str:
        match inline.kind:
            case "text":
                return notation.unpacked(inline.text or "")
            case "link":
                words, target = self._inlines(inline.content or []), inline.target
                shows_address = target and target.kind == "external" and target.value != words
                return f"[{words}]({target.value})" if target and shows_address else words
            case "note_ref":
                return self._note_marks.get(inline.note_id or "", "")
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return notation.checkbox(inline.checked)
            case "line_break":
                return "\n"
        return ""


def _is_struck(inline: Inline) -> bool:
    style = inline.style
    return style is not None and style.strike


def _marker(kind: str, number: int) -> str:
    if kind == "bullet":
        return "-"
    label = str(number)
    if kind.endswith("alpha") and 0 < number < 1000:
        label = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif kind.endswith("roman") and 0 < number < 4000:
        label = ""
        for letters, worth in zip(_ROMAN_LETTERS, _ROMAN_VALUES, strict=True):
            count, number = divmod(number, worth)
            label += letters * count
    return f"{label.upper() if kind.startswith('upper') else label}."
