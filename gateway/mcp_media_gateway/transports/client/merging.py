"""What a client transport needs to offer several servers as one. `layers.merge` does the work."""

from collections.abc import Sequence
from typing import Protocol

from mcp_media_gateway.config import Config, Server
from mcp_media_gateway.config.settings import Connection
from mcp_media_gateway.peers import OpenRelay
from mcp_media_gateway.transports.server.route import Route


class Merger(Protocol):
    unprefixed: str | None

    @property
    def open_relay(self) -> OpenRelay: ...

    def swap(self, routes: Sequence[Route], *, has_new_policies: bool = False) -> None: ...

    def uses(self, route: Route) -> bool: ...


def all_servers(config: Config) -> Server:
    """Return a stand-in for all merged servers, with the highest of their limits on a message's size."""
    limits = [server.policy.limits.incoming_bytes for server in config.merged]
    highest = 0 if 0 in limits else max(limits, default=0)  # 0 means no limit
    return Server("*", Connection(), [{"limits": {"incoming_bytes": highest}}])
