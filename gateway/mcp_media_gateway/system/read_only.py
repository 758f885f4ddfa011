"""Read-only files, which Windows neither removes nor replaces."""

import os
from collections.abc import Callable
from contextlib import suppress


def protect(path: str) -> None:
    with suppress(OSError):  # some mounts have no modes
        os.chmod(path, 0o400)


def remove(path: str) -> None:
    _retry_writable(path, lambda: os.unlink(path))


def replace(source: str, path: str) -> None:
    _retry_writable(path, lambda: os.replace(source, path))


def _retry_writable(path: str, action: Callable[[], None]) -> None:
    try:
        action()
    except PermissionError:
        os.chmod(path, 0o600)
        try:
            action()
        except PermissionError:  # it is open somewhere, and stays
            protect(path)
            raise
