"""Where a request's time went: at the server, in the queue for a worker, converting and storing.

The workers and the store know nothing of requests. They name a `phase`, which counts for the request that
the current task works for.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import wraps
from time import perf_counter
from typing import Any, Literal, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

Phase = Literal["queue", "converting", "storing"]
_IN_GATEWAY = "in the gateway"

_current: ContextVar["Timing | None"] = ContextVar("timing", default=None)


class _Clocks:
    """A clock for each phase. It runs while any task is in that phase, so parallel work counts once."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}
        self._since: dict[str, float] = {}
        self._inside: Counter[str] = Counter()

    @contextmanager
    def running(self, name: str) -> Iterator[None]:
        self._seconds.setdefault(name, 0)
        self._since.setdefault(name, perf_counter())
        self._inside[name] += 1
        try:
            yield
        finally:
            self._inside[name] -= 1
            if not self._inside[name]:
                self._seconds[name] += perf_counter() - self._since.pop(name)

    def read(self) -> dict[str, float]:
        now = perf_counter()
        return {name: seconds + now - self._since.get(name, now) for name, seconds in self._seconds.items()}


class Timing:
    """The times of one request. Most requests have only the server's time, and make no clocks."""

    _clocks: _Clocks | None = None
    _at_server: float | None = None

    def __init__(self, started: float) -> None:
        self._started = started

    async def measure(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run some of the gateway's own work on the request or its answer, and time it."""
        self._clocks = self._clocks or _Clocks()
        token = _current.set(self)
        try:
            with self._clocks.running(_IN_GATEWAY):
                return await work()
        finally:
            _current.reset(token)

    def note_answer(self) -> None:
        """Record the server's time: all the time so far that the gateway did not spend itself."""
        own = self._clocks.read()[_IN_GATEWAY] if self._clocks else 0
        self._at_server = max(perf_counter() - self._started - own, 0)

    def phases(self) -> dict[str, float]:
        """Return the seconds of each phase. A cancelled request has its time so far."""
        if self._at_server is None:
            self.note_answer()
        seconds = {"server": self._at_server or 0}
        if self._clocks:
            seconds |= self._clocks.read()
            del seconds[_IN_GATEWAY]
        return seconds


def phase(name: Phase) -> AbstractContextManager[None]:
    timing = _current.get()
    return timing._clocks.running(name) if timing and timing._clocks else nullcontext()


def timed(name: Phase) -> Callable[[Callable[P, Awaitable[T]]], Callable[P, Coroutine[Any, Any, T]]]:
    """Count all the time of an async function towards one phase."""

    def decorate(function: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
        @wraps(function)
        async def run(*arguments: P.args, **named: P.kwargs) -> T:
            with phase(name):
                return await function(*arguments, **named)

        return run

    return decorate
