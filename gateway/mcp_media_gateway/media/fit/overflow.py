"""When nothing valid fits: the whole goes to the store, and the client is told where."""

import anyio

from mcp_media_gateway.media import blocks, keeping, notes
from mcp_media_gateway.media.convert import runner
from mcp_media_gateway.media.review import Review
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object


async def replace_whole(review: Review) -> None:
    message, call, slots = review.message, review.call, review.slots
    if review.is_read and len(slots) == 1 and (slots[0].media or slots[0].text is not None):
        stored = await runner.keep_original(slots[0], review)
    elif message.method is None or review.result:
        whole = await anyio.to_thread.run_sync(_as_arrived, message)
        stored = await keeping.put(call, whole, "application/json", is_text=True)
    else:
        return  # a server's request can be neither shortened further nor answered in the client's name
    if result := review.result:
        outcome = "failed, and" if review.is_error else "succeeded (do not run it again), but"
        place = notes.where(stored, call, "The whole result, as JSON,")
        note = f"The tool {outcome} its result is over the limit of {notes.amount(review.limit)}. {place}"
        _replace(result.holder, {"content": [blocks.text(note)], "isError": True}, review.limit)
    else:
        data = {"uri": stored.uri, "size": stored.size} if stored else None
        error = Message.error(message.id, Code.TOO_LARGE, notes.paging(review.limit, stored), data)
        message.body = error.body
    review.sites = []
    sizes = {"before": message.size, "after": rawjson.size(message.body)}
    review.record("overflow", stored and stored.mime, original=stored and stored.uri, **sizes)


def _as_arrived(message: Message) -> bytes:
    body = message.as_it_came().body
    return b"".join(rawjson.dump(body.get("result", body.get("params", body))))


def _replace(result: Object, replacement: Object, limit: int) -> None:
    """Small members such as `resultType` and `_meta` stay."""
    for key in list(result):
        if key == "structuredContent" or rawjson.size(result[key]) > max(limit // 10, 20):
            del result[key]
    result.update(replacement)
