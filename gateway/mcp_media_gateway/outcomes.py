"""What the log, the metrics and the span say of a request that has ended."""

import time

from mcp_media_gateway.call import Call
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.telemetry.changes import caller_name
from mcp_media_gateway.telemetry.logs import log

_SLOW_SECONDS = 5


def outcome_of(answer: Message) -> str:
    if "result" not in answer.body:
        return "error"
    flag = rawjson.open_object(answer.body, "result").get("isError")
    return "tool_error" if flag is True or rawjson.opener(flag) == b"t" else "result"


def report(call: Call, outcome: str) -> None:
    services, server = call.conversation.services, call.conversation.server.name
    seconds = time.perf_counter() - call.started
    is_slow = seconds >= _SLOW_SECONDS
    if not (is_slow or services.metrics or call.span):
        return
    phases = {} if call.method == "subscriptions/listen" else call.timing.phases()  # it is meant to last
    if services.metrics:
        services.metrics.request(server, call.method, outcome, seconds, phases)
    if call.span and services.traces:
        services.traces.end(call.span, outcome, phases)
    if is_slow and phases:
        log(
            "info",
            "slow request",
            server=server,
            method=call.method,
            tool=call.tool,
            caller=caller_name(call.conversation.caller),
            request=call.request and call.request.id,
            outcome=outcome,
            seconds=round(seconds, 3),
            **{f"{phase}_seconds": round(spent, 3) for phase, spent in phases.items()},
        )
