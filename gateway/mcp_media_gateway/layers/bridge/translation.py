"""Turns a session's requests into stateless ones, and answers the methods that 2026-07-28 removed."""

from contextlib import suppress

import anyio

from mcp_media_gateway.call import Call, agreed_revision
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.layers.bridge import inputs
from mcp_media_gateway.layers.bridge.notices import Notices
from mcp_media_gateway.layers.bridge.outputs import Outputs
from mcp_media_gateway.layers.layer import Layer
from mcp_media_gateway.layers.pending import Pending
from mcp_media_gateway.peers import Event
from mcp_media_gateway.protocol import envelope, rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.protocol.replies import paginate, result_of
from mcp_media_gateway.telemetry.logs import log

_LISTING_SECONDS = 10
_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_ANSWERED_HERE = ("initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")
_DROPPED = ("notifications/initialized", "notifications/roots/list_changed", "notifications/progress")


class Translation(Layer):
    def __init__(self, pending: Pending, meta: Object) -> None:
        super().__init__(pending)
        self._meta = meta
        self._described: Object = {}
        self._notices = Notices(self._ask, pending.tasks)
        self._outputs = Outputs()

    async def open(self, handshake: Call, described: Object) -> None:
        """Answer the handshake from what `server/discover` has said."""
        log("info", "bridging", server=self.pending.conversation.server.name, to=revisions.STATELESS)
        self._described = rawjson.value(described)
        await self._notices.open(rawjson.open_object(self._described, "capabilities"))
        await self._answer(handshake)

    async def repeat(self, call: Call) -> None:
        """Make just this call again, as a stateless request."""
        reply = await self._ask(call.method or "", call.params)
        reply = await inputs.resolve(call, reply, self._ask, self.above.receive)
        if "structuredContent" in rawjson.open_object(reply.body, "result"):
            await self._learn_outputs()
        self._adapt(reply, call)
        await self.above.receive(reply)

    async def _learn_outputs(self) -> None:
        """List the tools to learn which outputs need wrapping.

        The list that the client got does not tell, as the server had wrapped its schemas already.
        """

        async def read_page(params: Object) -> Object:
            result = result_of("tools/list", await self._ask("tools/list", params))
            self._outputs.wrap_schemas(result)
            return result

        with anyio.move_on_after(_LISTING_SECONDS), suppress(UpstreamError):
            await paginate(read_page)

    async def send(self, message: Message) -> None:
        for each in message.each:
            request = self.pending.requests.get(each.id)
            if each.method is None:
                inputs.take_answer(self.pending.conversation, each)
            elif request and each.method in _ANSWERED_HERE:
                request.work = self.start(self._answer(request.call), each)
            elif each.method not in _DROPPED:
                if request:
                    request.is_translated = True
                await self.below.send(self._stateless(each))

    def _stateless(self, message: Message) -> Message:
        """Return a stateless copy. The layers above must still see the client's own revision."""
        params = {**message.params, "_meta": {**message.meta, **self._meta}}
        params.pop("task", None)
        copy = Message({**message.body, "params": params}, message.source)
        copy.leases = message.leases
        copy.edited()
        return copy

    async def _ask(self, method: str, params: Object) -> Message:
        return await self.pending.ask(method, params, self.send)

    async def _answer(self, call: Call) -> None:
        assert call.request
        result: Object = {}
        problem = None
        if call.method == "initialize":
            result = self._initialize_result(agreed_revision(call.params))
        elif call.method == "logging/setLevel":
            if (level := rawjson.string(call.params.get("level"))) in _LEVELS:
                self._meta[revisions.META_LOG_LEVEL] = level
            else:
                problem = Code.INVALID_PARAMS, f"The level must be one of {', '.join(_LEVELS)}"
        elif call.method != "ping":
            uri = rawjson.string(call.params.get("uri"))
            problem = await self._notices.set_subscribed(uri, wanted=call.method == "resources/subscribe")
        id = call.request.id
        await self.above.receive(Message.error(id, *problem) if problem else Message.result(id, result))

    def _initialize_result(self, revision: str) -> Object:
        described = self._described
        unnamed = {"name": self.pending.conversation.server.name, "version": "unknown"}
        return {
            "protocolVersion": revision,
            "capabilities": envelope.without_tasks(described.get("capabilities")),
            "serverInfo": rawjson.open_object(described, "_meta").get(revisions.META_SERVER) or unnamed,
            **({"instructions": described["instructions"]} if described.get("instructions") else {}),
        }

    async def receive(self, event: Event) -> None:
        if not isinstance(event, Message):
            return await self.above.receive(event)
        if event.method is not None:
            if passed := self._notices.translate(event):
                await self.above.receive(passed)
        elif (request := self.pending.requests.get(event.id)) is None:
            await self.above.receive(event)
        elif "error" in event.body and not request.is_translated:
            await self.send(request.message)  # it left before the server's generation was known
        elif inputs.are_required(event) and not request.is_own:
            resolving = self._resolve_input(request.call, event.on_one_line())
            request.work = self.start(resolving, event, is_answer=True)
        else:
            self._adapt(event, request.call)
            await self.above.receive(event)
        return None

    async def _resolve_input(self, call: Call, reply: Message) -> None:
        await self.above.receive(await inputs.resolve(call, reply, self._ask, self.above.receive))

    def _adapt(self, reply: Message, call: Call) -> None:
        if call.method == "resources/read" and reply.error_code == Code.INVALID_PARAMS:
            reply.body["error"]["code"] = int(Code.RESOURCE_NOT_FOUND)
            reply.edited()
        elif self._outputs.wrap(rawjson.open_object(reply.body, "result"), call):
            reply.edited()
