"""Fitting results into their limit, and reading back what was taken out."""

import json
import random
import re
import stat
import sys
from pathlib import Path

import jsonschema
import pytest

from tests.harness import REVISIONS, Run, bytes_of, reply, sending, stored_uris
from tests.samples import MP3, audio, b64, blob, flat, image, noisy, opened, pdf, text
from tests.schemas import assert_valid

LIMIT = 100_000
PDF = "application/pdf"


def schema_of(string):
    return {"type": "object", "properties": {"body": {"type": "string", **string}}, "required": ["body"]}


TOOLS = [
    {"name": "pattern", "outputSchema": schema_of({"pattern": "^[a-z]*$"})},
    {"name": "foreign pattern", "outputSchema": schema_of({"pattern": "^\\p{L}*$|^$"})},
    {"name": "format", "outputSchema": schema_of({"format": "byte"})},
    {"name": "strict", "outputSchema": schema_of({"pattern": "^[a-z]+$"})},
]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    limits = (f"limits.result_bytes={LIMIT}", f"limits.read_bytes={LIMIT}", "links.tool=true")
    with Run(tmp_path_factory.mktemp("limits"), *limits, tools=TOOLS) as gateway:
        yield gateway


def fitted(gateway, result, **how):
    result = gateway.through(result, **how)
    assert len(gateway.last_line) <= LIMIT
    return result


def read_stored(gateway, **arguments):
    return gateway.ask("tools/call", {"name": "read_stored", "arguments": arguments})["result"]


def test_only_the_largest_block_becomes_a_link(gateway):
    small, large = blob(pdf(50_000), PDF), blob(pdf(90_000), "x/y", "file:///docs/My%20Report.pdf")
    kept, link, note = fitted(gateway, {"content": [small, large | {"annotations": {"priority": 1}}]})[
        "content"
    ]
    assert kept == small
    assert link == {
        "type": "resource_link",
        "uri": link["uri"],
        "name": "My Report.pdf",
        "mimeType": PDF,
        "size": 90_000,
        "annotations": {"priority": 1},
    }
    assert link["uri"] in note["text"]
    path = Path(re.search(r"Local file \(read-only\): (.*)", note["text"])[1])
    assert path.suffix == ".pdf"
    assert path.read_bytes() == gateway.read_back(link["uri"]) == pdf(90_000)
    if sys.platform != "win32":
        assert [stat.S_IMODE(each.stat().st_mode) for each in (path, *path.parents[:2])] == [
            0o400,
            0o700,
            0o700,
        ]


def test_text_keeps_a_preview_and_pages_never_split_a_character(gateway):
    whole = "".join(random.Random(1).choices('aé€😀"\n', k=90_000))
    link, note = fitted(gateway, {"content": [text(whole)]})["content"]
    assert whole[:100] in note["text"]
    assert gateway.read_back(link["uri"]) == whole.encode()
    count = int(
        re.search(r"of (\d+)", read_stored(gateway, uri=link["uri"], page=1)["content"][0]["text"])[1]
    )
    pages = [read_stored(gateway, uri=link["uri"], page=page + 1) for page in range(count + 1)]
    assert "".join(page["content"][1]["text"] for page in pages[:-1]) == whole
    assert pages[-1]["isError"]


def test_a_copy_goes_before_its_block(gateway):
    block = image(noisy("PNG", 150, 150))
    other = "o" * 2000
    result = fitted(gateway, {"content": [block], "structuredContent": {"copy": block, "other": other}})
    assert result["content"][0] == block
    assert result["structuredContent"]["other"] == other
    assert gateway.read_back(*stored_uris(result["structuredContent"])) == bytes_of(block)


def test_structured_content_is_not_given_up_in_vain(gateway):
    structured = {"body": "o" * 20_000}
    result = fitted(gateway, {"content": [blob(pdf(200_000), PDF)], "structuredContent": structured})
    assert result["structuredContent"] == structured


@pytest.mark.parametrize("tool", ["pattern", "format"])
def test_a_string_is_emptied_where_the_schema_refuses_a_marker(gateway, tool):
    result = fitted(gateway, {"content": [], "structuredContent": {"body": "a" * 200_000}}, tool=tool)
    assert result["structuredContent"] == {"body": ""}
    assert gateway.read_back(*stored_uris(result["content"])) == b"a" * 200_000


@pytest.mark.parametrize(
    ("tool", "structured"),
    [
        ("strict", {"body": "a" * 200_000}),
        ("foreign pattern", {"body": "a" * 200_000}),
        ("tool", {"rows": list(range(50_000))}),
    ],
)
def test_when_nothing_valid_fits_the_whole_result_is_stored(gateway, tool, structured):
    whole = {"content": [text("done")], "structuredContent": structured, "_meta": {"a": 1}}
    result = fitted(gateway, whole, tool=tool)
    assert (result["isError"], result["_meta"], "structuredContent" in result) == (True, {"a": 1}, False)
    assert "succeeded" in result["content"][0]["text"]
    assert json.loads(gateway.read_back(*stored_uris(result))) == whole


def test_pictures_share_the_budget_and_small_ones_are_left_alone(gateway):
    small, large = image(noisy("PNG", 40, 40)), [image(noisy("PNG", 300, 300, seed)) for seed in (1, 2)]
    content = fitted(gateway, {"content": [small, *large]})["content"]
    assert [block["type"] for block in content] == ["image", "image", "text", "image", "text"]
    assert content[0] == small
    assert [gateway.read_back(uri) for uri in stored_uris(content)] == list(map(bytes_of, large))


@pytest.mark.parametrize(
    "block", [{"type": "video", "data": "v" * 200_000}, text("a") | {"_meta": {"a": "v" * 200_000}}]
)
def test_any_large_block_costs_only_itself(gateway, block):
    kept, link, _ = fitted(gateway, {"content": [text("summary"), block]})["content"]
    assert (kept, json.loads(gateway.read_back(link["uri"]))) == (text("summary"), block)


def test_many_medium_blocks_lose_only_some(gateway):
    blocks = [text(f"{number} " + "x" * 2600) for number in range(42)]
    content = fitted(gateway, {"content": blocks})["content"]
    assert sum(block in content for block in blocks) >= 32


def test_deep_structured_content_is_answered(gateway):
    for depth in (100, *range(960, 1000, 3)):
        deep = b'{"a":' * depth + b'"%b"' % (b"x " * LIMIT) + b"}" * depth
        line = b'{"jsonrpc":"2.0","id":"$ID","result":{"content":[],"structuredContent":%b}}' % deep
        gateway.ask("tools/call", script=[sending(gateway.folder, line)])
        assert len(gateway.last_line) <= LIMIT


def test_a_prompt_is_fitted(gateway):
    messages = [{"role": "user", "content": blob(pdf(200_000), PDF)}]
    result = fitted(gateway, {"messages": messages}, method="prompts/get")
    assert [each["content"]["type"] for each in result["messages"]] == ["resource_link", "text"]


def test_a_read_that_cannot_fit_says_how_to_page(gateway):
    script = [sending(gateway.folder, reply({"contents": [blob(pdf(200_000), PDF)["resource"]]}))]
    error = gateway.ask("resources/read", {"uri": "file:///sample"}, script)["error"]
    assert error["data"]["size"] == 200_000
    assert gateway.read_back(error["data"]["uri"]) == pdf(200_000)


def test_ranges(gateway):
    [uri] = stored_uris(gateway.blocks(blob(data := pdf(200_000), PDF)))
    assert gateway.read_back(f"{uri}?length=7&offset=5") == data[5:12]
    assert (
        gateway.read_back(f"{uri}?offset=199990")
        == gateway.read_back(f"{uri}/?offset=199990&length=99")
        == data[-10:]
    )
    assert gateway.read_back(f"{uri}?offset=200000") == b""
    for query in (
        "offset=200001",
        "offset=-1",
        "length=x",
        "offset=1&offset=2",
        "start=1",
        "offset=" + "9" * 5000,
    ):
        assert gateway.ask("resources/read", {"uri": f"{uri}?{query}"})["error"]["code"] == -32602
    for id in ("", "../../secret", "z" * 32):
        assert (
            "Malformed URI"
            in gateway.ask("resources/read", {"uri": f"media-gateway://{id}"})["error"]["message"]
        )


def test_read_stored_zooms_in_and_describes_the_rest(gateway):
    picture, document = stored_uris(gateway.blocks(image(flat("BMP", 2500, 300)), blob(pdf(200_000), PDF)))
    region = {"x": 2400, "y": 0, "width": 500, "height": 50}
    assert opened(read_stored(gateway, uri=picture, region=region)["content"][0]).size == (100, 50)
    assert opened(read_stored(gateway, uri=picture, tile=1)["content"][0]).height == 300
    about = read_stored(gateway, uri=document)["content"][0]["text"]
    assert (PDF in about, "read_stored" in about) == (True, False)
    [table] = stored_uris(gateway.blocks(blob(b"a,b\n" * 40_000, "application/octet-stream")))
    assert read_stored(gateway, uri=table)["content"][1]["text"].startswith("a,b")
    for wrong in ({"uri": picture, "tile": 9}, {"uri": picture, "page": 0}, {"uri": "x"}, {}):
        assert read_stored(gateway, **wrong)["isError"]
    assert gateway.ask("tools/list")["result"]["tools"][-1]["name"] == "read_stored"


def test_capabilities_are_added_only_where_they_may_be_used(tmp_path):
    with Run(tmp_path, "links.tool=true", capabilities={}) as gateway:
        assert gateway.hello["capabilities"] == {"resources": {}, "tools": {}}
        assert gateway.ask("resources/list")["result"] == {"resources": []}
        assert [tool["name"] for tool in gateway.ask("tools/list")["result"]["tools"]] == ["read_stored"]
    with Run(tmp_path, "--profile=repair", capabilities={}) as gateway:
        assert gateway.hello["capabilities"] == {}


def test_link_types_and_text_style(tmp_path):
    words = {"type": "resource", "resource": {"uri": "a:b", "mimeType": "application/json", "text": "{}"}}
    with Run(tmp_path, 'content.link_types=["audio/*", "application/*"]', "links.style=text") as gateway:
        note, kept = gateway.blocks(audio(MP3), words)
        assert (note["type"], kept) == ("text", words)
        assert gateway.blocks(image("https://example.com/a"))[0]["type"] == "text"
        assert gateway.read_back(*stored_uris(note)) == MP3


def random_block(chance, limit):
    size = chance.choice([20, 300, limit // 7, limit // 2, limit * 2])
    seed = chance.getrandbits(30)
    side = int((size / 3) ** 0.5) + 1
    words = "".join(random.Random(seed).choices('ab é😀"\\\n', k=size))
    return chance.choice(
        [
            lambda: text(words),
            lambda: blob(pdf(size, seed), PDF),
            lambda: {"type": "resource", "resource": {"uri": "a:b", "text": words}},
            lambda: image(noisy("PNG", side, side, seed)),
            lambda: audio(b"\x01\x02" + random.Random(seed).randbytes(size), "audio/L16;rate=8000"),
        ]
    )()


@pytest.mark.parametrize("seed", range(10))
def test_any_result_fits_is_valid_and_loses_nothing(tmp_path, seed):
    chance = random.Random(seed)
    revision, limit = REVISIONS[seed % 5], chance.choice([3000, 8000, 40_000, 150_000])
    schema = {
        "type": "object",
        "additionalProperties": {"type": "string", "pattern": "^[^[]*$" if seed % 2 else ""},
    }
    tools = [{"name": "tool", "outputSchema": schema}]
    with Run(tmp_path, f"limits.result_bytes={limit}", revision=revision, tools=tools) as gateway:
        for _ in range(12):
            blocks = [random_block(chance, limit) for _ in range(chance.randint(1, 6))]
            strings = [each.get("text", each.get("data", "")) for each in blocks] + [
                "z" * chance.randint(1, limit)
            ]
            structured = {str(key): each for key, each in enumerate(strings) if chance.random() < 0.3}
            whole = {"content": blocks, "structuredContent": structured, "resultType": "complete"}
            result = gateway.through(whole)
            assert len(gateway.last_line) <= limit
            assert_valid(result, revision, "CallToolResult")
            stored = [gateway.read_back(uri) for uri in stored_uris(result)]
            if result.get("isError"):
                assert list(map(json.loads, stored)) == [whole]
                continue
            jsonschema.validate(result["structuredContent"], schema)
            present = [bytes_of(block) for block in result["content"] if block["type"] != "resource_link"]
            for block in blocks:
                assert bytes_of(block) in (present if len(json.dumps(block)) < 900 else present + stored)
            for key, string in structured.items():
                kept = [result["structuredContent"][key], *map(b64, stored)]
                assert string in kept or string.encode() in stored
