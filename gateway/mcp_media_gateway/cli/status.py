"""`status`: what is wrapped, what is broken and what mends it, the store's size, and the features."""

import json
import os
import shlex
import subprocess
from argparse import Namespace
from pathlib import Path
from typing import Any

from mcp_media_gateway import PROGRAM, __version__, config, speech_model
from mcp_media_gateway.cli import features, store
from mcp_media_gateway.cli.output import row, say
from mcp_media_gateway.client_files import backups, health
from mcp_media_gateway.client_files.known_clients import CLIENTS, files_found, project_files_found
from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.store import Store, Summary, open_store
from mcp_media_gateway.system import sandbox

Report = dict[str, Any]


def main(args: Namespace) -> int:
    settings = config.load(args)
    report = {
        "version": __version__,
        "clients": [
            *(_client(name, path) for name, path in files_found()),
            *(_client(name, path, is_project_file=True) for name, path in project_files_found()),
        ],
        "old_backups": _old_backups(),
        "store": _store(settings),
        "workers": _workers(settings),
        "features": {name: _feature(name, settings) for name in features.FEATURES},
    }
    if args.json:
        print(json.dumps(report, indent=2))
    else:
        _show(report)
    return 0


def _client(name: str, path: Path, *, is_project_file: bool = False) -> Report:
    file_option = ["--file", str(path)] if is_project_file else []
    client = CLIENTS[name]
    servers: list[Report] = []
    report: Report = {"client": name, "file": str(path), "error": None, "servers": servers}
    try:
        entries = client.servers_in(path)
    except UsageError as error:
        return report | {"error": str(error).removeprefix(f"{path}: ")}
    for entry in entries:
        found = health.examine(client, entry, is_trusted=not is_project_file)
        if found.state == "wrapped":
            found = health.examine_server(client, entry) or found
        state, detail, options = found
        fix = None if options is None else [PROGRAM, "wrap", name, *file_option, *options]
        if fix and state != "unwrapped":  # Others may have been left unwrapped on purpose.
            fix += [f"--only={entry.name}"] if entry.name.startswith("-") else ["--only", entry.name]
        command = fix and (subprocess.list2cmdline if os.name == "nt" else shlex.join)(fix)
        servers.append({"name": entry.label, "state": state, "detail": detail, "mend": command})
    return report


def _old_backups() -> list[str]:
    files = [file for client in CLIENTS.values() for file in client.files()]
    files += [Path(client.project_file) for client in CLIENTS.values() if client.project_file]
    return sorted({str(backup) for file in files for backup in backups.left_beside(file)})


def _store(settings: config.Config) -> Report:
    try:
        summary = store.ask(open_store(settings.store), Store.summary)
    except UsageError as error:
        return {"objects": None, "bytes": None, "error": str(error)}
    return {"objects": summary.objects, "bytes": summary.size, "error": None}


def _workers(settings: config.Config) -> Report:
    cause = (
        sandbox.why_unavailable() if settings.capacity.confine_workers else "capacity.confine_workers is off"
    )
    return {"confined": not cause, "cause": cause}


def _feature(name: str, settings: config.Config) -> Report:
    feature = features.FEATURES[name]
    note = "" if feature.is_available else features.remedy(name)
    if name == "speech" and not note and not speech_model.folder(settings.policy.speech.model):
        note = "its model is not downloaded yet"
    return {"available": feature.is_available, "extra": feature.is_extra, "note": note}


def _show(report: Report) -> None:
    say(f"{PROGRAM} {report['version']}")
    for client in report["clients"]:
        say("")
        say(f"{CLIENTS[client['client']].title}: {client['file']}", indent=2)
        for server in client["servers"]:
            row(server["state"], server["name"], server["detail"])
        if client["error"]:
            row("unreadable", client["error"])
        elif not client["servers"]:
            say("  no servers")
        for command in dict.fromkeys(filter(None, (server["mend"] for server in client["servers"]))):
            row("run", command)
    if not report["clients"]:
        say("No client's file was found.")
    if report["old_backups"]:
        say("")
        say("An earlier version left these backups, which may hold keys. Delete them, and commit none.")
        for path in report["old_backups"]:
            row("backup", path)

    summary = report["store"]
    say("")
    say(
        summary["error"]
        or f"The store holds {store.describe(Summary(summary['objects'], summary['bytes']))}."
    )
    cause = report["workers"]["cause"]
    say(f"Workers are not confined: {cause}." if cause else "Workers are confined.")
    say("")
    say("Features")
    for name, feature in report["features"].items():
        subject = f"{name}: {features.FEATURES[name].purpose}"
        row("available" if feature["available"] else "missing", subject, feature["note"])
