"""Results whose shape or schema could keep the gateway busy. Their costs are in the benchmark."""

import json

from tests.harness import Run, reply, sending, stored_uris
from tests.samples import JPEG, image, noisy, text


def schema_of(**properties):
    return [{"name": "tool", "outputSchema": {"type": "object", "properties": properties}}]


def test_a_pattern_that_backtracks_costs_one_result(tmp_path):
    whole = {"content": [], "structuredContent": {"body": "Word after word. " * 9000}}
    tools = schema_of(body={"type": "string", "pattern": r"^(\S+\s?)*\.$"})
    with Run(tmp_path, "limits.result_bytes=9000", tools=tools) as gateway:
        gateway.start("tools/call", {"name": "tool"}, [sending(tmp_path, reply(whole))])
        gateway.start("ping", script=[["sleep", 0.5], sending(tmp_path, reply({}))])
        pong, answer = gateway.receive(), gateway.receive()
        assert pong["result"] == {}
        assert json.loads(gateway.read_back(*stored_uris(answer))) == whole


def test_only_what_changed_is_checked(tmp_path):
    rows = [{"id": number, "tags": ["a" * 40]} for number in range(20_000)]
    slow = {"properties": {"tags": {"items": {"pattern": "^(a+)+b$"}}}}
    tools = schema_of(
        rows={"uniqueItems": True, "items": slow}, shot={"properties": {"mimeType": {"maxLength": 99}}}
    )
    with Run(tmp_path, tools=tools) as gateway:
        result = gateway.through(
            {"content": [image(JPEG)], "structuredContent": {"rows": [*rows, image(JPEG)]}}
        )
    assert result["structuredContent"] == {"rows": [*rows, image(JPEG, "image/jpeg")]}


def test_a_huge_array_over_the_limit_is_stored_whole(tmp_path):
    whole = b'{"content":[],"structuredContent":{"a":[%b"%b"]}}' % (b"0," * 3_000_000, b"x " * 900)
    with Run(tmp_path, "limits.result_bytes=9000") as gateway:
        answer = gateway.ask("tools/call", script=[sending(tmp_path, b'{"id":"$ID","result":%b}' % whole)])
        assert gateway.read_back(*stored_uris(answer)) == whole


def test_a_block_in_a_crowd_is_repaired_and_the_rest_stay(tmp_path):
    crowd = [
        text(str(number)) | {"_meta": {}} if number % 9 == 0 else text(str(number))
        for number in range(50_000)
    ]
    with Run(tmp_path) as gateway:
        assert gateway.blocks(*crowd, image(JPEG), *crowd) == [*crowd, image(JPEG, "image/jpeg"), *crowd]
        assert gateway.blocks(*crowd) == crowd
        assert gateway.last_line == json.dumps(reply({"content": crowd}) | {"id": 3}).encode()


def test_more_blocks_than_can_be_listed_all_stay(tmp_path):
    crowd = [text("a")] * 140_000
    with Run(tmp_path, "content.empty=fill") as gateway:
        assert gateway.through({"content": crowd, "isError": None}) == {"content": crowd}


def test_a_long_run_of_backslashes_is_passed_over_once(tmp_path):
    odd = text("a" * 60 + "\\" * 1_000_000 + "/")
    with Run(tmp_path, "content.lift=true") as gateway:
        assert gateway.blocks(odd) == [odd]


def test_a_long_list_of_tools_is_amended_like_a_short_one(tmp_path):
    tools = [{"name": f"t{number}", "icons": [], "description": "word " * 200} for number in range(1500)]
    with Run(tmp_path, "links.tool=true", "content.icons=strip") as gateway:
        *own, added = gateway.through({"tools": tools}, "tools/list")["tools"]
    assert own == [{"name": tool["name"], "description": tool["description"]} for tool in tools]
    assert added["name"] == "read_stored"


def test_news_of_a_change_does_not_overtake_a_long_list(tmp_path):
    tools = [{"name": f"t{number}", "icons": [], "description": "word " * 20} for number in range(50_000)]
    news = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    other = news | {"method": "notifications/message"}
    with Run(tmp_path, "content.icons=strip") as gateway:
        unwanted = gateway.start("prompts/list", script=[])
        answers = reply({"tools": tools}), reply({"prompts": []}) | {"id": unwanted}
        wanted = gateway.start("tools/list", script=[sending(tmp_path, *answers, news, other)])
        received = []
        while (message := gateway.receive()) != news:
            received.append(message.get("id"))
            if message == other:  # by now the short list waits between the long one and the news
                gateway.send(other | {"method": "notifications/cancelled", "params": {"requestId": unwanted}})
    assert wanted in received


def test_many_pictures_share_the_room_and_are_converted_once(tmp_path):
    shots = [image(noisy("BMP", 700, 700 - number), "image/bmp") for number in range(6)]
    with Run(tmp_path, "limits.result_bytes=1000000") as gateway:
        blocks = gateway.blocks(*shots)
        assert gateway.log.count("kind=convert_image") == 6
    sizes = [len(block["data"]) for block in blocks if block["type"] == "image"]
    assert len(sizes) == 6
    assert 700_000 < sum(sizes) < 1_000_000
