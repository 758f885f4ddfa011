"""One call at a time over each pair of transports, beside proxies that only forward."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from benchmarks import contestants, results
from benchmarks.bench import Bench
from benchmarks.client import Client, Json
from benchmarks.contestants import GATEWAY, PAIRS, PEERS
from benchmarks.processes import MB
from benchmarks.race import Lineup
from benchmarks.tables import Table, with_ratio


def measure(bench: Bench) -> Iterator[Table]:
    caption = "Milliseconds from request to reply. The ratio is to the quickest proxy that reads messages."
    table, image = Table("Proxies", caption), results.mislabelled(bench.seed, 4 * MB)
    works = {
        "small call": small_call,
        "4 MB image": partial(_call, bench.offer("image", image), image, results.relabelled(image)),
    }
    for pair in PAIRS:
        with closing(Lineup(bench, contestants.names_for(bench, pair), pair)) as lineup:
            for name, work in works.items():
                table.rows[f"{pair}, {name}"] = with_ratio(lineup.race(work), PEERS)
    yield table


def _call(params: Json, forwarded: Json, repaired: Json, name: str, client: Client) -> float:
    seconds, result = client.ask("tools/call", params)
    results.check(result, repaired if name == GATEWAY else forwarded)
    return seconds * 1000


small_call = partial(_call, results.call("small"), results.SMALL, results.SMALL)
