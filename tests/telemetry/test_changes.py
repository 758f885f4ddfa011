"""What the log says of a change."""

import ast
import hashlib
import json
from pathlib import Path

from mcp_media_gateway import media
from mcp_media_gateway.reports.advice import WORDS
from mcp_media_gateway.telemetry.changes import CAUSES, TOOL_LIST_KINDS
from tests import documents, samples
from tests.harness import Serve, reply, sending, stored_uris
from tests.web import Web


def test_every_kind_has_a_cause_and_plain_words():
    files = Path(media.__file__).parent.rglob("*.py")
    calls = (
        node
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call)
    )
    kinds = {
        call.args[0].value
        for call in calls
        if ast.unparse(call.func).endswith((".record", "View")) and isinstance(call.args[0], ast.Constant)
    }
    assert {"relabel", "stills"} <= kinds <= CAUSES.keys()
    assert CAUSES.keys() - WORDS.keys() == {*TOOL_LIST_KINDS, "substitute", "restore", "refuse"}


def test_a_line_lets_an_operator_decide_and_holds_no_credential(tmp_path):
    token = "a-token-of-some-length"
    content = [
        samples.image(samples.JPEG),
        samples.image(samples.SVG.decode(), "image/svg+xml"),
        samples.blob(documents.pdf(["private words"]), "application/pdf"),
        samples.text(samples.b64(samples.noisy("PNG", 200, 200))),
        samples.text(""),
        {"type": "resource_link", "uri": "file:///a", "name": "a"},
        {"type": "image"},
    ]
    settings = ("--profile=generic", "log.format=json", f"auth.tokens={token}")
    with Serve(tmp_path, *settings, "tools.watched.mode=observe") as gateway:
        (web := Web(gateway.url)).http.headers["authorization"] = f"Bearer {token}"
        with web:
            for id, tool in enumerate(("watched", "other"), 41):
                script = [sending(tmp_path, reply({"content": content}))]
                assert bool(stored_uris(web.post("tools/call", {"name": tool}, script, id).json())) == (
                    id == 42
                )
    lines = [each for each in map(json.loads, gateway.log.splitlines()) if "kind" in each]
    digest = hashlib.sha256(token.encode()).hexdigest()

    assert len({each["kind"] for each in lines}) >= 9
    assert {(each["event"], each["request"], each["caller"]) for each in lines} == {
        ("would change", 41, f"token {digest[:8]}"),
        ("changed", 42, f"token {digest[:8]}"),
    }
    assert all(each["cause"] and each["before"] + each["after"] > 0 for each in lines)
    assert not any(secret in gateway.log for secret in (token, digest, "media-gateway://", "private words"))
