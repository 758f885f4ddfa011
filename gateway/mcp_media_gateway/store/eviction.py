"""What a sweep removes: a pure function of a listing."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from mcp_media_gateway.store import layout
from mcp_media_gateway.store.backend import Entry

_ABANDONED_SECONDS = 3600
_ABANDONED_SECONDS_WHEN_FULL = 60
# Each delivery counts as at least the cap divided by this, since each costs memory and sweeping time.
_MAX_DELIVERIES = 500_000


class Claim(msgspec.Struct, gc=False):
    """As much of a record as a sweep needs."""

    stem: str
    holder: str
    expires: float


class _Content(msgspec.Struct, gc=False):
    """Some bytes, with their extracts and the records of their deliveries."""

    files: list[Entry] = msgspec.field(default_factory=list)
    records: list[Entry] = msgspec.field(default_factory=list)
    holder: str = ""
    delivered: float = 0
    """When its latest record was written, expired or not."""

    @property
    def copies(self) -> list[Entry]:
        """The bytes, under each extension that they were delivered with."""
        return [entry for entry in self.files if layout.is_content(entry.key)]

    @property
    def renewed(self) -> float:
        return max([self.delivered, *(entry.modified for entry in self.copies)])

    @property
    def size(self) -> int:
        return total_size(self.files + self.records)


@dataclass
class Sweep:
    records: list[str] = field(default_factory=list)
    """To be deleted first, so that nothing readable lacks its bytes."""
    files: list[Entry] = field(default_factory=list)
    copies: list[list[str]] = field(default_factory=list)
    """Sets of keys that stay and hold equal bytes, the newest first."""
    evicted: Counter[str] = field(default_factory=Counter)
    """How many deliveries each holder loses before their time."""
    size: int = 0
    """Of all that stays."""


def total_size(entries: Iterable[Entry]) -> int:
    """The bytes that these entries take. Equal content counts once, under however many extensions."""
    sizes = {
        each.key.partition(".")[0] if layout.is_content(each.key) else each.key: each.size for each in entries
    }
    return sum(sizes.values())


def target(cap: int) -> int:
    """The size to evict down to. It is below the cap, so that the next writes do not each need a sweep."""
    return cap - cap // 16


def plan(
    entries: list[Entry],
    claims: Mapping[str, Claim],
    now: float,
    cap: int,
    protected: Mapping[str, int],
    shortfall: int = 0,
) -> Sweep:
    """Decide what a sweep removes.

    `claims` are by key. `protected` gives, for each holder, how many of its newest bytes belong to a result
    that is still being made. `shortfall` is the bytes that a full disk lacks, which are freed too if that
    is possible.
    """
    sweep = Sweep()
    contents: dict[str, _Content] = defaultdict(_Content)
    unclaimed: list[Entry] = []
    for entry in entries:
        if claim := claims.get(entry.key):
            content = contents[claim.stem]
            content.holder, content.delivered = claim.holder, max(content.delivered, entry.modified)
            if claim.expires < now:
                sweep.records.append(entry.key)
            else:
                content.records.append(entry)
        elif stem := layout.stem(entry.key):
            is_stray = entry.key.endswith((layout.PARTIAL, layout.RECORD))
            (unclaimed if is_stray else contents[stem].files).append(entry)

    live = [content for content in contents.values() if content.records]
    for content in contents.values():
        if not content.records:
            # Bytes that are newer than every record of them may be about to get another.
            (unclaimed if content.renewed > content.delivered else sweep.files).extend(content.files)

    sweep.size = sum(content.size for content in live)
    is_full = shortfall > 0 or 0 < cap < sweep.size + sum(entry.size for entry in unclaimed)
    abandoned = now - (_ABANDONED_SECONDS_WHEN_FULL if is_full else _ABANDONED_SECONDS)
    sweep.files += (entry for entry in unclaimed if entry.modified < abandoned)
    if shortfall and 0 < (lacking := shortfall - total_size(sweep.files)) <= sweep.size - sum(
        protected.values()
    ):
        cap = min(cap or sweep.size, max(sweep.size - lacking, 1))

    if cap:
        for content in _victims(live, cap, protected):
            sweep.size -= content.size
            sweep.evicted[content.holder] += len(content.records)
            sweep.records += (entry.key for entry in content.records)
            sweep.files += content.files
            content.files = []
    sweep.size += sum(entry.size for entry in unclaimed if entry.modified >= abandoned)
    for content in live:
        if len(content.files) > 1 and len(copies := content.copies) > 1:
            sweep.copies.append([entry.key for entry in sorted(copies, key=lambda entry: -entry.modified)])
    return sweep


def _victims(live: list[_Content], cap: int, protected: Mapping[str, int]) -> Iterator[_Content]:
    """Yield the oldest content of whoever holds most, until the rest fits."""

    def weight(contents: Iterable[_Content]) -> int:
        return sum(max(each.size, len(each.records) * cap // _MAX_DELIVERIES) for each in contents)

    if (total := weight(live)) <= cap:
        return
    holdings: dict[str, list[_Content]] = defaultdict(list)
    for content in sorted(live, key=lambda content: content.renewed, reverse=True):
        holdings[content.holder].append(content)
    largest = sorted((-weight(contents), holder) for holder, contents in holdings.items())
    for holder, protected_bytes in protected.items():
        while protected_bytes > 0 and holdings[holder]:
            protected_bytes -= holdings[holder].pop(0).size

    goal = target(cap)
    while largest and total > goal:
        held, holder = heapq.heappop(largest)
        if holdings[holder]:
            freed = weight([victim := holdings[holder].pop()])
            total -= freed
            heapq.heappush(largest, (held + freed, holder))
            yield victim
        else:
            goal = cap  # those who hold less give up no more than they must
