"""`inspect`: what a file is, and what the gateway would make of it."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import anyio

from gateway_codecs import essence
from gateway_codecs.labels import ARCHIVE_TYPES, DOCUMENT_TYPES
from mcp_media_gateway import config
from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.reports import files
from mcp_media_gateway.reports.export import as_json
from mcp_media_gateway.reports.files import FileReport
from mcp_media_gateway.reports.trial import scratch_services

_USE_A_PROFILE = "A client's profile, such as --profile generic, also gives the model what is in it."


def main(args: Namespace) -> int:
    settings = config.load(args)
    if args.out is not None:
        try:
            Path(args.out).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"--out: cannot make the folder {args.out}: {error.strerror}") from None
    reports = anyio.run(_inspect, args, settings)
    if args.json:
        print(as_json({"profile": settings.policy.profile, "files": reports}))
    return 1 if any(report.error or (args.strict and report.broken) for report in reports) else 0


async def _inspect(args: Namespace, settings: config.Config) -> list[FileReport]:
    reports: list[FileReport] = []
    writes = args.out is not None
    async with scratch_services(settings) as services:
        for name in args.files:
            report = await files.examine(name, services, wants_words=writes)
            if writes:
                files.write(report, Path(args.out))
            if not args.json:
                _show(report, settings.policy.profile, is_first=not reports, writes=writes)
            reports.append(_without_payloads(report))
    return reports


def _without_payloads(report: FileReport) -> FileReport:
    """Drop a report's payloads, so that many files take no more memory than one."""
    before = report.before and replace(report.before, data=None)
    after = [replace(block, data=None) for block in report.after]
    return replace(report, before=before, after=after, words=None)


def _is_readable_type(mime: str) -> bool:
    return essence(mime) in DOCUMENT_TYPES | ARCHIVE_TYPES or mime.startswith(("audio/", "video/"))


def _show(report: FileReport, profile: str, *, is_first: bool, writes: bool) -> None:
    from mcp_media_gateway.reports import terminal

    def facts() -> Iterator[tuple[str, str]]:
        if found := report.before:
            yield "is", f"{found.true_type or 'of no type that is recognised'}, {found.measures}"
            yield "named as", report.extension_claims or "no known type"
            if report.broken:
                yield "broken", report.broken
            yield "changes", "\n".join(dict.fromkeys(change.summary for change in report.changes)) or "none"
            if report.after != [found]:
                yield "becomes", terminal.cell(report.after)
            could_be_read = profile in ("default", "repair") and _is_readable_type(found.true_type or "")
            if could_be_read and not (report.changes or report.broken):
                yield "note", _USE_A_PROFILE
        if report.written:
            yield "written", "\n".join(report.written)
        elif writes and not report.error:
            yield "written", "nothing: the client gets only a note or a link"
        if report.error:
            yield "error", report.error

    terminal.show(
        terminal.line(report.file if is_first else f"\n{report.file}", "bold"), terminal.facts(facts())
    )
