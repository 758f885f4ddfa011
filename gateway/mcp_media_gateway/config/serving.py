"""What `serve` demands of its settings, at the start and at each reload."""

from dataclasses import replace
from urllib.parse import urlsplit

from msgspec import structs

from mcp_media_gateway.config.model import Config, Server
from mcp_media_gateway.errors import UsageError

# The socket, the store, the workers and the exporter are built from these. None means the whole section.
_NEEDS_RESTART = {"store": None, "capacity": None, "http": ("host", "port", "admin_port"), "log": ("traces",)}


def check(config: Config, *, is_local: bool) -> None:
    auth, servers = config.auth, list(config.servers.values()) or [config.only_server()]
    all_forward_auth = not config.merged
    if not (auth.is_on or auth.none or is_local or all_forward_auth):
        raise UsageError(
            f"{config.http.host} is open to other machines, so say in [auth] who gets in: "
            "set auth.tokens or auth.callers, or auth.issuer with audience and jwks_url, or auth.none = true"
        )
    for server in servers:
        if problem := _cannot_be_served(server) or _shares_folders(server, config, is_local):
            raise UsageError(f'server "{server.name}": {problem}')


def _cannot_be_served(server: Server) -> str | None:
    connection = server.connection
    if connection.oauth and connection.oauth.grant == "browser":
        return "browser login works only with run; use client_credentials"
    if connection.forward_auth and connection.transport == "sse":
        return 'forward_auth needs Streamable HTTP, not transport = "sse"'
    has_own = (
        "authorization" in map(str.lower, connection.headers) or "@" in urlsplit(connection.url or "").netloc
    )
    if connection.forward_auth and has_own:  # they would replace the client's token, and so let anyone in
        return "forward_auth cannot be combined with an Authorization header or a password in the URL"
    return None


def _shares_folders(server: Server, config: Config, is_local: bool) -> str | None:
    auth = config.auth
    is_public = not is_local or config.http.public_url or config.http.allowed_hosts
    causes = {
        "auth.tokens and auth.callers name several": len(set(auth.tokens)) + len(auth.callers) > 1,
        "auth.issuer lets several in": auth.issuer,
        "forward_auth lets several in": server.connection.forward_auth,
        "anyone can reach this address": is_public and not auth.is_on,
    }
    cause = next(filter(causes.get, causes), None)
    if cause and any(policy.files.folders for policy in server.policies):
        return f"files.folders is for one caller, and {cause}"
    return None


def after_reload(running: Config, read: Config) -> tuple[Config, list[str]]:
    """Return the settings to continue with, and the names of those that need a restart."""
    if running.auth.is_on and not (read.auth.is_on or read.auth.none):
        raise UsageError("no token and no issuer is left, which would let anyone in: set auth.none = true")
    waiting = []
    for section, fixed in _NEEDS_RESTART.items():
        old, new = getattr(running, section), getattr(read, section)
        kept = {name: getattr(old, name) for name in fixed or old.__struct_fields__}
        waiting += [f"{section}.{name}" for name in kept if kept[name] != getattr(new, name)]
        read = replace(read, **{section: structs.replace(new, **kept)})
    return read, waiting
