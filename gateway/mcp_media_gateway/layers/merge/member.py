"""One server among the merged, seen through its own relay. While it is down or slow, nobody waits for it."""

import itertools
from functools import partial
from typing import Protocol

import anyio

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.config import Server
from mcp_media_gateway.layers import open_relay
from mcp_media_gateway.layers.merge import names
from mcp_media_gateway.layers.merge.server_requests import ServerRequests
from mcp_media_gateway.layers.pending import Receiver
from mcp_media_gateway.layers.replay import Replay
from mcp_media_gateway.peers import Client, Report, Upstream
from mcp_media_gateway.protocol import envelope, rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Id, Message, as_id
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.protocol.replies import ErrorReply
from mcp_media_gateway.system.tasks import Notifier, Tasks, Work

WAIT_SECONDS = 5
"""How long the other servers' answers are held back for one that is missing."""
START_SECONDS = 25
"""How long a server that is starting is waited for. Codex gives a list 30 seconds."""
KINDS = ("tools", "prompts", "resources")

_PAUSE_SECONDS = (0.5, 1, 2, 4, 8, 15)


class Route(Protocol):
    """What a member needs of `transports.server.route.Route`, which layers may not import."""

    server: Server

    def connect(self, report: Report, tasks: Tasks, caller: str | None = None) -> Upstream: ...


class Hub(Protocol):
    """What a member needs of the merged relay."""

    conversation: Conversation
    client: Client
    started_at: float
    """When the client sent its first request."""

    async def receive_from(self, member: "Member", message: Message) -> None: ...

    async def announce(self, *kinds: str) -> None:
        """Tell the client that these lists have changed."""


def wait_deadline() -> float:
    return anyio.current_time() + WAIT_SECONDS


def limited_wait() -> anyio.CancelScope:
    return anyio.CancelScope(deadline=wait_deadline())


def is_outage(answer: Message) -> bool:
    """Whether this answer means that the server is down.

    A status of 4xx does not: that is how an older HTTP server refuses a stateless request.
    """
    has_failed = "error" in answer.body and answer.error_code == Code.UPSTREAM_FAILED
    return has_failed and "HTTP 4" not in str(rawjson.value(answer.body["error"]))


class Member(Client):
    def __init__(self, hub: Hub, route: Route) -> None:
        self.route, self.server, self.key = route, route.server, names.key_of(route.server.name)
        services, caller = hub.conversation.services, hub.conversation.caller
        self.conversation = Conversation(services, route.server, caller, is_merged=True)
        self.relay = open_relay(self.conversation, self, partial(route.connect, caller=caller))
        self.tasks = Tasks()
        self.initialize_result: Object | None = None
        self.is_ready = True
        """False from the start of its handshake until it has been sent `initialized`."""
        self.is_down = self.may_be_stateless = False
        self.changed = Notifier()
        """Notified when an attempt at the handshake, or at a list, is over."""
        self.replay = Replay()
        self.server_requests = ServerRequests(self.key)
        self.hub = hub
        self._last_sent: list[Id | None] = []
        self._sending = 0
        self._is_closed = False
        self._failure: ErrorReply | None = None
        self._wanted = Notifier()

    def size_limit_for(self, message: Message) -> int:
        request = None if message.method else self.relay.requests.get(message.id)
        return 0 if request and request.reply else self.hub.client.size_limit_for(message)

    async def deliver(self, message: Message) -> None:
        self.is_down = is_outage(message)
        for each in message.each:
            if each.method is None:
                if each.id in self._last_sent:
                    self._last_sent = []
            elif (own := self.relay.requests.get(each.cancelled_id)) and own.reply:
                own.resolve(each)  # this is how a server ends a subscription
                continue
            elif (subscription := as_id(each.meta.get(revisions.META_SUBSCRIPTION))) is not None:
                if (own := self.relay.requests.get(subscription)) and own.on_notice:
                    await own.on_notice(each)
                continue
            await self.hub.receive_from(self, each)

    async def ask(self, method: str, params: Object, on_notice: Receiver | None = None) -> Message:
        sent: list[Id | None] = [None]
        self._last_sent = sent
        answer = await self.relay.ask_as_client(method, params, on_notice)
        sent.clear()
        self.is_down = is_outage(answer)
        return answer

    def send(self, message: Message) -> Work:
        """Send a message. It is counted at once, so that no call overtakes it before its task starts."""
        self._last_sent = [message.request_id]
        self._sending += 1
        return self._send(message)

    async def _send(self, message: Message) -> None:
        try:
            await self.relay.send(message)
        finally:
            self._sending -= 1

    @property
    def has_read_all(self) -> bool:
        """Whether the server has answered its last message, so that a short one will not have to wait."""
        return self.is_ready and not (self._last_sent or self._sending)

    @property
    def is_starting(self) -> bool:
        return not (self.is_ready or self.initialize_result)

    @property
    def is_failing(self) -> bool:
        return self.is_down or self._is_closed or self._failure is not None

    @property
    def start_deadline(self) -> float:
        return self.hub.started_at + START_SECONDS

    def offers(self, capability: str) -> bool:
        """Whether the server has this capability. Without a handshake it is assumed to."""
        return self.initialize_result is None or capability in rawjson.open_object(
            self.initialize_result, "capabilities"
        )

    async def pause(self, failures: int) -> None:
        """Wait until the next attempt is due or wanted. A browser sign-in is never retried by a timer."""
        oauth = self.server.connection.oauth
        seconds = _PAUSE_SECONDS[min(failures, len(_PAUSE_SECONDS) - 1)]
        await self._wanted.wait(None if oauth and oauth.grant == "browser" else seconds)

    def retry_now(self) -> None:
        self._wanted.notify()

    def start_handshake(self, confirmed: anyio.Event) -> None:
        """Set up the client's session, however many attempts the handshake takes."""
        self.is_ready, self.replay.handshake = False, self.hub.conversation.handshake or {}

        async def confirm(initialize_result: Object, initialized: Message) -> None:
            self.initialize_result, self._failure = initialize_result, None
            self.changed.notify()
            await confirmed.wait()  # or the server could ask the client for something too early
            await self.relay.send(initialized)
            self.is_ready = True
            self.changed.notify()
            if not self.offers("logging"):
                self.replay.level = None

        async def shake_hands() -> None:
            for failures in itertools.count():
                try:
                    return await self.replay.play(self.ask, confirm)
                except ErrorReply as error:
                    if self.is_ready:  # from here on, its own relay restarts it
                        return None
                    self._failure = error
                self.changed.notify()
                await self.pause(failures)
            return None

        self.tasks.start(shake_hands())

    def set_level(self, level: str | None) -> None:
        async def send() -> None:
            await self.ask("logging/setLevel", {"level": level})

        self.replay.level = level
        if self.is_ready and self.initialize_result and self.offers("logging"):
            self.tasks.start(send())

    async def refusal(self, id: Id | None) -> Message | None:
        """Waits for the handshake, and gives the error for this request if there is none."""
        before = self._failure
        self.retry_now()
        with anyio.move_on_after(START_SECONDS):
            while not (self.is_ready or self._is_closed) and self._failure in (before, None):
                await self.changed.wait()
        if self.is_ready:
            return None
        if self._failure is None:
            return Message.failure(id, self.server.name, "has not answered the handshake")
        if self._failure.code == Code.UPSTREAM_FAILED:
            return Message.error(id, Code.UPSTREAM_FAILED, self._failure.text)
        return Message.failure(id, self.server.name, "has not accepted the handshake")

    async def aclose(self) -> None:
        self._is_closed = True
        self.changed.notify()
        await self.tasks.aclose()
        await self.relay.aclose()


def own_params(request: Message) -> Object:
    """Return the params for a request that the gateway makes on behalf of this one."""
    return envelope.params_like(request.meta)
