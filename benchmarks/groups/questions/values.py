"""A question, the file that it is about, and what a contestant made of it."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from benchmarks.client import Json

Answer = str | float | bytes
"""Words, a number, or the picture that shows it."""


class Verb(NamedTuple):
    """One call to jmunch-mcp."""

    name: str
    arguments: Json
    table: str = "data"


class Question(NamedTuple):
    text: str
    answer: Answer
    arguments: Json | None = None
    """Of the one call to `read_stored`. Without them, the first view has to hold the answer."""
    verbs: Sequence[Verb] | None = None
    """The route through jmunch-mcp, which is asked only where there is one."""
    rows: Sequence[str] = ()
    """For an answer that is computed: a mark of each row that it is computed from."""


class Source(NamedTuple):
    name: str
    mime: str | None
    """Without one it is no file, but the server's own text."""
    data: bytes
    questions: Sequence[Question]
    as_json: Mapping[str, object] = {}
    """Each of its tables as jmunch-mcp takes it best."""


class Verdict(Enum):
    ANSWERED = "answered"
    ROWS_ONLY = "rows only"
    MISSED = "missed"


class Outcome(NamedTuple):
    verdict: Verdict
    views: Mapping[str, int]
    """The tokens of each first view that it needed, by a name that other questions on the file share."""
    further: int = 0
    """The tokens of all later calls and their replies."""

    @property
    def tokens(self) -> int:
        return sum(self.views.values()) + self.further
