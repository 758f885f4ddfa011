"""A session gets change notices unasked. A stateless server sends them only on `subscriptions/listen`."""

import anyio

from mcp_media_gateway.call import Ask
from mcp_media_gateway.layers import subscription_limits
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.system.tasks import Tasks

_ACKNOWLEDGE_SECONDS = 3
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.25, 30
_URIS = "resourceSubscriptions"


class Notices:
    def __init__(self, ask: Ask, tasks: Tasks) -> None:
        self._ask = ask
        self._tasks = tasks
        self._lists: Object = {}
        self._uris: set[str] = set()
        self._granted: Object = {}
        self._acknowledged = anyio.Event()
        self._changing = anyio.Lock()
        self._listening = anyio.CancelScope()

    async def open(self, capabilities: Object) -> None:
        for kind in ("tools", "prompts", "resources"):
            if rawjson.open_object(capabilities, kind).get("listChanged") is True:
                self._lists[f"{kind}ListChanged"] = True
        async with self._changing:
            await self._listen_for(set())

    async def set_subscribed(self, uri: str | None, *, wanted: bool) -> tuple[Code, str] | None:
        """Subscribe to a resource, or unsubscribe. Returns the error, if there is one."""
        async with self._changing:
            is_new = wanted and uri not in self._uris
            if cause := subscription_limits.violation([uri], len(self._uris) if is_new else 0):
                return Code.INVALID_PARAMS, cause
            if uri is None or wanted == (uri in self._uris):
                return None
            if not await self._listen_for(self._uris ^ {uri}):
                return Code.METHOD_NOT_FOUND, "The server has not taken the subscription"
        return None

    async def _listen_for(self, uris: set[str]) -> bool:
        """Replace the subscription, unless the server does not grant a URI that is added.

        The old one ends only once the new one stands, so that no notice falls between them.
        """
        self._granted, self._acknowledged, listening = {}, anyio.Event(), anyio.CancelScope()
        try:
            if wanted := self._lists | ({_URIS: sorted(uris)} if uris else {}):
                listening = self._tasks.start(self._listen(wanted, self._acknowledged))
                with anyio.move_on_after(_ACKNOWLEDGE_SECONDS):
                    await self._acknowledged.wait()
        finally:
            granted = set(map(rawjson.string, rawjson.items(self._granted.get(_URIS)) or ()))
            if is_granted := uris - self._uris <= granted:
                self._uris, self._listening, listening = uris, listening, self._listening
            listening.cancel()
        return is_granted

    async def _listen(self, wanted: Object, finished: anyio.Event) -> None:
        pause = _MIN_PAUSE_SECONDS
        while True:
            since = anyio.current_time()
            reply = await self._ask("subscriptions/listen", {"notifications": wanted})
            finished.set()
            if reply.error_code in (Code.METHOD_NOT_FOUND, Code.INVALID_PARAMS):
                return
            if anyio.current_time() > since + _MAX_PAUSE_SECONDS:
                pause = _MIN_PAUSE_SECONDS
            await anyio.sleep(pause)
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)

    def translate(self, notice: Message) -> Message | None:
        """Return a server's notification as the client should get it, or None to drop it."""
        if notice.method == "notifications/subscriptions/acknowledged":
            self._granted = rawjson.open_object(notice.params, "notifications")
            self._acknowledged.set()
            return None
        if (ended := notice.cancelled_id) is not None:  # a server cancels nothing but a subscription
            return Message.result(ended, {}) if isinstance(ended, str) else None
        if notice.meta.pop(revisions.META_SUBSCRIPTION, None) is not None:
            notice.edited()
        return notice
