"""The same results through this gateway and through release 0.2.0."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import msgspec

from benchmarks import results, samples
from benchmarks.bench import Bench
from benchmarks.client import Client, Json
from benchmarks.contestants import GATEWAY, HTTP, NO_CACHE, RELEASE, STDIO
from benchmarks.processes import MB
from benchmarks.race import Lineup
from benchmarks.tables import Row, Table, with_ratio

_FOR_CLIENTS = ("claude", "generic")
_PROFILES = ("default", *_FOR_CLIENTS)
_CAPTION = "Milliseconds with the cache off, and the replies' sizes, which show where the two do other work."


class _Case(NamedTuple):
    sent: Json
    due: Json
    limited_by: tuple[str, ...]
    """The profiles under which a smaller result may come instead, with a link to the original."""


def measure(bench: Bench) -> Iterator[Table]:
    cases, names = dict(_cases(bench.seed)), [GATEWAY, RELEASE] if bench.has_peers else [GATEWAY]
    calls = {row: bench.offer(row, case.sent) for row, case in cases.items()}
    for profile in _PROFILES:
        table = Table(f"Against 0.2.0, under `{profile}`", _CAPTION)
        for pair in (STDIO, HTTP):
            with closing(Lineup(bench, names, pair, ("--profile", profile, *NO_CACHE))) as lineup:
                for row, case in cases.items():
                    table.rows[f"{pair.front}, {row}"] = _compare(lineup, calls[row], case, profile)
        yield table


def _cases(seed: int) -> Iterator[tuple[str, _Case]]:
    def relabel(size: int, *limited_by: str) -> _Case:
        sent = results.mislabelled(seed, size)
        return _Case(sent, results.relabelled(sent), limited_by)

    def same(sent: Json, *limited_by: str) -> _Case:
        return _Case(sent, sent, limited_by)

    yield "small call", same(results.SMALL)
    yield "30 kB of text", same(results.long_text(seed, 30_000))
    yield "100 kB relabel", relabel(MB // 10)
    yield "900 kB relabel", relabel(900_000)
    yield "4 MB relabel", relabel(4 * MB, *_FOR_CLIENTS)
    yield "4 MB of text", same(results.long_text(seed, 4 * MB), *_FOR_CLIENTS)
    yield "1 MB of small values", same(results.many_values(seed, MB), *_FOR_CLIENTS)
    file = results.media(samples.noise_bytes(seed, 15 * MB), "application/octet-stream")
    yield "20 MB file", same(file, *_PROFILES)


def _compare(lineup: Lineup, params: Json, case: _Case, profile: str) -> Row:
    sizes: Row = {}

    def milliseconds(name: str, client: Client) -> float:
        seconds, result = client.ask("tools/call", params)
        encoded = msgspec.json.encode(result)
        if profile not in case.limited_by or b"media-gateway://" not in encoded:
            results.check(result, case.due)
        sizes[f"{name}, kB"] = len(encoded) / 1000
        return seconds * 1000

    return with_ratio(lineup.race(milliseconds), [RELEASE]) | dict(sorted(sizes.items(), reverse=True))
