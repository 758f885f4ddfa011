"""Stored objects. Each is some bytes, which equal ones share, and a record that makes them readable."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import anyio
import msgspec

from gateway_codecs import Sliceable, extension
from mcp_media_gateway.config import settings
from mcp_media_gateway.protocol.uris import SCHEME
from mcp_media_gateway.store import eviction, layout
from mcp_media_gateway.store.backend import Backend, Entry, StoreError, pieces
from mcp_media_gateway.store.integrity import Verifier
from mcp_media_gateway.store.layout import Record, name_digest
from mcp_media_gateway.store.sweeper import Sweeper, read_records
from mcp_media_gateway.telemetry.logs import log
from mcp_media_gateway.telemetry.timing import timed

_MAX_NAME_LENGTH = 255
_FOREVER_SECONDS = 1e10
_FRESH_SECONDS = 10
_MAX_HASHED_ON_LOOP = 200_000  # bytes, which take as long as a trip to a thread


class Stored(NamedTuple):
    id: str
    key: str
    mime: str
    size: int
    is_text: bool
    """Whether it arrived as text, not as base64."""
    path: str | None
    name: str | None = None
    """The file's own name."""
    source: str | None = None
    """Which server's result held it, as a digest that tells two of one name apart."""
    expires: float = 0
    holder: str = ""
    """Whose share of the store it counts towards, as a digest."""
    server: str | None = None
    tool: str | None = None
    """The names of the server and tool that sent it, for a person. 0.2.0 did not record them."""

    @property
    def uri(self) -> str:
        return SCHEME + self.id


class Summary(NamedTuple):
    objects: int
    size: int
    """The room that they take, with their extracts."""


class Store:
    def __init__(self, backend: Backend, config: settings.Store) -> None:
        self.writes = self.failures = 0
        self.aliases: dict[str, list[str]] = {}
        """For an owner or a caller that has several names, all of them. The first outlasts the others."""
        self._backend = backend
        self._config = config
        self._sweeper = Sweeper(backend, config)
        self._verifier = Verifier()
        # Bytes this young are far from expiring, so no sweep takes them before their next record is there.
        self._fresh_seconds = min(_FRESH_SECONDS, (config.ttl_seconds or _FOREVER_SECONDS) / 4)

    @property
    def size(self) -> int:
        """As of the last sweep, plus this process's writes since."""
        return self._sweeper.size

    @property
    def evictions(self) -> int:
        return self._sweeper.evictions

    @timed("storing")
    async def put(
        self,
        data: Sliceable,
        mime: str,
        *,
        is_text: bool,
        owner: str | None,
        beside: int = 0,
        caller: str | None = None,
        name: str | None = None,
        source: str | None = None,
        server: str | None = None,
        tool: str | None = None,
    ) -> Stored:
        """Store data. `beside` is the bytes just stored for the same result, which this must not evict."""
        id, size, cap = secrets.token_hex(16), len(data), self._config.max_bytes
        owned_by, given_to = self._digests_of(owner)[0], self._digests_of(caller)[0]
        record = Record(extension(mime), mime, size, is_text, owned_by, 0, caller=given_to)
        record.name, record.server, record.tool = map(_truncated, (name, server, tool))
        record.source = source
        with self._reporting_failure():
            if 0 < cap < size or (beside and 0 < eviction.target(cap) < beside + size):
                raise StoreError("the result is larger than store.max_bytes")
            self._sweeper.protect(record.holder, beside)
            hashing = partial(layout.content_digest, record.holder, pieces(data))
            digest = hashing() if size < _MAX_HASHED_ON_LOOP else await anyio.to_thread.run_sync(hashing)
            record.key = digest + record.extension if self._backend.path(digest) else digest
            await self._share(record.key, data)
            record.expires = time.time() + (self._config.ttl_seconds or _FOREVER_SECONDS)
            await self._write(id + layout.RECORD, text := msgspec.json.encode(record))
            self._sweeper.protect(record.holder, beside + size)
        self.writes += 1
        await self._sweeper.count(record.holder, size + len(text))
        return self._stored(id, record)

    @timed("storing")
    async def find(self, id: str, owner: str | None, *, caller: str | None = None) -> Stored | None:
        """Find an object, or return None if its ID is unknown, expired or another owner's.

        A `caller` finds all that it was given.
        """
        if (record := await self._record(id)) is None:
            return None
        is_callers = caller is not None and record.caller in self._digests_of(caller)
        return self._stored(id, record) if is_callers or record.owner in self._digests_of(owner) else None

    async def find_any(self, id: str) -> Stored | None:
        """Find an object, whoever owns it. Only for the store's own user, who can read its files anyway."""
        record = await self._record(id)
        return None if record is None else self._stored(id, record)

    async def _record(self, id: str) -> Record | None:
        if not layout.ID.fullmatch(id):
            return None
        record = layout.parse_record(await self._backend.read(id + layout.RECORD))
        return None if record is None or record.expires < time.time() else record

    def _digests_of(self, name: str | None) -> list[str | None]:
        return [*map(name_digest, self.aliases.get(name or "", ()))] or [name_digest(name)]

    @timed("storing")
    async def read(self, stored: Stored, offset: int, length: int) -> bytes:
        """Read a range. Raises StoreError if these bytes are gone, or were changed on disk."""
        length = min(length, stored.size - offset)
        if length <= 0:
            return b""
        if stored.path:
            data = await self._verifier.read(
                stored.path, stored.key, stored.holder, stored.size, offset, length
            )
        else:
            data = await self._backend.read(stored.key, offset, length)
        if data is None or len(data) < length:
            raise StoreError("the object has just been evicted, or is incomplete")
        return data

    @timed("storing")
    async def attach(self, stored: Stored, label: str, data: Sliceable) -> None:
        """Keep an extract for as long as the bytes that it was made from."""
        with self._reporting_failure():
            if 0 < eviction.target(self._config.max_bytes) < stored.size + len(data):
                raise StoreError("the file and its extract are larger than store.max_bytes")
            await self._share(layout.extract_key(stored.key, label), data)
        await self._sweeper.count(stored.holder, len(data))

    @timed("storing")
    async def attachment(
        self, stored: Stored, label: str, offset: int = 0, length: int | None = None
    ) -> bytes | None:
        return await self._backend.read(layout.extract_key(stored.key, label), offset, length)

    async def sweep_forever(self) -> None:
        """Sweep now, and whenever it is due. Never returns."""
        await self._sweeper.run()

    async def sweep(self) -> None:
        """Remove what has expired or was abandoned half written, then evict until the rest fits."""
        await self._sweeper.sweep()

    async def listing(self) -> list[Stored]:
        """All that can be read, by anyone, the oldest first."""
        return await self._readable(await self._entries())

    async def summary(self) -> Summary:
        return await self._summary(await self._entries())

    async def clear(self) -> Summary:
        """Remove every object and extract. Returns what there was."""
        summary = await self._summary(entries := await self._entries())
        keys = (entry.key for entry in entries)
        await self._backend.delete(sorted(keys, key=lambda key: not key.endswith(layout.RECORD)))
        return summary

    async def check(self) -> None:
        """Raises StoreError unless the store can be written."""
        key = f"{secrets.token_hex(16)}.probe"
        await self._write(key, b"probe")
        await self._backend.delete([key])

    async def shared_secret(self) -> bytes:
        """Random bytes on which all processes that share this store agree."""
        if await self._backend.read(layout.SECRET) is None:  # not every bucket honours a conditional write
            await self._write(layout.SECRET, secrets.token_bytes(32), replace=False)
        if secret := await self._backend.read(layout.SECRET):
            return secret
        raise StoreError("the shared secret cannot be read back")

    async def _share(self, key: str, data: Sliceable) -> None:
        await self._sweeper.with_room(len(data), partial(self._backend.share, key, data, self._fresh_seconds))

    async def _write(self, key: str, data: bytes, *, replace: bool = True) -> None:
        await self._sweeper.with_room(len(data), partial(self._backend.write, key, data, replace=replace))

    async def _entries(self) -> list[Entry]:
        return [entry for entry in await self._backend.entries() if layout.stem(entry.key)]

    async def _readable(self, entries: list[Entry]) -> list[Stored]:
        records = sorted((each.modified, each.key) for each in entries if each.key.endswith(layout.RECORD))
        found, now = read_records(self._backend, [key for _, key in records]), time.time()
        return [self._stored(id, record) async for id, record in found if record.expires >= now]

    async def _summary(self, entries: list[Entry]) -> Summary:
        return Summary(len(await self._readable(entries)), eviction.total_size(entries))

    def _stored(self, id: str, record: Record) -> Stored:
        key = record.content_key(id)
        about = record.name, record.source, record.expires, record.holder, record.server, record.tool
        return Stored(id, key, record.mime, record.size, record.is_text, self._backend.path(key), *about)

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            self.failures += 1
            log("error", "store failed", cause=error)
            raise


def _truncated(name: str | None) -> str | None:
    return name and name[:_MAX_NAME_LENGTH].encode(errors="replace").decode()
