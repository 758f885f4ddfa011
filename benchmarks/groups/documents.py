"""Documents to text, from the request to the reply, against markitdown, which only converts."""

import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import contestants, converters, files, results
from benchmarks.bench import Bench
from benchmarks.client import Client, require
from benchmarks.contestants import GATEWAY, GENERIC, STDIO
from benchmarks.converters import MARKITDOWN
from benchmarks.race import race, single
from benchmarks.tables import Row, Table, with_ratio

_serials = itertools.count()


class _Sample(NamedTuple):
    file: Path
    ending: str
    """Words from its end, which an overview shows too."""

    def distinct(self) -> bytes:
        """The same document with a comment of its own at the end, so that no cache knows it."""
        data, comment = self.file.read_bytes(), b"%%%d\n" % next(_serials)
        if self.file.suffix == ".pdf":
            return data + comment
        return data[:-2] + len(comment).to_bytes(2, "little") + comment


def measure(bench: Bench) -> Iterator[Table]:
    caption = "Milliseconds. The gateway's include both pipes, base64, and storing the original and its text."
    warm = Table("Documents", caption)
    cold = Table("The first document", "Milliseconds, which include starting a worker or loading markitdown.")
    for row, sample in _samples(bench):
        with ExitStack() as stack:
            client = stack.enter_context(contestants.start(bench, GATEWAY, STDIO, GENERIC)).client
            ways = {GATEWAY: partial(_through_gateway, bench, client, sample)}
            if bench.has_peers:
                ways[MARKITDOWN] = partial(
                    _converted, stack.enter_context(converters.markitdown(bench)), sample
                )
            first: Row = {name: single(name, way)[name] for name, way in ways.items()}
            cold.rows[row] = with_ratio(first, [MARKITDOWN])
            warm.rows[row] = with_ratio(race(bench, ways), [MARKITDOWN])
    yield from (warm, cold)


def _samples(bench: Bench) -> Iterator[tuple[str, _Sample]]:
    chance = random.Random(bench.seed)
    pages, slides, rows = files.sections(chance, 30), files.slides(chance, 40), files.orders(chance, 3000)
    contents: dict[str, tuple[Any, str]] = {
        "PDF of 30 pages": (pages, pages[-1].title),
        "docx of 30 pages": (pages, pages[-1].title),
        "pptx of 40 slides": (slides, slides[-1].title),
        "xlsx of 21,000 cells": ({"orders": rows}, rows[-1]["tracking"]),
    }
    for row, (content, ending) in contents.items():
        format = row.split()[0].lower()
        (file := bench.folder / f"sample.{format}").write_bytes(files.written(bench, format, content))
        yield row, _Sample(file, ending)


def _through_gateway(bench: Bench, client: Client, sample: _Sample) -> float:
    sent = results.media(sample.distinct(), "application/octet-stream")
    seconds, result = client.ask("tools/call", bench.offer(f"document-{next(_serials)}", sent))
    require(sample.ending in results.text_in(result), "not the text")
    return seconds * 1000


def _converted(convert: Callable[[str], Any], sample: _Sample) -> float:
    seconds, text = convert(str(sample.file))
    require(sample.ending in " ".join(text.split()), "not the text")
    return float(seconds) * 1000
