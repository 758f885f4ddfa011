"""`serve`: HTTP towards clients, with settings that SIGHUP reloads."""

import argparse
import gc
import socket
import sys
from contextlib import ExitStack
from functools import partial
from urllib.parse import quote

import anyio

from mcp_media_gateway import config
from mcp_media_gateway.config import serving
from mcp_media_gateway.errors import UpstreamError, UsageError
from mcp_media_gateway.layers import open_relay
from mcp_media_gateway.layers.merge import Merger
from mcp_media_gateway.services import Services, open_services
from mcp_media_gateway.store import StoreError, Unreachable
from mcp_media_gateway.system.descriptors import allow_many_descriptors
from mcp_media_gateway.system.signals import on_reload_signal
from mcp_media_gateway.telemetry import logs
from mcp_media_gateway.transports.client.http.app import App
from mcp_media_gateway.transports.client.http.guard import is_loopback
from mcp_media_gateway.transports.client.http.server import HttpServer, listen
from mcp_media_gateway.transports.server.launch import locate_program

_STORE_SECONDS = 5


def main(args: argparse.Namespace) -> int:
    settings = config.load(args)
    logs.configure(settings.log)
    _check(settings)
    allow_many_descriptors()
    ports = [port for port in (settings.http.port, settings.http.admin_port) if port is not None]
    with ExitStack() as stack:
        listeners = [stack.enter_context(listen(settings.http.host, port)) for port in ports]
        anyio.run(_serve, args, settings, listeners, backend_options={"use_uvloop": sys.platform != "win32"})
    return 0


def _check(settings: config.Config) -> None:
    serving.check(settings, is_local=is_loopback(settings.http.host))
    for server in settings.servers.values():
        try:
            if server.connection.command:
                locate_program(server)
        except UpstreamError as error:
            if len(settings.servers) == 1:
                raise UsageError(f'server "{server.name}" {error}') from None
            logs.log("error", "upstream failed", server=server.name, cause=error)


async def _serve(args: argparse.Namespace, settings: config.Config, listeners: list[socket.socket]) -> None:
    host, (address, port, *_) = settings.http.host.strip("[]"), listeners[0].getsockname()
    admin_port = listeners[1].getsockname()[1] if len(listeners) > 1 else None
    local_url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    async with open_services(settings, shows_paths=False) as services:
        app = App(
            services, open_relay, Merger(), None if address in ("0.0.0.0", "::") else local_url, admin_port
        )
        await _check_store(services, settings)
        await _fetch_session_key(app, settings)
        app.configure(settings)
        on_reload_signal(partial(services.tasks.start_soon, _reload, args, services, app, anyio.Lock()))
        for path, endpoint in app.registry.by_path.items():
            if path == "/mcp" or (path.endswith("/mcp") and len(settings.servers) > 1):
                logs.log(
                    "info",
                    "listening",
                    server=endpoint.server.name,
                    url=local_url + quote(path),
                    admin_port=admin_port,
                )
        gc.freeze()  # or every full collection goes through all that was loaded
        await HttpServer(app, services).serve(listeners)
    await app.registry.aclose()


async def _reload(args: argparse.Namespace, services: Services, app: App, turn: anyio.Lock) -> None:
    async with turn:
        outcome = "refused"
        try:
            read = await anyio.to_thread.run_sync(config.load, args)
            settings, waiting = serving.after_reload(services.config, read)
            _check(settings)
            await _fetch_session_key(app, settings)
            if app.registry.is_draining:
                return
            app.configure(settings)
        except UsageError as error:
            logs.log("error", "reload refused", cause=error)
        except Exception as error:  # a failed reload must not end the gateway
            logs.log_bug(error, step="reload")
        else:
            logs.configure(settings.log)
            if waiting:
                logs.log("warning", "restart needed", settings=" ".join(waiting))
            logs.log("info", "reloaded", servers=len(settings.servers))
            outcome = "applied"
        if services.metrics:
            services.metrics.count("reloads", outcome)


async def _check_store(services: Services, settings: config.Config) -> None:
    """Check the store. An unwritable folder stops the start; a bucket may be down only briefly."""
    try:
        if settings.needs_store:
            await services.store.check()
    except StoreError as error:
        place = settings.store.url or "the user's cache folder"
        if not isinstance(error, Unreachable):
            raise UsageError(f"the store cannot be written ({place}): {error}; set store.url") from None
        logs.log("error", "store failed", cause=error)


async def _fetch_session_key(app: App, settings: config.Config) -> None:
    """Fetch the shared key. It never fails or waits long, since this reload may revoke a token."""
    if settings.auth.is_on and any(server.connection.url for server in settings.servers.values()):
        with anyio.move_on_after(_STORE_SECONDS):
            await app.registry.session_keys.fetch()
