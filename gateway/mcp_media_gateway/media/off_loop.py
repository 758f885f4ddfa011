"""Runs work in a thread, unless its input is so small that the switch would take longer than the work."""

from collections.abc import Callable
from typing import TypeVar

import anyio

T = TypeVar("T")
_SMALL_BYTES = 50_000


async def off_loop(size: int, work: Callable[[], T]) -> T:
    return work() if size < _SMALL_BYTES else await anyio.to_thread.run_sync(work)
