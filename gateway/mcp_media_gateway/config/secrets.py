"""Which of the gateway's environment variables a child process must not inherit."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatch

from mcp_media_gateway.config.files import ConfigFile
from mcp_media_gateway.config.overrides import PREFIX
from mcp_media_gateway.config.settings import Auth, Log, Store
from mcp_media_gateway.config.variables import referenced

# Programs need these to run at all, so using one in a file does not make it a secret.
_COMMON_VARIABLES = (
    *("HOME", "PATH", "PWD", "USER", "LOGNAME", "SHELL", "TERM", "HOSTNAME", "DISPLAY", "TZ", "LANG", "LC_*"),
    *("TMP", "TEMP", "TMPDIR", "XDG_*", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_*"),
    *("USERNAME", "USERPROFILE", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA"),
    *("PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "WINDIR", "COMSPEC", "PATHEXT"),
)


@dataclass(frozen=True, repr=False)
class Secrets:
    names: frozenset[str] = frozenset({f"{PREFIX}*"})
    """Names or globs."""
    values: frozenset[str] = frozenset()

    def remove(self, environment: Mapping[str, str]) -> dict[str, str]:
        # fnmatch ignores case on Windows, as its environment does.
        return {
            name: value
            for name, value in environment.items()
            if value.strip() not in self.values and not any(fnmatch(name, secret) for secret in self.names)
        }


def secrets_for(server: str | None, file: ConfigFile, store: Store, auth: Auth, log: Log) -> Secrets:
    """Return what to keep from a server, named as in the file, or None if a flag or variable gave it."""
    used = referenced([file.table.get("auth"), file.table.get("store")])
    for name, table in file.servers.items():
        keys = ("url", "headers", "oauth") if name == server else ("url", "headers", "oauth", "env")
        used |= referenced([table.get(key) for key in keys])
    names = {name for name in used if not any(fnmatch(name.upper(), common) for common in _COMMON_VARIABLES)}
    names.add(f"{PREFIX}*")
    if (store.url or "").startswith("s3://"):
        names.add("AWS_*")
    if log.traces:
        names.add("OTEL_EXPORTER_*HEADERS")
    return Secrets(frozenset(names), frozenset(auth.all_tokens))
