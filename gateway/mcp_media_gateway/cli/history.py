"""`history`: the latest changes, and where each original is now."""

import json
from argparse import Namespace
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from rich.filesize import decimal

from mcp_media_gateway.cli import store
from mcp_media_gateway.cli.output import row, say
from mcp_media_gateway.config import settings
from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.store import Store, open_store
from mcp_media_gateway.telemetry import history
from mcp_media_gateway.telemetry.history import Entry


def main(args: Namespace) -> int:
    if args.last < 1:
        raise UsageError("--last: expected 1 or more")
    try:
        entries = [entry for entry in history.read() if args.server in (None, entry.server)][-args.last :]
    except OSError as error:
        raise UsageError(f"{error.filename}: cannot be read: {error.strerror}") from None
    paths = _paths(entries)
    if args.json:
        print(json.dumps([_as_json(entry, paths.get(entry.original)) for entry in entries], indent=2))
        return 0
    for entry in entries:
        if entry is not entries[0]:
            say("")
        _show(entry, paths.get(entry.original))
    if not entries:
        say("No change has been recorded" + (f" for {args.server}." if args.server else " yet."))
    return 0


def _is_in_bucket(entry: Entry) -> bool:
    return (entry.store or "").startswith("s3://")


def _paths(entries: list[Entry]) -> dict[str | None, str | None]:
    """Return the path of each original that is still on this machine, by URI."""
    paths: dict[str | None, str | None] = {}
    for url in {entry.store for entry in entries if entry.original and not _is_in_bucket(entry)}:
        with suppress(UsageError):
            listing = store.ask(open_store(settings.Store(url)), Store.listing)
            paths |= {stored.uri: stored.path for stored in listing}
    return paths


def _as_json(entry: Entry, path: str | None) -> dict[str, object]:
    time = datetime.fromtimestamp(entry.time, UTC).isoformat(timespec="seconds")
    return msgspec.structs.asdict(entry) | {"time": time, "path": path}


def _show(entry: Entry, path: str | None) -> None:
    time = f"{datetime.fromtimestamp(entry.time):%Y-%m-%d %H:%M:%S}"
    caller = entry.caller and f"for {entry.caller}"
    say("  ".join(filter(None, (time, entry.server, entry.tool or entry.method, caller))), indent=2)
    row("changed" if entry.applied else "noticed", f"{entry.kind}, because {entry.cause}")
    for name, mime, size in (
        ("before", entry.was or entry.type, entry.before),
        ("after", entry.to or entry.type, entry.after),
    ):
        if described := ", ".join(filter(None, (mime, None if size is None else decimal(size)))):
            row(name, described)
    if entry.detail:
        row("detail", entry.detail)
    if entry.original:
        row("original", entry.original)
        row("", path or (f"in {entry.store}" if _is_in_bucket(entry) else "(no longer in the store)"))
