"""Tracks the open requests, the client's and the gateway's own, so that each is answered once."""

import itertools
import os
from collections import deque
from collections.abc import Awaitable, Callable

import anyio

from mcp_media_gateway import outcomes
from mcp_media_gateway.call import Call, Conversation
from mcp_media_gateway.layers.requests import OpenRequest, OpenRequests
from mcp_media_gateway.peers import Client, Event, Failed, Upstream
from mcp_media_gateway.protocol import stray_output
from mcp_media_gateway.protocol.message import Code, Id, Message, Unreadable
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.telemetry.logs import log

_OWN_ID = f"gateway-{os.urandom(6).hex()}-"
_own_numbers = itertools.count()
_MAX_FAILED = 256
_UNANSWERED = anyio.Future.Status.PENDING


Receiver = Callable[[Message], Awaitable[None]]


class RelayedRequest(OpenRequest):
    """A request to one server, and what the layers have noted on it."""

    is_own = False
    """Whether the layers leave it and its answer as they are."""
    in_batch = is_resent = is_translated = False
    sent_to: Upstream | None = None
    first_try: Message | None = None
    """To be sent again if the server refuses its headers."""
    on_notice: Receiver | None = None
    """For the notifications of a subscription that the gateway holds."""

    def __init__(self, message: Message, call: Call) -> None:
        self.message, self.call = message, call

    def resolve(self, answer: Message) -> None:
        if self.reply and self.reply.status is _UNANSWERED:
            self.reply.return_value = answer


class Pending(OpenRequests[RelayedRequest]):
    below: Upstream

    def __init__(self, conversation: Conversation, client: Client) -> None:
        super().__init__(conversation, client)
        self.working = self.unreadable_lines = 0
        self._metrics = conversation.services.metrics
        self._failed: deque[Id | None] = deque(maxlen=_MAX_FAILED)

    @property
    def has_running_task(self) -> bool:
        return self.conversation.server_facts.has_running_task

    def call_for(self, request: Message | None) -> Call:
        return Call(self.conversation, self.ask, request)

    def call_of(self, message: Message) -> Call | None:
        """The call that a message from the server belongs to; None if it is not for the client."""
        if message.method is None:
            if request := self.requests.get(message.id):
                return None if request.is_own else request.call
            if self._is_unwanted(message.id):
                return None
        return self.call_for(None)

    def _is_unwanted(self, id: Id | None) -> bool:
        return id in self._failed or (isinstance(id, str) and id.startswith(_OWN_ID))

    def count(self, direction: str, message: Message) -> None:
        if self._metrics:
            self._metrics.traffic(self.conversation.server.name, direction, message.size)

    async def send(self, message: Message) -> None:
        try:
            self.count("from_client", message)
            for each in message.each:
                if each.method is not None and each.id is not None:
                    self._open(each, message)
                elif (cancelled := each.cancelled_id) is not None:
                    self.abandon(cancelled)
            await self.below.send(message)
        except Exception as error:
            await self.fail(Failed.of(message.request_ids, error))

    def _open(self, message: Message, whole: Message) -> RelayedRequest:
        if message.id in self.requests:  # the client has used it again
            self.abandon(message.id)
        call = self.call_for(message)
        self.requests[message.id] = request = RelayedRequest(message, call)
        request.in_batch = message is not whole
        call.open()
        if message.id in self._failed:
            self._failed.remove(message.id)
        if traces := self.conversation.services.traces:
            call.span = traces.start(message, self.conversation.server.name, call.tool, whole.headers or {})
        return request

    def abandon(self, id: Id | None) -> None:
        if request := self.withdraw(id):
            self._finish(request.call, "cancelled")

    async def ask(self, method: str, params: Object, send: Receiver | None = None) -> Message:
        """A request of the gateway's own. Its answer, which may be an error, does not reach the client."""
        message = _own_request(method, params)
        self.requests[message.id] = request = RelayedRequest(message, self.call_for(message))
        request.is_own = True
        return await self._reply_to(request, send or self.below.send)

    async def ask_as_client(self, method: str, params: Object, on_notice: Receiver | None = None) -> Message:
        """Like `ask`, but the layers edit and count it as they would the client's."""
        message = _own_request(method, params).as_it_came()  # a copy, for them to edit
        request, outcome = self._open(message, message), "cancelled"
        request.on_notice = on_notice
        self.count("from_client", message)
        try:
            answer = await self._reply_to(request, self.below.send)
            self.count("to_client", answer)
            outcome = outcomes.outcome_of(answer)
            return answer
        finally:
            self._finish(request.call, outcome)

    async def _reply_to(self, request: RelayedRequest, send: Receiver) -> Message:
        id, request.reply = request.message.id, anyio.Future()
        try:
            try:
                await send(request.message)
            except Exception as error:
                await self.fail(Failed.of({id}, error))
            return (await request.reply).on_one_line()  # its parts may be copied into another message
        finally:
            del self.requests[id]
            if request.reply.status is _UNANSWERED:
                if request.work:
                    request.work.cancel()
                if request.sent_to:
                    self.tasks.start(self.send(Message.cancellation(id, "No longer needed")))

    async def receive(self, event: Event) -> None:
        if isinstance(event, Message):
            if event.keep(self._is_for_client):
                await self._deliver(event)
        elif isinstance(event, Failed):
            await self.fail(event)
        elif isinstance(event, Unreadable):
            await self._unreadable(event)

    def _is_for_client(self, message: Message) -> bool:
        if message.method is not None:
            return True
        if (request := self.requests.get(message.id)) is None:
            return not self._is_unwanted(message.id)
        if request.reply:
            request.resolve(message)
        return not request.reply

    async def _deliver(self, message: Message) -> None:
        if message.batch and 0 < self.conversation.server.policy.limits.result_bytes < message.size:
            for each in message.batch:  # each fits the limit, but not all on one line
                await self._deliver(each)
            return
        finished = []
        for each in message.each:
            if each.method is None and (request := self.requests.pop(each.id, None)):
                finished.append((request.call, outcomes.outcome_of(each)))
        try:
            await self.client.deliver(message)
        finally:
            self.count("to_client", message)
            for call, outcome in finished:
                self._finish(call, outcome)

    def _finish(self, call: Call, outcome: str) -> None:
        call.release()
        outcomes.report(call, outcome)

    async def fail(self, failed: Failed) -> None:
        ids, cause, code = failed
        if code in (Code.PARSE_ERROR, Code.INTERNAL_ERROR):  # the gateway's fault, not the server's
            for id in ids:
                await self.receive(Message.error(id, code, cause))
            return
        name = self.conversation.server.name
        self.conversation.services.failing.add(name)
        log("warning", "upstream failed", server=name, cause=cause)
        for id in ids:
            if id in self.requests:
                self._failed.append(id)  # the server may answer after all
                await self.receive(Message.failure(id, name, cause, code))

    async def _unreadable(self, frame: Unreadable) -> None:
        """Fail the one request that a frame from the server belongs to."""
        self.unreadable_lines += bool(frame.head.strip())
        if frame.is_response and frame.is_batch:
            batched = {id for id, each in self.requests.items() if each.in_batch and each.sent_to}
            await self.fail(Failed.of_unreadable(batched, frame))
        elif frame.is_response and frame.id is not None:
            await self.fail(Failed.of_unreadable({frame.id}, frame))
        else:
            if frame.is_request and frame.id is not None:
                self.tasks.start(self.send(frame.refusal()))
            name = self.conversation.server.name
            if stray_output.may_be_payload(frame):
                log("warning", "dropped", server=name, cause=f"a line that {frame}")
            elif frame.head.strip():
                log("warning", "stray output", server=name, text=frame.head.decode(errors="replace"))

    async def aclose(self) -> None:
        for id in list(self.requests):
            self.abandon(id)
            self._is_for_client(Message.failure(id, self.conversation.server.name, "is shutting down"))
        await self.below.aclose()
        await self.tasks.aclose()


def _own_request(method: str, params: Object) -> Message:
    return Message.request(f"{_OWN_ID}{next(_own_numbers)}", method, params)
