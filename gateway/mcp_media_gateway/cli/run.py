"""`run`: talk stdio to the client."""

import argparse
import gc
import os
import sys

from mcp_media_gateway import config
from mcp_media_gateway.errors import UpstreamError, UsageError
from mcp_media_gateway.telemetry import logs
from mcp_media_gateway.transports.server.launch import launch


def main(args: argparse.Namespace) -> int:
    gc.disable()  # until all is loaded, which makes next to no garbage
    settings = config.load(args)
    logs.configure(settings.log)
    merger = None
    if len(settings.servers) > 1 and settings.merged:
        from mcp_media_gateway.layers.merge import Merger
        from mcp_media_gateway.transports.client.merging import all_servers

        merger, server = Merger(), all_servers(settings)
        for name in settings.servers.keys() - {each.name for each in settings.merged}:
            logs.log("warning", "not merged", server=name, cause="it has forward_auth")
    else:
        server = settings.only_server()
    try:
        started = launch(server) if server.connection.command else None
    except UpstreamError as error:
        raise UsageError(f'server "{server.name}" {error}') from None

    # Loaded only now, while the server starts.
    import anyio

    from mcp_media_gateway.layers import open_relay
    from mcp_media_gateway.transports.client.stdio import serve_stdio

    # uvloop reads sockets faster; for pipes alone it is not worth its loading time.
    use_uvloop = started is None and sys.platform != "win32"
    relays = (merger.open_relay, merger) if merger else (open_relay, None)
    status = anyio.run(
        serve_stdio, settings, server, started, *relays, backend_options={"use_uvloop": use_uvloop}
    )
    sys.stderr.flush()
    os._exit(status)  # a thread may be blocked on a terminal or a Windows pipe, and cannot be woken
