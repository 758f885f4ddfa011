"""Files that hold files: archives, mail and web pages."""

import gzip
import lzma
import random

import pytest

from tests import documents
from tests.containers import eml, mbox, msg, tarred, zipped
from tests.harness import stored_uris
from tests.media.model import call, pictures, read_stored, texts, under, words
from tests.media.test_reading import LOG, UPLOAD, found, stored
from tests.samples import b64, blob, noisy

CONTRACT = documents.pdf(["Terms.", "The notice period is 45 days."], padding=20_000)
NOISE = random.Random(0).randbytes(30_000)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with under(tmp_path_factory.mktemp("members"), "generic", "files.max_bytes=8000000") as gateway:
        yield gateway


@pytest.mark.parametrize("mail", [eml, msg])
def test_a_pdf_in_a_zip_in_a_mail_is_found_read_and_uploaded(gateway, mail):
    archive = zipped({"legal/Vertrag März.pdf": CONTRACT, "logo.png": noisy("PNG", 50, 50)})
    result = gateway.blocks(blob(mail("Papers", "See the attachment.", {"papers.zip": archive}), None))
    assert all(
        each in words(result) for each in ("Subject: Papers", "See the attachment.", "papers.zip", "member")
    )
    summary, hits = texts(read_stored(gateway, uri := stored_uris(result)[0], find="notice period"))
    assert hits == '[member "papers.zip/legal/Vertrag März.pdf", page 2]\nThe notice period is 45 days.'
    assert summary.startswith("1 hit.") and "Not searched: papers.zip/logo.png" in summary
    note, shown = texts(read_stored(gateway, uri, member="papers.zip/legal/Vertrag März.pdf"))
    assert "Vertrag März.pdf (application/pdf" in note and "45 days" in shown
    assert "Terms" not in words(read_stored(gateway, uri, member="papers.zip/legal/Vertrag März.pdf", page=2))
    assert pictures(read_stored(gateway, uri, member="papers.zip/logo.png"))[0].size == (50, 50)
    with under(gateway.folder, "claude", tools=[UPLOAD]) as other:
        assert call(other, {"file": stored_uris(note)[0]}) == {"file": b64(CONTRACT)}


@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: tarred(files, "xz")])
def test_small_texts_come_with_the_listing(gateway, pack):
    result = gateway.blocks(
        blob(pack({"README": b"Run it twice.", "big.log": LOG.encode(), "a.bin": b"\0\1"}), None)
    )
    assert "3 members" in texts(result)[0] and texts(result)[-2:] == [
        "README (text/plain, 13 bytes).",
        "Run it twice.",
    ]
    assert "FAILED: disk full" in words(read_stored(gateway, *stored_uris(result), member="BIG.LOG"))


@pytest.mark.parametrize("compress", [gzip.compress, lambda data: lzma.compress(data, preset=0)])
def test_a_lone_compressed_file_is_that_file(gateway, compress):
    result = gateway.blocks(blob(packed := compress(LOG.encode()), None, "ci://job.log.gz"))
    [uri] = stored_uris(result)
    assert "100,000 lines" in texts(result)[0] and "FAILED: disk full" in texts(result)[1]
    assert found(gateway, uri, "failed") == ("1 hit.", ["FAILED: disk full"])
    assert "INFO request" in words(read_stored(gateway, uri, page=50)) and gateway.read_back(uri) == packed


def nested(depth):
    return zipped({"a.zip": nested(depth - 1)} if depth else {"deep.txt": b"the heron"})


def locked(files):
    """The first member says that it needs a password."""
    data = bytearray(zipped(files))
    data[int.from_bytes(data[-6:-2], "little") + 8] |= 1
    return bytes(data)


def test_a_member_that_cannot_be_opened_names_the_cause_and_costs_only_itself(gateway):
    files = {"secret.txt": b"the heron", "huge.txt": b"the heron " * 900_000, "nest.zip": nested(9)}
    uri = stored(
        gateway,
        locked(files | {"../../fine.txt": b"the heron is blue" + b"." * 3000, "bad.pdf": b"%PDF-1.4"}),
    )
    for member, cause in (
        ("secret.txt", "needs a password"),
        ("huge.txt", "larger than"),
        ("nest.zip/" + "a.zip/" * 9 + "deep.txt", "more than 8 files deep"),
        ("fnie.txt", "There is no member fnie.txt. Did you mean"),
    ):
        result = read_stored(gateway, uri, member=member)
        assert result["isError"] and cause in words(result), words(result)
    assert "cannot be read" in words(read_stored(gateway, uri, member="bad.pdf"))
    assert "heron is blue" in words(read_stored(gateway, uri, member="../../fine.txt"))
    summary, hits = found(gateway, uri, "heron")
    assert summary.startswith("1 hit.") and "fine.txt" in hits[0]
    assert all(each in summary for each in ("secret.txt (", "huge.txt (", "files deep", "bad.pdf ("))
    assert not list(gateway.folder.parent.rglob("fine.txt"))


def test_all_that_one_call_unpacks_shares_one_bound(gateway):
    inner = zipped({"a.txt": b"heron " * 500_000})
    summary, _ = found(gateway, stored(gateway, zipped({f"{n}.zip": inner for n in range(4)})), "walrus")
    assert "1.zip/a.txt" not in summary and "2.zip/a.txt (it is larger" in summary


def test_a_mail_gives_its_source_on_request_and_a_mailbox_each_message(gateway):
    uri = stored(gateway, eml("Grüße", "Schöne Grüße", {"a.bin": NOISE}))
    assert "Content-Transfer-Encoding" in words(read_stored(gateway, uri, member="source"))
    letters = (eml(f"Letter {n}", f"Body {n}. " * 400) for n in range(30))
    result = gateway.blocks(blob(mbox(*letters), None))
    assert "30 messages" in texts(result)[0] and "Letter 29" in texts(result)[1]
    assert "Body 11." in words(read_stored(gateway, *stored_uris(result), page=12))


def test_a_page_that_does_not_fit_gives_its_text_and_one_that_fits_stays_as_it_is(gateway):
    body = (
        '<h1>Prices</h1><table><tr><td>Lamp<td>10<sup>6</sup></table><a href="https://example.com/a">More</a>'
    )
    page = f"<!doctype html><html><head><style>{'.a{color:red}' * 5000}</style></head><body>{body}"
    result = gateway.blocks(blob(page.encode(), "text/html"))
    assert all(each in texts(result)[1] for each in ("# Prices", "| Lamp | 10⁶ |", "https://example.com/a"))
    assert "color" not in words(result)
    assert "color:red" in words(read_stored(gateway, *stored_uris(result), member="source"))
    assert texts(gateway.blocks(blob(body.encode(), "text/html")))[1] == body


def test_a_compressed_picture_is_shown_and_other_bytes_promise_nothing(gateway):
    assert pictures(gateway.blocks(blob(gzip.compress(noisy("PNG", 50, 50)), None)))[0].size == (50, 50)
    assert "read_stored" not in words(gateway.blocks(blob(gzip.compress(b"\0" + NOISE), None)))


def test_a_member_is_unpacked_once_for_all_its_pages(gateway):
    uri = stored(gateway, zipped({"once.log": LOG.encode()}))
    notes = [texts(read_stored(gateway, uri, member="once.log", page=page))[0] for page in (3, 4)]
    assert len(stored_uris(notes)) == 1 and "Page 4 of" in notes[1]


def test_what_may_be_secret_does_not_come_with_the_listing(gateway):
    secrets = {".env": b"A=hunter2", "app/.aws/config": b"hunter2", "id_rsa": b"BEGIN PRIVATE KEY hunter2"}
    secrets |= {"env.production": b"hunter2", "db.yaml": b"db_password: hunter2"}
    result = gateway.blocks(blob(zipped(secrets | {"./notes.txt": b"Read me."}), "application/zip"))
    assert "Read me." in words(result) and "hunter2" not in words(result)
    assert "A=hunter2" in words(read_stored(gateway, *stored_uris(result), member=".env"))


def test_a_page_that_lost_its_markup_names_the_way_to_it(gateway):
    page = f"<html><script>var answer;{' ' * 40_000}</script><p>Welcome</p></html>"
    result = gateway.blocks(blob(page.encode(), "text/html"))
    [uri] = stored_uris(result)
    assert 'member "source" has its markup and scripts' in words(result)
    assert "Not searched: its markup and scripts" in found(gateway, uri, "answer")[0]
    assert found(gateway, uri, "welcome") == ("1 hit.", ["Welcome"])
    assert "var answer" in words(read_stored(gateway, uri, member="source", find="answer"))


def test_an_outlook_message_offers_no_source(gateway):
    assert "source" not in words(gateway.blocks(blob(msg("Long", "Many words.\n" * 5000), None)))
