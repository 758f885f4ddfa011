"""Writing to a stderr that nobody may be reading: some clients pipe it and never drain the pipe."""

import os
import select
import stat
import sys
import threading
from contextlib import suppress

_WAIT_SECONDS = 1
_is_stalled = False
_writing: threading.Thread | None = None


def write_line(line: str) -> bool:
    """Write a line, and return whether that worked. A full pipe is waited for once, until it drains."""
    global _is_stalled
    try:
        if sys.platform == "win32" and stat.S_ISFIFO(os.fstat(2).st_mode):
            return _write_in_thread(line)
        if sys.platform != "win32":
            _is_stalled = not select.select((), (2,), (), 0 if _is_stalled else _WAIT_SECONDS)[1]
        if not _is_stalled:
            sys.stderr.write(line + "\n")
    except OSError:
        return False
    return not _is_stalled


def _write_in_thread(line: str) -> bool:
    """Write from a thread, since a Windows pipe cannot be polled.

    It bypasses sys.stderr, whose lock a stuck thread would keep.
    """
    global _writing

    def write() -> None:
        with suppress(OSError):
            os.write(2, f"{line}\n".encode(errors="backslashreplace"))

    if not (_writing and _writing.is_alive()):
        _writing = threading.Thread(target=write, daemon=True)
        _writing.start()
        _writing.join(_WAIT_SECONDS)
    return not _writing.is_alive()
