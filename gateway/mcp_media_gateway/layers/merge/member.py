"""One server among the merged, seen through its own relay. While it is down or slow, nobody waits for it."""

import itertools
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

import anyio

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.config import Server
from mcp_media_gateway.layers import open_relay
from mcp_media_gateway.layers.merge import names
from mcp_media_gateway.layers.merge.questions import Questions
from mcp_media_gateway.media.listings import LISTS
from mcp_media_gateway.peers import Client, Report, Upstream
from mcp_media_gateway.protocol import envelope, rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Id, Message, as_id
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.system.tasks import Change, Tasks, Work
from mcp_media_gateway.telemetry.logs import log

PATIENCE_SECONDS = 5
"""How long the other servers' answers are held back for one that is missing."""
KINDS = ("tools", "prompts", "resources")
ALL_LISTS = LISTS | {"tasks/list": "tasks"}

_PAUSE_SECONDS = (0.5, 1, 2, 4, 8, 15)
_LISTING_SECONDS = 120
_MOST_PAGES, _MOST_LIST_BYTES = 1000, 32 << 20
_IDENTITY = ("name", "uri", "uriTemplate", "taskId")
_OWN_ID = f"merge-{os.urandom(6).hex()}-"
_own_numbers = itertools.count()

Hear = Callable[[Message], Awaitable[None]]


class Way(Protocol):
    server: Server

    def connect(self, report: Report, tasks: Tasks, caller: str | None = None) -> Upstream: ...


class Hub(Protocol):
    conversation: Conversation
    client: Client

    async def pass_on(self, member: "Member", message: Message) -> None: ...

    async def announce(self, *kinds: str) -> None:
        """Tell the client that these lists have changed."""


def patience() -> anyio.CancelScope:
    return anyio.move_on_after(PATIENCE_SECONDS)


class Member(Client):
    def __init__(self, hub: Hub, way: Way) -> None:
        self.way, self.server, self.key = way, way.server, names.key_of(way.server.name)
        services, caller = hub.conversation.services, hub.conversation.caller
        self.conversation = Conversation(services, way.server, caller, is_merged=True)
        self.relay = open_relay(self.conversation, self, partial(way.connect, caller=caller))
        self.tasks = Tasks()
        self.hello: Object | None = None
        """Its result of `initialize`."""
        self.is_down = self.was_missed = self.may_be_stateless = False
        self.lists: dict[str, list[Object]] = {}
        self.originals: dict[str, dict[str, str]] = {}
        """For each list, the server's own names by those that the client sees."""
        self.subscribed: dict[str, str] = {}
        """The client's spelling of each URI."""
        self.questions = Questions(self.key)
        self._hub = hub
        self._awaited: dict[Id | None, anyio.Future[Message]] = {}
        self._listeners: dict[Id | None, Hear | None] = {}
        self._is_ready = True
        self._last_sent: list[Id | None] = []
        self._sending = 0
        self._failure: Message | None = None
        self._slow: set[str] = set()
        self._overdue: set[str] = set()
        self._attempt, self._wanted = Change(), Change()

    def room_for(self, message: Message) -> int:
        is_own = message.method is None and message.id in self._awaited
        return 0 if is_own else self._hub.client.room_for(message)

    async def deliver(self, message: Message) -> None:
        self.is_down = "error" in message.body and message.error_code == Code.UPSTREAM_FAILED
        for each in message.each:
            if each.method is None and each.id in self._last_sent:
                self._last_sent = []
            if each.method is None or each.method == "notifications/cancelled":
                if awaited := self._awaited.pop(each.cancelled_id if each.method else each.id, None):
                    awaited.return_value = each.on_one_line()  # its parts are copied into another message
                    continue
            elif (subscription := as_id(each.meta.get(revisions.META_SUBSCRIPTION))) is not None:
                if hear := self._listeners.get(subscription):
                    await hear(each)
                continue
            await self._hub.pass_on(self, each)

    async def ask(self, method: str, params: Object, hear: Hear | None = None) -> Message:
        """A request of the gateway's own. `hear` gets the notifications of a subscription."""
        request = Message.request(f"{_OWN_ID}{next(_own_numbers)}", method, params)
        self._awaited[request.id] = answer = anyio.Future[Message]()
        self._listeners[request.id] = hear
        try:
            self.tell(Message.parse(b"".join(request.parts)))  # a copy, as its relay may edit it
            return await answer
        finally:
            del self._listeners[request.id]
            if self._awaited.pop(request.id, None):
                self.tell(Message.cancellation(request.id, "No longer needed"))

    def arrange(self, method: str, params: Object) -> None:
        """A request whose answer nobody needs."""

        async def ask() -> None:
            await self.ask(method, params)

        self.tasks.start(ask())

    def tell(self, message: Message) -> None:
        self.relay.tasks.start(self.send(message))

    def send(self, message: Message) -> Work:
        """It counts from now, so that no call overtakes a message whose task has yet to start."""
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
        """It has answered the last message that it was sent, so a short one will not have to wait."""
        return self._is_ready and not (self._last_sent or self._sending)

    def offers(self, capability: str) -> bool:
        """Without a handshake, only asking tells."""
        return self.hello is None or capability in rawjson.open_object(self.hello, "capabilities")

    async def pause(self, failures: int) -> None:
        """Until the next attempt is due, or wanted. Nobody is sent to a browser by a timer."""
        oauth = self.server.connection.oauth
        seconds = _PAUSE_SECONDS[min(failures, len(_PAUSE_SECONDS) - 1)]
        await self._wanted.wait(None if oauth and oauth.grant == "browser" else seconds)

    def greet(self, confirmed: anyio.Event, then: Callable[["Member"], None]) -> anyio.Event:
        """Shake hands, however many attempts it takes. The event is set after the first."""
        self._is_ready, tried, params = False, anyio.Event(), self._hub.conversation.handshake or {}

        async def shake_hands() -> None:
            for failures in itertools.count():
                if "result" in (answer := await self.ask("initialize", params)).body:
                    break
                self._failure = answer
                tried.set()
                self._attempt.notify()
                await self.pause(failures)
            self.hello, self._failure = rawjson.open_object(answer.body, "result"), None
            tried.set()
            await confirmed.wait()  # or the server could ask the client for something too early
            await self.relay.send(Message.request(None, "notifications/initialized", {}))
            self._is_ready = True
            then(self)
            self._attempt.notify()
            if self.was_missed:
                await self._hub.announce(*KINDS)

        self.tasks.start(shake_hands())
        return tried

    async def refusal(self, id: Id | None) -> Message | None:
        """Waits for the handshake, and gives the error for this request if there is none."""
        if not self._is_ready:
            self._wanted.notify()
            await self._attempt.wait()
        if self._is_ready:
            return None
        if self._failure and self._failure.error_code == Code.UPSTREAM_FAILED:
            return Message({"jsonrpc": "2.0", "id": id, "error": self._failure.body["error"]})
        return Message.failure(id, self.server.name, "has not accepted the handshake")

    async def listing(self, method: str, params: Object) -> list[Object]:
        """All pages, or the last ones known if they do not come in time. The client hears when they do."""
        if method in self._overdue or not (self._is_ready or self.hello):
            self._wanted.notify()
        elif self.offers(method.partition("/")[0]):
            settled = anyio.Event()
            self.tasks.start(self._refresh(method, params, settled))
            with patience():
                if not (self.is_down or method in self._slow):
                    await settled.wait()
            if not settled.is_set():
                self._overdue.add(method)
                settled.set()
        return self.lists.get(method, [])

    async def _refresh(self, method: str, params: Object, settled: anyio.Event) -> None:
        """`settled` is set by whoever is first: this, or the one who has stopped waiting for it."""
        await self.refusal(None)
        for failures in itertools.count():
            began, items = anyio.current_time(), None
            with suppress(TimeoutError), anyio.fail_after(_LISTING_SECONDS):
                items = await self._pages(method, params)
            is_news = settled.is_set() and _text(items or []) != _text(self.lists.get(method, []))
            self._keep(method, items or [])
            (self._overdue.add if items is None else self._overdue.discard)(method)
            is_slow = anyio.current_time() - began > PATIENCE_SECONDS
            (self._slow.add if is_slow else self._slow.discard)(method)
            settled.set()
            if is_news and method in LISTS:
                await self._hub.announce(method.partition("/")[0])
            if items is not None:
                return
            await self.pause(failures)

    def _keep(self, method: str, items: list[Object]) -> None:
        self.lists[method] = items
        if method in ("tools/list", "prompts/list"):
            own = (rawjson.string(item.get("name")) or "" for item in items)
            self.originals[method] = {names.shown(self.key, name): name for name in own}

    async def _pages(self, method: str, params: Object) -> list[Object] | None:
        """None if it is worth another attempt."""
        items: dict[object, Object] = {}
        cursors: list[str] = []
        size = 0
        while len(cursors) < _MOST_PAGES and size < _MOST_LIST_BYTES:
            answer = await self.ask(method, params | ({"cursor": cursors[-1]} if cursors else {}))
            size += answer.size
            # "" is a cursor, but some servers mean the end by it, and then refuse it or start again.
            may_be_past_the_end = cursors[-1:] == [""] and answer.error_code != Code.UPSTREAM_FAILED
            if not (
                "result" in answer.body or may_be_past_the_end or answer.error_code == Code.METHOD_NOT_FOUND
            ):
                log("warning", "not listed", server=self.server.name, method=method, code=answer.error_code)
                if answer.error_code in (Code.UPSTREAM_FAILED, Code.INTERNAL_ERROR):
                    return None
            result = rawjson.open_object(answer.body, "result")
            for item in rawjson.open_objects(result, ALL_LISTS[method]):
                if type(item) is dict:
                    items[tuple(rawjson.string(item.get(key)) for key in _IDENTITY)] = item
            if (cursor := rawjson.string(result.get("nextCursor"))) is None or cursor in cursors:
                break
            cursors.append(cursor)
        else:
            log("warning", "list cut", server=self.server.name, method=method, pages=len(cursors), size=size)
        return list(items.values())

    async def aclose(self) -> None:
        self._attempt.notify()
        await self.tasks.aclose()
        await self.relay.aclose()


def _text(items: list[Object]) -> bytes:
    return b"".join(rawjson.dump(items))


def own_params(request: Message) -> Object:
    """For what the gateway asks on behalf of this request."""
    return envelope.params_like(request.meta)
