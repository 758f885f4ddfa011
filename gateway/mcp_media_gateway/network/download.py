"""A plain GET, by the same proxies and certificate authorities as the connections to servers."""

from contextlib import aclosing, closing
from typing import NamedTuple

import anyio
from yarl import URL

from mcp_media_gateway import PROGRAM, __version__
from mcp_media_gateway.errors import UpstreamError, UsageError
from mcp_media_gateway.network.connections import Connections, chunks_of

_HEADERS = {"user-agent": f"{PROGRAM}/{__version__}", "accept-encoding": "gzip, deflate"}


class Download(NamedTuple):
    body: bytearray
    content_type: str | None


class Redirect(UpstreamError):
    """A redirect, which is not followed: only the caller knows which hosts are allowed."""

    def __init__(self, status: int, location: str) -> None:
        super().__init__(f"answered HTTP {status}")
        self.location = location


async def get(url: URL, max_bytes: int) -> Download:
    """The body of a 200 response. Raises UpstreamError for any other. The caller limits the time."""
    connections, body = Connections(), bytearray()
    try:
        with closing(await connections.request("GET", url, _HEADERS, None)) as response:
            if 300 <= response.status < 400 and "location" in response.headers:
                raise Redirect(response.status, response.headers["location"])
            if response.status != 200:
                raise UpstreamError(f"answered HTTP {response.status}")
            async with aclosing(chunks_of(response)) as chunks:
                async for chunk in chunks:
                    body += chunk
                    if len(body) > max_bytes:
                        raise UpstreamError("has content that is too large")
            return Download(body, response.headers.get("content-type"))
    except UsageError as error:
        raise UpstreamError(f"is unreachable: {error}") from None
    finally:
        with anyio.CancelScope(shield=True):
            await connections.aclose()
