"""A store on disk, which several processes may share. All disk work is done in threads."""

import errno
import filecmp
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import anyio

from gateway_codecs import Sliceable
from mcp_media_gateway.store.backend import DiskFull, Entry, StoreError, pieces
from mcp_media_gateway.system import read_only

T = TypeVar("T")


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def path(self, key: str) -> str:
        return os.path.join(self._root, key)

    async def write(self, key: str, data: Sliceable, *, replace: bool = True) -> None:
        await in_thread(lambda: self._write(key, data, replace=replace))

    async def share(self, key: str, data: Sliceable, fresh_seconds: float) -> None:
        """Write a file and make it read-only, since an edit would reach everyone who shares it."""

        def share() -> None:
            self._write(key, data, replace=True)
            read_only.protect(self.path(key))

        await in_thread(share)

    def _write(self, key: str, data: Sliceable, *, replace: bool) -> None:
        if self._renew(key, data):
            return
        try:
            self._create(key, data, replace=replace)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT) and self._root.is_dir():
                raise DiskFull(
                    error.strerror or "the disk is full", shutil.disk_usage(self._root).free
                ) from None
            raise

    def _create(self, key: str, data: Sliceable, *, replace: bool) -> None:
        if not os.path.isdir(self._root):
            self._root.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._root.mkdir(0o700, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(".partial", key + ".", self._root)
        try:
            with open(descriptor, "wb") as file:
                file.writelines(pieces(data))
            with suppress(FileExistsError):
                (read_only.replace if replace else os.link)(partial, self.path(key))
        except PermissionError:  # Windows, where an equal write came first and is being read
            if not self._renew(key, data):
                raise
        finally:
            with suppress(FileNotFoundError):
                os.unlink(partial)

    def _renew(self, key: str, data: Sliceable) -> bool:
        """Touch the file if it holds these bytes. It may not: people are given its path, and edit it."""
        with suppress(OSError), open(self.path(key), "rb") as file:
            if all(file.read(len(piece)) == piece for piece in pieces(data)) and not file.read(1):
                os.utime(self.path(key))
                return True
        return False

    async def read(self, key: str, offset: int = 0, length: int | None = None) -> bytes | None:
        return await in_thread(lambda: self._read(key, offset, length))

    async def read_each(self, keys: Sequence[str]) -> list[bytes | None]:
        return await in_thread(lambda: [self._read(key) for key in keys])

    def _read(self, key: str, offset: int = 0, length: int | None = None) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError), open(self.path(key), "rb") as file:
            file.seek(offset)
            return file.read(length)
        return None

    async def entries(self) -> list[Entry]:
        def entries() -> list[Entry]:
            found = []
            with suppress(FileNotFoundError), os.scandir(self._root) as listing:
                for file in filter(os.DirEntry.is_file, listing):
                    with suppress(FileNotFoundError):  # another process removed it meanwhile
                        status = file.stat()
                        found.append(Entry(file.name, status.st_size, status.st_mtime))
            return found

        return await in_thread(entries)

    async def delete(self, keys: Sequence[str]) -> None:
        def delete() -> None:
            for key in keys:
                self._delete(key)

        await in_thread(delete)

    async def delete_unchanged(self, entries: Sequence[Entry]) -> None:
        def delete() -> None:
            for entry in entries:
                self._delete(entry.key, entry.modified)

        await in_thread(delete)

    def _delete(self, key: str, modified: float | None = None) -> None:
        with suppress(FileNotFoundError, PermissionError):  # Windows keeps a file that is open
            if modified is None or os.stat(self.path(key)).st_mtime <= modified:
                read_only.remove(self.path(key))

    async def deduplicate(self, keys: Sequence[str]) -> None:
        def deduplicate() -> None:
            first, *others = map(self.path, keys)
            for other in others:
                partial = f"{other}.{secrets.token_hex(4)}.partial"
                with suppress(OSError):  # a file system without hard links keeps the copies
                    if not os.path.samefile(first, other) and filecmp.cmp(first, other, shallow=False):
                        os.link(first, partial)
                        read_only.replace(partial, other)

        await in_thread(deduplicate)


async def in_thread(job: Callable[[], T]) -> T:
    try:
        return await anyio.to_thread.run_sync(job, abandon_on_cancel=True)
    except OSError as error:
        raise StoreError(error.strerror or type(error).__name__) from None
