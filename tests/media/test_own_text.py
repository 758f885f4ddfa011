"""The server's own text is not ours to improve: it only loses a large file, or its middle."""

import base64
import gzip
import json
import re

import pytest

from tests.clients import everyday
from tests.containers import eml
from tests.harness import reply, sending, stored_uris
from tests.media.model import CLIENT_PROFILES, MARKER, call, pictures, read_stored, texts, under, words
from tests.samples import b64, blob, image, noisy, text

CLAUDE_CODE = {"clientInfo": {"name": "claude-code", "version": "1"}}
TYPED = [{"name": "typed", "outputSchema": {"type": "object"}}]


@pytest.fixture(scope="module")
def gateways(tmp_path_factory):
    running = {}

    def of(profile):
        if profile not in running:
            running[profile] = under(tmp_path_factory.mktemp(profile), profile, tools=TYPED)
        return running[profile]

    yield of
    for gateway in running.values():
        gateway.__exit__(None)


def is_untouched(gateway, result):
    line = json.dumps(reply(result), indent=0).replace("\n", " ")
    id = gateway.start("tools/call", {"name": "tool"}, [sending(gateway.folder, line.encode())])
    return gateway.line().decode() == line.replace('"$ID"', str(id))


@pytest.mark.parametrize("profile", sorted(set(CLIENT_PROFILES) - {"local"}))
def test_everyday_results_leave_byte_for_byte(gateways, profile):
    made = (everyday.stylesheet, everyday.script_with_source_map, everyday.secret_manifest, everyday.diff)
    for sent in (*(make() for make in made), everyday.log(45_000)):
        assert is_untouched(gateways(profile), {"content": [text(sent)]}), sent[:80]


@pytest.mark.parametrize(("profile", "is_error", "most"), [("openai", False, 47_900), ("claude", True, 9900)])
def test_a_cut_keeps_the_last_line_and_falls_between_lines(gateways, profile, is_error, most):
    log = everyday.log(120_000)
    [seen] = texts(gateways(profile).through({"content": [text(log)], "isError": is_error}))
    assert most * 0.9 < len(seen) <= most and seen.endswith(log.splitlines(keepends=True)[-1])
    assert set(seen.splitlines()) - set(log.splitlines()) == set(MARKER.findall(seen))
    assert gateways(profile).read_back(*stored_uris(seen)) == log.encode()


def test_json_is_cut_between_records(gateways):
    head, tail = MARKER.split(texts(gateways("openai").blocks(text(everyday.records(3000))))[0])
    rows = json.loads(head + tail)
    assert (rows[0]["id"], rows[-1]["id"]) == (0, 2999)


@pytest.mark.parametrize("profile", ["generic", "claude-desktop", "text-only"])
def test_where_the_limit_is_unknown_text_is_cut_past_100_kb_and_data_stays(gateways, profile):
    assert is_untouched(gateways(profile), {"content": [text(everyday.log(99_000))]})
    log = everyday.log(400_000)
    result = gateways(profile).through({"content": [text(log)], "structuredContent": {"result": log}})
    assert len(words(result)) <= 100_000 and result["structuredContent"] == {"result": log}


@pytest.mark.parametrize("profile", ["claude", "gemini", "opencode"])
def test_text_that_the_client_saves_gains_no_block(gateways, profile):
    assert is_untouched(gateways(profile), {"content": [text(everyday.page_with_favicon())]})
    page = f'{everyday.log(70_000)}<img src="data:image/png;base64,{b64(noisy("PNG", 200, 200))}">'
    [seen] = gateways(profile).blocks(text(page))
    assert (
        call(gateways(profile), {"content": seen["text"]}) == {"content": page} != {"content": seen["text"]}
    )


@pytest.mark.parametrize(("profile", "most"), [("claude", 49_000), ("gemini", 39_000), ("opencode", 50_000)])
def test_a_line_that_the_clients_reader_cannot_page_is_cut_below_its_limit(gateways, profile, most):
    [seen] = texts(gateways(profile).blocks(text(everyday.records(2100))))
    assert len(seen) <= most
    assert "Ondine" in words(read_stored(gateways(profile), *stored_uris(seen), find="lighthouse"))


def test_long_data_becomes_text_that_claude_code_can_page(gateways, tmp_path):
    log = everyday.log(120_000)
    sent = {"content": [text(log)], "structuredContent": {"result": log}}
    with under(tmp_path, "claude", client=CLAUDE_CODE, tools=TYPED) as gateway:
        assert "outputSchema" not in json.dumps(gateway.ask("tools/list"))  # or it would refuse the result
        assert gateway.through(sent, tool="typed") == {"content": [text(log)]}
    assert gateways("claude").through(sent, tool="typed") == sent  # the SDKs' clients insist on the data


def test_an_icon_is_shown_only_where_the_text_holds_little_else(gateways):
    assert len(pictures(gateways("generic").blocks(text(f"The icon: {everyday.icon(1)}")))) == 1
    assert is_untouched(gateways("local"), {"content": [text(everyday.stylesheet()[:7000])]})


def test_the_limit_on_base64_counts_over_all_the_files_that_are_shown(gateways):
    result = gateways("claude").blocks(text(sent := everyday.notebook()))
    assert (len(pictures(result)), len(MARKER.findall(texts(result)[0])), len(words(result)) < 4000) == (
        10,
        10,
        True,
    )
    assert call(gateways("claude"), {"content": texts(result)[0]}) == {"content": sent}
    [cell] = json.loads(sent)["cells"][1:2]
    assert texts(gateways("claude").blocks(text(json.dumps(cell)))) == [json.dumps(cell)]


@pytest.mark.parametrize("profile", ["claude", "openai", "generic"])
def test_the_copy_of_a_block_never_arrives_as_base64(gateways, profile):
    block = image(noisy("PNG", 40, 40))
    result = gateways(profile).through({"content": [block], "structuredContent": {"result": [block]}})
    assert block in result["content"] and json.dumps(result).count(block["data"]) == 1


@pytest.mark.parametrize(
    ("beside", "name"),
    [
        ({"name": "notes.txt"}, "notes.txt"),
        ({"mimeType": "text/csv"}, "text/csv"),
        ({"encoding": "base64"}, "text/plain"),
    ],
)
def test_encoded_text_that_is_plainly_a_file_is_labelled_and_given_once(gateways, beside, name):
    content = "The heron is blue, and the otter is green.\n" * 20
    sent = json.dumps({"content": base64.encodebytes(content.encode()).decode(), **beside})
    seen, note, shown, _ = texts(gateways("generic").blocks(text(sent)))
    assert (len(MARKER.findall(seen)), name in note, shown) == (1, True, content)
    assert call(gateways("generic"), {"json": seen}) == {"json": sent}


def test_a_mail_in_base64_is_read(gateways):
    raw = base64.urlsafe_b64encode(eml("Invoice für März", "Please pay 4,471.")).decode()
    said = words(gateways("claude").blocks(text(json.dumps({"raw": raw}))))
    assert ("Invoice für März" in said, "Please pay 4,471." in said, raw in said) == (True, True, False)


def test_a_file_keeps_the_name_that_stands_beside_it(gateways):
    data = b64(gzip.compress(bytes(noisy("PNG", 99, 99))))
    for result in (
        {"content": [text(json.dumps({"filename": "März.png.gz", "data": data}))]},
        {"content": [text("ok")], "structuredContent": {"filename": "März.png.gz", "data": data}},
    ):
        assert "März.png.gz (application/gzip" in words(gateways("gemini").through(result))


@pytest.mark.parametrize("data", [{"ok": True}, {}, {"id": 4471}])
@pytest.mark.parametrize("said", ["The answer is 4471, but the lamp is broken.", everyday.log(5000)])
def test_words_that_the_data_does_not_hold_reach_claude_code_and_codex(gateways, data, said):
    sent = {"content": [text(said)], "structuredContent": data}
    [embedded] = gateways("claude").through(sent)["content"]
    assert embedded["resource"]["text"] == said
    assert gateways("openai").through(sent) == {"content": [text(said), text(json.dumps(data))]}
    assert all(is_untouched(gateways(profile), sent) for profile in ("generic", "gemini", "opencode"))


@pytest.mark.parametrize("profile", ["claude", "openai"])
def test_a_warning_beside_a_rendering_or_beside_long_text_in_the_data_arrives(gateways, profile):
    rows, warning = json.loads(everyday.records(30)), "Warning: only the first 30 of 912 are listed."
    sent = {
        "content": [text(json.dumps({"rows": rows}, indent=2)), text(warning)],
        "structuredContent": {"rows": rows},
    }
    assert not is_untouched(gateways(profile), sent)
    body = "This is the first line. Note that only a page or a tool can call for more again.\n" * 20
    note = "Note: this is only the first page. Call the tool again for more."
    assert not is_untouched(gateways(profile), {"content": [text(note)], "structuredContent": {"body": body}})


@pytest.mark.parametrize("profile", ["claude", "openai"])
def test_a_rendering_of_the_data_is_left_alone(gateways, profile):
    data = {"city": "Porto", "temperatureCelsius": 22, "conditions": "partly cloudy"}
    for said in (
        json.dumps(data, indent=2),
        "City: Porto\nTemperature: 22 celsius\nConditions: partly cloudy",
    ):
        assert is_untouched(gateways(profile), {"content": [text(said)], "structuredContent": data})
    assert is_untouched(gateways(profile), {"content": [text("é\n")], "structuredContent": {"result": "é\n"}})
    long = {"content": [text(everyday.log(3000))], "structuredContent": {"rows": list(range(2000))}}
    assert is_untouched(gateways(profile), long)


@pytest.mark.parametrize("said", ['[{"id":1}]', " []", "42", '"quoted"', "true"])
def test_gemini_gets_empty_data_beside_json_that_is_no_object(gateways, said):
    assert gateways("gemini").through({"content": [text(said)]}) == {
        "content": [text(said)],
        "structuredContent": {},
    }
    for other in ('{"id":1}', "[INFO] started", "42 rows"):
        assert is_untouched(gateways("gemini"), {"content": [text(other)]})


def test_an_embedded_text_is_stored_without_the_heading_that_it_leaves_with(gateways):
    log = everyday.log(200_000)
    [seen] = texts(gateways("generic").blocks({"type": "resource", "resource": {"uri": "a:b", "text": log}}))
    assert seen.startswith("[Resource at a:b]\n10:00:00") and 90_000 < len(seen) <= 100_000
    assert gateways("generic").read_back(*stored_uris(seen)) == log.encode()


def test_a_long_prompt_keeps_its_picture(gateways):
    page = f'{everyday.log(56_000)}<img src="data:image/png;base64,{b64(noisy("PNG", 200, 200))}">'
    result = gateways("claude").through(
        {"messages": [{"role": "user", "content": text(page)}]}, "prompts/get"
    )
    assert len(pictures([each["content"] for each in result["messages"]])) == 1


def test_the_marker_of_a_table_offers_sql_and_that_of_a_log_does_not(gateways):
    gateway = gateways("openai")
    [marker] = MARKER.findall(words(gateway.blocks(text(everyday.records(3000)))))
    assert "; sql can query it all;" in marker
    assert "3000" in words(read_stored(gateway, *stored_uris(marker), sql="SELECT count(*) FROM data"))
    assert "was cut before you saw it" in call(gateway, {"content": marker})
    assert "sql" not in words(gateway.blocks(text(everyday.log(120_000))))


@pytest.mark.parametrize("profile", ["generic", "claude", "openai"])
def test_without_lift_a_blocks_copy_is_still_no_base64_but_other_base64_stays(tmp_path, profile):
    copied, other = (b64(noisy("PNG", edge, edge)) for edge in (100, 101))
    sent = {
        "content": [{"type": "image", "mimeType": "image/png", "data": copied}],
        "structuredContent": {"copy": copied, "other": other},
    }
    with under(tmp_path, profile, "content.lift=false") as gateway:
        result = gateway.through(sent)
    shown = words(result) + json.dumps(result.get("structuredContent"))
    assert len(pictures(result)) == 1 and copied not in shown and other in shown


def test_the_uri_of_many_text_blocks_gives_all_of_them(gateways):
    gateway = gateways("openai")
    sent = [text(json.dumps({"id": n, "words": "w" * 200}, indent=2)) for n in range(1000)]
    [uri] = stored_uris(words(gateway.blocks(*sent)))
    assert "1000|0" in words(read_stored(gateway, uri, sql="SELECT count(*), min(id) FROM data"))


def test_an_overview_of_a_text_file_cannot_be_written_back(gateways):
    gateway = gateways("generic")
    _note, overview = texts(gateway.blocks(blob(everyday.log(120_000).encode(), "text/plain")))
    assert "was cut before you saw it" in call(gateway, {"content": overview})
    retry = "".join(line for line in overview.splitlines(keepends=True) if "missing here" not in line)
    assert "to read each page" in call(gateway, {"content": retry})
    assert call(gateway, whole := {"content": everyday.log(120_000)}) == whole


def test_a_cut_text_that_repeats_itself_goes_back_only_whole(tmp_path):
    whole = json.dumps([{"state": ("open", "closed")[n % 2], "size": n % 3} for n in range(5000)], indent=1)
    with under(tmp_path, "openai") as gateway:
        [seen] = texts(gateway.blocks(text(whole)))
        assert "was cut before you saw it" in call(gateway, {"content": MARKER.sub("", seen)})
        for sent in (whole, whole[:3000]):
            assert call(gateway, {"content": sent}) == {"content": sent}


def test_a_part_of_a_compressed_member_names_the_file_that_its_uri_gives(gateways):
    gateway, packed = gateways("generic"), gzip.compress(everyday.log(50_000).encode())
    mail = eml("Log", "Attached.", {"run.log.gz": packed})
    uri = stored_uris(words(gateway.blocks(blob(mail, "message/rfc822"))))[0]
    note = texts(read_stored(gateway, uri, member="run.log.gz", page=1))[0]
    assert note.startswith("run.log.gz (application/gzip") and gateway.read_back(*stored_uris(note)) == packed


@pytest.mark.parametrize(("count", "width"), [(1100, 20), (300, 2000)])
@pytest.mark.parametrize("is_one_text", [False, True])
def test_the_data_of_a_large_list_is_not_given_twice(gateways, count, width, is_one_text):
    records = [{"id": n, "words": "é\n" * width} for n in range(count)]
    sent = [text(json.dumps(each, indent=2)) for each in ([records] if is_one_text else records)]
    result = gateways("openai").through({"content": sent, "structuredContent": {"result": records}})
    [uri] = stored_uris(words(result))
    assert words(read_stored(gateways("openai"), uri, sql="SELECT count(*) FROM data")).endswith(f"\n{count}")


def notebook(plots, lines=3):
    outputs = [{"data": {"image/png": b64(noisy("PNG", 150 + n, 150))}} for n in range(plots)]
    return json.dumps(
        {"cells": [{"source": [f"x{n} = {n}\n" for n in range(lines)], "outputs": outputs}]}, indent=1
    )


@pytest.mark.parametrize("profile", ["generic", "claude", "openai"])
@pytest.mark.parametrize("how", ["blob", "json"])
def test_a_notebook_that_came_as_a_file_shows_its_plots_and_goes_back_whole(gateways, profile, how):
    gateway, source = gateways(profile), notebook(2)
    as_json = text(json.dumps({"name": "a.ipynb", "encoding": "base64", "content": b64(source.encode())}))
    result = gateway.blocks(blob(source.encode(), "application/json") if how == "blob" else as_json)
    [seen] = [each for each in texts(result) if '"cells"' in each]
    assert [each.width for each in pictures(result)] == [150, 151] and len(words(result)) < 2000
    assert words(result).count("marker stands for") == 1
    assert call(gateway, {"content": seen}) == {"content": source}


def test_a_long_notebook_shows_its_plots_and_its_text_is_searched(gateways):
    gateway = gateways("generic")
    result = gateway.blocks(blob(notebook(2, lines=5000).encode(), "application/json"))
    [cut] = [each for each in MARKER.findall(words(result)) if "missing" in each]
    assert len(pictures(result)) == 2 and len(words(result)) < 8000
    assert "Below: how it begins and ends, and its 2 pictures." in words(result)
    assert "x2500 = 2500" in words(read_stored(gateway, *stored_uris(cut), find="x2500"))


def test_the_pages_of_a_cut_text_add_up_to_it(gateways):
    lines = "".join(f"10:00:{n % 60:02} | INFO | request {n}\n" for n in range(4000))
    [uri] = stored_uris(words(gateways("openai").blocks(text(lines))))
    assert "".join(texts(read_stored(gateways("openai"), uri, page=n))[1] for n in (1, 2, 3, 4)) == lines


@pytest.mark.parametrize(
    "line",
    [
        "a.n{0} {{ color: red; top: {0}px; }}",
        "It was late, and the train {0} had gone.",
        "2027-01-04 10:00:01,{0:03} INFO served",
        "  const n{0} = load({0}, true);",
        "10:00:01 | INFO | request {0}",
        "{0}\tsome words on a numbered line",
    ],
)
def test_sql_is_not_offered_for_code_prose_or_a_log(gateways, line):
    lines = "\n".join(line.format(n) for n in range(300))
    assert "sql" not in words(gateways("generic").blocks(blob(lines.encode(), "text/plain")))


def test_records_after_a_heading_take_sql(gateways):
    sent = text(f"Found 3000 rows:\n{everyday.records(3000)}")
    [marker] = MARKER.findall(words(gateways("openai").blocks(sent)))
    answer = words(read_stored(gateways("openai"), *stored_uris(marker), sql="SELECT count(*) FROM data"))
    assert "sql can query" in marker and answer.endswith("\n3000")


@pytest.mark.parametrize("count", [600, 1500])
def test_a_list_between_a_heading_and_a_footer_is_not_given_twice(gateways, count):
    records = [{"id": n, "words": "w" * 100} for n in range(count)]
    sent = [text("Orders:"), *(text(json.dumps(each)) for each in records), text("Next cursor: abc")]
    seen = words(gateways("openai").through({"content": sent, "structuredContent": {"result": records}}))
    assert seen.endswith("Next cursor: abc")
    assert gateways("openai").read_back(*stored_uris(seen)).count(b'"id"') == count


@pytest.mark.parametrize("shift", range(3))
def test_a_marker_that_the_model_encodes_is_refused(gateways, shift):
    gateway = gateways("generic")
    [seen] = [each for each in texts(gateway.blocks(blob(notebook(1).encode(), None))) if '"cells"' in each]
    assert "would be lost" in call(gateway, {"content": b64(b" " * shift + seen.encode())})
    dead = {"content": b64(re.sub("//[0-9a-f]{32}", "//" + "0" * 32, " " * shift + seen).encode())}
    assert call(gateway, dead) == dead


def test_a_text_with_a_picture_takes_the_room_that_short_files_leave(gateways):
    sent = [notebook(1, lines=1000).encode(), b"a\n" * 500, b"b\n" * 500]
    seen = words(gateways("generic").blocks(*(blob(each, "text/plain") for each in sent)))
    assert "x500 = 500" in seen and "missing here" not in seen
