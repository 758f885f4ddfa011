"""The settings in force, for the process and for each server."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache

import msgspec

from mcp_media_gateway.config import profiles
from mcp_media_gateway.config.layout import part
from mcp_media_gateway.config.secrets import Secrets
from mcp_media_gateway.config.settings import Auth, Capacity, Connection, Http, Log, Policy, Store
from mcp_media_gateway.config.tables import Table, merge
from mcp_media_gateway.errors import UsageError


def policy_of(layers: Sequence[Table], tools: Sequence[str] = ()) -> Policy:
    """Merge the profile, then each layer followed by its tables for these tool patterns."""
    tables = []
    for layer in layers:
        tables.append(part(layer, Policy))
        tables += [layer["tools"][tool] for tool in tools if tool in layer.get("tools", ())]
    written = merge(*tables)
    return msgspec.convert(merge(profiles.settings(written.get("profile", "default")), written), Policy)


def program_name(connection: Connection) -> str:
    """Return a name that is safe to show. A command line written as one word may hold a key."""
    command = connection.command or ""
    path = command if os.path.isdir(os.path.dirname(command)) else command.strip().partition(" ")[0]
    return os.path.basename(path).partition(" ")[0]


class Server:
    """One server's settings.

    `layers` are validated tables of policy settings and `tools`, from the weakest to the strongest.
    """

    def __init__(
        self, name: str, connection: Connection, layers: Sequence[Table] = (), secrets: Secrets | None = None
    ) -> None:
        self.name = name
        self.connection = connection
        self.policy = policy_of(layers)
        self._secrets = secrets or Secrets()
        self._policy_of = lru_cache(maxsize=256)(lambda patterns: policy_of(layers, patterns))
        patterns = dict.fromkeys(pattern for layer in layers for pattern in layer.get("tools", ()))
        self.tool_policies: dict[str, Policy] = {pattern: self._policy_of((pattern,)) for pattern in patterns}
        self.policies = (self.policy, *self.tool_policies.values())
        self.hides_tools = any(policy.hidden for policy in self.policies)

    def adopt(self, newer: "Server") -> bool:
        """Take the newer settings in place, so that open conversations get them.

        Return whether policies differ.
        """
        differs = (self.policies, list(self.tool_policies)) != (newer.policies, list(newer.tool_policies))
        vars(self).update(vars(newer))
        return differs

    def policy_for(self, tool: str | None) -> Policy:
        """Every matching glob applies, in the order written, and then the exact name."""
        if tool is None or not self.tool_policies:
            return self.policy
        matches = [glob for glob in self.tool_policies if glob != tool and fnmatchcase(tool, glob)]
        if tool in self.tool_policies:
            matches.append(tool)
        return self._policy_of(tuple(matches)) if matches else self.policy

    def environment(self) -> dict[str, str]:
        """Return the server's environment: the gateway's without its secrets, plus the server's `env`."""
        own = self.connection.env
        if os.name == "nt":  # os.environ is in upper case there, and Path must replace PATH.
            own = {name.upper(): value for name, value in own.items()}
        return self._secrets.remove(os.environ) | own


@dataclass(frozen=True, repr=False)
class Config:
    servers: dict[str, Server] = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)
    store: Store = field(default_factory=Store)
    capacity: Capacity = field(default_factory=Capacity)
    http: Http = field(default_factory=Http)
    auth: Auth = field(default_factory=Auth)
    log: Log = field(default_factory=Log)
    path: str | None = None
    """The file that it was read from."""

    @property
    def needs_store(self) -> bool:
        policies = (policy for server in self.servers.values() for policy in server.policies)
        return any(policy.may_store and policy.mode == "enforce" for policy in policies)

    @property
    def merged(self) -> list[Server]:
        """The servers behind the one endpoint for all. A forward_auth server's token must reach no other."""
        return [server for server in self.servers.values() if not server.connection.forward_auth]

    def only_server(self) -> Server:
        if not self.servers:
            raise UsageError("no server given: add -- COMMAND, a URL, or --config FILE with a server in it")
        if len(self.servers) > 1:
            raise UsageError(f"name one of the servers: {', '.join(self.servers)}")
        return next(iter(self.servers.values()))
