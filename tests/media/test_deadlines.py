"""One result has one limit of time, and work that it outlasts is not lost."""

from tests import documents
from tests.harness import eventually, stored_uris
from tests.media.model import read_stored, texts, under, words
from tests.media.test_reading import LOG
from tests.samples import blob


def test_what_is_not_ready_is_named_and_can_be_read_later(tmp_path):
    """No worker starts in a millisecond. Reading has a limit of its own."""
    settings = ("tools.hasty.limits.transcode_seconds=0.001", "links.tool=true")
    files = [blob(documents.pdf([f"Letter {number}"]), None) for number in range(12)]
    with under(tmp_path, "generic", *settings) as gateway:
        notes = texts(gateway.blocks(*files, tool="hasty"))
        assert len(notes) == 12 and all("not ready" in each and "call read_stored" in each for each in notes)
        for number in (0, 11):
            uri = stored_uris(notes)[number]
            eventually(lambda: f"Letter {number}" in words(read_stored(gateway, uri)))  # noqa: B023


def test_a_search_that_runs_out_of_time_goes_on_with_the_same_call(tmp_path):
    with under(
        tmp_path, "generic", "tools.read_stored.limits.transcode_seconds=0.000001", "links.tool=true"
    ) as gateway:
        [uri] = stored_uris(gateway.blocks(blob((LOG * 2).encode(), "text/plain")))
        answers = [texts(read_stored(gateway, uri, find="FAILED"))[0] for _ in range(5)]
    assert "Time ran out after page" in answers[0] and len(set(answers[:4])) == 4
    assert next(each for each in answers if "Time ran out" not in each).startswith("2 hits.")
