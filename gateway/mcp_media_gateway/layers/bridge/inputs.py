"""Each input that an `input_required` result names is asked of the client. Then the call is retried."""

import os

import anyio

from mcp_media_gateway.call import Ask, Call, Conversation
from mcp_media_gateway.peers import Report
from mcp_media_gateway.protocol import envelope, rawjson
from mcp_media_gateway.protocol.leases import Hold, Source
from mcp_media_gateway.protocol.message import Code, Id, Message
from mcp_media_gateway.protocol.rawjson import Json, Object

_MAX_ROUNDS = 50
_PAUSE_SECONDS = 0.25
_CANCEL_SECONDS = 1


class _NoInput(Exception):
    pass


# Shared by all relays: from HTTP to HTTP, the client's answer arrives through another relay.
_open_requests: dict[tuple[str | None, Id | None], tuple[Hold, anyio.Future[Object]]] = {}


def are_required(reply: Message) -> bool:
    return rawjson.string(rawjson.open_object(reply.body, "result").get("resultType")) == "input_required"


def take_answer(conversation: Conversation, answer: Message) -> bool:
    """Pass the client's answer to the gateway's request that awaits it. Return whether one did."""
    if found := _open_requests.pop((conversation.owner, answer.id), None):
        hold, awaited = found
        for lease in answer.leases:
            hold.add(lease)
        awaited.return_value = answer.body
    return found is not None


async def resolve(call: Call, reply: Message, ask: Ask, to_client: Report) -> Message:
    """Gather input and retry until the call ends. Return its answer, addressed to the client's request."""
    assert call.request
    try:
        rounds = 0
        while are_required(reply):
            if (rounds := rounds + 1) > _MAX_ROUNDS:
                raise _NoInput(f"still asks for input after {_MAX_ROUNDS} rounds")
            with Hold() as hold:
                added = await _gather(call, reply.body["result"], hold, to_client)
                reply = await ask(call.method or "", call.params | added)
    except _NoInput as cause:
        text = f'Server "{call.conversation.server.name}" {cause}'
        if call.method == "tools/call":  # so that the model learns of it
            return Message.result(
                call.request.id, {"content": [{"type": "text", "text": text}], "isError": True}
            )
        return Message.error(call.request.id, Code.UPSTREAM_FAILED, text)
    if reply.leases:  # they ended when it was handed to `ask`
        await call.hold(reply.size)
        call.pass_lease(reply, Source.GATEWAY)
    reply.readdress(call.request.id)
    return reply


async def _gather(call: Call, result: Object, hold: Hold, to_client: Report) -> Object:
    """Ask the client for each input, and return what the retry adds to the call's parameters."""
    added = {"requestState": result["requestState"]} if rawjson.is_string(result.get("requestState")) else {}
    if requests := rawjson.open_object(result, "inputRequests"):
        added["inputResponses"] = {
            key: await _ask_client(call, rawjson.open_object(requests, key), hold, to_client)
            for key in list(requests)
        }
    else:  # the server is not ready yet
        await anyio.sleep(_PAUSE_SECONDS)
    return added


async def _ask_client(call: Call, request: Object, hold: Hold, to_client: Report) -> Json:
    method, params = rawjson.string(request.get("method")) or "", rawjson.open_object(request, "params")
    if envelope.INPUTS.get(method) not in (rawjson.members(call.client_capabilities) or {}):
        raise _NoInput(f"needs input by {method[:100]!r}, which this client does not offer")
    id = envelope.INPUT_ID + os.urandom(16).hex()
    if rawjson.string(params.get("mode")) == "url":
        params.setdefault("elicitationId", id)
    key, awaited = (call.conversation.owner, id), anyio.Future[Object]()
    _open_requests[key] = hold, awaited
    try:
        await to_client(Message.request(id, method, params))
        answer = await awaited
    finally:
        if _open_requests.pop(key, None):
            with anyio.move_on_after(_CANCEL_SECONDS, shield=True):
                await to_client(Message.cancellation(id, "The call that needed this has ended"))
    if "result" not in answer:
        cause = rawjson.string(rawjson.open_object(answer, "error").get("message")) or ""
        raise _NoInput(f"needs input by {method!r}, which the client refused: {cause[:1000]}")
    return answer["result"]
