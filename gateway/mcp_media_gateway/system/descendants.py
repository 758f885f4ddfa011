"""Finding all that a child process has started, on POSIX.

That takes a look at every process of the machine. Children that stop together share one listing, and what was
read of a process is kept for some seconds, so that stopping many costs little more than stopping one.
"""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from mcp_media_gateway.system.spawning import MARK_PREFIX

# On macOS psutil raises SystemError for some processes of other users.
FAILURES = (psutil.Error, OSError, SystemError)
_KEEP_SECONDS = 10  # too short for a process id to be used again

_Origin = int | str
"""The id of a process's parent, or a mark that it has inherited."""


class _Table:
    def __init__(self) -> None:
        self._known: dict[int, tuple[psutil.Process, list[_Origin]]] = {}
        self._by_origin: defaultdict[_Origin, list[psutil.Process]] = defaultdict(list)
        self._listed_at = self._cleared_at = -float("inf")

    def tree(self, pid: int | None, mark: str, asked_at: float) -> list[psutil.Process]:
        if self._listed_at <= asked_at:
            with suppress(*FAILURES):
                self._list()
        found = {pid: self._known[pid][0]} if pid in self._known else {}
        origins: list[_Origin] = [mark, *found]
        while origins:
            for process in self._by_origin.get(origins.pop(), ()):
                if process.pid not in found:
                    found[process.pid] = process
                    origins.append(process.pid)
        return list(found.values())

    def _list(self) -> None:
        self._listed_at = time.monotonic()
        if self._listed_at > self._cleared_at + _KEEP_SECONDS:
            self._known, self._cleared_at = {}, self._listed_at
        before, self._known, self._by_origin = self._known, {}, defaultdict(list)
        for pid in psutil.pids():
            with suppress(*FAILURES):
                process, origins = self._known[pid] = before.get(pid) or _read(pid)
                for origin in origins:
                    self._by_origin[origin].append(process)


def _read(pid: int) -> tuple[psutil.Process, list[_Origin]]:
    process = psutil.Process(pid)
    origins: list[_Origin] = [process.ppid()]
    with suppress(*FAILURES):
        origins += (name for name in process.environ() if name.startswith(MARK_PREFIX))
    return process, origins


_table = _Table()
_thread = ThreadPoolExecutor(1)  # of its own, so that neither the store nor a parser waits behind it


async def tree_of(pid: int | None, mark: str) -> list[psutil.Process]:
    """Return the process and its descendants. Pass no `pid` once it has ended, as ids are reused."""
    return await asyncio.wrap_future(_thread.submit(_table.tree, pid, mark, time.monotonic()))


def is_alive(process: psutil.Process) -> bool:
    with suppress(*FAILURES):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
