"""`store list` and `store get`."""

import json
import os
import time
from pathlib import Path, PureWindowsPath

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_media_gateway.config.settings import Store
from mcp_media_gateway.store import open_store
from mcp_media_gateway.store.layout import content_digest
from mcp_media_gateway.store.saving import safe_name
from tests import documents, samples
from tests.harness import Run, stored_uris


@pytest.fixture
def put(home):
    store = open_store(Store(url=str(home / "store")))

    def put(name, data=b"stored"):
        return anyio.run(lambda: store.put(data, "application/pdf", is_text=False, owner="ada", name=name))

    return put


def test_a_file_that_a_tool_sent_is_listed_and_saved(cli, tmp_path):
    report = documents.pdf(["Sales rose."])
    with Run(tmp_path, "--profile=generic", "--name=drive") as gateway:
        sent = samples.blob(report, "application/pdf", "file:///reports/Q3%20Z%C3%BCrich.pdf")
        [uri] = stored_uris(gateway.blocks(sent, tool="download"))

    [listed] = json.loads(cli("store list --json --set store.url=store"))
    assert (listed["name"], listed["server"], listed["tool"]) == ("Q3 Zürich.pdf", "drive", "download")
    assert "\n  from drive, tool download\n" in cli("store list --set store.url=store")
    cli(f"store get --set store.url=store {uri}")
    assert (tmp_path / "Q3 Zürich.pdf").read_bytes() == report


def test_nothing_is_overwritten(cli, put, tmp_path):
    stored = put("a.pdf", large := os.urandom(9 << 20))
    (tmp_path / "a.pdf").write_text("mine")
    (tmp_path / "a (2).pdf").mkdir()
    assert cli(f"store get {stored.id}") == "Saved a (3).pdf\n"
    assert (tmp_path / "a.pdf").read_text() == "mine"
    assert (tmp_path / "a (3).pdf").read_bytes() == large


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_link_is_not_followed(cli, put, tmp_path):
    (tmp_path / "a.pdf").symlink_to("elsewhere")
    assert cli(f"store get {put('a.pdf').uri}") == "Saved a (2).pdf\n"
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("../../up.pdf", "up.pdf"),
        ("C:\\Users\\ada\\a.pdf", "a.pdf"),
        ("C:a.pdf:stream", "C_a.pdf_stream"),
        (".envrc", "envrc"),
        ("-rf", "rf"),
        ("NUL.pdf", "_NUL.pdf"),
        ("a\n\x1b\u202e.pdf. ", "a___.pdf"),
        ("é" * 150 + ".pdf", "é" * 100 + ".pdf"),
        ("..", "ID.pdf"),
        (None, "ID.pdf"),
    ],
    ids=ascii,
)
def test_a_name_never_becomes_a_path(cli, put, tmp_path, name, saved):
    stored = put(name)
    path = Path(json.loads(cli(f"store get {stored.uri} --out new/folder --json"))["path"])
    assert path == tmp_path / "new/folder" / saved.replace("ID", stored.id)
    assert path.read_bytes() == b"stored"


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([*"./\\: -\0\ud800é", "..", "con", "a" * 199])).map("".join))
def test_any_name_becomes_one_plain_part(name):
    if safe := safe_name(name):
        assert PureWindowsPath(safe).parts == (safe,) and not PureWindowsPath(safe).drive
        assert safe.isprintable() and safe[0] not in ".-" and safe[-1] not in ". "
        assert len(safe.encode()) < 245


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_what_an_earlier_release_stored_opens(cli, home, tmp_path, release):
    id = "0123456789abcdef" * 2
    record = {"extension": ".pdf", "mime": "application/pdf", "size": 3, "is_text": False, "owner": None}
    if release == "0.2.0":
        record |= {"key": content_digest("", [b"old"]) + ".pdf", "name": "a.pdf", "source": "f" * 16}
    (folder := home / "store/v1").mkdir(parents=True)
    (folder / f"{id}.record").write_text(json.dumps(record | {"expires": time.time() + 600}))
    (folder / record.get("key", f"{id}.pdf")).write_bytes(b"old")

    listing = cli("store list")
    assert id in listing and "  from " not in listing
    cli(f"store get {id}")
    assert (tmp_path / record.get("name", f"{id}.pdf")).read_bytes() == b"old"


def test_a_file_that_was_changed_on_disk_is_not_saved(cli, put, tmp_path):
    stored = put("a.pdf")
    Path(stored.path).chmod(0o600)
    Path(stored.path).write_bytes(b"edited")
    assert "store: " in cli(f"store get {stored.uri}", status=2)
    assert not (tmp_path / "a.pdf").exists()


def test_a_mistake_is_named_and_removes_nothing(cli, put, tmp_path):
    stored = put("a.pdf")
    (tmp_path / "file").touch()
    for line, problem in (
        ("get", "needs a file's URI"),
        ("get ../secret", "no such file"),
        (f"get {'0' * 32}", "no such file"),
        (f"get {stored.uri} --out file", "cannot save into file"),
        (f"clear {stored.uri}", "takes no URI"),
    ):
        assert problem in cli(f"store {line}", status=2)
    assert stored.uri in cli("store list")
