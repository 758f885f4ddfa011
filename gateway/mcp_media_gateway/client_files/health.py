"""What `status` says of each server: whether it is wrapped, and whether its gateway and server can start."""

import os
import re
import shutil
import subprocess
from functools import cache
from typing import Literal, NamedTuple

from mcp_media_gateway import PROGRAM, __version__
from mcp_media_gateway.client_files import entries, prefix, wrapping
from mcp_media_gateway.client_files.entries import Entry
from mcp_media_gateway.client_files.known_clients import KnownClient
from mcp_media_gateway.system.spawning import find_program

_START_SECONDS = 20
_PLACEHOLDER = re.compile(r"[$%{]")


class Health(NamedTuple):
    state: Literal["wrapped", "unwrapped", "outdated", "broken", "skipped"]
    detail: str = ""
    fix_options: tuple[str, ...] | None = None
    """The options with which `wrap` puts it right, if it can."""


def examine(client: KnownClient, entry: Entry, *, is_trusted: bool = True) -> Health:
    """Return an entry's state. Its gateway is run only if trusted: a project's file may name any program."""
    words = entries.command_line(entry.value, client.one_array) or []
    if not (wrapped := prefix.parse(words)):
        if (step := wrapping.Wrap([PROGRAM])(client, entry)).edits:
            return Health("unwrapped", fix_options=())
        if wrapping.Wrap([PROGRAM], admit=wrapping.admit_untried)(client, entry).edits:
            return Health("unwrapped", step.detail, None if entry.disabled else ("--remote",))
        return Health("wrapped" if prefix.runs_gateway(words) else "skipped", step.detail)

    written, *arguments = wrapped.launcher
    if not (program := shutil.which(os.path.expandvars(written.replace("${env:", "${")))):
        return Health("broken", f"the gateway is no longer at {written}", ())
    if is_trusted:
        if (version := _version(os.path.abspath(program), *arguments)) is None:
            return Health("broken", f"{' '.join(wrapped.launcher)} does not start", ())
        if version != __version__:
            return Health("outdated", f"{written} is version {version}", ())
    if wrapping.is_outdated(client, wrapped):
        return Health("outdated", "profile claude is made for Claude Code", ())
    if wrapping.missing_variables(client, entry):
        return Health("outdated", f"{client.title} does not pass your proxy settings on to it", ())
    return Health("wrapped", wrapping.summary(wrapped))


def examine_server(client: KnownClient, entry: Entry) -> Health | None:
    """What is wrong with the server behind a wrapped entry, as far as that shows without starting it."""
    wrapped = prefix.parse(entries.command_line(entry.value, client.one_array) or [])
    if wrapped and wrapped.command and _is_missing(wrapped.command[0], entry):
        return Health("broken", f"its server's program {wrapped.command[0]} is not found")
    return None


def _is_missing(program: str, entry: Entry) -> bool:
    """Whether the program is known to be missing.

    With a placeholder or a relative path only the client can tell, so that gives False.
    """
    variables = dict(os.environ)
    if isinstance(own := entry.value.get("env", entry.value.get("environment")), dict):
        variables |= {name.upper(): str(value) for name, value in own.items() if name.upper() == "PATH"}
    if os.path.isabs(program):
        deciding = program
    elif os.path.dirname(program):
        return False
    else:
        deciding = program + variables.get("PATH", "")
    return not _PLACEHOLDER.search(deciding) and not find_program(program, variables, None)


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
