"""Where media can sit in a message."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import groupby
from typing import Literal

import msgspec
from msgspec import Raw

from mcp_media_gateway.media.blocks import quoted
from mcp_media_gateway.media.values import Block, Place
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.rawjson import Json, Object

_MANY_BLOCKS = 1000
_MAX_OPENED = 8000
_SHORT_BLOCK_BYTES = 230
_PLAIN_TEXT = re.compile(rb'\{\s*"type"\s*:\s*"text"\s*,\s*"text"\s*:\s*"((?!")(?:[^"\\]++|\\.)++)"\s*\}')


class Layout(Enum):
    BLOCKS = auto()
    MESSAGES = auto()
    ONE_BLOCK = auto()


@dataclass(slots=True)
class Site:
    """The member `key` of `holder`, and the blocks in it."""

    holder: Object
    key: Literal["content", "contents", "messages"]
    layout: Layout
    blocks: list[Block]
    is_tool_result: bool = False
    was_one_block: bool = False
    """The server sent a block, or a string, where an array belongs."""
    made: list[list[Json]] = field(default_factory=list)
    """What leaves for each block, and then what follows them all."""

    def write(self) -> None:
        if self.layout is Layout.MESSAGES:
            self.holder[self.key] = list(self._messages())
        else:
            blocks = [block for group in self.made for block in group]
            self.holder[self.key] = blocks[0] if self.layout is Layout.ONE_BLOCK else blocks

    def _messages(self) -> Iterator[Json]:
        """Rebuild the messages. Each holds one block, so further blocks get messages of the same role."""
        previous = None
        for block, made in zip(self.blocks, self.made, strict=True):
            message = block.message
            if not (made and isinstance(message, dict)):
                yield message
                continue
            for each in made:
                envelope = {"role": message.get("role", "user")} if message is previous else message
                yield envelope | {"content": each}
                previous = message


def _block(json: Json, place: Place, number: int | None, message: Json = None) -> Block:
    annotations = json.get("annotations") if type(json) is dict else None
    return Block(json, place, number, message, annotations=annotations)


def _blocks(holder: Object, key: Literal["content", "contents"], place: Place) -> Site:
    if not _is_long_array(holder.get(key)):
        found = enumerate(rawjson.open_objects(holder, key))
        return Site(holder, key, Layout.BLOCKS, [_block(json, place, number) for number, json in found])
    if items := rawjson.items(holder[key]):
        blocks = list(_grouped(items, place))
    else:  # too many even to list
        blocks = [Block(Raw(memoryview(holder[key])[1:-1]), place, run=True)]
    holder[key] = [block.json for block in blocks]
    return Site(holder, key, Layout.BLOCKS, blocks)


def _is_long_array(array: Json) -> bool:
    if type(array) is Raw and len(array) > _MANY_BLOCKS * 20 and rawjson.opener(array) == b"[":
        return bytes(array).count(b"{") > _MANY_BLOCKS
    return type(array) is list and len(array) > _MANY_BLOCKS


def _grouped(blocks: list[Json], place: Place) -> Iterator[Block]:
    """Group a very long array into fewer blocks.

    Each run of short texts stays unparsed, as one block. So do other blocks, past the first thousands.
    """
    opened: Counter[bool] = Counter()

    def classify(block: Json) -> tuple[str, Json]:
        try:
            text = bytes(block) if type(block) is Raw else msgspec.json.encode(block)
        except (TypeError, ValueError):  # it holds a payload
            return "open", block
        if (len(text) < _SHORT_BLOCK_BYTES or opened[False] >= _MAX_OPENED // 4) and _PLAIN_TEXT.fullmatch(
            text
        ):
            return "text", text
        opened[has_data := b'"data"' in text or b'"blob"' in text] += 1
        return ("open", block) if opened[has_data] <= _MAX_OPENED else ("other", text)

    number = 0
    blocks.reverse()  # so that each can be popped, and freed, as it is read
    for kind, run in groupby((classify(blocks.pop()) for _ in range(len(blocks))), lambda each: each[0]):
        whole = bytearray()
        for _, each in run:
            if kind == "open":
                yield _block(rawjson.members(each) or each, place, number)
            else:
                whole += b"," + each
            number += 1
        if whole:  # written out, it is as many items of the array
            yield Block(
                Raw(memoryview(whole)[1:]), place, number - 1, run=_joined(whole) if kind == "text" else True
            )


def _joined(run: bytearray) -> Json:
    texts = bytearray()
    for found in _PLAIN_TEXT.finditer(run):
        texts += b"\\n" + found[1]
    return quoted([memoryview(texts)[2:]])


def _tool_result(result: Object) -> Iterator[Site]:
    lone = result.get("content")
    if was_one_block := type(lone) is not list and (
        rawjson.is_string(lone) or "type" in (rawjson.members(lone) or ())
    ):
        result["content"] = [lone]
    site = _blocks(result, "content", Place.RESULT)
    site.is_tool_result, site.was_one_block = True, was_one_block
    content = result.get("content")
    if (
        type(content) is list
        or content == rawjson.NULL
        or (content is None and "structuredContent" in result)
    ):
        yield site


def _resource(result: Object) -> Iterator[Site]:
    if (site := _blocks(result, "contents", Place.READ)).blocks:
        yield site


def _messages(holder: Object, place: Place) -> Iterator[Site]:
    blocks = []
    for number, message in enumerate(rawjson.open_objects(holder, "messages")):
        block = rawjson.open_object(message, "content") if type(message) is dict else None
        blocks.append(_block(block or None, place, number, message))
        if type(message) is dict:
            yield from _within(message, place)
    if blocks:
        yield Site(holder, "messages", Layout.MESSAGES, blocks)


def _within(message: Object, place: Place) -> Iterator[Site]:
    """The sites in one message. Sampling allows an array of blocks, with tool results among them."""
    array = _blocks(message, "content", place)
    blocks = message["content"] if array.blocks else [message.get("content")]
    for block in blocks:
        if type(block) is dict and rawjson.string(block.get("type")) == "tool_result":
            site = _blocks(block, "content", Place.RESULT)
            if site.blocks:
                yield site
    if array.blocks:
        yield array


def _prompt(result: Object) -> Iterator[Site]:
    return _messages(result, Place.RESULT)


def _sampling_request(params: Object) -> Iterator[Site]:
    return _messages(params, Place.SAMPLING)


def _sampling_result(result: Object) -> Iterator[Site]:
    if "role" in result and "model" in result:  # anything else with `content` is form data
        block = rawjson.open_object(result, "content")
        yield from _within(result, Place.SAMPLING)
        if block:
            yield Site(result, "content", Layout.ONE_BLOCK, [_block(block, Place.SAMPLING, 0)])


def _each_member(holder: Object, key: str) -> list[Object]:
    named = rawjson.open_object(holder, key)
    return [rawjson.open_object(named, name) for name in named]


def _input_requests(result: Object) -> Iterator[Site]:
    for request in _each_member(result, "inputRequests"):
        if rawjson.string(request.get("method")) == "sampling/createMessage":
            yield from _sampling_request(rawjson.open_object(request, "params"))


def _task(task: Object) -> Iterator[Site]:
    return _tool_result(rawjson.open_object(task, "result"))


_Finder = Callable[[Object], Iterator[Site]]

_IN_RESULTS: dict[str | None, tuple[_Finder, ...]] = {
    "tools/call": (_tool_result, _input_requests, _task),
    "tasks/result": (_tool_result,),
    "prompts/get": (_prompt, _input_requests),
    "resources/read": (_resource, _input_requests),
    "tasks/get": (_task, _input_requests),
    # On a resumed stream the request may have gone through another replica: go by the shape.
    None: (_tool_result, _prompt, _resource, _input_requests, _task),
}
_IN_PARAMS: dict[str | None, tuple[_Finder, ...]] = {
    "sampling/createMessage": (_sampling_request,),
    "notifications/tasks": (_task, _input_requests),
}


def may_answer_with_media(method: str | None) -> bool:
    return method is not None and method in _IN_RESULTS


def has_many_blocks(message: Message, answered_method: str | None) -> bool:
    """Whether there are so many blocks that looking at them would hold up other messages."""
    if message.size < _MANY_BLOCKS * 20 or message.method is not None or answered_method not in _IN_RESULTS:
        return False
    result = rawjson.open_object(message.body, "result")
    return any(_is_long_array(result.get(key)) for key in ("content", "contents", "messages"))


def towards_client(message: Message, answered_method: str | None) -> list[Site]:
    if message.method is None:
        finders, key = _IN_RESULTS.get(answered_method), "result"
    else:
        finders, key = _IN_PARAMS.get(message.method), "params"
    if not (finders and (holder := rawjson.open_object(message.body, key))):
        return []
    return [site for find in finders for site in find(holder)]


def towards_server(message: Message) -> list[Site]:
    if message.method is None:
        return list(_sampling_result(rawjson.open_object(message.body, "result")))
    return [
        site for answer in _each_member(message.params, "inputResponses") for site in _sampling_result(answer)
    ]
