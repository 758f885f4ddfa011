"""A server on the HTTP+SSE transport of 2024-11-05: one GET stream, and a URL to POST to."""

import anyio
from yarl import URL

from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.peers import Closed, Expired, Failed, Report, guarded
from mcp_media_gateway.protocol.framing import EventParser, Intake, StreamEvent
from mcp_media_gateway.protocol.message import Id, Message
from mcp_media_gateway.system.tasks import Tasks
from mcp_media_gateway.transports.server.remote import (
    SIGN_IN_SECONDS,
    Refused,
    Remote,
    read_events,
    read_short,
)

_ENDPOINT_SECONDS = 10
_OVERTAKE_SECONDS = 0.5


class SseUpstream:
    def __init__(self, remote: Remote, intake: Intake, report: Report, tasks: Tasks) -> None:
        self._remote = remote
        self._report = report
        self._tasks = tasks
        self._endpoint: URL | None = None
        self._cause = "named no endpoint on its event stream"
        self._posts: dict[Id | None, anyio.Event] = {}
        self._opened = anyio.Event()
        self._listening = anyio.move_on_after(SIGN_IN_SECONDS if remote.signs_in else _ENDPOINT_SECONDS)
        self._task = tasks.start(self._listen(EventParser(intake)))

    async def _listen(self, events: EventParser) -> None:
        try:
            with self._listening, await self._remote.open("GET", {}) as response:
                await read_events(response, events, self._receive)
        except UpstreamError as error:
            self._cause = str(error)
        finally:
            self._opened.set()
        await self._report(Closed(self._cause))

    async def _receive(self, event: StreamEvent) -> None:
        if event.name == b"message" and event.data:
            await self._report(await Message.read(event.data))
        elif event.name == b"endpoint" and not isinstance(event.data, tuple):
            named = event.data.decode(errors="replace").strip()
            if (endpoint := self._remote.within_origin(self._remote.url, named)) is None:
                raise UpstreamError("named an endpoint on another origin, which gets no credentials")
            self._endpoint, self._cause = endpoint, "closed its event stream"
            self._listening.deadline = float("inf")
            self._opened.set()

    async def send(self, message: Message) -> None:
        """Send a message. A request goes in the background, as some servers accept it only once answered."""
        if message.request_ids:
            self._posts[message.id] = anyio.Event()
            self._tasks.start(guarded(self._post(message), message, self._report))
            return
        if message.cancelled_id is not None and (post := self._posts.get(message.cancelled_id)):
            with anyio.move_on_after(_OVERTAKE_SECONDS):
                await post.wait()
        await guarded(self._post(message), message, self._report)

    async def _post(self, message: Message) -> None:
        try:
            await self._opened.wait()
            if self._endpoint:  # else the loss of the connection answers for it
                with await self._remote.open("POST", {}, message, self._endpoint) as response:
                    await read_short(response)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            await self._report(Expired(message, Failed(message.request_ids, str(refusal))))
            self._cause = "has forgotten the session"
            self._listening.cancel()
        finally:
            if message.request_ids and (post := self._posts.pop(message.id, None)):
                post.set()

    async def aclose(self) -> None:
        self._task.cancel()
