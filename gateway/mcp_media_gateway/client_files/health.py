"""What `status` says of each server: whether it is wrapped, and whether its gateway starts."""

import os
import shutil
import subprocess
from functools import cache
from typing import Literal, NamedTuple

from mcp_media_gateway import PROGRAM, __version__
from mcp_media_gateway.client_files import entries, prefix, wrapping
from mcp_media_gateway.client_files.entries import Entry
from mcp_media_gateway.client_files.known_clients import Client

_START_SECONDS = 20


class Health(NamedTuple):
    state: Literal["wrapped", "unwrapped", "outdated", "broken", "skipped"]
    detail: str = ""
    mend: tuple[str, ...] | None = None
    """The options with which `wrap` puts it right, if it can."""


def examine(client: Client, entry: Entry) -> Health:
    words = entries.command_line(entry.value, client.one_array) or []
    if not (wrapped := prefix.parse(words)):
        if (step := wrapping.Wrap([PROGRAM])(client, entry)).edits:
            return Health("unwrapped", mend=())
        if wrapping.Wrap([PROGRAM], admit=wrapping.admit_untried)(client, entry).edits:
            return Health("unwrapped", step.detail, None if entry.disabled else ("--remote",))
        return Health("wrapped" if prefix.runs_gateway(words) else "skipped", step.detail)

    written, *arguments = wrapped.launcher
    if not (program := shutil.which(os.path.expandvars(written.replace("${env:", "${")))):
        return Health("broken", f"the gateway is no longer at {written}", ())
    if (version := _version(os.path.abspath(program), *arguments)) is None:
        return Health("broken", f"{' '.join(wrapped.launcher)} does not start", ())
    if version != __version__:
        return Health("outdated", f"{written} is version {version}", ())
    if wrapping.is_outdated(client, wrapped):
        return Health("outdated", "profile claude is made for Claude Code", ())
    return Health("wrapped", wrapping.summary(wrapped))


@cache
def _version(program: str, *arguments: str) -> str | None:
    try:
        # Not in the current folder, from which `python -m` would import.
        done = subprocess.run(
            [program, *arguments, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=os.path.dirname(program),
            timeout=_START_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    name, _, version = done.stdout.decode(errors="replace").strip().partition(" ")
    return version if name == PROGRAM else None
