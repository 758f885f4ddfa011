"""The relay for all servers. A request keeps its id, since it goes to one server only."""

from collections.abc import Callable, Sequence

import anyio

from mcp_media_gateway.call import Call, Conversation, agreed_revision
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.layers import subscribing
from mcp_media_gateway.layers.merge import greetings, views
from mcp_media_gateway.layers.merge.directory import Directory, Unroutable
from mcp_media_gateway.layers.merge.listing import ALL_LISTS
from mcp_media_gateway.layers.merge.member import KINDS, Member, Way, own_params, patience
from mcp_media_gateway.layers.merge.subscriptions import Subscription
from mcp_media_gateway.layers.replay import Replay
from mcp_media_gateway.layers.requests import OpenRequest, OpenRequests
from mcp_media_gateway.media.listings import READ_STORED
from mcp_media_gateway.peers import Client, Connect, Event, Failed, Relay, guarded
from mcp_media_gateway.protocol import rawjson, revisions, uris
from mcp_media_gateway.protocol.message import Code, Id, Message, as_id
from mcp_media_gateway.protocol.rawjson import Json, Object

_LOOK_SECONDS = 0.05
_FITS_ANY_PIPE = 2048
_REVISIONS = (revisions.STATELESS, *reversed(revisions.WITH_HANDSHAKE))


class Merger:
    """The servers to merge, which can be swapped under the relays that are open."""

    def __init__(self) -> None:
        self.ways: Sequence[Way] = ()
        self.unprefixed: str | None = None
        self.relays: set[Merge] = set()

    def open_relay(self, conversation: Conversation, client: Client, connect: Connect, **_: bool) -> Relay:
        return Merge(self, conversation, client)

    def swap(self, ways: Sequence[Way], *, has_new_policies: bool = False) -> None:
        is_same, self.ways = list(self.ways) == list(ways), ways
        for relay in self.relays if has_new_policies or not is_same else ():
            relay.follow()
            relay.tasks.start(relay.announce(*KINDS))

    def uses(self, way: Way) -> bool:
        return any(member.way is way for relay in self.relays for member in relay.alive)


class _Request(OpenRequest):
    """One of the client's. Until it has been sent to a `member`, it is the gateway's `work`."""

    member: Member | None = None
    is_new_subscription = False

    def __init__(self, message: Message) -> None:
        self.message, params = message, message.params
        self.uri, self.name = rawjson.string(params.get("uri")), rawjson.string(params.get("name"))


class Merge(OpenRequests[_Request]):
    def __init__(self, merger: Merger, conversation: Conversation, client: Client) -> None:
        super().__init__(conversation, client)
        self.began = 0.0
        self.alive: set[Member] = set()
        """Those of the directory, and those that have left it with calls in flight."""
        self._merger = merger
        self._directory = Directory(conversation)
        self._subscriptions: set[Subscription] = set()
        self._replay = Replay()
        self._greeted: anyio.Event | None = None
        self._confirmed = anyio.Event()
        self._has_offered_stateless = False
        merger.relays.add(self)
        self.follow()

    @property
    def working(self) -> int:
        return sum(member.relay.working for member in self.alive)

    @property
    def runs_a_task(self) -> bool:
        return any(member.relay.runs_a_task for member in self.alive)

    def follow(self, is_spent: Callable[[Member], bool] = lambda _: False) -> None:
        """Have a member for each of the merger's servers."""
        before = list(self._directory.members.values())
        kept = {member.way: member for member in before if not is_spent(member)}
        members = [kept.get(way) or self._join(way) for way in self._merger.ways]
        self._directory.replace(members)
        self._directory.unprefixed = self._merger.unprefixed
        for member in set(before).difference(members):
            self.tasks.start(self._retire(member))

    def _join(self, way: Way) -> Member:
        self.alive.add(member := Member(self, way))
        if self.conversation.handshake is not None:
            if before := self._directory.members.get(member.key):
                member.replay.uris = before.replay.uris
            self._greet(member)
        for subscription in self._subscriptions:
            subscription.join(member)
        return member

    def _greet(self, member: Member) -> None:
        member.replay.level = self._replay.level
        member.greet(self._confirmed)

    async def _retire(self, member: Member) -> None:
        while any(each.member is member for each in self.requests.values()):
            await anyio.sleep(_LOOK_SECONDS)
        await member.aclose()
        self.alive.discard(member)
        for subscription in self._subscriptions:
            subscription.leave(member)
        for id in list(member.questions.asked.open):
            await self.client.deliver(Message.cancellation(id, "The server is gone"))

    def call_for(self, request: Message | None) -> Call:
        """Of the tool's own server, so that its definition is found without asking the others."""
        if request and request.method == "tools/call":
            name = rawjson.string(request.params.get("name")) or ""
            if found := self._directory.known_name("tools/list", name):
                renamed = request.params | {"name": found[1]}
                return found[0].relay.call_for(Message.request(request.id, "tools/call", renamed))
        return Call(self.conversation, _ask_nobody)

    async def send(self, message: Message) -> None:
        """A message that may have to wait gets a task, so that a slow server holds up no other."""
        for each in message.each:
            if each.method is None or each.id is None:
                self._take_note(each)
            else:
                self.abandon(each.id)
                self.requests[each.id] = request = _Request(each)
                work = guarded(self._handle(request), each, self._report)
                if self._leaves_at_once(request):
                    await work
                else:
                    request.work = self.tasks.start(work)

    def _leaves_at_once(self, request: _Request) -> bool:
        message = request.message
        is_short_call = message.method == "tools/call" and len(message.source or b"") < _FITS_ANY_PIPE
        found = is_short_call and self._directory.known_name("tools/list", request.name or "")
        return bool(found and found[0].has_read_all and len(self.requests) == 1 + len(self._subscriptions))

    async def _handle(self, request: _Request) -> None:
        message = request.message
        if self.requests.get(message.id) is not request:
            return None
        if self._greeted and message.method != "initialize":
            if not self._greeted.is_set():  # a client need not wait for the handshake's answer
                await self._greeted.wait()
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
        goes_on = member.is_ready or uris.is_stored(request.uri or "") or request.name == READ_STORED
        refusal = None if goes_on else await member.refusal(message.id)
        if self._directory.members.get(member.key) is not member:
            return Message.failure(message.id, member.server.name, "has just been removed or changed")
        return refusal

    def _count_subscription(self, member: Member, request: _Request) -> None:
        own = request.message.params["uri"]
        request.is_new_subscription = own not in member.replay.uris
        held = sum(len(each.replay.uris) for each in self._directory.members.values())
        if cause := subscribing.objection([request.uri], held if request.is_new_subscription else 0):
            raise Unroutable(cause)
        member.replay.uris[own] = request.uri or ""

    async def _own_answer(self, request: Message) -> Message | None:
        method, result = request.method, dict[str, Json]()
        self.began = self.began or anyio.current_time()
        if (revision := request.stateless_revision) is not None and revision not in _REVISIONS:
            return greetings.unsupported(request, "Unsupported protocol version", _REVISIONS)
        if method in ALL_LISTS:
            return await self._list(request, method)
        if method == "initialize":
            self._greeted = greeted = anyio.Event()
            try:
                result = await self._initialize(request)
            finally:
                greeted.set()
        elif method == "server/discover":
            answer = await greetings.discover(list(self._directory.members.values()), request)
            self._has_offered_stateless = "result" in answer.body
            return answer
        elif method == "subscriptions/listen":
            if len(self._subscriptions) >= subscribing.MOST:
                raise Unroutable(f"A client can hold {subscribing.MOST:,} subscriptions at most")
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
            if await greetings.needs_handshake(member, request):
                text = f'Server "{member.server.name}" does not speak {revisions.STATELESS}: send initialize'
                return greetings.unsupported(request, text, _REVISIONS[1:])
        return Message.result(request.id, {ALL_LISTS[method]: listed} | greetings.UNCACHED)

    async def _initialize(self, request: Message) -> Object:
        conversation = self.conversation
        is_again, conversation.handshake = conversation.handshake is not None, None
        # Some servers keep to the generation of their first request.
        self.follow(lambda member: is_again or member.may_be_stateless)
        conversation.revision = revision = agreed_revision(request.params)
        conversation.meet(request.params | {"protocolVersion": revision})
        if is_again:
            self._confirmed = anyio.Event()
        members = list(self._directory.members.values())
        for member in members:
            self._greet(member)
        with patience():
            for member in members:
                while member.is_starting and not member.is_failing:
                    await member.changed.wait()
        return greetings.initialized(members, revision)

    def _take_note(self, message: Message) -> None:
        """Of the client's notifications, and of its answers to servers."""
        if (cancelled := message.cancelled_id) is not None:
            self.abandon(cancelled, message)
        elif message.method == "notifications/initialized":
            self._confirmed.set()
        elif message.method == "notifications/roots/list_changed":
            for member in self._directory.members.values():
                if member.hello:
                    self._tell(member, message.as_it_came())
        elif asker := next((each for each in self.alive if each.questions.towards_server(message)), None):
            self._tell(asker, message)

    def _tell(self, member: Member, message: Message) -> None:
        self.tasks.start(guarded(member.send(message), message, self._report))

    def abandon(self, id: Id, cancellation: Message | None = None) -> None:
        if (request := self.withdraw(id)) and request.member:
            self._tell(request.member, cancellation or Message.cancellation(id, "No longer needed"))

    async def pass_on(self, member: Member, message: Message) -> None:
        """A server may speak only of its own requests, whatever ids and tokens it names."""
        if message.method is None:
            if (request := self.requests.get(message.id)) and request.member is member:
                self._show_answer(member, request, message)
                await self._answer(message)
        elif member.questions.names_anothers_task(message):
            if message.id is not None:
                self._tell(member, Message.error(message.id, Code.INVALID_PARAMS, "Unknown task"))
        elif self._show_unasked(member, message):
            await self.client.deliver(message)

    def _show_answer(self, member: Member, request: _Request, answer: Message) -> None:
        result = rawjson.open_object(answer.body, "result")
        is_changed = self._directory.show_result(member, result)
        if request.uri is not None:
            sent = rawjson.string(request.message.params.get("uri"))
            is_changed |= self._directory.show_contents(member, result, request.uri, sent)
            if request.is_new_subscription and "error" in answer.body:
                member.replay.uris.pop(sent or "", None)
        if is_changed:
            answer.edited()

    def _show_unasked(self, member: Member, message: Message) -> bool:
        """Tells whether it is for the client."""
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
                self._directory.show_uri(member, params, "uri")
            message.edited()
        is_about_clients_task = (message.method or "").startswith("tasks/")
        if not is_about_clients_task and self._directory.show_result(member, params):
            message.edited()
        return member.questions.towards_client(message)

    async def _answer(self, answer: Message) -> None:
        if self.requests.pop(answer.id, None):
            await self.client.deliver(answer)

    async def announce(self, *kinds: str) -> None:
        for kind in kinds if self._confirmed.is_set() else ():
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
