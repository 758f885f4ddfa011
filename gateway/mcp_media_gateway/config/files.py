"""A config file as it was written."""

from dataclasses import dataclass, field

from mcp_media_gateway.config import variables
from mcp_media_gateway.config.layout import file_layout
from mcp_media_gateway.config.tables import Key, Table, dotted
from mcp_media_gateway.config.validation import Validator


@dataclass
class ConfigFile:
    path: str = ""
    table: Table = field(default_factory=dict)
    """As written: neither expanded nor validated."""
    folder: str = ""
    client_key: str | None = None
    """What a client's JSON calls its table of servers."""
    disabled: frozenset[str] = frozenset()
    """Servers that are used only when asked for by name."""

    @property
    def servers(self) -> Table:
        servers = self.table.get("servers")
        return servers if isinstance(servers, dict) else {}

    def place(self, key: Key) -> str:
        return f"{self.path}: {dotted((self.client_key or key[0], *key[1:]))}"

    def validate(self, chosen: list[str]) -> Table:
        """Validate the file, expanding the variables of the `chosen` servers.

        Other servers are checked too, but their variables need not be set. In a client's file they are
        skipped.
        """
        if not self.table:
            return {}
        servers = {
            name: server if name in chosen else _without_variables(server)
            for name, server in self.servers.items()
            if name in chosen or not self.client_key
        }
        table = self.table | {"servers": servers} if self.servers else self.table
        return Validator(file_layout(), self.place, folder=self.folder, expand=True).validate(table)


def _without_variables(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {
        name: _without_variables(item)
        for name, item in value.items()
        if isinstance(item, dict) or not variables.referenced(item)
    }
