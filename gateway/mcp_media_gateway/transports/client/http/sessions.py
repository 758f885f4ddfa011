"""Sessions: relays that outlive HTTP requests, each with its own child process or connection."""

import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

import anyio

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.peers import Client, OpenRelay
from mcp_media_gateway.protocol.message import Code, Id, Message
from mcp_media_gateway.services import Services
from mcp_media_gateway.telemetry.logs import log, log_bug
from mcp_media_gateway.transports.client.http.request import HttpRequest, Rejection, overloaded
from mcp_media_gateway.transports.server.route import Route

POLL_SECONDS = 0.05
_CLEAN_UP_SECONDS = 5


class EndpointContext(NamedTuple):
    """What the handlers of one server's endpoint share."""

    services: Services
    route: Route
    open_relay: OpenRelay

    @property
    def name(self) -> str:
        return self.route.server.name

    def refuse(self, setting: str, text: str, request_id: Id | None) -> Rejection:
        log("warning", "refused", server=self.name, cause=f"{setting} reached")
        if self.services.metrics:
            self.services.metrics.count("refusals", self.name, setting)
        return overloaded(f"{text} ({setting})", request_id)


class Session(Client):
    """A lasting relay. Each subclass decides which HTTP response a server's message goes into."""

    def __init__(
        self, context: EndpointContext, caller: str | None, authorization: str | None = None
    ) -> None:
        """`authorization` is the client's token, for a server that checks tokens itself."""
        self.context = context
        self._authorization = authorization
        self.conversation = Conversation(context.services, context.route.server, caller)
        connect = partial(context.route.connect, caller=caller, authorization=authorization)
        self.relay = context.open_relay(self.conversation, self, connect)
        self.closing, self.closed = anyio.Event(), anyio.Event()
        self.requests = self.listeners = 0
        self.last_used = time.monotonic()

    def admits(self, request: HttpRequest) -> bool:
        has_token = not self._authorization or request.headers.get("authorization") == self._authorization
        return has_token and self.conversation.caller in self.context.services.names_of(request.caller)

    @contextmanager
    def in_use(self, *, only_listens: bool = False) -> Iterator[None]:
        if only_listens:
            self.listeners += 1
        else:
            self.requests += 1
        try:
            yield
        finally:
            if only_listens:
                self.listeners -= 1
            else:
                self.requests -= 1
            self.last_used = time.monotonic()

    @property
    def is_busy(self) -> bool:
        return bool(self.requests or self.relay.unanswered_ids or self.relay.has_running_task)

    def clean_up(self) -> None:
        """Called every few seconds."""

    async def end_requests(self) -> None:
        """Answer the requests that are still open with an error."""
        for id in self.relay.unanswered_ids:
            await self.deliver(Message.error(id, Code.UPSTREAM_FAILED, "The session has ended"))

    def close_after_answers(self) -> None:
        async def close() -> None:
            while self.relay.unanswered_ids or self.relay.working:
                await anyio.sleep(POLL_SECONDS)
            self.closing.set()

        self.relay.tasks.start(close())

    async def run(self) -> None:
        while not self.closing.is_set():
            idle_seconds = self.context.services.config.http.idle_seconds  # a reload may change it
            with anyio.move_on_after(min(_CLEAN_UP_SECONDS, idle_seconds / 4 or _CLEAN_UP_SECONDS)):
                await self.closing.wait()
            self.clean_up()
            if self.requests or self.listeners or self.relay.has_running_task:
                self.last_used = time.monotonic()
            elif 0 < idle_seconds < time.monotonic() - self.last_used:
                self.closing.set()
        await self.end_requests()


S = TypeVar("S", bound=Session)


class Sessions:
    """The sessions of one server, at most http.max_sessions."""

    def __init__(self, context: EndpointContext) -> None:
        self.context = context
        self._sessions: list[Session] = []
        self._by_key: dict[Hashable, Session] = {}

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._sessions))

    def __len__(self) -> int:
        return len(self._sessions)

    @property
    def is_full(self) -> bool:
        """Whether a new caller would be refused."""
        limit = self.context.services.config.http.max_sessions
        return 0 < limit <= len(self) and all(session.is_busy for session in self._sessions)

    async def make_room(self, caller: str | None, request_id: Id | None) -> None:
        """At the limit, end the longest-idle session of the caller who has the most."""
        while 0 < (limit := self.context.services.config.http.max_sessions) <= len(self):
            leaving = next((session for session in self._sessions if session.closing.is_set()), None)
            if not (leaving := leaving or self._evict_for(caller)):
                raise self.context.refuse("http.max_sessions", f"All {limit} sessions are in use", request_id)
            await leaving.closed.wait()

    def _evict_for(self, caller: str | None) -> Session | None:
        held = Counter(session.conversation.caller for session in self._sessions)
        idle = [
            ((held[owner], not session.listeners, -session.last_used), session)
            for session in self._sessions
            if ((owner := session.conversation.caller) == caller or held[owner] > held[caller])
            and not session.is_busy
        ]
        if not idle:
            return None
        (count, _, _), session = max(idle, key=lambda each: each[0])
        session.closing.set()
        log("warning", "session evicted", server=self.context.name, sessions_of_its_caller=count)
        if metrics := self.context.services.metrics:
            metrics.count("session_evictions", self.context.name)
        return session

    def find(self, kind: type[S], key: str | None) -> S | None:
        """Find a live session by its id, or by its caller under any of that caller's names."""
        for name in self.context.services.names_of(key):
            if isinstance(session := self._by_key.get((kind, name)), kind) and not session.closing.is_set():
                return session
        return None

    def start(self, session: S, key: str | None) -> S:
        async def run() -> None:
            try:
                await session.run()
            except Exception as error:  # one session must not end the others
                log_bug(error, server=self.context.name)
            finally:
                session.closing.set()
                if self._by_key.get((type(session), key)) is session:
                    del self._by_key[type(session), key]
                await session.relay.aclose()
                self._sessions.remove(session)
                session.closed.set()

        self._sessions.append(session)
        self._by_key[type(session), key] = session
        self.context.services.tasks.start_soon(run)
        return session
