"""The memory that large messages take, counted against capacity.inflight_bytes.

Whoever gathers a large frame or builds a large answer takes a lease. Whoever keeps the message beyond
the call that handed it over takes a `Hold` on its leases. The bytes count until the last hold is released.
"""

import time
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto
from typing import Self

from mcp_media_gateway.system.memory import expect_large_buffers
from mcp_media_gateway.system.tasks import Notifier


class Source(Enum):
    CLIENT = auto()
    SERVER = auto()
    GATEWAY = auto()


# A client's message is freed only by its answer, so answers never wait for clients' messages.
_WAITS_FOR = {
    Source.CLIENT: (Source.CLIENT, Source.SERVER, Source.GATEWAY),
    Source.SERVER: (Source.SERVER, Source.GATEWAY),
    Source.GATEWAY: (Source.GATEWAY,),
}


class Inflight:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self.by_caller: Counter[str | None] = Counter()
        self.leases: dict[Lease, None] = {}  # oldest first
        self.change = Notifier()

    @property
    def is_full(self) -> bool:
        return 0 < self.limit < self.size

    def admits(self, lease: "Lease", more: int) -> bool:
        limit, size = self.limit, self.size + more
        if not 0 < limit < size:
            return True
        # A quarter on top is kept for callers who hold little, so that one cannot shut the others out.
        if self.by_caller[lease.caller] + more <= limit // 8 and size <= limit + limit // 4:
            return True
        # The oldest unfinished message of each source may still grow, or all could wait for each other.
        growing = (each for each in self.leases if each.source is lease.source and not each.is_complete)
        if next(growing, lease) is not lease:
            return False
        awaited = _WAITS_FOR[lease.source]
        return sum(each.size for each in self.leases if each.is_complete and each.source in awaited) <= limit


class Lease:
    def __init__(self, inflight: Inflight, source: Source, caller: str | None) -> None:
        self.source = source
        self.caller = caller
        self.size = self.holds = 0
        self.is_complete = False
        self._inflight = inflight
        inflight.leases[self] = None
        expect_large_buffers()

    async def wait_for_room(self, more: int = 0, seconds: float | None = None) -> bool:
        """Wait until it may grow. False if the time ran out."""
        until = None if seconds is None else time.monotonic() + seconds
        while not self._inflight.admits(self, more):
            if not await self._inflight.change.wait(until and max(until - time.monotonic(), 0)):
                return False
        return True

    def grow(self, more: int) -> None:
        if self in self._inflight.leases:
            self.size += more
            self._inflight.size += more
            self._inflight.by_caller[self.caller] += more

    def complete(self) -> None:
        self.is_complete = True
        self._inflight.change.notify()

    def end(self) -> None:
        inflight = self._inflight
        self.grow(-self.size)
        inflight.leases.pop(self, None)
        if not inflight.by_caller[self.caller]:
            del inflight.by_caller[self.caller]
        inflight.change.notify()


class Hold:
    """Keeps leases alive. Releasing it twice does no harm."""

    __slots__ = ("_leases",)

    def __init__(self, leases: Iterable[Lease] = ()) -> None:
        self._leases: list[Lease] = []
        for lease in leases:
            self.add(lease)

    def add(self, lease: Lease) -> Lease:
        lease.holds += 1
        self._leases.append(lease)
        return lease

    def release(self) -> None:
        while self._leases:
            lease = self._leases.pop()
            lease.holds -= 1
            if not lease.holds:
                lease.end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
