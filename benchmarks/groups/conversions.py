"""Each conversion end to end, from the request to the reply, against tools that only convert."""

import io
import math
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from benchmarks import contestants, converters, install, results, samples
from benchmarks.bench import Bench
from benchmarks.client import Client, Json, require
from benchmarks.contestants import CLAUDE, GATEWAY, HTTP, STDIO
from benchmarks.converters import FFMPEG, PILLOW, SHARP, Converted, Job
from benchmarks.processes import MB
from benchmarks.race import cold_and_warm, race, single
from benchmarks.tables import Row, Table

TITLE, SIZES = "Conversions", "What the conversions made"
EDGE = 2000
NO_CACHE = ("--set", "capacity.cache_bytes=0")
SCALING = (*NO_CACHE, "--set", f"images.max_edge={EDGE}")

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
_BUDGETS = {"claude": 750_000, "claude-desktop": 745_000}
PICTURE_ROWS = tuple(f"{name}, {profile}" for name in _PICTURES for profile in _BUDGETS)

_IDLE_SECONDS = 66  # by when the workers have been retired
_AUDIO_SECONDS, _VIDEO_SECONDS, _STILLS = 30, 10, 4


class _Case(NamedTuple):
    data: bytes
    mime: str
    is_right: Callable[[list[bytes]], bool]
    options: Sequence[str] = SCALING
    image_rivals: Sequence[str] = ()
    ffmpeg_arguments: Callable[[str], list[str]] | None = None
    budget: float = math.inf


def twelve_megapixels(seed: int) -> bytes:
    return samples.encoded(samples.photo(seed, 4000, 3000), "JPEG", quality=90)


def has_edges(*edges: int) -> Callable[[list[bytes]], bool]:
    return lambda files: tuple(map(results.longest_edge, files)) == edges


def _with(*settings: str) -> list[str]:
    return [*SCALING, *(word for setting in settings for word in ("--set", setting))]


def _cases(seed: int) -> Iterator[tuple[str, _Case]]:
    for name, (draw, size, mode, format) in _PICTURES.items():
        data = samples.encoded(draw(seed, *size).convert(mode), format, quality=90)
        for profile, budget in _BUDGETS.items():
            options, mime = [*NO_CACHE, "--profile", profile], f"image/{format.lower()}"
            yield (
                f"{name}, {profile}",
                _Case(data, mime, _fits(budget), options, (PILLOW, SHARP), budget=budget),
            )
    yield (
        "SVG of 300 curves",
        _Case(samples.drawing(seed), "image/svg+xml", has_edges(1600), SCALING, [SHARP]),
    )
    page = samples.encoded(samples.screenshot(seed, 1280, 10_800), "PNG")
    yield (
        "1280x10800 page to tiles, claude",
        _Case(page, "image/png", _are_tiles, [*NO_CACHE, "--profile", "claude"]),
    )
    fitting = _with("images.max_edge=8000", f"limits.result_bytes={MB}")
    yield "12 MP JPEG to 1 MB", _Case(twelve_megapixels(seed), "image/jpeg", _fits(MB * 3 / 4), fitting)
    mp3 = _with("audio.transcode=true", "audio.formats=audio/mpeg", "audio.bitrate=128000")
    yield "30 s WAV to MP3", _Case(samples.wav(seed, _AUDIO_SECONDS), "audio/wav", _is_mp3, mp3, (), _to_mp3)
    clip, stills = samples.video(seed, _VIDEO_SECONDS), _with(f"content.video_frames={_STILLS}")
    yield (
        "720p video to 4 stills",
        _Case(clip, "video/mp4", has_edges(*[1280] * _STILLS), stills, (), _to_stills),
    )


def _are_tiles(files: list[bytes]) -> bool:
    sizes = [Image.open(io.BytesIO(file)).size for file in files]
    return sum(height / width for width, height in sizes) >= 10_800 / 1280 and max(map(max, sizes)) <= EDGE


def _fits(budget: float) -> Callable[[list[bytes]], bool]:
    return lambda files: (
        len(files) == 1 and len(files[0]) <= budget and results.longest_edge(files[0]) >= EDGE
    )


def _is_mp3(files: list[bytes]) -> bool:
    return list(map(results.sound_in, files)) == [("mp3", _AUDIO_SECONDS)]


def _to_mp3(source: str) -> list[str]:
    """With the gateway's own encoder settings, which are quicker than the command's defaults."""
    return ["-i", source, "-b:a", "128k", "-compression_level", "7", "sound.mp3"]


def _to_stills(source: str) -> list[str]:
    """Seeks to key frames, which is far quicker than decoding the whole clip."""
    times = [str(_VIDEO_SECONDS * (index + 0.5) / _STILLS) for index in range(_STILLS)]
    inputs = [word for at in times for word in ("-ss", at, "-noaccurate_seek", "-i", source)]
    outputs = (
        ("-map", str(index), "-frames:v", "1", "-q:v", "2", f"{index}.jpg") for index in range(_STILLS)
    )
    return [*inputs, *(word for output in outputs for word in output)]


def measure(bench: Bench) -> Iterator[Table]:
    times = Table(TITLE, "Milliseconds. The gateway's include both pipes, base64 and storing the original.")
    sizes = Table(SIZES, "Kilobytes, since an encoder can buy time with size.")
    with _resting(bench) as rested:
        for name, case in _cases(bench.seed):
            times.rows[name], sizes.rows[name] = _compare(bench, case)
    yield from (times, sizes, rested)


@contextmanager
def _resting(bench: Bench) -> Iterator[Table]:
    """Two gateways convert, sit idle through the block, and convert again."""
    table = Table("After an idle minute", "Milliseconds to scale a Retina screenshot under `claude`.")
    retina = samples.encoded(samples.screenshot(bench.seed, 2880, 1800), "PNG")
    params = bench.offer("retina", results.media(retina, "image/png"))

    def milliseconds(client: Client) -> float:
        seconds, files = _through_gateway(client, params)
        require(has_edges(EDGE)(files), "not the conversion that was due")
        return seconds * 1000

    with ExitStack() as stack:
        attempts = {}
        for pair in (STDIO, HTTP):
            started = stack.enter_context(contestants.start(bench, GATEWAY, pair, (*NO_CACHE, *CLAUDE)))
            attempts[pair.front] = attempt = partial(milliseconds, started.client)
            table.rows[pair.front] = cold_and_warm(bench, attempt)
        idle_until = time.monotonic() + _IDLE_SECONDS
        yield table
        time.sleep(max(0, idle_until - time.monotonic()))
        for front, attempt in attempts.items():
            table.rows[front] |= single("after the minute", attempt)


def _compare(bench: Bench, case: _Case) -> tuple[Row, Row]:
    params, source = bench.offer("original", results.media(case.data, case.mime)), bench.folder / "source"
    source.write_bytes(case.data)
    made: dict[str, list[bytes]] = {}

    def attempt(name: str, convert: Callable[[], Converted]) -> float:
        seconds, files = convert()
        require(
            files and (files == made.get(name) or case.is_right(files)), "not the conversion that was due"
        )
        made[name] = files
        return seconds * 1000

    with ExitStack() as stack:
        client = stack.enter_context(contestants.start(bench, GATEWAY, STDIO, case.options)).client
        ways = {GATEWAY: partial(_through_gateway, client, params)}
        if bench.has_peers:
            ways |= _rivals(bench, case, source, ways[GATEWAY]()[1], stack)
        times = race(bench, {name: partial(attempt, name, way) for name, way in ways.items()})
    files = {"input": [case.data]} | {name: made[name] for name in ways if name in made}
    return times, {name: sum(map(len, each)) / 1000 for name, each in files.items()}


def _through_gateway(client: Client, params: Json) -> Converted:
    seconds, result = client.ask("tools/call", params)
    results.stored_uri(result)
    return seconds, results.files_in(result)


def _rivals(
    bench: Bench, case: _Case, source: Path, from_gateway: list[bytes], stack: ExitStack
) -> dict[str, partial[Converted]]:
    rivals = {}
    if case.ffmpeg_arguments and shutil.which("ffmpeg"):
        rivals[FFMPEG] = partial(converters.ffmpeg, bench, case.ffmpeg_arguments(str(source)))
    if case.image_rivals and from_gateway:
        format = str(Image.open(io.BytesIO(from_gateway[0])).format)  # all write what the gateway chose
        sharp = stack.enter_context(converters.sharp(bench, install.node_peer(SHARP)))
        ways: dict[str, Callable[[Job], Converted]] = {PILLOW: converters.pillow, SHARP: sharp}
        for name in ways.keys() & case.image_rivals:
            # A rival is told the best setting that fits, which the gateway must find while it is timed.
            jobs = converters.jobs(source, format, EDGE)
            job = next((job for job in jobs if len(ways[name](job)[1][0]) <= case.budget), jobs[-1])
            rivals[name] = partial(ways[name], job)
    return dict(sorted(rivals.items()))
