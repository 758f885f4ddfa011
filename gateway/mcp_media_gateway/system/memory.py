"""Allocator tuning and memory caps. Each does nothing where the platform lacks it."""

import ctypes
import functools
import gc
import sys
import time

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_QUIET_SECONDS = 1.0
_TURNS_BETWEEN_RELEASES = 10
_WATCH_SECONDS = 60

_last_large = 0.0
_is_watching = _owns_process = False


@functools.cache
def keep_freed_pages() -> ctypes.CDLL | None:
    """Make glibc reuse large blocks: faulting in fresh pages is most of what a large message costs.

    Call it before any thread starts, or that thread gets an arena of its own, which is never given back.
    """
    global _owns_process
    _owns_process = True
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    if libc is None or not hasattr(libc, "malloc_trim"):
        return None
    libc.mallopt(_M_MMAP_THRESHOLD, 20 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
    libc.mallopt(_M_ARENA_MAX, 1)
    return libc


def expect_large_buffers() -> None:
    """Keep freed pages for now, and give them back every so often for as long as any may be held."""
    global _last_large, _is_watching
    _last_large = time.monotonic()
    if _owns_process and not _is_watching:  # an embedded gateway leaves memory to its program
        _is_watching = True
        _release_later(0)


def _release_later(turn: int) -> None:
    import asyncio  # workers use this module too, and have no event loop

    asyncio.get_running_loop().call_later(_QUIET_SECONDS, _release, turn + 1)


def _release(turn: int) -> None:
    global _is_watching
    quiet = time.monotonic() - _last_large
    if quiet >= _QUIET_SECONDS or turn % _TURNS_BETWEEN_RELEASES == 0:
        gc.collect()  # a few objects in a cycle can hold megabytes, which the collector does not weigh
        if libc := keep_freed_pages():
            libc.malloc_trim(0)
    _is_watching = quiet < _WATCH_SECONDS
    if _is_watching:
        _release_later(turn)


def cap_memory(limit: int) -> None:
    """Only Linux counts mapped memory towards this limit."""
    if sys.platform == "linux" and limit:
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
