"""Nothing that the model did not see reaches a server, but base64 that goes back where it came from."""

import base64
import json
import random
import re

import pytest

from tests import documents
from tests.harness import reply, scripted, sending, stored_uris
from tests.media.model import CLIENT_PROFILES, MARKER, call, pictures, read_stored, texts, under, words
from tests.samples import b64, blob, image, noisy, text

PICTURE = noisy("PNG", 100, 100)
PAGE = f'<title>Old</title>\n<img src="data:image/png;base64,{b64(PICTURE)}">\n<p>The end.</p>\n'
ARCHIVE = documents.zipped({"keys.bin": random.Random(1).randbytes(20_000)})
UPLOAD = {"name": "tool", "inputSchema": {"properties": {"file": {"type": "string", "format": "byte"}}}}


def prose(lines, seed=0):
    chance = random.Random(seed)
    vocabulary = [
        "tide",
        "harbour",
        "it's",
        "keeper",
        "é",
        '"lamp"',
        "north",
        "C:\\dock",
        "灯台",
        "sail",
        "😀",
    ]
    return "".join(" ".join(chance.choices(vocabulary, k=9)) + "\n" for _ in range(lines))


README = prose(3000)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with under(tmp_path_factory.mktemp("unseen"), "openai", tools=[UPLOAD]) as gateway:
        yield gateway


def shown(gateway, sent):
    return texts(gateway.blocks(text(sent)))[0]


def is_refusal(outcome, *phrases):
    return isinstance(outcome, str) and all(each in outcome for each in ("was not sent", *phrases))


def test_a_cut_keeps_both_ends_says_what_is_missing_and_stores_the_whole(gateway):
    seen = shown(gateway, README)
    head, tail = MARKER.split(seen)
    assert README.startswith(head) and README.endswith(tail) and min(len(head), len(tail)) > 10_000
    missing = README.count("\n") - head.count("\n") - tail[1:].count("\n")
    assert f"{missing:,} lines are missing here, and writing this text back deletes them" in seen
    assert gateway.read_back(*stored_uris(seen)) == README.encode()
    assert "harbour" in words(read_stored(gateway, *stored_uris(seen), page=2))


@pytest.mark.parametrize("profile", ["default", *CLIENT_PROFILES])
def test_cut_text_is_restored_in_no_profile(tmp_path, profile):
    with under(tmp_path, profile, "limits.result_bytes=60000") as gateway:
        result = gateway.through({"content": [], "structuredContent": {"content": README + "PASSWORD=x"}})
        [marker, *_] = MARKER.findall(json.dumps(result))
        assert is_refusal(call(gateway, {"content": marker}), "never put back", "in place")


@pytest.mark.parametrize(
    "written",
    [
        lambda seen, marker: seen,
        lambda seen, marker: f"The log shows {marker}, so I stopped.",
        lambda seen, marker: f"echo '{seen}' > README.md",
        lambda seen, marker: seen.replace(marker, ""),
        lambda seen, marker: seen.replace(f"{marker}\n", ""),
        lambda seen, marker: seen.replace(marker, "... (the rest is unchanged) ..."),
        lambda seen, marker: json.dumps({"body": seen.replace(marker, "")}),
        lambda seen, marker: seen.replace(marker, "").splitlines(),
        lambda seen, marker: "A new title\n" + seen.partition(marker)[0],
        lambda seen, marker: seen.replace(marker, "[2,400 lines are missing here]"),
        lambda seen, marker: f"{stored_uris(marker)[0]}?as=text",
        lambda seen, marker: f"{stored_uris(marker)[0]}?as=base64",
        lambda seen, marker: seen.replace(marker, "").replace("keeper", "warden"),
        lambda seen, marker: seen.partition(marker)[0][:-30],
    ],
)
def test_a_cut_text_is_refused_with_its_marker_or_without(gateway, written):
    seen = shown(gateway, README)
    assert is_refusal(call(gateway, {"content": written(seen, *MARKER.findall(seen))}), "in place")


def test_a_cut_is_found_without_the_line_numbers_and_escapes_that_it_was_read_with(gateway):
    lines = prose(3000, seed=1).splitlines(keepends=True)
    seen = shown(gateway, "".join(f"{number:6}\t{line}" for number, line in enumerate(lines, 1)))
    assert is_refusal(call(gateway, {"content": re.sub(r"(?m)^ *\d+\t", "", MARKER.sub("", seen))}))
    seen = shown(gateway, json.dumps({"path": "a.txt", "content": prose(3000, seed=2), "sha": "abc"}))
    assert is_refusal(call(gateway, json.loads(MARKER.sub("", seen))))


@pytest.mark.parametrize("line", ["{0},{1},{2}\n", "INSERT INTO t VALUES ({0}, {1});\n"])
def test_a_cut_in_numbered_figures_is_found_too(gateway, line):
    lines = [line.format(n, n * 37 % 1000, n * n) for n in range(6000)]
    seen = shown(gateway, "".join(f"{number:6}→{line}" for number, line in enumerate(lines, 1)))
    assert is_refusal(call(gateway, {"content": re.sub(r"(?m)^ *\d+→", "", MARKER.sub("", seen))}))
    assert call(gateway, whole := {"content": "".join(lines)}) == whole


def test_prose_that_resembles_a_marker_passes(gateway):
    for prose in (
        "Nit: a newline is missing here, and 2 lines are missing here.",
        "We removed out text/html handling",
        "moved_out: text/plain",
        "Flat 2 [Moved out: 2019]",
    ):
        assert call(gateway, {"content": prose}) == {"content": prose}


def test_a_marker_gives_the_alphabet_that_a_parameter_asks_for(gateway):
    [marker] = MARKER.findall(
        shown(gateway, json.dumps({"data": base64.urlsafe_b64encode(PICTURE).decode()}))
    )
    assert call(gateway, {"file": marker}) == {"file": b64(PICTURE)}


def test_edits_beside_a_cut_and_the_whole_text_pass(gateway):
    head, tail = MARKER.split(shown(gateway, README))
    amended = f"{head}A new line.\n{README[len(head) + 20 :]}"
    for content in (head[-300:], tail[:300], head[:15_000], README, README.replace("tide", "ebb"), amended):
        assert call(gateway, {"content": content}) == {"content": content}
    shown(gateway, repeated := "ok\n" * 30_000)
    assert call(gateway, {"content": repeated[:900]}) == {"content": repeated[:900]}


def test_the_retry_is_refused_by_a_gateway_that_did_not_make_the_cut(gateway):
    seen = shown(gateway, prose(3000, seed=3))
    with under(gateway.folder, "claude") as other:
        assert is_refusal(call(other, {"content": seen}))
        assert is_refusal(call(other, {"content": MARKER.sub("", seen)}))


@pytest.mark.parametrize(
    "damaged",
    [
        lambda marker: marker.partition(";")[0] + "]",
        lambda marker: marker.replace(stored_uris(marker)[0], stored_uris(marker)[0][:-4]),
        lambda marker: marker.replace(stored_uris(marker)[0][-32:], "..."),
        lambda marker: marker[1:-1],
        lambda marker: marker.replace("[m", "[M"),
        lambda marker: marker.replace(" ", "%20"),
        lambda marker: marker.replace("; ", ";\n"),
        lambda marker: "[moved out]",
        lambda marker: "[moved out: ...]",
        lambda marker: stored_uris(marker)[0],
        lambda marker: f"data:image/png;base64,{marker}",
    ],
)
def test_a_damaged_marker_is_refused(gateway, damaged):
    seen = shown(gateway, PAGE)
    [marker] = MARKER.findall(seen)
    assert is_refusal(call(gateway, {"content": seen.replace(marker, damaged(marker))}), "?as=base64")


def test_a_marker_is_restored_in_its_place_or_as_a_base64_parameter_and_nowhere_else(gateway):
    sent = json.dumps({"name": "keys.zip", "data": b64(ARCHIVE)})
    [marker] = MARKER.findall(seen := shown(gateway, sent))
    assert call(gateway, {"content": seen}) == {"content": sent}
    assert call(gateway, json.loads(seen)) == json.loads(sent)
    assert call(gateway, {"file": marker}) == {"file": b64(ARCHIVE)}
    for comment in (marker, f"It came as {marker}, which I opened.", f'"{marker}"'):
        assert is_refusal(call(gateway, {"comment": comment}), "where it came from", "?as=base64")


def test_words_that_only_look_like_a_marker_go_back_to_the_server_that_sent_them(gateway):
    manual = f"[moved out: image/png, 1 kB; use read_stored on media-gateway://{'0' * 32} to read it]"
    for sent in (manual, manual.replace("0" * 32, "ID"), "[moved out: later]"):
        assert is_refusal(call(gateway, {"content": f"b {sent}"}))
        assert gateway.blocks(text(f"a {sent}")) == [text(f"a {sent}")]
        assert call(gateway, {"content": f"b {sent}"}) == {"content": f"b {sent}"}


@pytest.mark.parametrize("as_blob", [False, True])
def test_a_live_marker_that_a_server_sent_is_refused_also_after_a_restart(tmp_path, as_blob):
    target = ["--", *scripted(tmp_path)]
    with under(tmp_path, "openai", target=target) as gateway:
        draft, other = shown(gateway, PAGE), shown(gateway, PAGE)
        reference = f"see {stored_uris(other)[0]}?as=base64"
        gateway.blocks(
            blob(f"{draft}{reference}".encode(), "text/plain") if as_blob else text(draft + reference)
        )
        assert is_refusal(call(gateway, {"content": draft}), "a server sent")
    with under(tmp_path, "openai", target=target) as gateway:
        assert is_refusal(call(gateway, {"content": draft}), "a server sent")
        assert is_refusal(call(gateway, {"content": reference}), "a server sent")
        assert call(gateway, {"content": other}) == {"content": PAGE}


@pytest.mark.parametrize(
    "sent",
    [
        PAGE,
        PAGE.replace("image/png", "image/x-odd;name=a"),
        json.dumps({"cells": [{"outputs": [{"data": {"image/png": b64(PICTURE)}}]}]}, indent=1),
        json.dumps({"raw": base64.urlsafe_b64encode(PICTURE).decode()}),
    ],
    ids=["data URI", "odd label", "notebook", "URL-safe"],
)
def test_the_advice_for_another_servers_marker_gives_the_same_bytes(gateway, sent):
    seen = shown(gateway, sent)
    with under(gateway.folder, "claude") as other:
        refusal = call(other, {"content": seen})
        assert is_refusal(refusal, "another server")
        advised = re.search(r"put (\S+) in", refusal)[1]
        assert call(other, {"content": MARKER.sub(advised, seen)}) == {"content": sent}


def test_text_by_reference_is_only_ever_a_whole_parameter(gateway):
    script = b"it's here\nrm -r data\n" * 1000
    [uri] = stored_uris(gateway.blocks(blob(script, "text/plain")))
    assert call(gateway, {"content": f"{uri}?as=text"}) == {"content": script.decode()}
    assert is_refusal(call(gateway, {"command": f"echo '{uri}?as=text' > a"}), "whole parameter")


def test_what_is_made_of_a_block_keeps_its_annotations(tmp_path):
    private = {"annotations": {"audience": ["user"]}}
    link = {"type": "resource_link", "uri": "x://a", "name": "a", "description": "about"}
    blocks = [
        blob(documents.pdf(["The heron is blue."]), "application/pdf"),
        blob(b"a,b\n1,2\n", "text/csv"),
        image(noisy("BMP", 50, 50), "image/bmp"),
        text(json.dumps({"data": b64(noisy("PNG", 150, 150))})),
        link,
    ]
    resources = {"x://a": [{"uri": "x://a", "blob": b64(PICTURE), "mimeType": "image/png"}]}
    with under(
        tmp_path, "generic", capabilities={"tools": {}, "resources": {}}, resources=resources
    ) as gateway:
        result = gateway.blocks(*(block | private for block in blocks))
    assert ("heron is blue" in words(result), len(pictures(result))) == (True, 3)
    unmarked = [block for block in result if block.get("annotations") != private["annotations"]]
    assert all(block["text"].startswith("Each [moved out") for block in unmarked)


def any_file_in_text(chance):
    """A text, and the base64 in it as it is spelt there."""
    data = noisy("PNG", 90, 90, chance.getrandbits(20)) if chance.random() < 0.7 else ARCHIVE
    encoded = chance.choice(
        [b64(data), base64.urlsafe_b64encode(data).decode(), base64.encodebytes(data).decode()]
    )
    frame = chance.choice(
        [
            '<h1>Old é</h1>\n<img alt="a" src="data:image/png;base64,%s"> after',
            "# Old 灯台\n\n![chart](data:image/png;base64,%s)\n",
            "Subject: Old\nContent-Transfer-Encoding: base64\n\n%s\n--boundary--\n",
        ]
    )
    return frame % encoded.strip(), encoded.strip(), data


CHANGES = {
    "edit": lambda chance, seen, marker: seen.replace("Old", "New"),
    "escape": lambda chance, seen, marker: json.dumps({"body": seen}),
    "escape slashes": lambda chance, seen, marker: json.dumps([seen]).replace("/", "\\/"),
    "quote": lambda chance, seen, marker: (
        chance.choice(["I saw %s there.", "%s", "'%s'", "x = '%s'"]) % marker
    ),
    "move": lambda chance, seen, marker: f"{marker}\n{seen.replace(marker, '')}",
    "lose a piece": lambda chance, seen, marker: seen.replace(
        marker, marker[: (at := chance.randrange(len(marker)))] + marker[at + chance.randint(1, 30) :]
    ),
    "change case": lambda chance, seen, marker: seen.replace(
        marker, chance.choice([marker.upper(), marker.title()])
    ),
}


@pytest.mark.parametrize("seed", range(3))
def test_a_call_is_refused_or_gains_just_the_base64_in_its_old_place(tmp_path, seed):
    chance, target, read = random.Random(seed), ["--", *scripted(tmp_path)], []
    with under(tmp_path, "openai", target=target) as gateway:
        for _ in range(10):
            sent, encoded, data = any_file_in_text(chance)
            is_json = chance.random() < 0.5
            seen = shown(gateway, json.dumps({"file": sent}).replace("/", "\\/") if is_json else sent)
            read.append((json.loads(seen)["file"] if is_json else seen, encoded, data))
        cut = shown(gateway, README)
        restored = check_changes(gateway, chance, read, cut)
    with under(tmp_path, "openai", target=target) as gateway:
        assert min(restored, check_changes(gateway, chance, read, cut)) >= 20


def check_changes(gateway, chance, read, cut):
    """How many calls reached the server."""
    done, count = [sending(gateway.folder, reply({"content": [text("done")]}))], 0
    expected = {}
    for name, change in CHANGES.items():
        for seen, encoded, data in read:
            [marker] = MARKER.findall(seen)
            content = change(chance, seen, marker)
            answer = gateway.ask("tools/call", {"name": "tool", "arguments": {"content": content}}, done)
            if answer["result"].get("isError"):
                assert name not in ("edit", "escape", "escape slashes"), words(answer["result"])
            else:
                expected[answer["id"]] = (name, content, seen, marker, encoded, data)
        content = change(chance, cut, *MARKER.findall(cut))
        answer = gateway.ask("tools/call", {"name": "tool", "arguments": {"content": content}}, done)
        assert answer["result"]["isError"], name
    for line in gateway.report()["received"]:
        if (message := json.loads(line)).get("method") == "tools/call" and "arguments" in message["params"]:
            name, content, seen, marker, encoded, data = expected.pop(message["id"])
            got = message["params"]["arguments"]["content"]
            if name.startswith("escape"):
                content, got = only_string_in(content), only_string_in(got)
            assert marker in content, (name, content)
            assert got in (content.replace(marker, encoded), content.replace(marker, b64(data))), name
            assert name in ("edit", "escape", "escape slashes")
            count += 1
    assert not expected
    return count


def only_string_in(json_text):
    value = json.loads(json_text)
    return value["body"] if isinstance(value, dict) else value[0]
