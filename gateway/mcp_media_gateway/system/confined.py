"""Opening a file below a folder, so that no link swapped in meanwhile can lead out of it."""

import os
import stat
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO


def open_below(root: Path, names: Sequence[str], *, through_hidden: bool = False) -> BinaryIO:
    """Open a regular file that is not hidden, following no link. Raises OSError or ValueError."""
    with ExitStack() as held:
        if sys.platform == "win32":
            import _winapi

            # A folder that is open without FILE_SHARE_DELETE cannot be renamed or replaced.
            share_all_but_delete, open_link_itself = 3, 0x02200000
            for depth in range(1, len(names) + 1):
                path = root.joinpath(*names[:depth])
                handle = _winapi.CreateFile(
                    str(path),
                    _winapi.GENERIC_READ,
                    share_all_but_delete,
                    0,
                    _winapi.OPEN_EXISTING,
                    open_link_itself,
                    0,
                )
                held.callback(_winapi.CloseHandle, handle)
                _check(path.name, os.lstat(path), through_hidden, is_last=depth == len(names))
            return open(path, "rb")
        fd = os.open(root, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        for depth, name in enumerate(names, 1):
            held.callback(os.close, fd)
            _check(
                name,
                os.stat(name, dir_fd=fd, follow_symlinks=False),
                through_hidden,
                is_last=depth == len(names),
            )
            fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=fd)
        held.callback(os.close, fd)
        _check(name, os.fstat(fd), through_hidden, is_last=True)
        return open(os.dup(fd), "rb")


def _check(name: str, status: os.stat_result, through_hidden: bool, *, is_last: bool) -> None:
    attributes, flags = getattr(status, "st_file_attributes", 0), getattr(status, "st_flags", 0)
    is_hidden = name.startswith(".") or attributes & stat.FILE_ATTRIBUTE_HIDDEN or flags & stat.UF_HIDDEN
    if is_hidden and (is_last or not through_hidden):
        raise ValueError("it is hidden, or in a hidden folder")
    is_link = getattr(status, "st_reparse_tag", 0) & 0x20000000  # a junction, or another name for something
    if is_link or not (stat.S_ISREG if is_last else stat.S_ISDIR)(status.st_mode):
        raise ValueError("it is not a regular file")
