"""What the store needs of a folder or a bucket."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import msgspec

from gateway_codecs import Sliceable

_CHUNK_BYTES = 3 << 18  # whole base64 groups


class StoreError(Exception):
    """The store cannot be read or written. The message names the cause."""


class DiskFull(StoreError):
    def __init__(self, cause: str, free: int) -> None:
        super().__init__(cause)
        self.free = free


class Unreachable(StoreError):
    """A bucket is silent or refuses, which may pass without any change to the settings."""


class Entry(msgspec.Struct, gc=False):  # tracking a long listing would make each collection a stall
    key: str
    size: int
    modified: float


class Backend(Protocol):
    """A place to keep bytes. Every method raises StoreError on failure."""

    async def write(self, key: str, data: Sliceable, *, replace: bool = True) -> None:
        """Write atomically. Without `replace`, a key that exists is left alone."""

    async def share(self, key: str, data: Sliceable, fresh_seconds: float) -> None:
        """Write bytes that others may be writing too. An equal write within `fresh_seconds` is enough."""

    async def read(self, key: str, offset: int = 0, length: int | None = None) -> bytes | None:
        """Read bytes, or return None if there is no such key."""

    async def read_each(self, keys: Sequence[str]) -> list[bytes | None]: ...

    async def entries(self) -> list[Entry]: ...

    async def delete(self, keys: Sequence[str]) -> None: ...

    async def delete_unchanged(self, entries: Sequence[Entry]) -> None:
        """Delete these entries, except those that were written again after they were listed."""

    async def deduplicate(self, keys: Sequence[str]) -> None:
        """Make keys that hold equal bytes share the storage of the first."""

    def path(self, key: str) -> str | None:
        """Where programs on this machine can open it, if anywhere."""


def pieces(data: Sliceable) -> Iterator[bytes]:
    return (data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES))
