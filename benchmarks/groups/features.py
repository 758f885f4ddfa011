"""What a client profile adds to a call: small and large, in a new gateway and in a warm one."""

import json
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pybase64

from benchmarks import contestants, results, samples
from benchmarks.bench import Bench
from benchmarks.client import Client, Json, require
from benchmarks.contestants import GATEWAY, HTTP, STDIO, Pair
from benchmarks.groups.conversions import NO_CACHE, has_edges
from benchmarks.processes import MB, time_command
from benchmarks.race import cold_and_warm, race
from benchmarks.tables import Row, Table

_PROFILE = ("--profile", "openai")
_NEEDLE = "the needle is here"

Call = Callable[[], float]


class _File(NamedTuple):
    name: str
    data: bytes


def measure(bench: Bench) -> Iterator[Table]:
    caption = "Milliseconds under `openai`. The command is `inspect`, from start to exit."
    yield Table("Features", caption, dict(_rows(bench)))


def _rows(bench: Bench) -> Iterator[tuple[str, Row]]:
    for width, height in ((640, 400), (3840, 2160)):
        png = samples.encoded(samples.screenshot(bench.seed, width, height), "PNG")
        params = bench.offer(f"verified-{width}", results.media(png, "image/png"))
        verify = partial(_verify, params, width)
        yield f"verify a PNG of {width}x{height}", _everywhere(bench, verify, _File("picture.png", png))
        page = json.dumps({"title": "a page", "picture": pybase64.b64encode_as_string(png)})
        lift = partial(_verify, bench.offer(f"lifted-{width}", results.text(page)), width)
        yield (
            f"lift {width}x{height} from JSON text",
            _everywhere(bench, lift, _File("page.json", page.encode())),
        )
    for label, size in (("100 kB", MB // 10), ("8 MB", 8 * MB)):
        text = f"{results.text_in(results.long_text(bench.seed, size))}\n{_NEEDLE}"
        params = bench.offer(f"long-{size}", results.text(text))
        yield (
            f"cut {label} of text",
            _everywhere(bench, partial(_cut, params), _File("long.txt", text.encode())),
        )
        picture = pybase64.b64encode_as_string(samples.noise_png(bench.seed, size))
        page = f'<img src="data:image/png;base64,{picture}">'
        restore = partial(_restore, bench.offer(f"page-{size}", results.text(page)), page)
        yield f"restore {label} in a call", _everywhere(bench, restore)
        yield f"`find` in {label}", _everywhere(bench, partial(_find, params))
        yield f"upload {label} by URI", _everywhere(bench, partial(_upload, bench, size))


def _everywhere(bench: Bench, prepare: Callable[[Client], Call], file: _File | None = None) -> Row:
    def through(pair: Pair) -> Row:
        with contestants.start(bench, GATEWAY, pair, (*NO_CACHE, *_PROFILE)) as started:
            return cold_and_warm(bench, prepare(started.client), f"{pair.front}, ")

    row = through(STDIO) | through(HTTP)
    if file:
        (bench.folder / file.name).write_bytes(file.data)
        argv = [str(bench.gateway), "inspect", *_PROFILE, file.name]
        row |= race(bench, {"command": lambda: time_command(argv, bench.folder, bench.timeout) * 1000}, 0)
    return row


def _checked(client: Client, params: Json, is_right: Callable[[Json], object]) -> float:
    seconds, result = client.ask("tools/call", params)
    require(is_right(result), f"not the result that was due: {results.text_in(result)[-200:]}")
    return seconds * 1000


def _verify(params: Json, edge: int, client: Client) -> Call:
    return partial(_checked, client, params, lambda result: has_edges(edge)(results.files_in(result)))


def _cut(params: Json, client: Client) -> Call:
    return partial(_checked, client, params, lambda result: "[moved out: " in results.text_in(result))


def _arrives(client: Client, sent: str, due: bytes) -> Call:
    params = results.call("", content=sent)
    return partial(_checked, client, params, lambda result: results.text_in(result) == str(zlib.crc32(due)))


def _restore(params: Json, text: str, client: Client) -> Call:
    return _arrives(client, client.ask("tools/call", params)[1]["content"][0]["text"], text.encode())


def _find(params: Json, client: Client) -> Call:
    uri = results.stored_uri(client.ask("tools/call", params)[1])
    search = {"name": results.reading_tool(client), "arguments": {"uri": uri, "find": "NEEDLE"}}
    return partial(_checked, client, search, lambda result: _NEEDLE in results.text_in(result))


def _upload(bench: Bench, size: int, client: Client) -> Call:
    data = samples.noise_bytes(bench.seed, size)
    params = bench.offer("upload", results.media(data, "application/octet-stream"))
    uri = results.stored_uri(client.ask("tools/call", params)[1])
    return _arrives(client, f"{uri}?as=base64", pybase64.b64encode(data))
