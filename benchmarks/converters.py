"""What a user would convert with instead, and the tokenizer. Each rival times itself."""

import io
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from benchmarks import install, samples
from benchmarks.bench import Bench
from benchmarks.processes import ROOT, running
from benchmarks.wire import Reader, write

PILLOW, SHARP, MARKITDOWN = "Pillow", "sharp", "markitdown"
_RIVAL_SECONDS = 300

Converted = tuple[float, bytes]
"""The seconds that it took, and the picture."""


class Job(NamedTuple):
    source: str
    format: str
    edge: int
    quality: int = 85
    optimize: bool = False
    compression: int = 1


def jobs(source: Path, format: str, edge: int) -> list[Job]:
    """The gateway's own encoder settings, best first. They are quicker than either rival's defaults."""
    best = Job(str(source), format.lower(), edge)
    if format == "PNG":
        return [best._replace(compression=level) for level in (1, 3, 6)]
    return [best._replace(quality=quality, optimize=quality == 60) for quality in range(85, 55, -5)]


def pillow(job: Job) -> Converted:
    data, began = Path(job.source).read_bytes(), time.perf_counter()
    with Image.open(io.BytesIO(data)) as opened:
        image = _flattened(opened) if opened.mode == "RGBA" else opened
        # With no gap, `draft` and `reduce` do all of the shrinking that they can.
        image.thumbnail((job.edge, job.edge), Image.Resampling.LANCZOS, reducing_gap=1)
        settings = {"quality": job.quality, "optimize": job.optimize, "compress_level": job.compression}
        file = samples.encoded(image, job.format, **settings)
    return time.perf_counter() - began, file


def _flattened(image: Image.Image) -> Image.Image:
    """Pillow is spared the search for transparency: in these samples, a corner tells."""
    if image.crop((0, 0, 1, 1)).tobytes()[3] == 255:
        return image.convert("RGB")
    white = Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return white


@contextmanager
def sharp(bench: Bench) -> Iterator[Callable[[Job], Converted]]:
    argv, target = ["node", str(ROOT / "benchmarks/rivals/sharp.cjs")], bench.folder / "from-sharp"
    with _kept_running(bench, SHARP, argv, {"NODE_PATH": str(install.node_peer(SHARP))}) as ask:
        yield lambda job: (ask(job._asdict() | {"target": str(target)}), target.read_bytes())


def markitdown(bench: Bench) -> AbstractContextManager[Callable[[str], Any]]:
    """From a path to the seconds and the text."""
    argv = [str(install.peer(MARKITDOWN) / "python"), str(ROOT / "benchmarks/rivals/markitdown_converter.py")]
    return _kept_running(bench, MARKITDOWN, argv, {"ORT_DISABLE_TELEMETRY": "1"})


def tokenizer(bench: Bench) -> AbstractContextManager[Callable[[str], Any]]:
    """From a text to its number of tokens."""
    argv = [str(install.peer(install.HELPERS) / "python"), "-I", str(ROOT / "benchmarks/helpers/tokens.py")]
    return _kept_running(bench, "tokenizer", argv, {})


@contextmanager
def _kept_running(
    bench: Bench, name: str, argv: Sequence[str], env: Mapping[str, str]
) -> Iterator[Callable[[object], Any]]:
    """A program that answers each line of JSON with one."""
    with running(argv, bench.folder, bench.log(name), env) as process:
        assert process.stdin and process.stdout
        requests, reader = process.stdin.fileno(), Reader(process.stdout.fileno())

        def ask(request: object) -> Any:
            write(requests, [json.dumps(request).encode(), b"\n"])
            reader.begin(_RIVAL_SECONDS)
            return json.loads(bytes(reader.until(b"\n")))

        yield ask
