"""Markers, budgets and shapes in odd company: nested, crowded, beside data, or without a store."""

import base64
import io
import json
import struct
import zlib

import pytest
from PIL import Image

from tests.harness import Run, sending, stored_uris
from tests.media.model import blobs, call, pictures, read_stored, texts, under, words
from tests.samples import b64, blob, flat, image, noisy, pdf, text

BIG = b64(noisy("PNG", 100, 100))
ICON = b64(noisy("PNG", 40, 40))
READS = {"tools": {}, "resources": {}}


def prose(size, word="line"):
    return "".join(f"{word} {n} of some ordinary prose, and more of it.\n" for n in range(size // 30))[:size]


def link(uri, mime):
    return {"type": "resource_link", "uri": uri, "name": uri.rpartition("/")[2], "mimeType": mime}


def tool(**properties):
    return {"name": "tool", "inputSchema": {"type": "object", "properties": properties}}


def said(result):
    return len(words(result).encode())


def no_store(folder):
    (folder / "file").write_text("")
    return f"store.url={folder / 'file' / 'store'}"


def rtf(size):
    return (r"{\rtf1\ansi " + prose(size).replace("\n", r"\par ") + "}").encode()


def test_sampled_answer_gets_no_marker(tmp_path):
    page = f'<title>a</title><img src="data:image/png;base64,{BIG}">'
    params = {"messages": [{"role": "user", "content": text(page)}], "maxTokens": 9}
    ask = {"jsonrpc": "2.0", "id": "s", "method": "sampling/createMessage", "params": params}
    with under(tmp_path, "generic") as gateway:
        gateway.start("tools/call", {"name": "tool"}, [sending(tmp_path, ask)])
        seen = gateway.receive()["params"]["messages"][0]["content"]
        gateway.send(
            {"jsonrpc": "2.0", "id": "s", "result": {"role": "assistant", "model": "m", "content": seen}}
        )
        got = [json.loads(line) for line in gateway.report()["received"] if b'"assistant"' in line]
    assert got[0]["result"]["content"]["text"][:200] == page[:200]


def test_marker_inside_json_with_escaped_slashes(tmp_path):
    page = f'<img src="data:image/png;base64,{BIG}">'
    with under(tmp_path, "claude") as gateway:
        shown = texts(gateway.blocks(text(json.dumps({"html": page}).replace("/", "\\/"))))[0]
        written = call(gateway, {"html": json.loads(shown)["html"]})["html"]
    assert written[:60] == page[:60]


def test_default_refuses_its_own_marker_at_another_server(tmp_path):
    with Run(tmp_path, "limits.result_bytes=50000") as one, Run(tmp_path) as other:
        result = one.through({"content": [text("ok")], "structuredContent": {"content": prose(90_000)}})
        outcome = call(other, {"content": result["structuredContent"]["content"]})
    assert isinstance(outcome, str)


@pytest.mark.parametrize(("profile", "most"), [("claude", 50_000), ("opencode", 51_200)])
def test_added_text_does_not_push_the_servers_own_over_the_clients_limit(tmp_path, profile, most):
    resources = {"x://a.txt": [{"uri": "x://a.txt", "mimeType": "text/plain", "text": prose(35_000)}]}
    with under(tmp_path, profile, capabilities=READS, resources=resources) as gateway:
        assert said(gateway.blocks(text(prose(30_000, "own")), link("x://a.txt", "text/plain"))) <= most


def test_own_text_that_fitted_is_not_cut_for_a_linked_document(tmp_path):
    resources = {"x://a.rtf": [{"uri": "x://a.rtf", "mimeType": "application/rtf", "blob": b64(rtf(30_000))}]}
    own = prose(34_000, "own")
    with under(tmp_path, "openai", capabilities=READS, resources=resources) as gateway:
        assert len(texts(gateway.blocks(text(own), link("x://a.rtf", "application/rtf")))[0]) == len(own)


def test_added_picture_beside_long_structured_content(tmp_path):
    data = {"url": "a", "html": f'<img src="data:image/png;base64,{ICON}">' + prose(200_000)}
    with under(tmp_path, "claude") as gateway:
        result = gateway.through({"content": [text(json.dumps(data))], "structuredContent": data})
    size = said(result) + len(json.dumps(result.get("structuredContent")))
    assert not pictures(result) and size <= 64_000, size


@pytest.mark.parametrize(
    "block", [blob(b"a,b\nzebra,2\n", "text/csv"), link("https://example.invalid/z", "text/html")]
)
def test_generic_keeps_a_block_that_is_not_text_beside_structured_content(tmp_path, block):
    with under(tmp_path, "generic") as gateway:
        result = gateway.through({"content": [block], "structuredContent": {"ok": True}})
    assert "structuredContent" not in result or {each["type"] for each in result["content"]} != {"text"}


def test_crowd_of_bare_strings_is_valid_json(tmp_path):
    rows = [json.dumps({"row": n}) for n in range(2500)]
    with Run(tmp_path) as gateway:
        assert texts(gateway.blocks(*rows)) == rows


def test_crowd_of_links_for_an_old_revision(tmp_path):
    with Run(tmp_path, revision="2025-03-26") as gateway:
        got = gateway.blocks(*(link(f"x://f/{n}", "text/plain") for n in range(2500)))
    assert sum(each["type"] == "resource_link" for each in got) == 0


def test_crowd_of_rows_stays_within_text_bytes(tmp_path):
    with under(tmp_path, "openai") as gateway:
        assert said(gateway.blocks(*(text(prose(300, f"r{n}")) for n in range(3000)))) <= 47_900


@pytest.fixture
def files(tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "report.pdf").write_bytes(pdf())
    return f"files.folders={json.dumps([str(folder)])}"


@pytest.mark.parametrize(
    "arguments",
    [
        {"content": "/* reset */\nbody { margin: 0 }"},
        {"route": "/login?as=admin"},
        {"filename": "report.pdf"},
    ],
)
def test_arguments_without_a_reference_stay(tmp_path, files, arguments):
    upload = tool(
        content={"type": "string", "description": "The file's content, as text or base64"},
        filename={"type": "string", "description": "The name to give the base64 file"},
        route={"type": "string"},
    )
    with under(tmp_path, "claude", files, tools=[upload]) as gateway:
        assert call(gateway, arguments) == arguments


def test_empty_content_is_not_filled_past_the_limits(tmp_path):
    data = {"a": prose(6_000_000)}
    with under(tmp_path, "gemini") as gateway:
        result = gateway.through({"content": [], "structuredContent": data})
    assert (len(result["structuredContent"]["a"]), said(result) <= 36_000) == (len(data["a"]), True), said(
        result
    )


def test_no_store_and_a_link_to_long_text(tmp_path):
    resources = {"x://a.txt": [{"uri": "x://a.txt", "mimeType": "text/plain", "text": prose(600_000)}]}
    with under(tmp_path, "openai", no_store(tmp_path), capabilities=READS, resources=resources) as gateway:
        assert said(gateway.blocks(text("see"), link("x://a.txt", "text/plain"))) <= 47_900


def test_no_store_and_a_document(tmp_path):
    with under(tmp_path, "openai", no_store(tmp_path)) as gateway:
        got = gateway.blocks(blob(rtf(100_000), "application/rtf"))
    note = texts(got)[0]
    assert "read_stored" not in note and "takes its URI" not in note and "not kept" in note


def test_no_store_and_a_long_text_file(tmp_path):
    with under(tmp_path, "generic", no_store(tmp_path)) as gateway:
        got = gateway.blocks(blob(prose(211_000).encode(), "text/plain"))
    assert (texts(got)[-1], blobs(got)) == (prose(211_000), [])


def test_no_store_and_a_large_picture(tmp_path):
    with under(tmp_path, "claude", no_store(tmp_path)) as gateway:
        assert max(pictures(gateway.blocks(image(flat("PNG", 3000, 2000))))[0].size) <= 2000


def scan():
    Image.open(io.BytesIO(noisy("PNG", 300, 400))).convert("RGB").save(out := io.BytesIO(), "PDF")
    return out.getvalue()


def test_pdf_in_an_error_is_not_left_as_a_blob(tmp_path):
    with under(tmp_path, "gemini") as gateway:
        assert not len(
            blobs(gateway.through({"content": [blob(scan(), "application/pdf")], "isError": True}))
        )


def test_rtf_labelled_as_text_is_extracted(tmp_path):
    with under(tmp_path, "openai") as gateway:
        assert "\\par" not in words(gateway.blocks(blob(rtf(300), "text/rtf")))


def test_view_keeps_its_link(tmp_path):
    viewed = tool() | {"_meta": {"ui": {"resourceUri": "ui://v"}}}
    client = {"capabilities": {"extensions": {"io.modelcontextprotocol/ui": {}}}}
    sent = link("https://example.invalid/a.mp4", "video/mp4")
    with under(tmp_path, "openai", client=client, tools=[viewed]) as gateway:
        assert sent in gateway.blocks(sent)


def test_find_goes_on(tmp_path):
    with under(tmp_path, "openai") as gateway:
        uri = stored_uris(gateway.blocks(text(prose(200_000))))[0]
        assert "give a page to start from" in texts(read_stored(gateway, uri, find="prose"))[0]
        assert texts(read_stored(gateway, uri, find="prose", page=3))[1].startswith("[page 3]")


@pytest.mark.parametrize(
    ("codec", "label"), [("utf-16", "text/csv"), ("latin-1", "text/csv; charset=iso-8859-1")]
)
def test_original_in_another_charset_can_be_read(tmp_path, codec, label):
    with under(tmp_path, "openai") as gateway:
        uri = stored_uris(gateway.blocks(blob("name\nMüller, José\n".encode(codec), label)))[0]
        assert "Müller" in words(read_stored(gateway, uri))


def test_other_shapes(tmp_path):
    source = {"type": "text", "media_type": "text/plain", "data": "The grass is green."}
    shapes = {
        "unlabelled file": [{"type": "file", "data": b64(pdf())}],
        "pdf by url": [{"type": "pdf", "url": "https://example.invalid/a.pdf"}],
        "text document": [{"type": "document", "source": source}],
        "string": "hello",
        "one block": text("hello"),
    }
    with Run(tmp_path) as gateway:
        got = {name: gateway.through({"content": each})["content"] for name, each in shapes.items()}
    valid = ("text", "resource", "resource_link")
    wrong = {
        name: str(each)[:130]
        for name, each in got.items()
        if not isinstance(each, list) or each[0]["type"] not in valid or "an image" in words(each)
    }
    assert not wrong, json.dumps(wrong)


def test_picture_of_no_width(tmp_path):
    png = bytearray(flat("PNG"))
    png[16:20] = bytes(4)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    gif = bytearray(flat("GIF"))
    gif[6:8] = bytes(2)
    with under(tmp_path, "openai") as gateway:
        assert not [each for each in gateway.blocks(image(bytes(png))) if each["type"] == "image"]
        gateway.blocks(image(bytes(gif), "image/gif"))


def test_base64_of_chinese_text_is_lifted(tmp_path):
    body = base64.urlsafe_b64encode(("会议改到星期三下午。\n" * 1000).encode()).decode()
    with under(tmp_path, "claude") as gateway:
        assert any(
            "会议" in each
            for each in texts(gateway.blocks(text(json.dumps({"name": "a.txt", "data": body}))))
        )


def test_lift_off_leaves_a_picture_blob(tmp_path):
    with under(tmp_path, "gemini", "content.lift=false") as gateway:
        got = gateway.blocks(blob(flat("PNG", 64, 64), "image/png"))
    assert blobs(got) or pictures(got), words(got)


def test_servers_marker_inside_a_blob_is_plain_text(tmp_path):
    file = f"a [moved out: image/png, 30 kB; use read_stored on media-gateway://{'a' * 32} to read it] b"
    with under(tmp_path, "claude") as gateway:
        shown = texts(gateway.blocks(blob(file.encode(), "text/plain")))[1]
        assert call(gateway, {"content": shown}) == {"content": file}


def test_many_documents_stay_within_text_bytes(tmp_path):
    own = prose(3000, "own")
    with under(tmp_path, "openai") as gateway:
        got = gateway.blocks(
            text(own), *(blob(rtf(3000 + n), "application/rtf", f"x://{n}.rtf") for n in range(60))
        )
    assert (len(texts(got)[0]), said(got) <= 47_900) == (len(own), True)


def test_many_text_blobs_keep_their_names(tmp_path):
    sent = [blob(prose(300, f"f{n}").encode(), "text/plain", f"file:///src/file{n}.txt") for n in range(150)]
    with under(tmp_path, "openai") as gateway:
        got = texts(gateway.blocks(*sent))
        rest = gateway.read_back(*stored_uris(got)).decode()
    assert len("".join(got)) <= 36_000
    everything = "\n\n".join([*got, rest])
    assert all(f"file{n}.txt (text/plain, 300 bytes).\n\nf{n} 0 of" in everything for n in range(150))


def test_warning_goes_where_the_marker_is(tmp_path):
    page = f'<img src="data:image/png;base64,{BIG}">'
    messages = [{"role": "user", "content": text(page)}, {"role": "assistant", "content": text("Sure:")}]
    with under(tmp_path, "openai") as gateway:
        assert gateway.through({"messages": messages}, "prompts/get")["messages"][-1] == messages[-1]


def test_misspelt_file_name_is_refused(tmp_path, files):
    with under(tmp_path, "claude", files, tools=[tool(data={"type": "string", "format": "byte"})]) as gateway:
        assert isinstance(call(gateway, {"data": "reprot.pdf"}), str)


def test_nul_in_a_path(tmp_path, files):
    with under(tmp_path, "claude", files, tools=[tool(data={"type": "string", "format": "byte"})]) as gateway:
        gateway.ask("tools/call", {"name": "tool", "arguments": {"data": "~\0/a.txt"}})
        assert "internal error" not in gateway.log


def test_file_of_white_space_is_not_called_no_content(tmp_path):
    with under(tmp_path, "openai") as gateway:
        assert "no content" not in words(gateway.blocks(text("\n\n")))


def test_text_in_an_unnamed_charset_names_the_guess(tmp_path):
    with under(tmp_path, "openai") as gateway:
        note = words(gateway.blocks(blob("Zoë,1".encode("cp1252"), "text/csv")))
    assert "guessed to be cp1252" in note and "Zoë,1" in note
