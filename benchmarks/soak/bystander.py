"""Small calls by the clock, from a process of their own, so that only the gateway can hold them up."""

import json
import select
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import NamedTuple

from benchmarks.client import HttpClient, Wrong, result_of
from benchmarks.processes import ROOT

_INTERVAL_SECONDS = 0.02
_ANSWER_SECONDS = 30
_MAX_AT_ONCE = 100
_CALL = {"name": "reply", "arguments": {"name": "small"}}

Route = tuple[str, str]
"""A server's name and a revision."""


class Wait(NamedTuple):
    due: float
    """When the call was to be sent, by `perf_counter`, which all processes share."""
    milliseconds: float
    """From then until its answer."""
    server: str
    error: str | None


@contextmanager
def watching(port: int, token: str, routes: Sequence[Route]) -> Iterator[list[Wait]]:
    """The list is filled when the block ends."""
    waits: list[Wait] = []
    argv = [sys.executable, "-m", __name__, json.dumps([port, token, routes])]
    with subprocess.Popen(argv, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdout.readline()
        try:
            yield waits
        finally:
            process.stdin.close()
            waits += (Wait(*each) for each in json.loads(process.stdout.read() or "[]"))


def main(port: int, token: str, routes: list[Route]) -> None:
    def connect(route: Route) -> HttpClient:
        return HttpClient(port, f"/{route[0]}/mcp", _ANSWER_SECONDS, route[1], token)

    def call(id: int, due: float) -> Wait:
        """On a connection of its own, so that it waits for no earlier call."""
        route, error = routes[id % len(routes)], None
        with closing(connect(route)) as client:
            client.headers = sessions[id % len(routes)].headers
            try:
                client.send("tools/call", _CALL, id)
                result_of(client.receive().response())
            except (Wrong, OSError) as failure:
                error = f"{type(failure).__name__}: {failure}"
        return Wait(due, (time.perf_counter() - due) * 1000, route[0], error)

    for session in (sessions := list(map(connect, routes))):
        session.greet()
        session.ask("tools/call", _CALL)
    print(flush=True)
    with ThreadPoolExecutor(_MAX_AT_ONCE) as threads:
        calls: list[Future[Wait]] = []
        due = time.perf_counter()
        while not calls or not select.select([0], [], [], max(0, due - time.perf_counter()))[0]:
            calls.append(threads.submit(call, len(calls), due))
            due += _INTERVAL_SECONDS
    for session in sessions:
        session.end_session()
    json.dump([each.result() for each in calls], sys.stdout)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
