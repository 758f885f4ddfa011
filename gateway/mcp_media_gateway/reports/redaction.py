"""Takes secrets out of a report. The gateway never puts one in, but a server may repeat what it was given."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar
from urllib.parse import unquote, unquote_plus

from mcp_media_gateway.config import Config
from mcp_media_gateway.config.settings import Connection

T = TypeVar("T")

_HIDDEN = "[hidden]"
_MIN_LENGTH = 6  # hiding every "1" and "true" would leave nothing to read
_MIN_SEGMENT_LENGTH = 20  # shorter segments are words, such as "messages"
_SECRET_NAME = re.compile("key|token|secret|passw|credential|header", re.IGNORECASE)
_URL = re.compile(
    r"(?P<scheme>\b\w+://)(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?"
)


def origin(url: str) -> str:
    """A URL without its user, path and query: services put keys in all three."""
    found = _URL.match(url)
    return (found["scheme"] + found["host"]).lower() if found else "no URL"


def redacted(report: T, config: Config) -> T:
    values = [
        *config.auth.all_tokens,
        *(value for name, value in os.environ.items() if _SECRET_NAME.search(name)),
        *(value for server in config.servers.values() for value in _private_values(server.connection)),
    ]
    secrets = {part for value in values for part in _parts(value)}
    forms = {
        form
        for secret in secrets
        for form in (
            *secret.splitlines(),
            unquote(secret),
            unquote_plus(secret),
            json.dumps(secret)[1:-1],
        )
        if len(form) >= _MIN_LENGTH
    }
    hidden: T = _hide(report, sorted(forms, key=len, reverse=True))
    return hidden


def _private_values(connection: Connection) -> Iterator[str]:
    yield from (*connection.env.values(), *connection.headers.values())
    yield from _in_url(connection.url or "")
    if connection.oauth:
        yield connection.oauth.client_secret or ""
    for previous, word in pairwise(("", *connection.args)):
        yield from _in_url(word)
        option, is_joined, value = word.partition("=")
        if is_joined and _SECRET_NAME.search(option):
            yield value
        if previous.startswith("-") and "=" not in previous and _SECRET_NAME.search(previous):
            yield word


def _parts(value: str) -> list[str]:
    """Return the value, and the parts that a server may repeat alone: a bearer token, a URL's password."""
    return [value, value.rpartition(" ")[2], *_in_url(value)]


def _in_url(text: str) -> Iterator[str]:
    if url := _URL.search(text):
        login, query = url["login"] or "", url["query"] or ""
        yield from (*login.split(":", 1), query, *(pair.partition("=")[2] for pair in query.split("&")))
        yield from (segment for segment in url["path"].split("/") if len(segment) >= _MIN_SEGMENT_LENGTH)
        yield b64encode(unquote(login if ":" in login else f"{login}:").encode()).decode()


def _hide(part: Any, secrets: list[str]) -> Any:
    """Replace the secrets in all strings. Settings are structs and are left alone: no server wrote them."""
    if isinstance(part, str):
        for secret in secrets:
            part = part.replace(secret, _HIDDEN)
    elif isinstance(part, list):
        return [_hide(item, secrets) for item in part]
    elif isinstance(part, dict):
        return {name: _hide(member, secrets) for name, member in part.items()}
    elif is_dataclass(part) and not isinstance(part, type):
        return replace(part, **{each.name: _hide(getattr(part, each.name), secrets) for each in fields(part)})
    return part
