"""The relay for all servers. A request keeps its id, since it goes to one server only."""

from collections.abc import Callable, Sequence

import anyio

from mcp_media_gateway.call import Call, Conversation, agreed_revision
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.layers import subscription_limits
from mcp_media_gateway.layers.merge import handshakes, views
from mcp_media_gateway.layers.merge.directory import Directory, Unroutable
from mcp_media_gateway.layers.merge.listing import ALL_LISTS
from mcp_media_gateway.layers.merge.member import KINDS, Member, Route, limited_wait, own_params
from mcp_media_gateway.layers.merge.subscriptions import Subscription
from mcp_media_gateway.layers.replay import Replay
from mcp_media_gateway.layers.requests import OpenRequest, OpenRequests
from mcp_media_gateway.media.listings import READ_STORED
from mcp_media_gateway.peers import Client, Connect, Event, Failed, Relay, guarded
from mcp_media_gateway.protocol import rawjson, revisions, uris
from mcp_media_gateway.protocol.message import Code, Id, Message, as_id
from mcp_media_gateway.protocol.rawjson import Json, Object

_POLL_SECONDS = 0.05
_PIPE_BUFFER_BYTES = 2048
_REVISIONS = (revisions.STATELESS, *reversed(revisions.WITH_HANDSHAKE))


class Merger:
    """The servers to merge, which can be swapped under the relays that are open."""

    def __init__(self) -> None:
        self.routes: Sequence[Route] = ()
        self.unprefixed: str | None = None
        self.relays: set[MergedRelay] = set()

    def open_relay(self, conversation: Conversation, client: Client, connect: Connect, **_: bool) -> Relay:
        return MergedRelay(self, conversation, client)

    def swap(self, routes: Sequence[Route], *, has_new_policies: bool = False) -> None:
        is_same, self.routes = list(self.routes) == list(routes), routes
        if is_same and not has_new_policies:
            return
        for relay in self.relays:
            relay.sync_members()
            relay.tasks.start(relay.announce(*KINDS))

    def uses(self, route: Route) -> bool:
        return any(member.route is route for relay in self.relays for member in relay.alive)


class _Request(OpenRequest):
    """A client's request. Until it is sent to a `member`, the task in `work` handles it."""

    member: Member | None = None
    is_new_subscription = False

    def __init__(self, message: Message) -> None:
        self.message, params = message, message.params
        self.uri, self.name = rawjson.string(params.get("uri")), rawjson.string(params.get("name"))


class MergedRelay(OpenRequests[_Request]):
    def __init__(self, merger: Merger, conversation: Conversation, client: Client) -> None:
        super().__init__(conversation, client)
        self.started_at = 0.0
        self.alive: set[Member] = set()
        """The directory's members, and removed ones that still have calls in flight."""
        self._merger = merger
        self._directory = Directory(conversation)
        self._subscriptions: set[Subscription] = set()
        self._replay = Replay()
        self._handshake_done: anyio.Event | None = None
        self._confirmed = anyio.Event()
        self._has_offered_stateless = False
        merger.relays.add(self)
        self.sync_members()

    @property
    def working(self) -> int:
        return sum(member.relay.working for member in self.alive)

    @property
    def has_running_task(self) -> bool:
        return any(member.relay.has_running_task for member in self.alive)

    def sync_members(self, is_stale: Callable[[Member], bool] = lambda _: False) -> None:
        """Keep one member for each of the merger's servers, replacing those that are stale."""
        before = list(self._directory.members.values())
        kept = {member.route: member for member in before if not is_stale(member)}
        members = [kept.get(route) or self._join(route) for route in self._merger.routes]
        self._directory.replace(members)
        self._directory.unprefixed = self._merger.unprefixed
        for member in set(before).difference(members):
            self.tasks.start(self._retire(member))

    def _join(self, route: Route) -> Member:
        self.alive.add(member := Member(self, route))
        if self.conversation.handshake is not None:
            if before := self._directory.members.get(member.key):
                member.replay.uris = before.replay.uris
            self._start_handshake(member)
        for subscription in self._subscriptions:
            subscription.join(member)
        return member

    def _start_handshake(self, member: Member) -> None:
        member.replay.level = self._replay.level
        member.start_handshake(self._confirmed)

    async def _retire(self, member: Member) -> None:
        while any(each.member is member for each in self.requests.values()):
            await anyio.sleep(_POLL_SECONDS)
        await member.aclose()
        self.alive.discard(member)
        for subscription in self._subscriptions:
            subscription.leave(member)
        for id in list(member.server_requests.asked.open):
            await self.client.deliver(Message.cancellation(id, "The server is gone"))

    def call_for(self, request: Message | None) -> Call:
        """Return a call on the tool's own server, so that finding its definition asks no other."""
        if request and request.method == "tools/call":
            name = rawjson.string(request.params.get("name")) or ""
            if found := self._directory.known_name("tools/list", name):
                renamed = request.params | {"name": found[1]}
                return found[0].relay.call_for(Message.request(request.id, "tools/call", renamed))
        return Call(self.conversation, _ask_nobody)

    async def send(self, message: Message) -> None:
        """Handle a client's message. One that may wait gets a task, so that a slow server delays no other."""
        for each in message.each:
            if each.method is None or each.id is None:
                self._handle_notification_or_answer(each)
            else:
                self.abandon(each.id)
                self.requests[each.id] = request = _Request(each)
                work = guarded(self._handle(request), each, self._report)
                if self._can_send_at_once(request):
                    await work
                else:
                    request.work = self.tasks.start(work)

    def _can_send_at_once(self, request: _Request) -> bool:
        message = request.message
        is_short_call = message.method == "tools/call" and len(message.source or b"") < _PIPE_BUFFER_BYTES
        found = is_short_call and self._directory.known_name("tools/list", request.name or "")
        return bool(found and found[0].has_read_all and len(self.requests) == 1 + len(self._subscriptions))

    async def _handle(self, request: _Request) -> None:
        message = request.message
        if self.requests.get(message.id) is not request:
            return None
        if self._handshake_done and message.method != "initialize":
            if not self._handshake_done.is_set():  # a client need not wait for the handshake's answer
                await self._handshake_done.wait()
            self._confirmed.set()  # not every client sends `initialized`
        try:
            if not (answer := await self._own_answer(message)):
                member = await self._directory.route(message)
                if not (answer := await self._refusal(member, request)):
                    if message.method == "resources/subscribe":
                        self._count_subscription(member, request)
                    request.member, request.work = member, None  # its cancellation must not overtake it
                    return await member.send(message)
        except Unroutable as error:
            answer = Message.error(message.id, error.code, str(error))
        return await self._answer(answer)

    async def _refusal(self, member: Member, request: _Request) -> Message | None:
        message, limit = request.message, member.server.policy.limits.incoming_bytes
        if 0 < limit < len(message.source or b""):
            text = f"The message is larger than limits.incoming_bytes ({limit:,})"
            return Message.error(message.id, Code.TOO_LARGE, text)
        can_proceed = member.is_ready or uris.is_stored(request.uri or "") or request.name == READ_STORED
        refusal = None if can_proceed else await member.refusal(message.id)
        if self._directory.members.get(member.key) is not member:
            return Message.failure(message.id, member.server.name, "has just been removed or changed")
        return refusal

    def _count_subscription(self, member: Member, request: _Request) -> None:
        own = request.message.params["uri"]
        request.is_new_subscription = own not in member.replay.uris
        held = sum(len(each.replay.uris) for each in self._directory.members.values())
        if cause := subscription_limits.violation([request.uri], held if request.is_new_subscription else 0):
            raise Unroutable(cause)
        member.replay.uris[own] = request.uri or ""

    async def _own_answer(self, request: Message) -> Message | None:
        method, result = request.method, dict[str, Json]()
        self.started_at = self.started_at or anyio.current_time()
        if (revision := request.stateless_revision) is not None and revision not in _REVISIONS:
            return handshakes.unsupported(request, "Unsupported protocol version", _REVISIONS)
        if method in ALL_LISTS:
            return await self._list(request, method)
        if method == "initialize":
            self._handshake_done = done = anyio.Event()
            try:
                result = await self._initialize(request)
            finally:
                done.set()
        elif method == "server/discover":
            answer = await handshakes.discover(list(self._directory.members.values()), request)
            self._has_offered_stateless = "result" in answer.body
            return answer
        elif method == "subscriptions/listen":
            if len(self._subscriptions) >= subscription_limits.MAX_SUBSCRIPTIONS:
                raise Unroutable(
                    f"A client can hold {subscription_limits.MAX_SUBSCRIPTIONS:,} subscriptions at most"
                )
            self._subscriptions.add(subscription := Subscription(request, self.client, self._directory))
            try:
                await subscription.run()
            finally:
                self._subscriptions.remove(subscription)
        elif method == "logging/setLevel" and not revision:
            self._replay.remember(method, request.params)
            for member in self._directory.members.values():
                member.set_level(self._replay.level)
        elif method != "ping" or revision:
            return None
        return Message.result(request.id, result)

    async def _list(self, request: Message, method: str) -> Message:
        if rawjson.string(request.params.get("cursor")):
            raise Unroutable("Unknown cursor: the merged list has one page")
        listed = await self._directory.listing(method, own_params(request))
        if method == "tools/list" and views.are_shown_by(Call(self.conversation, _ask_nobody, request)):
            listed += self._directory.view_aliases()
        if not request.stateless_revision:
            return Message.result(request.id, {ALL_LISTS[method]: listed})
        # A client that was offered this revision has settled on it, and an error would cost it every server.
        for member in () if self._has_offered_stateless else self._directory.refusing(method):
            if await handshakes.needs_handshake(member, request):
                text = f'Server "{member.server.name}" does not speak {revisions.STATELESS}: send initialize'
                return handshakes.unsupported(request, text, _REVISIONS[1:])
        return Message.result(request.id, {ALL_LISTS[method]: listed} | handshakes.UNCACHED)

    async def _initialize(self, request: Message) -> Object:
        conversation = self.conversation
        is_again, conversation.handshake = conversation.handshake is not None, None
        # Some servers keep to the generation of their first request.
        self.sync_members(lambda member: is_again or member.may_be_stateless)
        conversation.revision = revision = agreed_revision(request.params)
        conversation.remember_handshake(request.params | {"protocolVersion": revision})
        if is_again:
            self._confirmed = anyio.Event()
        members = list(self._directory.members.values())
        for member in members:
            self._start_handshake(member)
        with limited_wait():
            for member in members:
                while member.is_starting and not member.is_failing:
                    await member.changed.wait()
        return handshakes.initialized(members, revision)

    def _handle_notification_or_answer(self, message: Message) -> None:
        """Act on a client's notification, or pass its answer to the server that asked."""
        if (cancelled := message.cancelled_id) is not None:
            self.abandon(cancelled, message)
        elif message.method == "notifications/initialized":
            self._confirmed.set()
        elif message.method == "notifications/roots/list_changed":
            for member in self._directory.members.values():
                if member.initialize_result:
                    self._send_in_background(member, message.as_it_came())
        elif recipient := next(
            (each for each in self.alive if each.server_requests.towards_server(message)), None
        ):
            self._send_in_background(recipient, message)

    def _send_in_background(self, member: Member, message: Message) -> None:
        self.tasks.start(guarded(member.send(message), message, self._report))

    def abandon(self, id: Id, cancellation: Message | None = None) -> None:
        if (request := self.withdraw(id)) and request.member:
            self._send_in_background(
                request.member, cancellation or Message.cancellation(id, "No longer needed")
            )

    async def receive_from(self, member: Member, message: Message) -> None:
        """Pass on a server's message. It may concern only that server's requests, whatever ids it names."""
        if message.method is None:
            if (request := self.requests.get(message.id)) and request.member is member:
                self._rewrite_answer(member, request, message)
                await self._answer(message)
        elif member.server_requests.names_foreign_task(message):
            if message.id is not None:
                self._send_in_background(
                    member, Message.error(message.id, Code.INVALID_PARAMS, "Unknown task")
                )
        elif self._rewrite_server_message(member, message):
            await self.client.deliver(message)

    def _rewrite_answer(self, member: Member, request: _Request, answer: Message) -> None:
        result = rawjson.open_object(answer.body, "result")
        is_changed = self._directory.rewrite_result(member, result)
        if request.uri is not None:
            sent = rawjson.string(request.message.params.get("uri"))
            is_changed |= self._directory.rewrite_contents(member, result, request.uri, sent)
            if request.is_new_subscription and "error" in answer.body:
                member.replay.uris.pop(sent or "", None)
        if is_changed:
            answer.edited()

    def _rewrite_server_message(self, member: Member, message: Message) -> bool:
        """Rewrite a server's request or notification, and return whether the client should get it."""
        params = message.params
        if message.method == "notifications/progress":
            token = as_id(params.get("progressToken"))
            others = (each for each in self.requests.values() if each.member is not member)
            if any(as_id(each.message.meta.get("progressToken")) == token for each in others):
                return False
        elif message.method == "notifications/resources/updated":
            if asked := member.replay.uris.get(rawjson.string(params.get("uri")) or ""):
                params["uri"] = asked
            else:
                self._directory.rewrite_uri(member, params, "uri")
            message.edited()
        is_about_clients_task = (message.method or "").startswith("tasks/")
        if not is_about_clients_task and self._directory.rewrite_result(member, params):
            message.edited()
        return member.server_requests.towards_client(message)

    async def _answer(self, answer: Message) -> None:
        if self.requests.pop(answer.id, None):
            await self.client.deliver(answer)

    async def announce(self, *kinds: str) -> None:
        if self._confirmed.is_set():
            for kind in kinds:
                await self.client.deliver(Message.request(None, f"notifications/{kind}/list_changed", {}))
        for subscription in list(self._subscriptions):
            await subscription.announce(*kinds)

    async def _report(self, event: Event) -> None:
        if isinstance(event, Failed):
            await self.fail(event)

    async def fail(self, failed: Failed) -> None:
        for id in failed.ids:
            if (request := self.requests.get(id)) and request.member:
                await request.member.relay.fail(failed._replace(ids={id}))
            else:
                text = failed.cause if failed.code != Code.UPSTREAM_FAILED else f"A server {failed.cause}"
                await self._answer(Message.error(id, failed.code, text))

    async def aclose(self) -> None:
        self._merger.relays.discard(self)
        await self.tasks.aclose()
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as tasks:
                for member in self.alive:
                    tasks.start_soon(member.aclose)


async def _ask_nobody(method: str, _params: Object) -> Message:
    raise UpstreamError(f"cannot be asked for {method}")
