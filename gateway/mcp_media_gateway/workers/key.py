"""Tells whether two jobs are equal. A large input is hashed whole only if its size and ends match."""

import hashlib
from typing import Self

import anyio

# Hashing less than this is quicker than handing it to a thread.
_INLINE_BYTES = 1 << 18
_SAMPLE_BYTES = 1 << 12


class JobKey:
    def __init__(self, fingerprint: bytes, unhashed: memoryview | None) -> None:
        self.fingerprint = fingerprint
        """The same for equal jobs. Unequal jobs may share it too, unless it `is_exact`."""
        self.is_exact = unhashed is None
        self._unhashed = unhashed
        self._digest = fingerprint
        self._hashing = anyio.Lock(fast_acquire=True)

    @classmethod
    async def of(cls, job: object, data: memoryview, max_hashed: int) -> Self:
        described = f"{job!a} {len(data)}\n".encode()
        if len(data) <= max(max_hashed, 2 * _SAMPLE_BYTES):
            return cls(await _hash(described, data), None)
        ends = b"".join((data[:_SAMPLE_BYTES], data[-_SAMPLE_BYTES:]))
        return cls(await _hash(described, memoryview(ends)), data)

    async def digest(self) -> bytes:
        """Return a hash of the whole job, which is the same only for equal jobs."""
        async with self._hashing:
            if self._unhashed is not None:
                self._digest, self._unhashed = await _hash(self.fingerprint, self._unhashed), None
        return self._digest


async def _hash(prefix: bytes, data: memoryview) -> bytes:
    digest = hashlib.sha256(prefix)
    if len(data) < _INLINE_BYTES:
        digest.update(data)
    else:
        await anyio.to_thread.run_sync(digest.update, data)
    return digest.digest()
