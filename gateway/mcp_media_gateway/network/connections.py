"""Pooled HTTP connections, direct or through the proxy that the environment names.

aiohttp carries the bytes: a request costs it a third of what it costs httpx2.
"""

import ssl
from collections.abc import AsyncGenerator, Mapping
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http_exceptions import ContentEncodingError
from yarl import URL

from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.network.tls import for_aiohttp
from mcp_media_gateway.system.keepalive import keep_alive
from mcp_media_gateway.system.proxies import proxy_for

CONNECT_SECONDS = 10
# Idle connections go before the five seconds after which uvicorn and Node close them.
_IDLE_SECONDS = 4
_READ_BYTES = 1 << 20
_HEADER_BYTES = 1 << 16


def as_url(text: str) -> URL:
    """Parse a URL without normalising it where possible, since it may be signed as it is written."""
    return URL(text, encoded=text.isascii() and text.isprintable() and " " not in text).with_fragment(None)


class _Connector(aiohttp.TCPConnector):
    """Turns on TCP keep-alive, since a call may be silent for hours.

    aiohttp's `socket_factory` would not reach a SOCKS connection.
    """

    async def _create_connection(self, *arguments: Any, **named: Any) -> ResponseHandler:
        protocol = await super()._create_connection(*arguments, **named)
        if protocol.transport:
            keep_alive(protocol.transport.get_extra_info("socket"))
        return protocol


class Connections:
    def __init__(self) -> None:
        self._sessions: dict[tuple[str, str], aiohttp.ClientSession] = {}
        self._errors: tuple[type[Exception], ...] = (aiohttp.ClientError, OSError, ValueError, EOFError)

    async def request(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        """The response, not yet read, whatever its status. Raises UpstreamError."""
        try:
            origin = url.scheme, url.raw_authority
            session = self._sessions.get(origin) or self._sessions.setdefault(origin, self._open(url))
            return await session.request(method, url, headers=headers, data=body, allow_redirects=False)
        except self._errors as error:
            raise UpstreamError(_cause(error)) from None

    def _open(self, url: URL) -> aiohttp.ClientSession:
        tls, proxy = for_aiohttp() if url.scheme == "https" else True, proxy_for(str(url))
        if proxy and proxy.startswith("socks"):
            import aiohttp_socks as socks

            class SocksConnector(_Connector, socks.ProxyConnector):
                pass

            self._errors += socks.ProxyError, socks.ProxyConnectionError, socks.ProxyTimeoutError
            connector: aiohttp.TCPConnector = SocksConnector.from_url(
                proxy.replace("socks5h:", "socks5:", 1), ssl=tls, limit=0, keepalive_timeout=_IDLE_SECONDS
            )
            proxy = None
        else:
            connector = _Connector(ssl=tls, limit=0, keepalive_timeout=_IDLE_SECONDS)
        return aiohttp.ClientSession(
            connector=connector,
            proxy=proxy,
            # Callers share these connections, so one's cookies must not be remembered for the next.
            cookie_jar=aiohttp.DummyCookieJar(),
            # No time-out on reading: a tool call takes as long as it takes.
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
            read_bufsize=_READ_BYTES,
            max_line_size=_HEADER_BYTES,
            max_field_size=_HEADER_BYTES,
        )

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()


async def chunks_of(response: aiohttp.ClientResponse) -> AsyncGenerator[bytes, None]:
    try:
        while chunk := await response.content.readany():
            yield chunk
    except (aiohttp.ClientError, OSError, ContentEncodingError) as error:
        # aiohttp reports a cut at once, ahead of the bytes that arrived before it.
        if rest := response.content._read_nowait(-1):
            yield rest
        raise UpstreamError(_cause(error)) from None


def _cause(error: Exception) -> str:
    """Describe an error without its own text, which may quote a header or the URL."""
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return f"is unreachable: no connection within {CONNECT_SECONDS} seconds"
    if isinstance(error, aiohttp.ClientConnectorError):
        root = error.__cause__ or error
        if isinstance(root, ssl.SSLCertVerificationError):  # Windows and macOS word it in their own ways
            return f"is unreachable: certificate verify failed: {root.verify_message}"
        reason = "connection refused" if isinstance(root, ConnectionRefusedError) else str(root)
        return f"is unreachable: {reason or type(root).__name__}"
    if "Proxy" in type(error).__name__:
        return f"is unreachable through the proxy ({type(error).__name__})"
    if isinstance(error.__cause__ or error, ContentEncodingError):
        return "sent a reply that cannot be decompressed"
    return f"cut the connection ({type(error).__name__})"
