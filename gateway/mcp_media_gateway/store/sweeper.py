"""Keeps the store within its lifetime and its cap, off the path of requests."""

import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

import anyio

from mcp_media_gateway.config import settings
from mcp_media_gateway.store import eviction, layout
from mcp_media_gateway.store.backend import Backend, DiskFull, StoreError
from mcp_media_gateway.store.eviction import Claim
from mcp_media_gateway.telemetry.logs import log

_PAUSE_SECONDS = 60
_PAUSE_PER_SWEEP_SECOND = 100
_PROTECTED_SECONDS = 60
_RECORDS_PER_BATCH = 1000
# Sweep each time this fraction of the cap has been written, since only a sweep sees other processes' writes.
_SWEEPS_PER_CAP = 16
_MAX_RETRIES = 8


class Sweeper:
    def __init__(self, backend: Backend, config: settings.Store) -> None:
        self.evictions = 0
        self._backend = backend
        self._config = config
        self._swept_size = 0
        self._removals = 0
        self._unswept: Counter[str] = Counter()
        self._protected: dict[str, tuple[int, float]] = {}
        self._claims: dict[str, Claim] = {}  # a record never changes, so each is read once
        self._lock = anyio.Lock()
        self._sweep_needed = anyio.Event()

    @property
    def size(self) -> int:
        return self._swept_size + self._unswept.total()

    def protect(self, holder: str, size: int) -> None:
        """For a while, evict none of this holder's newest `size` bytes."""
        self._protected[holder] = size, time.time() + _PROTECTED_SECONDS

    async def with_room(self, size: int, write: Callable[[], Awaitable[None]]) -> None:
        """Write `size` bytes. While the disk is full, evict as a full store does and try again."""
        for _ in range(_MAX_RETRIES):
            removals = self._removals
            try:
                return await write()
            except DiskFull as full:
                async with self._lock:
                    if self._removals == removals:  # or else another write has made room meanwhile
                        # A quota, or a lack of inodes, does not show in the free bytes.
                        await self._sweep(shortfall=size - full.free if full.free < size else size)
                if self._removals == removals:
                    raise
        return await write()

    async def count(self, holder: str, size: int) -> None:
        """Count a write. It waits for a sweep only if its holder writes faster than sweeps make room."""
        self._unswept[holder] += size
        cap = self._config.max_bytes
        if self._is_ahead_of_sweeps(holder):
            async with self._lock:
                if self._is_ahead_of_sweeps(holder):
                    with suppress(StoreError):  # the write itself has succeeded
                        await self._sweep()
        elif 0 < cap < max(self.size, self._unswept.total() * _SWEEPS_PER_CAP):
            self._sweep_needed.set()

    def _is_ahead_of_sweeps(self, holder: str) -> bool:
        return 0 < self._config.max_bytes < self._unswept[holder] * _SWEEPS_PER_CAP // 2

    async def run(self) -> None:
        pause = max(1, min(self._config.ttl_seconds or _PAUSE_SECONDS, _PAUSE_SECONDS))
        while True:
            self._sweep_needed, began = anyio.Event(), anyio.current_time()
            try:
                await self.sweep()
            except StoreError as error:
                log("debug", "sweep failed", cause=error)  # writes and /readyz report it
            took = anyio.current_time() - began
            with anyio.move_on_after(max(pause, took * _PAUSE_PER_SWEEP_SECOND)):
                await self._sweep_needed.wait()

    async def sweep(self) -> None:
        async with self._lock:
            await self._sweep()

    async def _sweep(self, shortfall: int = 0) -> None:
        counted, now = self._unswept.copy(), time.time()
        entries = await self._backend.entries()
        known = self._claims

        def split_known() -> tuple[dict[str, Claim], list[str]]:
            keys = [entry.key for entry in entries if entry.key.endswith(layout.RECORD)]
            claims = {key: known[key] for key in keys if key in known}
            return claims, [key for key in keys if key not in known]

        self._claims, unread = await anyio.to_thread.run_sync(split_known)
        async for id, record in read_records(self._backend, unread):
            stem = layout.stem(record.content_key(id)) or id
            self._claims[id + layout.RECORD] = Claim(stem, sys.intern(record.holder), record.expires)

        self._protected = {holder: each for holder, each in self._protected.items() if each[1] > now}
        protected = {holder: size for holder, (size, _) in self._protected.items()}
        sweep = await anyio.to_thread.run_sync(
            eviction.plan,
            entries,
            self._claims,
            now,
            self._config.max_bytes,
            protected,
            shortfall,
            abandon_on_cancel=True,
        )
        await self._backend.delete(sweep.records)
        await self._backend.delete_unchanged(sweep.files)
        for keys in sweep.copies:
            await self._backend.deduplicate(keys)
        self._swept_size = sweep.size
        self._unswept -= counted
        self._removals += len(sweep.records) + len(sweep.files)
        cause = "the disk is full" if shortfall else "store.max_bytes"
        self.evictions += sweep.evicted.total()
        for holder, count in sweep.evicted.items():
            log("warning", "evicted", holder=holder[:12] or None, objects=count, cause=cause)


async def read_records(backend: Backend, keys: list[str]) -> AsyncIterator[tuple[str, layout.Record]]:
    """The ID and record at each of these keys that holds one."""
    for start in range(0, len(keys), _RECORDS_PER_BATCH):
        batch = keys[start : start + _RECORDS_PER_BATCH]
        for key, text in zip(batch, await backend.read_each(batch), strict=True):
            id = key.removesuffix(layout.RECORD)
            if layout.ID.fullmatch(id) and (record := layout.parse_record(text)):
                yield id, record
