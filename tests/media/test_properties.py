"""Seeded property tests of a whole gateway process."""

import base64
import json
import random
import re
import sys

import pytest

from tests.harness import REVISIONS, Run, reply, scripted, sending
from tests.media.model import NO_MODEL
from tests.protocol.test_parsers import any_json, any_message, damaged
from tests.samples import JPEG, MP3, PNG, WAV, WEBP, audio, b64, blob, image, noisy, pdf, text
from tests.schemas import assert_valid

MEDIA = [
    (PNG, "image/png"),
    (JPEG, "image/jpeg"),
    (noisy("JPEG", 300, 300), "image/jpeg"),
    (WEBP, "image/webp"),
    (MP3, "audio/mpeg"),
    (WAV, "audio/wav"),
    (pdf(), "application/pdf"),
]
ENCODINGS = [
    b64,
    lambda data: base64.encodebytes(data).decode(),
    lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
    lambda data: "data:image/gif;base64," + b64(data),
    lambda data: repr(base64.b64encode(data)),
]
KEYS = [
    "type",
    "data",
    "mimeType",
    "text",
    "resource",
    "blob",
    "uri",
    "source",
    "image_url",
    "annotations",
    "size",
]
KEYS += [
    "content",
    "contents",
    "messages",
    "role",
    "model",
    "structuredContent",
    "inputRequests",
    "params",
    "result",
]
KEYS += ["method", "capabilities", "tools", "_meta", "task", "taskId", "name", "serverInfo", "inputResponses"]
WORDS = ["image", "audio", "text", "resource", "resource_link", "blob", "image_url", "tool_result", "", "a:b"]
WORDS += [
    "sampling/createMessage",
    "image/png",
    "text/plain",
    b64(JPEG),
    b64(PNG[:40]),
    "x" * 9000,
    "\ud800" * 999,
]
METHODS = ["tools/call", "prompts/get", "resources/read", "tasks/get", "tools/list", "server/discover"]


def healthy_block(chance):
    data, mime = chance.choice(MEDIA)
    own = {"image": image, "audio": audio}.get(mime.partition("/")[0], blob)
    return chance.choice([text("é"), own(data, mime), blob(data, mime)]) | chance.choice(
        [{}, {"_meta": {"a": 0.5}}]
    )


def faulty_block(chance):
    data, _ = chance.choice(MEDIA)
    label = chance.choice(["image/png", "audio/x-wav", "jpg", "", None, "application/octet-stream"])
    return chance.choice([image, audio, blob])(chance.choice(ENCODINGS)(data), label)


def nonsense(chance, depth=0):
    if depth > 4 or chance.random() < 0.3:
        return chance.choice([*WORDS, None, 1, True, [], {}, faulty_block(chance)])
    if chance.random() < 0.3:
        return [nonsense(chance, depth + 1) for _ in range(chance.randint(1, 3))]
    return {key: nonsense(chance, depth + 1) for key in chance.sample(KEYS, 3)} | {
        "type": chance.choice(WORDS[:8])
    }


def test_healthy_messages_leave_byte_for_byte(tmp_path):
    chance = random.Random(1)
    with Run(tmp_path) as gateway:
        for _ in range(200):
            result = {"content": [healthy_block(chance) for _ in range(3)], "structuredContent": {"a": "ANY"}}
            line = json.dumps(reply(result), separators=chance.choice([(",", ":"), (" , ", ": ")])).encode()
            line = line.replace(b"/", chance.choice([b"/", b"\\/"]))
            line = line.replace(b'"ANY"', any_json(chance).replace(b"\n", b""))
            id = gateway.start("tools/call", script=[sending(tmp_path, line)])
            assert gateway.line() == line.replace(b'"$ID"', b"%d" % id)


@pytest.mark.parametrize("revision", REVISIONS)
def test_repair_is_valid_and_idempotent(tmp_path, revision):
    chance = random.Random(revision)
    with Run(tmp_path, revision=revision) as gateway:
        for _ in range(60):
            once = gateway.through(
                {"content": [faulty_block(chance) for _ in range(3)], "resultType": "complete"}
            )
            assert_valid(once, revision, "CallToolResult")
            assert len(once["content"]) == 3
            changes = gateway.log.count("changed")
            assert gateway.through(once) == once
            assert gateway.log.count("changed") == changes


@pytest.mark.parametrize("profile", ["default", "repair", "claude", "claude-desktop", "openai", "text-only"])
def test_no_shape_of_message_is_left_unanswered(tmp_path, profile):
    chance = random.Random(profile)
    settings = (
        ()
        if profile == "repair"
        else ("limits.result_bytes=8000", "limits.read_bytes=8000", "content.icons=strip")
    )
    with Run(tmp_path, f"--profile={profile}", NO_MODEL, *settings) as gateway:
        for _ in range(300):
            blocks = [nonsense(chance, 3) for _ in range(3)]
            result = {
                "content": blocks,
                "contents": blocks,
                "messages": [{"content": each} for each in blocks],
            }
            result = {key: result[key] for key in chance.sample(sorted(result), 2)} | {
                chance.choice(KEYS): nonsense(chance)
            }
            params = {
                chance.choice(["name", "uri", "inputResponses", "taskId", "cursor"]): nonsense(chance, 2)
            }
            gateway.ask(method := chance.choice(METHODS), params, [sending(tmp_path, reply(result))])
            if settings and method in ("tools/call", "prompts/get", "resources/read"):
                assert len(gateway.last_line) <= 8000


def test_no_bytes_from_either_side_stop_the_relay(tmp_path):
    chance = random.Random(3)
    with Run(tmp_path) as gateway:
        for _ in range(30):
            lines = [damaged(chance, any_message(chance).replace(b": 7", b": -7")) for _ in range(10)]
            gateway.send(b"\n".join(chance.randbytes(30) for _ in range(3)))
            id = gateway.start("ping", script=[sending(tmp_path, *lines, reply({"last": 1}))])
            while b'"last"' not in gateway.line():
                pass
            assert json.loads(gateway.last_line)["id"] == id


def ordinary_result(chance):
    words = [
        "ok",
        "[1, 2]",
        " ",
        "The lamp is lit.",
        "line\n" * 400,
        "x" * 3000,
        b64(PNG),
        f"see {b64(JPEG)}",
    ]
    link = {"type": "resource_link", "uri": "a:b", "name": "b"}
    embedded = {"type": "resource", "resource": {"uri": "a:c", "text": chance.choice(words)}}
    blocks = [text(chance.choice(words)) for _ in range(4)] + [
        link,
        embedded,
        image(JPEG),
        healthy_block(chance),
    ]
    content = chance.choices(blocks, k=chance.choice([0, 1, 1, 1, 2]))
    data = chance.choice([{"ok": True}, {"result": chance.choice(words)}, {"copy": content}])
    return {"content": content} | chance.choice([{}, {}, {"structuredContent": data}, {"isError": True}])


@pytest.mark.parametrize(
    "profile", ["default", "repair", "generic", "claude", "openai", "gemini", "text-only"]
)
def test_the_quick_path_and_the_full_one_agree(tmp_path, profile):
    chance = random.Random(profile)
    limits = (
        "text_bytes",
        "mixed_text_bytes",
        "error_text_bytes",
        "whole_text_bytes",
        "line_bytes",
        "data_bytes",
    )
    settings = [
        f"--profile={profile}",
        NO_MODEL,
        *(f"limits.{each}=1500" for each in chance.sample(limits, 2)),
    ]
    always = (
        "from mcp_media_gateway.media import pipeline; from mcp_media_gateway.cli import main;"
        "assert pipeline.is_plain_text and pipeline.finish_at_once;"
        "pipeline.is_plain_text = pipeline.finish_at_once = lambda *_: False; main()"
    )
    target = ["--", *scripted(tmp_path)]
    with (
        Run(tmp_path, *settings, target=target) as quick,
        Run(tmp_path, *settings, target=target, program=[sys.executable, "-c", always]) as full,
    ):
        for _ in range(120):
            result = ordinary_result(chance)
            for gateway in (quick, full):
                gateway.through(result)
            assert len({re.sub(rb"//[0-9a-f]{32}", b"", each.last_line) for each in (quick, full)}) == 1, (
                result
            )
