"""What a user would convert with instead. Each returns its seconds and the files that it made."""

import io
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from benchmarks import samples
from benchmarks.bench import Bench
from benchmarks.processes import ROOT, running, time_command
from benchmarks.wire import Reader

PILLOW, SHARP, FFMPEG = "Pillow", "sharp", "ffmpeg"

Converted = tuple[float, list[bytes]]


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
    return time.perf_counter() - began, [file]


def _flattened(image: Image.Image) -> Image.Image:
    """Pillow is spared the search for transparency: in these samples, a corner tells."""
    if image.crop((0, 0, 1, 1)).tobytes()[3] == 255:
        return image.convert("RGB")
    white = Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return white


@contextmanager
def sharp(bench: Bench, modules: Path) -> Iterator[Callable[[Job], Converted]]:
    argv, target = ["node", str(ROOT / "benchmarks/rivals/sharp.cjs")], bench.folder / "from-sharp"
    with running(argv, bench.folder, bench.log(SHARP), {"NODE_PATH": str(modules)}) as node:
        assert node.stdin and node.stdout
        requests, reader = node.stdin, Reader(node.stdout.fileno())

        def convert(job: Job) -> Converted:
            requests.write(json.dumps(job._asdict() | {"target": str(target)}).encode() + b"\n")
            reader.begin(bench.timeout)
            return float(bytes(reader.until(b"\n"))), [target.read_bytes()]

        yield convert


def ffmpeg(bench: Bench, arguments: Sequence[str]) -> Converted:
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        seconds = time_command(
            ["ffmpeg", "-nostdin", "-loglevel", "error", *arguments], Path(folder), bench.timeout
        )
        return seconds, [file.read_bytes() for file in sorted(Path(folder).iterdir())]
