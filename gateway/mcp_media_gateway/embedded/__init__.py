"""The gateway inside a Python program. docs/python.md shows its use.

    mcp.Client ─ client ─ relay ─ one of `transports.server`, or `server` for a transport of the SDK

`messages` converts between the SDK's messages and ours.
"""

import itertools
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any, Self

from mcp import StdioServerParameters
from mcp.client import Transport
from mcp.client._memory import InMemoryTransport
from mcp.client._transport import TransportStreams
from mcp.client.stdio import get_default_environment, stdio_client
from mcp.server import Server as LowLevelServer
from mcp.server.mcpserver import MCPServer

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.config import Server
from mcp_media_gateway.config.embedded import EmbeddedConfig, Settings
from mcp_media_gateway.config.tables import Table
from mcp_media_gateway.embedded.client import SdkClient
from mcp_media_gateway.embedded.server import SdkRoute
from mcp_media_gateway.services import Services, open_services
from mcp_media_gateway.transports.server.route import Route

Wrappable = str | StdioServerParameters | MCPServer | LowLevelServer[Any] | Transport


class Gateway:
    """A store and a pool of workers, shared by the servers that it wraps. Use it with `async with`.

    `settings` are named as for `--set`, such as `{"images.max_edge": 1568}`, and `config` is a config file.
    A wrong setting raises `mcp_media_gateway.errors.UsageError`.
    """

    def __init__(
        self,
        *,
        profile: str | None = None,
        settings: Settings | None = None,
        config: str | os.PathLike[str] | None = None,
    ) -> None:
        given = dict(settings or {})
        if profile is not None:
            given["profile"] = profile
        self._settings = EmbeddedConfig(None if config is None else os.fspath(config), given)
        self._services: Services | None = None
        self._clients: set[SdkClient] = set()
        self._stack = AsyncExitStack()
        self._numbers = itertools.count(1)

    async def __aenter__(self) -> Self:
        if self._services:
            raise RuntimeError("this Gateway is open already")
        opening = open_services(self._settings.config, shows_paths=False, owns_process=False)
        self._services = await self._stack.enter_async_context(opening)
        return self

    async def __aexit__(self, *_: object) -> None:
        """End the workers, and any connection that is still open."""
        self._services = None
        async with self._stack:  # not told of the block's exception, which it would wrap in a group
            for client in self._clients:
                self._stack.push_async_callback(client.aclose)

    def wrap(
        self, server: Wrappable, *, name: str | None = None, settings: Settings | None = None
    ) -> Transport:
        """Return a transport for one connection to `server`, which is whatever `mcp.Client` takes.

        `name` is what errors, logs and the store call the server. `settings` apply to it alone.
        """
        address: Table = {}
        transport: Transport | None = None
        match server:
            case str():
                address = {"url": server}
            case StdioServerParameters(encoding="utf-8"):
                address = _command_of(server)
            case StdioServerParameters():
                transport = stdio_client(server)
            case MCPServer() | LowLevelServer():
                transport, name = InMemoryTransport(server), name or server.name
            case _ if hasattr(server, "__aenter__"):
                transport = server
            case _:
                raise TypeError(f"wrap() takes what mcp.Client takes, not a {type(server).__name__}")
        if transport and not name:  # the name is all that tells such servers apart
            name = f"server-{next(self._numbers)}"
        return self._connect(self._settings.server(name, address, settings or {}), transport)

    @asynccontextmanager
    async def _connect(self, server: Server, transport: Transport | None) -> AsyncIterator[TransportStreams]:
        if (services := self._services) is None:
            raise RuntimeError("connect inside the block of `async with Gateway(...)`")
        services.configure(replace(services.config, servers={server.name: server}))
        conversation = Conversation(services, server)
        route = SdkRoute(conversation, transport) if transport else Route(server, services.inflight)
        self._clients.add(client := SdkClient(conversation, route))
        try:
            yield client.streams
        finally:
            await client.aclose()
            self._clients.remove(client)


def _command_of(server: StdioServerParameters) -> Table:
    """As under the SDK, the server inherits few of the program's variables, since those hold its keys."""
    return {
        "command": server.command,
        "args": server.args,
        "env": get_default_environment() | (server.env or {}),
        "cwd": None if server.cwd is None else os.fspath(server.cwd),
    }
