"""The open requests, the client's and the gateway's own, and seeing to it that each is answered once."""

import itertools
import os
import time
from collections import deque
from collections.abc import Awaitable, Callable

import anyio

from mcp_media_gateway.call import Call, Conversation
from mcp_media_gateway.peers import Client, Event, Failed, Upstream
from mcp_media_gateway.protocol import stray_output
from mcp_media_gateway.protocol.message import Code, Id, Message, Unreadable
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.system.tasks import Tasks
from mcp_media_gateway.telemetry.logs import log

_OWN_ID = f"gateway-{os.urandom(6).hex()}-"
_own_numbers = itertools.count()
_MOST_FAILED = 256
_UNANSWERED = anyio.Future.Status.PENDING


class Pending:
    below: Upstream

    def __init__(self, conversation: Conversation, client: Client) -> None:
        self.conversation = conversation
        self.client = client
        self.calls: dict[Id | None, Call] = {}
        self.tasks = Tasks()
        self.working = self.unreadable_lines = 0
        self._metrics = conversation.services.metrics
        self._failed: deque[Id | None] = deque(maxlen=_MOST_FAILED)

    @property
    def due(self) -> set[Id | None]:
        calls = self.calls.items()
        return {id for id, call in calls if not call.own_reply and call.method != "subscriptions/listen"}

    @property
    def runs_a_task(self) -> bool:
        return self.conversation.server_facts.runs_a_task

    def call_for(self, request: Message | None) -> Call:
        return Call(self.conversation, self.ask, request)

    def call_of(self, message: Message) -> Call | None:
        """The call that a message from the server belongs to; None if it is not for the client."""
        if message.method is None:
            if call := self.calls.get(message.id):
                return None if call.own_reply else call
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

    def _open(self, request: Message, whole: Message) -> None:
        assert request.id is not None
        if request.id in self.calls:  # the client has used it again
            self.abandon(request.id)
        self.calls[request.id] = call = self.call_for(request)
        call.open(in_batch=request is not whole)
        if request.id in self._failed:
            self._failed.remove(request.id)
        if traces := self.conversation.services.traces:
            call.span = traces.start(request, self.conversation.server.name, call.tool, whole.headers or {})

    def abandon(self, id: Id | None) -> None:
        if (call := self.calls.get(id)) and not call.own_reply:
            if call.work:
                call.work.cancel()
            self._settle(self.calls.pop(id), "cancelled")

    async def ask(
        self, method: str, params: Object, send: Callable[[Message], Awaitable[None]] | None = None
    ) -> Message:
        """A request of the gateway's own. Its answer, which may be an error, does not reach the client."""
        request = Message.request(f"{_OWN_ID}{next(_own_numbers)}", method, params)
        self.calls[request.id] = call = self.call_for(request)
        call.own_reply = anyio.Future()
        try:
            await (send or self.below.send)(request)
            return (await call.own_reply).on_one_line()  # its parts may be copied into another message
        finally:
            del self.calls[request.id]
            if call.sent_to and call.own_reply.status is _UNANSWERED:
                self.tasks.start(self.send(Message.cancellation(request.id, "No longer needed")))

    async def receive(self, event: Event) -> None:
        if isinstance(event, Message):
            if event.keep(self._is_for_client):
                await self._hand_over(event)
        elif isinstance(event, Failed):
            await self.fail(event)
        elif isinstance(event, Unreadable):
            await self._unreadable(event)

    def _is_for_client(self, message: Message) -> bool:
        if message.method is not None:
            return True
        if (call := self.calls.get(message.id)) is None:
            return not self._is_unwanted(message.id)
        if call.own_reply and call.own_reply.status is _UNANSWERED:
            call.own_reply.return_value = message
        return not call.own_reply

    async def _hand_over(self, message: Message) -> None:
        if message.batch and 0 < self.conversation.server.policy.limits.result_bytes < message.size:
            for each in message.batch:  # each fits the limit, but not all on one line
                await self._hand_over(each)
            return
        settled = []
        for each in message.each:
            if each.method is None and (call := self.calls.pop(each.id, None)):
                settled.append((call, "result" if "result" in each.body else "error"))
        try:
            await self.client.deliver(message)
        finally:
            self.count("to_client", message)
            for call, outcome in settled:
                self._settle(call, outcome)

    def _settle(self, call: Call, outcome: str) -> None:
        call.release()
        if self._metrics:
            seconds = time.perf_counter() - call.started
            self._metrics.request(self.conversation.server.name, call.method, outcome, seconds)
        if call.span and (traces := self.conversation.services.traces):
            traces.end(call.span, outcome)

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
            if id in self.calls:
                self._failed.append(id)  # the server may answer after all
                await self.receive(Message.failure(id, name, cause, code))

    async def _unreadable(self, frame: Unreadable) -> None:
        """Fail the one request that a frame from the server belongs to."""
        self.unreadable_lines += bool(frame.head.strip())
        if frame.is_response and frame.is_batch:
            batched = {id for id, call in self.calls.items() if call.in_batch and call.sent_to}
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
        for id in list(self.calls):
            self.abandon(id)
            self._is_for_client(Message.failure(id, self.conversation.server.name, "is shutting down"))
        await self.below.aclose()
        await self.tasks.aclose()
