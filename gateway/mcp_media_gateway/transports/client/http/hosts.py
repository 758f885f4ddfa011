"""Relays that outlive HTTP requests, each with a child process or a connection of its own."""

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
from mcp_media_gateway.transports.client.http.wire import Rejection, Wire, overloaded
from mcp_media_gateway.transports.server.route import Route

LOOK_SECONDS = 0.05
_TIDY_SECONDS = 5


class Site(NamedTuple):
    """All that the handlers of one server's endpoint share."""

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


class Host(Client):
    """A subclass knows which HTTP response each message from the server belongs in."""

    def __init__(self, site: Site, caller: str | None, authorization: str | None = None) -> None:
        """`authorization` is the client's token, for a server that checks tokens itself."""
        self.site = site
        self._authorization = authorization
        self.conversation = Conversation(site.services, site.route.server, caller)
        connect = partial(site.route.connect, caller=caller, authorization=authorization)
        self.relay = site.open_relay(self.conversation, self, connect)
        self.closing, self.closed = anyio.Event(), anyio.Event()
        self.requests = self.listeners = 0
        self.last_used = time.monotonic()

    def admits(self, wire: Wire) -> bool:
        has_token = not self._authorization or wire.headers.get("authorization") == self._authorization
        return has_token and self.conversation.caller in self.site.services.names_of(wire.caller)

    @contextmanager
    def in_use(self, *, only_listens: bool = False) -> Iterator[None]:
        self.listeners += only_listens
        self.requests += not only_listens
        try:
            yield
        finally:
            self.listeners -= only_listens
            self.requests -= not only_listens
            self.last_used = time.monotonic()

    @property
    def is_busy(self) -> bool:
        return bool(self.requests or self.relay.due or self.relay.runs_a_task)

    def tidy(self) -> None:
        """Called every few seconds."""

    async def end_requests(self) -> None:
        """Answer those that are still open."""
        for id in self.relay.due:
            await self.deliver(Message.error(id, Code.UPSTREAM_FAILED, "The session has ended"))

    def close_after_answers(self) -> None:
        async def close() -> None:
            while self.relay.due or self.relay.working:
                await anyio.sleep(LOOK_SECONDS)
            self.closing.set()

        self.relay.tasks.start(close())

    async def run(self) -> None:
        while not self.closing.is_set():
            idle_seconds = self.site.services.config.http.idle_seconds  # a reload may change it
            with anyio.move_on_after(min(_TIDY_SECONDS, idle_seconds / 4 or _TIDY_SECONDS)):
                await self.closing.wait()
            self.tidy()
            if self.requests or self.listeners or self.relay.runs_a_task:
                self.last_used = time.monotonic()
            elif 0 < idle_seconds < time.monotonic() - self.last_used:
                self.closing.set()
        await self.end_requests()


H = TypeVar("H", bound=Host)


class Hosts:
    """Those of one server, at most http.max_sessions."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._hosts: list[Host] = []
        self._by_key: dict[Hashable, Host] = {}

    def __iter__(self) -> Iterator[Host]:
        return iter(list(self._hosts))

    def __len__(self) -> int:
        return len(self._hosts)

    @property
    def is_full(self) -> bool:
        """Whether a new caller would be refused."""
        most = self.site.services.config.http.max_sessions
        return 0 < most <= len(self) and all(host.is_busy for host in self._hosts)

    async def make_room(self, caller: str | None, request_id: Id | None) -> None:
        """At the cap, end the longest-idle session of whoever has most."""
        while 0 < (most := self.site.services.config.http.max_sessions) <= len(self):
            leaving = next((host for host in self._hosts if host.closing.is_set()), None)
            if not (leaving := leaving or self._evict_for(caller)):
                raise self.site.refuse("http.max_sessions", f"All {most} sessions are in use", request_id)
            await leaving.closed.wait()

    def _evict_for(self, caller: str | None) -> Host | None:
        held = Counter(host.conversation.caller for host in self._hosts)
        idle = [
            ((held[owner], not host.listeners, -host.last_used), host)
            for host in self._hosts
            if ((owner := host.conversation.caller) == caller or held[owner] > held[caller])
            and not host.is_busy
        ]
        if not idle:
            return None
        (count, _, _), host = max(idle, key=lambda each: each[0])
        host.closing.set()
        log("warning", "session evicted", server=self.site.name, sessions_of_its_caller=count)
        if metrics := self.site.services.metrics:
            metrics.count("session_evictions", self.site.name)
        return host

    def find(self, kind: type[H], key: str | None) -> H | None:
        """`key` is a session's id, or a caller, who may have had another name then."""
        for name in self.site.services.names_of(key):
            if isinstance(host := self._by_key.get((kind, name)), kind) and not host.closing.is_set():
                return host
        return None

    def start(self, host: H, key: str | None) -> H:
        async def run() -> None:
            try:
                await host.run()
            except Exception as error:  # one session must not take the others with it
                log_bug(error, server=self.site.name)
            finally:
                host.closing.set()
                if self._by_key.get((type(host), key)) is host:
                    del self._by_key[type(host), key]
                await host.relay.aclose()
                self._hosts.remove(host)
                host.closed.set()

        self._hosts.append(host)
        self._by_key[type(host), key] = host
        self.site.services.tasks.start_soon(run)
        return host
