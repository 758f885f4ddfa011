"""`store list`, `store get` and `store clear`."""

import json
from argparse import Namespace
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

import anyio
from rich.filesize import decimal

from mcp_media_gateway import config
from mcp_media_gateway.cli.output import say
from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.protocol.uris import SCHEME
from mcp_media_gateway.store import Store, Stored, StoreError, Summary, open_store
from mcp_media_gateway.store.saving import save

T = TypeVar("T")


def main(args: Namespace) -> int:
    if args.action == "get" and args.uri is None:
        raise UsageError("store get needs a file's URI; `store list` shows them")
    if args.action != "get" and (args.uri, args.out) != (None, None):
        raise UsageError(f"store {args.action} takes no URI and no --out: it is for the whole store")
    store = open_store(config.load(args).store)
    if args.action == "get":
        path = ask(store, partial(_get, args.uri, Path(args.out or "").expanduser()))
        if args.json:
            print(json.dumps({"path": str(path.absolute())}))
        else:
            say(f"Saved {path}")
    elif args.action == "clear":
        removed = ask(store, Store.clear)
        if args.json:
            print(json.dumps({"objects": removed.objects, "bytes": removed.size}))
        else:
            say(f"Removed {describe(removed)}.")
    elif args.json:
        print(json.dumps([_as_json(stored) for stored in ask(store, Store.listing)], indent=2))
    else:
        for stored in ask(store, Store.listing):
            _show(stored)
        say(f"The store holds {describe(ask(store, Store.summary))}.")
    return 0


def ask(store: Store, question: Callable[[Store], Awaitable[T]]) -> T:
    try:
        return anyio.run(question, store)
    except StoreError as error:
        raise UsageError(f"store: {error}") from None


async def _get(uri: str, folder: Path, store: Store) -> Path:
    if (stored := await store.find_any(uri.strip().lower().removeprefix(SCHEME))) is None:
        raise UsageError("the store has no such file; it may have expired. `store list` shows what is there")
    try:
        return await save(store, stored, folder)
    except OSError as error:
        raise UsageError(f"cannot save into {folder}: {error.strerror}") from None


def describe(summary: Summary) -> str:
    noun = "object" if summary.objects == 1 else "objects"
    return f"{summary.objects:,} {noun}, {decimal(summary.size)}"


def _expiry(stored: Stored) -> datetime | None:
    """None if it is kept for ever, or past the year 3000, where Windows' calendar ends."""
    return datetime.fromtimestamp(stored.expires, UTC) if 0 < stored.expires < 3.2e10 else None


def _as_json(stored: Stored) -> dict[str, object]:
    expiry = _expiry(stored)
    return {
        "uri": stored.uri,
        "type": stored.mime,
        "bytes": stored.size,
        "name": stored.name,
        "server": stored.server,
        "tool": stored.tool,
        "expires": expiry and expiry.isoformat(timespec="seconds"),
        "path": stored.path,
    }


def _show(stored: Stored) -> None:
    expiry = _expiry(stored)
    facts = (
        stored.name,
        stored.mime,
        decimal(stored.size),
        f"until {expiry.astimezone():%Y-%m-%d %H:%M}" if expiry else None,
    )
    say(stored.uri)
    say(f"  {', '.join(filter(None, facts))}", indent=2)
    if stored.server:
        say(
            f"  from {stored.server}, tool {stored.tool}" if stored.tool else f"  from {stored.server}",
            indent=2,
        )
    if stored.path:
        say(f"  {stored.path}", indent=2)
