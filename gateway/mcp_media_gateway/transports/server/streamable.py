"""A Streamable HTTP server, for a client that knows nothing of HTTP: the session is kept here."""

from contextlib import suppress
from functools import partial

import anyio
from aiohttp import ClientResponse

from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.peers import Event, Expired, Failed, Report, guarded
from mcp_media_gateway.protocol import headers as mcp_headers
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.framing import Intake
from mcp_media_gateway.protocol.message import Code, Id, Message
from mcp_media_gateway.system.tasks import Tasks
from mcp_media_gateway.transports.server.exchange import Exchange
from mcp_media_gateway.transports.server.remote import Refused, Remote

_NOTIFICATION_SECONDS = 5
_DELETE_SECONDS = 1
_MAX_BACKOFF_SECONDS = 15


class StreamableUpstream:
    def __init__(self, remote: Remote, intake: Intake, report: Report, tasks: Tasks) -> None:
        self._remote = remote
        self._report = report
        self._tasks = tasks
        self._exchange = partial(Exchange, remote, intake)
        self._session: dict[str, str] = {}
        self._posts: dict[Id | None, anyio.CancelScope] = {}
        self._barrier: anyio.Event | None = None
        self._listening: anyio.CancelScope | None = None

    async def send(self, message: Message) -> None:
        if (cancelled := message.cancelled_id) is not None:
            if post := self._posts.get(cancelled):
                post.cancel()
            if not self._session:  # without a handshake, closing the stream is the cancellation
                return
        # Separate POSTs may overtake each other, so requests wait for the handshake and notifications.
        before = self._barrier if message.method else None
        done = None
        if message.method == "initialize" or (message.method and message.id is None):
            done = self._barrier = anyio.Event()

        async def post_in_turn() -> None:
            try:
                if before:
                    await before.wait()
                if message.method and message.id is None:
                    scope.deadline = anyio.current_time() + _NOTIFICATION_SECONDS
                await self._post(message, done)
            finally:
                if self._posts.get(message.id) is scope:
                    del self._posts[message.id]
                if done:
                    done.set()
                    if self._barrier is done:
                        self._barrier = None

        scope = self._tasks.start(guarded(post_in_turn(), message, self._report))
        if message.request_id is not None:
            self._posts[message.id] = scope

    async def _post(self, message: Message, done: anyio.Event | None) -> None:
        if self._remote.speaks_sse:
            return await self._report(Expired(message, Failed(message.request_ids, "changed its transport")))
        if message.method == "initialize" and not message.mirrored:
            headers: dict[str, str] = {}
            exchange = self._exchange(partial(self._note_revision, done), headers)
            exchange.on_response = partial(self._join_session, headers)
        else:
            headers = message.mirrored or dict(self._session)
            exchange = self._exchange(self._report, headers)
        try:
            await exchange.post(message)
        except Refused as refusal:
            answer = exchange.answer_to(refusal)
            has_moved = message.method == "initialize" and await self._remote.detect_sse(refusal)
            is_stale = has_moved or (mcp_headers.SESSION in headers and _is_expiry(refusal))
            if is_stale and self._listening:
                self._listening.cancel()
            await self._report(Expired(message, answer) if is_stale else answer)
        except UpstreamError as error:
            await self._report(Failed(exchange.unanswered, str(error)))
        else:
            if message.method == "notifications/initialized" and not self._listening:
                self._listening = self._tasks.start(self._listen())
        return None

    def _join_session(self, headers: dict[str, str], response: ClientResponse) -> None:
        if session := response.headers.get(mcp_headers.SESSION):
            self._session[mcp_headers.SESSION] = headers[mcp_headers.SESSION] = session

    async def _note_revision(self, done: anyio.Event | None, event: Event) -> None:
        result = rawjson.open_object(event.body, "result") if isinstance(event, Message) else {}
        if revision := rawjson.string(result.get("protocolVersion")):
            self._session[mcp_headers.VERSION] = revision
            if done:
                done.set()
        await self._report(event)

    async def _listen(self) -> None:
        """Hold the GET stream open, for what the server sends of its own accord."""
        exchange, failures = self._exchange(self._report, self._session), 0
        while True:
            try:
                await exchange.listen()
                failures = 0
            except UpstreamError as error:
                if isinstance(error, Refused) and error.status < 500 and error.status not in (409, 429):
                    return
                failures = min(failures + 1, 10)
            await anyio.sleep(min(exchange.retry_seconds * 2**failures, _MAX_BACKOFF_SECONDS))

    async def aclose(self) -> None:
        if self._listening:
            self._listening.cancel()
        if mcp_headers.SESSION in self._session:
            with (
                suppress(UpstreamError),
                anyio.move_on_after(_DELETE_SECONDS, shield=True),
                await self._remote.open("DELETE", self._session),
            ):
                pass


def _is_expiry(refusal: Refused) -> bool:
    """The specification says 404, but many servers answer an unknown session with 400."""
    error = refusal.error
    if error and error.id is not None and error.error_code in (Code.METHOD_NOT_FOUND, Code.INVALID_PARAMS):
        return False
    return refusal.status == 404 or (refusal.status == 400 and b"session" in refusal.body.lower())
