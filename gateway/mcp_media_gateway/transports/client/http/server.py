"""The listening socket, uvicorn, and draining on a signal."""

import asyncio
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
import uvicorn

from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.services import Services
from mcp_media_gateway.system.signals import on_stop_signal
from mcp_media_gateway.telemetry.logs import log
from mcp_media_gateway.transports.client.http.app import App
from mcp_media_gateway.transports.client.http.connection import Connection

_BACKLOG = 2048
_ACCEPTS_PER_TURN = 8
_KEEP_ALIVE_SECONDS = 75  # longer than the minute after which load balancers close an idle connection
_LAME_DUCK_SECONDS = 1


def listen(address: str, port: int) -> socket.socket:
    host = address.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        both = host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server((host, port), family=family, backlog=_BACKLOG, dualstack_ipv6=both)
    except OSError as error:
        raise UsageError(f"cannot listen on {address}:{port}: {error.strerror}") from None


class HttpServer(uvicorn.Server):
    def __init__(self, app: App, services: Services) -> None:
        super().__init__(
            uvicorn.Config(
                app.asgi,
                interface="asgi3",
                http=Connection,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                backlog=_BACKLOG,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            )
        )
        self._app = app
        self._services = services

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Handle the stop signals. uvicorn would raise them again before child processes are ended."""
        on_stop_signal(self._stop, on_hang_up=False)
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Listen on several copies of the socket.

        uvloop accepts one connection for each descriptor in a turn of the loop, so a burst would queue for
        seconds.
        """
        if sys.platform == "win32":
            from mcp_media_gateway.system.windows import Acceptor

            await super().startup([])
            self._acceptors = [Acceptor(each, self._new_protocol) for each in sockets or ()]
        else:
            copies = _ACCEPTS_PER_TURN - 1
            await super().startup(sockets and [*sockets, *(sockets[0].dup() for _ in range(copies))])

    def _stop(self) -> None:
        self.force_exit = self.should_exit  # a second signal does not wait
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log("info", "draining", requests=len(self.server_state.tasks))
        self._app.registry.drain()
        if sockets:
            await self._stop_listening(sockets[0])
            for admin in sockets[1:]:
                admin.close()  # a probe that is queued there may be lost
        await anyio.lowlevel.checkpoint()  # connections that were just accepted now make themselves known
        # Closing an idle connection could cross a request on its way, so each first gets time for a last one.
        self.config.timeout_lame_duck = _LAME_DUCK_SECONDS if self.server_state.connections else 0
        with anyio.move_on_after(self._services.config.http.drain_seconds or None):
            await super().shutdown()
        if self.server_state.tasks:
            await self._cut_off()

    async def _cut_off(self) -> None:
        """Abort the connections, then cancel their tasks. In the other order uvicorn answers 500."""
        log("warning", "cut off", requests=len(self.server_state.tasks), cause="the time to drain is over")
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await anyio.lowlevel.checkpoint()
        tasks = list(self.server_state.tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _stop_listening(self, listener: socket.socket) -> None:
        """Close the socket, and serve the connections in the kernel's queue.

        Their clients take them for accepted, and closing would reset them.
        """
        if sys.platform == "win32":
            for acceptor in self._acceptors:
                await acceptor.stop()
        queued = []
        with listener.dup() as last_copy, suppress(OSError):
            while self.servers:  # left there, uvicorn would wait for their connections after a second signal
                self.servers.pop().close()
            listener.close()
            last_copy.setblocking(False)
            while True:
                queued.append(last_copy.accept()[0])
        for connection in queued:
            await asyncio.get_running_loop().connect_accepted_socket(self._new_protocol, connection)

    def _new_protocol(self) -> asyncio.Protocol:
        return Connection(self.config, self.server_state, app_state={})
