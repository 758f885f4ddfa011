"""The layer that calls the `media` package.

A message whose changes take time gets a task of its own, so that it delays only what must follow it.
"""

from collections.abc import Hashable
from functools import cached_property

import anyio

from mcp_media_gateway import media
from mcp_media_gateway.call import Call
from mcp_media_gateway.layers.layer import Layer
from mcp_media_gateway.layers.pending import Pending
from mcp_media_gateway.media.listings import LISTS
from mcp_media_gateway.media.stored import is_for_stored_content
from mcp_media_gateway.peers import Event
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.leases import Source
from mcp_media_gateway.protocol.message import Message

_Work = list[tuple[media.RemainingWork, Call]]


class MediaLayer(Layer):
    def __init__(self, pending: Pending) -> None:
        super().__init__(pending)
        self._last_in_queue: dict[Hashable, anyio.Event] = {}

    @cached_property
    def _delivering(self) -> anyio.Lock:
        return anyio.Lock()

    async def send(self, message: Message) -> None:
        if message.keep(self._can_send_now):
            await self.below.send(message)

    def _can_send_now(self, message: Message) -> bool:
        if message.method is None:
            media.towards_server(message, self.pending.call_for(None))
        elif (request := self.pending.requests.get(message.id)) and not request.is_own:
            media.towards_server(message, call := request.call)
            if interception := media.intercept(message, call):
                request.work = self.start(self._intercept(message, call, interception), message)
                return False
        return True

    async def _intercept(self, request: Message, call: Call, interception: media.Interception) -> None:
        if is_for_stored_content(call) and (
            limit := self.pending.client.size_limit_for(Message.result(request.id, {}))
        ):
            call.lower_limits(limit)
        if reply := await call.timing.measure(interception):
            call.pass_lease(reply, Source.GATEWAY)
            await self.above.receive(reply)
        else:
            call.pass_lease(request, Source.CLIENT)
            await self.below.send(request)

    async def receive(self, event: Event) -> None:
        if isinstance(event, Message):
            work: _Work = []
            for each in event.each:
                if call := self.pending.call_of(each):
                    call.learn(each)
                    if limit := self.pending.client.size_limit_for(each):
                        call.lower_limits(limit)
                    if unfinished := media.towards_client(each, call):
                        work.append((unfinished, call))
            if work or (self._last_in_queue and self._queue_of(event) in self._last_in_queue):
                return await self._defer(event, work)
        return await self.above.receive(event)

    async def _defer(self, message: Message, work: _Work) -> None:
        async with self._delivering:  # while the client is not reading, take on nothing more
            queue, done = self._queue_of(message), anyio.Event()
            before, self._last_in_queue[queue] = self._last_in_queue.get(queue), done
            self.pending.working += 1

        async def finish() -> None:
            try:
                for unfinished, call in work:
                    await call.timing.measure(unfinished)
                    call.pass_lease(message, Source.GATEWAY)
                if before:
                    await before.wait()
                async with self._delivering:
                    await self.above.receive(message)
            finally:
                self.pending.working -= 1
                for _, call in work:
                    call.release()
                if before and not before.is_set():  # cancelled, yet those behind must not overtake the rest
                    with anyio.CancelScope(shield=True):
                        await before.wait()
                done.set()
                if self._last_in_queue.get(queue) is done:
                    del self._last_in_queue[queue]

        scope = self.start(finish(), message, is_answer=True)
        if message.method is None and (request := self.pending.requests.get(message.id)):
            request.work = scope

    def _queue_of(self, message: Message) -> Hashable:
        """Return the key of the queue in which this message keeps its order.

        A server's request shares one with its cancellation, a task's updates share one, and so do lists and
        their change notifications.
        """
        if message.method is None:
            request = self.pending.requests.get(message.id)
            return "lists" if request and request.call.method in LISTS else ("response", message.id)
        if message.method.endswith("/list_changed"):
            return "lists"
        if message.method == "notifications/tasks":
            return "task", rawjson.string(message.params.get("taskId"))
        cancelled = message.cancelled_id
        return "request", message.id if cancelled is None else cancelled
