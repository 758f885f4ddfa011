"""uvicorn's connection, with two short cuts past ASGI for the sake of small calls.

ASGI reports a lost client only to a task that waits for it, and writes a head and a body separately.
"""

import asyncio
from collections.abc import Callable, Mapping

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle


class Connection(HttpToolsProtocol):
    on_lost: Callable[[], None] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {"connection": self}

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.app_state = {}
        if self.on_lost:
            self.on_lost()


def write_whole(cycle: RequestResponseCycle, status: int, headers: Mapping[str, str], body: bytes) -> bool:
    """Write the response in one call, without waiting. Return False if uvicorn has to write it."""
    if cycle.response_started or cycle.disconnected or cycle.flow.write_paused or not cycle.keep_alive:
        return False
    head = [STATUS_LINE[status]]
    for field in cycle.default_headers:
        head.append(b"%b: %b\r\n" % field)
    for name, text in headers.items():
        if not (line := f"{name}: {text}").isprintable() or name == "connection":
            return False
        head.append(b"%b\r\n" % line.encode("latin-1", "replace"))
    cycle.transport.write(b"%bcontent-length: %d\r\n\r\n%b" % (b"".join(head), len(body), body))
    cycle.response_started = cycle.response_complete = True
    cycle.waiting_for_100_continue = False
    cycle.message_event.set()
    cycle.on_response()
    return True
