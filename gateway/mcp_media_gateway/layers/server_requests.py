"""Tracks a server's requests to the client across restarts.

A restarted server numbers its requests from the start again, and must not get the dead one's answers.
"""

import itertools

from mcp_media_gateway.protocol.message import Id, Message
from mcp_media_gateway.protocol.renumbering import MAX_UNANSWERED, Renumbering
from mcp_media_gateway.recent import Recent

_numbers = itertools.count()


class ServerRequests:
    def __init__(self) -> None:
        self._asked = Renumbering[None]()
        self._orphans = Recent[Id | None, object](MAX_UNANSWERED)

    def towards_client(self, message: Message) -> None:
        if message.id in self._orphans:
            self._asked.renumber(message, f"restarted-{next(_numbers)}", None)
        elif message.id is not None:
            self._asked.keep(message, None)
        elif message.cancelled_id is not None:
            self._asked.cancel(message)

    def admits(self, message: Message) -> bool:
        """Whether a message from the client goes on to the server."""
        if message.method is None and self._orphans.pop(message.id, None):
            return False
        self._asked.restore(message)
        return True

    def orphan_all(self) -> list[Id | None]:
        orphans, self._asked = self._asked.open, Renumbering()
        self._orphans.update(orphans)
        return list(orphans)
