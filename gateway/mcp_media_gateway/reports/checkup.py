"""All that `check` finds out about one server."""

import json
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from tempfile import TemporaryFile

import anyio
import msgspec
from mcp import MCPError
from pydantic import ValidationError

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.config import Server
from mcp_media_gateway.config.model import policy_of, program_name
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.config.suggestions import closest
from mcp_media_gateway.config.tables import dotted, leaves
from mcp_media_gateway.errors import UpstreamError, first_of
from mcp_media_gateway.media.listings import may_be_own_tool
from mcp_media_gateway.peers import Connect, Report, Upstream
from mcp_media_gateway.protocol.message import Code
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.reports import misconfiguration
from mcp_media_gateway.reports.blocks import excerpt
from mcp_media_gateway.reports.probe import Probe, cause_of, open_probe
from mcp_media_gateway.reports.redaction import origin
from mcp_media_gateway.reports.requests import Answer, Request, Sample, ask, take_samples
from mcp_media_gateway.reports.trial import Trial
from mcp_media_gateway.services import Services
from mcp_media_gateway.system.tasks import Tasks
from mcp_media_gateway.transports.server.remote import SIGN_IN_SECONDS
from mcp_media_gateway.transports.server.route import Route

CONNECT_SECONDS = 30
_MAX_PAGES = 100
_STDERR_BYTES = 1 << 16
_STDERR_LINES = 5


@dataclass(slots=True)
class ServerReport:
    name: str
    target: str
    policy: Policy
    tool_policies: dict[str, Policy]
    transport: str | None = None
    server: str | None = None
    revision: str | None = None
    tools: list[str] | None = None
    answers: list[Answer] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    called: str | None = None
    call: Trial | None = None
    refused_directly: str | None = None
    """These three repeat the answer to the last call."""
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    stderr: list[str] = field(default_factory=list)

    @property
    def has_changes(self) -> bool:
        return any(answer.result and answer.result.changes for answer in self.answers)

    @property
    def heading(self) -> str:
        if self.error:
            verdict = "failed"
        elif self.has_changes or self.warnings:
            verdict = "needs the gateway" if self.has_changes else "needs attention"
        elif any(sample.findings for sample in self.samples):
            verdict = "reachable, with findings among its resources or prompts"
        else:
            verdict = "clean" if self.answers else "reachable; no tool was called"
        return f"{self.name}: {verdict}"

    @property
    def facts(self) -> list[tuple[str, str]]:
        """For people: the terminal and the page show the same."""
        return [(name, text) for name, text in self._facts() if text]

    def _facts(self) -> Iterator[tuple[str, str | None]]:
        yield "reached", self.transport and f"{self.target} ({self.transport})"
        yield "server", self.server and excerpt(self.server)
        yield "revision", self.revision
        yield "tools", None if self.tools is None else ", ".join(map(excerpt, self.tools)) or "none"
        yield "profile", self.policy.profile
        yield "policy", "\n".join(self._overridden_settings()) or "as in the profile"
        if self.samples:
            reads = sum(sample.option == "--read" for sample in self.samples)
            yield "sampled", f"resources: {reads}, prompts: {len(self.samples) - reads}"
        for sample in self.samples:
            if sample.findings:
                lines = f"{sample.option} {sample.subject}", *sample.findings
                yield "found", "\n".join(map(excerpt, lines))
        if self.tools and not (self.answers or self.warnings or self.error):
            yield "next", "To see what a tool returns, add --call TOOL."
        yield from (("warning", excerpt(warning)) for warning in self.warnings)
        yield "error", self.error and excerpt(self.error)
        yield "stderr", "\n".join(map(excerpt, self.stderr))

    def _overridden_settings(self) -> Iterator[str]:
        yield from _differences(self.policy, policy_of([{"profile": self.policy.profile}]))
        for pattern, policy in self.tool_policies.items():
            yield from (f"{setting} for {pattern}" for setting in _differences(policy, self.policy))


def _differences(policy: Policy, base: Policy) -> list[str]:
    own, usual = (dict(leaves(msgspec.to_builtins(each))) for each in (policy, base))
    return [f"{dotted(key)} = {json.dumps(value)}" for key, value in own.items() if value != usual[key]]


async def examine(server: Server, services: Services, requests: list[Request]) -> ServerReport:
    connection = server.connection
    target = origin(connection.url) if connection.url else program_name(connection)
    report = ServerReport(server.name, target, server.policy, server.tool_policies)
    signs_in = connection.oauth is not None and connection.oauth.grant == "browser"
    seconds = SIGN_IN_SECONDS if signs_in else CONNECT_SECONDS
    conversation = Conversation(services, server)
    try:
        with anyio.move_on_after(seconds) as timeout:
            async with (
                _connecting(server, services, report) as connect,
                open_probe(conversation, connect) as probe,
            ):
                await _describe_server(probe, report)
                timeout.deadline = float("inf")
                for request in requests:
                    if request.option != "--call" or _is_listed(request.subject, report):
                        await _ask(probe, request, report)
                if not requests:
                    report.samples = await take_samples(probe)
                if count := probe.relay.unreadable_lines:
                    report.warnings.append(f"Lines in its output that are not MCP messages: {count}.")
        if timeout.cancelled_caught:
            report.error = f"It did not answer within {seconds} seconds."
    except Exception as error:  # whatever one server provokes, the others are still reported
        report.error = _failure(first_of(error), server)
    if not report.error:
        report.stderr = []
    return report


def _failure(error: BaseException, server: Server) -> str:
    if isinstance(error, UpstreamError):
        return f'Server "{server.name}" {error}'
    if isinstance(error, MCPError) and error.code == Code.UPSTREAM_FAILED:
        return cause_of(error)
    return f"The handshake failed: {cause_of(error)}"


@asynccontextmanager
async def _connecting(server: Server, services: Services, report: ServerReport) -> AsyncIterator[Connect]:
    route = Route(server, services.inflight)
    if (remote := route.remote) is None:
        # On our own stderr a child could print secrets and escape sequences.
        with TemporaryFile() as stderr:
            route.stderr = stderr.fileno()

            def connect(on_event: Report, tasks: Tasks) -> Upstream:
                stderr.truncate(stderr.seek(0))  # a server that is restarted would say it all twice
                return route.connect(on_event, tasks)

            try:
                yield connect
            finally:
                report.transport = report.revision and "stdio"
                # Whole lines only: part of a secret could not be recognised and hidden.
                start = stderr.seek(max(stderr.seek(0, os.SEEK_END) - _STDERR_BYTES, 0))
                lines = stderr.read().decode(errors="replace").strip().splitlines()
                report.stderr = (lines[1:] if start else lines)[-_STDERR_LINES:]
        return
    try:
        report.warnings += await misconfiguration.in_oauth_metadata(server, remote, services.config.http)
        yield route.connect
    finally:
        report.transport = report.revision and ("sse" if remote.speaks_sse else "http")
        await route.aclose()


async def _describe_server(probe: Probe, report: ServerReport) -> None:
    client, server = probe.client, probe.conversation.server
    report.revision = client.protocol_version
    if info := client.server_info:
        report.server = f"{info.name} {info.version}".strip()
    try:
        tools = await _tools(probe) if probe.conversation.server_facts.has_tools else {}
    except (MCPError, ValidationError) as error:
        if isinstance(error, MCPError) and error.code == Code.UPSTREAM_FAILED:
            raise
        report.warnings.append(f"An SDK client cannot list its tools: {cause_of(error)}")
        return
    for name in [*filter(may_be_own_tool, tools)]:
        if not probe.conversation.server_facts.known_tool(name):
            del tools[name]  # the gateway's, not the server's
    report.tools = list(tools)
    report.warnings += misconfiguration.among_tools(server, tools)


async def _tools(probe: Probe) -> dict[str, Object]:
    tools: dict[str, Object] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await probe.client.list_tools(cursor=cursor)
        tools |= {tool.name: {"inputSchema": tool.input_schema} for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    return tools


def _is_listed(tool: str, report: ServerReport) -> bool:
    if report.tools is None or tool in report.tools:
        return True
    likely = closest(tool, report.tools)
    report.warnings.append(f'It has no tool "{tool}"' + (f"; did you mean {likely}?" if likely else "."))
    return False


async def _ask(probe: Probe, request: Request, report: ServerReport) -> None:
    answer = await ask(probe, request)
    report.answers.append(answer)
    report.warnings += answer.warnings
    report.error = report.error or answer.error
    if request.option == "--call":
        report.called, report.call = answer.subject, answer.result
        report.refused_directly = answer.refused_directly
