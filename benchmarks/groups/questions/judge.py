"""Whether an answer stands in a reply."""

import io
import math
import re

from PIL import Image, ImageChops, ImageStat

from benchmarks import results
from benchmarks.client import Json
from benchmarks.groups.questions.values import Answer, Question, Verdict

_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?!\w)")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_MAX_DIFFERENCE = 12  # of 255, on average


def verdict(question: Question, reply: Json, *, is_computed: bool) -> Verdict:
    """Unless the contestant did the computing, a count or a sum that stands among its rows is chance."""
    if reply.get("isError"):
        return Verdict.MISSED
    if question.rows and not is_computed:
        words = set(re.findall(r"\w+", results.text_in(reply)))
        return Verdict.ROWS_ONLY if words.issuperset(question.rows) else Verdict.MISSED
    return Verdict.ANSWERED if holds(reply, question.answer) else Verdict.MISSED


def holds(reply: Json, answer: Answer) -> bool:
    text = " ".join(results.text_in(reply).split())
    if isinstance(answer, bytes):
        return any(_looks_like(file, answer) for file in results.files_in(reply))
    if isinstance(answer, str):
        return answer in text
    numbers = _NUMBER.findall(f"{text} {_THOUSANDS.sub('', text)}")
    return any(math.isclose(float(number), answer, rel_tol=0, abs_tol=0.005) for number in numbers)


def _looks_like(file: bytes, original: bytes) -> bool:
    """The same picture, at half of its width or more."""
    shown, due = (Image.open(io.BytesIO(each)).convert("RGB") for each in (file, original))
    difference = ImageChops.difference(shown.resize((64, 36)), due.resize((64, 36)))
    return shown.width * 2 >= due.width and max(ImageStat.Stat(difference).mean) < _MAX_DIFFERENCE
