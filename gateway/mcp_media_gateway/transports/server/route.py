"""Opens connections to one server, over whichever transport its settings name."""

from typing import TYPE_CHECKING

from mcp_media_gateway.config import Server
from mcp_media_gateway.peers import Report, Upstream
from mcp_media_gateway.protocol.framing import Intake
from mcp_media_gateway.protocol.leases import Inflight, Source
from mcp_media_gateway.system.spawning import Spawned
from mcp_media_gateway.system.tasks import Tasks
from mcp_media_gateway.transports.server.launch import launch
from mcp_media_gateway.transports.server.process import ProcessUpstream

if TYPE_CHECKING:
    from mcp_media_gateway.transports.server.remote import Remote


class Route:
    def __init__(self, server: Server, inflight: Inflight, started: Spawned | None = None) -> None:
        """`started` is a process of the server that is running already, for the first connection."""
        self.server = server
        self.stderr: int | None = None
        self.remote: Remote | None = None
        self._inflight = inflight
        self._started = started
        if server.connection.url:
            from mcp_media_gateway.transports.server import remote

            self.remote = remote.Remote(server)

    def intake(self, source: Source, caller: str | None) -> Intake:
        return Intake(self.server.policy.limits.incoming_bytes, self._inflight, source, caller)

    def connect(
        self, report: Report, tasks: Tasks, caller: str | None = None, authorization: str | None = None
    ) -> Upstream:
        intake = self.intake(Source.SERVER, caller)
        if self.remote is None:
            started, self._started = self._started, None
            return ProcessUpstream(started or launch(self.server, self.stderr), intake, report, tasks)
        from mcp_media_gateway.transports.server import sse, streamable

        kind = sse.SseUpstream if self.remote.speaks_sse else streamable.StreamableUpstream
        remote = self.remote.with_authorization(authorization) if authorization else self.remote
        return kind(remote, intake, report, tasks)

    async def aclose(self) -> None:
        if self.remote:
            await self.remote.aclose()
