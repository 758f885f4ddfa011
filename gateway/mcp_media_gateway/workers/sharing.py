"""Equal jobs in flight share one run, which lasts for as long as anyone waits for it."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, field

import anyio
from anyio.abc import TaskGroup

from mcp_media_gateway.telemetry.timing import phase
from mcp_media_gateway.workers import NotReady
from mcp_media_gateway.workers.key import JobKey


@dataclass(eq=False)
class _Run:
    key: JobKey
    waiters: int = 0
    outcome: object = field(default_factory=lambda: NotReady("the gateway is stopping"))
    ended: anyio.Event = field(default_factory=anyio.Event)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class SharedRuns:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._runs: dict[bytes, list[_Run]] = {}

    async def outcome(self, key: JobKey, work: Callable[[], Awaitable[object]]) -> object:
        """Return what `work` returns or raises. If an equal job is running, its outcome is used instead."""
        run = await self._equal_run(key) or self._start(key, work)
        run.waiters += 1
        try:
            with phase("converting") if run.waiters > 1 else nullcontext():  # the run times its first waiter
                await run.ended.wait()
            return run.outcome
        finally:
            run.waiters -= 1
            if not run.waiters and not run.ended.is_set():
                run.scope.cancel()

    async def _equal_run(self, key: JobKey) -> _Run | None:
        compared: list[_Run] = []
        # Runs begin and end while a large input is hashed.
        while run := next(
            (each for each in self._runs.get(key.fingerprint, ()) if each not in compared), None
        ):
            if await key.digest() == await run.key.digest() and not run.scope.cancel_called:
                return run
            compared.append(run)
        return None

    def _start(self, key: JobKey, work: Callable[[], Awaitable[object]]) -> _Run:
        self._tasks.start_soon(self._run, run := _Run(key), work)
        self._runs.setdefault(key.fingerprint, []).append(run)
        return run

    async def _run(self, run: _Run, work: Callable[[], Awaitable[object]]) -> None:
        try:
            with run.scope:
                run.outcome = await work()
        except Exception as error:  # a bug must cost only those who wait
            run.outcome = error
        finally:
            self._runs[run.key.fingerprint].remove(run)
            if not self._runs[run.key.fingerprint]:
                del self._runs[run.key.fingerprint]
            run.ended.set()
