"""How long a proxy takes to become useful."""

from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks import contestants
from benchmarks.bench import Bench
from benchmarks.contestants import CLAUDE, GATEWAY, HTTP, PEERS, RELEASE, STDIO, Pair
from benchmarks.groups.proxies import small_call
from benchmarks.race import race
from benchmarks.tables import Table, with_ratio


def measure(bench: Bench) -> Iterator[Table]:
    def milliseconds(name: str, pair: Pair, options: Sequence[str]) -> float:
        with contestants.start(bench, name, pair, options) as started:
            small_call(name, started.client)
            return started.seconds * 1000

    caption = "Milliseconds until `initialize` is answered, the server's own start included."
    table = Table("Start to first reply", caption)
    for row, pair, options in (
        (str(STDIO), STDIO, ()),
        ("the same, `claude`", STDIO, CLAUDE),
        (str(HTTP), HTTP, ()),
    ):
        names = [GATEWAY] if options else contestants.names_for(bench, pair)
        if bench.has_peers:
            names.append(RELEASE)
        attempts = {name: partial(milliseconds, name, pair, options) for name in names}
        table.rows[row] = with_ratio(race(bench, attempts, seconds=2), PEERS)
    yield table
