"""The endpoint behind each path. A reload swaps those that have changed, and leaves the others alone."""

from collections.abc import Callable, Iterator

import anyio

from mcp_media_gateway.config import Config, Server
from mcp_media_gateway.peers import OpenRelay
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.services import Services
from mcp_media_gateway.transports.client.http.endpoint import Endpoint
from mcp_media_gateway.transports.client.http.session_keys import SessionKeys
from mcp_media_gateway.transports.client.http.sessions import POLL_SECONDS, EndpointContext
from mcp_media_gateway.transports.client.merging import Merger, all_servers
from mcp_media_gateway.transports.server.route import Route


class Registry:
    def __init__(self, services: Services, open_relay: OpenRelay, merger: Merger) -> None:
        self.by_name: dict[str, Endpoint] = {}
        self.by_path: dict[str, Endpoint] = {}
        self.merged: Endpoint | None = None
        self.is_draining = False
        self.session_keys = SessionKeys(services)
        self._services = services
        self._open_relay = open_relay
        self._merger = merger
        self._retiring: set[Endpoint] = set()

    def __iter__(self) -> Iterator[Endpoint]:
        """Iterate over the endpoints that take requests."""
        return iter([*self.by_name.values(), *filter(None, [self.merged])])

    def configure(self, config: Config) -> None:
        """Apply new settings. A server whose connection is unchanged keeps its endpoint and sessions."""
        before, servers = self.by_name, config.servers
        kept = {
            name: each
            for name, each in before.items()
            if name in servers and each.server.connection == servers[name].connection
        }
        # This alone can fail, and does so before anything has changed.
        self.by_name = {
            name: kept.get(name) or self._open(server, self._open_relay) for name, server in servers.items()
        }
        changed = [each for name, each in kept.items() if each.server.adopt(servers[name])]
        for endpoint in changed:
            self._announce(endpoint)
        if self.merged:  # it stays, even for one server, or the names of that server's tools would change
            self.merged.server.adopt(all_servers(config))
        elif len(config.servers) > 1 and config.merged:
            self.merged = self._open(all_servers(config), self._merger.open_relay, "merged-")
            self._merger.unprefixed = next(iter(before)) if len(before) == 1 else None
        if (first := config.servers.get(self._merger.unprefixed or "")) and first.connection.forward_auth:
            self._merger.unprefixed = None
        if self.merged:
            self.merged.previous = self.by_name.get(self._merger.unprefixed or "")
        routes = [self.by_name[server.name].context.route for server in config.merged]
        self._merger.swap(routes, has_new_policies=bool(changed))
        self._list_paths()
        for endpoint in set(before.values()).difference(self):
            self._retiring.add(endpoint)
            self._services.tasks.start_soon(self._retire, endpoint)

    def _open(self, server: Server, open_relay: OpenRelay, prefix: str = "") -> Endpoint:
        route = Route(server, self._services.inflight)
        return Endpoint(EndpointContext(self._services, route, open_relay), self.session_keys, prefix)

    def _list_paths(self) -> None:
        bases = {f"/{name}": endpoint for name, endpoint in self.by_name.items()}
        if self.merged or len(bases) == 1:
            bases[""] = self.merged or next(iter(bases.values()))
        self.by_path = {f"{base}/{end}": each for base, each in bases.items() for end in ("mcp", "sse")}

    def _announce(self, endpoint: Endpoint) -> None:
        """Tell each session that the list of tools has changed, as it does with the policy."""
        for session in endpoint.sessions:
            if session.conversation.handshake is not None:
                notice = Message.request(None, "notifications/tools/list_changed", {})
                session.relay.tasks.start(session.deliver(notice))

    async def _retire(self, endpoint: Endpoint) -> None:
        """Close a removed endpoint, once its calls in flight have their answers."""
        endpoint.drain()
        while endpoint.requests or self._merger.uses(endpoint.context.route):
            await anyio.sleep(POLL_SECONDS)
        for session in (sessions := list(endpoint.sessions)):
            session.closing.set()
        for session in sessions:
            await session.closed.wait()
        await endpoint.context.route.aclose()
        self._retiring.remove(endpoint)

    def end_sessions(self, is_revoked: Callable[[str | None], bool]) -> None:
        """End the sessions of callers who can no longer get in."""
        for session in (session for endpoint in self for session in endpoint.sessions):
            if is_revoked(session.conversation.caller):
                session.close_after_answers()

    def drain(self) -> None:
        self.is_draining = True
        for endpoint in self:
            endpoint.drain()

    async def aclose(self) -> None:
        for endpoint in (*self, *self._retiring):
            await endpoint.context.route.aclose()
