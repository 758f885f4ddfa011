"""Checks that a remote server lets the gateway in, by running it as the wrapped entry would, and signs in.

Signing in happens here because a client's own sign-in cannot be taken over, and a client gives a starting
server too little time for a new one.
"""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO
from urllib.parse import urljoin, urlsplit

import anyio
import httpx2
from mcp import Client, StdioServerParameters, stdio_client

from mcp_media_gateway.client_files.entries import Entry
from mcp_media_gateway.client_files.prefix import URL_FROM
from mcp_media_gateway.client_files.remote import URL_VARIABLE, RemoteEntry
from mcp_media_gateway.errors import first_of
from mcp_media_gateway.protocol.oauth import metadata_paths
from mcp_media_gateway.system.proxies import proxy_for

_SIGN_IN = ["--set", "oauth.grant=browser"]
_PLACEHOLDER = re.compile(r"\$\{|\$[A-Za-z_]|\{(env|file):")
_CREDENTIAL = re.compile(r"(?i)auth|key|token|secret|cookie")
_ANSWER_SECONDS = 20
_SIGN_IN_SECONDS = 300


def admit(
    launcher: list[str], announce: Callable[[str], None], entry: Entry, server: RemoteEntry
) -> list[str]:
    """The options that the server needs. Raises ValueError, with the reason, if it is better left alone."""
    if entry.disabled:
        raise ValueError("it is disabled, so it was not tried")
    # Only the client can fill in its placeholders.
    literal = {name: value for name, value in server.headers.items() if not _PLACEHOLDER.search(value)}
    address, _, query = server.url.partition("?")
    unknown = [*server.headers.keys() - literal.keys(), query if _PLACEHOLDER.search(query) else ""]
    has_key = any(map(_CREDENTIAL.search, server.headers))
    if server.token_variable or any(map(_CREDENTIAL.search, unknown)):
        return []
    if _PLACEHOLDER.search(address):
        if has_key:
            return []
        raise ValueError("its URL holds a placeholder, so it is not known whether it needs a sign-in")

    server = server._replace(headers=literal)
    with open(os.devnull, "w") as devnull:
        problem = anyio.run(_connect, launcher, server, [], devnull, _ANSWER_SECONDS)
    if problem is None:
        # Some servers let anyone list their tools, and ask for a sign-in only at a call.
        return _SIGN_IN if not has_key and _offers_sign_in(server.url) else []
    if has_key or not re.search(r"\b401\b", problem):
        raise ValueError(problem)
    if not sys.stdin.isatty():
        raise ValueError("it needs a sign-in; run this command in a terminal")
    announce(f"Sign in to {entry.label} in your browser.")
    if problem := anyio.run(_connect, launcher, server, _SIGN_IN, sys.stderr, _SIGN_IN_SECONDS):
        raise ValueError(problem)
    return _SIGN_IN


async def _connect(
    launcher: list[str], server: RemoteEntry, options: list[str], log: TextIO, seconds: float
) -> str | None:
    """Connect through the gateway. Return what went wrong, or None."""
    args = [*launcher[1:], "run", *server.options, *options, URL_FROM, URL_VARIABLE]
    gateway = StdioServerParameters(command=launcher[0], args=args, env=os.environ | server.variables)
    try:
        with anyio.fail_after(seconds):
            async with Client(stdio_client(gateway, log)) as client:
                if client.server_capabilities.tools:
                    await client.list_tools()
    except Exception as error:
        cause = first_of(error)
        if isinstance(cause, TimeoutError):
            return f"no answer in {seconds} seconds"
        return re.sub(r'(?i)^.*?server "[^"]*"', "it", str(cause))
    return None


def _offers_sign_in(url: str) -> bool:
    """Whether it publishes the metadata of a protected resource (RFC 9728)."""
    for path in metadata_paths(urlsplit(url).path):
        with (
            suppress(httpx2.HTTPError, ValueError, TypeError),
            httpx2.Client(transport=httpx2.HTTPTransport(proxy=proxy_for(url))) as http,
        ):
            if "authorization_servers" in http.get(urljoin(url, path)).json():
                return True
    return False
