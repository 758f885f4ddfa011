"""Signing in to an upstream, through the SDK's OAuth client."""

import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from functools import partial

import aiohttp
import httpx2
import platformdirs
from mcp.client import oauth
from yarl import URL

from mcp_media_gateway import PROGRAM
from mcp_media_gateway.config import Server
from mcp_media_gateway.config.settings import OAuth
from mcp_media_gateway.errors import UpstreamError, UsageError
from mcp_media_gateway.network.connections import Connections, chunks_of
from mcp_media_gateway.telemetry.logs import log


class OAuthClient:
    """Sends requests through the SDK's OAuth flow, converting them to and from httpx2's types."""

    def __init__(self, server: Server, settings: OAuth, connections: Connections) -> None:
        self._url, self._connections = str(server.connection.url), connections
        try:
            self._auth = _sdk_auth(self._url, settings, server.environment())
        except oauth.OAuthError as error:
            raise UsageError(f"oauth: {error}") from None

    async def request(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        # As the SDK's transports do. Without it, no token goes to an SSE endpoint or after a redirect.
        named = {"mcp.server_url": self._url}
        try:
            request = httpx2.Request(method, str(url), headers=headers, content=body, extensions=named)
            async with aclosing(self._auth.async_auth_flow(request)) as flow:
                request = await anext(flow)
                while True:
                    received, response = await self._send(request)
                    try:
                        request = await flow.asend(response)
                    except StopAsyncIteration:
                        return received
                    except BaseException:
                        received.close()
                        raise
                    received.close()
        except oauth.OAuthError as error:
            raise UpstreamError(f"could not be signed in to: {error}") from None
        except httpx2.HTTPError as error:
            raise UpstreamError(f"could not be signed in to ({type(error).__name__})") from None

    async def _send(self, request: httpx2.Request) -> tuple[aiohttp.ClientResponse, httpx2.Response]:
        url, body = URL(str(request.url), encoded=True), await request.aread()
        received = await self._connections.request(request.method, url, request.headers, body or None)
        # The body is decompressed already.
        headers = [(name, text) for name, text in received.raw_headers if name.lower() != b"content-encoding"]
        response = httpx2.Response(received.status, headers=headers, stream=_Body(received), request=request)
        return received, response


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in chunks_of(self._response):
            yield chunk

    async def aclose(self) -> None:
        self._response.close()


def _sdk_auth(url: str, settings: OAuth, browser_env: dict[str, str]) -> httpx2.Auth:
    issuer, client_id, secret = settings.issuer, settings.client_id, settings.client_secret
    if settings.grant == "client_credentials":
        assert issuer and client_id
        return oauth.ClientCredentialsAuth(
            url, issuer=issuer, client_id=client_id, client_secret=secret, scopes=settings.scopes
        )
    client = None
    if issuer and client_id:
        client = oauth.RegisteredClient(issuer=issuer, client_id=client_id, client_secret=secret)
    server = oauth.ServerSettings(client=client, issuer=issuer, scopes=settings.scopes or None)
    # The file is readable by its user alone; a key kept beside it would add nothing.
    tokens = oauth.FileOAuthStore(platformdirs.user_state_path(PROGRAM, appauthor=False), encryption_key=None)
    open_url = partial(_open_browser, browser_env)
    browser = oauth.BrowserAuth(PROGRAM, store=tokens, server_settings={url: server}, open_url=open_url)
    return browser.for_server(url)


async def _open_browser(env: dict[str, str], url: str) -> None:
    """Open the URL from a new process, or the browser would inherit the client's stdin and stdout."""
    log("warning", "sign in with your browser", url=url)
    opener = subprocess.Popen(
        (sys.executable, "-I", "-m", "webbrowser", url),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=env,
        start_new_session=True,
    )
    threading.Thread(target=opener.wait, daemon=True).start()  # it may last as long as the browser
