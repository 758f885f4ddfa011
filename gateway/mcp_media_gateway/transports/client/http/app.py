"""Routes HTTP paths. Messages and downloads go straight to their handler, the rest to Starlette."""

import re
from asyncio import CancelledError
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from urllib.parse import quote

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_media_gateway.call import owner_of
from mcp_media_gateway.config import Config
from mcp_media_gateway.peers import OpenRelay
from mcp_media_gateway.services import Services
from mcp_media_gateway.store import StoreError
from mcp_media_gateway.telemetry.metrics import Metrics
from mcp_media_gateway.transports.client.http import discovery
from mcp_media_gateway.transports.client.http.auth import Authenticator
from mcp_media_gateway.transports.client.http.downloads import download
from mcp_media_gateway.transports.client.http.endpoint import Endpoint
from mcp_media_gateway.transports.client.http.guard import Guard
from mcp_media_gateway.transports.client.http.health import Readiness
from mcp_media_gateway.transports.client.http.registry import Registry
from mcp_media_gateway.transports.client.http.request import HttpRequest, Rejection
from mcp_media_gateway.transports.client.merging import Merger

_STORED = re.compile(r"(/.+)/stored/([^/]+)")
# Probes and scrapers connect by IP address, so their Host header is not checked.
_ADMIN_PATHS = ("/readyz", "/metrics")


class App:
    def __init__(
        self,
        services: Services,
        open_relay: OpenRelay,
        merger: Merger,
        local_url: str | None,
        admin_port: int | None,
    ) -> None:
        """Call `configure` before serving. `local_url` is the listening address, if there is just one."""
        self.registry = Registry(services, open_relay, merger)
        self._services = services
        self._local_url = local_url
        self._admin_port = admin_port
        self._auth = Authenticator(services.config.auth)
        self._readiness = Readiness(services, self.registry)
        services.metrics = self._metrics = Metrics(self._state)
        routes = [
            Route("/healthz", self._healthz),
            Route("/readyz", self._readyz),
            Route("/metrics", self._scrape),
            Route(discovery.METADATA + "{rest:path}", self._metadata),
            *(Route(path, self._relay_oauth, methods=("GET", "POST")) for path in discovery.RELAYED),
        ]
        self._others = Starlette(routes=routes)

    def configure(self, config: Config) -> None:
        """Apply new settings in one step, so that no request sees a mix of old and new."""
        http, auth = config.http, Authenticator(config.auth, self._auth)
        self.registry.configure(config)
        self.registry.end_sessions(auth.is_revoked)
        if config.auth != self._services.config.auth:
            for request in {request for endpoint in self.registry for request in endpoint.requests}:
                self._services.tasks.start_soon(self._dismiss_if_revoked, request)
        self._services.configure(config)
        self._share_aliases(auth.aliases)
        public_url = http.public_url and http.public_url.rstrip("/").removesuffix("/mcp")
        self._services.public_url = public_url or self._local_url
        self._auth, self._guard = auth, Guard(http)
        self._front: ASGIApp = self._dispatch
        if http.allowed_origins:
            exposed = ("mcp-session-id", "www-authenticate", "retry-after")
            origins, methods = sorted(self._guard.origins), ("GET", "POST", "DELETE")
            self._front = CORSMiddleware(self._dispatch, origins, methods, ("*",), expose_headers=exposed)

    def _share_aliases(self, aliases: dict[str, list[str]]) -> None:
        self._services.aliases = aliases
        self._services.store.aliases = aliases | {
            f"{owner_of(server, name)}": [f"{owner_of(server, each)}" for each in names]
            for server in self._services.config.servers.values()
            for name, names in aliases.items()
        }

    def asgi(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        return self._front(scope, receive, send)

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._route(scope, receive, send)
        except* (ClientDisconnect, StoreError, CancelledError):
            pass  # uvicorn closes the connection; no response can be sent any more

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, request = scope["path"].removesuffix("/"), HttpRequest(scope, receive, send)
        try:
            self._check(request, scope["server"] and scope["server"][1])
            if path in self.registry.by_path:
                await (await self._admit(request, path)).handle(request)
            elif request.method in ("GET", "HEAD") and (stored := _STORED.fullmatch(path)):
                server = (await self._admit(request, f"{stored[1]}/mcp")).server
                with request:
                    await download(request, self._services.store, stored[2], owner_of(server, request.caller))
            else:
                await self._others(scope, receive, send)
        except Rejection as rejection:
            if rejection.status in (401, 403, 421):
                self._metrics.count("denials", str(rejection.status))
            await request.reject(rejection)

    def _check(self, request: HttpRequest, port: int | None) -> None:
        if request.path == "/healthz":
            return
        is_admin = request.path in _ADMIN_PATHS
        if is_admin and self._admin_port not in (None, port):
            raise Rejection(404, "This path is served on another port (http.admin_port)")
        if not is_admin and self._admin_port and port == self._admin_port:
            raise Rejection(404, "This port serves only probes and metrics (http.admin_port)")
        # In a cluster, probes and scrapers name a pod by its address, which no setting can foresee.
        if not is_admin or self._guard.is_local:
            self._guard.check(request.headers.get("host", ""), request.headers.get("origin"))

    async def _admit(self, request: HttpRequest, path: str) -> Endpoint:
        checked_by = None
        while checked_by is not self._auth:  # a reload may come while an issuer's keys are being fetched
            checked_by = self._auth
            request.caller = await self._caller(request, path)
        if (endpoint := self.registry.by_path.get(path)) is None:
            raise Rejection(404, "No such server")
        return endpoint

    async def _caller(self, request: HttpRequest, path: str) -> str | None:
        if not self._auth.is_on:
            return None
        base, is_trusted = self._base(request.headers["host"])
        resources = discovery.resources(base, path) if is_trusted else ()
        metadata_url = f"{base}{discovery.METADATA}{quote(path)}"
        return await self._auth.caller(request.headers.get("authorization"), metadata_url, resources)

    async def _dismiss_if_revoked(self, request: HttpRequest) -> None:
        with suppress(Exception):  # any failure ends this stream, and must not end the gateway
            if request.caller in self._services.names_of(await self._caller(request, request.path)):
                return
        request.dismiss()

    def _base(self, host: str) -> tuple[str, bool]:
        """Return the gateway's URL for this Host header, and whether the settings confirm that URL.

        The client chooses the header. Trusting it would let in a token that is meant for another service.
        """
        config, url = self._services.config, f"http://{host}"
        if config.http.public_url and self._services.public_url:
            return self._services.public_url, True
        if (audience := config.auth.audience or "").startswith(f"https://{host}/"):
            return f"https://{host}", True
        own = (self._local_url, self._local_url and self._local_url.replace("127.0.0.1", "localhost"))
        return url, url in own or host in config.http.allowed_hosts or audience.startswith(f"{url}/")

    async def _healthz(self, _request: Request) -> Response:
        return JSONResponse({"status": "alive"})

    async def _readyz(self, _request: Request) -> Response:
        report = self._readiness.report()
        return JSONResponse(report, 200 if report["status"] in ("ready", "degraded") else 503)

    def _state(self) -> Iterator[tuple[str, tuple[str, ...], float]]:
        inflight, workers, store = self._services.inflight, self._services.workers, self._services.store
        yield from (("sessions", (each.server.name,), len(each.sessions)) for each in self.registry)
        for name, value in {
            "inflight_bytes": inflight.size,
            "inflight_waiting": len(inflight.change.waiters),
            "workers": workers.alive,
            "worker_jobs": workers.jobs,
            "worker_losses": workers.losses,
            "store_bytes": store.size,
            "store_writes": store.writes,
            "store_failures": store.failures,
            "store_evictions": store.evictions,
        }.items():
            yield name, (), value

    async def _scrape(self, _request: Request) -> Response:
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def _metadata(self, request: Request) -> Response:
        path, auth = request.path_params["rest"], self._services.config.auth
        if not auth.issuer:
            return await self._relay_oauth(request)
        if path and path not in self.registry.by_path:
            return Response("Not Found", 404)
        base, _ = self._base(request.headers["host"])
        return discovery.metadata(base + quote(path), auth)

    async def _relay_oauth(self, request: Request) -> Response:
        """Forward to the server that the path names, or else to the only one with its own OAuth."""
        paths = self.registry.by_path
        own = {path: each for path, each in paths.items() if each.server.connection.forward_auth}
        named = [each for path, each in own.items() if request.url.path.endswith(path)]
        candidates = set(named or own.values())
        if len(candidates) != 1 or (remote := candidates.pop().context.route.remote) is None:
            return Response("Not Found", 404)
        return await discovery.relay(request, remote)
