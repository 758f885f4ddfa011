"""`check`: connect to each server, and show what the gateway would do."""

import os
import sys
from argparse import Namespace
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

import anyio
import msgspec

from mcp_media_gateway import config
from mcp_media_gateway.cli.speech import download_models
from mcp_media_gateway.client_files import health
from mcp_media_gateway.client_files.known_clients import CLIENTS
from mcp_media_gateway.config.overrides import CONFIG_VARIABLE
from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.reports import checkup, page, terminal
from mcp_media_gateway.reports.checkup import ServerReport
from mcp_media_gateway.reports.export import as_json
from mcp_media_gateway.reports.redaction import redacted
from mcp_media_gateway.reports.requests import Request
from mcp_media_gateway.reports.trial import scratch_services
from mcp_media_gateway.system.signals import on_stop_signal

_CLEAN, _FINDINGS, _UNREACHABLE = 0, 1, 3


def main(args: Namespace) -> int:
    settings = config.load(args)
    requests = _requests(args.requests)
    if requests or not settings.servers:
        settings.only_server()
    if args.html:
        _write_page(args.html, "", mode="a")  # a tool must not be called for a report that cannot be written
    policies = (policy for server in settings.servers.values() for policy in server.policies)
    download_models(policies, partial(print, file=sys.stderr))
    reports = anyio.run(_examine, settings, requests)
    _find_broken_entries(args, reports)
    reports = redacted(reports, settings)
    status = max(map(_status, reports))
    if args.html:
        _write_page(args.html, page.render(reports))
    if args.json:
        print(as_json({"status": status, "servers": reports}))
    else:
        _show(reports)
    return status


def _status(report: ServerReport) -> int:
    return _UNREACHABLE if report.error else _FINDINGS if report.warnings or report.has_changes else _CLEAN


def _requests(words: list[tuple[str, str]]) -> list[Request]:
    """Build the requests from each option and its value, in the order given."""
    if len(words) == 2 and words[0][0] == "--args":  # with one request, the order cannot mislead
        words = words[::-1]
    requests: list[Request] = []
    for (previous, _), (option, value) in pairwise([("", ""), *words]):
        if option != "--args":
            requests.append(Request(option, value, {}))
        elif previous in ("--call", "--prompt"):
            requests[-1].arguments.update(_arguments(value))
        else:
            raise UsageError("--args needs --call TOOL or --prompt NAME before it, and each takes one --args")
    return requests


def _arguments(text: str) -> Object:
    try:
        arguments = msgspec.json.decode(text or "{}")  # unlike `json`, it takes no NaN or Infinity
    except ValueError as error:
        raise UsageError(f"--args is not JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise UsageError("""--args must be a JSON object, such as '{"path": "logo.png"}'""")
    return arguments


async def _examine(settings: config.Config, requests: list[Request]) -> list[ServerReport]:
    reports: dict[str, ServerReport] = {}

    async def examine(server: config.Server) -> None:
        reports[server.name] = await checkup.examine(server, services, requests)

    async with scratch_services(settings) as services, anyio.create_task_group() as tasks:
        on_stop_signal(tasks.cancel_scope.cancel)  # so that the servers end too
        for server in settings.servers.values():
            tasks.start_soon(examine, server)
    if tasks.cancel_scope.cancel_called:
        raise KeyboardInterrupt
    return [reports[name] for name in settings.servers]


def _find_broken_entries(args: Namespace, reports: list[ServerReport]) -> None:
    """Report wrapped entries whose gateway cannot start.

    `check` reaches the server behind such an entry directly, so it would not notice otherwise.
    """
    path = args.config or os.environ.get(CONFIG_VARIABLE)
    if not path or args.command:
        return
    by_name = {report.name: report for report in reports}
    # The file may be any client's, or none's, so it is read once in each format.
    for client in {(each.tables, each.parse): each for each in CLIENTS.values()}.values():
        with suppress(UsageError):
            for entry in client.servers_in(Path(path).expanduser()):
                if entry.label in by_name and (found := health.examine(client, entry)).state == "broken":
                    error = f"Its client cannot start it: {found.detail}. Run wrap again to mend the entry."
                    by_name[entry.label].error = error


def _write_page(name: str, text: str, mode: str = "w") -> None:
    try:
        with open(name, mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"--html: cannot write {name}: {error.strerror}") from None


def _show(reports: list[ServerReport]) -> None:
    for report in reports:
        if report is not reports[0]:
            print()
        terminal.show(terminal.line(report.heading, "bold"), terminal.facts(report.facts))
        for answer in report.answers:
            if answer.result:
                terminal.show(terminal.line(f"\n{answer.heading}", "bold"), terminal.facts(answer.facts))
                for block in terminal.comparison(answer.result):
                    terminal.show(terminal.line(""), block)
