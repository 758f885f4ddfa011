"""The last resort for a reply that cannot fit: it is stored whole, and the client is told where."""

import anyio

from mcp_media_gateway.media import blocks, notes, store_access, whole_block
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object


async def replace_whole(draft: Draft) -> None:
    message, call, only = draft.message, draft.call, draft.blocks[0] if len(draft.blocks) == 1 else None
    if draft.is_read and only and (only.file or only.text is not None):
        file = only.file or await anyio.to_thread.run_sync(
            whole_block.file_of, only, only.text, only.label or "text/plain"
        )
        stored = await draft.client.store_original(file)
    elif message.method is None or draft.result:
        whole = await anyio.to_thread.run_sync(_as_arrived, message)
        stored = await store_access.put(call, whole, "application/json", is_text=True)
    else:
        return  # a server's request can be neither shortened further nor answered in the client's name
    if result := draft.result:
        outcome = "failed, and" if draft.client.is_error else "succeeded (do not run it again), but"
        place = notes.where(stored, call, "The whole result, as JSON,")
        note = f"The tool {outcome} its result is over the limit of {notes.amount(draft.limit)}. {place}"
        _replace(result.holder, {"content": [blocks.text(note)], "isError": True}, draft.limit)
    else:
        data = {"uri": stored.uri, "size": stored.size} if stored else None
        error = Message.error(message.id, Code.TOO_LARGE, notes.paging(draft.limit, stored), data)
        message.body = error.body
    draft.sites, draft.result = [], None
    sizes = {"before": message.size, "after": rawjson.size(message.body)}
    draft.record("overflow", stored and stored.mime, original=stored and stored.uri, **sizes)


def _as_arrived(message: Message) -> bytes:
    body = message.as_it_came().body
    return b"".join(rawjson.dump(body.get("result", body.get("params", body))))


def _replace(result: Object, replacement: Object, limit: int) -> None:
    """Replace a result's content. Small members such as `resultType` and `_meta` stay."""
    for key in list(result):
        if key == "structuredContent" or rawjson.size(result[key]) > max(limit // 10, 20):
            del result[key]
    result.update(replacement)
