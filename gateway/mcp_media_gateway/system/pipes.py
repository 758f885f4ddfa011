"""Reading and writing file descriptors without blocking the event loop.

POSIX pipes and sockets are polled by the loop itself, which is several times quicker than a
stream wrapper and copies nothing. Files, terminals and Windows pipes use threads.
"""

import asyncio
import os
import select
import stat
import sys
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Protocol

import anyio

from mcp_media_gateway.system.tasks import EagerFuture

Buffer = bytes | bytearray | memoryview

_DEFAULT_PIPE_SIZE = 1 << 16
_PIPE_SIZE = 1 << 20
_BUFFERS_PER_WRITE = 512
_SILENCE_SECONDS = 0.5


class Reader(Protocol):
    async def read(self) -> bytes:
        """The next bytes, or none at the end."""

    def has_hung_up(self) -> bool:
        """Whether the writer is known to be gone, however much is still to be read."""

    def expect_end(self) -> None:
        """End after what is already written, even if another process holds the pipe open."""

    def close(self) -> None: ...


class Writer(Protocol):
    written: int
    """The bytes that the other end has taken so far."""

    async def write(self, parts: Iterable[Buffer]) -> None:
        """Write all parts in one run, even if cancelled. Raises OSError once the reader is gone."""

    def close(self) -> None: ...


def open_reader(fd: int) -> Reader:
    return _PolledReader(fd) if _prepare_polling(fd) else _Threaded(fd)


def open_writer(fd: int) -> Writer:
    return _PolledWriter(fd) if _prepare_polling(fd) else _Threaded(fd)


def _prepare_polling(fd: int) -> bool:
    mode = os.fstat(fd).st_mode
    if sys.platform == "win32" or not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        return False
    os.set_blocking(fd, False)
    return True


def _enlarge(fd: int) -> None:
    """Enlarge a pipe that has filled up. Others stay small, as Linux limits each user's pipe memory."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)


class _PolledReader:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._loop = asyncio.get_running_loop()
        self._next: EagerFuture | None = None
        self._watching = self._ending = self._enlarged = False

    async def read(self) -> bytes:
        self._next = EagerFuture(loop=self._loop)
        if self._ending:
            self._loop.call_soon(self._on_readable)
        elif not self._watching:
            self._loop.add_reader(self._fd, self._on_readable)
            self._watching = True
        return await self._next

    def _on_readable(self) -> None:
        if self._next is None or self._next.done():  # nobody is reading: let the pipe fill
            self._unwatch()
            return
        try:
            chunk = os.read(self._fd, _PIPE_SIZE)
        except BlockingIOError:
            if not self._ending:
                return
            chunk = b""
        except OSError:
            chunk = b""
        if len(chunk) >= _DEFAULT_PIPE_SIZE and not self._enlarged:
            self._enlarged = True
            _enlarge(self._fd)
        waiting, self._next = self._next, None
        if self._ending:  # perhaps called by a task
            waiting.set_result(chunk)
        else:
            waiting.set_result_and_run(chunk)

    def _unwatch(self) -> None:
        if self._watching:
            self._loop.remove_reader(self._fd)
            self._watching = False

    def has_hung_up(self) -> bool:
        if sys.platform == "win32":
            return False
        poll = select.poll()
        poll.register(self._fd, getattr(select, "POLLRDHUP", select.POLLHUP))
        return bool(poll.poll(0))

    def expect_end(self) -> None:
        self._ending = True
        self._on_readable()

    def close(self) -> None:
        self._unwatch()
        if self._fd >= 0:
            os.close(self._fd)
        self._fd = -1
        self.expect_end()


class _PolledWriter:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._loop = asyncio.get_running_loop()
        self._queue: deque[Buffer] = deque()
        self._drained: anyio.Event | None = None
        self._broken = False
        self.written = 0

    async def write(self, parts: Iterable[Buffer]) -> None:
        if not self._broken:
            self._queue.extend(parts)
        if self._drained is None and not self._flush():
            _enlarge(self._fd)
            self._drained = anyio.Event()
            self._loop.add_writer(self._fd, self._on_writable)
        if self._drained:
            await self._drained.wait()
        if self._broken:
            raise BrokenPipeError

    def _flush(self) -> bool:
        if sys.platform == "win32":
            return True
        queue = self._queue
        while queue:
            try:
                written = os.writev(self._fd, list(islice(queue, _BUFFERS_PER_WRITE)))
            except BlockingIOError:
                return False
            except OSError:
                self._broken = True
                queue.clear()
                break
            self.written += written
            while queue and written >= len(queue[0]):
                written -= len(queue.popleft())
            if written:
                queue[0] = memoryview(queue[0])[written:]
                return False
        return True

    def _on_writable(self) -> None:
        if self._drained and self._flush():
            self._loop.remove_writer(self._fd)
            self._drained.set()
            self._drained = None

    def close(self) -> None:
        self._broken = True
        self._queue.clear()
        self._on_writable()
        if self._fd >= 0:
            os.close(self._fd)
        self._fd = -1


class _Threaded:
    """Reads or writes in one thread, so that a cancelled write completes and closing never races."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._thread = ThreadPoolExecutor(1)
        self._closed = False
        self.written = 0
        self._last_read: Future[bytes] | None = None
        self._read_timeout: float | None = None
        self._reading = anyio.CancelScope()

    async def read(self) -> bytes:
        if self._closed:
            return b""
        with anyio.move_on_after(self._read_timeout) as self._reading:
            self._last_read = self._thread.submit(os.read, self._fd, _PIPE_SIZE)
            return await asyncio.wrap_future(self._last_read)
        return b""

    async def write(self, parts: Iterable[Buffer]) -> None:
        if self._closed:
            raise BrokenPipeError
        await asyncio.wrap_future(self._thread.submit(self._write, parts))

    def _write(self, parts: Iterable[Buffer]) -> None:
        with open(self._fd, "wb", closefd=False) as file:
            for part in parts:
                for start in range(0, len(part), _DEFAULT_PIPE_SIZE):
                    self.written += file.write(part[start : start + _DEFAULT_PIPE_SIZE])

    def has_hung_up(self) -> bool:
        if sys.platform == "win32" and not self._closed and (not self._last_read or self._last_read.done()):
            from mcp_media_gateway.system import windows

            return windows.has_hung_up(self._fd)
        return False

    def expect_end(self) -> None:
        """A thread cannot tell an empty pipe from a slow one, so a short silence counts as the end."""
        self._read_timeout = _SILENCE_SECONDS
        self._reading.deadline = anyio.current_time() + _SILENCE_SECONDS

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._thread.submit(os.close, self._fd)
            self._thread.shutdown(wait=False)
