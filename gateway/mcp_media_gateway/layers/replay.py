"""What a client has set up in its session, to be set up again at a server that has not seen it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from mcp_media_gateway.call import Ask
from mcp_media_gateway.layers.subscription_limits import MAX_URI_LENGTH
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.protocol.replies import ErrorReply, result_of

_MAX_URIS = 10_000


@dataclass(slots=True)
class Replay:
    handshake: Object | None = None
    level: str | None = None
    uris: dict[str, str] = field(default_factory=dict)
    """The subscribed resources, each with its URI as the client wrote it."""

    def remember(self, method: str | None, params: Object) -> None:
        if method == "logging/setLevel":
            self.level = (rawjson.string(params.get("level")) or "")[:100]
        elif method == "resources/subscribe" and len(self.uris) < _MAX_URIS:
            if len(uri := rawjson.string(params.get("uri")) or "") <= MAX_URI_LENGTH:
                self.uris[uri] = uri
        elif method == "resources/unsubscribe":
            self.uris.pop(rawjson.string(params.get("uri")) or "", None)

    async def play(self, ask: Ask, confirm: Callable[[Object, Message], Awaitable[None]]) -> None:
        """Repeat the handshake, the log level and the subscriptions.

        `confirm` gets the result of `initialize`, and the notification to send for it. Raises ErrorReply if
        the server fails, or refuses the handshake. It may refuse the rest.
        """

        async def set_up(method: str, params: Object) -> None:
            if (reply := await ask(method, params)).error_code == Code.UPSTREAM_FAILED:
                raise ErrorReply(method, reply)

        if self.handshake is not None:
            hello = result_of("initialize", await ask("initialize", self.handshake))
            await confirm(hello, Message.request(None, "notifications/initialized", {}))
        if self.level is not None:
            await set_up("logging/setLevel", {"level": self.level})
        for uri in list(self.uris):
            if uri in self.uris:  # the client may have unsubscribed meanwhile
                await set_up("resources/subscribe", {"uri": uri})
