"""The table of open requests, on which every relay is built."""

from typing import Generic, TypeVar

import anyio

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.peers import Client
from mcp_media_gateway.protocol.message import Id, Message
from mcp_media_gateway.system.tasks import Tasks


class OpenRequest:
    message: Message
    work: anyio.CancelScope | None = None
    """The task that is busy with it, or with its answer."""
    reply: "anyio.Future[Message] | None" = None
    """Where the answer goes if the gateway has asked, and not the client."""


R = TypeVar("R", bound=OpenRequest)


class OpenRequests(Generic[R]):
    def __init__(self, conversation: Conversation, client: Client) -> None:
        self.conversation = conversation
        self.client = client
        self.requests: dict[Id | None, R] = {}
        self.tasks = Tasks()

    @property
    def unanswered_ids(self) -> set[Id | None]:
        clients = ((id, each.message) for id, each in self.requests.items() if not each.reply)
        return {id for id, message in clients if message.method != "subscriptions/listen"}

    def withdraw(self, id: Id | None) -> R | None:
        """Take a request of the client's out of the table, and stop the work on it."""
        if (request := self.requests.get(id)) is None or request.reply:
            return None
        if request.work:
            request.work.cancel()
        return self.requests.pop(id)
