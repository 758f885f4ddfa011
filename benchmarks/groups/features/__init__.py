"""Each of the `cases` by each way of using the gateway, when it is new and when it is warm."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks import contestants, results
from benchmarks.bench import Bench
from benchmarks.client import Client, Json, require
from benchmarks.contestants import EMBEDDED, GATEWAY, GENERIC, HTTP, NO_CACHE, STDIO
from benchmarks.groups.features.cases import Case, Step, all_cases
from benchmarks.processes import time_command
from benchmarks.race import FAILURES, cold_and_warm, failure, single
from benchmarks.tables import Row, Table

_WAYS = {"stdio": (GATEWAY, STDIO), "HTTP": (GATEWAY, HTTP), "`Gateway`": (EMBEDDED, STDIO)}


def measure(bench: Bench) -> Iterator[Table]:
    bench = replace(bench, timeout=60)
    rows: dict[str, Row] = {}
    for number, case in enumerate(all_cases(bench)):
        params = bench.offer(f"feature-{number}", case.result())
        rows |= {step.row: {} for step in case.steps}
        for way, (name, pair) in _WAYS.items():
            with contestants.start(bench, name, pair, (*GENERIC, *NO_CACHE, *case.options)) as started:
                for step in case.steps:
                    rows[step.row] |= _time(bench, started.client, params, step, way)
        if not (first := case.steps[0]).follow_up:
            rows[first.row] |= single("command", partial(_inspect, bench, case))
    caption = (
        "Milliseconds under `generic`. A cold call is the first of its kind in a new gateway. A warm one "
        "repeats it with the cache off, but finds a file's text in the store. The command is `inspect`, "
        "from start to exit. Only `Gateway` includes a client's work, which is the SDK's parsing."
    )
    yield Table("Features", caption, dict(sorted(rows.items(), key=lambda item: item[0].partition(":")[0])))


def _time(bench: Bench, client: Client, params: Json, step: Step, way: str) -> Row:
    if step.follow_up:
        try:
            params = step.follow_up(client, client.ask("tools/call", params)[1])
        except FAILURES as error:
            return {f"{way}, cold": failure(step.row, error)}

    def milliseconds() -> float:
        seconds, result = client.ask("tools/call", params)
        require(step.is_right(result), f"not the result that was due: {results.text_in(result)[:200]}")
        return float(result.get("seconds", seconds)) * 1000  # a program with `Gateway` times itself

    return cold_and_warm(bench, milliseconds, f"{way}, ")


def _inspect(bench: Bench, case: Case) -> float:
    (bench.folder / case.name).write_bytes(case.data)
    argv = [str(bench.gateway), "inspect", *GENERIC, *case.options, case.name]
    return time_command(argv, bench.folder, bench.timeout) * 1000
