"""Parsed text that knows where each value stands, so that an edit can leave every other byte alone."""

from typing import Any, NamedTuple, Protocol

Key = tuple[str, ...]


class Span(NamedTuple):
    start: int
    end: int


class Member(NamedTuple):
    key: Span
    value: Span
    in_braces: bool = True
    """Whether commas separate it from its siblings. Otherwise line breaks do."""


class Document(Protocol):
    text: str
    uncommented: str
    """The text with its comments overwritten by spaces."""
    value: dict[str, Any]

    def members(self, key: Key) -> dict[str, Member]:
        """The members of the table under this key."""

    def items(self, array: Span) -> list[Span]: ...

    def names(self, key: Key) -> list[Span]:
        """Each place where this key's last name is written, with any quotes."""

    def format_members(self, members: dict[str, str]) -> str:
        """Members as they stand between braces. Their values are text already."""
