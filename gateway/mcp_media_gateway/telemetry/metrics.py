"""Prometheus metrics. Labels that come from outside are folded into fixed sets."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from gateway_codecs import essence, extension
from mcp_media_gateway import __version__

_PREFIX = "mcp_gateway_"
_MAX_TYPES = 100
_METHODS = frozenset(
    {
        *("initialize", "ping", "server/discover", "completion/complete", "logging/setLevel"),
        *("tools/list", "tools/call", "prompts/list", "prompts/get", "subscriptions/listen"),
        *("resources/list", "resources/templates/list", "resources/read"),
        *("resources/subscribe", "resources/unsubscribe"),
        *("tasks/get", "tasks/result", "tasks/list", "tasks/update", "tasks/cancel"),
    }
)
_BUCKET_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)
_COUNTERS = {
    "requests": ("Requests from clients", "server", "method", "outcome"),
    "changes": ("Changes to media", "server", "kind", "type", "applied"),
    "bytes": ("Message bytes", "server", "direction"),
    "refusals": ("Requests turned away at a limit", "server", "limit"),
    "denials": ("Requests refused for their token, Origin or Host", "status"),
    "reloads": ("Reloads of the settings", "outcome"),
    "session_evictions": ("Idle sessions ended to make room", "server"),
    "worker_losses": ("Workers that crashed or ran out of time",),
    "store_writes": ("Objects stored",),
    "store_failures": ("Objects that could not be stored",),
    "store_evictions": ("Objects evicted before their time",),
}
_GAUGES = {
    "build_info": ("Always 1", "version"),
    "sessions": ("Child processes or SSE connections", "server"),
    "inflight_bytes": ("Large messages in memory",),
    "inflight_waiting": ("Large messages waiting for room",),
    "workers": ("Worker processes alive",),
    "worker_jobs": ("Conversions running or waiting",),
    "store_bytes": ("Size of the store at its last sweep, plus writes since",),
}
_HISTOGRAMS = {
    "request_seconds": ("Time to answer", "server", "method"),
    "phase_seconds": (
        "Time of a request at the server, in the queue, converting or storing",
        "server",
        "phase",
    ),
}
# Prometheus sees no increase in a series that first appears with a count.
_START_AT_ZERO = {"denials": ("401", "403", "421"), "reloads": ("applied", "refused")}

Labels = tuple[str, ...]


class Metrics(Collector):
    """Counts in plain dictionaries: the library's counters take two locks each, seven times a call."""

    def __init__(self, state: Callable[[], Iterable[tuple[str, Labels, float]]]) -> None:
        """`state` gives the values that others keep."""
        self._state = state
        self._types: set[str] = set()
        self._counts: defaultdict[tuple[str, Labels], float] = defaultdict(float)
        self._counts |= {(name, (label,)): 0 for name, labels in _START_AT_ZERO.items() for label in labels}
        self._counts["build_info", (__version__,)] = 1
        # A count for each bucket, one for the rest, and the sum.
        self._seconds: dict[str, defaultdict[Labels, list[float]]] = {
            name: defaultdict(lambda: [0] * (len(_BUCKET_SECONDS) + 2)) for name in _HISTOGRAMS
        }
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count(self, name: str, *labels: str) -> None:
        self._counts[name, labels] += 1

    def request(
        self, server: str, method: str | None, outcome: str, seconds: float, phases: dict[str, float]
    ) -> None:
        method = method if method in _METHODS else "other"
        self._counts["requests", (server, method, outcome)] += 1
        _observe(self._seconds["request_seconds"][server, method], seconds)
        for phase, spent in phases.items():
            _observe(self._seconds["phase_seconds"][server, phase], spent)

    def traffic(self, server: str, direction: str, size: int) -> None:
        self._counts["bytes", (server, direction)] += size

    def change(self, server: str, kind: str, mime: str | None, applied: bool) -> None:
        name = essence(mime) if mime else "none"
        if mime and name not in self._types:
            if extension(name) != ".bin" and len(self._types) < _MAX_TYPES:
                self._types.add(name)
            else:
                name = "other"
        self.count("changes", server, kind, name, str(applied).lower())

    def collect(self) -> Iterator[Metric]:
        families = {
            name: family(_PREFIX + name, text, labels=labels)
            for family, table in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES))
            for name, (text, *labels) in table.items()
        }
        counted = ((name, labels, value) for (name, labels), value in self._counts.copy().items())
        for name, labels, value in (*counted, *self._state()):
            families[name].add_metric(labels, value)
        yield from families.values()
        bounds = [*(str(float(bound)) for bound in _BUCKET_SECONDS), "+Inf"]
        for name, (text, *label_names) in _HISTOGRAMS.items():
            histogram = HistogramMetricFamily(_PREFIX + name, text, labels=label_names)
            for labels, (*counts, total) in self._seconds[name].items():
                histogram.add_metric(labels, list(zip(bounds, accumulate(counts), strict=True)), total)
            yield histogram


def _observe(buckets: list[float], seconds: float) -> None:
    buckets[bisect_left(_BUCKET_SECONDS, seconds)] += 1
    buckets[-1] += seconds
