"""A glance first, and then the part that is asked for."""

import json
import random
import re
import sys

import psutil
import pytest

from tests import documents
from tests.clients import everyday
from tests.harness import Serve, reply, sending, stored_uris
from tests.media.model import CLIENT_PROFILES, NO_MODEL, call, read_stored, texts, under, words
from tests.samples import audio, b64, blob, image, noisy, pdf, text

UPLOAD = {"name": "tool", "inputSchema": {"properties": {"file": {"type": "string", "format": "byte"}}}}
LOG = (
    "".join(f"10:00:{n % 60:02} INFO request {n} served in {n % 97} ms\n" for n in range(99_999))
    + "FAILED: disk full\n"
)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with under(tmp_path_factory.mktemp("reading"), "generic", tools=[UPLOAD]) as gateway:
        yield gateway


def stored(gateway, data, label=None, name="file"):
    data = data.encode() if isinstance(data, str) else data
    return stored_uris(gateway.blocks(blob(data, label, f"file:///{name}")))[0]


def found(gateway, uri, words, **more):
    """The summary, and the lines of the hits."""
    summary, *hits = texts(read_stored(gateway, uri, find=words, **more))
    return summary, [line for line in "".join(hits).splitlines() if not line.startswith("[page")]


def workbook():
    rows = [["item", "amount"], *([f"thing {n}", n] for n in range(600))]
    return documents.sheets({f"Region {n}": rows for n in range(10)})


@pytest.mark.parametrize(
    ("make", "extent", "holds"),
    [
        (
            lambda: documents.pdf([f"Part {n}\n" + "Tides turn.\n" * 40 for n in range(300)]),
            "300 pages",
            "Part 0",
        ),
        (LOG.encode, "100,000 lines", "FAILED: disk full"),
        (workbook, "10 sheets (Region 0, 601 rows;", "thing 599"),
    ],
    ids=["pdf", "log", "workbook"],
)
def test_the_first_view_of_a_long_file_is_short_and_opens_with_its_extent_and_uri(
    gateway, make, extent, holds
):
    said = words(gateway.blocks(blob(make(), None)))
    first, second, *_ = said.splitlines()
    assert (len(said.encode()) < 8000, extent in first, holds in said) == (True, True, True)
    assert words(read_stored(gateway, *stored_uris(second))).splitlines()[3:] == said.splitlines()[3:]


def test_a_file_that_fits_arrives_whole_and_leaves_its_room_to_others(gateway):
    short, long = "A short note.\n", LOG[:30_000]
    assert texts(gateway.blocks(*(blob(each.encode(), "text/plain") for each in (short, long))))[1::2] == [
        short,
        long,
    ]


def test_the_outline_gives_the_page_of_each_heading(gateway):
    manual = "".join(
        f"# Chapter {n}\n\n```\n# no heading\n```\n{'Words and words. ' * 700}\n\n" for n in range(30)
    )
    result = gateway.blocks(blob(manual.encode(), "text/markdown"))
    page = int(re.search(r"Chapter 20 \((\d+)\)", words(result))[1])
    assert "no heading (" not in words(result)
    assert "# Chapter 20\n" in words(read_stored(gateway, *stored_uris(result), page=page))


@pytest.mark.parametrize("seed", range(4))
def test_the_pages_of_a_text_hold_all_of_it_once(tmp_path, seed):
    chance = random.Random(seed)
    pieces = ["word ", "é", "😀", "},{", "\\", *[["\n"], ["\r\n"], [], ["\n"] * 30][seed]]
    whole = "a" + "".join(chance.choices(pieces, k=40_000))
    with under(tmp_path, "local") as gateway:
        uri, read, page = stored(gateway, whole.encode(["utf-8", "utf-16"][seed % 2]), "text/plain"), "", 1
        while not (result := read_stored(gateway, uri, page=page)).get("isError"):
            assert len(words(result).encode()) <= 8000
            read, page = read + texts(result)[1], page + 1
    assert read == whole


@pytest.mark.skipif(sys.platform != "linux", reason="needs the count of bytes that a process has read")
@pytest.mark.parametrize("charset", ["utf-8", "utf-16"])
def test_a_page_of_a_file_ten_times_as_large_reads_about_as_much(gateway, charset):
    def cost(size):
        uri = stored(gateway, (LOG * 2)[:size].encode(charset), "text/plain")
        read_stored(gateway, uri, page=2)
        before = psutil.Process(gateway.process.pid).io_counters().read_chars
        assert "INFO request" in words(read_stored(gateway, uri, page=9))
        return psutil.Process(gateway.process.pid).io_counters().read_chars - before

    assert cost(6_000_000) < cost(600_000) + 70_000 < 400_000


def test_a_hit_in_a_log_is_a_whole_line_and_the_count_comes_first(gateway):
    uri = stored(gateway, LOG)
    assert found(gateway, uri, "REQUEST 4471 ")[1][0] == "10:00:31 INFO request 4471 served in 9 ms"
    summary, hits = found(gateway, uri, "in 96 ms")
    assert summary.startswith("1,030 hits.") and len(set(hits)) == len(hits) and len("".join(hits)) < 5000
    assert set(hits) <= set(LOG.splitlines())
    assert found(gateway, uri, 99997)[1] == ["10:00:37 INFO request 99997 served in 87 ms"]
    assert found(gateway, uri, "walrus") == ("No hits.", [])


def test_a_hit_never_spans_rows_and_comes_with_the_header(gateway):
    rows = "".join(
        f"{n},{'Porto' if n == 7000 else 'Faro'},{'refunded' if n in (7000, 7001) else 'paid'}\n"
        for n in range(9000)
    )
    uri = stored(gateway, f"id,city,status\n{rows}", "text/csv")
    summary, hits = found(gateway, uri, "refunded porto")
    assert ("1 hit with all the words" in summary, hits) == (True, ["id,city,status", "7000,Porto,refunded"])
    assert "No hit holds all" in found(gateway, uri, "refunded 7002")[0]
    assert texts(read_stored(gateway, uri, page=3))[1].startswith("id,city,status\n")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_hit_in_json_is_a_whole_record_however_it_is_escaped(gateway, indent):
    records = [
        {"id": n, "buyer": {"name": "Müller 密码 😀" if n == 1500 else "Smith"}, "a": "{"}
        for n in range(3000)
    ]
    uri = stored(gateway, json.dumps({"orders": records}, indent=indent), "application/json")
    for query in ("müller", "密码 😀"):
        summary, [hit] = found(gateway, uri, query)
        assert (summary, json.loads(hit)) == ("1 hit.", records[1500])
    assert found(gateway, uri, "7801") == ("No hits.", [])  # it stands only in the escape of 码


def test_in_prose_the_exact_phrase_comes_first_also_across_lines(gateway):
    pages = [
        "The notice is short.\nThe period is long.",
        "Give a notice\nperiod of 30 days.",
        "Nothing here.",
    ]
    uri = stored(gateway, documents.pdf(pages))
    assert texts(read_stored(gateway, uri, find="notice period")) == ["1 hit.", f"[page 2]\n{pages[1]}"]
    assert found(gateway, uri, "days of notice before leaving")[1][0] == "Give a notice"


@pytest.mark.parametrize(
    ("content", "charset", "label", "is_guess"),
    [
        ("Süd, Größe, Müller, für März\n", "cp1252", "text/csv", True),
        ("名前,金額\n田中さんは東京に行きました,4471\n", "shift_jis", "text/csv", True),
        ("name,city\nJosé,Porto\n", "utf-16-le", "text/csv", True),
        ("Привет, мир\n", "koi8-r", "text/plain; charset=koi8-r", False),
    ],
)
def test_other_charsets_are_read_and_a_guess_is_named(gateway, content, charset, label, is_guess):
    result = gateway.blocks(blob((content * 9).encode(charset), label))
    [uri] = stored_uris(result)
    assert (texts(result)[1], "guessed" in texts(result)[0]) == (content * 9, is_guess)
    assert found(gateway, uri, content[:4])[0].startswith("9 hits")
    as_text = call(gateway, {"content": f"{uri}?as=text"})
    assert "known charset" in as_text if is_guess else as_text == {"content": content * 9}


def test_utf8_with_a_stray_byte_stays_utf8(gateway):
    assert "Größe \ufffd für" in words(
        gateway.blocks(blob("Größe \0 für\n".encode().replace(b"\0", b"\xff"), "text/plain"))
    )


def test_an_unchanged_picture_gets_one_line_with_a_uri_for_other_tools(gateway):
    large, small = noisy("PNG", 99, 99), image(noisy("PNG", 40, 40))
    kept, note = gateway.blocks(image(large))
    assert (kept, "\n" in note["text"], gateway.blocks(small)) == (image(large), False, [small])
    assert call(gateway, {"file": stored_uris(note)[0]}) == {"file": b64(large)}


def test_under_generic_a_picture_is_at_most_a_megabyte(gateway):
    assert len(gateway.blocks(image(noisy("PNG", 1000, 1000)))[0]["data"]) <= 1_000_000


def test_base64_under_text_becomes_a_blob_only_if_it_is_of_the_labelled_type(gateway):
    def read(content, label):
        contents = {"uri": "x://a", "mimeType": label, "text": content}
        return gateway.through({"contents": [contents]}, "resources/read")["contents"][0]

    assert read(b64(pdf()), "application/pdf") == {
        "uri": "x://a",
        "mimeType": "application/pdf",
        "blob": b64(pdf()),
    }
    assert all("text" in read(b64(pdf()), label) for label in ("text/plain", "image/png"))


@pytest.mark.parametrize(
    "block", [audio(bytes(range(7, 250)) * 40), blob(pdf(900), None), blob(bytes(range(256)), "x/y")]
)
def test_a_note_sends_nobody_to_read_what_cannot_be_read(gateway, block):
    said = words(gateway.blocks(block))
    assert (
        "read_stored" not in said
        and "moved out" not in said
        and len(stored_uris(said)) == said.count("media-gateway:") == 1
    )


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        ({"tile": 1}, "tile does not work for this file (text/plain). Use find, page or last_page."),
        ({"find": "a", "last_page": 2}, "find and last_page do not work together. Give one of them."),
        ({"page": 900}, "There is no page 900: the last is 2."),
        ({"page": "two"}, "page is a whole number, from 1."),
        ({"pages": 1}, "There is no argument pages."),
        ({"member": "a"}, "This file holds no other files, so member does not work for it."),
    ],
)
def test_an_error_is_a_plain_sentence(gateway, arguments, sentence):
    result = read_stored(gateway, stored(gateway, LOG[:50_000], "text/plain"), **arguments)
    assert (result["isError"], texts(result)) == (True, [sentence])


@pytest.mark.parametrize("profile", CLIENT_PROFILES)
def test_the_tools_definition_is_short(tmp_path, profile):
    with under(tmp_path, profile) as gateway:
        tool = gateway.ask("tools/list")["result"]["tools"][-1]
    assert len(json.dumps(tool, separators=(",", ":"))) < 1100
    assert "member" in tool["inputSchema"]["properties"]


def test_every_uri_comes_before_the_long_texts(tmp_path):
    """With a model that it does not list, Codex drops the blocks after about 12 kB."""
    files = [
        blob(documents.docx([f"Letter {n}", *["Words and words."] * 800]), None, f"file:///{n}.docx")
        for n in (1, 2)
    ]
    with under(tmp_path, "openai") as gateway:
        said = words(gateway.blocks(*files, text("Both are drafts.")))
    assert len(said) > 24_000 and len(stored_uris(said[:2000])) == 2 and "Both are drafts." in said[:2000]
    assert "[file:///2.docx]\nLetter 2" in said


@pytest.mark.anyio
async def test_a_large_picture_is_read_within_the_event_limit_of_an_sse_client(tmp_path):
    from mcp import Client
    from mcp.client.sse import sse_client

    scripts = {"tool": [sending(tmp_path, reply({"content": [image(noisy("BMP", 1500, 1500))]}))]}
    tools = [{"name": "tool", "inputSchema": {"type": "object"}}]
    with Serve(
        tmp_path, "--profile=openai", NO_MODEL, "links.tool=true", scripts=scripts, tools=tools
    ) as served:
        async with Client(sse_client(f"{served.origin}/sse"), mode="legacy") as client:
            [uri] = stored_uris((await client.call_tool("tool")).model_dump(mode="json"))
            shown = await client.call_tool("read_stored", {"uri": uri})
    assert shown.content[0].type == "image" and len(shown.content[0].data) < 2**20


def test_the_limit_beside_a_picture_holds_by_itself(tmp_path):
    with under(tmp_path, "default", "limits.mixed_text_bytes=5000") as gateway:
        log = text(everyday.log(9000))
        assert gateway.blocks(log) == [log]
        assert len(words(gateway.blocks(log, image(noisy("PNG", 40, 40))))) <= 5000


def test_in_json_a_key_comes_with_its_value_and_a_value_with_its_key(gateway):
    packages = {f"package-{n}": {"version": f"1.{n}.0", "licence": "MIT"} for n in range(3000)}
    uri = stored(gateway, json.dumps(packages, indent=2), "application/json")
    assert found(gateway, uri, "1.1500.0")[1] == [
        '"package-1500": { "version": "1.1500.0", "licence": "MIT" }'
    ]
    assert '"version": "1.1500.0"' in "".join(found(gateway, uri, "package-1500")[1])


def test_a_dotted_capital_i_is_found_where_json_escapes_it(gateway):
    uri = stored(gateway, json.dumps([{"city": "Porto"}] * 5000 + [{"city": "İzmir"}]), "application/json")
    for query in ("İzmir", "izmir"):
        assert found(gateway, uri, query) == ("1 hit.", ['{"city": "İzmir"}'])


def test_a_hit_in_source_code_keeps_its_backslashes(gateway):
    lines = [r"const url = /^https?:\/\/api/;", r'const dash = "\u2014";', r'log("M\u00DCLLER")']
    uri = stored(gateway, LOG + "\n".join(lines))
    for query, line in zip(("const url", r"\u2014", "müller"), lines, strict=True):
        assert found(gateway, uri, query) == ("1 hit.", [line])


def test_a_hit_in_a_log_brings_the_lines_that_go_on_with_it(gateway):
    entry = ["10:00:39 FATAL shutting down", "IOException: No space left", "  at Spool.write"]
    uri = stored(gateway, LOG + "\n".join([*entry, "10:00:40 INFO gone\n"]))
    assert found(gateway, uri, "fatal") == ("1 hit.", entry)


def test_an_accent_is_found_however_it_is_composed(gateway):
    uri = stored(gateway, f"{LOG}Mu\u0308ller\nMüller\n")
    assert found(gateway, uri, "Müller")[0] == found(gateway, uri, "Mu\u0308ller")[0] == "2 hits."


def test_two_passages_of_one_page_do_not_read_as_one(gateway):
    page = "The tenant may not\n\nOther words.\n\nas the tenant wishes.\n\n"
    uri = stored(gateway, page + "Filler.\n" * 6000, "text/markdown")
    assert found(gateway, uri, "tenant")[1] == ["The tenant may not", "[...]", "as the tenant wishes."]
