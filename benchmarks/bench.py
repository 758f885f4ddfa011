"""One run: its options and its temporary folder."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchmarks import results
from benchmarks.client import Json

ONE_TOOL = "one-tool"


@dataclass(frozen=True)
class Bench:
    folder: Path
    seed: int
    gateway: Path
    is_quick: bool = False
    has_peers: bool = True
    transcript: Path | None = None
    timeout: float = 10

    def __post_init__(self) -> None:
        self.offer(ONE_TOOL, results.tool_list(self.seed, 1))
        self.offer("small", results.SMALL)

    def offer(self, name: str, result: Json | bytes) -> Json:
        """Put a result where the server finds it. Returns the parameters of the call that gets it."""
        (self.folder / name).write_bytes(result if isinstance(result, bytes) else msgspec.json.encode(result))
        return results.call(name)

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"
