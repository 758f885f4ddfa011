"""Readiness: whether the store can be written, and which servers answer.

A probe is answered at once, from what is known. The store and each server are checked in a task of their
own, so that one that hangs delays nothing else.
"""

from collections.abc import Awaitable, Callable
from functools import partial

import anyio

from mcp_media_gateway import __version__
from mcp_media_gateway.call import Conversation
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.peers import Client
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.services import Services
from mcp_media_gateway.store import StoreError
from mcp_media_gateway.system.tasks import Notifier
from mcp_media_gateway.telemetry.logs import log_bug
from mcp_media_gateway.transports.client.http.endpoint import Endpoint
from mcp_media_gateway.transports.client.http.registry import Registry

OK, UNCHECKED = "ok", "is being checked"
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.5, 30
_ANSWER_SECONDS = 3
_START_SECONDS = 30


class _IgnoringClient(Client):
    async def deliver(self, message: Message) -> None:
        """Ignore what the server sends unasked."""


class Readiness:
    def __init__(self, services: Services, registry: Registry) -> None:
        self._services = services
        self._registry = registry
        self._probed = Notifier()
        self._states: dict[Endpoint | None, str] = {}
        """The latest result for each endpoint. The store's key is None."""
        self._servers: dict[str, str] = {}
        """As last reported, by name."""

    def report(self) -> dict[str, object]:
        """Return the latest results, and trigger the next checks."""
        self._probed.notify()
        store = self._state(None, self._check_store)
        servers = {
            name: self._state(endpoint, partial(self._check_server, endpoint))
            for name, endpoint in self._registry.by_name.items()
        }
        # A reload that changes a server must not take every replica out of service while it is checked.
        self._servers = servers = {
            name: OK if state == UNCHECKED and self._servers.get(name) == OK else state
            for name, state in servers.items()
        }
        status, overload = self._status(store, set(servers.values())), self._overload
        report: dict[str, object] = {"status": status, "store": store, "servers": servers}
        return report | {"overload": overload} if overload else report

    def _status(self, store: str, servers: set[str]) -> str:
        """Return the overall status.

        A replica that can answer some calls stays in service, because the other replicas have the same
        trouble.
        """
        if self._registry.is_draining:
            return "draining"
        if OK not in servers:
            return "starting" if UNCHECKED in servers else "unready"
        if self._services.inflight.is_full:
            return "overloaded"
        return "ready" if {store, *servers} == {OK} and not self._overload else "degraded"

    @property
    def _overload(self) -> str | None:
        """The setting whose limit is turning requests away."""
        if self._services.inflight.is_full:
            return "capacity.inflight_bytes"
        return "http.max_sessions" if any(each.sessions.is_full for each in self._registry) else None

    def _state(self, endpoint: Endpoint | None, check: Callable[[], Awaitable[str]]) -> str:
        if endpoint not in self._states:
            self._states[endpoint] = UNCHECKED
            self._services.tasks.start_soon(self._watch, endpoint, check)
        return self._states[endpoint]

    async def _watch(self, endpoint: Endpoint | None, check: Callable[[], Awaitable[str]]) -> None:
        """Repeat the check until a reload removes the endpoint."""
        while endpoint is None or endpoint in self._registry:
            try:
                self._states[endpoint] = await check()
            except Exception as error:  # a check must not end the gateway
                log_bug(error, step="readiness")
                self._states[endpoint] = "could not be checked"
            await anyio.sleep(_MIN_PAUSE_SECONDS)
            await self._probed.wait(_MAX_PAUSE_SECONDS)
        del self._states[endpoint]

    async def _check_store(self) -> str:
        try:
            with anyio.fail_after(_ANSWER_SECONDS):
                if self._services.config.needs_store:
                    await self._services.store.check()
        except (StoreError, TimeoutError) as error:
            return f"cannot be written: {str(error) or 'no answer in time'}"
        return OK

    async def _check_server(self, endpoint: Endpoint) -> str:
        name = endpoint.server.name
        try:
            if remote := endpoint.context.route.remote:
                with anyio.fail_after(_ANSWER_SECONDS):
                    await remote.probe()
            elif self._states[endpoint] != OK or name in self._services.failing:
                await self._start_once(endpoint)  # too costly to repeat while nothing has failed
                self._services.failing.discard(name)
        except (UpstreamError, TimeoutError) as error:
            return str(error) or "did not answer in time"
        return OK

    async def _start_once(self, endpoint: Endpoint) -> None:
        """Start the server and send a handshake. Any answer from it counts, even a refusal."""
        client = {"name": "mcp-media-gateway", "version": __version__}
        params = {"protocolVersion": revisions.LAST_WITH_HANDSHAKE, "capabilities": {}, "clientInfo": client}
        context = endpoint.context
        relay = context.open_relay(
            Conversation(self._services, endpoint.server), _IgnoringClient(), context.route.connect
        )
        try:
            with anyio.fail_after(_START_SECONDS):
                reply = await relay.call_for(None).reply_to("initialize", params)
        finally:
            await relay.aclose()
        if reply.error_code == Code.UPSTREAM_FAILED:
            raise UpstreamError(rawjson.value(reply.body["error"]["message"]))
