"""What client profiles do so that the model gets a result's meaning."""

import json
import re

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from tests import documents
from tests.harness import GATEWAY, SHARED, bytes_of, options, reply, scripted, sending, stored_uris
from tests.media.model import CLIENT_PROFILES, MARKER, blobs, pictures, read_stored, texts, under, words
from tests.samples import MP3, SVG, WAV, audio, b64, blob, clip, encoded, flat, image, noisy, pdf, text, tone
from tests.schemas import assert_valid

SHOT, SMALL = noisy("PNG", 200, 200), noisy("PNG", 40, 40)
CSV = blob(b"name,count\nheron,12\n", "application/octet-stream")
ZIP = documents.zipped({"log.txt": "boot ok"})
SCHEMA = {"type": "object", "properties": {"result": {"type": "string"}}}
TOOLS = [
    {"name": "typed", "outputSchema": SCHEMA},
    {"name": "click", "inputSchema": {"properties": {"x": {}, "y": {}}}},
    {"name": "viewed", "_meta": {"ui": {"resourceUri": "ui://view"}}},
    {"name": "private", "_meta": {"ui": {"visibility": ["app"]}}},
]
RESOURCES = {
    "a:zip": [blob(ZIP, "application/zip", "a:zip")["resource"]],
    "a:long": [{"uri": "a:long", "text": "word " * 120_000}],
    "a:letter": [blob(documents.docx(["The otter is green."]), None, "a:letter")["resource"]],
}
SETUP = {"tools": TOOLS, "resources": RESOURCES, "capabilities": {"tools": {}, "resources": {}}}
APPS = {"capabilities": {"extensions": {"io.modelcontextprotocol/ui": {}}}}


@pytest.fixture(scope="module")
def gateways(tmp_path_factory):
    running = {}

    def of(profile):
        if profile not in running:
            running[profile] = under(tmp_path_factory.mktemp(profile), profile, **SETUP)
        return running[profile]

    yield of
    for gateway in running.values():
        gateway.__exit__(None)


@pytest.fixture(params=CLIENT_PROFILES)
def gateway(request, gateways):
    gateway = gateways(request.param)
    gateway.profile = request.param
    return gateway


def link(uri, **more):
    return {"type": "resource_link", "uri": uri, "name": "n", **more}


def test_beside_structured_content_claude_gets_all_text_as_resources(gateways):
    result = gateways("claude").through(
        {"content": [text("answer"), CSV, image(SVG)], "structuredContent": {"ms": 3}}
    )
    assert result["structuredContent"] == {"ms": 3}
    assert {block["type"] for block in result["content"]} == {"resource", "image"}
    assert all(each in words(result) for each in ("answer", "heron,12", "was converted"))


def test_in_an_error_claude_gets_all_text_as_text(gateways):
    embedded = {"type": "resource", "resource": {"uri": "a:b", "text": "trace"}}
    result = gateways("claude").through(
        {"content": [embedded], "structuredContent": {"code": 7}, "isError": True}
    )
    assert [block["text"] for block in result["content"]] == ["[Resource at a:b]\ntrace", '{"code": 7}']


def test_codex_gets_the_data_as_text_and_only_once(gateways):
    gateway = gateways("openai")
    result = gateway.through({"content": [text("answer"), image(SMALL)], "structuredContent": {"é": 3}})
    assert result == {"content": [text("answer"), image(SMALL), text('{"é": 3}')]}
    for said, data in (("a", {"result": "a"}), ('{"b":\n1}', {"b": 1})):
        result = gateway.through(
            {"content": [text(said), image(SMALL)], "structuredContent": data}, tool="typed"
        )
        assert result == {"content": [text(said), image(SMALL)]}
    long = gateway.through({"content": [text("short")], "structuredContent": {"rows": list(range(20_000))}})
    assert ("structuredContent" in long, len(MARKER.findall(texts(long)[1]))) == (False, 1)


def test_only_codex_keeps_output_schemas_under_openai(gateways, tmp_path):
    assert "outputSchema" not in gateways("openai").ask("tools/list")["result"]["tools"][0]
    with under(tmp_path, "openai", client={"clientInfo": {"name": "codex-mcp-client"}}, **SETUP) as codex:
        assert codex.ask("tools/list")["result"]["tools"][0] == TOOLS[0]


def test_a_script_in_code_mode_keeps_its_data(gateways):
    gateway, long = gateways("openai"), "word " * 20_000
    sent = {"content": [text(long)], "structuredContent": {"shot": b64(SHOT)}}
    params = {"name": "tool", "_meta": {"callId": "exec-1"}}
    result = gateway.ask("tools/call", params, [sending(gateway.folder, reply(sent))])["result"]
    assert (result["structuredContent"], texts(result)[0], len(pictures(result))) == (
        sent["structuredContent"],
        long,
        1,
    )
    assert gateway.read_back(*stored_uris(result)) == long.encode()


def test_a_result_with_neither_media_nor_notes_is_untouched(gateway):
    line = json.dumps(
        reply({"content": [text("a" * 900)], "structuredContent": {"b": "a" * 900}}), indent=0
    ).replace("\n", " ")
    id = gateway.start("tools/call", {"name": "typed"}, [sending(gateway.folder, line.encode())])
    assert gateway.line().decode() == line.replace('"$ID"', str(id))


def test_notes_name_a_tool_that_is_listed(gateway):
    name = gateway.ask("tools/list")["result"]["tools"][-1]["name"]
    assert f"call {name} on" in words(gateway.blocks(blob(b"a line\n" * 9000, "text/plain")))
    assert (name == "read_stored") == (gateway.profile in ("claude-desktop", "text-only"))


def test_two_servers_get_different_names_and_a_server_keeps_its_own(gateways, tmp_path):
    names = {gateways(each).ask("tools/list")["result"]["tools"][-1]["name"] for each in ("claude", "openai")}
    assert len(names) == 2
    with under(tmp_path, "claude-desktop", tools=[{"name": "read_stored"}]) as gateway:
        result = gateway.blocks(image(SVG), tool="read_stored")
        own, added = (tool["name"] for tool in gateway.ask("tools/list")["result"]["tools"])
        assert (own, added in words(result)) == ("read_stored", True)
        assert pictures(read_stored(gateway, *stored_uris(result)))


@pytest.mark.parametrize("profile", ["claude", "opencode"])
def test_what_a_client_handles_itself_passes(gateways, profile):
    long, report = text("some words\n" * 1_100_000), blob(documents.pdf(["a"], 9_000_000), "application/pdf")
    assert gateways(profile).blocks(long) == [long]
    assert gateways(profile).blocks(report)[0] == report


def test_a_link_is_inlined_only_if_the_model_can_use_it(gateway):
    result = gateway.blocks(link("a:zip"), link("a:long"), link("a:letter", title="Draft"))
    assert "a:zip" in json.dumps(result[0]) and "log.txt" not in words(result)
    assert all(each in words(result) for each in ("word word", "otter is green", "a:long", "Draft"))
    assert len(words(result)) <= (8000 if gateway.profile == "local" else 36_000)


def test_no_blob_leaves_that_the_client_cannot_use(gateway):
    files = [blob(ZIP, None), blob(clip(), None), blob(bytes(range(256)), "x/y"), blob(MP3, None)]
    result = gateway.blocks(*files)
    assert len(blobs(result)) == (4 if gateway.profile == "claude" else 0)
    assert "log.txt" in words(result)
    kept = [*map(bytes_of, blobs(result)), *map(gateway.read_back, stored_uris(result))]
    assert all(bytes_of(file) in kept for file in files)


@pytest.mark.parametrize("profile", ["openai", "opencode", "gemini"])
def test_a_link_that_stays_becomes_text_with_all_that_it_said(gateways, profile):
    said = {"title": "Q3", "description": "The report", "mimeType": "text/csv", "size": 77_000_123}
    [block] = gateways(profile).blocks(link("crm://7", **said))
    assert all(str(each) in block["text"] for each in ("crm://7", *said.values()))


@pytest.mark.parametrize("data", ["é,1\n".encode(), "é,1\n".encode("utf-8-sig"), "é,1\n".encode("utf-16")])
@pytest.mark.parametrize("label", ["application/octet-stream", "application/vnd.ms-excel", None])
def test_bytes_that_are_text_are_text(gateways, data, label):
    result = gateways("gemini").blocks(blob(data, label))
    assert (texts(result)[1], "file:///sample" in texts(result)[0]) == ("é,1\n", True)
    assert data in ["é,1\n".encode(), *map(gateways("gemini").read_back, stored_uris(result))]


def test_under_text_only_an_embedded_text_names_its_uri(gateways):
    [block] = gateways("text-only").blocks({"type": "resource", "resource": {"uri": "a:b", "text": "# Hi"}})
    assert block["text"] == "[Resource at a:b]\n# Hi"


def test_an_app_only_tool_gets_lossless_repairs_only(gateway):
    content = [text(b64(SHOT)), image(SVG, "image/svg+xml"), text(""), link("a:long")]
    assert gateway.blocks(*content, image(SHOT, "jpg"), tool="private") == [*content, image(SHOT)]


def test_what_a_view_reads_stays_only_for_a_client_with_views(gateways, tmp_path):
    sent = {"content": [text(b64(SHOT))], "structuredContent": {"shot": b64(SHOT)}}
    page = {"type": "resource", "resource": {"uri": "ui://view", "text": "<p>" * 500_000}}
    with under(tmp_path, "claude-desktop", client=APPS, **SETUP) as apps:
        assert apps.through(sent, tool="viewed") == sent | {"content": [*sent["content"], image(SHOT)]}
        assert apps.blocks(page) == [page]
    assert b64(SHOT) not in json.dumps(
        gateways("claude-desktop").through(sent, tool="viewed")["structuredContent"]
    )


@pytest.mark.parametrize(
    ("profile", "size", "width"),
    [
        ("claude", (3840, 2160), 2000),
        ("claude-desktop", (3840, 2160), 2000),
        ("opencode", (3840, 2160), 2000),
        ("openai", (3840, 2160), 3840),
        ("openai", (5000, 5000), 3162),
        ("gemini", (7000, 3000), 7000),
    ],
)
def test_only_what_would_be_scaled_or_refused_is_scaled_and_with_its_factor(gateways, profile, size, width):
    result = gateways(profile).blocks(image(flat("PNG", *size)))
    factor = re.search(r"x and y by ([\d.]+)", words(result))
    assert pictures(result)[0].width == width
    assert float(factor[1] if factor else 1) * width == pytest.approx(size[0], abs=0.5)


def test_under_claude_a_picture_is_at_most_a_million_bytes(gateways):
    assert len(gateways("claude").blocks(image(noisy("PNG", 900, 900)))[0]["data"]) <= 1_000_000


def test_a_picture_in_an_error_is_linked_unless_the_client_takes_it(gateway):
    result = gateway.through({"content": [image(SHOT), text(b64(noisy("PNG", 99, 99)))], "isError": True})
    assert len(pictures(result)) == (2 if gateway.profile == "openai" else 0)
    assert gateway.profile == "openai" or SHOT in map(gateway.read_back, stored_uris(result))


def test_a_tiny_picture_grows_and_a_damaged_one_does_not_leave(gateways):
    assert min(pictures(gateways("claude").blocks(image(flat("PNG", 16, 14))))[0].size) >= 32
    damaged = SHOT[:9000] + bytes(500) + SHOT[9500:]
    [note] = gateways("claude").blocks(image(damaged))
    assert gateways("claude").read_back(*stored_uris(note)) == damaged


def test_max_edge_holds_for_an_accepted_type_without_a_readable_header(tmp_path):
    with under(
        tmp_path, "default", 'images.formats=["image/png", "image/tiff"]', "images.max_edge=50"
    ) as gateway:
        small = image(flat("TIFF"), "image/tiff")
        assert gateway.blocks(small) == [small]
        assert pictures(gateway.blocks(image(flat("TIFF", 100, 60))))[0].size == (50, 30)


@pytest.mark.parametrize(
    ("arrives", "leaves"),
    [
        ({"type": "text"}, text("")),
        ({"type": "text", "text": None}, text("")),
        ({"type": "text", "data": "a"}, text("a")),
        ({"type": "text", "text": {"a": 1}}, text('{"a": 1}')),
        ({"type": "json", "json": [1]}, text("[1]")),
        ({"text": "a"}, text("a")),
        ("a", text("a")),
    ],
)
@pytest.mark.parametrize("profile", ["default", "repair"])
def test_text_becomes_the_block_that_was_meant(gateways, profile, arrives, leaves):
    assert gateways(profile).blocks(arrives) == [leaves]


@pytest.mark.parametrize("kind", ["pdf", "document", "file"])
def test_a_file_becomes_the_block_that_was_meant(gateways, kind):
    [block] = gateways("repair").blocks({"type": kind, "data": b64(pdf()), "mimeType": "application/pdf"})
    assert (block["type"], bytes_of(block)) == ("resource", pdf())


def test_nothing_empty_leaves(gateway):
    assert gateway.blocks(text(""), text("a"), text(" \n")) == [text("a")]
    assert all(texts(gateway.blocks({"type": "text"}))) and texts(gateway.blocks())
    data = {"rows": [1, 2]}
    assert gateway.through({"content": [], "structuredContent": data}) == {
        "content": [text(json.dumps(data))],
        "structuredContent": data,
    }


def test_settings_combine(tmp_path):
    settings = (
        "images.transcode=false",
        "images.max_edge=100",
        "audio.transcode=true",
        'audio.formats=["audio/mpeg"]',
    )
    with under(tmp_path, "default", *settings, **SETUP) as gateway:
        assert gateway.blocks(large := image(flat("PNG", 200, 200))) == [large]
        assert gateway.blocks(blob(WAV, "audio/wav"))[0]["resource"]["mimeType"] == "audio/mpeg"


def test_an_argument_that_does_not_apply_is_an_error(gateways):
    gateway = gateways("gemini")
    pages = [Image.new("RGB", (40, 40), colour) for colour in ("red", "blue")]
    [uri] = stored_uris(
        gateway.blocks(image(encoded(pages[0], "TIFF", save_all=True, append_images=pages[1:])))
    )
    assert pictures(read_stored(gateway, uri, show=2))[0].convert("RGB").getpixel((5, 5)) == (0, 0, 255)
    for wrong in ({"page": 2}, {"seconds": 1}, {"show": 3}, {"pages": 1}):
        assert read_stored(gateway, uri, **wrong)["isError"]
    assert "show" in words(read_stored(gateway, uri, page=2))


@pytest.mark.parametrize("profile", ["default", "claude", "claude-desktop", "openai"])
def test_observe_logs_the_kinds_that_enforce_does(tmp_path, profile):
    results = [
        {
            "content": [
                image(SVG),
                image(SHOT[:900]),
                image(flat("PNG", 300, 9000)),
                audio(tone("flac", "flac")),
            ]
        },
        {
            "content": [text(b64(SHOT)), CSV, link("a:letter"), link("a:zip")],
            "structuredContent": {"a": b64(SHOT)},
        },
        {"content": [text("word " * 250_000), blob(clip(), None), text("")]},
        {"content": [], "structuredContent": {"rows": list(range(200_000))}},
    ]
    kinds = {}
    for mode in ("observe", "enforce"):
        (folder := tmp_path / mode).mkdir()
        with under(folder, profile, f"mode={mode}", "limits.result_bytes=1000000", **SETUP) as gateway:
            unchanged = [gateway.through(each) == each for each in results]
        kinds[mode] = sorted(re.findall(r"kind=(\w+)", gateway.log))
        assert (unchanged == [True] * 4) == (mode == "observe") == (not (folder / "store").exists())
    assert kinds["observe"] == kinds["enforce"] != []


@pytest.mark.skipif(not (SHARED / "cases").is_dir(), reason="the cases are not at hand")
def test_reported_cases_leave_valid(gateways):
    for file in sorted((SHARED / "cases").iterdir()):
        case = json.loads(file.read_bytes())
        result = gateways(case["profile"]).through(case["server"]["result"])
        assert_valid(result, "2025-11-25", "CallToolResult")
        assert result["content"] and all(texts(result)), file.name


@pytest.mark.anyio
async def test_the_sdks_client_takes_a_result_whose_data_has_become_text(tmp_path):
    sent = reply({"content": [text("a"), image(SHOT)], "structuredContent": {"result": "b"}})
    tools = [TOOLS[0] | {"inputSchema": {"type": "object"}}]
    server = scripted(tmp_path, tools=tools, scripts={"typed": [sending(tmp_path, sent)]})
    words = [*GATEWAY[1:], "run", *options(tmp_path, "--profile=openai"), "--", *server]
    async with Client(StdioServerParameters(command=GATEWAY[0], args=words)) as client:
        result = await client.call_tool("typed")
    assert (result.structured_content, result.content[-1].text) == (None, '{"result": "b"}')
