"""A program that fails if a gateway changes anything of its own. Its argument is a folder for the store."""

import asyncio
import gc
import logging
import os
import signal
import sys
import warnings

from mcp import Client

from mcp_media_gateway.demo.server import server

warnings.filterwarnings("ignore", ".*get_event_loop_policy")  # deprecated in Python 3.14


def state():
    return (
        sys.getswitchinterval(),
        [signal.getsignal(number) for number in signal.valid_signals()],
        asyncio.get_event_loop_policy(),
        (gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()),
        (logging.root.level, list(logging.root.handlers)),
        dict(os.environ),
        list(sys.path),
    )


async def main():
    symbols = []
    sys.addaudithook(lambda event, details: event == "ctypes.dlsym" and symbols.append(details[1]))
    await server.call_tool("slogan", {})
    before, loop = state(), asyncio.get_running_loop()

    from mcp_media_gateway import Gateway

    async with (
        Gateway(profile="generic", settings={"store.url": sys.argv[1]}) as gateway,
        Client(gateway.wrap(server)) as client,
    ):
        assert "The brand book" in str(await client.call_tool("brand_book"))  # a large message
        assert state() == before
    assert not {"mallopt", "malloc_trim"} & set(symbols)
    assert [timer for timer in loop._scheduled if not timer.cancelled()] == []


asyncio.run(main())
