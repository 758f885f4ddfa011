"""The servers in a client's file."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from mcp_media_gateway.client_files.document import Key


class Entry(NamedTuple):
    name: str
    key: Key
    """The key of the table that holds its command or URL."""
    value: dict[str, Any]
    disabled: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} in {self.key[1]}" if self.key[0] == "projects" else self.name

    @property
    def plain_name(self) -> str:
        """A name that no client expands, and that is not taken for an option."""
        return re.sub(r"[^\w.-]+", "-", self.name).strip(".-") or "server"


def find(document: dict[str, Any], tables: Collection[Key]) -> list[Entry]:
    """`tables` are where the servers are. A * stands for every key."""
    found = []
    for table in tables:
        for key, value in _walk(document, (*table, "*")):
            if key in tables and not isinstance(value.get("type"), str):
                continue  # opencode's `mcp.servers` is a table of servers, unless one has that name
            disabled = value.get("disabled") is True or value.get("enabled") is False
            if isinstance(inner := value.get("transport"), dict):  # as Cline writes it
                found.append(Entry(key[-1], (*key, "transport"), inner, disabled))
            else:
                found.append(Entry(key[-1], key, value, disabled))
    return found


def _walk(table: object, pattern: Key, key: Key = ()) -> Iterator[tuple[Key, dict[str, Any]]]:
    if not isinstance(table, dict):
        return
    if not pattern:
        yield key, table
        return
    for name in table if pattern[0] == "*" else pattern[:1]:
        yield from _walk(table.get(name), pattern[1:], (*key, name))


def command_line(entry: dict[str, Any], one_array: bool = False) -> list[str] | None:
    """An entry's command and arguments, if it has a well-formed one."""
    match entry.get("command"), entry.get("args", []):
        case [str(command), *args], [] if one_array and command and "args" not in entry:
            return [command, *map(str, args)]
        case str(command), list(args) if command and not one_array:
            return [command, *map(str, args)]
    return None
