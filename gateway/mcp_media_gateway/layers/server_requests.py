"""A restarted server counts its ids from the start again, and must not get answers meant for the dead one."""

import itertools

from mcp_media_gateway.protocol.message import Id, Message
from mcp_media_gateway.recent import Recent

_numbers = itertools.count()
_MOST = 1000  # a client may never answer


class ServerRequests:
    def __init__(self) -> None:
        self._open = Recent[Id | None, Id | None](_MOST)  # the server's own id, by the one the client sees
        self._orphans = Recent[Id | None, Id | None](_MOST)

    def towards_client(self, message: Message) -> None:
        if (id := message.id) is not None:
            if id in self._orphans:
                message.readdress(f"restarted-{next(_numbers)}")
            self._open[message.id] = id
        elif (cancelled := message.cancelled_id) is not None:
            shown = next((shown for shown, own in self._open.items() if own == cancelled), cancelled)
            self._open.pop(shown, None)
            if shown != cancelled:
                message.params["requestId"] = shown
                message.edited()

    def admits(self, message: Message) -> bool:
        """Whether a message from the client goes on to the server."""
        if message.method is not None:
            return True
        if message.id in self._orphans:
            del self._orphans[message.id]
            return False
        if (id := self._open.pop(message.id, message.id)) != message.id:
            message.readdress(id)
        return True

    def orphan_all(self) -> list[Id | None]:
        orphans = list(self._open)
        self._orphans.update(self._open)
        self._open.clear()
        return orphans
