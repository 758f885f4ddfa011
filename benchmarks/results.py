"""The results that the server sends, and how to tell that one arrived as it should."""

import io
import random
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import av
import msgspec
import pybase64
from PIL import Image

from benchmarks import samples
from benchmarks.client import Client, Json, require

TOOL = "reply"
_PAGE_BYTES = 7_000_000  # as base64, within the default limit on a read
_STORED = re.compile(r"media-gateway://[\w-]+")

SMALL: Json = {"content": [{"type": "text", "text": "The quick answer is 42."}]}


def text(words: str) -> Json:
    return {"content": [{"type": "text", "text": words}]}


def call(name: str, **arguments: object) -> Json:
    return {"name": TOOL, "arguments": {"name": name, **arguments}}


def media(data: bytes, mime: str, name: str = "sample") -> Json:
    kind, base64 = mime.partition("/")[0], pybase64.b64encode_as_string(data)
    if kind in ("image", "audio"):
        return {"content": [{"type": kind, "data": base64, "mimeType": mime}]}
    resource = {"uri": f"file:///{name}", "mimeType": mime, "blob": base64}
    return {"content": [{"type": "resource", "resource": resource}]}


def mislabelled(seed: int, size: int) -> Json:
    """A PNG that is called a JPEG, in a result of `size` bytes."""
    return media(samples.noise_png(seed, size * 3 // 4), "image/jpeg")


def relabelled(result: Json) -> Json:
    return {"content": [result["content"][0] | {"mimeType": "image/png"}]}


@cache
def long_text(seed: int, size: int) -> Json:
    chance = random.Random(seed)
    lines = _up_to(size, lambda _: f'{samples.words(chance, 9)} "{samples.words(chance, 2)}" café')
    return text("\n".join(lines))


@cache
def many_values(seed: int, size: int) -> Json:
    chance = random.Random(seed)

    def row(id: int) -> Json:
        tags = samples.words(chance, 2).split()
        return {"id": id, "name": samples.words(chance, 1), "score": chance.randrange(999) / 8, "tags": tags}

    return SMALL | {"structuredContent": {"rows": _up_to(size, row)}}


def _up_to(size: int, make: Callable[[int], Any]) -> list[Any]:
    items: list[Any] = []
    while size > 0:
        items.append(make(len(items)))
        size -= len(msgspec.json.encode(items[-1]))
    return items


@cache
def tool_list(seed: int, count: int) -> Json:
    chance = random.Random(seed)

    def tool(name: str) -> Json:
        fields = {
            key: {"type": "string", "description": samples.words(chance, 8)} for key in ("name", "a", "b")
        }
        schema = {"type": "object", "properties": fields, "required": ["name"]}
        return {"name": name, "description": samples.words(chance, 30), "inputSchema": schema}

    return {"tools": [tool(TOOL), *(tool(f"tool_{number}") for number in range(1, count))]}


def check(result: Json, expected: Json) -> None:
    """A proxy may add members and tools of its own, but all that was sent must be there."""
    require(_holds(result, expected), "not the result that was due")


def _holds(value: object, expected: object) -> bool:
    if value == expected:
        return True
    if isinstance(value, dict) and isinstance(expected, dict):
        return all(_holds(value.get(key), each) for key, each in expected.items())
    if isinstance(value, list) and isinstance(expected, list):
        return len(value) >= len(expected) and all(map(_holds, value, expected))
    return False


def files_in(result: Json) -> list[bytes]:
    return [
        pybase64.b64decode(block["data"], validate=True) for block in result["content"] if "data" in block
    ]


def text_in(result: Json) -> str:
    return "\n".join(block.get("text", "") for block in result["content"])


def longest_edge(file: bytes) -> int:
    """Decodes all of it, so that a broken file cannot pass."""
    with Image.open(io.BytesIO(file)) as image:
        image.load()
        return max(image.size)


def sound_in(file: bytes) -> tuple[str, int]:
    """Its format and its seconds."""
    with av.open(io.BytesIO(file), "r") as sound:
        return sound.format.name, round((sound.duration or 0) / av.time_base)


def stored_uri(result: Json) -> str:
    uris = _STORED.findall(text_in(result))
    require(uris, "no link to the original")
    return str(uris[0])


def reading_tool(client: Client) -> str:
    """The name that `read_stored` has here."""
    names = [
        tool["name"] for tool in client.ask("tools/list", {})[1]["tools"] if "read_stored" in tool["name"]
    ]
    require(names, "no tool to read on with")
    return str(names[0])


def read_back(ask: Callable[[str, Json], tuple[float, Json]], uri: str, original: bytes) -> float:
    """The seconds that all pages took. The last asks for more than is left, which shows a surplus."""
    total = 0.0
    for offset in range(0, len(original) + 1, _PAGE_BYTES):
        seconds, result = ask("resources/read", {"uri": f"{uri}?offset={offset}&length={_PAGE_BYTES}"})
        page = pybase64.b64decode(result["contents"][0]["blob"], validate=True)
        require(page == original[offset : offset + _PAGE_BYTES], "a link read back other bytes")
        total += seconds
    return total
