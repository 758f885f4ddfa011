"""TOML. tomllib reads and validates it; this only finds where the values stand."""

import re
import tomllib
from collections import defaultdict
from typing import Any

from mcp_media_gateway.client_files.document import Key, Member, Span
from mcp_media_gateway.errors import UsageError

_STRING = "|".join(
    (r'"""(?:\\[\s\S]|[^\\])*?"{3,5}', r"'''[\s\S]*?'{3,5}", r'"(?:\\.|[^"\\])*+"', r"'[^']*'"),
)
_COMMENT = re.compile(rf"{_STRING}|(#[^\r\n]*)")
_NAME = re.compile(rf"(?:{_STRING}|[\w-]+)")
_KEY = re.compile(rf"{_NAME.pattern}(?:[ \t]*\.[ \t]*{_NAME.pattern})*")
_SCALAR = re.compile(rf"{_STRING}|[^,\]}}\r\n]*[^,\]}}\s]")
_BETWEEN = re.compile(r"[\s,=]*")
_HEADER_OPEN = re.compile(r"\[+\s*")
_HEADER_CLOSE = re.compile(r"\s*\]+")


def parse(name: str, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem = str(error).replace("end of document", f"the end, line {len(text.splitlines())}")
        if "Unescaped '\\'" in problem or "hex value" in problem:
            problem += "; put a Windows path in single quotes"
        raise UsageError(f"{name}: not valid TOML: {problem}") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{name}: nested too deeply, or a number is too long") from None


class TomlDocument:
    def __init__(self, name: str, text: str) -> None:
        self.text = text
        self.value = parse(name, text)
        self.uncommented = _COMMENT.sub(lambda match: " " * len(match[1]) if match[1] else match[0], text)
        self._members: dict[Key, dict[str, Member]] = defaultdict(dict)
        self._items: dict[Span, list[Span]] = {}
        self._names: dict[Key, list[Span]] = defaultdict(list)
        table: Key = ()
        position = 0
        while (position := self._after(_BETWEEN, position)) < len(text):
            if text[position] == "[":
                table, position = self._key((), self._after(_HEADER_OPEN, position))
                position = self._after(_HEADER_CLOSE, position)
            else:
                position = self._member(table, position, in_braces=False)

    def members(self, key: Key) -> dict[str, Member]:
        return self._members[key]

    def items(self, array: Span) -> list[Span]:
        return self._items[array]

    def names(self, key: Key) -> list[Span]:
        return self._names[key]

    def format_members(self, members: dict[str, str]) -> str:
        return ", ".join(f"{name} = {value}" for name, value in members.items())

    def _after(self, pattern: re.Pattern[str], start: int) -> int:
        match = pattern.match(self.uncommented, start)
        assert match, "tomllib accepted the text"
        return match.end()

    def _key(self, table: Key, start: int) -> tuple[Key, int]:
        end = self._after(_KEY, start)
        key: Key = ()
        level = tomllib.loads(f"{self.text[start:end]} = {{}}")
        for written in _NAME.finditer(self.text, start, end):
            name, level = level.popitem()
            key += (name,)
            self._names[table + key].append(Span(*written.span()))
        return key, end

    def _member(self, table: Key, start: int, *, in_braces: bool) -> int:
        key, end = self._key(table, start)
        value = self._value(table + key, self._after(_BETWEEN, end))
        self._members[table + key[:-1]][key[-1]] = Member(Span(start, end), value, in_braces)
        return value.end

    def _value(self, key: Key, start: int) -> Span:
        if (opening := self.text[start]) not in "[{":
            return Span(start, self._after(_SCALAR, start))
        items = []
        position = start + 1
        while self.text[position := self._after(_BETWEEN, position)] not in "]}":
            if opening == "{":
                position = self._member(key, position, in_braces=True)
            else:
                items.append(self._value(key, position))
                position = items[-1].end
        span = Span(start, position + 1)
        self._items[span] = items
        return span
