"""Readiness: whether the store can be written, and which servers answer."""

import anyio

from mcp_media_gateway import __version__
from mcp_media_gateway.call import Conversation
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.peers import Client
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.services import Services
from mcp_media_gateway.store import StoreError
from mcp_media_gateway.transports.client.http.endpoint import Endpoint
from mcp_media_gateway.transports.client.http.registry import Registry

OK = "ok"
_CACHE_SECONDS = 0.5
_PROBE_SECONDS = 3
_START_SECONDS = 30


class _Nobody(Client):
    async def deliver(self, message: Message) -> None:
        """What the server says unasked is of no interest."""


class Readiness:
    def __init__(self, services: Services, registry: Registry) -> None:
        self._services = services
        self._registry = registry
        self._checking = anyio.Lock()
        self._checked_at = -float("inf")
        self._checked: dict[str, Endpoint] = {}
        self.store = OK
        self.servers: dict[str, str] = {}

    async def check(self) -> str:
        """While only some servers answer it is degraded, not unready: those must stay reachable."""
        async with self._checking:
            is_stale = anyio.current_time() > self._checked_at + _CACHE_SECONDS
            if is_stale or self._checked is not self._registry.by_name:
                endpoints = self._registry.by_name
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._check_store)
                    for endpoint in endpoints.values():
                        tasks.start_soon(self._check_server, endpoint)
                self.servers = {name: self.servers[name] for name in endpoints}
                self._checked_at, self._checked = anyio.current_time(), endpoints
        answering = [state == OK for state in self.servers.values()]
        if self.store != OK or not any(answering):
            return "unready"
        if self._services.inflight.is_full:
            return "overloaded"
        return "ready" if all(answering) and not self.overload else "degraded"

    @property
    def overload(self) -> str | None:
        """The setting whose limit is turning requests away."""
        if self._services.inflight.is_full:
            return "capacity.inflight_bytes"
        return "http.max_sessions" if any(each.hosts.is_full for each in self._registry) else None

    async def _check_store(self) -> None:
        try:
            with anyio.fail_after(_PROBE_SECONDS):
                if self._services.config.needs_store:
                    await self._services.store.check()
            self.store = OK
        except (StoreError, TimeoutError) as error:
            self.store = f"cannot be written: {str(error) or 'no answer in time'}"

    async def _check_server(self, endpoint: Endpoint) -> None:
        name = endpoint.server.name
        was_well = self.servers.get(name) == OK and self._checked.get(name) is endpoint
        try:
            if remote := endpoint.site.route.remote:
                with anyio.fail_after(_PROBE_SECONDS):
                    await remote.probe()
            elif not was_well or name in self._services.failing:
                await self._start_once(endpoint)  # too costly to repeat while nothing has failed
                self._services.failing.discard(name)
            self.servers[name] = OK
        except (UpstreamError, TimeoutError) as error:
            self.servers[name] = str(error) or "did not answer in time"

    async def _start_once(self, endpoint: Endpoint) -> None:
        """Any answer of the server's own will do, even a refusal of the handshake."""
        client = {"name": "mcp-media-gateway", "version": __version__}
        params = {"protocolVersion": revisions.LAST_WITH_HANDSHAKE, "capabilities": {}, "clientInfo": client}
        site = endpoint.site
        relay = site.open_relay(Conversation(self._services, endpoint.server), _Nobody(), site.route.connect)
        try:
            with anyio.fail_after(_START_SECONDS):
                reply = await relay.call_for(None).reply_to("initialize", params)
        finally:
            await relay.aclose()
        if reply.error_code == Code.UPSTREAM_FAILED:
            raise UpstreamError(rawjson.value(reply.body["error"]["message"]))
