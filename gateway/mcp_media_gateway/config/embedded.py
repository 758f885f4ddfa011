"""The settings of a gateway inside a Python program, where arguments take the place of flags."""

import os
from collections.abc import Mapping

from mcp_media_gateway.config import loading, overrides, reading, secrets, variables
from mcp_media_gateway.config.files import ConfigFile
from mcp_media_gateway.config.layout import PROCESS_SECTIONS, override_layout, part
from mcp_media_gateway.config.model import Config, Server, policy_of
from mcp_media_gateway.config.settings import Connection
from mcp_media_gateway.config.tables import Table, dotted, merge, nest
from mcp_media_gateway.config.validation import Validator
from mcp_media_gateway.errors import UsageError

Settings = Mapping[str, object]

_HTTP_SETTINGS = ("headers", "transport", "oauth")
_NOTHING_INHERITED = secrets.Secrets(names=frozenset("*"))


class EmbeddedConfig:
    """The file, then the environment, then the arguments. The program names the servers."""

    def __init__(self, path: str | None, settings: Settings) -> None:
        path = path or os.environ.get(overrides.CONFIG_VARIABLE)
        file = reading.read(path) if path else ConfigFile()
        environment = overrides.from_environment(file.servers, ignored=variables.referenced(file.table))
        given = _validated(settings)
        self._layers = file.validate([]), environment, given
        merged = merge(*self._layers)
        # Shared by all servers, a header or a folder would reach one that it was not meant for.
        for_one_server = [*part(merged, Connection), *(given.keys() & {"servers"})]
        if loading.grants_files(merged):
            for_one_server.append("files.folders")
        if for_one_server:
            raise UsageError(f"{for_one_server[0]}: give what is for one server to wrap()")
        self.config = Config(policy=policy_of(self._layers), path=path, **loading.process_sections(merged))

    def server(self, name: str | None, address: Table, settings: Settings) -> Server:
        """`address` holds a URL, or a command with its whole environment, or nothing for an SDK transport."""
        own = _validated(settings)
        for key in own:
            if key in PROCESS_SECTIONS or key == "servers":
                raise UsageError(f"{key} is not for one server: give it to Gateway()")
        for key in part(own, Connection):
            if key not in _HTTP_SETTINGS or "url" not in address:
                raise UsageError(
                    f"{key}: wrap() takes only {', '.join(_HTTP_SETTINGS)}, and only with a URL;"
                    " the server itself says the rest of how to reach it"
                )
        connection = loading.connection_of([own, _validated(address) if "url" in address else address])
        if address and (problem := loading.connection_problem(connection, self.config.auth)):
            raise UsageError(problem)
        name = name or loading.short_name(connection)
        return Server(name, connection, [*self._layers, own], _NOTHING_INHERITED)


def _validated(settings: Settings) -> Table:
    table = merge(*(nest(tuple(key.split(".")), _as_in_a_file(value)) for key, value in settings.items()))
    return Validator(override_layout(), dotted).validate(table)


def _as_in_a_file(value: object) -> object:
    match value:
        case Mapping():
            return {key: _as_in_a_file(item) for key, item in value.items()}
        case list() | tuple():
            return [_as_in_a_file(item) for item in value]
        case os.PathLike():
            return os.fspath(value)
    return value
