"""`serve`: HTTP towards clients, with settings that SIGHUP reloads."""

import argparse
import gc
import secrets
import socket
import sys
from functools import partial
from urllib.parse import quote

import anyio

from mcp_media_gateway import config
from mcp_media_gateway.config import serving
from mcp_media_gateway.errors import UpstreamError, UsageError
from mcp_media_gateway.layers import open_relay
from mcp_media_gateway.layers.merge import Merger
from mcp_media_gateway.services import Services, open_services
from mcp_media_gateway.store import StoreError
from mcp_media_gateway.system.descriptors import allow_many_descriptors
from mcp_media_gateway.system.signals import on_reload_signal
from mcp_media_gateway.telemetry import logs
from mcp_media_gateway.transports.client.http.app import App
from mcp_media_gateway.transports.client.http.guard import is_loopback
from mcp_media_gateway.transports.client.http.server import HttpServer, listen
from mcp_media_gateway.transports.server.launch import locate_program

_STORE_SECONDS = 5


class _SessionSecret:
    """The key that ties an HTTP server's sessions to their callers. Replicas share it through the store."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._shared: bytes | None = None
        self._own = secrets.token_bytes(32)

    async def load(self) -> None:
        self._shared = self._shared or await self._services.store.shared_secret()

    async def get(self, settings: config.Config) -> bytes | None:
        """None where none is needed. Never fails, since a reload may be what revokes a token."""
        if not _needs_secret(settings):
            return None
        try:
            with anyio.fail_after(_STORE_SECONDS):
                await self.load()
        except (StoreError, TimeoutError) as error:
            effect = "an HTTP server's sessions work only at this replica"
            logs.log("error", "store failed", cause=str(error) or "no answer in time", effect=effect)
        return self._shared or self._own


def main(args: argparse.Namespace) -> int:
    settings = config.load(args)
    logs.configure(settings.log)
    _check(settings)
    allow_many_descriptors()
    with listen(settings.http) as listener:
        anyio.run(_serve, args, settings, listener, backend_options={"use_uvloop": sys.platform != "win32"})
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


async def _serve(args: argparse.Namespace, settings: config.Config, listener: socket.socket) -> None:
    host, (address, port, *_) = settings.http.host.strip("[]"), listener.getsockname()
    local_url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    async with open_services(settings, shows_paths=False) as services:
        app = App(services, open_relay, Merger(), None if address in ("0.0.0.0", "::") else local_url)
        secret = _SessionSecret(services)
        await _check_store(services, settings, secret)
        app.configure(settings, await secret.get(settings))
        on_reload_signal(
            partial(services.tasks.start_soon, _reload, args, services, app, secret, anyio.Lock())
        )
        for path, endpoint in app.registry.by_path.items():
            if path == "/mcp" or (path.endswith("/mcp") and len(settings.servers) > 1):
                logs.log("info", "listening", server=endpoint.server.name, url=local_url + quote(path))
        gc.freeze()  # or every full collection goes through all that was loaded
        await HttpServer(app, services).serve([listener])
    await app.registry.aclose()


async def _reload(
    args: argparse.Namespace, services: Services, app: App, secret: _SessionSecret, turn: anyio.Lock
) -> None:
    async with turn:
        try:
            read = await anyio.to_thread.run_sync(config.load, args)
            settings, waiting = serving.after_reload(services.config, read)
            _check(settings)
            key = await secret.get(settings)
            if app.registry.is_draining:
                return
            app.configure(settings, key)
        except UsageError as error:
            logs.log("error", "reload refused", cause=error)
        except Exception as error:  # those who are being served are worth more than the new settings
            logs.log_bug(error, step="reload")
        else:
            logs.configure(settings.log)
            if waiting:
                logs.log("warning", "restart needed", settings=" ".join(waiting))
            logs.log("info", "reloaded", servers=len(settings.servers))


async def _check_store(services: Services, settings: config.Config, secret: _SessionSecret) -> None:
    try:
        if settings.needs_store:
            await services.store.check()
        if _needs_secret(settings):
            await secret.load()
    except StoreError as error:
        place = settings.store.url or "the user's cache folder"
        raise UsageError(f"the store cannot be written ({place}): {error}; set store.url") from None


def _needs_secret(settings: config.Config) -> bool:
    return settings.auth.is_on and any(server.connection.url for server in settings.servers.values())
