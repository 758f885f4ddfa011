"""A client's `subscriptions/listen`, held at each server for the part that belongs to that server."""

import itertools
from collections import defaultdict
from contextlib import suppress
from functools import partial

import anyio

from mcp_media_gateway.layers import subscription_limits
from mcp_media_gateway.layers.merge.directory import Directory, Unroutable
from mcp_media_gateway.layers.merge.member import KINDS, Member, limited_wait, own_params
from mcp_media_gateway.peers import Client
from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object

_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
_URIS, _TASKS = "resourceSubscriptions", "taskIds"
_MAX_EARLY = 256


class Subscription:
    def __init__(self, request: Message, client: Client, directory: Directory) -> None:
        self._request = request
        self._client = client
        self._directory = directory
        self._wanted = rawjson.open_object(request.params, "notifications")
        flags = (f"{kind}ListChanged" for kind in KINDS)
        self._lists = {flag: True for flag in flags if rawjson.value(self._wanted.get(flag)) is True}
        # By server and member of the filter: each URI or task id as the client wrote it.
        self._watched: defaultdict[str, defaultdict[str, dict[str, str]]]
        self._watched = defaultdict(lambda: defaultdict(dict))
        self._granted: defaultdict[str, list[str]] = defaultdict(list)
        self._early: list[Message] = []
        self._acknowledged = anyio.Event()
        self._listening: dict[Member, anyio.CancelScope] = {}

    async def run(self) -> None:
        """Subscribe at every server, acknowledge, and pass notifications on until cancelled."""
        try:
            await self._assign_to_servers()
            with limited_wait():
                for acknowledged in [self.join(member) for member in self._directory.members.values()]:
                    await acknowledged.wait()
            granted = {"notifications": self._lists | self._granted}
            await self._client.deliver(self._notification(_ACKNOWLEDGED, granted))
            while self._early:
                await self._client.deliver(self._early.pop(0))
            self._acknowledged.set()
            await anyio.sleep_forever()
        finally:
            self._acknowledged.set()
            for scope in self._listening.values():
                scope.cancel()

    async def _assign_to_servers(self) -> None:
        named = [
            (field, name)
            for field in (_URIS, _TASKS)
            for name in filter(None, map(rawjson.string, rawjson.items(self._wanted.get(field)) or ()))
        ]
        if cause := subscription_limits.violation([name for _, name in named]):
            raise Unroutable(cause)
        for field, asked in named:
            with suppress(Unroutable):
                member, own = (
                    await self._directory.by_uri(asked, self._request)
                    if field == _URIS
                    else self._directory.by_task(asked)
                )
                self._watched[member.key][field][own] = asked

    def join(self, member: Member) -> anyio.Event:
        """Subscribe at one server.

        The event is set once it acknowledges or refuses, or at once if it is down.
        """
        acknowledged = anyio.Event()
        wanted = self._lists | {field: list(own) for field, own in self._watched[member.key].items()}

        async def listen() -> None:
            params = own_params(self._request) | {"notifications": wanted}
            for failures in itertools.count():
                on_notice = partial(self._on_notification, member, acknowledged, failures > 0)
                answer = await member.ask("subscriptions/listen", params, on_notice)
                acknowledged.set()
                if answer.error_code not in (None, Code.UPSTREAM_FAILED):
                    return
                await member.pause(failures)

        if wanted and member not in self._listening:
            self._listening[member] = member.tasks.start(listen())
        if member.is_down or not wanted:
            acknowledged.set()
        return acknowledged

    def leave(self, member: Member) -> None:
        self._listening.pop(member, None)

    async def _on_notification(
        self, member: Member, acknowledged: anyio.Event, is_again: bool, notice: Message
    ) -> None:
        params, watched = notice.params, self._watched[member.key]
        if notice.method == _ACKNOWLEDGED:
            if is_again:  # it was away, and may have changed
                return await self.announce(*KINDS)
            for field in watched.keys() & (granted := rawjson.open_object(params, "notifications")).keys():
                own = set(map(rawjson.string, rawjson.items(granted[field]) or ()))
                self._granted[field] += (asked for each, asked in watched[field].items() if each in own)
            return acknowledged.set()
        if asked := watched.get(_URIS, {}).get(rawjson.string(params.get("uri")) or ""):
            params["uri"] = asked
        else:
            self._directory.rewrite_uri(member, params, "uri")
            self._directory.rewrite_result(member, params)
        notice.meta[revisions.META_SUBSCRIPTION] = self._request.id
        notice.edited()
        return await self._deliver(notice)

    async def announce(self, *kinds: str) -> None:
        for kind in kinds:
            if f"{kind}ListChanged" in self._lists:
                await self._deliver(self._notification(f"notifications/{kind}/list_changed", {}))

    def _notification(self, method: str, params: Object) -> Message:
        meta = {revisions.META_SUBSCRIPTION: self._request.id}
        return Message.request(None, method, params | {"_meta": meta})

    async def _deliver(self, notice: Message) -> None:
        """Deliver a notification after the acknowledgement. Until then it is queued, or its server waits."""
        if not self._acknowledged.is_set():
            if len(self._early) < _MAX_EARLY and not notice.leases:
                return self._early.append(notice)
            await self._acknowledged.wait()
        return await self._client.deliver(notice)
