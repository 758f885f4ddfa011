"""What transports and layers know of each other, which is this and nothing else.

    client transport ── Relay (a stack of layers) ── Upstream (a server transport)

Messages go towards the server by `send`. What comes back is an `Event`, handed to a `Report` function.
"""

from collections.abc import Awaitable, Callable, Set
from typing import NamedTuple, Protocol

from mcp_media_gateway.call import Call, Conversation
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.protocol.leases import Hold
from mcp_media_gateway.protocol.message import Code, Id, Message, Unreadable
from mcp_media_gateway.system.tasks import Tasks, Work
from mcp_media_gateway.telemetry.logs import log_bug


class Failed(NamedTuple):
    """These requests will get no answer from the server."""

    ids: Set[Id | None]
    cause: str
    code: Code = Code.UPSTREAM_FAILED

    @classmethod
    def of(cls, ids: Set[Id | None], error: Exception) -> "Failed":
        if isinstance(error, UpstreamError):
            return cls(ids, str(error))
        if isinstance(error, RecursionError | Unreadable):  # it was read once, with less on the stack
            return cls(ids, "The message is nested too deeply", Code.PARSE_ERROR)
        log_bug(error)
        return cls(ids, f"The gateway failed on this message ({type(error).__name__})", Code.INTERNAL_ERROR)

    @classmethod
    def of_unreadable(cls, ids: Set[Id | None], frame: Unreadable) -> "Failed":
        code = Code.TOO_LARGE if frame.code == Code.TOO_LARGE else Code.UPSTREAM_FAILED
        return cls(ids, f"sent a message that {frame}", code)


class Closed(NamedTuple):
    """The connection is gone, with all that was sent on it."""

    cause: str


class Expired(NamedTuple):
    """The server provably did not act on this message, and would on a new connection."""

    message: Message
    otherwise: Message | Failed


Event = Message | Unreadable | Failed | Closed | Expired
Report = Callable[[Event], Awaitable[None]]


class Upstream(Protocol):
    async def send(self, message: Message) -> None:
        """Waits only while the server is slow to read."""

    async def aclose(self) -> None: ...


Connect = Callable[[Report, Tasks], Upstream]
"""Opens a connection, which runs in those tasks. May raise UpstreamError."""


class Client(Protocol):
    async def deliver(self, message: Message) -> None:
        """Waits only while the client is slow to read."""

    def size_limit_for(self, message: Message) -> int:
        """Return the size above which the transport would lose this message, or 0 for no limit."""
        return 0


class Relay(Upstream, Protocol):
    """The server as a client transport sees it: each request that is sent here is answered once."""

    tasks: Tasks

    @property
    def working(self) -> int:
        """How many messages are waiting for their changes."""

    @property
    def unanswered_ids(self) -> set[Id | None]:
        """The client's requests that are still to be answered. A subscription has no answer."""

    @property
    def has_running_task(self) -> bool: ...

    def call_for(self, request: Message | None) -> Call: ...

    def abandon(self, id: Id) -> None:
        """Stop work on a request that the client no longer wants."""

    async def fail(self, failed: Failed) -> None: ...


class OpenRelay(Protocol):
    def __call__(
        self,
        conversation: Conversation,
        client: Client,
        connect: Connect,
        *,
        connects_now: bool = False,
        is_lasting: bool = True,
    ) -> Relay:
        """Open a relay. It connects at the first request, unless it `connects_now`.

        One that is not lasting serves a single HTTP request.
        """


def guarded(work: Work, message: Message, report: Report, *, is_answer: bool = False) -> Work:
    """Wrap background work on a message: its memory stays counted, and a failure fails only its requests."""

    async def run(hold: Hold) -> None:
        try:
            await work
        except Exception as error:
            await report(Failed.of(message.answer_ids if is_answer else message.request_ids, error))
        finally:
            hold.release()

    return run(Hold(message.leases))
