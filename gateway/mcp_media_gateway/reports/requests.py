"""What `check` asks of a server, and what comes of each request."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio

from mcp_media_gateway.media.notes import amount
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Code, Message
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.reports.blocks import excerpt
from mcp_media_gateway.reports.probe import Probe
from mcp_media_gateway.reports.trial import Trial

CALL_SECONDS = 120
SAMPLE_SECONDS = 10
_MAX_SAMPLES = 10
_CHECK_SECONDS = 30

METHODS = {"--call": "tools/call", "--read": "resources/read", "--prompt": "prompts/get"}


class Request(NamedTuple):
    option: str
    subject: str
    """A tool, a URI or a prompt."""
    arguments: Object

    @property
    def params(self) -> Object:
        is_read = self.option == "--read"
        return {"uri": self.subject} if is_read else {"name": self.subject, "arguments": self.arguments}


@dataclass(slots=True)
class Answer:
    method: str
    subject: str
    result: Trial | None = None
    refused_directly: str | None = None
    """Why the SDK's client refuses the result as the server sent it."""
    warnings: list[str] = field(default_factory=list, repr=False)
    error: str | None = field(default=None, repr=False)

    @property
    def heading(self) -> str:
        return f"{self.method} {excerpt(self.subject)}"

    @property
    def facts(self) -> Iterator[tuple[str, str]]:
        if trial := self.result:
            sizes = f"{amount(trial.bytes_before)} from the server, {amount(trial.bytes_after)} to the client"
            yield "size", sizes
            if self.refused_directly:
                yield "directly", f"An SDK client refuses this result: {excerpt(self.refused_directly)}"
            yield from trial.remarks(None)


async def ask(probe: Probe, request: Request) -> Answer:
    """Send the request, exactly once, and check its reply."""
    answer = Answer(METHODS[request.option], subject := request.subject)
    message = probe.request(answer.method, request.params)
    with anyio.move_on_after(CALL_SECONDS) as timeout:
        reply = await probe.raw_reply(message)
    if timeout.cancelled_caught:
        answer.error = f"{subject} did not answer within {CALL_SECONDS} seconds."
    elif "result" in reply.body:
        await _check_reply(probe, message, reply, answer)
    else:
        text = rawjson.string(rawjson.open_object(reply.body, "error").get("message"))
        if reply.error_code == Code.UPSTREAM_FAILED:
            answer.error = text
        else:
            answer.warnings.append(f"{subject} was answered with error {reply.error_code}: {text}")
    return answer


async def _check_reply(probe: Probe, request: Message, reply: Message, answer: Answer) -> None:
    answer.result = trial = await probe.trial_of(reply, request)
    with anyio.move_on_after(_CHECK_SECONDS):  # the SDK may ask for the tool's output schema
        answer.refused_directly = await probe.sdk_error(answer.method, answer.subject, reply)
        if sdk_error := await probe.sdk_error(answer.method, answer.subject, trial.delivered):
            answer.warnings.append(f"An SDK client refuses the result even through the gateway: {sdk_error}")
    result = rawjson.open_object(reply.body, "result")
    if rawjson.value(result.get("isError")) is True:
        answer.warnings.append(f"{answer.subject} reported that it failed.")
    if rawjson.string(result.get("resultType")) == "input_required":
        answer.warnings.append(f"{answer.subject} asked for input, which check cannot give.")


@dataclass(slots=True)
class Sample:
    """A resource or prompt that nobody named. Its content may be private, so it stays out of the report."""

    option: str
    subject: str
    findings: list[str]


async def take_samples(probe: Probe) -> list[Sample]:
    """Read the first resources, and prompts that need no arguments. Unlike a call, that has no effect."""
    samples: list[Sample] = []
    with anyio.move_on_after(SAMPLE_SECONDS):
        for request in await _listed(probe):
            samples.append(taken := Sample(request.option, request.subject, ["It did not answer in time."]))
            answer = await ask(probe, request)
            summaries = (change.summary for change in answer.result.changes) if answer.result else ()
            taken.findings = list(dict.fromkeys(filter(None, (*summaries, *answer.warnings, answer.error))))
    return samples


async def _listed(probe: Probe) -> list[Request]:
    offered, requests = probe.client.server_capabilities, []
    for option, key, naming, capability in (
        ("--read", "resources", "uri", offered.resources),
        ("--prompt", "prompts", "name", offered.prompts),
    ):
        reply = await probe.raw_reply(probe.request(f"{key}/list", {})) if capability else Message({})
        listed = rawjson.open_objects(rawjson.open_object(reply.body, "result"), key)
        subjects = [
            subject
            for each in listed
            if type(each) is dict
            and (subject := rawjson.string(each.get(naming)))
            and not _needs_arguments(each)
        ]
        requests += [Request(option, subject, {}) for subject in subjects[:_MAX_SAMPLES]]
    return requests


def _needs_arguments(listed: Object) -> bool:
    arguments = rawjson.open_objects(listed, "arguments")
    return any(type(each) is dict and rawjson.value(each.get("required")) for each in arguments)
