"""A `url` entry as one that starts the gateway, and back.

The URL and the headers may hold keys, and anyone on the machine can read a command line. So they become the
entry's variables, unchanged, so the client still fills in its placeholders. `url` turns into `command`
and `headers` into `env` where they stand, and one more variable holds the names that undo this.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from mcp_media_gateway.client_files import entries, prefix, splice
from mcp_media_gateway.client_files.document import Document, Key

URL_KEYS = ("url", "serverUrl", "httpUrl")
URL_VARIABLE = "MCP_SERVER_URL"
_UNDO_VARIABLE = "MCP_UNWRAP_TO"
_HEADER_KEYS = ("headers", "http_headers")
# Codex names a token's variable, and hands a stdio server only the variables that its entry lists.
_TOKEN_KEY, PASSED_KEY = "bearer_token_env_var", "env_vars"
# A client that reaches a server itself uses its own proxy and certificates. The rest is where `wrap` left the
# sign-in and the speech model.
_INHERITED = (
    *(
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "ALL_PROXY",
        "NO_PROXY",
        "http_proxy",
        "https_proxy",
        "all_proxy",
        "no_proxy",
    ),
    *(
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "XDG_STATE_HOME",
        "XDG_CACHE_HOME",
        "HF_HOME",
        "HF_HUB_CACHE",
        "HF_ENDPOINT",
    ),
)
# These mean the same for a stdio server. Any other key may concern the connection.
_KEPT = re.compile(
    r"(?i)type|enabled|disabled|required|trust|description|gallery|version|source|metadata"
    r"|autoApprove|alwaysAllow|alwaysLoad|\w*(tools|timeout)\w*"
)


class Shape(NamedTuple):
    """How a client wrote a remote entry. What it left out is empty."""

    url_key: str
    headers_key: str
    type: str


class RemoteEntry(NamedTuple):
    shape: Shape
    url: str
    headers: dict[str, str]
    token_variable: str | None

    @property
    def options(self) -> list[str]:
        options = ["--set", "transport=sse"] if self.shape.type.lower() == "sse" else []
        for name in self.headers:
            options += ["--header-from", f"{name}={_variable(name)}"]
        return [*options, "--token-from", self.token_variable] if self.token_variable else options

    @property
    def variables(self) -> dict[str, str]:
        return {URL_VARIABLE: self.url} | {_variable(name): value for name, value in self.headers.items()}


def read(entry: dict[str, Any]) -> RemoteEntry:
    """Parse a `url` entry. Raises ValueError, with the reason, if the gateway cannot stand in for it."""
    url_key, headers_key = (
        next((key for key in keys if key in entry), "") for keys in (URL_KEYS, _HEADER_KEYS)
    )
    for key, value in entry.items():
        # opencode's `oauth: false` asks for what the gateway does anyway.
        if key not in (url_key, headers_key, _TOKEN_KEY) and not _KEPT.fullmatch(key) and value is not False:
            raise ValueError(f"the gateway cannot take over its {key}")
    url, kind, token = entry[url_key], entry.get("type", ""), entry.get(_TOKEN_KEY)
    headers = entry[headers_key] if headers_key else {}
    if not isinstance(kind, str) or not re.fullmatch(r"(?i)|sse|remote|(streamable[-_]?)?http", kind):
        raise ValueError("its type is neither HTTP nor SSE")
    if not isinstance(headers, dict) or not all(
        isinstance(text, str) for text in (url, *headers.values(), "" if token is None else token)
    ):
        raise ValueError("its URL and headers must be strings")
    if len({_variable(name) for name in headers if re.fullmatch(r"(?a)\w[\w-]*", name)}) < len(headers):
        raise ValueError("its headers' names cannot be told apart as variables")
    return RemoteEntry(Shape(url_key, headers_key, kind), url, headers, token)


def read_wrapped(entry: dict[str, Any], one_array: bool) -> RemoteEntry | None:
    """The remote server behind an entry that `to_stdio` wrote, with any edits since."""
    wrapped = prefix.parse(entries.command_line(entry, one_array) or [])
    variables = entry.get(_env_key(one_array))
    if (
        not wrapped
        or wrapped.target[:2] != [prefix.URL_FROM, URL_VARIABLE]
        or not isinstance(variables, dict)
    ):
        return None
    shape = re.fullmatch(r"(\w+),(\w*),([\w-]*)", str(variables.get(_UNDO_VARIABLE)))
    names = [value.partition("=")[0] for value in wrapped.values("--header-from")]
    if not shape or not {URL_VARIABLE, *map(_variable, names)} <= variables.keys():
        return None
    headers = {name: variables[_variable(name)] for name in names}
    return RemoteEntry(
        Shape(*shape.groups()), variables[URL_VARIABLE], headers, wrapped.option("--token-from")
    )


def to_stdio(
    remote: RemoteEntry, words: list[str], one_array: bool, document: Document, entry: Key
) -> list[splice.Edit]:
    shape, members, env_key = remote.shape, document.members(entry), _env_key(one_array)
    url = members[shape.url_key].value
    variables = {URL_VARIABLE: document.text[slice(*url)], _UNDO_VARIABLE: splice.quoted(",".join(shape))}
    edits = splice.rename(document, (*entry, shape.url_key), "command")
    edits.append((url, f"[{splice.quoted(*words)}]" if one_array else splice.quoted(words[0])))
    added = {} if one_array else {"args": f"[{splice.quoted(*words[1:])}]"}
    if shape.headers_key:
        headers = (*entry, shape.headers_key)
        edits.append(splice.add(document, headers, variables))
        for name in remote.headers:
            edits += splice.rename(document, (*headers, name), _variable(name))
    else:
        added[env_key] = f"{{ {document.format_members(variables)} }}"
    edits.append(splice.add(document, entry, added, after=shape.url_key))
    if shape.type:
        edits.append((members["type"].value, splice.quoted("local" if one_array else "stdio")))
    if remote.token_variable:
        token = members[_TOKEN_KEY].value
        edits += splice.rename(document, (*entry, _TOKEN_KEY), PASSED_KEY)
        edits.append((token, f"[{document.text[slice(*token)]}]"))
    return edits


def headers_to_env(remote: RemoteEntry, one_array: bool, document: Document, entry: Key) -> list[splice.Edit]:
    """Follows `to_stdio`, whose new members may repeat this name in TOML's dotted keys."""
    key = remote.shape.headers_key
    return splice.rename(document, (*entry, key), _env_key(one_array)) if key else []


def not_passed(entry: dict[str, Any]) -> list[str]:
    """The variables that the gateway needs, and that this entry of Codex's does not list."""
    listed = entry.get(PASSED_KEY, [])
    return [name for name in _INHERITED if name not in listed] if isinstance(listed, list) else []


def pass_variables(names: Sequence[str], document: Document, entry: Key) -> list[splice.Edit]:
    if listed := document.members(entry).get(PASSED_KEY):
        return [splice.prepend_items(document, listed.value, splice.quoted(*names))]
    return [splice.add(document, entry, {PASSED_KEY: f"[{splice.quoted(*names)}]"}, after="args")]


def to_url(remote: RemoteEntry, one_array: bool, document: Document, entry: Key) -> list[splice.Edit]:
    shape, members, env = remote.shape, document.members(entry), (*entry, _env_key(one_array))
    variables = document.members(env)
    edits = splice.rename(document, (*entry, "command"), shape.url_key)
    edits.append((members["command"].value, document.text[slice(*variables[URL_VARIABLE].value)]))
    dropped = {"args", "cwd", PASSED_KEY}
    if shape.headers_key or remote.headers or env[-1] not in members:
        usual_key = "http_headers" if entry[0] == "mcp_servers" else "headers"  # the former is Codex's
        edits += splice.rename(document, env, shape.headers_key or usual_key)
        edits += splice.drop(document, env, variables.keys() - map(_variable, remote.headers))
        for name in remote.headers:
            edits += splice.rename(document, (*env, _variable(name)), name)
    else:
        dropped.add(env[-1])
    if "type" in members:
        edits.append((members["type"].value, splice.quoted(shape.type or "http")))
    if remote.token_variable and PASSED_KEY in members:
        dropped.remove(PASSED_KEY)
        passed = members[PASSED_KEY].value
        written = (document.text[slice(*item)] for item in document.items(passed))
        token = next((text for text in written if text.strip("\"'") == remote.token_variable), None)
        edits += splice.rename(document, (*entry, PASSED_KEY), _TOKEN_KEY)
        edits.append((passed, token or splice.quoted(remote.token_variable)))
    edits += splice.drop(document, entry, dropped)
    # In TOML's dotted keys, a removed member holds its table's name too.
    gone = [span for span, text in edits if not text]
    return [(span, text) for span, text in edits if not (text and any(a <= span.start < b for a, b in gone))]


def matches(remote: RemoteEntry, entry: dict[str, Any]) -> bool:
    """Whether this is a `url` entry with that server's address and headers."""
    headers: object = next((entry[key] for key in _HEADER_KEYS if key in entry), {})
    return (entry.get(remote.shape.url_key), headers) == (remote.url, remote.headers)


def _env_key(one_array: bool) -> str:
    return "environment" if one_array else "env"


def _variable(header: str) -> str:
    return f"MCP_HEADER_{header.upper().replace('-', '_')}"
