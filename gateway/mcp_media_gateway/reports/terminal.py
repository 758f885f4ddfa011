"""Text and tables for a terminal or a pipe. Every string passes through `inert`, and none is markup."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.box import Box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from mcp_media_gateway.reports.blocks import Block
from mcp_media_gateway.reports.trial import Trial

_PIPED_WIDTH = 80
_NAME_WIDTH = 9
_HARMLESS = "\n\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"
_STYLES = {"error": "red", "broken": "red", "warning": "yellow"}
_RULE_UNDER_HEADINGS = Box("    \n    \n -  \n" + "    \n" * 5, ascii=True)


def inert(text: str) -> str:
    """Escape control and invisible characters, except line breaks."""
    text = text.replace("\r\n", "\n").expandtabs(4)
    return "".join(each if each.isprintable() or each in _HARMLESS else ascii(each)[1:-1] for each in text)


def line(text: str, style: str = "") -> Text:
    # Escaped here rather than by the stream, so that columns are measured as they will be written.
    encoding = sys.stdout.encoding or "utf-8"
    return Text(inert(text).encode(encoding, "backslashreplace").decode(encoding), style, overflow="fold")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """The first column names the row, and is never wrapped."""
    made = Table(box=_RULE_UNDER_HEADINGS, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for index, heading in enumerate(headings):
        made.add_column(line(heading), no_wrap=index == 0)
    for row in rows:
        made.add_row(*map(line, row))
    return made


def facts(rows: Iterable[tuple[str, str]]) -> Table:
    made = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    made.add_column(style="dim", min_width=_NAME_WIDTH, no_wrap=True)
    for name, text in rows:
        made.add_row(line(name), line(text, _STYLES.get(name, "")))
    return made


def comparison(trial: Trial) -> Iterator[Table]:
    """Each block, with what became of it and why."""
    for index, pair in enumerate(trial.pairs):
        sent = cell([pair.before]) if pair.before else "nothing"
        got = "unchanged" if pair.is_unchanged else cell(pair.after) or "nothing"
        yield facts([(f"block {index + 1}", sent), ("becomes", got), *trial.remarks(index)])


def cell(blocks: Iterable[Block]) -> str:
    return "\n".join(text for block in blocks for text in block.summary())


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # for the command line to handle; rich would exit from inside a task


def show(*parts: RenderableType) -> None:
    console = _Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    for part in parts:
        for segments in console.render_lines(part, pad=False):
            text = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            text.rstrip()
            console.print(text, soft_wrap=True)
