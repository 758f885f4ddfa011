"""Stops a job that is over its time. Processor time counts, since a worker has a low priority."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from gateway_codecs import CodecError
from mcp_media_gateway.system.usage import usage
from mcp_media_gateway.workers import MAX_STRETCH, NotReady

_CHECKS_PER_LIMIT = 10
# Above what a worker uses between two jobs, and the error of the clock.
_NOISE_SECONDS = 0.03


class Watchdog:
    def __init__(self, pid: int, used_before: float, seconds: float) -> None:
        self._pid, self._used_before, self._seconds = pid, used_before, seconds
        self._loop = asyncio.get_running_loop()
        self._started_at = self._progressed_at = self._loop.time()
        self._used = _NOISE_SECONDS
        self._is_starved = False
        self._scope = anyio.CancelScope()
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Ends the block with a CodecError if the job is slow or hangs, or with NotReady if it is starved."""
        if self._seconds:
            self._timer = self._loop.call_later(self._seconds, self._check)
        try:
            with self._scope:
                yield
        finally:
            if self._timer:
                self._timer.cancel()
        if self._scope.cancelled_caught:
            if self._is_starved:
                raise NotReady("the machine is too busy to convert it in time")
            raise CodecError(f"it took longer than limits.transcode_seconds ({self._seconds:g})")

    def _check(self) -> None:
        now, worker = self._loop.time(), usage(self._pid)
        used = worker.cpu_seconds - self._used_before
        if worker.is_runnable or used > self._used:
            self._progressed_at, self._used = now, max(self._used, used)
        is_hung = now - self._progressed_at >= self._seconds
        if used >= self._seconds or is_hung:
            self._scope.cancel()
        elif now - self._started_at >= MAX_STRETCH * self._seconds:
            self._is_starved = True
            self._scope.cancel()
        else:
            self._timer = self._loop.call_later(self._seconds / _CHECKS_PER_LIMIT, self._check)
