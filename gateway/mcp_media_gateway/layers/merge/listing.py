"""One list of one server: its latest copy, and the task that fetches it."""

import anyio

from mcp_media_gateway.layers.merge import names
from mcp_media_gateway.layers.merge.member import Member, wait_deadline
from mcp_media_gateway.media.listings import LISTS
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Code
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.protocol.replies import ErrorReply, paginate, result_of
from mcp_media_gateway.telemetry.logs import log

ALL_LISTS = LISTS | {"tasks/list": "tasks"}

_FETCH_SECONDS = 120
_IDENTITY = ("name", "uri", "uriTemplate", "taskId")


class Listing:
    def __init__(self, member: Member, method: str) -> None:
        self.items: list[Object] = []
        self.originals: dict[str, str] = {}
        """The server's own names, by those that the client sees."""
        self.is_known = False
        self.refusal: ErrorReply | None = None
        """How the last attempt ended, if with an error."""
        self._member, self._method = member, method
        self._params: Object = {}
        self._next: anyio.Event | None = None
        """Set when the attempt that has yet to begin is over. None if nobody has asked for one."""
        self._is_fetching = self._is_slow = self._was_missed = False

    async def refresh(self, params: Object) -> None:
        """Fetch all pages. If they are late, the last copy stays and the client is notified later."""
        member, self._params = self._member, params
        attempt = self._next = self._next or anyio.Event()
        if not self._is_fetching:
            self._is_fetching = True
            member.tasks.start(self._fetch())
        member.retry_now()
        with anyio.CancelScope(deadline=self._deadline()) as waiting:
            while not (attempt.is_set() or member.is_failing):
                await member.changed.wait()
        self._is_slow |= waiting.cancelled_caught
        self._was_missed |= not attempt.is_set() or self.refusal is not None
        if not self.is_known:
            cause = "it has failed" if member.is_failing or self.refusal else "no answer in time"
            log("warning", "left out", server=member.server.name, method=self._method, cause=cause)

    @property
    def is_refused(self) -> bool:
        """Whether the server has objected to the request itself, as one that needs a handshake does."""
        if self.refusal and self.refusal.code == Code.UPSTREAM_FAILED:
            return "HTTP 400" in self.refusal.text
        return self.refusal is not None and self.refusal.code != Code.INTERNAL_ERROR

    def _deadline(self) -> float:
        """Return when to stop waiting.

        Some clients never list again, so the first copy is waited for as long as the server may take to
        start.
        """
        is_late = self._is_slow or self._member.is_starting
        deadline = anyio.current_time() if is_late else wait_deadline()
        return deadline if self.is_known else max(deadline, self._member.start_deadline)

    async def _fetch(self) -> None:
        try:
            while not self._member.is_ready:
                await self._member.changed.wait()
            await self._attempt_while_wanted()
        finally:
            self._is_fetching = False

    async def _attempt_while_wanted(self) -> None:
        member, failures = self._member, 0
        while self._next or failures:
            attempt, self._next, before = self._next, None, self.items
            deadline = wait_deadline()
            failures = 0 if await self._attempt(is_retry=failures > 0) else failures + 1
            self._is_slow = anyio.current_time() > deadline
            has_changed = self._was_missed and _text(self.items) != _text(before)
            self._was_missed &= bool(failures or self._next)
            if attempt:
                attempt.set()
            member.changed.notify()
            if has_changed and self._method in LISTS:
                await member.hub.announce(self._method.partition("/")[0])
            if failures and not self._next:
                await member.pause(failures - 1)

    async def _attempt(self, *, is_retry: bool) -> bool:
        """Fetch the list once. Return False if it is worth trying again."""
        found: dict[object, Object] = {}
        server, method, self.refusal = self._member.server.name, self._method, None

        async def read_page(params: Object) -> Object:
            page = result_of(method, await self._member.ask(method, self._params | params))
            for item in rawjson.open_objects(page, ALL_LISTS[method]):
                if type(item) is dict:
                    found[tuple(rawjson.string(item.get(key)) for key in _IDENTITY)] = item
            return page

        with anyio.move_on_after(_FETCH_SECONDS) as fetching:
            try:
                if self._member.offers(method.partition("/")[0]) and not await paginate(read_page):
                    log("warning", "list cut", server=server, method=method, items=len(found))
            except ErrorReply as error:
                self.refusal = None if error.code == Code.METHOD_NOT_FOUND else error
        has_failed = fetching.cancelled_caught or self.refusal is not None
        if not has_failed or (found and not self.is_known):
            self._keep(list(found.values()))
        code = self.refusal.code if self.refusal else None
        if has_failed and not is_retry:
            log("warning", "not listed", server=server, method=method, code=code)
        return not (fetching.cancelled_caught or code in (Code.UPSTREAM_FAILED, Code.INTERNAL_ERROR))

    def _keep(self, items: list[Object]) -> None:
        self.items, self.is_known = items, True
        if self._method in names.NAMED_LISTS:
            own = (rawjson.string(item.get("name")) or "" for item in items)
            self.originals = {names.shown(self._member.key, name, self._method): name for name in own}


def _text(items: list[Object]) -> bytes:
    return b"".join(rawjson.dump(items))
