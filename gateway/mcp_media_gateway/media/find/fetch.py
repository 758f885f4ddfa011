"""Fetching an http(s) link: only from `links.fetch_hosts`, without credentials, up to a size."""

from contextlib import aclosing, suppress

import httpx2

from gateway_codecs import is_text
from mcp_media_gateway.config.settings import Links
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.media.find.hosts import may_fetch
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Object

_MOST_REDIRECTS = 5


async def fetch(uri: str, links: Links, most: int) -> Object:
    """The content, as `resources/read` would give it. Raises UpstreamError."""
    try:
        async with httpx2.AsyncClient() as client:
            url = httpx2.URL(uri)
            for _ in range(_MOST_REDIRECTS):
                url = url.copy_with(userinfo=b"")
                if not may_fetch(str(url), links):  # as httpx2 reads it, which is what counts
                    raise UpstreamError("the link leads to a host outside links.fetch_hosts")
                async with aclosing(await client.send(httpx2.Request("GET", url), stream=True)) as response:
                    if response.next_request is None:
                        return {"uri": uri, **await _contents(response, most)}
                    url = response.next_request.url
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        raise UpstreamError(f"the link could not be fetched ({type(error).__name__})") from None
    raise UpstreamError("the link redirects too many times")


async def _contents(response: httpx2.Response, most: int) -> Object:
    if response.status_code != 200:
        raise UpstreamError(f"the link answered HTTP {response.status_code}")
    data = bytearray()
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            data += chunk
            if len(data) > most:
                raise UpstreamError("the link's content is too large")
    if not (mime := response.headers.get("content-type")):
        return {"blob": Payload.of(data)}
    if is_text(mime):
        with suppress(LookupError, ValueError):
            return {"mimeType": mime, "text": data.decode(response.charset_encoding or "utf-8")}
    return {"mimeType": mime, "blob": Payload.of(data)}
