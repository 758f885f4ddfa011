"""Contestants take short turns in a shuffled order, so that a slow moment of the machine costs all alike."""

import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from benchmarks import contestants
from benchmarks.bench import Bench
from benchmarks.client import Client, Wrong
from benchmarks.contestants import Pair
from benchmarks.tables import Row

Attempt = Callable[[], float]
"""Does the work once, checks the outcome, and returns its figure."""

FAILURES = (Wrong, OSError, subprocess.SubprocessError)

_TURN_SECONDS = 0.025
_SECONDS = 1.0
_FEWEST_ROUNDS = 3


def failure(name: str, error: Exception) -> str:
    print(f"{name}: {repr(error)[:300]}", file=sys.stderr)
    if isinstance(error, TimeoutError | subprocess.TimeoutExpired):
        return "timed out"
    if isinstance(error, subprocess.CalledProcessError):
        return f"failed: it exited with status {error.returncode}"
    if isinstance(error, ConnectionError):
        return "failed: it closed the connection, or never opened one"
    return f"failed: {re.sub(r'(/[^ /]+){3,}', 'PATH', ' '.join(str(error).split()))[:200]}"


def race(bench: Bench, attempts: Mapping[str, Attempt], seconds: float = _SECONDS) -> Row:
    """Each one's median, after a turn to warm up. One that has used `seconds` sits out the later rounds."""
    rounds, seconds = (5, seconds / 3) if bench.is_quick else (15, seconds)
    chance = random.Random(bench.seed)
    figures: dict[str, list[float]] = {name: [] for name in attempts}
    spent = dict.fromkeys(attempts, 0.0)
    failed: Row = {}
    for round in range(rounds + 1):
        for name in chance.sample(list(attempts), len(attempts)):
            if name in failed or (round > _FEWEST_ROUNDS and spent[name] > seconds):
                continue
            began = time.perf_counter()
            try:
                turn = _turn(attempts[name], began + _TURN_SECONDS)
            except FAILURES as error:
                failed[name] = failure(name, error)
            else:
                figures[name] += turn if round else []
                spent[name] += time.perf_counter() - began if round else 0
    return {name: failed.get(name) or statistics.median(figures[name]) for name in attempts}


def _turn(attempt: Attempt, deadline: float) -> list[float]:
    figures = [attempt()]
    while time.perf_counter() < deadline:
        figures.append(attempt())
    return figures


def single(column: str, attempt: Attempt) -> Row:
    try:
        return {column: attempt()}
    except FAILURES as error:
        return {column: failure(column, error)}


def cold_and_warm(bench: Bench, attempt: Attempt, prefix: str) -> Row:
    return single(f"{prefix}cold", attempt) | race(bench, {f"{prefix}warm": attempt}, _SECONDS / 5)


class Lineup:
    """Proxies that are kept running. One that fails starts again."""

    def __init__(
        self, bench: Bench, names: Sequence[str], pair: Pair, gateway_options: Sequence[str] = ()
    ) -> None:
        self._bench = bench
        self._start = partial(contestants.start, bench, pair=pair, gateway_options=gateway_options)
        self._stacks = {name: ExitStack() for name in names}
        self._clients: dict[str, Client] = {}

    def race(self, work: Callable[[str, Client], float]) -> Row:
        return race(self._bench, {name: partial(self._attempt, name, work) for name in self._stacks})

    def _attempt(self, name: str, work: Callable[[str, Client], float]) -> float:
        try:
            if name not in self._clients:
                self._clients[name] = self._stacks[name].enter_context(self._start(name)).client
            return work(name, self._clients[name])
        except FAILURES:
            self._clients.pop(name, None)
            self._stacks[name].close()
            raise

    def close(self) -> None:
        for stack in self._stacks.values():
            stack.close()
