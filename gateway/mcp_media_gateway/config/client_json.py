"""The servers in a client's JSON file, translated into our own settings."""

import json
import os
import re

from mcp_media_gateway.client_files import entries, prefix
from mcp_media_gateway.client_files.jsonc import JsonDocument
from mcp_media_gateway.config.files import ConfigFile
from mcp_media_gateway.config.overrides import CONFIG_VARIABLE
from mcp_media_gateway.config.settings import Connection, OAuth, Policy
from mcp_media_gateway.config.suggestions import closest
from mcp_media_gateway.config.tables import Table
from mcp_media_gateway.errors import UsageError

_GATEWAY_KEYS = {*Connection.__struct_fields__, *Policy.__struct_fields__, "tools"}
_RENAMED = {
    "environment": "env",
    "serverUrl": "url",
    "httpUrl": "url",
    "clientId": "client_id",
    "clientSecret": "client_secret",
}
_TRANSPORTS = {"stdio": "auto", "local": "auto", "remote": "auto", "streamablehttp": "http"}
# Clients add keys of their own all the time, so unknown ones are dropped. Dropping these would change
# how the server starts: they are kept so that validation refuses them, as is a misspelt essential key.
_UNSUPPORTED = {"envFile", "headersHelper"}
_ESSENTIAL = ("command", "args", "env", "cwd", "url", "headers", "profile")
_CLIENT_KEYS = {
    "type",
    "disabled",
    "enabled",
    "timeout",
    "trust",
    "autoApprove",
    "alwaysAllow",
    "description",
}
_PROJECT_FOLDERS = (".vscode", ".cursor", ".gemini", ".zed")
_TABLES = ("mcpServers", "servers", "context_servers", "mcp")


def translate(path: str, location: str, text: str) -> ConfigFile:
    document = JsonDocument(path, text).value
    key = next((key for key in _TABLES if key in document), None)
    if key is None or not isinstance(document[key], dict):
        raise UsageError(f'{path}: expected an object of servers under "mcpServers" or "servers"')
    folder = os.path.dirname(location)
    parent, folder_name = os.path.split(folder)
    workspace = parent if folder_name in _PROJECT_FOLDERS else folder
    placeholders = {
        "workspaceFolder": workspace,
        "workspaceFolderBasename": os.path.basename(workspace),
        "userHome": os.path.expanduser("~"),
        "pathSeparator": os.sep,
        "/": os.sep,
    }

    def fill(value: object) -> object:
        if isinstance(value, dict):
            return {name: fill(item) for name, item in value.items() if item is not None}
        if isinstance(value, list):
            return [fill(item) for item in value]
        if not isinstance(value, str):
            return value
        if folder_name == ".gemini":  # Gemini CLI also expands a bare $VAR.
            value = re.sub(r"\$([A-Za-z_]\w*)", r"${\1}", value)
        if key == "mcp":  # opencode's placeholders have no $.
            value = re.sub(r"(?<!\$)\{(?=env:|file:)", "${", value)
        return re.sub(r"\$\{([\w/]+)\}", lambda match: placeholders.get(match[1], match[0]), value)

    servers, disabled = {}, set()
    for name, written in document[key].items():
        if not isinstance(written, dict):
            raise UsageError(f"{path}: {key}.{name}: expected an object")
    # Zed's extensions and opencode's switches are entries that say nothing of how to reach a server.
    has_others = key in ("context_servers", "mcp")
    tables = [(key,), (key, "servers")] if key == "mcp" else [(key,)]
    for entry in entries.find({key: fill(document[key])}, tables):
        if entry.disabled:
            disabled.add(entry.name)
        server = _server(entry.value, one_array=key == "mcp")
        if not _may_loop(server) and (not has_others or server.keys() & {"command", "url"}):
            servers[entry.name] = server
    return ConfigFile(path, {"servers": servers}, workspace, key, frozenset(disabled))


def _server(entry: Table, one_array: bool) -> Table:
    if one_array and (words := entries.command_line(entry, one_array)):
        entry = entry | {"command": words[0], "args": words[1:]}
    entry = {_RENAMED.get(key, key): value for key, value in entry.items()}
    server = {key: value for key, value in entry.items() if _is_kept(key)}
    if not isinstance(server.get("tools", {}), dict):  # a client's list of allowed tools
        del server["tools"]
    if isinstance(kind := entry.get("type", entry.get("transport")), str):
        server["transport"] = _TRANSPORTS.get(re.sub("[-_]", "", kind.lower()), kind.lower())
    if isinstance(oauth := server.pop("oauth", None), dict) and oauth.get("enabled") is not False:
        oauth = {_RENAMED.get(key, key): value for key, value in oauth.items()}
        server["oauth"] = {key: value for key, value in oauth.items() if key in OAuth.__struct_fields__}
    if "command" not in server:
        server.pop("env", None)
    elif isinstance(env := server.get("env"), dict):
        server["env"] = {k: json.dumps(v) if isinstance(v, bool | float) else v for k, v in env.items()}
    # With further options, the entry's own gateway runs and applies them.
    wrapped = prefix.parse(entries.command_line(server) or [])
    if wrapped and wrapped.command and set(wrapped.options[::2]) - {"--name"} == {"--profile"}:
        command, *args = wrapped.command
        server = {"profile": wrapped.option("--profile")} | server | {"command": command, "args": args}
    return server


def _is_kept(key: str) -> bool:
    if key in _GATEWAY_KEYS or key in _UNSUPPORTED:
        return True
    return key not in _CLIENT_KEYS and closest(key, _ESSENTIAL, cutoff=0.75) is not None


def _may_loop(server: Table) -> bool:
    """Whether the entry is a gateway that takes its servers from a config file, perhaps this one."""
    words = entries.command_line(server) or []
    configured = CONFIG_VARIABLE in str(server.get("env")) or any(w.startswith("--config") for w in words)
    return configured and prefix.runs_gateway(words) and "--" not in words
