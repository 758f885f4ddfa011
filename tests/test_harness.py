"""The tests' own tools fail when they should."""

import pytest

from tests import schemas
from tests.harness import REVISIONS, hastened

TEXT = {"type": "text", "text": "words"}
AUDIO = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
LINK = {"type": "resource_link", "uri": "file:///a", "name": "a"}
TOOL_USE = {"type": "tool_use", "id": "1", "name": "tool", "input": {}}
NEVER = "9999"


def result(block):
    return "CallToolResult", {"resultType": "complete", "content": [block]}


def prompt(block):
    return "GetPromptResult", {"resultType": "complete", "messages": [{"role": "user", "content": block}]}


def sampling(content):
    params = {"maxTokens": 1, "messages": [{"role": "user", "content": content}]}
    return "CreateMessageRequest", {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "sampling/createMessage",
        "params": params,
    }


@pytest.mark.parametrize("has_schemas", [False, True])
@pytest.mark.parametrize(
    ("name", "value", "since"),
    [
        (*result(TEXT), "2024-11-05"),
        (*result(AUDIO), "2025-03-26"),
        (*result(LINK), "2025-06-18"),
        (*result({"type": "image", "data": "AAAA"}), NEVER),
        (*prompt(AUDIO), "2025-03-26"),
        (*prompt(LINK), "2025-06-18"),
        (*sampling(AUDIO), "2025-03-26"),
        (*sampling([TEXT]), "2025-11-25"),
        (*sampling(TOOL_USE), "2025-11-25"),
        (*sampling(LINK), NEVER),
    ],
)
def test_a_message_is_valid_only_from_its_revision_on(tmp_path, monkeypatch, has_schemas, name, value, since):
    if not has_schemas:
        monkeypatch.setattr(schemas, "SCHEMAS", tmp_path / "missing")
    elif not schemas.SCHEMAS.is_dir():
        pytest.skip("needs shared/schemas")
    for revision in REVISIONS:
        if revision >= since:
            schemas.assert_valid(value, revision, name)
        else:
            with pytest.raises(AssertionError):
                schemas.assert_valid(value, revision, name)


def test_a_constant_that_does_not_exist_cannot_be_hastened():
    with pytest.raises(AssertionError, match="has no _RENAMED_SECONDS"):
        hastened("system.child", _RENAMED_SECONDS=0)
