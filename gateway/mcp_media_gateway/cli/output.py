"""Lines for a person, folded only on a terminal so that a pipe gets one record a line."""

import shutil
import sys
import textwrap

_VERB_WIDTH = 11


def say(line: str, indent: int = 0) -> None:
    # Names from files and servers must not steer the terminal, and a Windows pipe cannot encode them all.
    line = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
    encoding = sys.stdout.encoding or "utf-8"
    line = line.encode(encoding, "backslashreplace").decode(encoding)
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns - 1
        leading = line[: len(line) - len(line.lstrip(" "))]
        wrapper = textwrap.TextWrapper(
            width, leading, " " * indent, break_long_words=False, break_on_hyphens=False
        )
        line = wrapper.fill(line[len(leading) :])
    print(line, flush=True)


def row(verb: str, subject: str, detail: str = "") -> None:
    say(f"  {verb:{_VERB_WIDTH}}{subject}{detail and f' ({detail})'}", indent=_VERB_WIDTH + 2)
