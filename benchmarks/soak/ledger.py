"""What happened in a soak, as its many threads report it."""

import math
import threading
import time
from collections import Counter, defaultdict

WORKER = "worker"
RESULT_SECONDS = 30
"""The default of limits.transcode_seconds, which bounds the work on one result."""

_TRAVEL_SECONDS = 2  # for the request and its reply
_AFTERMATH_SECONDS = 2  # in which a request may still meet a killed process, or none


class Ledger:
    def __init__(self) -> None:
        self.events: Counter[str] = Counter()
        self.breaches: Counter[str] = Counter()
        self.longest_reply = 0.0
        self._kills: defaultdict[str, list[float]] = defaultdict(list)
        self._lock = threading.Lock()

    def note(self, event: str) -> None:
        with self._lock:
            self.events[event] += 1

    def breach(self, what: str) -> None:
        with self._lock:
            self.breaches[what[:300]] += 1

    def replied(self, method: str, seconds: float) -> None:
        with self._lock:
            self.longest_reply = max(self.longest_reply, seconds)
        if seconds > RESULT_SECONDS + _TRAVEL_SECONDS:
            self.breach(f"a reply to {method} was later than the limit for one result")

    def killing(self, victim: str) -> None:
        self._kills[victim].append(time.perf_counter())
        self.note(f"killed: {victim}")

    def excuses(self, victim: str, sent_at: float, failed_at: float = math.inf) -> bool:
        """Whether a kill can explain why a request failed."""
        return any(sent_at - _AFTERMATH_SECONDS < killed < failed_at for killed in self._kills[victim])

    def failure(self, who: str, server: str, error: str, sent_at: float, failed_at: float = math.inf) -> bool:
        """A breach, unless it names a server that has just been killed. Tells whether it does."""
        if is_excused := f'Server "{server}"' in error and self.excuses(server, sent_at, failed_at):
            self.note("errors that name a killed server")
        else:
            self.breach(f"{who}: {error}")
        return is_excused
