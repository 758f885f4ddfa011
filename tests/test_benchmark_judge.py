"""The benchmark's questions count as answered only where the answer stands in the reply."""

import sys

import pytest
from PIL import Image

if sys.platform != "linux":
    pytest.skip("the benchmark needs Linux", allow_module_level=True)

from benchmarks import results, samples
from benchmarks.groups.questions.judge import holds, verdict
from benchmarks.groups.questions.values import Question, Verdict


@pytest.mark.parametrize(
    ("text", "answer", "is_held"),
    [
        ("data (12,000 rows)", 12_000, True),
        ("112000|C12000|12000.5|0.12000", 12_000, False),
        ('{"value": 130438.15000000002}', 130438.15, True),
        ("130438.16", 130438.15, False),
        ("is 62\ndays.", "62 days", True),
        ("is 63 days.", "62 days", False),
    ],
)
def test_words_and_whole_numbers_count(text, answer, is_held):
    assert holds(results.text(text), answer) is is_held


def test_a_picture_counts_if_it_is_the_same_and_legible():
    def sent(image):
        return results.media(samples.encoded(image, "JPEG"), "image/jpeg")

    due = samples.encoded(photo := samples.photo(1, 400, 240), "PNG")
    assert holds(sent(photo.resize((300, 180))), due)
    for other in (photo.resize((100, 60)), samples.photo(2, 400, 240), Image.new("RGB", photo.size, "white")):
        assert not holds(sent(other), due)


def test_a_count_that_stands_among_the_rows_is_chance():
    question = Question("How many?", 2, rows=["PT1", "PT7"])
    assert verdict(question, results.text("2|PT1\n3|PT7"), is_computed=False) is Verdict.ROWS_ONLY
    assert verdict(question, results.text("2|PT1\n3|PT77"), is_computed=False) is Verdict.MISSED
    assert verdict(question, results.text("2"), is_computed=True) is Verdict.ANSWERED
    assert verdict(question, results.text("2") | {"isError": True}, is_computed=True) is Verdict.MISSED
