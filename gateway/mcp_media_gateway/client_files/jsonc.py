"""JSON with comments and trailing commas, as editors write it."""

import json
import re
from typing import Any

from mcp_media_gateway.client_files.document import Key, Member, Span
from mcp_media_gateway.errors import UsageError

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*(?s:.*?)\*/)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*,|(,)(?=\s*[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0]


class JsonDocument:
    def __init__(self, name: str, text: str) -> None:
        self.text = text
        self.uncommented = _COMMENT.sub(_blank, text)
        self._strict = _TRAILING_COMMA.sub(_blank, self.uncommented)
        self._members: dict[Key, dict[str, Member]] = {}
        try:
            value = json.loads(self._strict) if self._strict.strip() else {}
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise UsageError(f"{name}: not valid JSON at {place}: {error.msg.removesuffix(' at')}") from None
        except (RecursionError, ValueError):
            raise UsageError(f"{name}: nested too deeply, or a number is too long") from None
        if not isinstance(value, dict):
            raise UsageError(f"{name}: expected a JSON object")
        self.value: dict[str, Any] = value

    def members(self, key: Key) -> dict[str, Member]:
        """Of two members with one name the last counts, as it does in clients."""
        if key not in self._members:
            start = self.members(key[:-1])[key[-1]].value.start if key else self._strict.index("{")
            spans = self._children(start)
            pairs = map(Member, spans[::2], spans[1::2])
            self._members[key] = {json.loads(self._strict[slice(*pair.key)]): pair for pair in pairs}
        return self._members[key]

    def items(self, array: Span) -> list[Span]:
        return self._children(array.start)

    def names(self, key: Key) -> list[Span]:
        return [self.members(key[:-1])[key[-1]].key]

    def format_members(self, members: dict[str, str]) -> str:
        return ", ".join(f'"{name}": {value}' for name, value in members.items())

    def _children(self, start: int) -> list[Span]:
        """An array's items, or an object's keys and values in turn."""
        spans: list[Span] = []
        position = start + 1
        while (between := _BETWEEN.match(self._strict, position)) and self._strict[between.end()] not in "]}":
            _, position = _DECODER.raw_decode(self._strict, between.end())
            spans.append(Span(between.end(), position))
        return spans
