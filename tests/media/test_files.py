"""Files into tools, and files that a server leaves on disk."""

import base64
import json
import os
import random
import sys
import threading

import pytest

from mcp_media_gateway.system.confined import open_below
from tests import documents
from tests.harness import Serve, reply, request, sending, stored_uris
from tests.media.model import call, pictures, under, words
from tests.protocol.test_parsers import any_json
from tests.samples import b64, blob, noisy, text

DATA = bytes(range(256)) * 300
SHOT = noisy("PNG", 50, 50)
STRING = {"type": "string"}
PROPERTIES = {
    "encoded": STRING | {"contentEncoding": "base64"},
    "formatted": {"anyOf": [STRING | {"format": "byte"}, {"type": "null"}]},
    "imageBase64": STRING,
    "described": STRING | {"description": "The Base-64 content"},
    "raw": STRING | {"description": "URL-safe base64"},
    "either": STRING | {"description": "A file path, or base64"},
    "parts": {"type": "array", "items": {"$ref": "#/$defs/Part"}},
    "many": {"type": "array", "items": STRING, "description": "Files in base64"},
    "title": STRING | {"description": "Plain text, not base64"},
    "mode": {"enum": ["base64", "utf8"], "description": "base64 or utf8"},
}
PART = {"properties": {"body": STRING | {"format": "base64", "pattern": "^[A-Za-z0-9+/=]*$"}, "name": STRING}}
TOOLS = [
    {"name": "tool", "inputSchema": {"type": "object", "properties": PROPERTIES, "$defs": {"Part": PART}}}
]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links and pipes")


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name in ("out", "out/.git", "out-2", "OUT"):
        (folder / name).mkdir(exist_ok=True)
    (folder / "out/my file.bin").write_bytes(DATA)
    for name in ("secret.png", "out/.env", "out/.git/a.png", "out-2/a.png"):
        (folder / name).write_bytes(SHOT)
    with under(
        folder, "openai", f"files.folders={folder / 'out'}", "files.max_bytes=200000", tools=TOOLS
    ) as gateway:
        gateway.out = folder / "out"
        yield gateway


@pytest.fixture(scope="module")
def uri(gateway):
    """From another server, which shares the store."""
    with under(gateway.folder, "gemini") as other:
        return stored_uris(other.blocks(blob(DATA, "x/y")))[0]


def test_a_bare_uri_becomes_content_only_where_base64_is_asked_for(gateway, uri):
    for name in ("encoded", "formatted", "imageBase64", "described", "either"):
        assert call(gateway, {name: uri}) == {name: b64(DATA)}
    assert call(gateway, {"raw": uri}) == {"raw": base64.urlsafe_b64encode(DATA).decode()}
    assert call(gateway, {"parts": [{"body": uri, "name": uri}], "many": [uri]}) == {
        "parts": [{"body": b64(DATA), "name": uri}],
        "many": [b64(DATA)],
    }
    assert call(gateway, plain := {"title": uri, "mode": uri, "other": [uri]}) == plain
    assert "kind=substitute" in gateway.log and uri not in gateway.log


def test_a_form_applies_anywhere(gateway, uri):
    assert call(gateway, {"a": [{"b": f"{uri}?as=base64"}], "title": f'<img src="{uri}?as=data-uri">'}) == {
        "a": [{"b": b64(DATA)}],
        "title": f'<img src="data:x/y;base64,{b64(DATA)}">',
    }
    (gateway.out / "a.txt").write_bytes("é\r\n".encode())
    assert call(gateway, {"title": f"{gateway.out / 'a.txt'}?as=text"}) == {"title": "é\r\n"}


def test_references_that_follow_each_other_without_a_space(gateway, uri):
    assert call(gateway, {"title": f"{uri}?as=base64,{uri}?as=base64"}) == {
        "title": f"{b64(DATA)},{b64(DATA)}"
    }


def test_a_reference_that_cannot_be_resolved_refuses_the_call(gateway, uri):
    assert "expired" in call(gateway, {"encoded": uri[:-32] + "0" * 32})
    assert "files.max_bytes" in call(gateway, {"many": [uri] * 3})
    assert "not text in a known charset" in call(gateway, {"title": f"{uri}?as=text"})
    assert "?as= takes" in call(gateway, {"title": f"{uri}?as=hex"})


def test_the_model_is_told_in_just_those_parameters(gateway):
    schema = gateway.ask("tools/list")["result"]["tools"][0]["inputSchema"]
    told = {
        name
        for name, each in schema["properties"].items()
        if "media-gateway://" in each.get("description", "")
    }
    assert told == PROPERTIES.keys() - {"parts", "title", "mode"}
    assert schema["properties"]["described"]["description"].startswith("The Base-64 content. In place of")
    assert schema["$defs"]["Part"]["properties"]["name"] == STRING
    assert "media-gateway://" in schema["$defs"]["Part"]["properties"]["body"]["pattern"]


def test_a_path_inside_the_folders_works_the_same_way(gateway):
    path = gateway.out / "my file.bin"
    for name in (str(path), path.as_uri(), "my file.bin"):
        assert call(gateway, {"encoded": name}) == {"encoded": b64(DATA)}
    assert call(gateway, plain := {"either": str(path), "title": str(path), "encoded": "/9j/4AAQ"}) == plain
    assert call(gateway, {"either": f"{path}?as=base64"}) == {"either": b64(DATA)}


@pytest.mark.parametrize(
    "name", ["../secret.png", "../out-2/a.png", ".env", ".git/a.png", "missing.png", "%2e%2e/secret.png", "."]
)
def test_nothing_else_is_opened(gateway, name):
    for each in (
        f"{gateway.out}/{name}",
        f"{gateway.out.as_uri()}/{name}",
        f"{gateway.out}/{name}?as=base64",
    ):
        assert "cannot be used" in call(gateway, {"encoded": each})


def test_another_letter_case_is_another_folder(gateway):
    if (gateway.folder / "OUT").samefile(gateway.out):
        pytest.skip("this file system takes them for one folder")
    (gateway.folder / "OUT/a.png").write_bytes(SHOT)
    assert "outside" in call(gateway, {"encoded": str(gateway.folder / "OUT/a.png")})


@posix
def test_links_lead_nowhere_else_and_only_regular_files_open(gateway):
    (gateway.out / "link.png").symlink_to(gateway.folder / "secret.png")
    (gateway.out / "up").symlink_to(gateway.folder)
    (gateway.out / "inner.bin").symlink_to(gateway.out / "my file.bin")
    os.mkfifo(gateway.out / "pipe.png")
    for name, cause in (("link.png", "outside"), ("up/secret.png", "outside"), ("pipe.png", "regular")):
        assert cause in call(gateway, {"encoded": str(gateway.out / name)})
    assert call(gateway, {"encoded": str(gateway.out / "inner.bin")}) == {"encoded": b64(DATA)}


@posix
def test_a_swap_after_the_check_opens_nothing_outside(tmp_path):
    for folder, content in (("root/real", b"inside"), ("other", b"outside")):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a").write_bytes(content)
    (tmp_path / "root/link").symlink_to(tmp_path / "other")

    def swap():
        for name in ("real", "link") * 3000:
            (tmp_path / "root" / name).rename(tmp_path / "root/it")
            (tmp_path / "root/it").rename(tmp_path / "root" / name)

    (swapping := threading.Thread(target=swap)).start()
    read = set()
    while swapping.is_alive():
        try:
            with open_below(tmp_path / "root", ("it", "a")) as file:
                read.add(file.read())
        except (OSError, ValueError):
            read.add(None)
    assert read <= {b"inside", None}
    with pytest.raises(ValueError, match="regular"):
        open_below(tmp_path / "root", ("link", "a"))


def writing(gateway, files, said):
    """The result of a call during which the server writes these files."""
    script = [["save", [str(path), b64(data)]] for path, data in files.items()]
    script.append(sending(gateway.folder, reply({"content": [text(said)]})))
    return gateway.ask("tools/call", {"name": "tool"}, script)["result"]["content"]


@pytest.mark.parametrize(
    "said",
    [
        "Saved to {out}/my shot.png.",
        "- [Screenshot](my shot.png)",
        '{{"path": "{out}/my shot.png"}}',
        "{uri}, done",
    ],
)
def test_a_file_that_was_just_written_and_is_named_is_attached(gateway, said):
    path = gateway.out / "my shot.png"
    said = said.format(out=gateway.out.as_posix(), uri=path.as_uri())
    result = writing(gateway, {path: SHOT}, said)
    assert (result[0], [each.size for each in pictures(result)]) == (text(said), [(50, 50)])


def test_a_name_with_any_letters_is_found_at_the_end_of_a_long_text(gateway):
    path = gateway.out / "größe.png"
    assert len(pictures(writing(gateway, {path: SHOT}, "working\n" * 40_000 + f'Saved to "{path}"'))) == 1


def test_a_document_is_attached_and_four_files_at_most(gateway):
    files = {gateway.out / "page.pdf": documents.pdf(["The heron is blue."])}
    files |= {gateway.out / f"{seed}.png": noisy("PNG", 50, 50, seed) for seed in range(5)}
    result = writing(gateway, files, " and ".join(map(str, files)))
    assert ("heron is blue" in words(result), len(pictures(result))) == (True, 3)


def test_nothing_else_is_attached(gateway):
    (old := gateway.out / "old.png").write_bytes(SHOT)
    os.utime(old, (1e9, 1e9))
    new = {
        gateway.folder / "secret.png": SHOT,
        gateway.out / ".hidden.png": SHOT,
        gateway.out / "a.zip": documents.zipped({"a": "b"}),
        gateway.out / "a.txt": b"words",
    }
    said = "\n".join(map(str, [old, *new, f"{gateway.out}/../secret.png"]))
    assert writing(gateway, new | {gateway.out / "unnamed.png": SHOT}, said) == [text(said)]


def test_a_download_in_a_hidden_folder_is_attached_but_cannot_be_uploaded(gateway):
    (gateway.out / ".playwright-mcp").mkdir()
    path, archive = gateway.out / ".playwright-mcp/shot.png", gateway.out / ".playwright-mcp/keys.zip"
    files = {path: SHOT, archive: documents.zipped({"key": "secret"})}
    result = writing(gateway, files, f"Downloaded {path} and {archive}")
    assert (len(pictures(result)), "secret" in words(result)) == (1, False)
    assert "no picture, recording, video or document" in gateway.log and "keys.zip" not in gateway.log
    assert "hidden" in call(gateway, {"encoded": str(path)})


def test_neither_a_remote_server_nor_one_without_folders_opens_a_file(gateway, tmp_path):
    said = str(path := gateway.out / "new.png")
    with under(tmp_path, "openai", tools=TOOLS) as local:
        assert writing(local, {path: SHOT}, said) == [text(said)]
        assert call(local, plain := {"encoded": f"{said}?as=base64"}) == plain
    with (
        Serve(tmp_path, "--profile=repair") as server,
        under(tmp_path, "openai", f"files.folders={gateway.out}", target=[server.url]) as remote,
    ):
        assert writing(remote, {path: SHOT}, said) == [text(said)]


@pytest.mark.parametrize("settings", [("repair",), ("openai", "mode=observe")])
def test_repair_and_observe_change_no_argument(gateway, uri, settings):
    with under(gateway.folder, *settings, f"files.folders={gateway.out}", tools=TOOLS) as other:
        plain = {
            "encoded": uri,
            "described": str(gateway.out / "my file.bin"),
            "many": [uri[:-32] + "0" * 32],
        }
        assert call(other, plain) == plain


def test_arguments_without_a_reference_leave_byte_for_byte(gateway):
    chance = random.Random(0)
    near = [
        "media-gateway: a proxy",
        "a?as=b",
        "the tenant moved out: 2024-03-01",
        b64(SHOT),
        "/9j/4AAQ",
        "https://a.test/b?as=text",
    ]
    script, lines = [sending(gateway.folder, reply({"content": [text("done")]}))], []
    for id in range(1000, 1150):
        arguments = {chance.choice([*PROPERTIES, "x"]): chance.choice([*near, near, "ANY"]) for _ in range(3)}
        line = json.dumps(
            request(id, "tools/call", {"name": "tool", "arguments": arguments}, script=script), indent=id % 2
        )
        lines.append(
            line.encode().replace(b'"ANY"', any_json(chance)).replace(b"\n", b" ").replace(b"\r", b" ")
        )
        gateway.send(lines[-1])
        assert gateway.receive()["result"] == {"content": [text("done")]}
    assert gateway.report()["received"][-151:-1] == lines


@pytest.mark.parametrize("profile", ["claude", "gemini"])
def test_every_long_file_gets_a_uri_though_it_stays_or_is_lifted(tmp_path, profile):
    files = [DATA, documents.pdf(["a"], 20_000), noisy("PNG", 99, 99), b"a,b\n" * 4000]
    with under(tmp_path, profile) as gateway:
        result = gateway.blocks(*(blob(data, None) for data in files))
        assert list(map(gateway.read_back, stored_uris(result))) == files


@pytest.mark.parametrize("method", ["tasks/result", "tasks/get", "notifications/tasks"])
def test_a_file_that_a_task_wrote_is_attached_to_its_result(gateway, method):
    (old := gateway.out / "before.png").write_bytes(noisy("PNG", 40, 40))
    os.utime(old, (1e9, 1e9))
    gateway.through({"task": {"taskId": method, "status": "working"}})
    (new := gateway.out / "during.png").write_bytes(SHOT)
    gateway.ask("ping", script=[["sleep", 0.1], sending(gateway.folder, reply({}))])
    done = {"content": [text(f"{old}\n{new}")]}
    task = {"taskId": method, "status": "completed", "result": done}
    if method == "notifications/tasks":
        notice = {"jsonrpc": "2.0", "method": method, "params": task}
        gateway.start("ping", script=[sending(gateway.folder, notice, reply({}))])
        [found] = [each["params"] for each in (gateway.receive(), gateway.receive()) if "params" in each]
    else:
        answer = reply(task if method == "tasks/get" else done)
        found = gateway.ask(method, {"taskId": method}, [sending(gateway.folder, answer)])["result"]
    assert [each.size for each in pictures(found.get("result", found))] == [(50, 50)]


def test_no_uri_is_offered_where_no_call_would_take_it(tmp_path):
    file = blob(os.urandom(20_000), "application/octet-stream")
    with under(tmp_path, "repair", "files.references=true") as gateway:
        assert gateway.blocks(file) == [file]
