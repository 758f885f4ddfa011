"""Tools with `hidden = true` are neither listed nor callable, in `observe` mode too."""

from mcp_media_gateway.layers.layer import Layer
from mcp_media_gateway.peers import Event
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.system.tasks import Work


class Hidden(Layer):
    def send(self, message: Message) -> Work:
        hides_tools = self.pending.conversation.server.hides_tools
        return self._send_unless_hidden(message) if hides_tools else self.below.send(message)

    async def _send_unless_hidden(self, message: Message) -> None:
        refused = {each: names[0] for each in message.each if (names := self._hidden_in(each))}
        for each, name in refused.items():
            if each.id is not None:
                text = f"Unknown tool: {(rawjson.string(name) or '')[:200]}"
                await self.above.receive(Message.error(each.id, Code.INVALID_PARAMS, text))
        if message.keep(lambda each: each not in refused):
            await self.below.send(message)

    def _hidden_in(self, message: Message) -> list[Json]:
        if "tools/call" not in map(rawjson.string, _members_ignoring_case(message.body, "method")):
            return []
        names = [
            name
            for each in _members_ignoring_case(message.body, "params")
            for name in _members_ignoring_case(each, "name")
        ]
        return list(filter(self._is_hidden, names or [None]))

    def _is_hidden(self, node: Json) -> bool:
        name = rawjson.string(node)
        return name is None or self.pending.conversation.server.policy_for(name).hidden

    def receive(self, event: Event) -> Work:
        if self.pending.conversation.server.hides_tools and isinstance(event, Message):
            for each in event.each:
                request = self.pending.requests.get(each.id)  # a resumed stream's answer has none
                if request is None or request.call.method == "tools/list":
                    self._filter(each)
        return self.above.receive(event)

    def _filter(self, answer: Message) -> None:
        result = rawjson.open_object(answer.body, "result")
        tools = rawjson.open_objects(result, "tools")
        kept = [tool for tool in tools if type(tool) is dict and not self._is_hidden(tool.get("name"))]
        if len(kept) < len(tools):
            result["tools"] = kept
            answer.edited()


def _members_ignoring_case(node: Json, key: str) -> list[Json]:
    """Return the members with this key in any case, since Go's JSON library matches keys so."""
    return [member for each, member in (rawjson.members(node) or {}).items() if each.casefold() == key]
