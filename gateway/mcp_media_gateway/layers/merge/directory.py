"""The merged lists, and the one server that a request is for. A request is never tried on each."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import anyio
from msgspec import Raw

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.layers.merge import addresses, names, views
from mcp_media_gateway.layers.merge.listing import ALL_LISTS, Listing
from mcp_media_gateway.layers.merge.member import Member, own_params
from mcp_media_gateway.media.definitions import fingerprint, has_view
from mcp_media_gateway.media.listings import READ_STORED, may_be_own_tool
from mcp_media_gateway.protocol import rawjson, uris
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object

_URI_KEYS = {"resources/list": "uri", "resources/templates/list": "uriTemplate"}
_BY_URI = ("resources/read", "resources/subscribe", "resources/unsubscribe")
# A web URL means the same whoever names it, and the client may fetch it itself.
_WEB = ("http://", "https://")


class Unroutable(Exception):
    def __init__(self, text: str, code: Code = Code.INVALID_PARAMS) -> None:
        super().__init__(text)
        self.code = code


class Directory:
    def __init__(self, conversation: Conversation) -> None:
        self.members: dict[str, Member] = {}
        self.unprefixed: str | None = None
        """The server that had the endpoint to itself before a reload, whose clients know its plain names."""
        self._conversation = conversation
        self._addresses = addresses.Addresses()
        self._lists: dict[Member, dict[str, Listing]] = {}

    def replace(self, members: list[Member]) -> None:
        self.members = {member.key: member for member in members}
        self._lists = {
            member: self._lists.get(member) or {method: Listing(member, method) for method in ALL_LISTS}
            for member in members
        }

    def _each(self, method: str) -> list[tuple[Member, Listing]]:
        return [(member, lists[method]) for member, lists in self._lists.items()]

    async def _gather(self, method: str, params: Object, members: list[Member] | None = None) -> None:
        async def gather(member: Member, listing: Listing) -> None:
            await listing.refresh(params)
            for item in listing.items:
                for holder, key in _uri_places(method, item):
                    uri = rawjson.string(holder[key]) or ""
                    self._addresses.offer(member.key, uri, is_template=key == "uriTemplate")

        async with anyio.create_task_group() as tasks:
            for member, listing in self._each(method):
                if members is None or member in members:
                    tasks.start_soon(gather, member, listing)

    async def listing(self, method: str, params: Object) -> list[Object]:
        await self._gather(method, params)
        listed: list[Object] = []
        own: list[Object] = []
        for member, listing in self._each(method):
            for original in listing.items:
                item, name = dict(original), rawjson.string(original.get("name")) or ""
                if method == "tools/list" and _is_gateway_tool(member, name):
                    own = [item | {"name": READ_STORED}]
                    continue
                if method in names.NAMED_LISTS:
                    item["name"] = names.shown(member.key, name, method)
                elif method == "tasks/list":
                    names.prefix_tasks(member.key, item)
                for holder, key in _uri_places(method, item):
                    self.rewrite_uri(member, holder, key)
                listed.append(item)
        return listed + own

    def refusing(self, method: str) -> list[Member]:
        return [member for member, listing in self._each(method) if listing.is_refused]

    def view_aliases(self) -> list[Object]:
        """Return a copy, under its plain name, of each tool that a view may call by that name."""
        aliases = []
        for name, (_, tool) in self._plain_names("tools/list").items():
            if not (may_be_own_tool(name) or self.known_name("tools/list", name)):
                aliases.append(views.for_views_only(tool))
        return aliases

    def rewrite_uri(self, member: Member, holder: Object, key: str, *, is_link: bool = False) -> bool:
        """Qualify the URI in `holder[key]` if it needs that, and return whether it changed."""
        if (uri := rawjson.string(holder.get(key))) is None:
            return False
        shown = self._addresses.show(member.key, uri, is_template=key == "uriTemplate")
        if shown == uri or (is_link and uri.startswith(_WEB)):
            return False
        holder[key] = shown
        return True

    def rewrite_result(self, member: Member, result: Object) -> bool:
        """Give a result's links and task ids the form that leads back to its server."""
        is_changed = names.prefix_tasks(member.key, result)
        blocks = rawjson.open_objects(result, "content")
        if "messages" in result:
            turns = (each for each in rawjson.open_objects(result, "messages") if type(each) is dict)
            blocks = [rawjson.open_object(each, "content") for each in turns]
        for block in blocks:
            if type(block) is dict and ("uri" in block or "resource" in block):
                holder = rawjson.open_object(block, "resource") or block
                is_changed |= self.rewrite_uri(member, holder, "uri", is_link=True)
        if "result" in result:  # of a task
            is_changed |= self.rewrite_result(member, rawjson.open_object(result, "result"))
        return is_changed

    def rewrite_contents(self, member: Member, result: Object, asked: str, sent: str | None) -> bool:
        is_changed = False
        for each in rawjson.open_objects(result, "contents"):
            if type(each) is dict and rawjson.string(each.get("uri")) != sent:
                is_changed |= self.rewrite_uri(member, each, "uri")
            elif type(each) is dict and asked != sent:
                each["uri"], is_changed = asked, True
        return is_changed

    async def route(self, request: Message) -> Member:
        """Return the server that a request is for, and rewrite the request for it."""
        method, params = request.method or "", request.params
        if method == "tools/call":
            member = await self._by_tool(request)
        elif method == "prompts/get":
            member = await self._by_name("prompts/list", params, request)
        elif method in _BY_URI:
            member, params["uri"] = await self.by_uri(rawjson.string(params.get("uri")) or "", request)
            if method == "resources/unsubscribe":
                member.replay.uris.pop(params["uri"], None)
        elif method == "completion/complete":
            if "uri" in (ref := rawjson.open_object(params, "ref")):
                member, ref["uri"] = await self.by_uri(rawjson.string(ref["uri"]) or "", request)
            else:
                member = await self._by_name("prompts/list", ref, request)
        elif method.startswith("tasks/"):
            member, _ = self.by_task(rawjson.string(params.get("taskId")) or "")
        else:
            raise Unroutable("Method not found", Code.METHOD_NOT_FOUND)
        names.restore_tasks(member.key, params)
        request.edited()
        return member

    def by_task(self, id: str) -> tuple[Member, str]:
        key, separator, own = id.partition(names.SEPARATOR)
        if separator and key in self.members:
            return self.members[key], own
        raise Unroutable(f"Unknown task: {id[:200]}")

    async def _by_tool(self, request: Message) -> Member:
        params = request.params
        if may_be_own_tool(rawjson.string(params.get("name")) or ""):
            readers = [each for each in self.members.values() if _reads_stored(each, by_tool=True)]
            uri = rawjson.string(rawjson.open_object(params, "arguments").get("uri")) or ""
            if member := await self._by_store(uri.strip(), readers):
                has_tools = member.conversation.server_facts.has_tools is not False
                if has_tools and await member.relay.call_for(request).tool_definition():  # one of its own
                    params["name"] = f"gw000000_{READ_STORED}"
                return member
        member = await self._by_name("tools/list", params, request)
        if "arguments" in params and request.source and b"merged" in request.source:
            text = b"".join(rawjson.dump(params["arguments"]))
            prefix = rb'(?<=")(?:merged://|ui://merged/)%b/' % re.escape(member.key.encode())
            params["arguments"] = Raw(re.sub(prefix, b"", text))
        return member

    def known_name(self, method: str, shown: str) -> tuple[Member, str] | None:
        key, separator, name = shown.partition(names.SEPARATOR)
        if separator and key in self.members and not names.may_be_shortened(shown, key):
            return self.members[key], name
        for member, listing in self._each(method):
            if shown in listing.originals:
                return member, listing.originals[shown]
        return None

    async def _by_name(self, method: str, holder: Object, request: Message) -> Member:
        shown = rawjson.string(holder.get("name")) or ""
        if not (found := self.known_name(method, shown)):
            if likely := [each for each in self.members.values() if names.may_be_shortened(shown, each.key)]:
                await self._gather(method, own_params(request), likely)
                found = self.known_name(method, shown)
            else:
                found = await self._by_plain_name(method, shown, request)
        if not found:
            raise Unroutable(f"Unknown {method.partition('s/')[0]}: {shown[:200]}")
        member, holder["name"] = found
        return member

    async def _by_plain_name(self, method: str, name: str, request: Message) -> tuple[Member, str] | None:
        """Find a name that has no prefix. A view calls its server's tools by their original names."""
        if unlisted := [member for member, listing in self._each(method) if not listing.is_known]:
            await self._gather(method, own_params(request), unlisted)
        found = self._plain_names(method).get(name)
        return (found[0], name) if found else None

    def _plain_names(self, method: str) -> dict[str, tuple[Member, Object]]:
        """The items that can be asked for without a prefix, since only one server can be meant."""
        owners = defaultdict[str, list[tuple[Member, Object]]](list)
        for member, listing in self._each(method):
            is_unprefixed = member.server.name == self.unprefixed
            for item in listing.items if is_unprefixed else views.callable_tools(listing.items):
                owners[rawjson.string(item.get("name")) or ""].append((member, item))
        return {name: found[0] for name, found in owners.items() if len(found) == 1}

    async def by_uri(self, uri: str, request: Message) -> tuple[Member, str]:
        if uris.is_stored(uri):
            readers = [each for each in self.members.values() if _reads_stored(each, by_tool=False)]
            if request.method == "resources/read" and (member := await self._by_store(uri, readers)):
                return member, uri
            owners = []
        elif found := addresses.split(uri):
            owners, uri = [found[0]], found[1]
        elif not (owners := self._addresses.owners(uri)):
            async with anyio.create_task_group() as tasks:
                for method in (*_URI_KEYS, "tools/list"):
                    tasks.start_soon(self._gather, method, own_params(request))
            owners = self._addresses.owners(uri) or self._only_one_with_resources()
        if len(owners) > 1:
            choices = " or ".join(addresses.qualified(key, uri[:200]) for key in owners)
            raise Unroutable(f"Several servers have this resource: use {choices}")
        if not owners or owners[0] not in self.members:
            code = Code.INVALID_PARAMS if request.stateless_revision else Code.RESOURCE_NOT_FOUND
            hint = f"; to ask one server, use {addresses.qualified('SERVER', uri[:200])}"
            raise Unroutable("No server has listed or linked this resource" + hint, code)
        return self.members[owners[0]], uri

    def _only_one_with_resources(self) -> list[str]:
        """Return the one server with resources, if there is just one. Unknown counts as having some."""
        members = self.members.items()
        candidates = [
            key for key, each in members if each.conversation.server_facts.has_resources is not False
        ]
        return candidates if len(candidates) == 1 else []

    async def _by_store(self, uri: str, readers: list[Member]) -> Member | None:
        """Return the server that stored this URI, so that its policy applies. Any other can read it too."""
        from mcp_media_gateway.store import StoreError

        store, caller = self._conversation.services.store, self._conversation.caller
        with suppress(ValueError, StoreError):
            id = uris.parse(uri).id
            stored = await store.find(id, None, caller=caller)
            for member in readers:
                if stored and stored.source == fingerprint(member.server):
                    return member
            for member in readers if caller else ():  # stored by the first release, or under another command
                if await store.find(id, member.conversation.owner):
                    return member
        return readers[0] if readers else None


def _reads_stored(member: Member, *, by_tool: bool) -> bool:
    """Whether its relay answers such a request itself, so that the server never sees it."""
    return any(each.links.tool if by_tool else each.may_store for each in member.server.policies)


def _is_gateway_tool(member: Member, tool: str) -> bool:
    return may_be_own_tool(tool) and not member.conversation.server_facts.known_tool(tool)


def _uri_places(method: str, item: Object) -> Iterator[tuple[Object, str]]:
    """Yield each place where a listed item names a resource. A tool's `_meta` becomes an editable copy."""
    if (key := _URI_KEYS.get(method, "")) in item:
        yield item, key
    elif method == "tools/list" and has_view(item):
        item["_meta"] = meta = dict(rawjson.members(item["_meta"]) or {})
        if "resourceUri" in (ui := dict(rawjson.members(meta.get("ui")) or {})):
            meta["ui"] = ui
            yield ui, "resourceUri"
        yield from ((meta, key) for key in views.URI_KEYS if key in meta)
