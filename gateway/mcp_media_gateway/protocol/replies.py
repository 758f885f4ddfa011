"""The answers to the gateway's own requests: a result or a refusal, and a list that comes in pages."""

from collections.abc import Awaitable, Callable

from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object

MAX_PAGES = 1000
MAX_LIST_BYTES = 32 << 20


class ErrorReply(UpstreamError):
    def __init__(self, method: str, reply: Message) -> None:
        super().__init__(f"refused {method}")
        self.reply = reply
        self.code = reply.error_code
        self.text = rawjson.string(rawjson.open_object(reply.body, "error").get("message")) or ""


def result_of(method: str, reply: Message) -> Object:
    if "result" not in reply.body:
        raise ErrorReply(method, reply)
    return rawjson.open_object(reply.body, "result")


async def paginate(read_page: Callable[[Object], Awaitable[Object]]) -> bool:
    """Call `read_page` with each page's params, to get its result. False if the list was cut at a limit."""
    cursor, seen, size = None, set[str](), 0
    while len(seen) < MAX_PAGES and size < MAX_LIST_BYTES:
        try:
            page = await read_page({} if cursor is None else {"cursor": cursor})
        except ErrorReply as error:
            # "" is a cursor, but some servers mean the end by it, and then refuse it.
            if cursor == "" and error.code != Code.UPSTREAM_FAILED:
                return True
            raise
        if (cursor := rawjson.string(page.get("nextCursor"))) is None or cursor in seen:
            return True
        seen.add(cursor)
        size += rawjson.size(page)
    return False
