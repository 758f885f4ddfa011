"""Every place where media can sit, in each direction and revision."""

import json

import pytest

from tests.harness import REVISIONS, STATELESS, Run, bytes_of, reply, sending, stored_uris
from tests.media.model import NO_MODEL
from tests.samples import JPEG, MP3, SVG, audio, blob, image, pdf, text
from tests.schemas import assert_valid

WRONG, RIGHT = image(JPEG), image(JPEG, "image/jpeg")
LINK = {"type": "resource_link", "uri": "https://example.com/a", "name": "A", "mimeType": "text/csv"}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with Run(tmp_path_factory.mktemp("places")) as gateway:
        yield gateway


def said(content, role="user"):
    return {"role": role, "content": content}


def sampling(*messages):
    return {"method": "sampling/createMessage", "params": {"messages": list(messages), "maxTokens": 9}}


def conversation(block):
    tool_result = {"type": "tool_result", "toolUseId": "1", "content": [block]}
    return sampling(said(block), said([text("a"), block]), said(tool_result), said([tool_result]))


def sampled(block):
    return {"role": "assistant", "model": "m", "content": block}


def sent_by_server(gateway, message):
    gateway.start("other", script=[sending(gateway.folder, {"jsonrpc": "2.0", **message}, reply({}))])
    received = [gateway.receive(), gateway.receive()]
    return next(each for each in received if "method" in each)


RESULTS = [
    ("tools/call", lambda block: {"content": [block]}),
    ("tasks/result", lambda block: {"content": [block]}),
    ("prompts/get", lambda block: {"messages": [said(text("a")), said(block, "assistant")]}),
    ("resources/read", lambda block: {"contents": [blob(block["data"], block["mimeType"])["resource"]]}),
    ("tasks/get", lambda block: {"taskId": "1", "result": {"content": [block]}}),
    *(
        (method, lambda block: {"resultType": "input_required", "inputRequests": {"q": conversation(block)}})
        for method in ("tools/call", "prompts/get", "resources/read", "tasks/get")
    ),
]


@pytest.mark.parametrize(("method", "holding"), RESULTS)
def test_results(gateway, method, holding):
    assert gateway.through(holding(WRONG), method) == holding(RIGHT)


def test_the_result_of_an_unknown_method_passes(gateway):
    assert gateway.through({"content": [WRONG]}, "mine/call") == {"content": [WRONG]}


def test_sampling_requests_and_task_notifications(gateway):
    assert (
        sent_by_server(gateway, {"id": "s", **conversation(WRONG)})["params"] == conversation(RIGHT)["params"]
    )
    task = {"method": "notifications/tasks", "params": {"taskId": "1", "result": {"content": [WRONG]}}}
    assert sent_by_server(gateway, task)["params"]["result"] == {"content": [RIGHT]}


def test_towards_the_server_only_lossless_repairs_of_sampled_content(gateway):
    def params(block):
        answers = {
            "sampled": sampled([block, image(SVG, "image/svg+xml"), image("")]),
            "form": {"content": WRONG},
        }
        return {"name": "tool", "arguments": {"content": [WRONG]}, "inputResponses": answers}

    gateway.send({"jsonrpc": "2.0", "id": "s", "result": sampled(WRONG)})
    gateway.ask("tools/call", params(WRONG))
    gateway.ask("tasks/update", params(WRONG))
    answer, retry, update = map(json.loads, gateway.report()["received"][-4:-1])
    assert answer["result"] == sampled(RIGHT)
    assert retry["params"] == update["params"] == params(RIGHT)


def test_extra_blocks_follow_in_messages_of_the_same_role(gateway):
    result = gateway.through({"messages": [said(image(SVG), "assistant"), said(text("next"))]}, "prompts/get")
    shown = [(message["role"], message["content"]["type"]) for message in result["messages"]]
    assert shown == [("assistant", "image"), ("assistant", "text"), ("user", "text")]


def test_extra_blocks_stay_inside_their_tool_result(gateway):
    request = sampling(said({"type": "tool_result", "toolUseId": "1", "content": [image(SVG)]}))
    [message] = sent_by_server(gateway, {"id": "s", **request})["params"]["messages"]
    assert [block["type"] for block in message["content"]["content"]] == ["image", "text"]


def test_a_block_that_sampling_does_not_allow_becomes_text(gateway):
    [message] = sent_by_server(gateway, {"id": "s", **sampling(said(image(pdf())))})["params"]["messages"]
    assert message["content"]["type"] == "text"
    assert gateway.read_back(*stored_uris(message)) == pdf()


def test_a_read_is_never_converted(gateway):
    result = gateway.through({"contents": [blob(SVG, "image/png")["resource"]]}, "resources/read")
    assert result == {"contents": [blob(SVG, "image/svg+xml")["resource"]]}


def test_blocks_that_the_revision_lacks(tmp_path):
    with Run(tmp_path, revision="2024-11-05") as gateway:
        sound, link = gateway.blocks(audio(MP3), LINK)
    assert (sound["resource"]["mimeType"], bytes_of(sound)) == ("audio/mpeg", MP3)
    assert link == text("Link: A (text/csv) at https://example.com/a")


@pytest.mark.parametrize("profile", ["default", "repair", "claude-desktop"])
@pytest.mark.parametrize("revision", REVISIONS)
def test_everything_that_leaves_is_valid_in_its_revision(tmp_path, revision, profile):
    blocks = [
        WRONG,
        audio(MP3),
        image(SVG),
        image(pdf()),
        LINK,
        image("https://example.com/a"),
        blob(MP3, None),
    ]
    complete = {"resultType": "complete"} if revision == STATELESS else {}
    with Run(tmp_path, f"--profile={profile}", NO_MODEL, revision=revision) as gateway:
        result = gateway.through({"content": blocks, **complete})
        assert_valid(result, revision, "CallToolResult")
        prompt = gateway.through({"messages": list(map(said, blocks)), **complete}, "prompts/get")
        assert_valid(prompt, revision, "GetPromptResult")
        asked = sampling(*map(said, blocks))
        if revision == STATELESS:
            needs = {"resultType": "input_required", "inputRequests": {"q": asked}}
            assert_valid(gateway.through(needs), revision, "InputRequiredResult")
        else:
            assert_valid(sent_by_server(gateway, {"id": 1, **asked}), revision, "CreateMessageRequest")
        if profile != "repair":
            [uri, *_] = stored_uris(result)
            assert_valid(
                gateway.ask("resources/read", {"uri": uri})["result"], revision, "ReadResourceResult"
            )
            assert_valid(gateway.ask("resources/list")["result"], revision, "ListResourcesResult")
            assert_valid(
                gateway.ask("resources/templates/list")["result"], revision, "ListResourceTemplatesResult"
            )
        if profile == "claude-desktop":
            shown = gateway.ask("tools/call", {"name": "read_stored", "arguments": {"uri": uri}})
            assert_valid(shown["result"], revision, "CallToolResult")


def test_icons_are_stripped_only_on_request(gateway, tmp_path):
    icons = {"icons": [{"src": "https://example.com/i.png"}]}
    assert "icons" in gateway.hello["serverInfo"]
    with Run(tmp_path, "content.icons=strip", tools=[{"name": "t", **icons}]) as stripping:
        assert "icons" not in stripping.hello["serverInfo"]
        assert stripping.ask("tools/list")["result"] == {"tools": [{"name": "t"}]}
        assert stripping.through({"prompts": [{"name": "p", **icons}]}, "prompts/list") == {
            "prompts": [{"name": "p"}]
        }
        assert stripping.blocks(LINK | icons) == [LINK]
