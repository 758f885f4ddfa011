"""The stdio transport towards the client, which sees the gateway as its server."""

import gc
from typing import TYPE_CHECKING

import anyio

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.config import Config, Server
from mcp_media_gateway.peers import Client, Failed, OpenRelay
from mcp_media_gateway.protocol.framing import LineParser
from mcp_media_gateway.protocol.leases import Source
from mcp_media_gateway.protocol.message import Frame, Message
from mcp_media_gateway.services import Services, open_services
from mcp_media_gateway.system.pipes import open_reader, open_writer
from mcp_media_gateway.system.signals import on_stop_signal
from mcp_media_gateway.system.spawning import Spawned
from mcp_media_gateway.telemetry.logs import log
from mcp_media_gateway.transports.server.route import Route

if TYPE_CHECKING:
    from mcp_media_gateway.transports.client.merging import Merger

_ANSWER_SECONDS = 3
_READER_SECONDS = 60
_POLL_SECONDS = 1
_TICK_SECONDS = 0.02


async def serve_stdio(
    config: Config,
    server: Server,
    started: Spawned | None,
    open_relay: OpenRelay,
    merger: "Merger | None" = None,
) -> int:
    """Relay until the client goes or a signal comes, and return the exit status.

    `started` is the server's process, if it has one. With a `merger`, `server` stands for all of them.
    """
    status = 0
    with anyio.CancelScope() as running:
        on_stop_signal(running.cancel)
        async with open_services(config, shows_paths=True) as services:
            route = Route(server, services.inflight, started)
            merged = [Route(each, services.inflight) for each in config.merged] if merger else []
            if merger:
                merger.swap(merged)
            client = _Client(services, route, open_relay, is_started=started is not None)
            try:
                if (config.store.url or "").startswith("s3://"):
                    services.store  # noqa: B018  # a missing extra should stop the start, not a large result
                gc.freeze()  # or every full collection goes through all that was loaded
                gc.enable()
                status = await client.run()
            finally:
                await client.relay.aclose()
                for each in (route, *merged):
                    await each.aclose()
    return status


class _Client(Client):
    def __init__(self, services: Services, route: Route, open_relay: OpenRelay, *, is_started: bool) -> None:
        conversation = Conversation(services, route.server)
        self.relay = open_relay(conversation, self, route.connect, connects_now=is_started)
        self._inflight = services.inflight
        self._lines = LineParser(route.intake(Source.CLIENT, None))
        self._input, self._output = open_reader(0), open_writer(1)
        self._running = anyio.CancelScope()
        self._has_finished = anyio.Event()
        self._steps = self._writes = 0
        self._is_cut_off = False

    async def run(self) -> int:
        relay = self.relay
        relay.tasks.start(self._stop_when_stalled())
        with self._running:
            await self._lines.pump(self._input, self._receive)
            self._has_finished.set()
            while relay.unanswered_ids or relay.working or self._writes:
                await anyio.sleep(_TICK_SECONDS / 2)
        if unanswered_ids := relay.unanswered_ids:
            with anyio.move_on_after(_POLL_SECONDS):
                await relay.fail(Failed(unanswered_ids, "had not answered when the client's input ended"))
        return int(self._is_cut_off)

    async def _stop_when_stalled(self) -> None:
        # While the server reads nothing, neither do we, and so would never reach the end of the input.
        while not (self._has_finished.is_set() or self._input.has_hung_up()):
            with anyio.move_on_after(_POLL_SECONDS):
                await self._has_finished.wait()
        unanswered = unread = 0.0
        while unanswered < _ANSWER_SECONDS and unread < _READER_SECONDS:
            progress, written = (self._steps, self._inflight.size), self._output.written
            await anyio.sleep(_TICK_SECONDS)
            if self._writes:
                unread = unread + _TICK_SECONDS if written == self._output.written else 0
            elif self.relay.working or progress != (self._steps, self._inflight.size):
                unanswered = 0
            else:
                unanswered += _TICK_SECONDS
        if self._writes:
            self._is_cut_off = True
            log("error", "cut off", cause="the client has stopped reading")
        self._running.cancel()

    async def _receive(self, frame: Frame) -> None:
        self._steps += 1
        if isinstance(found := await Message.read(frame), Message):
            await self.relay.send(found)
        elif found.head.strip():
            log("warning", "refused", cause=f"a message from the client {found}")
            answers_server = found.is_response and found.id is not None
            await (self.relay.send if answers_server else self.deliver)(found.refusal())

    async def deliver(self, message: Message) -> None:
        self._writes += 1
        try:
            await self._output.write([*message.line(), b"\n"])
        except OSError:
            self._running.cancel()
        finally:
            self._writes -= 1
        if message.method is None:
            self._steps += 1
