"""Decides whose job runs next. It does no I/O and reads no clock.

A free place goes to the caller with the fewest jobs running, and among its jobs to the kind with the fewest.
Ties are served in rotation. A job's length is not known in advance, so there is one spare place for a job
that jobs of other kinds keep waiting. If that job turns out long, it loses the place to the next.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio

SPARE_WAIT_SECONDS = 0.1
QUICK_SECONDS = 2.0


class JobKind(NamedTuple):
    """Jobs of one kind are taken to cost about the same."""

    caller: str | None
    function: str
    magnitude: int

    @classmethod
    def of(cls, caller: str | None, function: str, size: int) -> "JobKind":
        return cls(caller, function, (size >> 18).bit_length() // 2)


@dataclass(eq=False)
class Turn:
    kind: JobKind
    since: float
    """When it began to wait, and then when it began to run."""
    is_long: bool = False
    granted: anyio.Event = field(default_factory=anyio.Event)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    """Cancelled to take the spare place back."""


class Scheduler:
    def __init__(self, places: int) -> None:
        self._places = places
        self._running: set[Turn] = set()
        self._spare: Turn | None = None
        # Each level is in the order of service, and the innermost is a queue that can be left at any point.
        self._waiting: dict[str | None, dict[JobKind, dict[Turn, None]]] = {}
        self._long: set[JobKind] = set()

    @property
    def is_anyone_waiting(self) -> bool:
        return bool(self._waiting)

    def waiting(self, caller: str | None) -> int:
        return sum(map(len, self._waiting.get(caller, {}).values()))

    def join(self, turn: Turn) -> None:
        self._waiting.setdefault(turn.kind.caller, {}).setdefault(turn.kind, {})[turn] = None
        if turn.is_long:
            self._long.add(turn.kind)
        self.advance(turn.since)

    def leave(self, turn: Turn, now: float) -> None:
        """Remove a turn, whether it has run, is running or is still waiting."""
        self._running.discard(turn)
        if turn is self._spare:
            self._spare = None
        self._send_to_the_back(turn)
        self.advance(now)

    def advance(self, now: float) -> None:
        """Give out the places that are free. While anyone waits, it must be called as time passes."""
        if self._spare and len(self._running) < self._places and not self._spare.scope.cancel_called:
            self._running.add(self._spare)
            self._spare = None
        while self._waiting and len(self._running) < self._places:
            self._running.add(self._grant(self._fairest(self._queue_heads()), now))
        slow = self._long | {turn.kind for turn in (*self._running, self._spare) if turn}
        delayed = [
            turn
            for turn in self._queue_heads()
            if turn.kind not in slow and now - turn.since >= SPARE_WAIT_SECONDS
        ]
        if delayed and not self._spare:
            self._spare = self._grant(self._fairest(delayed), now)
        elif delayed and self._spare and now - self._spare.since >= QUICK_SECONDS:
            self._spare.scope.cancel()

    def _queue_heads(self) -> list[Turn]:
        return [next(iter(queue)) for kinds in self._waiting.values() for queue in kinds.values()]

    def _fairest(self, turns: list[Turn]) -> Turn:
        callers = Counter(turn.kind.caller for turn in self._running)
        kinds = Counter(turn.kind for turn in self._running)
        caller = min((turn.kind.caller for turn in turns), key=callers.__getitem__)
        return min((turn for turn in turns if turn.kind.caller == caller), key=lambda turn: kinds[turn.kind])

    def _grant(self, turn: Turn, now: float) -> Turn:
        self._send_to_the_back(turn)
        turn.since = now
        turn.granted.set()
        return turn

    def _send_to_the_back(self, turn: Turn) -> None:
        """Take it out of its queue, and put what is left of its kind and its caller behind the others."""
        kinds = self._waiting.pop(turn.kind.caller, {})
        queue = kinds.pop(turn.kind, {})
        queue.pop(turn, None)
        if queue:
            kinds[turn.kind] = queue
        else:
            self._long.discard(turn.kind)
        if kinds:
            self._waiting[turn.kind.caller] = kinds
