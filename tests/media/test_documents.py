"""Documents, archives, video and speech, as the model gets them and reads on."""

import re

import pytest

from tests import documents
from tests.harness import bytes_of, stored_uris
from tests.media.model import blobs, pictures, read_stored, texts, under, words
from tests.samples import WAV, audio, blob, clip, pdf, text
from tests.speech import STORY, model_folder, needs_speech, spoken

PAGES = [f"Page text {number}\n" + "Some filler that goes on and on.\n" * 20 for number in range(1, 201)]
PAGES[149] += "The Heron is blue."
BOOK = documents.pdf(PAGES)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with under(tmp_path_factory.mktemp("documents"), "openai") as gateway:
        yield gateway


def test_a_long_document_gives_its_beginning_and_says_how_to_go_on(gateway):
    note, beginning = texts(gateway.blocks(blob(BOOK, "application/octet-stream")))
    assert (
        beginning.startswith("[Page 1]\nPage text 1\n")
        and "200 pages" in note
        and "find, page or show" in note
    )
    [uri] = stored_uris(note)
    assert gateway.read_back(uri) == BOOK
    assert re.fullmatch(
        r"(?s)\[page 150\]\n.*The Heron is blue\.", texts(read_stored(gateway, uri, find="blue HERON"))[1]
    )
    assert re.findall(r"\[Page (\d+)", words(read_stored(gateway, uri, page=150))) == ["150"]
    assert re.findall(r"\[Page (\d+)", words(read_stored(gateway, uri, page=199, last_page=900))) == [
        "199",
        "200",
    ]
    assert "No hits" in words(read_stored(gateway, uri, find="walrus"))
    assert read_stored(gateway, uri, page=201)["isError"] and read_stored(gateway, uri, show=201)["isError"]
    whole = pictures(read_stored(gateway, uri, show=150))[0]
    zoomed = pictures(
        read_stored(gateway, uri, show=150, region={"x": 0, "y": 0, "width": 400, "height": 100})
    )[0]
    assert whole.height > whole.width and zoomed.width > 400


def test_words_that_are_far_apart_are_both_shown_after_letters_that_fold_to_two(gateway):
    letter = documents.docx(["Große Straße. " * 200, "Reiher", "Große Straße. " * 200, "Otter"])
    [uri] = stored_uris(gateway.blocks(blob(letter, None)))
    assert re.search("(?s)Reiher.*Otter", texts(read_stored(gateway, uri, find="otter reiher"))[1])


def test_a_document_is_extracted_once(tmp_path):
    with under(tmp_path, "openai") as first:
        [uri] = stored_uris(first.blocks(blob(BOOK, None)))
    with under(tmp_path, "openai") as second:
        assert "Heron" in words(read_stored(second, uri, page=150))
        assert len(second.children) == 1


def test_pages_of_a_sheet_hold_every_row_once(gateway):
    [uri] = stored_uris(
        gateway.blocks(
            blob(documents.xlsx([["place", "count"], *([f"row{n}", n] for n in range(9000))]), None)
        )
    )
    rows, page = [], 1
    while not (result := read_stored(gateway, uri, page=page)).get("isError"):
        rows, page = rows + re.findall(r"row(\d+)", texts(result)[1]), page + 1
        assert re.match(r"\[Sheet 1.*\nColumns: .*\n1: \| place \| count \|\n", texts(result)[1])
    assert rows == list(map(str, range(9000))) and page > 3


def test_documents_share_the_budget_with_the_servers_own_text(gateway):
    own = text("word " * 4000)
    result = gateway.blocks(own, *(blob(documents.pdf(PAGES[start:]), None) for start in range(3)))
    assert result[0] == own and len(words(result).encode()) <= 47_900
    assert all(f"[Page 1]\nPage text {number}\n" in words(result) for number in (1, 2, 3))


def test_a_scanned_page_arrives_as_a_picture(gateway):
    assert len(pictures(gateway.blocks(blob(documents.scanned_pdf("Invoice"), None)))) == 1


def test_a_damaged_document_gets_a_note_and_is_kept(gateway):
    [note] = gateway.blocks(blob(pdf(900), None))
    assert "cannot be read" in note["text"] and gateway.read_back(*stored_uris(note)) == pdf(900)


@pytest.mark.parametrize(
    ("profile", "is_kept", "has_text"),
    [("gemini", True, False), ("claude", True, True), ("local", False, True)],
)
def test_a_pdf_stays_where_the_client_has_a_use_for_it(tmp_path, profile, is_kept, has_text):
    with under(tmp_path, profile) as gateway:
        result = gateway.blocks(blob(BOOK, "application/pdf"))
        contents = {"contents": [blob(BOOK, "application/pdf")["resource"]]}
        assert gateway.through(contents, "resources/read") == contents
    assert ([bytes_of(each) for each in blobs(result)] == [BOOK], "Page text 1" in words(result)) == (
        is_kept,
        has_text,
    )


@pytest.mark.parametrize("profile", ["gemini", "claude"])
def test_a_pdf_that_is_too_large_to_stay_still_gives_its_text(tmp_path, profile):
    with under(tmp_path, profile, "limits.result_bytes=500000") as gateway:
        result = gateway.blocks(blob(documents.pdf(PAGES, 600_000), None))
    assert not blobs(result) and "Page text 2\n" in words(result) and "too large" in words(result)


def test_a_video_gives_stills_and_any_moment(tmp_path):
    with under(tmp_path, "claude-desktop") as gateway:
        result = gateway.blocks(blob(clip(), None))
        assert len(pictures(result)) == 6 and "64x48, 2 seconds" in words(result)
        [uri] = stored_uris(result)
        [still] = pictures(read_stored(gateway, uri, seconds=1.5))
        assert still.convert("RGB").getpixel((9, 9))[0] == pytest.approx(150, abs=8)
        assert read_stored(gateway, uri, seconds=9)["isError"]


def test_without_a_model_a_recording_gives_its_duration_and_the_cause(gateway):
    assert re.search("1 second\\..*speech.model", words(gateway.blocks(audio(WAV))))


@pytest.mark.outside
@needs_speech
def test_a_recording_gives_a_timed_transcript(tmp_path):
    with under(tmp_path, "gemini", f"speech.model={model_folder()}") as gateway:
        result = gateway.blocks(audio(spoken(STORY)))
        assert not blobs(result) and re.match(r"\[0:00\] Good morning", texts(result)[1])
        [uri] = stored_uris(result)
        assert re.match(r"\[(0:5|1:0)\d\]", rest := texts(read_stored(gateway, uri, seconds=62))[1])
        assert "afternoon" in rest and "Good morning" not in rest
        assert "[page 1]" in words(read_stored(gateway, uri, find="library"))
        assert read_stored(gateway, uri, page=3)["isError"]
        assert "No speech" in words(gateway.blocks(audio(WAV)))
