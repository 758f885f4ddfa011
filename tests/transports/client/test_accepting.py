"""The listening socket."""

import socket
from contextlib import ExitStack
from types import SimpleNamespace

import anyio
import pytest

from mcp_media_gateway.transports.client.http.server import HttpServer


def test_a_burst_of_connections_does_not_take_a_turn_of_the_loop_each():
    pytest.importorskip("uvloop", reason="uvloop is not used on Windows")

    async def turns_to_accept(count):
        server = HttpServer(SimpleNamespace(asgi=lambda *_: None), None)
        server.config.load()
        server.lifespan = server.config.lifespan_class(server.config)
        with ExitStack() as stack:
            await server.startup([listener := socket.create_server(("127.0.0.1", 0))])
            for each in server.servers:
                stack.callback(each.close)
            for _ in range(count):
                stack.enter_context(socket.create_connection(listener.getsockname()))
            turns = 0
            while len(server.server_state.connections) < count:
                await anyio.lowlevel.checkpoint()
                turns += 1
        while server.server_state.connections:
            await anyio.lowlevel.checkpoint()
        return turns

    assert anyio.run(turns_to_accept, 64, backend_options={"use_uvloop": True}) < 32
