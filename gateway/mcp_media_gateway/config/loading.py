"""Chooses the servers, merges the file, the environment and the flags, and checks what spans settings."""

import os
import re
from argparse import Namespace
from typing import Any
from urllib.parse import urlsplit

import msgspec

from mcp_media_gateway.config import overrides, reading, secrets, string_kinds, variables
from mcp_media_gateway.config.files import ConfigFile
from mcp_media_gateway.config.layout import PROCESS_SECTIONS, part
from mcp_media_gateway.config.model import Config, Server, policy_of, program_name
from mcp_media_gateway.config.settings import Auth, Connection
from mcp_media_gateway.config.suggestions import suggest
from mcp_media_gateway.config.tables import Table, dotted, merge
from mcp_media_gateway.errors import UsageError


def load(args: Namespace) -> Config:
    """Load the settings from the file, the environment and `args`.

    It reads whichever of config, profile, set, header, host, port, target, command and name `args` has.
    With `args.policy_only`, the file's servers are left out, so their variables need not be set.
    """
    args = _with_variables(args)
    path = getattr(args, "config", None) or os.environ.get(overrides.CONFIG_VARIABLE)
    file = reading.read(path) if path else ConfigFile()
    environment = overrides.from_environment(file.servers, ignored=variables.referenced(file.table))
    flags = overrides.from_flags(args)

    target = getattr(args, "target", None)
    wanted = None if target is None or "://" in target else target
    if wanted is not None or _has_address(flags):
        environment = {
            key: value for key, value in environment.items() if key not in ("command", "args", "url")
        }
    overridden = merge(environment, flags)
    ad_hoc = wanted is None and _has_address(overridden)
    names = _choose(file, overridden.get("servers", {}), wanted)
    if ad_hoc or getattr(args, "policy_only", False):
        names = []
    if len(names) > 1 and (misplaced := next(iter(part(overridden, Connection)), None)):
        raise UsageError(f"{misplaced} is for one server: name the server, or set servers.NAME.{misplaced}")
    if len(names) > 1 and _given_name(args):
        raise UsageError("--name is for one server, and there are several")

    sources = file.validate(names), environment, flags
    merged = merge(*sources)
    if len(file.servers.keys() | merged.get("servers", {}).keys()) > 1 and grants_files(merged):
        raise UsageError(
            "files.folders is for one server, and there are several: set servers.NAME.files.folders"
        )
    process = process_sections(merged)
    if problem := _auth_problem(process["auth"]):
        raise UsageError(f"auth: {problem}")

    def server(name: str | None) -> Server:
        layers = [layer for source in sources for layer in (source, source.get("servers", {}).get(name, {}))]
        connection = connection_of(layers)
        if problem := connection_problem(connection, process["auth"]):
            key = ("servers", name or "")
            place = "the server" if name is None else file.place(key) if name in file.servers else dotted(key)
            raise UsageError(f"{place}: {problem}")
        hidden = secrets.secrets_for(name, file, process["store"], process["auth"], process["log"])
        return Server(_given_name(args) or name or short_name(connection), connection, layers, hidden)

    servers = [server(None)] if ad_hoc else [server(name) for name in names]
    return Config({server.name: server for server in servers}, policy_of(sources), path=path, **process)


def process_sections(table: Table) -> dict[str, Any]:
    return {name: msgspec.convert(table.get(name, {}), kind) for name, kind in PROCESS_SECTIONS.items()}


def _with_variables(args: Namespace) -> Namespace:
    """Return `args` with --url-from, --header-from and --token-from replaced by their values."""

    def value(flag: str, variable: str) -> str:
        if variable not in os.environ:
            # Unless it looks like a variable's name, what was typed may be the secret itself.
            shown = (
                variable if re.fullmatch(r"[A-Z][A-Z\d]*(_[A-Z\d]*)+|[A-Z]+", variable) else "of that name"
            )
            raise UsageError(f"{flag}: no variable {shown} is set")
        return os.environ[variable]

    given = dict(vars(args))
    headers = given["header"] = list(given.get("header") or ())
    for pair in given.get("header_from") or ():
        name, equals, variable = pair.partition("=")
        if not equals:
            raise UsageError("--header-from: expected NAME=VARIABLE")
        headers.append(f"{name}: {value('--header-from', variable)}")
    if variable := given.get("token_from"):
        headers.append(f"Authorization: Bearer {value('--token-from', variable)}")
    if variable := given.get("url_from"):
        if given.get("target") or given.get("command"):
            raise UsageError("--url-from names the server, so give no other")
        given["target"] = value("--url-from", variable)
        if "://" not in given["target"]:
            raise UsageError(f"--url-from: {variable} holds no URL")
    return Namespace(**given)


def _given_name(args: Namespace) -> str | None:
    try:
        return None if (name := getattr(args, "name", None)) is None else string_kinds.server_name(name)
    except ValueError as error:
        raise UsageError(f"--name: {error}") from None


def grants_files(table: Table) -> bool:
    """Whether the table sets files.folders at its top level, where it would apply to every server."""
    return any(each.get("files", {}).get("folders") for each in (table, *table.get("tools", {}).values()))


def _has_address(table: Table) -> bool:
    return "command" in table or "url" in table


def _choose(file: ConfigFile, overridden: Table, wanted: str | None) -> list[str]:
    known = list(file.servers | {name: table for name, table in overridden.items() if _has_address(table)})
    for name in overridden:
        if name not in known:
            hint = suggest(name, known) if known else "give it a command or a url"
            raise UsageError(f"{dotted(('servers', name))}: no such server; {hint}")
    if wanted is None:
        return [name for name in known if name not in file.disabled]
    if wanted not in known:
        # What was typed may be a URL or a command line with a key in it.
        shown = re.sub(r"[\s?=].*|^.*@", "...", wanted)
        hint = (
            suggest(wanted, known) if known else "a command goes after --, and a URL starts with http(s)://"
        )
        raise UsageError(f'no server named "{shown}"; {hint}')
    return [wanted]


def connection_of(layers: list[Table]) -> Connection:
    table = merge(*(part(layer, Connection) for layer in layers))
    headers = (header for layer in layers for header in layer.get("headers", {}).items())
    table["headers"] = dict({name.lower(): (name, value) for name, value in headers}.values())
    return msgspec.convert(table, Connection)


def short_name(connection: Connection) -> str:
    if connection.url:
        return urlsplit(connection.url).hostname or "server"
    program = program_name(connection)
    return re.sub(r"(?i)\.(exe|cmd|bat)$", "", program) if re.fullmatch(r"\w[\w.+-]*", program) else "server"


def _auth_problem(auth: Auth) -> str | None:
    jwt = {"issuer": auth.issuer, "audience": auth.audience, "jwks_url": auth.jwks_url}
    if auth.none and (auth.is_on or any(jwt.values())):
        return "none = true cannot be combined with tokens, callers, issuer, audience or jwks_url"
    if any(value is not None for value in jwt.values()) and not all(jwt.values()):
        return f"JWTs need issuer, audience and jwks_url; add {_missing(jwt)}"
    if auth.scopes and not auth.issuer:
        return "scopes are checked only in JWTs; add issuer, audience and jwks_url"
    taken = set(auth.tokens)
    for name, tokens in auth.callers.items():
        if not taken.isdisjoint(tokens):
            return f"{dotted(('callers', name))} has a token that another caller has too"
        taken.update(tokens)
    return None


def connection_problem(connection: Connection, auth: Auth) -> str | None:
    if bool(connection.command) == bool(connection.url):
        return "set command or url, not both" if connection.url else "needs a command or a url"
    needed, others = (
        ("url", ("headers", "transport", "oauth", "forward_auth"))
        if connection.command
        else ("command", ("args", "env", "cwd"))
    )
    for name in others:
        if getattr(connection, name) != getattr(Connection(), name):
            return f"{name} works only with a {needed}"
    if connection.forward_auth and auth.is_on:
        return "forward_auth cannot be combined with auth.tokens, auth.callers or auth.issuer"
    if connection.forward_auth and connection.oauth:
        return "forward_auth cannot be combined with oauth"
    if (oauth := connection.oauth) and oauth.grant == "client_credentials":
        credentials = {
            f"oauth.{key}": getattr(oauth, key) for key in ("issuer", "client_id", "client_secret")
        }
        if not all(credentials.values()):
            return f"the client_credentials grant needs {_missing(credentials)}"
    return None


def _missing(settings: dict[str, str | None]) -> str:
    return " and ".join(name for name, value in settings.items() if not value)
