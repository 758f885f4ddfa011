"""How recent jobs ended: answers within a number of bytes, and failures for some minutes."""

from collections import OrderedDict
from typing import NamedTuple

import anyio

from gateway_codecs import CodecError
from mcp_media_gateway.recent import Recent
from mcp_media_gateway.workers.key import JobKey

FAILURE_SECONDS = 300
_MAX_FAILURES = 1000
# A job on a larger file often reads only a part of it, such as a page, and so costs less than the hash.
_MAX_INPUT_BYTES = 1 << 24
_ENTRY_BYTES = 200


class _Failure(NamedTuple):
    digest: bytes
    error: CodecError
    until: float


class Cache:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._size = 0
        self._answers: OrderedDict[bytes, bytes] = OrderedDict()
        self._failures: Recent[bytes, _Failure] = Recent(_MAX_FAILURES)

    async def key(self, job: object, data: memoryview) -> JobKey:
        return await JobKey.of(job, data, _MAX_INPUT_BYTES if self._limit else 0)

    def answer(self, key: JobKey) -> bytes | None:
        if (answer := self._answers.get(key.fingerprint)) is not None:
            self._answers.move_to_end(key.fingerprint)
        return answer

    def remember_answer(self, key: JobKey, answer: bytes) -> None:
        if not key.is_exact or key.fingerprint in self._answers or _ENTRY_BYTES + len(answer) > self._limit:
            return
        self._answers[key.fingerprint] = answer
        self._size += _ENTRY_BYTES + len(answer)
        while self._size > self._limit:
            self._size -= _ENTRY_BYTES + len(self._answers.popitem(last=False)[1])

    async def failure(self, key: JobKey) -> CodecError | None:
        failure = self._failures.get(key.fingerprint)
        if failure and anyio.current_time() < failure.until and failure.digest == await key.digest():
            return failure.error
        return None

    async def remember_failure(self, key: JobKey, error: CodecError) -> None:
        digest = await key.digest()
        self._failures[key.fingerprint] = _Failure(digest, error, anyio.current_time() + FAILURE_SECONDS)
