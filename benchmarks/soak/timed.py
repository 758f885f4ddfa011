"""A client that tells how long each reply took."""

from collections import deque
from collections.abc import Callable

from benchmarks.client import HttpClient, Json, Reply

Note = Callable[[str, float], object]
"""Is given the request's method, and the seconds from sending it to the last byte of its reply."""


class TimedClient(HttpClient):
    """The time that the server was told to wait is left out."""

    def __init__(self, port: int, path: str, timeout: float, revision: str, token: str, note: Note) -> None:
        super().__init__(port, path, timeout, revision, token)
        self._note = note
        self._asked: deque[tuple[str, float]] = deque()

    def _transmit(self, message: Json) -> float:
        sent_at = super()._transmit(message)
        if "id" in message:
            delay = message["params"].get("arguments", {}).get("delay", 0)
            self._asked.append((message["method"], sent_at + delay))
        return sent_at

    def receive(self) -> Reply:
        reply = super().receive()
        if self._asked:
            method, due_from = self._asked.popleft()
            self._note(method, reply.at - due_from)
        return reply

    def close(self) -> None:
        super().close()
        self._asked.clear()
