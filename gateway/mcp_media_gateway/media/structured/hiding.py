"""Beside `structuredContent` some clients hide text blocks from their model, and some all of `content`.

A result that holds only a rendering of its data is left alone.
"""

import json
import math
import re
from contextlib import suppress

from msgspec import Raw
from msgspec.structs import replace

from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks, emit
from mcp_media_gateway.media.client import least_of
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.media.listings import may_drop_data
from mcp_media_gateway.media.markers import wording
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.values import Block, Place
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json

_MAX_SHORT_WORDS = 2000
_MAX_WORDS_COMPARED = 100
_MAX_TEXTS_COMPARED = 20
_LONG_STRING = re.compile(r'[^"]{200,}')
_SHARED_IN_A_RENDERING = 0.7
_MAX_COMPARED_ON_LOOP = 50_000
_MAX_COMPARED_BYTES = 1_000_000
_LAYOUT = b' \t\r\n,[]"\\'
_WRAPPERS = ("result", "content", "text", "output")


def skips_up_to(policy: Policy, has_data: bool) -> float:
    if not has_data or policy.content.structured == "hides_nothing":
        return math.inf
    return 0 if policy.content.words_beside_data else policy.limits.data_bytes or math.inf


def applies(draft: Draft) -> bool:
    if draft.data is None or draft.call.policy.content.structured == "hides_nothing":
        return False
    if draft.message.size > _MAX_COMPARED_ON_LOOP or _is_too_long(draft) or _holds_more_than_text(draft):
        return True
    return _says_more_than_data(draft)


async def run(draft: Draft) -> None:
    result, data, hides = draft.result, draft.data, draft.call.policy.content.structured
    if not result or data is None or hides == "hides_nothing":
        return
    size = draft.message.size
    must_drop_data = _is_too_long(draft) or (hides == "hides_content" and emit.excess(draft) > 0)
    must_drop_data = must_drop_data and await _may_go_without_data(draft)
    if not (
        must_drop_data
        or _holds_more_than_text(draft)
        or await off_loop(size, lambda: _says_more_than_data(draft))
    ):
        return
    repeats = set(await off_loop(size, lambda: _repeats(data, draft)))
    if hides == "hides_text" and not (must_drop_data or draft.client.is_error):
        # Such a client still shows a text that is embedded as a resource.
        hidden = enumerate((each for each in _texts(draft) if each not in repeats), 1)
        draft.replace(
            {each: [replace(each, json=blocks.embedded_text(each.json, f"text-{n}"))] for n, each in hidden}
        )
        draft.embeds_text = True
    else:
        # In an error, a client that hides text does the reverse, so there too the data becomes text.
        if not repeats:
            result.blocks.append(
                Block(blocks.text(await off_loop(size, lambda: blocks.json_text(data))), Place.RESULT)
            )
        if must_drop_data or hides == "hides_content":
            del result.holder["structuredContent"]
    draft.record("structured", size=rawjson.size(data))


def _is_too_long(draft: Draft) -> bool:
    """Whether the client would cut the data, or save it on a line too long for its reader."""
    limits = draft.call.policy.limits
    has_picture = any(block.file and block.file.kind == "image" for block in draft.blocks)
    max_bytes = limits.data_bytes and least_of(
        limits.data_bytes, limits.mixed_text_bytes if has_picture else 0
    )
    return (
        0 < max_bytes < draft.message.size
        and max_bytes < rawjson.size(draft.data)
        and not (draft.client.is_error and draft.call.policy.content.structured == "hides_text")
    )


async def _may_go_without_data(draft: Draft) -> bool:
    call = draft.call
    return may_drop_data(call.policy, call) or "outputSchema" not in (await call.tool_definition() or {})


def _texts(draft: Draft) -> list[Block]:
    return [block for block in draft.blocks if block.type == "text" and not block.is_blank]


def _holds_more_than_text(draft: Draft) -> bool:
    return bool(draft.notes) or any(block.found or block.type not in ("text", None) for block in draft.blocks)


def _says_more_than_data(draft: Draft) -> bool:
    """Whether any text says something that the data does not."""
    texts = [block.text for block in _texts(draft) if block.text is not None]
    if not (texts and draft.call.policy.content.words_beside_data):
        return False
    if draft.client.is_error and draft.call.policy.content.structured == "hides_text":
        return False
    length, data = sum(len(rawjson.escaped(text)) for text in texts), b"".join(rawjson.dump(draft.data))
    others = [
        text for text in texts[:_MAX_TEXTS_COMPARED] + texts[-1:] if bytes(rawjson.escaped(text)) not in data
    ]
    # A long text that is shorter than the data is taken for a rendering of it.
    others = [text for text in others if length > len(data) or len(rawjson.escaped(text)) < _MAX_SHORT_WORDS]
    if not others:
        return False
    held = strings.beginning(blocks.json_text(Raw(data[:_MAX_COMPARED_BYTES])), _MAX_COMPARED_BYTES)
    in_order, in_values = " ".join(_words(held)), " ".join(_words(_LONG_STRING.sub("", held)))
    return not all(
        _is_rendering(_words(strings.beginning(text, _MAX_COMPARED_ON_LOOP)), in_values, in_order)
        for text in others
    )


def _is_rendering(said: list[str], in_values: str, in_order: str) -> bool:
    """Whether a text's words mostly come from the data.

    A long string holds any word by chance, so there a word counts only together with the next.
    """
    places = range(0, len(said), len(said) // _MAX_WORDS_COMPARED + 1)
    held = sum(
        said[at] in in_values or " ".join(said[max(min(at, len(said) - 2), 0) : at + 2]) in in_order
        for at in places
    )
    return held >= _SHARED_IN_A_RENDERING * len(places)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"\\(?:u....|.)", " ", text.lower()))


def _repeats(data: Json, draft: Draft) -> list[Block]:
    """The server's text blocks that say just what the data says, as the SDKs write them."""
    members = rawjson.members(data) or {}
    texts = _texts(draft)
    with_runs = [each for each in draft.blocks if each.text is not None and each.type != "resource"]
    is_small = draft.message.size <= _MAX_COMPARED_BYTES
    for form in (data, *(members[key] for key in _WRAPPERS if members.keys() == {key})):
        if rawjson.is_string(form):
            wanted = _without_ids(strings.unescape(form))
            same = [block for block in texts if _without_ids(strings.unescape(block.text or "")) == wanted]
        else:
            same = _with_the_same_value(form, texts) if is_small else []
            same = same or _with_the_same_letters(form, with_runs)
        if same:
            return same
    return []


def _with_the_same_value(form: Json, texts: list[Block]) -> list[Block]:
    value, said = rawjson.value(form), [_parsed(block) for block in texts]
    is_item_by_item = said == value
    return [block for block, each in zip(texts, said, strict=True) if is_item_by_item or each == value]


def _with_the_same_letters(form: Json, texts: list[Block]) -> list[Block]:
    """The texts that together hold the data in any layout, without a heading or a footer among them."""

    def letters(json: Json) -> bytes:
        return _without_ids(strings.unescape(blocks.json_text(json))).translate(None, _LAYOUT)

    size = rawjson.size(form)
    if size < _MAX_SHORT_WORDS or 2 * sum(len(rawjson.escaped(each.text)) for each in texts) < size:
        return []
    wanted, said = letters(form), [letters(Raw(strings.unescape(each.text))) for each in texts]
    if wanted not in b"".join(said):
        return []
    return [block for block, each in zip(texts, said, strict=True) if block.run or each in wanted] or texts


def _without_ids(text: bytes | bytearray) -> bytes:
    """The text without stored URIs, since a text and its copy may have different markers for one file."""
    return wording.ADDRESS.sub(b"", text)


def _parsed(block: Block) -> Json:
    text = rawjson.string(block.text) or ""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
