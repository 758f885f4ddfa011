"""Gives new ids to requests whose senders could choose the same ones, and restores them in answers."""

from typing import Generic, NamedTuple, TypeVar

from msgspec import Raw

from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Id, Message, as_id
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.recent import Recent

T = TypeVar("T")

MAX_UNANSWERED = 1000


class Origin(NamedTuple, Generic[T]):
    """A request as its sender knows it."""

    id: Id | None
    progress_token: Json
    context: T


class Renumbering(Generic[T]):
    def __init__(self, *, is_bounded: bool = True) -> None:
        """If it `is_bounded`, the oldest requests are forgotten, since a receiver may never answer."""
        self.open: dict[Id | None, Origin[T]] = Recent(MAX_UNANSWERED) if is_bounded else {}
        """By the id that the receiver sees."""
        self._tasks = Recent[Id | None, Origin[T]](MAX_UNANSWERED)

    def keep(self, request: Message, context: T) -> None:
        """Record a request that is sent with its own id."""
        self.open[request.id] = Origin(request.id, None, context)

    def renumber(self, request: Message, id: Id, context: T) -> None:
        """Give a request a new id, which also becomes its progress token. The id must never be used again."""
        meta = request.meta
        if type(token := meta.get("progressToken")) is Raw:
            token = token.copy()  # or it would keep the whole message in memory
        self.open[id] = Origin(request.id, token, context)
        if "progressToken" in meta:
            meta["progressToken"] = id
        request.edited()  # written anew, so that a repeated key cannot name what is another sender's
        request.readdress(id)

    def cancel(self, cancellation: Message) -> bool:
        """Rewrite a sender's cancellation, and return whether its request was open."""
        own = cancellation.cancelled_id
        shown = next((shown for shown, origin in self.open.items() if origin.id == own), None)
        if shown is not None and shown != own:
            cancellation.params["requestId"] = shown
            cancellation.edited()
        return self.open.pop(shown, None) is not None

    def restore(self, message: Message) -> Origin[T] | None:
        """Rewrite an answer or a progress notification for its sender. None if it has none here."""
        if message.method is None:
            return self._restore_answer(message)
        if message.method != "notifications/progress":
            return None
        token = as_id(message.params.get("progressToken"))
        origin = self.open.get(token) or self._tasks.get(token)
        if origin is None or origin.progress_token is None:
            return None
        message.params["progressToken"] = origin.progress_token
        message.edited()
        return origin

    def _restore_answer(self, answer: Message) -> Origin[T] | None:
        if origin := self.open.pop(answer.id, None):
            if origin.progress_token is not None and "task" in rawjson.open_object(answer.body, "result"):
                self._tasks[answer.id] = origin  # its progress goes on after the answer
            if origin.id != answer.id:
                answer.readdress(origin.id)
        return origin
