"""A file that is moved out of a text comes back, exactly, in a call to the server that sent it."""

import base64
import json
import random
import time

import pytest

from tests import documents
from tests.harness import bytes_of, stored_uris
from tests.media.model import CLIENT_PROFILES, MARKER, blobs, call, pictures, texts, under, words
from tests.samples import b64, blob, image, noisy, pdf, text

SMALL, LARGE = noisy("PNG", 40, 40), noisy("PNG", 200, 200)
IMAGES = (f'<img src="data:image/png;base64,{b64(each)}">' for each in (SMALL, LARGE))
PAGE = f"<title>Old</title>\n{''.join(IMAGES)}"
LOG = "".join(f'line {number}: é😀 "quoted" \\ {number * 37}\n' for number in range(9000))


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with under(tmp_path_factory.mktemp("markers"), "openai") as gateway:
        yield gateway


def test_a_page_that_is_edited_keeps_both_its_images(gateway):
    result = gateway.blocks(text(PAGE))
    shown = texts(result)[0]
    assert (b64(SMALL) in shown, len(MARKER.findall(shown)), len(pictures(result))) == (False, 2, 2)
    assert "restore nothing" in words(result)
    edited = {"edits": [{"new": shown.replace("Old<", "New<")}], "path": "a.html"}
    assert call(gateway, edited) == {"edits": [{"new": PAGE.replace("Old<", "New<")}], "path": "a.html"}


def test_text_that_fits_is_measured_as_the_model_gets_it(gateway):
    escaped = text("漢" * 12_000)  # twice as long on the wire
    assert gateway.blocks(escaped) == [escaped]


def test_short_texts_beside_a_long_one_stay_whole(gateway):
    assert texts(gateway.blocks(text("first"), text(LOG), text("cursor: 7")))[::2] == ["first", "cursor: 7"]


@pytest.mark.parametrize("count", [900, 20_000])
def test_a_crowd_of_texts_is_cut_as_one(gateway, count):
    rows = [f"row {number} {'x' * 60}" for number in range(count)]
    result = gateway.blocks(*map(text, rows))
    assert len(words(result).encode()) <= 47_900
    rest = gateway.read_back(*stored_uris(result)).decode().splitlines()
    assert texts(result)[:-1] + rest == rows
    assert texts(result)[-1].endswith(rows[-1])


def test_a_marker_is_refused_for_another_server_and_once_expired(tmp_path):
    with under(tmp_path, "claude") as one, under(tmp_path, "claude", "store.ttl_seconds=0.5") as other:
        assert "another server" in call(other, {"content": texts(one.blocks(text(PAGE)))[0]})
        shown = texts(other.blocks(text(PAGE)))[0]
        time.sleep(0.6)
        assert "expired" in call(other, {"content": shown})


@pytest.mark.parametrize("encode", [b64, lambda data: base64.urlsafe_b64encode(data).decode().rstrip("=")])
def test_any_file_in_either_alphabet_is_treated_as_its_blob(gateway, encode):
    files = {
        "report": documents.pdf(["The heron is blue."], padding=20_000),
        "letter": documents.docx(["The otter is green."]),
        "body": b"Dear all,\nthe badger is red, as you know.\n" * 40,
    }
    sent = json.dumps({name: encode(data) for name, data in files.items()} | {"encoding": "base64"})
    result = gateway.blocks(text(sent))
    assert all(animal in words(result) for animal in ("heron is blue", "otter is green", "badger is red"))
    assert (encode(files["report"]) in words(result), blobs(result)) == (False, [])
    assert call(gateway, {"json": texts(result)[0]}) == {"json": sent}


def test_twenty_pictures_are_added_and_the_rest_are_counted(tmp_path):
    shots = [b64(noisy("PNG", 90, 90, seed)) for seed in range(25)]
    with under(tmp_path, "gemini") as gateway:
        result = gateway.blocks(text(json.dumps(shots)))
    assert (len(pictures(result)), len(MARKER.findall(texts(result)[0]))) == (20, 25)
    assert "not shown: 5." in words(result)


def test_text_only_leaves_no_long_base64(tmp_path):
    with under(tmp_path, "text-only") as gateway:
        result = gateway.through(
            {"content": [text(b64(LARGE))], "structuredContent": {"a": [b64(pdf(30_000))]}}
        )
    assert len(json.dumps(result)) < 3000
    assert {block["type"] for block in result["content"]} == {"text"}


def test_many_beginnings_of_a_picture_are_no_picture(gateway):
    lines = text("\n".join([b64(LARGE)[:64]] * 500))
    assert gateway.blocks(lines) == [lines]


def any_text(chance):
    data = chance.choice([SMALL, LARGE, pdf(14_000), noisy("JPEG", 220, 220), b"a b, c\n" * 2000])
    forms = (b64(data), f"data:x/y;base64,{b64(data)}", base64.encodebytes(data).decode())
    pieces = [
        chance.choice([*forms, base64.urlsafe_b64encode(data).decode()]),
        "".join(
            chance.choices(
                ["a", " ", "é", "😀", '"', "\\", "\n", "/", "[", "\ud800 ", "u00e9"],
                k=chance.choice([9, 30_000]),
            )
        ),
        chance.choice(["", "next", "=", "done\n"]),
    ]
    whole = chance.choice([" ", "\n", '"']).join(chance.choices(pieces, k=chance.randint(1, 4)))
    return chance.choice(
        [whole.strip() or "a", json.dumps({"a": whole}), json.dumps([whole]).replace("/", "\\/")]
    )


@pytest.mark.parametrize("profile", CLIENT_PROFILES)
def test_every_byte_is_delivered_or_recoverable_and_markers_restore(tmp_path, profile):
    chance = random.Random(profile)
    with under(tmp_path, profile, f"limits.result_bytes={chance.choice([150_000, 1_000_000])}") as gateway:
        for _ in range(8):
            sent, seed = any_text(chance), chance.getrandbits(20)
            files = [image(noisy("PNG", 30, 30, seed)), blob(pdf(9000, seed), "application/pdf")]
            files = chance.sample(
                [*files, blob(b"a,b\n%d\n" % seed, "x/y"), image(noisy("BMP", 50, 50, seed))], 2
            )
            structured = chance.choice([{}, {"structuredContent": {"result": sent}}])
            result = gateway.through({"content": [text(sent), *files], **structured})
            strings = [texts(result)[0], *result.get("structuredContent", {}).values()]
            for shown in strings:
                if "missing here" in shown:
                    assert "never put back" in call(gateway, {"result": shown})
                else:
                    written = call(gateway, {"result": shown})
                    assert written == {"result": sent} or "?as=" in written
            rest = result["content"][1:]
            present = [bytes_of(block) for block in rest if block["type"] != "resource_link"]
            present += map(gateway.read_back, stored_uris(rest))
            assert all(bytes_of(file) in present for file in files)
