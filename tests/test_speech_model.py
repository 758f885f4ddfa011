"""Finding and downloading the speech model, from a hub of the test's own."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from mcp_media_gateway import speech_model
from tests.harness import GATEWAY, eventually

pytestmark = pytest.mark.skipif(not speech_model.is_installed(), reason="needs the speech extra")

MODEL, COMMIT = "maker/whisper", "c" * 40
FILES = dict.fromkeys(("model.bin", "config.json", "tokenizer.json", "vocabulary.txt", "README.md"), b"{}")


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, path := self.path.partition("?")[0]))
        name, status = path.rpartition("/")[2], 200 if MODEL in path else 404
        self.server.tokens.add(token := self.headers["Authorization"])
        if token != self.server.wanted_token:
            status = 401
        if name == "model.bin":
            self.server.may_finish.wait()
        if "/tree/" in path:
            body = json.dumps([{"type": "file", "path": each, "size": 2, "oid": COMMIT} for each in FILES])
        else:
            body = json.dumps({"id": MODEL, "sha": COMMIT, "siblings": [{"rfilename": n} for n in FILES]})
        body = FILES.get(name, body.encode())
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(name.encode()).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def new_cache(tmp_path, monkeypatch, empty_home):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    for name in ("HF_HUB_CACHE", "HF_TOKEN", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(speech_model, "_attempts", {})


@pytest.fixture
def hub(new_cache, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.may_finish = [], threading.Event()
        server.tokens, server.wanted_token = set(), None
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.may_finish.set()
        server.shutdown()


def in_new_process(call):
    code = f"from mcp_media_gateway.speech_model import *; {call}"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def wrap(folder):
    """Returns where the model then is."""
    (file := folder / "mcp.json").write_text('{"mcpServers": {"a": {"command": "a"}}}')
    words = ["wrap", "cursor", "--file", str(file), "--set", f"speech.model={MODEL}"]
    done = subprocess.run([*GATEWAY, *words], capture_output=True, text=True, check=True)
    assert speech_model.folder(MODEL), done.stdout
    return speech_model.folder(MODEL)


def test_looking_for_a_model_loads_nothing_heavy(tmp_path, new_cache):
    assert speech_model.folder(str(tmp_path)) == str(tmp_path)
    assert "neither a folder" in speech_model.failure("../no such/folder")
    done = in_new_process(f"assert is_installed() and not folder({MODEL!r}); print(*sys.modules)")
    assert "mcp_media_gateway" in done.stdout.split()
    assert not {"huggingface_hub", "faster_whisper", "filelock"} & set(done.stdout.split())


def test_processes_download_once_in_the_background_and_it_counts_only_when_whole(hub):
    for _ in range(2):
        assert in_new_process(f"download_in_background({MODEL!r})").stdout == ""
    eventually(lambda: any(path.endswith("model.bin") for _, path in hub.requests))
    assert (speech_model.folder(MODEL), speech_model.failure(MODEL)) == (None, None)
    hub.may_finish.set()
    found = in_new_process(f"print(download({MODEL!r}), end='')").stdout
    assert found == speech_model.folder(MODEL)
    assert set(os.listdir(found)) == set(FILES) - {"README.md"}
    assert [method for method, path in hub.requests if path.endswith("model.bin")].count("GET") == 1
    Path(found, "tokenizer.json").unlink()
    assert speech_model.folder(MODEL) is None


def test_a_failure_names_its_cause_and_is_not_tried_again_at_once(hub):
    speech_model.download_in_background("maker/unknown")
    assert "HTTP 404" in eventually(lambda: speech_model.failure("maker/unknown"))
    speech_model._attempts.clear()  # as in another process
    speech_model.download_in_background("maker/unknown")
    assert not speech_model._attempts


@pytest.mark.parametrize("wanted", [None, "Bearer hf_mine"], ids=["public", "private"])
def test_the_users_token_is_sent_only_for_a_model_that_needs_it(hub, tmp_path, wanted):
    hub.wanted_token = wanted
    hub.may_finish.set()
    (tmp_path / "token").write_text("hf_mine")
    wrap(tmp_path)
    assert hub.tokens == {None, wanted}


def test_a_gateway_that_is_started_without_the_users_variables_finds_the_model(hub, tmp_path, monkeypatch):
    hub.may_finish.set()
    found = wrap(tmp_path)
    monkeypatch.delenv("HF_HOME")
    assert in_new_process(f"print(folder({MODEL!r}), end='')").stdout == found
    Path(found, "model.bin").unlink()
    assert speech_model.folder(MODEL) is None


@pytest.mark.outside
def test_a_model_of_the_real_hub_in_another_format_is_refused(new_cache, tmp_path):
    done = in_new_process("download('openai/whisper-tiny')")
    assert ("UsageError" in done.stderr, "has no model.bin" in done.stderr, done.stdout) == (True, True, "")
    assert list(tmp_path.glob("hub/*/snapshots/*/tokenizer.json"))
