"""What is measured. Each group is a function from a run to its tables, and `--only` picks among them."""

from collections.abc import Callable, Iterable

from benchmarks.bench import Bench
from benchmarks.groups import documents, features, pictures, proxies, questions, release, startup
from benchmarks.tables import Table

GROUPS: dict[str, Callable[[Bench], Iterable[Table]]] = {
    "questions": questions.measure,
    "proxies": proxies.measure,
    "startup": startup.measure,
    "pictures": pictures.measure,
    "documents": documents.measure,
    "release": release.measure,
    "features": features.measure,
}
