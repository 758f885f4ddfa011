"""A store in an S3-compatible bucket. Endpoint and credentials come from the standard AWS_* variables."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

from gateway_codecs import Sliceable
from mcp_media_gateway.errors import UsageError, first_of
from mcp_media_gateway.store.backend import Entry, StoreError, Unreachable

try:
    import obstore
    from obstore.exceptions import AlreadyExistsError, BaseError
    from obstore.store import S3Store
except ImportError:
    raise UsageError("an s3:// store needs the s3 extra: reinstall with [s3]") from None

T = TypeVar("T")
R = TypeVar("R")

_ANSWER_SECONDS = 4.0
_MIN_BYTES_PER_SECOND = 500_000
# After a silence nothing is asked for this long, so that a result waits once and not once for each block.
_BACKOFF_SECONDS = 10.0
_POLL_SECONDS = 0.25
_MAX_CONCURRENT = 16
_PAGE_KEYS = 1000
_PAGE_BYTES = 4_000_000  # a request on that many keys gets the time for this many bytes
_SILENT = "the bucket does not answer"


class Bucket:
    def __init__(self, url: str) -> None:
        self._backoff_until = 0.0
        # A client is waiting, so give up long before obstore's default of three minutes.
        try:
            self._store = S3Store.from_url(
                url, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)}
            )
        except BaseError as error:
            raise UsageError(f"store.url or an AWS_* variable: {str(error).splitlines()[0]}") from None

    def path(self, key: str) -> None:
        return None

    async def write(self, key: str, data: Sliceable, *, replace: bool = True) -> None:
        whole = await anyio.to_thread.run_sync(data.__getitem__, slice(None))
        mode: obstore.PutMode = "overwrite" if replace else "create"
        async with self._request(len(whole)):
            with suppress(AlreadyExistsError):
                await obstore.put_async(self._store, key, whole, mode=mode, use_multipart=False)

    async def share(self, key: str, data: Sliceable, fresh_seconds: float) -> None:
        """Write, unless or until another process has written the key.

        Buckets make the writers of one key wait for each other, for seconds.
        """
        oldest = time.time() - fresh_seconds

        async def is_written() -> bool:
            return (await self._modified(key) or 0) >= oldest

        async def write() -> None:
            await self.write(key, data)
            tasks.cancel_scope.cancel()

        if await is_written():
            return
        async with _task_group() as tasks:
            tasks.start_soon(write)
            while not tasks.cancel_scope.cancel_called:
                await anyio.sleep(_POLL_SECONDS)
                if await is_written():
                    tasks.cancel_scope.cancel()

    async def read(self, key: str, offset: int = 0, length: int | None = None) -> bytes | None:
        with suppress(_Missing):
            async with self._request(length or 0):
                if length is not None:
                    return bytes(await obstore.get_range_async(self._store, key, start=offset, length=length))
                answer = await obstore.get_async(self._store, key)
            async with self._request(answer.meta["size"]):
                return bytes(await answer.bytes_async())[offset:]
        return None

    async def read_each(self, keys: Sequence[str]) -> list[bytes | None]:
        return await _for_each(self.read, keys)

    async def entries(self) -> list[Entry]:
        found: list[Entry] = []
        pages = obstore.list(self._store, chunk_size=_PAGE_KEYS)
        while True:
            async with self._request(_PAGE_BYTES):
                page = await anext(pages, None)
            if not page:
                return found
            found += (Entry(each["path"], each["size"], each["last_modified"].timestamp()) for each in page)

    async def delete(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _PAGE_KEYS):
            async with self._request(_PAGE_BYTES):
                await obstore.delete_async(self._store, list(keys[start : start + _PAGE_KEYS]))

    async def delete_unchanged(self, entries: Sequence[Entry]) -> None:
        async def delete(entry: Entry) -> None:
            # A listing may give fractions of a second, which a header never does.
            if (modified := await self._modified(entry.key)) and modified <= entry.modified:
                await self.delete([entry.key])

        await _for_each(delete, entries)

    async def deduplicate(self, keys: Sequence[str]) -> None:
        """Keys in a bucket need no extension, so equal bytes have one key already."""

    async def _modified(self, key: str) -> float | None:
        with suppress(_Missing):
            async with self._request():
                return (await obstore.head_async(self._store, key))["last_modified"].timestamp()
        return None

    @asynccontextmanager
    async def _request(self, size: int = 0) -> AsyncIterator[None]:
        """Time a request out. A transfer gets the time that its size needs, if the bucket answers a probe."""
        if anyio.current_time() < self._backoff_until:
            raise Unreachable(_SILENT)

        async def probe() -> None:
            await anyio.sleep(_ANSWER_SECONDS / 4)
            with suppress(Exception):  # a refusal is an answer too
                await obstore.head_async(self._store, "secret")
            waiting.deadline += size / _MIN_BYTES_PER_SECOND

        with _translated(), anyio.move_on_after(_ANSWER_SECONDS) as waiting:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(probe)
                yield
                tasks.cancel_scope.cancel()
        if waiting.cancelled_caught:
            self._backoff_until = anyio.current_time() + _BACKOFF_SECONDS
            raise Unreachable(_SILENT)


class _Missing(Unreachable):
    pass


async def _for_each(request: Callable[[T], Awaitable[R]], items: Sequence[T]) -> list[R]:
    answers: dict[int, R] = {}
    numbered = enumerate(items)

    async def work() -> None:
        for number, item in numbered:
            answers[number] = await request(item)

    async with _task_group() as tasks:
        for _ in range(_MAX_CONCURRENT):
            tasks.start_soon(work)
    return [answers[number] for number in range(len(items))]


@asynccontextmanager
async def _task_group() -> AsyncIterator[TaskGroup]:
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
    except* StoreError as errors:
        raise first_of(errors) from None


@contextmanager
def _translated() -> Iterator[None]:
    """Turn obstore's errors into StoreError, without their messages, which quote URLs and reply bodies."""
    try:
        yield
    except Exception as errors:
        error = first_of(errors)
        if isinstance(error, BaseError | OSError):
            kind = _Missing if isinstance(error, FileNotFoundError) else Unreachable
            raise kind(f"the bucket is unreachable, missing or forbidden ({type(error).__name__})") from None
        # A Rust panic, whose class cannot be imported.
        raise StoreError("an AWS_* variable is malformed, as by a line break or a missing https://") from None
