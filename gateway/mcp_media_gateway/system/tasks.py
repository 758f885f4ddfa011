"""Tasks, timers and wake-ups straight on asyncio: anyio's would be a third of the cost of a small call."""

import asyncio
import sys
import time
from collections.abc import Callable, Coroutine
from contextvars import Context
from typing import Any, Self

import anyio

Work = Coroutine[Any, Any, None]

_BULK_SECONDS = 0.003
_bulk_ends: dict[asyncio.AbstractEventLoop, float] = {}


def interrupt_threads_sooner() -> None:
    """Shorten the switch interval: after each system call, the loop waits that long for a busy thread."""
    # On Windows, Python rounds that wait down to whole milliseconds, and would spin on less than one.
    sys.setswitchinterval(0.001 if sys.platform == "win32" else 0.0005)


async def yield_to_loop() -> None:
    """Wait for the next turn of the loop if bulk work has used up its slice of this one.

    Call it before each piece of bulk work. A small call needs about ten turns, however many large messages
    are under way.
    """
    loop = asyncio.get_running_loop()
    while loop in _bulk_ends and time.perf_counter() > _bulk_ends[loop]:
        await asyncio.sleep(0)
    if loop not in _bulk_ends:
        _bulk_ends[loop] = time.perf_counter() + _BULK_SECONDS
        loop.call_soon(_bulk_ends.pop, loop)


class Tasks:
    """Background work that ends with its owner. A failure in one task leaves the others alone."""

    def __init__(self) -> None:
        self._running: dict[anyio.CancelScope, asyncio.Task[None]] = {}
        self._is_closed = False

    def start(self, work: Work) -> anyio.CancelScope:
        scope = anyio.CancelScope()
        if self._is_closed:
            scope.cancel()
        self._running[scope] = asyncio.get_running_loop().create_task(self._run(work, scope))
        return scope

    async def _run(self, work: Work, scope: anyio.CancelScope) -> None:
        try:
            with scope:
                await work
        finally:
            del self._running[scope]

    async def wait(self) -> None:
        """Wait for the next `notify`. Return False if the time ran out."""
        while self._running:
            await asyncio.wait(self._running.values())

    async def aclose(self) -> None:
        self._is_closed = True
        if self._running:
            for scope in list(self._running):
                scope.cancel()
            with anyio.CancelScope(shield=True):
                await self.wait()


class Interruptible:
    """A block of the current task that another task can end early. Unlike a cancel scope, it cancels once."""

    _task: asyncio.Task[Any] | None = None
    _is_cancelled = False

    def __enter__(self) -> Self:
        self._task = asyncio.current_task()
        return self

    def cancel(self) -> None:
        if self._task and not self._is_cancelled:
            self._is_cancelled = self._task.cancel()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        task, self._task = self._task, None
        return bool(task and self._is_cancelled and not task.uncancel() and kind is asyncio.CancelledError)


class EagerFuture(asyncio.Future[bytes]):
    """A future that can run its one waiting task at once, which saves a turn of the loop and its poll."""

    def add_done_callback(self, wake: Callable[[Self], object], /, *, context: Context | None = None) -> None:
        super().add_done_callback(wake, context=context)
        self._waiter: tuple[Callable[[Any], object], Context | None] = wake, context

    def set_result_and_run(self, result: bytes) -> None:
        """Set the result and run the waiting task. Call it only from a callback of the loop, not a task."""
        wake, context = self._waiter
        assert context is not None
        self.remove_done_callback(wake)
        self.set_result(result)
        context.run(wake, self)


class Notifier:
    """Wakes the tasks that are waiting at that moment. Each must check for itself what has changed."""

    def __init__(self) -> None:
        self.waiters: list[asyncio.Future[bool]] = []

    def notify(self) -> None:
        for waiter in self.waiters:
            _wake(waiter, True)

    async def wait(self, seconds: float | None = None) -> bool:
        """False if the time ran out."""
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[bool] = loop.create_future()
        self.waiters.append(waiter)
        timer = None if seconds is None else loop.call_later(seconds, _wake, waiter, False)
        try:
            return await waiter
        finally:
            self.waiters.remove(waiter)
            if timer:
                timer.cancel()


def _wake(waiter: asyncio.Future[bool], has_changed: bool) -> None:
    if not waiter.done():
        waiter.set_result(has_changed)
