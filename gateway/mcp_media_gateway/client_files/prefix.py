"""The words that put the gateway in front of a server: GATEWAY run OPTIONS -- COMMAND..."""

import re
from itertools import pairwise
from typing import NamedTuple

from mcp_media_gateway import PROGRAM

URL_FROM = "--url-from"


class Wrapped(NamedTuple):
    launcher: list[str]
    options: list[str]
    target: list[str]
    """From `--` or `--url-from` on. Empty where someone named the server in another way."""

    @property
    def prefix(self) -> list[str]:
        return [*self.launcher, "run", *self.options]

    @property
    def command(self) -> list[str]:
        return self.target[1:] if self.target[:1] == ["--"] else []

    def values(self, flag: str) -> list[str]:
        return [value for word, value in pairwise(self.options) if word == flag]

    def option(self, flag: str) -> str | None:
        return next(reversed(self.values(flag)), None)

    def with_option(self, flag: str, value: str) -> "Wrapped":
        """Return a copy with this option added or replaced. A --set replaces only one with the same key."""
        key = value.partition("=")[0] + "=" if flag == "--set" else ""
        options, replaced = list(self.options), False
        for place, (word, old) in enumerate(pairwise(self.options), 1):
            if word == flag and old.startswith(key):
                options[place], replaced = value, True
        return self._replace(options=options if replaced else [*options, flag, value])


def parse(words: list[str]) -> Wrapped | None:
    """Takes apart a command line that starts with the gateway, whatever its options."""
    start = _launcher_length(words)
    if not start or words[start:][:1] != ["run"]:
        return None
    rest = words[start + 1 :]
    end = next((place for place, word in enumerate(rest[:-1]) if word in ("--", URL_FROM)), len(rest))
    options = [part for word in rest[:end] for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    return Wrapped(words[:start], options, rest[end:])


def runs_gateway(words: list[str]) -> bool:
    """Whether the gateway is anywhere in the command line, as behind uvx or Docker."""
    return any(parse(words[start:]) for start in range(len(words)))


def _launcher_length(words: list[str]) -> int:
    if words and re.search(rf"(?i)(^|[/\\]){PROGRAM}(\.exe|[@:=\[][^/\\]*)?$", words[0]):
        return 1
    length = 4 if words[1:2] == ["-P"] else 3
    match words[length - 2 :]:
        case ["-m", "mcp_media_gateway", *_]:
            return length
        # As 0.1.0 wrote it. Other programs have that name, too.
        case ["-m", "gateway", "run", *rest] if "--" in rest:
            return length
    return 0
