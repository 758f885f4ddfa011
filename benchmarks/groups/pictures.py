"""Scaling a picture end to end, from the request to the reply, against libraries that only convert."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks import contestants, converters, results, samples
from benchmarks.bench import Bench
from benchmarks.client import Client, Json, require
from benchmarks.contestants import CLAUDE, GATEWAY, NO_CACHE, STDIO
from benchmarks.converters import PILLOW, SHARP, Converted, Job
from benchmarks.race import race
from benchmarks.tables import Row, Table, with_ratio

Rivals = Mapping[str, Callable[[Job], Converted]]

_EDGE, _MAX_BYTES = 2000, 750_000  # what the profile allows

# What is drawn, its size, and the mode and format that it comes in. macOS saves screenshots with alpha.
_PICTURES = {
    "5 MP JPEG": (samples.photo, (2592, 1944), "RGB", "JPEG"),
    "12 MP JPEG": (samples.photo, (4000, 3000), "RGB", "JPEG"),
    "24 MP JPEG": (samples.photo, (6000, 4000), "RGB", "JPEG"),
    "4K photo PNG": (samples.photo, (3840, 2160), "RGB", "PNG"),
    "1440p screenshot": (samples.screenshot, (2560, 1440), "RGB", "PNG"),
    "Retina screenshot": (samples.screenshot, (2880, 1800), "RGB", "PNG"),
    "Retina screenshot with alpha": (samples.screenshot, (3024, 1964), "RGBA", "PNG"),
    "window with a shadow": (samples.window, (3000, 2000), "RGBA", "PNG"),
    "4K screenshot": (samples.screenshot, (3840, 2160), "RGB", "PNG"),
}


def measure(bench: Bench) -> Iterator[Table]:
    caption = (
        "Milliseconds under `claude`. The gateway's include both pipes, base64 and storing the original."
    )
    times = Table("Scaling a picture", caption)
    sizes = Table("The scaled pictures", "Kilobytes, since an encoder can buy time with size.")
    with ExitStack() as stack:
        client = stack.enter_context(contestants.start(bench, GATEWAY, STDIO, (*NO_CACHE, *CLAUDE))).client
        rivals: Rivals = {}
        if bench.has_peers:
            rivals = {SHARP: stack.enter_context(converters.sharp(bench)), PILLOW: converters.pillow}
        for name, (draw, size, mode, format) in _PICTURES.items():
            source = bench.folder / f"source.{format.lower()}"
            source.write_bytes(samples.encoded(draw(bench.seed, *size).convert(mode), format, quality=90))
            params = bench.offer(name, results.media(source.read_bytes(), f"image/{format.lower()}"))
            times.rows[name], sizes.rows[name] = _compare(
                bench, source, partial(_scale, client, params), rivals
            )
    yield from (times, sizes)


def _compare(bench: Bench, source: Path, gateway: Callable[[], Converted], rivals: Rivals) -> tuple[Row, Row]:
    made: dict[str, bytes] = {}

    def attempt(name: str, convert: Callable[[], Converted]) -> float:
        seconds, file = convert()
        is_right = file == made.get(name) or (len(file) <= _MAX_BYTES and results.longest_edge(file) == _EDGE)
        require(is_right, "not the conversion that was due")
        made[name] = file
        return seconds * 1000

    ways = {GATEWAY: gateway}
    format = str(Image.open(io.BytesIO(gateway()[1])).format)  # all write what the gateway chose
    jobs = converters.jobs(source, format, _EDGE)
    for name, rival in rivals.items():
        # A rival is told the best setting that fits, which the gateway must find while it is timed.
        ways[name] = partial(rival, next((job for job in jobs if len(rival(job)[1]) <= _MAX_BYTES), jobs[-1]))
    times = race(bench, {name: partial(attempt, name, way) for name, way in ways.items()})
    sizes: Row = {name: len(made[name]) / 1000 for name in ways if name in made}
    return with_ratio(times, rivals), {"input": source.stat().st_size / 1000, **sizes}


def _scale(client: Client, params: Json) -> Converted:
    seconds, result = client.ask("tools/call", params)
    results.stored_uri(result)
    files = results.files_in(result)
    require(len(files) == 1, f"{len(files)} pictures for one")
    return seconds, files[0]
