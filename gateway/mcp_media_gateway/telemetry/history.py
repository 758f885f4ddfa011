"""The latest changes, for the `history` command: lines of JSON that all of a user's gateways append to.

A call only queues its line. A thread writes it, so a slow, full or read-only disk costs the call nothing.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from mcp_media_gateway import PROGRAM
from mcp_media_gateway.telemetry.logs import log

TRIAL_CLIENT = f"{PROGRAM}-check"
"""The client's name in `check` and `demo`, whose changes no gateway keeps."""

_FILE_BYTES = 256_000
_MAX_WAITING = 200
_MAX_VALUE_LENGTH = 300
_PAUSE_SECONDS = 0.1
_FLUSH_SECONDS = 1


class Entry(msgspec.Struct, kw_only=True):
    time: float
    server: str
    tool: str | None = None
    method: str | None = None
    caller: str | None = None
    kind: str
    applied: bool
    type: str | None = None
    was: str | None = None
    to: str | None = None
    before: int | None = None
    after: int | None = None
    cause: str | None = None
    detail: str | None = None
    original: str | None = None
    store: str | None = None
    """The `store.url` under which `original` was kept."""


_waiting: deque[dict[str, object]] = deque(maxlen=_MAX_WAITING)
_has_entries = threading.Event()
_started = threading.Lock()
_writing = threading.Lock()
_has_warned = False


def files() -> tuple[Path, Path]:
    """Return the older and the newer file. When the newer is full, it replaces the older."""
    import platformdirs

    folder = platformdirs.user_state_path(PROGRAM, appauthor=False)
    return folder / "history.1.jsonl", folder / "history.jsonl"


def add(fields: Mapping[str, object]) -> None:
    """Queue an entry, given its fields other than the time. Safe from any thread."""
    _waiting.append({"time": time.time(), **{name: _truncated(value) for name, value in fields.items()}})
    _has_entries.set()
    if _started.acquire(blocking=False):
        with suppress(RuntimeError):  # no thread to be had
            threading.Thread(target=_keep_writing, name="history", daemon=True).start()


def flush() -> None:
    """Write what is queued, before the process ends. A disk that hangs is not waited for long."""
    if _started.locked():
        with suppress(RuntimeError):
            (last := threading.Thread(target=_write, daemon=True)).start()
            last.join(_FLUSH_SECONDS)


def read() -> list[Entry]:
    """Return the entries, oldest first, without lines that were cut short. Raises OSError."""
    entries = []
    for path in files():
        with suppress(FileNotFoundError):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError):
                    entries.append(msgspec.json.decode(line, type=Entry))
    return sorted(entries, key=lambda entry: entry.time)


def _truncated(value: object) -> object:
    is_plain = value is None or isinstance(value, int)
    return value if is_plain else str(value)[:_MAX_VALUE_LENGTH].encode(errors="replace").decode()


def _keep_writing() -> None:
    while _has_entries.wait():
        _has_entries.clear()
        _write()
        time.sleep(_PAUSE_SECONDS)  # a burst becomes one write


def _write() -> None:
    global _has_warned
    with _writing:
        try:
            if entries := [_waiting.popleft() for _ in range(len(_waiting))]:
                _append(msgspec.json.Encoder().encode_lines(entries))
        except OSError as error:
            if not _has_warned:
                _has_warned = True
                log("warning", "history not kept", cause=error.strerror)


def _append(lines: bytes) -> None:
    """Append in a single write, so that processes need no lock."""
    older, newer = files()
    newer.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileNotFoundError, PermissionError):  # Windows renames no file that another has open
        if newer.stat().st_size > _FILE_BYTES:
            newer.replace(older)
    with open(newer, "ab", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(lines)
