"""The store, as the clients of real gateway processes see it."""

import json
import os
import re
import shutil
import socket
import sys
import time
from contextlib import suppress

import pytest

from tests.harness import STATELESS, Run, eventually, reply, sending, stored_uris
from tests.samples import SVG, blob, flat, image, pdf
from tests.store.test_store import edit

LIMIT = 100_000
PDF = "application/pdf"


def link(gateway, data):
    return stored_uris(gateway.blocks(blob(data, PDF)))[0]


def test_a_result_never_names_what_it_has_itself_evicted(tmp_path):
    with Run(tmp_path, "store.max_bytes=100000", "limits.result_bytes=9000") as gateway:
        content = gateway.blocks(*(blob(pdf(30_000, seed), PDF) for seed in range(5)))
        assert [len(gateway.read_back(f"{uri}?length=9")) for uri in stored_uris(content)] == [9] * 3
        assert json.dumps(content).count("not kept") == 2


@pytest.mark.parametrize(("revision", "code"), [("2025-11-25", -32002), (STATELESS, -32602)])
def test_an_expired_id_is_like_an_unknown_one(tmp_path, revision, code):
    with Run(tmp_path, "store.ttl_seconds=0.01", "limits.result_bytes=5000", revision=revision) as gateway:
        [uri] = stored_uris(gateway.blocks(blob(pdf(9000), PDF)))
        time.sleep(0.05)
        errors = [
            gateway.ask("resources/read", {"uri": each})["error"] for each in (uri, uri[:-32] + "0" * 32)
        ]
    assert {(error["code"], error["message"]) for error in errors} == {(code, errors[0]["message"])}


def test_processes_share_a_store_that_evicts_its_oldest(tmp_path):
    settings = ("store.max_bytes=100000", "limits.result_bytes=5000")
    with Run(tmp_path, *settings) as one, Run(tmp_path, *settings) as other:
        uris = [link(each, pdf(30_000, seed)) for seed, each in enumerate((one, other) * 3)]
        assert ["result" in one.ask("resources/read", {"uri": uri}) for uri in uris] == [False] * 3 + [
            True
        ] * 3
    assert sum(file.stat().st_size for file in (tmp_path / "store/v1").iterdir()) <= 100_000


def test_a_write_that_is_cut_short_leaves_nothing_readable(tmp_path):
    folder = tmp_path / "store/v1"
    script = [sending(tmp_path, reply({"content": [blob(b"%PDF-1.7\n" + bytes(90_000_000), PDF)]}))]

    def killed_while_writing():
        shutil.rmtree(folder, ignore_errors=True)
        with Run(tmp_path) as gateway:
            gateway.start("tools/call", script=script)
            while not (folder.is_dir() and os.listdir(folder)):
                assert gateway.process.poll() is None
            gateway.process.kill()
        return [name for name in os.listdir(folder) if name.endswith(".partial")]

    names = eventually(killed_while_writing)
    with Run(tmp_path) as gateway:
        answer = gateway.ask("resources/read", {"uri": f"media-gateway://{names[0][:32]}?length=1"})
        assert answer["error"]["code"] == -32002
        for left in folder.iterdir():
            os.utime(left, (0, 0))
        gateway.blocks(image(SVG))
        eventually(lambda: not any(name.startswith(names[0][:32]) for name in os.listdir(folder)))


@pytest.mark.skipif(sys.platform != "linux", reason="uses a file size limit in place of a full disk")
def test_when_writes_fail_what_fits_passes_and_the_rest_says_so(tmp_path):
    import resource

    fits = image(flat("BMP", 100, 100), "image/bmp")
    with Run(tmp_path, f"limits.result_bytes={LIMIT}") as gateway:
        resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
        kept, note = gateway.blocks(fits, blob(pdf(200_000), PDF))
    assert kept == fits
    assert "not kept" in note["text"]
    assert list((tmp_path / "store/v1").iterdir()) == []


def test_a_session_that_stores_nothing_removes_what_has_expired(tmp_path):
    with Run(tmp_path, "store.ttl_seconds=0.01", "limits.result_bytes=5000") as gateway:
        link(gateway, pdf(9000))
    with Run(tmp_path):
        eventually(lambda: not os.listdir(tmp_path / "store/v1"))


def test_an_eviction_is_logged(tmp_path):
    with Run(tmp_path, "store.max_bytes=50000", "limits.result_bytes=5000") as gateway:
        for seed in range(2):
            link(gateway, pdf(30_000, seed))
        eventually(lambda: "evicted objects=1" in gateway.log)


def test_a_bucket_that_never_answers_is_waited_for_once(tmp_path):
    with socket.create_server(("127.0.0.1", 0), backlog=64) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_REGION": "us-east-1"}
        env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        env |= {"AWS_ENDPOINT": endpoint, "AWS_ALLOW_HTTP": "true", **keys}
        with Run(tmp_path, "store.url=s3://bucket", "limits.result_bytes=20000", env=env) as gateway:
            for seeds in (range(2), range(2, 22)):
                content = gateway.blocks(*(blob(pdf(30_000, seed), PDF) for seed in seeds))
                assert json.dumps(content).count("not kept") == len(seeds)
            eventually(lambda: "the bucket does not answer" in gateway.log)
        silent.setblocking(False)
        requests = []
        with suppress(BlockingIOError):
            while True:
                with silent.accept()[0] as connection:
                    requests.append(connection.recv(100))
    assert 1 <= sum(bool(re.search(rb"/v1/[0-9a-f]{40}", each)) for each in requests) <= 2


@pytest.mark.parametrize("change", [bytes.swapcase, lambda data: b"new" + data], ids=["equal", "longer"])
def test_a_stored_file_is_read_only_and_an_edit_reaches_nobody(tmp_path, change):
    data, settings = pdf(30_000), ("limits.result_bytes=5000", "files.references=true")

    def upload(gateway, uri):
        params = {"name": "upload", "arguments": {"file": f"{uri}?as=base64"}}
        return gateway.ask("tools/call", params, [sending(tmp_path, reply({"content": []}))])["result"]

    with Run(tmp_path, *settings) as running:
        uri = link(running, data)
        [path] = (tmp_path / "store/v1").glob("*.pdf")
        assert not path.stat().st_mode & 0o222
        assert running.read_back(uri) == data
        edit(path, change(data))
        with Run(tmp_path, *settings) as restarted:
            for gateway in (running, restarted):
                assert "changed on disk" in gateway.ask("resources/read", {"uri": uri})["error"]["message"]
                assert upload(gateway, uri)["isError"]
                assert not any(b"upload" in line for line in gateway.report()["received"])
        link(running, data)
        assert not upload(running, uri).get("isError")
