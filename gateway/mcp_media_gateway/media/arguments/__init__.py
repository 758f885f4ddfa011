"""Files on their way into a tool. A call gains only a file that the model named, or base64 in its old place.

    substitute   goes through a call's strings, and refuses the call if one is in doubt
    references   a stored URI or a path becomes its file
    restore      a file's marker becomes its base64 again, and any other marker is refused

This file tells, at next to no cost, whether a call needs any of that.
"""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from mcp_media_gateway.call import Call
from mcp_media_gateway.media import parameters
from mcp_media_gateway.media.markers import cuts, samples, wording
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Json

_MAX_SEARCHED_ON_LOOP = 50_000


def for_request(request: Message, call: Call) -> Callable[[], Awaitable[Message | None]] | None:
    if call.method != "tools/call":
        return None
    source = b"".join(request.parts) if request.source is None else request.source
    may_name_a_file = call.policy.files.folders and (
        b"?as" in source or not call.knows_tools or parameters.may_ask_for_base64(call.known_tool)
    )
    texts = (source,) if len(source) < _MAX_SEARCHED_ON_LOOP else _texts(call.params.get("arguments"))
    if (
        not (may_name_a_file or any(_may_need_work(text, call) for text in texts))
        or not call.policy.may_store
    ):
        return None
    from mcp_media_gateway.media.arguments.substitute import substitute

    return partial(substitute, request, call)


def _texts(node: Json) -> Iterator[bytes]:
    """The JSON in pieces, without its long base64."""
    if type(node) in (dict, list):
        children = node.values() if type(node) is dict else node
        for member in children:
            yield from _texts(member)
    elif type(node) is not Payload:
        yield b"".join(rawjson.dump(node))


def _may_need_work(text: bytes | bytearray, call: Call) -> bool:
    if wording.may_hold_any(text) or wording.may_hold_encoded(text):
        return True
    recent = len(text) > samples.MIN_LETTERS and cuts.recent(call)
    return bool(recent and (len(text) > _MAX_SEARCHED_ON_LOOP or cuts.find_written_back(text, recent)))
