"""What ordinary clients ask for, and what must come back."""

import io
import random
import zipfile
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks import results, samples
from benchmarks.client import Json, require
from benchmarks.processes import MB

EDGE = 600
RESULT_BYTES = 2 * MB
KINDS = {
    "small": 10,
    "relabel": 6,
    "image": 2,
    "audio": 1,
    "link": 1,
    "document": 1,
    "archive": 1,
    "table": 1,
}
"""Each with how often it is asked for."""

READING = "reading"
"""The tool whose files are read for the model."""
CRASHED = "the decoder crashed"

_VARIANTS = 3
_AUDIO_SECONDS = 9
_PAGES, _ROWS = 40, 5000


class Question(NamedTuple):
    arguments: Json
    """For `read_stored`."""
    answer: str


class Case(NamedTuple):
    kind: str
    name: str
    result: Json
    original: bytes | None = None
    """What the reply must link to."""
    question: Question | None = None

    def check(self, result: Json) -> bool:
        """False where a conversion gave way to a link because its worker died."""
        if self.original is None:
            results.check(result, results.relabelled(self.result) if self.kind == "relabel" else self.result)
            return True
        files = results.files_in(result)
        if self.kind == "link":
            require(not files and result["content"][0]["type"] == "resource_link", "no link in its place")
            return True
        if CRASHED in results.text_in(result):
            return False
        if self.question:
            require(not files, "a file that no model takes")
            return True
        require(files, f"a conversion was lost: {results.text_in(result)}")
        if self.kind == "image":
            require(results.longest_edge(files[0]) == EDGE, "an image was not scaled")
        else:
            require(results.sound_in(files[0]) == ("mp3", _AUDIO_SECONDS), "audio was not converted")
        return True


def _document(chance: random.Random) -> tuple[str, bytes, Question]:
    """A PDF, of which one late page has the answer."""
    code, late = f"code{chance.randrange(10**9)}", chance.randrange(_PAGES // 2, _PAGES)
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"", b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    for page in range(_PAGES):
        lines = [samples.words(chance, 10) for _ in range(40)]
        if page == late:
            lines.append(f"The vault opens with {code}")
        text = ("BT /F 10 Tf 14 TL 40 760 Td " + "".join(f"({line})' " for line in lines) + "ET").encode()
        objects.append(b"<</Length %d>>stream\n%b\nendstream" % (len(text), text))
        objects.append(
            b"<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>" % len(objects)
        )
    kids = b" ".join(b"%d 0 R" % (5 + 2 * page) for page in range(_PAGES))
    objects[1] = b"<</Type/Pages/MediaBox[0 0 612 792]/Count %d/Kids[%b]>>" % (_PAGES, kids)
    file, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    trailer = b"trailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, len(file))
    return "application/pdf", file + table + trailer, Question({"find": "vault opens"}, code)


def _archive(chance: random.Random) -> tuple[str, bytes, Question]:
    code, file = f"code{chance.randrange(10**9)}", io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(50):
            opening = code if number == 37 else "nothing"
            archive.writestr(f"logs/{number}.log", f"{opening}\n{samples.words(chance, 2000)}\n")
    return "application/zip", file.getvalue(), Question({"member": "logs/37.log"}, code)


def _table(chance: random.Random) -> tuple[str, bytes, Question]:
    amounts = [chance.randrange(1000) for _ in range(_ROWS)]
    rows = "".join(f"{row},{samples.words(chance, 2)},{amount}\n" for row, amount in enumerate(amounts))
    question = Question({"sql": "SELECT 'total' || sum(amount) FROM data"}, f"total{sum(amounts)}")
    return "text/csv", f"id,name,amount\n{rows}".encode(), question


def cases(seed: int) -> Iterator[Case]:
    yield Case("small", "small", results.SMALL)
    for variant in range(1, _VARIANTS + 1):
        own_seed = seed * _VARIANTS + variant
        yield Case("relabel", f"relabel-{variant}", results.mislabelled(own_seed, variant * MB // 3))
        for kind, mime, data in (
            ("image", "image/jpeg", samples.encoded(samples.photo(own_seed, 1600, 1200), "JPEG")),
            # Too large as it is, so that a failed conversion leaves a link too.
            ("audio", "audio/wav", samples.wav(own_seed, _AUDIO_SECONDS)),
            ("link", "application/pdf", samples.pdf(own_seed, variant * 3 * MB)),
        ):
            yield Case(kind, f"{kind}-{variant}", results.media(data, mime), data)
        for kind, make in {"document": _document, "archive": _archive, "table": _table}.items():
            mime, data, question = make(random.Random(own_seed))
            yield Case(kind, f"{kind}-{variant}", results.media(data, mime), data, question)
