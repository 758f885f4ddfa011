"""Work that a reply waits for until a deadline. It then goes on, so that a later read finds it done."""

from collections.abc import Awaitable, Callable, Hashable
from copy import copy
from typing import Any, TypeVar

import anyio
from anyio.abc import TaskGroup

T = TypeVar("T")


class _Work:
    def __init__(self) -> None:
        self.scope = anyio.CancelScope()
        self.done = anyio.Event()
        self.waiting = 0
        self.outcome: Any = None


_running: dict[Hashable, _Work] = {}


async def until(deadline: float, key: Hashable, work: Callable[[], Awaitable[T]], tasks: TaskGroup) -> T:
    """Wait for `work`, and raise TimeoutError at the deadline.

    Callers with the same key share one run, which stops only if all of them are cancelled.
    """
    if not (run := _running.get(key)):
        if anyio.current_time() >= deadline:
            raise TimeoutError
        run = _running[key] = _Work()
        tasks.start_soon(_run, key, run, work)
    run.waiting += 1
    try:
        with anyio.fail_after(deadline - anyio.current_time()):
            await run.done.wait()
    except anyio.get_cancelled_exc_class():
        if run.waiting == 1 and _running.get(key) is run:
            del _running[key]
            run.scope.cancel()
        raise
    finally:
        run.waiting -= 1
    if isinstance(run.outcome, Exception):
        raise copy(run.outcome)  # the original would tie each waiter's frames and file into a cycle
    result: T = run.outcome
    return result


async def _run(key: Hashable, run: _Work, work: Callable[[], Awaitable[Any]]) -> None:
    try:
        with run.scope:
            run.outcome = await work()
    except Exception as error:
        run.outcome = error
    finally:
        if _running.get(key) is run:
            del _running[key]
        run.done.set()
