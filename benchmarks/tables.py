"""Measured figures, and their Markdown."""

from collections.abc import Iterable
from dataclasses import dataclass, field

Figure = float | str
"""A number, or why there is none."""
Row = dict[str, Figure]


@dataclass
class Table:
    title: str
    caption: str
    rows: dict[str, Row] = field(default_factory=dict)

    def __str__(self) -> str:
        """A failure's cause is a numbered note."""
        causes: dict[str, int] = {}

        def cell(figure: Figure) -> str:
            word, _, cause = shown(figure).partition(": ")
            return f"{word} ({causes.setdefault(cause, len(causes) + 1)})" if cause else word

        named = dict.fromkeys(column for row in self.rows.values() for column in row)
        columns = sorted(named, key=lambda column: column.startswith("ratio"))
        lines = ([name, *(cell(row.get(each, "")) for each in columns)] for name, row in self.rows.items())
        table = markdown(["", *columns], lines)
        notes = "\n".join(f"{number}. `{cause.replace('`', '')}`" for cause, number in causes.items())
        return f"### {self.title}\n\n{self.caption}\n\n{table}\n\n{notes}".rstrip()


def with_ratio(row: Row, rivals: Iterable[str]) -> Row:
    """Add the gateway's figure over the best rival's. Over 1 is a loss."""
    figures = [figure for name in rivals if isinstance(figure := row.get(name), float)]
    ours = row["gateway"]
    return row | {"ratio": ours / min(figures)} if figures and isinstance(ours, float) else row


def shown(figure: Figure) -> str:
    if isinstance(figure, str):
        return figure
    return f"{figure:,.0f}" if isinstance(figure, int) or figure >= 100 else f"{figure:#.3g}".rstrip(".")


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    """Padded, so that it reads in a terminal too."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)
