"""How much of the processor another process has had, and whether it wants more."""

import sys
from typing import NamedTuple


class Usage(NamedTuple):
    cpu_seconds: float
    is_runnable: bool
    """Whether it is known to be running or to wait for a processor or a disk."""


def usage(pid: int) -> Usage:
    """Return a process's usage, which is zero once it has ended."""
    import psutil

    try:
        process = psutil.Process(pid)
        # On Windows, a virtual environment's python.exe only starts the real one.
        family = [process, *process.children()] if sys.platform == "win32" else [process]
        seconds = sum(times.user + times.system for times in (each.cpu_times() for each in family))
        # Elsewhere a process counts as running even while it sleeps.
        is_busy = process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        return Usage(seconds, is_busy and sys.platform == "linux")
    except psutil.Error:
        return Usage(0, False)
