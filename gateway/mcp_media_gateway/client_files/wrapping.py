"""What to do with each server of a client's file, and the text that results. No I/O."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from mcp_media_gateway.client_files import entries, prefix, remote, splice
from mcp_media_gateway.client_files.document import Document, Key
from mcp_media_gateway.client_files.entries import Entry
from mcp_media_gateway.client_files.known_clients import CLIENTS, KnownClient
from mcp_media_gateway.errors import UsageError


class Step(NamedTuple):
    verb: str
    detail: str = ""
    edits: Sequence[Callable[[Document, Key], list[splice.Edit]]] = ()
    """Each is given the document that the one before it made."""
    is_correct: Callable[[dict[str, Any]], bool] = bool
    """Checks the parsed entry after the edits."""
    wrapped: prefix.Wrapped | None = None
    """How the entry then starts the gateway."""


Decide = Callable[[KnownClient, Entry], Step]

REMOTE_SKIPPED = Step("skipped", "remote server")
_CUSTOM_LAUNCH = Step("skipped", "runs the gateway in a way of its own")


def admit_untried(entry: Entry, server: remote.RemoteEntry) -> list[str]:
    return []


@dataclass(frozen=True)
class Wrap:
    """What `wrap` was asked for. Calling it decides about one entry."""

    launcher: list[str]
    profile: str | None = None
    settings: Sequence[str] = ()
    admit: Callable[[Entry, remote.RemoteEntry], list[str]] | None = None
    """Gives the options that a remote server needs, or raises ValueError. Without it they are skipped."""

    def __call__(self, client: KnownClient, entry: Entry) -> Step:
        if (words := entries.command_line(entry.value, client.one_array)) is None:
            return self._without_command(client, entry)
        if old := prefix.parse(words):
            return self._update(client, entry, old, words)
        if prefix.runs_gateway(words):
            return _CUSTOM_LAUNCH
        # Some clients split such a command themselves. The gateway would take it for one file name.
        if re.match(r"[\w.-]+\s|.*\s--?\w", words[0]):
            return Step("skipped", "its command holds arguments; move them to args")
        if any(isinstance(table, dict) and table.get("PYTHONHOME") for table in entry.value.values()):
            return Step("skipped", "its PYTHONHOME would keep the gateway's own Python from starting")
        new = self._options(prefix.Wrapped(self.launcher, ["--profile", client.profile], ["--"]), entry)
        step = Step("wrapped", summary(new), wrapped=new)
        return _spliced(step, client, entry, 0, [*new.prefix, "--"])

    def _options(self, wrapped: prefix.Wrapped, entry: Entry) -> prefix.Wrapped:
        if self.profile:
            wrapped = wrapped.with_option("--profile", self.profile)
        wrapped = wrapped.with_option("--name", entry.plain_name)
        for setting in self.settings:
            wrapped = wrapped.with_option("--set", setting)
        return wrapped

    def _update(self, client: KnownClient, entry: Entry, old: prefix.Wrapped, words: list[str]) -> Step:
        new = old._replace(launcher=self.launcher)
        count, replacement = len(old.launcher), new.launcher
        if old.target:
            new = self._options(
                new.with_option("--profile", client.profile) if is_outdated(client, old) else new, entry
            )
            count = len(words) - len(old.command or old.target)
            replacement = [*new.prefix, "--"] if old.command else new.prefix
        detail = summary(new) if old.target else "with options of its own"
        step = Step("unchanged", f"already wrapped, {detail}", wrapped=new if old.target else None)
        missing = missing_variables(client, entry)
        if new == old and not missing:
            return step
        return _spliced(
            step._replace(verb="updated", detail=detail), client, entry, count, replacement, missing
        )

    def _without_command(self, client: KnownClient, entry: Entry) -> Step:
        if entry.value.keys().isdisjoint(remote.URL_KEYS):
            wanted = "its command as a list" if client.one_array else "a command, and args as a list"
            return Step("skipped", f"needs {wanted}" if "command" in entry.value else "has no command")
        if not self.admit:
            return REMOTE_SKIPPED
        try:
            server = remote.read(entry.value)
            options = ["--profile", client.profile, *server.options, *self.admit(entry, server)]
        except ValueError as error:
            return Step("skipped", f"remote server: {error}")
        new = self._options(
            prefix.Wrapped(self.launcher, options, [prefix.URL_FROM, remote.URL_VARIABLE]), entry
        )
        edits = [
            partial(remote.to_stdio, server, new.prefix + new.target, client.one_array),
            partial(remote.headers_to_env, server, client.one_array),
        ]
        if client.filters_variables:
            edits.append(partial(remote.pass_variables, remote.not_passed(entry.value)))
        return Step(
            "wrapped",
            f"remote server, {summary(new)}",
            edits,
            lambda edited: remote.read_wrapped(edited, client.one_array) == server,
            new,
        )


def is_outdated(client: KnownClient, wrapped: prefix.Wrapped) -> bool:
    """Whether 0.1.0 gave Cursor or VS Code the profile for Claude Code. It wrote no --name."""
    is_editor = client in (CLIENTS["cursor"], CLIENTS["vscode"])
    return is_editor and wrapped.option("--profile") == "claude" and not wrapped.option("--name")


def missing_variables(client: KnownClient, entry: Entry) -> list[str]:
    """Return the variables that the client would not pass to a wrapped remote entry.

    A stdio entry gets none, since its server would inherit them and might behave differently.
    """
    if client.filters_variables and remote.read_wrapped(entry.value, client.one_array):
        return remote.not_passed(entry.value)
    return []


def unwrap(client: KnownClient, entry: Entry) -> Step:
    words = entries.command_line(entry.value, client.one_array) or []
    if server := remote.read_wrapped(entry.value, client.one_array):
        edit = partial(remote.to_url, server, client.one_array)
        return Step("unwrapped", "remote server", [edit], partial(remote.matches, server))
    if (old := prefix.parse(words)) and old.command:
        is_plain = set(old.options[::2]) <= {"--profile", "--name"}
        step = Step("unwrapped", "" if is_plain else "its gateway options are gone too")
        return _spliced(step, client, entry, len(words) - len(old.command), [])
    if prefix.runs_gateway(words):
        return _CUSTOM_LAUNCH
    return Step("unchanged", "not wrapped")


def summary(wrapped: prefix.Wrapped) -> str:
    return f"profile {profile}" if (profile := wrapped.option("--profile")) else "no profile named"


def _spliced(
    step: Step, client: KnownClient, entry: Entry, remove: int, prepend: list[str], passed: Sequence[str] = ()
) -> Step:
    """The step, with words taken off the front of the command line and others put there.

    `passed` are variables for the client to pass on.
    """
    edited_keys = ("command", "args", remote.PASSED_KEY) if passed else ("command", "args")

    def meaning(value: dict[str, Any]) -> tuple[list[str], str]:
        rest = {key: item for key, item in value.items() if key not in edited_keys}
        return entries.command_line(value, client.one_array) or [], repr(rest)

    words, rest = meaning(entry.value)
    edits = [partial(splice.remove, remove)] if remove else []
    if prepend:
        edits.append(partial(splice.prepend, prepend))
    if passed:
        edits.append(partial(remote.pass_variables, passed))
    return step._replace(
        edits=edits, is_correct=lambda edited: meaning(edited) == (prepend + words[remove:], rest)
    )


def rewrite(
    client: KnownClient, name: str, text: str, decide: Decide, only: Collection[str] = ()
) -> tuple[str, list[tuple[Entry, Step]]]:
    document = client.parse(name, text)
    found = entries.find(document.value, client.tables)
    steps = [(entry, decide(client, entry)) for entry in found if not only or entry.name in only]
    for turn in range(max((len(step.edits) for _, step in steps), default=0)):
        edits = [
            edit
            for entry, step in steps
            for make in step.edits[turn:][:1]
            for edit in make(document, entry.key)
        ]
        document = client.parse(name, splice.apply(document.text, edits))

    # The file holds the user's other settings too, so each edited entry is parsed and checked.
    edited = {entry.key: entry.value for entry in entries.find(document.value, client.tables)}
    for entry, step in steps:
        if step.edits and not step.is_correct(edited.get(entry.key, {})):
            raise UsageError(f"{name}: cannot edit {entry.name} safely, so the file was left alone")
    return document.text, steps
