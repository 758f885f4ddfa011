"""`wrap` and `unwrap`: edit clients' files, and say what was done."""

import json
import os
import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mcp_media_gateway.cli.hints import hint_for
from mcp_media_gateway.cli.output import row, say
from mcp_media_gateway.cli.speech import download_models
from mcp_media_gateway.client_files import launcher, wrapping
from mcp_media_gateway.client_files.entries import Entry
from mcp_media_gateway.client_files.known_clients import CLIENTS, MADE_FOR, KnownClient, files_found
from mcp_media_gateway.client_files.text_file import TextFile
from mcp_media_gateway.config import overrides
from mcp_media_gateway.config.loading import grants_files
from mcp_media_gateway.config.model import policy_of
from mcp_media_gateway.config.settings import Connection, Policy
from mcp_media_gateway.config.suggestions import suggest
from mcp_media_gateway.config.tables import dotted, leaves
from mcp_media_gateway.errors import UsageError

# These would change which server an entry reaches, put a key on its command line, or do nothing in `run`.
_NOT_FOR_ENTRIES = {*Connection.__struct_fields__, "profile", "servers", "auth", "http"}


class Plan(NamedTuple):
    client_name: str
    file: TextFile
    text: str
    steps: list[tuple[Entry, wrapping.Step]]

    @property
    def client(self) -> KnownClient:
        return CLIENTS[self.client_name]


def main(args: Namespace) -> int:
    decide: wrapping.Decide = wrapping.unwrap if args.undo else _request(args)

    # Every file is read and planned before any is written.
    plans: list[Plan] = []
    failures: list[UsageError] = []
    for client, path in _files(args):
        try:
            plans.append(_plan(client, TextFile(path), decide, args.only))
        except UsageError as error:
            if not args.all:
                raise
            failures.append(error)
    _check_names(plans, args.only)
    if isinstance(decide, wrapping.Wrap):
        _check_folders(plans, args)
        if args.remote and not args.dry_run:
            from mcp_media_gateway.client_files import admission

            decide = replace(decide, admit=partial(admission.admit, decide.launcher, say))
            plans = [_plan(plan.client_name, plan.file, decide, args.only) for plan in plans]

    changed: list[KnownClient] = []
    for plan in plans:
        try:
            if _apply(plan, args) and plan.client not in changed:
                changed.append(plan.client)
        except UsageError as error:
            failures.append(error)
    if not args.dry_run:
        download_models(_policies(plans), say)
    if changed or not failures:
        _print_summary(plans, changed, args)
    if failures:
        raise UsageError("; ".join(map(str, failures)))
    return 0


def _request(args: Namespace) -> wrapping.Wrap:
    profile = overrides.from_flags(Namespace(profile=args.profile)).get("profile")
    if args.all and profile in MADE_FOR:
        raise UsageError(f"profile {profile} is made for {MADE_FOR[profile].title}: name a client, not --all")
    settings = []
    # Written as validated, so that a folder is absolute: a client starts its servers in any folder.
    for key, value in leaves(overrides.from_flags(Namespace(set=args.set))):
        if key[0] in _NOT_FOR_ENTRIES:
            hint = "; use --profile" if key[0] == "profile" else ""
            raise UsageError(f"--set {dotted(key)}: wrap does not write this setting into an entry{hint}")
        is_plain = isinstance(value, str) and re.fullmatch(r"[\w./:-]+", value)
        settings.append(f"{dotted(key)}={value if is_plain else json.dumps(value, ensure_ascii=False)}")
    # No remote server is tried until the whole request has passed its checks.
    return wrapping.Wrap(launcher.find(), profile, settings, wrapping.admit_untried if args.remote else None)


def _files(args: Namespace) -> list[tuple[str, Path]]:
    if args.all:
        if args.file:
            raise UsageError("--file needs a client's name, not --all")
        return files_found()
    client = CLIENTS[args.client]
    if args.file:
        return [(args.client, Path(os.path.expanduser(args.file)))]
    if paths := {os.path.realpath(path): path for path in client.files() if os.path.lexists(path)}:
        return [(args.client, path) for path in paths.values()]
    raise UsageError(
        f"{client.title} has no {client.files()[0]}; if its file is elsewhere, name it with --file"
    )


def _plan(client: str, file: TextFile, decide: wrapping.Decide, only: list[str]) -> Plan:
    return Plan(client, file, *wrapping.rewrite(CLIENTS[client], str(file.path), file.text, decide, only))


def _check_names(plans: list[Plan], only: list[str]) -> None:
    if missing := set(only) - {entry.name for plan in plans for entry, _ in plan.steps}:
        names = [entry.name for plan in plans for entry in plan.client.servers_in(plan.file.path)]
        hint = suggest(min(missing), dict.fromkeys(names)) if names else "there are none"
        raise UsageError(f'no server named "{min(missing)}"; {hint}')


def _check_folders(plans: list[Plan], args: Namespace) -> None:
    if not grants_files(overrides.from_flags(Namespace(set=args.set))):
        return
    if args.all:
        raise UsageError("files.folders is for one server: name its client, and add --only NAME")
    labels = [entry.label for plan in plans for entry, step in plan.steps if step.wrapped]
    if len(labels) > 1:
        raise UsageError(
            f"files.folders is for one server, and would go to {', '.join(labels)}: "
            "choose one with --only NAME, or edit its entry yourself"
        )


def _apply(plan: Plan, args: Namespace) -> bool:
    """Write and report one file's plan. Return whether the file changes."""
    changes = plan.text != plan.file.text
    backup = plan.file.replace(plan.text) if changes and not args.dry_run else None
    if plan.steps or not args.only:
        say(f"{plan.client.title}: {plan.file.path}" if args.all else str(plan.file.path), indent=2)
    for entry, step in plan.steps:
        row(step.verb, entry.label, step.detail)
        if step.wrapped and (hint := hint_for(entry, step.wrapped)):
            row("hint", hint)
    if not plan.steps and not args.only:
        say(f"  no servers under {plan.client.tables[0][0]}")
    if backup:
        row("backup", str(backup))
    return changes


def _policies(plans: list[Plan]) -> Iterator[Policy]:
    for wrapped in (step.wrapped for plan in plans for _, step in plan.steps if step.wrapped):
        with suppress(UsageError):  # Someone's own options, which `run` will report.
            flags = Namespace(profile=wrapped.option("--profile"), set=wrapped.values("--set"))
            yield policy_of([overrides.from_flags(flags)])


def _print_summary(plans: list[Plan], changed: list[KnownClient], args: Namespace) -> None:
    if not plans:
        say("No client's file was found. If one is elsewhere, name the client, and the file with --file.")
        return
    if not args.file:
        _mention_projects(plans, "unwrap" if args.undo else "wrap")
    if not args.undo:
        if any(step is wrapping.REMOTE_SKIPPED for plan in plans for _, step in plan.steps):
            say("To wrap remote servers too, add --remote.")
        if MADE_FOR.get(args.profile, plans[0].client) is not plans[0].client:
            say(f"Profile {args.profile} relies on what {MADE_FOR[args.profile].title} does with a result.")

    if not changed:
        say("Nothing to change.")
    elif args.dry_run:
        untried = ", and no server was tried" if not args.undo and args.remote else ""
        say(f"Dry run: nothing was written{untried}.")
    else:
        if titles := [client.title for client in changed if not client.overwrites]:
            say(f"Restart {', '.join(titles)} to use the change.")
        for client in (client for client in changed if client.overwrites):
            say(
                f"While it runs, {client.title} can overwrite its file. If it is running, "
                "quit it and repeat this command. Then start it."
            )


def _mention_projects(plans: list[Plan], verb: str) -> None:
    seen = {plan.file.path.resolve() for plan in plans}
    for plan in plans:
        project = plan.client.project_file
        if project and os.path.isfile(project) and Path(project).resolve() not in seen:
            seen.add(Path(project).resolve())
            say(f"Skipped this project's {project}. To edit it: {verb} {plan.client_name} --file {project}")
