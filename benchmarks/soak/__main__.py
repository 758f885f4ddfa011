"""Load the gateway from 50 clients and an unruly one, amid kills and outages. Exits 1 on a breach."""

import argparse
import itertools
import os
import random
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import install
from benchmarks.bench import Bench
from benchmarks.client import STATELESS
from benchmarks.processes import peak_megabytes
from benchmarks.soak import bystander, flatness, unruly
from benchmarks.soak.bystander import Wait
from benchmarks.soak.ledger import WORKER, Ledger
from benchmarks.soak.outages import OUTAGES, SIDE_LOG
from benchmarks.soak.site import BYSTANDER, LOCAL, REMOTE, VISITORS, Site, Usage
from benchmarks.soak.visitor import ROUTES, STALLED, VANISHED, Visitor, answered
from benchmarks.soak.workload import KINDS, cases
from benchmarks.tables import markdown

_VICTIMS = (LOCAL, WORKER, REMOTE)
_SECONDS_BETWEEN_KILLS = 2
_SAMPLES = 5
_NICENESS = 5
_LINGER_SECONDS = 15
_SILENCE = "2 MB after 52 s of silence, to the Python SDK"
_P99_MILLISECONDS = 250
_BUDGET_MEGABYTES = 1200


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="of load, or until every act has been done")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--visitors", type=int, default=len(VISITORS), help="fewer, for a busy machine")
    parser.add_argument(
        "--acts", nargs="+", default=[""], metavar="WORDS", help="only those with these words"
    )
    parser.add_argument("--gateway", type=Path, default=install.EDITABLE_GATEWAY, help="the program to test")
    parser.add_argument("--log", type=Path, help="keep the gateway's log in this file")
    return parser.parse_args()


def _acts(bench: Bench, stack: ExitStack, words: Sequence[str]) -> dict[str, unruly.Performance]:
    preparations: dict[str, Callable[[], unruly.Performance]] = {
        **{name: partial(prepare, bench, stack) for name, prepare in OUTAGES.items()},
        **{name: partial(prepare, bench, 1) for name, prepare in unruly.ACTS.items()},
        _SILENCE: partial(unruly.after_silence, bench),
    }
    return {name: prepare() for name, prepare in preparations.items() if any(each in name for each in words)}


class _Soak:
    def __init__(
        self, bench: Bench, site: Site, visitors: int, acts: dict[str, unruly.Performance], ledger: Ledger
    ) -> None:
        self.waits: list[Wait] = []
        self.acts: list[tuple[str, float, float]] = []
        self._site, self._ledger, self._chance = site, ledger, random.Random(bench.seed)
        offered = list(cases(bench.seed))
        for case in offered:
            bench.offer(case.name, case.result)
        self._visitors = [Visitor(each, bench.seed, site.port, offered, ledger) for each in range(visitors)]
        self._turns = itertools.cycle([each for each in acts.items() if each[0] != _SILENCE])
        self._silence = acts.get(_SILENCE)
        self._undone = set(acts)

    def run(self, seconds: int) -> dict[str, Usage]:
        usage: dict[str, Usage] = {}
        for name, share in {"early": 1 / 3, "late": 2 / 3}.items():
            samples = self._load(seconds * share)
            if (status := self._site.gateway.poll()) is not None:
                self._ledger.breach(f"the gateway exited with status {status}")
                return usage
            usage[f"{name}, under load"] = flatness.typical(samples)
            usage[f"{name}, at rest"] = self._site.usage_at_rest()
        early, first_rest, late, last_rest = usage.values()
        # Stateless requests keep a process: one for the bystander, and two for the unruly caller.
        stateless = sum(each.route == (LOCAL, STATELESS) for each in self._visitors) + 3
        for breach in flatness.growth(early, late, first_rest, last_rest, stateless):
            self._ledger.breach(breach)
        return usage

    def _load(self, seconds: float) -> list[Usage]:
        """It lasts until every act has been done. The samples are from its end, when no act is under way."""
        stop, calm, deadline = threading.Event(), threading.Event(), time.monotonic() + seconds
        visitors = [_started(each.run, stop) for each in self._visitors]
        samples: list[Usage] = []
        with bystander.watching(self._site.port, BYSTANDER, ROUTES) as waits:
            if self._silence and _SILENCE in self._undone:
                _started(self._act, _SILENCE, self._silence)
            troublemaker = _started(self._misbehave, calm)
            for victim in itertools.cycle(_VICTIMS):
                time.sleep(_SECONDS_BETWEEN_KILLS)
                if self._site.gateway.poll() is not None or len(samples) == _SAMPLES:
                    break
                if not troublemaker.is_alive():
                    samples.append(self._site.usage())
                self._site.kill(victim, self._chance, self._ledger)
                if time.monotonic() > deadline and not self._undone:
                    calm.set()
        stop.set()
        for visitor in visitors:
            visitor.join()
        if not waits:
            self._ledger.breach("the small calls broke off")
        self.waits += waits
        return samples

    def _misbehave(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._site.spare_new_servers()
            if (turn := next(self._turns, None)) is None:
                return
            self._act(*turn)

    def _act(self, name: str, perform: unruly.Performance) -> None:
        """Again if its server was killed under it."""
        began, is_excused = time.perf_counter(), True
        while is_excused:
            tried = time.perf_counter()
            try:
                with unruly.Caller(
                    self._site.port, _LINGER_SECONDS, workers_die=True, note=self._ledger.replied
                ) as caller:
                    perform(caller)
                break
            except Exception as error:
                is_excused = self._ledger.failure(f"unruly, {name}", LOCAL, repr(error), tried)
        self.acts.append((name, began, time.perf_counter()))
        self._undone.discard(name)
        print(f"{name}: {time.perf_counter() - began:.0f} s", file=sys.stderr)


def _started(work: Callable[..., object], *arguments: object) -> threading.Thread:
    def run() -> None:
        os.nice(_NICENESS)  # of this thread alone: real clients would not take the gateway's cores
        work(*arguments)

    (thread := threading.Thread(target=run, daemon=True)).start()
    return thread


def _p99(waits: Sequence[Wait]) -> float:
    return statistics.quantiles([each.milliseconds for each in waits], n=100, method="inclusive")[-1]


def _by_act(soak: _Soak) -> Iterator[list[str]]:
    for name in dict.fromkeys(name for name, _, _ in soak.acts):
        spells = [(began, ended) for each, began, ended in soak.acts if each == name]
        waits = (each.milliseconds for each in soak.waits if any(a <= each.due <= b for a, b in spells))
        seconds = max((ended - began for began, ended in spells), default=0)
        yield [name, str(len(spells)), f"{seconds:.1f}", f"{max(waits, default=0):,.0f}"]


def _audit(log: str, waits: Sequence[Wait], peak: float, ledger: Ledger) -> None:
    for line in log.splitlines():
        if "internal error" in line or line.startswith("Traceback"):
            ledger.breach(f"in the log: {line.partition(' ')[2]}")
    due = [answered(kind, *route) for kind in KINDS for route in ROUTES]
    for event in (*due, STALLED, VANISHED, *(f"killed: {victim}" for victim in _VICTIMS)):
        if not ledger.events[event]:
            ledger.breach(f"never happened, so is unproven: {event}")
    for wait in waits:
        if wait.error:
            ledger.failure(
                "a small call", wait.server, wait.error, wait.due, wait.due + wait.milliseconds / 1000
            )
    if _p99(waits) >= _P99_MILLISECONDS:
        ledger.breach(f"the p99 of small calls is over {_P99_MILLISECONDS} ms")
    if peak >= _BUDGET_MEGABYTES:
        ledger.breach(f"the gateway's memory passed {_BUDGET_MEGABYTES:,} MB")


def main() -> int:
    args, ledger = _arguments(), Ledger()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="soak-"))
        bench = Bench(Path(folder), args.seed, args.gateway.absolute())
        site = Site(bench, stack)
        soak = _Soak(bench, site, args.visitors, _acts(bench, stack, args.acts), ledger)
        usage = soak.run(args.seconds)
        peak = peak_megabytes(site.gateway.pid) if site.gateway.poll() is None else 0
        log = "".join(
            each.read_text(errors="replace") for each in (site.log, bench.log(SIDE_LOG)) if each.exists()
        )
    if args.log:
        args.log.write_text(log)
    _audit(log, soak.waits, peak, ledger)
    print(markdown(["", "count"], ([name, f"{count:,}"] for name, count in sorted(ledger.events.items()))))
    acts = markdown(["the unruly caller", "times", "longest, s", "others' longest wait, ms"], _by_act(soak))
    rows = ([name, *(f"{figure:.0f}" for figure in figures)] for name, figures in usage.items())
    print(f"\n{acts}\n\n{markdown(['the gateway', *Usage._fields], rows)}\n")
    print(f"{len(soak.waits):,} small calls had a p99 of {_p99(soak.waits):.0f} ms.")
    print(f"The longest reply took {ledger.longest_reply:.1f} s.")
    print(f"The gateway's memory peaked at {peak:,.0f} MB.\n")
    for breach, count in ledger.breaches.most_common():
        print(f"BREACH x{count}: {breach}")
    print(f"{ledger.breaches.total()} breaches")
    return 1 if ledger.breaches else 0


if __name__ == "__main__":
    sys.exit(main())
