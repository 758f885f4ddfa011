"""What a server has said about itself. All of it can be asked for again, so any of it may be dropped."""

import re
import time
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

import anyio
from msgspec import Raw

from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Json, Object
from mcp_media_gateway.protocol.replies import MAX_PAGES, paginate
from mcp_media_gateway.recent import Recent
from mcp_media_gateway.telemetry.logs import log

_FRESH_SECONDS = 300
_RETRY_SECONDS = 10
_PAGE_SECONDS = 3
_LISTING_SECONDS = 30
# Whatever its ttlMs, a list stays fresh for this many times as long as it took to get.
_REST_FACTOR = 10
_MAX_TASKS = 1000
_MAX_TASK_SECONDS = 86_400
_MAX_KEPT_BYTES = 32 << 20
_PLAIN_NAME = re.compile(r"[\w.-]+", re.ASCII)
_ESCAPED_LETTER = re.compile(rb"\\u00(?:2[deDE]|3[0-9]|[4-7])")


class _Tools:
    """A copy of the tools on one page of a list. Conversations that were sent the same page share it."""

    def __init__(self, text: bytes) -> None:
        self.text = text

    def get(self, name: str) -> Object | None:
        """Return a tool. A long page is slow to parse, so its bytes are first searched for the name."""
        can_search_bytes = "by_name" not in vars(self) and _PLAIN_NAME.fullmatch(name)
        if can_search_bytes and name.encode() not in self.text and not _ESCAPED_LETTER.search(self.text):
            return None
        return self.by_name.get(name)

    @cached_property
    def by_name(self) -> dict[str, Object]:
        tools = rawjson.open_objects({"": Raw(self.text)}, "") if self.text else ()
        return {rawjson.string(tool.get("name")) or "": tool for tool in tools if type(tool) is dict}


_kept: WeakValueDictionary[int, _Tools] = WeakValueDictionary()


def _keep(node: Json) -> _Tools:
    text = b"".join(rawjson.dump(node))
    if (tools := _kept.pop(hash(text), None)) is None or tools.text != text:
        tools = _Tools(text)
    excess = len(text) + sum(len(each.text) for each in _kept.values()) - _MAX_KEPT_BYTES
    while excess > 0 and _kept:
        oldest = _kept.pop(next(iter(_kept)))
        excess -= len(oldest.text)
        oldest.text, oldest.by_name = b"", {}
    _kept[hash(text)] = tools
    return tools


class _Page(NamedTuple):
    tools: _Tools
    next_cursor: str | None
    seconds: float
    asked_at: float


class _Task(NamedTuple):
    tool: str | None
    runs_until: float
    sent_at: float | None
    """When the call that began it was sent."""


class ServerFacts:
    def __init__(self) -> None:
        self.has_resources: bool | None = None
        self.has_tools: bool | None = None
        self.has_zero_ttl = False
        """Whether the list came with a ttlMs of 0, which is the SDK's default."""
        self._pages = Recent[str | None, _Page](MAX_PAGES)
        self._expires = self._retry_at = 0.0
        self._asking = anyio.Lock()
        self._tasks = Recent[str, _Task](_MAX_TASKS)

    def learn_page(self, cursor: str | None, result: Object, asked_at: float) -> None:
        """Takes a page of `tools/list`, whoever asked for it."""
        if (seconds := _seconds(result.get("ttlMs"))) is None:
            seconds = _FRESH_SECONDS
        page = _Page(_keep(result.get("tools")), rawjson.string(result.get("nextCursor")), seconds, asked_at)
        self._pages[cursor] = page
        if page.next_cursor is None or page.next_cursor == cursor:
            self._finish_list()

    def _finish_list(self) -> None:
        """Accept the list as complete if its pages lead from the first to the last."""
        chain = Recent[str | None, _Page](MAX_PAGES)
        cursor = None
        while cursor not in chain:
            if cursor not in self._pages:
                return
            chain[cursor] = self._pages[cursor]
            cursor = chain[cursor].next_cursor
        now, seconds = time.perf_counter(), min(page.seconds for page in chain.values())
        rest = min(_REST_FACTOR * (now - chain[None].asked_at), _FRESH_SECONDS)
        self._pages, self._expires, self.has_zero_ttl = chain, now + max(seconds, rest), not seconds

    def forget_tools(self) -> None:
        self._expires, self._retry_at, self.has_zero_ttl = 0.0, 0.0, False

    @property
    def _is_complete(self) -> bool:
        return bool(self._pages) and all(page.tools.text for page in self._pages.values())

    @property
    def knows_tools(self) -> bool:
        return self._is_complete or time.perf_counter() < self._retry_at

    def known_tool(self, name: str) -> Object | None:
        for page in [*self._pages.values()][::-1]:  # a copy, as a thread may be asking
            if tool := page.tools.get(name):
                return tool
        return None

    @property
    def known_tools(self) -> dict[str, Object]:
        return {name: tool for page in self._pages.values() for name, tool in page.tools.by_name.items()}

    @property
    def _needs_refresh(self) -> bool:
        now = time.perf_counter()
        return now > self._retry_at and (now > self._expires or not self._is_complete)

    async def refresh(self, ask: Callable[[str, Object], Awaitable[Object]], server: str) -> None:
        """List the tools unless they are fresh. If that fails, the last ones known stay."""
        if not self._needs_refresh:
            return
        async with self._asking:
            try:
                if self._needs_refresh:
                    await self._list(ask)
            except (UpstreamError, TimeoutError) as error:
                if self.has_tools:
                    log("warning", "tools not listed", server=server, cause=str(error) or "no answer in time")
            if self._needs_refresh:
                self._retry_at = time.perf_counter() + _RETRY_SECONDS

    async def _list(self, ask: Callable[[str, Object], Awaitable[Object]]) -> None:
        async def read_page(params: Object) -> Object:
            asked_at = time.perf_counter()
            with anyio.fail_after(_PAGE_SECONDS):
                result = await ask("tools/list", params)
            self.learn_page(params.get("cursor"), result, asked_at)
            return result

        with anyio.fail_after(_LISTING_SECONDS):
            if not await paginate(read_page):
                raise UpstreamError("has too long a list")

    def learn_task(self, task: Object, tool: str | None = None, sent_at: float | None = None) -> float | None:
        """Record a task's state, and return when the call that began it was sent.

        Only that call gives `tool` and `sent_at`.
        """
        id = task_in(task)
        known = self._tasks.pop(id, _Task(None, 0, None))
        if rawjson.string(task.get("status")) in ("completed", "failed", "cancelled"):
            until = 0.0
        else:
            seconds = _seconds(task.get("ttlMs", task.get("ttl"))) or _MAX_TASK_SECONDS
            until = time.perf_counter() + min(seconds, _MAX_TASK_SECONDS)
        self._tasks[id] = _Task(tool or known.tool, until, sent_at or known.sent_at)
        return self._tasks[id].sent_at

    def tool_of_task(self, holder: Object) -> str | None:
        task = self._tasks.get(task_in(holder))
        return task.tool if task else None

    @property
    def has_running_task(self) -> bool:
        now = time.perf_counter()
        return any(task.runs_until > now for task in self._tasks.values())


def task_in(holder: Json) -> str:
    """The id of the task that it names, short enough to remember."""
    return (rawjson.string((rawjson.members(holder) or {}).get("taskId")) or "")[:1000]


def _seconds(milliseconds: Json) -> float | None:
    number = rawjson.value(milliseconds)
    return min(max(number, 0), 10**9) / 1000 if type(number) in (int, float) else None
