"""Each feature on a small and a large input: the call that uses it, and how to tell that it worked."""

import json
import random
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pybase64

from benchmarks import files, results, samples
from benchmarks.bench import Bench
from benchmarks.client import Client, Json
from benchmarks.processes import MB
from tests.speech import STORY, model_folder, spoken

Check = Callable[[Json], object]


class Step(NamedTuple):
    row: str
    is_right: Check
    follow_up: Callable[[Client, Json], Json] | None = None
    """Makes the call from the first result. Without it, the step is the call that gets that result."""


class Case(NamedTuple):
    """An input, and the features that are timed on it in one gateway."""

    name: str
    data: bytes
    mime: str | None
    """Without one it is no file, but the server's own text."""
    steps: Sequence[Step]
    options: Sequence[str] = ()

    def result(self) -> Json:
        return (
            results.media(self.data, self.mime, self.name) if self.mime else results.text(self.data.decode())
        )


def all_cases(bench: Bench) -> Iterator[Case]:
    for is_large in (False,) if bench.is_quick else (False, True):
        for make in (_pictures, _recordings, _texts, _documents, _tables):
            yield from make(bench, is_large)


def _says(words: str) -> Check:
    return lambda result: words in results.text_in(result)


def _shows(*edges: int) -> Check:
    return lambda result: tuple(map(results.longest_edge, results.files_in(result))) == edges


def _read(**arguments: object) -> Callable[[Client, Json], Json]:
    return lambda client, first: {
        "name": results.reading_tool(client),
        "arguments": {"uri": results.stored_uri(first), **arguments},
    }


def _arrives(row: str, due: bytes, argument: Callable[[Json], str]) -> Step:
    """The server answers with a checksum of what it was given."""
    return Step(row, _says(str(zlib.crc32(due))), lambda _, first: results.call("", content=argument(first)))


def _pictures(bench: Bench, is_large: bool) -> Iterator[Case]:
    width, height = (3840, 2160) if is_large else (640, 400)
    size, png = f"{width}x{height}", samples.encoded(samples.screenshot(bench.seed, width, height), "PNG")
    fitted, region = _shows(min(width, 2000)), {"x": 0, "y": 0, "width": 500, "height": 300}
    steps = [
        Step(f"verify or scale: PNG of {size}", fitted),
        Step(f"region: of {size}", results.files_in, _read(region=region)),
    ]
    yield Case("picture.png", png, "image/png", steps if is_large else steps[:1])
    page = json.dumps({"title": "a page", "picture": pybase64.b64encode_as_string(png)})
    yield Case("page.json", page.encode(), None, [Step(f"lift: {size} from JSON text", fitted)])
    height = 10_800 if is_large else 4000
    tall = samples.encoded(samples.screenshot(bench.seed, 1280, height), "PNG")
    tiles = Step(f"tiles: 1280x{height}", lambda result: len(results.files_in(result)) > 1)
    yield Case("page.png", tall, "image/png", [tiles])


def _recordings(bench: Bench, is_large: bool) -> Iterator[Case]:
    seconds = 10 if is_large else 2
    stills = Step(f"stills: {seconds} s of 720p", lambda result: len(results.files_in(result)) > 1)
    yield Case("clip.mp4", samples.video(bench.seed, seconds), "video/mp4", [stills])
    if model := model_folder():
        sentences, word = (6, "street") if is_large else (1, "morning")
        recording = spoken(". ".join(STORY.split(". ")[: sentences + 1 if is_large else sentences]))
        transcript = Step(f"transcript: {results.sound_in(recording)[1]} s", _says(word))
        yield Case("memo.wav", recording, "audio/wav", [transcript], ("--set", f"speech.model={model}"))


def _texts(bench: Bench, is_large: bool) -> Iterator[Case]:
    label, size = ("8 MB", 8 * MB) if is_large else ("200 kB", MB // 5)
    lines = files.log_lines(random.Random(bench.seed), size // 56)
    lines[len(lines) // 2] = "the needle is here"
    steps = [
        Step(f"cut: {label} of text", results.stored_uri),
        Step(f"find: in {label} of text", _says("the needle is here"), _read(find="NEEDLE")),
    ]
    yield Case("long.txt", "\n".join(lines).encode(), None, steps)
    picture = pybase64.b64encode_as_string(samples.noise_png(bench.seed, size))
    page = f'<img src="data:image/png;base64,{picture}">'.encode()
    restore = _arrives(f"restore: {label} in a call", page, lambda first: first["content"][0]["text"])
    yield Case("page.html", page, None, [restore])
    data = samples.noise_bytes(bench.seed, size)
    upload = _arrives(
        f"upload: {label} by URI",
        pybase64.b64encode(data),
        lambda first: f"{results.stored_uri(first)}?as=base64",
    )
    yield Case(
        "data.bin",
        data,
        "application/octet-stream",
        [Step(f"link: {label} file", results.stored_uri), upload],
    )


def _documents(bench: Bench, is_large: bool) -> Iterator[Case]:
    chance, count = random.Random(bench.seed), 600 if is_large else 30
    content, pages = files.sections(chance, count), f"{count} pages"
    content[-2].paragraphs[0] += " The heron is blue."
    (chart := bench.folder / "chart.png").write_bytes(
        samples.encoded(samples.screenshot(bench.seed, 640, 360), "PNG")
    )
    content[-3].picture = str(chart)
    pdf = files.written(bench, "pdf", content)
    steps = [
        Step(f"overview: PDF of {pages}", _says(content[0].title)),
        Step(f"page: of {pages}", _says("heron"), _read(page=count - 1)),
        Step(f"find: in {pages}", _says("blue"), _read(find="heron")),
        Step(f"picture: in {pages}", results.files_in, _read(picture=1)),
    ]
    yield Case("report.pdf", pdf, "application/pdf", steps)
    page = files.web_page(content)
    yield Case("help.html", page, "text/html", [Step(f"overview: HTML of {pages}", _says(content[0].title))])
    count = 2000 if is_large else 20
    notes = {f"notes/{number}.txt": files.prose(chance, 60).encode() for number in range(count - 1)}
    archive = files.zipped(notes | {"last.txt": f"{files.prose(chance, 60)} The heron is blue.".encode()})
    steps = [
        Step(f"overview: mail with a zip of {count:,} files", _says("notes.zip")),
        Step(f"member: one of {count:,}", _says("heron"), _read(member="notes.zip/last.txt")),
        Step(f"find: in {count:,} members", _says("blue"), _read(find="heron")),
    ]
    yield Case("mail.eml", files.mail("Notes", "Attached.", {"notes.zip": archive}), "message/rfc822", steps)


def _tables(bench: Bench, is_large: bool) -> Iterator[Case]:
    for format, mime, count in (
        ("csv", "text/csv", 500_000 if is_large else 2000),
        ("xlsx", "application/octet-stream", 50_000 if is_large else 2000),
    ):
        orders = files.orders(random.Random(bench.seed), count)
        data = files.as_csv(orders) if format == "csv" else files.written(bench, format, {"orders": orders})
        total = sum(each["id"] for each in orders if each["city"] == "Porto")
        query = _read(sql="SELECT sum(id) FROM data WHERE city = 'Porto'")
        steps = [
            Step(f"overview: {format} of {count:,} rows", _says(orders[-1]["tracking"])),
            Step(f"sql: {format} of {count:,} rows", _says(str(total)), query),
        ]
        yield Case(f"orders.{format}", data, mime, steps)
