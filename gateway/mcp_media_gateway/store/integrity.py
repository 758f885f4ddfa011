"""Reading a file that others could have edited, since people and models are given its path.

A file's first read compares all of it with the digest in its key, and notes a checksum for each block. Later
reads check only the blocks that they touch. A file's times would not do: an editor can set them back.
"""

import os
import zlib
from array import array
from collections.abc import Iterator
from functools import partial
from weakref import WeakValueDictionary

import anyio

from mcp_media_gateway.recent import Recent
from mcp_media_gateway.store import layout
from mcp_media_gateway.store.backend import StoreError
from mcp_media_gateway.store.folder import in_thread

_BLOCK_BYTES = 1 << 16
_MAX_FILES = 4096
_CHANGED = "the stored file was changed on disk, and is no longer the original; fetch it again"


class Verifier:
    def __init__(self) -> None:
        self._checksums: Recent[str, array[int]] = Recent(_MAX_FILES)
        self._first_reads: WeakValueDictionary[str, anyio.Semaphore] = WeakValueDictionary()

    async def read(
        self, path: str, key: str, holder: str, size: int, offset: int, length: int
    ) -> bytes | None:
        """Read a range, or return None if the file is gone. Raises StoreError if it was changed."""
        async with self._first_reads.setdefault(key, anyio.Semaphore(1, fast_acquire=True)):
            checksums = self._checksums.get(key) or await in_thread(partial(_verify, path, key, holder, size))
            if checksums is None:
                return None
            self._checksums[key] = checksums
        return await in_thread(partial(_read_blocks, path, checksums, size, offset, length))


def _verify(path: str, key: str, holder: str, size: int) -> "array[int] | None":
    """Check a whole file, and return the checksums of its blocks."""
    checksums = array("I")

    def blocks() -> Iterator[bytes]:
        with open(path, "rb") as file:
            while block := file.read(_BLOCK_BYTES):
                checksums.append(zlib.crc32(block))
                yield block
            if file.tell() != size:
                raise StoreError(_CHANGED)

    try:
        digest = layout.content_digest(holder, blocks())
    except FileNotFoundError:
        return None
    stem = layout.stem(key) or ""
    if stem != digest and not layout.ID.fullmatch(stem):  # the first release's keys hold no digest
        raise StoreError(_CHANGED)
    return checksums


def _read_blocks(path: str, checksums: "array[int]", size: int, offset: int, length: int) -> bytes | None:
    first, last = offset // _BLOCK_BYTES, (offset + length - 1) // _BLOCK_BYTES
    start = first * _BLOCK_BYTES
    try:
        with open(path, "rb") as file:
            is_resized = file.seek(0, os.SEEK_END) != size
            file.seek(start)
            data = file.read(min((last + 1) * _BLOCK_BYTES, size) - start)
    except FileNotFoundError:
        return None
    view = memoryview(data)
    found = array("I", (zlib.crc32(view[at : at + _BLOCK_BYTES]) for at in range(0, len(data), _BLOCK_BYTES)))
    if is_resized or found != checksums[first : last + 1]:
        raise StoreError(_CHANGED)
    return data[offset - start : offset - start + length]
