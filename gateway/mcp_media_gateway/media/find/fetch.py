"""Fetching an http(s) link: only from `links.fetch_hosts`, without credentials, up to a size."""

from yarl import URL

from gateway_codecs import charsets, is_text
from mcp_media_gateway.config.settings import Links
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.media.find.hosts import may_fetch
from mcp_media_gateway.network import download
from mcp_media_gateway.network.connections import as_url
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.protocol.rawjson import Object

_MAX_REDIRECTS = 5


async def fetch(uri: str, links: Links, max_bytes: int) -> Object:
    """The content, as `resources/read` would give it. Raises UpstreamError."""
    url, reference = URL(), uri
    for _ in range(_MAX_REDIRECTS):
        try:
            url = url.join(as_url(reference)).with_user(None)
        except ValueError:
            raise UpstreamError("the link is no valid URL") from None
        if not may_fetch(str(url), links):  # as yarl reads it, which is what counts
            raise UpstreamError("the link leads to a host outside links.fetch_hosts")
        try:
            return {"uri": uri, **_contents(await download.get(url, max_bytes))}
        except download.Redirect as redirect:
            reference = redirect.location
        except UpstreamError as error:
            raise UpstreamError(f"the link {error}") from None
    raise UpstreamError("the link redirects too many times")


def _contents(fetched: download.Download) -> Object:
    data, mime = fetched
    if not mime:
        return {"blob": Payload.of(data)}
    decoded = charsets.decode(bytes(data), mime) if is_text(mime) else None
    if decoded and not decoded.is_guess:
        return {"mimeType": mime, "text": decoded.text}
    return {"mimeType": mime, "blob": Payload.of(data)}
