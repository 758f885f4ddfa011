"""A request in flight and the conversation that it belongs to: what the pipeline knows of both."""

import re
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec

from mcp_media_gateway.config import Server
from mcp_media_gateway.protocol import envelope, rawjson, revisions, uris
from mcp_media_gateway.protocol import headers as mcp_headers
from mcp_media_gateway.protocol.leases import Hold, Lease, Source
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.rawjson import Json, Object
from mcp_media_gateway.protocol.replies import result_of
from mcp_media_gateway.server_facts import ServerFacts
from mcp_media_gateway.services import Services
from mcp_media_gateway.telemetry import changes, history
from mcp_media_gateway.telemetry.logs import log
from mcp_media_gateway.telemetry.timing import Timing

if TYPE_CHECKING:
    from opentelemetry.trace import Span


Ask = Callable[[str, Object], Awaitable[Message]]

_MAX_HANDSHAKE_BYTES = 1 << 16
STORED_URI = re.compile(f"{uris.SCHEME}[0-9a-f]{{32}}")


@dataclass(slots=True)
class Conversation:
    """One client, as one caller, with one server."""

    services: Services
    server: Server
    caller: str | None = None
    server_facts: ServerFacts = field(default_factory=ServerFacts)
    revision: str = revisions.LAST_WITH_HANDSHAKE
    handshake: Object | None = None
    client_capabilities: Json = None
    client_name: str | None = None
    """These three are as `initialize` gave them, if this process saw it."""
    is_merged: bool = False
    """Whether the client sees this server among others, with one `read_stored` for them all."""

    @property
    def owner(self) -> str | None:
        return owner_of(self.server, self.caller)

    def remember_handshake(self, params: Object) -> None:
        """Keep a copy of `initialize`. It is held for the whole session, so a large one is cut down."""
        declared, self.client_name = params.get("capabilities"), _name_in(params.get("clientInfo"))
        fits = rawjson.size(declared) <= _MAX_HANDSHAKE_BYTES
        self.client_capabilities = rawjson.value(declared) if fits else None
        if rawjson.size(params) > _MAX_HANDSHAKE_BYTES:
            params = {
                "protocolVersion": (rawjson.string(params.get("protocolVersion")) or "")[:200],
                "capabilities": self.client_capabilities or {},
                "clientInfo": {"name": self.client_name or "unknown", "version": "unknown"},
            }
        self.handshake = rawjson.value(params)


def owner_of(server: Server, caller: str | None) -> str | None:
    """Whom a stored object belongs to. Without authentication its ID is the credential."""
    return caller and f"{server.name}\n{caller}"


def agreed_revision(handshake: Object) -> str:
    """Return the revision to offer when the gateway answers `initialize` itself."""
    asked = rawjson.string(handshake.get("protocolVersion")) or ""
    return asked if asked in revisions.WITH_HANDSHAKE else revisions.LAST_WITH_HANDSHAKE


def _name_in(client_info: Json) -> str | None:
    name = rawjson.string((rawjson.members(client_info) or {}).get("name"))
    return name and name[:200]


class Call:
    """A request in flight. Without a `request`, it stands for a message that the server sends unasked."""

    _is_released = False
    _lease: Lease | None = None

    def __init__(self, conversation: Conversation, ask: Ask, request: Message | None = None) -> None:
        self.conversation = conversation
        self.request = request
        self.reply_to = ask
        self._hold = Hold()
        self.method = request.method if request else None
        self.params = request.params if request else {}
        self.tool: str | None = None
        if self.method == "tools/call":
            self.tool = rawjson.string(self.params.get("name"))
        elif "taskId" in self.params:
            self.tool = conversation.server_facts.tool_of_task(self.params)
        self.policy = conversation.server.policy_for(self.tool)
        self.started = time.perf_counter()
        self.timing = Timing(self.started)
        self.sent_at = time.time()
        self.span: Span | None = None

    @property
    def meta(self) -> Object:
        return rawjson.open_object(self.params, "_meta")

    @property
    def revision(self) -> str:
        return rawjson.string(self.meta.get(revisions.META_VERSION)) or self.conversation.revision

    @property
    def client_capabilities(self) -> Json:
        declared = rawjson.value(self.meta.get(revisions.META_CAPABILITIES))
        return self.conversation.client_capabilities if declared is None else declared

    @property
    def client_name(self) -> str | None:
        return _name_in(self.meta.get(revisions.META_CLIENT)) or self.conversation.client_name

    @property
    def is_stateless(self) -> bool:
        return self.revision >= revisions.STATELESS

    async def ask(self, method: str, params: Object) -> Object:
        """Send a request of the gateway's own, as this client would, and return its result."""
        return result_of(method, await self.reply_to(method, params | envelope.params_like(self.meta)))

    def open(self) -> None:
        """Start a client's request. Its memory counts until `release`."""
        for lease in self.request.leases if self.request else ():
            self._hold.add(lease)
        if self.method == "initialize":
            self.conversation.remember_handshake(self.params)

    async def hold(self, size: int) -> None:
        """Wait for room under capacity.inflight_bytes, and keep it until the answer is written."""
        if self._is_released:  # cancelled, and nobody would give the room back
            return
        inflight, caller = self.conversation.services.inflight, self.conversation.caller
        lease = self._lease = self._lease or self._hold.add(Lease(inflight, Source.GATEWAY, caller))
        await lease.wait_for_room(size)
        lease.grow(size)

    def pass_lease(self, message: Message, source: Source) -> None:
        """Move the held memory to this message, so that it counts for as long as a transport keeps that."""
        if lease := self._lease:
            self._lease, lease.source = None, source
            message.leases += (lease,)
            lease.complete()

    def release(self) -> None:
        self._is_released = True
        self._hold.release()

    def lower_limits(self, limit: int) -> None:
        """Lower the size limits to what the client's transport can carry. A limit of 0 stays."""
        policy, limits = self.policy, self.policy.limits
        if policy.profile != "repair":
            limits = msgspec.structs.replace(
                limits, result_bytes=min(limits.result_bytes, limit), read_bytes=min(limits.read_bytes, limit)
            )
            self.policy = msgspec.structs.replace(policy, limits=limits)

    @property
    def knows_tools(self) -> bool:
        """Whether a list of tools has been seen, or asked for in vain."""
        return self.conversation.server_facts.knows_tools

    @property
    def known_tool(self) -> Object | None:
        """The tool's definition as the server last sent it, without asking. It is shared: do not edit it."""
        return self.conversation.server_facts.known_tool(self.tool) if self.tool else None

    async def tools(self) -> dict[str, Object]:
        await self.conversation.server_facts.refresh(self.ask, self.conversation.server.name)
        return self.conversation.server_facts.known_tools

    async def tool_definition(self) -> Object | None:
        if self.tool:
            await self.conversation.server_facts.refresh(self.ask, self.conversation.server.name)
        return self.known_tool

    async def tool_for_headers(self) -> Object | None:
        """Return the tool's definition for building headers.

        A list with a ttlMs of 0 is not fetched again for every call: the server refuses outdated headers.
        """
        known = self.conversation.server_facts.has_zero_ttl and self.known_tool
        return known or await self.tool_definition()

    async def check_headers(self, request: Message, headers: Mapping[str, str]) -> Message | None:
        """Return the error if the headers do not match the arguments, even by a fresh list of tools."""
        if mcp_headers.check_arguments(request, headers, await self.tool_for_headers()) is None:
            return None
        self.conversation.server_facts.forget_tools()
        return mcp_headers.check_arguments(request, headers, await self.tool_definition())

    def learn(self, message: Message) -> None:
        """Take note of what the server says of itself."""
        conversation, facts = self.conversation, self.conversation.server_facts
        if message.method is None:
            self.timing.note_answer()
        elif message.method == "notifications/tools/list_changed":
            facts.forget_tools()
        elif message.method in ("notifications/tasks", "notifications/tasks/status"):
            self._learn_task(message.params)
        if message.method is not None or "result" not in message.body:
            return
        result = rawjson.open_object(message.body, "result")
        if self.method in ("initialize", "server/discover"):
            conversation.revision = rawjson.string(result.get("protocolVersion")) or conversation.revision
            capabilities = rawjson.open_object(result, "capabilities")
            facts.has_resources, facts.has_tools = (
                rawjson.members(capabilities.get(name)) is not None for name in ("resources", "tools")
            )
        elif self.method == "tools/list":
            facts.learn_page(rawjson.string(self.params.get("cursor")), result, self.started)
        elif self.method == "tasks/result":
            self._learn_task({"taskId": self.params.get("taskId"), "status": "completed"})
        elif "task" in result or "taskId" in result:
            self._learn_task(rawjson.members(result.get("task")) or result)

    def _learn_task(self, task: Object) -> None:
        """A task's result answers the call that began it, so `sent_at` becomes that call's."""
        began = self.sent_at if self.method == "tools/call" else None
        self.sent_at = self.conversation.server_facts.learn_task(task, self.tool, began) or self.sent_at

    def complete(self, result: Object, *, cacheable: bool = False) -> Object:
        """Add what this revision demands of a result that the gateway writes."""
        if self.is_stateless:
            result["resultType"] = "complete"
            if cacheable:
                result |= {"ttlMs": 0, "cacheScope": "private"}
        return result

    def record(
        self,
        kind: str,
        mime: str | None = None,
        *,
        applied: bool = True,
        at: object = None,
        original: object = None,
        **details: object,
    ) -> None:
        """Log and count a change. `changes.fields` names the details.

        `at` is its slot or block, for `check`. `original` is a text that holds the original's URI, for
        `history`: without authentication that URI is a credential, so it is never logged.
        """
        services, server = self.conversation.services, self.conversation.server.name
        applied = applied and self.policy.mode == "enforce"
        event = "changed" if applied else "would change"
        whose = {"server": server, "tool": self.tool, "caller": changes.caller_name(self.conversation.caller)}
        what = {"kind": kind, "type": mime, **changes.fields(kind, details)}
        log("info", event, **whose, request=self.request and self.request.id, **what)
        if metrics := services.metrics:
            metrics.change(server, kind, mime, applied)
        if self.span:
            self.span.add_event(event, {"kind": kind, "type": (mime or "")[:100]})
        if self._keeps_history and kind not in changes.TOOL_LIST_KINDS:
            uri = found[0] if applied and (found := STORED_URI.search(str(original))) else None
            where = {"original": uri, "store": uri and services.config.store.url}
            history.add(whose | what | where | {"method": self.method, "applied": applied})

    @property
    def _keeps_history(self) -> bool:
        """Unless told otherwise, only for a client on this machine: a shared gateway has its log."""
        services = self.conversation.services
        is_wanted = services.config.log.history
        return (services.shows_paths if is_wanted is None else is_wanted) and (
            self.client_name != history.TRIAL_CLIENT
        )
