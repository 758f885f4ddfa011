"""The settings above a file: MCP_MEDIA_GATEWAY_* variables, and above them flags."""

import os
import re
from argparse import Namespace
from collections.abc import Callable, Collection
from contextlib import suppress

from mcp_media_gateway.config.layout import override_layout
from mcp_media_gateway.config.tables import Key, Table, dotted, merge, nest
from mcp_media_gateway.config.validation import UntypedText, Validator, toml_value
from mcp_media_gateway.errors import UsageError

PREFIX = "MCP_MEDIA_GATEWAY_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"

# Kubernetes sets these in every pod for a Service whose name starts like ours.
_SERVICE_LINK = r"(\w+_)?(SERVICE_HOST=|SERVICE_PORT\w*=|PORT_\d+_[A-Z]+\w*=|PORT=(tcp|udp|sctp)://)"
_KEY_PART = r""""([^"]*)"|'([^']*)'|([^."'\s]+)"""


def from_environment(servers: Collection[str], ignored: Collection[str]) -> Table:
    table: Table = {}
    for variable, text in sorted(os.environ.items()):
        if not variable.startswith(PREFIX) or variable == CONFIG_VARIABLE or variable in ignored:
            continue
        name = variable.removeprefix(PREFIX)
        if not text and not name.startswith(("AUTH__TOKENS", "AUTH__CALLERS")):
            continue
        if name == "COMMAND":
            command, *args = _words(variable, text)
            args += table.get("args", [])  # ARGS sorts first
            table = merge(table, _validated({"command": command, "args": args}, variable))
        elif not re.match(_SERVICE_LINK, f"{name}={text}"):
            setting = nest(_variable_key(name, servers), UntypedText(text))
            table = merge(table, _validated(setting, variable, _as_variable))
    return table


def from_flags(args: Namespace) -> Table:
    given = vars(args)
    tables = [_assignment(text) for text in given.get("set") or ()]
    for header in given.get("header") or ():
        name, colon, value = header.partition(":")
        if not colon:
            raise UsageError("--header: expected 'Name: value'")
        tables.append(_validated({"headers": {name.strip(): value}}, "--header"))
    for key in ("profile",), ("http", "host"), ("http", "port"):
        if (text := given.get(key[-1])) is not None:
            tables.append(_validated(nest(key, UntypedText(text)), f"--{key[-1]}"))
    if "://" in (given.get("target") or ""):
        tables.append(_validated({"url": args.target}, "the server's address"))
    if command := given.get("command"):
        tables.append({"command": command[0], "args": command[1:]})
    return merge(*tables)


def _validated(table: Table, place: str, format_key: Callable[[Key], str] = dotted) -> Table:
    return Validator(override_layout(), lambda _: place, format_key=format_key).validate(table)


def _assignment(text: str) -> Table:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not re.fullmatch(rf"(?:{_KEY_PART})(?:\.(?:{_KEY_PART}))*", name):
        raise UsageError("--set: expected KEY=VALUE, such as images.max_edge=2000")
    if value.startswith(("'", '"')):
        with suppress(ValueError):
            value = str(toml_value(value))
    key = tuple("".join(groups) for groups in re.findall(_KEY_PART, name))
    validator = Validator(override_layout(), lambda key: f"--set {dotted(key)}")
    return validator.validate(nest(key, UntypedText(value)))


def _variable_key(name: str, servers: Collection[str]) -> Key:
    """Return a variable's setting: HTTP__PORT is http.port.

    Names that the user chose get back the case and punctuation that a variable's name cannot hold.
    """
    key: list[str] = []
    for word in name.split("__"):
        if key == ["servers"]:
            alike = (server for server in servers if re.sub(r"\W", "_", server).upper() == word.upper())
            key.append(next(alike, word.lower()))
        elif (table := key[2:] if key[:1] == ["servers"] else key) == ["env"]:
            key.append(word)
        elif table == ["headers"]:
            key.append(word.replace("_", "-").title())
        else:
            key.append(word if table == ["tools"] and not word.isupper() else word.lower())
    return tuple(key)


def _as_variable(key: Key) -> str:
    return PREFIX + "__".join(key).upper()


def _words(variable: str, text: str) -> list[object]:
    """A command line, split as a shell would or given as a list."""
    import shlex

    try:
        if text.lstrip().startswith("["):
            words = toml_value(text)
        else:
            words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        raise UsageError(f"{variable}: {str(error)[:1].lower()}{str(error)[1:]}") from None
    return words if isinstance(words, list) and words else [""]
